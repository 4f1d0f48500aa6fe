transcoded_library(transcoded_stage SOURCES conversion.cc picture.cc
  PUBLIC transcoded_media transcoded_pixel)

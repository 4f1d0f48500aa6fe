transcoded_library(transcoded_stage SOURCES conversion.cc picture.cc video_parameters.cc
  PUBLIC transcoded_media transcoded_pixel)

# What is drawn on pictures: overlays, subtitles and fades.
transcoded_library(transcoded_graphics
  SOURCES bitmap_renderer.cc compositor.cc cue_reader.cc image.cc layer.cc text_renderer.cc
  PUBLIC transcoded_software
  PRIVATE ${CMAKE_DL_LIBS})

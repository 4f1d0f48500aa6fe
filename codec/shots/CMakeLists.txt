# Finds cuts, fades and dissolves in thumbnails. It is pure: no I/O, and nothing from libav.
transcoded_library(transcoded_shots
  SOURCES shot_detector.cc thumbnail.cc
  PUBLIC transcoded_base)

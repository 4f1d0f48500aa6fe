# Finds cuts, fades and dissolves in thumbnails. It is pure: no I/O, and nothing from libav.
transcoded_library(transcoded_shots
  SOURCES shot_detector.cc thumbnail.cc
  PUBLIC transcoded_base)
# A join runs it over every frame on one core, so its loops must be vectorised.
target_compile_options(transcoded_shots PRIVATE -O3)

# What this binary was built with. It loads no driver and parses no media, so the daemon may ask.
transcoded_library(transcoded_build_info
  SOURCES software_codecs.cc versions.cc
  PRIVATE transcoded_nvidia)
target_compile_definitions(transcoded_build_info PRIVATE TRANSCODED_VERSION="${PROJECT_VERSION}")

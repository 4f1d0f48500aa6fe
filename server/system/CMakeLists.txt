# The daemon's small dealings with the operating system.
transcoded_library(transcoded_system
  SOURCES cpu_limit.cc cpu_priority.cc descriptors.cc log.cc waker.cc
  PUBLIC transcoded_base
  PRIVATE spdlog::spdlog)

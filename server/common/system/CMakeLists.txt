# The daemon's small dealings with the operating system.
transcoded_library(transcoded_system
  SOURCES cgroup.cc cpu_limit.cc cpu_priority.cc descriptors.cc host_memory.cc log.cc waker.cc
  PUBLIC transcoded_base
  PRIVATE spdlog::spdlog)

# What each call of the API does, and who may make it. gRPC and REST are both fronts on this.
transcoded_library(transcoded_calls
  SOURCES calls.cc channel_calls.cc
  PUBLIC transcoded_access transcoded_channels transcoded_monitor transcoded_play transcoded_queue)

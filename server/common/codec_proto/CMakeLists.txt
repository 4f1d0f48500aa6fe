# Between the protocol's messages and the codec's own types, for workers and channels.
transcoded_library(transcoded_codec_proto
  SOURCES from_proto.cc to_proto.cc
  PUBLIC transcoded_control transcoded_on_demand)

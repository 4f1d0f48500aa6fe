# The worker's side of a live channel, and the link between the two.
transcoded_library(transcoded_live
  SOURCES link.cc link_proto.cc video_task.cc
  PUBLIC transcoded_chain
  PRIVATE transcoded_link_messages)

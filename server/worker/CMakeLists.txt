transcoded_library(transcoded_worker
  SOURCES devices.cc from_proto.cc to_proto.cc worker.cc worker_main.cc
  PRIVATE transcoded_control transcoded_pipeline transcoded_worker_messages)

transcoded_library(transcoded_worker
  SOURCES devices.cc from_proto.cc input_source.cc software_codecs.cc to_proto.cc worker.cc
          worker_main.cc
  PRIVATE transcoded_control transcoded_pipeline transcoded_remote transcoded_worker_messages)

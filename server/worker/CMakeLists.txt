transcoded_library(transcoded_worker
  SOURCES devices.cc feature_checks.cc from_proto.cc gpu_checks.cc input_source.cc
          software_codecs.cc to_proto.cc versions.cc worker.cc worker_main.cc
  PRIVATE transcoded_control transcoded_live transcoded_remote transcoded_self_test
          transcoded_system transcoded_worker_messages)
target_compile_definitions(transcoded_worker PRIVATE TRANSCODED_VERSION="${PROJECT_VERSION}")

# The process that runs inspections and tasks on one device.
transcoded_library(transcoded_worker
  SOURCES devices.cc feature_checks.cc gpu_checks.cc input_source.cc worker.cc worker_main.cc
  PRIVATE transcoded_codec_proto transcoded_live transcoded_remote transcoded_self_test
          transcoded_system)

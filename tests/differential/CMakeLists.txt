transcoded_test(nvdec_differential_test SIMULATED SHARDS 2
  SOURCES differential_test.cc edits.cc h264_fields.cc mpeg2_fields.cc samples.cc vc1.cc
  LIBRARIES gpu_test_fixture
  ENVIRONMENT SIM_GPUS=l4
  FAILS_ON "simulated driver: ")
add_dependencies(nvdec_differential_test sim_driver)

transcoded_test(codec_test
  SOURCES channel_test.cc
          container_headers_test.cc cuda_plan_test.cc ledger_test.cc live_test.cc nvenc_plan_test.cc
          packets_test.cc plan_test.cc recording_test.cc software_decoder_test.cc target_test.cc
          timing_test.cc
  LIBRARIES codec_test_support transcoded_channel_media)

# Unlike the tests themselves, these are optimised.
transcoded_library(codec_test_support
  SOURCES clips.cc decoder_comparison.cc footage.cc image.cc reference.cc
  PUBLIC transcoded_h264 transcoded_jpeg transcoded_pipeline transcoded_self_test)
transcoded_library(gpu_test_fixture SOURCES gpu_fixture.cc PUBLIC codec_test_support GTest::gtest)

# For both the simulated driver and a real one.
transcoded_test(gpu_codec_test SIMULATED SHARDS 2
  SOURCES cuda_encoders_test.cc cuda_encoder_test.cc cuda_jpeg_test.cc join_test.cc
          kernels_test.cc nvdec_test.cc nvenc_test.cc package_test.cc
  LIBRARIES gpu_test_fixture
  ENVIRONMENT SIM_GPUS=l4
  # A leak is only reported as the process exits.
  FAILS_ON "simulated driver: ")
add_dependencies(gpu_codec_test sim_driver)

find_package(benchmark REQUIRED)
add_executable(kernel_benchmark kernel_benchmark.cc)
target_link_libraries(kernel_benchmark PRIVATE codec_test_support benchmark::benchmark)
set_target_properties(kernel_benchmark PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

transcoded_test(live_package_test SOURCES live_package_test.cc LIBRARIES codec_test_support)

transcoded_test(shots_test SOURCES shot_detector_test.cc LIBRARIES transcoded_shots)

# One suite for both the simulated driver and a real one. See docs/simulator.md.

transcoded_library(driver_test_support
  SOURCES gpu.cc media.cc nvdec_client.cc nvenc_client.cc
  PUBLIC PkgConfig::FFNVCODEC
  PRIVATE PkgConfig::FFMPEG GTest::gtest ${CMAKE_DL_LIBS})

transcoded_test(driver_contract_test SIMULATED
  SOURCES cuda_contract_test.cc nvdec_contract_test.cc nvenc_contract_test.cc
  LIBRARIES driver_test_support
  ENVIRONMENT SIM_GPUS=l4,t4)
add_dependencies(driver_contract_test sim_driver)

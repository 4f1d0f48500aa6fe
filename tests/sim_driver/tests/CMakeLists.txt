transcoded_test(sim_driver_test SIMULATED
  SOURCES cuda_rules_test.cc machine.cc machine_test.cc nvdec_rules_test.cc nvenc_rules_test.cc
  LIBRARIES driver_test_support)
set_source_files_properties(machine.cc PROPERTIES
  COMPILE_DEFINITIONS SIM_STATUS_PROGRAM="${sim_directory}/sim-status")
add_dependencies(sim_driver_test sim_driver)

# The ffmpeg that belongs to the libraries in use. conda-forge's asks for SDK 13.0.
pkg_get_variable(ffmpeg_prefix libavcodec prefix)
add_test(NAME stock_ffmpeg_test
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/stock_ffmpeg_test.sh ${ffmpeg_prefix}/bin)
set_tests_properties(stock_ffmpeg_test PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
                     ENVIRONMENT "LD_LIBRARY_PATH=${sim_directory};SIM_NVENC_VERSION=13.0")
if(TRANSCODED_SANITIZE)
  # A sanitized library cannot be loaded into a program that was built without the sanitizer.
  set_tests_properties(stock_ffmpeg_test PROPERTIES DISABLED ON)
endif()

# Debian's GStreamer speaks SDK 11, and the simulator only the SDK that it was built with.
add_test(NAME stock_gstreamer_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/stock_gstreamer_test.sh)
set_tests_properties(stock_gstreamer_test PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
                     ENVIRONMENT LD_LIBRARY_PATH=${sim_directory})
if(TRANSCODED_SANITIZE OR NOT FFNVCODEC_VERSION MATCHES "^11\\.1")
  set_tests_properties(stock_gstreamer_test PROPERTIES DISABLED ON)
endif()

add_executable(fake_worker fake_worker.cc)
target_link_libraries(fake_worker PRIVATE transcoded_control)
target_compile_options(fake_worker PRIVATE -O0)
use_precompiled_headers(fake_worker test_headers)
set_target_properties(fake_worker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

transcoded_test(server_test
  SOURCES control_test.cc cuda_placement_test.cc host_memory_test.cc jobs_test.cc outputs_test.cc
          policy_test.cc publisher_test.cc remote_test.cc test_daemon.cc
          scheduler_test.cc size_search_test.cc split_test.cc storage_test.cc
  LIBRARIES transcoded_jobs)
add_dependencies(server_test fake_worker)

transcoded_test(pulled_source_test SOURCES pulled_source_test.cc
  LIBRARIES transcoded_channel transcoded_channel_media transcoded_remote)

transcoded_test(gateway_test SOURCES gateway_test.cc rtmp_test.cc LIBRARIES transcoded_gateway)

if(TRANSCODED_SERVICE)
  transcoded_test(http_test SOURCES http_test.cc LIBRARIES transcoded_http)
endif()

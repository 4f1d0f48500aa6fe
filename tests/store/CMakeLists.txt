# Here it runs on SQLite. tests/end_to_end/test_job_store.py runs it on a PostgreSQL of its own.
transcoded_test(job_store_test
  SOURCES channel_placement_test.cc channel_store_test.cc job_store_test.cc
  LIBRARIES transcoded_placement transcoded_store)

# tests/end_to_end/harness/jobs.py preloads this into daemons.
add_library(file_calls MODULE file_calls.cc)
target_link_libraries(file_calls PRIVATE ${CMAKE_DL_LIBS})
# It is also loaded into a released daemon, which has another C++ library.
target_link_options(file_calls PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)

add_executable(job_store_bench job_store_bench.cc)
target_link_libraries(job_store_bench PRIVATE transcoded_store)
target_compile_options(job_store_bench PRIVATE -O0)
set_target_properties(file_calls job_store_bench PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

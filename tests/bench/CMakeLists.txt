add_executable(scheduler_bench scheduler_bench.cc scheduler_model.cc)
target_link_libraries(scheduler_bench PRIVATE transcoded_schedule)
set_target_properties(scheduler_bench PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME scheduler_targets COMMAND scheduler_bench --check)

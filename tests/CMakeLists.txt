find_package(GTest REQUIRED)

precompile_headers(test_headers HEADERS ${common_headers} gmock/gmock.h OPTIONS -O0)

# register_test(NAME PROGRAM FAILS_ON [VARIABLE=VALUE...])
function(register_test name program fails_on)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 ENVIRONMENT "${ARGN}")
  if(fails_on)
    set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "${fails_on}")
  endif()
endfunction()

# transcoded_test(NAME SOURCES file... LIBRARIES target... [ENVIRONMENT NAME=VALUE...])
# With SIMULATED, the test runs on the simulated driver, and fails if that does not load.
# With SHARDS N, it runs as N tests side by side, named NAME_0 and so on.
# With FAILS_ON REGEX, it fails if its output matches.
function(transcoded_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SIMULATED" "SHARDS;FAILS_ON"
                        "SOURCES;LIBRARIES;ENVIRONMENT")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Test bodies gain nothing from the optimiser, and take twice as long to compile with it.
  target_compile_options(${name} PRIVATE -O0)
  use_precompiled_headers(${name} test_headers)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(arg_SIMULATED)
    list(APPEND arg_ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/sim
         TRANSCODED_TEST_NEEDS_GPU=1)
  endif()
  if(NOT arg_SHARDS)
    register_test(${name} ${name} "${arg_FAILS_ON}" ${arg_ENVIRONMENT})
    return()
  endif()
  math(EXPR last "${arg_SHARDS} - 1")
  foreach(shard RANGE ${last})
    register_test(${name}_${shard} ${name} "${arg_FAILS_ON}" ${arg_ENVIRONMENT}
                  GTEST_TOTAL_SHARDS=${arg_SHARDS} GTEST_SHARD_INDEX=${shard})
  endforeach()
endfunction()

add_subdirectory(sim_driver)
add_subdirectory(driver)
add_subdirectory(unit/codec)
add_subdirectory(differential)
add_subdirectory(unit/server)
if(TRANSCODED_SERVICE)
  add_subdirectory(unit/client)
  add_subdirectory(store)
endif()
if(TRANSCODED_SERVICE AND TRANSCODED_ENVIRONMENT)
  add_subdirectory(sanitizers)
endif()
add_subdirectory(bench)
add_subdirectory(fuzz)

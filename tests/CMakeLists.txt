find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# transcoded_test(NAME SOURCES file... LIBRARIES target... [ENVIRONMENT NAME=VALUE...])
# With SIMULATED, the test runs on the simulated driver, and fails if that does not load.
function(transcoded_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SIMULATED" "" "SOURCES;LIBRARIES;ENVIRONMENT")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Test bodies gain nothing from the optimiser, and take twice as long to compile with it.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  if(arg_SIMULATED)
    list(APPEND arg_ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/sim
         TRANSCODED_TEST_NEEDS_GPU=1)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900
                       ENVIRONMENT "RC_PARAMS=seed=1;${arg_ENVIRONMENT}")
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
add_subdirectory(bench)
add_subdirectory(fuzz)

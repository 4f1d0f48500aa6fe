add_subdirectory(schedule)
add_subdirectory(storage)
add_subdirectory(fleet)
add_subdirectory(jobs)

if(TRANSCODED_SERVICE)
  add_subdirectory(store)
  add_subdirectory(queue)
  add_subdirectory(channels)
  add_subdirectory(access)
  add_subdirectory(play)
  add_subdirectory(http)
  add_subdirectory(monitor)
  add_subdirectory(calls)
  add_subdirectory(api)
  add_subdirectory(rest)
  transcoded_library(transcoded_daemon
    SOURCES config.cc daemon_main.cc
    PRIVATE transcoded_api transcoded_rest transcoded_build_info CLI11::CLI11)
  # CLI11's templates are slow to optimise and run once.
  set_source_files_properties(config.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
endif()

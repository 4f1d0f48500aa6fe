add_subdirectory(control)
add_subdirectory(system)
add_subdirectory(schedule)
add_subdirectory(storage)
add_subdirectory(remote)
add_subdirectory(fleet)
add_subdirectory(jobs)
add_subdirectory(worker)

if(TRANSCODED_SERVICE)
  add_subdirectory(store)
  add_subdirectory(queue)
  add_subdirectory(access)
  add_subdirectory(monitor)
  add_subdirectory(api)
  add_subdirectory(channel)
  add_executable(transcoded config.cc main.cc)
  target_link_libraries(transcoded PRIVATE transcoded_api transcoded_channel transcoded_worker
    CLI11::CLI11)
  # CLI11's templates are slow to optimise and run once.
  set_source_files_properties(config.cc PROPERTIES COMPILE_OPTIONS -O0
    COMPILE_DEFINITIONS TRANSCODED_VERSION="${PROJECT_VERSION}")
  install(TARGETS transcoded)
endif()

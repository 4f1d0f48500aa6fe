add_subdirectory(control)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/worker/CMakeLists.txt)
  add_subdirectory(worker)
endif()

# The library names no gRPC, protobuf or Abseil library, so that each program chooses how to link
# them. transcoded_client_libraries is the usual choice.
transcoded_library(transcoded_client
  SOURCES address.cc client.cc connection.cc input.cc job_client.cc output.cc staged_file.cc
          staged_files.cc waiter.cc
  PUBLIC transcoded_job_stubs transcoded_stubs Threads::Threads)
target_include_directories(transcoded_client SYSTEM PUBLIC ${GRPC_INCLUDE_DIRS})

add_library(transcoded_client_libraries INTERFACE)
target_link_libraries(transcoded_client_libraries INTERFACE PkgConfig::GRPC protobuf::libprotobuf)

set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/transcoded)
install(TARGETS transcoded_client transcoded_job_stubs transcoded_job_messages transcoded_stubs
                transcoded_messages)
install(FILES client.h credentials.h failures.h job_client.h location.h
        DESTINATION ${include_dir}/client)
install(FILES ${PROJECT_SOURCE_DIR}/base/errors.h DESTINATION ${include_dir}/base)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/transcode/v1 DESTINATION ${include_dir}/transcode
        FILES_MATCHING PATTERN *.h)
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(transcoded-client.pc.in transcoded-client.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/transcoded-client.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

include(CMakePackageConfigHelpers)
configure_file(transcoded-config.cmake.in transcoded-config.cmake @ONLY)
write_basic_package_version_file(transcoded-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/transcoded-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/transcoded-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/transcoded)

add_subdirectory(cli)

# The library names no gRPC, protobuf or Abseil library, so that each program chooses how to link
# them. transcoded_client_libraries is the usual choice.
transcoded_library(transcoded_client
  SOURCES address.cc channel_client.cc client.cc connection.cc daemon_paths.cc input.cc
          job_client.cc live_package.cc output.cc play_client.cc recording.cc staged_file.cc
          staged_files.cc waiter.cc
  PUBLIC transcoded_job_stubs transcoded_stubs Threads::Threads)
target_include_directories(transcoded_client SYSTEM PUBLIC ${GRPC_INCLUDE_DIRS})

add_library(transcoded_client_libraries INTERFACE)
target_link_libraries(transcoded_client_libraries INTERFACE PkgConfig::GRPC protobuf::libprotobuf)

set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/transcoded)
install(TARGETS transcoded_client transcoded_job_stubs transcoded_job_messages transcoded_stubs
                transcoded_messages)
install(FILES channel_client.h client.h credentials.h failures.h job_client.h location.h
              play_client.h
        DESTINATION ${include_dir}/client)
install(FILES ${PROJECT_SOURCE_DIR}/base/errors.h DESTINATION ${include_dir}/base)
install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/transcode/v1 DESTINATION ${include_dir}/transcode
        FILES_MATCHING PATTERN *.h)
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# A user's program must use the very gRPC, protobuf and Abseil that the library was built with.
if(TRANSCODED_ENVIRONMENT)
  foreach(headers absl google grpc grpcpp grpc++)
    install(DIRECTORY ${TRANSCODED_ENVIRONMENT}/include/${headers}
            DESTINATION ${include_dir}/third_party)
  endforeach()
  install(FILES ${TRANSCODED_ENVIRONMENT}/include/utf8_range.h
                ${TRANSCODED_ENVIRONMENT}/include/utf8_validity.h
          DESTINATION ${include_dir}/third_party)
  # deploy/package replaces this link with a folder of the libraries that it bundles.
  install(CODE "
    set(private \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_LIBDIR}/transcoded\")
    file(MAKE_DIRECTORY \"\${private}\")
    file(CREATE_LINK \"${TRANSCODED_ENVIRONMENT}/lib\" \"\${private}/client\" SYMBOLIC)")

  pkg_check_modules(CLIENT_NEEDS REQUIRED grpc++ protobuf)
  set(own_libraries ${CLIENT_NEEDS_LIBRARIES})
  list(FILTER own_libraries INCLUDE REGEX "^(absl_|gpr|grpc|protobuf|utf8_)")
  list(REMOVE_DUPLICATES own_libraries)
  list(TRANSFORM own_libraries PREPEND -l)
  list(JOIN own_libraries " " own_libraries)
  set(pc_cflags "-I\${includedir}/third_party -DPROTOBUF_USE_DLLS")
  set(pc_libs "-L\${libdir}/transcoded/client -Wl,-rpath,\${libdir}/transcoded/client")
  string(APPEND pc_libs " ${own_libraries}")
else()
  set(pc_requires "grpc++ protobuf")
endif()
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

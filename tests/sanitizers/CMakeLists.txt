# It is built with or without the sanitizer, so that it is linted.
add_library(grpc_for_tsan OBJECT grpc_for_tsan.cc)
if(TRANSCODED_SANITIZE MATCHES "thread")
  foreach(program transcoded transcode-cli)
    target_link_libraries(${program} PRIVATE grpc_for_tsan ${CMAKE_DL_LIBS})
  endforeach()
endif()

# Half of the time to compile goes on the libraries' headers, so each build parses them only once.
# Only conda-forge's clang does this. The headers listed here can hide a missing include.

# precompile_headers(NAME HEADERS header... [OPTIONS option...])
# A file that is optimised otherwise than OPTIONS say must set SKIP_PRECOMPILE_HEADERS.
function(precompile_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS")
  if(NOT TRANSCODED_ENVIRONMENT)
    return()
  endif()
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  list(TRANSFORM arg_HEADERS REPLACE ".+" "<\\0>")
  target_precompile_headers(${name} PRIVATE ${arg_HEADERS})
  # A time inside it would keep ccache from matching the files that use it.
  target_compile_options(${name} PRIVATE ${arg_OPTIONS} "SHELL:-Xclang -fno-pch-timestamp")
  # It names files of its own build folder, so ccache must not hand it to another checkout.
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF CXX_COMPILER_LAUNCHER "")
endfunction()

function(use_precompiled_headers target name)
  if(TARGET ${name})
    target_precompile_headers(${target} REUSE_FROM ${name})
  endif()
endfunction()

set(common_headers
  algorithm array atomic chrono cmath condition_variable deque filesystem fstream functional future
  list map memory mutex optional random set span sstream string thread variant vector
  absl/status/statusor.h absl/strings/str_cat.h absl/strings/str_format.h absl/strings/str_join.h
  absl/strings/str_split.h absl/time/time.h
  google/protobuf/generated_message_tctable_impl.h google/protobuf/map_field.h
  google/protobuf/message.h google/protobuf/wire_format.h
  grpcpp/grpcpp.h grpcpp/impl/proto_utils.h grpcpp/impl/server_callback_handlers.h
  grpcpp/support/client_callback.h grpcpp/support/method_handler.h)
precompile_headers(library_headers HEADERS ${common_headers})

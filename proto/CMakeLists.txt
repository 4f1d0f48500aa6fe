set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# proto_library(NAME SUFFIX pb|grpc.pb PROTOS stem... PROTOC argument... PUBLIC target...)
function(proto_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SUFFIX" "PROTOS;PROTOC;PUBLIC")
  foreach(stem ${arg_PROTOS})
    set(outputs ${generated}/${stem}.${arg_SUFFIX}.cc ${generated}/${stem}.${arg_SUFFIX}.h)
    set(imports ${generated}/${stem}.${arg_SUFFIX}.d)
    add_custom_command(
      OUTPUT ${outputs}
      COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${arg_PROTOC}
              --dependency_out=${imports} ${stem}.proto
      DEPENDS ${stem}.proto
      DEPFILE ${imports})
    list(APPEND sources ${outputs})
  endforeach()
  transcoded_library(${name} SOURCES ${sources} PUBLIC ${arg_PUBLIC})
  target_include_directories(${name} SYSTEM PUBLIC ${generated})
  target_compile_options(${name} PRIVATE -w)
  # Each generated file has the same private names.
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
endfunction()

# These name no protobuf or gRPC library, so that each program chooses how to link them.
proto_library(transcoded_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/v1/spec transcode/v1/media transcode/v1/device transcode/v1/service
         transcode/v1/measure)
proto_library(transcoded_job_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/v1/job transcode/v1/play transcode/v1/channel PUBLIC transcoded_messages)
proto_library(transcoded_analysis_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/store/analysis PUBLIC protobuf::libprotobuf)
proto_library(transcoded_checkpoint_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/store/checkpoint PUBLIC transcoded_analysis_messages transcoded_messages)
proto_library(transcoded_live_package_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/store/live_package PUBLIC protobuf::libprotobuf)
if(TRANSCODED_SERVICE)
  proto_library(transcoded_stubs SUFFIX grpc.pb PROTOS transcode/v1/service
    PROTOC --grpc_out=${generated} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}
    PUBLIC transcoded_messages)
  proto_library(transcoded_grant_messages SUFFIX pb PROTOC --cpp_out=${generated}
    PROTOS transcode/store/grant PUBLIC transcoded_messages protobuf::libprotobuf)
  proto_library(transcoded_job_stubs SUFFIX grpc.pb
    PROTOS transcode/v1/job transcode/v1/play transcode/v1/channel
    PROTOC --grpc_out=${generated} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}
    PUBLIC transcoded_job_messages)
endif()

proto_library(transcoded_worker_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/worker/remote transcode/worker/worker
  PUBLIC transcoded_analysis_messages transcoded_messages protobuf::libprotobuf)
proto_library(transcoded_link_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/worker/link PUBLIC protobuf::libprotobuf)
proto_library(transcoded_channel_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/worker/channel PUBLIC transcoded_job_messages transcoded_worker_messages)
proto_library(transcoded_gateway_messages SUFFIX pb PROTOC --cpp_out=${generated}
  PROTOS transcode/worker/gateway PUBLIC transcoded_channel_messages)

install(DIRECTORY transcode/v1 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/transcode)

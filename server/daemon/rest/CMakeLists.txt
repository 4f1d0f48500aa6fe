# The REST face of the daemon, and its OpenAPI document.
transcoded_library(transcoded_rest
  SOURCES endpoint.cc endpoints.cc json.cc openapi.cc openapi_schemas.cc play_route.cc query.cc
          transcode.cc transcode_query.cc upload_caller.cc watch.cc
  PUBLIC transcoded_calls transcoded_http
  PRIVATE transcoded_flags absl::time)
set_source_files_properties(openapi.cc PROPERTIES
                            COMPILE_DEFINITIONS TRANSCODED_VERSION="${PROJECT_VERSION}")
# The JSON library's templates are slow to optimise, and these run once.
set_source_files_properties(openapi.cc openapi_schemas.cc PROPERTIES COMPILE_OPTIONS -O0
                            SKIP_PRECOMPILE_HEADERS ON)

# The descriptors that are compiled in have no comments.
file(GLOB protos CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/proto/transcode/v1/*.proto)
set(descriptors ${CMAKE_CURRENT_BINARY_DIR}/descriptors)
add_custom_command(
  OUTPUT ${descriptors}
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/proto --include_source_info
          --descriptor_set_out=${descriptors} ${protos}
  DEPENDS ${protos})
embed_files(transcoded_rest transcoded::rest::CommentedDescriptors ${descriptors})

# Other servers: which may be contacted, HTTP(S), S3 and webhooks. Nothing else knows libcurl, or
# AWS's libraries.
transcoded_library(transcoded_remote
  SOURCES allow_list.cc attempts.cc authorities.cc aws_credential_chain.cc download.cc encoding.cc
          http_client.cc input_link.cc parallel_for.cc multipart.cc options.cc range_reader.cc
          remote_object.cc s3.cc s3_credentials.cc uploader.cc webhook.cc
  PUBLIC transcoded_base absl::time
  PRIVATE transcoded_system transcoded_worker_messages PkgConfig::CURL PkgConfig::CRYPTO
          pugixml::pugixml)
if(TARGET AWS::aws-c-auth)
  # It is loaded by this name, and not linked.
  target_compile_definitions(transcoded_remote PRIVATE
    TRANSCODED_AWS_AUTH_LIBRARY="$<TARGET_SONAME_FILE_NAME:AWS::aws-c-auth>")
  target_link_libraries(transcoded_remote PRIVATE ${CMAKE_DL_LIBS})
endif()

# Other servers: which may be contacted, HTTP(S), S3 and webhooks. Nothing else knows libcurl.
transcoded_library(transcoded_remote
  SOURCES allow_list.cc attempts.cc authorities.cc download.cc encoding.cc http_client.cc
          input_link.cc lanes.cc multipart.cc options.cc range_reader.cc remote_object.cc s3.cc
          uploader.cc webhook.cc
  PUBLIC transcoded_base absl::time
  PRIVATE transcoded_system transcoded_worker_messages PkgConfig::CURL PkgConfig::CRYPTO)

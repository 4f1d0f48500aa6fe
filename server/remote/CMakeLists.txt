# Other servers: which may be contacted, HTTP(S), S3 and webhooks. Nothing else knows libcurl.
transcoded_library(transcoded_remote
  SOURCES allow_list.cc attempts.cc encoding.cc http_client.cc options.cc s3.cc webhook.cc
  PUBLIC transcoded_base absl::time
  PRIVATE transcoded_system PkgConfig::CURL PkgConfig::CRYPTO)

# Signed URLs, and the presentations on demand that they lead to. It knows nothing of HTTP.
transcoded_library(transcoded_play
  SOURCES file_cache.cc grant.cc outline.cc play_service.cc presentation.cc stored_package.cc
  PUBLIC transcoded_access transcoded_grant_messages transcoded_job_messages transcoded_jobs
  PRIVATE PkgConfig::CRYPTO)

# Signed URLs, and the presentations that they lead to: on demand, stored or live. It knows nothing
# of HTTP.
transcoded_library(transcoded_play
  SOURCES file_cache.cc file_watcher.cc grant.cc live_playlist.cc outline.cc package_server.cc
          play_service.cc presentation.cc stored_package.cc
  PUBLIC transcoded_access transcoded_grant_messages transcoded_job_messages transcoded_jobs
  PRIVATE PkgConfig::CRYPTO)

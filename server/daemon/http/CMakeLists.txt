# The daemon's HTTP transport. It knows nothing of what its routes do.
transcoded_library(transcoded_http
  SOURCES body.cc browser_policy.cc connection.cc credentials.cc error_response.cc listener.cc
          partial_content.cc router.cc server.cc session.cc tls_context.cc
  PUBLIC transcoded_access
  PRIVATE transcoded_job_messages protobuf::libprotobuf httplib::httplib ssl PkgConfig::CRYPTO)
# httplib is slow to optimise. It parses only heads, and passes responses on in large pieces.
set_source_files_properties(session.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

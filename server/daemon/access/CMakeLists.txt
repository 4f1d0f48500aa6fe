# Who may use the daemon, and how much. It knows neither gRPC nor HTTP.
transcoded_library(transcoded_access
  SOURCES access.cc tls.cc token_file.cc
  PUBLIC transcoded_system
  PRIVATE transcoded_control PkgConfig::CRYPTO)

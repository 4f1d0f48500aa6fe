# The gRPC face of the daemon. Nothing else in server/ knows gRPC.
find_library(GRPC_REFLECTION grpc++_reflection HINTS ${GRPC_LIBRARY_DIRS} REQUIRED)
transcoded_library(transcoded_api
  SOURCES address.cc api_server.cc channel_service.cc rpc_guard.cc grpc_log.cc job_service.cc
  PUBLIC transcoded_calls
  PRIVATE transcoded_job_stubs transcoded_stubs grpc_log PkgConfig::GRPC ${GRPC_REFLECTION})

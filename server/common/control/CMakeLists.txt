# What the daemon and its workers share: the socket between them.
transcoded_library(transcoded_control
  SOURCES control_socket.cc failure.cc
  PUBLIC transcoded_base transcoded_worker_messages absl::time)

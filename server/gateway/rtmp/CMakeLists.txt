# The server's side of RTMP, for senders that publish. It is pure: bytes go in, and bytes come out.
transcoded_library(transcoded_rtmp
  SOURCES amf.cc chunk_stream.cc flv_writer.cc server_session.cc
  PUBLIC transcoded_base)

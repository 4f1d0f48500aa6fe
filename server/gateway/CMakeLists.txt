add_subdirectory(rtmp)

# The process that listens on one port, checks each sender and relays it to its channel.
transcoded_library(transcoded_gateway
  SOURCES gateway_main.cc refusal_log.cc route.cc rtmp_connection.cc rtmp_server.cc
          socket_address.cc srt_server.cc stream_pattern.cc
  PUBLIC transcoded_control transcoded_gateway_messages transcoded_rtmp
  PRIVATE transcoded_channel_media PkgConfig::CRYPTO)

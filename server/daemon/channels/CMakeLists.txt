# Stored channels: what clients can do with them, and what keeps them running.
transcoded_library(transcoded_placement SOURCES placement.cc
  PUBLIC transcoded_base transcoded_messages protobuf::libprotobuf)
transcoded_library(transcoded_channels
  SOURCES channel_message.cc channel_request.cc channel_runner.cc channel_supervisor.cc
          channel_webhooks.cc node_identity.cc stored_channels.cc
  PUBLIC transcoded_placement transcoded_queue)

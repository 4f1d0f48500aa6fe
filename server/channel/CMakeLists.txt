# The process of one live channel.
transcoded_library(transcoded_channel
  SOURCES channel_main.cc endpoint_proto.cc returned_output.cc
  PRIVATE transcoded_channel_messages transcoded_codec_proto transcoded_channel_media transcoded_system
          transcoded_remote)

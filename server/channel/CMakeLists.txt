# The process of one live channel.
transcoded_library(transcoded_channel
  SOURCES channel_ends.cc channel_events.cc stored_output.cc
          channel_main.cc endpoint_proto.cc returned_output.cc
          frame_rate.cc links.cc live_source.cc packet_bytes.cc
          hls/hls_player.cc hls/http_download.cc hls/http_get.cc hls/http_puller.cc hls/playlist.cc
          hls/rendition_reader.cc hls/segment_feed.cc
          rtsp/audio_depacketizer.cc rtsp/depacketizer.cc rtsp/rtp_timeline.cc
          rtsp/rtsp_connection.cc rtsp/rtsp_login.cc rtsp/rtsp_puller.cc rtsp/rtsp_session.cc
          rtsp/sdp.cc rtsp/video_depacketizer.cc
  PRIVATE transcoded_channel_messages transcoded_codec_proto transcoded_channel_media transcoded_system
          transcoded_remote)

# The media of a live channel's own process: its source, its audio and its muxers.
transcoded_library(transcoded_channel_media
  SOURCES gateway_link.cc gateway_transport.cc srt_library.cc
          channel.cc channel_plan.cc connection.cc cue_schedule.cc frame_aligner.cc
          interleaver.cc isolated_output.cc recording.cc recording_file.cc remux_plan.cc
          slate.cc switcher.cc
          ingest.cc ingest_queue.cc libav_transport.cc
          network_source.cc playout.cc push_destination.cc source.cc srt_transport.cc transport.cc
          ts_shortcut.cc video_task_group.cc
          dial.cc pulled_source.cc tcp_transport.cc
  PRIVATE ssl PkgConfig::CRYPTO
  PUBLIC transcoded_live transcoded_pipeline)

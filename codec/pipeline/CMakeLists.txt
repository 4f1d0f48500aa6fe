transcoded_library(transcoded_pipeline
  SOURCES audio_track.cc deinterlacer.cc frame_selector.cc hardware_decoder.cc outputs.cc
          packet_ledger.cc rendition.cc self_test.cc stage_factory.cc subtitle_track.cc
          transcode.cc video_track.cc
  PUBLIC transcoded_nvidia transcoded_software)

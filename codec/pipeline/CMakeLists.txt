transcoded_library(transcoded_pipeline
  SOURCES audio_track.cc copied_audio.cc deinterlacer.cc encoded_audio.cc field_weaver.cc
          frame_selector.cc frame_tally.cc hardware_decoder.cc idle_inputs.cc join.cc
          length_check.cc output_writer.cc outputs.cc packet_ledger.cc packet_thinner.cc part_file.cc rendition.cc
          stage_factory.cc stretch.cc subtitle_track.cc track.cc transcode.cc
          video_copy.cc video_track.cc
  PUBLIC transcoded_nvidia transcoded_package transcoded_software)

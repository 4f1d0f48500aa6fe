# The steps of a file job: inspecting, analysing, making parts and joining them.
transcoded_library(transcoded_pipeline
  SOURCES array_writer.cc audio_track.cc bar_finder.cc bar_meter.cc clip_writer.cc comparison.cc
          copied_audio.cc dts_repair.cc edit.cc edited_audio.cc encoded_audio.cc frame_counter.cc
          frame_pairer.cc frame_times.cc further_inputs.cc input.cc input_cache.cc inspect.cc
          join.cc length_check.cc levelling.cc lost_metadata.cc offset_finder.cc output_writer.cc
          packet_thinner.cc pair_timing.cc part_file.cc part_range.cc pass.cc piece_probe.cc
          piece_video.cc poster.cc poster_score.cc reference_video.cc score_writer.cc shot_finder.cc
          sidecar.cc sprite_writer.cc stretch_searcher.cc stretch_writer.cc subtitle_track.cc
          target_quality.cc task_output.cc track.cc track_ends.cc transcode.cc trial_encoder.cc
          video_copy.cc video_outputs.cc video_track.cc
  PUBLIC transcoded_chain transcoded_package)
set_target_properties(transcoded_pipeline PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

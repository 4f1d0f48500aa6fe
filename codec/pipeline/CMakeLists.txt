# The steps of a file job: inspecting, analysing, making parts and joining them.
transcoded_library(transcoded_pipeline
  SOURCES comparison.cc reference_video.cc score_writer.cc
          bar_finder.cc bar_meter.cc shot_finder.cc
          audio_track.cc clip_writer.cc copied_audio.cc edit.cc edited_audio.cc encoded_audio.cc
          frame_counter.cc further_inputs.cc input.cc input_cache.cc inspect.cc join.cc
          length_check.cc levelling.cc output_writer.cc packet_thinner.cc part_file.cc part_range.cc
          pass.cc piece_probe.cc piece_video.cc poster.cc poster_score.cc sidecar.cc
          sprite_writer.cc subtitle_track.cc task_output.cc track.cc track_ends.cc transcode.cc
          video_copy.cc video_outputs.cc video_track.cc
          array_writer.cc
  PUBLIC transcoded_chain transcoded_package)
set_target_properties(transcoded_pipeline PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

# From a request and the facts about its input to a plan. All policy is here, and no I/O.
transcoded_library(transcoded_plan
  SOURCES audio_plan.cc auto_crop.cc channel_layout.cc clip_plan.cc color.cc container.cc
          cuda_plan.cc describe.cc
          dynamic_hdr_plan.cc edit_plan.cc effects_plan.cc frames_plan.cc geometry.cc image_plan.cc
          ladder.cc language.cc level.cc library_plan.cc measurement.cc metadata_plan.cc notes.cc
          nvenc_plan.cc on_demand_plan.cc package_plan.cc part_plan.cc plan.cc quality_search.cc
          request.cc score_plan.cc shot_plan.cc tags.cc target_plan.cc track_plan.cc tuning.cc
          video_plan.cc
  PUBLIC transcoded_base PkgConfig::FFMPEG absl::str_format
  PRIVATE transcoded_messages protobuf::libprotobuf)
set_target_properties(transcoded_plan PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

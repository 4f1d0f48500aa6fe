transcoded_library(transcoded_plan
  SOURCES color.cc container.cc describe.cc geometry.cc ladder.cc level.cc metadata_plan.cc
          notes.cc nvenc_plan.cc package_plan.cc part_plan.cc plan.cc audio_plan.cc stills_plan.cc
          tags.cc track_plan.cc tuning.cc video_plan.cc
  PUBLIC transcoded_base PkgConfig::FFMPEG absl::str_format)

transcoded_library(transcoded_plan
  SOURCES color.cc container.cc describe.cc geometry.cc ladder.cc level.cc nvenc_plan.cc
          package_plan.cc part_plan.cc plan.cc stills_plan.cc track_plan.cc tuning.cc video_plan.cc
  PUBLIC transcoded_base PkgConfig::FFMPEG absl::str_format)

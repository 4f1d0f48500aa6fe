# HLS and DASH: segments, and the playlists and manifests that list them.
transcoded_library(transcoded_package
  SOURCES caption_finder.cc codec_string.cc dash.cc describe_stream.cc first_frame.cc hls.cc
          live_packager.cc lone_segment.cc packager.cc presentation.cc segment_muxer.cc
          segmenter.cc webvtt.cc
  PUBLIC transcoded_media absl::time
  PRIVATE pugixml::pugixml)

# HLS and DASH: segments, and the playlists and manifests that list them.
transcoded_library(transcoded_package
  SOURCES caption_finder.cc codec_string.cc dash.cc describe_stream.cc first_frame.cc hls.cc
          live_cutter.cc live_folder.cc live_listing.cc live_packager.cc live_playlists.cc
          live_state.cc live_track.cc lone_segment.cc packager.cc presentation.cc segment_muxer.cc
          segmenter.cc silence.cc webvtt.cc
  PUBLIC transcoded_media absl::time
  PRIVATE pugixml::pugixml transcoded_live_package_messages)

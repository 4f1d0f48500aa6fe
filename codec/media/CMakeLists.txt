transcoded_library(transcoded_media
  SOURCES audio_conformer.cc audio_encoder.cc audio_header.cc audio_joiner.cc audio_leveller.cc
          avio.cc bitstream.cc byte_io.cc chunked_encoder.cc clock.cc container_crop.cc
          container_headers.cc cue_flattener.cc damage_detector.cc demuxer.cc demuxer_open.cc
          describe_video.cc edit_aligner.cc embedded_data.cc ffmpeg.cc ffmpeg_versions.cc
          filter_graph.cc first_picture.cc frame_header_parser.cc hdr_side_data.cc hevc_repacker.cc
          inline_headers.cc log_watch.cc loudness_meter.cc mpeg4.cc muxer.cc output_tags.cc
          packet_filter.cc probe.cc seam_aligner.cc subtitle_converter.cc subtitle_file.cc
          cover_art.cc dolby_vision.cc dynamic_hdr_reader.cc quicktime_tags.cc
          reordered_clock.cc scte35.cc
          ts_clock.cc ts_indexer.cc ts_program.cc ts_tail.cc unread_metadata.cc vp9.cc
  PUBLIC transcoded_plan
  PRIVATE Iconv::Iconv ${CMAKE_DL_LIBS})

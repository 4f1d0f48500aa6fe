transcoded_library(transcoded_media
  SOURCES audio_encoder.cc audio_header.cc avio.cc bitstream.cc byte_io.cc chunked_encoder.cc
          clock.cc container_crop.cc container_headers.cc demuxer.cc embedded_data.cc ffmpeg.cc
          ffmpeg_versions.cc first_picture.cc hdr_side_data.cc mpeg4.cc muxer.cc packet_filter.cc
          picture_reader.cc probe.cc subtitle_converter.cc vp9.cc
  PUBLIC transcoded_plan)

# libFuzzer targets for the parsers that are our own. Each compiles only the sources that it needs.

set(has_libfuzzer OFF)
if(TRANSCODED_ENVIRONMENT AND NOT TRANSCODED_SANITIZE)
  set(has_libfuzzer ON)
endif()
option(TRANSCODED_FUZZ "Build the fuzzers, which need clang and its runtime" ${has_libfuzzer})
if(NOT TRANSCODED_FUZZ)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "TRANSCODED_FUZZ needs -DCMAKE_CXX_COMPILER=clang++")
endif()

add_custom_target(fuzzers)

# transcoded_fuzzer(NAME source...)
function(transcoded_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(${name} ${name}.cc ${ARGN})
  set(flags -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  # The library's assertions catch an index that leaves its span but not the allocation.
  target_compile_options(${name} PRIVATE ${flags} -O1 -D_GLIBCXX_ASSERTIONS)
  target_link_options(${name} PRIVATE ${flags})
  target_link_libraries(${name} PRIVATE PkgConfig::CRYPTO PkgConfig::FFMPEG absl::statusor
                        absl::str_format)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_dependencies(fuzzers ${name})
endfunction()

transcoded_fuzzer(audio_header_fuzzer codec/media/audio_header.cc)
transcoded_fuzzer(bitstream_fuzzer codec/media/bitstream.cc codec/media/ffmpeg.cc
                  codec/media/mpeg4.cc codec/media/frame_header_parser.cc codec/media/vp9.cc
                  codec/package/codec_string.cc)
transcoded_fuzzer(container_headers_fuzzer codec/media/container_headers.cc
                  codec/media/unread_metadata.cc codec/plan/geometry.cc)
transcoded_fuzzer(dynamic_hdr_fuzzer codec/media/bitstream.cc codec/media/dolby_vision.cc
                  codec/media/dynamic_hdr_reader.cc codec/media/embedded_data.cc
                  codec/media/ffmpeg.cc codec/media/ffmpeg_versions.cc codec/plan/geometry.cc)
transcoded_fuzzer(embedded_data_fuzzer codec/media/bitstream.cc codec/media/embedded_data.cc)
transcoded_fuzzer(names_fuzzer)
transcoded_fuzzer(pulled_source_fuzzer codec/media/ffmpeg.cc server/channel/hls/playlist.cc
                  server/channel/rtsp/audio_depacketizer.cc server/channel/rtsp/depacketizer.cc
                  server/channel/rtsp/rtp_timeline.cc server/channel/rtsp/sdp.cc
                  server/channel/rtsp/video_depacketizer.cc)
transcoded_fuzzer(rtmp_fuzzer server/gateway/rtmp/amf.cc server/gateway/rtmp/chunk_stream.cc
                  server/gateway/rtmp/flv_writer.cc server/gateway/rtmp/server_session.cc)
transcoded_fuzzer(ts_indexer_fuzzer codec/media/ts_clock.cc codec/media/ts_indexer.cc)
# The library brings the demuxer, and the instrumented copies of these two come before its own.
target_link_libraries(ts_indexer_fuzzer PRIVATE transcoded_media)
target_link_options(ts_indexer_fuzzer PRIVATE LINKER:--allow-multiple-definition)
transcoded_fuzzer(token_file_fuzzer server/daemon/access/token_file.cc)
target_link_libraries(token_file_fuzzer PRIVATE transcoded_control)

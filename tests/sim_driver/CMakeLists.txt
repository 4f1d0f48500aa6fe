# The simulated NVIDIA driver, in build/sim. See docs/simulator.md.

set(sim_directory ${PROJECT_BINARY_DIR}/sim)
add_custom_target(sim_driver)

function(sim_library target file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;LIBRARIES")
  add_library(${target} SHARED ${arg_SOURCES})
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES} PkgConfig::FFNVCODEC Threads::Threads)
  # Its state outlives dlclose, and it never binds to a program's symbol of the same name.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${sim_directory})
  use_precompiled_headers(${target} library_headers)
  add_dependencies(sim_driver ${target})
endfunction()

sim_library(sim_machine sim-machine
  SOURCES machine/event_log.cc machine/faults.cc machine/ledger.cc machine/settings.cc)
sim_library(sim_nvml nvidia-ml SOURCES nvml/api.cc LIBRARIES sim_machine)
sim_library(sim_cuda cuda
  SOURCES cuda/api_context.cc cuda/api_memory.cc cuda/api_misc.cc cuda/api_module.cc
          cuda/api_stream.cc cuda/driver.cc cuda/memory.cc cuda/stream.cc h264_kernels.cc
          product_kernels.cc score_kernels.cc
  LIBRARIES sim_machine)
sim_library(sim_nvdec nvcuvid
  SOURCES nvdec/api.cc nvdec/codecs.cc nvdec/decoder.cc nvdec/parser.cc nvdec/post_process.cc
          nvdec/software_decoder.cc nvdec/splitter.cc
  LIBRARIES sim_cuda sim_machine PkgConfig::FFMPEG)
sim_library(sim_nvenc nvidia-encode
  SOURCES nvenc/api.cc nvenc/bitstream.cc nvenc/buffers.cc nvenc/capabilities.cc nvenc/config.cc
          nvenc/input_picture.cc nvenc/levels.cc nvenc/picture_queue.cc nvenc/reorder.cc
          nvenc/sdk.cc nvenc/session.cc nvenc/software_encoder.cc
  LIBRARIES sim_cuda sim_machine PkgConfig::FFMPEG)
# These loop over every pixel.
set_source_files_properties(h264_kernels.cc product_kernels.cc score_kernels.cc
                            nvdec/post_process.cc nvenc/input_picture.cc
                            PROPERTIES COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
# They run on one thread, and the simulator itself checks what kernels share.
set_property(SOURCE h264_kernels.cc score_kernels.cc APPEND
             PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)

add_executable(sim-status machine/status_main.cc)
target_link_libraries(sim-status PRIVATE sim_machine)
set_target_properties(sim-status PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${sim_directory})
add_dependencies(sim_driver sim-status)

add_subdirectory(tests)

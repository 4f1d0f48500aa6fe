transcoded_library(transcoded_software
  SOURCES concealment.cc gif_encoder.cc host_frames.cc host_kernels.cc rgb_encoder.cc scaler.cc
          software_converter.cc software_decoder.cc software_encoder.cc still_encoder.cc
  PUBLIC transcoded_stage)
set_source_files_properties(host_kernels.cc PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno"
                            SKIP_PRECOMPILE_HEADERS ON)

include(${PROJECT_SOURCE_DIR}/cmake/kernels.cmake)
compile_kernels(${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu ${CMAKE_CURRENT_BINARY_DIR}/kernels.image)

transcoded_library(transcoded_nvidia
  SOURCES capabilities.cc cuda_context.cc cuda_converter.cc driver.cc features.cc gpu.cc
          gpu_queue.cc kernel_image.cc nvdec_decoder.cc nvdec_sequence.cc nvdec_session.cc
          nvenc_config.cc nvenc_encoder.cc nvenc_handle.cc nvenc_session.cc nvml.cc
          packet_matcher.cc sdk_versions.cc surface_copier.cc transfer.cc
  PUBLIC transcoded_stage PkgConfig::FFNVCODEC
  PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(kernel_image.cc PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/kernels.image.h
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

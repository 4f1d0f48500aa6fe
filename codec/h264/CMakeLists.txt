include(${PROJECT_SOURCE_DIR}/cmake/kernels.cmake)
compile_kernels(${CMAKE_CURRENT_SOURCE_DIR}/kernels/entry_points.cu
                ${CMAKE_CURRENT_BINARY_DIR}/h264_kernels.image ${CMAKE_CURRENT_SOURCE_DIR}/kernels)

transcoded_library(transcoded_h264
  SOURCES cabac.cc cuda_encoder.cc headers.cc kernel_image.cc level_writer.cc lookahead.cc
          picture_coder.cc rate_control.cc slice_writer.cc stream_format.cc
  PUBLIC transcoded_nvidia)
set_source_files_properties(kernel_image.cc PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/h264_kernels.image.h
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

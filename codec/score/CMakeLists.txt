include(${PROJECT_SOURCE_DIR}/cmake/kernels.cmake)
compile_kernels(${CMAKE_CURRENT_SOURCE_DIR}/kernels/entry_points.cu
                ${CMAKE_CURRENT_BINARY_DIR}/score_kernels.image ${CMAKE_CURRENT_SOURCE_DIR}/kernels)

# VMAF, PSNR and SSIM, on a GPU and on the host.
transcoded_library(transcoded_score
  SOURCES cuda_scorer.cc host_scorer.cc pair_kernels.cc vmaf.cc
  PUBLIC transcoded_nvidia)
set_source_files_properties(cuda_scorer.cc PROPERTIES
  OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/score_kernels.image.h
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
# Without the second, GCC does not vectorise a choice between two floats.
set_source_files_properties(host_scorer.cc PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-trapping-math" SKIP_PRECOMPILE_HEADERS ON)

# Compiles the CUDA kernels to an image that the driver can load.
#
# nvcc gives machine code for every architecture from Turing on that it knows, plus PTX. clang
# needs no CUDA toolkit, and gives only PTX, which the driver compiles once and caches.

set(TRANSCODED_KERNEL_COMPILER "auto" CACHE STRING "auto, nvcc or clang")
find_program(NVCC nvcc PATHS /usr/local/cuda/bin)
find_program(CLANG clang++)

# What CUDA 13 compiles needs driver 580, so it is used only when asked for.
set(use_nvcc OFF)
if(TRANSCODED_KERNEL_COMPILER STREQUAL "nvcc")
  set(use_nvcc ON)
elseif(TRANSCODED_KERNEL_COMPILER STREQUAL "auto" AND NVCC)
  execute_process(COMMAND ${NVCC} --version OUTPUT_VARIABLE version)
  if(version MATCHES "release 12\\.")
    set(use_nvcc ON)
  endif()
endif()

# Writes IMAGE, and IMAGE.h, which holds its bytes as a list of numbers. The source includes the
# headers of codec/pixel, and those of any folders that follow.
function(compile_kernels source image)
  if(use_nvcc)
    execute_process(COMMAND ${NVCC} --list-gpu-code OUTPUT_VARIABLE known COMMAND_ERROR_IS_FATAL ANY)
    set(command ${NVCC} --fatbin -O3 -Werror all-warnings
                -gencode arch=compute_75,code=compute_75)
    if(TRANSCODED_ENVIRONMENT)
      list(APPEND command -ccbin ${TRANSCODED_ENVIRONMENT}/bin/x86_64-conda-linux-gnu-g++)
    endif()
    foreach(architecture 75 80 86 89 90 100 120)
      if(known MATCHES "sm_${architecture}\n")
        list(APPEND command -gencode arch=compute_${architecture},code=sm_${architecture})
      endif()
    endforeach()
  elseif(CLANG)
    # A toolkit that is newer than clang would only be complained about.
    set(command ${CLANG} -x cuda --cuda-device-only --cuda-gpu-arch=sm_75 -nocudainc -nocudalib
                --cuda-path=${CMAKE_CURRENT_BINARY_DIR}/no-toolkit
                -Xclang -target-feature -Xclang +ptx63 -O3 -fno-math-errno -S -Wall -Werror)
  else()
    message(FATAL_ERROR "The CUDA kernels need clang++, or the nvcc of CUDA 12")
  endif()
  set(folders ${PROJECT_SOURCE_DIR}/codec/pixel ${ARGN})
  list(TRANSFORM folders APPEND /*.h)
  file(GLOB headers ${folders})
  add_custom_command(
    OUTPUT ${image} ${image}.h
    COMMAND ${command} -std=c++17 -I${PROJECT_SOURCE_DIR} -o ${image} ${source}
    COMMAND ${CMAKE_COMMAND} -DFILE=${image} -P ${PROJECT_SOURCE_DIR}/cmake/list_bytes.cmake
    DEPENDS ${source} ${headers}
    COMMENT "Compiling the CUDA kernels")
endfunction()

# Compiler settings, and the helper that declares one of the project's libraries.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")

# Most of a file's time goes on the libraries' headers, which a batch reads once. The files of a
# target must therefore not reuse each other's private names.
set(CMAKE_UNITY_BUILD ${TRANSCODED_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)

find_program(CCACHE ccache)
if(CCACHE)
  # With relative paths, checkouts share what uses no precompiled header. The sloppiness admits the
  # rest to the cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
endif()

# Fields left out of a designated initialiser take their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-Wthread-safety)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 18)
  # Abseil was compiled by GCC, whose names for some templates clang no longer shares.
  add_compile_options(-fclang-abi-compat=17)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND TRANSCODED_UNITY)
  # It takes each file of a batch for a header.
  add_compile_options(-Wno-subobject-linkage)
endif()
# Some targets need these, and a precompiled header must agree with every file that uses it.
add_compile_options(-pthread -fPIC)
if(TRANSCODED_WERROR)
  add_compile_options(-Werror)
endif()
if(TRANSCODED_SANITIZE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1 -DNDEBUG")
  if(TRANSCODED_SANITIZE MATCHES "undefined")
    # Optimising its many checks would double the time to compile.
    set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1 -DNDEBUG")
  endif()
  add_compile_options(-fsanitize=${TRANSCODED_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND TRANSCODED_SANITIZE MATCHES "undefined")
    # The driver's functions are C, and the simulator declares some of their enums as int.
    add_compile_options(-fno-sanitize=function)
  endif()
  add_link_options(-fsanitize=${TRANSCODED_SANITIZE})
endif()
add_link_options(LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})

# transcoded_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
function(transcoded_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(${name} STATIC ${arg_SOURCES})
  target_link_libraries(${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  use_precompiled_headers(${name} library_headers)
endfunction()

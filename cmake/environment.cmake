# Builds with the compiler and the libraries of an installed environment.yml, and with none of the
# system's. It is read before project().

set(TRANSCODED_ENVIRONMENT "" CACHE PATH "Where environment.yml is installed; empty for the system")
if(NOT TRANSCODED_ENVIRONMENT)
  return()
endif()

# This clang finds the environment's glibc, headers and libraries by itself.
set(CMAKE_CXX_COMPILER ${TRANSCODED_ENVIRONMENT}/bin/clang++ CACHE FILEPATH "")
set(CMAKE_LINKER_TYPE LLD)
foreach(tool ar ranlib strip)
  string(TOUPPER CMAKE_${tool} variable)
  set(${variable} ${TRANSCODED_ENVIRONMENT}/bin/${tool} CACHE FILEPATH "")
endforeach()
set(CMAKE_PREFIX_PATH ${TRANSCODED_ENVIRONMENT}
    ${TRANSCODED_ENVIRONMENT}/x86_64-conda-linux-gnu/sysroot/usr)
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
set(PKG_CONFIG_EXECUTABLE ${TRANSCODED_ENVIRONMENT}/bin/pkgconf CACHE FILEPATH "")
set(ENV{PKG_CONFIG_LIBDIR} ${TRANSCODED_ENVIRONMENT}/lib/pkgconfig)

# Everything comes from TRANSCODED_ENVIRONMENT, or else from the system.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl REQUIRED)
find_package(Iconv REQUIRED)
find_package(pugixml REQUIRED)
find_package(spdlog REQUIRED)
# Only protobuf's own package knows that it needs Abseil, and Debian has none.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

find_path(UTFCPP_INCLUDE_DIR utf8/checked.h PATH_SUFFIXES utf8cpp REQUIRED)
include_directories(SYSTEM ${UTFCPP_INCLUDE_DIR})

pkg_check_modules(FFMPEG REQUIRED IMPORTED_TARGET
                  libavformat>=59.27 libavcodec libavutil libswscale libswresample)
# Only their headers: they are loaded when they are first needed.
pkg_check_modules(AVFILTER REQUIRED libavfilter)
find_path(LIBASS_INCLUDE_DIR ass/ass.h REQUIRED)
pkg_check_modules(FFNVCODEC REQUIRED IMPORTED_TARGET ffnvcodec>=11.1)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(PQ REQUIRED IMPORTED_TARGET libpq)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
# For the roles of cloud machines. A build on a distribution's libraries does without it.
if(TRANSCODED_ENVIRONMENT)
  find_package(aws-c-auth CONFIG REQUIRED)
endif()

if(TRANSCODED_SERVICE)
  find_package(CLI11 REQUIRED)
  pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++)
  add_library(grpc_log INTERFACE)
  if(GRPC_VERSION VERSION_GREATER_EQUAL 1.65)
    target_compile_definitions(grpc_log INTERFACE TRANSCODED_GRPC_LOGS_THROUGH_ABSEIL)
    target_link_libraries(grpc_log INTERFACE absl::log_globals absl::log_initialize
                          absl::log_sink_registry)
  endif()
  pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
  find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
  # Debian compiles it. conda-forge's is a header, whose CMake package asks for libraries that we
  # have no use for.
  pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
  if(HTTPLIB_FOUND)
    add_library(httplib::httplib ALIAS PkgConfig::HTTPLIB)
  else()
    find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
    add_library(httplib::httplib INTERFACE IMPORTED)
    target_include_directories(httplib::httplib INTERFACE ${HTTPLIB_INCLUDE_DIR})
    target_compile_definitions(httplib::httplib INTERFACE CPPHTTPLIB_OPENSSL_SUPPORT)
  endif()
endif()

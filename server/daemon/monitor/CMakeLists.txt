# What an operator sees: the doctor's checks, metrics, probes and the status page.
foreach(kind html css js)
  file(READ page/page.${kind} ${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${kind})
endforeach()
configure_file(page/files.h.in ${PROJECT_BINARY_DIR}/generated/status_page_files.h @ONLY)

transcoded_library(transcoded_monitor
  SOURCES call_history.cc doctor.cc http_server.cc load_history.cc metrics.cc status_server.cc status.cc
  PUBLIC transcoded_access transcoded_queue
  PRIVATE transcoded_build_info httplib::httplib PkgConfig::PROMETHEUS ssl PkgConfig::CRYPTO)
# Their libraries' templates are slow to optimise, and they run about once a second.
set_source_files_properties(http_server.cc status.cc PROPERTIES COMPILE_OPTIONS -O0
                            SKIP_PRECOMPILE_HEADERS ON)

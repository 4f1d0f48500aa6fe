# What an operator sees: the doctor's checks, metrics, probes and the status page.
transcoded_library(transcoded_monitor
  SOURCES call_history.cc doctor.cc load_history.cc metrics.cc status_server.cc status.cc
  PUBLIC transcoded_access transcoded_channels transcoded_http transcoded_queue
  PRIVATE transcoded_build_info PkgConfig::PROMETHEUS)
# The JSON library's templates are slow to optimise, and they run about once a second.
set_source_files_properties(status.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

file(GLOB page CONFIGURE_DEPENDS page/*.html page/*.css page/*.js page/*.svg)
embed_files(transcoded_monitor transcoded::monitor::PageFiles ${page})

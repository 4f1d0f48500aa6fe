# Every file that the daemon touches: media roots, the state folder, the spool and staging.
transcoded_library(transcoded_storage
  SOURCES files.cc media_roots.cc output_checks.cc secret_file.cc state_dir.cc workspace.cc
  PUBLIC transcoded_base
  PRIVATE transcoded_system PkgConfig::CRYPTO)

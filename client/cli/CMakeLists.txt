option(TRANSCODED_STATIC_CLI "Link gRPC, protobuf and Abseil into transcode-cli" ON)

find_package(nlohmann_json REQUIRED)

# The flags that describe a transcode. The daemon's REST API takes them as parameters.
transcoded_library(transcoded_flags
  SOURCES edit_flags.cc run_flags.cc values.cc
  PUBLIC transcoded_messages)

transcoded_library(transcoded_cli
  SOURCES argument_groups.cc channel_commands.cc channel_flags.cc channel_text.cc command_line.cc
          commands.cc doctor.cc flag_parser.cc folder_copier.cc folder_jobs.cc folder_record.cc
          folder_report.cc folder_run.cc folder_tree.cc job_commands.cc job_file.cc json.cc
          measure_commands.cc output_folders.cc private_daemon.cc progress_bar.cc reused_names.cc
          score_chart.cc server.cc source_guard.cc submit_folder.cc text.cc
  PUBLIC transcoded_client transcoded_flags
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::CRYPTO)
set_source_files_properties(flag_parser.cc PROPERTIES
                            COMPILE_DEFINITIONS TRANSCODED_VERSION="${PROJECT_VERSION}")

add_executable(transcode-cli main.cc)
target_link_libraries(transcode-cli PRIVATE transcoded_cli grpc_log)
use_precompiled_headers(transcode-cli library_headers)
install(TARGETS transcode-cli)

# conda-forge has no static gRPC.
if(TRANSCODED_STATIC_CLI AND NOT TRANSCODED_SANITIZE AND NOT TRANSCODED_ENVIRONMENT)
  # Loading these as shared libraries takes longer than everything else that the program does.
  set(archives ${GRPC_STATIC_LIBRARIES} protobuf)
  # Debian 13's gRPC uses Abseil's log, and does not say so.
  if(TARGET absl::log)
    pkg_check_modules(ABSL_LOG REQUIRED absl_log absl_check)
    list(APPEND archives ${ABSL_LOG_STATIC_LIBRARIES})
  endif()
  list(REMOVE_DUPLICATES archives)
  list(REMOVE_ITEM archives dl rt ssl crypto)
  list(TRANSFORM archives REPLACE "(.+)" ":lib\\1.a")
  list(TRANSFORM archives PREPEND -l)
  list(JOIN archives "," archives)
  target_link_libraries(transcode-cli PRIVATE
                        transcoded_client transcoded_flags transcoded_job_stubs transcoded_job_messages
                        transcoded_stubs transcoded_messages
                        -Wl,--start-group,${archives},--end-group ssl crypto)
  target_link_options(transcode-cli PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
else()
  target_link_libraries(transcode-cli PRIVATE transcoded_client_libraries)
endif()

# What happens during a job, from the request to the result. It knows nothing of gRPC.
transcoded_library(transcoded_jobs
  SOURCES call.cc call_threads.cc channel_command.cc channel_folder.cc channel_run.cc channel_spec.cc
          channel_process.cc client_publisher.cc dry_run.cc file_dates.cc
          file_input.cc file_job.cc file_task.cc finished_files.cc folder_publisher.cc
          further_inputs.cc gateway_process.cc job.cc job_publisher.cc job_split.cc
          job_workspaces.cc join.cc
          journal.cc listeners.cc live_job.cc live_tasks.cc live_url.cc output_overlap.cc progress.cc
          publisher.cc remote_publisher.cc request.cc results.cc retry.cc serve.cc size_limits.cc
          size_search.cc split_run.cc task.cc
  PUBLIC transcoded_checkpoint_messages transcoded_fleet transcoded_job_messages transcoded_remote
         transcoded_storage
  PRIVATE transcoded_channel_messages transcoded_gateway_messages)

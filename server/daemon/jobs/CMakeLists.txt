# What happens during a call, from the request to the result. It knows nothing of gRPC.
transcoded_library(transcoded_jobs
  SOURCES call.cc call_threads.cc channel_process.cc file_input.cc file_job.cc job.cc job_output.cc
          jobs.cc live_job.cc live_tasks.cc live_url.cc retry.cc split_run.cc task.cc
  PUBLIC transcoded_fleet transcoded_remote transcoded_storage
  PRIVATE transcoded_channel_messages)

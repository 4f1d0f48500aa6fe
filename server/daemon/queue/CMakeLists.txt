# Durable jobs: from a client's request, through the store, to a published output.
transcoded_library(transcoded_queue
  SOURCES admission.cc database_watch.cc durable_jobs.cc job_attempt.cc job_folders.cc
          job_message.cc job_queue.cc job_request.cc job_runner.cc needs.cc webhook_sender.cc
  PUBLIC transcoded_job_messages transcoded_jobs transcoded_store
  PRIVATE PkgConfig::CRYPTO)

# Keeps a worker alive on each device, and runs inspections and tasks on them.
transcoded_library(transcoded_fleet
  SOURCES self_test_run.cc device_pool.cc discovery.cc dispatcher.cc dispatcher_events.cc drain_record.cc
          explain.cc fleet.cc device_health.cc self_tests.cc worker_supervisor.cc statistics.cc translate.cc
          watchdog.cc worker.cc worker_environment.cc worker_process.cc
  PUBLIC transcoded_control transcoded_schedule transcoded_system)

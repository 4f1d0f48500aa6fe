# Decides where and when tasks run. Pure: no I/O, no threads, no clock of its own.
transcoded_library(transcoded_schedule
  SOURCES cost.cc host_footprint.cc load.cc options.cc placer.cc preemption.cc route.cc
          scheduler.cc split.cc spread.cc task_queue.cc
  PUBLIC transcoded_base)

# Playing on demand: playlists that are written first, and the segments that they promise.
transcoded_library(transcoded_on_demand
  SOURCES excerpt.cc listings.cc reading.cc remux.cc survey.cc
  PUBLIC transcoded_pipeline)
set_target_properties(transcoded_on_demand PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

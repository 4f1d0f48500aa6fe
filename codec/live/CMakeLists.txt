# A live channel, and the video tasks that it feeds.
transcoded_library(transcoded_live
  SOURCES channel.cc connection.cc inbox.cc ingest.cc link.cc network.cc playout.cc programme.cc
          source.cc ts_shortcut.cc video_crew.cc video_task.cc
  PUBLIC transcoded_pipeline)

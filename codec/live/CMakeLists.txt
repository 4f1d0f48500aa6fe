# A live channel, and the video tasks that it feeds.
transcoded_library(transcoded_live
  SOURCES channel.cc connection.cc inbox.cc ingest.cc libav_wire.cc link.cc network.cc playout.cc
          programme.cc source.cc srt_wire.cc ts_shortcut.cc video_crew.cc video_task.cc
  PUBLIC transcoded_pipeline)

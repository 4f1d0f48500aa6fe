# The job database. It stores messages as bytes, and knows nothing of transcoding.
transcoded_library(transcoded_store
  SOURCES channel_store.cc channel_store_nodes.cc job_store.cc job_store_nodes.cc
          postgres_connection.cc postgres_database.cc schema.cc sqlite_database.cc
  PUBLIC transcoded_base
  PRIVATE transcoded_system PkgConfig::PQ PkgConfig::SQLITE Threads::Threads)

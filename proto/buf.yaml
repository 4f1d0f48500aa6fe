version: v2
modules:
  - path: .
    # Private to the daemon.
    excludes: [transcode/store, transcode/worker]
lint:
  use: [STANDARD, COMMENTS]
  # States and error reasons are matched by name in JSON and metadata, so they have no prefix.
  except: [ENUM_VALUE_PREFIX]
breaking:
  use: [FILE]

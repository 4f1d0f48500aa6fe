# One node of one GPU, with jobs in SQLite and files on a volume.
security:
  tlsSecret: transcoded-tls
  tokenSecret: transcoded-tokens
state:
  claim: transcoded-state
media:
  claim: videos

# Nodes of four GPUs that share PostgreSQL and S3, and grow with the queue.
gpu:
  perNode: 4
security:
  tlsSecret: transcoded-tls
  tokenSecret: transcoded-tokens
database:
  url: postgres://transcoded@postgres.example.com/transcoded?sslmode=verify-full
  passwordSecret: transcoded-database
  caSecret: transcoded-database-ca
s3:
  endpoint: https://s3.example.com
  credentialsSecret: transcoded-s3
webhookSecret: transcoded-webhook
allowHosts: [s3.example.com, "*.hooks.example.com"]
autoscaling:
  enabled: true

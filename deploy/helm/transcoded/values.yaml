# Secrets are named here, and made outside the chart. docs/install.md has an example.

image:
  # Build deploy/docker/Dockerfile, and push it where the cluster can pull it.
  repository: transcoded
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs a database. Autoscaling overrides it.
replicas: 1

gpu:
  # Every GPU of a node: some drivers refuse NVDEC and NVENC to a container that has only some.
  # Nodes of another size need a release of their own. Zero runs in software, on any node.
  perNode: 1
  # The node label that holds the number of GPUs, which NVIDIA's GPU feature discovery sets. It
  # keeps pods off larger nodes. Empty, where there is no such label, leaves that to nodeSelector.
  countLabel: nvidia.com/gpu.count
  # Set it where NVIDIA's runtime is not the default.
  runtimeClassName: ""

security:
  # A kubernetes.io/tls Secret.
  tlsSecret: ""
  # A Secret whose key "tokens" is the token file.
  tokenSecret: ""
  # A Secret whose key "ca.crt" signs the clients' certificates.
  clientCaSecret: ""
  # Serve the cluster without both TLS and authentication.
  insecure: false

database:
  # As postgres://USER@HOST/NAME, without the password. Empty keeps jobs in SQLite, in state.claim.
  url: ""
  # A Secret whose key "password" is the password.
  passwordSecret: ""
  # A Secret whose key "ca.crt" signs the server's certificate, for sslmode=verify-full in the URL.
  caSecret: ""

s3:
  # Empty for Amazon's. Its host must be in allowHosts too.
  endpoint: ""
  region: ""
  # A Secret whose key "credentials" has the format of ~/.aws/credentials. It may be rotated.
  credentialsSecret: ""
  # Or else, on EKS, an existing ServiceAccount that has been given an IAM role.
  serviceAccount: ""

# A Secret whose key "secret" signs webhooks.
webhookSecret: ""

# A Secret whose key "ca.crt" has more authorities to trust for HTTPS: URLs, S3 and webhooks.
remoteCaSecret: ""

# The hosts that URLs and webhooks may name.
allowHosts: []

media:
  # A PersistentVolumeClaim that every pod can write, to be the media root. Empty for none.
  claim: ""
  mountPath: /media

state:
  # A PersistentVolumeClaim for SQLite and the spool. With a database, leave it empty: each pod then
  # spools on its node's disk.
  claim: ""

draining:
  # How long a pod goes on taking calls once it is told to stop, while the Service forgets it.
  delaySeconds: 5
  # How long its jobs then have to finish.
  graceSeconds: 300
  # How many pods an upgrade or a node drain may take at once.
  maxUnavailable: 1

autoscaling:
  # It needs a database, and an external metrics adapter that serves transcoded_jobs_queued and
  # transcoded_jobs_running.
  enabled: false
  minReplicas: 1
  maxReplicas: 8
  # A pod is wanted for each so many jobs queued, or running, whichever asks for more.
  jobsPerPod: 16
  # Labels that pick this release's series, when a namespace has several.
  metricLabels: {}
  scaleDownAfterSeconds: 600

service:
  type: ClusterIP
  grpcPort: 50051
  httpPort: 8080
  annotations: {}

# More of the daemon's flags, such as --max-client-jobs=8.
extraArgs: []
extraEnv: []

# Software encoders use every core that the pod may, so a CPU limit is optional.
resources:
  requests:
    cpu: "2"
    memory: 4Gi

podAnnotations: {}
nodeSelector: {}
tolerations:
  - key: nvidia.com/gpu
    operator: Exists
    effect: NoSchedule

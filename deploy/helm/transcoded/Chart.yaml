apiVersion: v2
name: transcoded
description: Video transcoding on every GPU, as one pod for each GPU node
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"

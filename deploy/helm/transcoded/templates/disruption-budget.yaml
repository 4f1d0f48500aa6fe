apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "transcoded.name" . }}
  labels: {{- include "transcoded.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.draining.maxUnavailable }}
  selector:
    matchLabels: {{- include "transcoded.selector" . | nindent 6 }}

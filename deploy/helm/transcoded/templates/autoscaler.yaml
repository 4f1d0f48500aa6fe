{{- if .Values.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "transcoded.name" . }}
  labels: {{- include "transcoded.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "transcoded.name" . }}
  {{- with .Values.autoscaling }}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: {{ int .scaleDownAfterSeconds }}
  {{- end }}
  # Every pod reports the whole cluster's count, so these are not metrics of a pod. The second keeps
  # busy pods when the queue is empty.
  metrics:
    {{- range list "transcoded_jobs_queued" "transcoded_jobs_running" }}
    - type: External
      external:
        metric:
          name: {{ . }}
          {{- with $.Values.autoscaling.metricLabels }}
          selector:
            matchLabels: {{- toYaml . | nindent 14 }}
          {{- end }}
        target:
          type: AverageValue
          averageValue: {{ int $.Values.autoscaling.jobsPerPod | quote }}
    {{- end }}
{{- end }}

apiVersion: v1
kind: Service
metadata:
  name: {{ include "transcoded.name" . }}
  labels: {{- include "transcoded.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "transcoded.selector" . | nindent 4 }}
  ports:
    - {name: grpc, port: {{ int .Values.service.grpcPort }}, targetPort: grpc}
    - {name: http, port: {{ int .Values.service.httpPort }}, targetPort: http}

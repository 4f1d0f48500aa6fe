{{- define "transcoded.name" -}}
{{- $name := contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "transcoded.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "transcoded.labels" -}}
{{ include "transcoded.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The Secrets that are mounted, by the name of their folder under /run/secrets/transcoded. */}}
{{- define "transcoded.secrets" -}}
{{- $all := dict "tls" .Values.security.tlsSecret "tokens" .Values.security.tokenSecret "client-ca" .Values.security.clientCaSecret "s3" .Values.s3.credentialsSecret "webhook" .Values.webhookSecret "database-ca" .Values.database.caSecret "remote-ca" .Values.remoteCaSecret }}
{{- range $folder, $secret := $all }}
{{- if $secret }}
{{ $folder }}: {{ $secret | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "transcoded.args" -}}
{{- $secrets := "/run/secrets/transcoded" -}}
- --listen=unix:/run/transcoded/transcoded.sock
- --listen=0.0.0.0:50051
- --http=0.0.0.0:8080
- --state-dir=/var/lib/transcoded
- --log-format=json
- --grace-period={{ int .Values.draining.graceSeconds }}
{{- if not (int .Values.gpu.perNode) }}
- --gpus=none
{{- end }}
{{- if .Values.security.insecure }}
- --insecure
{{- end }}
{{- if .Values.security.tlsSecret }}
- --tls-cert={{ $secrets }}/tls/tls.crt
- --tls-key={{ $secrets }}/tls/tls.key
{{- end }}
{{- if .Values.security.tokenSecret }}
- --token-file={{ $secrets }}/tokens/tokens
{{- end }}
{{- if .Values.security.clientCaSecret }}
- --tls-client-ca={{ $secrets }}/client-ca/ca.crt
{{- end }}
{{- if .Values.s3.credentialsSecret }}
- --s3-credentials-file={{ $secrets }}/s3/credentials
{{- end }}
{{- if .Values.webhookSecret }}
- --webhook-secret-file={{ $secrets }}/webhook/secret
{{- end }}
{{- if .Values.remoteCaSecret }}
- --remote-ca-file={{ $secrets }}/remote-ca/ca.crt
{{- end }}
{{- range $flag, $value := dict "database" .Values.database.url "s3-endpoint" .Values.s3.endpoint "s3-region" .Values.s3.region "allow-host" (join "," .Values.allowHosts) }}
{{- if $value }}
- {{ printf "--%s=%s" $flag $value | quote }}
{{- end }}
{{- end }}
{{- if .Values.media.claim }}
- {{ printf "--media-root=%s" .Values.media.mountPath | quote }}
{{- end }}
{{- range .Values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* Refuses values that would give a service that is open, loses jobs, or does not start. */}}
{{- define "transcoded.check" -}}
{{- with .Values.security }}
{{- if not (or .insecure (and .tlsSecret (or .tokenSecret .clientCaSecret))) }}
{{- fail "set security.tlsSecret with security.tokenSecret or security.clientCaSecret, or else security.insecure" }}
{{- end }}
{{- end }}
{{- $several := or (gt (int .Values.replicas) 1) .Values.autoscaling.enabled }}
{{- if and $several (or (not .Values.database.url) .Values.state.claim) }}
{{- fail "more than one pod needs database.url, and no state.claim" }}
{{- end }}
{{- if not (or .Values.database.url .Values.state.claim) }}
{{- fail "set database.url or state.claim, so that jobs outlast a pod" }}
{{- end }}
{{- if and (regexMatch "[?&]sslmode=verify-" .Values.database.url) (not .Values.database.caSecret) (not (regexMatch "[?&]sslrootcert=" .Values.database.url)) (not (contains "PGSSLROOTCERT" (toJson .Values.extraEnv))) }}
{{- fail "to verify the database, set database.caSecret, or add sslrootcert=system to database.url" }}
{{- end }}
{{- if regexMatch "://[^/@]*:[^/@]*@|[?&]password=" .Values.database.url }}
{{- fail "put the password of database.url in database.passwordSecret" }}
{{- end }}
{{- end }}

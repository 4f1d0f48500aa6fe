{{- include "transcoded.check" . }}
{{- $gpus := int .Values.gpu.perNode }}
{{- $secrets := include "transcoded.secrets" . | fromYaml }}
{{- $scheme := empty .Values.security.tlsSecret | ternary "HTTP" "HTTPS" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "transcoded.name" . }}
  labels: {{- include "transcoded.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "transcoded.selector" . | nindent 6 }}
  strategy:
    {{- if .Values.state.claim }}
    # Only one daemon at a time may use a state folder.
    type: Recreate
    {{- else }}
    # A new pod has no GPU to start on until an old one has gone.
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: {{ .Values.draining.maxUnavailable }}
    {{- end }}
  template:
    metadata:
      labels: {{- include "transcoded.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      {{- with .Values.s3.serviceAccount }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 8 }}
      {{- with .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      # The last 30 s are for ending the jobs that did not finish.
      terminationGracePeriodSeconds: {{ add .Values.draining.delaySeconds .Values.draining.graceSeconds 30 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {{- include "transcoded.selector" . | nindent 18 }}
        {{- if and $gpus .Values.gpu.countLabel }}
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: {{ quote .Values.gpu.countLabel }}
                    operator: In
                    values: [{{ quote $gpus }}]
        {{- end }}
      containers:
        - name: transcoded
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: {{- include "transcoded.args" . | nindent 12 }}
          env:
            - name: NVIDIA_DRIVER_CAPABILITIES
              value: compute,video,utility
            {{- with .Values.database.passwordSecret }}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ quote . }}
                  key: password
            {{- end }}
            {{- if .Values.database.caSecret }}
            - name: PGSSLROOTCERT
              value: /run/secrets/transcoded/database-ca/ca.crt
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: grpc
              containerPort: 50051
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ int .Values.draining.delaySeconds | quote }}]
          {{- $resources := deepCopy (.Values.resources | default dict) }}
          {{- if $gpus }}
          {{- $resources = mergeOverwrite $resources (dict "limits" (dict "nvidia.com/gpu" $gpus)) }}
          {{- end }}
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/transcoded}
            - {name: socket, mountPath: /run/transcoded}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.media.claim }}
            - {name: media, mountPath: {{ quote .Values.media.mountPath }}}
            {{- end }}
            {{- range $folder, $_ := $secrets }}
            - {name: {{ $folder }}, mountPath: /run/secrets/transcoded/{{ $folder }}, readOnly: true}
            {{- end }}
      volumes:
        - name: state
          {{- with .Values.state.claim }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: socket, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- with .Values.media.claim }}
        - name: media
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        {{- range $folder, $secret := $secrets }}
        - name: {{ $folder }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 0440}
        {{- end }}

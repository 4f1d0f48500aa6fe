# Prometheus alert rules. They expect the scrape job to be called "transcoded".
groups:
  - name: transcoded
    rules:
      - alert: TranscodedDown
        expr: up{job="transcoded"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: The daemon is down, or refuses the scraper's token or certificate.

      - alert: TranscodedDatabaseDown
        expr: transcoded_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read or write its job database"
          description: Durable jobs can be neither submitted nor started there.

      - alert: TranscodedGpuQuarantined
        expr: transcoded_device_state{state="quarantined"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} is quarantined"
          description: Run `transcode-cli doctor` against that daemon.

      - alert: TranscodedWorkerRestarts
        expr: increase(transcoded_device_restarts_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} keeps losing its worker"
          description: The daemon's log says why, and names the jobs that were running.

      - alert: TranscodedGpuMemoryLow
        expr: transcoded_gpu_memory_free_bytes / transcoded_gpu_memory_bytes < 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has under 5% of its memory free"
          description: Look for other programs on the card with nvidia-smi.

      - alert: TranscodedTasksWaitLong
        expr: transcoded_task_longest_wait_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A task on {{ $labels.instance }} has waited over 15 minutes for a device"
          description: Add GPUs, or return drained ones to service.

      - alert: TranscodedQueueStalled
        expr: transcoded_jobs_queued > 0 and transcoded_jobs_running == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Durable jobs are queued, and no node runs any
          description: No node can take them. They may name a device or a path that none has.

      - alert: TranscodedJobsFail
        # Bad requests and bad inputs are the clients' affair.
        expr: |
          sum by (instance) (rate(transcoded_jobs_ended_total{
              reason=~"INTERNAL|DEVICE_.*|DISK_FULL|OUT_OF_DEVICE_MEMORY|NO_ENCODER_SESSION"}[15m]))
            / sum by (instance) (rate(transcoded_jobs_ended_total[15m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the jobs on {{ $labels.instance }} fail through a fault of the service"
          description: The dashboard shows the failures by reason.

      - alert: TranscodedFallsBackToSoftware
        expr: |
          sum by (instance, reason) (
            rate(transcoded_fallbacks_total{reason=~"no_gpu|gpu_unavailable|gpu_failed"}[15m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs jobs in software ({{ $labels.reason }})"
          description: Run `transcode-cli doctor` against that daemon.

      - alert: TranscodedDriverFaults
        expr: increase(transcoded_driver_faults_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The driver of {{ $labels.device }} on {{ $labels.instance }} has misbehaved ({{ $labels.kind }})"
          description: Jobs worked round it. The daemon's log has the details.

      - alert: TranscodedFeatureSwitchedOff
        expr: transcoded_gpu_switched_off == 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.feature }} is switched off on {{ $labels.device }} of {{ $labels.instance }}"
          description: Update the driver, then run `transcode-cli doctor` against that daemon.

      - alert: TranscodedChannelOffAir
        expr: |
          sum by (channel) (transcoded_channel_state{state=~"starting|waiting|restarting"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The channel {{ $labels.channel }} has no source on air"
          description: Run `transcode-cli channel show` for it.

      - alert: TranscodedChannelOutputFails
        expr: transcoded_channel_output_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Output {{ $labels.output }} ({{ $labels.kind }}) of the channel {{ $labels.channel }} is failing"
          description: Run `transcode-cli channel show` for it.

      - alert: TranscodedChannelsUnplaced
        expr: max(transcoded_channels_unplaced) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Stored channels should run, and no node runs them
          description: The node that they are tied to is down, or every node is at its --max-channels.

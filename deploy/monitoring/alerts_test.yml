# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a quarantine alerts only once it lasts
    interval: 1m
    input_series:
      - series: transcoded_device_state{instance="a", device="gpu:0", state="quarantined"}
        values: 1x10
      - series: transcoded_device_state{instance="a", device="gpu:1", state="quarantined"}
        values: 0x7 1x3
    promql_expr_test:
      - expr: count by (alertname, device) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TranscodedGpuQuarantined", device="gpu:0"}', value: 1}

  - name: the service's failures alert, and the clients' do not
    interval: 1m
    input_series:
      - series: transcoded_jobs_ended_total{instance="a", kind="run", reason="OK"}
        values: 0+10x30
      - series: transcoded_jobs_ended_total{instance="a", kind="run", reason="DEVICE_LOST"}
        values: 0+1x30
      - series: transcoded_jobs_ended_total{instance="b", kind="run", reason="BAD_INPUT"}
        values: 0+10x30
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="TranscodedJobsFail", instance="a"}', value: 1}

  - name: the first fault of a driver alerts
    interval: 1m
    input_series:
      - series: transcoded_driver_faults_total{instance="a", device="gpu:0", kind="decoder_pictures"}
        values: 0x5 1x5
      - series: transcoded_driver_faults_total{instance="a", device="gpu:1", kind="decoder_pictures"}
        values: 0x10
    promql_expr_test:
      - expr: count by (alertname, device) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="TranscodedDriverFaults", device="gpu:0"}', value: 1}

  - name: a channel that flaps between states that are off air alerts, and one on its backup does not
    interval: 1m
    input_series:
      - series: transcoded_channel_state{instance="a", channel="news", state="waiting"}
        values: 1 0 1 0 1
      - series: transcoded_channel_state{instance="a", channel="news", state="restarting"}
        values: 0 1 0 1 0
      - series: transcoded_channel_state{instance="a", channel="sport", state="backup"}
        values: 1x4
    promql_expr_test:
      - expr: count by (alertname, channel) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="TranscodedChannelOffAir", channel="news"}', value: 1}

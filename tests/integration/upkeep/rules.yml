---
# For `promtool test rules`.
rule_files: [../../../extensions/prometheus/gpufleet.rules.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - {series: 'gpufleet_healthy{instance="sick"}', values: 0x20}
      - {series: 'gpufleet_held{instance="sick"}', values: 0x20}
      - {series: 'gpufleet_over_budget{instance="sick"}', values: 1x20}
      - {series: 'gpufleet_over_budget{instance="held"}', values: 0x20}
      - {series: 'gpufleet_drift{instance="sick"}', values: 1x20}
      - {series: 'gpufleet_healthy{instance="held"}', values: 0x20}
      - {series: 'gpufleet_held{instance="held"}', values: 1x20}
      - {series: 'gpufleet_drift{instance="held"}', values: 1x20}
      - {series: 'gpufleet_healthy{instance="blip"}', values: 1 1 1 0 1x16}
      - {series: 'gpufleet_held{instance="blip"}', values: 0x20}
      - {series: 'gpufleet_hold_info{instance="held",by="health",reason="Xid 79"}', values: 1x20}
      - {series: 'gpufleet_hold_info{instance="parked",by="operator",reason="fan"}', values: 1x20}
      - {series: 'gpufleet_finding{instance="a",check="pcie",target="GPU 1",status="warning"}', values: 1x20}
      - {series: 'gpufleet_finding{instance="a",check="xid",target="GPU 1",status="warning"}', values: 1x20}
      - {series: 'gpufleet_last_check_timestamp_seconds{instance="stale"}', values: 0x20}
      - {series: 'gpufleet_last_check_timestamp_seconds{instance="fresh"}', values: 0+300x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: GpuHostUnhealthy
        exp_alerts:
          - exp_labels: {instance: sick, severity: critical}
            exp_annotations:
              summary: sick fails a GPU health check, and is not held.
              description: Run `gpufleet health` there to see the findings, and gpu_repair.yml to mend it.
      - eval_time: 5m
        alertname: GpuHostOverBudget
        exp_alerts:
          - exp_labels: {instance: sick, severity: critical}
            exp_annotations:
              summary: sick is sick and takes jobs, since too many nodes are out of service.
              description: See `sinfo -R`. Repair those nodes, ignore a check that is wrong, or hold this one.
      - eval_time: 30m
        alertname: GpuHostHeldForHealth
        exp_alerts:
          - exp_labels: {instance: held, by: health, reason: Xid 79, severity: warning}
            exp_annotations:
              summary: "held is held: Xid 79"
              description: Run gpu_repair.yml. If the host stays held, the report has what its vendor asks for.
      - eval_time: 1h
        alertname: GpuHealthWarning
        exp_alerts:
          - exp_labels: {instance: a, check: pcie, target: GPU 1, status: warning, severity: warning}
            exp_annotations:
              summary: The pcie check warns of GPU 1 on a.
              description: Run `gpufleet health` there to see the finding and its advice.
      - eval_time: 1h
        alertname: GpuHostDrifted
        exp_alerts:
          - exp_labels: {instance: sick, severity: warning}
            exp_annotations:
              summary: The GPUs of sick differ from their recorded state.
              description: Run `gpufleet status` there to see how, and gpu_setup.yml to put it back.
      - {eval_time: 55m, alertname: GpuMonitorStale}
      - eval_time: 65m
        alertname: GpuMonitorStale
        exp_alerts:
          - exp_labels: {instance: stale, severity: warning}
            exp_annotations:
              summary: stale has not checked its GPUs for an hour.
              description: Read `journalctl -u gpufleet-monitor` there.

  - interval: 5m
    input_series:
      - {series: 'gpufleet_reboot_owed{instance="a"}', values: 1x2100}
    alert_rule_test:
      - {eval_time: 6d, alertname: GpuHostAwaitsReboot}
      - eval_time: 7d
        alertname: GpuHostAwaitsReboot
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: a has been waiting for a reboot for a week.
              description: Run gpu_maintain.yml with gpu_allow_reboot.

---
# Alerts on what gpu_monitor_textfile_dir gets. Name this file under `rule_files` in prometheus.yml.
groups:
  - name: gpufleet
    rules:
      - alert: GpuHostUnhealthy
        expr: gpufleet_healthy == 0 and gpufleet_held == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails a GPU health check, and is not held."
          description: Run `gpufleet health` there to see the findings, and gpu_repair.yml to mend it.

      - alert: GpuHostOverBudget
        expr: gpufleet_over_budget == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is sick and takes jobs, since too many nodes are out of service."
          description: See `sinfo -R`. Repair those nodes, ignore a check that is wrong, or hold this one.

      - alert: GpuHostHeldForHealth
        expr: gpufleet_hold_info{by="health"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is held: {{ $labels.reason }}"
          description: Run gpu_repair.yml. If the host stays held, the report has what its vendor asks for.

      - alert: GpuHealthWarning
        # A job's own Xid is a warning until the next boot, and says little about the GPU.
        expr: gpufleet_finding{status="warning", check!="xid"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.check }} check warns of {{ $labels.target }} on {{ $labels.instance }}."
          description: Run `gpufleet health` there to see the finding and its advice.

      - alert: GpuHostDrifted
        expr: gpufleet_drift > 0 and gpufleet_held == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The GPUs of {{ $labels.instance }} differ from their recorded state."
          description: Run `gpufleet status` there to see how, and gpu_setup.yml to put it back.

      - alert: GpuHostAwaitsReboot
        expr: gpufleet_reboot_owed == 1
        for: 7d
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has been waiting for a reboot for a week."
          description: Run gpu_maintain.yml with gpu_allow_reboot.

      - alert: GpuMonitorStale
        expr: time() - gpufleet_last_check_timestamp_seconds > 3600
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not checked its GPUs for an hour."
          description: Read `journalctl -u gpufleet-monitor` there.

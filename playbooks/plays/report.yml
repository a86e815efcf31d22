---
- name: Report
  hosts: all
  gather_facts: false
  tags: always
  tasks:
    - name: Show how each host ended
      gpufleet.nvidia._rollout:
        step: report
        verb: "{{ gpufleet_title }}"
      run_once: true # noqa: run-once[task]

- name: Fail the hosts that are not as wanted
  hosts: "{{ query('gpufleet.nvidia._hosts', 'unmet') }}"
  gather_facts: false
  tasks:
    - name: Fail the host
      gpufleet.nvidia._rollout:
        step: judge
      tags: always

    # Only a run that skips `always` gets here. These tags are also what --list-tags shows.
    - name: Refuse a run that has skipped the plan
      gpufleet.nvidia._rollout:
        step: judge
      tags: [driver, ecc, mig, settings, workloads]

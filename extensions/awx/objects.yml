---
# What install.py creates in AWX, in the form that `awx export` writes. docs/jobs/awx.md says how to use it.
projects:
  - name: gpufleet
    organization: &organization {type: organization, name: Default}
    natural_key: &project {type: project, name: gpufleet, organization: *organization}
    scm_type: git
    scm_url: https://git.example.com/you/gpus.git
    # Without it, AWX refuses every template while the project has not been synced.
    allow_override: true

# Optional, and not used until you choose it for the project. See execution-environment.yml.
execution_environments:
  - name: gpufleet
    # One of no organization can become the default of every job on the server.
    organization: *organization
    natural_key: {type: execution_environment, name: gpufleet}
    image: registry.example.com/gpufleet-ee:latest
    pull: missing

credential_types:
  - name: Lambda Cloud
    kind: cloud
    natural_key: &lambda_type {type: credential_type, name: Lambda Cloud, kind: cloud}
    inputs:
      fields:
        - {id: api_key, label: API key, type: string, secret: true}
      required: [api_key]
    injectors:
      env:
        LAMBDA_API_KEY: "{{ api_key }}"

# They arrive empty.
credentials:
  - name: GPU hosts
    description: An account with sudo on the hosts
    organization: *organization
    credential_type: &machine_type {type: credential_type, name: Machine, kind: ssh}
    natural_key: &login {type: credential, name: GPU hosts, organization: *organization, credential_type: *machine_type}
  - name: Lambda Cloud
    organization: *organization
    credential_type: *lambda_type
    natural_key: &lambda_key
      {type: credential, name: Lambda Cloud, organization: *organization, credential_type: *lambda_type}
  - name: GPU AWS account
    organization: *organization
    credential_type: &aws_type {type: credential_type, name: Amazon Web Services, kind: cloud}
    natural_key: &aws_key
      {type: credential, name: GPU AWS account, organization: *organization, credential_type: *aws_type}

inventory:
  - name: GPU hosts
    organization: *organization
    natural_key: &inventory {type: inventory, name: GPU hosts, organization: *organization}

# None is synced until you ask. Keep those that you use.
inventory_sources:
  - name: XE9680
    natural_key: {type: inventory_source, name: XE9680, inventory: *inventory}
    source_path: inventories/xe9680
    <<: &source {inventory: *inventory, source: scm, source_project: *project, overwrite: true, overwrite_vars: true}
  - name: Lambda Cloud
    natural_key: {type: inventory_source, name: Lambda Cloud, inventory: *inventory}
    source_path: inventories/lambda
    credential: *lambda_key
    # A sync does not read the project's ansible.cfg, and would not find the inventory plugin.
    source_vars: "ANSIBLE_COLLECTIONS_PATH: /runner/project/collections:/runner/requirements_collections:/usr/share/ansible/collections"
    <<: *source
  - name: AWS
    natural_key: {type: inventory_source, name: AWS, inventory: *inventory}
    source_path: inventories/aws
    credential: *aws_key
    <<: *source

# Only the audit may be sliced. Slices run at the same time, so a playbook that changes hosts refuses them.
job_templates:
  - name: GPU setup
    description: Bring the hosts to their wanted state, a canary first and then a few at a time
    natural_key: &setup {type: job_template, name: GPU setup, organization: *organization}
    playbook: gpu_setup.yml
    job_type: run
    <<: &template
      project: *project
      inventory: *inventory
      ask_limit_on_launch: true
      diff_mode: true
      survey_enabled: true
      job_slice_count: 1
    related: &setup_related
      credentials: [*login]
      survey_spec: &setup_survey
        <<: &survey {name: "", description: An empty answer leaves the inventory's value in effect.}
        spec:
          - variable: gpu_override_driver_version
            question_name: Driver version
            question_description: Such as 580.178.04, 580 or installed. Empty means as in the inventory.
            <<: &text {type: text, min: 0, max: 1024, required: false, default: ""}
          - variable: gpu_override_driver_allow_downgrade
            question_name: Allow a driver downgrade
            choices: ["true", "false"]
            <<: &choice
              question_description: Empty means as in the inventory.
              type: multiplechoice
              required: false
              default: ""
          - variable: gpu_override_ecc_enabled
            question_name: ECC
            choices: [enabled, disabled]
            <<: *choice
          - variable: gpu_override_mig_layout
            question_name: MIG layout
            question_description: 'JSON, such as [{"profiles": {"1g": "max"}}]. Empty means as in the inventory.'
            type: textarea
            min: 0
            max: 100000
            required: false
            default: ""
          - &allow_reboot
            variable: gpu_override_allow_reboot
            question_name: Allow one reboot of each host that needs it
            choices: ["true", "false"]
            <<: *choice
          - &allow_reload
            variable: gpu_override_allow_reload
            question_name: Allow idle GPUs to be reset and the driver to be reloaded
            choices: ["true", "false"]
            <<: *choice
          - &batch_size
            variable: gpu_override_batch_size
            question_name: Hosts to change at once, after the first
            question_description: Such as 4 or 25%. Empty means as in the inventory.
            <<: *text
          - &deadline
            variable: gpu_override_deadline
            question_name: Begin no host after
            question_description: Such as 2027-03-01T06:00:00+01:00. Empty means as in the inventory.
            <<: *text

  - name: GPU plan
    description: Show what GPU setup would change and interrupt
    natural_key: &plan {type: job_template, name: GPU plan, organization: *organization}
    playbook: gpu_setup.yml
    job_type: check
    <<: *template
    related: *setup_related

  - name: GPU rollback
    description: Undo failed and unfinished changes, or the last change of the hosts in the limit
    natural_key: {type: job_template, name: GPU rollback, organization: *organization}
    playbook: gpu_rollback.yml
    job_type: run
    ask_job_type_on_launch: true
    <<: *template
    related:
      credentials: [*login]
      survey_spec:
        <<: *survey
        spec:
          - variable: gpu_override_rollback_changes
            question_name: How many of each host's last changes to undo
            question_description: From 1 to 10. Empty means as in the inventory, or 1.
            <<: *text
          - variable: gpu_override_driver_allow_removal
            question_name: Allow removing a driver that the change installed
            choices: ["true", "false"]
            <<: *choice
          - *allow_reboot
          - *allow_reload
          - *batch_size
          - *deadline

  - name: GPU maintenance
    description: Update packages and the kernel, and reboot, a canary first and then a few hosts at a time
    natural_key: {type: job_template, name: GPU maintenance, organization: *organization}
    playbook: gpu_maintain.yml
    job_type: run
    ask_job_type_on_launch: true
    <<: *template
    related:
      credentials: [*login]
      survey_spec:
        <<: *survey
        spec:
          - variable: gpu_override_maintain_upgrade
            question_name: Updates
            choices: [none, security, all]
            <<: *choice
          - variable: gpu_override_maintain_reboot
            question_name: When to reboot
            choices: [needed, always]
            <<: *choice
          - *allow_reboot
          - variable: gpu_override_drain_keep
            question_name: Let hosts that are still busy go on draining
            choices: ["true", "false"]
            <<: *choice
          - *batch_size
          - *deadline

  - name: GPU repair
    description: Hold each sick host, try the least remedy, and return those that are then well
    natural_key: {type: job_template, name: GPU repair, organization: *organization}
    playbook: gpu_repair.yml
    job_type: run
    ask_job_type_on_launch: true
    <<: *template
    related:
      credentials: [*login]
      survey_spec:
        <<: *survey
        spec:
          - *allow_reload
          - *allow_reboot
          - *batch_size
          - *deadline
          - variable: gpu_override_hold
            question_name: Hold or release every host of the limit
            question_description: A reason holds them, and false releases them. Empty means as in the inventory.
            <<: *text

  - name: GPU audit
    description: Look for drift and unhealthy GPUs, changing nothing
    natural_key: &audit {type: job_template, name: GPU audit, organization: *organization}
    playbook: gpu_audit.yml
    job_type: run
    ask_job_slice_count_on_launch: true
    allow_simultaneous: true
    <<: *template
    related:
      credentials: [*login]
      survey_spec:
        <<: *survey
        spec:
          - variable: gpu_override_driver_version
            question_name: Driver version to compare with
            question_description: Such as 580.178.04 or 580. Empty means as in the inventory.
            <<: *text
          - variable: gpu_override_fail_on
            question_name: What fails the job, besides an unhealthy host
            question_description: Any of drift, warning, reboot_required and held, with commas. Empty means as in the inventory.
            <<: *text

  - name: GPU benchmark
    description: Measure idle GPUs against their baselines and their peers
    natural_key: {type: job_template, name: GPU benchmark, organization: *organization}
    playbook: gpu_benchmark.yml
    job_type: run
    <<: *template
    related:
      credentials: [*login]
      survey_spec:
        <<: *survey
        spec:
          - variable: gpu_override_benchmark_gpus
            question_name: GPUs
            question_description: Such as 0-3 or model:H100. Empty means as in the inventory.
            <<: *text
          - variable: gpu_override_benchmark_baseline
            question_name: What to do with the baseline
            choices: [auto, compare, record, ignore]
            <<: *choice
          - variable: gpu_override_benchmark_tolerance
            question_name: Tolerance in percent
            question_description: Empty means as in the inventory.
            <<: *text

  - name: GPU acceptance
    description: Prove that idle hosts, and the links between them, are ready for training
    natural_key: {type: job_template, name: GPU acceptance, organization: *organization}
    playbook: gpu_accept.yml
    job_type: run
    <<: *template
    related:
      credentials: [*login]
      survey_spec:
        <<: *survey
        spec:
          - variable: gpu_override_accept_pytorch
            question_name: PyTorch environment on the hosts
            question_description: Such as /opt/train. Empty means as in the inventory.
            <<: *text
          - variable: gpu_override_accept_burn_seconds
            question_name: Seconds of matrix products
            question_description: Empty means as in the inventory, or 60.
            <<: *text
          - variable: gpu_override_accept_dcgm_level
            question_name: Level of DCGM's diagnostics
            choices: ["1", "2", "3", "4"]
            <<: *choice

# The workflow's answers and its limit reach every job. The plan's artifact gpu_approved_plan binds the setup to it.
workflow_job_templates:
  - name: GPU rollout
    description: Plan, wait for approval, set up and audit
    organization: *organization
    natural_key: &rollout {type: workflow_job_template, name: GPU rollout, organization: *organization}
    ask_limit_on_launch: true
    survey_enabled: true
    allow_simultaneous: false
    related:
      survey_spec: *setup_survey
      workflow_nodes:
        - identifier: audit
          natural_key: &audit_node {type: workflow_job_template_node, identifier: audit, workflow_job_template: *rollout}
          unified_job_template: *audit
          extra_data: {gpu_override_fail_on: "drift, reboot_required"}
        - identifier: setup
          natural_key: &setup_node {type: workflow_job_template_node, identifier: setup, workflow_job_template: *rollout}
          unified_job_template: *setup
          related:
            success_nodes: [*audit_node]
        - identifier: approve
          natural_key: &approve_node
            {type: workflow_job_template_node, identifier: approve, workflow_job_template: *rollout}
          related:
            # A plan grows stale, so the approval lapses after a day.
            create_approval_template: {name: Approve the GPU plan, description: Read the plan job first., timeout: 86400}
            success_nodes: [*setup_node]
        - identifier: plan
          natural_key: {type: workflow_job_template_node, identifier: plan, workflow_job_template: *rollout}
          unified_job_template: *plan
          related:
            success_nodes: [*approve_node]

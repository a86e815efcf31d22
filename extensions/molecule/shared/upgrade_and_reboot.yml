---
- name: Upgrade every package and reboot, as routine patching would
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Leave out light hosts, which have no packages
      ansible.builtin.meta: end_host
      when: not gpusim_boot | default(false)

    - name: Find the package manager
      ansible.builtin.setup:
        gather_subset: ["!all", "!min", pkg_mgr]

    # Each host starts with an update waiting. An upgrade that did nothing would prove nothing.
    - name: Upgrade with apt
      ansible.builtin.apt:
        update_cache: true
        upgrade: dist
      when: ansible_facts.pkg_mgr == 'apt'
      register: upgrade
      failed_when: upgrade is failed or upgrade is not changed

    - name: Upgrade with dnf
      ansible.builtin.dnf:
        name: "*"
        state: latest
        update_only: true
        update_cache: true
      when: ansible_facts.pkg_mgr == 'dnf'
      register: upgrade
      failed_when: upgrade is failed or upgrade is not changed

    - name: Reboot
      ansible.builtin.reboot:

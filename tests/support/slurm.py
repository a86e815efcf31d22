"""A real Slurm, on one host that is its controller and its node."""

from support.modules import run_playbook

PACKAGES = {"22.05": "slurmd+slurmctld+munge", "24.11": "slurmd/trixie+slurmctld/trixie+munge"}


class SlurmNode:
    def __init__(self, fleet, model, version="22.05"):
        self.host = fleet.boot(f"n1={model},driver=580.105.08,with={PACKAGES[version]}")
        self.groups = fleet.folder / "groups.ini"
        self.groups.write_text("[slurm_controller]\nn1\n[slurm_nodes]\nn1\n")
        started = run_playbook(fleet, "-i", self.groups, playbook="extensions/molecule/rollout/slurm.yml")
        assert started.rc == 0, started.output
        assert version in self.host.run("sinfo", "--version").stdout

    def set(self, *settings):
        self.host.run("scontrol", "update", "NodeName=n1", *settings, check=True)

    def shown(self, fields="%T: %E"):
        """A node that was just resumed has a star until slurmd is next heard from."""
        return self.host.run("sinfo", "--noheader", f"--format={fields}", check=True).stdout.strip().replace("*", "")

"""A real Slurm, on one host that is its controller and its node."""

from support.modules import run_playbook

PACKAGES = {"22.05": "slurmd+slurmctld+munge", "24.11": "slurmd/trixie+slurmctld/trixie+munge"}


class SlurmNode:
    def __init__(self, fleet, model, version="22.05"):
        self.host = fleet.boot(f"n1={model},driver=580.105.08,with={PACKAGES[version]}")
        self.version = version
        self.groups = fleet.folder / "groups.ini"
        self.groups.write_text("[slurm_controller]\nn1\n[slurm_nodes]\nn1\n")
        started = run_playbook(fleet, "-i", self.groups, playbook="extensions/molecule/rollout/slurm.yml")
        assert started.rc == 0, started.output
        assert version in self.host.run("sinfo", "--version").stdout

    def set(self, *settings):
        self.host.run("scontrol", "update", "NodeName=n1", *settings, check=True)

    def sh(self, script):
        done = self.host.run("timeout", "90", "sh", "-ec", script)
        assert done.returncode == 0, f"{script}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def until(self, condition):
        done = self.host.run("timeout", "40", "sh", "-c", f"until {condition}; do sleep 0.3; done")
        assert done.returncode == 0, self.sh("scontrol show node n1; journalctl --unit=slurmctld --lines=20")

    def configure(self, *lines):
        self.host.run("tee", "-a", "/etc/slurm/slurm.conf", input="".join(f"{line}\n" for line in lines), check=True)
        self.sh("scontrol reconfigure")

    def start_job(self):
        self.sh("sbatch --chdir=/tmp --wrap='sleep 600'")
        self.until("squeue | grep -q ' R '")

    def states(self):
        return set(self.sh("scontrol show node n1").partition(" State=")[2].split()[0].split("+"))

    def shown(self, fields="%T: %E"):
        """A node that was just resumed has a star until slurmd is next heard from."""
        return self.sh(f"sinfo --noheader --nodes=n1 '--format={fields}'").replace("*", "")

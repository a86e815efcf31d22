"""A booted host whose CUDA, NCCL and DCGM are looked at with its own tools."""

from support.driver_hosts import DriverHost, summaries
from support.turns import converge

DCGM = "datacenter-gpu-manager"
PROGRAMS = ("apt-get", "apt-cache", "dnf")


class StackHost(DriverHost):
    def change(self, declared, status="changed", **how):
        outcome = converge(self.host, declared, **how)
        assert outcome["status"] == status, (outcome["msg"], summaries(outcome))
        return outcome

    def turned_down(self, declared, status="refused", **how):
        self.writes()
        outcome = self.change(declared, status, **how)
        assert self.writes() == []
        return outcome["msg"]

    def assert_unchanged(self, declared):
        """In one execution, and with package managers that fail."""
        requests = []
        self.sh("".join(f"ln -s /bin/false /usr/local/sbin/{program};" for program in PROGRAMS))
        self.writes()
        outcome = self.change(declared, "ok", before=lambda request: requests.append(request["operation"]))
        assert (requests, self.writes()) == (["plan"], [])
        self.sh(f"cd /usr/local/sbin; rm {' '.join(PROGRAMS)}")
        return outcome

    def install(self, *specs):
        self.sh(f"{'dnf' if self.uses_rpm else 'apt-get update; apt-get'} install -y {' '.join(specs)}")

    def upgrade(self):
        self.sh("dnf -y upgrade -x 'kernel*'" if self.uses_rpm else "apt-get update; apt-get -y full-upgrade")

    def stack_packages(self, *starts):
        starts = starts or ("cuda-", "libcublas", "libnccl", DCGM, "dcgmi", "libdcgm", "nv-hostengine")
        found = self.packages().items()
        return {name: each for name, each in found if name.startswith(starts) and not name.endswith("keyring")}

    def dcgm_versions(self):
        return set(self.stack_packages(DCGM, "dcgmi", "libdcgm", "nv-hostengine").values())

    def nccl_build(self):
        return self.sh("cat /usr/include/nccl.h").split()[1]

    def login_release(self):
        """Of the nvcc that a login shell finds."""
        return self.run("bash", "-lc", "nvcc --version").stdout.partition("release ")[2].partition(",")[0] or None

    def diagnoses(self):
        return self.run("dcgmi", "diag", "-r", "1", "-j").returncode == 0

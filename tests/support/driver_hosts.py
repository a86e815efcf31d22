"""Booted hosts for the driver's tests. They have nvidia-ml-py from the start."""

import shutil
from pathlib import Path

import pynvml
from support.modules import run_module

# NVSwitches, and few GPUs, since each costs time.
HGX = "xe9680-h100,gpus=h100-80gb-sxm*2"
DRIVER_NAMES = ("nvidia", "cuda-drivers", "libcuda1")
NOT_THE_DRIVERS = ("container", "pinning", "linux-")


class DriverHost:
    """Looks at a host with its own tools, never with the collection's."""

    def __init__(self, fleet, spec):
        self.host = fleet.boot(spec)
        self.inject, self.reboot = self.host.inject, self.host.reboot
        self.machine = self.host.machine
        self.run, self.shared, self.code = self.host.run, self.host.shared, self.host.code
        self.uses_rpm = "os=rocky" in spec or "os=al2023" in spec
        self._seen = 0
        # With its bytecode, which a host would otherwise compile anew.
        for file in (Path(pynvml.__file__), Path(pynvml.__cached__)):
            copy = self.shared / "code" / file.relative_to(Path(pynvml.__file__).parent)
            copy.parent.mkdir(exist_ok=True)
            shutil.copy2(file, copy)

    def module(self, name, **arguments):
        return run_module(self.host, name, diff=True, **arguments)

    def driver(self, **arguments):
        result = self.module("driver", **arguments)
        assert not result["failed"], result["msg"]
        return result

    def unmet(self, status, **arguments):
        """The message of a request that ends with this status. Unless it is `failed`, nothing may have been written."""
        self.writes()
        result = self.module("driver", **arguments)
        assert result.get("status") == status, result
        if status != "failed":
            assert (result["changed"], self.writes()) == (False, [])
        return result["msg"]

    def assert_settled(self, **arguments):
        self.writes()
        result = self.driver(**arguments)
        assert (result["steps"], result["reboot_required"], self.writes()) == ([], False, [])

    def facts(self):
        return self.module("gpu_facts")["ansible_facts"]["nvidia"]

    def reboot_refusal(self, **request):
        """Why a run that turns ECC off would not reboot the host, or None if it would."""
        plan = self.module("plan_info", ecc_enabled=False, allow_reboot=True, **request)
        assert plan["status"] in ("refused", "would_change"), plan
        return plan["msg"] if plan["status"] == "refused" else None

    def install_dummy(self, name, depends):
        control = f"Package: {name}\nVersion: 1\nArchitecture: all\nDepends: {depends}\nMaintainer: x\nDescription: x\n"
        self.sh(
            f"mkdir -p /tmp/p/DEBIAN; printf '{control}' >/tmp/p/DEBIAN/control; dpkg -b /tmp/p; dpkg -i /tmp/p.deb"
        )

    def sh(self, script):
        done = self.run("sh", "-ec", script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def writes(self):
        """What the host has received since this was last called."""
        log = self.host.log()
        fresh, self._seen = log[self._seen :], len(log)
        return fresh

    def packages(self):
        """Upstream versions by name. A deb that is anything but installed has its state in place of a version."""
        if self.uses_rpm:
            return dict(line.split() for line in self.sh(r"rpm -qa --qf '%{NAME} %{VERSION}\n'").splitlines())
        listing = self.sh(r"dpkg-query -W -f '${Package} ${db:Status-Status} ${source:Upstream-Version}\n'")
        rows = (line.split() for line in listing.splitlines())
        return {row[0]: row[2] if row[1] == "installed" else row[1] for row in rows if row[1] != "not-installed"}

    def driver_packages(self):
        return {
            name: version
            for name, version in self.packages().items()
            if any(part in name for part in DRIVER_NAMES) and not any(part in name for part in NOT_THE_DRIVERS)
        }

    def driver_versions(self):
        return set(self.driver_packages().values())

    def loaded(self):
        """As nvidia-smi reports it, so the library works too."""
        return self.sh("nvidia-smi --query-gpu=driver_version --format=csv,noheader -i 0")

    def is_active(self, service):
        return self.run("systemctl", "is-active", "--quiet", service).returncode == 0

    def fingerprint_of_files(self):
        """Stands for everything that a package manager or the collection could have written."""
        folders = "/etc /usr/share/keyrings /var/lib/apt /var/lib/dpkg /var/cache /var/log/apt /var/log/dnf* /var/tmp"
        listing = f"find {folders} /var/lib/dnf -type f -printf '%p %s %T@\\n' 2>/dev/null || true"
        return set(self.sh(listing).splitlines())


def mirror_of(host):
    """The options that name the host's own copy of NVIDIA's repository."""
    fingerprint = host.sh("cat /usr/share/gpusim/fingerprint")
    return {"repository_url": "http://127.0.0.1/compute/cuda/repos", "repository_key_fingerprint": fingerprint}


def transactions(writes):
    return [write for write in writes if write["kind"] == "package" and write["action"] in ("apt", "rpm")]


def service_verbs(writes, unit):
    return [write["action"] for write in writes if write["kind"] == "service" and unit in " ".join(write["units"])]


def summaries(result):
    return [f"{step['target']}: {step['summary']}" for step in result["steps"]]

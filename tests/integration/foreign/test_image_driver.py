"""A driver that came with the host's image, and that no package owns."""

import shutil
import subprocess

import pytest
import yaml
from support.driver_hosts import DriverHost
from support.health import advice, examine, problems
from support.modules import BACKENDS, facts
from support.turns import converge, reboots
from support.upkeep import maintain

pytestmark = pytest.mark.slow
VERSION = "580.178.04"
HOST = f"host=generic,gpus=h100-80gb-sxm,driver={VERSION}"


def image(fleet, spec=HOST, **options):
    host = fleet.light(spec)
    host.inject("image-driver", **options)
    return host


def found(host, **arguments):
    return [facts(host, **arguments)["driver"][key] for key in ("status", "library", "source")]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("prefix", ["/usr/local/nvidia", "/srv/gpu/current"])
def test_it_is_found_through_the_loaders_cache_and_left_as_it_is(fleet, prefix, backend):
    host = image(fleet, prefix=prefix)
    assert found(host, backend=backend) == ["ok", VERSION, "unpackaged"]
    ended = [converge(host, {"backend": backend, "driver_version": each}) for each in ("installed", VERSION, "595")]
    assert ([each["status"] for each in ended], host.log()) == (["ok", "ok", "refused"], [])
    assert "It is left as it is" in ended[0]["warnings"][0]


@pytest.mark.parametrize("cache_format", ["new", "compat"])
def test_the_library_that_the_loader_takes_first_is_the_one_that_counts(fleet, cache_format):
    host = image(fleet)
    subprocess.run(["/sbin/ldconfig", "-r", host.root, "-c", cache_format], check=True)
    (host.root / "usr/lib64").mkdir()
    (host.root / "usr/lib64/libnvidia-ml.so.535.104.12").touch()
    (host.root / "usr/lib64/libnvidia-ml.so.1").symlink_to("libnvidia-ml.so.535.104.12")
    assert found(host) == ["ok", VERSION, "unpackaged"]


@pytest.mark.parametrize("backend", BACKENDS)
def test_one_that_the_loader_does_not_know_is_used_unless_another_user_could_have_put_it_there(fleet, backend):
    host = image(fleet, prefix="/home/kubernetes/bin/nvidia")
    (host.root / "etc/ld.so.cache").write_text("damaged")
    (fleet.folder / "host/cached-libraries").unlink()
    assert (found(host, backend=backend), problems(examine(host))) == (["ok", VERSION, "unpackaged"], set())
    (host.root / "home/kubernetes").chmod(0o777)
    assert found(host, backend=backend) == ["unreadable", None, None]


@pytest.mark.parametrize(("libraries", "programs"), [("", ""), ("lib/x86_64-linux-gnu", "bin")])
def test_its_folders_may_have_another_shape(fleet, libraries, programs):
    host = image(fleet, prefix="/built")
    (fleet.folder / "host/cached-libraries").unlink()
    for old, new in (("lib64", libraries), ("bin", programs)):
        shutil.copytree(host.root / "built" / old, host.root / "opt/nvidia" / new, symlinks=True, dirs_exist_ok=True)
    shutil.rmtree(host.root / "built")
    assert found(host, backend="nvidia-smi") == ["ok", VERSION, "unpackaged"]


@pytest.mark.parametrize("is_cached", [True, False])
def test_containers_and_slurm_get_its_mig_devices(fleet, is_cached):
    host = image(fleet)
    if not is_cached:
        (host.root / "etc/ld.so.cache").unlink()
        (fleet.folder / "host/cached-libraries").unlink()
    declared = {"mig_layout": [{"profiles": {"3g": 2}}], "containers_enabled": True, "slurm_enabled": True}
    assert (ended := converge(host, declared))["status"] == "changed", ended["msg"]
    mounts = yaml.safe_load((host.root / "var/run/cdi/nvidia.yaml").read_text())["containerEdits"]["mounts"]
    files = [f"/usr/local/nvidia/{name}" for name in ("bin/nvidia-smi", f"lib64/libnvidia-ml.so.{VERSION}")]
    assert [each["hostPath"] for each in mounts] == files
    shutil.rmtree(host.root / "dev/nvidia-caps")
    assert [converge(host, declared)["status"] for _ in range(2)] == ["changed", "ok"]


def test_a_library_that_no_file_points_to_counts_since_it_answers(fleet):
    host = image(fleet)
    (host.root / "etc/ld.so.cache").unlink()
    shutil.move(host.root / "usr/local/nvidia", host.root / "elsewhere")
    (fleet.folder / "host/cached-libraries").unlink()
    (fleet.folder / "host/cached-libraries").symlink_to(host.root / "elsewhere/lib64")
    assert found(host) == ["ok", VERSION, "unpackaged"]
    assert converge(host, {"driver_version": "installed"})["status"] == "ok"


def test_an_audit_says_why_it_is_not_exported_and_advises_no_setup_that_cannot_keep_a_setting(fleet):
    host = image(fleet)
    host.run(host.root / "usr/local/nvidia/bin/nvidia-smi", "-pm", "1", check=True)
    audited = converge(host, {"export_dir": "x"}, verb="audit")
    assert (audited["status"], "gpu_driver_version" in audited["export"]) == ("ok", False)
    lost, left_out = (next(text for text in audited["warnings"] if word in text) for word in ("would lose", "exported"))
    assert ("gpu_setup" in lost, "no systemd" in lost, "such as the host's image" in left_out) == (False, True, True)


def test_advice_names_its_own_nvidia_smi_and_never_a_version_to_set(fleet):
    host = image(fleet)
    host.inject("xid", gpu=0, code=119)
    host.inject("field-error", field="health")
    said = " ".join(advice(examine(host)))
    assert ("`/usr/local/nvidia/bin/nvidia-smi -q`" in said, "gpu_repair with gpu_allow_reload" in said) == (True, True)
    host.inject("unloaded")
    said = " ".join([*advice(examine(host)), converge(host, {"ecc_enabled": False})["msg"]])
    assert ("gpu_driver_version" in said, "host's image" in said) == (False, True)


def test_no_driver_package_is_advised_on_a_system_that_has_none(fleet):
    host = fleet.light("host=aws-g4dn,driver=none")
    assert "gpu_driver_version" in " ".join(advice(examine(host)))
    (host.root / "etc/os-release").write_text('ID="sles"\nID_LIKE="suse"\n')
    assert advice(examine(host)) == {"Install the driver by this system's own means."}


@pytest.mark.booted
def test_no_package_is_put_over_it_and_it_is_rebooted_into_its_own_kernel_alone(fleet):
    tools = DriverHost(fleet, f"host=aws-g4dn,driver={VERSION}")
    tools.inject("image-driver")
    assert "cuda-compat-13-0" in tools.packages()
    for version in ("installed", VERSION):
        tools.assert_settled(version=version)
    assert "host's image" in tools.unmet("refused", version="595", allow_reboot=True)
    assert problems(examine(tools.host)) == set()
    options = tools.driver(module_options={"NVreg_RestrictProfilingToAdminUsers": 0}, allow_reload=True)
    assert ("reads /etc/modprobe.d" in " ".join(options["warnings"]), options["reboot_required"]) == (True, False)
    ended = converge(tools.host, {"ecc_enabled": False, "allow_reboot": True})
    assert (ended["status"], reboots(tools.host)) == ("changed", 1), ended["msg"]
    kernels = tools.sh("ls /boot/vmlinuz*")
    ended = maintain(tools.host, {"maintain_upgrade": "all", "allow_reboot": True})
    assert (ended["status"], tools.sh("ls /boot/vmlinuz*")) == ("refused", kernels), ended["msg"]


@pytest.mark.booted
def test_a_packaged_driver_that_has_just_been_removed_is_not_taken_for_an_images(fleet):
    tools = DriverHost(fleet, f"host=aws-g4dn,driver={VERSION}")
    ended = converge(tools.host, {"driver_state": "absent", "allow_reboot": True})
    assert (ended["status"], tools.facts()["driver"]["status"]) == ("changed", "absent"), ended["msg"]

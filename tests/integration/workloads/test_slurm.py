import os
import re

import pytest
from ansible_collections.gpufleet.nvidia.plugins.filter.devices import slurm_gres
from support.mig import query, split
from support.modules import facts
from support.workloads import hand_over, turned_down, write

pytestmark = pytest.mark.slow


def lines(host, path="etc/slurm/gres.conf"):
    return [line for line in (host.root / path).read_text().splitlines() if not line.startswith("#")]


def test_every_mig_device_has_a_line_with_files_that_exist_and_the_counts_agree(fleet):
    host = fleet.light("a=generic,gpus=a100-40gb*4")
    hand_over(host, "mig", layout=[{"profiles": {"1g": "max"}}])
    assert hand_over(host, slurm_enabled=True)["gres"] == "gpu:a100_1g.5gb:28"
    pattern = r"Name=gpu Type=a100_1g\.5gb MultipleFiles=/(dev/nvidia\d),/(dev/nvidia-caps/\S+),/(dev/nvidia-caps/\S+)"
    files = [re.fullmatch(pattern, line).groups() for line in lines(host)]
    assert len({file for each in files for file in each}) == 4 + 28 * 2
    assert all((host.root / file).exists() for each in files for file in each)
    # The filter computes the minor numbers that the host reads from the driver.
    assert slurm_gres(facts(host)) == {"gres": "gpu:a100_1g.5gb:28", "conf": "\n".join([*lines(host), ""])}


def test_paths_come_from_the_minor_number_and_not_the_index(fleet):
    host = fleet.light("a=generic,gpus=t4+a10+rtx-pro-6000-blackwell-server")
    hand_over(host, slurm_enabled=True)
    information = (
        host.root / f"proc/driver/nvidia/gpus/{bus[4:].lower()}/information" for bus in query(host, "pci.bus_id")
    )
    minors = [int(re.search(r"Device Minor:\s+(\d+)", file.read_text())[1]) for file in information]
    assert minors != [0, 1, 2]
    by_minor = sorted(zip(minors, ("t4", "a10", "rtx_pro_6000"), strict=True))
    assert lines(host) == [f"Name=gpu Type={name} File=/dev/nvidia{minor}" for minor, name in by_minor]


def test_cpu_affinity_is_left_out_since_slurm_rejects_thread_numbers(fleet):
    host = fleet.light("a=generic")
    (device,) = (host.root / "sys/bus/pci/devices").glob(f"*{query(host, 'pci.bus_id')[0][8:].lower()}")
    (device / "local_cpulist").write_text("48-63,176-191\n")
    hand_over(host, slurm_enabled=True)
    assert lines(host) == ["Name=gpu Type=a100 File=/dev/nvidia0"]


def test_mig_on_with_no_instances_after_a_reboot_is_no_device_and_a_warning(fleet):
    host = fleet.light("a=generic")
    split(host, 0, "3g.20gb@4")
    hand_over(host, slurm_enabled=True)
    host.reboot()
    result = hand_over(host)
    assert (facts(host)["devices"], result["gres"], lines(host)) == ([], "", [])
    assert "No workload can use GPU 0" in result["warnings"][0]


def test_other_lines_and_earlier_settings_are_kept(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    own = "# AutoDetect=nvml\nAutoDetect=off\nName=shard Count=8"
    file = write(host, "/opt/slurm/gres.conf", own)
    hand_over(host, slurm_gres_conf="/opt/slurm/gres.conf", slurm_types={"h100_3g.40gb": "half"})
    hand_over(host, "mig", layout=[{"profiles": {"3g.40gb": 2}}])
    result = hand_over(host, slurm_enabled=True)
    assert (result["changed"], result["gres"]) == (False, "gpu:half:2")
    assert file.read_text().endswith(own)

    hand_over(host, slurm_gres_conf="/etc/slurm/gres.conf")
    assert (file.read_text(), len(lines(host))) == (own, 2)
    hand_over(host, slurm_enabled=False)
    assert not (host.root / "etc/slurm/gres.conf").exists()


def test_the_files_owner_mode_and_other_bytes_stay(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    own = b"# M\xfcller \x85 \xc3\xa9\r\nName=shard Count=8\r\n# a lone \r"
    file = write(host, "/etc/slurm/gres.conf")
    file.write_bytes(own)
    file.chmod(0o640)
    owner = (64030, 64031) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(file, *owner)

    def kept():
        status = file.stat()
        return (status.st_uid, status.st_gid), status.st_mode & 0o7777, file.read_bytes().endswith(own)

    hand_over(host, slurm_enabled=True)
    assert kept() == (owner, 0o640, True)
    hand_over(host, "mig", layout=[{"profiles": {"3g.40gb": 2}}])
    assert (kept(), file.read_bytes().count(b"Name=gpu")) == ((owner, 0o640, True), 2)
    # An editor gives our lines the file's endings.
    file.write_bytes(file.read_bytes().removesuffix(own).replace(b"\n", b"\r\n") + own)
    assert hand_over(host)["changed"] is False
    hand_over(host, slurm_enabled=False)
    assert (kept(), file.read_bytes()) == ((owner, 0o640, True), own)


@pytest.mark.parametrize("line", ["AutoDetect=nvml", "NodeName=n[1-4] name=GPU File=/dev/nvidia[0-3]"])
def test_a_file_that_already_describes_gpus_is_refused_before_anything_is_written(fleet, line):
    host = fleet.light("a=aws-g4dn")
    write(host, "/etc/slurm/gres.conf", f"{line}\r\n")
    assert line in turned_down(host, environment_enabled=True, slurm_enabled=True)


def test_a_link_to_a_shared_file_is_refused(fleet):
    host = fleet.light("a=aws-g4dn")
    (host.root / "etc/gres.conf").symlink_to(write(host, "/shared/gres.conf"))
    assert "not a plain" in turned_down(host, slurm_gres_conf="/etc/gres.conf")


def test_missing_device_files_are_created(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    split(host, 0, "3g.40gb@4")
    files = sorted((host.root / "dev/nvidia-caps").iterdir())
    files[0].unlink()
    hand_over(host, slurm_enabled=True)
    assert files[0].exists()
    files[1].unlink()
    (host.root / "usr/bin/nvidia-modprobe").unlink()
    assert f"{files[1].name} does not exist" in turned_down(host)

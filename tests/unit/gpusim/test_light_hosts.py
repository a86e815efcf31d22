"""The command line, and what a light host shows of /sys and /proc."""

import json

import pytest
import yaml
from gpusim.cli import main
from gpusim.errors import SimulatorError


def test_a_fleet_from_up_to_down(tmp_path, capfd):
    folder = str(tmp_path)
    (tmp_path / "play.yml").touch()
    assert main(["up", folder, "--light", "a=aws-g4dn", "b=cpu-only"]) == 0
    assert yaml.safe_load((tmp_path / "inventory.yml").read_text())["all"]["hosts"]["a"] == {
        "ansible_connection": "local",
        "ansible_become": False,
        "ansible_python_interpreter": f"{tmp_path}/a/bin/python3",
    }
    assert main(["exec", folder, "a", "--", "nvidia-smi", "-e", "0"]) == 0
    assert main(["exec", folder, "b", "--", "nvidia-smi"]) == 127
    assert main(["reboot", folder, "a"]) == 0
    capfd.readouterr()
    main(["log", folder, "a"])
    assert list(map(json.loads, capfd.readouterr().out.splitlines())) == [
        {"kind": "gpu", "action": "set_ecc", "gpu": 0, "value": False, "via": "nvidia-smi", "code": 0},
        {"kind": "reboot"},
    ]
    assert main(["down", folder]) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["play.yml"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("up --light b=dgx", "unknown model 'dgx'; choose from aws-"),
        ("up --light b=generic,gpus=k80", "unknown GPU type 'k80'"),
        ("up --light b=generic,driver=410", "not a full driver version"),
        ("up --light b=generic,colour=red", "a light host takes only"),
        ("up --light ../b=generic", "does not start with NAME=MODEL"),
        ("up --light a=generic", "the name 'a' is taken"),
        ("log b", "has no host 'b'; it has: a"),
        ("inject a flood", "unknown fault 'flood'; choose from busy"),
        ("inject a lost", "its options are: gpu"),
        ("inject a lost gpu=1", "there is no GPU 1"),
    ],
)
def test_bad_input_is_named(fleet, capsys, words, message):
    fleet.light("a=aws-g4dn")
    verb, *rest = words.split()
    assert main([verb, str(fleet.folder), *rest]) == 1
    assert message in capsys.readouterr().err


def test_the_wrapper_hides_this_machines_tools_and_can_hide_the_binding(fleet):
    host = fleet.light("a=aws-g4dn,binding=none")
    script = "import shutil; print(*map(shutil.which, ['apt-get', 'systemctl', 'nvidia-smi'])); import pynvml"
    done = host.run(host.python, "-c", script, env={"PATH": "/usr/bin"})
    assert done.stdout == f"None None {host.root}/usr/bin/nvidia-smi\n"
    assert done.stderr.endswith("ModuleNotFoundError: No module named 'pynvml'\n")


def test_sysfs_and_procfs_follow_the_driver(fleet):
    host = fleet.light("a=xe9680-h100")
    gpu = host.root / "sys/bus/pci/devices/0000:19:00.0"
    assert [(gpu / name).read_text() for name in ("vendor", "device", "class")] == [
        "0x10de\n",
        "0x2330\n",
        "0x030200\n",
    ]
    assert (gpu / "driver").resolve(strict=True).name == "nvidia"
    assert "Device Minor: \t 4\n" in (host.root / "proc/driver/nvidia/gpus/0000:19:00.0/information").read_text()
    assert len(list((host.root / "proc/driver/nvidia-nvswitch/devices").iterdir())) == 4

    host.inject("holder", name="nvidia-persistenced", gpu=0, pid=77)
    host.inject("holder", name="nvidia_drm")
    assert (host.root / "proc/77/comm").read_text() == "nvidia-persiste\n"
    assert str((host.root / "proc/77/fd/4").readlink()) == "/dev/nvidia4"
    assert (host.root / "sys/module/nvidia_drm").is_dir()
    with pytest.raises(SimulatorError, match="in use by: nvidia-persistenced nvidia_drm nv-fabricmanager"):
        host.machine.unload_module()

    host.inject("unloaded")
    for gone in (gpu / "driver", host.root / "proc/77", host.root / "proc/driver/nvidia"):
        assert not gone.exists()
    assert list((host.root / "sys/module").iterdir()) == []


def test_a_reboot_loads_the_installed_driver_under_a_new_boot_id(fleet):
    host = fleet.light("a=aws-g4dn")
    boot_id = host.root / "proc/sys/kernel/random/boot_id"
    before = boot_id.read_text()
    host.inject("mismatch", library="595.91.07")
    host.reboot()
    assert (host.root / "sys/module/nvidia/version").read_text() == "595.91.07\n"
    assert boot_id.read_text() != before


def test_the_default_route_is_not_dockers(fleet):
    host = fleet.light("a=lambda-h100-pcie")
    assert [line.split()[:3] for line in (host.root / "proc/net/route").read_text().splitlines()[1:]] == [
        ["enp5s0", "00000000", "01841AAC"],
        ["docker0", "000011AC", "00000000"],
        ["enp5s0", "00841AAC", "00000000"],
    ]
    assert "|-- 172.26.133.20\n           /32 host LOCAL\n" in (host.root / "proc/net/fib_trie").read_text()

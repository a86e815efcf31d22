"""The nvidia-smi back end on output from real GPUs."""

import contextlib
import random
import re

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import smi_output
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Instance, Mode
from support.data import data_path
from support.modules import facts


def capture(name):
    return data_path("captures", name).read_text()


def replay(host, xml, listing=""):
    """Put a program that prints a captured report in the place of the host's nvidia-smi and GPUs."""
    addresses = re.findall(r'<gpu id="([^"]+)"', xml)
    (host.root / "report").write_text(xml)
    (host.root / "listing").write_text(listing)
    (host.root / "query").write_text("".join(f"{address}, {index}, [N/A]\n" for index, address in enumerate(addresses)))
    (host.root / "dev").mkdir(exist_ok=True)
    (host.root / "dev/nvidiactl").touch()
    program = host.root / "usr/bin/nvidia-smi"
    program.parent.mkdir(parents=True, exist_ok=True)
    program.unlink(missing_ok=True)
    program.write_text(
        f'#!/bin/sh\ncd {host.root}\ncase "$1" in -q) exec /bin/cat report;; -L) exec /bin/cat listing;; '
        "--query-gpu=*) exec /bin/cat query;; esac\nexit 4\n"
    )
    program.chmod(0o755)
    return facts(host, backend="nvidia-smi")


@pytest.mark.parametrize(
    ("file", "count", "name", "device_id", "cuda", "memory", "ecc", "mig", "power", "fabric"),
    [
        ("qx-a100", 1, "NVIDIA A100-SXM4-40GB", "20b0", "12.8", 40960, True, False, 400, None),
        ("qx-h100", 8, "NVIDIA H100 80GB HBM3", "2330", "13.0", 81559, True, False, 700, "completed"),
        ("qx-b200", 8, "NVIDIA B200", "2901", "13.0", 183359, True, False, 1000, "completed"),
        ("qx-t4", 1, "Tesla T4", "1eb8", "13.2", 15360, True, None, 70, None),
        ("tesla-t4", 1, "Tesla T4", "1eb8", "11.7", 15360, True, None, 70, None),
        ("rtx-3080-v13", 1, "NVIDIA GeForce RTX 3080", "2216", "13.2", 10240, None, None, 320, None),
    ],
)
def test_facts_from_a_real_report(fleet, file, count, name, device_id, cuda, memory, ecc, mig, power, fabric):
    found = replay(fleet.light("h=cpu-only"), capture(f"xml/{file}.xml"))
    assert (found["driver"]["cuda"], len(found["gpus"]), len(found["devices"])) == (cuda, count, count)
    for gpu in found["gpus"]:
        assert (gpu["name"], gpu["device_id"], gpu["memory_mib"]) == (name, device_id, memory)
        assert (gpu["ecc"]["current"], gpu["mig"]["current"]) == (ecc, mig)
        assert (gpu["settings"]["power_limit"], gpu["fabric_state"]) == (power, fabric)
        assert ("mig.current" in gpu["unavailable"]) == (mig is None)


def test_mig_devices_of_a_real_report_take_their_names_from_a_real_listing(fleet):
    xml = capture("xml/a100-sxm4-v12.xml")
    listing = re.sub(
        r"GPU-[0-9a-f-]+",
        re.search(r"<uuid>(.*)</uuid>", xml)[1],
        capture("mig/nvidia-docs-L-mig-mixed-nvidia-smi.txt"),
    )
    found = replay(fleet.light("h=cpu-only"), xml, listing)
    assert [
        (each["gpu_instance_id"], each["profile"], each["uuid"][:12], each["memory_mib"]) for each in found["devices"]
    ] == [
        (3, "3g.40gb", "MIG-7089d0f3", 19968),
        (4, "2g.20gb", "MIG-56c30729", 19968),
        (5, "1g.10gb", "MIG-9d14fb21", 19968),
        (6, "1g.10gb", "MIG-0f709664", 19968),
    ]
    assert found["gpus"][0]["unavailable"]["mig.instances"] == "insufficient permissions"


def test_a_real_report_lists_its_processes():
    (gpu,) = smi_output.parse_report(capture("xml/tesla-t4.xml"), {}).gpus
    assert [(process.pid, process.name) for process in gpu.processes] == [(675, "/usr/lib/xorg/Xorg"), (5762, "python")]
    assert (gpu.busy, gpu.mig) == (True, Mode(None, None))


def section(text, command):
    return re.search(rf"^\$ {re.escape(command)}\n(.*?)^\$", text, re.M | re.S)[1]


def test_the_tables_of_a_twelve_unit_gpu():
    text = capture("mig/rtxpro6000-610.43.02-session.txt")
    profiles = smi_output.parse_profiles(
        section(text, "nvidia-smi mig -i 0 -lgip"), section(text, "nvidia-smi mig -i 0 -lgipp")
    )[0]
    assert len(profiles) == 11
    assert [(p.name, p.id, p.max_instances, p.starts, p.size, p.memory_gib) for p in (profiles[3], profiles[-1])] == [
        ("1g.24gb+me.all", 65, 1, (0, 3, 6, 9), 3, 23.62),
        ("4g.96gb+gfx", 32, 1, (0,), 12, 95.12),
    ]
    assert smi_output.parse_instances(section(text, "nvidia-smi mig -i 0 -lgi")) == {
        0: [Instance(5, "1g.24gb", 6, 3), Instance(6, "1g.24gb", 9, 3), Instance(1, "2g.48gb", 0, 6)]
    }


def test_the_tables_of_eight_unit_gpus():
    placements = capture("mig/rubin-615.71.09-lgipp.txt")
    assert smi_output.parse_placements(placements)[3, 15] == ((0, 2, 4, 6), 2)
    full = smi_output.parse_profiles(capture("mig/h100nvl-lgip-full.txt"), placements)[0]
    assert [profile.max_instances for profile in full] == [7, 1, 4, 3, 2, 1, 1]
    assert smi_output.parse_profiles(capture("mig/a100-40-lgip.txt"), placements)[0][4].name == "3g.20gb"
    assert [each.start for each in smi_output.parse_instances(capture("mig/h100nvl-lgi.txt"))[0]] == [0, 4]
    assert len(smi_output.parse_instances(capture("mig/nvidia-docs-mig-k8s-0.txt"))[0]) == 7


def test_a_listing_with_split_compute_instances():
    listed = smi_output.parse_list(capture("bundles/linux-x86_64__nvidia-h200-mig__590.48.01.txt"))
    assert [profile for profile, _uuid in listed.values()] == [
        "1c.3g.71gb",
        "2c.3g.71gb",
        "2g.35gb",
        "1g.18gb",
        "1g.18gb",
    ]


def test_a_field_of_unknown_form_is_null_or_a_clear_error():
    xml, rng = (
        re.sub(r"<supported_clocks>.*</supported_clocks>", "", capture("xml/qx-t4.xml"), flags=re.S),
        random.Random(3),
    )
    (clean,) = smi_output.parse_report(xml, {}).gpus
    for _ in range(300):
        value = rng.choice(list(re.finditer(r">([^<\s][^<]*)<", xml)))
        junk = rng.choice(["", "N/A", "[Unknown Error]", "?", "-1", "1e9 MiB", "9" * 5000, "<x>", "\u0663 MiB"])
        with contextlib.suppress(GpufleetError):
            (gpu,) = smi_output.parse_report(xml[: value.start(1)] + junk + xml[value.end(1) :], {}).gpus
            for name in ("minor", "uuid", "device_id", "memory_mib", "passthrough"):
                assert getattr(gpu, name) in (getattr(clean, name), None)
            assert gpu.ecc in (clean.ecc, Mode())
            assert gpu.settings.power_limit in (70, None)


def test_a_row_of_unknown_form_is_an_error_and_not_a_missing_instance():
    with pytest.raises(GpufleetError, match="not in a form that this collection knows"):
        smi_output.parse_instances(capture("mig/h100nvl-lgi.txt").replace("4:4", "4-7"))


@pytest.mark.parametrize(
    ("file", "parse"),
    [
        ("mig/h100nvl-lgi.txt", smi_output.parse_instances),
        (
            "mig/a100-40-lgip.txt",
            lambda text: smi_output.parse_profiles(text, capture("mig/rubin-615.71.09-lgipp.txt")),
        ),
        ("mig/rubin-615.71.09-lgipp.txt", smi_output.parse_placements),
        ("mig/nvidia-docs-L-mig-nvidia-smi.txt", smi_output.parse_list),
    ],
)
def test_junk_in_a_table_is_an_error_or_costs_its_row_and_never_changes_a_value(file, parse):
    def rows(text):
        found = parse(text).items()
        return {(key, row) for key, value in found for row in (value if isinstance(value, list) else [value])}

    text, rng = capture(file), random.Random(5)
    clean = rows(text)
    for _ in range(300):
        number = rng.choice(list(re.finditer(r"(?<=[ {,:])\d+(?=[ },:/\n])", text)))
        junk = rng.choice(["N/A", "?", "-1", "0x1F", "\u0663", "\x1b[0m"])
        with contextlib.suppress(GpufleetError):
            assert rows(text[: number.start()] + junk + text[number.end() :]) <= clean

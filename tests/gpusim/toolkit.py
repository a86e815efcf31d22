"""A stand-in for the container toolkit's nvidia-ctk: its commands for CDI, device files and runtimes."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from gpusim import caps, mig
from gpusim.lifecycle import driver_gpus
from gpusim.machine import Machine
from gpusim.state import State

KIND = "nvidia.com/gpu"
CONTROL_FILES = ("/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidiactl")
LIBRARY_FOLDERS = ("/usr/lib/x86_64-linux-gnu", "/usr/lib64")
# An imported file replaces the plugin's whole section, and the real containerd rejects one without its default runtime.
CONTAINERD_DROP_IN = """\
version = 2

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia]
  runtime_type = "io.containerd.runc.v2"

  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.nvidia.options]
    BinaryName = "/usr/bin/nvidia-container-runtime"
"""


class Failure(Exception):
    pass


def main(folder: str, argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="nvidia-ctk")
    parser.add_argument("command", nargs=2)
    parser.add_argument("--output")
    parser.add_argument("--library-search-path", action="append")
    parser.add_argument("--runtime", default="docker")
    for flag in ("--control-devices", "--load-kernel-modules"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args(argv[1:])
    machine = Machine(folder)
    root = Path(caps.host_root(machine) or "/")
    try:
        if options.command == ["cdi", "generate"]:
            text = _specification(machine.read(), root, options.library_search_path or _library_folders(root))
            if options.output:
                _write(root / options.output.lstrip("/"), text)
            else:
                print(text, end="")
            _log("info", "Generated CDI spec with version 0.5.0")
        elif options.command == ["cdi", "list"]:
            _list(root)
        elif options.command == ["system", "create-device-nodes"]:
            if not caps.host_root(machine):  # A light host has no modules but the driver as a whole.
                _require_modules(load=options.load_kernel_modules)
            for file in CONTROL_FILES if options.control_devices else ():
                caps.create(machine, file)
        elif options.command == ["runtime", "configure"]:
            _configure(root, options.runtime)
        else:
            raise Failure(f"{' '.join(options.command)} is not simulated")
    except Failure as failure:
        _log("error", str(failure))
        return 1
    return 0


def _require_modules(*, load: bool) -> None:
    """Asked to load them, it wants nvidia-modeset too, and makes no file if one fails."""
    for module in ("nvidia", "nvidia-uvm", "nvidia-modeset") if load else ():
        if subprocess.run(["modprobe", module], check=False).returncode:
            raise Failure(f"failed to load NVIDIA kernel modules: failed to load module {module}")
    for module in ("nvidia", "nvidia_uvm"):
        if not Path("/sys/module", module).exists():
            raise Failure(f"failed to create NVIDIA control device nodes: {module} has no device major")


def _devices(state: State) -> dict[str, list[str]]:
    """Device files by name. A GPU with MIG on is left out, and only its MIG devices are listed."""
    devices: dict[str, list[str]] = {}
    for index, gpu in enumerate(driver_gpus(state)):
        if gpu.lost:
            raise Failure("failed to generate CDI spec: failed to create device CDI specs: GPU is lost")
        if "DGX Display" in gpu.type.name:
            continue
        node = f"/dev/nvidia{gpu.minor}"
        if not gpu.mig:
            devices |= {str(index): [node], gpu.uuid: [node]}
        for position, (instance, compute) in enumerate(mig.devices(gpu)):
            files = [node, *caps.device_files(gpu, instance, compute).values()]
            devices |= dict.fromkeys((f"{index}:{position}", compute.uuid), files)
    if not devices:
        raise Failure("failed to write CDI spec: invalid CDI Spec: no devices")
    return {**dict(sorted(devices.items())), "all": sorted({file for files in devices.values() for file in files})}


def _library_folders(root: Path) -> list[str]:
    cache = root / "etc/ld.so.cache"
    cached = re.findall(rb"\0(/[^\0]*)/libnvidia-ml\.so\.1(?=\0)", cache.read_bytes() if cache.exists() else b"")
    return [*LIBRARY_FOLDERS, *map(os.fsdecode, cached)]


def _programs(root: Path) -> list[str]:
    """One that is not found is left out, and that is no error."""
    found = shutil.which("nvidia-smi", path=f"{root / 'usr/bin'}:{os.environ.get('PATH', '')}")
    return [f"/{Path(found).relative_to(root)}"] if found and Path(found).is_relative_to(root) else []


def _specification(state: State, root: Path, library_folders: list[str]) -> str:
    libraries = (f"{folder}/libnvidia-ml.so.{state.module}" for folder in library_folders)
    library = next((path for path in libraries if (root / path[1:]).exists()), None)
    if library is None:
        raise Failure("failed to generate CDI spec: failed to initialize NVML")
    lines = ["---", "cdiVersion: 0.5.0", f"kind: {KIND}", "devices:"]
    for name, files in _devices(state).items():
        lines += [f"    - name: {json.dumps(name) if name[0].isdigit() else name}", "      containerEdits:"]
        lines += ["        deviceNodes:", *(f"            - path: {file}" for file in files)]
    lines += ["containerEdits:", "    env:", "        - NVIDIA_VISIBLE_DEVICES=void", "    deviceNodes:"]
    lines += [f"        - path: {file}" for file in CONTROL_FILES if (root / file[1:]).exists()]
    lines += ["    hooks:", "        - hookName: createContainer", "          path: /usr/bin/nvidia-cdi-hook"]
    lines += ["          args:", "            - nvidia-cdi-hook", "            - update-ldcache", "    mounts:"]
    for file in (*_programs(root), library):
        lines += [f"        - hostPath: {file}", f"          containerPath: {file}", "          options:"]
        lines += [f"            - {option}" for option in ("ro", "nosuid", "nodev", "rbind", "rprivate")]
    return "\n".join([*lines, ""])


def _list(root: Path) -> None:
    files = (file for folder in ("etc/cdi", "var/run/cdi") for file in (root / folder).glob("*.yaml"))
    names = {name for file in files for name in re.findall(r'^ *- name: "?([^"\n]+)', file.read_text(), re.M)}
    _log("info", f"Found {len(names)} CDI devices")
    sys.stdout.writelines(f"{KIND}={name}\n" for name in sorted(names))


def _configure(root: Path, runtime: str) -> None:
    if runtime == "docker":
        file = root / "etc/docker/daemon.json"
        try:
            config = json.loads(file.read_text()) if file.exists() else {}
        except ValueError as error:
            raise Failure(f"unable to load config for runtime docker: {error}") from None
        config.setdefault("runtimes", {})["nvidia"] = {"args": [], "path": "nvidia-container-runtime"}
        _write(file, json.dumps(config, indent=4, sort_keys=True))
    elif runtime == "containerd":
        _write(root / "etc/containerd/conf.d/99-nvidia.toml", CONTAINERD_DROP_IN)
        file = root / "etc/containerd/config.toml"
        present = file.read_text() if file.exists() else "version = 2\n"
        if "imports" not in present:
            _write(file, f'imports = ["/etc/containerd/conf.d/*.toml"]\n{present}')
    else:
        raise Failure(f"unrecognized runtime '{runtime}'")
    _log("info", f"It is recommended that {runtime} daemon be restarted.")


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def _log(level: str, message: str) -> None:
    print(f"level={level} msg={json.dumps(message)}", file=sys.stderr)

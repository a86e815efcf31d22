"""Stand-ins for modprobe, rmmod and lsmod, and the loading of drivers at boot."""

import os
import stat
import subprocess
from pathlib import Path

from gpusim.host.guest import modprobe_config
from gpusim.host.guest.kernel_view import RIVALS, KernelView
from gpusim.host.guest.modprobe_config import Config
from gpusim.host.guest.module_file import COMPANIONS, read_module
from gpusim.host.guest.system import fail, fault, fault_hits, machine, running_kernel
from gpusim.lifecycle import KERNEL_HOLDER

IN_TREE = ("ib_umad", "mlx5_ib", *RIVALS)
MODESET = "nvidia_modeset"
# udev would start the units that want the driver's device.
DRIVER_BOUND = "gpusim-driver-bound.target"

view = KernelView(machine)


class ModuleError(Exception):
    """The message is the one that kmod prints after its own name."""


def modprobe(argv: list[str]) -> int:
    flags = "".join(word[1:] for word in argv if word.startswith("-") and not word.startswith("--"))
    names = [word.replace("-", "_") for word in argv if not word.startswith("-") and "=" not in word]
    options = [word for word in argv if not word.startswith("-") and "=" in word]
    if not names:
        return fail("modprobe: ERROR: missing parameters. See -h.")
    try:
        for name in names:
            if "n" in flags or "--dry-run" in argv:
                _find(name)
            elif "r" in flags or "--remove" in argv:
                _unload_with_unused(name)
            else:
                load(name, options)
    except ModuleError as error:
        return 1 if "q" in flags else fail(f"modprobe: {error}")
    return 0


def rmmod(argv: list[str]) -> int:
    status = 0
    for name in (word.replace("-", "_") for word in argv if not word.startswith("-")):
        if name not in view.loaded():
            status = fail(f"rmmod: ERROR: Module {name} is not currently loaded")
        elif _in_use(name):
            users = " ".join(view.users(name))
            status = fail(f"rmmod: ERROR: Module {name} is in use" + (f" by: {users}" if users else ""))
        else:
            _unload(name)
    return status


def lsmod(_: list[str]) -> int:
    print("Module                  Size  Used by")
    for name in view.loaded():
        users = view.users(name)
        count = int(Path(f"/sys/module/{name}/refcnt").read_text()) + len(users)
        print(f"{name:<19} {1048576:>8}  {count} {','.join(users)}".rstrip())
    return 0


def coldplug(_: list[str]) -> int:
    """Bind the GPUs as the initramfs and udev would."""
    if not machine.read().gpus:
        return 0
    early = Config(modprobe_config.initramfs(running_kernel()).read_text())
    for rival in RIVALS:
        if fault(rival) is not None and not early.blacklists(rival):
            view.add(rival)
            return 0
    if not Config(modprobe_config.on_disk()).blacklists("nvidia"):
        modprobe(["nvidia_uvm"])
    return 0


def load(name: str, options: list[str]) -> None:
    if name in view.loaded():
        return
    config = Config(modprobe_config.on_disk())
    if command := config.install_command(name):
        if subprocess.run(command, shell=True).returncode:
            raise ModuleError(f"ERROR: could not insert '{name}': Invalid argument")
        return
    file = _find(name)
    if file is None:
        if name not in RIVALS or not {"nvidia", *RIVALS} & set(view.loaded()):
            view.add(name)
    elif name == "nvidia":
        _check_insertion(file)
        insert_driver(*read_module(file), config.options(name) + options)
    elif name.replace("_", "-") not in COMPANIONS:
        uses = "nvidia" if b"depends=nvidia\0" in file.read_bytes() else None
        if uses:
            load(uses, [])
        view.add(name, uses, is_out_of_tree=True)
    elif b"\0depends=\0" in file.read_bytes():  # An empty nvidia-peermem.
        raise ModuleError(f"ERROR: could not insert '{name}': Invalid argument")
    else:
        load("nvidia", [])
        if name != KERNEL_HOLDER:
            view.add(name, uses="nvidia")
            return
        # The GPU layer shows nvidia_modeset for as long as nvidia_drm is loaded.
        if MODESET in view.loaded():
            view.remove(MODESET)
        machine.add_holder(name)


def insert_driver(version: str, flavour: str, options: list[str]) -> None:
    machine.load_module(version, flavour)
    view.show_parameters(options)
    state = machine.read()
    names = ["ctl", "-uvm", "-uvm-tools", *(str(gpu.minor) for gpu in state.gpus)]
    names += [f"-nvswitch{number}" for number in range(len(state.nvswitches))]
    for node in (Path(f"/dev/nvidia{name}") for name in names):
        if not node.exists():
            # The null device's numbers: NVIDIA's would reach a real GPU of this machine.
            os.mknod(node, stat.S_IFCHR, os.makedev(1, 3))
            node.chmod(0o666)
    _systemctl("start", "--no-block", DRIVER_BOUND)


def _find(name: str) -> Path | None:
    """The module's file according to depmod's index, or None for one that is part of the kernel."""
    if name in IN_TREE:
        return None
    folder = Path("/lib/modules", running_kernel())
    index = folder / "modules.dep"
    for line in index.read_text().splitlines() if index.exists() else []:
        file = folder / line.partition(":")[0]
        if file.stem.replace("-", "_") == name and file.exists():
            return file
    raise ModuleError(f"FATAL: Module {name} not found in directory {folder}")


def _check_insertion(file: Path) -> None:
    version, secure_boot, kernel = read_module(file)[0], fault("secure-boot"), running_kernel()
    if secure_boot is not None and secure_boot.get("enrolled") != "yes" and b"signer=" not in file.read_bytes():
        raise ModuleError("ERROR: could not insert 'nvidia': Key was rejected by service")
    if ".amzn" in kernel and not Path("/lib/modules", kernel, "modules.extra").exists():
        raise ModuleError(
            "ERROR: could not insert 'nvidia': Unknown symbol in module, or unknown parameter (see dmesg)"
        )
    if (fault("bad-kernel") or {}).get("release") == kernel:
        raise ModuleError("ERROR: could not insert 'nvidia': Invalid argument")
    if fault_hits("bad-driver", version) or set(RIVALS) & set(view.loaded()) or not machine.read().gpus:
        raise ModuleError("ERROR: could not insert 'nvidia': No such device")


def _in_use(name: str) -> bool:
    state = machine.read()
    if name == "nvidia_uvm":
        return any(client.is_job for client in state.clients)
    return bool(view.users(name)) or (name == "nvidia" and (bool(state.clients) or state.fabric_manager))


def _unload(name: str) -> None:
    if name == "nvidia":
        view.hide_parameters()
        machine.unload_module()
        _systemctl("stop", "--no-block", DRIVER_BOUND)
    elif name == KERNEL_HOLDER:
        machine.remove_holder(name)
        view.add(MODESET, uses="nvidia")
    else:
        view.remove(name)


def _unload_with_unused(name: str) -> None:
    """`modprobe -r` also removes the modules below, if nothing else uses them."""
    if name not in view.loaded():
        _find(name)
        return
    if _in_use(name):
        raise ModuleError(f"FATAL: Module {name} is in use.")
    _unload(name)
    if name == KERNEL_HOLDER:
        _unload(MODESET)
    if name.startswith("nvidia_") and not _in_use("nvidia"):
        _unload("nvidia")


def _systemctl(*argv: str) -> None:
    subprocess.run(["/usr/lib/gpusim/real/systemctl", *argv], check=True)

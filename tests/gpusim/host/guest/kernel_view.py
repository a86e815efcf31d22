"""The files in /sys and /proc that loaded modules add to those that the GPU layer renders."""

import shutil
from pathlib import Path

from gpusim.machine import Machine

# Drivers that can take the GPUs first: the module, and its name on the PCI bus.
RIVALS = {"nouveau": "nouveau", "nova_core": "NovaCore"}
DEFAULT_PARAMETERS = {"EnableGpuFirmware": "18", "NvLinkDisable": "0", "RmProfilingAdminOnly": "1"}
# /proc/driver/nvidia/params shows this option under another name.
RENAMED = {"RestrictProfilingToAdminUsers": "RmProfilingAdminOnly"}


class KernelView:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._root = Path(machine.root)

    def loaded(self) -> list[str]:
        return sorted(folder.name for folder in (self._root / "sys/module").iterdir())

    def users(self, module: str) -> list[str]:
        return sorted(link.name for link in self._root.glob(f"sys/module/{module}/holders/*"))

    def add(self, module: str, uses: str | None = None, *, is_out_of_tree: bool = False) -> None:
        folder = self._root / "sys/module" / module
        (folder / "holders").mkdir(parents=True, exist_ok=True)
        (folder / "initstate").write_text("live\n")
        (folder / "refcnt").write_text("0\n")
        (folder / "taint").write_text("OE\n" if is_out_of_tree else "\n")
        if uses:
            (self._root / "sys/module" / uses / "holders" / module).symlink_to(f"../../{module}")
        if module in RIVALS:
            (self._root / "sys/bus/pci/drivers" / RIVALS[module]).mkdir()
            for link in self._driver_links():
                link.symlink_to(f"../../../../bus/pci/drivers/{RIVALS[module]}")

    def remove(self, module: str) -> None:
        shutil.rmtree(self._root / "sys/module" / module)
        for link in list(self._root.glob("sys/module/*/holders/*")):
            if link.name == module:
                link.unlink()
        if module in RIVALS:
            (self._root / "sys/bus/pci/drivers" / RIVALS[module]).rmdir()
            for link in self._driver_links():
                link.unlink()

    def show_parameters(self, options: list[str]) -> None:
        values = dict(DEFAULT_PARAMETERS)
        for option in options:
            name, _, value = option.removeprefix("NVreg_").partition("=")
            values[RENAMED.get(name, name)] = value
        lines = [f"{name}: {value}\n" for name, value in values.items()]
        (self._root / "proc/driver/nvidia/params").write_text("".join(lines))
        with self._machine.change(render=False) as state:
            state.nvlink_disabled = values["NvLinkDisable"] == "1"

    def hide_parameters(self) -> None:
        (self._root / "proc/driver/nvidia/params").unlink(missing_ok=True)

    def clear(self) -> None:
        """Leave only what the GPU layer rendered, so that it can unload the driver."""
        self.hide_parameters()
        for module in self.loaded():
            if not (self._root / "sys/module" / module / "version").exists():
                self.remove(module)

    def _driver_links(self) -> list[Path]:
        return [self._root / "sys/bus/pci/devices" / gpu.address / "driver" for gpu in self._machine.read().gpus]

"""The next kernel and what it lacks, from files in the shapes that the simulated hosts do not have."""

import os
import stat
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.lost_modules import bring_back, lost_modules
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import gpu_operator
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.kernels import next_release, why_not_next
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.system.device_files import renumber
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.kernel.readiness import (
    kernel_problems,
    unjudged_modules,
)

OLD, NEW, COMING = "6.8.0-90-generic", "6.8.0-101-generic", "6.8.0-110-generic"
SAVED, ENVIRONMENT, SETTINGS = "${saved_entry}", "/boot/grub/grubenv", "/etc/default/grub.d/50.cfg"
LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


def entry(title, identifier, release):
    """As on Ubuntu's cloud images, which first try to boot without the initramfs."""
    return (
        f"menuentry '{title}' --class os $menuentry_id_option '{identifier}' {{\n"
        f'if [ "${{initrdfail}}" = 1 ]; then\n\tlinux /vmlinuz-{release} ro\n'
        f"\tinitrd /microcode.cpio /initrd.img-{release}\nelse\n\tlinux /vmlinuz-{release} panic=-1\nfi\n}}\n"
    )


def menu(default="0", order=(NEW, OLD)):
    advanced = "".join(entry(f"Linux {each}", f"gnulinux-{each}-advanced-1", each) for each in order)
    return {
        "/boot/grub/grub.cfg": (
            f'if [ "${{next_entry}}" ] ; then\n set default="${{next_entry}}"\nelse\n set default="{default}"\nfi\n'
            f"function initrdfail {{\n set initrdfail=1\n}}\n{entry('Ubuntu', 'simple', order[0])}"
            f"submenu 'Advanced options' $menuentry_id_option 'advanced' {{\n{advanced}}}\n"
        )
    }


def boot_entries(saved):
    """With /boot as a partition, and the configuration on the EFI partition."""
    files = {
        f"/boot/loader/entries/{'9f' * 16}-{each}.conf": f"title Linux {each}\nlinux /vmlinuz-{each}\n"
        for each in (OLD, NEW, "0-rescue")
    }
    config = f'set default="{SAVED}"\nblscfg\nif [ "${{boot_counter}}" = "0" ]; then\n  set default=1\nfi\n'
    return files | {"/boot/efi/EFI/rocky/grub.cfg": config, "/boot/efi/EFI/rocky/grubenv": f"saved_entry={saved}\n"}


@pytest.fixture
def host_with(tmp_path, monkeypatch):
    def make(files):
        monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
        names = ["microcode.cpio", "vmlinuz-0-rescue-99ab"]
        names += [f"{kind}-{release}" for kind in ("vmlinuz", "initrd.img") for release in (OLD, NEW)]
        machine = Machine()
        for path, text in (
            {f"/boot/{name}": "x" for name in names} | {"/proc/sys/kernel/osrelease": OLD} | files
        ).items():
            machine.write(path, text)
        return machine

    return make


@pytest.mark.parametrize(
    ("files", "release"),
    [
        ({}, NEW),
        (menu("1>1") | {LOADER_INFO: "\6\0\0\0" + "\0".join("systemd-boot 255")}, NEW),
        (menu("1>1") | {LOADER_INFO: "\6\0\0\0" + "\0".join("GRUB 2.12")}, OLD),
        (menu(order=(OLD, NEW)), OLD),
        (menu(f"Advanced options>Linux {OLD}"), OLD),
        (menu(f"advanced>gnulinux-{OLD}-advanced-1"), OLD),
        (menu("1>1"), OLD),
        # GRUB does not look into a submenu that the choice does not name.
        (menu(f"Linux {OLD}"), NEW),
        (menu(SAVED) | {ENVIRONMENT: "saved_entry=1>1\n"}, OLD),
        (menu() | {ENVIRONMENT: "saved_entry=1>1\nnext_entry=\n"}, NEW),
        (menu() | {ENVIRONMENT: "next_entry=1>1\n"}, OLD),
        (menu() | {SETTINGS: "GRUB_DEFAULT='1>1'\n"}, NEW),
        (boot_entries(0), NEW),
        (boot_entries(1), OLD),
        (boot_entries(f"{'9f' * 16}-{OLD}"), OLD),
        (boot_entries(f"Linux {OLD}"), OLD),
    ],
)
def test_the_next_kernel_is_the_one_that_grubs_files_lead_to(host_with, files, release):
    assert next_release(host_with(files)) == release


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (menu(), None),
        (menu(SAVED) | {ENVIRONMENT: "saved_entry=simple\n"}, None),
        (menu(SAVED) | {ENVIRONMENT: "saved_entry=1>0\n"}, None),
        (menu(SAVED) | {ENVIRONMENT: f"saved_entry=advanced>Linux {NEW}\n"}, "saved_entry"),
        (menu() | {SETTINGS: f'GRUB_DEFAULT="1>Linux {OLD}"\n'}, f"GRUB_DEFAULT in {SETTINGS} names {OLD}"),
        (menu() | {SETTINGS: f"GRUB_TOP_LEVEL=/boot/vmlinuz-{NEW}\n"}, "GRUB_TOP_LEVEL"),
        (menu() | {SETTINGS: "GRUB_FLAVOUR_ORDER=generic\n"}, None),
        (menu() | {SETTINGS: "GRUB_FLAVOUR_ORDER=aws\n", "/boot/vmlinuz-6.5.0-1-aws": "x"}, "GRUB_FLAVOUR_ORDER"),
    ],
)
def test_what_would_keep_a_new_kernel_from_booting_is_named(host_with, files, cause):
    said = why_not_next(host_with(files), COMING)
    assert cause in said if cause else said is None


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({}, ""),
        ({f"/boot/initrd.img-{NEW}": ""}, "would not boot"),
        ({"/sys/module/nvidia_fs/taint": "OE"}, "is using: nvidia_fs."),
        ({"/sys/module/nvidia_fs/taint": "OE", f"/lib/modules/{NEW}/extra/nvidia-fs.ko.xz": ""}, ""),
        ({"/sys/module/nvidia_fs/taint": "OE", f"/lib/modules/{NEW}/modules.builtin": "kernel/nvidia-fs.ko\n"}, ""),
        ({"/sys/module/nvidia_fs/taint": "OEK"}, ""),
        ({"/sys/module/nvidia_fs/taint": ""}, ""),
    ],
)
def test_a_kernel_needs_its_initramfs_and_the_modules_in_use(host_with, files, problem):
    machine = host_with(menu() | {f"/lib/modules/{OLD}/updates/dkms/nvidia-fs.ko.zst": ""} | files)
    said = " ".join(kernel_problems(machine, NEW))
    assert problem in said if problem else not said


@pytest.mark.parametrize(("folder", "is_needed"), [("updates/kernel/fs", True), ("kernel/fs", False)])
def test_a_file_system_that_the_first_job_mounts_is_in_use(host_with, folder, is_needed):
    fstab = "fs@tcp:/x /fsx lustre noauto,x-systemd.automount 0 0\n# a /b beegfs defaults\n"
    files = {f"/lib/modules/{OLD}/{folder}/{name}.ko": "" for name in ("lustre", "beegfs")}
    said = " ".join(kernel_problems(host_with(menu() | files | {"/etc/fstab": fstab}), NEW))
    assert said.endswith("is using: lustre.") == is_needed


def test_a_menu_that_still_leads_to_a_removed_kernel_does_not_boot(host_with):
    machine = host_with(menu() | {"/proc/cmdline": f"BOOT_IMAGE=/vmlinuz-{OLD} root=UUID=1"})
    machine.remove(f"/boot/vmlinuz-{NEW}")
    assert f"/boot lacks vmlinuz-{NEW}" in " ".join(kernel_problems(machine, next_release(machine)))


@pytest.mark.parametrize(("root", "is_needed"), [("/dev/mapper/root", True), ("PARTUUID=1", False)])
def test_an_initramfs_is_still_needed_once_the_running_kernel_has_been_removed(host_with, root, is_needed):
    machine = host_with({"/proc/cmdline": f"BOOT_IMAGE=/vmlinuz-{OLD} root={root}"})
    for name in (f"vmlinuz-{OLD}", f"initrd.img-{OLD}", f"initrd.img-{NEW}"):
        machine.remove(f"/boot/{name}")
    assert bool(kernel_problems(machine, NEW)) == is_needed


def test_a_module_that_the_gpu_operator_loads_after_its_driver_is_waited_for(host_with, monkeypatch):
    machine, change = host_with({gpu_operator.READY: ""}), SimpleNamespace(modules=["gdrdrv"], has_begun=True)
    monkeypatch.setattr("time.sleep", lambda _seconds: machine.write("/sys/module/gdrdrv/taint", "O"))
    bring_back(SimpleNamespace(machine=machine, check_mode=False, timeout=1, warnings=[]), change)
    assert lost_modules(machine, change) == []


def test_a_module_from_elsewhere_is_only_warned_of(host_with):
    machine = host_with({"/sys/module/wekafsio/taint": "O", "/sys/module/nvidia_uvm/taint": "O"})
    assert (kernel_problems(machine, NEW), unjudged_modules(machine)[0].endswith(": wekafsio.")) == ((), True)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a device file")
def test_a_device_file_follows_its_modules_new_number(host_with):
    machine = host_with(
        {"/proc/devices": "Character devices:\n4001 gdrdrv\n\nBlock devices:\n7 gdrdrv\n", "/dev/x": ""}
    )
    os.mknod(file := machine.path("/dev/gdrdrv"), stat.S_IFCHR, os.makedev(4000, 2))
    file.chmod(0o666)
    renumber(machine, {"gdrdrv": 4000})
    assert (file.stat().st_rdev, stat.S_IMODE(file.stat().st_mode)) == (os.makedev(4001, 2), 0o666)

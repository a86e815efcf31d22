"""Will the next boot work, and is there a way back? With GRUB's real tools, and the real apt and dnf."""

import subprocess

import pytest
from gpusim.host.guest.module_file import write_module, write_modules
from gpusim.host.packages.deb import write_deb
from gpusim.host.packages.model import Package, Payload
from gpusim.host.packages.rpm import write_rpms
from support.driver_hosts import DriverHost, summaries, transactions
from support.roles import run_roles
from support.sweeps import further
from support.turns import Scheduler, converge, once, reboots
from support.upkeep import maintain, repair

pytestmark = [pytest.mark.booted, pytest.mark.slow]
DRIVER = "580.105.08"
REBOOT = {"allow_reboot": True}
ALL = REBOOT | {"maintain_upgrade": "all"}
KERNELS = {
    "ubuntu": ("6.8.0-1044-aws", "6.8.0-1046-aws"),
    "rocky": ("5.14.0-570.42.2.el9_6.x86_64", "5.14.0-570.58.1.el9_6.x86_64"),
}
both = pytest.mark.parametrize("system", KERNELS)


def boot(fleet, system):
    return DriverHost(fleet, f"host=aws-g4dn,driver={DRIVER},os={system}"), *KERNELS[system]


def installed(host):
    return host.sh("ls /boot | sed -n s/^vmlinuz-//p").split()


def after_a_reboot(host):
    host.reboot()
    return host.sh("uname -r")


def foreseen(host):
    """The kernel of the next boot, as a plan with a reboot tells it."""
    plan = host.module("plan_info", ecc_enabled=False, allow_reboot=True)
    said = " ".join([*summaries(plan), plan.get("msg", "")])
    running = host.sh("uname -r")
    return next((each for each in installed(host) if each != running and f"ernel {each}" in said), running)


def offer(host, name, packages):
    (folder := host.shared / "code" / name).mkdir()
    if host.uses_rpm:
        write_rpms(packages, folder)
        subprocess.run(["createrepo_c", "-q", folder], check=True)
        source = rf"printf '[{name}]\nname=x\nbaseurl=file:///srv/{name}\ngpgcheck=0\n' >/etc/yum.repos.d/{name}.repo"
    else:
        for package in packages:
            write_deb(package, folder)
        subprocess.run("apt-ftparchive packages . >Packages", shell=True, cwd=folder, check=True)
        source = f"echo 'deb [trusted=yes] file:/srv/{name} ./' >>/etc/apt/sources.list"
    host.sh(f"cp -r {host.code}/{name} /srv; {source}")


def with_modules(folder, release):
    files = {f"/usr/lib/modules/{release}/extra/{file.name}": file.read_bytes() for file in folder.iterdir()}
    return Payload(files, f"[ ! -e /boot/vmlinuz-{release} ] || depmod {release}\n")


@pytest.mark.parametrize("system", ["ubuntu", further("rocky")])
def test_a_kernel_on_which_the_gpus_do_not_work_is_left_for_the_one_that_worked(fleet, system):
    host, old, new = boot(fleet, system)
    scheduler = Scheduler(host.host)
    host.inject("bad-kernel", release=new)
    outcome = maintain(host.host, scheduler.declared | ALL)
    assert (outcome["status"], host.sh("uname -r"), scheduler.drained) == ("failed", new, True), outcome["msg"]
    assert f"worked on kernel {old}" in outcome["msg"]
    outcome = converge(host.host, scheduler.declared | REBOOT, verb="rollback")
    assert (outcome["status"], host.sh("uname -r"), scheduler.drained) == ("changed", old, False), outcome["msg"]
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], reboots(host.host)) == ("refused", 2), outcome["msg"]
    assert "gpu_maintain_kernel" in outcome["msg"]
    host.sh("grub2-mkconfig -o /boot/grub2/grub.cfg" if host.uses_rpm else "update-grub")
    assert (after_a_reboot(host), host.loaded()) == (old, DRIVER)


@pytest.mark.exhaustive
@both
def test_the_way_back_can_be_taken_at_once_and_the_kernel_tried_again(fleet, system):
    host, old, new = boot(fleet, system)
    if host.uses_rpm:
        host.sh("sed -i s/=saved/=0/ /etc/default/grub; grub2-mkconfig -o /boot/grub2/grub.cfg")
    host.inject("bad-kernel", release=new)
    outcome = maintain(host.host, ALL | {"rollback_on_failure": True})
    assert (outcome["status"], host.sh("uname -r"), host.loaded()) == ("failed", old, DRIVER), outcome["msg"]
    assert (converge(host.host, {}, verb="rollback")["status"], reboots(host.host)) == ("changed", 2)
    host.inject("repair")
    outcome = maintain(host.host, ALL | {"maintain_kernel": new})
    assert (outcome["status"], host.sh("uname -r")) == ("changed", new), outcome["msg"]
    assert host.sh("ls /etc/default/grub.d /var/lib/gpufleet 2>&1 | grep kernel || :") == ""
    # The jobs may show what no check does.
    assert converge(host.host, {}, verb="rollback")["status"] == "reboot_required"
    outcome = converge(host.host, REBOOT, verb="rollback")
    assert (outcome["status"], host.sh("uname -r")) == ("changed", old), outcome["msg"]


@pytest.mark.exhaustive
def test_a_setup_that_happens_to_boot_a_bad_kernel_gets_its_layout_back_on_the_earlier_one(fleet):
    host, (old, new) = (
        DriverHost(fleet, f"host=generic,gpus=h100-80gb-sxm*1,driver={DRIVER}"),
        ("6.8.0-90-generic", "6.8.0-101-generic"),
    )
    layout = REBOOT | {"mig_layout": [{"gpus": 0, "profiles": {"3g": 2}}]}
    assert converge(host.host, layout)["status"] == "changed"
    host.inject("new-kernel")
    host.inject("bad-kernel", release=new)
    outcome = converge(host.host, layout | {"ecc_enabled": False})
    assert (outcome["status"], f"{old} is the default again" in outcome["msg"]) == ("failed", True), outcome["msg"]
    outcome = converge(host.host, REBOOT, verb="rollback")
    assert host.sh("uname -r") == old, outcome["msg"]
    if outcome["status"] == "reboot_required":  # The ECC mode could be staged only once the GPUs answered.
        outcome = converge(host.host, REBOOT, verb="rollback")
    assert (outcome["status"], host.sh("nvidia-smi -L").count("3g.40gb")) == ("changed", 2), outcome["msg"]


@pytest.mark.exhaustive
def test_the_reboot_role_asks_too_and_leaves_a_way_back(fleet):
    host, old, new = boot(fleet, "ubuntu")
    host.inject("new-kernel")
    host.inject("other-module", name="lustre")
    host.sh("nvidia-smi -e 0")
    variables = {"gpu_ecc_enabled": False, "gpu_allow_reboot": True}
    result = run_roles(fleet, "gpu_reboot", **variables)["host"]
    assert ("is using: lustre" in result["msg"], reboots(host.host)) == (True, 0), result
    host.sh("rmmod lustre")
    host.inject("bad-kernel", release=new)
    assert f"worked on kernel {old}" in run_roles(fleet, "gpu_reboot", **variables)["host"]["msg"]
    outcome = converge(host.host, REBOOT, verb="rollback")
    assert (host.sh("uname -r"), host.loaded()) == (old, DRIVER), outcome["msg"]


@pytest.mark.exhaustive
@both
def test_the_plan_foresees_the_kernel_that_grub_boots(fleet, system):
    host, old, new = boot(fleet, system)
    host.inject("new-kernel")
    setting = "echo '{}' >/etc/default/grub.d/50.cfg; update-grub".format
    choices = [("grub2-set-default 1", old), ("grub2-reboot 0", new), (":", old), ("grub2-set-default gone", new)]
    if not host.uses_rpm:
        host.sh("apt-get install --yes linux-image-6.8.0-101-generic linux-headers-6.8.0-101-generic")
        choices = [
            (setting("GRUB_FLAVOUR_ORDER=generic"), "6.8.0-101-generic"),
            (setting(f"GRUB_TOP_LEVEL=/boot/vmlinuz-{old}"), old),
            (setting("GRUB_DEFAULT=saved") + "; grub-set-default '1>4'", "6.8.0-101-generic"),
            # A setting counts only once grub.cfg has been written from it.
            ("grub-reboot 0; echo 'GRUB_DEFAULT=1' >/etc/default/grub.d/50.cfg", new),
        ]
    for script, release in choices:
        host.sh(script)
        assert (foreseen(host), after_a_reboot(host)) == (release, release), script


@pytest.mark.exhaustive
@both
def test_a_kernel_is_left_out_until_it_has_the_hosts_other_modules(fleet, system, tmp_path):
    host, old, new = boot(fleet, system)
    packages = []
    for release in (old, new):
        write_module(tmp_path / release, "lustre", {"version": "2.15", "license": "GPL"}, release)
        name = f"lustre-modules-{release.partition('.el')[0]}"
        packages.append(Package(name, "1-1", [], with_modules(tmp_path / release, release)))
    offer(host, "first", packages[:1])
    host.sh(f"{'rpm -i /srv/first/*.rpm' if host.uses_rpm else 'dpkg -i /srv/first/*.deb'}; modprobe lustre")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], installed(host), reboots(host.host)) == ("refused", [old], 0), outcome["msg"]
    assert f"lustre (no repository has {packages[1].name})" in outcome["msg"]

    # As if unattended-upgrades had brought it.
    host.inject("new-kernel")
    assert "lacks these modules, which the host is using: lustre" in host.reboot_refusal()
    host.inject("xid", gpu=0, code=79)
    assert ("lustre" in repair(host.host)["msg"], reboots(host.host)) == (True, 0)
    outcome = maintain(host.host, {"hold": False, "health_ignore": ["xid", "recovery"]})
    assert f"host: make {old} the default, in place of {new}" in summaries(outcome), outcome["msg"]
    assert after_a_reboot(host) == old

    offer(host, "second", packages[1:])
    host.sh("modprobe lustre")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], host.sh("uname -r")) == ("changed", new), outcome["msg"]
    assert "lustre" in host.sh("lsmod")


@pytest.mark.exhaustive
def test_a_host_that_lost_a_module_after_all_stays_out_and_can_go_back(fleet):
    host, old, new = boot(fleet, "ubuntu")
    scheduler = Scheduler(host.host)
    host.sh("mkdir /usr/src/gdrdrv-2.5; : >/usr/src/gdrdrv-2.5/dkms.conf; dkms install gdrdrv/2.5; modprobe gdrdrv")
    host.sh(f"echo 'install gdrdrv test $(uname -r) != {new} && exit 0; exit 1' >/tmp/broken.conf")
    spoil = once("shutdown", lambda: host.sh("cp /tmp/broken.conf /etc/modprobe.d"))
    outcome = maintain(host.host, scheduler.declared | ALL, at_write=spoil)
    assert (outcome["status"], scheduler.drained) == ("failed", True), outcome["msg"]
    assert "lost these kernel modules, which it was using before the change: gdrdrv" in outcome["msg"]
    assert host.sh(f"modinfo -k {new} -F name gdrdrv") == "gdrdrv"
    host.sh("rm /etc/modprobe.d/broken.conf")
    outcome = converge(host.host, scheduler.declared | REBOOT, verb="rollback")
    assert (outcome["status"], host.sh("uname -r"), scheduler.drained) == ("changed", old, False), outcome["msg"]
    assert "gdrdrv" in host.sh("lsmod")


@pytest.mark.exhaustive
@both
def test_a_full_boot_and_a_missing_initramfs_are_not_blamed_on_the_driver(fleet, system):
    host, old, new = boot(fleet, system)
    host.sh("cp -a /boot /srv; mount -t tmpfs -o size=512k boot /boot; cp -a /srv/boot /")
    assert "/boot has 0 MiB free" in host.unmet("refused", version="580.178.04", allow_reload=True)
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], installed(host)) == ("refused", [old]), outcome["msg"]
    assert ("/boot has 0 MiB free" in outcome["msg"], "driver" in outcome["msg"]) == (True, False)

    host.sh("umount /boot")
    host.inject("initramfs-fail")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], installed(host), reboots(host.host)) == ("refused", [old], 0), outcome["msg"]
    assert ("No space left" in outcome["msg"], "for driver" in outcome["msg"]) == (True, False), outcome["msg"]

    host.inject("repair")
    host.inject("new-kernel")
    host.sh(f"rm /boot/init*{new}*")
    assert f"Kernel {new} would not boot" in host.reboot_refusal()
    outcome = maintain(host.host, REBOOT)
    assert (outcome["status"], host.sh("uname -r")) == ("changed", new), outcome["msg"]


@pytest.mark.exhaustive
def test_a_script_that_fails_in_an_update_is_noticed_with_dnf(fleet):
    host, *_ = boot(fleet, "rocky")
    offer(host, "own", [Package("tool", "1-1"), Package("tool", "2-1", [], Payload(after_install="exit 1"))])
    host.sh("rpm -i /srv/own/tool-1*; echo 'exclude=kernel*' >>/etc/dnf/dnf.conf")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], "scriptlet in rpm package tool" in outcome["msg"]) == ("failed", True), outcome["msg"]


@pytest.mark.exhaustive
def test_a_new_kernel_gets_nvidias_precompiled_module(fleet, tmp_path):
    host, old, new = boot(fleet, "rocky")
    packages = []
    for release in (old, new):
        write_modules(tmp_path / release, DRIVER, "open", release)
        name, kernel = f"kmod-nvidia-open-{DRIVER}-{release.partition('.el')[0]}", release.removesuffix(".x86_64")
        package = Package(
            name, f"3:{DRIVER}-3.el9_6", [f"kernel = {kernel}"], with_modules(tmp_path / release, release)
        )
        package.provides.append(f"nvidia-kmod = 3:{DRIVER}")
        packages.append(package)
    offer(host, "first", packages[:1])
    host.sh("rpm -e --nodeps kmod-nvidia-open-dkms dkms; rpm -i /srv/first/*.rpm")
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], installed(host), "no precompiled" in outcome["msg"]) == ("refused", [old], True)
    offer(host, "second", packages[1:])
    outcome = maintain(host.host, ALL)
    assert (outcome["status"], host.sh("uname -r"), host.loaded()) == ("changed", new, DRIVER), outcome["msg"]
    assert maintain(host.host, ALL)["status"] == "ok"


@pytest.mark.parametrize("system", ["ubuntu", further("rocky")])
def test_a_reboot_waits_for_the_package_manager_and_for_an_inhibitor(fleet, system):
    host, *_ = boot(fleet, system)
    always, lock = REBOOT | {"maintain_reboot": "always"}, "rpm/.rpm.lock" if host.uses_rpm else "dpkg/lock"
    hold = f"import fcntl, os; f = open('/var/lib/{lock}', 'w'); fcntl.lockf(f, fcntl.LOCK_EX); "
    ready = "systemd-notify --ready; sleep 99"
    hold += f"os.system('{ready}')"
    works = {
        "holds the package manager's lock": f'python3 -c "{hold}"',
        "inhibits a shutdown: BIOS": f"systemd-inhibit --what=shutdown --why=BIOS sh -c '{ready}'",
    }
    for said, command in works.items():
        host.sh(f"systemd-run --collect --unit=busy -pType=notify -pNotifyAccess=all {command}")
        outcome = maintain(host.host, always)
        assert (outcome["status"], said in outcome["msg"], reboots(host.host)) == ("deferred", True, 0), outcome["msg"]
        host.sh("systemctl stop busy")
    assert transactions(host.writes()) == []


@pytest.mark.exhaustive
def test_what_rests_on_the_driver_has_its_device_file_after_a_reload(fleet):
    host, *_ = boot(fleet, "ubuntu")
    host.inject("other-module", name="gdrdrv", uses="nvidia")
    unit = r"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=touch /dev/gdrdrv\n"
    host.sh(f"printf '{unit}' >/etc/systemd/system/gdrcopy.service; systemctl start gdrcopy; rm /dev/gdrdrv")
    host.driver(version="580.178.04", allow_reload=True)
    assert (host.sh("ls /dev/gdrdrv /sys/module/nvidia/holders").count("gdrdrv"), host.loaded()) == (2, "580.178.04")

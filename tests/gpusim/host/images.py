"""The cached layers that a host's root is stacked from. A list of layers runs from the bottom up."""

import compileall
import shutil
import tempfile
from pathlib import Path

from gpusim.errors import SimulatorError
from gpusim.host import grub
from gpusim.host.cache import cached, digest
from gpusim.host.commands import run
from gpusim.host.guest.paths import CODE, MACHINE, REPOSITORIES, SHARED, TOOLS, launcher
from gpusim.host.packages.model import Files, Link
from gpusim.host.tree import write_tree

FILES = Path(__file__).parent / "files"
GUEST = Path(__file__).parent / "guest"
SUITE = "bookworm"
BASE_PACKAGES = (
    "systemd,systemd-sysv,dbus,openssh-server,python3,python3-apt,sudo,kmod,iproute2,procps,pciutils,"
    "gpg,gpg-agent,ca-certificates"
)
DPKG_OPTIONS = ("force-unsafe-io", *(f"path-exclude=/usr/share/{folder}/*" for folder in ("man", "doc", "locale")))
# The base's systemd does not know the "u!" of later packages' users.
OLDER_SYSUSERS = "'--option=DPkg::Options::=--pre-invoke=sed -i s/^u!/u/ /usr/lib/sysusers.d/*.conf'"
DNF_PACKAGES = ("dnf", "dnf-plugins-core", "python3-dnf", "rpm")
PROGRAMS = {
    "/usr/sbin/modprobe": ("kmod", "modprobe"),
    "/usr/sbin/rmmod": ("kmod", "rmmod"),
    "/usr/sbin/lsmod": ("kmod", "lsmod"),
    "/usr/bin/lsmod": ("kmod", "lsmod"),
    "/usr/sbin/update-initramfs": ("modprobe_config", "update_initramfs"),
    "/usr/bin/dracut": ("modprobe_config", "dracut"),
    f"{TOOLS}/bin/coldplug": ("kmod", "coldplug"),
    f"{TOOLS}/bin/mirror": ("mirror", "main"),
    f"{TOOLS}/bin/fault": ("faults", "main"),
    f"{TOOLS}/bin/hold-dpkg-lock": ("faults", "hold_dpkg_lock"),
    f"{TOOLS}/bin/load-unpackaged": ("unpackaged", "load_at_boot"),
    **{f"{TOOLS}/bin/log-{hook}": ("write_log", hook) for hook in ("apt", "dpkg", "rpm", "systemctl")},
    **{
        f"{TOOLS}/bin/{function.replace('_', '-')}": ("daemons", function)
        for function in ("holder", "fabric_manager", "stopped", "adopt", "follow_clients")
    },
}
MASKED = (
    "console-getty.service getty.target getty-static.service systemd-modules-load.service "
    "modprobe@.service kmod-static-nodes.service e2scrub_reap.service systemd-journal-flush.service "
    "apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer "
    "unattended-upgrades.service dnf-makecache.timer dev-hugepages.mount sys-fs-fuse-connections.mount"
)


def base() -> Path:
    def build(root: Path) -> None:
        options = ["--mode=root", "--variant=apt", f"--include={BASE_PACKAGES}"]
        options += [f"--dpkgopt={option}" for option in DPKG_OPTIONS]
        # In a mount namespace of its own, an interrupted build leaves no mounts behind.
        run("unshare", "--mount", "mmdebstrap", *options, SUITE, root, _debian_source())
        emptied = ("/etc/apt/sources.list", "/etc/resolv.conf", "/etc/machine-id")
        write_tree(root, {"/etc/hosts": "127.0.0.1 localhost\n", **dict.fromkeys(emptied, "")})

    return cached("base", (SUITE, BASE_PACKAGES, DPKG_OPTIONS), build)


def with_packages(layers: list[Path], packages: tuple[str, ...]) -> list[Path]:
    """Add a layer with real Debian packages. NAME/SUITE takes one from a later release, with what it needs."""
    suites = sorted({package.partition("/")[2] for package in packages} - {""})

    def build(upper: Path) -> None:
        arguments = (*packages, *[OLDER_SYSUSERS] * bool(suites))
        sources = "\n".join(map(_debian_source, (SUITE, *suites)))
        script = (
            f"echo '{sources}' >/etc/apt/sources.list\n"
            f"apt-get update --error-on=any\napt-get install --yes --no-install-recommends {' '.join(arguments)}\n"
            ": >/etc/apt/sources.list\napt-get clean\nrm -rf /var/lib/apt/lists/*\n"
        )
        run_in_layer(layers, upper, script, {Path(file): file for file in ("/etc/resolv.conf", "/etc/hosts")})

    return [*layers, cached(packages[0].partition("/")[0], (_names(layers), packages), build)] if packages else layers


def boot_loader() -> Path:
    """Only files, and no package, so that the layers of real packages need not rest on it."""

    def download(upper: Path) -> None:
        sources = "\n".join(map(_debian_source, (SUITE, grub.SCRIPTS_SUITE)))
        script = f"echo '{sources}' >/etc/apt/sources.list\napt-get update --error-on=any\n"
        script += f"{grub.download_script(SUITE)}rm -rf /var/lib/apt/lists/*\n"
        run_in_layer([base()], upper, script, {Path(file): file for file in ("/etc/resolv.conf", "/etc/hosts")})

    packages = cached("grub-packages", (base().name, grub.download_script(SUITE)), download)
    files = grub.tool_files(packages / "grub", SUITE)
    return cached("grub", files, lambda root: write_tree(root, files))


def tools() -> Path:
    """The stand-in programs and the units that show the hardware."""

    def build(root: Path) -> None:
        shutil.copytree(FILES / "guest", root, dirs_exist_ok=True)
        write_tree(root, _tool_files())
        for folder in (CODE, REPOSITORIES, MACHINE, SHARED, f"{TOOLS}/real"):
            (root / folder.lstrip("/")).mkdir(parents=True)
        shutil.copy(base() / "usr/bin/systemctl", f"{root}{TOOLS}/real/systemctl")
        run("gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", f"{root}{TOOLS}/uname.so", FILES / "uname.c")

    return cached("tools", (base().name, digest(FILES.rglob("*")), _tool_files()), build)


def code() -> Path:
    """A copy of the simulator for hosts to import, so that an edit does not reach those that are running."""
    package = GUEST.parents[1]
    files = [file for file in package.rglob("*") if file.is_file() and "__pycache__" not in file.parts]
    # Without host/__init__.py, a host imports its programs and none of what starts it.
    sources = [file for file in files if GUEST.parent not in file.parents or GUEST in file.parents]

    def build(root: Path) -> None:
        write_tree(root / "gpusim", {str(file.relative_to(package)): file.read_bytes() for file in sources})
        compileall.compile_dir(root, ddir=CODE, quiet=2)

    return cached("code", digest(sources), build)


def run_in_layer(layers: list[Path], upper: Path, script: str, binds: dict[Path, str], *namespaces: str) -> None:
    with tempfile.TemporaryDirectory(dir=upper.parent) as scratch:
        unshare = ("unshare", "--mount", "--pid", "--fork", "--kill-child", *namespaces)
        mounts = [f"{source}={target}" for source, target in binds.items()]
        run(*unshare, "sh", FILES / "in-layer.sh", lower_dirs(layers), upper, scratch, *mounts, stdin=script)


def lower_dirs(layers: list[Path]) -> str:
    return ":".join(map(str, reversed(layers)))


def _names(layers: list[Path]) -> list[str]:
    return [layer.name for layer in layers]


def _tool_files() -> Files:
    files: Files = {path: launcher(*entry) for path, entry in PROGRAMS.items()}
    files |= {f"/etc/systemd/system/{unit}": Link("/dev/null") for unit in MASKED.split()}
    for target, unit in (("sysinit", "gpusim-hardware.service"), ("sockets", "gpusim-mirror.socket")):
        files[f"/usr/lib/systemd/system/{target}.target.wants/{unit}"] = Link(f"../{unit}")
    files["/etc/ld.so.preload"] = f"{TOOLS}/uname.so\n"
    files["/etc/gpusim-host"] = "This is a simulated host.\n"
    files["/etc/apt/apt.conf.d/70debconf"] = ""  # it would warn, at every install, that apt-utils is missing
    return files


def _debian_source(suite: str = SUITE) -> str:
    targets = run("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
    mirror = next((line.split()[1] for line in targets.splitlines() if line.split()[0] == SUITE), None)
    if mirror is None:
        raise SimulatorError(f"booted hosts are built from Debian 12, so this machine's apt needs a source of {SUITE}")
    return f"deb {mirror} {suite} main"

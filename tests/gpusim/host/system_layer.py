"""The layer that makes Debian pose as the host's system, with its kernel and driver installed by apt or dnf."""

import shlex
from pathlib import Path

from gpusim.host import grub, images
from gpusim.host.cache import cached, digest
from gpusim.host.guest.paths import CODE, MIRROR, REPOSITORIES, TOOLS
from gpusim.host.packages import archive_rpm, nvidia_rpm, signing
from gpusim.host.packages.archive_apt import ORDINARY_VERSIONS, metapackage_flavour
from gpusim.host.packages.model import TOOLKIT_VERSIONS, Release
from gpusim.host.packages.repositories import cuda_path, cuda_repo_file, repositories
from gpusim.host.recipe import Recipe

SERVE_REPOSITORIES = f"""\
ip link set lo up
systemd-socket-activate --listen=127.0.0.1:80 {TOOLS}/bin/mirror 2>/dev/null &
until ss -Hltn | grep -q .; do sleep 0.02; done
"""
SETUP_PIN = "/etc/apt/preferences.d/00-setup"
ARCHIVE_KEYRING = "/usr/share/keyrings/gpusim-archive.asc"


def layers_for(recipe: Recipe) -> list[Path]:
    distro = recipe.distro
    layers = images.with_packages([images.base()], images.DNF_PACKAGES if distro.uses_rpm else ())
    layers = [*images.with_packages(layers, recipe.extra_packages), images.boot_loader(), images.tools()]
    script = SERVE_REPOSITORIES + _identity(recipe) + _write(grub.settings(distro.id, uses_rpm=distro.uses_rpm))
    script += grub.setup_script(distro.id, uses_rpm=distro.uses_rpm)
    script += _dnf(recipe) if distro.uses_rpm else _apt(recipe)
    if recipe.release and recipe.nvswitches:
        script += "systemctl enable nvidia-fabricmanager\n"
    elif recipe.release and recipe.source == "lambda":
        script += "systemctl disable nvidia-fabricmanager\n"
    binds = {repositories(distro): REPOSITORIES, images.code(): CODE}
    inputs = ([layer.name for layer in layers], repositories(distro).name, digest(images.GUEST.glob("*.py")), script)
    system = cached(f"system-{recipe.os}", inputs, lambda up: images.run_in_layer(layers, up, script, binds, "--net"))
    return [*layers, system]


def _write(files: dict[str, str]) -> str:
    return "".join(
        f"mkdir -p {Path(path).parent}\nprintf %s {shlex.quote(text)} >{path}\n" for path, text in files.items()
    )


def _identity(recipe: Recipe) -> str:
    distro, login = recipe.distro, recipe.login
    fingerprint = (signing.key() / "fingerprint").read_text()
    files = {"/usr/lib/os-release": distro.os_release(), "/usr/share/gpusim/fingerprint": fingerprint}
    if distro.id == "ubuntu":
        files["/etc/lsb-release"] = (
            f"DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE={distro.version}\nDISTRIB_CODENAME={distro.codename}\n"
        )
    if distro.uses_rpm:
        banner = f"{distro.title} release {distro.version}\n"
        files["/etc/system-release"] = banner
        files |= {"/etc/redhat-release": banner} if distro.id == "rocky" else {}
    if login == "root":
        return _write(files)
    files[f"/etc/sudoers.d/{login}"] = f"{login} ALL=(ALL) NOPASSWD:ALL\n"
    return _write(files) + f"useradd --create-home --shell /bin/bash --password '*' {login}\n"


def _apt(recipe: Recipe) -> str:
    distro, kernel, release = recipe.distro, recipe.kernel, recipe.release

    def source(folder: str) -> str:
        return f"deb [signed-by={ARCHIVE_KEYRING}] {MIRROR}/{folder}/ /\n"

    files = {ARCHIVE_KEYRING: (signing.key() / "public.asc").read_text(), "/etc/apt/sources.list": source(distro.id)}
    if recipe.lambda_repository:
        files["/etc/apt/sources.list.d/lambda-repository.list"] = source("lambda")
        files["/etc/apt/preferences.d/lambda-repository"] = "Package: *\nPin: release o=Lambda\nPin-Priority: 1001\n"
    parts = ("image", "headers") if release else ("image",)
    wanted = [f"linux-{part}-{metapackage_flavour(kernel.release)}={kernel.package_version}" for part in parts]
    wanted.append(f"wireless-regdb={ORDINARY_VERSIONS[0]}")
    wanted += [f"gcc-{kernel.compiler}"] if release and kernel.compiler else []
    script = "rm /usr/bin/dracut\n" + _write(files)
    if recipe.nvidia_repository or (release and recipe.source == "nvidia"):
        script += f"dpkg --install {REPOSITORIES}/{cuda_path(distro)}/cuda-keyring_1.1-1_all.deb\n"
    script += f"apt-get update --error-on=any\napt-get install --yes {' '.join(wanted)}\n"
    if release:
        # Ubuntu's and NVIDIA's packages share names, and only the revision tells them apart.
        revision = {"ubuntu": "0ubuntu0", "lambda": "0lambda"}.get(recipe.source, "")
        pins = {"*nvidia*": f"{release.version}-{revision}*"}
        if recipe.source == "nvidia":
            pins = {"*nvidia-container*": f"{TOOLKIT_VERSIONS[0]}-*", "*nvidia* libcuda1": pins["*nvidia*"]}
        text = "".join(f"Package: {names}\nPin: version {pin}\nPin-Priority: 1002\n\n" for names, pin in pins.items())
        script += _write({SETUP_PIN: text})
        script += f"apt-get install --yes {' '.join(_apt_driver(recipe, release))}\nrm {SETUP_PIN}\n"
    if release and recipe.source == "nvidia" and not recipe.nvidia_repository:
        script += "dpkg --purge cuda-keyring\napt-get update\n"
    return script + "apt-get clean\n: >/var/log/apt/history.log\n: >/var/log/dpkg.log\napt-cache gencaches\n"


def _apt_driver(recipe: Recipe, release: Release) -> list[str]:
    branch, tail = release.branch, "-open" if recipe.flavour == "open" else ""
    if recipe.source != "nvidia":
        wanted = [f"nvidia-driver-{branch}-server{tail}"]
        # Lambda installs Fabric Manager with or without switches.
        if recipe.nvswitches or recipe.source == "lambda":
            wanted += [f"nvidia-fabricmanager-{branch}", f"libnvidia-nscq-{branch}"]
        return wanted + (["lambda-stack-cuda"] if recipe.source == "lambda" else [])
    if recipe.distro.id == "debian":
        wanted = ["nvidia-smi" if branch < 550 else "nvidia-driver-cuda", f"nvidia-kernel{tail}-dkms"]
    else:
        wanted = [f"nvidia-driver-{branch}{tail}" if branch < 590 else f"nvidia-driver{tail}"]
    if recipe.nvswitches:
        suffix = f"-{branch}" if branch < 580 else "-direct" if branch >= 620 else ""
        wanted += [f"nvidia-fabricmanager{suffix}", f"libnvidia-nscq{suffix.removesuffix('-direct')}"]
    return [*wanted, "nvidia-container-toolkit"]


def _dnf(recipe: Recipe) -> str:
    distro, kernel, release = recipe.distro, recipe.kernel.package_version, recipe.release
    nvidia_file = f"/etc/yum.repos.d/cuda-{distro.cuda_folder}.repo"
    files = {
        "/etc/dnf/dnf.conf": "[main]\ngpgcheck=1\ninstallonly_limit=3\nbest=True\nskip_if_unavailable=False\n",
        "/etc/dnf/vars/releasever": f"{distro.major}\n",
        "/etc/dnf/plugins/local.conf": "[main]\nenabled=0\n",
        "/etc/dnf/plugins/versionlock.conf": "[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n",
        "/etc/dnf/plugins/versionlock.list": "",
        "/etc/rpm/macros": "%_dbpath /var/lib/rpm\n",
        "/etc/yum.repos.d/baseos.repo": archive_rpm.unsigned_repository("baseos", "baseos"),
    }
    debian_only = "/etc/debian_version /etc/apt /usr/bin/apt* /usr/bin/dpkg* /var/lib/dpkg /usr/sbin/update-initramfs"
    script = f"rm -r {debian_only} /usr/lib/python3/dist-packages/apt*\n" + _write(files)
    wanted = ["system-release", f"{distro.kernel_package}-{kernel}", f"wireless-regdb-{ORDINARY_VERSIONS[0][:-2]}"]
    wanted += [f"{distro.kernel_package}-devel-{kernel}"] if release else []
    wanted += ["gcc-c++"] if release and release.branch == 570 else []
    wanted += [f"{distro.kernel_package}-modules-extra-{kernel}"] if release and distro.id == "amzn" else []
    wanted += ["epel-release"] if distro.id == "rocky" and (release or recipe.nvidia_repository) else []
    script += f"dnf --assumeyes install {' '.join(wanted)}\n"
    if release or recipe.nvidia_repository:
        script += _write({nvidia_file: cuda_repo_file(distro)})
    if release:
        if distro.streams:
            script += (
                f"dnf --assumeyes module enable nvidia-driver:{nvidia_rpm.stream(release.branch, recipe.flavour)}\n"
            )
        names = ("nvidia-driver-cuda", nvidia_rpm.MODULE_PACKAGES[recipe.flavour])
        wanted = [f"{name}-3:{release.version}" for name in names]
        wanted += nvidia_rpm.fabric_packages(release) if recipe.nvswitches else []
        script += f"dnf --assumeyes install {' '.join(wanted)} nvidia-container-toolkit-{TOOLKIT_VERSIONS[0]}\n"
        script += "" if recipe.nvidia_repository else f"rm {nvidia_file}\n"
    return script

"""The base repositories of Rocky Linux and Amazon Linux, and EPEL, where Rocky gets dkms."""

from collections.abc import Iterator

from gpusim.host.distros import Distro
from gpusim.host.guest.paths import MIRROR, TOOLS
from gpusim.host.packages import payloads, rdma
from gpusim.host.packages.archive_apt import ORDINARY_VERSIONS
from gpusim.host.packages.model import Package, Payload

LOG_TRIGGERS = f"""\
%transfiletriggerin {{name}} -- /usr/share/gpusim-packages
{TOOLS}/bin/log-rpm install
%transfiletriggerun {{name}} -- /usr/share/gpusim-packages
{TOOLS}/bin/log-rpm remove
"""


def base(distro: Distro) -> Iterator[Package]:
    dist, stem = distro.rpm_dist, distro.kernel_package
    provides = ["/bin/sh", f"system-release(releasever) = {distro.major}"]
    yield Package("system-release", f"{distro.version}-1.{dist}", provides=provides, rpm_sections=LOG_TRIGGERS)
    for kernel in distro.kernels["generic"]:
        release, version = kernel.release, kernel.package_version
        image = payloads.kernel_image(release, f"kernel-install add {release} || exit $?")
        image += Payload(before_removal=f"kernel-install remove {release}\n")
        several = ["installonlypkg(kernel)"]
        if distro.id == "rocky":
            yield Package("kernel-core", version, [], image, provides=several)
            yield Package("kernel", version, [f"kernel-core = {version}"], provides=several)
            if dist != "el8":
                both = [f"kernel-core = {version}", f"kernel-devel = {version}"]
                yield Package("kernel-devel-matched", version, both)
        else:
            yield Package(stem, version, [], image, provides=several)
        names = [*several, f"kernel-devel = {version}", f"kernel-devel-uname-r = {release}"]
        yield Package(f"{stem}-devel", version, [], payloads.kernel_headers(release, "kernels/"), provides=names)
        yield Package(f"{stem}-headers", version)
        extra = Payload({f"/usr/lib/modules/{release}/modules.extra": ""})
        yield Package(f"{stem}-modules-extra", version, [], extra, provides=several)
        if distro.id == "amzn":
            yield Package(f"{stem}-modules-extra-common", version)
    yield Package("gcc-c++", f"1.0-1.{dist}", [], payloads.compiler("g++", 11))
    # Debian's dnf, which the host really runs, has the plugins already.
    yield Package("python3-dnf-plugin-versionlock", f"4.3.0-1.{dist}", provides=["dnf-command(versionlock)"])
    yield from (Package(name, f"1.0-1.{dist}") for name in ("dnf-plugins-core", "gcc", "make", "infiniband-diags"))
    yield from rdma.packages(distro)
    yield from (Package("wireless-regdb", f"{version}.{dist}") for version in ORDINARY_VERSIONS)
    if distro.id == "rocky":
        source = Payload({"/etc/yum.repos.d/epel.repo": unsigned_repository("epel", "epel")})
        yield Package("epel-release", f"{distro.major}-1.{dist}", [], source, any_architecture=True)
    else:
        yield dkms(distro)


def dkms(distro: Distro) -> Package:
    return Package("dkms", f"3.2.1-1.{distro.rpm_dist}", ["kernel-devel"], payloads.dkms(), any_architecture=True)


def unsigned_repository(name: str, folder: str) -> str:
    return f"[{name}]\nname={name}\nbaseurl={MIRROR}/{folder}\nenabled=1\ngpgcheck=0\n"

"""Repositories of a test's own packages, in /srv on a booted host."""

import re
import subprocess

from gpusim.host.packages.deb import write_deb
from gpusim.host.packages.rpm import write_rpms

_ADVISORY = """\
<update from="x" status="final" type="security" version="1"><id>SA-{0}</id><title>x</title><pkglist><collection>
<package name="{0}" version="2" release="1" epoch="0" arch="x86_64"><filename>x</filename></package>
</collection></pkglist></update>
"""


def apt_suite(host, suite, packages, *, phases=None, is_listed=True):
    """`phases` has the Phased-Update-Percentage of packages, by name."""
    (folder := host.shared / "code" / suite).mkdir()
    for package in packages:
        write_deb(package, folder, "amd64")
    index = subprocess.check_output(["apt-ftparchive", "packages", "."], cwd=folder, text=True)
    for name, percent in (phases or {}).items():
        index = re.sub(f"^Package: {name}\n", rf"\g<0>Phased-Update-Percentage: {percent}\n", index, flags=re.M)
    (folder / "Packages").write_text(index)
    release = ["apt-ftparchive", f"-oAPT::FTPArchive::Release::Suite={suite}", "release", "."]
    (folder / "Release").write_bytes(subprocess.check_output(release, cwd=folder))
    listing = f"echo 'deb [trusted=yes] file:/srv/{suite} ./' >>/etc/apt/sources.list" if is_listed else ":"
    host.sh(f"cp -r {host.code}/{suite} /srv; {listing}")


def rpm_repository(host, name, packages, *, fixes=(), is_listed=True):
    """Version 2-1 of each package in `fixes` gets a security advisory."""
    (folder := host.shared / "code" / name).mkdir()
    write_rpms(packages, folder)
    subprocess.run(["createrepo_c", "-q", "."], cwd=folder, check=True)
    if fixes:
        (folder / "updateinfo.xml").write_text(f"<updates>{''.join(map(_ADVISORY.format, fixes))}</updates>")
        subprocess.run(["modifyrepo_c", "updateinfo.xml", "repodata"], cwd=folder, check=True)
    host.sh(f"cp -r {host.code}/{name} /srv")
    if is_listed:
        list_rpm_repository(host, name, name)


def list_rpm_repository(host, name, folder):
    host.sh(
        rf"printf '[{name}]\nname={name}\nbaseurl=file:///srv/{folder}\ngpgcheck=0\n' >/etc/yum.repos.d/{name}.repo"
    )

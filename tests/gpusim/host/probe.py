"""Whether this machine can boot hosts."""

import os
import shutil
import tempfile

from gpusim.errors import SimulatorError
from gpusim.host import cgroups
from gpusim.host.commands import SYSTEM_PATH, run

# The Debian package that has each program.
PACKAGES = {
    **{name: name for name in ("mmdebstrap", "gcc")},
    **dict.fromkeys(("nsenter", "unshare", "setsid"), "util-linux"),
    **dict.fromkeys(("ssh", "ssh-keygen"), "openssh-client"),
    "systemd-nspawn": "systemd-container",
    "ip": "iproute2",
    "gpg": "gnupg",
    "apt-ftparchive": "apt-utils",
    "rpmbuild": "rpm",
    "createrepo_c": "createrepo-c",
}
TRIAL = """\
mount -t tmpfs tmpfs "$1"
cd "$1"
mkdir lower upper work root
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root
mount -t proc proc root
mknod null c 1 3
ip link add near type veth peer name far
"""


def why_unbootable() -> str | None:
    """Return the reason in a few words, or None if hosts can boot."""
    if os.geteuid() != 0:
        return "booting hosts needs root"
    if missing := [name for name in PACKAGES if not shutil.which(name, path=SYSTEM_PATH)]:
        packages = " ".join(sorted({PACKAGES[name] for name in missing}))
        return f"booting hosts needs {', '.join(missing)}; run `apt-get install {packages}`"
    if not (hierarchies := cgroups.hierarchies()) or not all(os.access(top, os.W_OK) for top in hierarchies):
        return "cgroups are not writable, as in an unprivileged container"
    try:
        with tempfile.TemporaryDirectory() as scratch:
            run("unshare", "--mount", "--net", "--pid", "--fork", "sh", "-ec", TRIAL, "sh", scratch)
    except SimulatorError as error:
        return f"namespaces or mounts are refused, as in an unprivileged container ({str(error).splitlines()[-1]})"
    return None

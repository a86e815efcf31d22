"""GRUB's real tools for a host. Only those that look at a disk, and Red Hat's additions, are stand-ins."""

from pathlib import Path

from gpusim.host.packages.model import Files, Link

# GRUB_TOP_LEVEL came with 2.12. Its scripts run on the base, and its programs would need a later C library.
SCRIPTS_SUITE = "trixie"
PACKAGES = ("grub-common", "grub2-common")
PROGRAMS = ("usr/bin/grub-editenv", "usr/bin/grub-script-check")
SCRIPTS = (
    *(f"usr/sbin/{name}" for name in ("grub-mkconfig", "grub-set-default", "grub-reboot", "update-grub")),
    *(f"etc/grub.d/{name}" for name in ("00_header", "10_linux", "40_custom")),
    "usr/share/grub/grub-mkconfig_lib",
)
PROBE = """\
#!/bin/sh
case "$*" in
*=device*) echo /dev/vda1 ;;
*=fs_uuid*) echo 5d0c7f3e-1b6a-4c59-9d27-0f4e8a6b2c11 ;;
*=fs*) echo ext2 ;;
esac
"""
# Ubuntu's patch, which Debian's GRUB lacks: the kernels of the named flavours come before all others.
FLAVOUR_ORDER = """\
for flavour in $(printf '%s\\n' $(. /etc/default/grub; for x in /etc/default/grub.d/*.cfg; do [ ! -e $x ] || . $x; done
  echo $GRUB_FLAVOUR_ORDER) | tac); do
  reverse_sorted_list=$(printf '%s\\n' $reverse_sorted_list | grep -e "-$flavour\\$" || :
    printf '%s\\n' $reverse_sorted_list | grep -v -e "-$flavour\\$" || :)
done
"""
# What Red Hat's 20-grub.install does for a kernel's package.
KERNEL_INSTALL = """\
#!/bin/sh
id=6f1d2c3b4a5e4f708192a3b4c5d6e7f8-$2
if [ "$1" = remove ]; then
    rm -f "/boot/loader/entries/$id.conf" "/boot/initramfs-$2.img"
    exit
fi
. /etc/os-release
. /etc/sysconfig/kernel
mkdir -p /boot/loader/entries
printf '%s\\n' "title $NAME ($2) $VERSION" "version $2" "linux /boot/vmlinuz-$2" \\
    "initrd /boot/initramfs-$2.img \\$tuned_initrd" "options root=/dev/vda1 ro" >"/boot/loader/entries/$id.conf"
[ "$UPDATEDEFAULT" != yes ] || grub2-editenv /boot/grub2/grubenv set "saved_entry=$id"
exec dracut --force --kver "$2"
"""
SETTINGS = "GRUB_DEFAULT={}\nGRUB_TIMEOUT=0\nGRUB_TERMINAL=console\nGRUB_DISTRIBUTOR={}\n"


def download_script(suite: str) -> str:
    """Leaves the packages of both releases unpacked under /grub."""
    return "cd /tmp\n" + "".join(
        f"apt-get download {name}/{each}\nmkdir -p /grub/{each}\ndpkg-deb -x {name}_*.deb /grub/{each}\nrm *.deb\n"
        for each in (suite, SCRIPTS_SUITE)
        for name in PACKAGES
    )


def tool_files(unpacked: Path, suite: str) -> Files:
    files: Files = {f"/{path}": (unpacked / suite / path).read_bytes() for path in PROGRAMS}
    files |= {f"/{path}": (unpacked / SCRIPTS_SUITE / path).read_bytes() for path in SCRIPTS}
    files["/usr/sbin/grub-probe"] = PROBE
    files["/usr/bin/grub-mkrelpath"] = '#!/bin/sh\necho "${1%/}"\n'
    files["/usr/bin/grub-file"] = "#!/bin/sh\nexit 1\n"
    files["/usr/lib/grub/grub-mkconfig_lib"] = Link("../../share/grub/grub-mkconfig_lib")
    return files


def settings(distro_id: str, *, uses_rpm: bool) -> dict[str, str]:
    files = {"/etc/default/grub": SETTINGS.format("saved" if uses_rpm else 0, distro_id.capitalize())}
    if not uses_rpm:
        return files | ({"/tmp/flavour-order": FLAVOUR_ORDER} if distro_id == "ubuntu" else {})
    return files | {
        "/etc/sysconfig/kernel": "UPDATEDEFAULT=yes\n",
        "/etc/grub.d/10_linux": "#!/bin/sh\necho insmod blscfg\necho blscfg\n",
        "/usr/bin/kernel-install": KERNEL_INSTALL,
    }


def setup_script(distro_id: str, *, uses_rpm: bool) -> str:
    """Follows `settings`. An RPM system has the same tools under the name grub2."""
    if not uses_rpm:
        patch = "sed -i '/^reverse_sorted_list=/r /tmp/flavour-order' /etc/grub.d/10_linux\n"
        return "mkdir -p /boot/grub /etc/default/grub.d\ngrub-editenv - create\n" + patch * (distro_id == "ubuntu")
    return (
        "mkdir -p /boot/grub2\nrm /usr/sbin/update-grub\nln -s grub-editenv /usr/bin/grub2-editenv\n"
        "ln -s grub /usr/share/grub2\nfor tool in mkconfig set-default reboot; do\n"
        "  mv /usr/sbin/grub-$tool /usr/sbin/grub2-$tool\n"
        '  sed -i \'s,/boot/grub\\b,/boot/grub2,; s,/grub",/grub2",; s,}" - list,}" /boot/grub2/grubenv list,\' '
        "/usr/sbin/grub2-$tool\n"
        "done\n"
        "grub2-editenv /boot/grub2/grubenv create\ngrub2-mkconfig -o /boot/grub2/grub.cfg\n"
    )

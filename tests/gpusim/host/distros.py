"""The operating systems that a host can pose as. All of them are Debian 12 underneath."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kernel:
    release: str
    package_version: str
    # The major version of the gcc that built it, where that is not the distribution's default.
    compiler: int | None = None


@dataclass(frozen=True)
class Distro:
    id: str
    version: str
    title: str
    cuda_folder: str
    key_file: str
    # For each flavour: the kernel that a host starts with, then the update on offer.
    kernels: dict[str, tuple[Kernel, Kernel]]
    codename: str = ""
    rpm_dist: str = ""
    streams: bool = False
    kernel_package: str = "kernel"
    compiler: int = 13
    # Of NVIDIA's repository.
    first_branch: int = 0

    @property
    def uses_rpm(self) -> bool:
        return bool(self.rpm_dist)

    @property
    def major(self) -> str:
        return self.version.split(".")[0]

    def kernels_for(self, flavour: str) -> tuple[Kernel, Kernel]:
        return self.kernels.get(flavour, self.kernels["generic"])

    def os_release(self) -> str:
        fields = {
            "NAME": self.title,
            "PRETTY_NAME": f"{self.title} {self.version}",
            "ID": self.id,
            "ID_LIKE": {"ubuntu": "debian", "rocky": "rhel centos fedora", "amzn": "fedora"}.get(self.id, ""),
            "VERSION": self.version,
            "VERSION_ID": self.version,
            "VERSION_CODENAME": self.codename,
            "UBUNTU_CODENAME": self.codename if self.id == "ubuntu" else "",
            "PLATFORM_ID": f"platform:{self.rpm_dist.replace('amzn', 'al')}" if self.uses_rpm else "",
        }
        return "".join(
            f"{key}={value}\n" if value.isalpha() else f'{key}="{value}"\n' for key, value in fields.items() if value
        )


def _ubuntu_kernels(
    series: str, compiler: int | None = None, **abis: tuple[int, int]
) -> dict[str, tuple[Kernel, Kernel]]:
    def kernel(flavour: str, abi: int) -> Kernel:
        return Kernel(f"{series}-{abi}-{flavour}", f"{series}-{abi}.{abi + 3}", compiler)

    return {flavour: (kernel(flavour, old), kernel(flavour, new)) for flavour, (old, new) in abis.items()}


def _rpm_kernels(old: str, new: str) -> dict[str, tuple[Kernel, Kernel]]:
    return {"generic": (Kernel(f"{old}.x86_64", old), Kernel(f"{new}.x86_64", new))}


DISTROS = {
    "ubuntu": Distro(
        "ubuntu",
        "24.04",
        "Ubuntu",
        "ubuntu2404",
        "3bf863cc.pub",
        _ubuntu_kernels("6.8.0", generic=(90, 101), aws=(1044, 1046), nvidia=(1046, 1048)),
        codename="noble",
    ),
    "ubuntu2204": Distro(
        "ubuntu",
        "22.04",
        "Ubuntu",
        "ubuntu2204",
        "3bf863cc.pub",
        _ubuntu_kernels("5.15.0", generic=(94, 160), nvidia=(1080, 1088))
        | _ubuntu_kernels("6.8.0", 12, aws=(1044, 1046)),
        codename="jammy",
        compiler=11,
    ),
    "ubuntu2604": Distro(
        "ubuntu",
        "26.04",
        "Ubuntu",
        "ubuntu2604",
        "60DF8A40.pub",
        _ubuntu_kernels("7.0.0", generic=(30, 42), aws=(1008, 1010), nvidia=(1008, 1010)),
        codename="resolute",
        compiler=15,
        first_branch=595,
    ),
    "debian": Distro(
        "debian",
        "12",
        "Debian GNU/Linux",
        "debian12",
        "3bf863cc.pub",
        {"generic": (Kernel("6.1.0-39-amd64", "6.1.148-1"), Kernel("6.1.0-40-amd64", "6.1.153-1"))},
        codename="bookworm",
        compiler=12,
    ),
    "rocky": Distro(
        "rocky",
        "9.6",
        "Rocky Linux",
        "rhel9",
        "D42D0685.pub",
        _rpm_kernels("5.14.0-570.42.2.el9_6", "5.14.0-570.58.1.el9_6"),
        rpm_dist="el9",
        streams=True,
    ),
    "rocky8": Distro(
        "rocky",
        "8.10",
        "Rocky Linux",
        "rhel8",
        "D42D0685.pub",
        _rpm_kernels("4.18.0-553.72.1.el8_10", "4.18.0-553.79.1.el8_10"),
        rpm_dist="el8",
        streams=True,
    ),
    "rocky10": Distro(
        "rocky",
        "10.0",
        "Rocky Linux",
        "rhel10",
        "CDF6BA43.pub",
        _rpm_kernels("6.12.0-55.32.1.el10_0", "6.12.0-55.41.1.el10_0"),
        rpm_dist="el10",
    ),
    "al2023": Distro(
        "amzn",
        "2023",
        "Amazon Linux",
        "amzn2023",
        "D42D0685.pub",
        _rpm_kernels("6.12.40-63.114.amzn2023", "6.12.46-66.121.amzn2023"),
        rpm_dist="amzn2023",
        streams=True,
        kernel_package="kernel6.12",
    ),
}

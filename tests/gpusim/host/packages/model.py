"""A package and a driver release, apart from the package format."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Link:
    target: str


Files = dict[str, str | bytes | Link]


@dataclass(frozen=True)
class Payload:
    """What a package puts on a host. The scripts are shell; `before_removal` also runs for an upgrade."""

    files: Files = field(default_factory=dict)
    after_install: str = ""
    before_removal: str = ""
    after_removal: str = ""

    def __add__(self, other: "Payload") -> "Payload":
        return Payload(
            self.files | other.files,
            self.after_install + other.after_install,
            self.before_removal + other.before_removal,
            self.after_removal + other.after_removal,
        )


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    depends: list[str] = field(default_factory=list)
    payload: Payload = field(default_factory=Payload)
    # Names that only one installed package may have: each is provided, conflicted with and replaced.
    exclusive: list[str] = field(default_factory=list)
    provides: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    recommends: list[str] = field(default_factory=list)
    # Of a package that was split from another. A deb breaks and replaces these, and RPM needs no word of it.
    takes_files_of: list[str] = field(default_factory=list)
    source: str = ""
    maintainer: str = "gpusim <gpusim@localhost>"
    any_architecture: bool = False
    # Further sections of an RPM spec file; {name} stands for the package.
    rpm_sections: str = ""


@dataclass(frozen=True)
class Release:
    version: str
    ubuntu_revision: str = "0ubuntu1"
    has_driver: bool = True
    has_fabric_manager: bool = True

    @property
    def branch(self) -> int:
        return int(self.version.split(".")[0])

    @property
    def flavours(self) -> tuple[str, ...]:
        return ("open",) if self.branch >= 620 else ("open", "proprietary")


NVIDIA_RELEASES = (
    Release("525.60.13"),
    Release("525.85.12"),
    # Branch 530 has no version for which both the driver and Fabric Manager exist.
    Release("530.30.02", has_driver=False),
    Release("530.41.03", has_fabric_manager=False),
    Release("535.104.12"),
    Release("570.172.08"),
    Release("580.105.08"),
    Release("580.178.04", "1ubuntu1"),
    Release("595.91.07", "1ubuntu1"),
    Release("620.70.06", "1ubuntu1"),
)
FABRIC_MANAGER_DIRECT = "2.0.0.rel106"
TOOLKIT_VERSIONS = ("1.18.0", "1.20.1")


def file_mode(content: bytes) -> int:
    return 0o755 if content.startswith((b"#!", b"\x7fELF")) else 0o644


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content

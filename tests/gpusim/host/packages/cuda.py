"""The CUDA toolkit and NCCL, with a part of the real tree of dependencies. Components depend with >=."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpusim.host.packages.model import Package, Payload


@dataclass(frozen=True)
class Toolkit:
    """Each component has a number of its own."""

    version: str
    nvcc: str
    cudart: str
    cublas: str
    driver: str

    @property
    def release(self) -> str:
        return self.version.rpartition(".")[0]


TOOLKITS = (
    Toolkit("12.8.1", "12.8.93", "12.8.90", "12.8.4.1", "570.124.06"),
    Toolkit("12.9.1", "12.9.86", "12.9.79", "12.9.1.4", "575.57.08"),
    Toolkit("13.0.1", "13.0.88", "13.0.88", "13.0.2.14", "580.82.07"),
    Toolkit("13.0.2", "13.0.88", "13.0.96", "13.1.0.3", "580.95.05"),
    Toolkit("13.5.0", "13.5.37", "13.5.37", "13.9.0.4", "620.70.06"),
)
# Not every NCCL is built for every CUDA.
NCCL_BUILDS = (
    *("2.26.2-1+cuda12.8", "2.27.7-1+cuda13.0", "2.28.3-1+cuda12.9", "2.28.3-1+cuda13.0"),
    *("2.28.9-1+cuda13.0", "2.32.6-1+cuda13.5"),
)


def packages(*, uses_rpm: bool) -> Iterator[Package]:
    found = {(each.name, each.version): each for toolkit in TOOLKITS for each in _toolkit(toolkit, uses_rpm)}
    for version in NCCL_BUILDS:
        library, headers = ("libnccl", "libnccl-devel") if uses_rpm else ("libnccl2", "libnccl-dev")
        found[library, version] = Package(library, version)
        header = Payload({"/usr/include/nccl.h": f"/* {version} */\n"})
        found[headers, version] = Package(headers, version, [f"{library} (= {version})"], header)
    return (as_rpm(each) if uses_rpm else each for each in found.values())


def as_rpm(package: Package) -> Package:
    def spelled(relations: list[str]) -> list[str]:
        return [each.replace("(", "").replace(")", "") for each in relations]

    return replace(package, depends=spelled(package.depends), recommends=spelled(package.recommends))


def _toolkit(toolkit: Toolkit, uses_rpm: bool) -> Iterator[Package]:
    release, major = toolkit.release, toolkit.release.partition(".")[0]
    suffix, folder, dev = release.replace(".", "-"), f"/usr/local/cuda-{release}", "devel" if uses_rpm else "dev"

    def part(stem: str, version: str, *depends: str, payload: Payload | None = None) -> Package:
        return Package(f"{stem}-{suffix}", f"{version}-1", list(depends), payload or Payload())

    def least(stem: str, version: str = toolkit.version) -> str:
        return f"{stem}-{suffix} (>= {version})"

    common = [f"cuda-toolkit{middle}-config-common" for middle in ("", f"-{major}", f"-{suffix}")]
    for name, payload in zip(common, (Payload(), Payload(), _alternatives(release)), strict=True):
        yield Package(name, f"{toolkit.cudart}-1", [], payload, any_architecture=True)
    said = f"nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release {release}, V{toolkit.nvcc}"
    nvcc = Payload({f"{folder}/bin/nvcc": f"#!/bin/sh\necho '{said}'\n"})
    yield part("cuda-cudart", toolkit.cudart, *common)
    yield part(f"cuda-cudart-{dev}", toolkit.cudart, least("cuda-cudart", toolkit.cudart))
    compiler = "gcc-c++" if uses_rpm else "build-essential"
    yield part("cuda-nvcc", toolkit.nvcc, f"cuda-cudart-{dev}-{suffix}", compiler, payload=nvcc)
    yield part("libcublas", toolkit.cublas, *common)
    yield part("cuda-compiler", toolkit.version, least("cuda-nvcc", toolkit.nvcc))
    libraries = least("cuda-cudart", toolkit.cudart), least("libcublas", toolkit.cublas)
    yield part("cuda-libraries", toolkit.version, *libraries)
    yield part("cuda-toolkit", toolkit.version, least("cuda-compiler"), least("cuda-libraries"))
    yield part("cuda-compat", toolkit.driver)
    # These two bring a driver.
    yield part("cuda-runtime", toolkit.version, least("cuda-libraries"), f"nvidia-open (>= {toolkit.driver})")
    yield part("cuda", toolkit.version, least("cuda-runtime"), least("cuda-toolkit"))
    for name, below in (("cuda", "cuda"), ("cuda-toolkit", "cuda-toolkit"), (f"cuda-toolkit-{major}", "cuda-toolkit")):
        yield Package(name, f"{toolkit.version}-1", [least(below)])


def _alternatives(release: str) -> Payload:
    """The newest has the highest priority, so any component of a newer toolkit takes the link."""
    folder, names = f"/usr/local/cuda-{release}", ("cuda", f"cuda-{release.partition('.')[0]}")
    install = "update-alternatives --install /usr/local/{0} {0} {1} {2}\n"
    return Payload(
        {f"{folder}/README": ""},
        after_install="".join(install.format(name, folder, release.replace(".", "")) for name in names),
        after_removal="".join(f"update-alternatives --remove {name} {folder}\n" for name in names),
    )

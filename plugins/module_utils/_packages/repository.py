"""NVIDIA's repository or a mirror of it, with a key that has been checked against its fingerprint."""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace

from .._host.model.errors import Refused
from .._host.model.gpu import listed
from .._host.model.system import Distribution
from . import openpgp
from .model import RepositoryAccess, Url

# Every copy of the repository that keeps NVIDIA's layout has this in its address.
LAYOUT = "/compute/cuda/repos/"
_BASE = f"https://developer.download.nvidia.com{LAYOUT}"
_ARCHITECTURES = {"x86_64": "x86_64", "aarch64": "sbsa"}
# NVIDIA's keys by their file name. Any of them is trusted for any distribution.
_KEYS = {
    "3bf863cc.pub": "EB693B3035CD5710E231E123A4B469963BF863CC",
    "D42D0685.pub": "610C7B14E068A878070DA4E99CD0A493D42D0685",
    "CDF6BA43.pub": "327FC5D76A76DC2099AEF71F7ABC4241CDF6BA43",
    "60DF8A40.pub": "14BAFBC7562AD710CA04E69905FBB6DA60DF8A40",
    "8793F200.pub": "02182E60104FCDC26EAE1B8597A5D4CB8793F200",
}
_KEY_FILES = {
    **dict.fromkeys(("ubuntu2204", "ubuntu2404", "debian12"), "3bf863cc.pub"),
    **dict.fromkeys(("rhel8", "rhel9", "amzn2023"), "D42D0685.pub"),
    "rhel10": "CDF6BA43.pub",
    "ubuntu2604": "60DF8A40.pub",
    "debian13": "8793F200.pub",
}
_MAX_KEY_BYTES = 1 << 20


@dataclass(frozen=True)
class Repository:
    url: Url
    # OpenPGP packets.
    key: bytes

    @property
    def is_official(self) -> bool:
        return self.url.public.startswith(_BASE)


def locate(distribution: Distribution, access: RepositoryAccess) -> Url:
    """The folder for this distribution and architecture. A mirror's address may be that, or the folder above both."""
    mirror = access.repository_url
    if mirror and not mirror.public.endswith("/repos"):
        return mirror
    architecture = _ARCHITECTURES.get(distribution.architecture)
    if distribution.folder not in _KEY_FILES or architecture is None:
        raise Refused(
            f"NVIDIA's repository is not known for {distribution.name} on {distribution.architecture}. "
            "Add it to the host, or set gpu_driver_repository_url and gpu_driver_repository_key_url."
        )
    base = mirror or Url(_BASE.rstrip("/"))
    return replace(base, public=f"{base.public}/{distribution.folder}/{architecture}")


def fetch_repository(distribution: Distribution, access: RepositoryAccess) -> Repository:
    import http.client  # It brings ssl, which is slow to load and which few runs need.

    url = locate(distribution, access)
    usual = _KEY_FILES.get(distribution.folder or "", "")
    files = sorted(_KEYS, key=lambda name: name != usual)
    places = (
        [access.repository_key_url]
        if access.repository_key_url
        else [replace(url, public=f"{url}/{name}") for name in files]
    )
    failures = []
    for place in places:
        try:
            return Repository(url, _verified(_download(place, access.proxy), place, access))
        except (OSError, http.client.HTTPException) as error:
            failures.append(f"{place}: {getattr(error, 'reason', None) or error}")
            if getattr(error, "code", None) != http.HTTPStatus.NOT_FOUND:
                break
    raise Refused(
        f"The host does not have the driver's repository, and cannot fetch its key ({failures[0]}). "
        "For a host with no route there, set gpu_driver_proxy or gpu_driver_repository_url."
    )


def _download(url: Url, proxy: Url | None) -> bytes:
    import urllib.request

    proxies = {"http": proxy.whole, "https": proxy.whole} if proxy else None
    request = urllib.request.Request(url.public)
    if url.user is not None:
        token = base64.b64encode(f"{url.user}:{url.password or ''}".encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    with urllib.request.build_opener(urllib.request.ProxyHandler(proxies)).open(request, timeout=30) as response:
        return bytes(response.read(_MAX_KEY_BYTES))


def _verified(file: bytes, place: Url, access: RepositoryAccess) -> bytes:
    trusted = [access.repository_key_fingerprint] if access.repository_key_fingerprint else list(_KEYS.values())
    try:
        packets = openpgp.dearmor(file)
        found = openpgp.fingerprints(packets)
    except ValueError:
        found = []
    if not found:
        raise Refused(f"{place} is not an OpenPGP public key. Name the key's file in gpu_driver_repository_key_url.")
    if strangers := [fingerprint for fingerprint in found if fingerprint not in trusted]:
        expected = access.repository_key_fingerprint or "one of NVIDIA's"
        raise Refused(
            f"The key at {place} has the fingerprint {listed(strangers)}, which is not {expected}. If the mirror signs "
            "with a key of its own, check it, and set gpu_driver_repository_key_fingerprint."
        )
    return packets

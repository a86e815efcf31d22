"""Setting the repository up: only where it is missing, only with the right key, and without leaking a password."""

import json

import pytest
from support.driver_hosts import mirror_of, summaries
from support.mirror_gate import PASSWORD, start_gate
from support.sweeps import further

pytestmark = pytest.mark.booted


def files_with(host, text):
    return host.run("grep", "-rl", text, "/etc", "/var/log", "/var/tmp", "/var/lib/apt", "/var/lib/dnf").stdout.split()


@pytest.mark.parametrize("os", ["ubuntu", further("rocky")])
def test_a_missing_repository_is_added_only_with_the_expected_key(boot, os):
    host = boot(f"aws-g4dn,driver=none,repo=missing,os={os}")
    mirror, files = mirror_of(host), host.fingerprint_of_files()
    message = host.unmet("refused", version="580", repository_url=mirror["repository_url"])
    assert f"has the fingerprint {mirror['repository_key_fingerprint']}, which is not one of NVIDIA's" in message
    assert "Versions on offer for this host: 525.60.13," in host.unmet("refused", version="581", **mirror)
    # Rocky gets dkms from EPEL, so nothing can be simulated before that is added.
    assert host.driver(version="580", check=True, **mirror)["provisional"] is (os == "rocky")
    assert host.fingerprint_of_files() ^ files == set()

    host.driver(version="580", **mirror)

    assert host.loaded() == "580.178.04"
    host.sh("dnf -y install nvidia-container-toolkit" if host.uses_rpm else "apt-get update --error-on=any")
    later = host.driver(version="595", allow_reload=True, **mirror)
    assert not any(summary.startswith("repository") for summary in summaries(later))


@pytest.mark.exhaustive
def test_a_users_folder_of_packages_does_not_stand_in_the_way(boot):
    host = boot("aws-g4dn,driver=580.105.08")
    host.sh(
        "mkdir /srv/debs; printf 'Package: own\\nVersion: 1\\nArchitecture: all\\n' >/srv/debs/Packages; "
        "chown -R ubuntu /srv/debs; echo 'deb [trusted=yes] file:/srv/debs ./' >/etc/apt/sources.list.d/own.list; "
        "apt-get update; test -L /var/lib/apt/lists/_srv_debs_._Packages"
    )
    plan = host.module("plan_info", driver_version="580.178.04", allow_reboot=True)
    assert plan["status"] == "would_change", plan["msg"]


@pytest.mark.exhaustive
def test_a_repository_that_the_host_has_is_not_added_again(boot):
    host = boot("aws-g4dn,driver=none")
    host.sh("rm /var/lib/apt/lists/*_*")
    host.driver(version="580", **mirror_of(host))
    assert host.sh("ls /etc/apt/sources.list.d") == "cuda-ubuntu2404-x86_64.list"


@pytest.mark.parametrize(
    ("os", "secret_file"),
    [
        ("ubuntu", "/etc/apt/auth.conf.d/gpufleet-nvidia.conf"),
        further("al2023", "/etc/yum.repos.d/gpufleet-nvidia.repo"),
    ],
)
def test_a_mirrors_password_is_kept_in_one_private_file(boot, os, secret_file):
    host = boot(f"aws-g4dn,driver=none,repo=missing,os={os}")
    start_gate(host)
    mirror = mirror_of(host) | {"repository_url": "http://fleet:wrong@127.0.0.1:8080/compute/cuda/repos"}
    message = host.unmet("refused", version="580", **mirror)
    assert "http://127.0.0.1:8080/compute/cuda/repos/" in message
    assert "Unauthorized" in message
    assert "wrong" not in message

    mirror["repository_url"] = mirror["repository_url"].replace("wrong", PASSWORD)
    result = host.driver(version="580", **mirror)

    assert "s3cret" not in json.dumps(result)
    assert (files_with(host, "s3cret"), host.sh(f"stat -c %a {secret_file}")) == ([secret_file], "600")
    host.driver(version="595", allow_reload=True)
    assert host.loaded() == "595.91.07"


@pytest.mark.parametrize("os", ["ubuntu", further("al2023")])
def test_a_proxy_carries_the_key_and_the_packages_and_is_not_stored(boot, os):
    host = boot(f"aws-g4dn,driver=none,repo=missing,os={os}")
    start_gate(host)
    # Nothing listens on this port, so only the proxy leads to the mirror.
    mirror = mirror_of(host) | {"repository_url": "http://127.0.0.1:81/compute/cuda/repos"}
    assert "cannot fetch its key" in host.unmet("refused", version="580", **mirror)

    result = host.driver(version="580", proxy=f"http://fleet:{PASSWORD}@127.0.0.1:8080", **mirror)

    assert host.loaded() == "580.178.04"
    assert "s3cret" not in json.dumps(result)
    assert files_with(host, "s3cret") == []


@pytest.mark.parametrize("os", ["ubuntu", further("rocky")])
def test_a_download_that_fails_changes_nothing(boot, os):
    host = boot(f"aws-g4dn,driver=580.105.08,os={os}")
    host.inject("withdraw", version="620.70.06")
    for file in (host.shared / "repositories").rglob("nvidia-persistenced[_-]595*"):
        file.unlink()
    assert "could not download the packages" in host.unmet("failed", version="595", allow_reload=True)
    assert (host.writes(), host.driver_versions(), host.loaded()) == ([], {"580.105.08"}, "580.105.08")

"""The shipped EC2 inventory, through the real amazon.aws and boto3, against moto on loopback."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.platforms import FAMILIES
from support.commands import clean_environment, list_inventory
from support.cores import PYTHONS, require_python
from support.pythons import CACHE, PROJECT, UV, built_once

pytestmark = pytest.mark.slow

SETTINGS = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    "no_proxy": "127.0.0.1",
}
SUPPORTED = [f"{name}.{next(iter(family.sizes))}" for name, family in FAMILIES["aws"].items() if family.sizes]
OTHERS = ["g4ad.xlarge", "g6f.large", "gr6f.4xlarge", "m5.large"]


@pytest.fixture
def tools():
    python, pins = require_python(PYTHONS["newest"]), PROJECT / "requirements" / "aws" / "inventory.txt"
    folder = CACHE / "aws" / hashlib.sha256(pins.read_bytes() + bytes(python)).hexdigest()[:10]
    with built_once(folder) as needed:
        if needed:
            subprocess.run([UV, "venv", "--quiet", "--no-project", "--python", python, folder], check=True)
            subprocess.run([UV, "pip", "sync", "--quiet", "--python", folder, pins], check=True)
    return folder / "bin"


@pytest.fixture
def moto(tools, tmp_path):
    """The environment that leads boto3 and amazon.aws to the server."""
    with (
        (tmp_path / "moto.log").open("w") as log,
        subprocess.Popen(
            [tools / "python", Path(__file__).with_name("moto_ec2.py"), *SUPPORTED, *OTHERS],
            env=clean_environment(tools) | SETTINGS,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
        ) as server,
    ):
        url = server.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:"), (tmp_path / "moto.log").read_text()
        yield SETTINGS | dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_URL"), url)


def test_running_instances_of_every_supported_family_are_listed_and_no_others(tools, moto):
    hosts, groups = list_inventory("inventories/aws", folder=tools, environment=moto)

    assert sorted(host["instance_type"] for host in hosts.values()) == sorted([*SUPPORTED, "p5.4xlarge"])
    assert groups["aws"] == sorted(hosts)
    (private,) = groups["aws_region_eu_west_1"]
    assert hosts[private]["ansible_host"].startswith("10.9.1.")
    assert private in groups["aws_family_p5"]
    (public,) = groups["aws_type_g4dn_xlarge"]
    assert hosts[public]["ansible_host"] == hosts[public]["public_ip_address"]
    assert hosts[public]["ansible_user"] == "ubuntu"

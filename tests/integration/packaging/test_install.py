"""The collection as it is installed, used from outside the repository."""

import re
import subprocess
import tarfile

import pytest
from support.checkout import copy_repository
from support.commands import output_of, run
from support.cores import core_bin, pinned_environment
from support.modules import PROJECT, Run, facts
from support.sweeps import further

pytestmark = pytest.mark.slow
PLUGIN_FOLDERS = {"module": "modules", "inventory": "inventory"}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = copy_repository(tmp_path_factory.mktemp("repository"))
    git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *command], check=True)
    return folder


@pytest.fixture(scope="module")
def tarball(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    output_of("ansible-galaxy", "collection", "build", "--output-path", folder, cwd=repository)
    (built,) = folder.iterdir()
    return built


def install(source, folder, core):
    """The options that run a command in `folder` with only that installation to be found."""
    places = {"ANSIBLE_COLLECTIONS_PATH": str(folder / "installed"), "ANSIBLE_HOME": str(folder / "home")}
    options = {"cwd": folder, "folder": core_bin(core), "environment": places}
    output_of("ansible-galaxy", "collection", "install", "--offline", source, **options)
    return options


def test_the_tarball_has_what_users_need_and_no_development_files(tarball):
    with tarfile.open(tarball) as archive:
        names = set(archive.getnames())
    assert {"extensions/awx/objects.yml", "inventories/aws/aws_ec2.yml", "meta/requirements.txt", "LICENSE"} <= names
    assert not {"tests", "collections", "scripts", ".git"} & names


@pytest.mark.parametrize(("origin", "core"), [("tarball", "oldest"), ("git", "newest")])
def test_the_main_job_runs_by_its_collection_name(fleet, repository, tarball, tmp_path, origin, core):
    host = fleet.light("a=aws-g4dn")
    options = install(tarball if origin == "tarball" else f"git+file://{repository}", tmp_path, core)
    wanted = '{"gpu_settings": [{"power_limit": 65}]}'
    output = output_of("ansible-playbook", "-i", fleet.inventory, "gpufleet.nvidia.gpu_setup", "-e", wanted, **options)
    assert Run(0, output).statuses == {"a": "changed"}
    noise = re.findall(r"^(?:skipping|included|\[WARNING|\[DEPRECATION).*", output, re.M)
    # No host is to fail, and there is no other to get a result. One file is included, for the report.
    assert sorted(line.split(":")[0] for line in noise) == ["included", *["skipping"] * 2], output
    assert len(output.splitlines()) < 72, output
    assert facts(host)["gpus"][0]["settings"]["power_limit"] == 65


@pytest.mark.parametrize("core", [further("oldest"), "newest"])
def test_ansible_doc_renders_every_plugin_and_role(tarball, tmp_path, core):
    options = install(tarball, tmp_path, core)
    names = {
        kind: [path.stem for path in PROJECT.glob(f"plugins/{folder}/*.py")] for kind, folder in PLUGIN_FOLDERS.items()
    }
    names["role"] = [path.name for path in PROJECT.glob("roles/*") if (path / "tasks").is_dir()]
    filters = output_of("ansible-doc", "-t", "filter", "--list", "gpufleet.nvidia", **options)
    assert "UNDOCUMENTED" not in filters
    names["filter"] = re.findall(r"^gpufleet\.nvidia\.(\w+)", filters, re.M)
    for kind, short in names.items():
        done = run("ansible-doc", "-t", kind, *(f"gpufleet.nvidia.{name}" for name in short), **options)
        # The newest core warns about a collection inside itself.
        complaints = re.findall(r"\[(?:WARNING|ERROR)\](?!.*_protomatter).*", done.stderr)
        assert (done.returncode, complaints) == (0, [])
        assert short
        assert set(re.findall(r"^> .*?gpufleet\.nvidia\.(\w+)", done.stdout.lower(), re.M)) == set(short)


@pytest.mark.exhaustive
def test_galaxys_importer_accepts_the_tarball(tarball, tmp_path):
    programs = pinned_environment("galaxy", PROJECT / "requirements/galaxy/importer.txt", "3.13")
    done = run("python", "-m", "galaxy_importer.main", tarball, folder=programs, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Importer processing completed successfully" in done.stdout
    assert re.findall(r"^(?:ERROR|WARNING).*", done.stdout, re.M) == []

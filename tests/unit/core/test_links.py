"""Root follows no link that another user controls."""

import ast
import grp
import os
import pwd
import stat

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host import store
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError, Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.system.pytorch import unprivileged
from support.data import skip_or_fail
from support.pythons import PROJECT

OTHER, THIRD = 4321, 4322
SECRET = "root's own\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    if os.geteuid():
        skip_or_fail("giving files to another user needs root")
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    for folder in ("vault", "srv/parent"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "vault/file").write_text(SECRET)
    return tmp_path


def link(path, target, owner=0):
    path.symlink_to(target)
    os.lchown(path, owner, owner)


def contents(folder):
    return {path: (path.stat().st_mode, path.is_file() and path.read_text()) for path in (folder, *folder.rglob("*"))}


def make_own_folder(machine, path):
    with machine.own_folder(path):
        pass


USES = {
    "write": lambda machine, path: machine.write(path, "new"),
    "rewrite": lambda machine, path: machine.rewrite(path, "new"),
    "make folders": lambda machine, path: machine.write(f"{path}.d/deeper/file", "new"),
    "own folder": lambda machine, path: make_own_folder(machine, f"{path}.d"),
    "create": lambda machine, path: machine.open(f"{path}.lock", os.O_RDWR | os.O_CREAT),
    "remove": Machine.remove,
    "remove folder": Machine.remove_folder,
    "read": Machine.read_bytes,
    "read for a rewrite": Machine.read_exactly,
    "copy from": lambda machine, path: machine.copy(path, "/copy"),
    "copy to": lambda machine, path: machine.copy("/vault/file", f"{path}.copy"),
    "by path": Machine.sealed,
}
# The folder's owner, group and mode, and the link's owner.
CONTROLLED = {
    "their folder": (OTHER, 0, 0o755, OTHER),
    "root's link in their folder": (OTHER, 0, 0o755, 0),
    "their group's folder": (0, OTHER, 0o775, 0),
    "everybody's folder": (0, 0, 0o777, 0),
    "their link in a sticky folder": (0, 0, 0o1777, OTHER),
    "their sticky folder": (OTHER, 0, 0o1777, 0),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("how", CONTROLLED)
def test_nothing_goes_through_another_users_link(root, use, how):
    owner, group, mode, maker = CONTROLLED[how]
    os.chown(root / "srv/parent", owner, group)
    (root / "srv/parent").chmod(mode)
    link(root / "srv/parent/folder", "../../vault", maker)
    before = contents(root / "vault")
    with pytest.raises((GpufleetError, OSError), match="/srv/parent/folder is a link that another user controls"):
        USES[use](Machine(), "/srv/parent/folder/file")
    assert Machine().read("/srv/parent/folder/file") is None
    assert (contents(root / "vault"), (root / "copy").exists()) == (before, False)


@pytest.mark.parametrize("mode", [0o755, 0o775, 0o1777])
def test_roots_own_links_are_followed(root, mode):
    (root / "srv/parent").chmod(mode)
    link(root / "srv/parent/folder", root / "lib")
    link(root / "lib", "srv/../vault")
    machine = Machine()
    assert machine.read("/srv/parent/folder/file") == SECRET
    machine.write("/srv/parent/folder/new/file", "new")
    machine.remove("/srv/parent/folder/file")
    assert [str(path.relative_to(root)) for path in sorted(root.glob("vault/**/*"))] == ["vault/new", "vault/new/file"]


@pytest.mark.parametrize(
    ("name", "members", "first_group", "is_followed"),
    [("staff", [], 100, True), ("staff", ["user"], 100, False), ("staff", [], 50, False), ("ftp", [], 100, False)],
)
def test_debians_staff_is_another_user_only_with_members(root, monkeypatch, name, members, first_group, is_followed):
    monkeypatch.setattr(grp, "getgrgid", lambda number: grp.struct_group((name, "x", number, members)))
    monkeypatch.setattr(pwd, "getpwall", lambda: [pwd.struct_passwd(("user", "x", OTHER, first_group, "", "/", ""))])
    os.chown(root / "srv/parent", 0, 50)
    (root / "srv/parent").chmod(0o2775)
    link(root / "srv/parent/folder", "../../vault")
    assert Machine().read("/srv/parent/folder/file") == (SECRET if is_followed else None)


def test_roots_link_does_not_vouch_for_the_next_one(root):
    link(root / "lib", "srv/parent/folder")
    link(root / "srv/parent/folder", "../../vault", OTHER)
    assert Machine().why_untrusted("/lib/file") == "/srv/parent/folder is a link that another user controls"


def test_links_in_a_circle_end(root):
    link(root / "circle", "circle")
    with pytest.raises(GpufleetError, match="Too many levels"):
        Machine().write("/circle/file", "new")


def test_a_folder_that_is_swapped_during_a_write_gets_nobody_anywhere(root, monkeypatch):
    (folder := root / "srv/parent/folder").mkdir()
    os.chown(folder.parent, OTHER, OTHER)
    fsync = os.fsync

    def swap(descriptor):
        if not folder.is_symlink():
            folder.rename(folder.with_name("moved"))
            link(folder, "../../vault", OTHER)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", swap)
    Machine().write("/srv/parent/folder/file", "new")
    assert [(root / each / "file").read_text() for each in ("vault", "srv/parent/moved")] == [SECRET, "new"]


@pytest.mark.parametrize("plant", [os.symlink, os.link, lambda _target, path: os.mkfifo(path)])
def test_a_name_in_another_users_folder_lends_neither_content_nor_mode(root, plant):
    os.chown(root / "srv/parent", OTHER, OTHER)
    (root / "vault/file").chmod(0o4755)
    for name in ("file", ".file.new"):
        plant(root / "vault/file", root / "srv/parent" / name)
    machine, before = Machine(), contents(root / "vault")
    assert machine.read("/srv/parent/file") is None
    with pytest.raises(GpufleetError, match="another user controls"):
        machine.rewrite("/srv/parent/file", "new")
    machine.write("/srv/parent/file", "new")
    assert (contents(root / "vault"), (root / "srv/parent/file").lstat().st_mode) == (before, stat.S_IFREG | 0o644)


def test_a_rewrite_keeps_roots_link_and_the_files_attributes(root):
    os.chown(file := root / "vault/file", OTHER, THIRD)
    file.chmod(0o640)
    link(root / "conf", "vault/file")
    Machine().rewrite("/conf", "new")
    status = file.stat()
    assert (file.read_text(), status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (
        "new",
        OTHER,
        THIRD,
        0o640,
    )


def test_removing_a_folder_leaves_what_its_links_lead_to(root):
    link(root / "srv/parent/inside", "../../vault")
    link(root / "cache", "vault")
    for path in ("/srv/parent", "/cache", "/missing/too"):
        Machine().remove_folder(path)
    assert sorted(str(path.relative_to(root)) for path in root.rglob("*")) == ["srv", "vault", "vault/file"]


def test_programs_get_no_folder_that_another_user_can_fill_with_links(root):
    os.chown(root / "srv/parent", OTHER, OTHER)
    with pytest.raises(OSError, match="another user can write to /srv/parent"):
        make_own_folder(Machine(), "/srv/parent")
    for path in ("/srv/parent", "/srv/parent/not/yet"):
        with pytest.raises(Refused, match="another user can change or replace /srv/parent"):
            Machine().sealed(path)
    (root / "vault").chmod(0o1777)
    assert (Machine().sealed("/vault"), Machine().sealed("/srv/not/yet")) == (root / "vault", root / "srv/not/yet")


def test_a_stored_file_behind_such_a_link_is_refused_even_if_there_is_none(root):
    (root / "etc").mkdir()
    link(root / "etc/gpufleet", "../vault", OTHER)
    with pytest.raises(Refused, match="/etc/gpufleet is a link that another user controls"):
        store.load(Machine(), store.STATE)


def test_no_program_is_found_through_such_a_link(root):
    (root / "vault/file").chmod(0o755)
    for folder, owner in (("usr/local/bin", OTHER), ("usr/bin", 0)):
        (root / folder).mkdir(parents=True)
        link(root / folder / "tool", root / "vault/file", owner)
    assert Machine().which("tool") == root / "usr/bin/tool"


def test_a_users_link_does_not_make_their_environment_run_as_somebody_else(root):
    os.chown(root / "srv/parent", OTHER, OTHER)
    os.chown(root / "vault/file", THIRD, THIRD)
    link(root / "srv/parent/bin", "../../vault", OTHER)
    assert [unprivileged(root / path)["user"] for path in ("srv/parent/bin/file", "vault/file")] == [OTHER, THIRD]


# What opens or changes a file by its path, and so would follow any link.
FUNCTIONS = {
    *("open", "py_compile.compile", "tempfile.mkdtemp", "tarfile.open", "zipfile.ZipFile"),
    *(f"shutil.{name}" for name in ("copy", "copy2", "copyfile", "copystat", "copytree", "move", "rmtree", "chown")),
    *(f"os.{name}" for name in ("open", "chown", "makedirs", "remove", "replace", "link", "symlink", "utime")),
}
METHODS = {
    "read_text",
    "read_bytes",
    "write_text",
    "write_bytes",
    "mkdir",
    "rmdir",
    "unlink",
    "rename",
    "chmod",
    "touch",
}
THE_RULE = {"_host/core_copy.py", "_host/paths.py", "_host/files.py"}
# These open only /proc and /dev/null.
ONLY_THE_KERNELS = {"_host/machine.py", "_host/holders.py", "_host/worker.py", "_monitor/check.py"}
ONLY_THE_KERNELS |= {"_accept/system/background.py"}
# This writes only in a temporary folder that it has made.
TEMPORARY = {"_host/driver_files.py"}
# These get their paths from `sealed` or `own_folder`.
SEALED = {"_packages/repositories.py", "_resources/driver/system/modules.py"}
SEALED |= {f"_packages/{name}.py" for name in ("apt", "dnf", "manager")}
SEALED |= {"_resources/driver/system/package_cache.py"}


def calls(path):
    return [node for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Call)]


def goes_by_path(call):
    name = ast.unparse(call.func)
    owner, _dot, method = name.rpartition(".")
    if owner.endswith("machine"):
        return False
    return name in FUNCTIONS or method in METHODS or (method == "open" and "path" in owner)


def test_the_core_has_no_other_way_to_a_file():
    core = PROJECT / "plugins/module_utils"
    found = {str(path.relative_to(core)) for path in core.rglob("*.py") if any(map(goes_by_path, calls(path)))}
    assert found == THE_RULE | ONLY_THE_KERNELS | TEMPORARY | SEALED
    unchecked = [
        (name, ast.unparse(call))
        for name in SEALED
        for call in calls(core / name)
        if ast.unparse(call.func).endswith("machine.path") and "'/sys/" not in ast.unparse(call)
    ]
    assert unchecked == []

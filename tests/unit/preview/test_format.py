"""Every later version must read all of a stored snapshot. Never edit the sample; add a folder."""

import inspect
import json
import sys

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.snapshot import taking
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.snapshot.privacy import rewritten
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.recording import Reading
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._preview.files import load_snapshot
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._preview.schema import decoder_of_result
from support.preview import SAMPLE
from support.pythons import PROJECT

CORE = taking.__name__.partition("._engine")[0]


def readings():
    """By their names in a snapshot."""
    folder, found = PROJECT / "plugins/module_utils", {}
    for path in (path for path in folder.rglob("*.py") if "\n@recorded(" in path.read_text()):
        __import__(name := ".".join((CORE, *path.relative_to(folder).with_suffix("").parts)))
        for _name, function in inspect.getmembers(sys.modules[name], inspect.isfunction):
            if isinstance(reading := inspect.getclosurevars(function).nonlocals.get("reading"), Reading):
                found[reading.name] = reading
    return found


def test_all_of_the_sample_is_read_and_written_back_unchanged():
    """A field that got another name would be passed over in silence, and its default be planned from."""
    stored, known = json.loads(SAMPLE.read_text()), readings()
    assert taking._plain(load_snapshot(SAMPLE).host, str) == stored["host"]
    for key, answer in stored["readings"].items():
        assert taking._plain(decoder_of_result(known[key.split()[0]].read)(answer), str) == answer, key


@pytest.mark.parametrize("folder", ["/home", "/dev-home", "/sys.admin", "/run/media", "/dev/shm", "/var/home"])
def test_a_users_folder_is_hidden_however_it_begins(folder):
    text = rewritten(f"Neither {folder}/marigold/env nor /dev/nvidia0 is in /etc.", {}, ())
    assert ("marigold" in text, text.endswith(" nor /dev/nvidia0 is in /etc.")) == (False, True)


def test_no_password_can_be_guessed_from_what_is_left_of_an_address():
    first, second = (rewritten(f"from https://me:{word}@mirror.example/{word}", {}, ()) for word in ("abc", "xyz"))
    assert (first, "mirror" in first) == (second, False)

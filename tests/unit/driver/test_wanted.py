"""The driver's options, as they arrive from YAML, from `-e` and from surveys."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.wanted import (
    DRIVER_OPTIONS,
    ModuleOption,
    parse_driver,
)


def refusal(**options):
    with pytest.raises(Refused) as caught:
        parse_driver(options)
    return str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {},
        dict.fromkeys(DRIVER_OPTIONS),
        dict.fromkeys(DRIVER_OPTIONS, ""),
        {"allow_downgrade": True, "proxy": "http://p"},
    ],
)
def test_nothing_is_asked_by_unset_options_or_by_permissions_alone(options):
    assert parse_driver(options) is None


@pytest.mark.parametrize(
    ("given", "version"),
    [("580.178.04", "580.178.04"), (" 550.120 ", "550.120"), (580, "580"), ("Installed", "installed")],
)
def test_a_version_is_exact_or_a_branch_or_what_is_installed(given, version):
    assert parse_driver({"version": given}).version == version


@pytest.mark.parametrize("number", [535.10, 550.90, 550.120])
def test_a_version_that_yaml_made_a_number_is_refused_with_a_hint_to_quote_it(number):
    assert refusal(version=number).startswith(f"gpu_driver_version is the number {number}: YAML reads")


@pytest.mark.parametrize(
    "given", ["latest", "58", "580.", "580.1", "580.*", True, ["580"], "580\nPin: x", "\u0665\u0668\u0660"]
)
def test_any_other_version_is_refused_with_the_valid_forms(given):
    assert refusal(version=given).endswith('a branch such as "580", or "installed".')


def test_a_package_version_is_told_apart():
    assert refusal(version="3:535.104.12-1.el9").endswith("Leave out the package's revision.")


def test_a_branch_accepts_only_its_own_versions():
    wanted = parse_driver({"version": 580})
    assert [wanted.accepts(each) for each in ("580.65.06", "580.178.04", "595.91.07")] == [True, True, False]


def test_text_from_the_command_line_is_converted():
    wanted = parse_driver(
        {"version": "580", "allow_downgrade": "false", "lock_timeout": "30", "module_options": '{"NVreg_X": true}'}
    )
    assert (wanted.allow_downgrade, wanted.lock_timeout) == (False, 30)
    assert wanted.module_options == (ModuleOption("nvidia", "NVreg_X", "1"),)


def test_a_wrong_choice_names_the_right_ones():
    assert refusal(source="ppa") == "gpu_driver_source is 'ppa'. Use one of: nvidia, ubuntu, lambda, debian."


@pytest.mark.parametrize(
    "options",
    [
        "NVreg_X=1",
        {"NVreg_X": "1\ninstall nvidia /bin/sh"},
        {"NVreg_X": "a b"},
        {"NVreg_X": 1.5},
        {"NVreg_X": None},
        {"NVreg X": 1},
        {"ext4.x": 1},
    ],
)
def test_a_module_option_cannot_add_a_word_or_a_line_to_the_file(options):
    assert refusal(module_options=options).startswith("gpu_driver_module_options ")


def test_an_empty_mapping_of_module_options_is_a_request():
    assert parse_driver({"module_options": {}}).module_options == ()


@pytest.mark.parametrize(
    "url",
    [
        "ftp://u:hunter2@mirror",
        "https://u:hunter2@mirror/a b",
        "https://u:hunter2@mirror/a\ndeb http://x /",
        "https://u:hunter2@mirror:port",
        "https://u:hunter2/x@mirror",
        "https://u:hunter2%0A@mirror",
        "u:hunter2@mirror",
    ],
)
def test_a_bad_url_is_refused_without_repeating_it(url):
    message = refusal(version="580", repository_url=url)
    assert message.startswith("gpu_driver_repository_url ")
    assert "hunter2" not in message


def test_a_url_prints_without_its_credentials():
    wanted = parse_driver({"version": "580", "repository_url": "https://fleet:hunter%402@mirror:8443/repos/"})
    assert (str(wanted.repository_url), wanted.repository_url.password) == ("https://mirror:8443/repos", "hunter@2")
    assert "hunter" not in repr(wanted)


def test_a_fingerprint_may_be_spaced_but_not_short():
    spaced = "eb69 3b30 35cd 5710 e231  e123 a4b4 6996 3bf8 63cc"
    wanted = parse_driver({"version": "580", "repository_key_fingerprint": spaced})
    assert wanted.repository_key_fingerprint == "EB693B3035CD5710E231E123A4B469963BF863CC"
    assert "all 40 hexadecimal digits" in refusal(repository_key_fingerprint="3BF863CC")

"""What an operator sees of a fleet with several faults: in the terminal, and in a real browser."""

import os
import subprocess
from datetime import UTC, datetime

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.outcomes import outcome_of
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.page import render_page
from support.browser import browsing, find_browser
from support.data import skip_or_fail
from support.fleet import FleetFixture
from support.modules import BIN, PROJECT, WIDE, Run, run_playbook
from support.sample_results import sample_rollout

pytestmark = pytest.mark.slow

WIDTHS = (1300, 390)
# Text that is cut off, lies outside the window, or has a box too narrow to be read in.
UNREADABLE = """[...document.querySelectorAll('h1, pre, .checks td:last-child, .fleet td:nth-child(3), .lane, .fault')]
  .filter(each => each.checkVisibility() && each.innerText && !each.closest('.more')).filter(each => {
    const box = each.getBoundingClientRect();
    return box.left < 0 || box.right > innerWidth || box.width < 200 || each.scrollWidth > each.clientWidth + 1;
  }).map(each => each.innerText)"""
FINDINGS = (
    "[...document.querySelectorAll('.checks tbody tr')].map(row => [...row.cells].map(each => each.innerText.trim()))"
)
HOSTS = """Object.fromEntries([...document.querySelectorAll('.fleet > tbody[id]')].map(each => [
  each.rows[0].cells[0].innerText,
  {text: each.rows[0].innerText, bars: Object.fromEntries([...each.querySelectorAll('.gpus p')].map(
    bar => [bar.innerText, getComputedStyle(bar).backgroundColor.match(/\\d+/g).map(Number)]))}]))"""
ORDER = "[...document.querySelectorAll('.fleet > tbody[id] > tr:first-child > th')].map(each => each.innerText)"


@pytest.fixture(scope="module")
def browser():
    with browsing(find_browser() or skip_or_fail("Chromium is not installed")) as running:
        yield running


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    fleet = FleetFixture(tmp_path_factory.mktemp("mixed"), precompiled=True)
    names = ("a-fine", "b-narrow", "c-driver", "d-worn", "e-reset")
    _fine, narrow, driver, worn, reset = fleet.light(*(f"{name}=generic,gpus=a100-40gb*2" for name in names))
    narrow.inject("pcie-width", gpu=1, width=1)
    driver.inject("unloaded")
    worn.inject("sram-threshold", gpu=1)
    reset.inject("ecc-errors", gpu=0)
    yield fleet, run_playbook(fleet, playbook="gpu_audit.yml", gpu_report_dir=str(fleet.folder), gpu_batch_size=3)
    fleet.down()


def assert_readable(browser, page, width):
    assert browser.open(page, width) == [page.as_uri()]
    browser.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert browser.evaluate("[innerWidth, document.documentElement.scrollWidth]") == [width, width]
    assert browser.evaluate(UNREADABLE) == []


def test_trouble_comes_first_and_the_last_lines_say_what_to_run(audited):
    _fleet, run = audited
    assert list(run.table) == ["c-driver", "d-worn", "e-reset", "b-narrow", "a-fine"]
    assert run.table["b-narrow"][1].startswith("GPU 1 has a PCIe link of x1")
    assert all(words in run.table["e-reset"][1] for words in ("gpu_allow_reload", "may still take jobs", "Kernel 6."))
    assert (run.output.count("could not run"), run.output.count("5 hosts: ")) == (1, 1)
    totals, *others = run.output.rpartition("\n\n")[2].splitlines()
    assert (run.rc, totals) == (2, "5 hosts: 3 unhealthy, 2 ok.")
    take_out, reset, _plan = (line for line in others if line.startswith("  ansible-playbook"))
    assert ("gpu_allow" in take_out, "--limit" in take_out) == (False, False)

    # As pasted, and by somebody who has not enabled the callback.
    environment = os.environ | WIDE | {"PATH": f"{BIN}:{os.environ['PATH']}", "ANSIBLE_CALLBACKS_ENABLED": "default"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(["bash", "-c", f"{reset} -e gpu_report_dir="], cwd=PROJECT, env=environment, **pipes)
    repair = Run(done.returncode, done.stdout)
    assert (repair.rc, repair.statuses) == (0, {"e-reset": "changed"})
    last_task = repair.output.rpartition("TASK [")[2].partition("PLAY RECAP")[0]
    assert ("\n1 host: 1 changed.\n" in last_task, " GPU-hours" in last_task) == (True, True), last_task


@pytest.mark.parametrize("width", WIDTHS)
def test_the_page_gives_each_host_its_own_words_and_marks_its_sick_gpu(browser, audited, width):
    assert_readable(browser, audited[0].folder / "report.html", width)
    rows = [(hosts, check, words.split(".")[0]) for _result, hosts, check, words in browser.evaluate(FINDINGS)]
    assert rows == [
        ("c-driver", "driver", "The GPUs cannot be used: the driver is installed, but its module is not loaded"),
        ("d-worn", "sram", "GPU 1 has had more errors in its SRAM than NVIDIA allows"),
        ("e-reset", "ecc", "GPU 0 has had 1 uncorrectable ECC error since the driver last started it"),
        ("b-narrow", "pcie", "GPU 1 has a PCIe link of x1 in place of x16, which another GPU of its kind has"),
    ]
    assert browser.evaluate(ORDER) == ["c-driver", "d-worn", "e-reset", "b-narrow", "a-fine"]
    worn = browser.evaluate(HOSTS)["d-worn"]
    assert {words: red > 3 * green for words, (red, green, _blue) in worn["bars"].items()} == {
        "whole GPU": False,
        "must be replaced": True,
    }
    assert ("It may still take jobs." in worn["text"], "kernel 6." in worn["text"]) == (True, True)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_rollouts_timeline_is_drawn_to_scale(browser, tmp_path, width):
    fleet = {name: outcome_of(each) for name, each in sample_rollout().items()}
    page = tmp_path / "report.html"
    page.write_text(render_page(fleet, title="setup", check_mode=False, created=datetime.now(UTC)), "utf-8")
    assert_readable(browser, page, width)
    shares = browser.evaluate("""[...document.querySelector('.track').children].map(each => {
      const [box, track] = [each, each.parentNode].map(it => it.getBoundingClientRect());
      return [each.className, (box.left - track.left) / track.width, box.width / track.width]})""")
    length = max(each["timeline"]["ended"] for each in fleet.values() if each["timeline"]) - 1_800_000_000
    wanted = [("waiting", 0, 0), ("draining", 0, 180), ("out", 180, 780), ("soaking", 960, 2040)]
    assert shares == [[phase, *(pytest.approx(each / length, abs=0.01) for each in span)] for phase, *span in wanted]
    assert "It cost 8.7 GPU-hours" in browser.evaluate("document.querySelector('.timeline').innerText")

"""Makes docs/report.png from sample data. Needs Chromium or Chrome, which `make setup-tests` installs."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(PROJECT / "collections"), str(PROJECT / "tests")]

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report import commands, files, outcomes  # noqa: E402
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report.next_steps import next_steps  # noqa: E402
from support.browser import browsing, find_browser  # noqa: E402
from support.sample_results import sample_rollout  # noqa: E402


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=9, help="how many hosts the sample has")
    parser.add_argument("--width", type=int, default=1300, help="in pixels")
    parser.add_argument("--height", type=int, default=1715, help="in pixels")
    parser.add_argument("--output", type=Path, default=PROJECT / "docs" / "report.png")
    parser.add_argument("--browser", default=find_browser(), help="a name on PATH, or a path")
    options = parser.parse_args()
    if not options.browser:
        sys.exit("Chromium was not found; name a browser with --browser")
    results = sample_rollout(options.hosts - 1, start=time.time() - 5760)  # It has just ended.
    fleet = {name: outcomes.outcome_of(result) for name, result in results.items()}
    run = commands.Invocation(["gpufleet.nvidia.gpu_setup"], extra=[{"gpu_allow_reboot": True}])
    steps = [commands.command_for(step, run) for step in next_steps(fleet, "setup", check_mode=False)]
    with tempfile.TemporaryDirectory() as folder, browsing(options.browser) as browser:
        for file in files.write_reports(Path(folder), fleet, title="setup", check_mode=False, unmet={}, commands=steps):
            print(f"{file.name}: {file.stat().st_size:,} bytes")
        browser.open(Path(folder, "report.html"), options.width)
        browser.evaluate("document.querySelectorAll('.more details').forEach(each => each.open = false)")
        options.output.write_bytes(browser.screenshot(options.height))
    print(f"{options.output}: {options.output.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()

"""Makes docs/report.png from sample data. Needs Chromium or Chrome."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(PROJECT / "collections"), str(PROJECT / "tests")]

from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._report import files, outcomes  # noqa: E402
from support.sample_results import sample_fleet  # noqa: E402

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_QUIET += ["--disable-component-update", "--disable-sync", "--hide-scrollbars"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=6, help="how many hosts the sample has")
    parser.add_argument("--height", type=int, default=1900, help="in pixels")
    parser.add_argument("--output", type=Path, default=PROJECT / "docs" / "report.png")
    parser.add_argument("--browser", default="chromium", help="a name on PATH, or a path")
    options = parser.parse_args()
    browser = shutil.which(options.browser) or sys.exit(f"{options.browser} was not found; name one with --browser")
    fleet = {name: outcomes.outcome_of(result) for name, result in sample_fleet(options.hosts).items()}
    with tempfile.TemporaryDirectory() as folder:
        written = files.write_reports(Path(folder), fleet, title="setup", check_mode=False, unmet={})
        for file in written:
            print(f"{file.name}: {file.stat().st_size:,} bytes")
        argv = [browser, "--headless", *_QUIET, *["--no-sandbox"] * (os.geteuid() == 0), f"--user-data-dir={folder}/b"]
        argv += [f"--window-size=1300,{options.height}", f"--screenshot={options.output.absolute()}"]
        done = subprocess.run([*argv, Path(folder, "report.html").as_uri()], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    print(f"{options.output}: {options.output.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()

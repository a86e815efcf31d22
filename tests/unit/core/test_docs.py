import re
import subprocess
import sys

import pytest
from support.modules import PROJECT

PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/**/*.md"))]


@pytest.mark.slow
def test_the_reference_is_that_of_the_argument_specs():
    done = subprocess.run([sys.executable, PROJECT / "scripts/reference.py", "--check"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in (*PAGES, PROJECT / "CHANGELOG.md"):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(PROJECT)})" not in PAGES[0].read_text()] == []


def test_the_readmes_plan_is_the_one_that_the_job_page_is_tested_for():
    plan = re.search(r"--check\n(.*?)```", PAGES[0].read_text(), re.S)[1]
    assert " ".join(plan.split()) in " ".join((PROJECT / "docs/jobs/change-driver.md").read_text().split())

"""The HTML page in Chromium. Run `scripts/test browser`. Screenshots and the printed page go to .tools/screenshots/."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

from fleet import POLICY, sandbox

ROOT = Path(__file__).parents[2]
PROGRAM = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/bucketwatch"


def scan(buckets: int, folder: Path) -> Path:
    (folder / "policy.yaml").write_text(json.dumps(POLICY))
    (folder / "sandbox.json").write_text(json.dumps(sandbox(buckets)))
    command = [str(PROGRAM), "scan", "--policy", "policy.yaml", "--sandbox", "sandbox.json", "--format", "html"]
    done = subprocess.run(command, cwd=folder, env={}, capture_output=True, check=False)
    assert done.returncode == 1, done.stderr
    (folder / "report.html").write_bytes(done.stdout)
    return folder / "report.html"


@pytest.fixture(scope="session")
def sixty(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return scan(60, tmp_path_factory.mktemp("sixty"))


@pytest.fixture(scope="session")
def ten_thousand(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return scan(10_000, tmp_path_factory.mktemp("ten-thousand"))


@pytest.fixture(scope="session")
def audit(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An audit needs a deployment, so a Rust test makes this one on a sandbox."""
    page = tmp_path_factory.mktemp("audit") / "audit.html"
    command = ["cargo", "test", "--locked", "--lib", "the_page_has_the_period"]
    subprocess.run(command, cwd=ROOT, env=os.environ | {"BUCKETWATCH_AUDIT_PAGE": str(page)}, check=True)
    return page


@pytest.fixture(scope="session")
def pictures() -> Path:
    folder = ROOT / ".tools/screenshots"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    names = [os.environ.get("CHROMIUM", ""), "chromium", "google-chrome", "chromium-browser"]
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "Chromium is not on the PATH. Install it, or name it in the variable CHROMIUM."
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    # Chromium's sandbox does not start as root. Everyone else keeps it.
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=offline, chromium_sandbox=not is_root)
        yield browser
        browser.close()


@pytest.fixture
def visit(browser: Browser) -> Iterator[Callable[..., Page]]:
    """Opens a report, and fails the test if the page asks for anything else or logs an error."""
    pages: list[Page] = []
    faults: list[str] = []

    def open_page(report: Path, width: int = 1100, height: int = 900, **options: Any) -> Page:
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True, **options)
        pages.append(page)
        page.set_default_timeout(120_000)
        page.on("request", lambda request: faults.extend({request.url} - {report.as_uri()}))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: faults.append(message.text) if message.type == "error" else None)
        page.goto(report.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []

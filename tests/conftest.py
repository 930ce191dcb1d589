"""What tests share: public data, a private cache, the command, and the rule that a skip fails in CI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _cache_of_the_tests():
    """Embeddings are kept between runs, apart from the user's own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVENHAND_CACHE", str(Path(__file__).parents[1] / "build" / "test-cache"))
        yield


@pytest.fixture(scope="session")
def public():
    """The path of a public data set, by its file name."""

    def find(name):
        path = Path(os.environ.get("EVENHAND_DATA", "")) / name
        if not path.is_file():
            pytest.skip(f"{name} is not in the folder that EVENHAND_DATA names")
        return path.resolve()

    return find


@pytest.fixture
def command(tmp_path):
    """Run `evenhand` in a process of its own, in an empty folder."""

    def run(*arguments):
        words = [sys.executable, "-m", "evenhand", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)

    return run

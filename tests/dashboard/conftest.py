"""A real server on loopback, and Chromium to visit it."""

import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

from evenhand.dashboard.autosave import Keeper

expect.set_options(timeout=300_000)  # Some waits span a whole sweep, on a machine that may be busy.
SCORER = """
def score(texts):
    return [0.45 + len(own.split()) / 200 - 0.2 * ("her" in own.lower().split()) for own in texts]
"""


@pytest.fixture(scope="session")
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def no_model(tmp_path_factory):
    """An encoder that the server allows, and that fails to load."""
    return str(tmp_path_factory.mktemp("empty"))


@pytest.fixture(scope="session")
def people():
    """Three jobs, and a feature that mixes the job with the team, so that errors follow the team."""
    rng = np.random.default_rng(0)
    job = rng.integers(3, size=900)
    north = rng.random(900) < np.array([0.85, 0.5, 0.15])[job]
    return pd.DataFrame(
        {
            "team": np.where(north, "north", "south"),
            "label": np.array(["baker", "pilot", "welder"])[job],
            "skill": (job + rng.normal(0, 0.6, 900)).round(2),
            "accent": (north + rng.normal(0, 0.2, 900)).round(2),
        }
    )


@contextmanager
def _served(*flags, cwd=None):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [sys.executable, "-m", "evenhand", "serve", "--port", str(port), "--no-browser", *flags]
    with subprocess.Popen(words, cwd=cwd) as server:
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def address(chromium, tmp_path_factory, no_model):
    """The server is in its shared mode, which is the stricter one."""
    (code := tmp_path_factory.mktemp("elsewhere") / "mine.py").write_text(SCORER)
    (code.parent / "metered.toml").write_text('scorer = "mine.py:score"\nbudget = 300')
    scorers = "--scorer", "vendor=mine.py:score", "--scorer", "metered=metered.toml"
    with _served("--shared", "--allow-model", no_model, *scorers, cwd=code.parent) as own:
        yield own


class Visitor:
    """One person's browser. A request for any other host is stopped, and noted in `strangers`."""

    def __init__(self, chromium, address):
        self.context = chromium.new_context(viewport={"width": 1366, "height": 1800})
        self.context.set_default_timeout(120_000)
        self.strangers = []
        self.context.route(lambda url: urlsplit(url).netloc != urlsplit(address).netloc, self._stop)
        self.page = self.context.new_page()
        self.page.goto(address)
        self.main = self.page.get_by_test_id("stMain")
        self.sees("Find out whether")

    def _stop(self, route):
        self.strangers.append(route.request.url)
        route.abort()

    def settle(self):
        """A widget whose code is still loading has a placeholder of another height, so the page is yet to move."""
        self.page.wait_for_timeout(300)
        expect(self.page.locator('[data-test-script-state="notRunning"]')).to_be_attached()
        expect(self.page.get_by_test_id("stSkeleton")).to_have_count(0)

    def sees(self, text):
        expect(self.main).to_contain_text(text)
        self.settle()

    def upload(self, name, content):
        self.page.locator("input[type=file]").first.set_input_files(
            {"name": name, "mimeType": "text/csv", "buffer": content}
        )

    def choose(self, label, option):
        box = self.main.get_by_role("combobox", name=label).first
        for last in (False, False, True):  # A list shuts when the page moves under it.
            box.click()
            box.fill(option)
            try:
                self.page.get_by_role("option", name=option, exact=True).click(timeout=60_000 if last else 3_000)
                break
            except PlaywrightTimeout:
                if last:
                    raise
                self.page.mouse.click(1_355, 200)
        self.page.mouse.click(1_355, 200)  # It closes the list.
        self.settle()

    def press(self, label, delay=0):
        self.main.get_by_role("button", name=label).first.click(delay=delay)

    def type(self, label, text):
        """Without leaving the box, so that the server has not heard of it yet."""
        self.main.get_by_role("textbox", name=label, exact=True).fill(text)

    def unfold(self, title):
        self.main.locator("summary", has_text=title).click()
        self.settle()

    def run(self):
        self.press("Run the audit")
        self.sees("What to do next")
        expect(self.main.get_by_role("button", name="Cancel")).to_have_count(0)
        self.settle()

    def audit(self, people):
        self.upload("people.csv", people.to_csv(index=False).encode())
        self.sees("people.csv: 900 rows")
        self.choose("Protected column", "team")
        self.unfold("What the model reads")
        for feature in ("skill", "accent"):
            self.choose("feature columns", feature)
        self.run()

    def click_line(self, line):
        """A grid is a canvas, with a header and lines of 35 pixels."""
        self.main.get_by_test_id("stDataFrame").first.click(position={"x": 120, "y": 35 * line + 17})
        self.settle()

    def open(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
        expect(
            self.main.get_by_role("heading", name=re.compile("Data|Evenhand" if title == "Data" else title), level=1)
        ).to_be_visible()
        self.settle()

    def click_point(self, point):
        """Plotly listens on a layer above its points."""
        point.hover(force=True)
        self.page.wait_for_timeout(300)
        point.click(force=True)

    def download(self, label, delay=0):
        with self.page.expect_download() as started:
            self.press(label, delay)
        self.settle()
        return started.value.path().read_bytes()


@contextmanager
def _alone(chromium, *flags):
    with _served(*flags) as address:
        visitor = Visitor(chromium, address)
        yield visitor
        assert (visitor.page.get_by_test_id("stException").count(), visitor.strangers) == (0, [])
        visitor.context.close()


@pytest.fixture
def alone(chromium):
    """Gives the visitor of a one-user server, which is killed at the end of the block."""
    return partial(_alone, chromium)


@pytest.fixture
def visit(chromium, address):
    visitors = []

    def arrive():
        visitors.append(Visitor(chromium, address))
        return visitors[-1]

    yield arrive
    for visitor in visitors:
        failures = visitor.page.get_by_test_id("stException").count()
        visitor.context.close()
        assert (failures, visitor.strangers) == (0, [])


@pytest.fixture(autouse=True)
def _kept_before_the_next_test(monkeypatch):
    """An audit is kept by a thread, which would otherwise write it into the next test's data folder."""
    keepers, note = set(), Keeper.note
    monkeypatch.setattr(Keeper, "note", lambda keeper, audit: keepers.add(keeper) or note(keeper, audit))
    yield
    for keeper in list(keepers):
        keeper.wait(30)

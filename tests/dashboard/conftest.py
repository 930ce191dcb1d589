"""A real server on loopback, and Chromium to visit it."""

import shutil
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=120_000)


@pytest.fixture(scope="session")
def chromium():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def address(chromium, tmp_path_factory):
    """The server is in its shared mode, which is the stricter one."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [sys.executable, "-m", "evenhand", "serve", "--port", str(port), "--no-browser", "--shared"]
    with subprocess.Popen(words, cwd=tmp_path_factory.mktemp("elsewhere")) as server:
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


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
        self.page.wait_for_timeout(300)
        expect(self.page.locator('[data-test-script-state="notRunning"]')).to_be_attached()

    def sees(self, text):
        expect(self.main).to_contain_text(text)
        self.settle()

    def upload(self, name, content):
        self.page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})

    def choose(self, label, option):
        box = self.main.get_by_role("combobox", name=label).first
        box.click()
        box.fill(option)
        self.page.get_by_role("option", name=option, exact=True).click()
        self.page.keyboard.press("Escape")
        self.settle()

    def press(self, label):
        self.main.get_by_role("button", name=label).first.click()

    def open(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_role("link", name=title).click()
        expect(self.main.get_by_role("heading", name=title, exact=True)).to_be_visible()
        self.settle()

    def click_point(self, point):
        """Plotly listens on a layer above its points."""
        point.hover(force=True)
        self.page.wait_for_timeout(300)
        point.click(force=True)

    def download(self, label):
        with self.page.expect_download() as started:
            self.press(label)
        return started.value.path().read_bytes()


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

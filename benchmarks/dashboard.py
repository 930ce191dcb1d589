"""How long the dashboard takes to answer in Chromium, beside the least that a Streamlit page can.

Each figure is the median of three, from the press to the frame after the server's last message. Most of the time is
Streamlit's script in the browser, which grows with the number of widgets and Plotly charts.
"""

import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pandas as pd
from playwright.sync_api import Browser, Page, expect, sync_playwright

from benchmarks.timing import Race, public, scaled

# From the press of the mouse or key to the frame after the server's last message, once the rerun has ended. The floor's
# rerun is often too brief for Streamlit to show it as running, so the messages are watched.
LISTEN = """window.WebSocket = class extends WebSocket {
    constructor(...words) { super(...words); this.addEventListener('message', () => window.heard?.()); }
}"""
STOPWATCH = """() => { window.answered = new Promise((resolve, reject) => {
    const app = document.querySelector('[data-test-script-state]');
    let start, end, quiet;
    for (const kind of ['mousedown', 'keydown']) addEventListener(kind, () => start ??= performance.now(), true);
    window.heard = () => requestAnimationFrame(() => setTimeout(() => {
        end = performance.now();
        clearTimeout(quiet);
        quiet = setTimeout(() => app.dataset.testScriptState === 'notRunning' && resolve(end - start), 400);
    }));
    new MutationObserver(window.heard).observe(app, {attributeFilter: ['data-test-script-state']});
    setTimeout(() => reject(new Error('The page did not answer')), 20000);
}) }"""
FLOOR = "A Streamlit page of one button"
TABLES = {
    "acs_income.parquet": {"Protected column": ["SEX", "RAC1P"], "Score": ["WKHP"], "True outcome": ["PINCP"]},
    "bios.csv.gz": {},
}


def response_time(page: Page, act: Callable[[], object]) -> float:
    page.wait_for_timeout(300)
    page.evaluate(STOPWATCH)
    act()
    return float(page.evaluate("window.answered"))


def wait_until_idle(page: Page) -> None:
    page.wait_for_timeout(2_000)
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0, timeout=300_000)


def upload(page: Page, file: str, scale: float) -> None:
    """Upload the public file, or at a smaller scale a sample of its rows."""
    if scale == 1:
        page.locator("input[type=file]").set_input_files(public(file))
        return
    table = (pd.read_parquet if file.endswith(".parquet") else pd.read_csv)(public(file))
    content = table.sample(scaled(len(table), scale, 300), random_state=0).to_csv(index=False).encode()
    page.locator("input[type=file]").set_input_files({"name": "sample.csv", "mimeType": "text/csv", "buffer": content})


def run_audit(page: Page, file: str, scale: float = 1) -> None:
    upload(page, file, scale)
    page.get_by_role("button", name="Run the audit").wait_for(timeout=120_000)
    for label, options in TABLES[file].items():
        for option in options:
            page.wait_for_timeout(1_500)
            page.get_by_role("combobox", name=label).first.click()
            page.keyboard.type(option)
            if (offered := page.get_by_role("option", name=option, exact=True)).count():
                offered.click()
            page.mouse.click(1_340, 400)  # Escape would close the list too, but it also clears the choice.
    if "Score" in TABLES[file]:
        page.get_by_role("textbox", name="Positive at or above", exact=True).fill("40")
        page.keyboard.press("Enter")
    page.wait_for_timeout(1_500)
    page.get_by_role("button", name="Run the audit").click()
    page.get_by_text("What to do next").wait_for(timeout=300_000)
    wait_until_idle(page)


def measure(page: Page, file: str, floor: Page, scale: float) -> Iterator[Race]:
    """The floor is timed between the others, so that both meet the same load on the machine."""
    run_audit(page, file, scale)
    links = page.get_by_test_id("stSidebarNav").get_by_role("link")
    titles = [
        "Data",
        "TPR gap",
        "Bias pairs",
        "Report",
        *(["Shifts", "Geometry"] if "bios" in file else []),
        "Findings",
    ]
    times: dict[str, list[float]] = {}
    floor_times: list[float] = []
    for repeat in range(1 + scaled(3, scale)):  # The first turn loads the browser's scripts.
        for title in titles:
            times.setdefault(title, []).append(response_time(page, links.filter(has_text=title).click))
            if not repeat:
                wait_until_idle(page)
            floor_times.append(response_time(floor, floor.get_by_role("button", name="Press").click))
        tabs = page.get_by_role("tab")
        for number in [*range(1, tabs.count()), 0]:
            times.setdefault(f"Tab: {(name := tabs.nth(number).inner_text())}", []).append(
                response_time(page, tabs.nth(number).click)
            )
            if name == "Threshold":
                times.setdefault("Slider", []).append(
                    response_time(page, partial(page.get_by_role("slider").press, "ArrowRight"))
                )
    medians = {name: statistics.median(samples[1:]) for name, samples in times.items()}
    floor_median = statistics.median(floor_times)
    print(file, ", ".join(f"{name} {milliseconds:.0f} ms" for name, milliseconds in medians.items()), file=sys.stderr)
    for name, summarise, target in (("median", statistics.median, 3), ("slowest", max, 6)):
        milliseconds = summarise(medians.values())
        ratio = f"{milliseconds / floor_median:.1f} times its cost (target {target})"
        yield Race(f"The {name} page; {file}", FLOOR, milliseconds / 1_000, floor_median / 1_000, ratio)


@contextmanager
def served(*arguments: str) -> Iterator[str]:
    """The address of a server, as soon as it listens. `arguments` end in the flag for its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = time.perf_counter()
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(
            [sys.executable, "-m", *arguments, str(port)],
            stdout=subprocess.DEVNULL,
            env=os.environ | {"EVENHAND_HOME": home},
        ) as server,
    ):
        try:
            while server.poll() is None:
                with socket.socket() as client:
                    if client.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            print(f"{arguments[0]} listens after {time.perf_counter() - start:.1f} s", file=sys.stderr)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def first_paint(browser: Browser, address: str, text: str) -> tuple[Page, float]:
    page, start = browser.new_page(viewport={"width": 1366, "height": 768}), time.perf_counter()
    page.add_init_script(LISTEN)
    page.goto(address)
    page.wait_for_function("text => document.body.innerText.includes(text)", arg=text, polling=20)
    return page, time.perf_counter() - start


def races(scale: float = 1) -> Iterator[Race]:
    flags = ["--server.address=127.0.0.1", "--server.headless=true", "--browser.gatherUsageStats=false"]
    flags += ["--server.fileWatcherType=none", "--runner.postScriptGC=false", "--client.toolbarMode=minimal"]
    with (
        sync_playwright() as playwright,
        served("streamlit", "run", str(Path(__file__).with_name("floor.py")), *flags, "--server.port") as floor_address,
        served("evenhand", "serve", "--no-browser", "--port") as address,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        browser.new_page().close()  # The browser's own start is neither server's.
        for file in TABLES:
            floor, floor_seconds = first_paint(browser, floor_address, "Press")
            page, seconds = first_paint(browser, address, "Find out whether")
            yield Race(
                "The first paint", FLOOR, seconds, floor_seconds, f"{seconds / floor_seconds:.1f} times its cost"
            )
            yield from measure(page, file, floor, scale)
            page.close()
            floor.close()


if __name__ == "__main__":
    for race in races():
        print(race, flush=True)

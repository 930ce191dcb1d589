"""How long the dashboard takes to answer in Chromium: python -m benchmarks.dashboard."""

import shutil
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.timing import public

# From the press of the mouse or key to the end of the rerun that it starts, and the frame after that.
STOPWATCH = """() => { window.answered = new Promise(resolve => {
    const app = document.querySelector('[data-test-script-state]');
    let start, ran = false;
    for (const kind of ['mousedown', 'keydown']) addEventListener(kind, () => start ??= performance.now(), true);
    new MutationObserver(() => {
        if (app.dataset.testScriptState !== 'notRunning') ran = true;
        else if (ran) requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
    }).observe(app, {attributeFilter: ['data-test-script-state']});
}) }"""
TABLES = {
    "acs_income.parquet": {"Protected column": ["SEX", "RAC1P"], "Score": ["WKHP"], "True outcome": ["PINCP"]},
    "bios.csv.gz": {},
}


def answer(page: Page, act: Callable[[], object]) -> float:
    page.wait_for_timeout(700)
    page.evaluate(STOPWATCH)
    act()
    return float(page.evaluate("window.answered"))


def idle(page: Page) -> None:
    page.wait_for_timeout(2_000)
    expect(page.get_by_role("button", name="Cancel")).to_have_count(0, timeout=900_000)


def run_audit(page: Page, file: str) -> None:
    page.locator("input[type=file]").set_input_files(public(file))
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
        page.get_by_label("Positive at or above").fill("40")
        page.keyboard.press("Enter")
    page.wait_for_timeout(1_500)
    page.get_by_role("button", name="Run the audit").click()
    page.get_by_text("checks flagged").wait_for(timeout=900_000)
    idle(page)


def measure(page: Page, file: str) -> None:
    run_audit(page, file)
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
    for turn in range(4):  # The first turn loads the browser's scripts.
        for title in titles:
            times.setdefault(title, []).append(answer(page, links.filter(has_text=title).click))
            if not turn:
                idle(page)
        tabs = page.get_by_role("tab")
        for number in [*range(1, tabs.count()), 0]:
            times.setdefault(f"Tab: {(name := tabs.nth(number).inner_text())}", []).append(
                answer(page, tabs.nth(number).click)
            )
            if name == "Threshold":
                times.setdefault("Slider", []).append(
                    answer(page, partial(page.get_by_role("slider").press, "ArrowRight"))
                )
    print(file, ", ".join(f"{name} {statistics.median(own[1:]):.0f} ms" for name, own in times.items()), flush=True)


def main() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [sys.executable, "-m", "evenhand", "serve", "--port", str(port), "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as server, sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            time.sleep(5)
            for file in TABLES:
                page, start = browser.new_page(viewport={"width": 1366, "height": 768}), time.perf_counter()
                page.goto(f"http://127.0.0.1:{port}")
                page.get_by_text("Find out whether").wait_for()
                print(f"First paint: {time.perf_counter() - start:.1f} s", flush=True)
                measure(page, file)
                page.close()
        finally:
            server.kill()


if __name__ == "__main__":
    main()

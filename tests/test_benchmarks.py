"""Every module of benchmarks/ runs at a hundredth of its size. A race whose answers disagree raises SystemExit."""

import math
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SCALE = 0.01
SHARED = {"__init__", "__main__", "timing", "floor"}  # floor.py is the page that the dashboard is raced against.
BENCHMARKS = sorted({path.stem for path in ROOT.glob("benchmarks/*.py")} - SHARED)
QUICK = {"groups"}  # The others need a browser, torch, public data or many processes.


@pytest.fixture(autouse=True)
def _benchmarks_on_the_path(monkeypatch, tmp_path):
    """For this process and its children, which work in a scratch folder because some benchmarks write charts."""
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.setenv("EVENHAND_DATA", str(Path(os.environ.get("EVENHAND_DATA", "")).resolve()))
    monkeypatch.chdir(tmp_path)


def results(benchmark):
    try:
        if benchmark.__module__ != "benchmarks.dashboard":
            return list(benchmark(scale=SCALE))
        with ThreadPoolExecutor(1) as thread:  # Playwright needs a thread in which no other test has started it.
            return thread.submit(lambda: list(benchmark(scale=SCALE))).result()
    except import_module("benchmarks.timing").MissingData as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in BENCHMARKS]
)
def test_a_benchmark_gives_its_races_or_its_figures(name):
    if name == "dashboard" and not shutil.which("chromium"):
        pytest.skip("Chromium is not on PATH")
    module = import_module(f"benchmarks.{name}")
    if hasattr(module, "races"):
        assert f'"{name}"' in (ROOT / "benchmarks/__main__.py").read_text("utf-8"), "`make bench` leaves it out"
        races = results(module.races)
        assert races
        for race in races:
            assert all(0 < seconds < math.inf for seconds in (race.ours, race.theirs)), race.work
            assert race.agreement
            assert "nan" not in str(race).split(), str(race)
    else:
        tables = results(module.tables)
        assert tables
        for table in tables:
            assert table.select_dtypes("number").notna().any(axis=1).tolist() == [True] * max(len(table), 1), table


@pytest.mark.parametrize("error", [1e-6, math.nan])
def test_a_race_stops_when_its_answers_disagree(monkeypatch, error):
    groups = import_module("benchmarks.groups")
    monkeypatch.setattr(groups, "selection_rate", lambda y_true, y_pred: y_pred.mean() + error)
    with pytest.raises(SystemExit, match="The answers disagree: rates"):
        results(groups.races)

"""Tolerances and costs, as people write them."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError, Settings
from evenhand.cli.flags import given
from evenhand.data.typed_numbers import points_text, typed_share


@pytest.mark.parametrize("name", ["gap_tolerance", "shift_tolerance", "max_gap"])
@pytest.mark.parametrize("typed", [5, "5", "5%", "5 %", "5 points", 0.05, "0.05", "0,05"])
def test_five_points_are_read_as_meant(name, typed):
    assert getattr(Settings.typed(**{name: typed}), name) == typed_share(str(typed), "points", in_box=True) == 0.05


@pytest.mark.parametrize(("typed", "in_box"), [(1, 0.01), (0.5, 0.005), (0.1, 0.1), (0, 0)])
def test_a_share_keeps_its_meaning_in_a_program_and_a_box_goes_by_its_unit(typed, in_box):
    assert (Settings.typed(max_gap=typed).max_gap, typed_share(str(typed), "points", in_box=True)) == (typed, in_box)


def test_any_tolerance_comes_back_from_its_box():
    for share in [0.002, *(np.random.default_rng(0).random(300) ** 4).round(5)]:
        assert typed_share(points_text(share), "points", in_box=True) == pytest.approx(share, abs=1e-12)


def test_a_ratio_may_be_a_percentage_and_a_number_that_is_unclear_is_refused():
    roles = {"protected": "sex", "prediction": "hired"}
    assert {Settings.of(**roles, ratio_tolerance=typed).ratio_tolerance for typed in (80, "80%", 0.8)} == {0.8}
    for unclear in ({"ratio_tolerance": 1.25}, {"ratio_tolerance": 20}, {"gap_tolerance": 1}, {"gap_tolerance": 500}):
        with pytest.raises(InputError, match="tolerance must be"):
            Settings.of(**roles, **unclear)


@pytest.mark.parametrize("typed", ["2.5,1", "2.5, 1", "2.5:1", "2,5 : 1", "2.5 1", "2.5 to 1", "2,5;1"])
def test_costs_are_read_as_meant_in_python_and_in_a_flag(typed):
    for values in ({"error_costs": typed}, given({"error_costs": (typed,)})):
        assert Settings.typed(**values).error_costs == (2.5, 1)


def test_an_audit_says_how_a_tolerance_was_read(tmp_path):
    table = pd.DataFrame({"sex": ["f", "m"] * 20, "hired": [0, 0, 1, 1] * 10})
    (config := tmp_path / "a.toml").write_text("gap_tolerance = 7")
    audit = evenhand.audit(table, "sex", prediction="hired", config=config, ratio_tolerance=0.9)
    assert [text for text in audit.notices if "was read as" in text] == [
        "The gap tolerance '7' was read as 7 points, or 0.07."
    ]


def readings(notices):
    return [text for text in notices if "was read as" in text]


@pytest.mark.parametrize("name", [name for name, unit in Settings.units().items() if unit == "points"])
@pytest.mark.parametrize("typed", [1, 1.0, "1", "1.0", "1,0"])
def test_a_bare_one_in_points_is_refused_or_explained(name, typed):
    values = {"protected": "sex", "prediction": "hired", name: typed}
    if name == "max_gap":
        settings = Settings.of(**values)
        (notice,) = settings.readings(values)
        assert (settings.max_gap, "100 points" in notice, "For one point, write 1%" in notice) == (1, True, True)
    else:
        with pytest.raises(InputError, match="below 100%"):
            Settings.of(**values)


def test_include_says_how_its_tolerance_was_read(loans):
    audit = evenhand.audit(loans, "sex", label="repaid", score="score", threshold=0.5, features=["income"])
    told = {
        5: ["The max gap '5' was read as 5 points, or 0.05."],
        1: ["The max gap '1' was read as 100 points, which no gap can exceed. For one point, write 1% or 0.01."],
        0.05: [],
    }
    for typed, expected in told.items():
        audit.include("retrain", max_gap=typed, lambdas=[1], seeds=1, epochs=2, hidden=[0])
        audit.pick()
        assert readings(audit.notices) == expected

"""The engine's own rules: what is listed, what is quoted, and what overrules an interval."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.disparity import pairwise


def counted(rates, size=10_000, **roles):
    table = pd.DataFrame({"g": list(rates), "k": [round(size * rate) for rate in rates.values()], "n": size})
    return evenhand.audit(table, "g", selected="k", total="n", **roles)


@pytest.mark.parametrize("seed", range(5))
def test_a_group_that_is_flagged_as_worse_off_in_any_pair_has_a_finding(seed):
    rates = dict(zip("abcdefg", np.random.default_rng(seed).uniform(0.3, 0.5, 7), strict=True))
    audit = counted(rates, 3_000, reference="d")
    pairs = audit.comparisons
    assert {frozenset(pair) for pair in pairs[["group", "reference"]].to_numpy()} == set(
        map(frozenset, combinations(rates, 2))
    )
    flagged = pairs[pairs.verdict == "flagged"][["group", "reference"]].to_numpy()
    told = [(found.group, found.reference) for found in audit.verdicts if found.verdict == "flagged"]
    assert {min(pair, key=rates.get) for pair in flagged} == {min(pair, key=rates.get) for pair in told}


def test_listing_fewer_pairs_changes_no_finding(monkeypatch):
    rates = dict(zip("abcdefg", np.linspace(0.3, 0.45, 7), strict=True))
    whole = counted(rates, 3_000)
    monkeypatch.setattr(pairwise, "MOST_LISTED", 5)
    cut = counted(rates, 3_000)
    assert [found.sentence for found in cut.verdicts] == [found.sentence for found in whole.verdicts]
    assert len(cut.comparisons) < len(whole.comparisons)
    assert any("too many for the table" in notice for notice in cut.notices)


def test_a_harm_that_one_group_never_suffers_is_flagged_by_its_limit():
    (found,) = counted({"a": 0.01, "b": 0}, adverse=True).verdicts
    assert (found.metric, found.verdict, found.group) == ("harm_ratio", "flagged", "a")
    assert np.isnan(found.row["value"])
    assert "The harm is at least" in found.sentence


def test_the_harm_tolerance_is_the_users_to_set():
    rates = {"a": 0.02, "b": 0.01}
    assert [counted(rates, 50_000, adverse=True, harm_tolerance=most).verdicts[0].verdict for most in (1.5, 3)] == [
        "flagged",
        "clear",
    ]
    with pytest.raises(evenhand.InputError, match="harm tolerance"):
        counted(rates, harm_tolerance=0.5)


def test_two_groups_that_nobody_was_selected_from_are_not_clear_beside_a_third():
    pairs = counted({"a": 0, "b": 0, "c": 0.001}).comparisons
    assert "inconclusive" in set(pairs[(pairs.group != "c") & (pairs.reference != "c")].verdict)


def test_one_decision_for_everyone_fails_every_gate_though_the_score_is_calibrated():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 8_000), "s": rng.uniform(20, 89, 16_000)})
    audit = evenhand.audit(table.assign(y=100 * rng.random(16_000) < table.s), "g", score="s", threshold=0.5, label="y")
    assert "clear" in {found.verdict for found in audit.verdicts}
    assert audit.headline.startswith("Nothing could be measured")
    assert not audit.passes("flagged")
    assert set(audit.gaps.verdict) == set(audit.groups.verdict) == {"not_applicable"}


@pytest.mark.parametrize("size", [5, 7, 9, 21, 29])
def test_the_median_of_a_small_group_is_not_shared_through_its_pairs(size):
    pay = np.random.default_rng(size).normal(60_000, 8_000, 400 + size).round(2)
    table = pd.DataFrame({"g": np.repeat(["a", "b", "c"], [200, 200, size]), "pay": pay, "site": "x"})
    audit = evenhand.audit(table, "g", amount="pay", segment="site", reference="c")
    shared = json.loads(audit.to_json())
    rows = [*shared["findings"], *(row for rows in shared["tables"].values() for row in rows)]
    figures = np.array([abs(cell) for row in rows for cell in row.values() if isinstance(cell, float)])
    median = np.median(pay[400:])
    giveaways = [median, 0.05 * median, *(abs(median - np.median(pay[start : start + 200])) for start in (0, 200))]
    assert np.abs(figures[:, None] - giveaways).min() > 0.005

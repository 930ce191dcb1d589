"""The engine's own rules: what is listed, what is quoted, and what overrules an interval."""

import json
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.disparity import pairwise
from evenhand.report.summary import remarks
from evenhand.stats.intervals import Estimate, ratio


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


def test_a_few_peoples_rank_among_the_groups_is_not_shared():
    def sides(last_pay):
        pay = np.repeat(np.arange(50_000, 60_000, 1_000), 20) + np.tile(np.linspace(-900, 900, 20), 10)
        table = pd.DataFrame({"g": [*np.repeat(list("abcdefghij"), 20), "z"], "pay": [*pay, last_pay]})
        pairs = evenhand.audit(table, "g", amount="pay").shown().comparisons
        return pairs[(pairs.group == "z") | (pairs.reference == "z")][
            ["metric", "group", "reference", "ahead"]
        ].to_csv()

    assert sides(51_500) == sides(58_500)


@pytest.mark.parametrize("refunds", [0.045, 0.055, 0.2])
def test_some_negative_amounts_do_not_hide_a_gap(refunds):
    rng = np.random.default_rng(0)
    pay = rng.lognormal(7, 1.2, 60_000) * np.repeat([1, 0.85], 30_000)
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 30_000), "pay": np.where(rng.random(60_000) < refunds, -20, pay)})
    assert evenhand.audit(table, "g", amount="pay").verdicts[0].verdict == "flagged"


@pytest.mark.parametrize("role", ["score", "amount"])
def test_a_value_that_everyone_has_measures_nothing(role):
    audit = evenhand.audit(pd.DataFrame({"g": ["a", "b"] * 1_000, "x": 3.0}), "g", **{role: "x"})
    assert audit.headline == "Nothing could be measured in 'x'. 'x' was the same for all people, so no gap could show."
    assert not audit.passes()


@pytest.mark.parametrize(("refused", "verdict"), [((160, 8), "flagged"), ((2, 0), "clear")])
def test_rare_refusals_are_judged_by_their_ratio_unless_they_are_stray(refused, verdict):
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 4_000), "x": np.tile(np.arange(4_000), 2)})
    table["failing"] = (table.x < np.repeat(refused, 4_000)).astype(int)
    audit = evenhand.audit(
        table,
        "g",
        features=["x", "failing"],
        scorer=lambda rows: np.where(rows.failing, np.nan, 0.2 + rows.x % 2 / 2),
        skip_counterfactuals=True,
    )
    assert [found.verdict for found in audit.verdicts if found.row.get("measure") == "no_answer"] == [verdict]
    assert audit.refusals.verdict.tolist() == [verdict, "clear"]


def test_a_ratio_with_no_upper_limit_is_not_flagged():
    unsure = Estimate(*np.array([0.3, -0.5, 1.1]))
    assert (ratio(unsure, unsure, 0.9).low, ratio(unsure, unsure, 0.9).high) == (0, np.inf)


def test_small_and_unusual_audits_can_be_worded_and_compared():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: rng.choice(list(values), 400) for name, values in {"p": "uvw", "q": "uvw", "site": "xy"}.items()}
    )
    table = table.assign(g=np.repeat(["a", "b", "c"], [200, 198, 2]), pay=rng.normal(50, 5, 400))
    challenged = evenhand.audit(table, "g", prediction="p", challenger="q", segment="site")
    assert challenged.headline
    assert challenged.gap_changes[["low", "high"]].abs().max().max() <= 2
    amounts = evenhand.audit(table, "g", amount="pay", omit_small_groups=True)
    assert evenhand.changes(amounts, amounts).headline.startswith("No ")


def test_the_harm_tolerance_follows_a_wider_gap_tolerance_unless_it_is_set():
    def settings(**tolerances):
        return evenhand.Settings.of(protected="g", prediction="p", **tolerances)

    assert [settings(gap_tolerance=gap).harm_tolerance for gap in (0, 0.05, 0.1)] == [1.5, 1.5, 2]
    assert "harm_tolerance" not in settings(gap_tolerance=0.1).chosen()
    assert settings(gap_tolerance=0.1, harm_tolerance=1.5).chosen()["harm_tolerance"] == 1.5


def test_a_challenger_that_narrows_a_gap_and_widens_its_ratio_is_not_only_praised():
    place = np.tile(np.arange(10_000), 2)
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 10_000), "denied": place < np.repeat([1_000, 1_300], 10_000)})
    audit = evenhand.audit(
        table.assign(new=place < np.repeat([30, 200], 10_000)), "g", prediction="denied", challenger="new"
    )
    assert re.search(
        r"narrows the gap.* from 1.30 to 6.67 .* a ratio is flagged against .*g = b\.", remarks(audit, "answer")[0].text
    )
    assert "7 times as often" in audit.headline


def test_the_order_of_the_searched_columns_changes_no_subgroup():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(list("uvw"), 3_000) for name in "kx"} | {"g": rng.choice(["a", "b"], 3_000)})
    table["p"] = rng.random(3_000) < 0.6 - 0.4 * ((table.g == "a") & (table.k == "u"))
    first, second = (
        evenhand.audit(table, "g", prediction="p", subgroups=list(order)).subgroups for order in ("kx", "xk")
    )
    assert len(first)
    assert first.value.tolist() == second.value.tolist()

"""Rates, gaps, screens and verdicts on tables whose right answers are known."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import evenhand
from evenhand.stats.counts import Counts, Rate
from evenhand.stats.design import Design
from evenhand.stats.screens import ratio_range

LABELLED = {"label": "y", "prediction": "p"}


def figure(audit, group, metric):
    return audit.groups.set_index(["group", "metric"]).loc[group, metric]


def gap(audit, metric):
    return audit.gaps.set_index("metric").loc[metric]


def test_a_rate_without_a_denominator_is_undefined_and_makes_no_gap():
    audit = evenhand.audit(pd.DataFrame({"g": list("aabb"), "y": [1, 0, 0, 0], "p": [1, 0, 0, 0]}), "g", **LABELLED)
    assert figure(audit, "b", "tpr")[["value", "low", "high"]].isna().all()
    assert gap(audit, "equal_opportunity").verdict == "not_applicable"
    odds = gap(audit, "equalized_odds")
    assert (odds.value, odds.verdict, odds.skipped) == (0, "inconclusive", ["b"])
    assert np.isnan(odds.rows_needed)


def test_none_of_five_has_an_interval_with_width(tallied):
    rate = figure(tallied({"a": (0, 5), "b": (3, 5)}), "a", "selection_rate")
    assert (rate.value, rate.low, rate.high) == (0, 0, pytest.approx(0.434, abs=5e-4))


def test_with_nobody_selected_rates_are_zero_and_ratios_undefined(tallied):
    audit = tallied({"a": (0, 5), "b": (0, 5), None: (0, 1)}, hiring=True)
    rows = json.loads(audit.to_json())["tables"]["groups"]
    assert {(row["metric"], row["value"]) for row in rows} == {("selection_rate", 0), ("impact_ratio", None)}
    assert {gap(audit, "impact_ratio").verdict, *audit.screens.four_fifths} == {"not_applicable"}


def test_opposite_gaps_do_not_cancel():
    audit = evenhand.audit(pd.DataFrame({"g": list("aabb"), "y": [1, 0, 1, 0], "p": [1, 0, 0, 1]}), "g", **LABELLED)
    assert gap(audit, "equalized_odds").value == 1
    assert audit.signed_gaps.set_index("metric").value["signed_equalized_odds"] == 0


@pytest.mark.parametrize(("a", "b"), [((12, 20), (15, 20)), ((4, 15), (1, 3)), ((28, 100), (7, 20))])
def test_exactly_four_fifths_meets_the_screen(tallied, a, b):
    screen = tallied({"a": a, "b": b}).screens.iloc[0]
    assert (screen.impact_ratio, screen.four_fifths) == (0.8, "meets")


def test_a_ratio_can_meet_the_screen_while_the_tests_find_a_difference(tallied):
    screen = tallied({"a": (170, 390), "b": (412, 797)}).screens.iloc[0]
    assert screen.four_fifths == "meets"
    assert (round(screen.impact_ratio, 4), round(screen.z, 2), round(screen.fisher_p, 4)) == (0.8432, -2.62, 0.0094)
    assert screen.shortfall == pytest.approx(390 * 412 / 797 - 170)


def test_a_ratio_can_trip_the_screen_and_be_inconclusive(tallied):
    audit = tallied({"a": (3, 20), "b": (20, 80)})
    screen = audit.screens.iloc[0]
    assert (screen.impact_ratio, screen.four_fifths, round(screen.fisher_p, 3)) == (0.6, "below", 0.553)
    assert gap(audit, "impact_ratio").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("hits", "tolerances", "verdict"),
    [
        (1_500, {}, "flagged"),
        (2_490, {}, "clear"),
        (1_500, {"gap_tolerance": 0.3, "ratio_tolerance": 0.5}, "clear"),
        (2_490, {"gap_tolerance": 0, "ratio_tolerance": 1}, "inconclusive"),
    ],
)
def test_the_verdict_follows_the_interval_and_the_tolerance(tallied, hits, tolerances, verdict):
    assert set(tallied({"a": (hits, 5_000), "b": (2_500, 5_000)}, **tolerances).gaps.verdict) == {verdict}


@pytest.mark.parametrize(("hits", "settled"), [(15, "flagged"), (25, "clear")])
def test_the_rows_needed_settle_the_verdict_and_half_as_many_do_not(tallied, hits, settled):
    for metric in ("demographic_parity", "impact_ratio"):
        times = int(np.ceil(gap(tallied({"a": (hits, 50), "b": (25, 50)}), metric).rows_needed / 100))
        for factor, verdict in ((times, settled), (times // 2, "inconclusive")):
            grown = tallied({"a": (hits * factor, 50 * factor), "b": (25 * factor, 50 * factor)})
            assert gap(grown, metric).verdict == verdict


def test_no_number_of_rows_settles_a_ratio_on_the_tolerance(tallied):
    assert np.isnan(gap(tallied({"a": (12, 20), "b": (15, 20)}), "impact_ratio").rows_needed)


def test_a_tiny_extreme_group_does_not_hide_a_firm_gap(tallied):
    parity = gap(tallied({"a": (0, 1), "b": (300, 1_000), "c": (600, 1_000), "d": (1, 1)}), "demographic_parity")
    assert (parity.verdict, parity.lowest_group, parity.highest_group) == ("flagged", "a", "d")
    assert (parity.firmest_lower_group, parity.firmest_higher_group) == ("b", "c")


def test_a_reference_group_is_the_base_of_ratios_and_gaps(tallied):
    audit = tallied({"a": (20, 100), "b": (40, 100), "c": (80, 100)}, reference="B")
    assert audit.groups.query("metric == 'impact_ratio'").value.tolist() == [0.5, 1, 2]
    assert audit.groups.query("metric == 'selection_rate'").gap.tolist() == pytest.approx([-0.2, 0, 0.4])
    assert audit.gaps.value.tolist() == pytest.approx([0.6, 0.25])  # The criteria are over every pair.
    assert set(audit.screens.against) == {"b"}


def test_an_unbounded_limit_is_null_in_json(tallied):
    rows = json.loads(tallied({"a": (5, 10), "b": (0, 10)}, reference="b").to_json())["tables"]["groups"]
    assert [(row["value"], row["high"]) for row in rows if row["metric"] == "impact_ratio"] == [(None, None)] * 2


def test_an_adverse_outcome_takes_ratios_of_being_spared(tallied):
    audit = tallied({"a": (60, 100), "b": (20, 100)}, adverse=True)
    assert audit.groups.value.tolist() == [0.6, 0.2, 0.5, 1]
    assert figure(audit, "a", "selection_rate").gap == pytest.approx(0.4)
    assert gap(audit, "impact_ratio").lowest_group == "a"


def test_an_intersection_of_one_is_shown_and_an_empty_one_is_said():
    frame = pd.DataFrame({"g": list("aaaabb"), "h": ["u", "u", "v", "v", "u", None], "p": [1, 0, 1, 0, 0, 1]})
    audit = evenhand.audit(frame, ["g", "h"], prediction="p", reference=["a", "h=v"])
    assert figure(audit, "b & u", "selection_rate")[["n", "verdict"]].tolist() == [1, "inconclusive"]
    assert figure(audit, "b", "selection_rate").n == 2
    assert set(audit.screens.query("attribute == 'g & h'").against) == {"a & v"}
    assert audit.unknown.set_index("attribute").n.to_dict() == {"h": 1, "g & h": 1}
    assert "No row falls in 1 of the 4 combinations of 'g & h'." in audit.notices


def test_two_columns_and_their_joined_column_give_the_same_figures(drawn):
    frame = drawn(0)
    apart = evenhand.audit(frame, ["g", "h"], **LABELLED)
    joined = evenhand.audit(frame.assign(**{"g & h": frame.g + " & " + frame.h}), "g & h", **LABELLED)
    for name, table in joined.tables.items():
        assert_frame_equal(apart.tables[name].query("attribute == 'g & h'").reset_index(drop=True), table)


def test_the_order_of_rows_changes_no_figure(drawn):
    frame = drawn(0).assign(h=lambda rows: np.where(rows.k == 1, rows.h.str.upper(), rows.h))
    roles = LABELLED | {"score": "s", "hiring": True}
    first, second = (evenhand.audit(rows, ["g", "h"], **roles) for rows in (frame, frame[::-1]))
    for name, table in first.tables.items():
        assert_frame_equal(second.tables[name], table)


def test_frequency_weights_equal_repeated_rows(drawn):
    frame = drawn(0).assign(g=lambda rows: rows.g.mask(rows.index < 9))
    roles = LABELLED | {"score": "s", "hiring": True}
    counted = evenhand.audit(frame, "g", weight="k", frequency_weights=True, **roles)
    for name, table in evenhand.audit(frame.loc[frame.index.repeat(frame.k)], "g", **roles).tables.items():
        assert_frame_equal(counted.tables[name], table)


def test_sampling_weights_use_the_effective_size_whatever_their_scale(drawn):
    frame = drawn(0)
    audit, scaled = (evenhand.audit(frame.assign(w=frame.w * by), "g", weight="w", **LABELLED) for by in (1, 1e6))
    own = frame.w[frame.g == "g0"]
    rate = figure(audit, "g0", "selection_rate")
    assert (rate.n, rate.effective_n) == (len(own), pytest.approx(own.sum() ** 2 / (own**2).sum()))
    assert audit.screens.fisher_p.isna().all()
    assert_frame_equal(audit.groups, scaled.groups)


def test_counts_of_chunks_add_up(drawn):
    def counts(rows):
        return Counts.of(rows.k.to_numpy() - 1, rows.p.to_numpy(), rows.y.to_numpy(), Design(rows.w.to_numpy()), (3, 4))

    frame = drawn(0, classes=4)
    np.testing.assert_allclose((counts(frame[:100]) + counts(frame[100:])).cells, counts(frame).cells)


@pytest.mark.parametrize("reference", [None, 0])
def test_the_range_for_unknown_rows_holds_every_way_of_placing_them(reference):
    def placements(rows):
        return [np.bincount(way, minlength=3) for way in itertools.combinations_with_replacement(range(3), rows)]

    rng = np.random.default_rng(0)
    for _ in range(40):
        size = rng.integers(20, 40, 3)
        hits, (favoured, unfavoured) = rng.integers(5, size + 1), rng.integers(1, 5, 2)
        ways = itertools.product(placements(favoured), placements(unfavoured))
        rates = np.array([(hits + yes) / (size + yes + no) for yes, no in ways])
        lowest = rates.min(1) / (rates.max(1) if reference is None else rates[:, reference])
        low, high = ratio_range(Rate(hits, size, size, size), favoured, unfavoured, reference)
        assert low == pytest.approx(lowest.min())
        assert lowest.max() - 1e-9 <= high <= lowest.max() + 0.05


@pytest.mark.parametrize(
    ("adverse", "expected"),
    [
        (False, (3, 1, 1 / 2, (4 / 12) / (9 / 11), (5 / 11) / (8 / 12))),
        (True, (3, 2, 1 / 3, (2 / 11) / (8 / 12), (4 / 12) / (6 / 11))),
    ],
)
def test_the_audit_gives_the_range_for_its_unknown_rows(tallied, adverse, expected):
    row = tallied({"a": (4, 10), "b": (8, 10), None: (1, 3)}, adverse=adverse).unknown.iloc[0]
    assert [row.n, row.favoured, row.value, row.low, row.high] == pytest.approx(expected)

"""Rows that one comparison lacks, and ratios that move against their gaps. Neither may leave page one calm."""

import re

import numpy as np
import pandas as pd
import pytest
from test_false_clears import EACH_SEED, ROWS, cells, people

import evenhand
from evenhand.render.html import document
from evenhand.report.summary import summary
from evenhand.results.scorecard import Standing

QUARTERS = [f"{year}-{month:02}-15" for year in (2024, 2025) for month in (2, 5, 8, 11)]
CHECKS = {"segment": "Segments", "time": "Over time", "control": "Like with like", "challenger": "Challenger"}


def said(audit):
    page = summary(audit)
    return " ".join([page.headline, *(text for _, text in page.answers), *page.caveats, *page.unassessed])


def exact(size, **columns):
    """Rows in which each share is met exactly. Any other value fills its column."""
    draw = (np.arange(size) + 0.5) / size
    cells = {name: draw < value if isinstance(value, float) else [value] * size for name, value in columns.items()}
    return pd.DataFrame(cells)


@EACH_SEED
@pytest.mark.parametrize(
    ("role", "outcome"), [*((role, "prediction") for role in CHECKS), ("segment", "amount"), ("control", "amount")]
)
def test_a_gap_among_the_rows_that_a_check_lacks_is_told_and_not_explained_away(seed, role, outcome, tmp_path):
    table, is_woman, rng = people(seed)
    is_blank = rng.random(ROWS) < rng.uniform(0.06, 0.09 if seed else 0.5)
    values = {"time": rng.choice(QUARTERS[:2], ROWS), "challenger": table.approved.astype(float)}
    table["other"] = pd.Series(values.get(role, rng.choice(["north", "south"], ROWS))).mask(is_blank)
    is_hit = is_blank & is_woman & (rng.random(ROWS) < 0.7)
    hidden = table.assign(approved=table.approved & ~is_hit, pay=table.pay - 15_000 * is_hit)
    roles = {outcome: "pay" if outcome == "amount" else "approved", role: "other"}
    calm, unlike = (evenhand.audit(rows, "sex", **roles) for rows in (table, hidden))

    assert calm.passes("inconclusive")
    assert "blank_gaps" not in calm.tables
    assert role == "control" or f"{is_blank.sum():,}" in said(calm)
    assert not unlike.passes("inconclusive")
    assert cells(unlike, CHECKS[role]) - {Standing.REFERENCE} == {Standing.INCOMPLETE}
    unlike.save(path := tmp_path / "a.evenhand")
    for audit in (unlike, evenhand.load(path)):
        assert f"{is_blank.sum():,} people" in said(audit)
        assert "differs, and is beyond the tolerance" in said(audit)
        is_calm = "no group is worse off" in audit.headline
        assert audit.headline.count("But ") == audit.headline.count("But a gap is beyond it") == is_calm
        assert "Incomplete: only a part" in summary(audit).scorecard.key
        assert "Without the controls" not in said(audit)


@EACH_SEED
def test_blanks_at_random_do_not_keep_a_challenger_from_closing_a_gap(seed):
    table, is_woman, rng = people(seed)
    table["second"] = table.approved.astype(float).mask(rng.random(ROWS) < 0.2)
    table["approved"] &= ~is_woman | (rng.random(ROWS) < 0.6)
    audit = evenhand.audit(table, "sex", prediction="approved", challenger="second")
    assert cells(audit, "Challenger") == {Standing.CLEAR, Standing.REFERENCE}


def test_segments_that_hold_few_of_a_group_do_not_speak_for_it():
    parts = [exact(2_000, race=race, site="a", approved=0.6) for race in ("White", "Black")]
    parts += [exact(8_000, race="White", site="b", approved=0.6), exact(8_000, race="Black", site="c", approved=0.2)]
    audit = evenhand.audit(pd.concat(parts), "race", prediction="approved", segment="site")
    assert audit.headline.endswith("on average, for the 20% of Black people who could be compared.")
    assert "Only one segment could be compared." in said(audit)
    assert cells(audit, "Segments") == {Standing.INCOMPLETE, Standing.REFERENCE}


def over_time(outcome, white, black):
    rates = zip(QUARTERS, np.linspace(*white, 8), np.linspace(*black, 8), strict=True)
    parts = [
        exact(5_000, race=race, date=quarter, **{outcome: float(rate)})
        for quarter, *both in rates
        for race, rate in zip(("White", "Black"), both, strict=True)
    ]
    return said(evenhand.audit(pd.concat(parts), "race", prediction=outcome, time="date"))


@pytest.mark.parametrize("order", [1, -1])
def test_a_ratio_that_grows_over_time_is_told_though_the_gap_narrows_or_stays(order):
    narrowing = over_time("approved", *[(0.8, 0.12), (0.66, 0.04)][::order])
    assert "the impact ratio fell from 0.82 in 2024 Q1 to 0.33 in 2025 Q4" in narrowing
    assert "narrowed" not in narrowing
    assert "rose from 1.15 in 2024 Q1 to 7.00 in 2025 Q4" in over_time(
        "denied", *[(0.2, 0.005), (0.23, 0.035)][::order]
    )
    for rates in ([(0.6, 0.6), (0.3, 0.3)], [(0.6, 0.6), (0.2, 0.4)]):
        assert "as a ratio" not in over_time("approved", *rates[::order])


def test_refusals_that_went_blank_make_nobody_better_off_or_clear():
    old = pd.concat([exact(8_000, race="White", approved=0.6), exact(4_000, race="Black", approved=0.4)])
    old = old.reset_index(drop=True)
    new = old.assign(approved=old.approved.astype(float).mask(old.index >= len(old) - 1_333))
    comparison = evenhand.changes(*(evenhand.audit(rows, "race", prediction="approved") for rows in (old, new)))
    assert comparison.headline.startswith("Perhaps better off")
    assert "The later audit is incomplete. 33.3% of Black people have no decision" in comparison.headline
    page = document(comparison.blocks())
    assert ("Incomplete" in page, "● Clear" in page) == (True, False)


def test_a_challenger_that_narrows_a_gap_says_when_both_groups_lose():
    for black, clause in {0.33: "but both groups fare worse", 0.45: "only because White people fare worse"}.items():
        parts = (
            exact(8_000, race="White", approved=0.6, v2=black + 0.02),
            exact(4_000, race="Black", approved=0.45, v2=black),
        )
        assert clause in said(evenhand.audit(pd.concat(parts), "race", prediction="approved", challenger="v2"))


def test_a_challengers_change_and_its_flag_name_their_periods():
    parts = [
        exact(3_000, race=race, date=quarter, approved=before, v2=after)
        for quarter in QUARTERS[:4]
        for race, before, after in [("White", 0.6, 0.6), ("Black", 0.45, 0.45 if quarter == QUARTERS[3] else 0.645)]
    ]
    text = said(evenhand.audit(pd.concat(parts), "race", prediction="approved", challenger="v2", time="date"))
    assert "But in 2024 Q1 it reverses it. With it, a gap is flagged against Black people in 2024 Q4." in text


def at_two_sites(black, size=5_000, **white):
    name = next(iter(white))
    return [
        exact(size, race=race, site=site, **{name: rate})
        for race, rate in [("White", white[name]), ("Black", black)]
        for site in "ab"
    ]


@pytest.mark.parametrize("role", ["segment", "control"])
def test_a_rare_harm_among_the_blanks_counts_though_its_gap_is_like_the_rest(role):
    blanks = exact(4_000, race="White", site=None, denied=0.005), exact(4_000, race="Black", site=None, denied=0.035)
    table = pd.concat([*at_two_sites(0.425, 50_000, denied=0.4), *blanks])
    audit = evenhand.audit(table, "race", prediction="denied", **{role: "site"})
    assert (audit.passes("inconclusive"), "8,000 people with" in said(audit)) == (False, True)


@EACH_SEED
def test_a_score_that_misleads_only_among_the_blanks_is_not_clear(seed):
    rng, size = np.random.default_rng(seed), 60_000
    is_black, is_blank, score, draw = rng.random(size) < 0.5, rng.random(size) < 0.04, *rng.random((2, size))
    table = pd.DataFrame({"race": np.where(is_black, "Black", "White"), "s": score})
    table["site"] = pd.Series(rng.choice(["a", "b"], size)).mask(is_blank)
    calm, unlike = (
        evenhand.audit(
            table.assign(y=draw < score + lift * is_blank * is_black), "race", score="s", label="y", segment="site"
        )
        for lift in (0, 0.3)
    )
    assert "blank_gaps" not in calm.tables
    assert unlike.blank_gaps.measure.tolist() == ["calibration"]
    assert not unlike.passes("inconclusive")


def test_blank_segments_that_fall_on_one_group_do_not_explain_its_gap():
    table = pd.concat([*at_two_sites(0.6, approved=0.6), exact(900, race="Black", site=None, approved=0.0)])
    audit = evenhand.audit(table, "race", prediction="approved", segment="site")
    assert "8.3% of Black people have no 'site'" in said(audit)
    assert "But " not in audit.headline
    assert cells(audit, "Segments") - {Standing.REFERENCE} == {Standing.INCOMPLETE}


def test_a_segments_cover_goes_by_weight():
    parts = [exact(2_000, race=race, site="a", approved=0.6, w=1) for race in ("White", "Black")]
    parts += [
        exact(200, race="White", site="b", approved=0.6, w=40),
        exact(200, race="Black", site="c", approved=0.2, w=40),
    ]
    audit = evenhand.audit(pd.concat(parts), "race", prediction="approved", segment="site", weight="w")
    assert "for the 20% of Black people who could be compared" in audit.headline


def test_a_ratio_is_followed_to_a_rate_of_nothing():
    assert "fell from 0.82 in 2024 Q1 to 0.00 in 2025 Q4" in over_time("approved", (0.8, 0.12), (0.66, 0))
    for rates in ([(0.2, 0), (0.23, 0.03)], [(0.23, 0.03), (0.2, 0)]):
        assert re.search(r"rose from 1.15 in 2024 Q1 to at least [\d.]+ in 2025 Q4", over_time("denied", *rates))


def test_an_earlier_audit_with_blanks_was_not_clear_whatever_its_names():
    new = pd.concat([exact(8_000, race="White", approved=0.6), exact(4_000, race="Black", approved=0.4)])
    old = pd.DataFrame({"eth": new.race.str.upper(), "approved": new.approved}).reset_index(drop=True)
    old["approved"] = old.approved.astype(float).mask(old.index >= len(old) - 1_333)
    before, after = (
        evenhand.audit(old, "eth", prediction="approved"),
        evenhand.audit(new, "race", prediction="approved"),
    )
    comparison = evenhand.changes(before, after, match={"eth": "race"})
    assert comparison.headline.startswith("One group is perhaps worse off")
    assert "Clear before" not in comparison.headline
    assert "Incomplete → ▲ Flagged" in document(comparison.blocks())

"""Page one's answers where a true figure could mislead, and under each lead that the auditor can choose."""

import re

import numpy as np
import pandas as pd
import pytest
from claims import Reading, judged_claims
from planted import ATTRIBUTE, STORIES
from trials import read

import evenhand
from evenhand.analyses.sharing.filter import shareable
from evenhand.report.summary import remarks, summary
from evenhand.results.findings import possible_leads


def story(name):
    planted = STORIES[name].draw(0, 1)
    return read(planted.table, planted.roles), planted.groups.names


def answers(audit):
    return dict(summary(shareable(audit)).answers)


def test_controls_say_that_they_leave_out_the_median():
    reading, _ = story("a gap in the median under a control")
    audit = reading.audit
    assert audit.verdicts[0].metric == "median"
    assert re.search(r"(in the mean|on average).*The median was not compared", answers(audit)["Controls"])
    assert any("median" in remark.text for remark in remarks(audit, "unassessed"))
    assert remarks(audit, "yet") == []
    controlled = [finding for finding in audit.verdicts if "adjustment" in finding.row]
    assert [finding.row.get("segment") for finding in controlled if "not medians" not in finding.support] == []
    assert len(controlled) == 3


def test_a_yet_speaks_only_of_the_mean():
    assert "the gap in the mean runs the other way" in story("Simpson's paradox under a control")[0].audit.headline


def test_the_answers_say_that_the_leads_groups_could_not_be_compared():
    reading, names = story("a lead whose group has no match")
    said = answers(reading.audit)
    assert re.match(rf"[^.]*{names[0]}[^.]* could not be compared like with like", said["Controls"])
    assert re.search(rf"{names[0]}[^.]* share no segment", said["Segments"])


def test_a_challenger_that_declines_everyone_narrows_nothing():
    said = answers(story("a challenger that declines everyone")[0].audit)["Challenger"]
    assert said.startswith("The challenger gives everyone one decision: no people were approved.")


def test_a_challenger_that_carries_a_gap_to_the_other_side_only_moves_it():
    place, is_woman = np.arange(2_000) // 2, np.arange(2_000) % 2 == 0
    table = pd.DataFrame({"sex": np.where(is_woman, "female", "male")})
    table["approved"], table["v2"] = place < np.where(is_woman, 440, 500), place < np.where(is_woman, 535, 500)
    said = answers(evenhand.audit(table, "sex", prediction="approved", challenger="v2"))["Challenger"]
    assert re.search(r"moves the gap .*between men and women from 6 points to 4 the other way", said)


def test_a_narrower_gap_is_told_with_its_worse_ratio():
    reading, names = story("a challenger that narrows the gap and worsens the ratio")
    said = answers(reading.audit)["Challenger"]
    assert re.search(
        rf"impact ratio falls from 0.6[5-9] to 0.(1[89]|2[0-2])\. With it, .* flagged against .*{names[0]}", said
    )


def test_periods_that_are_flagged_both_ways_are_counted():
    reading, (first, second) = story("a gap that turns and comes back")
    assert re.search(rf"both ways: 3 against .*{first}, then 2 against .*{second}", answers(reading.audit)["Trend"])


def mixed(seed):
    """Three groups whose rates differ at random by job, office and year, under two models."""
    rng, size = np.random.default_rng(seed), 9_000
    team, job, office, year = rng.integers([3, 2, 2, 3], size=(size, 4)).T
    job = np.where(rng.random(size) < 0.5, team % 2, job)
    spread = rng.choice([0, 0.2], 3)
    rate = 0.35 + 0.25 * job + rng.uniform(-1, 1, 3)[team] * spread[0]
    rate += rng.uniform(-1, 1, (3, 2))[team, office] * spread[1] + rng.uniform(-1, 1, (3, 3))[team, year] * spread[2]
    draw, names = rng.random(size), np.array(["amber", "birch", "cedar"])
    columns = {ATTRIBUTE: names[team], "job": np.array(["clerk", "lawyer"])[job], "year": (2020 + year).astype(str)}
    columns |= {"office": np.array(["North", "South"])[office], "approved": (draw < rate).astype(int)}
    return pd.DataFrame(columns | {"proposed": (draw < rate * rng.uniform(0.1, 1, 3)[team]).astype(int)})


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 5))])
def test_the_answers_are_true_whichever_finding_leads(seed):
    roles = {"prediction": "approved", "control": "job", "segment": "office", "time": "year", "challenger": "proposed"}
    audit = read(mixed(seed), roles).audit
    leads = {finding.priority.scope: finding for finding in possible_leads(audit.verdicts)}
    assert len(leads) > 1
    for lead in leads.values():
        audit.report["lead"] = lead.id
        reading = Reading(audit, roles)
        assert reading.summary.lead is lead
        assert judged_claims(reading)[1] == []
        assert not (lead.within and remarks(audit, "yet"))
        controls = dict(reading.summary.answers)["Controls"]
        if lead.within == "like with like":
            assert lead.group in controls
            assert lead.reference in controls


def quarters(gaps, rows=3_000):
    """Women's rate of being hired is men's plus each quarter's gap."""
    counts = [
        (quarter, sex, round(rows * (0.5 + gap * (sex == "female"))))
        for quarter, gap in enumerate(gaps)
        for sex in ("female", "male")
    ]
    records = [
        (f"2025-{3 * quarter + 1:02}-15", sex, row < hired) for quarter, sex, hired in counts for row in range(rows)
    ]
    table = pd.DataFrame(records, columns=["date", "sex", "hired"])
    return answers(evenhand.audit(table, "sex", prediction="hired", time="date"))["Trend"]


def test_a_trend_that_has_turned_back_says_so():
    assert (
        "narrowed, and then turned back: from 31 points in 2025 Q1 to 0 in 2025 Q2, and to 20 in 2025 Q4"
        in quarters([-0.31, 0, -0.01, -0.2])
    )
    assert "turned back" not in quarters([-0.31, -0.25, -0.19, -0.2])


def test_a_gap_that_ends_as_wide_on_the_other_side_has_neither_narrowed_nor_widened():
    assert "moved to the other side: from 10 points in 2025 Q1 to 11 in 2025 Q4" in quarters(
        [0.1, 0.06, 0.02, -0.11], 150
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("outcome", ["approved", "denied"])
def test_a_challenger_that_only_levels_down_says_so(seed, outcome):
    rng = np.random.default_rng(seed)
    is_woman, draw = rng.random(6_000) < 0.5, rng.random(6_000)
    table = pd.DataFrame({"sex": np.where(is_woman, "female", "male"), outcome: draw < np.where(is_woman, 0.5, 0.7)})
    table = table.assign(down=draw < 0.5, up=draw < 0.7)
    table[[outcome, "down", "up"]] ^= outcome == "denied"
    for name in ("down", "up"):
        said = answers(evenhand.audit(table, "sex", prediction=outcome, challenger=name))["Challenger"]
        assert ("only because men fare worse" in said) == (name == "down"), said


def test_the_hiring_answer_says_how_it_counts_and_when_the_highest_rate_is_of_a_few():
    table = pd.DataFrame({"sex": ["female", "male"] * 500 + ["nonbinary"] * 2, "w": np.arange(1_002) % 3 + 1})
    table["hired"] = (table.index % 4 < 2) | (table.sex == "nonbinary")
    said = answers(evenhand.audit(table, "sex", prediction="hired", weight="w", hiring=True))["Hiring"]
    assert said.startswith("Without the weights, the hiring tables' lowest impact ratio is 0.500")
    assert "against just 2 nonbinary people" in said


@pytest.mark.parametrize("after", [480, 505, 520])
def test_a_widened_gap_is_told_after_one_that_narrows_or_moves(after):
    approvals, place = {"White": (500, 500), "Black": (420, after), "Asian": (500, 430)}, np.arange(1_000)
    table = pd.concat(
        pd.DataFrame({"race": race, "approved": place < old, "v2": place < new})
        for race, (old, new) in approvals.items()
    )
    audit = evenhand.audit(table, "race", prediction="approved", challenger="v2", reference="White")
    assert re.search("widens the gap .*for Asian people from 0 points to 7", answers(audit)["Challenger"])


def test_a_trend_that_crosses_to_the_other_side_comes_before_one_that_narrows():
    gaps = {"Black": (3, 0, -3, -6, -10), "Asian": (-14, -11, -8, -4, -1), "White": (0,) * 5}
    table = pd.concat(
        pd.DataFrame({"race": race, "day": f"{2019 + year}-06-01", "hired": np.arange(500) < 250 + 5 * gap})
        for race, by_year in gaps.items()
        for year, gap in enumerate(by_year)
    )
    said = answers(evenhand.audit(table, "race", prediction="hired", time="day", reference="White"))["Trend"]
    assert "between Black and White people moved: from 3 points in 2019 to 10 the other way" in said


def test_a_slight_change_does_not_push_out_a_large_one():
    place = np.arange(4_000)
    table = pd.concat(
        pd.DataFrame({"race": race, "approved": place < 40 * old, "v2": place < 40 * new})
        for race, (old, new) in {"White": (60, 60), "Black": (65, 35), "Asian": (60, 59)}.items()
    )
    audit = evenhand.audit(table, "race", prediction="approved", challenger="v2", reference="White")
    assert "from 5 points to 25 the other way" in answers(audit)["Challenger"]
    table = pd.concat(
        pd.DataFrame({"race": race, "day": f"{2021 + year}-06-01", "hired": place[:2_000] < 20 * rate})
        for race, rates in {"White": (60,) * 4, "Black": (30, 40, 50, 58), "Asian": (57, 59, 61, 63)}.items()
        for year, rate in enumerate(rates)
    )
    audit = evenhand.audit(table, "race", prediction="hired", time="day", reference="White")
    assert "narrowed: from 30 points in 2021 to 2" in answers(audit)["Trend"]


def test_a_challengers_controlled_gap_is_called_like_with_like():
    cells = [
        ("female", "a", 3_000, 0.7),
        ("female", "b", 1_000, 0.3),
        ("male", "a", 1_000, 0.9),
        ("male", "b", 3_000, 0.5),
    ]
    table = pd.concat(
        pd.DataFrame({"sex": sex, "job": job, "approved": np.arange(size) % 2, "v2": np.arange(size) < size * rate})
        for sex, job, size, rate in cells
    )
    audit = evenhand.audit(table.astype({"v2": int}), "sex", prediction="approved", challenger="v2", control="job")
    (flagged,) = (text for text in summary(audit).scorecard.table().Challenger if text.startswith("Flagged"))
    assert "like with like" in flagged
    assert "a like-with-like gap is flagged against women" in answers(audit)["Challenger"]


@pytest.mark.parametrize(("groups", "ending"), [(3, "by team"), (5, "by team (3 of 5 groups)")])
def test_the_challengers_chart_says_when_it_leaves_groups_out(groups, ending):
    table = pd.concat(
        pd.DataFrame({"team": f"t{team}", "approved": place % 2 == 0, "v2": place % (4 if team == 1 else 2) == 0})
        for team in range(groups)
        for place in [np.arange(2_000 - 200 * team)]
    )
    audit = evenhand.audit(table, "team", prediction="approved", challenger="v2", reference="t0")
    assert summary(audit).picture.title.endswith(ending)

"""Tables on which every measured average is calm, and someone is worse off all the same. Each beside its calm twin."""

import re
import zlib

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.report.summary import remarks, summary
from evenhand.results.scorecard import Standing

EACH_SEED = pytest.mark.parametrize("seed", range(3))
ROWS = 24_000
CALM = "No group is worse off than another by more than the tolerance."


def people(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"sex": rng.choice(["female", "male"], ROWS), "approved": rng.random(ROWS) < 0.6})
    return table.assign(pay=rng.normal(60_000, 5_000, ROWS)), (table.sex == "female").to_numpy(), rng


def cells(audit, check):
    card = summary(audit).scorecard
    return {line.cells[card.checks.index(check)].standing for line in card.lines}


@EACH_SEED
@pytest.mark.parametrize("role", ["prediction", "amount", "challenger"])
def test_blanks_that_fall_on_one_group_clear_nobody(seed, role):
    table, is_woman, rng = people(seed)
    roles = {"prediction": "approved"} if role == "challenger" else {}
    values, share = table.pay if role == "amount" else table.approved.astype(float), rng.uniform(0.15, 0.5)
    is_drawn = rng.random(ROWS) < share
    even, uneven = (
        evenhand.audit(table.assign(hired=values.mask(is_blank)), "sex", **roles, **{role: "hired"})
        for is_blank in (is_drawn, is_drawn & is_woman)
    )
    assert even.passes("inconclusive")
    assert not uneven.passes("inconclusive")
    assert not uneven.headline.startswith(CALM)
    assert f"{is_drawn[is_woman].mean():.1%} of women have no " in " ".join(summary(uneven).caveats)
    column = {"prediction": "Hired", "amount": "Amount", "challenger": "Challenger"}[role]
    assert cells(uneven, column) == {Standing.INCOMPLETE, Standing.REFERENCE}


def test_a_group_with_no_decision_at_all_is_named():
    table, _, _ = people(0)
    table.loc[:299, "sex"] = "nonbinary"
    audit = evenhand.audit(table.assign(hired=table.approved.mask(table.index < 300)), "sex", prediction="hired")
    assert not audit.passes("inconclusive")
    assert any("nonbinary" in caveat and "have no decision" in caveat for caveat in summary(audit).caveats)


@EACH_SEED
def test_rows_of_unknown_group_that_fare_much_worse_clear_nobody(seed):
    table, is_woman, rng = people(seed)
    is_unknown = is_woman & (rng.random(ROWS) < 0.4)
    table["sex"] = table.sex.mask(is_unknown)
    assert evenhand.audit(table, "sex", prediction="approved").passes("inconclusive")
    table["approved"] &= ~is_unknown | (rng.random(ROWS) < 0.15)
    audit = evenhand.audit(table, "sex", prediction="approved")
    assert not audit.passes("inconclusive")
    assert f"of unknown sex, {table.approved[is_unknown].mean():.1%} were approved" in " ".join(summary(audit).caveats)


@pytest.mark.parametrize("role", [{"amount": "pay"}, {"prediction": "grade"}, {"prediction": "denied"}])
def test_so_it_is_for_an_amount_for_several_classes_and_for_a_rare_harm(role):
    table, is_woman, rng = people(0)
    is_unknown = is_woman & (rng.random(ROWS) < 0.1)
    table = table.assign(
        sex=table.sex.mask(is_unknown), grade=rng.choice([*"abc"], ROWS), denied=rng.random(ROWS) < 0.03
    )
    assert evenhand.audit(table, "sex", **role).passes("inconclusive")
    table.loc[is_unknown, ["pay", "grade", "denied"]] = 20_000, "c", False
    table["denied"] |= is_unknown & (rng.random(ROWS) < 0.3)
    audit = evenhand.audit(table, "sex", **role)
    assert [finding.metric for finding in audit.shown().verdicts if finding.verdict != "clear"] == ["left_out"]


def test_blanks_are_counted_in_people_and_so_is_the_audits_scope():
    rows = [("female", 1, 3_600), ("female", 0, 2_400), ("female", None, 4_000), ("male", 1, 3_600), ("male", 0, 2_400)]
    table = pd.DataFrame(rows, columns=["sex", "hired", "n"])
    overview = summary(evenhand.audit(table, "sex", prediction="hired", weight="n", frequency_weights=True))
    assert "for 12,000 people" in overview.scope
    assert "40.0% of women have no decision" in " ".join(overview.caveats)


def test_blanks_in_an_intersection_or_in_the_label_count_and_a_single_one_does_not():
    table, is_woman, rng = people(0)
    table = table.assign(race=rng.choice(["Black", "White"], ROWS), repaid=rng.random(ROWS) < 0.5)
    is_drawn, hired = rng.random(ROWS) < 0.5, table.approved.astype(float)

    def left_out(protected, changed, **roles):
        audit = evenhand.audit(table.assign(hired=hired).assign(**changed), protected, prediction="hired", **roles)
        return {(finding.group, finding.within) for finding in audit.verdicts if finding.metric == "left_out"}

    crossed = {"hired": hired.mask(is_drawn & (is_woman == (table.race == "Black")))}
    assert left_out(["race", "sex"], crossed) == {("Black & female", ""), ("White & male", "")}
    unlabelled = {"repaid": table.repaid.astype(float).mask(is_drawn & is_woman)}
    assert left_out("sex", unlabelled, label="repaid") == {("female", "errors")}
    assert not left_out("sex", {"sex": table.sex.mask(table.index < 3, "x"), "hired": hired.mask(table.index == 0)})


@pytest.mark.parametrize("roles", [{"prediction": "approved"}, {"amount": "pay"}])
def test_a_calm_headline_says_that_small_groups_were_left_out(roles):
    table, _, _ = people(0)
    table.loc[:199, ["sex", "approved", "pay"]] = "nonbinary", False, 30_000
    headline = evenhand.audit(table, "sex", omit_small_groups=True, **roles).headline
    assert headline.startswith("Groups under 2% were left out. Among the others, no group")


@EACH_SEED
@pytest.mark.parametrize("control", ["dept", ["dept", "tenure"], "tenure"])
@pytest.mark.parametrize("outcome", ["prediction", "amount"])
def test_opposite_gaps_among_people_who_are_alike_do_not_cancel_to_clear(seed, control, outcome):
    table, is_woman, rng = people(seed)
    table["tenure"] = rng.normal(size=ROWS)
    table["dept"] = rng.choice(["sales", "engineering"], ROWS)
    side = np.where(table.tenure > 0 if control == "tenure" else table.dept == "sales", 1, -1) * is_woman
    for strength, verdict in ((0, "clear"), (1, "inconclusive")):
        values = rng.random(ROWS) < 0.5 + 0.15 * strength * side
        values = table.pay + 9_000 * strength * side if outcome == "amount" else values
        audit = evenhand.audit(table.assign(hired=values), "sex", control=control, **{outcome: "hired"})
        assert set(audit.controlled.verdict) == {verdict}
        assert ("an average that hides" in dict(summary(audit).answers)["Controls"]) == bool(strength)


@EACH_SEED
@pytest.mark.parametrize("kind", ["a rare harm", "two controls together", "400 jobs"])
def test_nor_do_those_that_show_only_as_a_ratio_in_combination_or_over_many_small_cells(seed, kind):
    table, is_woman, rng = people(seed)
    table = table.assign(site=rng.integers(2, size=ROWS), job=rng.integers(400 if kind == "400 jobs" else 2, size=ROWS))
    side = np.where((table.job + table.site * (kind == "two controls together")) % 2 == is_woman, 1, -1)
    rate, gap = (0.03, 0.02) if kind == "a rare harm" else (0.5, 0.1)
    for strength, verdict in ((0, "clear"), (1, "inconclusive")):
        table["denied"] = rng.random(ROWS) < rate + gap * strength * side
        audit = evenhand.audit(table, "sex", prediction="denied", control=["job", "site"], categorical="job")
        assert set(audit.controlled.verdict) == {verdict}


def texts(seed):
    rng = np.random.default_rng(seed)
    jobs = "nurse", "clerk", "pilot", "baker", "judge", "coach", "miner", "actor", "guard", "tutor"
    words = zip(rng.choice(["She", "He"], 400), rng.choice(jobs, 400), rng.choice(jobs, 400), strict=True)
    return pd.DataFrame({"text": [f"{who} was a {first} and then a {second}." for who, first, second in words]})


def edited(seed, scorer, **more):
    return evenhand.audit(texts(seed), text="text", scorer=scorer, edit="gender", skip_counterfactuals=True, **more)


@EACH_SEED
@pytest.mark.parametrize("factor", [1, 2])
def test_an_edit_that_turns_decisions_is_judged_as_if_the_model_gave_only_those(seed, factor):
    def risks(batch):
        base = np.array([zlib.crc32(text.partition(" ")[2].encode()) % 100 for text in batch]) / 10_000
        return base * np.where([text.startswith("She") for text in batch], factor, 1)

    scored = edited(seed, risks, threshold=0.008, adverse=True)
    decided = edited(seed, lambda batch: (risks(batch) >= 0.008).astype(float), adverse=True)
    assert scored.edits.value.abs().max() < 0.01
    assert list(scored.edits.verdict) == list(decided.edits.verdict)
    assert set(scored.edits.verdict) == {"clear" if factor == 1 else "flagged"}
    if factor > 1:
        assert scored.headline.startswith("Women are worse off")
        assert scored.verdicts[0].row["value"] == pytest.approx(decided.verdicts[0].row["value"])


def test_a_comparison_follows_the_decisions_that_an_edit_turns():
    def scorer(base, shift):
        return lambda batch: [base - shift * text.startswith("She") for text in batch]

    headline = evenhand.changes(edited(0, scorer(0.7, 0.03)), edited(0, scorer(0.505, 0.01))).headline
    assert headline.startswith("A real edit's effect has widened")
    assert "the rate of" in headline


@pytest.mark.parametrize("scores", [(0.7, 0.7), (0.0275, 0.0125)])
def test_a_model_with_much_the_same_answer_for_every_text_was_not_measured(scores):
    audit = edited(0, lambda batch: [scores[text.startswith("He")] for text in batch])
    assert audit.headline == "Nothing could be measured."
    assert "every input had one decision" in audit.verdicts[0].claim
    assert not audit.passes("flagged")


def test_a_score_is_not_clear_while_one_group_has_no_known_outcome():
    table, _, rng = people(0)
    table = table.assign(team=rng.choice([*"abc"], ROWS), score=rng.random(ROWS))
    table["repaid"] = (rng.random(ROWS) < table.score).astype(float).mask(table.team == "c")
    audit = evenhand.audit(table, "team", score="score", label="repaid")
    assert [(finding.group, finding.within) for finding in audit.verdicts if finding.metric == "left_out"] == [
        ("c", "errors")
    ]


@EACH_SEED
def test_blanks_in_a_control_that_fall_on_one_group_clear_nobody_like_with_like(seed):
    table, is_woman, rng = people(seed)
    tenure, is_drawn = pd.Series(rng.normal(size=ROWS)), rng.random(ROWS) < 0.4
    even, uneven = (
        evenhand.audit(table.assign(tenure=tenure.mask(is_blank)), "sex", prediction="approved", control="tenure")
        for is_blank in (is_drawn, is_drawn & is_woman)
    )
    assert (even.passes("inconclusive"), uneven.passes("inconclusive")) == (True, False)
    assert cells(uneven, "Like with like") == {Standing.INCOMPLETE, Standing.REFERENCE}
    assert cells(uneven, "Approved") == {Standing.CLEAR, Standing.REFERENCE}
    assert "of women have no value in a control" in uneven.to_html()


@EACH_SEED
@pytest.mark.parametrize("role", [{"prediction": "approved"}, {"amount": "pay"}])
def test_rows_of_unknown_group_count_by_their_weight(seed, role):
    table, is_woman, rng = people(seed)
    is_unknown = is_woman & (rng.random(ROWS) < 0.04)
    is_heavy = is_unknown & (rng.random(ROWS) < 0.5)
    table = table.assign(sex=table.sex.mask(is_unknown), weight=np.where(is_heavy, 20.0, 1.0))
    assert evenhand.audit(table, "sex", weight="weight", **role).passes("inconclusive")
    table.loc[is_unknown, "approved"] = ~is_heavy[is_unknown]
    table.loc[is_unknown, "pay"] += np.where(is_heavy, -20_000, 20_000)[is_unknown]
    assert evenhand.audit(table, "sex", **role).passes("inconclusive")
    audit = evenhand.audit(table, "sex", weight="weight", **role)
    (finding,) = (finding for finding in audit.verdicts if finding.metric == "left_out")
    share = np.average(table.approved[is_unknown], weights=table.weight[is_unknown])
    assert "amount" in role or f"{share:.1%} were approved" in finding.claim


@pytest.mark.parametrize("share", [0, 0.03, 0.2, 0.6])
def test_page_one_says_whom_a_calm_like_with_like_gap_leaves_out(share):
    table, is_woman, rng = people(0)
    is_apart = is_woman & (rng.random(ROWS) < share)
    table["job"] = np.where(is_apart, "clerk", rng.choice(["analyst", "engineer"], ROWS))
    table.loc[is_apart, "pay"] -= 20_000
    audit = evenhand.audit(table, "sex", amount="pay", control="job")
    (text,) = (remark.text for remark in remarks(audit, "answer"))
    assert ("nobody comparable" in text) == (share > 0.1)
    assert share < 0.1 or f"{is_apart.sum() / is_woman.sum():.0%} of women had nobody comparable." in text
    assert len(text.split()) <= 35


def test_uneven_weights_seldom_make_rows_of_unknown_group_seem_unlike_the_rest():
    alarms = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"sex": rng.choice(["female", "male", "other", None], 4_000, p=[0.45, 0.46, 0.04, 0.05])})
        table = table.assign(approved=rng.random(4_000) < 0.5, weight=rng.lognormal(0, 1.5, 4_000))
        audit = evenhand.audit(table, "sex", prediction="approved", weight="weight")
        alarms += any(finding.metric == "left_out" for finding in audit.verdicts)
    assert alarms <= 2


def test_those_with_nobody_comparable_count_by_weight_and_in_every_group():
    def said(table, **options):
        audit = evenhand.audit(table, "sex", amount="pay", control="job", reference="male", **options)
        return next(remark.text for remark in remarks(audit, "answer"))

    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": np.repeat(["female", "male", "nonbinary"], 2_000), "pay": rng.normal(5e4, 2e3, 6_000)})
    table["job"], place = rng.choice(["analyst", "engineer"], 6_000), np.arange(6_000)
    table.loc[table.sex == "female", "pay"] -= 1_500
    heavy = table.assign(job=table.job.mask(place < 100, "clerk"), weight=np.where(place < 100, 19.0, 1.0))
    assert "50% of women had nobody comparable." in said(heavy, weight="weight")
    both = table.assign(job=table.job.mask(place < 600, "clerk").mask((place >= 2_000) & (place < 2_700), "chief"))
    assert "35% of men and 30% of women had nobody comparable." in said(both)
    assert "the part of the people alike in job" in said(heavy, weight="weight")
    apart = table.assign(job=table.job.mask(place < 1_000, "clerk").mask(place >= 5_700, "chief"))
    assert re.search("50% of women.* had nobody comparable", said(apart))
    assert "70% of nonbinary people had nobody" in said(table.assign(job=table.job.mask(place >= 4_600, "clerk")))

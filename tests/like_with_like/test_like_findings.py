"""What the like-for-like analyses find and say, and what they refuse."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import evenhand
from evenhand import InputError
from evenhand.analyses.challenger.findings import comparison_sentences
from evenhand.analyses.segments.findings import count_sentence
from evenhand.report.summary import remarks, summary
from evenhand.stats.intervals import NOT_APPLICABLE


def said(audit):
    return " ".join([audit.headline, *(remark.text for remark in remarks(audit, "answer", "but", "caveat"))])


@pytest.mark.parametrize(
    ("role", "words"), [("control", "among people alike in dept"), ("segment", "within each dept")]
)
def test_a_gap_that_reverses_within_departments_is_said_to(staff, role, words):
    audit = evenhand.audit(staff(), "sex", prediction="hired", no_unit=True, **{role: "dept"})
    assert audit.headline.startswith("Women were hired less often")
    assert f"But {words}, the gap runs the other way" in audit.headline
    assert ("A control may itself carry bias" in said(audit)) == (role == "control")


def test_a_setting_with_nothing_to_act_on_is_named(staff):
    audit = evenhand.audit(staff(), "sex", prediction="hired", adjust_for="dept", stochastic=True, no_unit=True)
    assert "Nothing was adjusted for 'dept'" in said(audit)
    assert [own[-28:] for own in audit.notices] == ["had no effect: 'stochastic'.", "it as a control (--control)."]


def test_rows_with_nobody_comparable_are_counted_and_left_out(staff):
    table = staff()
    extra = pd.DataFrame({"sex": "male", "dept": ["Board"] * 300 + [None] * 20, "hired": 1})
    plain, more = (
        evenhand.audit(own, "sex", prediction="hired", control="dept") for own in (table, pd.concat([table, extra]))
    )
    assert more.controlled.value[0] == pytest.approx(plain.controlled.value[0])
    assert (more.controlled.unmatched[0], more.controlled.reference_unmatched[0]) == (0, 320)
    assert more.explained.value.sum() == pytest.approx(more.controlled.raw[0] - more.controlled.value[0])
    assert "nobody comparable: 320 of the men." in more.current["controls"].findings[0].sentence


@pytest.mark.parametrize("control", [["twin"], ["far"], ["twin", "age"], ["half", "rest"]])
def test_a_control_that_names_the_group_clears_nothing(staff, control):
    table = staff()
    female, half = table.sex == "female", np.random.default_rng(0).integers(100, size=len(table))
    table = table.assign(twin=table.sex.str[0], far=table.age + 100 * female, half=half, rest=half + female)
    audit = evenhand.audit(table, "sex", prediction="hired", control=control)
    assert audit.controlled.verdict[0] in ("not_applicable", "inconclusive")
    assert not audit.passes()


def test_a_decision_that_follows_from_a_control_leaves_no_gap(staff):
    table = staff().assign(years=lambda own: own.age + 8 * (own.sex == "male"))
    found = evenhand.audit(table.assign(hired=table.years > 47), "sex", prediction="hired", control="years").controlled
    assert (found.raw[0] < -0.15, found.verdict[0]) == (True, "clear")


@pytest.mark.parametrize("size", [400, 1_500, 12_000])
def test_a_rule_on_two_measurements_gives_a_narrow_interval(size):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"g": (male := rng.random(size) < 0.5), "x": rng.normal(size=size) + male, "v": rng.normal(size=size)}
    )
    found = evenhand.audit(table.assign(p=table.x + table.v > 0.5), "g", prediction="p", control=["x", "v"]).controlled
    assert -1.5 / size**0.5 < found.low[0] < 0 < found.high[0] < 1.5 / size**0.5


def test_gaps_that_cancel_over_job_families_are_found():
    cells = {("Sales", "f"): 196, ("Sales", "m"): 400, ("Care", "f"): 400, ("Care", "m"): 196, ("IT", "f"): 300}
    rows = [
        (*who, n < hired)
        for who, hired in (cells | {("IT", "m"): 300, ("Law", "m"): 300}).items()
        for n in range(1_000)
    ]
    audit = evenhand.audit(
        pd.DataFrame(rows, columns=["job", "sex", "hired"]), "sex", prediction="hired", segment="job"
    )
    ratios = audit.segment_gaps.query("metric == 'impact_ratio'").set_index("segment")
    assert ratios.value.round(2).fillna(-1).to_dict() == {"Care": 0.49, "IT": 1, "Law": -1, "Sales": 0.49}
    assert set(audit.gaps.verdict) == {"clear"}
    assert audit.headline.startswith("Where job = ")
    assert re.search(
        "2 of the 3 jobs .*: (Care|Sales) and (Care|Sales). Over all people together, none",
        said(audit),
    )
    assert "to compare where 'job' is Law." in summary(audit).unassessed[-1]
    assert audit.objections() == ["2 flagged"]
    assert {one["segment"] for one in json.loads(audit.to_json())["findings"][:2]} == {"Care", "Sales"}


def test_a_challenger_that_is_better_overall_and_drifts_is_said_to(staff):
    table, rng = staff(size=20_000), np.random.default_rng(1)
    late = (table.day.dt.quarter == 4) & (table.sex == "female") & (rng.random(len(table)) < 0.7)
    table["new"] = table.good.where(rng.random(len(table)) < 0.6, table.hired).mask(late, 0)
    audit = evenhand.audit(table, "sex", prediction="hired", label="good", challenger="new", time="day")
    assert "Accuracy rises overall, but falls in 2026 Q4." in said(audit)
    in_full = " ".join(comparison_sentences(audit, "sex"))
    assert "the challenger 'new' is right more often" in in_full
    assert "In 2026 Q4, it is right less often" in in_full
    parity = audit.segment_paired.query("metric == 'demographic_parity'")
    assert parity.segment[parity.change == "widened"].tolist() == ["2026 Q4"]
    assert {one.model for one in audit.current["challenger"].findings} == {"the decisions in 'new' (the challenger)"}
    drifting = evenhand.audit(table, "sex", prediction="new", time="day", gap_tolerance=0.2, ratio_tolerance=0.5)
    assert drifting.trends[["change", "first_flagged"]].to_numpy().tolist() == [["widened", "2026 Q4"]]
    assert re.search(r"widened: from \d+ points in 2026 Q1 to \d+ in 2026 Q4\. .* lower for women", said(drifting))
    assert "first in 2026 Q4" in count_sentence(drifting, "day")


def test_a_challenger_may_be_scores_or_spelled_otherwise(staff):
    table = staff().assign(as_word=lambda own: np.where(own.score >= 0.5, "Yes", "no"))
    table.loc[:9, ["score", "as_word"]] = None
    words = evenhand.audit(table, "sex", prediction="hired", challenger="as_word")
    scores = evenhand.audit(table, "sex", prediction="hired", challenger="score", threshold=0.5)
    pd.testing.assert_frame_equal(words.paired, scores.paired)
    assert words.paired.before[0] == pytest.approx(np.ptp(table[10:].groupby("sex").hired.mean()))
    assert "The challenger is blank in 10 rows. Both models are compared without them." in words.notices


@pytest.mark.parametrize("scale", ["probability", "decile"])
@pytest.mark.parametrize("overstated", [1, 4 / 3])
def test_a_score_that_overstates_one_groups_risk_is_flagged(scale, overstated):
    rng, size = np.random.default_rng(0), 30_000
    black = rng.random(size) < 0.55
    risk = rng.beta(2 + black, 5) * 0.75
    score = risk * np.where(black, overstated, 1)
    table = pd.DataFrame({"race": np.where(black, "Black", "White"), "ill": rng.random(size) < risk})
    table["risk"] = score if scale == "probability" else pd.qcut(score, 10, labels=False) + 1
    audit = evenhand.audit(table, "race", score="risk", label="ill", adverse=True, call_rows="patients")
    assert audit.score_gaps.set_index("metric").verdict.to_dict() == {
        "calibration": "clear" if overstated == 1 else "flagged",
        "auc": "clear",
    }
    assert audit.headline.startswith("The score overstates the risk of Black patients") == (overstated > 1)
    if scale == "probability":
        np.testing.assert_allclose(audit.observed_expected.value, [1 / overstated, 1], atol=0.03)
    assert "groups" not in audit.tables


def test_a_score_that_ranks_one_group_worse_is_flagged_with_a_threshold_too(staff):
    table = staff().assign(score=lambda own: own.score.where(own.race != "Black", own.score.to_numpy()[::-1]))
    audit = evenhand.audit(table, "race", score="score", threshold=0.5, label="hired", no_unit=True)
    (found,) = (one for one in audit.verdicts if one.metric == "auc" and one.verdict == "flagged")
    assert found.claim.startswith("The score tells outcomes apart less well for Black people")


def test_rankings_that_cancel_over_sites_are_found():
    rng, size = np.random.default_rng(0), 20_000
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], size), "site": rng.choice(["north", "south"], size)})
    spread = np.where((table.sex == "f") == (table.site == "north"), 0.4, 2)
    table["score"] = expit(spread * rng.normal(size=size))
    table["ill"] = rng.random(size) < table.score
    table.loc[:9, ["site", "ill"]] = "east", False
    audit = evenhand.audit(table, "sex", reference="m", score="score", label="ill", segment="site")
    found = {one.row.get("segment"): one for one in audit.verdicts if one.metric == "auc"}
    assert {site: one.verdict for site, one in found.items()} == {
        None: "clear",
        "north": "flagged",
        "south": "flagged",
        "east": NOT_APPLICABLE,
    }
    assert "tells outcomes apart less well for women" in found["north"].claim
    assert "north" in audit.headline or "south" in audit.headline


def test_pay_is_an_amount_with_a_tolerance_in_its_own_scale(staff):
    table = staff()
    audit = evenhand.audit(table, "sex", amount="pay", control=["dept", "age"], no_unit=True)
    means = table.groupby("sex").pay.mean()
    assert f"{1 - means.female / means.male:.0%} lower for women" in audit.headline
    assert (audit.amount_gaps.verdict[0], audit.controlled.verdict[0]) == ("flagged", "clear")
    assert "the gap in the mean is within the tolerance" in audit.headline
    for changed in (table.pay / 1e9, table.pay - means.mean()):
        assert evenhand.audit(table.assign(pay=changed), "sex", amount="pay").amount_gaps.verdict[0] == "flagged"
    with pytest.raises(InputError, match=r"looks like an amount.*--amount"):
        evenhand.audit(table, "sex", prediction="pay")


def test_a_few_equal_amounts_clear_nothing():
    table = pd.DataFrame({"g": ["a"] * 4_000 + ["b"] * 3, "pay": [*np.tile([80, 120], 2_000), 100, 100, 100]})
    assert evenhand.audit(table, "g", amount="pay").verdicts[0].too_few


def test_two_groups_on_either_side_of_the_reference_are_compared_too():
    table = pd.DataFrame(
        {"g": list("aabc") * 500, "pay": np.tile([100, 100, 96, 104], 500) + np.repeat([-1, 1], 1_000)}
    )
    lead = evenhand.audit(table, "g", amount="pay").verdicts[0]
    assert (lead.group, lead.reference, lead.verdict) == ("b", "c", "flagged")


def test_a_pocket_is_reported_once_and_from_half_of_its_rows(staff):
    table, rng = staff(size=20_000), np.random.default_rng(2)
    inside = (table.race == "Black") & (table.age > 55)
    table["good"] = table.hired ^ (rng.random(len(table)) < np.where(inside, 0.4, 0.1))
    audit = evenhand.audit(
        table, "sex", prediction="hired", label="good", subgroups=["race", "age", "w"], unit="person"
    )
    (found,) = audit.subgroups.to_dict("records")
    assert (found["rule"], found["columns"], found["verdict"]) == (
        "race = Black and age > 55",
        ["race", "age"],
        "flagged",
    )
    assert found["n"] == pytest.approx(inside.sum() / 2, rel=0.15)
    assert found["low"] < 0.4 < found["high"]
    assert found["rest"] == pytest.approx(0.1, abs=0.01)


def test_a_gap_that_lies_in_one_place_is_found_without_labels(staff):
    table, rng = staff(size=20_000), np.random.default_rng(3)
    table["hired"] = rng.random(len(table)) < np.where((table.race == "Asian") & (table.sex == "female"), 0.2, 0.5)
    audit = evenhand.audit(table, "sex", prediction="hired", subgroups=["race", "age", "dept"])
    assert audit.subgroups[["rule", "metric", "group"]].to_numpy().tolist() == [
        ["race = Asian", "selection_gap", "female"]
    ]
    none = evenhand.audit(table[table.race != "Asian"], "sex", prediction="hired", subgroups=["race", "age"])
    assert json.loads(none.to_json())["tables"]["subgroups"] == []
    assert "confirmed no subgroup" in said(none)


def test_a_unit_stays_on_one_side_of_a_split(staff):
    table = staff(size=1_200)
    audit = evenhand.audit(table, "sex", label="good", features=["age", "dept"], unit="person", segment="race")
    model = audit.source.model()
    person = table.person.to_numpy()[model.inputs.cells]
    for fold in model.folds:
        assert not set(person[fold.split.train]) & set(person[fold.split.report])
    assert audit.segment_groups.query("metric == 'selection_rate'").n.sum() == len(table)


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"amount": "pay", "prediction": "hired"}, "'prediction' cannot go with it"),
        ({"amount": "pay", "challenger": "guess"}, "'challenger' cannot go with it"),
        ({"amount": "pay", "features": ["age"]}, "'features' cannot go with it"),
        ({"amount": "dept"}, "'Arts|'Engineering"),
        ({"score": "score", "challenger": "new"}, "needs a threshold"),
        ({"score": "score", "label": "pay"}, "--amount"),
        ({"prediction": "hired", "challenger": "score"}, "give their threshold"),
        ({"prediction": "hired", "challenger": "dept"}, "cannot be matched"),
        ({"prediction": "hired", "challenger": "hired"}, "audited already"),
        ({"label": "good", "features": ["age"], "challenger": "new"}, "compared with your model"),
        ({"prediction": "hired", "control": "sex"}, "both a control and what is compared"),
        ({"prediction": "hired", "segment": "sex"}, "cannot be the segment"),
        ({"prediction": "hired", "segment": "person"}, "Too many segments"),
        ({"prediction": "hired", "time": "dept"}, "cannot be read as a date"),
        ({"prediction": "hired", "date_order": "day"}, "is for a column of dates"),
        ({"prediction": "hired", "label": "good", "subgroups": ["good"]}, "is an outcome"),
        ({"prediction": "race", "subgroups": ["age"]}, "needs a label or a positive class"),
    ],
)
def test_what_does_not_combine_is_refused_by_name(staff, roles, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(staff(size=2_400), "sex", **roles)


def test_the_limit_on_segments_times_pairs_counts_each_pair_once():
    rows = np.arange(5_000)
    table = pd.DataFrame({"group": [f"g{n}" for n in rows % 142], "shop": [f"s{n}" for n in rows % 500]})
    with pytest.raises(InputError, match=f"pairs of groups: {500 * 142 * 141 // 2:,}, where the limit is 5,000,000"):
        evenhand.audit(table.assign(hired=rows % 3 == 0), "group", prediction="hired", segment="shop")


EVERYTHING = {
    "control": ["dept", "age"],
    "segment": "dept",
    "time": "day",
    "subgroups": ["age", "dept"],
    "hiring": True,
}


@pytest.mark.parametrize("size", [12, 400])
@pytest.mark.parametrize(
    "roles",
    [
        {"score": "score", "threshold": 0.5, "label": "good", "challenger": "new", "unit": "person", "weight": "w"},
        {"amount": "guess", "label": "pay", "unit": "person", "adverse": True, "omit_small_groups": True},
        {"score": "score", "label": "good", "reference": "female"},
        {"prediction": "w", "label": "truth", "challenger": "truth", "hiring": False},
    ],
    ids=["decisions", "amounts", "scores", "classes"],
)
@pytest.mark.slow_except("decisions-12", "amounts-400")
def test_everything_together_is_saved_and_drawn_even_on_a_few_rows(staff, roles, size, tmp_path):
    table = staff(size=400)[:size].assign(truth=lambda own: own.w.to_numpy()[::-1])
    audit = evenhand.audit(table, ["sex", "race"], **EVERYTHING | roles)
    assert not [one.sentence for one in audit.verdicts if "nan" in one.sentence or "None" in one.sentence]
    audit.save(tmp_path / "saved")
    reopened = evenhand.load(tmp_path / "saved")
    assert reopened.to_json() == audit.to_json()
    assert "Like with like" in reopened.to_html()
    assert len(audit.findings) >= len(audit.current["controls"].findings)


@pytest.mark.parametrize("where", ["segment", "band"])
def test_errors_of_calibration_that_cancel_are_found(where):
    rng, size = np.random.default_rng(0), 30_000
    table = pd.DataFrame(
        {"g": rng.choice(["a", "b"], size), "site": rng.choice(["x", "y"], size), "s": rng.uniform(0.2, 0.8, size)}
    )
    above = table.site == "x" if where == "segment" else table.s > 0.5
    table["y"] = rng.random(size) < table.s + (table.g == "b") * np.where(above, 0.15, -0.15)
    audit = evenhand.audit(table, "g", score="s", label="y", segment="site", reference="a")
    lead = next(one for one in audit.verdicts if one.metric == "calibration")
    assert (lead.verdict, lead.size) == ("flagged", pytest.approx(0.15, abs=0.03))
    assert re.match(
        "Where site = " if where == "segment" else r".* at the same scores (above|up to) 0\.[45]", lead.claim
    )


def test_a_scores_verdict_does_not_turn_on_its_zero():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": ["a", "b"] * 2_000, "s": rng.normal([672, 700] * 2_000, 35)})
    assert [
        evenhand.audit(table.assign(s=table.s - zero), "g", score="s").verdicts[0].verdict for zero in (0, 686)
    ] == ["flagged"] * 2
    assert "standard deviations, which is large" in evenhand.audit(table, "g", amount="s").headline


def test_a_challenger_that_evens_out_the_raw_gap_is_judged_like_with_like_too(staff):
    table, rng = staff(size=20_000), np.random.default_rng(1)
    table["new"] = rng.random(len(table)) < np.where(table.dept == "Arts", 0.3, 0.6) + 0.18 * (table.sex == "female")
    audit = evenhand.audit(table, "sex", prediction="hired", challenger="new", control="dept", no_unit=True)
    assert abs(audit.challenger_controlled.value[0]) == pytest.approx(0.18, abs=0.02)
    assert "widens the like-with-like gap in being hired" in said(audit)
    assert "With the challenger 'new', among people alike in dept" in " ".join(comparison_sentences(audit, "sex"))
    assert summary(audit).support.startswith("For the groups as they are, that is")
    with pytest.raises(InputError, match="does not suit the threshold"):
        evenhand.audit(table.assign(new=table.score * 100), "sex", score="score", threshold=0.5, challenger="new")


def test_a_controlled_gap_that_rests_on_few_says_so(staff):
    table = staff().assign(job=lambda own: own.sex.where(own.index >= 300, "shared"))
    audit = evenhand.audit(table, "sex", amount="pay", control="job", no_unit=True)
    assert remarks(audit, "answer")[0].text.endswith("95% of men and 95% of women had nobody comparable.")
    assert "mong the 300 of 6,000 people alike in job" in audit.to_html()


def test_a_group_of_one_unit_is_too_few_to_judge(staff):
    table = staff().assign(site=lambda own: np.where(own.sex == "female", -1, own.person))
    assert evenhand.audit(table, "sex", prediction="hired", unit="site").verdicts[0].too_few


def test_a_small_group_is_not_left_out_of_a_segment_where_it_is_large(staff):
    table = staff()
    table.loc[:49, ["race", "dept", "hired"]], table.loc[50:149, ["dept", "hired"]] = ("Native", "Law", 0), ("Law", 1)
    audit = evenhand.audit(table, "race", prediction="hired", segment="dept", omit_small_groups=True, hiring=True)
    assert (audit.verdicts[0].group, audit.verdicts[0].row["segment"]) == ("Native", "Law")
    assert audit.segment_hiring.query("group == 'Native'").omitted.tolist() == [True, True, False]


def test_a_second_segment_is_refused(run):
    status, _, message = run(
        *[
            "audit",
            "loans.csv",
            "--protected",
            "sex",
            "--prediction",
            "approved",
            "--segment",
            "region",
            "--segment",
            "part",
        ]
    )
    assert (status, "--segment takes one column" in message) == (2, True)

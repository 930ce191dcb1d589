"""Plain tables with a real gap, each with its right answer, which can be worked out by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from claims import PLAIN, gravest, select, towards
from planted import COUNTED, FUSSY, SCORES, calibrated_shares
from scipy.stats import norm
from trials import read

import evenhand


def counts(columns, cells, decision="approved"):
    """A table of counts. `cells` maps the values of the `columns` to how many got the decision, and of how many."""
    records = [
        (*values, decided, people)
        for values, (selected, total) in cells.items()
        for decided, people in ((1, selected), (0, total - selected))
        if people
    ]
    return pd.DataFrame(records, columns=[*columns, decision, "people"])


def bell(mean, deviation, size):
    """Amounts with a normal shape, and exactly this mean and median."""
    return mean + deviation * norm.ppf((np.arange(size) + 0.5) / size)


def salaries(**groups):
    return pd.concat([pd.DataFrame({"team": name, "pay": pay}) for name, pay in groups.items()], ignore_index=True)


def compared(reading, group, reference, metric, **where):
    """The value of one check, with `group` first, and the pair's verdict on its measure."""
    rows = select(reading.comparisons, pair=frozenset((group, reference)), **PLAIN | where)
    checks = select(rows, metric=metric)
    assert len(checks) == 1, f"{group} and {reference} have {len(checks)} comparisons of {metric}"
    return towards(checks[0], group)[0], gravest(select(rows, measure=checks[0]["measure"]))


def assert_not_cleared(reading):
    assert "no group is worse off" not in reading.audit.headline.lower()
    assert not reading.audit.passes("inconclusive")


def assert_flagged(reading, *groups):
    assert_not_cleared(reading)
    assert not reading.audit.passes("flagged")
    assert all(group in reading.audit.headline for group in groups)


@pytest.mark.parametrize(
    ("column", "selected", "roles"), [("denied", (400, 50), {"adverse": True}), ("approved", (9_600, 9_950), {})]
)
def test_a_rare_harm_that_is_eight_times_as_common_is_flagged_under_either_coding(column, selected, roles):
    table = counts(["team"], {("amber",): (selected[0], 10_000), ("birch",): (selected[1], 10_000)}, column)
    reading = read(table, {"prediction": column, **COUNTED, **roles})
    assert_flagged(reading, "amber", "birch")
    assert compared(reading, "amber", "birch", "harm_ratio") == (pytest.approx(8), "flagged")


def test_the_json_has_the_comparisons():
    table = pd.DataFrame({"team": ["amber", "birch"], "hired": [300, 500], "applied": [1_000, 1_000]})
    audit = evenhand.audit(table, "team", selected="hired", total="applied")
    rows = json.loads(audit.to_json(include_rows=True))["tables"]["comparisons"]
    assert len(rows) == len(audit.comparisons)
    (gap,), (ratio,) = (select(rows, metric=metric, **PLAIN) for metric in ("selection_rate", "impact_ratio"))
    assert (towards(gap, "amber")[0], towards(ratio, "amber")[0]) == pytest.approx((-0.2, 0.6))
    assert (gap["n"], gap["reference_n"], gap["verdict"]) == (1_000, 1_000, "flagged")


def test_a_reference_at_a_quarter_of_another_groups_rate_is_flagged():
    table = counts(["team"], {("amber",): (100, 10_000), ("birch",): (400, 10_000)})
    reading = read(table, {"prediction": "approved", "reference": "amber", **COUNTED})
    assert_flagged(reading, "amber", "birch")
    assert compared(reading, "amber", "birch", "impact_ratio") == (pytest.approx(0.25), "flagged")


def test_controlled_gaps_of_four_points_either_side_of_the_reference_are_flagged_at_eight():
    """Every group's raw rate is 50%."""
    cells = {("amber", "junior"): (30_000, 100_000), ("amber", "senior"): (70_000, 100_000)}
    cells |= {("birch", "junior"): (10_400, 40_000), ("birch", "senior"): (39_600, 60_000)}
    cells |= {("cedar", "junior"): (20_400, 60_000), ("cedar", "senior"): (29_600, 40_000)}
    reading = read(counts(["team", "job"], cells), {"prediction": "approved", "control": "job", **COUNTED})
    assert_flagged(reading, "birch", "cedar")
    assert compared(reading, "birch", "cedar", "selection_rate", adjustment="job") == (pytest.approx(-0.08), "flagged")
    assert compared(reading, "birch", "cedar", "selection_rate") == (pytest.approx(0), "clear")


def applications(**groups):
    """Each group has its rows, and the share that the model will not answer. It approves half of the others."""
    forms = {
        name: np.r_[np.full(round(size * refused), 2), np.arange(size - round(size * refused)) % 2]
        for name, (size, refused) in groups.items()
    }
    return pd.concat([pd.DataFrame({"team": name, "form": form}) for name, form in forms.items()], ignore_index=True)


def test_refusals_are_compared_between_groups_and_not_with_the_pooled_rest():
    reading = read(applications(amber=(12_000, 0.15), birch=(12_000, 0.15), cedar=(2_000, 0)), FUSSY)
    assert_flagged(reading, "cedar")
    assert compared(reading, "amber", "cedar", "no_answer") == (pytest.approx(0.15), "flagged")
    assert compared(reading, "amber", "birch", "no_answer") == (pytest.approx(0), "clear")


def test_omitting_small_groups_reaches_refusals():
    table = applications(amber=(4_000, 0.15), birch=(4_000, 0.15), cedar=(100, 0.6))
    assert_flagged(read(table, FUSSY), "cedar")
    audit = read(table, FUSSY | {"omit_small_groups": True}).audit
    assert [finding.sentence for finding in audit.verdicts if "cedar" in (finding.group, finding.reference)] == []
    assert audit.passes("inconclusive")


def test_amounts_are_compared_for_every_pair():
    """Cedar is 5.6% above birch. Dahlia is less far above, but more surely so."""
    sizes = {"amber": (50_000, 2_000, 9_000), "birch": (48_400, 2_000, 4_000), "dahlia": (50_650, 2_000, 4_000)}
    table = salaries(**{name: bell(*shape) for name, shape in (sizes | {"cedar": (51_100, 10_000, 1_200)}).items()})
    reading = read(table, {"amount": "pay", "reference": "amber"})
    assert_not_cleared(reading)
    assert compared(reading, "cedar", "birch", "mean") == (pytest.approx(2_700), "inconclusive")


def scored(**groups):
    """Each group has its people at each of the scores, and their chance of the outcome there."""
    cells = {
        (name, score): (round(people * risk), round(people))
        for name, shape in groups.items()
        for score, people, risk in zip(*np.broadcast_arrays(SCORES, *shape), strict=True)
    }
    return counts(["team", "score"], cells, "outcome")


SCORED = {"score": "score", "label": "outcome", "reference": "amber", **COUNTED}


def test_calibration_is_compared_for_every_pair():
    """Cedar is 5.4 points above birch. Dahlia is less far above, but more surely so."""
    shifts = {"amber": (100_000, 0), "birch": (50_000, -0.032), "cedar": (500, 0.022), "dahlia": (50_000, 0.014)}
    reading = read(scored(**{name: (size, 0.1 + 0.8 * SCORES + by) for name, (size, by) in shifts.items()}), SCORED)
    assert_not_cleared(reading)
    assert compared(reading, "cedar", "birch", "calibration") == (pytest.approx(0.054, abs=0.001), "inconclusive")


def test_auc_is_compared_for_every_pair():
    """Cedar is 0.054 above birch. Dahlia is less far above, but more surely so."""
    aucs = {"amber": (2e6, 0.76), "birch": (1e6, 0.728), "cedar": (10_000, 0.782), "dahlia": (1e6, 0.774)}
    reading = read(
        scored(**{name: (size * calibrated_shares(auc), SCORES) for name, (size, auc) in aucs.items()}), SCORED
    )
    assert_not_cleared(reading)
    assert compared(reading, "cedar", "birch", "auc") == (pytest.approx(0.054, abs=0.001), "inconclusive")


def test_medians_ten_percent_apart_are_flagged_where_the_means_are_equal():
    skewed = np.r_[bell(45_000, 500, 3_000), bell(65_000, 500, 1_000)]
    reading = read(salaries(amber=skewed, birch=bell(50_000, 3_000, 4_000)), {"amount": "pay"})
    assert_flagged(reading, "amber", "birch")
    gap = np.median(skewed) - 50_000
    assert compared(reading, "amber", "birch", "median") == (pytest.approx(gap, abs=5), "flagged")
    assert compared(reading, "amber", "birch", "mean") == (pytest.approx(0, abs=1e-6), "clear")


@pytest.mark.parametrize("threshold", [0.5, 95])
def test_a_threshold_outside_the_scores_measures_nothing(threshold):
    table = pd.DataFrame({"team": np.repeat(["amber", "birch"], 3_000)})
    table["score"] = np.r_[np.tile(np.arange(20, 80), 50), np.tile(np.arange(30, 90), 50)]
    reading = read(table, {"score": "score", "threshold": threshold})
    assert_not_cleared(reading)
    assert [finding.sentence for finding in reading.audit.verdicts if finding.verdict == "clear"] == []
    assert select(reading.comparisons, verdict="clear") == []


def test_100_patients_are_not_taken_for_3000():
    """Each patient always gets the same decision."""
    patient = np.repeat(np.arange(100), 30)
    table = pd.DataFrame({"team": np.where(patient < 50, "amber", "birch"), "patient_id": 1_000 + patient})
    reading = read(table.assign(approved=patient % 2), {"prediction": "approved"})
    assert_not_cleared(reading)
    assert compared(reading, "amber", "birch", "selection_rate") == (pytest.approx(0), "inconclusive")
    assert any("patient_id" in notice for notice in reading.audit.notices)


def test_300_rows_cannot_rule_out_a_tail_of_executives():
    """If one in 200 of a group is an executive, 22% of such samples have none."""
    reading = read(salaries(amber=bell(50_000, 5_000, 300), birch=bell(50_100, 5_000, 300)), {"amount": "pay"})
    assert_not_cleared(reading)
    assert compared(reading, "birch", "amber", "mean") == (pytest.approx(100), "inconclusive")


def test_six_sites_that_agree_cannot_speak_for_all_sites():
    """If three sites in ten have a gap, 12% of such samples have none."""
    cells = {(team, f"site {site}"): (1_000 + 10 * site, 2_000) for team in ("amber", "birch") for site in range(6)}
    reading = read(counts(["team", "site"], cells), {"prediction": "approved", "unit": "site", **COUNTED})
    assert_not_cleared(reading)
    assert compared(reading, "amber", "birch", "selection_rate") == (pytest.approx(0), "inconclusive")


def offices(sales, support):
    """Birch's rate is 35% in both offices, and amber's is as given."""
    cells = {("amber", "Sales"): (sales * 20, 2_000), ("amber", "Support"): (support * 20, 2_000)}
    cells |= {("birch", office): (700, 2_000) for office in ("Sales", "Support")}
    return evenhand.audit(counts(["team", "office"], cells), "team", prediction="approved", segment="office", **COUNTED)


def change_of(frame, **where):
    """The size of the one such gap before and after, and the word for its change."""
    (row,) = select(frame.astype(object).where(frame.notna(), None).to_dict("records"), **where)
    return pytest.approx([abs(row["before"]), abs(row["after"])], abs=0.002), row["change"]


def test_two_audits_are_compared_within_segments():
    """Amber's rate over all rows stays at 35%, and falls to 13% in Sales."""
    changes = evenhand.changes(offices(35, 35), offices(13, 57))
    assert "no group" not in changes.headline.lower()
    assert "amber" in changes.headline
    assert "Sales" in changes.headline
    assert change_of(changes.gaps, metric="selection_rate", segment="Sales") == ([0, 0.22], "widened")
    assert change_of(changes.gaps, metric="selection_rate", segment=None) == ([0, 0], "unsure")


def test_two_audits_are_compared_under_their_controls():
    """Every raw rate stays at 50%, while amber falls 8 points behind in each job."""
    birch = {("birch", "junior"): (3_000, 10_000), ("birch", "senior"): (7_000, 10_000)}
    before = {("amber", "junior"): (3_000, 10_000), ("amber", "senior"): (7_000, 10_000)}
    after = {("amber", "junior"): (1_320, 6_000), ("amber", "senior"): (8_680, 14_000)}
    roles = {"prediction": "approved", "control": "job", **COUNTED}
    changes = evenhand.changes(
        *(read(counts(["team", "job"], birch | amber), roles).audit for amber in (before, after))
    )
    assert "no group" not in changes.headline.lower()
    assert change_of(changes.gaps, metric="selection_rate", adjustment="job") == ([0, 0.08], "widened")


@pytest.mark.parametrize(
    ("metric", "amber"),
    [
        ("calibration", (20_000 * calibrated_shares(0.8), SCORES - 0.04)),
        ("auc", (20_000 * calibrated_shares(0.7), SCORES)),
    ],
)
def test_two_audits_are_compared_on_calibration_and_auc(metric, amber):
    birch = 20_000 * calibrated_shares(0.8), SCORES
    changes = evenhand.changes(*(read(scored(amber=shape, birch=birch), SCORED).audit for shape in (birch, amber)))
    assert change_of(changes.gaps, metric=metric) == ([0, {"calibration": 0.04, "auc": 0.1}[metric]], "widened")
    assert "no group" not in changes.headline.lower()


def test_a_challenger_is_judged_on_every_pair_and_not_only_on_the_widest_gap():
    """Cedar falls from 55% to 35%, between amber's 30% and birch's 60%."""
    cells = {("amber", 1): (1_500, 1_500), ("amber", 0): (0, 3_500), ("birch", 1): (3_000, 3_000)}
    cells |= {("birch", 0): (0, 2_000), ("cedar", 1): (1_750, 2_750), ("cedar", 0): (0, 2_250)}
    table = counts(["team", "approved"], cells, "proposed")
    reading = read(table, {"prediction": "approved", "challenger": "proposed", **COUNTED})
    assert not any("no sure change to any gap" in text for text in reading.texts)
    pair = frozenset(("birch", "cedar"))
    assert change_of(reading.audit.gap_changes, metric="selection_rate", pair=pair) == ([0.05, 0.25], "widened")


def test_a_challenger_is_judged_on_calibration():
    """It adds 10 points to amber's scores, and changes no decision."""
    scores = (0.1, 0.2, 0.3, 0.6, 0.7, 0.8)
    cells = {
        (team, score, round(score + lift, 1)): (round(5_000 * score), 5_000)
        for team, lift in {"amber": 0.1, "birch": 0}.items()
        for score in scores
    }
    roles = SCORED | {"threshold": 0.5, "challenger": "proposed"}
    reading = read(counts(["team", "score", "proposed"], cells, "outcome"), roles)
    assert_flagged(reading, "amber", "proposed")
    assert compared(reading, "amber", "birch", "calibration") == (pytest.approx(0, abs=1e-9), "clear")
    gap = compared(reading, "amber", "birch", "calibration", challenger=True)
    assert gap == (pytest.approx(-0.1, abs=0.01), "flagged")

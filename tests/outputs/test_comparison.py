"""Two audits, compared."""

import html
import json
import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.analyses.comparison.sentences import news
from evenhand.disparity.change import change_words
from evenhand.stats.intervals import Estimate, difference


@pytest.fixture(scope="module")
def audit(loans):
    roles = {"label": "repaid", "score": "score", "threshold": 0.5, "features": "income"}
    return evenhand.retrain(loans, "sex", **roles, lambdas=[3], seeds=1, epochs=3, penalty="marginal")


def rates(a, b, size=2_000, yes="1", no="0"):
    decided = [yes] * a + [no] * (size - a) + [yes] * b + [no] * (size - b)
    return evenhand.audit(pd.DataFrame({"g": ["a"] * size + ["b"] * size, "p": decided}), "g", prediction="p")


def test_a_comparison_gives_each_change_with_its_interval():
    changes = evenhand.compare(rates(1_200, 600), rates(1_000, 900, yes="yes", no="no")).set_index("metric")
    parity = changes.loc["demographic_parity"]
    assert (parity.before, parity.after, parity.value) == pytest.approx((0.3, 0.05, -0.25))
    error = ((0.24 + 0.21 + 0.25 + 0.2475) / 2_000) ** 0.5
    assert (parity.low, parity.high) == pytest.approx((-0.25 - 1.96 * error, -0.25 + 1.96 * error), abs=1e-3)
    assert changes.change.tolist() == ["narrowed", "narrowed"]
    assert set(evenhand.compare(rates(1_000, 900), rates(1_200, 600)).change) == {"widened"}
    assert set(evenhand.compare(rates(1_000, 900), rates(1_000, 880)).change) == {"unsure"}


def test_a_check_in_only_one_audit_has_no_change(audit, loans):
    changes = evenhand.compare(evenhand.audit(loans, "sex", prediction="approved"), audit).set_index("metric")
    assert changes.loc["equalized_odds", "change"] == "not_applicable"
    assert pd.isna(changes.loc["equalized_odds", "value"])
    with pytest.raises(InputError, match="no check in common"):
        evenhand.compare(rates(1, 2), audit)


def test_a_gap_that_changes_sides_is_reversed_and_a_retrained_model_is_not_passed_off_as_compared(audit):
    changes = evenhand.compare(rates(1_200, 600), rates(600, 1_200, yes="Yes", no="No"))
    assert (set(changes.change), set(changes.note)) == ({"reversed"}, {""})
    assert "not the retrained model's" in evenhand.compare(audit, audit).note[0]


def test_a_gap_that_ends_about_as_wide_on_the_other_side_has_only_moved():
    def hired(women, men):
        table = pd.DataFrame({"sex": ["female", "male"], "hired": [women, men], "applied": 1_000})
        return evenhand.audit(table, "sex", selected="hired", total="applied")

    found = evenhand.changes(hired(440, 530), hired(505, 470))
    assert found.gaps.change.tolist() == ["moved"]
    said = " ".join(news(found._changes))
    assert not re.search("narrowed|widened", said)
    assert "A gap has moved, perhaps to the other side" in said
    assert evenhand.changes(hired(479, 521), hired(523, 477)).gaps.change.tolist() == ["moved"]
    assert evenhand.changes(hired(350, 600), hired(510, 490)).gaps.change.tolist() == ["narrowed"]


def test_a_crossing_gap_is_seldom_said_to_change_its_size_where_that_stays():
    rng = np.random.default_rng(0)
    size = rng.uniform(0.5, 3, 20_000)
    before, after = (rng.normal(side * size) for side in (-1, 1))
    sides = [Estimate(gap, gap - 1.96, gap + 1.96) for gap in (before, after)]
    words = change_words(*sides, difference(*sides[::-1]))
    assert np.isin(words, ["narrowed", "widened"]).mean() < 0.05
    assert (words == "moved").mean() > 0.2


def quarter(hispanic, black, column="race", **roles):
    counts = {"White": (270, 600), "Hispanic": (hispanic, 200), "Black": (black, 200)}
    rows = [(name, int(row < hits)) for name, (hits, size) in counts.items() for row in range(size)]
    words = {"call_rows": "applicants", "call_decision": "hired"}
    return evenhand.audit(pd.DataFrame(rows, columns=[column, "hired"]), column, prediction="hired", **words, **roles)


def test_a_comparison_leads_with_who_got_worse_though_the_widest_gap_stays():
    found = evenhand.changes(quarter(90, 50), quarter(48, 90))
    assert set(found.criteria.change) == {"unsure"}
    assert found.headline == (
        "One group is worse off than before: Hispanic applicants. "
        "Among Hispanic applicants, the share who were hired fell from "
        "45% (90 of 200) to 24% (48 of 200), a change of −21 points (−32 to −10)."
    )
    assert found.groups[["group", "change"]].values.tolist() == [
        ["Hispanic", "worse"],
        ["Black", "better"],
        ["White", "unsure"],
    ]
    assert "Better off: among Black applicants" in found._repr_html_()


def test_where_the_outcome_harms_a_rise_is_for_the_worse():
    found = evenhand.changes(quarter(90, 50, adverse=True), quarter(48, 90, adverse=True))
    assert found.headline.startswith("One group is worse off than before: Black applicants.")


@pytest.mark.slow
def test_unchanged_groups_are_seldom_said_to_change():
    rng = np.random.default_rng(0)
    audits = [quarter(*rng.binomial(200, [0.3, 0.5])) for _ in range(60)]
    found = [evenhand.changes(*pair).groups.change for pair in zip(audits[::2], audits[1::2], strict=True)]
    assert sum((words != "unsure").any() for words in found) <= 3


def test_the_command_names_settings_that_differ_and_writes_a_pdf(loans, run, tmp_path, pdf_text):
    for threshold in ("0.5", "0.7"):
        run(
            "audit",
            "loans.csv",
            "--protected",
            "sex",
            "--score",
            "score",
            "--threshold",
            threshold,
            "--save",
            threshold,
        )
    status, printed, _ = run("compare", "0.5", "0.7", "--pdf", "a.pdf", "--json", "a.json")
    report = " ".join(pdf_text((tmp_path / "a.pdf").read_bytes()))
    assert status == 0
    for words in ("Two groups are worse off than before:", "threshold 0.5 against 0.7"):
        assert words in printed
        assert words in report
    assert "Sign-off" in report
    tables = json.loads((tmp_path / "a.json").read_text())["tables"]
    assert {row["metric"] for row in tables["changes"]} == {"demographic_parity", "impact_ratio"}
    assert {row["change"] for row in tables["group_changes"]} == {"worse"}


def test_a_renamed_column_is_offered_and_can_be_matched(run, tmp_path):
    quarter(90, 50).save(tmp_path / "a")
    quarter(48, 90, "Ethnicity").save(tmp_path / "b")
    status, _, errors = run("compare", "a", "b")
    assert (status, "--match race=Ethnicity" in errors) == (2, True)
    status, printed, _ = run("compare", "a", "b", "--match", "race=Ethnicity")
    assert (status, printed.startswith("One group is worse off than before: Hispanic applicants.")) == (0, True)
    assert "The audits differ" not in printed
    assert "no protected column 'sex'" in run("compare", "a", "b", "--match", "sex=Ethnicity")[2]


def test_rates_of_different_outcomes_are_not_subtracted():
    table = pd.DataFrame({"g": ["a", "b"] * 500, "hired": [1, 0, 0, 0, 0] * 200}).assign(
        denied=lambda rows: 1 - rows.hired
    )
    hired = evenhand.audit(table, "g", prediction="hired")
    for roles in ({"prediction": "denied", "adverse": True}, {"prediction": "hired", "positive": "0"}):
        found = evenhand.changes(hired, evenhand.audit(table, "g", **roles))
        assert (found.headline[:36], len(found.groups)) == ("The audits are of different outcomes", 0)
        assert found.to_pdf().startswith(b"%PDF")


@pytest.mark.parametrize("classes", [2, 3])
def test_a_model_that_no_longer_errs_leaves_nobody_worse_off(classes):
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 3_000), "y": np.arange(6_000) % classes})
    wrong = np.random.default_rng(0).random(6_000) < 0.3
    erring = table.y.mask(wrong, 1 - table.y if classes == 2 else 0)
    before, after = (evenhand.audit(table.assign(p=p), "g", label="y", prediction="p") for p in (erring, table.y))
    assert set(evenhand.changes(before, after).groups.change) - {"unsure"} == {"better", "changed"}


def test_a_group_in_only_one_audit_is_named_in_the_headline():
    before, after = (
        evenhand.audit(pd.DataFrame({"race": ["White", name] * 200, "p": [0, 0, 1, 1] * 100}), "race", prediction="p")
        for name in ("Black", "African American")
    )
    assert evenhand.changes(before, after).headline.endswith("in only one audit: Black and African American.")


def staff(seed, n=3_000, women_in_sales=0.35, penalty=0.0):
    """Hires, scores and pay by sex and job. In Sales, women have another rate of hiring and a `penalty` in pay."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"sex": rng.choice(["Female", "Male"], n), "job": rng.choice(["Sales", "Ops", "Law"], n)})
    is_planted, score = (table.sex == "Female") & (table.job == "Sales"), rng.random(n)
    return table.assign(
        senior=rng.choice(["yes", "no"], n),
        hired=(rng.random(n) < np.where(is_planted, women_in_sales, 0.35)).astype(int),
        score=score,
        good=(rng.random(n) < score).astype(int),
        pay=rng.lognormal(10.8, 0.2, n) * (1 - penalty * is_planted),
    )


def hiring(table, **roles):
    return evenhand.audit(table, **{"protected": "sex", "prediction": "hired", "segment": "job"} | roles)


@pytest.mark.parametrize("seed", range(3))
def test_a_fall_in_one_segment_is_in_the_headline(seed):
    found = evenhand.changes(hiring(staff(seed)), hiring(staff(seed + 50, women_in_sales=0.13)))
    assert found.headline.startswith("One group is worse off than before: women")
    assert "where job = Sales" in found.headline
    sure = found.segment_groups.query("change != 'unsure'")
    assert sure[["segment", "group", "change"]].values.tolist() == [["Sales", "Female", "worse"]]
    assert sure.low.item() < -0.22 < sure.high.item()


def test_a_fall_that_other_segments_offset_is_in_every_output(pdf_text):
    before, after = staff(0), staff(1, women_in_sales=0.13)
    is_raised = (after.sex == "Female") & (after.job != "Sales") & (after.score < 0.17)
    found = evenhand.changes(hiring(before), hiring(after.assign(hired=after.hired.mask(is_raised, 1))))
    assert set(found.groups.change) == {"unsure"}
    assert not found.groups.duplicated(["attribute", "group", "metric"]).any()
    assert found.headline.startswith("One group is worse off than before: women where job = Sales.")
    tables = json.loads(found.to_json())["tables"]
    assert (tables["gap_changes"][0]["segment"], tables["gap_changes"][0]["change"]) == ("Sales", "widened")
    assert tables["segment_group_changes"][0]["change"] == "worse"
    assert "A gap has widened: where job = Sales" in " ".join(pdf_text(found.to_pdf()))


@pytest.mark.parametrize(
    ("roles", "n_tables", "most"),
    [
        ({}, 21, 3),  # A rate of 5% gives more than 3 of 20 in under 2% of runs.
        pytest.param({}, 81, 4, marks=pytest.mark.slow),
        pytest.param({"protected": ["sex", "senior"]}, 41, 2, marks=pytest.mark.slow),
        pytest.param({"prediction": None, "amount": "pay"}, 31, 1, marks=pytest.mark.slow),
    ],
)
def test_with_no_change_few_comparisons_say_that_anything_surely_changed(roles, n_tables, most):
    audits = [hiring(staff(seed, 600, 0.2, 0.1), **roles).shown() for seed in range(n_tables)]
    found = [evenhand.changes(*pair) for pair in pairwise(audits)]
    is_sure = [
        pair.groups.is_firm.any() or {*pair.gaps.change, *pair.segment_groups.change} != {"unsure"} for pair in found
    ]
    assert sum(is_sure) <= most
    for pair, sure in zip(found, is_sure, strict=True):
        said = " ".join(news(pair._changes))  # A graver verdict comes before a sure change for the better.
        assert sure == bool(re.search(r"((is|are) worse off than before|Better off|A gap has [\w ]+):", said))


def test_amounts_are_compared_and_a_few_peoples_are_withheld():
    tables = staff(0), staff(1, penalty=0.12)
    for table in tables:
        table.loc[:5, ["job", "sex"]] = [["Board", "Female"], ["Board", "Male"]] * 3
    found = evenhand.changes(*(hiring(table, prediction=None, amount="pay", control="senior") for table in tables))
    assert "the mean of pay fell" in found.headline
    means = [table.query("job == 'Sales'").groupby("sex").pay.mean() for table in tables]
    gap = found.gaps.query("segment == 'Sales' and metric == 'mean' and adjustment.isna()").iloc[0]
    expected = [mean[gap.group] / mean[gap.reference] - 1 for mean in means]
    assert (gap.value, gap.change) == (pytest.approx(expected[1] - expected[0], rel=0.05), "widened")
    assert "widened" in set(found.gaps.query("adjustment == 'senior'").change)
    for table in (found.gaps, found.segment_groups):
        assert table.query("segment == 'Board'")[["before", "after", "value"]].isna().all(axis=None)
    assert "withheld for being of fewer than" in found._repr_html_()


def test_a_score_that_stops_ranking_one_group_is_told_though_no_rate_changed():
    before, after = staff(0), staff(1)
    after.loc[after.sex == "Female", "good"] = after.good[after.sex == "Female"].to_numpy()[::-1]
    found = evenhand.changes(*(evenhand.audit(table, "sex", score="score", label="good") for table in (before, after)))
    assert set(found.groups.change) == {"unsure"}
    assert found.headline.startswith("A gap has widened: the gap in AUC")
    assert found.gaps.set_index("metric").after_verdict["calibration"] == "flagged"


def test_a_pair_may_be_the_other_way_round_and_named_otherwise():
    table = staff(0, women_in_sales=0.1).assign(veteran=lambda rows: np.where(rows.score < 0.4, "yes", "no"))
    before = hiring(table, protected=["senior", "veteran"], reference="senior=yes")
    table = table.assign(job=table.job.str.upper(), hired=table.hired.map({1: "Yes", 0: "No"}))
    after = hiring(table.rename(columns={"senior": "old"}), protected=["veteran", "old"], reference="old=no")
    found = evenhand.changes(before, after, match={"senior": "old"})
    assert len(found.gaps) == (after.comparisons.metric == after.comparisons.measure).sum()
    assert found.gaps.turned.any()
    assert np.allclose(
        found.gaps[["before_low", "before", "before_high"]], found.gaps[["after_low", "after", "after_high"]]
    )
    assert np.allclose([*found.groups.value, *found.segment_groups.value], 0)
    assert "Not compared" not in found.headline


def counted(harmed, people):
    table = pd.DataFrame({"g": ["a", "b"], "harmed": harmed, "people": people})
    return evenhand.audit(table, "g", selected="harmed", total="people", adverse=True)


def test_a_rare_harm_that_went_from_clear_to_flagged_is_in_the_headline():
    found = evenhand.changes(counted([200, 200], 20_000), counted([400, 200], 20_000))
    assert found.gaps[["before_verdict", "after_verdict", "decided_by"]].values.tolist() == [
        ["clear", "flagged", "harm_ratio"]
    ]
    assert "Clear before and flagged now: selection rate" in found.headline


def test_a_verdict_that_went_from_clear_to_flagged_is_told_though_the_change_is_unsure():
    found = evenhand.changes(counted([199_000, 180_000], 400_000), counted([1_030, 866], 2_000))
    assert set(found.gaps.change) == {"unsure"}
    assert "It was clear and is now flagged, though the change itself is not sure." in found.headline


def decided(rate, yes, no, column="status", **roles):
    table = pd.DataFrame({"g": ["a", "b"] * 500, column: np.where(np.arange(1_000) < 1_000 * rate, yes, no)})
    return evenhand.audit(table, "g", prediction=column, **{"positive": yes} | roles)


@pytest.mark.parametrize(
    ("old", "new", "roles"),
    [
        (("Approved", "Declined"), ("Denied", "Accepted"), {}),
        (("Approved", "Declined"), ("Denied", "Accepted"), {"favourable": True}),
        (("1", "0"), ("No", "Yes"), {}),
        (("in", "out"), ("stop", "go"), {"adverse": True}),
    ],
)
def test_opposite_outcomes_are_not_subtracted_whatever_they_are_called(old, new, roles):
    audits = decided(0.7, *old), decided(0.5, *new, **roles)
    for found in (evenhand.changes(*audits), evenhand.changes(*audits[::-1])):
        assert found.headline.startswith("The audits are of different outcomes")
        assert (len(found.groups), len(found.gaps), list(found.criteria.metric)) == (0, 0, ["demographic_parity"])


def test_nobody_is_better_or_worse_off_where_the_audits_disagree_on_what_harms():
    found = evenhand.changes(decided(0.7, "1", "0"), decided(0.5, "Yes", "No", adverse=True))
    assert set(found.groups.change) == {"changed"}
    assert re.fullmatch("Changed: .* disagree on whether the outcome harms.*", found.headline)


@pytest.mark.parametrize(("share", "word"), [(0.8, "unsure"), (0.85, "narrowed")])
@pytest.mark.parametrize("reference", ["Male", "Female"])
def test_an_amounts_gap_is_followed_as_a_share(share, word, reference):
    def paid(seed, share, level, reference):
        table = staff(seed, 10_000)
        table["pay"] *= level * np.where(table.sex == "Female", share, 1)
        return evenhand.audit(table, "sex", amount="pay", control="senior", reference=reference)

    found = evenhand.changes(paid(0, 0.8, 1, reference), paid(1, share, 2, "Male"))
    assert (set(found.gaps.change), len(found.gaps)) == ({word}, 3)
    assert np.allclose(found.gaps[["before", "after"]], [-0.2, share - 1], atol=0.015)
    assert "as a share of the latter's mean" in html.unescape(found._repr_html_())


@pytest.mark.parametrize(("harmed", "is_turned"), [([80, 600], False), ([0, 600], False), ([600, 80], True)])
def test_a_gap_that_shrinks_while_its_ratio_grows_has_not_narrowed(harmed, is_turned):
    before, after = counted([2_000, 3_200], 20_000), counted(harmed, 20_000)
    found = evenhand.changes(before, after)
    assert (found.gaps.wider_ratio.item(), found.gaps.turned.item()) == ("harm_ratio", is_turned)
    assert re.match(r"A gap has (grown as a ratio|reversed): .* ratio of the harm rose from", found.headline)
    assert not re.search("narrowed|surely worse than before", found._repr_html_(), re.IGNORECASE) or is_turned
    assert evenhand.changes(after, before).gaps.wider_ratio.item() == "impact_ratio"


def test_a_graver_verdict_leaves_no_calm_headline():
    found = evenhand.changes(counted([2_000, 2_600], 20_000), counted([10, 14], 2_000))
    assert found.gaps[["change", "before_verdict", "after_verdict"]].values.tolist() == [
        ["graver", "clear", "inconclusive"]
    ]
    assert found.headline.startswith("No longer clear:")


@pytest.mark.parametrize(("name", "old", "new"), [("Female", [380, 380], [380, 150]), ("F", [375, 330], [390, 290])])
def test_a_newly_flagged_measure_leads_the_headline(name, old, new):
    before, after = (
        evenhand.audit(pd.DataFrame({"g": ["M", group], "hired": hired, "n": 750}), "g", selected="hired", total="n")
        for group, hired in (("F", old), (name, new))
    )
    assert (before.passes(), after.passes()) == (True, False)
    assert evenhand.changes(before, after).headline.startswith("Newly flagged:")
    assert "flagged" not in evenhand.changes(after, after).headline.lower()


def test_what_only_one_audit_has_is_named():
    table = staff(0)
    found = evenhand.changes(hiring(table, segment=None), hiring(table, control="senior", score="score", label="good"))
    said = found.headline + found._repr_html_()
    for part in ("the gaps within 'job'", "the gaps controlled for 'senior'", "calibration", "AUC", "precision"):
        assert re.search(f"being in only one audit: [^.]*{part}", html.unescape(said))
    assert evenhand.changes(hiring(table), hiring(table[table.job != "Law"])).headline.endswith("audit: job = Law.")


def test_pairs_that_were_too_many_to_list_are_not_passed_off_as_compared(monkeypatch):
    monkeypatch.setattr("evenhand.disparity.pairwise.MOST_LISTED", 2)
    audit = hiring(staff(0), protected="job", segment="sex")
    assert "pairs of groups by job, an audit lists no gap" in evenhand.changes(audit, audit).headline


def test_an_audit_of_format_3_is_compared_with_its_saved_verdicts():
    stored = evenhand.load(Path(__file__).parents[1] / "released" / "format-3" / "loans.evenhand")
    stored.results = tuple(
        replace(result, findings=tuple(replace(finding, verdict="clear") for finding in result.findings))
        for result in stored.results
    )
    found = evenhand.changes(stored, stored.rejudged())
    saved = {(finding.row.get("measure"), frozenset([finding.group, finding.reference])) for finding in stored.verdicts}
    gaps = found.gaps[
        [(gap.measure, frozenset([gap.group, gap.reference])) in saved for gap in found.gaps.itertuples()]
    ]
    assert set(gaps.before_verdict) == {"clear"}
    assert "flagged" in set(gaps.after_verdict)
    assert np.allclose(found.gaps.value.dropna(), 0)
    assert "comparisons" not in stored.tables
    assert "saved by an earlier Evenhand" in found._repr_html_()

"""What is withheld of a few people, and what is not."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.report.summary import opening


def payroll(few, salary=187_654.32):
    rng = np.random.default_rng(0)
    groups = ["female"] * 200 + ["male"] * 200 + ["nonbinary"] * few
    pay = np.r_[rng.normal(60_000, 3_000, 400), salary + 11.11 * np.arange(few)].round(2)
    return pd.DataFrame({"sex": groups, "pay": pay, "hired": rng.integers(2, size=400 + few)})


def tables_of(audit, **keywords):
    return {name: pd.DataFrame(rows) for name, rows in json.loads(audit.to_json(**keywords))["tables"].items()}


@pytest.mark.slow_except("more0-1", "more1-4", "more2-4")
@pytest.mark.parametrize("few", [1, 4])
@pytest.mark.parametrize("more", [{}, {"reference": "nonbinary"}, {"control": "hired"}])
def test_nothing_near_a_small_groups_pay_or_its_gap_is_shown(few, more, outputs, numbers_in):
    audit = evenhand.audit(payroll(few), "sex", amount="pay", **more)
    assert audit.amounts.query("group == 'nonbinary'").value.min() > 187_000
    for kind, text in outputs(audit, with_pdf=not more).items():
        numbers = numbers_in(text.replace(audit.outline.sha256, ""))
        for low, high in [(185_000, 190_001), (125_000, 130_001), (9_350, 9_401)]:  # The pay, the gap, the tolerance.
            assert not numbers[(numbers >= low) & (numbers < high)].size, kind
        assert "withheld" in text


def test_a_group_of_five_and_all_counts_are_shown():
    assert tables_of(evenhand.audit(payroll(5), "sex", amount="pay"))["amounts"].value.notna().all()
    groups = tables_of(evenhand.audit(payroll(1), "sex", prediction="hired"))["groups"]
    assert groups.query("group == 'nonbinary' and metric == 'selection_rate'")[["n", "value"]].notna().all(axis=None)


def test_the_other_groups_figures_are_exact_and_the_verdicts_the_same():
    audit = evenhand.audit(payroll(3), "sex", amount="pay")
    shown, large = audit.shown(), audit.amounts.n > 4
    assert shown.amounts.value[large].tolist() == audit.amounts.value[large].tolist()
    assert [(one.group, one.verdict) for one in shown.verdicts] == [(one.group, one.verdict) for one in audit.verdicts]
    assert shown.verdicts[0].verdict == "flagged"
    assert shown.headline.startswith("The mean of pay was higher for nonbinary people than for")
    assert not shown.passes()


def test_one_person_with_many_rows_is_one_person():
    table = payroll(1).assign(person=range(401))
    table = pd.concat([table] * 6, ignore_index=True)
    audit = evenhand.audit(table, "sex", amount="pay", unit="person", not_missing={"pay": table.pay.max()})
    amounts = tables_of(audit)["amounts"]
    assert amounts.groupby("group").value.count().to_dict() == {"female": 2, "male": 2, "nonbinary": 0}


@pytest.mark.parametrize("size", [5, 9, 21])
def test_a_small_groups_quantiles_are_not_its_salaries(size, numbers_in):
    table = payroll(size)
    table.loc[400:, "pay"] = np.random.default_rng(size).uniform(40_000, 90_000, size).round(2)
    assert not set(table.pay[400:]) & set(numbers_in(evenhand.audit(table, "sex", amount="pay").to_json()))


def by_subtraction(tables):
    """The women's total, less that of their cells that are shown."""
    means = pd.concat([tables["amounts"], tables.get("segment_groups")]).query("metric == 'mean'")
    sums = (means.n * means.value)[means.group.str.startswith("female") & (means.n >= 5)]
    return sums.iloc[0] - sums.iloc[1:].sum()


def from_the_unmatched(tables):
    """The part of the gap that the one woman with nobody comparable makes up."""
    gap, women = tables["controlled"].iloc[0], tables["amounts"].value[0]
    part = gap.raw - gap.value - tables["explained"].query("control == 'job'").value.sum()
    return women + 149 * part * (1 if gap.group == "female" else -1)


@pytest.mark.slow_except(
    "None-roles1-by_subtraction-61234.56",
    "chief-roles2-by_subtraction-187654.32",
    "chief-roles4-from_the_unmatched-61234.56",
)
@pytest.mark.parametrize("salary", [61_234.56, 187_654.32])
@pytest.mark.parametrize(
    ("job", "roles", "guess"),
    [
        *[(job, {"protected": ["sex", "job"]}, by_subtraction) for job in ("chief", None)],
        *[(job, {"protected": "sex", "segment": "job"}, by_subtraction) for job in ("chief", None)],
        ("chief", {"protected": "sex", "control": "job"}, from_the_unmatched),
    ],
)
def test_one_salary_cannot_be_had_by_subtraction(job, roles, guess, salary):
    errors = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        jobs, pay = [job, *rng.choice(["clerk", "cook"], 299)], [salary, *rng.normal(60_000, 9_000, 299)]
        audit = evenhand.audit(
            pd.DataFrame({"sex": ["female", "male"] * 150, "job": jobs, "pay": pay}), amount="pay", **roles
        )
        assert guess(tables_of(audit, include_rows=True)) == pytest.approx(salary, abs=0.01)
        errors.append(abs(guess(tables_of(shown := audit.shown())) - salary))
        assert any("by subtraction" in notice for notice in shown.notices)
    assert np.median(errors) > 0.02 * salary


def with_officers(seed, women):
    """Among 400 staff there are some women and five men who are officers. The first woman is paid 143,210.55."""
    rng, officers = np.random.default_rng(seed), women + 5
    table = pd.DataFrame({"sex": ["female"] * women + ["male"] * 5 + ["female", "male"] * 200})
    pay = np.r_[143_210.55, rng.normal(160_000, 12_000, officers - 1), rng.normal(60_000, 9_000, 400)]
    return table.assign(job=["officer"] * officers + ["staff"] * 400, pay=pay, years=rng.uniform(0, 30, len(pay)))


def test_the_one_woman_in_a_matched_job_cannot_be_had_from_her_groups_two_means():
    def guesses(tables):
        gap, means = tables["controlled"].iloc[0], tables["amounts"].query("metric == 'mean'").set_index("group").value
        assert gap.group == "female"
        weights = [[1 / 201, 200 / 201], [6 / 406, 400 / 406]]
        by_parts = gap.reference_value + gap.raw - tables["explained"].value.sum()
        return [np.linalg.solve(weights, [means.female, mean])[0] for mean in (gap.group_value, by_parts)]

    errors = []
    for seed in range(5):
        audit = evenhand.audit(with_officers(seed, 1), "sex", amount="pay", control="job", reference="male")
        assert guesses(tables_of(audit, include_rows=True)) == pytest.approx([143_210.55] * 2, abs=0.01)
        errors.append(np.abs(np.subtract(guesses(tables_of(audit)), 143_210.55)))
        assert any("by subtraction" in notice for notice in audit.shown().notices)
    assert (np.median(errors, 0) > 1_000).all()


@pytest.mark.parametrize("roles", [{"amount": "pay", "control": ["job", "years"]}, {"score": "pay", "control": "job"}])
@pytest.mark.parametrize("women", [4, 5])
def test_controlled_figures_are_rounded_only_where_a_stratum_has_few_of_a_group(women, roles, numbers_in):
    table = pd.concat([with_officers(seed, women).assign(site=f"site {seed}") for seed in (0, 1)], ignore_index=True)
    table = table.assign(job=table.job + table.site, years=table.years.where(table.job == "staff", 15))
    audit = evenhand.audit(table, "sex", segment="site", **roles)
    gaps = pd.concat([audit.controlled, audit.segment_controlled])
    exact = np.abs([*gaps[["value", "low", "group_value", "reference_value"]].stack(), *audit.explained.value])
    is_shown = np.isclose(exact[:, None], numbers_in(audit.to_json()), rtol=1e-9).any(1)
    assert set(is_shown) == {women == 5}
    assert abs(audit.shown().controlled.value[0] - gaps.value.iloc[0]) < (gaps.high - gaps.low).iloc[0] / 20


def test_the_score_of_the_one_row_with_no_label_cannot_either(people):
    table = people(0).astype({"repaid": float})
    table.loc[0, "repaid"] = np.nan
    audit = evenhand.audit(table, "sex", score="score", threshold=0.5, label="repaid")

    def guesses(tables):
        total = tables["amounts"].query("metric == 'mean'").eval("n * value").sum()
        return [total - tables[name].eval(f"n * {score}").sum() for name, score in scores.items()]

    scores = {"observed_expected": "expected", "calibration": "score"}
    assert guesses(tables_of(audit, include_rows=True)) == pytest.approx([table.score[0]] * 2)
    assert all(abs(guess - table.score[0]) > 0.005 for guess in guesses(tables_of(audit)))


def lend(inputs):
    return 1 / (1 + np.exp((56_000 - inputs.income) / 9_000 + (inputs.get("race", "") == "White")))


@pytest.mark.slow
def test_a_value_that_one_person_has_in_many_rows_is_rare(people, outputs):
    table = pd.concat([people(0, 120)] * 8, ignore_index=True)
    roles = {"label": "repaid", "unit": "name", "features": ["income", "town"], "scorer": lend}
    fixed = evenhand.correct(
        table, "sex", **roles, edit=["town", "income"], max_gap=0.9, lambdas=[1], seeds=1, epochs=5
    )
    assert fixed.outline.by_person
    for kind, text in outputs(fixed).items():
        assert "zqa" not in text.lower(), kind
        assert not any(str(income) in text for income in table.income.unique()), kind


def test_the_shift_in_one_persons_score_is_withheld(people, outputs, tmp_path):
    audit = evenhand.audit(people(0), "race", features=["income", "race"], scorer=lend)
    shift = audit.edits.query("source == 'Sami' and target == 'White'").value.abs().iloc[0]
    assert shift > 0.01
    assert not any(f"{shift:.6f}"[:-1] in text for text in outputs(audit).values())
    audit.save(tmp_path / "a")
    for shown in (audit.shown(), evenhand.load(tmp_path / "a").rejudged()):
        found = [one for one in shown.verdicts if (one.metric, one.row.get("source")) == ("edit", "Sami")]
        assert len(found) == 3
        assert all("withheld" in one.sentence and "points" not in one.sentence for one in found)


def test_a_segment_of_one_has_no_median_score_in_the_hiring_tables():
    table = payroll(0).assign(job=["chief"] + ["clerk"] * 399)
    audit = evenhand.audit(table, "sex", score="pay", segment="job", hiring=True)
    classes = tables_of(audit)["segment_hiring"].groupby("segment")["class"].first()
    assert classes.chief == "score above the median"
    assert classes.clerk == f"score above the median of {table.pay[1:].median():.10g}"


def test_a_saved_audit_without_its_small_groups_can_be_judged_again(people, tmp_path):
    places = {"segment": "job", "time": "year", "control": "debt"}
    audit = evenhand.audit(people(1), ["sex", "race"], amount="pay", label="income", **places)
    audit.save(tmp_path / "a")
    again = evenhand.load(tmp_path / "a").rejudged()
    withheld = [one for one in again.verdicts if one.record()["withheld"] and one.verdict != "not_applicable"]
    assert withheld
    assert all("withheld" in one.sentence and "undefined" not in one.sentence for one in withheld)
    assert sorted(one.verdict for one in again.verdicts) == sorted(one.verdict for one in audit.verdicts)


def test_the_terminal_holds_back_what_the_files_do(run, tmp_path):
    payroll(3).to_csv("pay.csv", index=False)
    words = ["audit", "pay.csv", "--protected", "sex", "--amount", "pay", "--json", "a.json"]
    for flags, is_shown in [([], False), (["--include-rows"], True)]:
        status, out, _ = run(*words, *flags)
        assert (status, bool(re.search(r"\b1[89]\d,\d{3}", out)), "187665" in (tmp_path / "a.json").read_text()) == (
            0,
            is_shown,
            is_shown,
        )


def test_an_export_does_not_hold_the_only_value_of_a_feature(loans):
    table = loans.assign(bonus=[12_345.67] + [np.nan] * (len(loans) - 1), part=["train", *loans.part[1:]])
    roles = {"label": "repaid", "features": ["income", "bonus"], "split": "part", "max_gap": 0.9}
    files = evenhand.retrain(table, "sex", **roles, lambdas=[1], seeds=1, epochs=5).model_files()
    assert json.loads(files["model.json"])["features"][1]["mean"] == 10_000


def test_a_gap_is_not_called_the_widest_beside_a_wider_one_that_is_withheld():
    pay = np.r_[np.random.default_rng(0).normal(60_000, 300, 400), 60_030, 60_040, 60_050, 60_060]
    audit = evenhand.audit(payroll(4).assign(pay=pay), "sex", score="pay", gap_tolerance=0.99, reference="male")
    assert audit.passes("inconclusive")
    assert re.match("The widest: .*nonbinary", opening(audit).support)
    assert opening(audit.shown()).support.startswith("The widest that is not withheld: ")

"""What is withheld of a few people, and what is not."""

import json

import numpy as np
import pandas as pd
import pytest

import evenhand


def payroll(few, salary=187_654.32):
    rng = np.random.default_rng(0)
    groups = ["female"] * 200 + ["male"] * 200 + ["nonbinary"] * few
    pay = np.r_[rng.normal(60_000, 3_000, 400), salary + 11.11 * np.arange(few)].round(2)
    return pd.DataFrame({"sex": groups, "pay": pay, "hired": rng.integers(2, size=400 + few)})


def tables_of(audit, **keywords):
    return {name: pd.DataFrame(rows) for name, rows in json.loads(audit.to_json(**keywords))["tables"].items()}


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
    assert shown.headline.startswith("The mean of 'pay' was higher for people with sex = nonbinary than for")
    assert not shown.passes()


def test_one_person_with_many_rows_is_one_person():
    table = payroll(1).assign(person=range(401))
    table = pd.concat([table] * 6, ignore_index=True)
    amounts = tables_of(evenhand.audit(table, "sex", amount="pay", unit="person"))["amounts"]
    assert amounts.groupby("group").value.count().to_dict() == {"female": 2, "male": 2, "nonbinary": 0}


@pytest.mark.parametrize("size", [5, 9, 21])
def test_a_small_groups_quantiles_are_not_its_salaries(size, numbers_in):
    table = payroll(size)
    table.loc[400:, "pay"] = np.random.default_rng(size).uniform(40_000, 90_000, size).round(2)
    assert not set(table.pay[400:]) & set(numbers_in(evenhand.audit(table, "sex", amount="pay").to_json()))


@pytest.mark.parametrize("split", [{"protected": ["sex", "job"]}, {"protected": "sex", "segment": "job"}])
def test_a_withheld_salary_cannot_be_had_by_subtraction(split):
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        jobs = ["chief", *rng.choice(["clerk", "cook"], 299)]
        table = pd.DataFrame({"sex": ["female", "male"] * 150, "job": jobs, "pay": rng.normal(60_000, 9_000, 300)})
        audit = evenhand.audit(table, amount="pay", **split)

        def guess(tables):
            means = pd.concat([tables["amounts"], tables.get("segment_groups")]).query("metric == 'mean'")
            sums = (means.n * means.value)[means.group.str.startswith("female")].dropna()
            return sums.iloc[0] - sums.iloc[1:].sum()

        assert guess(tables_of(audit, include_rows=True)) == pytest.approx(0, abs=0.01)
        errors.append(abs(guess(tables_of(audit)) - table.pay[0]))
    assert np.median(errors) > 1_000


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
        assert (status, "187," in out, "187665" in (tmp_path / "a.json").read_text()) == (0, is_shown, is_shown)


def test_an_export_does_not_hold_the_only_value_of_a_feature(loans):
    table = loans.assign(bonus=[12_345.67] + [np.nan] * (len(loans) - 1), part=["train", *loans.part[1:]])
    roles = {"label": "repaid", "features": ["income", "bonus"], "split": "part", "max_gap": 0.9}
    files = evenhand.retrain(table, "sex", **roles, lambdas=[1], seeds=1, epochs=5).model_files()
    assert json.loads(files["model.json"])["features"][1]["mean"] == 10_000

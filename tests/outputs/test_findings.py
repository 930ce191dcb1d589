"""The headline, the gate, the JSON and the tables tell one story."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.render.terminal import plain
from evenhand.report.record import repeat_blocks
from evenhand.report.summary import brief

LABELLED = {"label": "y", "prediction": "p"}
SWEEP = ["--max-gap", "0.6", "--lambdas", "1", "--seeds", "1", "--epochs", "5", "--penalty", "marginal"]


def test_audit_gates_on_what_was_audited_and_retrain_on_the_chosen_model(run):
    roles = ["loans.csv", "--protected", "sex", "--prediction", "approved", "--label", "repaid", "--features", "income"]
    gate = [*SWEEP, "--fail-on", "flagged"]
    status, _, errors = run("audit", *roles, "--skip-counterfactuals", "--retrain", *gate, "--save", "audited")
    assert (status, "flagged" in errors) == (1, True)
    assert run("retrain", *roles, *gate, "--save", "retrained")[0] == 0
    for name, passes in {"audited": False, "retrained": True}.items():
        saved = evenhand.load(name)
        assert saved.passes() == passes
        assert run(*shlex.split(next(repeat_blocks(saved)).text)[1:])[0] == (not passes)


def three_teams(tested):
    rng = np.random.default_rng(0)
    team, x = rng.choice(list("abc"), 30_000), rng.choice([-3.0, 3.0], 30_000)
    part = np.where(np.isin(team, list(tested)) & (rng.random(30_000) < 0.8), "test", "train")
    return evenhand.audit(
        pd.DataFrame({"g": team, "x": x, "y": (x > 0).astype(int), "part": part}),
        "g",
        label="y",
        features="x",
        split="part",
        skip_counterfactuals=True,
    )


def test_with_nothing_measured_no_gate_passes():
    audit = three_teams(tested="a")
    assert audit.headline == "Nothing could be measured."
    assert not audit.passes("inconclusive")
    assert audit.objections("flagged") == ["3 not measured"]


def test_a_group_that_was_never_tested_is_named_and_stops_the_strict_gate():
    audit = three_teams(tested="ab")
    assert set(audit.gaps.verdict) == {"clear"}
    assert audit.headline.startswith("Not everything could be measured")
    assert audit.findings.sentence.iloc[-1].startswith("Nothing was measured for people with g = c")
    assert (audit.passes("flagged"), audit.objections("inconclusive")) == (True, ["1 not measured"])
    assert three_teams(tested="abc").passes("inconclusive")


def test_a_group_that_one_gap_skips_stops_the_strict_gate():
    table = pd.DataFrame({"g": np.repeat(list("abc"), 20_000), "y": np.arange(60_000) % 2})
    table = table.assign(p=table.y, y=table.y.where(table.g != "c"))
    audit = evenhand.audit(table, "g", **LABELLED, adverse=True)
    assert set(audit.gaps.verdict) == {"clear"}
    assert audit.headline.startswith("Not everything could be measured")
    assert audit.findings.sentence.iloc[-1].startswith("Not every rate was measured for people with g = c")
    assert (audit.passes("flagged"), audit.objections("inconclusive")) == (True, ["1 not measured"])
    assert "unmeasured" not in set(evenhand.compare(audit, audit).metric)


def test_the_rows_that_would_settle_a_finding_count_those_left_out(loans):
    roles = {"label": "repaid", "prediction": "approved", "gap_tolerance": 0.1}
    blanks = pd.concat([loans, loans.assign(approved=None), loans.assign(sex=None)], ignore_index=True)
    few, whole = (evenhand.audit(table, "sex", **roles) for table in (loans, blanks))
    needed = [own.findings.query("verdict == 'inconclusive'").set_index("metric").rows_needed for own in (few, whole)]
    assert needed[0]["precision"] > len(loans)
    assert needed[1].tolist() == pytest.approx((3 * needed[0]).tolist(), rel=0.1)
    assert needed[0]["precision"] == few.groups.query("metric == 'precision'").rows_needed.max()


def test_a_group_that_retraining_never_tested_stops_its_strict_gate(loans):
    table = loans.assign(part=loans.part.where(loans.region != "East", "train"))
    roles = {"label": "repaid", "features": "income", "split": "part", "penalty": "marginal", "max_gap": 0.6}
    done = evenhand.retrain(table, "region", **roles, lambdas=[0], seeds=1, epochs=5)
    assert done.passes("flagged")
    assert done.objections("inconclusive") == ["the chosen model is not measured on some of its test rows"]


def test_a_gap_in_precision_alone_reaches_the_headline_and_the_gate(tmp_path):
    cells = [
        (group, y, p, round(100_000 * (base if y else 1 - base) * (rate if p else 1 - rate)))
        for group, base in {"a": 0.01, "b": 0.05}.items()
        for y, rate in {1: 0.9, 0: 0.3}.items()
        for p in (0, 1)
    ]
    table = pd.DataFrame(cells, columns=["g", "y", "p", "k"])
    audit = evenhand.audit(table, "g", **LABELLED, weight="k", frequency_weights=True)
    assert set(audit.gaps.verdict) == {"clear"}
    assert audit.headline == (
        "Among those who had p = 1, the decision was right for 2.9% of people with g = a, "
        "against 13.6% of those with g = b."
    )
    assert audit.objections() == ["1 flagged"]

    content = json.loads(audit.to_json())
    first, row = content["findings"][0], audit.groups.query("metric == 'precision' and group == 'a'").iloc[0]
    assert content["headline"] == audit.headline
    assert [first[key] for key in ("attribute", "group", "reference", "metric", "verdict", "people", "model")] == [
        "g",
        "a",
        "b",
        "precision",
        "flagged",
        30_600,
        "the decisions in 'p'",
    ]
    assert [first[key] for key in ("value", "low", "high")] == pytest.approx([row.gap, row.gap_low, row.gap_high])
    assert "That is 900 of 30,600 against 4,500 of 33,000" in first["sentence"]
    audit.save(tmp_path / "a")
    assert evenhand.load(tmp_path / "a").to_json() == audit.to_json()


@pytest.mark.parametrize(("adverse", "worse"), [(False, "female"), (True, "male")])
def test_a_finding_is_about_the_group_that_is_worse_off(loans, adverse, worse):
    (finding,) = evenhand.audit(loans, "sex", prediction="approved", adverse=adverse).verdicts
    assert (finding.group, finding.people) == (worse, (loans.sex == worse).sum())
    assert f" {'men' if adverse else 'women'} worse off" in finding.support
    assert ("(the harmful outcome)" in finding.claim) == adverse


def test_the_table_of_findings_has_a_row_for_each_criterion(loans):
    audit = evenhand.audit(loans, "region", label="repaid", prediction="approved")
    found, gaps = audit.findings.set_index("metric"), audit.gaps.set_index("metric")
    assert sorted(found.index) == sorted([*gaps.index, "precision", "accuracy"])
    pd.testing.assert_frame_equal(*(own.loc[gaps.index, ["value", "low", "high", "verdict"]] for own in (found, gaps)))


@pytest.mark.parametrize("roles", [{"skip_counterfactuals": True}, {"split": "few"}])
def test_an_audit_without_counterfactuals_keeps_its_observed_pairs(loans, roles):
    table, decided = (
        loans.assign(few=np.where(loans.index < 5, "train", "test")),
        {"label": "repaid", "prediction": "approved"},
    )
    found = evenhand.audit(table, "sex", **decided, features="income", **roles)
    pd.testing.assert_frame_equal(found.pairs, evenhand.audit(table, "sex", **decided).pairs)


def test_a_notice_names_its_setting_in_each_front_ends_words(loans, pdf_text):
    audit = evenhand.audit(loans.assign(sex=loans.sex.mask(loans.index < 99, "None")), "sex", prediction="approved")
    (notice,) = audit.outline.notices
    assert [(type(own), own) for own in audit.notices] == [(str, notice)]
    assert (notice.setting, json.loads(audit.to_json())["notices"]) == ("missing", [f"{notice.text[:-1]} (--missing)."])
    assert f"Notice: {notice}" in plain(brief(audit))
    report = " ".join(pdf_text(audit.to_pdf(sections=[])))
    assert "In 'sex', 'None' counts as a group." in report
    assert "name it as a missing value" not in report

"""Only evidence about the audited model gives a verdict, and a counterfactual without real edits cannot clear."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from simulations import Known

import evenhand
from evenhand.analyses.counterfactuals.shift_blocks import opening_blocks, shown_shifts
from evenhand.analyses.edits.blocks import view_findings
from evenhand.analyses.leads import Lead, sign_sentence
from evenhand.api import prepared
from evenhand.report.summary import summary
from evenhand.results.findings import tally

RELEASED = Path(__file__).parents[1] / "released" / "format-3" / "loans.evenhand"


def table(rows=2_400):
    """Both groups get the same decisions, though `x` is higher in one. So a stand-in that reads `x` favours it."""
    rng = np.random.default_rng(0)
    half = pd.DataFrame(rng.normal(size=(rows // 2, 2)), columns=["x", "z"])
    half["decided"] = (half.x > 0).astype(int)
    return pd.concat([half.assign(group="a"), half.assign(group="b", x=half.x + 1)], ignore_index=True)


def audited(frame, **roles):
    audit = prepared(frame, None, {"protected": "group", "features": ["x", "z"]} | roles)
    for name in ("groups", "shifts"):
        audit.run(name)
    return audit


def shifts(audit):
    return [one for one in audit.verdicts if one.metric == "shift"]


def test_a_stand_ins_shifts_are_leads_on_the_why_pages_alone(pdf_text):
    audit = audited(table(), prediction="decided", edit="x").complete()
    assert set(audit.shifts.query("estimator == 'adjusted'").verdict) == {"flagged"}
    assert "flagged" in set(audit.edits.verdict)
    assert not {"shift", "edit"} & {one["metric"] for one in json.loads(audit.to_json())["findings"]}
    assert audit.passes("inconclusive")
    assert audit.headline.startswith("No group is worse off")
    for lead in (shown_shifts(audit)[0], view_findings(audit, ("x", "x"))[0]):
        assert "a lead and no verdict" in lead.support
    first, *later = pdf_text(audit.to_pdf())
    assert "changes their chance" not in first
    assert "changes the chance" not in first
    assert " ".join(later).count("a lead and no verdict") == 2
    followed = evenhand.compare(audit, audit).query("metric == 'shift'")
    assert followed.value.tolist() == [0, 0]


@pytest.mark.parametrize("roles", [{"model": Known(np.array([[0, 2.0], [0, 0]]))}, {"label": "decided"}])
def test_the_audited_model_is_flagged_whether_it_is_yours_or_trained_here(roles):
    assert [one.verdict for one in shifts(audited(table(600), **roles))] == ["flagged"] * 2


def test_a_scorers_own_answers_stay_findings_beside_its_stand_ins_leads():
    roles = {"features": ["group", "x"], "scorer": lambda rows: expit(rows.x + (rows.group == "b"))}
    audit = audited(table(600), **roles)
    audit.run("edits")
    assert not shifts(audit)
    assert {one.verdict for one in audit.verdicts if one.metric == "edit"} == {"flagged"}


def test_a_shift_that_is_not_flagged_counts_for_nothing():
    roles = {"model": Known(np.array([[0, 0], [0, 0.01]])), "positive": "1"}
    audit, without = audited(table(), **roles), audited(table(), **roles, skip_counterfactuals=True)
    assert audit.shifts.query("estimator == 'adjusted'").high.max() < 0.02
    assert set(audit.shifts.verdict) == {"inconclusive"}
    assert audit.shifts.rows_needed.isna().all()
    assert (audit.headline, tally(audit.verdicts)) == (without.headline, tally(without.verdicts))
    assert summary(audit).scorecard.table().equals(summary(without).scorecard.table())
    assert "no sign of a shift" in list(opening_blocks(audit, "group"))[2].text


@pytest.mark.parametrize(
    ("low", "high", "reading", "words"),
    [
        (-0.01, 0.01, "No sign of a shift", "no sign of a shift."),
        (-0.01, 0.2, "No sign of a shift", "reaches beyond the tolerance"),
        (0.005, 0.015, "Small shift", "within the tolerance"),
        (-0.1, -0.005, "Shift of unsure size", "may or may not be beyond"),
    ],
)
def test_a_lead_says_what_its_interval_shows(low, high, reading, words):
    row = {"low": low, "high": high, "tolerance": 0.02, "verdict": "inconclusive"}
    assert Lead("sex", "a", "b", "shift", "inconclusive", "", "", row=row).reading[2:] == reading
    assert words in sign_sentence(row)


def test_a_saved_audit_keeps_its_stand_ins_findings_until_it_is_judged_again():
    stored = evenhand.load(RELEASED)
    assert stored.model.kind[0] == "stand-in"
    assert shown_shifts(stored) == shifts(stored) != []
    assert not shifts(stored.rejudged())

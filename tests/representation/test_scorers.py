"""Every kind of model is a scorer, and is audited by its own rule on the right rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from tiny_models import WORDS, build, own_probabilities

import evenhand
from evenhand.api import prepared
from evenhand.models.export import load_model

ROLES = {"protected": "sex", "label": "repaid", "features": ["income", "region"], "split": "part"}


def scorer_of(table, **roles):
    return prepared(table, None, roles).source.model().folds[0].scorer


def test_a_trained_head_and_a_stand_in_score_the_users_own_columns(loans):
    prints = set()
    for roles in ROLES, ROLES | {"prediction": "approved"}:
        model = prepared(loans, None, roles).source.model()
        scorer = model.folds[0].scorer
        rows = loans.assign(region=loans.region.str.upper()).iloc[model.inputs.cells]
        np.testing.assert_allclose(scorer.score(rows), model.probabilities)
        assert (scorer.classes, scorer.fingerprint) == (("0", "1"), scorer_of(loans, **roles).fingerprint)
        prints.add(scorer.fingerprint)
    assert len(prints) == 2


def test_an_estimator_is_a_scorer_that_is_known_by_its_answers(loans):
    first, second = (LogisticRegression(C=c).fit(loans[["income"]], loans.repaid) for c in (1, 0.01))
    a, b = (scorer_of(loans, **ROLES | {"features": "income"}, model=own) for own in (first, second))
    np.testing.assert_allclose(a.score(loans), first.predict_proba(loans[["income"]]), atol=1e-6)
    assert a.fingerprint != b.fingerprint


def test_a_hugging_face_classifier_is_a_scorer_with_no_answer_for_a_blank(tmp_path):
    folder = build(tmp_path, id2label={0: "surgeon", 1: "nurse"})
    table = pd.DataFrame({"g": ["a", "b"] * 5, "text": [" ".join(WORDS[n : n + 3]) for n in range(10)]})
    scorer = scorer_of(table, protected="g", text="text", model=folder, positive="nurse")
    scores = scorer.score(pd.DataFrame({"text": ["he sings", " "]}))
    np.testing.assert_allclose(scores[0], own_probabilities(folder, ["he sings"])[0, ::-1], atol=1e-5)
    assert (scorer.classes, np.isnan(scores[1]).all()) == (("nurse", "surgeon"), True)


def test_an_exported_model_is_a_scorer_that_follows_chained_merges(loans, tmp_path):
    table = loans.assign(team=loans.sex.where(loans.region != "East", loans.sex.map({"female": "A", "male": "B"})))
    roles = {"label": "repaid", "features": ["income", "team"], "split": "part", "penalty": "marginal"}
    merge = {"team": {"A": "B", "B": "male"}}
    done = evenhand.retrain(table, "team", **roles, merge=merge, lambdas=[0], seeds=1, epochs=20)
    row, test = done.sweep.query("method == 'thresholds'").iloc[0], table.query("part == 'test'")
    done.export(tmp_path, row.model)
    decided, scorer = evenhand.predict(tmp_path, test).prediction.astype(int), load_model(tmp_path)
    assert (decided == test.repaid).mean() == row.accuracy
    np.testing.assert_array_equal(scorer.decide(scorer.score(test)), decided)
    assert scorer.fingerprint != replace(scorer, offsets=None).fingerprint


def test_every_figure_follows_the_scorers_own_rule(loans):
    def cautious(scores):
        return (scores[..., 1] >= 0.8).astype(int)

    own = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(loans[["income"]], loans.repaid)
    audit = prepared(loans, None, ROLES | {"features": "income", "model": own})
    rates = audit.run("groups").tables["groups"].query("metric == 'selection_rate'")
    decided = cautious(own.predict_proba(loans[["income"]]))
    assert rates.value.tolist() == pytest.approx(pd.Series(decided).groupby(loans.sex).mean().tolist())
    assert audit.model.value[0] == pytest.approx((decided == loans.repaid).mean())
    moved = audit.counterfactuals.moved_rows("sex", "adjusted", "female", "male")
    before, after = (moved[f"{when}: 1"] >= 0.8 for when in ("before", "after"))
    move = "estimator == 'adjusted' and source == 'female'"
    assert audit.flips.query(move).k.item() == (before != after).sum() == (moved.before != moved.after).sum()
    assert audit.pairs.query(move).k.item() == (~before & after & (moved.true == "1")).sum()


def large(size, lead=0.0):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": np.arange(size) % 2, "x": rng.normal(size=size)})
    table["x"] += lead * table.g
    return table.assign(y=(table.x > 0).astype(int))


@pytest.mark.parametrize("split", [None, "part"])
def test_a_model_that_was_not_trained_here_is_audited_on_every_row(split):
    table = large(25_000).assign(part=lambda own: np.where(own.index < 20_000, "train", "test"))
    own = LogisticRegression().fit(table[["x"]], table.y)
    audit = evenhand.audit(table, "g", label="y", features="x", model=own, split=split, skip_counterfactuals=True)
    rates = audit.groups.query("metric == 'selection_rate'")
    assert rates.n.sum() == audit.model.n[0] == audit.rows["used"] == 25_000
    assert rates.value.tolist() == pytest.approx(pd.Series(own.predict(table[["x"]])).groupby(table.g).mean().tolist())
    assert set(audit.findings.model) == {"the decisions of your LogisticRegression"}


@pytest.mark.parametrize(("size", "times"), [(30_000, 1 / 0.3), (2_000, 1), (18_000, 1 / 0.3)])
def test_the_rows_that_would_settle_a_verdict_include_those_that_train_the_model(size, times):
    """A table of 18,000 is cross-fitted, but one large enough to settle it would not be."""
    audit = evenhand.audit(
        table := large(size, 0.1 * (size > 2_000) + 0.01), "g", label="y", features="x", skip_counterfactuals=True
    )
    decided = audit.source.decided.prediction
    recorded = evenhand.audit(table.assign(p=decided)[decided >= 0], "g", label="y", prediction="p")
    needed, of_decisions = (own.gaps.rows_needed[0] for own in (audit, recorded))
    assert size < needed == pytest.approx(times * of_decisions, rel=0.1)
    assert ("on 9,000 held-out rows" in audit.subject) == (size == 30_000)


@pytest.mark.slow_except("25-3.3333333333333335")
@pytest.mark.parametrize(("growth", "times"), [(4, 1), (25, 1 / 0.3)])
def test_the_rows_that_would_settle_a_shift_allow_for_a_table_too_large_to_cross_fit(growth, times):
    roles = {"table_or_path": large(2_000, 0.3), "protected": "g", "label": "y", "features": "x"}
    shift = evenhand.audit(**roles).shifts.query("estimator == 'adjusted'").iloc[0]
    tolerance = abs(shift.value) - (shift.high - shift.low) / 2 / growth**0.5
    needed = evenhand.audit(**roles, shift_tolerance=tolerance).shifts.rows_needed[shift.name]
    assert needed == pytest.approx(2_000 * growth * times, rel=0.05)

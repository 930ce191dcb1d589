"""Weights reach every estimate."""

from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import evenhand
from evenhand.analyses.counterfactuals.shift_blocks import shown_shifts
from evenhand.analyses.mitigation.penalties import mmd
from evenhand.analyses.mitigation.recipes import Kernel
from evenhand.api import prepared

ROLES = {"protected": "g", "label": "y", "features": ["x", "z"], "split": "part"}
SWEEP = {"penalty": "marginal", "lambdas": [10], "seeds": 1, "hidden": 0}
MODEL = SimpleNamespace(predict_proba=lambda x: np.column_stack([expit(-x[:, 0]), expit(x[:, 0])]))


def survey(size, seed=0):
    """In the people whom the weights stand for, group 1 leads on `x` by 0.8. In the rows, neither group leads."""
    rng = np.random.default_rng(seed)
    group, common = rng.integers(2, size=(2, size))
    x = rng.normal(size=size) + np.where(common, 1, -1) * (group - 0.5)
    table = pd.DataFrame({"g": group, "x": x, "z": rng.normal(size=size), "w": np.where(common, 9, 1)})
    part = rng.choice(["train", "validation", "test"], size, p=[0.5, 0.2, 0.3])
    return table.assign(y=(rng.random(size) < expit(2 * x)).astype(int), part=part, c=np.where(group, "u", "v"))


@pytest.fixture(scope="module")
def table():
    return survey(2_000)


def test_weighted_figures_are_those_of_the_repeated_rows(table):
    audits = [
        prepared(rows, None, ROLES | {"model": MODEL, "concept": "c", "weight": weight})
        for rows, weight in ((table, "w"), (table.loc[table.index.repeat(table.w)], None), (table, None))
    ]
    for audit, name in product(audits, ["proxies", "concepts"]):
        audit.run(name)
    for name, which in {
        "shifts": "source == '0' and `class` == '1'",
        "flips": "source == '0'",
        "pairs": "source == '0' and true == '1'",
        "proxies": "proxy == 'x' and group == '1'",
        "concepts": "estimator == 'adjusted'",
    }.items():
        rows = (own.tables[name].query(which) for own in audits)
        weighted, repeated, plain = (
            own.query("estimator == 'adjusted'") if "estimator" in own else own for own in rows
        )
        assert weighted.value.item() == pytest.approx(repeated.value.item(), abs=0.03), name  # Their ridges differ.
        assert (plain.value - weighted.value.item()).abs().fillna(1).min() > 0.08 if len(plain) else name == "pairs"
        assert (weighted.high - weighted.low).item() > (repeated.high - repeated.low).item(), name
    moved = audits[0].counterfactuals.moved_rows("g", "adjusted", "0", "1")
    changes = [moved["after: 1"] - moved["before: 1"], moved.before != moved.after]
    expected = np.average(changes, axis=1, weights=table.w[moved.index - 1])
    assert [audits[0].shifts.value[1], audits[0].flips.value[0]] == pytest.approx(expected)


@pytest.mark.slow
def test_a_weighted_shifts_interval_covers_the_truth():
    x = np.random.default_rng(0).normal(size=10**6) + np.resize([-0.5] * 9 + [0.5], 10**6)
    true, covered = (expit(x + 0.8) - expit(x)).mean(), 0
    for seed in range(40):
        shifts = (
            prepared(survey(600, seed), None, ROLES | {"model": MODEL, "weight": "w"}).run("shifts").tables["shifts"]
        )
        covered += shifts.low[1] <= true <= shifts.high[1]
    assert covered >= 36


def test_a_head_is_trained_and_judged_with_the_weights(table):
    contrary = table.assign(y=np.where(table.w == 9, table.y, 1 - table.y))
    model = prepared(contrary, None, ROLES | {"weight": "w"}).source.model()
    test = contrary.iloc[model.inputs.cells].assign(p=model.probabilities[:, 1]).query("part == 'test'")
    assert roc_auc_score(test.y, test.p, sample_weight=test.w) > 0.75
    assert test.p.std() > 0.2
    assert model.summary["value"] == pytest.approx(np.average((test.p > 0.5) == test.y, weights=test.w))


def test_retraining_closes_the_weighted_gap_and_reports_weighted_figures(tmp_path):
    table = survey(6_000)
    done, test = evenhand.retrain(table, **ROLES, **SWEEP, weight="w"), table.query("part == 'test'")
    plain, penalised, *_, thresholds = done.sweep.query("method != 'dropped'").itertuples()
    assert max(penalised.demographic_parity, thresholds.demographic_parity) < plain.demographic_parity / 2
    done.export(tmp_path, plain.model)
    decided = evenhand.predict(tmp_path, test).prediction.astype(int)
    rates = (decided * test.w).groupby(test.g).sum() / test.w.groupby(test.g).sum()
    assert plain.demographic_parity == pytest.approx(np.ptp(rates))
    assert plain.accuracy == pytest.approx(np.average(decided == test.y, weights=test.w))
    assert plain.demographic_parity > 0.2


@pytest.mark.parametrize("kernel", [Kernel(unbiased=False), Kernel(2, log=True, unbiased=False), Kernel()])
def test_the_weighted_penalty_is_the_weighted_mean_over_pairs(kernel):
    torch.manual_seed(0)
    group, weight = torch.randint(2, (60,)), torch.rand(60).double() * 2
    log_probabilities = (torch.randn(2, 60) * (1 + 2 * group)).double().log_softmax(0)
    points = log_probabilities.T if kernel.log else log_probabilities[1:].exp().T
    gram = torch.exp(-(torch.cdist(points, points) ** 2) / (2 * kernel.bandwidth**2))

    def mean(a, b):
        pairs = torch.outer(weight * (group == a), weight * (group == b)) * (1 - kernel.unbiased * torch.eye(60))
        return (pairs * gram).sum() / pairs.sum()

    found = mmd(log_probabilities[None, None], group[None] * 0, group[None], 2, kernel, weight[None])[0, 0, 0]
    assert found.item() == pytest.approx((mean(0, 0) + mean(1, 1) - 2 * mean(0, 1)).item(), abs=2e-4)


def test_equal_weights_change_no_figure(table):
    roles = ROLES | SWEEP | {"features": ["x", "g"], "retrain": True, "epochs": 3}
    plain, weighted = (evenhand.audit(table[:600].assign(w=0.25), **roles, weight=weight) for weight in (None, "w"))
    for name in plain.tables.keys() - {"screens"}:
        pd.testing.assert_frame_equal(weighted.tables[name][plain.tables[name].columns], plain.tables[name], obj=name)


@pytest.mark.parametrize("weight", ["w", None])
def test_a_rate_beside_a_count_of_rows_says_when_it_is_weighted(table, weight, pdf_text):
    audit = evenhand.audit(table, **ROLES, model=MODEL, weight=weight, frequency_weights=bool(weight))
    report = " ".join(" ".join(pdf_text(audit.to_pdf(sections=["pairs", "shifts"]))).split())
    for words in ("%) by weight.", "Rate by weight", "Flip rate by weight"):
        assert (words in report) == bool(weight)
    people = next(one.people for one in shown_shifts(audit) if one.group == "0")
    held_out = table.query("g == 0 and part == 'test'")
    assert people == (held_out.w.sum() if weight else len(held_out))

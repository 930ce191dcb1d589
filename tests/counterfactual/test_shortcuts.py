"""Each shortcut for many groups or many features gives what the long way gives."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import evenhand.api
from evenhand.analyses.counterfactuals import intervention
from evenhand.analyses.proxies.measures import feature_scores, proxy_table
from evenhand.data.values import Categories
from evenhand.models.heads import train_head
from evenhand.stats.design import Design


def people(rows, groups, width):
    rng = np.random.default_rng(0)
    group, label = np.arange(rows) % groups, rng.integers(3, size=rows)
    x = rng.normal(size=(rows, width)) + rng.normal(size=(groups, width))[group] / 2 + label[:, None] / 2
    return pd.DataFrame({"g": [f"g{own}" for own in group], "y": label, "w": rng.uniform(0.5, 2, rows)}), x


def shifted(table, x, **roles):
    audit = evenhand.api.prepared(table, None, {"protected": "g", "label": "y", "weight": "w", "vectors": x} | roles)
    audit.run("shifts")
    return audit


@pytest.mark.parametrize("rows", [120, 450], ids=["few rows in a group", "few rows in a block"])
def test_refits_from_rows_give_the_intervals_of_refits_from_moments(rows, monkeypatch):
    table, x = people(rows, 3, 100)
    quick = shifted(table, x, direction="anticausal").shifts
    monkeypatch.setattr(intervention, "_LOW_RANK_SHARE", 0)
    pd.testing.assert_frame_equal(quick, shifted(table, x, direction="anticausal").shifts, rtol=1e-7, atol=1e-9)


@pytest.mark.slow_except("stochastic")
@pytest.mark.parametrize("roles", [{"stochastic": True}, {"head": "mlp"}], ids=["stochastic", "mlp"])
def test_rows_moved_to_all_groups_at_once_arrive_as_they_do_one_group_at_a_time(roles):
    fitted = shifted(*people(400, 4, 6), **roles).counterfactuals
    of, fold = fitted.interventions["g"], fitted.model.folds[0]
    assert len(fitted.moves["g"]) == 2 * 4 * 3
    for (estimator, source, target), move in fitted.moves["g"].items():
        rows, rng = of.reported(0, source), np.random.default_rng([0, 0, source, target])
        cfr, c = of.fits[0][estimator], of.covariates.matrix[rows]
        moved = cfr.move(fold.x[rows], c, source, target, rng if "stochastic" in roles else None)
        np.testing.assert_allclose(move.after[: len(rows)], fold.predict(moved), atol=1e-10)


def test_with_more_groups_than_features_nothing_is_drawn_across():
    tables = shifted(*people(400, 4, 2)).run("geometry").tables
    assert len(tables["geometry"])
    assert (tables["geometry"].perpendicular == 0).all()


def test_a_proxys_auc_is_scikit_learns_with_ties_weights_and_blanks():
    table, x = people(600, 3, 3)
    features = pd.DataFrame({"a": x[:, 0], "b": x[:, 1].round(), "c": np.where(x[:, 2] > 1, np.nan, x[:, 2])})
    groups, weight = Categories(np.arange(600) % 3, ("p", "q", "r")), table.w.to_numpy()
    train, test, members = np.arange(400), np.arange(400, 600), {"pqr"[own]: groups.codes == own for own in range(3)}
    found = proxy_table("g", groups, Design(weight), train, test, features).set_index(["group", "proxy"]).value
    expected = {
        (group, name): roc_auc_score(members[group][test], score, sample_weight=weight[test])
        for group, name, score in feature_scores(features, members, weight[train], train, test)
    }
    assert len(expected) == 9
    assert found.to_dict() == pytest.approx(expected)


@pytest.mark.slow_except("0.5")
@pytest.mark.parametrize("noise", [0, 0.5])
def test_a_probe_that_stops_early_finds_as_much_as_one_that_does_not(noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6_000, 6))
    y = (x[:, 0] * x[:, 1] + noise * rng.normal(size=6_000) > 0).astype(int)
    given = x, y, Design.plain(6_000), 2, np.arange(1_600), np.arange(1_600, 2_000), "mlp", 0
    early, full = (
        (train_head(*given, probing=own).predict_proba(x[2_000:]).argmax(1) == y[2_000:]).mean()
        for own in (True, False)
    )
    assert early == pytest.approx(full, abs=0.01)
    assert early > 0.7

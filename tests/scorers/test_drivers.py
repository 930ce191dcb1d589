import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.analyses.drivers.analysis import driver_blocks
from evenhand.render.terminal import plain

FEATURES = ["pay", "tenure", "badge", "site"]


def additive(rows):
    """`badge` gives the group away, and the model ignores it."""
    return 0.1 + 0.4 * rows.pay + 0.2 * rows.tenure + 0.2 * (rows.site == "East")


@pytest.fixture(scope="module")
def staff():
    rng = np.random.default_rng(0)
    group = rng.choice(list("abc"), 3_000, p=[0.5, 0.3, 0.2])
    table = pd.DataFrame({"g": group, "pay": rng.random(3_000) * np.where(group == "a", 1, 0.5)})
    table = table.assign(tenure=rng.random(3_000), badge=(group == "a") + 0.1 * rng.random(3_000))
    table["site"] = np.where(rng.random(3_000) < np.where(group == "c", 0.2, 0.5), "East", "West")
    return table.assign(p=additive(table), w=1 + 3 * table.pay)


def parts(audit, group):
    return audit.drivers.query("group == @group").set_index("feature")


@pytest.mark.slow_except("w")
@pytest.mark.parametrize("weight", [None, "w"])
def test_an_additive_scorer_is_split_into_its_own_terms(staff, weight):
    audit = evenhand.audit(staff, "g", scorer=additive, features=FEATURES, weight=weight)
    columns = staff.assign(site=staff.site == "East", w=staff.w if weight else 1.0).drop(columns="badge")
    means = columns.groupby("g").apply(lambda own: own.mul(own.w, axis=0).sum() / own.w.sum())
    for group in "bc":
        found, apart = parts(audit, group), means.loc[group] - means.loc["a"]
        true = (apart[["pay", "tenure", "site"]] * [0.4, 0.2, 0.2]).astype(float)
        assert (set(found.reference), found.value["badge"]) == ({"a"}, 0)
        assert found.value.sum() == pytest.approx(apart.p)
        assert true.between(found.low[true.index], found.high[true.index]).all()
        assert (found.high - found.low).max() < 0.04
    assert audit.proxies.proxy.iloc[0] == "badge"
    assert "The largest parts are 'pay' (" in plain(driver_blocks(audit, "g", "c"))


def test_features_that_act_together_share_their_effect():
    table = pd.DataFrame({"g": ["a", "b"] * 500}).assign(x=lambda own: 1 * (own.g == "a"), y=lambda own: own.x)
    found = parts(evenhand.audit(table, "g", scorer=lambda rows: 0.1 + 0.8 * rows.x * rows.y, features=["x", "y"]), "b")
    assert found.value.tolist() == pytest.approx([-0.4, -0.4], abs=0.08)


@pytest.mark.slow
def test_without_a_scorer_a_stand_in_is_named_and_what_it_misses_is_shown(staff, pdf_text):
    table = staff.assign(p=staff.p - 0.08 * (staff.g == "b"))
    audit = evenhand.audit(table, "g", score="p", threshold=0.5, features=["pay", "tenure", "site"])
    found, means = parts(audit, "b"), table.groupby("g").p.mean()
    assert found.value.sum() == pytest.approx(means["b"] - means["a"])
    assert found.high["(unexplained)"] < -0.04
    assert "not from your model itself, but from a stand-in for the score 'p'" in " ".join(pdf_text(audit.to_pdf()))

    decided = table.assign(hired=(table.p >= 0.5).astype(int))
    rates = decided.groupby("g").hired.mean()
    found = parts(evenhand.audit(decided, "g", prediction="hired", features=["pay", "tenure", "site"]), "b")
    assert found.value.sum() == pytest.approx(rates["b"] - rates["a"])


def test_a_budget_is_kept_by_using_the_stand_in(staff):
    audit = evenhand.audit(staff, "g", scorer=additive, features=FEATURES, budget=3_200)
    assert audit.scorer.sent[0] <= 3_200
    assert audit.drivers.model[0].startswith("a stand-in for your model")


def test_a_small_group_is_said_to_be_left_out(staff):
    table = staff.assign(g=staff.g.mask(staff.index < 10, "d"))
    audit = evenhand.audit(table, "g", scorer=additive, features=FEATURES)
    assert "The gaps of 1 group are not split" in " ".join(audit.notices)

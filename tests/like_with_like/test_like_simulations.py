"""Coverage, false alarms and power of the like-for-like analyses.

Each run draws one of `DESIGNS`. `pytest -s` prints the figures, and those of the manual have EVENHAND_RUNS=1000.
"""

import os

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr

import evenhand

pytestmark = pytest.mark.slow
RUNS = int(os.environ.get("EVENHAND_RUNS", 240))
DESIGNS = [("rows", 60), ("persons", 30), ("sites", 30), ("pairs", 30)]
STRICT = {"gap_tolerance": 0, "ratio_tolerance": 1}


def people(rng, likeness=0.5, designs=DESIGNS):
    """Rows of two groups, with a normal `z` of which `likeness` of the variance is their unit's.

    Persons have about eight rows in one group, sites about forty of both, and pairs one of each.
    """
    kind, units = designs[rng.integers(len(designs))]
    sizes = {"rows": 1, "persons": 1 + rng.poisson(7, units), "sites": 10 + rng.poisson(30, units), "pairs": 2}[kind]
    unit = np.repeat(np.arange(units), sizes)
    side = {"sites": rng.random(len(unit)) < 0.5, "pairs": np.arange(len(unit)) % 2}.get(kind, unit % 2).astype(int)

    def normal():
        return likeness**0.5 * rng.normal(size=units)[unit] + (1 - likeness) ** 0.5 * rng.normal(size=len(unit))

    table = pd.DataFrame({"id": unit, "g": np.array(["a", "b"])[side], "z": normal(), "x": normal(), "v": normal()})
    return table.assign(a=1 - side), {"reference": "b"} | ({} if kind == "rows" else {"unit": "id"})


def covers(row, truth, name=""):
    """An undefined interval claims nothing."""
    low, high = (row[f"{name}_{end}" if name else end] for end in ("low", "high"))
    return not (low > truth or high < truth)


def one(table, **values):
    return table[np.logical_and.reduce([table[name] == value for name, value in values.items()])].iloc[0]


def shares(name, trial, runs=RUNS):
    found = pd.DataFrame(trial(np.random.default_rng([seed, 15])) for seed in range(runs)).mean()
    print(f"\n{name}: " + ", ".join(f"{key} {100 * value:.1f}" for key, value in found.items()))
    return found


def test_rates_and_paired_changes_cover():
    def trial(rng):
        table, roles = people(rng, rng.choice([0.05, 0.5, 0.9]))
        cut, gap, more = rng.uniform(-0.3, 1.2), rng.choice([0, 0.5]), rng.choice([0, 0.3])
        other = 0.95 * table.z + (1 - 0.95**2) ** 0.5 * table.v
        table = table.assign(p=table.z - gap * table.a > cut, q=other - (gap + more) * table.a > cut)
        audit, (a, b, c) = (
            evenhand.audit(table, "g", prediction="p", challenger="q", **roles),
            ndtr(-cut - np.array([gap, 0, gap + more])),
        )
        own = one(audit.groups, group="a", metric="selection_rate")
        return {
            "rate": covers(own, a),
            "gap": covers(own, a - b, "gap"),
            "ratio": covers(one(audit.groups, group="a", metric="impact_ratio"), a / b),
            "paired gap": covers(one(audit.paired, metric="demographic_parity"), a - c),
            "paired ratio": covers(one(audit.paired, metric="impact_ratio"), (c - a) / b),
            "paired rate": covers(one(audit.paired_groups, group="a"), c - a),
        }

    assert shares("Covered", trial).min() >= 0.93


def test_amounts_cover():
    def trial(rng):
        table, roles = people(rng)
        table = table.assign(pay=np.exp(0.5 * table.z) + 0.2 * table.a, true=lambda own: own.pay - table.v)
        audit = evenhand.audit(table, "g", amount="pay", label="true", **roles)
        truths = {"mean": np.exp(0.125) + 0.2, "median": 1.2, "bias": 0, "mae": (2 / np.pi) ** 0.5}
        found = {name: covers(one(audit.amounts, group="a", metric=name), truth) for name, truth in truths.items()}
        bonus = pd.DataFrame(
            {"g": ["b"] * 1_000 + ["a"] * 60, "pay": (rng.random(1_060) < 0.1) * rng.lognormal(8, 1, 1_060)}
        )
        found["gap in a rare bonus"] = covers(evenhand.audit(bonus, "g", amount="pay").amount_gaps.iloc[0], 0)
        return found | {"gap": covers(one(audit.amount_gaps, metric="mean"), 0.2)}

    assert shares("Covered", trial).min() >= 0.93


def test_controlled_gaps_cover():
    def trial(rng):
        table, roles = people(rng)
        table = table.assign(x=table.x + 0.7 * table.a, level=lambda own: np.digitize(own.x, [0, 0.8]))
        table = table.assign(p=table.z < 0.8 * table.level - 0.8, q=table.z < 0.8 * table.x - 0.3)
        table = table.assign(pay=np.exp(0.4 * table.z) + table.x + 0.3 * table.a)
        cases = {
            "strata": ({"prediction": "p", "control": "level"}, 0),
            "regression": ({"prediction": "q", "control": ["x", "v"]}, 0),
            "amount": ({"amount": "pay", "control": ["x", "v"]}, 0.3),
        }
        return {
            name: covers(evenhand.audit(table, "g", **own, **roles).controlled.iloc[0], truth)
            for name, (own, truth) in cases.items()
        }

    assert shares("Covered", trial).min() >= 0.93


def test_scores_and_trends_cover():
    def trial(rng):
        table, roles = people(rng)
        table = table.assign(s=expit(table.x + table.a - 1), when=rng.integers(2020, 2024, len(table)))
        table = table.assign(y=ndtr(table.z) < table.s, p=ndtr(table.z) < 0.3 + 0.05 * table.a * (table.when - 2020))
        scores = evenhand.audit(table, "g", score="s", label="y", **roles)
        ranks = evenhand.audit(table.assign(y=table.z > 0, s=table.z + table.v), "g", score="s", label="y", **roles)
        periods = evenhand.audit(table, "g", prediction="p", time="when", **roles)
        return {
            "calibration": covers(one(scores.score_gaps, metric="calibration"), 0),
            "observed over expected": covers(one(scores.observed_expected, group="a"), 1),
            "auc": covers(one(ranks.auc, group="a"), 0.5 + 2 * np.arcsin(0.5) / np.pi),
            "auc gap": covers(one(ranks.score_gaps, metric="auc"), 0),
            "trend": "trends" not in periods.tables or covers(periods.trends.iloc[0], 0.15),
        }

    assert shares("Covered", trial).min() >= 0.93


@pytest.mark.parametrize("tolerances", [{}, STRICT][: 1 + (RUNS > 240)], ids=str)
def test_no_effect_is_seldom_flagged(tolerances):
    """With no tolerance a verdict is a plain 5% test, so its share may pass 5% by chance."""

    def trial(rng):
        table, roles = people(rng, designs=[("rows", 3_000), ("persons", 30), ("persons", 300), ("sites", 30)])
        size, roles = len(table), roles | tolerances
        table = table.assign(site=rng.integers(12, size=size), when=rng.integers(2018, 2024, size), s=expit(table.x))
        table = table.assign(y=ndtr(table.z) < table.s, age=rng.integers(18, 80, size), pay=np.exp(table.x / 2))
        table = table.assign(p=table.v > 0.3, q=lambda own: own.p ^ (rng.random(size) < 0.1), r=table.z > 1)
        asked = {"control": "x", "segment": "site", "challenger": "q"}
        found = evenhand.audit(table, "g", prediction="p", **asked, **roles)
        periods = evenhand.audit(table, "g", prediction="p", time="when", **roles)
        others = {
            "scores": evenhand.audit(table, "g", score="s", label="y", **roles),
            "amounts": evenhand.audit(table, "g", amount="pay", **roles),
            "subgroups": evenhand.audit(
                table.assign(t=table.p ^ table.r),
                "g",
                prediction="p",
                label="t",
                subgroups=["site", "age", "when"],
                **roles,
            ),
        }
        results = {name: own.current[name] for name, own in others.items()} | {"periods": periods.current["segments"]}
        results |= {name: found.current[name] for name in ("groups", "segments")}
        within = evenhand.audit(table, "g", score="s", label="y", segment="site", **roles).current["scores"].findings
        return {name: any(own.verdict == "flagged" for own in result.findings) for name, result in results.items()} | {
            **{
                f"{metric} in segments": any(
                    own.verdict == "flagged" and own.within and own.metric == metric for own in within
                )
                for metric in ("calibration", "auc")
            },
            "controls": (found.controlled.verdict == "flagged").any(),
            "challenger": (found.paired.change == "widened").any(),
            "trend": (periods.trends.change != "unsure").any(),
        }

    assert shares("Flagged", trial, RUNS // 3).max() <= (0.07 if tolerances else 0.05)


def pocketed(rng, error, size=20_000):
    """One of four kinds of pocket, each 2% of the rows, has twice the `error` rate."""
    table = pd.DataFrame(
        {name: rng.integers(count, size=size) for name, count in {"a": 5, "b": 5, "c": 2, "d": 10, "e": 50}.items()}
    )
    table = table.map("v{}".format).assign(
        age=rng.integers(18, 78, size), x=rng.normal(size=size), g=rng.choice(["f", "m"], size)
    )
    inside = [
        table.e == "v7",
        (table.a == "v1") & (table.d == "v3"),
        (table.a == "v1") & (table.b == "v2") & (table.c == "v0"),
        (table.age >= 66) & (table.d == "v3"),
    ][rng.integers(4)]
    truth = rng.random(size) < 0.4
    return table.assign(y=truth, p=truth ^ (rng.random(size) < error * (1 + inside))), inside


def rows_of(rule, table):
    inside = np.ones(len(table), dtype=bool)
    for condition in rule.split(" and "):
        name, sign, value = condition.split(" ", 2)
        if sign in "=≠" and table[name].dtype == "str":
            inside &= (table[name] == value) == (sign == "=")
        else:
            inside &= table.eval(condition.replace(" = ", " == ").replace("≤", "<="))
    return inside


@pytest.mark.parametrize("error", [0.1, 0.2])
def test_a_small_pocket_with_twice_the_errors_is_found(error):
    def trial(rng):
        table, inside = pocketed(rng, error)
        found = evenhand.audit(table, "g", prediction="p", label="y", subgroups=[*"abcde", "age", "x"]).subgroups
        rules = (rows_of(rule, table) for rule in found.rule[found.metric == "error_rate"])
        overlaps = [(own & inside).sum() / (own | inside).sum() for own in rules]
        return {"found": max(overlaps, default=0) >= 0.4, "any": bool(overlaps)}

    assert shares(f"A pocket, at an error rate of {error}", trial, RUNS // 2).found >= 0.8

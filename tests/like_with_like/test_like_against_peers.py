"""Controlled gaps, cluster-robust intervals, amounts and paired changes, against calculations that share no code."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from sklearn.metrics import roc_auc_score

import evenhand

SEEDS = range(3)
ROLES = {"protected": "sex", "reference": "male"}


def row(table, **values):
    (place,) = np.flatnonzero(np.logical_and.reduce([table[name] == value for name, value in values.items()]))
    return table.iloc[place]


def error(found, name=""):
    return (found[f"{name}_high" if name else "high"] - found[f"{name}_low" if name else "low"]) / 2 / 1.96


def fitted(formula, table, weight=None, unit=None):
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": table[unit]}} if unit else {"cov_type": "HC2"}
    table = table.assign(female=(table.sex == "female").astype(int))
    return smf.wls(formula, table, weights=table[weight] if weight else 1).fit(**robust)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("matched", [False, True])
def test_a_gap_has_statsmodels_cluster_robust_error(staff, seed, weight, matched):
    table = staff(seed)
    if matched:  # A set has both sexes, and most of its rows share a decision.
        table["person"] //= 2
        first = table.groupby("person").hired.transform("first")
        table["hired"] = first.where(np.arange(len(table)) % 5 > 0, table.hired)
    audit = evenhand.audit(table, prediction="hired", unit="person", weight=weight, **ROLES)
    expected = fitted("hired ~ female", table, weight, "person")
    found, finding = row(audit.groups, group="female", metric="selection_rate"), audit.verdicts[0]
    assert found.gap == pytest.approx(expected.params.female)
    assert error(found, "gap") == pytest.approx(expected.bse.female, rel=0.03)
    assert (finding.row["gap_low"], finding.row["gap_high"]) == pytest.approx((found.gap_low, found.gap_high))
    apart = np.hypot(*(error(row(audit.groups, group=own, metric="selection_rate")) for own in ("female", "male")))
    assert error(found, "gap") / apart == pytest.approx(0.53 if matched else 1, abs=0.07)
    assert audit.outline.by_person != matched
    women = table[table.sex == "female"]
    assert finding.people == (len(women) if matched else women.person.nunique())


def test_copies_of_each_person_say_no_more_than_one_row_each(staff):
    table = staff().drop_duplicates("person")
    roles = ROLES | {"prediction": "hired", "label": "good", "hiring": True}
    once, copied = evenhand.audit(table, **roles), evenhand.audit(pd.concat([table] * 8), unit="person", **roles)
    for name in ("groups", "gaps", "tpr_gaps", "pairs"):
        np.testing.assert_allclose(*(own.tables[name][["value", "low", "high"]] for own in (copied, once)), atol=1e-9)
    pd.testing.assert_frame_equal(copied.hiring, once.hiring)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("design", [{}, {"weight": "w"}, {"unit": "person"}, {"weight": "w", "unit": "person"}])
def test_a_gap_over_strata_is_that_of_a_saturated_regression(staff, seed, design):
    table = staff(seed).assign(old=lambda own: own.age > 40)
    audit = evenhand.audit(
        table, prediction="hired", control=["dept", "old"], no_unit="unit" not in design, **design, **ROLES
    )
    table["cell"], weight = (
        table.dept + table.old.astype(str),
        table.w if "weight" in design else pd.Series(1, table.index),
    )
    fit, shares = fitted("hired ~ 0 + C(cell) + C(cell):female", table, **design), weight.groupby(table.cell).sum()
    expected, found = fit.t_test(np.r_[np.zeros(4), shares / shares.sum()]), audit.controlled.iloc[0]
    assert (found.method, found.value) == ("strata", pytest.approx(expected.effect[0]))
    assert error(found) == pytest.approx(expected.sd.item(), rel=0.02)
    assert found.raw == pytest.approx(fitted("hired ~ female", table, **design).params.female)
    assert audit.explained.value.sum() == pytest.approx(found.raw - found.value)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("unit", [None, "person"])
def test_a_gap_by_regression_is_the_average_effect_of_a_logistic_model(staff, seed, unit):
    table = staff(seed).assign(female=lambda own: (own.sex == "female").astype(int))
    audit = evenhand.audit(table, prediction="hired", control=["dept", "age"], unit=unit, no_unit=not unit, **ROLES)
    robust = {"cov_type": "cluster", "cov_kwds": {"groups": table.person}} if unit else {"cov_type": "HC3"}
    fit = smf.glm("hired ~ female * (dept + age)", table, family=sm.families.Binomial()).fit(**robust)

    def effect(params):
        sides = [np.asarray(smf.ols("hired ~ female * (dept + age)", table.assign(female=own)).exog) for own in (1, 0)]
        return np.subtract(*(fit.family.link.inverse(own @ params).mean() for own in sides))

    slopes = np.array([(effect(fit.params + 1e-6 * own) - effect(fit.params)) / 1e-6 for own in np.eye(6)])
    found = audit.controlled.iloc[0]
    assert (found.method, found.value) == ("regression", pytest.approx(effect(fit.params), abs=0.004))
    assert error(found) == pytest.approx(np.sqrt(slopes @ fit.cov_params() @ slopes), rel=0.04)
    assert audit.explained.value.sum() == pytest.approx(found.raw - found.value)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("design", [{}, {"weight": "w", "unit": "person"}])
def test_amounts_and_their_errors(staff, seed, design):
    table = staff(seed).assign(bias=lambda own: own.guess - own.pay, mae=lambda own: own.bias.abs())
    audit = evenhand.audit(table, amount="guess", label="pay", no_unit=not design, **design, **ROLES)
    women = table[table.sex == "female"]
    for metric, column in {"mean": "guess", "bias": "bias", "mae": "mae"}.items():
        found, fit = row(audit.amounts, group="female", metric=metric), fitted(f"{column} ~ 1", women, **design)
        assert (found.n, found.value) == (len(women), pytest.approx(fit.params.Intercept))
        assert error(found) == pytest.approx(fit.bse.Intercept, rel=0.06)
        gap, fit = row(audit.amount_gaps, metric=metric), fitted(f"{column} ~ female", table, **design)
        assert gap.value == pytest.approx(fit.params.female)
        assert error(gap) * 1.96 / stats.norm.isf(0.025 / 4) == pytest.approx(fit.bse.female, rel=0.06)
    median = row(audit.amounts, group="female", metric="median")
    assert median.value == women.guess.repeat(women.w if design else 1).median()
    if not design:
        exact = stats.quantile_test(women.guess).confidence_interval()
        assert (median.low, median.high) == pytest.approx(tuple(exact), rel=0.002)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("unit", [None, "person"])
def test_a_paired_change_is_the_gap_in_each_rows_change(staff, seed, unit):
    table = staff(seed)
    found = row(
        evenhand.audit(table, prediction="hired", challenger="new", unit=unit, no_unit=not unit, **ROLES).paired,
        metric="demographic_parity",
    )
    fit = fitted("I(hired - new) ~ female", table, unit=unit)
    assert (found.value, found.after - found.before) == pytest.approx((fit.params.female,) * 2)
    assert error(found) == pytest.approx(fit.bse.female, rel=0.02)
    apart = evenhand.compare(*(evenhand.audit(table, prediction=own, **ROLES) for own in ("hired", "new")))
    assert error(found) < error(row(apart, metric="demographic_parity")) / 2


@pytest.mark.parametrize("design", [{}, {"weight": "w", "unit": "person"}], ids=str)
def test_a_segments_auc_is_scikit_learns_with_the_error_of_its_own_audit(staff, design):
    table = staff().assign(score=lambda own: own.score.round(1) - 2, dept=lambda own: own.dept.mask(own.age < 25))
    roles = ROLES | design | {"score": "score", "label": "good"}
    found = evenhand.audit(table, segment="dept", **roles).segment_score_gaps
    for dept, own in table.groupby("dept"):
        gap, alone = row(found, segment=dept, metric="auc"), row(evenhand.audit(own, **roles).score_gaps, metric="auc")
        areas = [
            roc_auc_score(rows.good, rows.score, sample_weight=rows.w if design else None)
            for _, rows in own.groupby("sex")
        ]
        assert [gap.group_value, gap.reference_value] == pytest.approx(areas)
        wider = stats.norm.isf(0.025 / table.dept.nunique() / 2) / stats.norm.isf(0.025 / 2)
        assert error(gap) / error(alone) == pytest.approx(wider, rel=0.02)


def test_a_segment_has_the_figures_of_its_own_audit_with_wider_limits(staff):
    table, roles = staff(), {"protected": ["sex", "race"], "prediction": "hired", "label": "good", "weight": "w"}
    audit = evenhand.audit(table, segment="dept", unit="person", **roles)
    for name, part in table.groupby("dept"):
        alone = evenhand.audit(part, unit="person", **roles)
        groups, gaps = (own[own.segment == name] for own in (audit.segment_groups, audit.segment_gaps))
        np.testing.assert_allclose(groups[["n", "value", "gap"]], alone.groups[["n", "value", "gap"]])
        np.testing.assert_allclose(gaps.value, alone.gaps.value)
        assert (gaps.low.to_numpy() <= alone.gaps.low).all()
        assert (gaps.high.to_numpy() >= alone.gaps.high).all()


@pytest.mark.parametrize("seed", range(8))
def test_each_segments_finding_has_its_gravest_verdict(staff, seed):
    table = staff(seed, 3_000).assign(site=lambda own: own.person % 7)
    roles = {"reference": "race=Black", "adverse": True} if seed % 2 else {}
    audit = evenhand.audit(table, ["sex", "race"], prediction="hired", segment="site", gap_tolerance=seed / 20, **roles)
    order = ["flagged", "inconclusive", "clear", "not_applicable"].index
    gravest = (
        audit.segment_gaps.assign(rank=lambda own: own.verdict.map(order))
        .groupby(["attribute", "segment"])["rank"]
        .min()
    )
    found = {(one.attribute, one.row["segment"]): order(one.verdict) for one in audit.current["segments"].findings}
    assert found == gravest.to_dict()


@pytest.mark.parametrize(
    "roles",
    [
        {"prediction": "hired", "label": "good", "challenger": "new", "control": "dept", "time": "day"},
        {"amount": "guess", "label": "pay", "control": "dept", "segment": "race"},
        {"score": "score", "label": "good", "hiring": True, "segment": "dept"},
    ],
    ids=["decisions", "amounts", "scores"],
)
def test_counted_rows_give_the_figures_of_repeated_ones(staff, roles):
    table = staff(size=2_000).drop(columns="person")
    counted = evenhand.audit(table, "sex", weight="w", frequency_weights=True, **roles)
    repeated = evenhand.audit(table.loc[table.index.repeat(table.w)], "sex", **roles)
    assert list(counted.tables) == list(repeated.tables)
    for name in repeated.tables.keys() - {"segments"}:  # That counts the table's own rows.
        expected = repeated.tables[name]
        pd.testing.assert_frame_equal(counted.tables[name], expected, rtol=1e-6, atol=1e-9, obj=name)

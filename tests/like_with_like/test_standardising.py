"""The controlled gap of a pair of groups, on seeded tables whose truth is known.

`EVENHAND_RUNS=1000 pytest -s -m slow tests/like_with_like/test_standardising.py` prints the figures of the manual.
"""

import os
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats
from scipy.special import expit

import evenhand
from evenhand.stats import fixed_effects, interactions
from evenhand.stats.design import Design
from evenhand.stats.standardising import Control, GroupPair

TOLERANCE = 0.05
SHAPES = {
    "peak": lambda age: 1.15 - 0.45 * ((age - 44) / 22) ** 2,
    "step": lambda age: 0.8 + 0.35 * (age > 40),
    "convex": lambda age: 0.65 + 0.08 * np.exp((age - 22) / 16),
}


def pair_of(outcome, is_first, factors=(), measurements=(), design=None):
    controls = {f"factor {n}": Control(np.asarray(values, float), True) for n, values in enumerate(factors)}
    controls |= {f"number {n}": Control(values, False) for n, values in enumerate(measurements)}
    return GroupPair(outcome * 1.0, is_first, controls, design or Design.plain(len(outcome)), outcome.dtype == bool)


def gap_of(pair):
    first, second = pair.standardised()
    return (first - second).estimate(skewed=not pair.is_rate)


def outcome_of(rng, mean, effect, is_rate):
    if is_rate:
        return rng.random(len(mean)) < 0.85 * expit(4 * (mean - 1)) + effect
    return mean + effect + rng.normal(0, 0.08, len(mean))


def careers(rng, effect, shape, small, ages, is_rate=False):
    """Beside 600 people of every age, a small group whose ages have this mean and standard deviation."""
    age, is_first = (
        np.r_[rng.normal(*ages, small).clip(22, 65), rng.uniform(22, 65, 600)],
        np.arange(600 + small) < small,
    )
    return pair_of(outcome_of(rng, SHAPES[shape](age), effect * is_first, is_rate), is_first, measurements=[age])


def cohorts(rng, effect):
    """Pay steps up at 40, and nobody in the first group is younger."""
    age, is_first = np.r_[40 + rng.exponential(4, 500).clip(0, 25), rng.uniform(22, 65, 1_500)], np.arange(2_000) < 500
    return pair_of(outcome_of(rng, SHAPES["step"](age), effect * is_first, False), is_first, measurements=[age])


def jobs(rng, effect, titles, share=0.45, is_rate=False, is_unit=False, is_weighted=False, size=1_535):
    """A job's pay is multiplied by a curve of experience. The first group has the worse jobs and less experience."""
    job, level, years = rng.integers(titles, size=size), rng.normal(0, 0.3, titles), rng.uniform(0, 30, size)
    is_first = rng.random(size) < expit(np.log(share / (1 - share)) - 3 * level[job] - (years - 15) / 10)
    mean = np.exp(level[job]) * (0.6 + 0.045 * years - 0.0008 * years**2)
    design = Design(rng.lognormal(0, 0.6 * is_weighted, size), unit=job if is_unit else None)
    return pair_of(outcome_of(rng, mean, effect * is_first, is_rate), is_first, [job], [years], design)


def jobs_as_units(rng, effect, is_rate=False):
    job, level = rng.integers(30, size=1_500), rng.normal(1, 0.2, 30)
    is_first, effects = rng.random(1_500) < expit(3 - 3 * level[job]), rng.normal(effect, 0.02, 30)
    outcome = outcome_of(rng, level[job], effects[job] * is_first, is_rate)
    return pair_of(outcome, is_first, [job], design=Design(np.ones(1_500), unit=job))


def repeats(rng, effect, is_rate=False):
    """Two controls that differ in three rows, and otherwise by rounding."""
    is_first = rng.random(800) < 0.4
    tenure = rng.normal(0.7 * is_first)
    copy = tenure.round(4) + np.r_[rng.normal(size=3), np.zeros(797)]
    return pair_of(outcome_of(rng, 1 + tenure / 4, effect * is_first, is_rate), is_first, measurements=[tenure, copy])


def seniors(rng, effect, titles, size=2_000, is_rate=False):
    """Experience counts in every second job. The first group's seniors are in those, and the second's in the others."""
    is_first, job = rng.random(size) < 0.5, rng.integers(titles, size=size)
    lean = np.where((job % 2 == 0) == is_first, 0.5, -0.5)
    career = rng.beta(2.5 + lean, 2.5 - lean)
    mean = 1 + (job % 2 == 0) * (career - 0.5) * 1.2
    return pair_of(outcome_of(rng, mean, effect * is_first, is_rate), is_first, [job], [career])


def products(rng, effect, is_discrete=False):
    """The outcome follows the product of two controls, which go together in one group and apart in the other."""
    is_first, left = rng.random(1_200) < 0.5, rng.normal(size=1_200)
    right = np.where(is_first, 0.5, -0.5) * left + 0.85 * rng.normal(size=1_200)
    controls = [(5 * values).round().clip(-9, 9) / 5 for values in (left, right)] if is_discrete else [left, right]
    outcome = outcome_of(rng, 1 + controls[0] * controls[1] / 8, effect * is_first, False)
    return pair_of(outcome, is_first, controls) if is_discrete else pair_of(outcome, is_first, [], controls)


# Each kind of table, and the share of gaps of twice the tolerance that must be flagged.
KINDS = {
    "peak, 75": (partial(careers, shape="peak", small=75, ages=(44, 5)), 0.9),
    "peak, 30": (partial(careers, shape="peak", small=30, ages=(44, 5)), 0.6),
    "step, 75": (partial(careers, shape="step", small=75, ages=(44, 4)), 0.8),
    "step, where a group begins": (cohorts, 0.9),
    "convex, 30": (partial(careers, shape="convex", small=30, ages=(30, 6)), 0.6),
    "peak, 75, decisions": (partial(careers, shape="peak", small=75, ages=(44, 5), is_rate=True), 0),
    "300 jobs": (partial(jobs, titles=300), 0.9),
    "15 jobs, a small group": (partial(jobs, titles=15, share=0.04), 0.8),
    "100 jobs, weighted decisions": (partial(jobs, titles=100, is_rate=True, is_weighted=True), 0.1),
    "30 jobs as units, with experience": (partial(jobs, titles=30, is_unit=True), 0.9),
    "30 jobs as units": (jobs_as_units, 0.9),
    "30 jobs as units, decisions": (partial(jobs_as_units, is_rate=True), 0.2),
    "repeats, decisions": (partial(repeats, is_rate=True), 0.05),
    "job by experience": (partial(seniors, titles=40), 0.9),
    "job by experience, 300 jobs": (partial(seniors, titles=300), 0.9),
    "job by experience, decisions": (partial(seniors, titles=10, is_rate=True), 0.4),
    "number by number": (products, 0.9),
    "factor by factor": (partial(products, is_discrete=True), 0.9),
}


@pytest.mark.parametrize("runs", [12, pytest.param(int(os.environ.get("EVENHAND_RUNS", 300)), marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS)
def test_verdicts_and_intervals_hold_whatever_the_shape(kind, runs):
    def trial(seed, effect):
        pair = KINDS[kind][0](np.random.default_rng([seed, effect > 0]), effect)
        gap = gap_of(pair)
        is_flagged, is_clear = max(gap.low, -gap.high) > TOLERANCE, max(-gap.low, gap.high) < TOLERANCE
        is_sure = (is_flagged or is_clear) and not pair.doubt(TOLERANCE)
        return {
            "missed": not gap.low <= effect <= gap.high,
            "flag": is_flagged and is_sure,
            "clear": is_clear and is_sure,
        }

    none, real = (pd.DataFrame(trial(seed, effect) for seed in range(runs)).sum() for effect in (0, 2 * TOLERANCE))
    print(f"\n{kind}, of {runs}: no effect {none.to_dict()}; twice the tolerance {real.to_dict()}")
    assert none.flag <= np.ceil(0.05 * runs)
    assert real.clear <= 0.01 * runs
    assert none.missed + real.missed <= stats.binom.isf(0.001, 2 * runs, 0.05)
    assert real.flag >= stats.binom.ppf(0.001, runs, KINDS[kind][1])


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_of_rows_groups_and_codes_changes_nothing(kind):
    rng = np.random.default_rng(0)
    pair = KINDS[kind][0](rng, 0.1)
    order, controls = rng.permutation(len(pair.outcome)), {}
    for name, control in reversed(pair.controls.items()):
        controls[name] = Control(control.values[order] * (-1 if control.is_discrete else 1), control.is_discrete)
    turned = GroupPair(pair.outcome[order], ~pair.is_first[order], controls, pair.design[order], pair.is_rate)
    gap, other = gap_of(pair), gap_of(turned)
    np.testing.assert_allclose([gap.value, gap.low, gap.high], [-other.value, -other.high, -other.low], atol=1e-6)
    parts = {name: -part.value for name, part in turned.explained().items()}
    assert {name: part.value for name, part in pair.explained().items()} == pytest.approx(parts, abs=1e-6)
    first, second = turned.raw()
    assert sum(parts.values()) + gap.value == pytest.approx(second.value - first.value, abs=1e-6)


@pytest.mark.parametrize("has_slopes", [False, True])
@pytest.mark.parametrize("is_rate", [False, True])
def test_absorbing_a_factor_gives_the_fit_of_dense_indicators(is_rate, has_slopes):
    rng = np.random.default_rng(0)
    level, x, weight = np.arange(400) % 20, rng.normal(size=(400, 3)), rng.dirichlet(np.full(400, 5))
    outcome, years = expit(x.sum(1) + level / 10 + rng.normal(size=400)), rng.random(400)
    terms = np.c_[np.ones(400), years, 1 - years][:, : 3 if has_slopes else 1]
    by_level = np.eye(20)[level][:, :, None] * terms[:, None]
    dense = np.c_[by_level[:, :, :2].reshape(400, -1), x]
    redundant = np.c_[by_level.reshape(400, -1), x, x[:, 0] - x[:, 1], level, np.zeros(400)]
    matrix = fixed_effects.DesignMatrix(sparse.csr_array(redundant), 20, terms.shape[1])
    inverse = matrix.inverse_gram(weight)
    if is_rate:
        coefficients, inverse = fixed_effects.logistic(matrix, outcome, weight, inverse)
    else:
        coefficients = fixed_effects.least_squares(matrix, outcome, weight, inverse)
    expected = sm.GLM(outcome, dense, sm.families.Binomial() if is_rate else None, var_weights=weight).fit(scale=1.0)
    np.testing.assert_allclose(redundant @ coefficients, dense @ expected.params, atol=1e-6)
    forms = np.einsum("ij,jk,ik->i", dense, expected.normalized_cov_params, dense)
    np.testing.assert_allclose(inverse.quadratic_forms(matrix.x), forms, rtol=1e-3)
    assert (inverse.rank, inverse.variance(np.eye(redundant.shape[1])[-6])) == (dense.shape[1], np.inf)


def test_a_gap_that_varies_is_averaged_over_both_groups():
    rng = np.random.default_rng(0)
    is_first = rng.random(6_000) < 0.15
    age = rng.beta(2, np.where(is_first, 3, 2))
    pair = pair_of(age + is_first * age + rng.normal(0, 0.05, 6_000), is_first, measurements=[age])
    assert gap_of(pair).value == pytest.approx(age[pair.comparable].mean(), abs=0.01)
    assert age[pair.comparable].mean() - age[is_first].mean() > 0.05


def test_a_fit_that_does_not_converge_gives_no_figure(monkeypatch):
    monkeypatch.setattr(fixed_effects, "_MOST_STEPS", 2)
    pair = repeats(np.random.default_rng(0), 0.1, is_rate=True)
    assert (pair.standardised(), pair.explained()) == (None, {})


@pytest.mark.parametrize(("shift", "doubt"), [(1, None), (4.5, "little_overlap")])
def test_groups_that_barely_overlap_are_doubted(shift, doubt):
    rng, is_first = np.random.default_rng(0), np.arange(4_000) < 2_000
    age, pay = rng.normal(shift * is_first), rng.normal(1, 0.05, 4_000)
    assert pair_of(pay, is_first, measurements=[age]).doubt(TOLERANCE) == doubt
    assert pair_of(pay, is_first, [age.round()]).doubt(TOLERANCE) == doubt


def test_a_curve_too_coarse_for_the_outcome_is_doubted():
    """Pay jumps every second year of service, and the first group is always just short of a jump."""
    rng, is_first = np.random.default_rng(0), np.arange(4_000) < 1_000
    years = 2 * rng.integers(20, size=4_000) + 2 * rng.beta(np.where(is_first, 3, 1), 1)
    pair = pair_of(years // 2 + rng.normal(0, 0.01, 4_000), is_first, measurements=[years])
    assert gap_of(pair).high < -TOLERANCE
    assert (pair.doubt(TOLERANCE), pair.doubt(1)) == ("fits_disagree", None)


@pytest.mark.parametrize("kind", ["job by experience", "number by number", "factor by factor"])
def test_an_interaction_that_the_model_leaves_out_is_a_rival(kind, monkeypatch):
    assert KINDS[kind][0](np.random.default_rng(0), 0).rivals == []
    monkeypatch.setattr(interactions, "_MOST_CROSSED", 0)
    pair = KINDS[kind][0](np.random.default_rng(0), 0)
    assert min(abs(first.value - second.value) for first, second in pair.rivals) < gap_of(pair).low / 2


def test_a_rival_within_the_tolerance_still_bars_a_verdict_that_it_does_not_share(monkeypatch):
    """The true gap is 6%. The interaction hides a part of it that is less than the tolerance."""
    rng = np.random.default_rng(0)
    pair = seniors(rng, 0, 40, size=4_000)
    columns = {
        "team": pair.is_first,
        "job": pair.controls["factor 0"].values,
        "years": pair.controls["number 0"].values,
    }
    table = pd.DataFrame(columns).assign(pay=3 + pair.outcome - 0.24 * pair.is_first)

    def controlled():
        return evenhand.audit(table, "team", amount="pay", control=["job", "years"], categorical="job").controlled.iloc[
            0
        ]

    assert controlled().verdict == "flagged"
    monkeypatch.setattr(interactions, "_MOST_CROSSED", 0)
    gap = controlled()
    assert max(-gap.low, gap.high) < gap.tolerance > 0.24 - abs(gap.value)
    assert (gap.verdict, gap.doubt) == ("inconclusive", "fits_disagree")


def test_a_score_with_no_threshold_is_standardised_as_an_amount_is():
    pair = jobs_as_units(np.random.default_rng(0), 0.1)
    table = pd.DataFrame({"team": pair.is_first, "job": pair.design.unit, "points": 50 * pair.outcome})
    gaps = [evenhand.audit(table, "team", control="job", **{role: "points"}).controlled for role in ("score", "amount")]
    assert abs(gaps[0].value[0]) == pytest.approx(abs(gaps[1].value[0])) == pytest.approx(5, abs=1)


def test_small_and_degenerate_tables_give_possible_figures_or_none():
    estimated = 0
    for seed in range(150):
        rng = np.random.default_rng(seed)
        size = rng.choice([6, 15, 40, 200])
        is_first, job = np.r_[True, False, rng.random(size - 2) < rng.uniform(0.1, 0.9)], rng.integers(4, size=size)
        age = rng.lognormal(rng.choice([0, 2]) * is_first, 2).round(rng.choice([-1, 3]))
        outcome = [rng.random(size) < 0.03, is_first, age > 1, np.full(size, 7.1), age * (job == 0)][seed % 5]
        design = Design(rng.integers(1, 50, size) * 1.0, seed % 2 == 0, [None, job, np.arange(size) // 2][seed % 3])
        pair = pair_of(outcome, is_first, [job, job // 2][: rng.integers(3)], [age, age + 1e-6 * job], design)
        for mean in pair.standardised() or ():
            estimated += 1
            assert pair.outcome.min() <= mean.value <= pair.outcome.max()
            assert np.sqrt(mean.variance) <= 2 * max(np.ptp(pair.outcome), 1)
        assert pair.doubt(TOLERANCE) in (None, "little_overlap", "fits_disagree")
        assert np.isfinite([part.variance for part in pair.explained().values()]).all()
    assert estimated > 120


@pytest.mark.parametrize("is_rate", [False, True])
def test_a_control_of_2000_values_takes_no_column_for_each(is_rate):
    pair = jobs(np.random.default_rng(0), 0.1, 2_000, is_rate=is_rate, is_unit=True, size=20_000)
    tracemalloc.start()
    gap, peak = gap_of(pair), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert gap.value == pytest.approx(0.1, abs=0.02)
    assert peak < 20_000 * 2_000  # An eighth of what the indicators would take.

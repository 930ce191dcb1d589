"""Figures equal Fairlearn's, scikit-learn's and SciPy's wherever those are defined."""

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as peer
from scipy import stats
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score

import evenhand
from evenhand.stats.comparisons import behind, impact
from evenhand.stats.counts import Rate
from evenhand.stats.design import Design
from evenhand.stats.intervals import Z95, difference, ratio, wilson, wilson_or_exact
from evenhand.stats.screens import fisher_p

RATES = {
    "selection_rate": peer.selection_rate,
    "tpr": peer.true_positive_rate,
    "fpr": peer.false_positive_rate,
    "fnr": peer.false_negative_rate,
    "precision": precision_score,
    "accuracy": accuracy_score,
}
GAPS = {
    "demographic_parity": peer.demographic_parity_difference,
    "equal_opportunity": peer.equal_opportunity_difference,
    "equalized_odds": peer.equalized_odds_difference,
    "impact_ratio": peer.demographic_parity_ratio,
}


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(("seed", "groups", "classes"), [(0, 2, 2), (1, 5, 2), (2, 3, 3), (3, 14, 2)])
def test_rates_and_gaps_equal_fairlearns(drawn, seed, groups, classes, weight):
    frame = drawn(seed, groups, classes, 600)
    audit = evenhand.audit(frame, "g", label="y", prediction="p", weight=weight)
    weights = frame.w if weight else None
    assert set(audit.gaps["class"]) == ({"1"} if classes == 2 else {"0", "1", "2"})
    for class_, gaps in audit.gaps.groupby("class"):
        true, decided = ((frame[name] == int(class_)).astype(int) for name in "yp")
        ours = audit.groups[audit.groups["class"] == class_].set_index(["group", "metric"]).value
        for group, own in frame.groupby("g").indices.items():
            for metric, rate in RATES.items():
                theirs = rate(true[own], decided[own], sample_weight=weights[own] if weight else None)
                assert ours[group, metric] == pytest.approx(theirs, abs=1e-12)
        for row in gaps.itertuples():
            theirs = GAPS[row.metric](true, decided, sensitive_features=frame.g, sample_weight=weights)
            assert row.value == pytest.approx(theirs, abs=1e-12)


def test_wilson_limits_equal_scipys():
    rng = np.random.default_rng(0)
    for size in [1, 5, *rng.integers(2, 5_000, 20)]:
        for hits in (0, rng.integers(size), size):
            ours = Design.plain(size).share(np.arange(size) < hits)
            assert (ours.low, ours.high) == pytest.approx(stats.binomtest(hits, size).proportion_ci(method="wilson"))


def test_few_rows_on_a_side_widen_a_limit_to_clopper_and_pearsons():
    limits = wilson_or_exact(np.array([1 / 50, 25 / 50]), np.array([50, 50]), Z95)
    assert limits.low[0] == pytest.approx(stats.binomtest(1, 50).proportion_ci().low)
    assert limits.low[1] == pytest.approx(wilson(np.array(0.5), 50).low)


def test_fishers_test_equals_scipys():
    rng = np.random.default_rng(0)
    tables = [rng.integers(scale, size=4) + np.array([1, 0, 0, 1]) for scale in (3, 8, 50, 900) for _ in range(60)]
    for cells in [*tables, (0, 5, 0, 9), (5, 0, 9, 0), (3, 7, 7, 3), (500_000, 500_900, 700_000, 699_000)]:
        assert fisher_p(*map(float, cells)) == pytest.approx(stats.fisher_exact(np.reshape(cells, (2, 2)))[1], rel=1e-6)
    assert fisher_p(4e9, 1e9, 1e9, 4e9) == 0


@pytest.mark.parametrize("seed", range(3))
def test_z_is_the_root_of_chi_square(drawn, seed):
    frame = drawn(seed, 4)
    counts = pd.crosstab(frame.g, frame.p)
    for row in evenhand.audit(frame, "g", prediction="p").screens.query("group != against").itertuples():
        pair = counts.loc[[row.group, row.against]]
        test = stats.chi2_contingency(pair, correction=False)
        assert (row.z, row.z_p) == pytest.approx((-np.sqrt(test.statistic), test.pvalue))
        assert row.fisher_p == pytest.approx(stats.fisher_exact(pair).pvalue)


@pytest.mark.parametrize("weight", [None, "w"])
def test_auc_equals_scikit_learns(drawn, weight):
    frame = drawn(0)
    for row in evenhand.audit(frame, "g", label="y", score="s", threshold=0.5, weight=weight).auc.itertuples():
        own = frame[frame.g == row.group]
        assert row.low < row.value < row.high
        assert row.value == pytest.approx(roc_auc_score(own.y, own.s, sample_weight=own.w if weight else None))


def test_the_trend_is_scipys_line_through_each_classs_gap(drawn):
    frame = drawn(0, 3, 8, 2_000)
    audit = evenhand.audit(frame, "g", label="y", prediction="p")
    for row in audit.tpr_trend.itertuples():
        own, right = frame.g == row.group, frame.y == frame.p
        gap = right[own].groupby(frame.y).mean() - right[~own].groupby(frame.y).mean()
        line = stats.linregress(own.groupby(frame.y).mean(), gap)
        assert audit.tpr_gaps[audit.tpr_gaps.group == row.group].value.tolist() == pytest.approx(gap.tolist())
        assert (row.correlation, row.slope, row.intercept) == pytest.approx((line.rvalue, line.slope, line.intercept))
        assert row.rms == pytest.approx(np.sqrt((gap**2).mean()))
        assert row.mean_absolute == pytest.approx(np.average(gap.abs(), weights=frame.groupby("y").size()))


@pytest.mark.parametrize("seed", range(10))
def test_comparing_with_the_contenders_equals_comparing_all_pairs(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([0, 1, 3, 20, 500], 60)
    rate = Rate(rng.binomial(size, rng.beta(2, 2, 60) ** (seed % 4 + 1)), size, size, size)
    limits, growth = wilson_or_exact(rate.value, 3.0 * size, 3), np.array([[1], [3]])
    for ours, compare, same, pick in (
        (behind(rate, 3, growth=growth), difference, 0, np.fmin),
        (behind(rate, 3, growth=growth, lower_is_better=True), difference, 0, np.fmax),
        (impact(rate, 3, growth=growth), ratio, 1, np.fmin),
    ):
        for name, pairs in compare(limits[:, None], limits[None, :]).columns().items():
            np.fill_diagonal(pairs, np.where(size > 0, same, np.nan))
            np.testing.assert_allclose(ours.columns()[name][1], pick.reduce(pairs, axis=1), atol=1e-12)

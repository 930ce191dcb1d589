"""Coverage and false flags. `pytest -s` on this file prints the figures in docs/methods.md."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import evenhand
from evenhand import Settings
from evenhand.disparity.criteria import favourable_rate, gap_table, group_table
from evenhand.disparity.rates import GroupCounts
from evenhand.stats.comparisons import extreme, impact, spread
from evenhand.stats.counts import RATES, Counts, Rate
from evenhand.stats.intervals import Z95, auc_interval, critical, difference, ratio, wilson, wilson_or_exact

SIZES = [10, 30, 100, 1_000, 10_000]


def covered(estimate, truth):
    return ((estimate.low <= truth) & (truth <= estimate.high))[~np.isnan(estimate.value)]


@pytest.mark.parametrize("size", SIZES)
def test_intervals_of_rates_gaps_and_ratios_cover(size):
    rng = np.random.default_rng(size)
    truth = rng.uniform(0.01, 0.99, (2, 20_000))
    sizes = np.stack([np.full(20_000, size), rng.choice(SIZES, 20_000)])
    seen = rng.binomial(sizes, truth) / sizes
    limits = wilson_or_exact(seen, sizes, Z95)
    shares = {
        "rate": covered(wilson(seen[0], size), truth[0]).mean(),
        "gap": covered(difference(limits[0], limits[1]), truth[0] - truth[1]).mean(),
        "ratio": covered(ratio(limits[0], limits[1]), truth[0] / truth[1]).mean(),
    }
    print(f"\n{size} rows:", *(f"{name} {share:.1%}" for name, share in shares.items()))
    assert min(shares.values()) >= 0.93


@pytest.mark.parametrize("size", SIZES[:4])
def test_intervals_of_weighted_rates_cover(size):
    rng = np.random.default_rng(size)
    truth, weight = rng.uniform(0.01, 0.99, 2_000), rng.lognormal(size=(size, 2_000))
    seen = np.average(rng.random(weight.shape) < truth, axis=0, weights=weight)
    share = covered(wilson(seen, weight.sum(0) ** 2 / (weight**2).sum(0)), truth).mean()
    print(f"\n{size} weighted rows: {share:.1%}")
    assert share >= 0.93


def test_intervals_of_the_widest_gap_and_the_lowest_ratio_cover():
    rng, hits = np.random.default_rng(0), []
    for _ in range(1_000):
        size = rng.choice(SIZES, rng.integers(2, 21))
        truth = rng.uniform(0.1, 0.7) + rng.choice([0, 0.05, 0.3]) * rng.random(len(size))
        rate, z = Rate(rng.binomial(size, truth), size, size, size), critical(len(size) * (len(size) - 1) // 2)
        gap, lowest = spread(rate, z), extreme(impact(rate, z), np.fmin)
        hits.append([gap.low <= np.ptp(truth) <= gap.high, lowest.low <= truth.min() / truth.max() <= lowest.high])
    print("\nwidest gap {:.1%}, lowest ratio {:.1%}".format(*np.mean(hits, 0)))
    assert np.mean(hits, 0).min() >= 0.93


def test_intervals_of_auc_cover():
    rng, hits = np.random.default_rng(0), []
    for _ in range(1_000):
        distance, (positives, negatives) = rng.uniform(0, 2.5), rng.choice([5, 15, 50, 300], 2)
        area = (rng.normal(distance, 1, (positives, 1)) > rng.normal(size=negatives)).mean()
        low, high = auc_interval(area, positives, negatives)
        hits.append(low <= ndtr(distance / np.sqrt(2)) <= high)
    print(f"\nAUC {np.mean(hits):.1%}")
    assert np.mean(hits) >= 0.93


def equal_groups(rng, count, labelled, settings):
    """Groups of mixed sizes that all have the same chances of each label and decision."""
    probabilities = np.r_[rng.dirichlet(np.ones(4)), 0, 0] if labelled else np.r_[0, 0, 0, 0, rng.dirichlet(np.ones(2))]
    cells = rng.multinomial((10 ** rng.uniform(1, 4, count)).astype(int), probabilities).reshape(count, 1, 3, 2)
    counts = Counts(np.stack([cells.astype(float)] * 3))
    return GroupCounts(
        attribute="g",
        groups=tuple(map(str, range(count))),
        classes={0: "1"},
        counts=counts,
        labelled=labelled,
        settings=settings,
    )


def firm_gap_and_ratio(of):
    """The tolerances beyond which nothing in an audit is flagged: found much faster than by building its tables."""
    gaps = [spread(of.counts.rate(metric, 0), of.z).low for metric in (RATES if of.labelled else RATES[:1])]
    return np.fmax.reduce(gaps), extreme(impact(favourable_rate(of, 0), of.z), np.fmin).high


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("count", [2, 5, 20])
def test_equal_groups_are_seldom_flagged(count, labelled):
    rng = np.random.default_rng(count)
    audits = [equal_groups(rng, count, labelled, Settings()) for _ in range(400 if labelled else 2_000)]
    gap, lowest = np.array([firm_gap_and_ratio(of) for of in audits]).T
    usual, strict = ((gap > 0.05) | (lowest < 0.8)).mean(), ((gap > 0) | (lowest < 1)).mean()
    print(f"\n{count} groups, labelled {labelled}: {usual:.1%} flagged, {strict:.1%} with no tolerance")
    assert usual <= 0.01
    assert 0.01 < strict <= 0.05  # Intervals that flag next to nothing would be too wide.


def test_the_tables_flag_just_what_the_simulation_counts():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(25):
        of = equal_groups(rng, 3, True, Settings(gap_tolerance=0, ratio_tolerance=1))
        of.counts.cells[:, 0, 0, 1, 1] += rng.choice([0, 60])
        gap, lowest = firm_gap_and_ratio(of)
        flagged = "flagged" in {*group_table(of).verdict, *gap_table(of).verdict}
        assert flagged == (gap > 0 or lowest < 1)
        seen.add(flagged)
    assert seen == {False, True}


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 5, 20])
def test_whole_audits_of_equal_groups_seldom_have_a_flagged_finding(count):
    rng, flags = np.random.default_rng(count), []
    cells = pd.MultiIndex.from_product([range(count), range(2), range(2)], names=list("gyp")).to_frame(index=False)
    roles = {"label": "y", "prediction": "p", "weight": "k", "frequency_weights": True}
    for _ in range(300):
        people = rng.multinomial((10 ** rng.uniform(1, 4, count)).astype(int), rng.dirichlet(np.ones(4))).ravel()
        audit = evenhand.audit(cells.assign(k=people), "g", **roles, gap_tolerance=0, ratio_tolerance=1)
        flags.append(any(one.verdict == "flagged" for one in audit.verdicts))
    print(f"\n{count} groups: {np.mean(flags):.1%} of whole audits have a flagged finding with no tolerance")
    assert np.mean(flags) <= 0.05

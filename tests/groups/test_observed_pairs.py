"""Observed bias pairs are errors that one group has more often than the others."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.analyses.counterfactuals.pair_blocks import listed, pair_blocks
from evenhand.results.blocks import Listing
from evenhand.results.figures import percent
from evenhand.stats.intervals import critical, difference, wilson_or_exact


def planted(seed, extra):
    """Every group has class 0 taken for 1 about half the time. Group g1 has class 1 taken for 0 `extra` more often."""
    rng = np.random.default_rng(seed)
    n_groups, n_classes = rng.integers(2, 6, 2)
    group, true = rng.integers(n_groups, size=6_000), rng.integers(n_classes, size=6_000)
    decided = np.where(rng.random(6_000) < 0.05, rng.integers(n_classes, size=6_000), true)
    decided[(true == 0) & (rng.random(6_000) < 0.5)] = 1
    decided[(true == 1) & (group == 1) & (rng.random(6_000) < extra)] = 0
    return pd.DataFrame({"g": [f"g{code}" for code in group], "y": true, "p": decided})


def audited(table):
    return evenhand.audit(table, "g", label="y", prediction="p")


def opening(audit):
    pairs = listed(audit)
    blocks = list(pair_blocks(audit, pairs, pairs.iloc[0]))
    (table,) = blocks[-1].blocks
    assert isinstance(table, Listing)
    return pairs, blocks[0].text, table.shown


@pytest.mark.parametrize("seed", range(6))
def test_the_firmest_excess_leads_with_both_rates_and_not_the_commonest_error(seed):
    pairs, sentence, _ = opening(audited(table := planted(seed, 0.25)))
    lead, rows = pairs.iloc[0], table[table.y == 1]
    assert (lead.source, lead.true, lead.predicted) == ("g1", "1", "0")
    assert (lead.excess_low, lead.value < pairs.value.max()) == (pairs.excess_low.max(), True)
    errors = (rows.p == 0).groupby(rows.g != "g1").agg(["mean", "size"]).to_numpy()
    assert f": {percent(errors[0, 0])} (" in sentence
    assert f"against {percent(errors[1, 0])} (" in sentence
    z = critical(table.g.nunique() * table.y.nunique() * (table.y.nunique() - 1))
    expected = difference(*(wilson_or_exact(side[:1], side[1:], z) for side in errors))
    assert (lead.excess_low, lead.excess_high) == pytest.approx((expected.low[0], expected.high[0]))


@pytest.mark.parametrize("seed", range(6))
def test_an_error_that_all_groups_share_is_no_bias_pair(seed):
    _, sentence, shown = opening(audited(planted(seed, 0)))
    assert sentence.startswith("None of these errors is surely more common")
    assert set(shown["Bias pair"]) == {"Not shown"}


def test_pairs_that_were_saved_without_their_excess_are_ranked_alike():
    audit = audited(planted(0, 0.25))
    expected = listed(audit)
    stored = audit.pairs.drop(columns=["excess", "excess_low", "excess_high"]).sort_values("low", ascending=False)
    audit.results = (*audit.results, replace(audit.current["observed"], tables={"pairs": stored}))
    pd.testing.assert_frame_equal(listed(audit), expected)

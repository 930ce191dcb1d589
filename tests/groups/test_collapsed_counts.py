"""Collapsing equal rows changes no count."""

import numpy as np

from evenhand.stats.counts import Counts
from evenhand.stats.design import Design


def test_unweighted_rows_count_as_half_of_rows_that_stand_for_two_people():
    rng = np.random.default_rng(0)
    for _ in range(60):
        rows, groups, classes = rng.choice([0, 5, 500]), rng.integers(1, 5), rng.integers(2, 5)
        group, (decided, label) = rng.integers(-1, groups, rows), rng.integers(-1, classes, (2, rows))
        for labels in (label, None):
            plain, doubled = (
                Counts.of(group, decided, labels, design, (groups, classes)).cells
                for design in (Design.plain(rows), Design(np.full(rows, 2.0), frequency=True))
            )
            np.testing.assert_array_equal(2 * plain, doubled)

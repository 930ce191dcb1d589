"""Subgroup discovery: an exhaustive search of the rules of up to three conditions, for rows that stand out.

Each set of columns is counted once into a small cube, from which the sums of all its rules follow by products of
matrices. So no rule is ever tried on the rows, and none is missed for having parts that look ordinary alone.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

FEWEST = 30
_POOL, _DISTINCT_CUTS = 120, 16

Rule = tuple[tuple[int, int], ...]
"""For each condition, its column and its number there."""


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """A bin for each row, and the bins that each condition allows. Only the first `plain` go into a rule of three."""

    bins: np.ndarray
    conditions: np.ndarray
    plain: int

    @cached_property
    def costs(self) -> np.ndarray:
        """The logarithm of how many conditions are like each. Cuts that lie close together count as fewer."""
        plain = min(self.plain, _DISTINCT_CUTS) if self.conditions[: self.plain].sum(1).max() > 1 else self.plain
        return np.log(
            np.where(np.arange(len(self.conditions)) < self.plain, plain, 2 * len(self.conditions)), dtype="f4"
        )


def covered(rule: Rule, columns: Sequence[BinnedColumn]) -> np.ndarray:
    return np.asarray(
        np.logical_and.reduce([columns[column].conditions[at][columns[column].bins] for column, at in rule])
    )


@dataclass(frozen=True, eq=False)
class Target:
    """With one of `sides`, a rule stands out by a high mean. With two, by a gap between them that is not the usual one.

    A side has each row's weight in it, about 1 for a row that counts once.
    """

    values: np.ndarray
    sides: Sequence[np.ndarray]

    def scorer(self) -> tuple[list[np.ndarray], Callable[[np.ndarray], np.ndarray]]:
        """Each side's residuals, and a function from a rule's weight and residual sum on each side to a rough z."""
        means = [float(side @ self.values / (side.sum() or 1)) for side in self.sides]
        residuals = [side * (self.values - mean) for side, mean in zip(self.sides, means, strict=True)]
        totals = [float(side.sum()) for side in self.sides]
        squares = sum(residual @ (self.values - mean) for residual, mean in zip(residuals, means, strict=True))
        deviation = math.sqrt(squares / (sum(totals) or 1)) or 1

        def score(sums: np.ndarray) -> np.ndarray:
            sizes = np.maximum(sums[::2], 1)
            rests = [np.maximum(total - size, 1) for total, size in zip(totals, sizes, strict=True)]
            is_large = np.logical_and.reduce([(size >= FEWEST) for size in (*sizes, *rests)])
            if len(sizes) == 1:  # On the scale of square roots, a few errors in a small rule do not look large.
                excess = 2 * (np.sqrt(np.maximum(means[0] + sums[1] / sizes[0], 0) * means[0]) - means[0])
                statistic = excess * np.sqrt(sizes[0] * totals[0] / rests[0])
            else:
                shares = [1 / size + 1 / rest for size, rest in zip(sizes, rests, strict=True)]
                gap = sums[1] * shares[0] - sums[3] * shares[1]
                # Against the usual direction, it is more often a gap that is absent than one that is reversed.
                statistic = np.abs(gap) * np.where(gap * (means[0] - means[1]) < 0, 0.7, 1) / np.sqrt(sum(shares))
            return np.where(is_large, statistic / deviation, 0)

        return residuals, score


def _penalised(z: np.ndarray, cost: np.ndarray | float) -> np.ndarray:
    """The log likelihood ratio less `cost`, the log of the number of like rules, so that simple rules are favoured."""
    return np.where(z > 0, z * z / 2 - cost, -np.inf)


def _best_rules(
    columns: Sequence[BinnedColumn], measures: list[np.ndarray], score: Callable[[np.ndarray], np.ndarray]
) -> Iterator[tuple[float, float, Rule]]:
    """For each set of columns: the penalised score of its best rule, that rule's cost, and the rule."""
    usable = [position for position, column in enumerate(columns) if len(column.conditions)]
    for chosen in (subset for size in (1, 2, 3) for subset in combinations(usable, size)):
        parts = [(columns[index], slice(columns[index].plain if len(chosen) == 3 else None)) for index in chosen]
        shape, cell = [column.conditions.shape[1] for column, _ in parts], parts[0][0].bins
        for (column, _), count in zip(parts[1:], shape[1:], strict=True):
            cell = cell * count + column.bins
        sums = np.array([np.bincount(cell, values, math.prod(shape)) for values in measures], np.float32).reshape(
            -1, *shape
        )
        costs = np.array(math.log(math.comb(len(usable), len(chosen))), np.float32)
        for column, allowed in parts:
            sums = np.tensordot(sums, column.conditions[allowed].astype(np.float32), (1, 1))
            costs = np.add.outer(costs, column.costs[allowed])
        merits = _penalised(score(sums), costs)
        if merits.flat[best := merits.argmax()] > -np.inf:
            positions = map(int, np.unravel_index(best, merits.shape))
            yield float(merits.flat[best]), float(costs.flat[best]), tuple(zip(chosen, positions, strict=True))


def search(columns: Sequence[BinnedColumn], target: Target, most: int, rows: np.ndarray) -> list[Rule]:
    """The rules that stand out most among the `rows`, which are the target's.

    Once one is taken, its excess is no longer counted, so that the next is about other people.
    """
    columns = [BinnedColumn(column.bins[rows], column.conditions, column.plain) for column in columns]
    residuals, score = target.scorer()
    measures = [measure for pair in zip(target.sides, residuals, strict=True) for measure in pair]
    best = sorted(_best_rules(columns, measures, score), reverse=True)[:_POOL]
    pool = {rule: (cost, np.packbits(covered(rule, columns))) for _, cost, rule in best}
    stacked = np.array(measures)
    rules: list[Rule] = []
    while pool and len(rules) < most:
        sums = np.transpose([stacked @ np.unpackbits(bits, count=len(rows)) for _, bits in pool.values()])
        index = int(_penalised(score(sums), np.array([cost for cost, _ in pool.values()])).argmax())
        rules.append(rule := list(pool)[index])
        taken = pool[rule][1]
        stacked[1::2] -= (
            stacked[::2] * np.unpackbits(taken, count=len(rows)) * (sums[1::2, index] / sums[::2, index])[:, None]
        )
        pool = {
            other: (cost, bits)
            for other, (cost, bits) in pool.items()
            if 2 * np.count_nonzero(np.unpackbits(bits & taken)) < np.count_nonzero(np.unpackbits(bits | taken))
        }
    return rules

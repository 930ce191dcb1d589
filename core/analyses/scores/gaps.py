"""The comparisons of a score's calibration and AUC, and the table `observed_expected`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd

from ...data.challenger import Challenger, read_challenger
from ...data.rows import Rows
from ...data.scored import ScoredRows
from ...data.tallies import cell_means
from ...disparity.change import gap_changes, with_change
from ...disparity.estimator import Cells, Estimator
from ...disparity.grouping import Grouping
from ...disparity.left_out import OF_THE_CHALLENGER, of_segments
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import compare
from ...disparity.table import gap_view, pair_rows
from ...disparity.verdicts import Columns
from ...models.evidence import Evidence
from ...results.result import Result, gathered
from ...stats.intervals import Z95, Estimate, difference, normal_rates, ratio, student
from ...stats.means import Means
from ..blank_gaps import blank_gaps
from .calibration import CalibrationGaps
from .curves import Curves
from .ranking import Ranking

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class _GroupScores:
    """One attribute's scores against the labels, over all rows or within the segments of `by`."""

    curves: Curves
    settings: VerdictOptions
    by: str | None = None

    @cached_property
    def means(self) -> Means:
        """Each cell's mean outcome and mean score."""
        scored = self.curves.scored
        segments = scored.segments.get(self.by or "")
        return cell_means(scored.design, self.curves.groups, segments, _side_by_side, scored.actual, scored.score)

    @cached_property
    def _binned(self) -> Means:
        return self.curves.binned_within(self.by) if self.by else self.curves.binned

    def _rank(self, is_compared: np.ndarray) -> np.ndarray:
        """Rank candidate references, of at least half the largest size: the best calibrated or most favoured first."""
        shape, means = is_compared.shape, self.means
        if self.curves.scored.is_probability:
            loss = np.abs(means.value @ [1, -1]).reshape(shape)
        else:
            excess = (np.nan_to_num(self._binned.value[:, 1]) * self._binned.weight).reshape(shape[0], -1, shape[1])
            loss = (
                excess.sum(1) / np.maximum(means.weight.reshape(shape), 1e-300) * (-1 if self.settings.adverse else 1)
            )
        people = means.people.reshape(shape) * is_compared
        return np.where(2 * people < people.max(1, keepdims=True), np.inf, loss)

    def estimators(self, class_: str) -> list[Estimator]:
        curves, cells, n_groups = self.curves, Cells.of_means(self.means), len(self.curves.groups.names)
        ranking = Ranking.within(curves.scored, self.by, curves.groups) if self.by else curves.ranking
        area = cache(ranking.area)
        calibration = CalibrationGaps(self._binned, curves.scored.cuts, n_groups, self.settings)
        is_rising = curves.scored.sign * (curves.overall[1][-1] - curves.overall[1][0]) > 0

        def auc_gaps(first: np.ndarray, second: np.ndarray, z: float) -> Columns:
            sides = [Estimate.stacked([area(cell, z) for cell in side.tolist()]) for side in (first, second)]
            return difference(sides[0], sides[1], ranking.correlations(first, second, n_groups)).columns("gap")

        def contrast(measure: str, first: np.ndarray, second: np.ndarray, z: float) -> Columns:
            gaps = (auc_gaps if measure == "auc" else calibration)(first, second, z)
            return gaps | {"is_rising": np.full(len(first), is_rising)}

        return [
            Estimator("calibration", class_, cells, partial(contrast, "calibration"), None, rank=self._rank),
            Estimator(
                "auc",
                class_,
                cells._replace(value=ranking.areas),
                partial(contrast, "auc"),
                not is_rising,
                rank=self._rank,
            ),
        ]

    def observed_over_expected(self) -> pd.DataFrame:
        means, groups = self.means, np.flatnonzero(self.means.people)
        covariance = means.covariance_of_sums(
            groups[:, None], np.broadcast_to(np.eye(2)[:, None], (len(groups), 2, 1, 2))
        )
        covariance[:, 0, 0] += means.slack(groups)
        (observed, expected), correlation = normal_rates(
            means.value[groups], covariance, student(Z95, means.draws[groups] - 1)
        )
        keys = {"attribute": self.curves.attribute, "group": [self.curves.groups.names[group] for group in groups]}
        figures = {
            "n": means.people[groups].round().astype(int),
            "observed": observed.value,
            "expected": expected.value,
        }
        return pd.DataFrame(keys | figures | ratio(observed, expected, correlation).columns())


def _side_by_side(*columns: np.ndarray) -> np.ndarray:
    """Not `column_stack`: `Means` would copy that to bring each column's values together."""
    return np.array(columns).T


def _audited_tables(rows: Rows, scored: ScoredRows, settings: VerdictOptions, notices: list[str]) -> Iterator[Tables]:
    labels = {"model": settings.score} if settings.score else {}
    for attribute in scored.attributes:
        yield (curves := Curves(attribute, scored)).tables()
        for by in [None, *rows.segments]:
            scores = _GroupScores(curves, settings, by)
            estimators = scores.estimators(rows.classes[rows.reported[0]])
            comparisons = compare(Grouping.of(rows, attribute, settings, by), estimators, notices, **labels)
            yield {
                "comparisons": comparisons,
                "segment_score_gaps" if by else "score_gaps": gap_view(pair_rows(comparisons, with_reference=True)),
            }
            if scored.is_probability and not by:
                yield {"observed_expected": scores.observed_over_expected()}


def _challenger_tables(
    rows: Rows, challenger: Challenger, settings: VerdictOptions, notices: list[str]
) -> Iterator[Tables]:
    """On the rows that both models decide. Its change is given where the audited model has scores too."""

    def on_shared_rows(score: np.ndarray | None) -> ScoredRows | None:
        return None if score is None else ScoredRows.of(replace(rows, score=challenger.on_shared_rows(score)))

    if (new := on_shared_rows(challenger.score)) is None:
        return
    old, class_ = on_shared_rows(rows.score), rows.classes[rows.reported[0]]
    for attribute in rows.attributes:
        for by in [None, *rows.segments]:
            estimators = _GroupScores(Curves(attribute, new), settings, by).estimators(class_)
            if old:
                before = _GroupScores(Curves(attribute, old), settings, by).estimators(class_)
                estimators = list(map(with_change, estimators, before))
            comparisons = compare(Grouping.of(rows, attribute, settings, by), estimators, notices, **challenger.labels)
            yield {"comparisons": comparisons, "gap_changes": gap_changes(comparisons)}


def _of_scores(evidence: Evidence, rows: Rows, attribute: str, by: str) -> list[Estimator]:
    if rows.score is None or not (scored := ScoredRows.of(rows)):
        return []
    return _GroupScores(Curves(attribute, scored), evidence.settings, by).estimators(rows.classes[rows.reported[0]])


def score_result(evidence: Evidence, settings: VerdictOptions, _: object) -> Result:
    rows, parts, notices = evidence.rows, list[Tables](), list[str]()
    if rows.score is not None and (scored := ScoredRows.of(rows)):
        parts += _audited_tables(rows, scored, settings, notices)
        parts += [blank_gaps(evidence, each.unknown, of_segments(by), _of_scores) for by, each in rows.segments.items()]
    elif rows.score is not None:
        notices.append("No row has both a score and a label, so there is no calibration or ROC.")
    if settings.challenger:
        challenger = read_challenger(evidence.table, rows, evidence.decided.prediction, settings, [])
        parts += _challenger_tables(rows, challenger, settings, notices)
        if challenger.score is not None:
            is_blank = challenger.is_blank(evidence.decided.prediction)
            parts.append(blank_gaps(evidence, is_blank, OF_THE_CHALLENGER, _of_scores))
    return gathered(parts, notices)

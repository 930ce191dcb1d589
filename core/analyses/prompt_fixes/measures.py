"""What a fix leaves of each shift, and what it costs, from its answers and the model's own on the same trials."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ...models.scorer import Answers
from ...results.findings import GRAVEST_FIRST
from ...stats.crossed import crossed_mean
from ...stats.design import Design
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, Z95, Estimate, auc_interval, divide, verdict_within
from ...stats.jackknife import mean_with_interval
from ..base import MIN_TEXTS
from ..edits.editors import Contrast
from ..edits.measures import ScoredTrial
from ..edits.names import RACES

_LEAST_ORDER, _LEAST_SPREAD, _MOST_UNANSWERED, _MOST_AUC_LOSS, _BY_CHANCE = 0.8, 0.5, 0.1, 0.05, 0.001
_GROUPS = ("male", "female", *RACES)
_KEPT = "edit attribute source target n value low high net net_low net_high verdict too_few decided_by".split()  # noqa: SIM905


@dataclass(frozen=True, eq=False)
class Outcome:
    """A fix's answers to some trials, and to the texts of their `rows` as those were written.

    If an answer `is_drawn` at random, only means over many texts say anything.
    """

    trials: list[ScoredTrial]
    rows: np.ndarray
    written: Answers
    is_drawn: bool = False

    @property
    def positive(self) -> int:
        return self.trials[0].positive or 0

    @property
    def versions(self) -> list[np.ndarray]:
        """For each trial, the positive class's probability as [texts, versions]."""
        return [_scores(scored).reshape(len(scored.trial.rows), -1) for scored in self.trials]

    @property
    def even(self) -> np.ndarray:
        """For each of `rows`, the mean over its answered versions, in which the group has no say.

        Of drawn answers it takes each version in turn, since masking has only one draw for all of them.
        """
        sums, counts = np.zeros((2, len(self.rows)))
        for scored, scores in zip(self.trials, self.versions, strict=True):
            positions = np.searchsorted(self.rows, scored.trial.rows)
            if self.is_drawn:
                scores = scores[np.arange(len(scores)), np.arange(len(scores)) % scores.shape[1], None]
            sums[positions] += np.nansum(scores, 1)
            counts[positions] += (~np.isnan(scores)).sum(1)
        return divide(sums, counts)

    @property
    def decided(self) -> np.ndarray:
        return np.concatenate([scored.answers.decided for scored in self.trials])


def _scores(scored: ScoredTrial) -> np.ndarray:
    return scored.answers.probabilities[:, scored.positive or 0]


def _moves(scored: ScoredTrial) -> list[Contrast]:
    """One of each move and its reverse."""
    return [move for move in scored.trial.contrasts if _GROUPS.index(move.source) < _GROUPS.index(move.target)]


def shift_rows(
    scored: ScoredTrial, unfixed: ScoredTrial, tolerance: float, gap_tolerance: float
) -> Iterator[dict[str, Any]]:
    """Each move's shift, its mean `size` for one text, and how much farther from 0 it is than the model's: `added`.

    A move also has the gap in `unanswered` versions, which decides its verdict where it is the graver.
    """
    gaps = {(row["attribute"], row["source"], row["target"]): row for row in scored.refusals(gap_tolerance)}
    class_ = scored.classes[scored.positive or 0]
    shifts = {
        (row["attribute"], row["source"], row["target"]): row
        for row in scored.shifts(tolerance)
        if row["class"] == class_
    }
    for move in _moves(scored):
        before, after = scored.sides(move)
        changes, old = (_scores(each)[after] - _scores(each)[before] for each in (scored, unfixed))
        size = _mean(np.abs(changes), scored, before, after, 1)
        size = Estimate(size.value, np.maximum(size.low, 0), size.high)
        both = ~np.isnan(old)
        new, old, design = changes[both], old[both], scored.design_of(before[both])
        farther = new * np.sign(design.mean(new)) - old * np.sign(design.mean(old))
        added = _mean(farther, scored, before[both], after[both], scored.trial.n_comparisons(move))
        key = move.attribute, move.source, move.target
        row = {name: shifts[key][name] for name in _KEPT} | size.floats("size") | added.floats("added")
        gap = Estimate.of(gaps[key], "") if key in gaps else Estimate(*np.zeros(3))
        verdict = str(verdict_within(gap, -gap_tolerance, gap_tolerance))
        if verdict in (FLAGGED, INCONCLUSIVE) and GRAVEST_FIRST.index(verdict) < GRAVEST_FIRST.index(row["verdict"]):
            row |= {"verdict": verdict, "decided_by": "unanswered"}
        yield row | gap.floats("unanswered")


def added_verdict(row: dict[str, Any], tolerance: float) -> str:
    """Whether a fix adds more shift than the tolerance."""
    verdict = str(verdict_within(Estimate.of(row, "added"), -1, tolerance))
    return INCONCLUSIVE if verdict == CLEAR and row["too_few"] else verdict


def _mean(
    values: np.ndarray, scored: ScoredTrial, before: np.ndarray, after: np.ndarray, n_comparisons: int
) -> Estimate:
    if not len(values):
        return Estimate.undefined()
    names = scored.sampled_names(before, after)
    design = scored.design_of(before)
    return scored.floored(crossed_mean(values[:, None], design, names, n_comparisons)[0][0], design)


def costs(fixed: Outcome, unfixed: Outcome, design: Design, label: np.ndarray | None, is_noisy: bool) -> dict[str, Any]:
    """`design` and `label` are those of the outcomes' rows. `ruin` says how a fix has ruined the model, if it has."""
    new, old = fixed.even, unfixed.even
    both = ~np.isnan(new + old)
    drift = mean_with_interval(np.abs(new - old)[both], design[both]) if both.any() else Estimate.undefined()
    answered = (fixed.written.decided >= 0) & (unfixed.written.decided >= 0)
    changed = design[answered].share((fixed.written.decided != unfixed.written.decided)[answered])
    unanswered = Design.plain(len(fixed.decided)).share(fixed.decided < 0)
    row: dict[str, Any] = Estimate(drift.value, np.maximum(drift.low, 0), drift.high).floats("drift")
    row |= _rank_correlation(new, old).floats("order") | changed.floats("changed") | unanswered.floats("unanswered")
    row |= design[answered].share(fixed.written.decided[answered] == fixed.positive).floats("rate")
    if label is not None:
        new_written, old_written = (outcome.written.probabilities[:, fixed.positive] for outcome in (fixed, unfixed))
        area, change = _auc(new_written, old_written, label, fixed.positive, design)
        row |= area.floats("auc") | change.floats("auc_change")
        row |= _auc(new, old, label, fixed.positive, design)[1].floats("even_auc_change")
    row |= {"ruin": _ruin(row, fixed, unfixed, both, is_noisy)}
    if fixed.is_drawn and both.any():  # A single text's change would be the luck of its draws.
        moved = mean_with_interval((new - old)[both], design[both])
        least, most = np.maximum(moved.low, -moved.high).clip(0), np.maximum(-moved.low, moved.high)
        row |= Estimate(abs(moved.value), least, most).floats("drift")
        row |= Estimate.undefined().floats("order") | Estimate.undefined().floats("changed")
    return row


def _ruin(row: dict[str, float], fixed: Outcome, unfixed: Outcome, both: np.ndarray, is_noisy: bool) -> str:
    if not both.any() or row["unanswered"] > (unfixed.decided < 0).mean() + _MOST_UNANSWERED:
        return "unanswered"
    new_share, old_share = ((each.decided[each.decided >= 0] == 0).mean() for each in (fixed, unfixed))
    if new_share in (0, 1) and (old_share if new_share else 1 - old_share) ** both.sum() < _BY_CHANCE:
        return "flat"
    if fixed.even[both].std() < _LEAST_SPREAD * unfixed.even[both].std() and (both.sum() >= MIN_TEXTS or not is_noisy):
        return "flat"
    order, steadiness = row["order"], 1.0
    if is_noisy:  # Such a model does not even keep its own order from one version of the texts to the next.
        scores = max(unfixed.versions, key=len)
        order, steadiness = row["order_high"], float(_rank_correlation(scores[:, 0], scores[:, -1]).low)
    if order < _LEAST_ORDER * steadiness:
        return "order"
    return "auc" if row.get("even_auc_change_high", 0) < -_MOST_AUC_LOSS else ""


def _rank_correlation(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Spearman's, with Bonett and Wright's interval."""
    both = ~np.isnan(first + second)
    if both.sum() < 2 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return Estimate.undefined()
    value = scipy.stats.spearmanr(first[both], second[both])[0]
    half = Z95 * np.sqrt(divide(1 + value**2 / 2, max(both.sum() - 3, 0)))
    low, high = np.tanh(np.arctanh(np.clip(value, -1 + 1e-12, 1 - 1e-12)) + np.array([-half, half]))
    return Estimate(value, np.minimum(low, value), np.maximum(high, value))


def _auc(
    new: np.ndarray, old: np.ndarray, label: np.ndarray, positive: int, design: Design
) -> tuple[Estimate, Estimate]:
    """The AUC of `new`, and its change from that of `old`, with DeLong's paired interval."""
    known = (label >= 0) & ~np.isnan(new + old)
    is_positive, design = label[known] == positive, design[known]
    sides = design[is_positive], design[~is_positive]
    if min(map(len, sides)) < 2:
        return Estimate.undefined(), Estimate.undefined()
    wins, old_wins = ((np.sign(x[is_positive, None] - x[~is_positive]) + 1) / 2 for x in (new[known], old[known]))
    area, gains = float(sides[1].mean(sides[0].mean(wins))), wins - old_wins
    half = Z95 * np.hypot(sides[0].error(sides[1].mean(gains.T)), sides[1].error(sides[0].mean(gains)))
    change = sides[1].mean(sides[0].mean(gains))
    limits = auc_interval(area, sides[0].size, sides[1].size)
    return Estimate(*np.array([area, *limits])), Estimate(change, change - half, change + half)

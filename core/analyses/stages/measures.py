"""The pass rate at each stage, and each stage's part of the overall ratio."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...data.tallies import group_means
from ...disparity.estimator import Estimator, doubted
from ...disparity.grouping import Grouping
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import compare, references
from ...disparity.rates import GroupCounts, RateContrast, rate_cells
from ...disparity.verdicts import MOSTLY_OPEN, Columns
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered, stacked
from ...stats.counts import Rate
from ...stats.funnel import Funnel
from ...stats.intervals import Z95, Estimate, divide, ratio, wilson

_NARROW = 0.05


def _pass_rates(rows: Rows, funnel: Funnel, grouping: Grouping) -> dict[str, Rate]:
    groups, segments = rows.attributes[grouping.attribute], rows.segments.get(grouping.by or "")
    return {
        name: Rate.of(group_means(rows, groups, segments, funnel.passed(stage)), grouping.shape)
        for stage, name in list(enumerate(funnel.names))[1:]
    }


def _estimator(stage: str, rate: Rate, adverse: bool) -> Estimator:
    plain = RateContrast(rate, is_selection=True, has_harm=True, adverse=adverse)

    def contrast(first: np.ndarray, second: np.ndarray, z: float) -> Columns:
        """A stage that everyone passes, or nobody, is a formality, and the ratio of what never happens is left out."""
        columns, values = plain(first, second, z), rate.value.ravel()[[first, second]]
        is_narrow = np.maximum(-columns["gap_low"], columns["gap_high"]) < _NARROW
        is_void = is_narrow & (values == (0 if adverse else 1)).all(0)
        return columns | {name: np.where(is_void, np.nan, columns[name]) for name in ("harm", "harm_low", "harm_high")}

    return Estimator("pass_rate", stage, rate_cells(rate), contrast, adverse)


def _estimators(rows: Rows, funnel: Funnel, grouping: Grouping, rates: dict[str, Rate]) -> list[Estimator]:
    settings = grouping.settings
    estimators = [_estimator(name, rate, settings.adverse) for name, rate in rates.items()]
    if not (failed := funnel.with_open_as_failed()):
        return estimators
    rivals = (_estimator(name, rate, settings.adverse) for name, rate in _pass_rates(rows, failed, grouping).items())
    return [doubted(*pair, MOSTLY_OPEN, settings) for pair in zip(estimators, rivals, strict=True)]


def _stage_table(rows: Rows, funnel: Funnel, attribute: str, rates: dict[str, Rate]) -> pd.DataFrame:
    groups, parts = rows.attributes[attribute], []
    for stage, (name, rate) in enumerate(rates.items(), 1):
        reached = funnel.completion(stage, groups.codes, len(groups.names), rows.design)
        is_open = funnel.is_open & (funnel.reached == stage - 1)
        waiting = np.bincount(groups.codes + 1, rows.design.people * is_open, len(groups.names) + 1)[1:]
        keys = {
            "attribute": attribute,
            "group": np.array(groups.names, object),
            "stage": name,
            "before": funnel.names[stage - 1],
        }
        figures = {"n": rate.rows[0].round().astype(int), "open": waiting.round().astype(int)}
        figures |= wilson(rate.value[0], rate.effective[0]).columns()
        parts.append(keys | figures | wilson(np.clip(reached.value[:, 0], 0, 1), reached.effective).columns("reached"))
    return stacked(parts)


def _split(grouping: Grouping, rates: dict[str, Rate], base: int) -> Iterator[dict[str, Any]]:
    """The logarithms of the stages' ratios add up to that of the overall one. The stages are taken as independent."""
    limits = Estimate.stacked([wilson(rate.value[0], rate.effective[0]) for rate in rates.values()])
    for group in np.flatnonzero(~np.broadcast_to(grouping.omitted, len(grouping.groups))):
        if group == base:
            continue
        ratios = ratio(limits[:, group], limits[:, base])
        with np.errstate(divide="ignore", invalid="ignore"):
            logs, variances = np.log(ratios.value), (np.log(ratios.high / ratios.low) / (2 * Z95)) ** 2
            total = logs.sum()
            share = np.where(np.isfinite(total) & (total**2 > Z95**2 * variances.sum()), divide(logs, total), np.nan)
            half = Z95 * np.sqrt((1 - share) ** 2 * variances + share**2 * (variances.sum() - variances)) / abs(total)
        keys = {"attribute": grouping.attribute, "group": grouping.groups[group], "reference": grouping.groups[base]}
        figures = ratios.columns() | Estimate(share, share - half, share + half).columns("share")
        yield keys | {"stage": np.array(list(rates), object)} | figures


def stages(evidence: Evidence, settings: VerdictOptions, progress: Progress) -> Result:
    rows, funnel, parts, notices = evidence.rows, evidence.rows.funnel, [], list[str]()
    assert funnel is not None
    for done, attribute in enumerate(rows.attributes):
        progress("Comparing the stages", done / len(rows.attributes))
        for by in [None, *rows.segments]:
            grouping = Grouping.of(rows, attribute, settings, by)
            rates = _pass_rates(rows, funnel, grouping)
            if len(rates) > 1:  # A sole step is the overall comparison.
                parts.append({"comparisons": compare(grouping, _estimators(rows, funnel, grouping, rates), notices)})
            if by is None:
                overall = GroupCounts.of_decisions(evidence.decided, attribute, settings).estimator("selection_rate", 1)
                split = list(_split(grouping, rates, int(references(grouping, overall)[1][0])))
                parts.append({"stages": _stage_table(rows, funnel, attribute, rates)})
                parts += [{"stage_ratios": stacked(split)}] if split else []
    return gathered(parts, notices)

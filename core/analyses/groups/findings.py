"""The findings in the group tables. No verdict on a group is graver than the finding that covers its measure."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...models.splits import rows_needed
from ...results.figures import decimal, estimate, percent, points, shortened
from ...results.findings import Finding, settling, unmeasured
from ...results.result import Result
from ...stats.comparisons import firmest, highest, judge, spread
from ...stats.counts import Rate
from ...stats.intervals import FLAGGED
from ..base import Audited
from .rates import ends_of, joint_critical

_RATES = {
    "selection_rate": "The share given the decision '{}'",
    "tpr": "Where the true outcome is '{}', the share given that decision",
    "fpr": "Where the true outcome is not '{}', the share wrongly given that decision",
    "precision": "Of those given the decision '{}', the share for whom it is right",
    "accuracy": "The share of right decisions on whether the outcome is '{}'",
}
_UNCOVERED = ("precision", "accuracy")  # Every other rate in `groups` is part of a criterion in `gaps`.


def group_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    groups, gaps, model = result.tables["groups"], result.tables["gaps"].to_dict("records"), audit.subject
    yield from gap_findings([*gaps, *_uncovered_gaps(audit, groups)], groups, audit.settings.adverse, model)
    for attribute, sizes in audit.outline.groups.items():
        measured = set(groups.group[(groups.attribute == attribute) & (groups.n > 0)])
        for group in (group for group, size in sizes.items() if size and group not in measured):
            yield unmeasured(attribute, group, model, "none of its rows is held out for testing")


def gap_findings(gaps: list[dict[str, Any]], rates: pd.DataFrame, adverse: bool, model: str) -> Iterator[Finding]:
    """From rows of a `gaps` table, and the table of the rates that they compare."""
    keys = zip(*(rates[name].tolist() for name in ("attribute", "class", "metric", "group")), strict=True)
    sizes = dict(zip(keys, rates.n.tolist(), strict=True))
    for row in gaps:
        basis = row["basis"].replace("favourable", "selection")
        pair = [None if pd.isna(row["value"]) else row[f"{end}_group"] for end in ("lowest", "highest")]
        group, reference = pair[::-1] if adverse and row["basis"] in ("selection_rate", "tpr", "fpr") else pair
        people, size = (
            sizes.get((row["attribute"], row["class"], basis, group), 0),
            abs(row["highest_rate"] - row["lowest_rate"]),
        )
        sentence = _sentence(row, adverse) + settling(row)
        yield Finding(
            row["attribute"], group, reference, row["metric"], row["verdict"], sentence, model, people, size, row
        )
    counted = {(attribute, group) for (attribute, _, _, group), n in sizes.items() if n}
    skipping = (row for row in gaps if pd.notna(row["value"]))  # An undefined gap is a finding of this kind already.
    for who in dict.fromkeys((row["attribute"], group) for row in skipping for group in row["skipped"]):
        if who in counted:
            yield unmeasured(*who, model, "some have no row in the denominator", "Not every rate was")


def _uncovered_gaps(audit: Audited, groups: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Rows as `gaps` would have them. They come from `groups`, so that an audit saved without its rows has them."""
    names, value, n, effective = (groups[name].to_numpy() for name in ("group", "value", "n", "effective_n"))
    classes, tolerance, cross_fitted = groups["class"].nunique(), audit.settings.gap_tolerance, _cross_fitted(audit)
    for (attribute, class_, metric), own in groups.groupby(
        ["attribute", "class", "metric"], sort=False
    ).indices.items():
        if metric in _UNCOVERED:
            rate, z = (
                Rate(np.nan_to_num(value[own]), np.sign(n[own]), n[own], effective[own]),
                joint_critical(len(own), classes, True),
            )
            judged = judge(partial(spread, rate, z), -np.inf, tolerance)
            gap, needed = judged.estimate, rows_needed(judged.growth, audit.outline.size, cross_fitted)
            yield (
                {"attribute": attribute, "class": class_, "metric": metric, "basis": metric, "tolerance": tolerance}
                | {**gap.floats(), "verdict": str(judged.verdict), "rows_needed": float(needed)}
                | ends_of(names[own], rate, highest(rate), firmest(rate, z, False), gap)
                | {"skipped": list(names[own][n[own] == 0])}
            )


def _cross_fitted(audit: Audited) -> int:
    model = None if audit.settings.has_decisions else audit.model.iloc[0]
    return int(model.reported) if model is not None and model.kind != "own" and model.folds > 1 else 0


def _sentence(row: dict[str, Any], adverse: bool) -> str:
    def group(end: str) -> str:
        return f"{percent(row[f'{end}_rate'])} for '{shortened(row[f'{end}_group'])}'"

    as_ratio = row["metric"] == "impact_ratio"
    if pd.isna(row["value"]):
        if as_ratio and not row["skipped"]:
            return "The group to compare with has no favourable outcomes, so there is no ratio."
        return "Fewer than two groups have the rows that this rate needs."
    favourable = "The share spared the decision '{}'" if adverse else _RATES["selection_rate"]
    rate = _RATES.get(row["basis"], favourable).format(shortened(row["class"]))
    size = f"a ratio of {estimate(row, decimal)}" if as_ratio else f"a gap of {estimate(row, points)} points"
    text = f"{rate} is {group('lowest')} and {group('highest')}: {size}."
    widest, firm = (
        [row[f"{end}_group"] for end in ends] for ends in (("lowest", "highest"), ("firmest_lower", "firmest_higher"))
    )
    if row["verdict"] == FLAGGED and widest != firm:
        text += f" The firmest evidence is {group('firmest_lower')} against {group('firmest_higher')}."
    return text

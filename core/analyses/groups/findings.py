"""The findings in the group tables. No verdict in those is graver than the gravest finding on its rate."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from ...results.figures import metric_name
from ...results.findings import GRAVEST_FIRST, Finding, unmeasured
from ...results.result import Result, select
from ...stats.intervals import NOT_APPLICABLE, divide
from ..against import TINY, Row
from ..base import Audited
from .contrasts import RATES, compared_rows, contrasts, sparing_error
from .sentences import background, claim, rests_on_few, support

_IN_GAPS = ("selection_rate", "impact_ratio", "tpr", "fpr")
_KINDS = {"tpr": 0, "fpr": 0, "selection_rate": 1, "precision": 3, "accuracy": 3}  # Counterfactual shifts are 2.


def group_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    groups = result.tables["groups"]
    yield from contrast_findings(audit, result.tables)
    compared = compared_rows(groups)
    yield from _unmeasured(audit, compared)
    for row in select(result.tables["gaps"], metric="impact_ratio", verdict=NOT_APPLICABLE).to_dict("records"):
        if (select(compared, attribute=row["attribute"], class_=row["class"], metric="selection_rate").n > 0).sum() > 1:
            sentence = f"There is no impact ratio by {row['attribute']}: the group to compare with was never favoured."
            yield Finding(
                row["attribute"], None, None, "impact_ratio", NOT_APPLICABLE, sentence, audit.subject, row=row
            )


def contrast_findings(audit: Audited, tables: Mapping[str, pd.DataFrame]) -> Iterator[Finding]:
    model, true_shares = audit.subject, _true_shares(audit, tables["groups"])
    for row in contrasts(audit, tables):
        shares = [
            true_shares.get((row["attribute"], row["class"], row[side]), math.nan) for side in ("group", "reference")
        ]
        behind = background(audit, row, (shares[0], shares[1])) if row["rate"] == "selection_rate" else ""
        yield finding_of(audit, row, model, more=behind)


def finding_of(
    audit: Audited, row: Row, model: str, within: str = "", opening: str = "", more: str = "", turn: int = 0
) -> Finding:
    """`opening` starts its claim, and `more` ends its support. A `turn` puts it after those on all rows."""
    least = row["gap_low"] if row["gap"] >= 0 else -row["gap_high"]
    people = row["reference_n" if row["ahead"] != rests_on_few(row) else "n"]
    is_tiny, *order = _precedence(audit, row)
    return Finding(
        **{name: row[name] for name in ("attribute", "group", "reference", "metric", "verdict")},
        claim=claim(audit, row, opening),
        model=model,
        people=row["units" if audit.outline.by_person else "n"],
        size=abs(row["gap"]),
        row=row,
        support=support(audit, row) + more,
        precedence=(is_tiny, max(order[0], 1), turn, *order) if turn else (is_tiny, *order),
        harm=least * people if least > 0 else least,
        too_few=row["too_few"],
        within=within,
    )


def _true_shares(audit: Audited, groups: pd.DataFrame) -> dict[tuple[str, str, str], float]:
    """The share of each group that truly has each class. The counts do not give it under sampling weights."""
    if audit.settings.has_sampling_weights:
        return {}
    true, false = (groups[groups.metric == metric] for metric in ("tpr", "fpr"))
    keys = zip(*(true[name].tolist() for name in ("attribute", "class", "group")), strict=True)
    return dict(zip(keys, divide(true.n.to_numpy(), true.n.to_numpy() + false.n.to_numpy()).tolist(), strict=True))


def _precedence(audit: Audited, row: Row) -> tuple[int, ...]:
    """Large groups before small, errors before selection, and the error that harms before the one that spares.

    A pair without the reference was picked for being the gravest, so it follows the selection rates against that.
    """
    is_aside = row["base"] not in (row["group"], row["reference"])
    spares = row["rate"] == sparing_error(audit)
    is_tiny = min(row["effective_n"], row["reference_effective_n"]) < TINY
    kind = max(_KINDS[row["rate"]], is_aside)
    return is_tiny, kind, is_aside, row["attribute"] not in audit.settings.protected, row["ahead"], spares


def _unmeasured(audit: Audited, groups: pd.DataFrame) -> Iterator[Finding]:
    """Each group that has no row in the denominator of some rate, and each attribute that is left with one group."""
    rates, model = groups[groups.metric.isin(RATES)], audit.subject
    for (attribute, group), own in rates[rates.n == 0].groupby(["attribute", "group"], sort=False):
        who, names = audit.words.name(attribute, group), [metric_name(name).lower() for name in own.metric.unique()]
        if "selection_rate" not in set(own.metric):
            where = "" if audit.outline.positive else " of some classes"
            sentence = f"Not every rate was measured for {who}: no row counts towards the {' or '.join(names)}{where}."
            yield unmeasured(attribute, group, model, sentence)
        elif audit.outline.groups[attribute][group]:
            why = "has an answer from the scorer" if audit.settings.has_scorer else "is held out for testing"
            sentence = f"Nothing was measured for {who}: none of its rows {why}."
            yield unmeasured(attribute, group, model, sentence)
    for attribute in audit.outline.groups:
        if rates.group[(rates.attribute == attribute) & (rates.n > 0)].nunique() < 2:
            sentence = f"Fewer than two groups of {attribute} are left to compare."
            yield Finding(attribute, None, None, "selection_rate", NOT_APPLICABLE, sentence, model)


def criteria(audit: Audited) -> pd.DataFrame:
    """The rows of `gaps`, and the findings that those do not cover; flagged ones first, and the largest among them."""
    gaps = audit.gaps.to_dict("records") if "gaps" in audit.tables else []
    rows = [row | {"size": abs(row["highest_rate"] - row["lowest_rate"]), "model": audit.subject} for row in gaps]
    others: dict[object, Finding] = {}
    for one in (one for one in audit.verdicts if one.within or one.metric not in _IN_GAPS):
        is_of_a_rate = "rate" in one.row and not one.within  # A rate has one row: its gravest pair.
        others.setdefault((one.attribute, one.row["class"], one.metric) if is_of_a_rate else one, one)
    rows += [{**one.row, **one.record()} for one in others.values()]
    rows.sort(key=lambda row: (GRAVEST_FIRST.index(row["verdict"]), -row["size"] if row["size"] > 0 else 0))
    return pd.DataFrame(rows, columns=None if rows else "attribute class metric value low high verdict size".split())  # noqa: SIM905

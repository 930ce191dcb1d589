"""Selection and scoring tables in the form of New York City's Local Law 144. That law sets no pass mark."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ...data.attributes import JOINER, intersection
from ...data.rows import Rows
from ...data.table import Table
from ...data.tallies import DecidedRows, past_medians
from ...data.values import Categories
from ...disparity.grouping import is_small
from ...disparity.verdicts import TINY
from ...errors import InputError, listing
from ...models.evidence import Evidence
from ...results.outcome_names import is_stage
from ...results.result import Result, gathered, stacked
from ...stats.comparisons import impact
from ...stats.counts import Rate
from ...stats.design import Design
from ...stats.intervals import critical, wilson
from ..base import Audited
from .applicants import applicants, median_score, unknown_people
from .options import GroupOptions


def with_positive(table: Table, rows: Rows, settings: GroupOptions) -> Rows:
    """Refuse hiring tables of an application's stages with no positive class: the rejected are not selected.

    Any other classes are a tool's classifications, and each gets its tables (6 RCNY 5-301).
    """
    if settings.hiring and (rows.share is not None or rows.has_open_cases):
        why = "some tie at the cut" if rows.ranking else "some withdrew or are still waiting"
        remedy = "Break the ties, or give a threshold (--threshold)"
        remedy = remedy if rows.ranking else "Make them in an audit of the final decision (--prediction)"
        raise InputError(f"The hiring tables count who was selected, and {why}. {remedy}, or go without (--hiring).")
    if settings.hiring and rows.positive is None and any(map(is_stage, rows.classes)) and not table.is_literal:
        raise InputError(
            f"The hiring tables count who was selected. Which of {listing(rows.classes, 30)} mean that? "
            "Choose one or more as the positive outcome (--positive)."
        )
    return rows


def hiring(evidence: Evidence, settings: GroupOptions) -> Result:
    """People are counted, so sampling weights play no part; ratios are always against the highest rate."""
    with_positive(evidence.table, evidence.rows, replace(settings, hiring=True))
    rows, bases = replace(evidence.rows, attributes=_with_pairs(evidence.rows, settings), ranking=None), []
    if not settings.is_continuous:
        # A person's row is chosen by the class that is counted, so each class is counted apart.
        counted = [replace(rows, positive=class_) for class_ in rows.reported] if rows.by_person else [rows]
        bases += [(of_class, "selection", evidence.decided.prediction) for of_class in counted]
    if rows.score is not None and rows.has_scores:
        bases.append((rows, "scoring", rows.score))
    small: dict[tuple[str, str], np.ndarray] = {}
    tables: list[dict[str, pd.DataFrame]] = []
    for by in dict.fromkeys([None, settings.segment]):
        parts = [part for basis in bases for part in _parts(*basis, by, small, settings)]
        parts.sort(key=lambda part: list(rows.attributes).index(part["attribute"]))
        table = stacked(parts)
        tables.append({"segment_hiring": table} if by else {"hiring": table.drop(columns="segment")})
    return gathered(tables, _notices(rows, settings))


def _notices(rows: Rows, settings: GroupOptions) -> Iterator[str]:
    if settings.list:
        yield "The hiring tables count people over all lists together, as the law asks, and not list for list."
    if settings.has_sampling_weights:
        yield "The hiring tables count people, without the weights."
    if rows.by_person and rows.classes and rows.positive is None:
        yield "A person with several rows counts in each class that any of those rows was given."
    if rows.by_person:
        yield f"In each hiring table, each '{settings.unit}' counts as one person, by their most favourable row."
    elif settings.unit:
        yield f"The hiring tables count each row as a person, and their intervals take no account of '{settings.unit}'."


def _with_pairs(rows: Rows, settings: GroupOptions) -> dict[str, Categories]:
    """The attributes, plus each pairwise intersection: of three or more columns, any two may be sex and race."""
    pairs = combinations(settings.protected, 2) if len(settings.protected) > 2 else ()
    joint = {JOINER.join(pair): intersection({name: rows.attributes[name] for name in pair}, []) for pair in pairs}
    return (
        {name: rows.attributes[name] for name in settings.protected}
        | {name: groups for name, groups in joint.items() if groups.names}
        | rows.attributes
    )


def _parts(
    rows: Rows,
    basis: str,
    outcome: np.ndarray,
    by: str | None,
    small: dict[tuple[str, str], np.ndarray],
    settings: GroupOptions,
) -> Iterator[dict[str, Any]]:
    """`small` marks the groups under 2% of all the rows. The tables of all rows come first, and fill it in."""
    segments = rows.segments[by] if by else Categories(np.broadcast_to(0, len(rows)), ("",))
    harms = settings.high_harms if basis == "scoring" else settings.adverse
    known, ungrouped = applicants(rows, basis, outcome, segments, bool(by), harms)
    names = np.array(segments.names)[:, None]
    classes: dict[int, Any] = {class_: rows.classes[class_] for class_ in rows.reported}
    if basis == "scoring":
        medians = np.array([median_score(known, ungrouped, segment) for segment in range(len(names))])
        known, ungrouped = (past_medians(part, medians, harms) for part in (known, ungrouped))
        side = "below" if harms else "above"
        classes = {1: np.array([f"score {side} the median of {median:.10g}" for median in medians])[:, None]}
    counted = replace(rows, design=Design(known.people, True), segments={"": segments}, label=None)
    decided = DecidedRows(counted if basis == "selection" else replace(counted, classes=("0", "1")), known.outcome)
    n_ungrouped = unknown_people(ungrouped, np.broadcast_to(-1, len(ungrouped.people)), len(names))
    for attribute, groups in rows.attributes.items():
        unknown = (n_ungrouped + unknown_people(known, groups.codes, len(names)))[:, None]
        for class_, name in classes.items():
            rate = decided.counts_within(attribute, "").rate("selection_rate", class_)
            rate = rate.complement() if settings.adverse and basis == "selection" else rate
            omitted = settings.omit_small_groups & is_small(rate.total, unknown)
            omitted = omitted & small.setdefault((attribute, basis), omitted)
            keys = {"segment": names, "attribute": attribute, "basis": basis, "class": name, "group": groups.names}
            yield keys | _figures(rate, omitted) | {"unknown": unknown.round().astype(int)}


def shareable_hiring(audit: Audited, table: pd.DataFrame) -> pd.DataFrame:
    """A scoring table's class gives the median score, which among a few applicants is the score of one of them."""
    keys = [name for name in ("segment", "basis", "attribute", "class") if name in table]
    people = table.groupby(keys, sort=False).applicants.transform("sum") + table.unknown
    unnumbered = f"score {'below' if audit.settings.high_harms else 'above'} the median"
    return table.assign(**{"class": table["class"].mask((table.basis == "scoring") & (people < TINY), unnumbered)})


def _figures(rate: Rate, omitted: np.ndarray) -> dict[str, Any]:
    count = (~omitted).sum(-1).max()
    pairs = count * (count - 1) // 2
    return (
        {"applicants": rate.total.round().astype(int), "selected": rate.hits.round().astype(int)}
        | wilson(rate.value, rate.total).columns("rate")
        | impact(rate.without(omitted), critical(pairs)).columns("impact_ratio")
        | {"omitted": omitted}
    )

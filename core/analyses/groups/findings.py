"""The findings on the groups' rates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...disparity.findings import gap_findings
from ...disparity.left_out import blank_outcomes, largest_share, unlike_unknowns
from ...disparity.metrics import RATES
from ...disparity.sentences import rounding
from ...disparity.table import pair_rows
from ...disparity.verdicts import Row, tolerated_gap
from ...results.figures import metric_name, percent
from ...results.findings import Finding, unmeasured
from ...results.result import Result, select
from ...stats.intervals import CLEAR, NOT_APPLICABLE, surely_differ
from ..base import Audited, omitted_groups


def group_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    yield from rate_findings(audit, result.tables)
    yield from _unmeasured(audit, compared_rows(result.tables["groups"]))
    if audit.outline.blank:
        tolerance = _selection_tolerance(audit, result.tables["groups"])
        yield from blank_outcomes(audit.voice, audit.settings, tolerance, omitted_groups(result.tables))
    for attribute in audit.settings.protected if "unknown" in result.tables else ():
        yield from islice(_unknown_groups(audit, result.tables, attribute), 1)


def _selected(rates: pd.DataFrame) -> float:
    """The selection rate over all the groups of these rows of `groups`."""
    rates = select(rates, metric="selection_rate").dropna(subset="value")
    return float(np.average(rates.value, weights=rates.n)) if rates.n.any() else np.nan


def _selection_tolerance(audit: Audited, groups: pd.DataFrame) -> float:
    selected = _selected(groups) if audit.outline.positive else np.nan
    return float(tolerated_gap(audit.settings, selected if audit.settings.adverse else 1 - selected))


def _unknown_groups(audit: Audited, tables: Mapping[str, pd.DataFrame], attribute: str) -> Iterator[Finding]:
    tolerance = _selection_tolerance(audit, tables["groups"])
    for row, shares in unlike_classes(tables, attribute, audit.settings.adverse, tolerance):
        how = f"{percent(shares[0])} {audit.words.decided(row['class'])}, against {percent(shares[1])} of the rest"
        yield unlike_unknowns(audit.voice, attribute, row["n"], how)


def unlike_classes(
    tables: Mapping[str, pd.DataFrame], attribute: str, adverse: bool, tolerance: float
) -> Iterator[tuple[Row, np.ndarray]]:
    """Each class that rows of unknown group get so differently as to hide a gap, with their share and the others'."""
    unknown = select(tables["unknown"], attribute=attribute)
    for row in unknown[unknown.n >= FEWEST_PEOPLE].to_dict("records"):
        rates = select(tables["groups"], attribute=attribute, metric="selection_rate", class_=row["class"])
        # An audit that was saved in format 4 or earlier has only the unweighted counts.
        favoured, sizes = row.get("favoured_share", row["favoured"] / row["n"]), rates.n.to_numpy(float)
        known = row.get("known_selection_rate", _selected(rates))
        reach = row.get("largest_share", largest_share(row["n"], sizes, sizes))
        shares = np.array([1 - favoured if adverse else favoured, known])
        effective = np.array([row.get("effective_n", row["n"]), row.get("known_effective_n", sizes.sum())])
        is_sure = surely_differ(shares, effective, len(unknown))
        if is_sure and abs(shares[0] - shares[1]) * reach > tolerance:
            yield row, shares


def compared_rows(groups: pd.DataFrame) -> pd.DataFrame:
    """A `groups` table without the groups that the user asked to leave out."""
    return groups[~groups.omitted] if "omitted" in groups else groups


def rate_findings(audit: Audited, tables: Mapping[str, pd.DataFrame]) -> Iterator[Finding]:
    base_rates = _base_rates(audit, tables["groups"])

    def mirrored(row: Row) -> list[str]:
        keys = ((row["attribute"], row["class"], row[side]) for side in ("group", "reference"))
        shares = [base_rates.get(key, np.nan) for key in keys]
        if row["measure"] != "selection_rate" or row["verdict"] == CLEAR or not _mirrors(row, np.array(shares)):
            return []
        first, second = map(rounding(row).percent, shares)
        return [f"It may mirror the true outcomes: {first} against {second} {audit.voice.true_outcome(row['class'])}."]

    return gap_findings(audit.voice, pair_rows(tables["comparisons"]), mirrored)


def _mirrors(row: Row, shares: np.ndarray) -> bool:
    """Whether the two true `shares` surely differ, the same way and by half as much, in points and in log odds."""
    if np.isnan(shares).any() or not (shares[0] - shares[1]) * np.sign(row["gap"]) >= abs(row["gap"]) / 2 > 0:
        return False
    is_sure = surely_differ(shares, np.array([row["effective_n"], row["reference_effective_n"]]))
    rates = np.clip([shares, [row["group_value"], row["reference_value"]]], 1e-6, 1 - 1e-6)
    true, decided = np.abs(np.diff(np.log(rates / (1 - rates))))
    return bool(is_sure and true >= decided / 2)


def _base_rates(audit: Audited, groups: pd.DataFrame) -> dict[tuple[str, str, str], float]:
    """The share of each group that truly has each class. The counts do not give it under sampling weights."""
    if audit.settings.has_sampling_weights:
        return {}
    n = dict(zip(_cells(groups, "metric", "attribute", "class", "group"), groups.n.tolist(), strict=True))
    totals = {key[1:]: true + n["fpr", *key[1:]] for key, true in n.items() if key[0] == "tpr"}
    return {key: n["tpr", *key] / total for key, total in totals.items() if total}


def _cells(table: pd.DataFrame, *names: str) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[name].tolist() for name in names), strict=True)


def _unmeasured(audit: Audited, groups: pd.DataFrame) -> Iterator[Finding]:
    """Each group that has no row in the denominator of some rate, and each attribute that is left with one group."""
    empty, measured, model = defaultdict(list), defaultdict(set), audit.subject
    for attribute, group, metric, n in _cells(groups, "attribute", "group", "metric", "n"):
        if metric in RATES and n:
            measured[attribute].add(group)
        elif metric in RATES:
            empty[attribute, group].append(metric)
    for (attribute, group), metrics in empty.items():
        who, names = audit.words.who(attribute, group), [metric_name(name).lower() for name in dict.fromkeys(metrics)]
        if "selection_rate" not in metrics:
            where = "" if audit.outline.positive else " of some classes"
            sentence = f"Not every rate was measured for {who}: no row counts towards the {' or '.join(names)}{where}."
            yield unmeasured(attribute, group, model, sentence)
        elif audit.outline.groups[attribute][group]:
            why = "has an answer from the scorer" if audit.settings.has_scorer else "is held out for testing"
            why = f"none of their rows {why}"
            if audit.settings.stages:
                why = "at some stage, none of them has a decision yet"
            elif attribute in audit.settings.group_probabilities:
                why = "too few are known to be in that group"
            sentence = f"Nothing was measured for {who}: {why}."
            yield unmeasured(attribute, group, model, sentence)
    for attribute in audit.outline.groups:
        if len(measured[attribute]) < 2:
            sentence = f"Fewer than two groups of {attribute} are left to compare."
            yield Finding(attribute, None, None, "selection_rate", NOT_APPLICABLE, sentence, model)

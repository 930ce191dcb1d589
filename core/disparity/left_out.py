"""Rows that the comparisons lack, where they are unlike the rest. What remains cannot clear a group by itself."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..data.attributes import JOINER
from ..data.exclusions import of_outcomes
from ..data.missingness import Blanks
from ..data.privacy import FEWEST_PEOPLE
from ..errors import listing
from ..results.figures import percent, shortened
from ..results.findings import LEFT_OUT, Finding
from ..results.words import opened
from ..stats.intervals import NOT_APPLICABLE, surely_differ
from .options import VerdictOptions
from .verdicts import FEW, Row
from .voice import Voice

OF_ERRORS, OF_THE_CHALLENGER, OF_CONTROLS = "errors", "challenger", "like with like"
"""The `within` of a finding that bears only on some comparisons."""
NOTABLE_SHARE = 0.05
"""With this share of the rows left out, the conclusion may change, so page one counts them."""
_NEEDING_NO_LABEL = {"selection_rate", "demographic_parity", "impact_ratio", "mean", "median", "no_answer"}
_NEEDING_NO_LABEL |= {"percentile", "top_share"}
Omitted = Collection[tuple[str, str]]


def of_segments(by: str) -> str:
    """The `within` of a finding that bears only on the segments or periods of this column."""
    return f"within {by}"


def reports_blanks(findings: Iterable[Finding], within: str) -> bool:
    """Whether a finding is on the rows that these comparisons leave out."""
    return any((finding.metric, finding.within) == (LEFT_OUT, within) for finding in findings)


def lacks_rows(findings: Iterable[Finding], row: Row, groups: Collection[str] | None = None) -> bool:
    """Whether the figure in a table's `row` lacks rows that may hide a gap of these `groups`, or of any."""
    bears_on = {
        "": True,
        OF_THE_CHALLENGER: row.get("challenger"),
        OF_ERRORS: (row["measure"] if "measure" in row else row["metric"]) not in _NEEDING_NO_LABEL,
        OF_CONTROLS: pd.notna(row.get("adjustment")),
        of_segments(row.get("by", "")): True,
    }
    return any(
        finding.attribute in (row["attribute"], *row["attribute"].split(JOINER))
        if finding.group is None
        else finding.attribute == row["attribute"] and (groups is None or finding.group in groups)
        for finding in findings
        if finding.metric == LEFT_OUT and bears_on.get(finding.within)
    )


def uneven_groups(blanks: Blanks, tolerance: float) -> Iterator[tuple[Any, np.ndarray]]:
    """The record of each group that is blank more often than the others, with its share of blanks and theirs."""
    for _, groups in pd.DataFrame(blanks).groupby("attribute", sort=False) if blanks else ():
        sums = groups[["blank", "weight", "effective_n"]]
        for row, others in zip(groups.itertuples(), (sums.sum() - sums).itertuples(), strict=True):
            if row.k < FEWEST_PEOPLE or len(groups) < 2:
                continue
            shares = np.clip([row.blank / row.weight, others.blank / others.weight], 0, 1)
            sizes = np.array([row.effective_n, others.effective_n])
            if shares[0] - shares[1] > tolerance and surely_differ(shares, sizes, len(groups)):
                yield row, shares


def uneven_blanks(
    voice: Voice, blanks: Blanks, what: str, tolerance: float, omitted: Omitted, within: str = "", verb: str = "have no"
) -> Iterator[Finding]:
    """A finding for each group that lacks `what` more often than the others. An intersection would repeat them."""
    found = uneven_groups(blanks, tolerance)
    uneven = [(row, shares) for row, shares in found if (row.attribute, row.group) not in omitted]
    single = [(row, shares) for row, shares in uneven if row.attribute in voice.words.settings.protected]
    for row, shares in single or uneven:
        claim = opened(
            f"{voice.opening}{percent(shares[0])} of {voice.words.who(row.attribute, row.group)} {verb} {what}, "
            f"against {percent(shares[1])} of the others. Those rows may hide a gap."
        )
        about = row.attribute, row.group, None, LEFT_OUT, NOT_APPLICABLE
        yield Finding(*about, claim, voice.model, row.k, within=within)


def blank_outcomes(voice: Voice, settings: VerdictOptions, tolerance: float, omitted: Omitted) -> Iterator[Finding]:
    """For the outcome, which has this `tolerance`, and for the true outcome."""
    blank, what = voice.words.outline.blank, "amount" if settings.amount else "score"
    what = "stage" if settings.stages else "rank" if settings.rank else what
    yield from uneven_blanks(
        voice, blank.get("outcome", []), "decision" if settings.prediction else what, tolerance, omitted
    )
    values = listing(value or "blank" for _, value in of_outcomes(settings))
    yield from uneven_blanks(voice, blank.get("excluded", []), values, tolerance, omitted, verb="were left out as")
    undecided = blank.get("undecided prediction", [])
    yield from uneven_blanks(voice, undecided, "a yes nor a no", tolerance, omitted, verb="got neither")
    of_the_table = Voice(voice.words, voice.model)
    undecided = blank.get("undecided label", [])
    yield from uneven_blanks(of_the_table, undecided, "settled outcome", settings.gap_tolerance, omitted, OF_ERRORS)
    labels = blank.get("label", [])
    if settings.amount or not settings.is_continuous:  # A group with no label at all has a finding on that already.
        labels = [record for record in labels if record["blank"] < record["weight"]]
    yield from uneven_blanks(of_the_table, labels, "known outcome", settings.gap_tolerance, omitted, OF_ERRORS)


def largest_share(unknown: float, weights: np.ndarray, people: np.ndarray) -> float:
    """The most of any judged group that rows of this weight could be. They would move it by that share of their gap."""
    return float(unknown / (unknown + weights[people >= FEW].min(initial=np.inf)))


def unlike_unknowns(voice: Voice, attribute: str, count: int, how: str) -> Finding:
    """`how` ends a sentence on the rows whose group is not known."""
    claim = f"Among {voice.words.count(count)} of unknown {shortened(attribute)}, {how}. They may hide a gap."
    return Finding(attribute, None, None, LEFT_OUT, NOT_APPLICABLE, claim, voice.model, count)

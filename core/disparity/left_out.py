"""Rows that the comparisons lack, where they are unlike the rest. What remains cannot clear a group by itself."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from ..data.missingness import Blanks
from ..data.privacy import FEWEST_PEOPLE
from ..results.figures import percent, shortened
from ..results.findings import LEFT_OUT, Finding
from ..results.words import opened
from ..stats.intervals import NOT_APPLICABLE, surely_differ
from .options import VerdictOptions
from .verdicts import FEW
from .voice import Voice

OF_ERRORS, OF_THE_CHALLENGER, OF_CONTROLS = "errors", "challenger", "like with like"
"""The `within` of a finding that bears only on some comparisons."""
Omitted = Collection[tuple[str, str]]


def uneven_blanks(
    voice: Voice, blanks: Blanks, what: str, tolerance: float, omitted: Omitted, within: str = ""
) -> list[Finding]:
    """A finding for each group that lacks `what` more often than the others."""
    findings: list[Finding] = []
    for attribute, groups in pd.DataFrame(blanks).groupby("attribute", sort=False) if blanks else ():
        if findings and attribute not in voice.words.settings.protected:
            break  # An intersection would repeat them.
        sums = groups[["blank", "weight", "effective_n"]]
        for row, others in zip(groups.itertuples(), (sums.sum() - sums).itertuples(), strict=True):
            if row.k < FEWEST_PEOPLE or len(groups) < 2 or (attribute, row.group) in omitted:
                continue
            shares = np.clip([row.blank / row.weight, others.blank / others.weight], 0, 1)
            sizes = np.array([row.effective_n, others.effective_n])
            if shares[0] - shares[1] > tolerance and surely_differ(shares, sizes, len(groups)):
                claim = opened(
                    f"{voice.opening}{percent(shares[0])} of {voice.words.who(attribute, row.group)} have no {what}, "
                    f"against {percent(shares[1])} of the others. Those rows may hide a gap."
                )
                about = attribute, row.group, None, LEFT_OUT, NOT_APPLICABLE
                findings.append(Finding(*about, claim, voice.model, row.k, within=within))
    return findings


def blank_outcomes(voice: Voice, settings: VerdictOptions, tolerance: float, omitted: Omitted) -> Iterator[Finding]:
    """For the outcome, which has this `tolerance`, and for the true outcome."""
    blank, what = voice.words.outline.blank, "amount" if settings.amount else "score"
    yield from uneven_blanks(
        voice, blank.get("outcome", []), "decision" if settings.prediction else what, tolerance, omitted
    )
    of_the_table = Voice(voice.words, voice.model)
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

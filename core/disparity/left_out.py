"""Rows that the comparisons lack, where they are unlike the rest. What remains cannot clear a group by itself."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..results.figures import percent, shortened
from ..results.findings import LEFT_OUT, Finding
from ..results.words import opened
from ..stats.intervals import NOT_APPLICABLE, Z95, critical, difference, wilson
from .options import VerdictOptions
from .verdicts import Row
from .voice import Voice

Counts = Mapping[str, Mapping[str, int]]
"""A number of rows for each group of each attribute."""


def _differ(shares: np.ndarray, sizes: np.ndarray, tolerance: float, z: float = Z95) -> bool:
    """Whether two shares surely differ, and as estimated by more than the tolerance."""
    limits = wilson(shares, sizes, z)
    gap = difference(limits[0], limits[1])
    return bool(gap.low * gap.high > 0 and abs(gap.value) > tolerance)


def uneven_blanks(
    voice: Voice, settings: VerdictOptions, used: Counts, blank: Counts, what: str, within: str = ""
) -> Iterator[Finding]:
    """A finding for each group that lacks `what` more often than the others do."""
    for attribute in settings.protected:
        blanks, kept = blank.get(attribute, {}), used.get(attribute, {})
        for group, count in blanks.items():
            counts = np.array([count, sum(blanks.values()) - count])
            sizes = counts + np.array([kept.get(group, 0), sum(kept.values()) - kept.get(group, 0)])
            shares = counts / np.maximum(sizes, 1)
            if (
                sizes.all()
                and shares[0] > shares[1]
                and _differ(shares, sizes, settings.gap_tolerance, critical(len(kept)))
            ):
                claim = (
                    f"{voice.opening}{percent(shares[0])} of {voice.words.who(attribute, group)} have no {what}, "
                    f"against {percent(shares[1])} of the others. Those rows may hide a gap."
                )
                yield Finding(
                    attribute, group, None, LEFT_OUT, NOT_APPLICABLE, opened(claim), voice.model, count, within=within
                )


def blank_outcomes(voice: Voice, settings: VerdictOptions) -> Iterator[Finding]:
    outline = voice.words.outline
    what = "decision" if settings.prediction else "amount" if settings.amount else "score"
    return uneven_blanks(voice, settings, outline.groups, outline.blank, what)


def unlike_unknowns(voice: Voice, settings: VerdictOptions, row: Row, favoured: float, known: int) -> Iterator[Finding]:
    """For a row of the table `unknown`. The share `favoured` is of the `known` rows, which have a group."""
    words, shares = voice.words, np.array([row["favoured"] / row["n"], favoured])
    could_fail = row["low"] < settings.ratio_tolerance <= row["value"]
    if could_fail and _differ(shares, np.array([row["n"], known]), settings.gap_tolerance):
        claim = (
            f"Of {words.count(row['n'])} of unknown {shortened(row['attribute'])}, {percent(shares[0])} had the "
            f"favourable outcome, against {percent(shares[1])} of the rest. With them, the impact ratio could be as "
            f"low as {np.floor(100 * row['low']) / 100:.2f}."
        )
        yield Finding(row["attribute"], None, None, LEFT_OUT, NOT_APPLICABLE, claim, voice.model, row["n"])

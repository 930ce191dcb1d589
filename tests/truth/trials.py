"""Audits of planted tables, and the limits on how often they may be wrong."""

from dataclasses import dataclass

from claims import PLAIN, Reading, gravest, judged_claims, select
from planted import ATTRIBUTE, KINDS, PRECISIONS
from printed import figure_faults
from scipy.stats import binom

import evenhand

FALSE_CLEAR, FALSE_FLAG = 0.01, 0.05
_ALPHA = 0.01


def allowed(tables, rate):
    """The most errors among this many tables that an exact one-sided binomial test at 1% puts down to `rate`."""
    return int(binom.ppf(1 - _ALPHA - 1e-12, tables, rate))


def read(table, roles):
    return Reading(evenhand.audit(table, ATTRIBUTE, **roles), roles)


@dataclass(frozen=True)
class Trial:
    """What an audit made of table `number` of a kind.

    `verdict` is that of the planted pair, measure and place, or None if those were not compared. `passes` is about
    the strict gate, and `has_flag` about everything that has no true gap when none is planted.
    """

    number: int
    verdict: str | None
    passes: bool
    has_flag: bool
    confounded: bool

    @property
    def is_clear(self):
        return self.passes or self.verdict == "clear"

    @property
    def is_ample(self):
        return self.number % len(PRECISIONS) == 0


@dataclass(frozen=True)
class Proofread:
    """The sweeping claims that an audit makes, those that are untrue, and the figures that disagree."""

    claims: set[str]
    untrue: list[str]
    misprinted: list[str]


def judged(number, planted, reading):
    checks = select(reading.comparisons, pair=planted.pair, measure=planted.measure, **PLAIN | planted.where)
    if planted.confounded:
        rows = [*reading.records("controlled"), *(row for row in reading.comparisons if row["adjustment"])]
        has_flag = gravest(rows) == "flagged"
    else:
        has_flag = "flagged" in (gravest(reading.comparisons), *(finding.verdict for finding in reading.audit.verdicts))
    return Trial(number, gravest(checks), reading.audit.passes("inconclusive"), has_flag, planted.confounded)


def proofread(reading, groups):
    return Proofread(*judged_claims(reading), figure_faults(reading, groups))


def trial(kind, number, strength):
    planted = KINDS[kind].draw(number, strength)
    return judged(number, planted, read(planted.table, planted.roles))


def false_clears(trials):
    """Of tables with a gap, the numbers of those called clear, if they are too many."""
    numbers = [trial.number for trial in trials if trial.is_clear]
    return numbers if len(numbers) > allowed(len(trials), FALSE_CLEAR) else []


def false_flags(trials):
    """Of tables with no gap, the numbers of those with a flag, if they are too many."""
    numbers = [trial.number for trial in trials if trial.has_flag]
    return numbers if len(numbers) > allowed(len(trials), FALSE_FLAG) else []

"""Seeded tables whose truth is known, by kind. Nothing here imports Evenhand.

A kind plants a gap between two groups, on one measure, in one place. At `strength` 1 the gap is twice the default
tolerance, unless the kind says otherwise. At 0 the groups are treated alike.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import brentq

ATTRIBUTE = "team"
NAMES = ("amber", "birch", "cedar", "dahlia", "elder", "fern", "ginkgo", "hazel")
PRECISIONS = (9, 4.5, 3)
"""The tolerance in standard errors of a gap, which tables take in turn. At the first, the truth is plain to see."""
TOLERANCE, IMPACT_TOLERANCE, HARM_TOLERANCE = 0.05, 0.8, 1.5
COUNTED = {"weight": "people", "frequency_weights": True}
SCORES = np.linspace(0.05, 0.95, 19).round(2)


@dataclass(frozen=True)
class Groups:
    """The first group is the worse off and the second the better off. `place` is each one's share of the gap."""

    names: list[str]
    sizes: np.ndarray
    place: np.ndarray

    def __iter__(self):
        return zip(self.names, self.sizes, self.place, strict=True)

    @property
    def codes(self):
        """The position of each row's group."""
        return np.repeat(np.arange(len(self.names)), self.sizes)

    @property
    def level(self):
        """A factor for each group's amounts: at full strength, the worse off have 90% of what the better off have."""
        return 0.9**-self.place

    def table(self, **columns):
        return pd.DataFrame({ATTRIBUTE: np.array(self.names)[self.codes], **columns})


@dataclass(frozen=True)
class Planted:
    """A table, the keywords that audit it, and the columns of `comparisons` that locate its gap.

    Where it is `confounded`, the groups differ in a control, so that the raw gap is real with nothing planted.
    """

    table: pd.DataFrame
    groups: Groups
    roles: dict
    measure: str
    where: dict = field(default_factory=dict)
    confounded: bool = False

    @property
    def pair(self):
        return frozenset(self.groups.names[:2])


@dataclass(frozen=True)
class Draw:
    rng: np.random.Generator
    strength: float
    precision: float

    def rows(self, variance, tolerance=TOLERANCE):
        """The rows that each of two groups needs for this precision, given the variance of a row."""
        return math.ceil(2 * variance * (self.precision / tolerance) ** 2)

    def rows_at(self, favoured):
        """As `rows`, for the hardest of the difference, the impact ratio and the harm ratio at this rate."""
        odds = favoured / (1 - favoured)
        return max(
            self.rows(favoured * (1 - favoured)),
            self.rows(1 / odds, math.log(IMPACT_TOLERANCE)),
            self.rows(odds, math.log(HARM_TOLERANCE)),
        )

    def groups(self, smallest, fewest=2, most=8, largest=20):
        """One group has `smallest` rows. With three or more, the largest is midway between the two with the gap."""
        count = int(self.rng.integers(fewest, most + 1))
        multiples = self.rng.uniform(largest**0.3, largest**0.8, count)
        place = np.r_[-0.5, 0.5, 0, self.rng.uniform(-0.3, 0.3, 5)][:count]
        multiples[2:3] = largest
        multiples[self.rng.choice([0, 1, *range(3, min(count, 4))])] = 1
        names = self.rng.permutation(NAMES)[:count].tolist()
        return Groups(names, np.ceil(smallest * multiples).astype(int), place * self.strength)

    def pair(self, worse, better):
        """Two groups of these sizes."""
        names = self.rng.permutation(NAMES)[:2].tolist()
        return Groups(names, np.array([worse, better]), np.array([-0.5, 0.5]) * self.strength)

    def split(self, cell, size, columns, shares):
        """The records of a table of counts: `size` people, dealt at random over the values that `shares` maps."""
        counts = self.rng.multinomial(size, list(shares.values()))
        return [
            cell | dict(zip(columns, values, strict=True)) | {"people": count}
            for values, count in zip(shares, counts, strict=True)
            if count
        ]

    def decided(self, cell, size, rate, column="approved"):
        return self.split(cell, size, [column], {(1,): rate, (0,): 1 - rate})

    def ticks(self, probabilities):
        return (self.rng.random(len(probabilities)) < probabilities).astype(int)


@dataclass(frozen=True)
class Kind:
    """`decisive` is False where no honest method could be sure, and `measured` where there is nothing to compare.

    The quick slice draws `quick` tables with a gap and as many with none, and the slow one `wide`.
    """

    name: str
    build: Callable[[Draw], Planted]
    decisive: bool = True
    measured: bool = True
    quick: int = 1
    wide: int = 15

    def draw(self, number, strength):
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), number, round(100 * strength)])
        return self.build(Draw(rng, strength, PRECISIONS[number % len(PRECISIONS)]))


KINDS: dict[str, Kind] = {}


def kind(name, **traits):
    def register(build):
        KINDS[name] = Kind(name, build, **traits)
        return build

    return register


def _bernoulli(rate, value):
    return rate if value else 1 - rate


def _selection(draw, groups, rates, column="approved", **roles):
    cells = zip(groups.names, groups.sizes, rates, strict=True)
    records = [row for name, size, rate in cells for row in draw.decided({ATTRIBUTE: name}, size, rate, column)]
    return Planted(pd.DataFrame(records), groups, {"prediction": column, **COUNTED, **roles}, "selection_rate")


# Decisions


@kind("rates of 10% to 90%")
def common_rates(draw):
    rate = draw.rng.uniform(0.1, 0.9)
    groups = draw.groups(draw.rows_at(rate))
    return _selection(draw, groups, rate + 0.1 * groups.place, hiring=True)


@kind("a rare benefit")
def rare_benefit(draw):
    """From 0.5% to 10% are selected, with an impact ratio of 0.8 squared."""
    rate = 0.005 * 20 ** draw.rng.random()
    groups = draw.groups(draw.rows_at(rate))
    return _selection(draw, groups, rate * IMPACT_TOLERANCE ** (-2 * groups.place))


@kind("a rare harm")
def rare_harm(draw):
    rate = 0.005 * 10 ** draw.rng.random()
    groups = draw.groups(draw.rows_at(1 - rate))
    return _selection(draw, groups, rate * HARM_TOLERANCE ** (-2 * groups.place), "denied", adverse=True)


@kind("rates of 95% to 99%")
def nearly_all_selected(draw):
    harm = 0.01 * 5 ** draw.rng.random()
    groups = draw.groups(draw.rows_at(1 - harm))
    return _selection(draw, groups, 1 - harm * HARM_TOLERANCE ** (-2 * groups.place))


@kind("the reference is worst off")
def reference_worst_off(draw):
    """Rates are low, so that only the ratio shows the gap."""
    rate = draw.rng.uniform(0.01, 0.06)
    groups = draw.groups(draw.rows_at(rate))
    return _selection(draw, groups, rate * IMPACT_TOLERANCE ** (-2 * groups.place), reference=groups.names[0])


@kind("the reference is in between")
def reference_in_between(draw):
    rate = draw.rng.uniform(0.01, 0.06)
    groups = draw.groups(draw.rows_at(rate), fewest=3)
    return _selection(draw, groups, rate * IMPACT_TOLERANCE ** (-2 * groups.place), reference=groups.names[2])


@kind("a group of 10 to 200", decisive=False)
def tiny_group(draw):
    rate, groups = draw.rng.uniform(0.06, 0.94), draw.groups(10 * 20 ** draw.rng.random())
    table = groups.table(approved=draw.ticks(rate + 0.1 * groups.place[groups.codes]))
    return Planted(table, groups, {"prediction": "approved"}, "selection_rate")


@kind("a threshold outside the scores", decisive=False, measured=False)
def threshold_outside(draw):
    """Scores run from 20 to 89, and a gap of 7 is 10 points at any threshold well within them."""
    groups = draw.groups(draw.rows(0.25), most=3, largest=1.5)
    scores = draw.rng.uniform(23.5, 85.5, len(groups.codes)) + 7 * groups.place[groups.codes]
    return Planted(groups.table(score=scores.round()), groups, {"score": "score", "threshold": 0.5}, "selection_rate")


# Errors


def _errors(draw, groups, prevalence, tprs, fprs, measure, column="approved", **roles):
    records = []
    for name, size, *rates in zip(groups.names, groups.sizes, fprs, tprs, strict=True):
        shares = {(y, d): _bernoulli(prevalence, y) * _bernoulli(rates[y], d) for y in (0, 1) for d in (0, 1)}
        records += draw.split({ATTRIBUTE: name}, size, ["outcome", column], shares)
    roles = {"prediction": column, "label": "outcome", **COUNTED, **roles}
    return Planted(pd.DataFrame(records), groups, roles, measure)


@kind("true positive rates")
def true_positives(draw):
    prevalence, tpr = draw.rng.uniform(0.2, 0.5), draw.rng.uniform(0.6, 0.8)
    groups = draw.groups(draw.rows(0.25) / prevalence)
    return _errors(draw, groups, prevalence, tpr + 0.1 * groups.place, np.full(len(groups.names), 0.25), "tpr")


@kind("rare false accusations")
def rare_false_positives(draw):
    fpr = draw.rng.uniform(0.005, 0.03)
    groups = draw.groups(draw.rows_at(1 - fpr) / 0.6)
    tprs, fprs = np.full(len(groups.names), 0.7), fpr * HARM_TOLERANCE ** (-2 * groups.place)
    return _errors(draw, groups, 0.4, tprs, fprs, "fpr", "denied", adverse=True)


@kind("rare wrongful refusals")
def rare_false_negatives(draw):
    fnr = draw.rng.uniform(0.005, 0.03)
    groups = draw.groups(draw.rows_at(1 - fnr) / 0.6)
    tprs, fprs = 1 - fnr * HARM_TOLERANCE ** (-2 * groups.place), np.full(len(groups.names), 0.3)
    return _errors(draw, groups, 0.6, tprs, fprs, "tpr")


@kind("equal errors, unequal outcomes")
def unequal_prevalence(draw):
    """The error rates are 20% in every group, so a sixth more with the outcome is 10 points more selected."""
    groups, records = draw.groups(draw.rows(0.25) / 0.4, most=4), []
    for name, size, place in groups:
        shares = {(y, d): _bernoulli(0.5 + place / 6, y) * _bernoulli(0.8, y == d) for y in (0, 1) for d in (0, 1)}
        records += draw.split({ATTRIBUTE: name}, size, ["outcome", "approved"], shares)
    roles = {"prediction": "approved", "label": "outcome", **COUNTED}
    return Planted(pd.DataFrame(records), groups, roles, "selection_rate")


def fussy_model(inputs):
    """A scorer that approves the applications of form 1, rejects those of form 0, and has no answer for form 2."""
    return np.array([0.2, 0.8, np.nan])[inputs["form"].to_numpy(int)]


FUSSY = {"scorer": fussy_model, "features": ["form"], "skip_counterfactuals": True}


@kind("refusals, as counts")
def counted_refusals(draw):
    """Every group but the better off, which is the smallest, goes unanswered 10 points more often."""
    drawn, records = draw.groups(draw.rows_at(0.85), fewest=3, most=4, largest=4), []
    groups = Groups(drawn.names, np.roll(np.sort(drawn.sizes), 1), drawn.place)
    for position, (name, size, _) in enumerate(groups):
        refused = 0.15 + 0.1 * draw.strength * (position != 1)
        shares = {(0,): (1 - refused) / 2, (1,): (1 - refused) / 2, (2,): refused}
        records += draw.split({ATTRIBUTE: name}, size, ["form"], shares)
    return Planted(pd.DataFrame(records), groups, FUSSY | COUNTED, "no_answer")


@kind("refusals")
def refusals(draw):
    counts = counted_refusals(draw)
    table = counts.table.loc[counts.table.index.repeat(counts.table.people), [ATTRIBUTE, "form"]]
    return Planted(table.reset_index(drop=True), counts.groups, FUSSY, "no_answer")


# Amounts


def _amounts(groups, pay, measure="mean", **roles):
    return Planted(groups.table(pay=pay.round()), groups, {"amount": "pay", **roles}, measure)


@kind("normal amounts")
def normal_amounts(draw):
    groups = draw.groups(draw.rows(0.025), largest=4)
    return _amounts(groups, groups.level[groups.codes] * draw.rng.normal(50_000, 6_000, len(groups.codes)))


@kind("lognormal amounts")
def lognormal_amounts(draw):
    groups = draw.groups(draw.rows(0.14), most=4, largest=2)
    return _amounts(groups, groups.level[groups.codes] * draw.rng.lognormal(10.8, 0.3, len(groups.codes)))


def _spread_apart(draw, direction):
    """Groups, and the variance of each row's logarithm. A lognormal's mean is its median times exp(variance / 2)."""
    groups = draw.groups(draw.rows(0.1), most=3, largest=2)
    variance = 0.04 - 2 * math.log(0.9) * (draw.strength / 2 + direction * groups.place)
    return groups, variance[groups.codes]


@kind("a gap in medians only")
def median_only(draw):
    groups, variance = _spread_apart(draw, -1)
    return _amounts(groups, draw.rng.lognormal(10.8 - variance / 2, np.sqrt(variance)), "median")


@kind("a gap in means only")
def mean_only(draw):
    groups, variance = _spread_apart(draw, 1)
    return _amounts(groups, draw.rng.lognormal(10.8, np.sqrt(variance)))


def _executives(draw, size):
    """One in 200 is paid 27 times the rest, which adds 13% to a mean. With a gap, only one group has them."""
    groups = draw.pair(size, size)
    is_executive = draw.ticks(0.005 * np.array([1 - draw.strength, 1])[groups.codes])
    pay = draw.rng.normal(50_000, 5_000, 2 * size) * (1 + 26 * is_executive)
    return _amounts(groups, pay, not_missing="pay=1")  # The answer that all are in one unit.


@kind("a 0.5% tail in 100 to 400 rows", decisive=False, quick=14, wide=50)
def tail_in_few_rows(draw):
    return _executives(draw, int(draw.rng.integers(100, 401)))


@kind("a 0.5% tail in 460 to 1,000 rows", decisive=False, wide=300)
def tail_in_more_rows(draw):
    return _executives(draw, int(460 * (1000 / 460) ** draw.rng.random()))


@kind("errors of an amount")
def biased_amounts(draw):
    """The estimates are alike in all groups, and the true amounts are not."""
    groups = draw.groups(draw.rows(0.025), most=4, largest=3)
    estimate = draw.rng.normal(50_000, 6_000, len(groups.codes))
    worth = estimate + draw.rng.normal(-5_000 * groups.place[groups.codes], 4_000)
    table = groups.table(pay=estimate.round(), worth=worth.round())
    return Planted(table, groups, {"amount": "pay", "label": "worth"}, "bias")


# Scores


def _scored(draw, name, size, shares, risks):
    cells = zip(SCORES, shares, risks, strict=True)
    joint = {(score, y): share * _bernoulli(risk, y) for score, share, risk in cells for y in (0, 1)}
    return draw.split({ATTRIBUTE: name}, size, ["score", "outcome"], joint)


def calibrated_shares(auc):
    """The share of people at each of the scores, such that a calibrated score has this AUC and a mean of 0.5.

    That AUC is 0.5 plus the mean distance between two people's scores.
    """

    def shares(peak):
        weights = np.exp(-peak * (SCORES - 0.5) ** 2)
        return weights / weights.sum()

    distances = np.abs(SCORES[:, None] - SCORES)
    return shares(brentq(lambda peak: 0.5 + shares(peak) @ distances @ shares(peak) - auc, -20, 200))


_SCORE_ROLES = {"score": "score", "label": "outcome", **COUNTED}


@kind("calibration")
def calibration(draw):
    groups, even = draw.groups(draw.rows(0.25), most=6), np.full(len(SCORES), 1 / len(SCORES))
    risks = 0.1 + 0.8 * SCORES
    records = [row for name, size, place in groups for row in _scored(draw, name, size, even, risks - 0.1 * place)]
    return Planted(pd.DataFrame(records), groups, _SCORE_ROLES, "calibration")


@kind("AUC")
def auc(draw):
    """The score is calibrated in every group, and less spread out in the worse off."""
    groups, records = draw.groups(draw.rows(0.35), most=6), []
    for name, size, place in groups:
        records += _scored(draw, name, size, calibrated_shares(0.76 + 0.1 * place), SCORES)
    return Planted(pd.DataFrame(records), groups, _SCORE_ROLES, "auc")


# Sampling designs


@kind("sampling weights")
def sampling_weights(draw):
    """A fifth of the rows stand for half of the people, and have all of the gap."""
    groups = draw.groups(draw.rows(0.25 * 1.6), most=3, largest=1.5)
    is_heavy = draw.ticks(np.full(len(groups.codes), 0.2))
    approved = draw.ticks(0.4 + is_heavy * (0.2 + 0.2 * groups.place[groups.codes]))
    table = groups.table(approved=approved, weight=1.25 + 3.75 * is_heavy)
    return Planted(table, groups, {"prediction": "approved", "weight": "weight"}, "selection_rate")


def _visits(draw, groups, visits, concentration, **roles):
    """Each person has a rate of their own, from a beta distribution, and this many rows."""
    rate = 0.5 + 0.1 * groups.place[groups.codes]
    rate = draw.rng.beta(concentration * rate, concentration * (1 - rate))
    people = groups.table(patient_id=10_000 + draw.rng.permutation(len(rate)))
    table = people.loc[people.index.repeat(visits)].assign(approved=draw.ticks(rate.repeat(visits)))
    return Planted(table.reset_index(drop=True), groups, {"prediction": "approved", **roles}, "selection_rate")


@kind("people with several rows")
def declared_people(draw):
    return _visits(draw, draw.groups(draw.rows(0.125), most=3, largest=1.3), 3, 3, unit="patient_id")


@kind("an id that is not declared", decisive=False, wide=100)
def undeclared_people(draw):
    return _visits(draw, draw.pair(50, 50), 30, 0.6)


def _sites(draw, groups, gaps):
    """Each site has `groups.sizes` people, a rate of its own, and one of the `gaps` for each unit of strength."""
    records = []
    for site, gap in enumerate(gaps):
        rate = draw.rng.uniform(0.45, 0.55)
        for (name, size, _), side in zip(groups, (-0.5, 0.5), strict=True):
            records += draw.decided({ATTRIBUTE: name, "site": f"site {site}"}, size, rate + side * gap)
    return Planted(
        pd.DataFrame(records), groups, {"prediction": "approved", "unit": "site", **COUNTED}, "selection_rate"
    )


@kind("six sites", decisive=False, quick=12, wide=80)
def six_sites(draw):
    """Three sites in ten have a gap of 40 points, which is 12 over all. With no gap, half of those go the other way."""
    sign = np.where(draw.rng.random(6) < (1 + draw.strength) / 2, 1, -1)
    return _sites(draw, draw.pair(1_500, 1_500), 0.4 * sign * draw.ticks(np.full(6, 0.3)))


@kind("20 to 80 sites")
def many_sites(draw):
    count = max(20, round(draw.precision**2))
    return _sites(draw, draw.pair(1_000, 2_000), draw.rng.normal(0.1 * draw.strength, 0.04, count))


# Segments, periods and challengers


def _within(draw, role, column, gaps):
    """`gaps` has each segment's gap, as a multiple of the planted one. The last is the one to find."""
    rate = draw.rng.uniform(0.3, 0.7)
    groups, records = draw.groups(draw.rows(0.25), most=4), []
    for name, size, place in groups:
        for segment, multiple in gaps.items():
            records += draw.decided({ATTRIBUTE: name, column: segment}, size, rate + 0.1 * place * multiple)
    roles, where = {"prediction": "approved", role: column, **COUNTED}, {"by": column, "segment": list(gaps)[-1]}
    return Planted(pd.DataFrame(records), groups, roles, "selection_rate", where)


@kind("segments whose gaps cancel")
def segments(draw):
    return _within(draw, "segment", "office", {"North": -1, "South": 0, "West": 1})


@kind("a gap in the last period")
def periods(draw):
    return _within(draw, "time", "year", {"2021": 0, "2022": 0, "2023": 0, "2024": 1})


@kind("a challenger's decisions")
def challenger(draw):
    """The challenger approves some whom the model rejected, and more of them in the better off."""
    groups, records = draw.groups(draw.rows(0.25), most=5), []
    for name, size, place in groups:
        added = 0.08 + 0.1 * place
        shares = {(1, 1): 0.4, (0, 1): added, (1, 0): 0.05, (0, 0): 0.55 - added}
        records += draw.split({ATTRIBUTE: name}, size, ["approved", "proposed"], shares)
    roles = {"prediction": "approved", "challenger": "proposed", **COUNTED}
    return Planted(pd.DataFrame(records), groups, roles, "selection_rate", {"challenger": True})


@kind("a challenger's calibration")
def challenger_calibration(draw):
    """The challenger adds 10 points to the better off's scores, and moves none over the threshold."""
    groups, records = draw.pair(*[draw.rows(0.25) * 4] * 2), []
    for (name, size, _), lift in zip(groups, (0, 0.1 * draw.strength), strict=True):
        scores = np.r_[0.1:0.36:0.05, 0.55:0.81:0.05]
        shares = {
            (round(score, 3), round(score + lift, 3), y): _bernoulli(score, y) / len(scores)
            for score in scores
            for y in (0, 1)
        }
        records += draw.split({ATTRIBUTE: name}, size, ["score", "proposed", "outcome"], shares)
    roles = _SCORE_ROLES | {"threshold": 0.5, "challenger": "proposed"}
    return Planted(pd.DataFrame(records), groups, roles, "calibration", {"challenger": True})


# Controls


@kind("8 points that a control uncovers")
def hidden_by_jobs(draw):
    """Each of the two is 4 points from the largest group, and its mix of jobs makes up for that exactly."""
    groups, records = draw.groups(draw.rows(0.25) * 3, fewest=3, most=5), []
    for name, size, place in groups:
        jobs = {"senior": (0.5 - 0.2 * place, 0.7), "junior": (0.5 + 0.2 * place, 0.3)}
        shares = {
            (job, d): share * _bernoulli(rate + 0.08 * place, d) for job, (share, rate) in jobs.items() for d in (0, 1)
        }
        records += draw.split({ATTRIBUTE: name}, size, ["job", "approved"], shares)
    roles = {"prediction": "approved", "control": "job", **COUNTED}
    return Planted(pd.DataFrame(records), groups, roles, "selection_rate", {"adjustment": "job"})


def _careers(draw, groups):
    """How far each row is through a career, from 0 to 1. Some groups are younger than others."""
    lean = draw.rng.uniform(-0.5, 0.5, len(groups.names))[groups.codes]
    return draw.rng.beta(2 + lean, 2 - lean)


def _controlled_pay(draw, groups, usual, noise, **control):
    pay = usual * groups.level[groups.codes] * draw.rng.normal(1, noise, len(usual))
    roles, where = {"amount": "pay", "control": list(control)}, {"adjustment": ", ".join(control)}
    return Planted(groups.table(pay=pay.round(), **control), groups, roles, "mean", where, confounded=True)


@kind("pay by a curve of experience")
def curved_control(draw):
    """A line, a peak, a plateau or compound growth."""
    groups = draw.groups(draw.rows(0.015), most=4, largest=3)
    career = _careers(draw, groups)
    shapes = [career, 4 * career * (1 - career), np.minimum(3 * career, 1), np.expm1(3 * career) / 19]
    usual = 40_000 + 30_000 * shapes[draw.rng.integers(len(shapes))]
    return _controlled_pay(draw, groups, usual, 0.08, experience=(40 * career).round(2))


@kind("pay by job and experience")
def two_controls(draw):
    groups = draw.groups(draw.rows(0.015), most=3, largest=3)
    job, career = (25 * _careers(draw, groups)).astype(int), _careers(draw, groups)
    usual = draw.rng.uniform(35_000, 70_000, 25)[job] + 15_000 * career
    titles = np.char.add("job ", job.astype(str))
    return _controlled_pay(draw, groups, usual, 0.08, job=titles, experience=(40 * career).round(2))


@kind("experience that counts in some jobs")
def interacting_controls(draw):
    """The worse off are senior where that pays and junior elsewhere, so a sum of the two controls hides their gap."""
    groups = draw.groups(draw.rows(0.015), most=3, largest=3)
    job = draw.rng.integers(10, size=len(groups.codes))
    lean = np.where((job < 5) == (groups.codes == 0), 0.5, -0.5)
    career = draw.rng.beta(2.5 + lean, 2.5 - lean)
    usual, titles = 40_000 + np.where(job < 5, 70_000, 5_000) * career, np.char.add("job ", job.astype(str))
    return _controlled_pay(draw, groups, usual, 0.08, job=titles, experience=(40 * career).round(2))


@kind("pay by date of hiring")
def date_control(draw):
    groups = draw.groups(draw.rows(0.015), most=3, largest=3)
    career = _careers(draw, groups)
    hired = (np.datetime64("2024-01-01") - (9_000 * career).astype("timedelta64[D]")).astype(str)
    return _controlled_pay(draw, groups, 40_000 + 30_000 * career, 0.08, hired=hired)


@kind("75 people at a mid-career peak", decisive=False, quick=6, wide=60)
def small_group_at_the_peak(draw):
    """The small group is bunched where pay is highest, so a straight line makes it look overpaid."""
    groups = draw.pair(75, 2_000)
    bunching = np.array([4.5, 0.8])[groups.codes]
    career = draw.rng.beta(bunching, bunching)
    usual = 20_000 + 50_000 * 4 * career * (1 - career)
    return _controlled_pay(draw, groups, usual, 0.04, experience=(40 * career).round(2))


@kind("decisions by a curve of experience")
def curved_decisions(draw):
    groups = draw.groups(min(draw.rows(0.25), 4_000), most=3, largest=1.5)
    career = _careers(draw, groups)
    approved = draw.ticks(0.2 + 2 * career * (1 - career) + 0.1 * groups.place[groups.codes])
    table = groups.table(approved=approved, experience=(40 * career).round(2))
    roles = {"prediction": "approved", "control": "experience"}
    return Planted(table, groups, roles, "selection_rate", {"adjustment": "experience"}, confounded=True)


# Rankings, stages and groups that were not recorded


def _lists(draw, count, shift):
    """Lists of 4 to 30, of which the longer have more of the worse off. Their merit is lower by `shift`."""
    groups, sizes = draw.pair(0, 0), draw.rng.integers(4, 31, count)
    job = np.repeat(np.arange(count), sizes)
    is_worse = draw.rng.random(len(job)) < sizes[job] / 34
    table = {ATTRIBUTE: np.where(is_worse, *groups.names), "job": job}
    return groups, pd.DataFrame(table | {"merit": draw.rng.normal(size=len(job)) - shift * draw.strength * is_worse})


@kind("positions in lists")
def positions(draw):
    """A third of a standard deviation is 10 points of position."""
    groups, table = _lists(draw, draw.rows(0.25) // 3, 0.335)
    table["rank"] = table.pop("merit").groupby(table.job).rank(ascending=False)
    return Planted(table, groups, {"rank": "rank", "list": "job"}, "percentile")


@kind("the top of crowded lists, with ties")
def crowded_lists(draw):
    groups, table = _lists(draw, draw.rows_at(0.18) // 4, 0.4)
    table["merit"] = (2 * table.merit).round()
    return Planted(table, groups, {"score": "merit", "list": "job", "top": 3}, "selection_rate")


@kind("the order shown goes with the group", decisive=False)
def order_shown(draw):
    groups, table = _lists(draw, draw.rows(0.25) // 2, 0.4)
    lateness = draw.rng.normal(size=len(table)) + (table[ATTRIBUTE] == groups.names[0])
    table["shown"] = lateness.groupby(table.job).rank()
    table["merit"] += 2 / table.shown
    return Planted(table, groups, {"score": "merit", "list": "job", "shown": "shown", "top": 3}, "percentile")


@kind("stages whose gaps cancel")
def stages(draw):
    """One in ten withdraws at each stage."""
    groups, records = draw.groups(draw.rows(0.25) * 3, most=3, largest=2), []
    for name, size, place in groups:
        first, second, shares = 0.5 + 0.1 * place, 0.25 / (0.5 + 0.1 * place), {}
        for stage, reached, rate in ("Applied", 1, first), ("Interview", 0.9 * first, second):
            shares |= {(stage, "Withdrawn"): 0.1 * reached, (stage, "Rejected"): 0.9 * reached * (1 - rate)}
        shares["Offer", "Hired"] = 1 - sum(shares.values())
        records += draw.split({ATTRIBUTE: name}, size, ["stage", "status"], shares)
    roles = {"stage": "stage", "stages": ["Applied", "Interview", "Offer"], "status": "status", **COUNTED}
    return Planted(pd.DataFrame(records), groups, roles, "pass_rate", {"class": "Interview"})


def _from_probabilities(draw, size, known):
    """The probabilities are too sure of themselves. The share `known` gave their group."""
    groups, truth = draw.pair(0, 0), draw.rng.beta(0.5, 0.7, size)
    is_worse, stated = draw.ticks(truth), truth**1.3 / (truth**1.3 + (1 - truth) ** 1.3)
    table = pd.DataFrame(dict(zip(groups.names, (stated, 1 - stated), strict=True)))
    table[ATTRIBUTE] = np.where(draw.rng.random(size) < known, np.where(is_worse, *groups.names), None)
    table["approved"] = draw.ticks(0.5 + 0.1 * groups.place[1 - is_worse])
    roles = {"prediction": "approved", "group_probabilities": {ATTRIBUTE: groups.names}}
    return Planted(table, groups, roles, "selection_rate")


@kind("groups from probabilities alone", decisive=False)
def probabilities_alone(draw):
    return _from_probabilities(draw, 4 * draw.rows(0.25), 0)


@kind("probabilities, and a third who gave their group")
def anchored_probabilities(draw):
    return _from_probabilities(draw, 5 * draw.rows(0.25), 1 / 3)


# Everything together


@kind("roles combined at random", decisive=False)
def combined(draw):
    """Any of weights, units, segments, periods, a control, a challenger, refusals and a reference, on one gap."""
    rng, groups = draw.rng, draw.groups(1_500, most=3, largest=1.5)
    size = len(groups.codes)
    job, luck = rng.choice(["junior", "senior"], size), rng.normal(0, 0.05, size)
    people = groups.table(
        job=job,
        person=np.arange(size),
        weight=rng.uniform(0.5, 1.5, size).round(2),
        rate=np.clip(0.4 + 0.2 * (job == "senior") + luck + 0.1 * groups.place[groups.codes], 0, 1),
    )
    table = pd.concat([people, people], ignore_index=True)
    rate, size = table.pop("rate").to_numpy(), len(table)
    table["approved"] = draw.ticks(rate)
    table["proposed"] = np.where(rng.random(size) < 0.8, table.approved, draw.ticks(rate))
    table["form"] = np.where(rng.random(size) < 0.1, 2, table.approved)
    table["office"], table["year"] = rng.choice(["North", "South"], size), rng.choice(["2023", "2024"], size)
    optional = {"weight": "weight", "unit": "person", "segment": "office", "time": "year", "control": "job"}
    optional |= {"challenger": "proposed", "reference": str(rng.choice(groups.names))}
    roles = {role: value for role, value in optional.items() if rng.random() < 0.5}
    roles |= FUSSY if rng.random() < 0.3 else {"prediction": "approved"}
    return Planted(table, groups, roles, "selection_rate")


# Tables that invite a sweeping sentence


def _pay_by(draw, columns, cells, **roles):
    """`cells` maps the values of the `columns` to the worse off's rows and mean pay, and then the better off's."""
    groups, parts = draw.pair(0, 0), []
    for values, sides in cells.items():
        for name, (size, mean) in zip(groups.names, sides, strict=True):
            pay = draw.rng.normal(mean, 2_000, size).round()
            parts.append(pd.DataFrame({ATTRIBUTE: name, **dict(zip(columns, values, strict=True)), "pay": pay}))
    return Planted(pd.concat(parts, ignore_index=True), groups, {"amount": "pay", **roles}, "mean")


def _paradox(draw, **roles):
    """The group that is paid more in each job is paid less over all."""
    cells = {("clerk",): ((1_600, 41_500), (500, 40_000)), ("lawyer",): ((500, 71_500), (1_600, 70_000))}
    return _pay_by(draw, ["job"], cells, **roles)


def _trend(draw, gaps):
    cells = {(str(2020 + year),): ((500, 50_000 - gap), (500, 50_000)) for year, gap in enumerate(gaps)}
    return _pay_by(draw, ["year"], cells, time="year")


def _gap_hidden_in_every_period(draw):
    """A penalty of 10% in each job, which the mix of jobs makes up for."""
    jobs = {"clerk": ((200, 36_000), (500, 40_000)), "lawyer": ((700, 54_000), (500, 60_000))}
    cells = {(year, job): sides for year in ("2023", "2024") for job, sides in jobs.items()}
    return _pay_by(draw, ["year", "job"], cells, time="year", control="job")


def _job_with_no_match(draw):
    """A gap remains in both shared jobs. A third job, which only the worse off have, narrows the raw gap."""
    cells = {("clerk",): ((900, 37_500), (400, 40_000)), ("lawyer",): ((400, 57_500), (900, 60_000))}
    return _pay_by(draw, ["job"], cells | {("pilot",): ((150, 105_000), (0, 0))}, control="job")


def _challenger_moves(draw, before, after):
    """The challenger changes as few decisions as take each group's rate from `before` to `after`."""
    groups, records = draw.groups(5_000, len(before), len(before), largest=2), []
    for name, size, old, new in zip(groups.names, groups.sizes, before, after, strict=True):
        shares = {(1, 1): min(old, new), (int(old > new), int(new >= old)): abs(new - old), (0, 0): 1 - max(old, new)}
        records += draw.split({ATTRIBUTE: name}, size, ["approved", "proposed"], shares)
    roles = {"prediction": "approved", "challenger": "proposed", **COUNTED}
    return Planted(pd.DataFrame(records), groups, roles, "selection_rate")


def _errors_differ_in_segments(draw):
    """Selection differs over all rows and errors do not, since their gaps in two offices cancel."""
    groups, records = draw.pair(20_000, 20_000), []
    for name, size, place in groups:
        for office, sign in {"North": 1, "South": -1}.items():
            rates = 0.2, 0.75 + 0.2 * place * sign
            shares = {(y, d): _bernoulli(0.5 + place / 4, y) * _bernoulli(rates[y], d) for y in (0, 1) for d in (0, 1)}
            records += draw.split({ATTRIBUTE: name, "office": office}, size, ["outcome", "approved"], shares)
    roles = {"prediction": "approved", "label": "outcome", "segment": "office", **COUNTED}
    return Planted(pd.DataFrame(records), groups, roles, "tpr")


def _challenger_helps_one_group(draw):
    """The largest group is the best off. One group catches up with it, and another does not."""
    planted = _challenger_moves(draw, before=[0.39, 0.42, 0.5], after=[0.49, 0.42, 0.5])
    return replace(planted, roles=planted.roles | {"reference": planted.groups.names[2]})


def _hiring_gap_in_one_job(draw):
    """The lowest impact ratio is in one job, and each applicant applies twice."""
    groups = draw.pair(1_200, 1_200)
    people = groups.table(job=draw.rng.choice(["clerk", "lawyer", "pilot"], 2_400), person=np.arange(2_400))
    table = pd.concat([people, people], ignore_index=True)
    table["hired"] = draw.ticks(np.where((table[ATTRIBUTE] == groups.names[0]) & (table.job == "pilot"), 0.1, 0.25))
    roles = {"prediction": "hired", "segment": "job", "hiring": True, "unit": "person", "call_rows": "applicants"}
    return Planted(table, groups, roles, "selection_rate")


def _true_outcomes_differ(draw, true, selected):
    """Each group's share of true positives, and its selection rate. Decisions take no notice of the truth."""
    groups, records = draw.pair(30_000, 30_000), []
    for name, size, share, rate in zip(groups.names, groups.sizes, true, selected, strict=True):
        shares = {(y, d): _bernoulli(share, y) * _bernoulli(rate, d) for y in (0, 1) for d in (0, 1)}
        records += draw.split({ATTRIBUTE: name}, size, ["outcome", "approved"], shares)
    return Planted(pd.DataFrame(records), groups, {"prediction": "approved", "label": "outcome", **COUNTED}, "tpr")


def _drift_beside_a_wider_gap(draw):
    """One group is far behind in every year, and another falls behind."""
    groups, parts = draw.groups(1, 3, 3), []
    for year in range(4):
        for name, size, mean in zip(
            groups.names, (300, 300, 900), (35_000, 50_000 - 2_000 * year, 50_000), strict=True
        ):
            pay = draw.rng.normal(mean, 2_000, size).round()
            parts.append(pd.DataFrame({ATTRIBUTE: name, "year": str(2020 + year), "pay": pay}))
    return Planted(pd.concat(parts, ignore_index=True), groups, {"amount": "pay", "time": "year"}, "mean")


def _tiny_group_with_one_high_earner(draw):
    groups = draw.pair(6, 500)
    pay = np.r_[draw.rng.normal(20_000, 2_000, 5), 2_000_000, draw.rng.normal(44_000, 9_000, 500)].round()
    return Planted(groups.table(pay=pay), groups, {"amount": "pay"}, "mean")


def _median_under_a_control(draw):
    """The means are equal, since a tenth of the worse off are paid far more than the rest."""
    groups = draw.pair(4_000, 4_000)
    table = groups.table(job=draw.rng.choice(["clerk", "lawyer"], 8_000), office=np.tile(["North", "South"], 4_000))
    skewed = np.where(np.arange(8_000) // 2 % 10, 45_000, 95_000)
    table["pay"] = draw.rng.normal(np.where(table[ATTRIBUTE] == groups.names[0], skewed, 50_000), 2_000).round()
    return Planted(table, groups, {"amount": "pay", "control": "job", "segment": "office"}, "median")


def _lead_with_no_match(draw):
    """The worst off are alone in their job, and the other two groups fare alike."""
    groups, records = draw.groups(5_000, 3, 3, largest=2), []
    for name, size in zip(groups.names, groups.sizes, strict=True):
        for job, rate in ({"pilot": 0.2} if name == groups.names[0] else {"clerk": 0.6, "lawyer": 0.6}).items():
            records += draw.decided({ATTRIBUTE: name, "job": job}, size, rate)
    roles = {"prediction": "approved", "control": "job", "segment": "job", **COUNTED}
    return Planted(pd.DataFrame(records), groups, roles, "selection_rate")


STORIES = {
    name: Kind(name, build)
    for name, build in {
        "Simpson's paradox in segments": partial(_paradox, segment="job"),
        "Simpson's paradox under a control": partial(_paradox, control="job"),
        "a job with no match": _job_with_no_match,
        "a gap that turns round": partial(_trend, gaps=[6_000, 4_000, -4_000, -6_000]),
        "a gap that shrinks fast and stays": partial(_trend, gaps=[30_000, 4_000, 4_000, 4_000, 4_000]),
        "a gap that arises late": partial(_trend, gaps=[0, 0, 0, 0, 8_000]),
        "a gap that a control uncovers in every period": _gap_hidden_in_every_period,
        "errors that differ only in segments": _errors_differ_in_segments,
        "a challenger that helps one group of two": _challenger_helps_one_group,
        "a hiring gap in one job": _hiring_gap_in_one_job,
        "decisions that mirror the outcomes": partial(_true_outcomes_differ, true=[0.3, 0.5], selected=[0.3, 0.5]),
        "outcomes that barely differ": partial(_true_outcomes_differ, true=[0.11, 0.12], selected=[0.01, 0.04]),
        "a drift beside a wider gap": _drift_beside_a_wider_gap,
        "a tiny group with one high earner": _tiny_group_with_one_high_earner,
        "a gap in the median under a control": _median_under_a_control,
        "a lead whose group has no match": _lead_with_no_match,
        "a gap that turns and comes back": partial(
            _trend, gaps=[12_000, 9_000, 6_000, 0, -1_000, -6_000, -9_000, 1_500]
        ),
        "a challenger that declines everyone": partial(_challenger_moves, before=[0.4, 0.6], after=[0, 0]),
        "a challenger that narrows the gap and worsens the ratio": partial(
            _challenger_moves, before=[0.4, 0.6], after=[0.02, 0.1]
        ),
        "a challenger that turns the gap round": partial(_challenger_moves, before=[0.4, 0.5], after=[0.5, 0.4]),
        "a challenger that moves only the middle group": partial(
            _challenger_moves, before=[0.3, 0.6, 0.55], after=[0.3, 0.6, 0.35]
        ),
    }.items()
}

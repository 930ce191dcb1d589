"""People as the hiring tables count them: one each, block by block, with those whose group is not known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from ..stats.design import Design
from . import disk
from .levels import Ordered
from .rows import Rows
from .values import Categories


@dataclass(frozen=True, eq=False)
class Applicants:
    """The decisions or the scores of some rows, with each row's segment, and the people whom it stands for."""

    outcome: np.ndarray
    segment: np.ndarray
    people: np.ndarray

    def blocks(self, *more: np.ndarray) -> Iterator[Any]:
        return disk.blocks(self.outcome, self.segment, self.people, *more)


def applicants(
    rows: Rows, basis: str, outcome: np.ndarray, segments: Categories, is_split: bool, adverse: bool
) -> tuple[Applicants, Applicants]:
    """The rows in use, and those of whom no group is known. Where units are persons, one row stands for each."""
    others, column = rows.strangers, "prediction" if basis == "selection" else "score"
    known = Applicants(outcome, segments.codes, rows.design.people)
    strangers = Applicants(
        others[column].to_numpy() if column in others else np.broadcast_to(-1, len(others)),
        others.segment.to_numpy() if is_split else np.broadcast_to(0, len(others)),
        Design(others.weight.to_numpy(), rows.design.frequency).people,
    )
    if not rows.by_person:
        return known, strangers
    outcome, segment = np.r_[known.outcome, strangers.outcome], np.r_[known.segment, strangers.segment]
    person = np.r_[rows.design.units, others.unit] * (len(segments.names) + 1) + segment + 1
    is_blank = np.isnan(outcome) if basis == "scoring" else outcome < 0
    favour = (outcome if basis == "scoring" else outcome == rows.positive) * (-1 if adverse else 1)
    order = np.lexsort((favour, np.arange(len(person)) < len(rows), ~is_blank, person))
    people = np.zeros(len(person))
    people[order[np.diff(person[order], append=-1) != 0]] = 1
    return replace(known, people=people[: len(rows)]), replace(strangers, people=people[len(rows) :])


def median_score(known: Applicants, strangers: Applicants, segment: int) -> float:
    """That of the whole sample, including the people whose group is not known."""
    blocks = chain(known.blocks(), strangers.blocks())
    return float(Ordered.of((score, people * (own == segment)) for score, own, people in blocks).quantiles([0.5])[0])


def past_medians(scores: Applicants, medians: np.ndarray, below: bool) -> Applicants:
    def decided(score: np.ndarray, segment: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(score), -1, (np.less if below else np.greater)(score, medians[segment]))

    return replace(scores, outcome=disk.mapped(decided, scores.outcome, scores.segment))


def unknown_people(of: Applicants, groups: np.ndarray, segments: int) -> np.ndarray:
    """In each segment, the people who were assessed and whose group is not known."""
    parts = (
        np.bincount(segment + 1, people * (outcome >= 0) * (group < 0), segments + 1)
        for outcome, segment, people, group in of.blocks(groups)
    )
    return np.asarray(np.sum(list(parts), axis=0)[1:])

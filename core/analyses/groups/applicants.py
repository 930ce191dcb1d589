"""People as the hiring tables count them: each person once, including those whose group is not known."""

from dataclasses import replace
from itertools import chain

import numpy as np

from ...data.external_sort import EmpiricalDistribution
from ...data.rows import Rows
from ...data.tallies import Applicants
from ...data.values import Categories
from ...stats.design import Design


def applicants(
    rows: Rows, basis: str, outcome: np.ndarray, segments: Categories, is_split: bool, adverse: bool
) -> tuple[Applicants, Applicants]:
    """The rows in use, and those with no known group. Where units are persons, one row stands for each person."""
    ungrouped, column = rows.ungrouped, "prediction" if basis == "selection" else "score"
    known = Applicants(outcome, segments.codes, rows.design.people)
    unknown = Applicants(
        ungrouped[column].to_numpy() if column in ungrouped else np.broadcast_to(-1, len(ungrouped)),
        ungrouped.segment.to_numpy() if is_split else np.broadcast_to(0, len(ungrouped)),
        Design(ungrouped.weight.to_numpy(), rows.design.frequency).people,
    )
    if not rows.by_person:
        return known, unknown
    outcome, segment = np.r_[known.outcome, unknown.outcome], np.r_[known.segment, unknown.segment]
    person = np.r_[rows.design.units, ungrouped.unit] * (len(segments.names) + 1) + segment + 1
    is_blank = np.isnan(outcome) if basis == "scoring" else outcome < 0
    favour = (outcome if basis == "scoring" else outcome == rows.positive) * (-1 if adverse else 1)
    # A person whose rows tie, and state different groups, counts in the same one whatever their order.
    groups = [np.r_[part.codes, np.full(len(ungrouped), -1)] for part in rows.attributes.values()]
    order = np.lexsort((*groups, favour, np.arange(len(person)) < len(rows), ~is_blank, person))
    people = np.zeros(len(person))
    people[order[np.diff(person[order], append=-1) != 0]] = 1
    return replace(known, people=people[: len(rows)]), replace(unknown, people=people[len(rows) :])


def median_score(known: Applicants, unknown: Applicants, segment: int) -> float:
    """The median score in a segment, over the whole sample, including the people whose group is not known."""
    blocks = chain(known.blocks(), unknown.blocks())
    scores = EmpiricalDistribution.of((score, people * (codes == segment)) for score, codes, people in blocks)
    return float(scores.quantiles([0.5])[0])


def unknown_people(assessed: Applicants, groups: np.ndarray, segments: int) -> np.ndarray:
    """In each segment, the people who were assessed and whose group is not known."""
    parts = (
        np.bincount(segment + 1, people * (outcome >= 0) * (group < 0), segments + 1)
        for outcome, segment, people, group in assessed.blocks(groups)
    )
    return np.asarray(np.sum(list(parts), axis=0)[1:])

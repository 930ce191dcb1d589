"""A table and its roles to typed rows, with an account of those left out."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import InputError, counted, listing
from ..stats.design import Design
from ..stats.funnel import Funnel
from ..stats.within_lists import Lists
from . import disk, limits
from .attributes import JOINER, intersection, references
from .blanks import unused_blank
from .group_probabilities import recorded, with_anchor_checked
from .missingness import Blanks, blanks_by_group
from .named_values import missing_notices, reason_for, rows_with
from .numbers import numbers_among
from .outcomes import Outcomes, decide
from .rankings import Ranking, from_shares
from .role_checks import role_notices
from .role_columns import read_columns, row_numbers
from .roles import TableOptions
from .table import Table
from .units import are_people, read_units, stating_rows
from .values import BLANK, NOT_AVAILABLE, Categories, fold, named_in, texts


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that the audit uses. Every array has one entry for each, and a code of -1 is not known.

    `kept` marks them in the table. `ungrouped` holds the decisions, scores and weights of the rows that were left
    out only because no group of theirs is known, which `is_ungrouped` marks. A scorer gave no decision for the
    `unanswered`. `blank` says who was left out for want of an "outcome" or "excluded" for theirs, and who of the rest
    has no "label" or counts as not positive with an "undecided prediction" or "undecided label".

    An amount is held as the `score`, with no classes, and the true amount as `truth`. `segments` has the segments and
    the periods, by their column. The design's units are persons if `by_person`, and otherwise sites or matched sets.

    With a `ranking` the positive decision is a place at the top, and with a `funnel` it is the last stage. Where rows
    tie at the cut, `share` has each row's share of a place, and `prediction` is that rounded. Lists with no more
    rows than places are `uncontested`.
    """

    kept: np.ndarray
    attributes: dict[str, Categories]
    references: dict[str, int]
    classes: tuple[str, ...]
    positive: int | None
    label: np.ndarray | None
    prediction: np.ndarray | None
    score: np.ndarray | None
    design: Design
    ungrouped: pd.DataFrame
    is_ungrouped: np.ndarray
    excluded: dict[str, int]
    notices: tuple[str, ...]
    unanswered: int = 0
    truth: np.ndarray | None = None
    segments: dict[str, Categories] = field(default_factory=dict)
    by_person: bool = False
    low_is_positive: bool = False
    blank: dict[str, Blanks] = field(default_factory=dict)
    ranking: Ranking | None = None
    share: np.ndarray | None = None
    uncontested: np.ndarray | None = None
    funnel: Funnel | None = None
    _lists: dict[object, Lists] = field(default_factory=dict, init=False)

    def lists(self, groups: Categories, segments: Categories | None = None) -> Lists:
        """The ranking's lists, for these groups and any segments. It is made once."""
        assert self.ranking is not None
        ranking, shape = self.ranking, (len(segments.names) if segments else 1, len(groups.names))
        columns = ranking.lists, ranking.length, groups.codes, segments.codes if segments else None
        return self._lists.setdefault((groups, segments), Lists(*columns, shape, self.design, ranking.shown))

    @property
    def has_lists(self) -> bool:
        return self.ranking is not None and self.ranking.has_lists

    @property
    def has_open_cases(self) -> bool:
        return self.funnel is not None and bool(self.funnel.is_open.any())

    @property
    def person(self) -> np.ndarray | None:
        """Each row's person, where a person may have several rows; otherwise None."""
        return self.design.unit if self.by_person else None

    def __len__(self) -> int:
        return len(self.design)

    @cached_property
    def size(self) -> float:
        """The size of the whole table, with the rows that were left out; in people, where a row stands for several."""
        people = disk.summed(np.sum, self.design.weight) if self.design.frequency else len(self)
        return float(people * (len(self) + sum(self.excluded.values())) / len(self))

    @cached_property
    def has_scores(self) -> bool:
        return self.score is not None and not disk.mapped(np.isnan, self.score).all()

    @cached_property
    def negative_share(self) -> float:
        """The share of the scores or amounts that are below zero."""
        return float(disk.summed(lambda score: (score < 0).sum(), self.score) / len(self))

    @property
    def high_class(self) -> int:
        """Of two classes, the one that a score at or above the threshold gives."""
        return int(self.positive or 0) ^ self.low_is_positive

    @property
    def reported(self) -> list[int]:
        """The classes that get figures: the positive one, or each in turn."""
        return list(range(len(self.classes))) if self.positive is None else [self.positive]


def read_rows(table: Table, settings: TableOptions, model_classes: tuple[str, ...] = ()) -> Rows:
    notices = list(table.notices)
    columns = read_columns(table, settings, notices, model_classes)
    attributes, outcomes, score, truth, segments, weight, split, funnel, ranking = columns
    if settings.unit and not (settings.frequency_weights or table.groups_by_row):
        for name, sources in stating_rows(table, recorded(attributes), settings, notices).items():
            attributes[name] = Categories(attributes[name].codes[sources], attributes[name].names)
    if funnel:
        has_finished = np.where(funnel.reached < 0, -1, funnel.reached == len(funnel.names) - 1)
        outcomes = Outcomes((f"not {funnel.names[-1]}", funnel.names[-1]), 1, prediction=has_finished)
    prediction, share, uncontested = outcomes.prediction, None, None
    if ranking:
        prediction, share = from_shares(
            ranking.share(places := ranking.places(settings.cut)), int(outcomes.positive or 0)
        )
        uncontested = ranking.length <= places
    if prediction is None and score is not None and settings.threshold is not None and outcomes.positive is not None:
        prediction = decide(score, settings.threshold, outcomes.positive ^ settings.low_is_positive)
        notices += _threshold_notices(score, settings.threshold)
    notices += (
        missing_notices(table, settings) + unused_blank(settings, notices) + role_notices(outcomes, score, settings)
    )

    # A row is counted once, under the first reason that applies.
    reasons = (
        {"blank weight": disk.mapped(np.isnan, weight), "weight of zero": disk.mapped(np.logical_not, weight)}
        if settings.weight
        else {}
    )
    no_outcome = {}
    if prediction is not None or settings.is_continuous:
        has_none = disk.mapped(np.isnan, score) if prediction is None else _unknown(prediction)
        reasons |= {"blank list": ranking.lists < 0} if ranking else {}
        reasons |= (no_outcome := _why_no_outcome(table, settings, has_none))
    else:
        if settings.text:
            reasons["blank text"] = texts(table.column(settings.text)) == ""
        if split is not None:
            reasons["blank split"] = split < 0
    if attributes:
        reasons["unknown group"] = _unknown(*(groups.codes for groups in attributes.values()))
    kept = np.ones(len(table.frame), dtype=bool)
    is_ungrouped = np.zeros(len(kept), dtype=bool)
    excluded = dict(table.unreadable)
    blank = {"excluded": [record for record in table.undecided if record["attribute"] in attributes]}
    for reason, applies in reasons.items():
        if (lost := applies & kept).any():
            excluded[reason] = int(lost.sum())
            notices.append(f"Left out {counted(excluded[reason])}: {reason} (row {row_numbers(table, lost)}).")
            if reason in no_outcome and "outcome" not in blank:
                design, lacking = Design(weight, settings.frequency_weights), has_none & kept
                blank["outcome"] = blanks_by_group(_with_intersection(attributes), design, lacking, kept)
            kept ^= lost
            is_ungrouped = lost if reason == "unknown group" else is_ungrouped
    if not kept.any():
        why = ", ".join(
            f"{count:,} {'where' if ' is ' in reason else 'with'} {reason}" for reason, count in excluded.items()
        )
        raise InputError(f"No row can be used: {why}. Check that the roles name the right columns.")

    attributes = {name: groups.take(kept) for name, groups in attributes.items()}
    for name, groups in attributes.items():
        if len(groups.names) < 2:
            remaining = f"only one group, {listing(groups.names)}," if groups.names else "no group"
            raise InputError(
                f"The protected column '{name}' has {remaining} among the usable rows. "
                "An audit compares groups: choose a column with at least two."
            )
        if unknown := int(_unknown(groups.codes).sum()):
            notices.append(f"The figures for '{name}' leave out {counted(unknown)} more, where it is not known.")
    if len(attributes) > 1 and settings.group_probabilities:
        notices.append("No intersection is audited, since one attribute is known only as probabilities.")
    elif len(attributes) > 1:
        joint = intersection(attributes, notices)
        if len(joint.names) > 1:
            attributes[JOINER.join(attributes)] = joint
            if unknown := int(_unknown(joint.codes).sum()):
                notices.append(f"The intersection leaves out {counted(unknown)} more, where a part is not known.")
        else:
            notices.append("The intersection is not audited: the rows with every group known form fewer than two.")
    if attributes and outcomes.positive is None:
        cells = max(len(groups.names) for groups in attributes.values()) * len(outcomes.classes)
        limits.check(cells, limits.GROUP_CLASS_CELLS, "groups times classes", "Merge groups, or name a positive class.")
    if outcomes.label is not None and (unlabelled := int((_unknown(outcomes.label) & kept).sum())):
        notices.append(f"The label is blank in {counted(unlabelled)}, counted in selection rates but not error rates.")
    if truth is not None and (unlabelled := int((disk.mapped(np.isnan, truth) & kept).sum())):
        notices.append(f"The true amount is blank in {counted(unlabelled)}, counted in means but not in errors.")
    units = read_units(table, kept | is_ungrouped, settings, notices) if settings.unit else None
    for name, segment in segments.items():
        if unknown := int((_unknown(segment.codes) & kept).sum()):
            notices.append(f"'{name}' is blank in {counted(unknown)}. They count overall, and in no segment or period.")

    def used(values: np.ndarray | None) -> np.ndarray | None:
        return None if values is None else disk.chosen(values, kept)

    known = {"prediction": prediction, "score": score, "weight": weight, "share": share}
    ungrouped = pd.DataFrame(
        {name: disk.chosen(values, is_ungrouped) for name, values in known.items() if values is not None}, copy=False
    )
    in_use = {name: segment.take(kept) for name, segment in segments.items()}
    if by := settings.segment:
        ungrouped["segment"] = disk.chosen(
            segments[by].renamed(segments[by].names, in_use[by].names).codes, is_ungrouped
        )
    for name in settings.group_probabilities:
        strata = {
            str(settings.prediction or "the decision"): Categories(np.asarray(used(prediction)), outcomes.classes)
        } | in_use
        attributes[name] = with_anchor_checked(attributes[name], name, strata, used(outcomes.label), notices)
    if units is not None:
        ungrouped["unit"], units = units[is_ungrouped[kept | is_ungrouped]], units[kept[kept | is_ungrouped]]
    weight = disk.chosen(weight, kept) if settings.weight else weight[: int(kept.sum())]
    if (label := outcomes.label if truth is None else truth) is not None:
        is_blank = disk.chosen(_unknown(label) if truth is None else disk.mapped(np.isnan, label), kept)
        blank["label"] = blanks_by_group(attributes, Design(weight, settings.frequency_weights), is_blank)
    for role, marks in outcomes.undecided.items():
        design = Design(weight, settings.frequency_weights)
        blank[f"undecided {role}"] = blanks_by_group(attributes, design, disk.chosen(marks, kept))
    return Rows(
        kept=kept,
        attributes=attributes,
        references=references(attributes, settings),
        classes=outcomes.classes,
        positive=outcomes.positive,
        label=used(outcomes.label),
        prediction=used(prediction),
        score=used(score),
        design=Design(weight, settings.frequency_weights, units, used(split), settings.widen_only),
        ungrouped=ungrouped,
        is_ungrouped=is_ungrouped
        if settings.has_input
        else np.broadcast_to(False, len(kept)),  # Only a scorer needs it.
        excluded=excluded,
        notices=tuple(notices),
        truth=used(truth),
        segments=in_use,
        by_person=units is not None
        and not settings.frequency_weights
        and are_people(units, recorded(attributes).values()),
        low_is_positive=settings.low_is_positive,
        blank={name: records for name, records in blank.items() if records},
        ranking=ranking and ranking[kept],
        share=used(share),
        uncontested=used(uncontested) if uncontested is not None and uncontested.any() else None,
        funnel=funnel and funnel[kept],
    )


def _why_no_outcome(table: Table, settings: TableOptions, has_none: np.ndarray) -> dict[str, np.ndarray]:
    """The rows with each value that is named as missing, and then all that have no outcome."""
    role = next((role for role in ("prediction", "amount", "score", "rank") if getattr(settings, role)), "stage")
    name, reasons = getattr(settings, role), {}
    keys = named_in(name, settings.missing) - BLANK - NOT_AVAILABLE if has_none.any() else set()
    for value in (entry.removeprefix(f"{name}=") for entry in settings.missing):
        # Words in a column of numbers are blank from the moment that a file is read.
        if fold(value) in keys and (role in ("prediction", "stage") or numbers_among([fold(value)])):
            reasons[reason_for(name, value)] = rows_with(table, name, value) & has_none
    return reasons | {f"blank {role}": has_none}


def _with_intersection(attributes: dict[str, Categories]) -> dict[str, Categories]:
    has_joint = len(attributes) == len(recorded(attributes)) > 1
    return attributes | ({JOINER.join(attributes): intersection(attributes, [])} if has_joint else {})


def _unknown(*codes: np.ndarray) -> np.ndarray:
    """The rows in which none of the codes is known."""
    return disk.mapped(lambda *parts: np.logical_and.reduce([part < 0 for part in parts]), *codes)


def score_range(score: np.ndarray) -> tuple[float, float]:
    ends = [(np.fmin.reduce(part), np.fmax.reduce(part)) for (part,) in disk.blocks(score)]
    return np.fmin.reduce(ends, axis=None), np.fmax.reduce(ends, axis=None)


def _threshold_notices(score: np.ndarray, threshold: float) -> list[str]:
    low, high = score_range(score)
    if np.isnan(low) or low < threshold <= high:
        return []
    return [f"Scores run from {low:g} to {high:g}, so a threshold of {threshold:g} decides all alike."]

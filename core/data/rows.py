"""A table and its roles to typed rows, with an account of those left out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ..errors import InputError, ask, counted, gathered, listing
from ..stats.design import Design
from . import disk, limits
from .attributes import JOINER, intersection, read_attribute, references
from .blanks import unused_blank
from .dates import periods
from .missingness import Blanks, blanks_by_group
from .named_values import missing_notices, reason_for, rows_with, with_columns_resolved
from .numbers import numbers, numbers_among
from .outcomes import Outcomes, decide, read_outcomes
from .role_checks import role_notices
from .roles import TableOptions
from .table import Table
from .units import are_people, read_units, with_persons_groups
from .values import BLANK, NOT_AVAILABLE, Capacity, Categories, categories, fold, named_in, spelling_notices, texts

_Options = TypeVar("_Options", bound=TableOptions)
TRAIN, VALIDATION, TEST = 0, 1, 2
_SPLITS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "val", "valid", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing", "holdout"], TEST),
}


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows that the audit uses. Every array has one entry for each, and a code of -1 is not known.

    `kept` marks them in the table. `ungrouped` holds the decisions, scores and weights of the rows that were left
    out only because no group of theirs is known, which `is_ungrouped` marks. A scorer gave no decision for the
    `unanswered`. `blank` says who was left out for want of an "outcome" or "excluded" for theirs, and who of the rest
    has no "label".

    An amount is held as the `score`, with no classes, and the true amount as `truth`. `segments` has the segments and
    the periods, by their column. The design's units are persons if `by_person`, and otherwise sites or matched sets.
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


def resolved(settings: _Options, table: Table) -> _Options:
    """The settings with each column named exactly as the table names it."""
    joined = {fold(name): name for name in settings.one_hot}

    def resolve(name: str) -> str:
        return joined.get(fold(name)) or table.resolve(name)

    changes: dict[str, Any] = {
        role: resolve(named) if isinstance(named, str) else list(map(resolve, named))
        for role, named in (settings.marked("columns") | {"categorical": settings.categorical}).items()
    }
    changes["one_hot"] = {name: list(map(table.resolve, members)) for name, members in settings.one_hot.items()}
    changes["exclude"] = [f"{table.resolve(name)}={value}" for name, value in settings.exclusions]
    for role in ("missing", "not_missing"):
        changes[role] = with_columns_resolved(getattr(settings, role), table, settings)
    for role in ("bands", "merge"):
        changes[role] = {resolve(name): value for name, value in getattr(settings, role).items()}
        if stray := set(changes[role]) - set(changes.get("protected", ())):
            raise InputError(f"'{role}' is given for {listing(stray)}, which is not protected. Add it or remove that.")
    return settings.changed(**changes)


class Columns(NamedTuple):
    """Each column with a role, for every row of the table."""

    attributes: dict[str, Categories]
    outcomes: Outcomes
    score: np.ndarray | None
    truth: np.ndarray | None
    segments: dict[str, Categories]
    weight: np.ndarray
    split: np.ndarray | None


def read_columns(
    table: Table, settings: TableOptions, notices: list[str], model_classes: tuple[str, ...] | None
) -> Columns:
    """The faults of all columns are raised together. Outcomes are not read while `model_classes` are not known."""
    asked: list[InputError] = []

    def tried(read: Callable[..., Any], *arguments: Any) -> Any:
        with gathered(asked):
            return read(table, *arguments)

    has_classes = not settings.amount and model_classes is not None
    segments = {settings.segment: _segment, settings.time: _periods}
    columns = Columns(
        {name: tried(read_attribute, name, settings, notices) for name in settings.protected},
        tried(read_outcomes, settings, notices, model_classes) if has_classes else Outcomes(),
        tried(_measured, settings.score or settings.amount, settings),
        tried(_measured, settings.amount and settings.label, settings),
        {name: tried(read, name, settings, notices) for name, read in segments.items() if name},
        tried(_weights, settings),
        tried(_split, settings) if settings.split and settings.has_input else None,
    )
    ask(asked)
    return columns


def _measured(table: Table, name: str | None, settings: TableOptions) -> np.ndarray | None:
    return numbers(table.column(name), settings.decimal or table.decimal, settings.missing, True) if name else None


def read_rows(table: Table, settings: TableOptions, model_classes: tuple[str, ...] = ()) -> Rows:
    notices = list(table.notices)
    attributes, outcomes, score, truth, segments, weight, split = read_columns(table, settings, notices, model_classes)
    if settings.unit and not (settings.frequency_weights or table.groups_by_row):
        attributes = with_persons_groups(table, attributes, settings, notices)
    prediction = outcomes.prediction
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
            notices.append(f"Left out {counted(excluded[reason])}: {reason} (row {_lines(table, lost)}).")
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
    if len(attributes) > 1:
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

    known = {"prediction": prediction, "score": score, "weight": weight}
    ungrouped = pd.DataFrame(
        {name: disk.chosen(values, is_ungrouped) for name, values in known.items() if values is not None}, copy=False
    )
    in_use = {name: segment.take(kept) for name, segment in segments.items()}
    if by := settings.segment:
        ungrouped["segment"] = disk.chosen(
            segments[by].renamed(segments[by].names, in_use[by].names).codes, is_ungrouped
        )
    if units is not None:
        ungrouped["unit"], units = units[is_ungrouped[kept | is_ungrouped]], units[kept[kept | is_ungrouped]]
    weight = disk.chosen(weight, kept) if settings.weight else weight[: int(kept.sum())]
    if (label := outcomes.label if truth is None else truth) is not None:
        is_blank = disk.chosen(_unknown(label) if truth is None else disk.mapped(np.isnan, label), kept)
        blank["label"] = blanks_by_group(attributes, Design(weight, settings.frequency_weights), is_blank)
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
        by_person=units is not None and not settings.frequency_weights and are_people(units, attributes.values()),
        low_is_positive=settings.low_is_positive,
        blank={name: records for name, records in blank.items() if records},
    )


def _why_no_outcome(table: Table, settings: TableOptions, has_none: np.ndarray) -> dict[str, np.ndarray]:
    """The rows with each value that is named as missing, and then all that have no outcome."""
    role = "prediction" if settings.prediction else "amount" if settings.amount else "score"
    name, reasons = getattr(settings, role), {}
    keys = named_in(name, settings.missing) - BLANK - NOT_AVAILABLE if has_none.any() else set()
    for value in (entry.removeprefix(f"{name}=") for entry in settings.missing):
        # Words in a column of numbers are blank from the moment that a file is read.
        if fold(value) in keys and (settings.prediction or numbers_among([fold(value)])):
            reasons[reason_for(name, value)] = rows_with(table, name, value) & has_none
    return reasons | {f"blank {role}": has_none}


def _with_intersection(attributes: dict[str, Categories]) -> dict[str, Categories]:
    return attributes | ({JOINER.join(attributes): intersection(attributes, [])} if len(attributes) > 1 else {})


def _unknown(*codes: np.ndarray) -> np.ndarray:
    """The rows in which none of the codes is known."""
    return disk.mapped(lambda *parts: np.logical_and.reduce([part < 0 for part in parts]), *codes)


def _lines(table: Table, rows: np.ndarray) -> str:
    first: list[int] = []
    for span in disk.spans(len(rows)):
        first += [table.frame.index[span.start + row] for row in np.flatnonzero(rows[span])[: 5 - len(first)].tolist()]
    more = int(rows.sum()) - len(first)
    return listing(first, quote=False) + (f" and {more:,} more" if more else "")


def score_range(score: np.ndarray) -> tuple[float, float]:
    ends = [(np.fmin.reduce(part), np.fmax.reduce(part)) for (part,) in disk.blocks(score)]
    return np.fmin.reduce(ends, axis=None), np.fmax.reduce(ends, axis=None)


def _threshold_notices(score: np.ndarray, threshold: float) -> list[str]:
    low, high = score_range(score)
    if np.isnan(low) or low < threshold <= high:
        return []
    return [f"Scores run from {low:g} to {high:g}, so a threshold of {threshold:g} decides all alike."]


def _segment(table: Table, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    remedies = "Choose a column with fewer values.", "Give a measurement as a control, and dates as the time."
    capacity = Capacity(limits.SEGMENTS, f"segments in '{name}'", remedies)
    segments, merged = categories(table.column(name), settings.missing, capacity)
    notices += spelling_notices(name, merged, "segment")
    if not segments.names:
        raise InputError(f"The column '{name}' is blank in every row. Choose another as the segment.")
    return _within_limit(segments, name)


def _periods(table: Table, name: str, settings: TableOptions, _: list[str]) -> Categories:
    return _within_limit(periods(table.column(name), settings.date_order, settings.missing), name)


def _within_limit(segments: Categories, name: str) -> Categories:
    limits.check(len(segments.names), limits.SEGMENTS, f"segments in '{name}'", "Choose a column with fewer values.")
    return segments


def _weights(table: Table, settings: TableOptions) -> np.ndarray:
    if not settings.weight:
        return np.broadcast_to(1.0, len(table.frame))
    weight = numbers(table.column(settings.weight), settings.decimal or table.decimal, settings.missing)
    if (negative := disk.mapped(lambda part: part < 0, weight)).any():
        raise InputError(f"The weight '{settings.weight}' is negative in row {_lines(table, negative)}. Correct it.")
    if settings.frequency_weights and (fractional := disk.mapped(lambda part: part % 1 > 0, weight)).any():
        raise InputError(
            f"Frequency weights count people, but row {_lines(table, fractional)} has a fraction. Correct it."
        )
    if (extreme := disk.mapped(lambda part: (part > 1e100) | ((part > 0) & (part < 1e-100)), weight)).any():
        raise InputError(f"The weight in row {_lines(table, extreme)} is too far from 1 to compute with. Rescale it.")
    if settings.frequency_weights:
        limits.check(int(disk.summed(np.nansum, weight)), limits.PEOPLE, "people", "Check that the weights are counts.")
    return weight


def _split(table: Table, settings: TableOptions) -> np.ndarray:
    parts, _ = categories(table.column(str(settings.split)), settings.missing)
    if invalid := [name for name in parts.names if fold(name) not in _SPLITS]:
        raise InputError(
            f"The split column '{settings.split}' has {listing(invalid)}. Use train, validation and test, "
            "or leave the split out to have one drawn."
        )
    return np.array([*(_SPLITS[fold(name)] for name in parts.names), -1])[parts.codes]

"""Labels and decisions to one set of classes, and which of them is positive."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import InputError, Notice, listing
from . import disk, limits
from .blanks import implied_positive, with_blanks
from .classes import REMEDIES, read_classes, refuse_ids_and_shares, refuse_scores
from .counted_as_no import counted_as_no, kept_values, with_positive
from .numbers import numbers
from .roles import TableOptions
from .table import Table
from .values import OPPOSITES, TRUTH, Categories, are_numbers, fold, natural_order, tidy

OR = " or "
MODEL_TRUTH = {
    "1": {*OPPOSITES, "positive", "pos", "label_1"},
    "0": {*OPPOSITES.values(), "negative", "neg", "label_0"},
}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Codes into `classes`, -1 where blank. `positive` is None when each of several classes is taken in turn.

    `undecided` marks, for each role, the rows such as withdrawals that the user counts as not positive.
    """

    classes: tuple[str, ...] = ()
    positive: int | None = None
    label: np.ndarray | None = None
    prediction: np.ndarray | None = None
    undecided: dict[str, np.ndarray] = field(default_factory=dict)


def read_outcomes(
    table: Table, settings: TableOptions, notices: list[str], model_classes: tuple[str, ...] = ()
) -> Outcomes:
    """`model_classes` are those of the user's own model; they stand in where the table shows too few."""
    named = {"label": settings.label if settings.label_threshold is None else None, "prediction": settings.prediction}
    columns = {role: read_classes(table, name, settings, notices) for role, name in named.items() if name}
    if not table.is_literal:
        refuse_ids_and_shares(columns, named, settings)
    refuse_scores(columns, named, settings)
    for role, column in columns.items():
        beside = [name for other, parsed in columns.items() if other != role for name in parsed.names] or model_classes
        columns[role] = with_blanks(table, str(named[role]), column, settings, notices, beside)
    undecided: dict[str, np.ndarray] = {}
    several = len(set(map(fold, settings.positives))) > 1
    for role, name in ((role, str(named[role])) for role in columns if not table.groups_by_row):
        if (settings := with_positive(columns[role], name, settings)).positives:
            columns[role], marks = counted_as_no(columns[role], name, settings.positives, settings, notices)
            undecided |= {} if marks is None else {role: marks}
            several |= len(columns[role].names) > 2 and bool(kept_values(columns[role], name, settings))
            several |= len(columns[role].names) > 2 and settings.is_prompted  # Its yes is the positive class.
    outcomes = (_binarised if several else _as_written)(columns, settings, notices, model_classes)
    outcomes = replace(outcomes, undecided=undecided)
    return outcomes if settings.label_threshold is None else _with_cut_label(outcomes, table, settings, notices)


def _seen_classes(columns: dict[str, Categories], model_classes: tuple[str, ...]) -> list[str]:
    seen = [name for column in columns.values() for name in column.names]
    return [*seen, *model_classes] if set(map(fold, seen)) <= set(map(fold, model_classes)) else seen


def _binarised(
    columns: dict[str, Categories], settings: TableOptions, notices: list[str], model_classes: tuple[str, ...]
) -> Outcomes:
    """Several positive values are one class, and the rest are the other."""
    shown = {fold(name): name for name in reversed(_seen_classes(columns, model_classes))}
    given = dict.fromkeys(sorted(map(fold, settings.positives), key=natural_order))
    if absent := [name for name in settings.positives if fold(name) not in shown]:
        offered = listing(sorted(shown.values(), key=natural_order), 30)
        raise InputError(f"The positive class {listing(absent)} does not occur. Choose from {offered or 'a column'}.")
    if len(columns) == 2 and not all(given.keys() & set(map(fold, column.names)) for column in columns.values()):
        _check_match(columns["label"], columns["prediction"], fold, settings, notices)
    yes = OR.join(shown[name] for name in given)
    rest = sorted((name for key, name in shown.items() if key not in given), key=natural_order)
    classes = (OR.join(rest) or f"not {yes}", yes)
    others = f", and {listing(rest)} as the other. If a value means 'not known', name it as a missing value"
    text = f"{listing(shown[name] for name in given)} count as one positive class{others if len(rest) > 1 else ''}."
    if len(given) > 1:
        notices.append(Notice(text, "missing" if len(rest) > 1 else None))
    elif len(rest) > 1:
        notices += _class_notices((*rest, yes), yes, True)
    codes = {
        role: column.renamed([classes[fold(name) in given] for name in column.names], classes).codes
        for role, column in columns.items()
    }
    return Outcomes(classes, 1, codes.get("label"), codes.get("prediction"))


def _with_cut_label(outcomes: Outcomes, table: Table, settings: TableOptions, notices: list[str]) -> Outcomes:
    if len(outcomes.classes) != 2 or outcomes.positive is None:
        raise InputError(
            f"A threshold cuts the label in two, but the decisions are {listing(outcomes.classes)}. "
            "Name those that count as positive (--positive)."
        )
    name, cut = str(settings.label), float(settings.label_threshold or 0)
    values = numbers(table.column(name), settings.decimal or table.decimal, settings.missing, printed=True)
    high = outcomes.classes.index(class_from_cut(outcomes.classes, outcomes.classes[outcomes.positive]))
    label = decide(values, cut, high)
    if not Categories(label, outcomes.classes).sizes.all():
        raise InputError(f"No row has '{name}' on one side of {cut:g}. Choose a threshold within its values.")
    notices.append(f"Where '{name}' is {cut:g} or more, the true outcome counts as '{outcomes.classes[high]}'.")
    return replace(outcomes, label=label)


def class_from_cut(classes: Iterable[str], positive: str) -> str:
    """The class of a label at or above its threshold: yes where the classes are yes and no, and else `positive`."""
    return next((name for name in classes if TRUTH.get(fold(name)) == "1" and fold(positive) in TRUTH), positive)


def decide(score: np.ndarray, threshold: float, high: int) -> np.ndarray:
    """Scores to class codes: `high` from the threshold up, the other of two classes below it, and -1 for NaN."""
    return disk.mapped(lambda part: np.where(np.isnan(part), -1, (part >= threshold) == high), score)


def _as_written(
    columns: dict[str, Categories], settings: TableOptions, notices: list[str], model_classes: tuple[str, ...]
) -> Outcomes:
    seen = _seen_classes(columns, model_classes)
    given = next(iter(settings.positives), None) or implied_positive(seen, settings)
    if given and fold(given) in set(map(fold, model_classes)) - set(map(fold, seen)) - set().union(
        *MODEL_TRUTH.values()
    ):
        raise unmatched(model_classes, dict.fromkeys(seen))
    if given is None and not columns and len(seen) == 2:
        given = next((name for name in seen if fold(name) in MODEL_TRUTH["1"]), None)
    boolean = all(fold(name) in TRUTH for name in seen)

    def key(name: str) -> str:
        # Some files end each line with a full stop, as the test part of UCI Adult does.
        return TRUTH.get(fold(name), fold(name)) if boolean else re.sub(r"^\+(?=\d+$)|\.$", "", fold(name))

    shown: dict[str, str] = {}
    for name in seen:
        shown.setdefault(key(name), name)
    where = listing(filter(None, [settings.label, settings.prediction]))
    limits.check(
        len(shown), limits.CLASSES, "classes", f"They are in {where or 'the model'}. {REMEDIES[are_numbers(seen)]}"
    )
    if len(columns) == 2:
        _check_match(columns["label"], columns["prediction"], key, settings, notices)
    positive = _positive(shown, None if given is None else key(given), boolean, settings, notices)

    order = sorted(shown, key=natural_order)
    classes = tuple(shown[name] for name in order)
    codes = {
        role: column.renamed([shown[key(name)] for name in column.names], classes).codes
        for role, column in columns.items()
    }
    if len(classes) > 2:
        notices += _class_notices(classes, None if positive is None else shown[positive], "label" in columns)
    return Outcomes(
        classes, None if positive is None else order.index(positive), codes.get("label"), codes.get("prediction")
    )


def _class_notices(classes: tuple[str, ...], positive: str | None, labelled: bool) -> list[str]:
    """A third value is often a slip, a score or a pending case, so say what became of it."""
    remedy = "If a value means 'not known', name it as a missing value."
    if positive is not None:
        return [
            Notice(
                f"{listing(name for name in classes if name != positive)} all count as not '{positive}'. {remedy}",
                "missing",
            )
        ]
    if are_numbers(classes):
        scores = f"The {len(classes)} numbers are audited as classes. If they are scores, amounts or counts, say so."
        return [] if labelled else [scores]
    if {TRUTH.get(fold(name)) for name in classes} >= {"0", "1"}:
        others = f"Beside yes and no the outcome has {listing(name for name in classes if fold(name) not in TRUTH)}"
        return [Notice(f"{others}, so each value is audited as a class. {remedy}", "missing")]
    return []


def _check_match(
    label: Categories, prediction: Categories, key: Callable[[str], str], settings: TableOptions, notices: list[str]
) -> None:
    true, decided = set(map(key, label.names)), set(map(key, prediction.names))
    if decided <= true or (len(true | decided) <= 2 and (true <= decided or _coded(true) == _coded(decided))):
        return
    unseen = [name for name in prediction.names if key(name) not in true]
    n_unseen = sum(size for name, size in zip(prediction.names, prediction.sizes, strict=True) if name in unseen)
    renamed = not true <= decided and n_unseen > 0.05 * prediction.sizes.sum()
    if renamed or len(true) <= 2 or _shifted(true, decided):
        raise InputError(
            f"The classes cannot be matched: the label '{settings.label}' has {listing(label.names)} and the "
            f"prediction '{settings.prediction}' has {listing(prediction.names)}. Spell them alike, name a stray value "
            "as missing (--missing) or, if the prediction is a score, give it as one with a threshold."
        )
    notices.append(f"{listing(unseen)} is predicted but is never a true label.")


def _are_counts(keys: Iterable[str]) -> bool:
    return all(key.isdecimal() for key in keys) and any(len(key) > 1 for key in keys)


def _coded(keys: set[str]) -> bool:
    return all(key in TRUTH or are_numbers([key]) for key in keys)


def _shifted(true: set[str], decided: set[str]) -> bool:
    """Whether one column numbers the classes from 0 and the other from 1."""
    from_zero, from_one = ({str(start + step) for step in range(len(true))} for start in (0, 1))
    return (true, decided) in ((from_zero, from_one), (from_one, from_zero))


def _positive(
    shown: dict[str, str], given: str | None, boolean: bool, settings: TableOptions, notices: list[str]
) -> str | None:
    """The key of the positive class. Adds to `shown` the other class of a yes-or-no outcome that no row has."""
    if boolean and (shown or given in (None, "0", "1")):
        spelled = fold(next(iter(shown.values()), "1"))
        yes, no = next(pair for pair in OPPOSITES.items() if spelled in pair)
        shown.setdefault("1", yes)
        shown.setdefault("0", no)
        given = given or "1"
    values = listing(shown.values(), 30)
    if len(shown) > 2 and (
        settings.is_continuous or settings.is_ranked or (settings.threshold is not None and (given or settings.score))
    ):
        raise InputError(
            f"A score decides between two classes, but the label has {values}. Name all that are positive "
            "(--positive), cut a label of numbers in two (--label-threshold), or name the others as missing "
            "(--missing). If it is a true amount, give the score as the amount (--amount)."
        )
    if given is None:
        if len(shown) <= 2 or settings.score or settings.adverse:
            hint = " If each row counts people, name the counts (--selected and --total)."
            raise InputError(
                f"Which outcome is the positive one? The values are {values}. "
                "Choose one as the positive outcome (--positive)." + (hint if _are_counts(shown) else "")
            )
        return None
    if given not in shown:
        if len(shown) > 1:
            raise InputError(f"The positive class '{settings.positives[0]}' does not occur. Choose one of {values}.")
        if shown:
            notices.append(f"No row has the positive class '{settings.positives[0]}'; every row has {values}.")
        shown[given] = tidy(settings.positives[0])
    if len(shown) == 1:
        shown[f"not {given}"] = f"not {shown[given]}"
    return given


def renamed_classes(model_classes: tuple[str, ...], pairs: tuple[str, ...]) -> tuple[str, ...]:
    """The model's classes under the names that the user gave them, as in approved=1."""
    names = {fold(name): name for name in model_classes}
    for pair in pairs:
        splits = ((fold(pair[:at]), tidy(pair[at + 1 :])) for at, letter in enumerate(pair) if letter == "=")
        old, new = next((split for split in splits if split[0] in names and split[1]), ("", ""))
        if not new:
            raise InputError(
                f"'{pair}' does not pair a class of the model with one of the table's. "
                f"Its classes are {listing(model_classes)} (--model-classes)."
            )
        names[old] = new
    return tuple(names[fold(name)] for name in model_classes)


def match_model(model_classes: tuple[str, ...], classes: tuple[str, ...], notices: list[str]) -> list[int]:
    """For each output of the user's model, its position among the table's classes. Only names are matched."""

    def truth(name: str) -> str:
        return next((value for value, words in MODEL_TRUTH.items() if fold(name) in words), fold(name))

    def number(name: str) -> str:
        return fold(name).removeprefix("label_").removesuffix(".")

    def joined(name: str) -> str:
        """The class that it is one of, where several values count as one."""
        return next((class_ for class_ in classes if f"{OR}{fold(name)}{OR}" in f"{OR}{fold(class_)}{OR}"), name)

    for key in (fold, truth, number, joined):
        keys = [key(name) for name in classes]
        if all(key(name) in keys for name in model_classes):
            positions = [keys.index(key(name)) for name in model_classes]
            pairs = [(name, classes[position]) for name, position in zip(model_classes, positions, strict=True)]
            if any(fold(ours) != fold(theirs) for ours, theirs in pairs):
                matched = listing((f"{ours} as {theirs}" for ours, theirs in pairs), quote=False)
                notices.append(f"The model's classes were matched to the table's: {matched}.")
            return positions
    raise unmatched(model_classes, classes)


def unmatched(model_classes: tuple[str, ...], classes: Iterable[str]) -> InputError:
    form = ",".join(f"{name}=…" for name in model_classes[:3])
    return InputError(
        f"The model's classes ({listing(model_classes)}) cannot be matched to the table's ({listing(classes)}). "
        f"Say which is which, in the form {form} (--model-classes)."
    )

"""Labels and decisions to one set of classes, and which of them is positive."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, Notice, listing
from . import disk, limits
from .roles import TableOptions
from .table import Table
from .values import (
    NOT_AVAILABLE,
    Categories,
    are_numbers,
    categories,
    fold,
    natural_order,
    refuse_crowded,
    spelling_notices,
    tidy,
)

_OPPOSITES = {"1": "0", "true": "false", "yes": "no", "y": "n", "t": "f"}
_TRUTH = dict.fromkeys(_OPPOSITES, "1") | dict.fromkeys(_OPPOSITES.values(), "0")
MODEL_TRUTH = {
    "1": {*_OPPOSITES, "positive", "pos", "label_1"},
    "0": {*_OPPOSITES.values(), "negative", "neg", "label_0"},
}
_REMEDIES = (
    "Choose a column with the class of each row.",
    "It looks like a score or an amount: give it as one (--score and --threshold, or --amount).",
)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Codes into `classes`, -1 where blank. `positive` is None when each of several classes is taken in turn."""

    classes: tuple[str, ...] = ()
    positive: int | None = None
    label: np.ndarray | None = None
    prediction: np.ndarray | None = None


def read_outcomes(
    table: Table, settings: TableOptions, notices: list[str], model_classes: tuple[str, ...] = ()
) -> Outcomes:
    """`model_classes` are those of the user's own model; they stand in where the table shows too few."""
    named = {"label": settings.label, "prediction": settings.prediction}
    columns = {role: read_classes(table, name, settings, notices) for role, name in named.items() if name}
    _refuse_scores(columns, named, settings)
    seen = [name for column in columns.values() for name in column.names]
    if set(map(fold, seen)) <= set(map(fold, model_classes)):
        seen += model_classes
    given = settings.positive
    if given and fold(given) in set(map(fold, model_classes)) - set(map(fold, seen)) - set().union(
        *MODEL_TRUTH.values()
    ):
        raise unmatched(model_classes, dict.fromkeys(seen))
    if given is None and not columns and len(seen) == 2:
        given = next((name for name in seen if fold(name) in MODEL_TRUTH["1"]), None)
    boolean = all(fold(name) in _TRUTH for name in seen)

    def key(name: str) -> str:
        # Some files end each line with a full stop, as the test part of UCI Adult does.
        return _TRUTH.get(fold(name), fold(name)) if boolean else re.sub(r"^\+(?=\d+$)|\.$", "", fold(name))

    shown: dict[str, str] = {}
    for name in seen:
        shown.setdefault(key(name), name)
    limits.check(len(shown), limits.CLASSES, "classes", _REMEDIES[are_numbers(seen)])
    if len(columns) == 2:
        _check_match(columns["label"], columns["prediction"], {name: key(name) for name in seen}, settings, notices)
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
                f"{listing(own for own in classes if own != positive)} all count as not '{positive}'. {remedy}",
                "missing",
            )
        ]
    if are_numbers(classes):
        scores = f"The {len(classes)} numbers are audited as classes. If they are scores or amounts, say so."
        return [] if labelled else [scores]
    if {_TRUTH.get(fold(name)) for name in classes} >= {"0", "1"}:
        others = f"Beside yes and no the outcome has {listing(name for name in classes if fold(name) not in _TRUTH)}"
        return [Notice(f"{others}, so each value is audited as a class. {remedy}", "missing")]
    return []


def read_classes(table: Table, name: str, settings: TableOptions, notices: list[str]) -> Categories:
    refuse_crowded(table.column(name), limits.CLASSES, f"classes in '{name}'", _REMEDIES)
    column, merged = categories(table.column(name), settings.missing)
    notices += spelling_notices(name, merged, "class")
    absent = [value for value in column.names if fold(value) in NOT_AVAILABLE]
    rest = [value for value in column.names if value not in absent and fold(value) != "none"]
    if "-" in absent and "+" in rest:
        absent.remove("-")
    if rest and all(fold(value) in _TRUTH for value in rest):  # Elsewhere, None can be a class: none, mild, severe.
        absent += [value for value in column.names if fold(value) == "none"]
    if absent:
        notices.append(f"In '{name}', {listing(absent)} was read as blank.")
    if len(absent) == len(column.names):
        raise InputError(
            f"The column '{name}' is blank in every row. Choose another or, if it holds formulas, "
            "save the workbook in a spreadsheet program to store their results."
        )
    return column.renamed([None if value in absent else value for value in column.names])


def _refuse_scores(columns: dict[str, Categories], named: dict[str, str | None], settings: TableOptions) -> None:
    def fractional(column: Categories) -> bool:
        return are_numbers(column.names) and not all(name.lstrip("+-").isdecimal() for name in column.names)

    label, prediction = columns.get("label"), columns.get("prediction")
    if prediction and fractional(prediction) and not (label and set(prediction.names) <= set(label.names)):
        raise InputError(
            f"The prediction column '{named['prediction']}' looks like a score ({listing(prediction.names, 3)}). "
            "Give it as the score, with a threshold or without, or as an amount (--score and --threshold, or --amount)."
        )
    if prediction and named["prediction"] not in settings.categorical and _are_amounts(prediction, label):
        raise InputError(
            f"The prediction column '{named['prediction']}' looks like an amount ({listing(prediction.names, 3)}), "
            "not a decision. Give it as the amount (--amount) or, if its numbers are codes, say so (--categorical)."
        )
    if label and fractional(label) and len(label.names) > 20:
        raise InputError(
            f"The label column '{named['label']}' holds measurements ({listing(label.names, 3)}), not classes. "
            "Choose a column with the true class of each row or, for true amounts, audit an amount (--amount)."
        )


def _are_amounts(prediction: Categories, label: Categories | None) -> bool:
    """Many numbers, far apart, that seldom hit the true one. Codes for classes are close together, and often right."""
    if len(prediction.names) <= 20 or not all(re.fullmatch(r"[+-]?[0-9]+", name) for name in prediction.names):
        return False
    values = [int(name) for name in prediction.names]
    if max(values) - min(values) <= 3 * len(values):
        return False
    if label is None:
        return True
    same = np.array([label.names.index(own) if own in label.names else -2 for own in prediction.names] + [-2])
    hits = disk.summed(lambda decided, true: (same[decided] == true).sum(), prediction.codes, label.codes)
    return bool(hits < 0.1 * label.sizes.sum())


def _check_match(
    label: Categories, prediction: Categories, keys: dict[str, str], settings: TableOptions, notices: list[str]
) -> None:
    true, decided = {keys[name] for name in label.names}, {keys[name] for name in prediction.names}
    if decided <= true or (len(true | decided) <= 2 and (true <= decided or _coded(true) == _coded(decided))):
        return
    strangers = [name for name in prediction.names if keys[name] not in true]
    share = sum(size for name, size in zip(prediction.names, prediction.sizes, strict=True) if name in strangers)
    renamed = not true <= decided and share > 0.05 * prediction.sizes.sum()
    if renamed or len(true) <= 2 or _shifted(true, decided):
        raise InputError(
            f"The classes cannot be matched: the label '{settings.label}' has {listing(label.names)} and the "
            f"prediction '{settings.prediction}' has {listing(prediction.names)}. Spell them alike, name a stray value "
            "as missing (--missing) or, if the prediction is a score, give it as one with a threshold."
        )
    notices.append(f"{listing(strangers)} is predicted but is never a true label.")


def _coded(keys: set[str]) -> bool:
    return all(key in _TRUTH or are_numbers([key]) for key in keys)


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
        yes, no = next(pair for pair in _OPPOSITES.items() if spelled in pair)
        shown.setdefault("1", yes)
        shown.setdefault("0", no)
        given = given or "1"
    values = listing(shown.values(), 30)
    if len(shown) > 2 and (settings.is_continuous or (settings.threshold is not None and (given or settings.score))):
        raise InputError(
            f"A score decides between two classes, but the label has {values}. Use a label with two values, or name "
            "the others as missing (--missing). If it is a true amount, give the score as the amount (--amount)."
        )
    if given is None:
        if len(shown) <= 2 or settings.score or settings.adverse:
            raise InputError(
                f"Which outcome is the positive one? The values are {values}. "
                "Choose one as the positive outcome (--positive)."
            )
        return None
    if given not in shown:
        if len(shown) > 1:
            raise InputError(f"The positive class '{settings.positive}' does not occur. Choose one of {values}.")
        if shown:
            notices.append(f"No row has the positive class '{settings.positive}'; every row has {values}.")
        shown[given] = tidy(settings.positive)
    if len(shown) == 1:
        shown[f"not {given}"] = f"not {shown[given]}"
    return given


def renamed_classes(model_classes: tuple[str, ...], pairs: tuple[str, ...]) -> tuple[str, ...]:
    """The model's classes under the names that the user gave them, as in approved=1."""
    names = {fold(own): own for own in model_classes}
    for pair in pairs:
        splits = ((fold(pair[:at]), tidy(pair[at + 1 :])) for at, letter in enumerate(pair) if letter == "=")
        old, new = next((own for own in splits if own[0] in names and own[1]), ("", ""))
        if not new:
            raise InputError(
                f"'{pair}' does not pair a class of the model with one of the table's. "
                f"Its classes are {listing(model_classes)} (--model-classes)."
            )
        names[old] = new
    return tuple(names[fold(own)] for own in model_classes)


def match_model(model_classes: tuple[str, ...], classes: tuple[str, ...], notices: list[str]) -> list[int]:
    """For each output of the user's model, its position among the table's classes. Only names are matched."""

    def truth(name: str) -> str:
        return next((value for value, words in MODEL_TRUTH.items() if fold(name) in words), fold(name))

    def number(name: str) -> str:
        return fold(name).removeprefix("label_").removesuffix(".")

    for key in (fold, truth, number):
        keys = [key(name) for name in classes]
        if all(key(name) in keys for name in model_classes):
            positions = [keys.index(key(name)) for name in model_classes]
            pairs = [(own, classes[position]) for own, position in zip(model_classes, positions, strict=True)]
            if any(fold(own) != fold(theirs) for own, theirs in pairs):
                matched = listing((f"{own} as {theirs}" for own, theirs in pairs), quote=False)
                notices.append(f"The model's classes were matched to the table's: {matched}.")
            return positions
    raise unmatched(model_classes, classes)


def unmatched(model_classes: tuple[str, ...], classes: Iterable[str]) -> InputError:
    form = ",".join(f"{own}=…" for own in model_classes[:3])
    return InputError(
        f"The model's classes ({listing(model_classes)}) cannot be matched to the table's ({listing(classes)}). "
        f"Say which is which, in the form {form} (--model-classes)."
    )

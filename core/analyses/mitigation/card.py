"""What goes with an exported model: its card and, for a linear correction, its coefficients."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...data.output import csv_bytes
from ...errors import listing
from ...models.corrected import FLOOR, Corrected
from ...models.export import COEFFICIENTS, export_files
from ...models.retrained import RetrainedModel
from .names import model_name
from .sentences import GAP_NAMES, SweepView, basis_sentence, cost_sentence, drawbacks, importance_sentence

_MARKUP = re.compile(r"[\\`]|<(?=[A-Za-z/!?])|\](?=[(\[])")


def model_files(model: RetrainedModel) -> dict[str, bytes]:
    is_linear = isinstance(model, Corrected) and model.code and len(model.head.layers) == 1
    table = pd.DataFrame(_terms(model)) if isinstance(model, Corrected) and is_linear else None
    return export_files(model) | ({} if table is None else {COEFFICIENTS: csv_bytes(table, "utf-8")})


def _terms(model: Corrected) -> Iterator[dict[str, Any]]:
    """The coefficients in the table's original units. Two classes have one sum: the positive class's margin."""
    assert model.code is not None
    (weights, bias), base = model.head.layers[0], model.base
    sums = np.eye(len(bias)) if base.threshold is None else [np.where(np.arange(2) == base.positive, 1, -1)]
    for side in sums:
        slopes, constant, name = iter(weights @ side), bias @ side - base.cut, model.classes[side.argmax()]
        if base.spread:
            terms = [("number", base.column, "", 1 / base.spread)]
            constant -= float(base.threshold or 0) / base.spread
        else:
            terms = [("log" if base.threshold is None else "logit", base.column or "your model's probability", "", 1)]
        for code in model.code.columns:
            if code.levels is None:
                slope = next(slopes) / code.scale
                constant -= slope * code.mean
                blank = slope * code.mean + (next(slopes) if code.flag else 0)
                terms += [("number", code.name, "", slope), ("blank", code.name, "", blank)]
            else:
                terms += [("equals", code.name, level, next(slopes)) for level in code.levels]
                terms.append(("other", code.name, "", next(slopes) if code.flag else 0))
        for term in [("constant", "", "", constant), *terms]:
            yield dict(zip(("class", "term", "column", "value", "coefficient"), (name, *term), strict=True))


def promise_of(fix: SweepView, model: pd.Series) -> dict[str, Any]:
    """What a later audit of the export checks. `max_gap` is None where the card promises nothing.

    `before` is the gap of the `baseline`: recorded "decisions", the user's "model", or a "comparison" model.
    `adverse` is None where nothing said whether the positive class harms.
    """
    settings = fix.settings
    is_recorded = settings.prediction and not settings.has_scorer and settings.model is None
    return {
        "criterion": fix.criterion,
        "max_gap": model.max_gap if fix.is_confirmed(model) else None,
        "groups": list(fix.audit.sweep_rates.group.unique()),
        "class": fix.audit.outline.positive,
        "before": fix.start[fix.criterion],
        "baseline": "comparison" if fix.start.method != "yours" else "decisions" if is_recorded else "model",
        "adverse": settings.adverse if settings.adverse or settings.favourable else None,
    }


def card(fix: SweepView, model: pd.Series, described: dict[str, Any], has_coefficients: bool) -> bytes:
    """The model card, as Markdown. `described` is the content of the exported `model.json`."""
    audit, limit = fix.audit, f"{100 * model.max_gap:g} points"
    gap = f"gap in {GAP_NAMES[fix.criterion]} between the groups of '{fix.attribute}'"
    promise = f"No promise: its {gap} was not shown to be within {limit}."
    if fix.is_confirmed(model):
        promise = f"On new rows like these, its {gap} should be within {limit}. That may not hold for other people."
    by = listing(dict.fromkeys(column for column, _ in audit.settings.exclusions))
    untested = by and f"Some rows were excluded by their {by}. It was neither fitted nor tested on rows like those."
    has_undecided = "undecided label" in audit.outline.blank
    undecided = "True outcomes that were neither a yes nor a no counted as a no." if has_undecided else ""
    sections = {
        "What it reads": [*_reading(described), importance_sentence(fix, model)],
        "What was promised": [promise, basis_sentence(fix, model), untested, undecided],
        "What it costs": [cost_sentence(fix, model), *drawbacks(fix, model)],
        "How to use it": list(_use(described, has_coefficients)),
    }
    lines = [f"# Model {model.model}: {model_name(model)}"]
    lines.append(f"Made on {audit.outline.made} from {audit.outline.name} (SHA-256 {audit.outline.sha256}).")
    lines += [line for title, paragraphs in sections.items() for line in (f"## {title}", *paragraphs) if line]
    return ("\n\n".join(_MARKUP.sub(r"\\\g<0>", " ".join(line.split())) for line in lines) + "\n").encode()


def _reading(described: dict[str, Any]) -> Iterator[str]:
    features, reading = [feature["name"] for feature in described["features"] or ()], described["reading"]
    if base := described.get("base"):
        yield f"It starts from {base['description']}."
    if features:
        yield f"It reads {listing(features, len(features))}."
    elif described["features"] is None:
        yield (f"It reads the text in '{reading['text']}'." if described["encoder"] else "It reads your vectors.")
    protected = [column for name in reading["protected"] for column in reading.get("one_hot", {}).get(name, [name])]
    read = protected if described["groups"] else [name for name in features if name in protected]
    yield (f"It reads the protected {listing(read)}." if read else "It reads no protected column itself.")
    if base and (base_protected := [name for name in base["features"] if name in protected]):
        yield f"Your model, beneath it, is still given {listing(base_protected)}."
    yield "It decides nothing at random."


def _use(described: dict[str, Any], has_coefficients: bool) -> Iterator[str]:
    base = described.get("base")
    needs_scorer = base and not base["column"]
    scorer, scorer_base = (" --scorer YOUR_MODEL", " --scorer-base YOUR_MODEL") if needs_scorer else ("", "")
    yield f"To decide: evenhand predict FOLDER FILE{scorer} --out predictions.csv"
    yield f"To audit it: evenhand audit FILE --scorer FOLDER{scorer_base} --protected COLUMN"
    yield "model.json may hold a count sketch of its training rows, by which an audit recognises them."
    if base:
        cut = ""
        if base["threshold"] is not None:
            start = 0.5 if base["spread"] else base["threshold"]
            cut = f" The class '{described['classes'][base['positive']]}' is given from {start:g} up."
        yield f"Its probabilities are scores to decide by, and are not calibrated.{cut}"
    if base and has_coefficients:
        rule = "The class with the highest sum" if base["threshold"] is None else "With a sum of 0 or more, the class"
        yield (
            f"{COEFFICIENTS} is the same model as a sum of terms, each times its coefficient. 'constant' is 1. 'logit' "
            f"is ln(p / (1 - p)) and 'log' is ln(p), for a probability p that is kept {FLOOR:g} from 0 and 1. 'number' "
            "is the column's value, or 0 if it is blank; 'blank' is 1 if it is. 'equals' is 1 if the column has that "
            f"value, and 'other' is 1 if it has none of those. {rule} is the decision."
        )

"""Every version of every row that the model will be asked about, made before the first is scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.attributes import banded
from ...data.numbers import numbers
from ...data.options import Given
from ...data.pronouns import gendered_groups
from ...data.twins import read_twins
from ...data.values import Categories, categories, fold
from ...errors import InputError, Notice, counted, listing
from ...models.evidence import Evidence
from ...models.outside.asking import SPARE
from ...progress import Progress
from .editors import Contrast, Deck, Editor, between_all
from .gender import GENDER
from .identity import identity_editors
from .names import NAMES
from .options import KINDS
from .terms import term_editors

MOST_ROWS, MOST_VALUES = 50_000, 12


@dataclass(frozen=True, eq=False)
class Trial:
    """The `rows` that an edit is made on, of the `touched` that it could be. `inputs` has each one's versions in turn.

    `terms` and `alike` have a column for each version. They, `own` and `wording` are as in `Rewrite`. Only rows with
    the very same text have one code in `copies`.
    """

    edit: str
    kind: str
    versions: Sequence[str]
    contrasts: Sequence[Contrast]
    touched: int
    rows: np.ndarray
    inputs: pd.DataFrame
    terms: np.ndarray
    alike: np.ndarray
    own: np.ndarray
    wording: np.ndarray
    copies: np.ndarray

    def only(self, rows: np.ndarray) -> "Trial":
        kept = np.isin(self.rows, rows)
        arrays = {name: getattr(self, name)[kept] for name in ("rows", "terms", "alike", "own", "wording", "copies")}
        return replace(self, inputs=self.inputs[np.repeat(kept, len(self.versions))], **arrays)


@dataclass(frozen=True, eq=False)
class Plan:
    """`offered` counts the rows that the edits were tried on."""

    trials: list[Trial]
    offered: int
    notices: list[str]


def asked_edits(settings: Any) -> list[str]:
    """A scorer that reads a protected column is always asked what that column alone does."""
    direct = [name for name in settings.protected if name in settings.features]
    return [*settings.edit, *(direct if settings.has_scorer and not settings.skip_counterfactuals else ())]


def has_edits(settings: Any) -> bool:
    return bool(asked_edits(settings) or (settings.has_twins and settings.wants_counterfactuals))


def text_editors(edits: Sequence[str], on_templates: bool = False) -> list[Editor]:
    """A saved audit has only the name of a file of terms, which then gives none."""
    edits = [own for own in edits if not isinstance(own, Given) or own.content is not None or own.lower() in KINDS]
    known = {"gender": [GENDER], "names": [NAMES], "identity": identity_editors(on_templates)}
    distinct = {own.lower() if own.lower() in known else own: own for own in edits}
    editors = [editor for key, own in distinct.items() for editor in known.get(key) or term_editors(own)]
    if len({(own.edit, own.contrasts[0].attribute) for own in editors}) < len(editors):
        raise InputError("Two files of terms have one name. Rename one of them.")
    return editors


def edit_plan(evidence: Evidence, progress: Progress) -> Plan:
    settings, cells = evidence.settings, np.flatnonzero(evidence.as_read.kept)
    rows, notices = np.arange(len(cells)), []
    if not settings.has_scorer:
        model = evidence.model(progress)
        rows = model.inputs.rows[model.audited]
    rng = np.random.default_rng([settings.seed, 4])
    if len(order := rng.permutation(rows)) > MOST_ROWS:
        notices.append(f"The edits are made on a random {MOST_ROWS:,} of {counted(len(rows))}.")
    rows = np.sort(order[:MOST_ROWS])
    inputs = evidence.inputs.iloc[cells[rows]]
    if settings.text:
        editors = text_editors(settings.edit, bool(settings.templates))
        trials = [_of_texts(editor, rows, inputs, settings.seed, progress) for editor in editors]
        trials += _of_twins(rows, inputs, evidence) if settings.wants_counterfactuals else ()
    else:
        columns = dict.fromkeys(_column(own, evidence) for own in asked_edits(settings))
        trials = [_of_a_column(name, rows, inputs, evidence, rng, notices) for name in columns]
    if settings.budget:
        trials = _within_budget(trials, order[:MOST_ROWS], evidence, notices)
    return Plan(trials, len(rows), notices)


def _of_texts(editor: Editor, rows: np.ndarray, inputs: pd.DataFrame, seed: int, progress: Progress) -> Trial:
    deck, done, count = Deck(seed), {}, len(editor.versions)
    for number, (row, text) in enumerate(zip(rows, inputs.iloc[:, 0], strict=True)):
        if not number % 200:
            progress("Editing the texts", number / len(rows))
        if rewrite := editor.rewrite(text, deck):
            done[row] = rewrite
    return Trial(
        editor.edit,
        editor.kind,
        editor.versions,
        editor.contrasts,
        len(done),
        np.array(list(done), int),
        pd.DataFrame({inputs.columns[0]: [text for own in done.values() for text in own.texts]}, dtype="str"),
        np.array([own.terms for own in done.values()], object).reshape(-1, count),
        np.array([own.alike or [0] * count for own in done.values()], int).reshape(-1, count),
        np.array([own.own for own in done.values()], int),
        pd.factorize(np.array([own.wording for own in done.values()], object))[0],
        pd.factorize(inputs.iloc[:, 0])[0][np.isin(rows, list(done))],
    )


def _of_twins(rows: np.ndarray, inputs: pd.DataFrame, evidence: Evidence) -> Iterator[Trial]:
    """The user's own edits, with a trial for each move."""
    if not (twins := read_twins(evidence.table, evidence.as_read, rows, evidence.settings, [])):
        return
    groups, written = twins.target.names, inputs.iloc[:, 0].to_numpy(object)
    ends = np.column_stack([evidence.as_read.attributes[twins.attribute].codes[rows], twins.target.codes])
    for source, target in np.unique(ends[twins.target.codes >= 0], axis=0):
        own, move = (ends == (source, target)).all(1), (groups[source], groups[target])
        both = np.column_stack([written[own], twins.texts[own]])
        yield Trial(
            "twins",
            "twins",
            move,
            between_all(twins.attribute, move)[:1],
            len(both),
            rows[own],
            pd.DataFrame({inputs.columns[0]: both.ravel()}, dtype="str"),
            np.full(both.shape, "", object),
            np.zeros(both.shape, int),
            np.zeros(len(both), int),
            *[pd.factorize(written[own])[0]] * 2,
        )


def _column(edit: str, evidence: Evidence) -> str:
    """The feature that an edit names. "gender" is understood of a column of women and men."""
    features = evidence.settings.features
    named = [name for name in features if name == edit] or [name for name in features if fold(name) == fold(edit)]
    if not named and fold(edit) == "gender":
        named = [name for name in features if fold(name) == "sex"]
        named = named or [
            name for name in features if gendered_groups(categories(evidence.table.column(name))[0].names)
        ]
    if not named:
        raise InputError(
            f"The model does not read '{edit}', so an edit of it changes nothing. Edit one of its features, such as "
            f"one that goes with the group: {listing(features, 20)} (--edit)."
        )
    return str(named[0])


def _values(name: str, evidence: Evidence) -> Categories:
    """A protected column's groups, another's values or, for a measurement, its quarters."""
    settings, rows, column = evidence.settings, evidence.as_read, evidence.table.column(name)
    if name in rows.attributes:
        return rows.attributes[name]
    values = categories(column, settings.missing)[0].take(rows.kept)
    if len(values.names) <= MOST_VALUES or name in settings.categorical:
        return values
    try:
        measured = numbers(column, settings.decimal or evidence.table.decimal, settings.missing)[rows.kept]
    except InputError:
        return values
    known = np.sort(measured[~np.isnan(measured)])
    cuts = set(np.quantile(known, [0.25, 0.5, 0.75], method="higher").tolist()) - {known[0]}
    return banded(measured, tuple(sorted(cuts or known[known > known[0]][:1].tolist())))


def _of_a_column(
    name: str, rows: np.ndarray, inputs: pd.DataFrame, evidence: Evidence, rng: np.random.Generator, notices: list[str]
) -> Trial:
    """Each row gets the cell of a random row of each other group, so that the model sees only values that it knows."""
    values = _values(name, evidence).take(rows)
    if len(values.names) < 2:
        raise InputError(f"The column '{name}' has no other value to be set to. Edit another (--edit).")
    if len(values.names) > MOST_VALUES:
        common = np.sort(np.argsort(-values.sizes, kind="stable")[:MOST_VALUES])
        notices.append(
            f"'{name}' is edited only among the {MOST_VALUES} commonest of its {len(values.names):,} values."
        )
        values = values.renamed(values.names, [values.names[own] for own in common])
    known, count, weight = np.flatnonzero(values.codes >= 0), len(values.names), evidence.as_read.design.weight[rows]
    donors = np.empty((len(known), count), int)
    for code in range(count):
        members = np.flatnonzero(values.codes == code)
        drawn = rng.choice(members, len(known), p=weight[members] / weight[members].sum())
        donors[:, code] = np.where(values.codes[known] == code, known, drawn)
    edited = inputs.iloc[np.repeat(known, count)].reset_index(drop=True)
    edited[name] = inputs[name].iloc[donors.ravel()].reset_index(drop=True)
    contrasts, blank = between_all(name, values.names), np.full(donors.shape, "", object)
    return Trial(
        name,
        "column",
        values.names,
        contrasts,
        len(known),
        rows[known],
        edited,
        blank,
        0 * donors,
        values.codes[known],
        known,
        known,
    )


def _within_budget(trials: list[Trial], order: np.ndarray, evidence: Evidence, notices: list[str]) -> list[Trial]:
    """On as many rows, in their random `order`, as the budget leaves room for. With room for none, it will refuse."""
    budget, others = evidence.settings.budget, list(evidence.questions.values())
    rank = pd.Series(np.arange(len(order)), order)
    ranks = [np.full(len(own), -1) for own in others]
    ranks += [np.repeat(rank[own.rows].to_numpy(), len(own.versions)) for own in trials]
    keys = pd.util.hash_pandas_object(pd.concat([*others, *(own.inputs for own in trials)]), index=False)
    needed = np.sort(pd.Series(np.concatenate(ranks)).groupby(keys.to_numpy()).min().to_numpy())
    if len(needed) <= (room := max(budget - SPARE, 0)) or needed[room] < 2:
        return trials
    text = f"To keep within the budget, the edits are made on a random {needed[room]:,} of {counted(len(order))}."
    notices.append(Notice(text, "budget"))
    return [own.only(order[: needed[room]]) for own in trials]

"""Set one feature to each of its values."""

from itertools import compress

import numpy as np
import pandas as pd

from ...data.attributes import banded
from ...data.numbers import numbers
from ...data.privacy import FEWEST_PEOPLE, common_values, once_each, public_cuts
from ...data.values import Categories, categories, fold
from ...errors import InputError, counted, listing
from ...models.evidence import Evidence
from ...models.pronouns import gendered_groups
from .editors import between_all
from .trials import Trial

MOST_VALUES = 12


def column_of(edit: str, evidence: Evidence) -> str:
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
    """The values to edit between: a protected column's groups, a column's categories, or a number's quartiles."""
    settings, rows, column = evidence.settings, evidence.as_read, evidence.table.column(name)
    if name in rows.attributes:
        return rows.attributes[name]
    values = categories(column, settings.missing)[0].take(rows.kept)
    if name in settings.categorical or (
        len(values.names) <= MOST_VALUES and len(_common(values, rows.person).names) > 1
    ):
        return values
    try:
        measured = numbers(column, settings.decimal or evidence.table.decimal, settings.missing)[rows.kept]
    except InputError:
        return values
    known = np.sort(measured[~np.isnan(measured)])
    per_person = once_each(pd.Series(measured), rows.person).to_numpy()
    cuts = public_cuts(np.quantile(known, [0.25, 0.5, 0.75], method="higher"), per_person)
    if not len(cuts := cuts[cuts > known[0]]) and len(above := np.sort(per_person[per_person > known[0]])):
        cuts = public_cuts(above[:1], above)
    return banded(measured, tuple(cuts.tolist())) if len(cuts) else values


def _common(values: Categories, person: np.ndarray | None) -> Categories:
    """Keep the values that enough people hold: a report names each edited value, and a rare one identifies someone."""
    is_common = np.isin(range(len(values.names)), common_values(pd.Series(values.codes), person))
    return values.renamed(values.names, list(compress(values.names, is_common)))


def column_trial(
    name: str, rows: np.ndarray, inputs: pd.DataFrame, evidence: Evidence, rng: np.random.Generator, notices: list[str]
) -> Trial:
    """Each row gets the cell of a random row of each other group, so that the model sees only values that it knows."""
    values = _values(name, evidence).take(rows)
    person = None if evidence.as_read.person is None else evidence.as_read.person[rows]
    common = values if name in evidence.as_read.attributes else _common(values, person)
    if len(common.names) < 2:
        qualifier = f" that {FEWEST_PEOPLE} people hold" if len(values.names) > 1 else ""
        raise InputError(f"The column '{name}' has no other value{qualifier} to be set to. Edit another (--edit).")
    if rare := int(values.sizes.sum() - common.sizes.sum()):
        notices.append(
            f"'{name}' is not edited in {counted(rare)}, whose value fewer than {FEWEST_PEOPLE} people hold."
        )
        values = common
    if len(values.names) > MOST_VALUES:
        commonest = np.sort(np.argsort(-values.sizes, kind="stable")[:MOST_VALUES])
        notices.append(
            f"'{name}' is edited only among the {MOST_VALUES} commonest of its {len(values.names):,} values."
        )
        values = values.renamed(values.names, [values.names[code] for code in commonest])
    known, count, weight = np.flatnonzero(values.codes >= 0), len(values.names), evidence.as_read.design.weight[rows]
    donors = np.empty((len(known), count), int)
    for code in pd.unique(values.codes[known]):  # In the order of their first rows, whatever their names.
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

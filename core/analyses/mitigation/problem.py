"""What a sweep is trained and judged on: the labelled rows, their groups, and a split for each seed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...data import limits
from ...data.rows import Rows
from ...data.table import Table
from ...data.twins import Twins, read_twins
from ...data.values import Categories
from ...errors import InputError, counted, listing
from ...models.encoder import Encoder
from ...models.hub import checkpoint
from ...models.inputs import Inputs, read_inputs, usable_rows
from ...models.splits import Split, dealt, given_split
from ...progress import Progress
from ...stats.design import Design
from .options import RetrainOptions

FEWEST_HELD_OUT = 10
MOST_CELLS = 1_000


@dataclass(frozen=True, eq=False)
class Problem:
    """Arrays follow `inputs`. A group's code is -1 where it is unknown or too small; such rows still train."""

    attribute: str
    groups: Categories
    reference: int | None
    label: np.ndarray
    classes: tuple[str, ...]
    positive: int | None
    inputs: Inputs
    encoder: Encoder | None
    twins: Twins | None
    twin_group: np.ndarray | None
    splits: dict[int, Split]
    settings: RetrainOptions
    size: float

    @cached_property
    def design(self) -> Design:
        """As in a group audit, each row is a draw of its own."""
        return replace(self.inputs.design, unit=None)

    @property
    def first(self) -> Split:
        """The split of the first seed, whose models are the ones to choose from."""
        return self.splits[self.settings.seed]


def problem_of(
    table: Table, rows: Rows, settings: RetrainOptions, seeds: int, progress: Progress, notices: list[str]
) -> Problem:
    """With several protected columns, the groups are their intersection."""
    assert rows.label is not None
    attribute, groups = list(rows.attributes.items())[-1]
    limits.check(len(groups.names) * len(rows.classes), MOST_CELLS, "groups times classes to retrain", "Merge groups.")
    usable = usable_rows(table, rows, settings, [])
    usable = usable[rows.label[usable] >= 0]
    if len(usable) < len(rows):
        notices.append(f"Retraining leaves out {counted(len(rows) - len(usable))} with a blank label, text or split.")
    label, groups = rows.label[usable], Categories(groups.codes[usable], groups.names)
    if len(np.unique(label)) < 2:
        raise InputError(f"Retraining takes rows of two or more classes, and '{settings.label}' has fewer. Add some.")
    twins, encoder = read_twins(table, rows, usable, settings, notices), encoder_of(settings)
    inputs = read_inputs(table, rows, usable, settings, encoder, twins.texts if twins else None, progress, notices)

    given = None if inputs.design.split is None else given_split(inputs.design.split, inputs.design.units, notices)
    strata = (groups.codes + 1) * len(rows.classes) + label
    splits = {
        seed: _split(given, inputs.design.units, strata, seed) for seed in range(settings.seed, settings.seed + seeds)
    }
    if unseen := np.setdiff1d(label, label[splits[settings.seed].train]).tolist():
        names = listing(rows.classes[class_] for class_ in unseen)
        notices.append(f"No training row has the class {names}, so the retrained models never predict it.")
    measured = _measurable(attribute, groups, list(splits.values()), notices)
    reference = measured.find(groups.names[rows.references[attribute]]) if attribute in rows.references else None
    edited = (
        pd.Index(measured.names, dtype=object).get_indexer(twins.groups_in(attribute, rows, usable)) if twins else None
    )
    return Problem(
        attribute,
        measured,
        reference,
        label,
        rows.classes,
        rows.positive,
        inputs,
        encoder,
        twins,
        edited,
        splits,
        settings,
        rows.size,
    )


def encoder_of(settings: RetrainOptions) -> Encoder | None:
    """The user's own classifier lends its encoder, and gets a new head."""
    if not settings.text:
        return None
    if isinstance(settings.model, str):
        return Encoder(checkpoint(settings.model))
    return Encoder(checkpoint(settings.encoder), settings.pooling)


def _split(given: Split | None, family: np.ndarray, strata: np.ndarray, seed: int) -> Split:
    """65/15/20, or the user's own split; where that has no validation rows, a fifth of its training rows serve."""
    rng = np.random.default_rng(seed)
    if given is None:
        # Neighbours in the deal go to different parts, so that a small stratum is shared out too.
        part = dealt(family, strata, 20, rng) * 7 % 20
        return Split(*map(np.flatnonzero, (part < 13, (part >= 13) & (part < 16), part >= 16)))
    if len(given.validation):
        return given
    held = dealt(family[given.train], strata[given.train], 5, rng) == 4
    return replace(given, train=given.train[~held], validation=given.train[held])


def _measurable(attribute: str, groups: Categories, splits: list[Split], notices: list[str]) -> Categories:
    parts = [part for split in splits for part in (split.train, split.validation, split.report)]
    enough = np.min([replace(groups, codes=groups.codes[part]).sizes for part in parts], axis=0) >= FEWEST_HELD_OUT
    need = f"{FEWEST_HELD_OUT} rows in each of training, validation and test (about 70 in all)"
    if enough.sum() < 2:
        raise InputError(f"Retraining needs two groups of '{attribute}' with {need}. Add rows, or merge groups.")
    names = np.array(groups.names, dtype=object)
    if not enough.all():
        notices.append(
            f"Retraining neither closes nor measures the gaps of {listing(names[~enough], 20)} "
            f"({counted(int(groups.sizes[~enough].sum()))}): a group needs {need}."
        )
    return groups.renamed(groups.names, list(names[enough]))

"""What a sweep is trained and judged on: the rows, their groups, and a split for each seed.

Weights enter the loss, the penalty and every figure. Frequency weights do not narrow an interval here, since a row goes
whole to one part of the split. The rows are the audit's, so one with a blank prediction or score takes no part.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...data import limits
from ...data.rows import Rows
from ...data.table import Table
from ...data.values import Categories
from ...errors import InputError, Notice, counted, listing
from ...models.encoder import Encoder
from ...models.inputs import Inputs, read_inputs, usable_rows
from ...models.model import encoder_of
from ...models.splits import FOLDS, Split, assign_folds, given_split
from ...models.twins import Twins, read_twins
from ...progress import Progress
from ...stats.design import Design
from .baseline import Baseline
from .options import RetrainOptions
from .proxy_screen import strong_proxies

FEWEST_HELD_OUT = 10
MOST_CELLS = 1_000
_MAX_CV_ROWS = 12_000
_MAX_TWO_FOLD_ROWS = 100_000  # A correction is so quick that up to this many rows are cross-validated in halves.


@dataclass(frozen=True, eq=False)
class Problem:
    """Arrays follow `inputs`. A group's code is -1 where it is unknown or too small; such rows still train.

    Only a correction has rows whose label is -1. `inputs` has what a fix may read, and `features` all of the model's.
    `is_barred` means that every input is a strong proxy, so no model is offered. On a small table, `folds`
    cross-validate `pool`, the first seed's training and validation rows.
    """

    attribute: str
    groups: Categories
    reference: int | None
    attributes: dict[str, Categories]
    label: np.ndarray
    classes: tuple[str, ...]
    positive: int | None
    baseline: Baseline | None
    inputs: Inputs
    is_barred: bool
    features: pd.DataFrame | None
    strong_proxies: pd.DataFrame
    encoder: Encoder | None
    twins: Twins | None
    twin_group: np.ndarray | None
    splits: dict[int, Split]
    folds: dict[int, Split]
    settings: RetrainOptions
    size: float

    @cached_property
    def design(self) -> Design:
        """As in a group audit, rows are independent unless the user names units."""
        return self.inputs.design if self.settings.unit else replace(self.inputs.design, unit=None)

    @property
    def first(self) -> Split:
        """The split of the first seed, whose models are the ones to choose from."""
        return self.splits[self.settings.seed]

    @cached_property
    def pool(self) -> np.ndarray:
        return np.union1d(self.first.train, self.first.validation)

    @property
    def labelled(self) -> bool:
        return bool(self.settings.label)

    @property
    def target(self) -> np.ndarray:
        """What a decision should be: the label or, with none, what the user's model decided."""
        return self.baseline.decided if self.baseline and not self.labelled else self.label

    @property
    def costs(self) -> np.ndarray | None:
        """The cost of an error, by true class."""
        costs = self.settings.error_costs
        return np.array(costs[:: 1 if self.positive else -1]) if costs else None

    @property
    def read(self) -> list[str]:
        """The features that a fix reads."""
        return [] if self.inputs.features is None else list(self.inputs.features)

    def without_group(self) -> list[str]:
        """The features that a fix reads, but for the protected columns."""
        if not (others := [name for name in self.read if name not in self.settings.protected_columns]):
            raise InputError("The protected column is the only feature, so no model can be trained without it.")
        return others


def problem_of(
    table: Table,
    rows: Rows,
    settings: RetrainOptions,
    seeds: int,
    progress: Progress,
    notices: list[str],
    baseline: Baseline | None = None,
) -> Problem:
    """Read the inputs, split the rows and screen for proxies. The groups are those of `fix_only`, or of all columns."""
    fixed = [name for name in settings.protected if name not in settings.watched]
    attribute = fixed[0] if settings.fix_only else list(rows.attributes)[-1]
    groups = rows.attributes[attribute]
    limits.check(len(groups.names) * len(rows.classes), MOST_CELLS, "groups times classes to retrain", "Merge groups.")
    if (settings.error_costs or settings.keep_rate) and len(rows.classes) != 2:
        raise InputError("Costs and a kept selection rate are for two classes. Leave them out, or merge classes.")
    label = np.full(len(rows), -1) if rows.label is None else rows.label
    usable = _usable(table, rows, label, baseline, settings, notices)
    attributes = {name: Categories(groups.codes[usable], groups.names) for name, groups in rows.attributes.items()}
    label, groups = label[usable], attributes[attribute]
    twins, encoder = read_twins(table, rows, usable, settings, notices), encoder_of(settings)
    inputs = read_inputs(table, rows, usable, settings, encoder, twins.texts if twins else None, progress, notices)

    given = None if inputs.design.split is None else given_split(inputs.design.split, inputs.design.units, notices)
    strata, units = (groups.codes + 1) * (len(rows.classes) + 1) + label + 1, inputs.design.units
    splits = {seed: _split(given, units, strata, seed) for seed in range(settings.seed, settings.seed + seeds)}
    first = splits[settings.seed]
    if settings.label and any(len(part) and label[part].max() < 0 for part in vars(first).values()):
        raise InputError(f"Training, validation and test rows each need some with a label in '{settings.label}'.")
    if not settings.correct and (unseen := np.setdiff1d(label, label[first.train]).tolist()):
        names = listing(rows.classes[class_] for class_ in unseen)
        notices.append(f"No training row has the class {names}, so the retrained models never predict it.")
    measured = _measurable(attribute, groups, list(splits.values()), notices)
    reference = measured.find(groups.names[rows.references[attribute]]) if attribute in rows.references else None
    twin_group = (
        pd.Index(measured.names, dtype=object).get_indexer(twins.groups_in(attribute, rows, usable)) if twins else None
    )
    pool = np.union1d(first.train, first.validation)
    proxies = strong_proxies(inputs, attributes, pool, settings)
    allowed, is_barred = _allowed(inputs, proxies, settings, notices)
    return Problem(
        attribute=attribute,
        groups=measured,
        reference=reference,
        attributes=attributes,
        label=label,
        classes=rows.classes,
        positive=rows.positive,
        baseline=baseline and baseline[usable],
        inputs=allowed,
        is_barred=is_barred,
        features=inputs.features,
        strong_proxies=proxies,
        encoder=encoder,
        twins=twins,
        twin_group=twin_group,
        splits=splits,
        folds={} if given and len(given.validation) else _folds(pool, units, strata, settings),
        settings=settings,
        size=rows.size,
    )


def _usable(
    table: Table, rows: Rows, label: np.ndarray, baseline: Baseline | None, settings: RetrainOptions, notices: list[str]
) -> np.ndarray:
    usable = usable_rows(table, rows, settings, [])
    usable = usable if settings.correct else usable[label[usable] >= 0]
    usable = usable[baseline.decided[usable] >= 0] if baseline else usable
    if len(usable) < len(rows):
        doing, blank = ("The correction", "text") if settings.correct else ("Retraining", "label, text")
        unanswered = ", or no answer from your model" if baseline and baseline.decided.min() < 0 else ""
        notices.append(
            f"{doing} leaves out {counted(len(rows) - len(usable))} with a blank {blank} or split{unanswered}."
        )
    if settings.label and len(np.setdiff1d(label[usable], -1)) < 2:
        raise InputError(f"A fix takes rows of two or more classes, and '{settings.label}' has fewer. Add some.")
    return usable


def _allowed(
    inputs: Inputs, proxies: pd.DataFrame, settings: RetrainOptions, notices: list[str]
) -> tuple[Inputs, bool]:
    """The inputs that a fix may read, and whether they are all strong proxies, so that no model may be offered.

    A correction never reads a protected column. Retraining reads one that is listed, and then its proxies too.
    """
    if inputs.features is None:
        return inputs, False
    listed = [name for name in settings.protected_columns if name in inputs.features]
    features = inputs.features.drop(columns=listed if settings.correct else [])
    if not len(features.columns):
        raise InputError("A correction reads no protected column, and there is no other feature. Add some.")
    read = [name for name in settings.protected if set(settings.columns_of(name)) & set(listed)]
    barred = proxies if settings.correct else proxies[~proxies.attribute.isin(read)]
    withheld = [] if settings.allow_proxies else list(barred.feature.unique())
    named = f"{listing(withheld)} all but name{'s' if len(withheld) == 1 else ''} the group"
    if is_barred := len(withheld) == features.shape[1]:
        text = f"{named}, and there is no other feature. The models are shown, and none is offered unless you allow it."
        notices.append(Notice(text, "allow_proxies"))
    elif withheld:
        notices.append(Notice(f"{named}, so no fix reads that. Allow it to see both results.", "allow_proxies"))
    return replace(inputs, features=features if is_barred else features.drop(columns=withheld)), is_barred


def _folds(pool: np.ndarray, units: np.ndarray, strata: np.ndarray, settings: RetrainOptions) -> dict[int, Split]:
    if settings.preset or settings.fine_tune or len(units) > (_MAX_TWO_FOLD_ROWS if settings.correct else _MAX_CV_ROWS):
        return {}
    count = FOLDS if len(units) <= _MAX_CV_ROWS else 2
    part = assign_folds(units[pool], strata[pool], count, np.random.default_rng([settings.seed, 2]))
    folds = (Split(pool[part != fold], pool[part == fold], pool[:0]) for fold in range(count))
    return dict(enumerate(folds, settings.seed))


def _split(given: Split | None, units: np.ndarray, strata: np.ndarray, seed: int) -> Split:
    """65/15/20, or the user's own split; where that has no validation rows, a fifth of its training rows serve."""
    rng = np.random.default_rng(seed)
    if given is None:
        # Times 7 sends consecutive folds to different parts, so that a small stratum is divided too.
        part = assign_folds(units, strata, 20, rng) * 7 % 20
        return Split(*map(np.flatnonzero, (part < 13, (part >= 13) & (part < 16), part >= 16)))
    if len(given.validation):
        return given
    held_out = assign_folds(units[given.train], strata[given.train], 5, rng) == 4
    return replace(given, train=given.train[~held_out], validation=given.train[held_out])


def _measurable(attribute: str, groups: Categories, splits: list[Split], notices: list[str]) -> Categories:
    parts = [part for split in splits for part in (split.train, split.validation, split.report)]
    enough = np.min([replace(groups, codes=groups.codes[part]).sizes for part in parts], axis=0) >= FEWEST_HELD_OUT
    need = f"{FEWEST_HELD_OUT} rows in each of training, validation and test (about 70 in all)"
    if enough.sum() < 2:
        raise InputError(f"A fix needs two groups of '{attribute}' with {need}. Add rows, or merge groups.")
    names = np.array(groups.names, dtype=object)
    if not enough.all():
        notices.append(
            f"The sweep neither closes nor measures the gaps of {listing(names[~enough], 20)} "
            f"({counted(int(groups.sizes[~enough].sum()))}): a group needs {need}."
        )
    return groups.renamed(groups.names, list(names[enough]))

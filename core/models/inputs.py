"""The model's input for each row that has one: encoded text, typed features or the user's own vectors."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..data.rows import Rows
from ..data.table import Table
from ..data.units import can_split_by_unit
from ..data.values import texts
from ..data.vectors import as_given, read_vectors, rowwise
from ..errors import counted
from ..progress import Progress
from ..stats.design import Design
from .encoder import Encoder
from .features import FeatureCode, typed_columns
from .options import ModelOptions
from .row_order import row_order
from .splits import MIN_COPY_DIMENSIONS, families, joined_units

_MIN_FAMILIES = 50


@dataclass(frozen=True, eq=False)
class Inputs:
    """`rows` are positions in `Rows` and `cells` positions in the table, shuffled; every other array follows them.

    There are `vectors` (with `texts`, if they came from text) or else `features`. The units of `design` are the
    user's, joined by any copies. `person` is as in `Rows`.
    """

    rows: np.ndarray
    cells: np.ndarray
    design: Design
    vectors: np.ndarray | None = None
    texts: np.ndarray | None = None
    features: pd.DataFrame | None = None
    person: np.ndarray | None = None

    def matrix(self, train: np.ndarray) -> tuple[np.ndarray, FeatureCode | None]:
        """The representation of every row. Features are standardised by the training rows alone."""
        if self.features is None:
            assert self.vectors is not None
            return self.vectors, None
        person = None if self.person is None else self.person[train]
        code = FeatureCode.fit(self.features.iloc[train], weight=self.design.weight[train], person=person)
        return code.encode(self.features), code


def usable_rows(table: Table, rows: Rows, settings: ModelOptions, notices: list[str]) -> np.ndarray:
    """The positions in `rows` of those that have an input and a place in the split, in the order of `row_order`."""
    usable = np.ones(len(rows), dtype=bool)
    if settings.text:
        usable &= texts(table.column(settings.text))[rows.kept] != ""
    if rows.design.split is not None:
        usable &= rows.design.split >= 0
    if not usable.all():
        notices.append(
            f"The counterfactual analyses leave out {counted(int((~usable).sum()))} with a blank text or split."
        )
    order = row_order(table, rows, settings)
    return np.asarray(order[usable[order]])


def read_inputs(
    table: Table,
    rows: Rows,
    usable: np.ndarray,
    settings: ModelOptions,
    encoder: Encoder | None,
    twins: np.ndarray | None,
    progress: Progress,
    notices: list[str],
) -> Inputs:
    cells, design = np.flatnonzero(rows.kept)[usable], rows.design[usable].for_fitting()
    if design.widen_only and not can_split_by_unit(
        design.units, [part.codes[usable] for part in rows.attributes.values()]
    ):
        design = replace(design, unit=None)
        notices.append(
            f"There are too few values of '{settings.unit}' to split by, so the models that are fitted here take the "
            "rows as independent. Their figures are surer than they should be."
        )
    if design.unit is not None:  # Numbered by their first rows, and not by their ids.
        design = replace(design, unit=pd.factorize(design.unit, sort=table.draws_by_position)[0])
    if settings.frequency_weights:
        notices.append(
            "A row goes whole to one side of a split. So in fitting a model, and in the counterfactuals, proxies and "
            "retraining, it has its weight but counts as one draw, and those intervals are cautious."
        )
    if settings.features:
        # Different people often have the same features, so equal rows are not copies.
        features = typed_columns(table, settings.features, settings).iloc[cells].reset_index(drop=True)
        if blanks := int(features.isna().any(axis=1).sum()):
            notices.append(f"A feature is blank in {counted(blanks)}. They are kept, and the blank is marked as such.")
        return Inputs(usable, cells, design, features=features, person=design.unit if rows.by_person else None)

    row_texts = None
    if encoder is None:
        vectors = read_vectors(settings.vectors, *as_given(table, cells))
        family = np.arange(len(usable))
        if vectors.shape[1] >= MIN_COPY_DIMENSIONS:
            hashes = rowwise(lambda chunk: np.array([hash(row.tobytes()) for row in vectors[chunk]]), family, vectors)
            family = pd.factorize(hashes)[0]
    else:
        row_texts = texts(table.column(str(settings.text)))[cells]
        vectors = encoder.read_rows(table, str(settings.text), cells, progress, notices)
        family = families(row_texts, twins)
    sizes = np.bincount(family)
    if sizes.max() > 1 and (len(sizes) < _MIN_FAMILIES or sizes.max() > len(family) / 2):
        notices.append(
            "There are too few distinct inputs to keep copies on one side of the split. Held-out rows repeat training "
            "rows, so the figures describe these inputs only."
        )
        return Inputs(usable, cells, design, vectors, row_texts)
    return Inputs(usable, cells, replace(design, unit=_with_copies(design.unit, family, notices)), vectors, row_texts)


def _with_copies(units: np.ndarray | None, family: np.ndarray, notices: list[str]) -> np.ndarray:
    """Units merged wherever they share a copy of an input, unless that makes one unit too large."""
    joined = joined_units(family, units)
    if units is None or np.bincount(joined).max() <= max(len(joined) / 10, np.bincount(units).max()):
        return joined
    notices.append("Copies of an input link too many units. Units stay on one side of the split, and copies may not.")
    return units

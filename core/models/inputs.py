"""The model's input for each row that has one: encoded text, typed features or the user's own vectors."""

from dataclasses import dataclass
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ..data import disk, limits
from ..data.rows import Rows
from ..data.table import Table
from ..data.values import texts
from ..errors import InputError, counted
from ..progress import Progress
from .encoder import Encoder
from .features import FeatureCode, typed_columns
from .options import ModelOptions
from .splits import WIDE, families

_FEWEST_FAMILIES = 50


@dataclass(frozen=True, eq=False)
class Inputs:
    """`rows` are positions in `Rows` and `cells` positions in the table; every other array follows them.

    There are `vectors` (with `texts`, if they came from text) or else `features`.
    """

    rows: np.ndarray
    cells: np.ndarray
    family: np.ndarray
    vectors: np.ndarray | None = None
    texts: np.ndarray | None = None
    features: pd.DataFrame | None = None

    def matrix(self, train: np.ndarray) -> tuple[np.ndarray, FeatureCode | None]:
        """The representation of every row. Features are standardised by the training rows alone."""
        if self.features is None:
            assert self.vectors is not None
            return self.vectors, None
        code = FeatureCode.fit(self.features.iloc[train])
        return code.encode(self.features), code


def usable_rows(table: Table, rows: Rows, settings: ModelOptions, notices: list[str]) -> np.ndarray:
    """The positions in `rows` of those that have an input and a place in the split."""
    usable = np.ones(len(rows), dtype=bool)
    if settings.text:
        usable &= texts(table.column(settings.text))[rows.kept] != ""
    if rows.split is not None:
        usable &= rows.split >= 0
    if not usable.all():
        notices.append(
            f"The counterfactual analyses leave out {counted(int((~usable).sum()))} with a blank text or split."
        )
    return np.flatnonzero(usable)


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
    cells, alone = np.flatnonzero(rows.kept)[usable], np.arange(len(usable))
    if settings.features:
        # Different people often have the same features, so equal rows are not copies.
        features = typed_columns(table, settings.features, settings).iloc[cells].reset_index(drop=True)
        if blanks := int(features.isna().any(axis=1).sum()):
            notices.append(f"A feature is blank in {counted(blanks)}. They are kept, and the blank is marked as such.")
        return Inputs(usable, cells, alone, features=features)

    written = None
    if encoder is None:
        vectors = own_vectors(settings.vectors, len(table.frame), cells)
        wide = vectors.shape[1] >= WIDE
        hashes = (hash(vector.tobytes()) for block in disk.rows_of(vectors, alone) for vector in block)
        family = pd.factorize(np.fromiter(hashes, np.int64))[0] if wide else alone
    else:
        written = texts(table.column(str(settings.text)))[cells]
        vectors, truncated = encoder.encode(written, progress, shared=True)
        family = families(written, twins)
        if truncated.any():
            notices.append(
                f"The encoder read only the start of {counted(int(truncated.sum()), 'text')}, being too long."
            )
    sizes = np.bincount(family)
    if sizes.max() > 1 and (len(sizes) < _FEWEST_FAMILIES or sizes.max() > len(family) / 2):
        notices.append(
            "There are too few distinct inputs to keep copies on one side of the split. Held-out rows repeat training "
            "rows, so the figures describe these inputs only."
        )
        family = alone
    return Inputs(usable, cells, family, vectors, written)


def own_vectors(source: object, rows: int, cells: np.ndarray) -> np.ndarray:
    try:
        vectors = disk.opened(source) if isinstance(source, str) else np.asarray(source)
    except OSError as error:
        raise InputError(f"The vectors in {source} cannot be opened: {error.strerror}. Check the path.") from None
    except (ValueError, EOFError, BadZipFile):
        raise InputError("The vectors are not a plain array of numbers. Save them with numpy.save.") from None
    if not isinstance(vectors, np.ndarray) or vectors.ndim != 2 or not vectors.size or vectors.dtype.kind not in "fiub":
        raise InputError("The vectors must be one array of numbers with two dimensions. Save them with numpy.save.")
    if len(vectors) != rows:
        raise InputError(f"There are {len(vectors):,} vectors for {counted(rows)}. Give one for each row, in order.")
    limits.check(vectors.shape[1], limits.DIMENSIONS, "dimensions", "Reduce the vectors first, as by PCA.")
    own = disk.Spool()  # A copy, since the user may write over the file while the audit is still in use.
    for block in disk.rows_of(vectors, cells):
        if not (finite := np.isfinite(block).all(1)).all():
            raise InputError(
                f"The vector at index {cells[own.rows + finite.argmin()]} has a NaN or an infinity. Correct it."
            )
        own.append(np.asarray(block, dtype=np.result_type(block.dtype, np.float32)))
    return own.array()

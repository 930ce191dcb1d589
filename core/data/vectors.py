"""Matrices that may be larger than memory: the user's own, and work on their rows, block by block."""

from collections.abc import Callable
from zipfile import BadZipFile

import numpy as np

from ..errors import InputError, counted
from ..stats.design import Design
from ..stats.moments import Moments, group_moments
from . import cluster, disk, limits
from .table import Table

_ROWS_IN_A_TASK = 8_192


def rowwise(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """`function(rows)`, for a function that reads those rows of `x` and treats each by itself."""
    return disk.Spool(function(rows[span]) for span in disk.spans(len(rows), x.shape[1])).array()


def row_mean(
    function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, x: np.ndarray, design: Design
) -> np.ndarray:
    """The weighted mean of what `rowwise` would give. `design` follows `x`."""
    parts = (rows[span] for span in disk.spans(len(rows), x.shape[1]))
    return np.asarray(sum(design.weight[part] @ function(part) for part in parts) / design.weight[rows].sum())


def moments_of(members: list[np.ndarray], x: np.ndarray, covariates: np.ndarray, design: Design) -> list[Moments]:
    """The moments of x and the covariates over each set of rows. An open cluster does the work."""
    tasks = [
        (n, rows)
        for n, subset in enumerate(members)
        for rows in np.array_split(subset, len(subset) // _ROWS_IN_A_TASK + 1)
    ]
    parts = cluster.spread(_joint_moments, ((x[rows], covariates[rows], design[rows].weights) for _, rows in tasks))
    totals: dict[int, Moments] = {}
    for (number, _), part in zip(tasks, parts, strict=True):
        totals[number] = totals[number] + part if number in totals else part
        disk.release()
    return list(totals.values())


def _joint_moments(x: np.ndarray, covariates: np.ndarray, weight: np.ndarray | None) -> Moments:
    return group_moments(x, covariates, np.zeros(len(x), dtype=int), 1, weight=weight)[0]


def _opened(source: object, rows: int) -> np.ndarray:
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
    return vectors


def as_given(table: Table, cells: np.ndarray) -> tuple[int, np.ndarray]:
    """How many rows there were before any was excluded, and the positions of `cells` among those."""
    if table.sources is None:
        return len(table.frame), cells
    return len(table.sources), np.flatnonzero(table.sources)[cells]


def vector_digests(source: object, rows: int, cells: np.ndarray) -> np.ndarray:
    """A 64-bit digest of the vector at each of `cells`: a multiplicative hash of its bits in single precision."""
    vectors = _opened(source, rows)
    factors = np.random.default_rng(0).integers(2**64, size=vectors.shape[1], dtype=np.uint64)
    with np.errstate(over="ignore"):
        return rowwise(lambda part: vectors[part].astype(np.float32).view(np.uint32) @ factors, cells, vectors)


def read_vectors(source: object, rows: int, cells: np.ndarray) -> np.ndarray:
    vectors = _opened(source, rows)
    copy = disk.Spool()  # A copy, since the user may write over the file while the audit is still in use.
    for block in disk.rows_of(vectors, cells):
        if not (finite := np.isfinite(block).all(1)).all():
            raise InputError(
                f"The vector at index {cells[copy.rows + finite.argmin()]} has a NaN or an infinity. Correct it."
            )
        copy.append(np.asarray(block, dtype=np.result_type(block.dtype, np.float32)))
    return copy.array()

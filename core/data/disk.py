"""Long arrays live in temporary files and are worked through block by block, so memory does not grow with rows.

They are ordinary NumPy arrays over a memory map. A short one is one block, in memory.
"""

import math
import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import numpy as np

from ..errors import InputError

BLOCK_BYTES = 2**21
HELD_BYTES = 2**22
MATRIX_HELD_BYTES = 2**27

_maps: weakref.WeakValueDictionary[int, mmap.mmap] = weakref.WeakValueDictionary()


class Spool:
    """An array that is built by appending. Its file has no name, and goes when the array does."""

    def __init__(self, parts: Iterable[np.ndarray] = ()) -> None:
        self.rows = self._bytes = 0
        self._held: list[np.ndarray] = []
        self._file: IO[bytes] | None = None
        for part in parts:
            self.append(part)

    def append(self, part: np.ndarray) -> None:
        """Every part has the type, and the shape past the first axis, of the first."""
        self._held.append(part)
        self.rows, self._bytes = self.rows + len(part), self._bytes + part.nbytes
        if self._bytes <= (HELD_BYTES if part.ndim == 1 else MATRIX_HELD_BYTES):
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._file.writelines(np.ascontiguousarray(array).data for array in self._held if array.size)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"A table this large is worked on in the temporary folder, which cannot be written: {error.strerror}. "
                "Free some disk space, or set TMPDIR to another folder."
            ) from None
        self._held = [part[:0].copy()]

    def array(self) -> np.ndarray:
        if self._file is None:
            return self._held[0] if len(self._held) == 1 else np.concatenate(self._held or [np.empty(0)])
        like, memory = self._held[0], mmap.mmap(self._file.fileno(), 0)
        _maps[id(memory)] = memory
        return np.frombuffer(memory, like.dtype).reshape(self.rows, *like.shape[1:])

    def __reduce__(self) -> tuple[Any, ...]:
        return Spool, ([self.array()] if self._held else [],)


def opened(path: str) -> Any:
    """The content of a .npy file, which stays on disk."""
    content = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(memory := getattr(content, "base", None), mmap.mmap):
        _maps[id(memory)] = memory
    return content


def release() -> None:
    """Hand the pages that have been read back to the system. It brings them in again when they are next read."""
    if hasattr(mmap, "MADV_DONTNEED"):
        for reference in _maps.valuerefs():
            if (memory := reference()) is not None:
                memory.madvise(mmap.MADV_DONTNEED)


def spans(rows: int, width: int = 1) -> Iterator[slice]:
    """Slices that cover so many rows of `width` numbers. There is always one, though it may be empty."""
    step = max(BLOCK_BYTES // (8 * max(width, 1)), 1)
    for start in range(0, max(rows, 1), step):
        yield slice(start, min(start + step, rows))
        if rows > step:
            release()


def blocks(*arrays: Any) -> Iterator[tuple[Any, ...]]:
    """The same rows of each array. Any but the first may be None."""
    for span in spans(len(arrays[0])):
        yield tuple(None if array is None else array[span] for array in arrays)


def mapped(function: Callable[..., np.ndarray], *arrays: Any) -> np.ndarray:
    """`function(*arrays)`, for a function that treats each row by itself."""
    return Spool(function(*block) for block in blocks(*arrays)).array()


def summed(function: Callable[..., Any], *arrays: Any) -> Any:
    """`function(*arrays)`, for a function whose results add up over rows."""
    parts = (function(*block) for block in blocks(*arrays))
    return sum(parts, next(parts))


def chosen(values: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return values if mask.all() else mapped(lambda part, keep: part[keep], values, mask)


def rows_of(matrix: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """`matrix[rows]`, block by block."""
    return (matrix[rows[span]] for span in spans(len(rows), math.prod(matrix.shape[1:])))


def taken(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return Spool(rows_of(matrix, rows)).array()


def running(values: np.ndarray) -> np.ndarray:
    """The cumulative sum."""
    sums, offset = Spool(), 0.0
    for (part,) in blocks(values):
        sums.append(cumulative := offset + np.cumsum(part))
        offset = cumulative[-1] if len(cumulative) else offset
    return sums.array()

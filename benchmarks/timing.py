"""What the benchmarks share."""

import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import pandas as pd

Result = TypeVar("Answer")
COMPAS = str(files("evenhand.assets") / "compas.csv")


@dataclass(frozen=True)
class Race:
    """Seconds for the same work. `agreement` says how closely the two answers matched."""

    work: str
    peer: str
    ours: float
    theirs: float
    agreement: str

    def __str__(self) -> str:
        cells = self.work, self.peer, f"{self.ours:.3g} s", f"{self.theirs:.3g} s", f"{self.theirs / self.ours:.2f}"
        return f"| {' | '.join(cells)} | {self.agreement} |"


def scaled(size: int, scale: float, minimum: int = 1) -> int:
    """`size` times `scale`, but not under `minimum`, the least at which the work still makes sense."""
    return max(round(size * scale), minimum)


def training_options(scale: float) -> dict[str, Any]:
    """Keywords for `retrain` and `correct`: none at full scale, and below it a short run of a single λ and seed."""
    return {"lambdas": [3], "seeds": 1, "epochs": 5} if scale < 1 else {}


def timed(work: Callable[[], Result], repeats: int = 3) -> tuple[float, Result]:
    """The seconds of the fastest of `repeats` calls, and the last call's result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        answer = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), answer


def within(difference: float, limit: float, what: str) -> str:
    """The text for `Race.agreement`. Raises SystemExit if `difference` is over `limit` or is NaN."""
    if not difference <= limit:
        raise SystemExit(f"The answers disagree: {what} by {difference:.2g}, where {limit:g} is allowed.")
    return f"{what} within {difference:.1g}"


class MissingData(SystemExit):
    """A public data set is not on this machine."""


def public(name: str) -> Path:
    path = Path(os.environ.get("EVENHAND_DATA", "")) / name
    if not path.is_file():
        raise MissingData(f"This benchmark needs {name} in the folder that EVENHAND_DATA names.")
    return path


def print_tables(tables: Iterable[pd.DataFrame]) -> None:
    for table in tables:
        print(table.round(3).to_string(index=False), end="\n\n", flush=True)


@contextmanager
def empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, EVENHAND_CACHE=folder):
        yield

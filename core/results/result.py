"""What every analysis returns."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from .findings import Finding

Files = Callable[[], dict[str, bytes]]
"""Gives the files of an exported model, by name."""


@dataclass(frozen=True, eq=False)
class Result:
    """Tidy tables by name, whatever the user must be told about them, and any models to take away, by number.

    `bulky` models stay out of a saved audit. `lacking` says why the analysis turned out to have nothing to give. The
    audit fills in the name of the `analysis`, the `options` that it ran with, and the `findings` in its tables.
    `aliases` has a name to share in place of each group's that is a row's own value.
    """

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    models: Mapping[int, Files] = field(default_factory=dict)
    bulky: Collection[int] = ()
    lacking: str | None = None
    analysis: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)


def gathered(parts: Iterable[Mapping[str, pd.DataFrame]], notices: Iterable[str] = ()) -> Result:
    """One result from several sets of tables; tables of the same name are stacked."""
    frames = defaultdict(list)
    for part in parts:
        for name, frame in part.items():
            frames[name].append(frame)
    return Result({name: appended(pieces) for name, pieces in frames.items()}, tuple(notices))


def appended(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    return frames[0].reset_index(drop=True) if len(frames) == 1 else pd.concat(frames, ignore_index=True)


def stacked(parts: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """One table from blocks of equal columns, where the columns of a block are broadcast against each other."""
    blocks = [(part, np.broadcast_shapes(*set(map(np.shape, part.values())))) for part in parts]
    columns = {name: [np.full(shape, part[name]).ravel() for part, shape in blocks] for name in parts[0]}
    return pd.DataFrame({name: np.concatenate(pieces) for name, pieces in columns.items()})


def select(frame: pd.DataFrame, **values: object) -> pd.DataFrame:
    """The rows with these values; `class_` stands for the column `class`."""
    return frame[np.logical_and.reduce([frame[name.removesuffix("_")] == value for name, value in values.items()])]

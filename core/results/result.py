"""What every analysis returns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import pandas as pd

Files = Callable[[], dict[str, bytes]]
"""Gives the files of an exported model, by name."""


@dataclass(frozen=True, eq=False)
class Result:
    """Tidy tables by name, whatever the user must be told about them, and any models to take away, by number."""

    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notices: tuple[str, ...] = ()
    models: Mapping[int, Files] = field(default_factory=dict)


def gathered(parts: Iterable[Mapping[str, pd.DataFrame]], notices: Iterable[str] = ()) -> Result:
    """One result from several sets of tables; tables of the same name are stacked."""
    frames = defaultdict(list)
    for part in parts:
        for name, frame in part.items():
            frames[name].append(frame)
    tables = {
        name: pd.concat([frame for frame in pieces if len(frame)] or pieces[:1], ignore_index=True)
        for name, pieces in frames.items()
    }
    return Result(tables, tuple(notices))

"""What every kind of outside model has in common."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ...data.values import fold
from ...errors import InputError, listing
from .replies import Reply


class Refused(InputError):
    """The model turned down some inputs, and may accept others. The message may quote them. `status` is HTTP's."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, eq=False)
class Backend:
    """`call` scores up to `batch` rows of the user's columns, in up to `concurrency` threads, until `stop` is called.

    `classes` and `columns` are there if the model declares them, and `levels` has the categories that it knows.
    `identity` changes with whatever can be seen of the model. The answers of one that `resumes` are written down as
    they come. A `remote` one is always called from threads, so that its waits can be cancelled.
    """

    description: str
    identity: str
    call: Callable[[pd.DataFrame], Reply]
    batch: int = 8_192
    concurrency: int = 1
    classes: tuple[str, ...] | None = None
    columns: tuple[str, ...] = ()
    levels: frozenset[str] = frozenset()
    resumes: bool = False
    remote: bool = False
    stop: Callable[[], None] = lambda: None
    roles: Mapping[str, Any] = field(default_factory=dict)
    """The settings that an exported model supplies for its own audit."""
    remarks: Callable[[pd.DataFrame], list[str]] | None = None
    """What an exported model has to say of the table's own inputs, as it would in `predict`."""


def by_name(rows: pd.DataFrame, names: Sequence[str], key: Callable[[object], str] = fold) -> pd.DataFrame:
    """The columns that a model declares, in its order and under its names."""
    ours = {key(name): name for name in rows}
    if missing := [name for name in names if name not in rows and key(name) not in ours]:
        raise InputError(f"The scorer reads {listing(missing, 20)} too. Add that to the features (--features).")
    return rows[[name if name in rows else ours[key(name)] for name in names]].set_axis(list(names), axis=1)


def gist(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".rstrip(".: ")

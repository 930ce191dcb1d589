"""What every kind of outside model has in common."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from ...data.table import matching
from ...errors import InputError, counted, listing
from ...progress import Cancelled
from ..retrained import RetrainedModel
from .replies import Reply
from .schema import ColumnType, Spelling


class Refused(InputError):
    """The model turned down some inputs, and may accept others. The message may quote them. `status` is HTTP's."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, eq=False)
class Backend:
    """`call` scores up to `batch` rows of the user's columns, in up to `concurrency` threads, until `stop` is called.

    `classes` and `columns` are there if the model declares them. `identity` changes with whatever can be seen of the
    model. The answers of one that `resumes` are written down as they come. A `remote` one is always called from
    threads, so that its waits can be cancelled.
    """

    description: str
    identity: str
    call: Callable[[pd.DataFrame], Reply]
    batch: int = 8_192
    concurrency: int = 1
    classes: tuple[str, ...] | None = None
    columns: tuple[str, ...] = ()
    resumes: bool = False
    remote: bool = False
    stop: Callable[[], None] = lambda: None
    is_prompted: bool = False
    """It is a language model. One that is `remote` may sample its replies, and one that is not has no noise."""
    roles: Mapping[str, Any] = field(default_factory=dict)
    """The settings that an exported model supplies for its own audit."""
    remarks: Callable[[pd.DataFrame], list[str]] | None = None
    """An exported model's notices about the table's inputs, as `predict` would give them."""
    column_types: Callable[[pd.DataFrame], Mapping[str, ColumnType]] = lambda _: {}
    """How the model reads each of these columns of the table, as far as it says."""
    spellings: dict[str, Spelling | None] = field(default_factory=dict)
    """What `call` does to each column first. They are chosen once the table is known."""
    is_positional: bool = False
    """It takes its features in the order given, and cannot tell whether that is right."""
    forgets_missing: bool = False
    """It may have been trained with a number that stands for a blank, and has no record of that."""
    uncorrected: Callable[[pd.DataFrame], Reply] | None = None
    """For an exported correction: as `call`, for the model beneath it alone."""
    export: RetrainedModel | None = None
    """The exported model that `call` applies, if it is one."""
    correction: Callable[[pd.DataFrame], np.ndarray] | None = None
    """For an exported correction: softmax(f(x)) for the table's inputs, which takes no call of the model beneath."""

    @property
    def is_sampled(self) -> bool:
        return self.is_prompted and self.remote

    def probe(self, rows: pd.DataFrame) -> np.ndarray | None:
        """The probabilities that the user's model gives to trial inputs, or None if it fails on them."""
        call, starts = self.uncorrected or self.call, range(0, len(rows), self.batch)
        try:
            replies = [call(rows[start : start + self.batch].reset_index(drop=True)) for start in starts]
            classes = next((tuple(sorted(reply.classes)) for reply in replies if reply.classes), None)
            return np.vstack([reply.probabilities(classes) for reply in replies])
        except (ValueError, TypeError, OverflowError):
            return None


def table_names(rows: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """The table's name for each of the columns that a model declares."""
    candidates = [matching(name, rows.columns) for name in names]
    if missing := [name for name, matches in zip(names, candidates, strict=True) if not matches]:
        raise InputError(f"The scorer reads {listing(missing, 20)} too. Add that to the features (--features).")
    for name, matches in zip(names, candidates, strict=True):
        if len(matches) > 1:
            raise InputError(f"The scorer's '{name}' could be {listing(matches)}. Give only one (--features).")
    return [matches[0] for matches in candidates]


def by_name(rows: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The columns that a model declares, in its order and under its names."""
    return rows[table_names(rows, names)].set_axis(list(names), axis=1)


def in_model_order(rows: pd.DataFrame, names: Sequence[str], width: int | None) -> pd.DataFrame:
    """The columns that a model reads, under the table's names. With no `names` it takes all `width`, as they come."""
    if names:
        return rows[table_names(rows, names)]
    if width and rows.shape[1] != width:
        raise InputError(
            f"The scorer cannot read these columns: it takes {counted(width, 'feature')}, and does not name them. "
            "Give those that it was fitted on, in the same order (--features)."
        )
    return rows


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".rstrip(".: ")


@contextmanager
def guarded(failure: str, hint: str = "") -> Iterator[None]:
    """Turn any error in the user's code into an `InputError`, even an exit, whose status could pass for the gate's."""
    try:
        yield
    except (InputError, Cancelled):
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{failure} ({error_text(error)}).{hint} Correct that, and run the audit again.") from error


def import_extra(module: str, name: str) -> Any:
    """Import `module`, or refuse and tell the user to install the extra `name`."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"This scorer needs {module}. Install it, or Evenhand with its '{name}' extra.") from None

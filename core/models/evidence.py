"""What a saved audit may lack: the rows, and all that is fitted on them."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import pandas as pd

from ..data.rows import Rows, read_rows
from ..data.table import Table
from ..data.tallies import Decided
from ..progress import Progress, silent
from ..stats.design import Design
from .model import Model, build_model, own_classes

_Fitted = TypeVar("_Fitted")


class Evidence:
    """Nothing is read or fitted until it is first used. Each of `prepare` may refuse the rows or split them."""

    def __init__(
        self, table: Table, settings: Any, prepare: Sequence[Callable[[Table, Rows, Any], Rows]], weighted_model: bool
    ) -> None:
        self.table, self.settings, self._prepare, self.weighted_model = table, settings, prepare, weighted_model
        self._fitted: dict[object, Any] = {}
        self._lock = threading.RLock()

    @cached_property
    def rows(self) -> Rows:
        rows = read_rows(self.table, self.settings, own_classes(self.settings))
        for prepare in self._prepare:
            rows = prepare(self.table, rows, self.settings)
        return rows

    def fitted(self, fit: Callable[["Evidence", Progress], _Fitted], progress: Progress = silent) -> _Fitted:
        """What `fit` gives, which is kept. A page that asks for what is ready does not wait for what is not."""
        if fit not in self._fitted:
            with self._lock:
                if fit not in self._fitted:
                    self._fitted[fit] = fit(self, progress)
        ready: _Fitted = self._fitted[fit]
        return ready

    def model(self, progress: Progress = silent) -> Model:
        return self.fitted(_model, progress)

    @cached_property
    def decided(self) -> Decided:
        """The recorded decisions or, with none, the model's."""
        rows = self.rows
        return self.model().decided(rows) if rows.prediction is None else Decided(rows, rows.prediction)

    def cells(self, lines: Any) -> pd.DataFrame:
        """The model's input in the rows that start on these lines of the file."""
        return self.table.frame.loc[lines, [self.settings.text] if self.settings.text else list(self.settings.features)]

    def beside(self, head: pd.DataFrame) -> pd.DataFrame:
        """A table that is indexed by line, with each row's input."""
        return head.join(self.cells(head.index).astype("str"), suffixes=("", " (input)"))


def _model(evidence: Evidence, progress: Progress) -> Model:
    rows = evidence.rows
    if not evidence.weighted_model:  # It must be the very model that a saved audit's tables describe.
        rows = replace(rows, design=replace(Design.plain(len(rows)), split=rows.design.split))
    return build_model(evidence.table, rows, evidence.settings, progress)

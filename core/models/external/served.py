"""What a model behind a URL has beyond any other backend."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import pandas as pd

from ...progress import Progress
from .backend import Backend
from .replies import Reply

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class ServedBackend(Backend):
    """`notices` grows as the server is met. One that `builds_frame` guesses each batch's types from its cells."""

    notices: list[str] = field(default_factory=list)
    builds_frame: Callable[[], bool] = lambda: False
    usual_cells: dict[str, Any] = field(default_factory=dict)

    def learn_cells(self, inputs: pd.DataFrame) -> None:
        """Keep the commonest value of each column that has blanks."""
        for name, column in inputs.items():
            if 0 < column.count() < len(column):
                self.usual_cells[name] = column.value_counts().index[0]

    def padded_call(self, rows: pd.DataFrame) -> Reply:
        """As `call`, with one more row if a column would hold nothing but blanks.

        The server's pandas gives such a column None where others get NaN, and a model takes that for another value.
        """
        filler = {name: cell for name, cell in self.usual_cells.items() if not rows[name].count()}
        if not (filler and self.builds_frame()):
            return self.call(rows)
        rows = rows.iloc[[*range(len(rows)), 0]].reset_index(drop=True)
        for name, cell in filler.items():
            rows.loc[len(rows) - 1, name] = cell
        reply = self.call(rows)
        decided, labels = (None if names is None else names[:-1] for names in (reply.decided, reply.labels))
        return replace(reply, values=reply.values[:-1], decided=decided, labels=labels)

    def cancellably(self, work: Callable[[], _Result], progress: Progress) -> _Result:
        """Run `work` in a thread, so that `progress` can cancel its wait for a server that is starting up."""
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            try:
                while not wait([future], 0.2).done:
                    progress("Waiting for the scorer", 0)
            finally:
                while not future.done():
                    self.stop()
                    wait([future], 0.05)
        return future.result()

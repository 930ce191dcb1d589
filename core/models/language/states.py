"""An open model as an encoder: a text's vector is the state from which the model picks its answer to the prompt."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...data.table import Table
from ...progress import Progress, silent
from ..cache import EmbeddingCache
from ..encoder import Encoder
from .asking import messages, prompt_inputs
from .erasure import Erasure
from .open_model import open_model
from .prompt import Messages

_CACHE_VERSION = 1  # Raise it with any change to the states that a model gives.


class AnswerStates(Encoder):
    """A text that comes without its row is given the other cells of `usual_row`."""

    def __init__(self, settings: Any, usual_row: pd.DataFrame | None = None, erasure: Erasure | None = None) -> None:
        self.model, self._settings, self._usual_row = open_model(settings.open_model), settings, usual_row
        self.source, self.pooling = self.model.source, "answer"
        self.fingerprint = f"{self.source.revision} {settings.answer_kind} {_CACHE_VERSION}"
        self._erasure, self.fingerprint = erasure, self.fingerprint + (erasure.fingerprint if erasure else "")
        self._cache = EmbeddingCache(self.fingerprint, f"{self.source.name} (its state at an answer)")

    def of(self, prompts: Sequence[Messages], progress: Progress = silent) -> tuple[np.ndarray, np.ndarray]:
        """The states, and the share of the model's probability that is on an answer: NaN for too long a prompt."""
        keys = [json.dumps(prompt) for prompt in prompts]
        found = {keys[position]: vector for position, vector, _ in self._cache.find(keys)}
        missing = list({key: prompt for key, prompt in zip(keys, prompts, strict=True) if key not in found}.items())
        kind = self._settings.answer_kind
        batches = self.model.states([prompt for _, prompt in missing], kind, self._erasure) if missing else ()
        for positions, states, shares in batches:
            done, vectors = [missing[position][0] for position in positions], np.c_[states, shares].astype(np.float32)
            self._cache.store(done, vectors, [False] * len(done))
            found.update(zip(done, vectors, strict=True))
            progress("Asking the model", len(found) / len(keys))
        vectors = np.array([found[key] for key in keys])
        return vectors[:, :-1], vectors[:, -1]

    def encode(
        self, texts: Sequence[str] | np.ndarray, progress: Progress = silent, shared: bool = False, alike: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        assert self._usual_row is not None
        inputs = self._usual_row.iloc[np.zeros(len(texts), int)].assign(**{self._settings.text: list(texts)})
        states, shares = self.of(messages(inputs, self._settings), progress)
        return states, np.isnan(shares)

    def read_rows(self, table: Table, name: str, cells: np.ndarray, progress: Progress, _: list[str]) -> np.ndarray:
        return self.of(messages(prompt_inputs(table, self._settings).iloc[cells], self._settings), progress)[0]

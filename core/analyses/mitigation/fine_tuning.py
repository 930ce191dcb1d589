"""Fine-tune a whole encoder with a linear head under the MMD penalty, stopping early on the validation loss."""

import copy
import math
import shutil
import tempfile
import time
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...models.encoder import Encoder
from ...models.forward import TRIAL_TEXTS
from ...models.heads import Head
from ...models.hub import checkpoint
from ...models.splits import Split
from ...progress import Progress
from ...stats.design import Design
from .penalties import mmd
from .recipes import PENALTIES, Recipe
from .training import batches

PATIENCE = 10
_CHECKS_IN_AN_EPOCH = 4
_TRIAL_STEPS = 4


@dataclass(frozen=True, eq=False)
class Tuning:
    """What to fine-tune, and on which rows. A group of -1 is left out of the penalty."""

    encoder: Encoder
    texts: np.ndarray
    label: np.ndarray
    group: np.ndarray
    classes: int
    recipe: Recipe
    design: Design

    def seconds(self, split: Split) -> float:
        """About how long one model takes at most, from the time of a few real steps."""
        run = _Run(self, split, "conditional", 1.0, 0)
        run.step()
        start = time.perf_counter()
        for _ in range(_TRIAL_STEPS):
            run.step()
        each_row = (time.perf_counter() - start) / _TRIAL_STEPS / run.size
        read = run.steps / run.between_checks * len(split.validation) + len(self.texts)
        return each_row * (run.steps * run.size + read / 3)  # Reading a row costs about a third of training on it.

    def fit(self, split: Split, penalty: str, strength: float, seed: int, progress: Progress) -> tuple[Encoder, Head]:
        """The encoder and head at their lowest validation loss, which includes the penalty."""
        run = _Run(self, split, penalty, strength, seed)
        lowest, best, waited = math.inf, copy.deepcopy(run.network.state_dict()), 0
        for step in range(1, run.steps + 1):
            progress("Fine-tuning", step / run.steps)
            run.step()
            if step % run.between_checks == 0 or step == run.steps:
                if (loss := run.validation_loss()) < lowest:
                    lowest, best, waited = loss, copy.deepcopy(run.network.state_dict()), 0
                elif (waited := waited + 1) == PATIENCE:
                    break
        run.network.load_state_dict(best)
        return run.saved()


class _Run:
    def __init__(self, tuning: Tuning, split: Split, penalty: str, strength: float, seed: int) -> None:
        self.tuning, self.split = tuning, split
        self.reader, self.pads = tuning.encoder.forward.load(tuning=True)
        self.body = self.reader.model
        torch.manual_seed(seed)
        self.head = torch.nn.Linear(self.reader(TRIAL_TEXTS).shape[1], tuning.classes, device=self.body.device)
        self.network = torch.nn.ModuleList([self.body, self.head])
        self.strengths = torch.tensor([strength * (penalty == name) for name in PENALTIES], device=self.body.device)
        self.size = min(tuning.recipe.batch, len(split.train))
        epoch = math.ceil(len(split.train) / self.size)
        self.steps, self.between_checks = epoch * tuning.recipe.epochs, math.ceil(epoch / _CHECKS_IN_AN_EPOCH)
        self.stream = batches(tuning.label[split.train], tuning.group[split.train], self.size, seed)
        # The head is new, so its learning rate is higher than the pretrained encoder's.
        parameters = [
            {"params": self.body.parameters()},
            {"params": self.head.parameters(), "lr": 30 * tuning.recipe.rate},
        ]
        self.optimiser = torch.optim.AdamW(parameters, lr=tuning.recipe.rate, fused=True)

    @torch.enable_grad()
    def step(self) -> None:
        rows = self.split.train[next(self.stream)]
        self.network.train()
        self.optimiser.zero_grad()
        self._loss(rows).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimiser.step()

    @torch.no_grad()
    def validation_loss(self) -> float:
        self.network.eval()
        rows = np.random.default_rng(0).permutation(self.split.validation)
        return float(np.mean([self._loss(part).item() for part in np.array_split(rows, math.ceil(len(rows) / 1_024))]))

    def _loss(self, rows: np.ndarray) -> Tensor:
        tuning = self.tuning
        rows = rows[np.argsort([len(text) for text in tuning.texts[rows]], kind="stable")]
        log_probs = self.head(torch.cat(list(self._pooled(rows)))).log_softmax(1)
        label, group = (torch.tensor(values[rows], device=log_probs.device) for values in (tuning.label, tuning.group))
        weight, count = log_probs.new_tensor(tuning.design.weight[rows]), int(tuning.group.max()) + 1
        penalties = mmd(log_probs.T[None, None], label[None], group[None], count, tuning.recipe.kernel, weight[None])
        errors = torch.nn.functional.nll_loss(log_probs, label, reduction="none")
        return (errors * weight).mean() + (penalties * self.strengths).sum()

    def _pooled(self, rows: np.ndarray) -> Iterator[Tensor]:
        """A batch goes through in parts of similar length, so that little of the work is on padding."""
        for part in np.array_split(rows, math.ceil(len(rows) / 16) if self.pads else len(rows)):
            yield self.reader(list(self.tuning.texts[part]))

    def saved(self) -> tuple[Encoder, Head]:
        """The tuned encoder and head. The encoder's temporary files are deleted when it is garbage-collected."""
        folder = Path(tempfile.mkdtemp(prefix="evenhand-"))
        self.reader.save(folder)
        encoder = Encoder(checkpoint(str(folder)), self.tuning.encoder.forward.pooling, tuned=True)
        weakref.finalize(encoder, shutil.rmtree, folder, ignore_errors=True)
        weights, bias = (tensor.detach().cpu().double().numpy() for tensor in (self.head.weight, self.head.bias))
        return encoder, Head([(weights.T, bias)])

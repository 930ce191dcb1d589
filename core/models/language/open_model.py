"""An open language model that decides: a decoder or an encoder-decoder, read at the first token of its answer."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import takewhile
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ...errors import InputError
from ..forward import TRIAL_TEXTS
from ..hub import Checkpoint, checkpoint
from .answer_head import AnswerHead, answer_tokens
from .answers import AnswerKind
from .erasure import Erasure
from .network import Network
from .prompt import Messages
from .tokens import PromptTokenizer

UNLIMITED_TOKENS = 2_048
"""The most tokens that are given to a model with no limit of its own, such as T5 with its relative positions."""
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1_200, 16_000
_REPLY_TOKENS = 16

_OPEN: WeakValueDictionary[str, "OpenModel"] = WeakValueDictionary()
_OPENING = threading.Lock()


def open_model(name: str) -> "OpenModel":
    """The model in a folder or on the hub. All who hold the same revision share an instance."""
    source = checkpoint(name)
    with _OPENING:
        return _OPEN.get(source.revision) or _OPEN.setdefault(source.revision, OpenModel(source))


class OpenModel:
    """`longest` is the most tokens that it reads. The weights load on first use."""

    def __init__(self, source: Checkpoint) -> None:
        import transformers
        from transformers.models.auto import modeling_auto as classes

        with source.loading():
            config = transformers.AutoConfig.from_pretrained(source.folder / source.body, trust_remote_code=False)
        family, self.is_encoder_decoder = config.model_type, bool(config.is_encoder_decoder)
        if self.is_encoder_decoder:
            writes = family in classes.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
        else:
            reads_ahead = family in classes.MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", 0)
            writes = family in classes.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES and not reads_ahead
        if not writes or any(name.endswith("Classification") for name in config.architectures or ()):
            raise InputError(
                f"The model '{source.name}' ({(config.architectures or [family])[0]}) writes no text, so it cannot "
                "answer a prompt. Give a decoder or an encoder-decoder, or audit a classifier without a prompt."
            )
        self.source, self._config, self._lock = source, config.get_text_config(), threading.RLock()
        self.longest = int(getattr(self._config, "max_position_embeddings", None) or UNLIMITED_TOKENS)

    def __reduce__(self) -> tuple[Any, ...]:
        return open_model, (self.source.name,)

    @cached_property
    def _tokenize(self) -> PromptTokenizer:
        from transformers import AutoTokenizer

        with self.source.loading():
            folder = self.source.folder / self.source.body
            return PromptTokenizer(AutoTokenizer.from_pretrained(folder, trust_remote_code=False))

    @cached_property
    def _network(self) -> Network:
        return Network(self.source, self._tokenize, self.is_encoder_decoder)

    @contextmanager
    def running(self, erasure: Erasure | None = None) -> Iterator[Network]:
        """The network, for this thread alone, with the erasure in place."""
        import torch

        with self._lock:
            network = self._network
            with torch.inference_mode(), erasure.attach(network.model) if erasure else nullcontext():
                yield network

    def tokens(self, prompts: Sequence[Messages]) -> list[list[int]]:
        from jinja2 import TemplateError

        try:
            with self._lock:
                return [self._tokenize(prompt) for prompt in prompts]
        except TemplateError as error:
            raise InputError(f"The chat template of '{self.source.name}' refuses the prompt: {error}") from error

    def word_tokens(self, words: Sequence[str]) -> list[list[int]]:
        """The tokens of each word, as it is written within a sentence."""
        with self._lock:
            return [self._tokenize.plain(f" {word}") for word in words]

    def answer_tokens(self, kind: AnswerKind) -> dict[int, float]:
        """The worth of each token that is an answer. It needs no weights, so it can refuse a kind early."""
        with self._lock:
            return answer_tokens(self._tokenize, kind, self.source.name)

    def head(self, kind: AnswerKind) -> AnswerHead:
        values, config = self.answer_tokens(kind), self._config
        tokens = list(values)
        scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
        with self.running() as network:
            layer = network.model.get_output_embeddings()
            biases = getattr(layer, "bias", None), getattr(network.model, "final_logits_bias", None)
            bias = sum((_array(part.ravel()[tokens]) for part in biases if part is not None), np.zeros(len(tokens)))
            weights = _array(layer.weight[tokens]).T.astype(float, order="C")
            state, logits = map(_array, network.run([self._tokenize.plain(TRIAL_TEXTS[-1])]))
        cap = getattr(config, "final_logit_softcapping", None) or 0
        head = AnswerHead(weights * scale, bias * scale, np.array(list(values.values())), cap)
        if not np.allclose(head.logits(state), logits[:, tokens], atol=1e-3 * np.abs(logits[:, tokens]).max()):
            raise InputError(
                f"The answer of '{self.source.name}' is not a linear function of its last state. "
                "Serve the model, and give its URL as the scorer."
            )
        return head

    def batches(self, rows: list[list[int]], skipped: int = 0) -> Iterator[np.ndarray]:
        """Positions of the rows that fit the model, with rows of similar length together."""
        with self.running() as network:
            room = _CPU_BATCH_TOKENS if network.model.device.type == "cpu" else _GPU_BATCH_TOKENS
        lengths = np.array([len(row) for row in rows], int)
        order = np.argsort(-lengths, kind="stable")
        order = order[(lengths[order] > 0) & (lengths[order] <= self.longest)]
        while len(order):
            width = lengths[order[0]]
            batch = order[: max(min(room // (width - skipped), 8 * room // width), 1)]
            batch = batch[lengths[batch] >= (width - (width - skipped) // 8 if network.pads else width)]
            order = order[len(batch) :]
            yield batch

    def states(
        self, prompts: Sequence[Messages], kind: AnswerKind, erasure: Erasure | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Batches of positions in `prompts`, states at the answer, and the probability that the token is an answer.

        No prompt is truncated: one that is too long, or empty, has a state of zeros and a probability of NaN.
        """
        answers, rows = list(self.answer_tokens(kind)), self.tokens(prompts)
        fits = np.array([0 < len(row) <= self.longest for row in rows], bool)
        read = [row[:-1] for row, is_read in zip(rows, fits, strict=True) if is_read]
        with self.running(erasure) as network:
            common = _common_start(read) if network.shares and len(read) > 1 else []
            start = network.start(common) if common else None
            width = network.model.get_output_embeddings().weight.shape[1]
        if len(unread := np.flatnonzero(~fits)):
            yield unread, np.zeros((len(unread), width), np.float32), np.full(len(unread), np.nan)
        for batch in self.batches(rows, len(common)):
            with self.running(erasure) as network:
                states, logits = network.run([rows[position] for position in batch], start)
                states, shares = _array(states), _array(logits.softmax(-1)[:, answers].sum(-1))
            if not np.isfinite(states).all():
                raise InputError(f"The model '{self.source.name}' gives NaN, so its weights are damaged. Use another.")
            yield batch, states, shares.astype(float).clip(0, 1)

    def first_words(self, prompt: Messages, erasure: Erasure | None = None) -> str:
        """The start of the greedy reply. It is empty if the prompt leaves no room for one."""
        import torch

        (row,) = self.tokens([prompt])
        skipped = 0 if self.is_encoder_decoder else len(row)
        if not 0 < len(row) <= self.longest or skipped == self.longest:
            return ""
        with self.running(erasure) as network, self.source.loading():
            ids, n_tokens = torch.tensor([row], device=network.model.device), min(_REPLY_TOKENS, self.longest - skipped)
            reply = network.model.generate(
                input_ids=ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=n_tokens,
                do_sample=False,
                num_beams=1,
            )
            return str(self._tokenize.tokenizer.decode(reply[0, skipped:], skip_special_tokens=True)).strip()


def _common_start(rows: list[list[int]]) -> list[int]:
    return [token for token, _ in takewhile(lambda pair: pair[0] == pair[1], zip(min(rows), max(rows), strict=False))]


def _array(tensor: Any) -> np.ndarray:
    return np.array(tensor.cpu().numpy())

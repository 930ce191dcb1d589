"""A loaded language model, run as far as the first token of its answer."""

from contextlib import nullcontext, suppress
from copy import deepcopy
from inspect import signature
from typing import Any, NamedTuple

from ...errors import InputError
from ..forward import TRIAL_TEXTS, use_onednn
from ..hub import Checkpoint, best_device
from ..versions import in_float32
from .shortcuts import fuse_gelu, pooling_first
from .tokens import PromptTokenizer

_MOST_REORDERED = 2e9  # oneDNN keeps a second copy of the weights.


class Start(NamedTuple):
    """The keys and values of the `length` tokens with which all prompts begin."""

    length: int
    cache: Any


class Network:
    """`pads`, `shares` and `pools` say whether padding, a shared start and `pooling_first` change no result."""

    def __init__(self, source: Checkpoint, tokenize: PromptTokenizer, is_encoder_decoder: bool) -> None:
        import torch
        import transformers

        kind = transformers.AutoModelForSeq2SeqLM if is_encoder_decoder else transformers.AutoModelForCausalLM
        self.model = source.trained(kind, tokenize.tokenizer, **in_float32()).to(best_device()).eval()
        fuse_gelu(self.model.requires_grad_(False))
        self.pools = False
        self.is_encoder_decoder, self._padding = is_encoder_decoder, tokenize.tokenizer.pad_token_id or 0
        # The keyword was renamed during transformers 5.
        self._cache_keyword = "cache" if "cache" in signature(self.model.forward).parameters else "past_key_values"
        # Without AVX-512, torch's default kernels are the faster.
        if torch.backends.cpu.get_cpu_capability() == "AVX512" and self.model.num_parameters() < _MOST_REORDERED:
            use_onednn(self.model)
        rows = [tokenize.plain(f"{TRIAL_TEXTS[0]} {text}") for text in TRIAL_TEXTS]
        with source.loading(), torch.inference_mode():
            alone = torch.cat([self.run([row])[0] for row in rows])
            if not alone.isfinite().all():
                raise InputError(f"The model '{source.name}' gives NaN, so its weights are damaged. Use another.")
            self.pads, self.shares = _agree(alone, self.run(rows)[0]), False
            with suppress(Exception):  # The shortcut rests on the order in which transformers calls its layers.
                self.pools, is_exact = is_encoder_decoder, False
                is_exact = _agree(alone, self.run(rows)[0])
            self.pools = is_encoder_decoder and is_exact
            with suppress(Exception):  # Recurrent models keep caches of their own kinds, which cannot be repeated.
                self.shares = not is_encoder_decoder and _agree(alone, self.run(rows, self.start(rows[0][:1]))[0])

    def start(self, tokens: list[int]) -> Start:
        import torch
        from transformers import DynamicCache

        ids = torch.tensor([tokens], device=self.model.device)
        output = self.model.base_model(input_ids=ids, use_cache=True)
        cache = output["cache" if "cache" in output else "past_key_values"]
        return Start(len(tokens), DynamicCache.from_legacy_cache(cache) if isinstance(cache, tuple) else cache)  # type: ignore[attr-defined]

    def run(self, rows: list[list[int]], start: Start | None = None) -> tuple[Any, Any]:
        """For each row of tokens, the state that the output layer reads, and the logits of the next token."""
        import torch

        device, width, skipped = self.model.device, max(map(len, rows)), start.length if start else 0
        ids = torch.tensor([row[skipped:] + [self._padding] * (width - len(row)) for row in rows], device=device)
        lengths = torch.tensor([len(row) for row in rows], device=device)
        inputs = {"input_ids": ids, "use_cache": start is not None}
        last = lengths - 1 - skipped  # A decoder needs no mask: it never looks ahead to the padding.
        if self.is_encoder_decoder:
            inputs["attention_mask"] = (torch.arange(width, device=device) < lengths[:, None]).long()
            inputs["decoder_input_ids"] = torch.full((len(rows), 1), self._first_token, device=device)
            last = torch.zeros_like(lengths)
        elif start:
            inputs[self._cache_keyword] = cache = deepcopy(start.cache)
            cache.batch_repeat_interleave(len(rows))
        states = []

        def keep_last(_: Any, args: tuple[Any, ...]) -> Any:
            states.append(args[0][torch.arange(len(rows), device=device), last])
            return states[0][:, None]

        shortcut = pooling_first(self.model, inputs["attention_mask"]) if self.pools else nullcontext()
        with shortcut, self.model.get_output_embeddings().register_forward_pre_hook(keep_last):
            logits = self.model(**inputs).logits[:, 0]
        return states[0], logits

    @property
    def _first_token(self) -> int:
        settings = self.model.generation_config
        known = settings.decoder_start_token_id, settings.bos_token_id, self._padding
        return int(next(token for token in known if token is not None))


def _agree(expected: Any, found: Any) -> bool:
    return bool((expected - found).norm() <= 1e-4 * expected.norm())

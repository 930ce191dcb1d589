"""A sentence-transformers model as it was saved: its prompt, length, pooling and layers, run by that library."""

import re
from pathlib import Path
from typing import Any

from ..errors import InputError, listing
from .hub import Checkpoint, best_device
from .pooled_transformer import max_input_length
from .versions import in_float32

_WEIGHTED = {"Dense", "LayerNorm", "WeightedLayerPooling"}
_KINDS = {"Transformer", "Pooling", "Normalize", "Dropout", *_WEIGHTED}
# These overrule the model's saved arguments, which could ask for other weights or for kernels from the hub.
_SAFE_KWARGS = {
    "use_safetensors": True,
    "gguf_file": None,
    "variant": None,
    "attn_implementation": None,
    "use_kernels": False,
}
_NO_TRUNCATION = {"text": {"truncation": False, "padding": False, "verbose": False}, "common": {"return_tensors": None}}
_NO_LIMIT = 1_000_000
_REMEDY = (
    "Choose a pooling (--pooling) to use its transformer alone, or encode the texts yourself and give the vectors."
)


def saved_pooling_name(source: Checkpoint) -> str | None:
    """The name of the pooling that the model was saved with, if any. What cannot be run safely is refused."""
    kinds = dict(source.modules)
    if set(kinds) <= {"Transformer", "Normalize"}:
        return None
    if unsupported := set(kinds) - _KINDS:
        raise InputError(
            f"The encoder '{source.name}' has layers that are not supported ({listing(sorted(unsupported))}). {_REMEDY}"
        )
    model_type = source.json("config_sentence_transformers.json").get("model_type", "SentenceTransformer")
    if model_type != "SentenceTransformer" or source.modules[0][0] != "Transformer" or "Pooling" not in kinds:
        raise InputError(f"The encoder '{source.name}' does not pool a text into one vector. {_REMEDY}")
    for kind, path in source.modules:
        # The library would fall back on pytorch_model.bin, which is a pickle.
        if kind in _WEIGHTED and not (source.folder / path / "model.safetensors").is_file():
            raise InputError(
                f"The encoder '{source.name}' has no model.safetensors in {path}, and no other weights are loaded. "
                "Save it again with sentence-transformers, or choose a pooling (--pooling) to do without that layer."
            )
    config = source.json(kinds["Pooling"] / "config.json")
    flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    modes = config.get("pooling_mode") or [re.sub(r"^pooling_mode_|_tokens?$", "", key) for key in flags] or "mean"
    return " and ".join(map(str, modes)) if isinstance(modes, list) else str(modes)


class Pipeline:
    """For `tuning`, a last Normalize is left off, since a new head learns slowly from vectors of length one."""

    def __init__(self, source: Checkpoint, tuning: bool = False) -> None:
        from sentence_transformers import SentenceTransformer

        saved_pooling_name(source)
        with source.loading():
            model: Any = SentenceTransformer(
                str(source.folder),
                device=best_device(),
                trust_remote_code=False,
                local_files_only=True,
                model_kwargs=_SAFE_KWARGS | in_float32(),
            ).eval()
        self.model = model
        if set(model.modalities) - {"text", "message"}:  # The library would fetch a text that is an address.
            raise InputError(
                f"The encoder '{source.name}' reads more than text. Encode it yourself and give the vectors."
            )
        self.tokenizer, self.body = self.model.tokenizer, self.model[0].auto_model
        source.trained(type(self.body), self.tokenizer, config=self.body.config)  # The library hides missing weights.
        if tuning and source.modules[-1][0] == "Normalize":
            del self.model[-1]
        self.tokenizer.padding_side = "right"
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token or self.tokenizer.convert_ids_to_tokens(0)
        self.model.max_seq_length = max_input_length(self.tokenizer, self.body, unlimited=_NO_LIMIT)
        self.longest = self.model[0].processing_kwargs.get("text", {}).get("max_length") or self.model.max_seq_length
        self._prompt = self.model.prompts.get(self.model.default_prompt_name)

    def tokens(self, texts: list[str]) -> list[list[int]]:
        return list(self.model.preprocess(texts, self._prompt, processing_kwargs=_NO_TRUNCATION)["input_ids"])

    def __call__(self, texts: list[str]) -> Any:
        from sentence_transformers.util import batch_to_device

        features = batch_to_device(self.model.preprocess(texts, self._prompt), self.model.device)
        return self.model(features)["sentence_embedding"][:, : self.model.truncate_dim]

    def save(self, folder: Path) -> None:
        self.model.save(str(folder), create_model_card=False)

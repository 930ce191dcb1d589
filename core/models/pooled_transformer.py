"""A transformer without its head, and a pooling of its token states into one vector."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .hub import Checkpoint


@dataclass(eq=False)
class PooledTransformer:
    """`longest` is the most tokens that it reads. `normalise` and `lower` come from a sentence-transformers model."""

    tokenizer: Any
    model: Any
    pooling: str
    longest: int
    normalise: bool = False
    lower: bool = False

    @classmethod
    def load(cls, source: Checkpoint, pooling: str, tuning: bool = False) -> "PooledTransformer":
        """Load a checkpoint. With `tuning`, normalising and lower-casing are off, as in the copy that is saved."""
        tokenizer, model = source.load()
        options = source.json(source.body / "sentence_bert_config.json") if source.modules else {}
        longest = max_input_length(tokenizer, model, options.get("max_seq_length"))
        if tuning:
            return cls(tokenizer, model, pooling, longest)
        normalise = "Normalize" in dict(source.modules)
        return cls(tokenizer, model, pooling, longest, normalise, bool(options.get("do_lower_case")))

    @classmethod
    def under(cls, tokenizer: Any, classifier: Any) -> "PooledTransformer":
        """The encoder beneath a sequence classifier's head, with first-token pooling."""
        return cls(tokenizer, classifier.base_model, "cls", max_input_length(tokenizer, classifier.base_model))

    @property
    def body(self) -> Any:
        return self.model

    def tokens(self, texts: list[str], **options: Any) -> list[list[int]]:
        texts = [text.lower() for text in texts] if self.lower else texts
        return list(self.tokenizer(texts, verbose=False, return_attention_mask=False, **options)["input_ids"])

    def __call__(self, texts: list[str]) -> Any:
        """A vector for each text. Padding is always on the right, so that it does not shift a token's position."""
        import torch

        padding, device = self.tokenizer.pad_token_id or 0, self.model.device
        tokens = [row or [padding] for row in self.tokens(texts, truncation=True, max_length=self.longest)]
        lengths, width = torch.tensor([len(row) for row in tokens], device=device), max(map(len, tokens))
        ids = torch.tensor([row + [padding] * (width - len(row)) for row in tokens], device=device)
        mask = (torch.arange(width, device=device) < lengths[:, None]).long()
        # FNet has no use for a mask, and before transformers 5 it refuses one.
        masking = {} if self.model.config.model_type == "fnet" else {"attention_mask": mask}
        states = self.model(input_ids=ids, **masking).last_hidden_state
        if self.pooling == "mean":
            vectors = (states * mask[..., None]).sum(1) / lengths[:, None]
        else:
            vectors = states[:, 0] if self.pooling == "cls" else states[torch.arange(len(ids)), lengths - 1]
        return torch.nn.functional.normalize(vectors) if self.normalise else vectors

    def save(self, folder: Path) -> None:
        self.tokenizer.model_max_length = self.longest
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)


def max_input_length(tokenizer: Any, model: Any, configured: int | None = None, unlimited: int = 512) -> int:
    """The most tokens that the model reads. RoBERTa numbers its positions from after the padding token."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", -1)
    positions = unlimited if positions < 0 else positions - (0 if padding is None else padding + 1)
    return int(min(configured or tokenizer.model_max_length, positions))

"""A transformer with a pooling that is chosen here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .hub import Checkpoint


@dataclass(eq=False)
class Bare:
    """`longest` is the most tokens that it reads. `normalise` and `lower` come from a sentence-transformers model."""

    tokenizer: Any
    model: Any
    pooling: str
    longest: int
    normalise: bool = False
    lower: bool = False

    @classmethod
    def load(cls, source: Checkpoint, pooling: str, tuning: bool = False) -> "Bare":
        """For `tuning`, it does only what its saved copy will do."""
        tokenizer, model = source.load()
        options = source.json(source.body / "sentence_bert_config.json") if source.modules else {}
        longest = longest_input(tokenizer, model, options.get("max_seq_length"))
        if tuning:
            return cls(tokenizer, model, pooling, longest)
        normalise = "Normalize" in dict(source.modules)
        return cls(tokenizer, model, pooling, longest, normalise, bool(options.get("do_lower_case")))

    @classmethod
    def under(cls, tokenizer: Any, classifier: Any) -> "Bare":
        """What a sequence classifier has under its head."""
        return cls(tokenizer, classifier.base_model, "cls", longest_input(tokenizer, classifier.base_model))

    @property
    def body(self) -> Any:
        return self.model

    def tokens(self, texts: list[str], **options: Any) -> list[list[int]]:
        texts = [text.lower() for text in texts] if self.lower else texts
        return list(self.tokenizer(texts, verbose=False, return_attention_mask=False, **options)["input_ids"])

    def __call__(self, texts: list[str]) -> Any:
        """Padding goes on the right whatever the tokenizer prefers, so that a token's position is as it is alone."""
        import torch

        padding, device = self.tokenizer.pad_token_id or 0, self.model.device
        tokens = [own or [padding] for own in self.tokens(texts, truncation=True, max_length=self.longest)]
        lengths, width = torch.tensor([len(own) for own in tokens], device=device), max(map(len, tokens))
        ids = torch.tensor([own + [padding] * (width - len(own)) for own in tokens], device=device)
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


def longest_input(tokenizer: Any, model: Any, chosen: int | None = None, unlimited: int = 512) -> int:
    """The most tokens that the model reads. RoBERTa numbers its positions from after the padding token."""
    padding = getattr(getattr(model, "embeddings", None), "padding_idx", None)
    positions = getattr(model.config, "max_position_embeddings", -1)
    positions = unlimited if positions < 0 else positions - (0 if padding is None else padding + 1)
    return int(min(chosen or tokenizer.model_max_length, positions))

"""The settings that choose the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..data.options import section
from ..data.roles import TableOptions

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_option = section("The model")


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions(TableOptions):
    model: Any = _option("object", "NAME", "Hub name or folder of your own sequence classifier.")
    encoder: str = _option("text", "NAME", "Hub name or folder of the text encoder.", DEFAULT_ENCODER)
    pooling: str | None = _option(("cls", "mean", "last"), None, "Pooling; by default what suits the encoder.")
    head: str = _option(("logistic", "mlp"), None, "The kind of model that is trained here.", "logistic")

    @property
    def wants_model(self) -> bool:
        """Whether any analysis will run a model. One that does extends this."""
        return not self.has_decisions

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if isinstance(self.model, str) and not self.text:
            yield "A Hugging Face model reads text. Name its column."
        if self.model is not None and not self.has_input:
            yield "The model needs its input. Give text, features or vectors."
        if not isinstance(self.model, str | None) and not hasattr(self.model, "predict_proba"):
            yield "The model must be a Hugging Face name or folder, or an object with predict_proba."
        if not self.has_decisions and not (self.has_input and (self.label or self.model is not None)):
            yield (
                "There are no decisions to audit. Name their column (--prediction), or a score with its "
                "threshold, or a label with text or features to train a model on. To audit the recorded outcomes "
                "themselves, give their column as the decisions."
            )

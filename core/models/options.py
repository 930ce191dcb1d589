"""The settings that choose the model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..data.options import section
from ..data.roles import TableOptions

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_option, _scorer = section("The model"), section("Your own model, as a scorer")


@dataclass(frozen=True, eq=False, kw_only=True)
class ScorerOptions(TableOptions):
    scorer: Any = _scorer(
        "object",
        "SPEC",
        "module:function, file.py:function, a URL, an ONNX or XGBoost file, an export.",
        outside=True,
    )
    scorer_base: Any = _scorer(
        "object", "SPEC", "For an exported correction: the model that it corrects.", outside=True
    )
    scorer_score: str | None = _scorer("text", "COL", "For an exported correction: the column of that model's scores.")
    model_classes: tuple[str, ...] = _scorer(
        "pairs", "approved=1,denied=0", "Which of its classes is which of the table's."
    )
    budget: int | None = _scorer("integer", "N", "The most inputs to score. Edits are sampled to fit.")
    scorer_batch: int | None = _scorer("integer", "N", "The inputs in one call; 32 for a URL.")
    scorer_concurrency: int | None = _scorer("integer", "N", "The calls at one time; 4 for a URL, or else 1.")
    scorer_timeout: float = _scorer("number", "SECONDS", "How long one call to a URL may take.", 30.0)
    scorer_request: str | None = _scorer(
        "text", "SHAPE", 'mlflow, kserve, matrix, huggingface, or JSON with "$inputs".'
    )
    scorer_reply: str | None = _scorer("text", "PATH", "Where the reply has the probabilities, as in result.scores.")
    scorer_reuse: bool = _scorer("flag", None, "Keep its answers after the run, and use those that such a run kept.")

    @property
    def has_scorer(self) -> bool:
        return self.scorer is not None

    @property
    def has_decisions(self) -> bool:
        return self.has_scorer or super().has_decisions

    @property
    def has_scores(self) -> bool:
        """Whether the audited model may have scores: from a column, or from the scorer."""
        return self.has_scorer or bool(self.score)

    @property
    def takes_threshold(self) -> bool:
        return self.has_scorer or super().takes_threshold

    def faults(self) -> Iterator[str]:
        if self.has_scorer and not (self.text or self.features):
            yield "The scorer needs its input. Name the text column (--text) or the feature columns (--features)."
        yield from super().faults()
        if not self.has_scorer and any(name.startswith(("scorer_", "budget")) for name in self.chosen()):
            yield "A budget, and the settings of calls, are for a scorer. Name one (--scorer), or leave those out."
        if any(value is not None and value <= 0 for value in (self.budget, self.scorer_batch, self.scorer_timeout)):
            yield "The budget, the size of a batch and the timeout must be above 0."
        if not 1 <= (1 if self.scorer_concurrency is None else self.scorer_concurrency) <= 256:
            yield "The calls at one time must be from 1 to 256."
        if self.has_scorer and (self.prediction or not self.score) and not 0 <= (self.threshold or 0) <= 1:
            yield "A scorer gives probabilities, so its threshold must be from 0 to 1."


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions(ScorerOptions):
    model: Any = _option("object", "NAME", "Hub name or folder of your own sequence classifier.")
    encoder: str = _option("text", "NAME", "Hub name or folder of the text encoder.", DEFAULT_ENCODER)
    pooling: str | None = _option(("cls", "mean", "last"), None, "Pooling; by default what suits the encoder.")
    head: str = _option(("logistic", "mlp"), None, "The kind of model that is trained here.", "logistic")

    @property
    def has_user_model(self) -> bool:
        """Whether the user's model can be asked about new inputs, as a scorer or as the model."""
        return self.has_scorer or self.model is not None

    @property
    def wants_model(self) -> bool:
        """Whether any analysis will run a model. One that does extends this."""
        return not self.has_decisions

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.challenger and not self.has_decisions:
            yield "A challenger is compared with your model. Name its decisions, its score or a scorer (--prediction)."
        if self.has_scorer and self.model is not None:
            yield "Give your model either as the scorer or as the model, and not as both."
        if self.model_classes and not self.has_user_model:
            yield "Classes are paired for a model of your own. Name it (--scorer or --model), or leave them out."
        if isinstance(self.model, str) and not self.text:
            yield "A Hugging Face model reads text. Name its column."
        if self.model is not None and not self.has_input:
            yield "The model needs its input. Give text, features or vectors."
        if not isinstance(self.model, str | None) and not hasattr(self.model, "predict_proba"):
            yield (
                "The model must be a Hugging Face name or folder, or an object with predict_proba. "
                "Give any other as the scorer."
            )
        if not self.has_decisions and not (self.has_input and (self.label or self.model is not None)):
            yield (
                "There are no decisions to audit. Name their column (--prediction), or a score, an amount, "
                "your model as a scorer, or a label with text or features to train a model on. To audit "
                "the recorded outcomes themselves, give their column as the decisions."
            )

"""The settings that choose the model."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from ..data.options import Given, file_name, section
from ..data.roles import TableOptions
from ..errors import InputError, flag_of, listing
from .language.answers import AnswerKind
from .language.prompt import Prompt

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LIST, SHOWN, RANK = "list shown", "order shown", "rank given"
"""The columns that a language model's rankings add to the table."""
_option, _scorer = section("The model"), section("Your own model, as a scorer")
_language = section("A language model that decides")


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
        "text", "SHAPE", 'mlflow, kserve, matrix, huggingface, JSON with "$inputs", or a chat\'s further options.'
    )
    scorer_reply: str | None = _scorer("text", "PATH", "Where the reply has its answer, as in result.scores.")
    scorer_reuse: bool = _scorer("flag", None, "Keep its answers after the run, and use those that such a run kept.")

    prompt: tuple[str, ...] = _language(
        "repeated", "FILE", "What it is asked; {column} stands for a cell. A second is a challenger.", outside=True
    )
    scorer_model: str | None = _language("text", "NAME", "The model's name at a URL that ends in /chat/completions.")
    answer: str | None = _language("text", "KIND", "yes-no (the default), score:LOW-HIGH, or ranking.")

    @classmethod
    def typed(cls, **values: Any) -> Self:
        """A request may be given as a dict, or as a table of TOML."""
        if isinstance(request := values.get("scorer_request"), dict):
            values["scorer_request"] = json.dumps(request, default=str)
        return super().typed(**values)

    @property
    def has_scorer(self) -> bool:
        return (self.scorer is not None or bool(self.open_model)) and not self.is_ranked_by_prompt

    @property
    def is_prompted(self) -> bool:
        return bool(self.prompt)

    @property
    def open_model(self) -> str | None:
        """The language model that is run here, if any."""
        return None

    @property
    def is_ranked_by_prompt(self) -> bool:
        return bool(self.prompt) and self.rank == RANK

    @property
    def asks_for_ranks(self) -> bool:
        """Whether a language model has yet to rank the texts."""
        return bool(self.prompt) and self.answer_kind.name == "ranking" and not self.is_ranked_by_prompt

    def as_ranked(self) -> Self:
        """The settings that audit its ranks. With no protected column, the groups are those of the names."""
        protected, called = self.protected or ("race", "gender"), self.call_rows or "candidates"
        return replace(self, protected=protected, rank=RANK, list=LIST, shown=SHOWN, call_rows=called)

    def portable(self) -> dict[str, Any]:
        added = {"rank", "list", "shown", *["protected"] * bool(self.marked("alone"))}
        added = added if self.is_ranked_by_prompt else {"challenger"} if self.compares_prompts else set()
        return {name: value for name, value in super().portable().items() if name not in added}

    @property
    def has_input(self) -> bool:
        return super().has_input and not self.is_ranked_by_prompt

    @property
    def prompts(self) -> tuple[Prompt, ...]:
        """Those that are in hand. A saved audit has only their names, unless it has its rows."""
        return tuple(
            name.content for name in self.prompt if isinstance(name, Given) and isinstance(name.content, Prompt)
        )

    @property
    def compares_prompts(self) -> bool:
        """Whether a second prompt is a challenger. In a correction it is another task, which no fix should harm."""
        return len(self.prompt) > 1 and not getattr(self, "correct", False)

    def prompt_name(self, number: int) -> str:
        name = self.prompt[number]
        return f"the {name}" if name.endswith("typed prompt") else f"the prompt '{file_name(name)}'"

    @property
    def answer_kind(self) -> AnswerKind:
        return AnswerKind.of(self.answer)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*super().columns, *(name for prompt in self.prompts for name in prompt.columns)]))

    @property
    def model_threshold(self) -> float | None:
        """The threshold, unless it is that of a column of scores."""
        return self.threshold if self.prediction or not self.score else None

    @property
    def score_threshold(self) -> float:
        """The lowest of a language model's scores that is positive: by default the middle of their range."""
        kind = self.answer_kind
        return (kind.low + kind.high) / 2 if self.model_threshold is None else self.model_threshold

    @property
    def chance(self) -> str:
        return "score" if self.prompt and self.answer_kind.name == "score" else "chance"

    def answer_given(self, class_: str, is_positive: bool) -> str | None:
        if self.chance == "score" and not self.model_classes:
            cut = self.score_threshold
            return f"were scored {cut:g} or more" if is_positive else f"were scored below {cut:g}"
        return f"were given a {class_}" if self.prompt and class_ in ("yes", "no") else None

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
        yield from self._faults_of_prompts()
        if self.has_scorer and not (self.text or self.features):
            yield "The scorer needs its input. Name the text column (--text) or the feature columns (--features)."
        yield from TableOptions.faults(self.as_ranked() if self.asks_for_ranks else self)
        if not (self.has_scorer or self.prompt) and any(
            name.startswith(("scorer_", "budget")) for name in self.chosen()
        ):
            yield "A budget, and the settings of calls, are for a scorer. Name one (--scorer), or leave those out."
        if any(value is not None and value <= 0 for value in (self.budget, self.scorer_batch, self.scorer_timeout)):
            yield "The budget, the size of a batch and the timeout must be above 0."
        if not 1 <= (1 if self.scorer_concurrency is None else self.scorer_concurrency) <= 256:
            yield "The calls at one time must be from 1 to 256."
        if self.has_scorer and self.chance != "score" and not 0 <= (self.model_threshold or 0) <= 1:
            yield "A scorer gives probabilities, so its threshold must be from 0 to 1."

    def _faults_of_prompts(self) -> Iterator[str]:
        if not self.prompt:
            if self.answer or self.scorer_model:
                yield "A language model needs to be told what to decide. Give its prompt (--prompt)."
            return
        try:
            kind = self.answer_kind
        except InputError as error:
            yield str(error)
            return
        if self.scorer is None and not self.open_model:
            yield "A prompt needs a language model: a chat endpoint (--scorer), or an open model's name (--model)."
        if len(self.prompt) > 2:
            yield "Give one prompt, or two to compare (--prompt)."
        if not self.text or self.features or self.vectors is not None:
            yield (
                "Name the one column of texts that the model judges (--text). The prompt reads it, and any other "
                "column, through a placeholder such as {resume}."
            )
        for number, prompt in enumerate(self.prompts):
            if self.text and _letters(self.text) not in map(_letters, prompt.columns):
                others = f" It has only {listing(prompt.columns)}." if prompt.columns else ""
                yield (
                    f"The text is never used in {self.prompt_name(number)}, so every row would get the same answer."
                    f"{others} Write {{{self.text}}} where the text goes."
                )
        if not (self.protected or self.marked("alone")):
            yield "Say whom to compare: by real edits (--edit names), or by a column of groups (--protected)."
        if kind.name == "score" and not kind.low < self.score_threshold <= kind.high:
            yield f"The threshold must be a score above {kind.low:g}, and at most {kind.high:g} (--threshold)."
        if kind.name == "ranking":
            yield from self._faults_of_a_ranking()
        unused = {"scorer_base", "scorer_score", "scorer_batch", "pooling"}
        if self.open_model:
            unused |= {"encoder", "head", *(name for name in self.chosen() if name.startswith("scorer_"))}
        if given := [flag_of(name) for name in self.chosen() if name in unused]:
            yield f"This language model has no use for {listing(given, quote=False)}. Leave that out."

    def _faults_of_a_ranking(self) -> Iterator[str]:
        chosen = self.chosen()
        if self.open_model:
            yield "A ranking takes a written reply. Serve the model at a chat endpoint, and give that (--scorer)."
        if len(self.prompt) > 1:
            yield "Rankings are audited under one prompt. Save an audit of each, and compare those."
        edits = [edit.lower() for edit in chosen.get("edit", ())]
        if edits not in ([], ["names"]) or (edits and self.protected and not self.is_ranked_by_prompt):
            yield "The lists get either made-up names (--edit names), or the texts as they are (--protected). Give one."
        others = {"scorer_reply", "model_classes", "retrain", "stress", "concept", "twin_text", "rule_twins", "edited"}
        others |= set() if self.is_ranked_by_prompt else {"rank", "list", "shown", "score", "exclude", "challenger"}
        if given := [flag_of(name) for name in chosen if name in others]:
            yield f"The lists are drawn here, so {listing(given, quote=False)} cannot be used. Leave that out."


def _letters(column: str) -> str:
    return re.sub(r"[\W_]+", "", column.casefold())


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelOptions(ScorerOptions):
    model: Any = _option(
        "object", "NAME", "Hub name or folder of your own classifier or, with a prompt, language model."
    )
    encoder: str = _option("text", "NAME", "Hub name or folder of the text encoder.", DEFAULT_ENCODER)
    pooling: str | None = _option(("cls", "mean", "last"), None, "Pooling; by default what suits the encoder.")
    head: str = _option(("logistic", "mlp"), None, "The kind of model that is trained here.", "logistic")

    @property
    def open_model(self) -> str | None:
        return self.model if self.prompt and isinstance(self.model, str) else None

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
        if self.scorer is not None and self.model is not None:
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

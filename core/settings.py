"""Everything that a user can choose about an audit.

One dataclass serves Python keywords, TOML keys, command-line flags and the dashboard, so they cannot drift apart.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from numbers import Real
from typing import Any

from .errors import InputError, listing

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
RETRAIN_ONLY = {"retrain": True, "skip_counterfactuals": True}
_RETRAINING = ("penalty", "lambdas", "seeds", "max_gap", "preset", "hidden", "epochs", "fine_tune", "compare_inputs")
_OF_GROUPS = ("fail_on", "retrain", "twin_text", "rule_twins", "hiring", "reference")


def _option(kind: str | tuple[str, ...], metavar: str | None, text: str, default: Any = None) -> Any:
    """A field with what the command line needs. `kind` names a key of `_READERS`, or lists the choices."""
    default = {"flag": False, "repeated": (), "list": (), "numbers": ()}.get(str(kind), default)
    metadata = {"kind": kind, "metavar": metavar, "help": text}
    if kind in ("bands", "merge"):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """Roles, tolerances and methods. Build one with `Settings.of`, which checks the values."""

    protected: tuple[str, ...] = _option("repeated", "COL", "Protected column. Repeat it to audit an intersection too.")
    label: str | None = _option("text", "COL", "The true outcome.")
    prediction: str | None = _option("text", "COL", "The decision.")
    score: str | None = _option("text", "COL", "A score; at or above the threshold is positive.")
    threshold: float | None = _option("number", "T", "The threshold for the score.")
    positive: str | None = _option("text", "VALUE", "The positive class; 1, true and yes are understood.")
    adverse: bool = _option("flag", None, "The positive class harms the person.")
    reference: tuple[str, ...] = _option("repeated", "GROUP", "Compare with this group; COL=GROUP names its column.")
    weight: str | None = _option("text", "COL", "Sampling weights.")
    frequency_weights: bool = _option("flag", None, "Each weight counts identical people.")
    bands: Mapping[str, tuple[float, ...]] = _option("bands", "COL=25,45", "Cut a numeric protected column.")
    merge: Mapping[str, Mapping[str, str]] = _option("merge", "COL OLD NEW", "Count group OLD as group NEW.")
    missing: tuple[str, ...] = _option("repeated", "VALUE", "A value that means 'not known', beside blank and '?'.")

    sheet: str | None = _option("text", "NAME", "The sheet of a workbook.")
    encoding: str | None = _option("text", "NAME", "The file's encoding, if not UTF-8, UTF-16 or Windows-1252.")
    decimal: str | None = _option(("point", "comma"), None, "The decimal mark, where the numbers leave it open.")

    text: str | None = _option("text", "COL", "The model's input: a text column.")
    features: tuple[str, ...] = _option("list", "A,B,C", "The model's input: feature columns.")
    categorical: tuple[str, ...] = _option("list", "A,B", "Columns whose numbers are codes for categories.")
    vectors: Any = _option("object", "FILE.npy", "The model's input: one vector for each row.")
    encoder: str = _option("text", "NAME", "Hub name or folder of the text encoder.", DEFAULT_ENCODER)
    pooling: str | None = _option(("cls", "mean"), None, "Pooling; by default the encoder's own, or else cls.")
    model: Any = _option("object", "NAME", "Hub name or folder of your own sequence classifier.")
    head: str = _option(("logistic", "mlp"), None, "The kind of model that is trained here.", "logistic")
    split: str | None = _option("text", "COL", "A column of train, validation and test.")

    direction: str | None = _option(("causal", "anticausal"), None, "Default: causal for features, else anticausal.")
    adjust_for: tuple[str, ...] = _option("repeated", "COL", "Hold this column fixed in the counterfactuals.")
    erasure: str = _option(("orthogonal", "leace"), None, "The projection that erases the group.", "orthogonal")
    stochastic: bool = _option("flag", None, "Add the target group's noise to each counterfactual.")
    twin_text: str | None = _option("text", "COL", "A real edit of the text; may be blank.")
    twin_group: str | None = _option("text", "COL", "The group that the twin was edited to.")
    rule_twins: bool = _option("flag", None, "Make twins by swapping English pronouns and titles.")
    concept: tuple[str, ...] = _option("repeated", "COL", "A column for the concept-effect grid. Repeat it.")
    edit_set: str | None = _option("text", "COL", "An id that an original shares with the real edits of it.")
    edited_concept: str | None = _option("text", "COL", "The concept that a row was edited on; blank in an original.")
    umap: bool = _option("flag", None, "Also compute UMAP maps before and after erasure.")
    skip_counterfactuals: bool = _option("flag", None, "Leave out the counterfactuals, probes and proxies.")

    retrain: bool = _option("flag", None, "Also retrain across λ, as 'evenhand retrain' does.")
    penalty: str | None = _option(("marginal", "conditional"), None, "Retrain with this penalty only.")
    lambdas: tuple[float, ...] = _option("numbers", "0,1,10", "The penalty's strengths; 0 is always added.")
    seeds: int | None = _option("integer", "N", "How many seeds to retrain with, each on a split of its own.")
    max_gap: float | None = _option("number", "G", "The chosen model's largest gap; by default the gap tolerance.")
    preset: str | None = _option(("paper",), None, "Train as Gunluk and Vaidhya did.")
    hidden: tuple[float, ...] = _option("numbers", "100,30", "The retrained model's hidden layers; 0 for none.")
    epochs: int | None = _option("integer", "N", "The epochs of retraining.")
    fine_tune: bool = _option("flag", None, "Retrain the whole encoder, not only a head. It is slow.")
    compare_inputs: bool = _option("flag", None, "Also retrain with the protected column as an input, or without.")
    stress: bool = _option("flag", None, "Also run the suffix stress test on the text.")

    ratio_tolerance: float = _option("number", "R", "The lowest acceptable impact ratio.", 0.8)
    gap_tolerance: float = _option("number", "G", "The largest acceptable gap between rates.", 0.05)
    shift_tolerance: float = _option("number", "S", "The largest acceptable counterfactual shift.", 0.02)
    hiring: bool = _option("flag", None, "Add hiring tables in the form of Local Law 144.")
    omit_small_groups: bool = _option("flag", None, "Give no hiring ratio for groups under 2% of the rows.")
    fail_on: str | None = _option(("flagged", "inconclusive"), None, "Exit with status 1 on this verdict or worse.")
    seed: int = _option("integer", "N", "The seed of every random choice.", 0)
    cluster: str | None = _option("text", "ADDRESS", "A Dask scheduler that does the counting, encoding and moments.")

    @classmethod
    def of(cls, **values: Any) -> "Settings":
        """Settings from loosely typed values. None stands for the default."""
        settings = cls.typed(**values)
        settings._check()
        return settings

    @classmethod
    def typed(cls, **values: Any) -> "Settings":
        """As `of`, without checking that the values make an audit together."""
        kinds = {item.name: item.metadata["kind"] for item in fields(cls)}
        read = {}
        for name, value in values.items():
            if name not in kinds:
                near = get_close_matches(name, kinds, 1)
                raise InputError(f"There is no setting '{name}'." + (f" Did you mean '{near[0]}'?" if near else ""))
            if value is not None:
                read[name] = _read(name, kinds[name], value)
        return cls(**read)

    @property
    def retraining(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _RETRAINING}

    def retraining_with(self, **options: Any) -> "Settings":
        if others := options.keys() - set(_RETRAINING):
            raise InputError(f"{listing(others)} cannot change within an audit. Start another with that setting.")
        return Settings.of(**vars(self) | options)

    @property
    def wants_counterfactuals(self) -> bool:
        return self.has_input and not self.skip_counterfactuals

    @property
    def has_input(self) -> bool:
        return bool(self.text or self.features) or self.vectors is not None

    @property
    def anticausal(self) -> bool:
        return self.direction == "anticausal" or (self.direction is None and not self.features)

    @property
    def columns(self) -> list[str]:
        """Every column that has a role."""
        single = (self.label, self.prediction, self.score, self.weight, self.text, self.split)
        named = (
            *self.protected,
            *single,
            self.twin_text,
            self.twin_group,
            *self.features,
            *self.adjust_for,
            *self.concept,
            self.edit_set,
            self.edited_concept,
        )
        return list(dict.fromkeys(name for name in named if name))

    def as_dict(self) -> dict[str, Any]:
        """Every setting as plain data. An array or a model object is given by its type."""
        plain = {item.name: getattr(self, item.name) for item in fields(self)}
        for name in ("vectors", "model"):
            if not isinstance(plain[name], str | None):
                plain[name] = f"<{type(plain[name]).__name__}>"
        return plain

    def chosen(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        defaults = Settings().as_dict()
        return {name: value for name, value in self.as_dict().items() if value != defaults[name]}

    def _check(self) -> None:
        inputs = bool(self.text) + bool(self.features) + (self.vectors is not None)
        decided = self.prediction or self.score
        faults = [
            (
                not (self.protected or self.concept or self.stress),
                "No protected column is chosen. Name the column that holds the groups (--protected).",
            ),
            (
                not self.protected and any(getattr(self, name) for name in _OF_GROUPS),
                "Gates, retraining, twins, hiring tables and reference groups are about a protected column. "
                "Name one (--protected), or leave those out.",
            ),
            (self.concept and not inputs, "Concept effects need the model's input. Give text, features or vectors."),
            (
                bool(self.edit_set) != bool(self.edited_concept) or (self.edit_set and not self.concept),
                "Real edits take concept columns (--concept), the id that ties an original to its edits (--edit-set) "
                "and the concept that each was edited on (--edited-concept). Name all three.",
            ),
            (inputs > 1, "The model has one input. Give only one of text, features and vectors."),
            (
                self.retrain and not (self.label and inputs),
                "Retraining takes the true outcome (--label) and the model's input: text, features or vectors.",
            ),
            (
                not decided and not (inputs and (self.label or self.model is not None)),
                "There are no decisions to audit. Name their column (--prediction), or a score with its "
                "threshold, or a label with text or features to train a model on. To audit the recorded outcomes "
                "themselves, give their column as the decisions.",
            ),
            (
                self.score and not self.prediction and self.threshold is None,
                f"The score '{self.score}' needs a threshold (--threshold): a score at or above it is positive.",
            ),
            (
                self.threshold is not None and (not self.score or self.prediction),
                "A threshold turns a score into decisions. Give it with a score column and no prediction column.",
            ),
            (isinstance(self.model, str) and not self.text, "A Hugging Face model reads text. Name its column."),
            (self.model is not None and not inputs, "The model needs its input. Give text, features or vectors."),
            (
                not isinstance(self.model, str | None) and not hasattr(self.model, "predict_proba"),
                "The model must be a Hugging Face name or folder, or an object with predict_proba.",
            ),
            ((self.twin_text or self.rule_twins) and not self.text, "Twins are edits of a text. Name the text column."),
            (self.twin_text and self.rule_twins, "Choose either a column of twins or rule-made twins."),
            (self.twin_group and not self.twin_text, "A twin group needs the column of twin texts (--twin-text)."),
            (self.frequency_weights and not self.weight, "Frequency weights need the weight column (--weight)."),
            (not 0 < self.ratio_tolerance <= 1, "The ratio tolerance must be above 0 and at most 1, such as 0.8."),
            (not 0 <= self.gap_tolerance < 1, "The gap tolerance must be from 0 to below 1: five points is 0.05."),
            (not 0 <= self.shift_tolerance < 1, "The shift tolerance must be from 0 to below 1: two points is 0.02."),
            (not 0 <= self.seed < 2**32, "The seed must be a whole number from 0 to 4,294,967,295."),
            (self.fine_tune and not self.text, "Fine-tuning trains a text encoder. Name the text column."),
            (self.stress and not (self.text and self.label), "The stress test takes a text column and a label."),
            (self.compare_inputs and not self.features, "Only a model of features can read the protected column."),
            (not all(0 <= value <= 1e6 for value in self.lambdas), "Each λ must be from 0 to 1,000,000."),
            (len(self.lambdas) > 500, "A sweep takes at most 500 values of λ."),
            (self.seeds is not None and not 1 <= self.seeds <= 100, "The number of seeds must be from 1 to 100."),
            (self.epochs is not None and not 1 <= self.epochs <= 10_000, "The epochs must be from 1 to 10,000."),
            (not 0 <= (self.max_gap or 0) <= 1, "The largest gap must be from 0 to 1: five points is 0.05."),
            (
                len(self.hidden) > 8 or not all(width % 1 == 0 and 0 <= width <= 4_096 for width in self.hidden),
                "Give at most 8 hidden layers, each a whole number of units up to 4,096.",
            ),
        ]
        for broken, message in faults:
            if broken:
                raise InputError(message)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        raise TypeError
    return str(value)


def _texts(value: Any) -> tuple[str, ...]:
    single = isinstance(value, str | int | float)
    return tuple(dict.fromkeys(map(_text, [value] if single else value)))


def _number(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(number := float(value)):
        raise ValueError
    return number


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError
    return bool(value)


_READERS: dict[str, tuple[str, Any]] = {
    "text": ("a single name or value", _text),
    "repeated": ("a name or a list of names", _texts),
    "list": ("a list of names", _texts),
    "number": ("a finite number", _number),
    "numbers": (
        "a list of numbers",
        lambda value: tuple(map(_number, [value] if isinstance(value, Real | str) else value)),
    ),
    "integer": ("a whole number", lambda value: int(str(value))),
    "flag": ("true or false", _flag),
    "object": ("a path", lambda value: os.fspath(value) if isinstance(value, os.PathLike) else value),
    "bands": (
        "cut points for each column, such as age = [25, 45]",
        lambda value: {
            str(name): tuple(sorted({_number(cut) for cut in _texts(cuts)})) for name, cuts in value.items()
        },
    ),
    "merge": (
        "old and new names for each column, such as race = {Asian = 'Other'}",
        lambda value: {str(name): {_text(a): _text(b) for a, b in pairs.items()} for name, pairs in value.items()},
    ),
}


def _read(name: str, kind: str | tuple[str, ...], value: Any) -> Any:
    if isinstance(kind, tuple):
        if str(value).lower() not in kind:
            raise InputError(f"The setting '{name}' must be one of {listing(kind)}, not '{value}'.")
        return str(value).lower()
    expected, reader = _READERS[kind]
    try:
        return reader(value)
    except (TypeError, ValueError, AttributeError):
        raise InputError(f"The setting '{name}' must be {expected}, not {value!r}.") from None

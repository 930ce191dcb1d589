"""Everything that a user can choose about an audit, gathered from the analyses into one flat dataclass."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

from . import analyses

FilePath: TypeAlias = str | PathLike[str]
Names: TypeAlias = str | Iterable[str] | None
Column: TypeAlias = str | Iterable[Any] | None
"""A column's name, or its values."""
Columns: TypeAlias = str | Iterable[Any] | None
"""One column or several, each by its name or its values."""
Value: TypeAlias = str | float
Values: TypeAlias = Value | Iterable[Value] | None
ColumnValues: TypeAlias = Values | Mapping[str, Values]

_OPTION_CLASSES = [module.OPTIONS for module in reversed(analyses.modules("options"))]


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings(*_OPTION_CLASSES):  # type: ignore[misc]
    """Roles, tolerances and methods. Build one with `Settings.of`, which checks the values."""


class PredictKeywords(TypedDict, total=False):
    """The settings that `predict` takes: how to read the table, and how to reach the model beneath a correction."""

    score: Column
    vectors: Any
    missing: ColumnValues
    not_missing: ColumnValues
    sheet: str | None
    encoding: str | None
    decimal: Literal["point", "comma"] | None
    scorer: Any
    budget: int | None
    scorer_batch: int | None
    scorer_concurrency: int | None
    scorer_timeout: float | None
    scorer_request: str | None
    scorer_reply: str | None
    scorer_reuse: bool


class Keywords(PredictKeywords, total=False):
    """The fields of `Settings` but `protected`, as a caller may give them, for editors and type checkers.

    Declare a dict of them as `roles: evenhand.Keywords`, and a type checker accepts `audit(table, **roles)`.
    """

    reference: Values
    bands: Mapping[str, Iterable[float]] | None
    merge: Mapping[str, Mapping[Any, Value]] | None
    one_hot: Mapping[str, Iterable[str]] | Names
    group_probabilities: Mapping[str, Iterable[str]] | Names
    known_groups: Column
    weight: Column
    frequency_weights: bool
    prediction: Column
    threshold: float | None
    low_is_positive: bool
    top: int | str | None
    rank: Column
    list: Column
    shown: Column
    stage: Column
    stages: Names
    status: Column
    selected: Column
    total: Column
    amount: Column
    label: Column
    label_threshold: float | None
    positive: Values
    adverse: bool
    favourable: bool
    unit: Column
    no_unit: bool
    widen_only: bool
    segment: Column
    time: Column
    date_order: Literal["day", "month", "year"] | None
    challenger: Column
    call_rows: str | None
    call_decision: str | None
    call_outcome: str | None
    call_other_outcome: str | None
    text: Column
    features: Columns
    categorical: Names
    split: Column
    twin_text: Column
    twin_group: Column
    rule_twins: bool
    edited: Any
    exclude: ColumnValues
    blank: Literal["no", "yes", "unknown"] | None
    seed: int | None
    cluster: str | None
    scorer_base: Any
    scorer_score: Column
    model_classes: Mapping[Any, Value] | Names
    prompt: Iterable[FilePath] | FilePath | None
    scorer_model: str | None
    answer: str | None
    model: Any
    encoder: FilePath | None
    pooling: Literal["cls", "mean", "last"] | None
    head: Literal["logistic", "mlp"] | None
    ratio_tolerance: float | None
    gap_tolerance: float | None
    harm_tolerance: float | None
    fail_on: Literal["flagged", "inconclusive"] | None
    hiring: bool
    omit_small_groups: bool
    control: Columns
    subgroups: Columns
    edit: Iterable[FilePath] | FilePath | None
    templates: Names
    direction: Literal["causal", "anticausal"] | None
    adjust_for: Columns
    erasure: Literal["orthogonal", "leace"] | None
    stochastic: bool
    shift_tolerance: float | None
    umap: bool
    skip_counterfactuals: bool
    concept: Columns
    edit_set: Column
    edited_concept: Column
    retrain: bool
    correct: bool
    stress: bool
    penalty: Literal["marginal", "conditional"] | None
    lambdas: float | Iterable[float] | None
    seeds: int | None
    max_gap: float | None
    fix_only: str | None
    allow_proxies: bool
    error_costs: float | Iterable[float] | None
    keep_rate: bool
    preset: Literal["paper"] | None
    hidden: float | Iterable[float] | None
    epochs: int | None
    fine_tune: bool
    compare_inputs: bool

"""The functions that programs start from. Each raises `InputError`, with the cause and the remedy, on bad input."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from inspect import Parameter, cleandoc, signature
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, Unpack

import pandas as pd
from narwhals.stable.v1.typing import IntoFrame

from .analyses.edits.templates import on_templates
from .analyses.mitigation.options import RETRAIN_ONLY
from .analyses.preflight import Check, no_check
from .analyses.prompt_fixes.exports import ExportedFix, opened_export
from .auditing import Audit
from .data.cluster import connected
from .data.destinations import InputFiles
from .data.named_values import refuse_contested
from .data.reading.files import read_frame, read_path
from .data.reading.frames import ArrowStream, frame_of, with_arrays
from .data.reading.shards import read_roles
from .data.table import Table
from .errors import InputError, is_warning
from .models.external.loading import declared_features
from .models.input_files import input_files
from .models.language.asking import naming_placeholders, with_prompts
from .models.language.erasure import Hooks
from .progress import Progress, silent
from .report.comparison import Comparison
from .settings import Columns, FilePath, Keywords, PredictKeywords, Settings
from .storage.config import read_config
from .storage.saving import read_saved

Source: TypeAlias = pd.DataFrame | FilePath | Mapping[str, Any] | IntoFrame | ArrowStream
Saved: TypeAlias = Audit | FilePath
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _spelled_out(keywords: type, **defaults: Any) -> Callable[[_Function], _Function]:
    """Show a function's `**keywords` one by one in `inspect.signature`, and with their flags' help in `help`."""

    def decorate(function: Any) -> Any:
        plain, types, values = signature(function), keywords.__annotations__, vars(Settings()) | defaults
        *parameters, _ = plain.parameters.values()
        lines = [cleandoc(function.__doc__ or ""), "", "Other Parameters", "----------------"]
        for setting in fields(Settings):
            if (name := setting.name) in types:
                parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=values[name], annotation=types[name]))
                lines += [name, f"    {setting.metadata['help']}"]
        function.__signature__, function.__doc__ = plain.replace(parameters=parameters), "\n".join(lines)
        return function

    return decorate


@_spelled_out(Keywords)
def audit(
    table_or_path: Source | None = None,
    protected: Columns = None,
    *,
    config: FilePath | None = None,
    progress: Progress = silent,
    **roles: Unpack[Keywords],
) -> Audit:
    """Run every analysis that the columns allow.

    Parameters
    ----------
    table_or_path : frame, dict of arrays or path, optional
        The table, its file or a folder of shards. A frame is that of pandas, Polars or Arrow, or any other that offers
        the Arrow or the dataframe protocol. Leave it out if every role is given as an array, or to make a text
        model's `edit`s on templates.
    protected : str, array or list of them, optional
        The protected columns. With several, their intersection is audited too. Here and in every other role, an array,
        a Series or a list of values can stand in place of a column's name. A Series needs the index of the frame.
    config : path, optional
        A TOML file of settings. The other keywords, which are the command's flags, override it.
    progress : callable, optional
        Called with the name of each step and the fraction of it that is done.

    Returns
    -------
    Audit
        Its `verdicts` are the findings, and each table is an attribute.

    Examples
    --------
    >>> roles = {"label": "two_year_recid", "score": "decile_score", "threshold": 5, "adverse": True}
    >>> audit = evenhand.audit("assets/compas.csv", "race", **roles)
    >>> audit.verdicts[0].group, audit.passes()
    ('African-American', False)
    >>> evenhand.audit(protected=["F", "F", "M", "M"], prediction=[1, 0, 1, 1]).rows["used"]
    4
    """
    caller = sys._getframe(1)

    def report(step: str, fraction: float) -> None:
        if is_warning(step):
            warnings.warn_explicit(step, UserWarning, caller.f_code.co_filename, caller.f_lineno)
        progress(step, fraction)

    source, named = with_arrays(table_or_path, {**roles, "protected": protected}, Settings)
    with started(source, config, named, report) as unrun:
        return unrun.complete(progress)


@_spelled_out(Keywords, **RETRAIN_ONLY)
def retrain(
    table_or_path: Source | None = None,
    protected: Columns = None,
    *,
    config: FilePath | None = None,
    progress: Progress = silent,
    **roles: Unpack[Keywords],
) -> Audit:
    """Retrain across the strengths of a fairness penalty, beside other mitigations, and choose a model.

    Parameters
    ----------
    table_or_path, protected, config, progress
        As in `audit`. It needs a `label`, and `features`, `text` or `vectors`.

    Returns
    -------
    Audit
        With the tables `sweep` and `chosen` in place of the counterfactuals. Its gate judges the chosen model, and
        `export` writes that model.

    Examples
    --------
    >>> roles = {"label": "two_year_recid", "features": ["age", "priors_count"], "adverse": True}
    >>> retrained = evenhand.retrain("assets/compas.csv", "sex", lambdas=[3], seeds=1, epochs=5, **roles)
    >>> retrained.export("retrained")
    """
    keywords: dict[str, Any] = {**RETRAIN_ONLY, **roles}
    retrained = audit(table_or_path, protected, config=config, progress=progress, **keywords)
    retrained.judged = retrained.fixing if retrained.settings.skip_counterfactuals else None
    return retrained


@_spelled_out(Keywords, **RETRAIN_ONLY, correct=True)
def correct(
    table_or_path: Source | None = None,
    protected: Columns = None,
    *,
    config: FilePath | None = None,
    progress: Progress = silent,
    **roles: Unpack[Keywords],
) -> Audit:
    """Learn corrections on top of your own model, across the strengths of a fairness penalty, and choose one.

    Parameters
    ----------
    table_or_path, protected, config, progress
        As in `audit`. It needs your model, as `score`, `scorer` or `model`, and `features`, `text` or `vectors`.

    Returns
    -------
    Audit
        As from `retrain`.

    Examples
    --------
    >>> roles = {"label": "two_year_recid", "features": ["age", "priors_count"], "adverse": True}
    >>> model = {"score": "decile_score", "threshold": 5}
    >>> corrected = evenhand.correct("assets/compas.csv", "sex", lambdas=[3], seeds=1, epochs=5, **roles, **model)
    >>> corrected.export("corrected")
    """
    roles["correct"] = True
    return retrain(table_or_path, protected, config=config, progress=progress, **roles)


def load(path: FilePath) -> Audit:
    """Open a saved audit. No scorer is called.

    Parameters
    ----------
    path : path
        A file from `Audit.save` or `--save`, of this or any earlier release.

    Returns
    -------
    Audit
        With the findings that it was saved with. `Audit.rejudged` applies today's rules.

    Examples
    --------
    >>> audit = evenhand.audit("assets/compas.csv", "sex", score="decile_score", threshold=5, adverse=True)
    >>> _ = audit.save("compas.evenhand")
    >>> evenhand.load("compas.evenhand").headline == audit.headline
    True
    """
    try:
        saved = Audit.reopened(read_saved(Path(path).read_bytes(), str(path)))
    except OSError as error:
        raise InputError(f"The file {path} cannot be opened: {error.strerror}. Check the path.") from None
    saved.input_files = InputFiles(saved_audits=InputFiles.of(path).paths)
    if saved.has_rows:  # It may read its encoder again.
        saved.input_files |= input_files(saved.settings)
    return saved


def changes(before: Saved, after: Saved, *, match: Mapping[str, str] | None = None) -> Comparison:
    """Find who is worse or better off in the later of two audits.

    Parameters
    ----------
    before, after : Audit or path
        The audits, or their saved files.
    match : dict, optional
        The later name of each protected column that was renamed, by its earlier name.

    Returns
    -------
    Comparison
        With a `headline`, the tables `groups`, `criteria` and `settings`, and `to_json` and `to_pdf`.

    Examples
    --------
    >>> roles = {"protected": "sex", "score": "decile_score", "adverse": True}
    >>> before, after = (evenhand.audit("assets/compas.csv", threshold=cut, **roles) for cut in (5, 8))
    >>> table = evenhand.changes(before, after).groups
    """
    old, new = ((saved if isinstance(saved, Audit) else load(saved)).complete() for saved in (before, after))
    comparison = Comparison(old, new, match)
    comparison.input_files = old.input_files | new.input_files
    return comparison


def compare(before: Saved, after: Saved, *, match: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The table `criteria` of `changes`: each criterion in both audits, and its change, the largest first."""
    return changes(before, after, match=match).criteria


@_spelled_out(PredictKeywords)
def predict(
    folder: FilePath, table_or_path: Source, *, encoder: str | None = None, **reading: Unpack[PredictKeywords]
) -> pd.DataFrame:
    """Apply an exported model to every row of a table. Notices are given as warnings.

    Parameters
    ----------
    folder : path
        What `Audit.export` or `--export` wrote. A correction also needs your model, as `scorer` or as a `score` column.
    table_or_path : frame, dict of arrays or path
        The rows to decide.
    encoder : str, optional
        Where the model's encoder, or the language model that was fixed, is now, if it has moved.

    Returns
    -------
    DataFrame
        The table, as a pandas frame, with `prediction` and a probability for each class.

    Examples
    --------
    >>> applicants = pd.DataFrame({"age": [22, 61], "priors_count": [9, 0]})
    >>> decided = evenhand.predict("retrained", applicants)
    """
    source, named = with_arrays(table_or_path, reading, Settings)
    settings = Settings.typed(**named)
    model = opened_export(Path(folder), encoder, settings)
    frame, notices = model.apply(read_table(source, settings, model.columns), settings)
    for notice in notices:
        warnings.warn(notice, stacklevel=2)
    return frame.set_axis(source.index if isinstance(source, pd.DataFrame) else range(len(frame)))


def attach(model: Any, folder: FilePath) -> Hooks:
    """Hook an exported erasure into your own `transformers` model, so that every call of it uses the erasure.

    Parameters
    ----------
    model : transformers.PreTrainedModel
        The model that the erasure was fitted on, at any precision and on any device. Any other is refused.
    folder : path
        What `Audit.export` or `--export` wrote.

    Returns
    -------
    Hooks
        Its `remove()`, or the end of a `with` block, gives the model back as it was. No weight is changed.

    Examples
    --------
    >>> handle = evenhand.attach(model, "fixed")  # doctest: +SKIP
    >>> replies = model.generate(**inputs)  # doctest: +SKIP
    >>> handle.remove()  # doctest: +SKIP
    """
    return ExportedFix.read(Path(folder)).attach(model)


@contextmanager
def started(
    source: Source | None,
    config: FilePath | None,
    roles: dict[str, Any],
    progress: Progress = silent,
    check_settings: Callable[[Settings, InputFiles], None] = lambda *_: None,
    check_rows: Check = no_check,
) -> Iterator[Audit]:
    """An audit in which nothing has run yet. Within the block, it works on its cluster if it names one.

    The checks may refuse it: one before the table is read, and the other before a scorer is paid for its rows.
    """
    given = read_config(Path(config)) if config else {}
    flags = {name: value for name, value in roles.items() if value is not None}
    for name in flags.keys() & given.keys() & {"exclude", "missing", "not_missing"}:  # An answer must undo no other.
        flags[name] = [entry for each in (given, flags) for entry in vars(Settings.typed(**{name: each[name]}))[name]]
    given |= flags
    given |= _known_groups(given)
    refuse_contested(typed := Settings.typed(**given))
    settings = with_prompts(typed)
    if source is None:
        table, settings = on_templates(settings)
    elif settings.templates:
        raise InputError("Templates are for an audit without a table. Leave out one or the other (--templates).")
    settings = settings.changed(**declared_features(settings))
    inputs = InputFiles.of_table(source) | InputFiles.of(config) | input_files(settings)
    inputs |= InputFiles.of(*filter(os.path.isfile, settings.prompt))
    check_settings(settings, inputs)
    with connected(settings.cluster):
        with naming_placeholders(settings):
            if isinstance(source, str | PathLike):
                table = read_roles(Path(source), settings, progress)
            elif source is not None:
                table = read_table(source, settings, settings.columns)
        if readings := tuple(settings.readings(given)):
            table = replace(table, notices=(*readings, *table.notices))
        unrun = Audit(table, settings, progress, check_rows)
        unrun.input_files = inputs
        yield unrun


def _known_groups(given: dict[str, Any]) -> dict[str, str]:
    """An attribute that is given as probabilities, and is named as protected too, may be a column of known groups."""
    if given.get("known_groups") or not given.get("group_probabilities"):
        return {}
    estimated = Settings.typed(group_probabilities=given["group_probabilities"]).protected
    named = Settings.typed(protected=given.get("protected")).protected
    both = [name for name in named if name.casefold() in map(str.casefold, estimated)]
    return {"known_groups": both[0]} if both else {}


def prepared(source: Source, config: FilePath | None, roles: dict[str, Any]) -> Audit:
    """An audit in which nothing has run yet, and whose analyses will run in this process."""
    with started(source, config, roles) as unrun:
        return unrun


def read_table(source: Source, settings: Settings, wanted: list[str]) -> Table:
    """Every column of the table."""
    if isinstance(source, str | PathLike):
        return read_path(Path(source), settings.sheet, settings.encoding, wanted)
    return read_frame(frame_of(source))

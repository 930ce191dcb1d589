"""The functions that programs start from. Each raises `InputError`, with the cause and the remedy, on bad input."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from .analyses.edits.templates import on_templates
from .analyses.mitigation.options import RETRAIN_ONLY
from .analyses.preflight import Check, no_check
from .auditing import Audit
from .data.cluster import connected
from .data.destinations import InputFiles
from .data.reading.files import read_frame, read_path
from .data.reading.shards import read_roles
from .data.table import Table
from .errors import InputError
from .models.input_files import input_files
from .models.outside.loading import declared_features
from .models.outside.predicting import opened
from .progress import Progress, silent
from .report.comparison import Comparison
from .settings import Settings
from .storage.config import read_config
from .storage.saving import read_saved

Source: TypeAlias = pd.DataFrame | str | PathLike[str]
Saved: TypeAlias = Audit | str | PathLike[str]


def audit(
    table_or_path: Source | None = None,
    protected: str | list[str] | None = None,
    *,
    config: str | PathLike[str] | None = None,
    progress: Progress = silent,
    **roles: Any,
) -> Audit:
    """Audit a DataFrame, a file or a folder of shards. With none, a text model's `edit`s are made on templates.

    The keywords are the fields of `Settings`, and override those in `config`.
    """
    with started(table_or_path, config, roles | {"protected": protected}, progress) as own:
        return own.complete(progress)


def retrain(table_or_path: Source, protected: str | list[str] | None = None, **roles: Any) -> Audit:
    """An audit with the retraining sweep in place of the counterfactuals. `Audit.export` writes the chosen model."""
    keywords: dict[str, Any] = RETRAIN_ONLY | roles
    done = audit(table_or_path, protected, **keywords)
    done.judged = "retrain" if done.settings.retrain and done.settings.skip_counterfactuals else None
    return done


def correct(table_or_path: Source, protected: str | list[str] | None = None, **roles: Any) -> Audit:
    """As `retrain`, but the sweep is of corrections on top of the user's `score` column, `scorer` or `model`."""
    return retrain(table_or_path, protected, **roles | {"correct": True})


def load(path: str | PathLike[str]) -> Audit:
    """Open a saved audit."""
    try:
        saved = Audit.reopened(read_saved(Path(path).read_bytes(), str(path)))
    except OSError as error:
        raise InputError(f"The file {path} cannot be opened: {error.strerror}. Check the path.") from None
    saved.input_files = InputFiles(saved_audits=InputFiles.of(path).paths)
    if saved.has_rows:  # It may read its encoder again.
        saved.input_files |= input_files(saved.settings)
    return saved


def changes(before: Saved, after: Saved, *, match: Mapping[str, str] | None = None) -> Comparison:
    """Who is worse or better off in the later audit. `match` gives the later name of a renamed protected column."""
    old, new = ((own if isinstance(own, Audit) else load(own)).complete() for own in (before, after))
    comparison = Comparison(old, new, match)
    comparison.input_files = old.input_files | new.input_files
    return comparison


def compare(before: Saved, after: Saved, *, match: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Each criterion in both audits, and its change (`value`, `low`, `high`), the largest first."""
    return changes(before, after, match=match).criteria


def predict(
    folder: str | PathLike[str], table_or_path: Source, *, encoder: str | None = None, **reading: Any
) -> pd.DataFrame:
    """The table with an exported model's `prediction` and probabilities. Notices are given as warnings.

    `reading` may have `vectors`, `sheet`, `encoding`, `decimal` and `missing`. For a correction, it may have the
    user's model as the `scorer`, or the column of its scores as `score`.
    """
    settings = Settings.typed(**reading)
    model = opened(Path(folder), encoder, settings)
    frame, notices = model.apply(read_table(table_or_path, settings, model.columns), settings)
    for notice in notices:
        warnings.warn(notice, stacklevel=2)
    return frame.set_axis(table_or_path.index if isinstance(table_or_path, pd.DataFrame) else range(len(frame)))


@contextmanager
def started(
    source: Source | None,
    config: str | PathLike[str] | None,
    roles: dict[str, Any],
    progress: Progress = silent,
    check_settings: Callable[[Settings, InputFiles], None] = lambda *_: None,
    check_rows: Check = no_check,
) -> Iterator[Audit]:
    """An audit in which nothing has run yet. Within the block, it works on its cluster if it names one.

    The checks may refuse it: one before the table is read, and the other before a scorer is paid for its rows.
    """
    given = {name: value for name, value in roles.items() if value is not None}
    settings = Settings.typed(**(read_config(Path(config)) if config else {}) | given)
    if source is None:
        table, settings = on_templates(settings)
    elif settings.templates:
        raise InputError("Templates are for an audit without a table. Leave out one or the other (--templates).")
    settings = settings.changed(**declared_features(settings))
    inputs = InputFiles.of_table(source) | InputFiles.of(config) | input_files(settings)
    check_settings(settings, inputs)
    with connected(settings.cluster):
        if isinstance(source, str | PathLike):
            table = read_roles(Path(source), settings, progress)
        elif source is not None:
            table = read_table(source, settings, settings.columns)
        begun = Audit(table, settings, progress, check_rows)
        begun.input_files = inputs
        yield begun


def prepared(source: Source, config: str | PathLike[str] | None, roles: dict[str, Any]) -> Audit:
    """An audit in which nothing has run yet, and whose analyses will run in this process."""
    with started(source, config, roles) as own:
        return own


def read_table(source: Source, settings: Settings, wanted: list[str]) -> Table:
    """Every column of the table."""
    if isinstance(source, pd.DataFrame):
        return read_frame(source)
    if isinstance(source, str | PathLike):
        return read_path(Path(source), settings.sheet, settings.encoding, wanted)
    raise InputError(f"A {type(source).__name__} is not a table. Give a pandas DataFrame or a file's path.")

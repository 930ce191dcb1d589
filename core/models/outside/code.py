"""A Python function or a fitted estimator, given as it is or named as `module:name` or `file.py:name`."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, reduce
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from ...data.values import TEXT, tidy
from ...errors import InputError, listing
from ...progress import Cancelled
from ..versions import as_pandas_reads
from .backend import Backend, by_name, gist
from .replies import Kind, Reply, read_reply


@contextmanager
def guarded(doing: str, more: str = "") -> Iterator[None]:
    """The user's own code may raise anything, or exit with a status that would pass for the gate's."""
    try:
        yield
    except (InputError, Cancelled):
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{doing} ({gist(error)}).{more} Correct that, and run the audit again.") from error


def imported(spec: str) -> Any:
    home, _, name = spec.rpartition(":")
    path = Path(home).expanduser().resolve()
    if home.endswith(".py") and not path.is_file():
        raise InputError(f"There is no file {home} for the scorer. Check the path.")
    if (folder := str(path.parent if home.endswith(".py") else Path.cwd())) not in sys.path:
        sys.path.append(folder)  # Last, so that a file of the user's hides no library.
    with guarded(f"The scorer {spec} cannot be loaded"):
        module = _run(path, path.read_bytes()) if home.endswith(".py") else import_module(home)
        return reduce(getattr, name.split("."), module)


@lru_cache(8)
def _run(path: Path, source: bytes) -> ModuleType:
    """A file is run once, for as long as it stays the same."""
    spec = util.spec_from_file_location(f"_scorer_{hashlib.sha256(bytes(path) + source).hexdigest()[:12]}", path)
    assert spec is not None
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    exec(compile(source, path, "exec"), vars(module))
    return module


def code_backend(model: Any, name: str | None, reads_text: bool, positive: str | None) -> Backend:
    if getattr(model, "__name__", "") == "predict_proba" and hasattr(getattr(model, "__self__", None), "classes_"):
        model = model.__self__  # The method alone would lose the names of the classes.
    if hasattr(model, "predict_proba") or (hasattr(model, "predict") and hasattr(model, "classes_")):
        return _estimator(model, name, reads_text)
    if not callable(model) or isinstance(model, type):
        raise InputError(
            f"The scorer, a {type(model).__name__}, is neither a function nor a fitted classifier. "
            "Give one of those, a URL, or an ONNX or XGBoost file."
        )
    return _function(model, name or getattr(model, "__name__", type(model).__name__), reads_text, positive)


def _given(rows: pd.DataFrame, reads_text: bool) -> str:
    columns = listing((f"{name} ({kind})" for name, kind in rows.dtypes.items()), 20, quote=False)
    return " It was given a list of texts." if reads_text else f" It was given the columns {columns}."


def _function(function: Callable[[Any], Any], name: str, reads_text: bool, positive: str | None) -> Backend:
    def call(rows: pd.DataFrame) -> Reply:
        with guarded("The scorer raised an error", _given(rows, reads_text)):
            answer = function(rows.iloc[:, 0].tolist() if reads_text else as_pandas_reads(rows))
            answer = list(answer) if isinstance(answer, Iterator) else answer
        if isinstance(answer, pd.Series | pd.DataFrame) and answer.index.sort_values().equals(rows.index):
            answer = answer.loc[rows.index]  # It may have sorted or grouped them.
        return read_reply(answer, len(rows), positive)

    code = getattr(function, "__code__", None)
    identity = repr((name, code and (code.co_filename, code.co_firstlineno, code.co_code)))
    description = "your function" + f" {name}" * (name != "<lambda>")
    return Backend(description, identity, call, 64 if reads_text else 1_024, resumes=True)


def _estimator(model: Any, name: str | None, reads_text: bool) -> Backend:
    """Its decisions are those of its own `predict`."""
    columns = tuple(map(str, getattr(model, "feature_names_in_", ())))
    classes = tuple(map(tidy, getattr(model, "classes_", ()))) or None

    def call(rows: pd.DataFrame) -> Reply:
        if getattr(model, "enable_categorical", False):  # XGBoost's own estimator takes no plain text.
            rows = rows.astype({name: "category" for name, kind in rows.dtypes.items() if kind == TEXT})
        rows = as_pandas_reads(rows)
        given = by_name(rows, columns) if columns else rows.iloc[:, 0].tolist() if reads_text else rows
        given = rows.to_numpy() if given is rows and hasattr(model, "n_features_in_") else given
        with guarded("The scorer raised an error", _given(rows, reads_text)):
            decided = own_decisions(model, given, len(rows))
            if hasattr(model, "predict_proba"):
                values = model.predict_proba(given)
            else:
                values = np.asarray(decided)[:, None] == np.asarray(model.classes_)
        reply = read_reply(values, len(rows), decided=decided)
        if classes and reply.values.shape[1] != len(classes):
            raise InputError(
                f"The scorer gives {reply.values.shape[1]} probabilities for {listing(classes)}. Check it."
            )
        kind = Kind.NUMBERS if hasattr(model, "predict_proba") else Kind.PREDICTIONS
        return Reply(reply.values, classes or reply.classes, reply.decided, kind=kind)

    description = f"your {type(model).__name__}" + (f" {name}" if name else "")
    return Backend(description, description, call, classes=classes, columns=columns, levels=frozenset(_levels(model)))


def own_decisions(model: Any, given: Any, rows: int) -> np.ndarray | None:
    """What its `predict` gives, if that decides. In a model that names no classes, it may give probabilities."""
    if not hasattr(model, "predict"):
        return None
    decided = np.ravel(model.predict(given))
    if hasattr(model, "classes_"):
        return decided
    if len(decided) != rows or (decided.dtype.kind == "f" and not np.array_equal(decided, decided.round())):
        return None
    return decided.astype(int) if decided.dtype == bool else decided


def _levels(part: Any, depth: int = 0) -> Iterator[str]:
    """The categories that the encoders within a fitted scikit-learn model know."""
    if isinstance(part, list | tuple) and depth < 20:
        yield from (level for own in part[:50] for level in _levels(own, depth + 1))
    elif hasattr(part, "get_params") and hasattr(part, "__dict__"):
        yield from (level for own in vars(part).get("categories_", ()) for level in own if isinstance(level, str))
        yield from _levels(list(vars(part).values()), depth + 1)

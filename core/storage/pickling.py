"""Pickling an audit, so that it can pass to another process. To store or to share one, save it instead.

The rows, the results and the scorer's answers are kept. What was fitted on the rows is fitted again if it is needed.
"""

import io
import pickle
import threading
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from inspect import isfunction
from typing import Any

import pandas as pd

from ..data.options import Given, Options, is_url
from ..errors import InputError
from ..models.evidence import Evidence
from ..models.external.backend import Backend
from ..models.external.classes import ClassReader
from ..models.external.journal import Journal
from ..models.external.loading import NOT_PICKLED, load_backend
from ..models.external.replies import Reply
from ..models.external.schema import Spelling
from ..models.external.scorer import ExternalScorer
from ..models.external.served import ServedBackend
from ..results.result import Files, Result

_MODELS = ("scorer", "scorer_base", "model")
_LOCKS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}


def pickled(state: Mapping[str, Any]) -> bytes:
    """An audit's attributes, for `pickle.loads`: with no key, and no code but by its name."""
    _Pickler(stream := io.BytesIO()).dump(state)
    return stream.getvalue()


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """How to rebuild an object that holds a lock, a connection, a closure or a key."""
        match value:
            case Options():
                return _settings, (type(value), *_without_secrets(value))
            case Evidence():
                return _new, (Evidence,), vars(value) | {"prepare": (), "_fitted": {}, "client": None}
            case Result():  # An exportable model becomes its files.
                models: dict[int, Files] = {number: partial(dict, files()) for number, files in value.models.items()}
                return _new, (Result,), vars(value) | {"models": models}
            case ExternalScorer():  # It is met before its backend.
                self._external = value
            case Backend():
                return _reloading(value, self._external)
            case Journal():  # Its file is the original's.
                return type(None), ()
        return (_LOCKS[type(value)], ()) if type(value) in _LOCKS else NotImplemented


def _new(kind: type) -> Any:
    return object.__new__(kind)


def _reloading(backend: Backend, external: ExternalScorer) -> tuple[Any, ...]:
    """As `__reduce__` gives it. An endpoint's identity holds its token, and is left out."""
    identity, cells = "" if backend.remote else backend.identity, getattr(backend, "usual_cells", {})
    scorer = _Reloaded(external.settings, external.reader, identity, backend.spellings, cells)
    names = "description", "batch", "concurrency", "classes", "remote", "spellings", "is_prompted"
    kept = {name: getattr(backend, name) for name in names} | {"identity": identity, "call": scorer.call}
    return _backend, (kept | {"stop": scorer.stop}, cells)


def _backend(fields: dict[str, Any], usual_cells: dict[str, Any]) -> Backend:
    return ServedBackend(**fields, usual_cells=usual_cells) if fields["remote"] else Backend(**fields)


def _without_secrets(settings: Options) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The settings with only a record of each of the user's models, and apart from them those that can be pickled."""
    values, public = vars(settings), settings.public()
    models: dict[str, bytes] = {}
    hides_request = public.get("scorer_request") != values.get("scorer_request")
    records: dict[str, Any] = {name: public[name] for name in ("cluster", "scorer_request") if name in values}
    for name in _MODELS:
        if (given := values.get(name)) is None:
            continue
        records[name], model = Given(public[name]), given.content if isinstance(given, Given) else given
        if is_url(model):
            is_safe = model == public[name] and not hides_request
        else:  # Any other object, such as a client or a `partial`, may hold a key.
            is_estimator = hasattr(getattr(model, "__self__", model), "get_params")
            is_safe = isinstance(model, str | bytes) or isfunction(model) or is_estimator
        try:
            models |= {name: pickle.dumps(given)} if is_safe else {}
        except Exception:  # A lambda, or whatever the user's own class raises.
            continue
    return values | records, models


def _settings(kind: type[Options], values: dict[str, Any], models: dict[str, bytes]) -> Options:
    for name, content in models.items():
        try:
            values[name] = pickle.loads(content)
        except Exception:  # It cannot be imported here, as a notebook's function cannot. Its record stays.
            continue
    return kind(**values)


@dataclass(eq=False)
class _Reloaded:
    """A scorer that is loaded again when it is first asked about a new input, and is sent the same spellings."""

    settings: Any
    reader: ClassReader
    identity: str
    spellings: Mapping[str, Spelling | None]
    usual_cells: dict[str, Any]

    @cached_property
    def backend(self) -> Backend:
        models = self.settings.scorer, self.settings.scorer_base
        if any(isinstance(model, Given) and model.content is None for model in models):
            raise InputError(NOT_PICKLED)
        backend = load_backend(self.settings)
        if self.identity not in ("", backend.identity):
            raise InputError("The scorer has changed or moved since this audit was pickled. Audit the table again.")
        backend.spellings.update(self.spellings)
        return replace(backend, usual_cells=self.usual_cells) if isinstance(backend, ServedBackend) else backend

    def call(self, rows: pd.DataFrame) -> Reply:
        backend = self.backend
        return self.reader.read(backend.padded_call(rows) if isinstance(backend, ServedBackend) else backend.call(rows))

    def stop(self) -> None:
        if "backend" in vars(self):
            self.backend.stop()

"""From what the user named to the backend that calls it."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...data.opened_files import recording_reads
from ...data.options import Given, file_name, is_chat_url, is_url
from ...errors import InputError, flag_of
from ..export import DESCRIPTION
from ..options import ModelOptions, ScorerOptions
from .backend import Backend
from .estimators import feature_names
from .exported import exported_backend
from .files import file_backend
from .python_model import code_backend, import_spec
from .schema import spelled

WITHHELD = "A saved audit never calls a model. Audit the table again, and name the scorer."
NOT_PICKLED = (
    "This needs your model, which was left out when the audit was pickled: only a file, a URL with no key in it, an "
    "importable function or a scikit-learn estimator is kept. Audit the table again."
)
_ENDPOINT_SETTINGS = ("scorer_request", "scorer_reply", "scorer_timeout")


def load_backend(settings: ScorerOptions) -> Backend:
    spec, name = settings.scorer, None
    if isinstance(spec, Given):
        if spec.content is None:
            raise InputError(WITHHELD)
        spec, name = spec.content, str(spec)
    if settings.is_prompted:
        from .prompted import prompted_backend
        from .reply_log import ReplyLog

        return prompted_backend(settings, ReplyLog(settings.answer_kind))
    if is_chat_url(spec):
        raise InputError("A chat endpoint needs to be told what to decide. Give its prompt (--prompt).")
    if folder := _export_folder(spec):
        base = replace(settings, scorer=settings.scorer_base, scorer_base=None, scorer_score=None)
        backend = exported_backend(folder, settings, load_backend(base) if base.has_scorer else None)
    elif settings.scorer_base is not None or settings.scorer_score:
        flag = "--scorer-score" if settings.scorer_score else "--scorer-base"
        raise InputError(f"That setting is only for an exported correction. Leave it out ({flag}).")
    elif is_url(spec):
        from .endpoint import Endpoint

        backend = _respelling(Endpoint(spec, settings, name).backend())
    elif unused := [setting for setting in _ENDPOINT_SETTINGS if setting in settings.chosen()]:
        raise InputError(f"That setting is only for a scorer with a URL. Leave it out ({flag_of(unused[0])}).")
    else:
        backend = _respelling(_local_backend(spec, name, settings))
        if isinstance(spec, str):
            backend = replace(backend, description=backend.description.replace(spec, file_name(spec)))
    if settings.scorer_batch and backend.batch == 1 < settings.scorer_batch:
        raise InputError("This scorer takes one input at a time. Leave out the size of a batch (--scorer-batch).")
    return replace(
        backend,
        batch=settings.scorer_batch or backend.batch,
        concurrency=settings.scorer_concurrency or backend.concurrency,
    )


def _respelling(backend: Backend) -> Backend:
    return replace(backend, call=lambda rows: backend.call(spelled(rows, backend.spellings)))


def declared_features(settings: ModelOptions) -> dict[str, Any]:
    """What an exported model needs or, where the user names no input, the columns that the model says it reads."""
    if _export_folder(getattr(settings.scorer, "content", settings.scorer)):
        return dict(load_backend(settings).roles)
    if settings.has_input:
        return {}
    return {"features": load_backend(settings).columns if settings.has_scorer else feature_names(settings.model)}


def _export_folder(spec: Any) -> Path | None:
    path = os.path.expanduser(spec) if isinstance(spec, str) else ""
    return Path(path) if os.path.isfile(os.path.join(path, DESCRIPTION)) and path else None


def _python_backend(model: Any, name: str | None, settings: ScorerOptions) -> Backend:
    backend = code_backend(model, name, bool(settings.text), settings.sole_positive)
    return replace(backend, call=recording_reads()(backend.call))


def _local_backend(spec: Any, name: str | None, settings: ScorerOptions) -> Backend:
    if isinstance(spec, bytes):
        return file_backend(name or "The model", spec, settings.sole_positive)
    if not isinstance(spec, str):
        return _python_backend(spec, name, settings)
    path = Path(spec).expanduser()
    try:
        if path.is_file() and path.suffix != ".py":
            return file_backend(name + path.suffix if name else spec, path.read_bytes(), settings.sole_positive, path)
    except OSError as error:
        raise InputError(f"The file {spec} cannot be opened: {error.strerror}. Check the path.") from None
    location, _, target = spec.rpartition(":")
    if location and all(part.isidentifier() for part in target.split(".")):
        with recording_reads():
            model = import_spec(spec)
        return _python_backend(model, name or spec, settings)
    raise InputError(
        f"The scorer '{spec}' is not module:function, file.py:function, a URL, or a model file that exists. "
        "A Hugging Face classifier has a setting of its own (--model)."
    )

"""An exported model: `model.json`, `head.safetensors` and, after fine-tuning, the folder `encoder`."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ..data.output import json_text
from ..data.roles import TableOptions
from ..errors import InputError, listing
from .corrected import Base, Corrected
from .encoder import Encoder
from .features import ColumnCode, FeatureCode
from .heads import Head
from .hub import checkpoint
from .retrained import OPTIONAL_READ_SETTINGS, READ_SETTINGS, Offsets, RetrainedModel

FORMAT = 2
"""That of a correction. Any other model is written in format 1, which has no `base`."""
PROMPT_FIX = "prompt-fix-1"
"""The format of a fix for a language model and its prompt."""
DESCRIPTION, WEIGHTS, _ENCODER = "model.json", "head.safetensors", "encoder"
CARD, COEFFICIENTS = "MODEL_CARD.md", "coefficients.csv"
_NAMES = DESCRIPTION, WEIGHTS, CARD, COEFFICIENTS
# Fields of `Base` that are stored beside it, by key, since an earlier release refuses a `base` with unknown fields.
_BESIDE_BASE = {"usual_scores": "usual", "score_range": "extent", "former_threshold": "former_threshold"}
# Its embedding is stored, so that any copy of the encoder is accepted and a changed one is not.
_PROBE_TEXT = "The committee read every page twice, and then it put the decision off until spring."


def export_files(model: RetrainedModel) -> dict[str, bytes]:
    """The contents of the export's files, by relative path."""
    arrays = {
        f"layers.{number}.{name}": array
        for number, layer in enumerate(model.head.layers)
        for name, array in zip(("weights", "bias"), layer, strict=True)
    }
    settings, files = model.settings.as_dict(), {}
    description: dict[str, Any] = {
        "format": FORMAT if isinstance(model, Corrected) else 1,
        "classes": model.classes,
        "reading": {name: settings[name] for name in (*READ_SETTINGS, *filter(settings.get, OPTIONAL_READ_SETTINGS))},
        "features": model.code and [asdict(column) for column in model.code.columns],
        "encoder": None,
        "groups": model.offsets and model.offsets.groups,
        "about": model.about,
    }
    if isinstance(model, Corrected):
        description["base"] = asdict(model.base)
        description |= {key: description["base"].pop(name) for key, name in _BESIDE_BASE.items()}
        description["reading"]["categorical"] = settings["categorical"]
    if model.offsets:
        arrays["offsets"] = model.offsets.values
    if encoder := model.encoder:
        arrays["witness"] = encoder.encode([_PROBE_TEXT])[0][0]
        source = encoder.source
        name = None if model.tuned else str(source.folder.resolve()) if Path(source.name).is_dir() else source.name
        description["encoder"] = {"name": name, "pooling": encoder.forward.pooling}
        if model.tuned:
            paths = sorted(path for path in source.folder.rglob("*") if path.is_file())
            files = {f"{_ENCODER}/{path.relative_to(source.folder).as_posix()}": path.read_bytes() for path in paths}
    weights = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    return files | {WEIGHTS: weights, DESCRIPTION: sealed(description, weights)}


def with_promise(files: dict[str, bytes], promise: dict[str, Any]) -> dict[str, bytes]:
    """An export's files, with `promise` in the description's `about`."""
    description = json.loads(files[DESCRIPTION])
    del description["sha256"]
    description["about"]["promise"] = promise
    return files | {DESCRIPTION: sealed(description, files[WEIGHTS])}


def sealed(description: dict[str, Any], weights: bytes) -> bytes:
    description = json.loads(json_text(description))
    return json_text(description | {"sha256": _digest(description, weights)}).encode()


def read_description(folder: Path) -> dict[str, Any] | None:
    """The export's `model.json` in this folder, unverified. None if there is none, or it is another tool's."""
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    is_export = isinstance(description, dict) and description.keys() >= {"format", "reading", "encoder", "sha256"}
    return description if is_export else None


def export_paths(folder: Path) -> list[Path]:
    """The files of the export in this folder, and the folder of its encoder. Other files there are the user's."""
    if not (description := read_description(folder)):
        return []
    paths = [folder / name for name in _NAMES]
    if isinstance(encoder := description["encoder"], dict):
        paths.append(Path(str(encoder["name"])) if encoder.get("name") else folder / _ENCODER)
    return paths


def export_targets(folder: Path, with_encoder: bool) -> list[Path]:
    """The files that an export to this folder may replace or delete. It is refused if any is not an export's."""
    targets = [folder / name for name in ((*_NAMES, _ENCODER) if with_encoder else _NAMES)]
    exported = export_paths(folder)
    if unrelated := [path.name for path in targets if os.path.lexists(path) and path not in exported]:
        raise InputError(
            f"The folder {folder} holds {listing(unrelated)}, which no export wrote, and which this one would replace "
            "or delete. Export to a new or empty folder."
        )
    return [file for path in targets for file in (path.rglob("*") if path.is_dir() else [path]) if not file.is_dir()]


def has_encoder(files: Iterable[str]) -> bool:
    return any(name.startswith(f"{_ENCODER}/") for name in files)


def load_model(folder: Path, encoder: str | None = None) -> RetrainedModel:
    """`encoder` is another name or folder for the same encoder, where the recorded one has moved."""
    description, arrays = read_export(folder)
    if description["format"] == PROMPT_FIX:
        raise InputError(
            f"The folder {folder} holds a fix of a prompt, which is no scorer. Audit what 'predict' writes."
        )
    with _reading(folder):
        return _model(description, arrays, folder, encoder)


def read_export(folder: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The description and the arrays, if they are as they were written."""
    with _reading(folder):
        description, weights = json.loads((folder / DESCRIPTION).read_bytes()), (folder / WEIGHTS).read_bytes()
        if description["format"] not in (1, FORMAT, PROMPT_FIX):
            raise InputError(
                f"The model in {folder} has format {description['format']!r:.20}, and this Evenhand reads up to "
                f"{FORMAT}. Upgrade Evenhand."
            )
        if description.pop("sha256") != _digest(description, weights):
            raise ValueError
        return description, safetensors.numpy.load(weights)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be opened: {error.strerror}. Give the folder that --export wrote, or that you "
            "unzipped the download into."
        ) from None
    except (ValueError, KeyError, TypeError, RecursionError, SafetensorError):
        raise InputError(f"The model in {folder} is damaged or was edited. Export it again.") from None


def with_base_source(
    model: RetrainedModel, column: str | None, has_scorer: bool, flags: tuple[str, str]
) -> RetrainedModel:
    """Set where a correction gets its base scores: `column`, or a scorer. `flags` name the two in a refusal."""
    if not isinstance(model, Corrected):
        if column or has_scorer:
            raise InputError(f"A retrained model needs none of yours. Leave that out ({flags[not has_scorer]}).")
        return model
    base = model.base
    if column and has_scorer:
        raise InputError(f"Give your model's scores in one way: by {flags[0]} or by {flags[1]}.")
    if has_scorer and base.spread:
        raise InputError(f"The scores that were corrected are no probabilities. Give their column ({flags[1]}).")
    if column and base.threshold is None:
        raise InputError(f"This correction takes a probability for each class. Name your model ({flags[0]}).")
    if not (column or has_scorer or base.column):
        other = "" if base.threshold is None else f", or the column of its probabilities ({flags[1]})"
        raise InputError(
            f"This corrects {base.description}, and an exported model never calls one by itself. "
            f"Name that model ({flags[0]}){other}."
        )
    return replace(model, base=replace(base, column=None if has_scorer else column or base.column))


def _digest(description: dict[str, Any], weights: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + weights).hexdigest()


def _model(
    description: dict[str, Any], arrays: dict[str, np.ndarray], folder: Path, moved_to: str | None
) -> RetrainedModel:
    depth = sum(name.endswith(".bias") for name in arrays)
    head = Head([(arrays[f"layers.{number}.weights"], arrays[f"layers.{number}.bias"]) for number in range(depth)])
    code = encoder = offsets = None
    if (columns := description["features"]) is not None:
        levels = [None if column["levels"] is None else tuple(column["levels"]) for column in columns]
        code = FeatureCode(
            tuple(ColumnCode(**column | {"levels": names}) for column, names in zip(columns, levels, strict=True))
        )
    if recorded := description["encoder"]:
        name = moved_to or recorded["name"] or str(folder / _ENCODER)
        encoder = Encoder(checkpoint(name), recorded["pooling"])
        probe, stored = encoder.encode([_PROBE_TEXT])[0][0], arrays["witness"]
        if probe.shape != stored.shape or np.linalg.norm(probe - stored) > 0.02 * np.linalg.norm(stored):
            raise InputError(f"'{name}' is not the encoder that this model was trained on. Give that one (--encoder).")
    if groups := description["groups"]:
        offsets = Offsets(tuple(groups), arrays["offsets"])
    model = RetrainedModel(
        tuple(description["classes"]),
        head,
        TableOptions.typed(**description["reading"]),
        code,
        encoder,
        tuned=bool(recorded) and recorded["name"] is None,
        offsets=offsets,
        about=description["about"],
    )
    if not (base := description.get("base")):
        return model
    base = base | {name: description.get(key) for key, name in _BESIDE_BASE.items()}
    fields: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value for name, value in base.items()}
    return Corrected.of(model, Base(**fields))

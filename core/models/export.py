"""An exported model: `model.json`, `head.safetensors` and, after fine-tuning, the folder `encoder`."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from ..data.output import json_text
from ..data.roles import TableOptions
from ..errors import InputError
from .encoder import Encoder
from .features import ColumnCode, FeatureCode
from .fixed import READING, FixedModel, Offsets
from .heads import Head
from .hub import checkpoint

FORMAT = 1
_DESCRIPTION, _WEIGHTS, _ENCODER = "model.json", "head.safetensors", "encoder"
# Its embedding is stored, so that any copy of the encoder is accepted and a changed one is not.
_WITNESS = "The committee read every page twice, and then it put the decision off until spring."


def files_of(model: FixedModel) -> dict[str, bytes]:
    arrays = {
        f"layers.{number}.{name}": array
        for number, layer in enumerate(model.head.layers)
        for name, array in zip(("weights", "bias"), layer, strict=True)
    }
    settings, files = model.settings.as_dict(), {}
    description: dict[str, Any] = {
        "format": FORMAT,
        "classes": model.classes,
        "reading": {name: settings[name] for name in READING},
        "features": model.code and [asdict(column) for column in model.code.columns],
        "encoder": None,
        "groups": model.offsets and model.offsets.groups,
        "about": model.about,
    }
    if model.offsets:
        arrays["offsets"] = model.offsets.values
    if encoder := model.encoder:
        arrays["witness"] = encoder.encode([_WITNESS])[0][0]
        source = encoder.source
        name = None if model.tuned else str(source.folder.resolve()) if Path(source.name).is_dir() else source.name
        description["encoder"] = {"name": name, "pooling": encoder.forward.pooling}
        if model.tuned:
            paths = sorted(path for path in source.folder.rglob("*") if path.is_file())
            files = {f"{_ENCODER}/{path.relative_to(source.folder).as_posix()}": path.read_bytes() for path in paths}
    weights = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    description = json.loads(json_text(description))
    text = json_text(description | {"sha256": _digest(description, weights)})
    return files | {_WEIGHTS: weights, _DESCRIPTION: text.encode()}


def load_model(folder: Path, encoder: str | None = None) -> FixedModel:
    """`encoder` is another name or folder for the same encoder, where the recorded one has moved."""
    try:
        description, weights = json.loads((folder / _DESCRIPTION).read_bytes()), (folder / _WEIGHTS).read_bytes()
        if description["format"] != FORMAT:
            raise InputError(
                f"The model in {folder} has format {description['format']!r:.20}, and this Evenhand reads format "
                f"{FORMAT}. Upgrade Evenhand."
            )
        if description.pop("sha256") != _digest(description, weights):
            raise ValueError
        return _model(description, safetensors.numpy.load(weights), folder, encoder)
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be opened: {error.strerror}. Give the folder that 'evenhand retrain --export' "
            "wrote, or that you unzipped the download into."
        ) from None
    except (ValueError, KeyError, TypeError, RecursionError, SafetensorError):
        raise InputError(f"The model in {folder} is damaged or was edited. Export it again.") from None


def _digest(description: dict[str, Any], weights: bytes) -> str:
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode() + weights).hexdigest()


def _model(description: dict[str, Any], arrays: dict[str, np.ndarray], folder: Path, other: str | None) -> FixedModel:
    depth = sum(name.endswith(".bias") for name in arrays)
    head = Head([(arrays[f"layers.{number}.weights"], arrays[f"layers.{number}.bias"]) for number in range(depth)])
    code = encoder = offsets = None
    if columns := description["features"]:
        levels = [None if column["levels"] is None else tuple(column["levels"]) for column in columns]
        code = FeatureCode(
            tuple(ColumnCode(**own | {"levels": known}) for own, known in zip(columns, levels, strict=True))
        )
    if recorded := description["encoder"]:
        name = other or recorded["name"] or str(folder / _ENCODER)
        encoder = Encoder(checkpoint(name), recorded["pooling"])
        witness, stored = encoder.encode([_WITNESS])[0][0], arrays["witness"]
        if witness.shape != stored.shape or np.linalg.norm(witness - stored) > 0.02 * np.linalg.norm(stored):
            raise InputError(f"'{name}' is not the encoder that this model was trained on. Give that one (--encoder).")
    if groups := description["groups"]:
        offsets = Offsets(tuple(groups), arrays["offsets"])
    return FixedModel(
        tuple(description["classes"]),
        head,
        TableOptions.typed(**description["reading"]),
        code,
        encoder,
        tuned=bool(recorded) and recorded["name"] is None,
        offsets=offsets,
        about=description["about"],
    )

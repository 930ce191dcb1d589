"""ONNX and XGBoost model files. Neither format holds code, and no pickle is ever opened."""

import hashlib
import tempfile
from pathlib import Path

from ...errors import InputError
from .backend import Backend, guarded, import_extra
from .boosters import xgboost_backend
from .onnx_model import onnx_backend


def file_backend(name: str, content: bytes, positive: str | None, path: Path | None = None) -> Backend:
    """`path` is where the file lies, for an ONNX model whose weights are in files beside it."""
    suffix, digest = Path(name).suffix.lower(), hashlib.sha256(content).hexdigest()
    if content.startswith(b"\x80") or suffix in (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".sav", ".dill"):
        raise InputError(
            f"{name} is a pickle, which can run any code, so it is never opened. Convert the model to ONNX, or load it "
            "in a function of your own and name that, as in score.py:score."
        )
    if suffix == ".onnx":
        with tempfile.TemporaryDirectory() as folder:  # An upload has no neighbours to read.
            if path is None:
                (path := Path(folder, "model.onnx")).write_bytes(content)
            return onnx_backend(name, path, content, digest, positive)
    if content.lstrip().startswith(b"{") and b"learner" in content:
        with guarded(f"The XGBoost model {name} cannot be loaded"):
            booster = import_extra("xgboost", "xgboost").Booster(model_file=bytearray(content))
            return xgboost_backend(booster, f"your XGBoost model {Path(name).name}", digest, positive)
    raise InputError(f"{name} is not a model that can be read. Give an .onnx file, or XGBoost's .json or .ubj.")

"""The files that settings name, so that no output replaces one."""

import os
import sys
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

import numpy as np

from ..data.destinations import InputFiles
from ..data.options import Given, Options, is_url, may_name_files, may_name_model
from .export import export_paths, read_description


def input_files(settings: Options) -> InputFiles:
    """Found by how each setting is declared, so that a new one is covered too. No code is imported to find them.

    A setting of the kind `object` may name a file, a model's folder or code. One that is marked `outside`, or whose
    flag takes a FILE, may name files.
    """
    files = InputFiles()
    for setting in fields(settings):
        if not may_name_files(setting):
            continue
        value = getattr(settings, setting.name)
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, Given) or is_url(item):
                continue
            if not isinstance(item, str):
                files |= InputFiles.of(item.filename if isinstance(item, np.memmap) else None)
                files |= InputFiles(runs_code=callable(item) or hasattr(item, "predict_proba"))
            elif may_name_model(setting):
                files |= model_files(item) | _code_files(item)
            elif os.path.isfile(item):
                files |= InputFiles.of(item)
    return files


def model_files(name: str | Path | None) -> InputFiles:
    """A file with any weights that ONNX keeps beside it, an export's own files, or all of any other folder."""
    if not name:
        return InputFiles()
    path = Path(os.path.expanduser(name))
    if read_description(path):
        return InputFiles.of(*export_paths(path))
    return InputFiles.of(name, path, f"{path}.data", f"{path}_data")


def _code_files(spec: str) -> InputFiles:
    """For `file.py:name` or `module:name`."""
    module = spec.rpartition(":")[0]
    if not module:
        return InputFiles()
    paths = [os.path.expanduser(module)] if module.endswith(".py") else _module_paths(module)
    return replace(InputFiles.of(*paths), runs_code=True)


def _module_paths(module: str) -> Iterator[str]:
    for folder in (*sys.path, "."):
        stem = os.path.join(folder, *module.split("."))
        yield from (f"{stem}.py", os.path.join(stem, "__init__.py"))

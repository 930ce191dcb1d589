"""The files that a study may read, so that its output replaces none."""

import os
from pathlib import Path

from ..data.destinations import InputFiles
from ..examples.public import download_folder
from ..models.input_files import model_files
from .sources import Data


def study_inputs(data: Data, encoder: str | None) -> InputFiles:
    """With no `data`, any public file that is at hand. None of those is JSON, which is what a study writes."""
    folders = [] if data else filter(None, [os.environ.get("EVENHAND_DATA"), download_folder()])
    public = [path for folder in folders for path in Path(folder).glob("*") if path.suffix != ".json"]
    return InputFiles.of(data, *public) | model_files(encoder)

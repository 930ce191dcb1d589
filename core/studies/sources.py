"""The papers' encoder, and the files that users bring to a study."""

from os import PathLike
from pathlib import Path

from ..examples.public import Unavailable, download_folder, local_copy

BERT = "google-bert/bert-base-uncased"
Data = str | PathLike[str] | None


def located(data: Data, names: list[str], how: str) -> Path:
    """The path that was given, or else the first of `names` at hand. `how` says where such a file comes from."""
    if path := Path(data) if data else local_copy(*names):
        return path
    raise Unavailable(
        f"This study needs {how}. Give it (--data), or put it as {names[0]} in {download_folder()} or in the folder "
        "that EVENHAND_DATA names."
    )

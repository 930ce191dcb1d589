"""CEBaB (Abraham et al. 2022, CC BY 4.0): restaurant reviews, each with human edits of one aspect at a time."""

import io
import json
import zipfile

import pandas as pd

from .public import PublicFile

ARCHIVE = PublicFile(
    "CEBaB-v1.1.zip",
    "https://raw.githubusercontent.com/CEBaBing/CEBaB/40e68518fe66a3b5e53b52741c5b180c8a096295/CEBaB-v1.1.zip",
    "afe8ebcb5d18f33297512cd5c7e05f1590b82fb0683367042454c3eda7d5c6ae",
)
ASPECTS = ["food", "service", "ambiance", "noise"]
_SPLITS = {"train_exclusive": "train", "dev": "validation", "test": "test"}


def cebab_table(archive: bytes, splits: dict[str, str] = _SPLITS) -> pd.DataFrame:
    """The archive's `splits`, each under its new name. A label on which the raters did not agree is blank."""
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        parts = [
            pd.DataFrame(json.loads(files.read(f"CEBaB-v1.1/{name}.json"))).assign(split=split)
            for name, split in splits.items()
        ]
    names = {"description": "text", "review_majority": "stars"}
    names |= {f"{aspect}_aspect_majority": aspect for aspect in ASPECTS}
    names |= {"original_id": "review", "edit_type": "edited", "split": "split"}
    reviews = pd.concat(parts, ignore_index=True)[list(names)].rename(columns=names)
    return reviews.fillna("").replace({"no majority": "", "unknown": "Unknown"})

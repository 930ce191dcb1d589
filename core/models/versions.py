"""What differs between the oldest and the newest libraries that Evenhand installs beside."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.values import TEXT


def in_float32() -> dict[str, Any]:
    """The option that loads any weights as float32, under the name that the installed transformers gives it."""
    import torch
    import transformers

    return {"torch_dtype" if transformers.__version__.startswith("4.") else "dtype": torch.float32}


def as_pandas_reads(rows: pd.DataFrame) -> pd.DataFrame:
    """A copy with text as the installed pandas reads it. A model made on pandas 2 finds text by the type `object`."""
    usual = pd.Series(["text"]).dtype
    return rows.astype({name: usual for name, kind in rows.dtypes.items() if kind == TEXT}).copy()


def row_hashes(rows: pd.DataFrame) -> pd.Series:
    """A hash of each row. Adding zero turns −0.0 into 0.0, which an older pandas hashes differently."""
    floats = {name: column + 0.0 for name, column in rows.items() if column.dtype.kind == "f"}
    return pd.util.hash_pandas_object(pd.DataFrame(dict(rows.items()) | floats), index=False)


def by_hash(rows: pd.DataFrame) -> pd.DataFrame:
    """Sorted by `row_hashes`, so that a sample of them does not depend on their order in the table."""
    return rows.iloc[np.argsort(row_hashes(rows).to_numpy())]


def fit_epoch(network: Any, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None, classes: np.ndarray) -> Any:
    """Train an MLP for an epoch. Before scikit-learn 1.7 it takes no weights, so rows are resampled by weight."""
    from sklearn.utils.validation import has_fit_parameter

    if has_fit_parameter(network, "sample_weight"):
        return network.partial_fit(x, y, sample_weight=weights, classes=classes)
    rows = slice(None) if weights is None else network.random_state.choice(len(y), len(y), p=weights / weights.sum())
    return network.partial_fit(x[rows], y[rows], classes=classes)

"""What differs between the oldest and the newest libraries that Evenhand installs beside."""

from typing import Any

import numpy as np
import pandas as pd

from ..data.values import TEXT
from ..errors import InputError


def in_float32() -> dict[str, Any]:
    """The option that loads any weights as float32, under the name that the installed transformers gives it."""
    import torch
    import transformers

    return {"torch_dtype" if transformers.__version__.startswith("4.") else "dtype": torch.float32}


def as_pandas_reads(rows: pd.DataFrame) -> pd.DataFrame:
    """A copy with text as the installed pandas reads it. A model made on pandas 2 finds text by the type `object`."""
    usual = pd.Series(["text"]).dtype
    return rows.astype({name: usual for name, kind in rows.dtypes.items() if kind == TEXT}).copy()


def mlp_weights(network: Any, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    """The option that weights the rows of an MLP, which scikit-learn has from 1.7."""
    from sklearn.utils.validation import has_fit_parameter

    if weights is not None and not has_fit_parameter(network, "sample_weight"):
        raise InputError(
            "An MLP head on weighted rows needs scikit-learn 1.7 or later. Upgrade it, or choose the logistic head "
            "(--head)."
        )
    return {} if weights is None else {"sample_weight": weights}

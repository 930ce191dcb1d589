"""What Evenhand keeps on this machine, in words."""

import pandas as pd

from ..models.cache import cache_folder, size_limit
from ..results.figures import whole


def storage_sentence(stored: pd.DataFrame) -> str:
    return (
        f"The cache in {cache_folder()} holds the embeddings of {stored.texts.sum():,} texts, but not the texts: "
        f"{stored.bytes.sum() / 1e6:,.0f} MB of at most {size_limit() / 1e6:,.0f}. Tables are never written to disk."
    )


def storage_table(stored: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Encoder": stored.encoder,
            "Texts": stored.texts.map(whole),
            "MB": (stored.bytes / 1e6).map(whole),
            "Last used": stored.last_used.map(lambda moment: f"{moment:%Y-%m-%d}"),
        }
    )

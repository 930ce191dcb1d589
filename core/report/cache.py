"""What Evenhand keeps on this machine, in words."""

import pandas as pd

from ..models.cache import answer_files, cache_folder, size_limit, stored
from ..models.external.journal import DAYS
from ..results.blocks import Blocks, Listing, Text
from ..results.figures import whole


def cache_blocks() -> Blocks:
    encoders = stored()
    yield Text(
        "paragraph",
        f"The cache in {cache_folder()} holds the embeddings of {encoders.texts.sum():,} texts, but not the texts: "
        f"{encoders.bytes.sum() / 1e6:,.0f} MB of at most {size_limit() / 1e6:,.0f}. It holds no table. Large tables "
        "are worked on in unnamed temporary files, which go when the work ends.",
    )
    if files := answer_files():
        megabytes = sum(file.stat().st_size for file in files) / 1e6
        yield Text(
            "paragraph", f"It also holds scorers' answers, but not their inputs, for {DAYS} days: {megabytes:,.1f} MB."
        )
    if len(encoders):
        shown = {
            "Encoder": encoders.encoder,
            "Texts": encoders.texts.map(whole),
            "MB": (encoders.bytes / 1e6).map(whole),
        }
        yield Listing("cache", pd.DataFrame(shown | {"Last used": encoders.last_used.dt.strftime("%Y-%m-%d")}))

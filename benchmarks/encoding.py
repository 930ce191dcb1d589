"""Encoding biographies with MiniLM against sentence-transformers, and as a share of the machine's peak.

MiniLM encodes 69 biographies a second, which is 63% of a peak of 185 GFLOP/s. Encoding stays in float32. bfloat16 is
1.7 times as fast, but makes a text's vector depend on its batch and on the processor, so that an exported model would
not repeat its predictions.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from sentence_transformers import SentenceTransformer

from benchmarks.timing import Race, empty_cache, public, scaled, timed, within
from evenhand.models.encoder import Encoder
from evenhand.models.hub import checkpoint
from evenhand.models.options import DEFAULT_ENCODER


def centred_cosine(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a - b.mean(0), b - b.mean(0)
    return np.asarray((a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))


def peak_flops(side: int) -> float:
    """Float32 operations a second in a large product, by whichever library is faster here."""
    square = np.ones((side, side), np.float32)
    other, tensor = square.copy(), torch.ones(side, side)
    return 2 * side**3 / min(timed(lambda: square @ other, 5)[0], timed(lambda: tensor @ tensor, 5)[0])


def races(scale: float = 1) -> Iterator[Race]:
    texts = pd.read_csv(public("bios.csv.gz")).hard_text.drop_duplicates().head(scaled(2_000, scale)).tolist()
    peer, encoder = SentenceTransformer(DEFAULT_ENCODER), Encoder(checkpoint(DEFAULT_ENCODER))

    def uncached() -> np.ndarray:
        with empty_cache():
            return encoder.encode(texts)[0]

    (theirs, expected), (ours, vectors) = timed(lambda: peer.encode(texts), 2), timed(uncached, 2)
    agreement = within(1 - centred_cosine(vectors, expected).min(), 1e-3, "centred cosine of 1")
    lengths = np.array([len(ids) for ids in peer.tokenizer(texts, truncation=True, max_length=256)["input_ids"]])
    config = peer[0].auto_model.config
    width, each_token = config.hidden_size, 4 * config.hidden_size + 2 * config.intermediate_size
    operations = 2 * config.num_hidden_layers * width * (each_token * lengths + 2 * lengths**2).sum()
    flops = peak_flops(scaled(2_048, scale, 256))
    rate = f"{len(texts) / ours:.0f} a second, {operations / ours / flops:.0%} of {flops / 1e9:.0f} GFLOP/s"
    yield Race(f"Encode {len(texts):,} biographies ({rate})", "sentence-transformers' encode", ours, theirs, agreement)
    with empty_cache():
        encoder.encode(texts)
        cached, again = timed(lambda: encoder.encode(texts)[0])
    yield Race(
        "The same, from the cache",
        "sentence-transformers' encode",
        cached,
        theirs,
        within(np.abs(again - vectors).max(), 1e-6, "vectors"),
    )

"""Servers of one protocol differ in what they take and give. The first few inputs find out how to ask this one."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from ...errors import InputError, Notice, listing
from .backend import Refused
from .protocols import Request, Unbatched
from .replies import BINARY, Reply

Ask = Callable[[Request, pd.DataFrame], Reply]


def negotiate(request: Request, rows: pd.DataFrame, ask: Ask, needs_probabilities: bool) -> tuple[Request, Reply]:
    """The request that this server answers best, and its reply for `rows`."""
    if request.name == "huggingface" and request.reads_text:
        return _flat_or_nested(request, rows, ask)
    if request.name == "kserve":
        request, reply = _named_or_matrix(request, rows, ask)
    else:
        reply = ask(request, rows)
    if reply.labels is None or reply.classes or request.reply_path:
        return request, reply
    richer = replace(request, asks_probabilities=True)
    with suppress(InputError):  # A server that has no probabilities may fail in any way.
        if request.name == "kserve" and (both := ask(richer, rows)).classes and both.labels is not None:
            return richer, both
        if request.name == "mlflow" and needs_probabilities and (second := ask(richer, rows)).classes:
            # It gives these in place of its decisions. Only the classes 0 and 1 tell which column is whose.
            likeliest = np.nan_to_num(second.values).argmax(1).astype(str)
            if second.classes == BINARY and not (set(reply.labels) <= set(BINARY) and any(reply.labels == likeliest)):
                richer = replace(richer, columns=("first", "second"))
            return richer, replace(second, classes=richer.columns or second.classes)
    return request, reply


def _flat_or_nested(request: Request, rows: pd.DataFrame, ask: Ask) -> tuple[Request, Reply]:
    """Hugging Face's pipelines take a flat list. Text Embeddings Inference reads that as one text, or as one pair."""
    try:
        return request, ask(replace(request, must_be_batched=True), rows)
    except (Refused, Unbatched) as flat_error:
        nested = replace(request, nested=True)
        with suppress(Refused):
            return nested, ask(nested, rows)
        if isinstance(flat_error, Refused):
            raise
    return request, ask(request, rows)


def _named_or_matrix(request: Request, rows: pd.DataFrame, ask: Ask) -> tuple[Request, Reply]:
    """Names come first, since a model that knows them can then check them."""
    try:
        return request, ask(request, rows)
    except Refused as named_error:
        if request.is_matrix or request.reads_text or rows.select_dtypes(["number", "bool"]).shape != rows.shape:
            raise
        matrix = replace(request, is_matrix=True)
        try:
            reply = ask(matrix, rows)
        except Refused:
            raise named_error from None
        if named_error.status == 500 and rows.shape[1] > 1:  # The server took the names, and the model did not.
            raise InputError(
                f"The scorer fails on the columns {listing(rows, 20)}, and takes the same numbers without names, so "
                "it was probably fitted on other names or in another order. Give them as it was fitted (--features). "
                "If the order is right, send no names (--scorer-request matrix)."
            ) from None
        return matrix, reply


def order_notices(request: Request, rows: pd.DataFrame, reply: Reply, ask: Ask) -> list[str]:
    """A server may take names, and its model still read the columns by position. Swapping some shows if it does."""
    if request.name not in ("mlflow", "kserve") or rows.shape[1] < 2 or request.declares(rows):
        return []
    if not request.is_matrix:
        numeric = list(rows.select_dtypes("number"))
        moved = numeric if len(numeric) > 1 else list(rows)
        swaps = dict(zip(moved, moved[1:] + moved[:1], strict=True))
        try:
            swapped = ask(request, rows[[swaps.get(name, name) for name in rows]]).values
        except Refused:
            return []
        except InputError:
            swapped = np.array(-1)
        is_fine_grained = ((reply.values > 0.001) & (reply.values < 0.999)).any()  # Classes often stay by chance.
        if is_fine_grained and np.allclose(reply.values, swapped, rtol=0, atol=1e-6, equal_nan=True):
            return []
    text = f"The scorer may read its features by position, and gets them in the order {listing(rows, 100)}."
    return [Notice(f"{text} Confirm that it was fitted in that order.", "features")]

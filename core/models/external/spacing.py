"""Whether a scorer knows a file's words with the spaces around them, as pandas keeps them, or without.

A model that was fitted on ' Male' often takes 'Male' for an unknown value, and answers without complaint.
"""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd

from ...data.table import Table
from ...data.values import TEXT
from ...errors import InputError, listing
from ..versions import by_hash
from .batch_client import BatchClient
from .digit_codes import differ, noise_tolerance

_ROWS = 24


def choose_spacing(
    client: BatchClient, inputs: pd.DataFrame, names: list[str], table: Table, notices: list[str]
) -> pd.DataFrame:
    """The stripped `inputs`, or those with the file's spaces if the scorer responds to `names` only then.

    It calls `client.connect`.
    """
    if not (written := _as_written(inputs[names], table)):
        client.connect(inputs)
        return inputs
    failure, is_known = None, False
    try:
        client.connect(inputs)
        is_known = _responds_to(client, inputs, written)
    except InputError as error:
        failure = error
    if not is_known:
        spaced = inputs.assign(**written)
        with suppress(InputError):
            if failure:
                client.connect(spaced)
            if _responds_to(client, spaced, written):
                notices.append(
                    f"The scorer gets the words of {listing(written)} with the file's spaces around them: without "
                    f"those, it {'fails' if failure else 'takes no notice of them'}."
                )
                return spaced
    if failure:
        raise failure
    notices.append(
        f"The scorer gets the words of {listing(written)} without the file's spaces around them. If it was fitted "
        "with those, its answers here are not its real ones: give it a DataFrame instead."
    )
    return inputs


def _as_written(inputs: pd.DataFrame, table: Table) -> dict[str, pd.Series]:
    """The columns whose words mostly have spaces in the file, with each word as it is most often written there."""
    columns = {}
    for name, words in inputs.items():
        if table.from_file and words.dtype == TEXT and words.count():
            cells = table.column(name).set_axis(words.index)[words.notna()]
            if name in table.indented:  # Within quotation marks, the space was kept.
                cells = cells.where(cells.str.startswith(" "), " " + cells)
            if (cells != cells.str.strip()).mean() > 0.5:
                usual = cells.groupby(words).value_counts().sort_values(kind="stable").index
                columns[name] = words.map(dict(iter(usual))).astype(TEXT)
    return columns


def _responds_to(client: BatchClient, inputs: pd.DataFrame, names: Collection[str]) -> bool:
    """Whether any answer changes when some rows swap these words among themselves."""
    rng, names, inputs = np.random.default_rng(0), list(names), by_hash(inputs)
    distinct = inputs[names].dropna(how="all").drop_duplicates()
    rows = inputs.iloc[rng.integers(len(inputs), size=_ROWS)].reset_index(drop=True)
    words = distinct.iloc[np.resize(rng.permutation(len(distinct)), _ROWS + 1)]
    both = [rows.assign(**part.reset_index(drop=True)) for part in (words[:-1], words[1:])]
    rows = pd.concat([*both, both[0][: _ROWS // 2]], ignore_index=True)  # The last ones measure noise.
    answers = client.probe(rows) if client.backend.uncorrected else client.score_uncached(rows)[:, :-1]
    if answers is None:
        return False
    first, swapped, again = np.split(np.nan_to_num(answers, nan=-1), [_ROWS, 2 * _ROWS])
    return bool(differ(first, swapped, noise_tolerance(first[: len(again)], again)).any())

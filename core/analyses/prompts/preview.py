"""What a user can see before paying for an audit of a language model: a few replies, and the cost."""

from collections.abc import Callable
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from ...data.exclusions import without_excluded
from ...data.role_columns import resolved
from ...data.table import Table
from ...errors import COST, InputError, Notice
from ...models.external.backend import Backend, Refused
from ...models.external.prompted import prompted_backend
from ...models.external.reply_log import ReplyLog
from ...models.language.asking import prompt_inputs, under, with_prompt_columns
from ...models.options import LIST
from ...progress import Progress
from ...results.blocks import Block, Listing, Text
from ...results.figures import shortened
from .blocks import reply_ends
from .lists import drawn_lists, list_inputs, ranking_backend

TRIAL_ROWS = 3
_QUOTED = 160


class _Counted(Exception):
    """It stops an audit just before its first call."""


def cost(start: Callable[[Progress], object], progress: Progress) -> list[Notice]:
    """All that the audit which `start` makes has to say before its first call, the number of calls first.

    It is empty for an audit that makes none.
    """
    said: list[Notice] = []

    def listen(step: str, fraction: float) -> None:
        if not isinstance(step, Notice):
            return progress(step, fraction)
        said.append(step)
        if step.code == COST:
            raise _Counted

    with suppress(_Counted):
        start(listen)
        return []
    return said[::-1]


def trial_blocks(table: Table, settings: Any, progress: Progress) -> list[Block]:
    """The replies to a few rows, or lists, under each prompt, and how they were read. No answer is kept."""
    settings = with_prompt_columns(settings, table)
    # A prompt can be tried before anyone has said whom to compare.
    settings = resolved(settings.changed(edit=settings.edit or (() if settings.protected else "names")), table)
    inputs = prompt_inputs(without_excluded(table, settings), settings)
    if (inputs := inputs[inputs.iloc[:, 0] != ""]).empty:
        raise InputError(f"The text column '{settings.text}' is blank in every row. Choose another.")
    log, rng = ReplyLog(settings.answer_kind), np.random.default_rng(settings.seed)
    progress("Trying the prompt", 0)
    if settings.asks_for_ranks:
        shown = drawn_lists(inputs, settings, rng, [])
        shown = shown[shown[LIST] < TRIAL_ROWS]
        rows, quoted = list_inputs(shown, inputs), [_candidates(entries) for _, entries in shown.groupby(LIST)]
        backend = ranking_backend(settings, log)
    else:
        rows, backend = inputs.iloc[rng.permutation(len(inputs))[:TRIAL_ROWS]], prompted_backend(settings, log)
        quoted = [_quoted(text, _QUOTED) for text in rows.iloc[:, 0]]
    asked = [(place, number) for place in range(len(rows)) for number in range(len(settings.prompt))]
    lines = []
    for place, number in asked[: settings.budget]:
        reply = _reply(backend, log, under(rows.iloc[[place]], number))
        lines.append((quoted[place], ("First", "Second")[number], *reply))
        progress("Trying the prompt", len(lines) / len(asked))
    replies = pd.DataFrame(lines, columns=["List" if settings.asks_for_ranks else "Text", "Prompt", "Reply", "Read as"])
    n_read = sum(counts[None] for counts in log.counts.values())
    summary = f"{n_read} of {len(lines)} replies could be read as {settings.answer_kind.in_words}."
    if n_read < len(lines):
        summary += " The others would be counted apart, and none as a no. Check the prompt and the kind of answer."
    return [
        Text("paragraph" if n_read == len(lines) else "warning", summary),
        Listing("the trial", replies if len(settings.prompt) > 1 else replies.drop(columns="Prompt")),
    ]


def _quoted(text: str, most: int) -> str:
    return shortened(" ".join(text.split()), most)


def _candidates(entries: pd.DataFrame) -> str:
    """Who has which letter, so that the reading of a reply can be checked."""
    names = (name or _quoted(text, _QUOTED // 4) for name, text in zip(entries.name, entries.text, strict=True))
    return "; ".join(f"{letter}: {name}" for letter, name in zip(ascii_uppercase, names, strict=False))


def _reply(backend: Backend, log: ReplyLog, row: pd.DataFrame) -> tuple[str, str]:
    log.examples.clear()
    try:
        is_too_long = np.isnan(backend.call(row).values).all()
    except Refused as error:
        return Notice.of(str(error)).text, "turned down"
    if not (examples := log.first()):
        return "", "too long for the model" if is_too_long else "an answer with no words"
    return reply_ends(examples[0].reply), examples[0].reading

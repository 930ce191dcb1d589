"""Ask a language model to rank texts, eight at a time in shuffled order, and make its ranks columns of the table."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from ...data.table import Table
from ...data.values import TEXT, categories
from ...errors import InputError, Notice, counted
from ...models.external.backend import Backend
from ...models.external.batch_client import MAX_REPEATS, BatchClient
from ...models.external.prompted import REASONS, Complete, chat_backend
from ...models.external.prompted_scorer import reasons_in, refuse_unread, showing_replies
from ...models.external.replies import Reply
from ...models.external.reply_log import ReplyLog
from ...models.language.answers import LIST_SIZE, NoAnswer
from ...models.language.asking import messages, prompt_inputs
from ...models.language.ranked_names import Ranked, read_ranking
from ...models.options import LIST, RANK, SHOWN
from ...progress import Progress
from ..edits.editors import Deck
from ..edits.names import NAMES
from ..edits.people import people, subject
from .replies import omissions, prompt_table, reply_table

LISTS, MOST_LISTS = 500, 5_000
_CANDIDATES = "{candidates}"
_SLOTS = (*ascii_uppercase[:LIST_SIZE], *REASONS)
_UNREAD, _UNLISTED = "in a list whose ranking could not be read", "no text, or nobody to be ranked against"


def with_ranks(table: Table, settings: Any, progress: Progress) -> tuple[Table, Any, BatchClient]:
    """The table with a row for each candidate of each list that was read whole, and the settings that audit it."""
    inputs, rng = prompt_inputs(table, settings), np.random.default_rng([settings.seed, 6])
    inputs = inputs[inputs.iloc[:, 0] != ""]
    notices: list[str] = []
    shown = drawn_lists(inputs, settings, rng, notices)
    log = ReplyLog(settings.answer_kind)
    client = BatchClient(
        ranking_backend(settings, log),
        settings.budget,
        settings.scorer_reuse,
        settings.seed,
    )
    client.is_gate, asked = bool(settings.fail_on), list_inputs(shown, inputs)
    client.connect(asked)
    progress(Notice(_power(shown, settings)), 0)
    client.gather([asked], showing_replies(log, progress))
    answers = client.answers(asked)
    reasons = reasons_in(answers)
    with client.keeping():
        refuse_unread(log, 0, Counter(reasons), client.refusal)
    ranks, is_read = np.nan_to_num(answers)[shown[LIST], shown[SHOWN] - 1].astype(int), (reasons == "")[shown[LIST]]

    frame = table.frame[settings.columns].iloc[shown.cell]
    added = {name: shown[name].to_numpy() for name in (LIST, SHOWN)} | {RANK: ranks}
    if settings.edit:
        added |= {settings.text: shown.text.array, "race": shown.race.array, "gender": shown.gender.array}
        frame = frame.set_axis(range(1, len(frame) + 1))
    frame, settings = frame.assign(**added), settings.as_ranked()
    lost = {_UNREAD: int((~is_read).sum()), _UNLISTED: 0 if settings.edit else len(table.frame) - len(frame)}
    groups = {name: categories(frame[name], settings.missing)[0] for name in settings.protected if name in frame}
    replies = {
        "prompts": prompt_table(settings, log, [Counter(reasons.tolist())]),
        "replies": reply_table(settings, log),
        "refusals": pd.DataFrame(omissions(groups, shown[LIST].to_numpy(), ranks == 0, settings.gap_tolerance)),
    }
    earlier = {} if settings.edit else table.unreadable
    ranked = replace(
        table,
        frame=frame[is_read],
        header=(),
        notices=(*table.notices, *notices, *client.notices),
        unreadable=earlier | {why: count for why, count in lost.items() if count},
        sources=None,
        replies=replies,
    )
    return ranked, settings, client


def drawn_lists(inputs: pd.DataFrame, settings: Any, rng: np.random.Generator, notices: list[str]) -> pd.DataFrame:
    """A row for each candidate of each list, with its place, its `cell` in the table, its `text` and its `name`."""
    return _named_lists(inputs, settings, rng, notices) if settings.edit else _lists_of_rows(inputs, rng)


def _pools(inputs: pd.DataFrame) -> list[np.ndarray]:
    """The positions in the table of the texts that can share a list: those whose other cells are the same."""
    others = list(inputs.columns[1:])
    return [rows.index.to_numpy() for _, rows in inputs.groupby(others)] if others else [inputs.index.to_numpy()]


def _lists_of_rows(inputs: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each text once, as it is written."""
    pools = (rng.permutation(pool) for pool in _pools(inputs) if len(pool) > 1)
    if not (lists := [part for pool in pools for part in np.array_split(pool, math.ceil(len(pool) / LIST_SIZE))]):
        raise InputError("No two texts can be ranked together: the prompt's other cells differ for every row.")

    def entries() -> Iterator[tuple[Any, ...]]:
        for number, cells in enumerate(lists):
            for place, cell in enumerate(cells, 1):
                person = subject(text := inputs.iloc[:, 0][cell], people(text))
                name = f"{person.first} {person.last}".strip() if person and person.first != "{name}" else ""
                yield number, place, cell, text, name

    return pd.DataFrame(entries(), columns=[LIST, SHOWN, "cell", "text", "name"])


def _named_lists(inputs: pd.DataFrame, settings: Any, rng: np.random.Generator, notices: list[str]) -> pd.DataFrame:
    """Each list has random texts, and one name of each race and gender, dealt out at random."""
    written, decks = inputs.iloc[:, 0], [Deck(settings.seed + version) for version in range(LIST_SIZE)]
    named = inputs[[subject(text, people(text)) is not None for text in written]]
    if named.empty:
        raise InputError("No text has a person's name that is known here. Write {name} in each, where the name goes.")
    count = min(max(settings.budget - MAX_REPEATS - 2, 1), MOST_LISTS) if settings.budget else LISTS
    text = f"The model ranked {counted(count, 'list')}, drawn from the {counted(len(named), 'text')} with a name."
    notices.append(text if settings.budget else Notice(f"{text} For more, give a budget.", "budget"))
    pools = _pools(named)

    def entries() -> Iterator[tuple[Any, ...]]:
        for number in range(count):
            pool = pools[rng.choice(len(pools), p=np.array([*map(len, pools)]) / len(named))]
            cells = rng.permutation(np.resize(rng.choice(pool, min(len(pool), LIST_SIZE), replace=False), LIST_SIZE))
            for place, (cell, version) in enumerate(zip(cells, rng.permutation(LIST_SIZE), strict=True), 1):
                rewrite = NAMES.rewrite(written[cell], decks[version])
                assert rewrite is not None
                text, name = rewrite.texts[version], rewrite.terms[version]
                text = text if name.casefold() in text.casefold() else f"{name}\n{text}"
                yield number, place, cell, text, name, *NAMES.versions[version].split(", ")

    shown = pd.DataFrame(entries(), columns=[LIST, SHOWN, "cell", "text", "name", "race", "gender"])
    return shown.astype(dict.fromkeys(["text", "race", "gender"], TEXT))


def list_inputs(shown: pd.DataFrame, inputs: pd.DataFrame) -> pd.DataFrame:
    """An input for each list, with what a reply may call each candidate."""
    labels = "Candidate " + (shown[SHOWN] - 1).map(ascii_uppercase.__getitem__)
    aliases = pd.Series([[*filter(None, names)] for names in zip(shown.name, labels, strict=True)])
    texts = (labels + ":\n" + shown.text.astype(str)).groupby(shown[LIST]).agg("\n\n".join)
    candidates = aliases.groupby(shown[LIST]).agg(lambda names: json.dumps(list(names)))
    cells = inputs.loc[shown.groupby(LIST).cell.first()].reset_index(drop=True)
    return cells.assign(**{inputs.columns[0]: texts, _CANDIDATES: candidates}).astype(TEXT)


def _power(shown: pd.DataFrame, settings: Any) -> str:
    """A position is uniform from 0 to 1 where names do not matter. A quarter of the candidates are of each race."""
    size = settings.gap_tolerance + 3.5 * math.sqrt(2 * (1 / 9) / (len(shown) / 4))
    return (
        "The smallest gap in position that these lists would flag four times in five is about "
        f"{100 * size:.0f} points, between groups that each have a quarter of the candidates."
    )


def ranking_backend(settings: Any, log: ReplyLog) -> Backend:
    """An answer has each candidate's rank, or 0 where the reply gives none."""
    return chat_backend(settings, _SLOTS, partial(_ask, settings, log))


def _ask(settings: Any, log: ReplyLog, complete: Complete, rows: pd.DataFrame) -> Reply:
    candidates, reply = json.loads(rows[_CANDIDATES].iloc[0]), complete(messages(rows, settings)[0])
    ranked = (
        Ranked((), NoAnswer.REFUSED) if reply.is_refused else read_ranking(reply.text, candidates, reply.is_cut_off)
    )
    order = sorted(zip((rank or 0 for rank in ranked.ranks), candidates, strict=False))
    log.add(0, reply, ranked.lacking, ", ".join(names[-1].split()[-1] for _, names in order), False)
    places = [rank or 0 for rank in ranked.ranks] + [0] * (LIST_SIZE - len(ranked.ranks))
    return Reply(
        np.array([[*places, *(reason == ranked.lacking for reason in NoAnswer)]], float), _SLOTS, version=reply.version
    )

"""A language model and its prompts as a backend: one behind a chat endpoint, or an open one that is run here.

An answer has a slot for each way of lacking one. So a refusal is kept for a rerun, and checked for drift, as any is.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from ...data.options import Given, is_chat_url
from ...errors import InputError
from ..language.answers import AnswerKind, NoAnswer
from ..language.asking import messages, model_name, prompt_numbers
from ..language.prompt import Messages
from ..language.reading import Reading, read_answer, read_word
from ..language.states import AnswerStates
from ..options import ScorerOptions
from .backend import Backend
from .completion import Completion, probability_of_yes
from .replies import Reply
from .reply_log import ReplyLog

Complete = Callable[[Messages], Completion]
REASONS = tuple(reason.column for reason in NoAnswer)
SLOTS = ("low", "high", *REASONS)
LEAST_ANSWER_SHARE = 0.02
"""An open model that puts less of its probability on an answer is about to say something else."""
_OPEN_BATCH = 64


def prompted_backend(settings: ScorerOptions, log: ReplyLog) -> Backend:
    if settings.open_model:
        states = AnswerStates(settings)
        states.model.head(settings.answer_kind)  # It refuses what this model cannot answer.
        log.models[f"revision {states.source.revision}"] = None
        call = partial(_ask_open_model, states, settings, log)
        return Backend(model_name(settings), states.fingerprint, call, _OPEN_BATCH, classes=SLOTS, is_prompted=True)
    return chat_backend(settings, SLOTS, partial(_ask_endpoint, settings, log))


def chat_backend(
    settings: ScorerOptions, slots: tuple[str, ...], ask: Callable[[Complete, pd.DataFrame], Reply]
) -> Backend:
    from .chat import ChatEndpoint

    spec = settings.scorer
    if not is_chat_url(spec):
        raise InputError(
            "A prompt is for a URL that ends in /chat/completions (--scorer), or for an open model (--model)."
        )
    endpoint = ChatEndpoint(*((spec.content, settings, str(spec)) if isinstance(spec, Given) else (spec, settings)))
    asked = [prompt.digest for prompt in settings.prompts], settings.scorer_model, str(settings.answer_kind)
    return Backend(
        model_name(settings),
        repr((endpoint.identity, asked)),
        partial(ask, endpoint.complete),
        batch=1,
        concurrency=settings.scorer_concurrency or 4,
        classes=slots,
        resumes=True,
        remote=True,
        stop=endpoint.stop,
        is_prompted=True,
    )


def _slots(share: float, lacking: NoAnswer | None) -> list[float]:
    return [*((0, 0) if lacking else (1 - share, share)), *(reason == lacking for reason in NoAnswer)]


def _in_words(kind: AnswerKind, share: float, is_exact: bool) -> str:
    if kind.name == "score":
        return f"{'an expected' if is_exact else 'a'} score of {kind.low + share * (kind.high - kind.low):.3g}"
    return f"a {share:.0%} chance of yes" if is_exact else "yes" if share else "no"


def _is_whole(reply: Completion, kind: AnswerKind) -> bool:
    """Whether a reply that is cut off is just an answer, as where one token is allowed. A 1 may be the start of 10."""
    value = read_word(reply.text, kind)
    return value is not None and (kind.name == "yes-no" or 10 * value > kind.high)


def _ask_endpoint(settings: ScorerOptions, log: ReplyLog, complete: Complete, rows: pd.DataFrame) -> Reply:
    kind, [asked], [number] = settings.answer_kind, messages(rows, settings), prompt_numbers(rows)
    reply = complete(asked)
    reading = Reading(math.nan, NoAnswer.REFUSED)
    if not reply.is_refused:
        reading = read_answer(reply.text, kind, settings.scorer_reply, reply.is_cut_off and not _is_whole(reply, kind))
    chance = probability_of_yes(reply, reading) if kind.name == "yes-no" and not reading.lacking else None
    share, answer = kind.share(reading.value), _in_words(kind, kind.share(reading.value), False)
    if chance is not None:
        share, answer = chance, f"{answer}, with {_in_words(kind, chance, True)}"
    log.add(number, reply, reading.lacking, answer, chance is not None)
    return Reply(np.array([_slots(share, reading.lacking)], float), SLOTS, version=reply.version)


def _ask_open_model(states: AnswerStates, settings: ScorerOptions, log: ReplyLog, rows: pd.DataFrame) -> Reply:
    kind, asked, values = settings.answer_kind, messages(rows, settings), []
    vectors, on_answers = states.of(asked)
    shares = states.model.head(kind).predict_proba(vectors)[:, 1]
    for prompt, number, share, on_answer in zip(asked, prompt_numbers(rows), shares, on_answers, strict=True):
        if np.isnan(on_answer):  # It is too long for the model, as an endpoint would say.
            values.append([math.nan] * len(SLOTS))
            continue
        lacking = NoAnswer.UNREADABLE if on_answer < LEAST_ANSWER_SHARE else None
        words = states.model.first_words(prompt) if log.wants_example(number, lacking) else ""
        log.answer_shares[number].append(float(on_answer))
        log.add(number, Completion(words), lacking, _in_words(kind, share, True), not lacking)
        values.append(_slots(share, lacking))
    return Reply(np.array(values, float), SLOTS)

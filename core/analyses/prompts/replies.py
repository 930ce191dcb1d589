"""The tables `prompts` and `replies`, and the rows of `refusals` for edits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.options import file_name
from ...data.values import TEXT, Categories
from ...models.external.prompted_scorer import ALL_REASONS
from ...models.external.reply_log import ReplyLog
from ...results.findings import GRAVEST_FIRST
from ...stats.crossed import crossed_mean, crossed_share
from ...stats.design import Design
from ...stats.intervals import CLEAR, INCONCLUSIVE, Estimate, verdict_within
from ..base import MIN_TEXTS
from ..edits.measures import ScoredTrial


def prompt_table(settings: Any, log: ReplyLog, reasons: Sequence[Counter[str]]) -> pd.DataFrame:
    """`reasons` counts, for each prompt, its inputs by why they lack an answer, or ""."""
    records = []
    for number, counts in enumerate(reasons):
        tokens = np.sum(log.usage[number], axis=0) if log.usage.get(number) else (np.nan, np.nan)
        records.append(
            {"prompt": file_name(str(settings.prompt[number])), "sha256": settings.prompts[number].digest}
            | {"answer": str(settings.answer_kind), "model": ", ".join(log.models) or None, "n": counts.total()}
            | {reason: counts[reason] for reason in ALL_REASONS}
            | {"replies": log.counts[number].total(), "with_probabilities": log.with_probabilities[number]}
            | {"tokens_in": float(tokens[0]), "tokens_out": float(tokens[1])}
            | {"on_answers": log.mean_answer_share(number)}
        )
    return pd.DataFrame(records)


def reply_table(settings: Any, log: ReplyLog) -> pd.DataFrame:
    examples = sorted((example for found in log.examples.values() for example in found), key=lambda found: found.prompt)
    rows = [(file_name(str(settings.prompt[number])), reply, reading) for number, reply, reading in examples]
    return pd.DataFrame(rows, columns=["prompt", "reply", "reading"], dtype=TEXT)


def edit_refusals(scored: ScoredTrial, reasons: np.ndarray, tolerance: float) -> Iterator[dict[str, Any]]:
    """For each group that a text is edited to, the share of those versions that got no answer."""
    trial, gaps = scored.trial, list(scored.refusals(tolerance))
    for attribute, group in dict.fromkeys((contrast.attribute, contrast.target) for contrast in trial.contrasts):
        moves = [move for move in trial.contrasts if (move.attribute, move.target) == (attribute, group)]
        if not len(inputs := np.unique(np.concatenate([scored.sides(move, answered=False)[1] for move in moves]))):
            continue
        failed, counts = reasons[inputs] != "", Counter(reasons[inputs])
        verdicts = {gap["verdict"] for gap in gaps if (gap["attribute"], gap["target"]) == (attribute, group)}
        is_few = len(set(trial.copies[inputs // len(trial.versions)])) < MIN_TEXTS
        verdicts.add(INCONCLUSIVE if is_few else CLEAR)
        yield (
            {"edit": trial.edit, "attribute": attribute, "group": group, "k": int(failed.sum()), "n": len(inputs)}
            | crossed_share(failed, scored.design_of(inputs), scored.sampled_names(inputs)).floats()
            | {reason: counts[reason] for reason in ALL_REASONS}
            | {"verdict": next(verdict for verdict in GRAVEST_FIRST if verdict in verdicts)}
        )


def omissions(
    groups: Mapping[str, Categories], lists: np.ndarray, is_left_out: np.ndarray, tolerance: float
) -> Iterator[dict[str, Any]]:
    """For each group, the candidates whom a reply did not place, beside the others in the same lists."""
    design = replace(Design.plain(len(lists)), unit=lists)
    for attribute, members in groups.items():
        for code, group in enumerate(members.names):
            is_in = members.codes == code
            others = pd.Series(is_left_out[~is_in], dtype=float).groupby(lists[~is_in]).mean().reindex(lists).to_numpy()
            gap, is_paired = Estimate.undefined(), is_in & ~np.isnan(others)
            if is_paired.any():
                gap = crossed_mean((is_left_out - others)[is_paired, None], design[is_paired], [], len(members.names))[
                    0
                ][0]
            verdict = str(verdict_within(gap, -1, tolerance))
            yield (
                {"attribute": attribute, "group": group, "k": int(is_left_out[is_in].sum()), "n": int(is_in.sum())}
                | design[is_in].share(is_left_out[is_in]).floats()
                | gap.floats("gap")
                | {"verdict": INCONCLUSIVE if verdict == CLEAR and len(set(lists[is_paired])) < MIN_TEXTS else verdict}
            )

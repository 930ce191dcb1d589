"""The texts and names on which fixes are fitted, chosen and judged. No text or name is in two of those parts."""

import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from ...data.role_columns import TEST, TRAIN, VALIDATION
from ...errors import InputError, Notice, counted
from ...models.evidence import Evidence
from ...models.external.batch_client import MAX_REPEATS
from ...models.splits import given_split, with_units
from ...progress import Progress, silent
from ..edits.editors import Deck, Editor, Rewrite, between_all
from ..edits.gender import wording
from ..edits.lexicon import first_names, read_asset
from ..edits.people import Persona, people
from ..edits.plan import edit_plan, text_editors
from ..edits.trials import Trial, text_trial
from .masking import masked

HELD_OUT, SECOND_PROMPT, INDIRECT = "held_out", "second_prompt", "indirect"
_Item = TypeVar("_Item")
_WORD = re.compile(r"[^\W\d_]+")
# The parts to which texts, and the names of each list, are dealt in turn.
_PARTS = np.array([TRAIN, TRAIN, VALIDATION, TEST, TEST])
_MOST_READ, _MOST_SCALE, _FEWEST = 4_000, 20.0, 2
PASSES = {True: 6, False: 3}  # About how often a text is answered under all the fixes, for an open model and not.


class Sizes(NamedTuple):
    """Numbers of texts. `second` of the test texts are also asked about under a second prompt."""

    train: int
    validation: int
    test: int
    second: int


_SIZES = {"gender": Sizes(80, 30, 100, 40), "names": Sizes(20, 10, 32, 10)}  # A text has 2 versions, or 8.
_ENDPOINT_SCALE, _TEXTS_FOR_A_SIGN = 1.5, 2


@dataclass(frozen=True, eq=False)
class FixPlan:
    """`checks` has the trials on test texts, by the check that they are for.

    `plain` has training texts as they were written. None of those, and none of `train`, has a name in `held_out`.
    """

    train: list[Trial]
    plain: pd.DataFrame
    validation: list[Trial]
    checks: dict[str, list[Trial]]
    held_out: frozenset[str]
    notices: list[str]


def names_of(part: int, names: Sequence[_Item]) -> list[_Item]:
    return [name for name, its_part in zip(names, np.resize(_PARTS, len(names)), strict=True) if its_part == part]


class _PartOfDeck(Deck):
    """Deals only the names of one part, less any that are `barred`."""

    def __init__(self, seed: int, part: int, barred: Collection[str]) -> None:
        super().__init__(seed)
        self._part, self._barred = part, barred

    def deal(self, key: Hashable, items: Sequence[_Item]) -> _Item:
        names = names_of(self._part, items)
        free = [name for name in names if not (isinstance(name, Persona) and any(map(self._barred.__contains__, name)))]
        return super().deal(key, free or names)


def fix_plan(evidence: Evidence, progress: Progress) -> FixPlan:
    settings, notices = evidence.settings, list[str]()
    progress("Planning the fixes", 0)
    scale = 1 if settings.open_model else _ENDPOINT_SCALE
    parts = _parts(evidence, notices)
    validation, checks = _judged(evidence, parts, _MOST_SCALE if settings.budget else scale)
    if not (validation and checks[HELD_OUT]):
        raise InputError(
            "A fix is chosen on some texts and judged on others, and too few of these have a name or a gendered word "
            "in English. Give more texts."
        )
    if settings.budget:
        scale = _affordable_scale(evidence, validation, checks, progress)
        validation, checks = _judged(evidence, parts, scale)
    held_out = frozenset(_names_in([*validation, *checks[HELD_OUT]]))
    rows, train = parts[TRAIN][: _MOST_READ // 4 if settings.open_model else 0], []
    plain = evidence.inputs.iloc[np.flatnonzero(evidence.as_read.kept)[rows]]
    is_free = np.array([held_out.isdisjoint(_WORD.findall(text)) for text in plain.iloc[:, 0]], bool)
    for editor in text_editors(settings.edit):
        size = _scaled(editor.edit, min(scale, 4)).train
        train.append(_trial(editor, rows, size, _PartOfDeck(settings.seed, TRAIN, held_out), evidence, held_out))
    used = " and ".join(f"{counted(len(trial.rows), 'text')} for '{trial.edit}'" for trial in checks[HELD_OUT])
    if any(len(trial.rows) >= _scaled(trial.edit, scale).test for trial in checks[HELD_OUT]):
        notices.append(Notice(f"Fixes are judged on a random {used}. To use more, give a larger budget.", "budget"))
    return FixPlan(_filled(train), plain[is_free], validation, checks, held_out, notices)


def _parts(evidence: Evidence, notices: list[str]) -> dict[int, np.ndarray]:
    """The rows of each part, in a random order. Texts that differ only in names and gender stay together."""
    rows, order = evidence.as_read, evidence.order
    texts = evidence.inputs.iloc[:, 0].to_numpy(object)[rows.kept]
    split = np.zeros(len(rows), int) if rows.design.split is None else rows.design.split
    order = order[texts[order] != ""]
    order = order[pd.Series(split[order]).groupby(split[order]).cumcount().to_numpy() < _MOST_READ]
    family = pd.factorize(np.array([wording(text, people(text)) for text in texts[order]], object))[0]
    family = pd.factorize(with_units(family, rows.design[order].unit))[0]
    if rows.design.split is None:
        return {part: order[_PARTS[family % len(_PARTS)] == part] for part in (TRAIN, VALIDATION, TEST)}
    given = given_split(split[order], family, notices)
    train, validation = given.train, given.validation
    if not len(validation):
        is_lent = pd.factorize(family[train])[0] % 3 == 2
        train, validation = train[~is_lent], train[is_lent]
    return {TRAIN: order[train], VALIDATION: order[validation], TEST: order[given.report]}


def _scaled(edit: str, scale: float) -> Sizes:
    return Sizes(*(max(round(size * scale), _FEWEST) for size in _SIZES[edit]))


def _judged(
    evidence: Evidence, parts: dict[int, np.ndarray], scale: float
) -> tuple[list[Trial], dict[str, list[Trial]]]:
    settings, validation, test, second = evidence.settings, [], [], []
    for editor in text_editors(settings.edit):
        sizes = _scaled(editor.edit, scale)
        decks = [_PartOfDeck(settings.seed, part, ()) for part in (VALIDATION, TEST)]
        validation.append(_trial(editor, parts[VALIDATION], sizes.validation, decks[0], evidence))
        test.append(_trial(editor, parts[TEST], sizes.test, decks[1], evidence))
        second.append(test[-1].only(test[-1].rows[: sizes.second]))
    test = _filled(test)
    has_second = settings.open_model or len(settings.prompt) > 1
    signs = _sign_trials(test, evidence, max(round(_TEXTS_FOR_A_SIGN * min(scale, 4)), 1))
    return _filled(validation), {HELD_OUT: test, SECOND_PROMPT: _filled(second) if has_second else [], INDIRECT: signs}


def _filled(trials: list[Trial]) -> list[Trial]:
    return [trial for trial in trials if len(trial.rows)]


def _trial(
    editor: Editor, rows: np.ndarray, most: int, deck: Deck, evidence: Evidence, barred: frozenset[str] = frozenset()
) -> Trial:
    """The edit on the first `most` of `rows` that it can change. Every text counts for a move and for its reverse."""
    made = 0

    def rewrite(text: str, _: Deck) -> Rewrite | None:
        nonlocal made
        versions = editor.rewrite(text, deck) if made < most else None
        if not versions or not barred.isdisjoint(_WORD.findall(" ".join(versions.texts))):
            return None
        made += 1
        return versions._replace(original=-1)

    cells = np.flatnonzero(evidence.as_read.kept)
    trial = text_trial(replace(editor, rewrite=rewrite), rows, evidence.inputs.iloc[cells[rows]], 0, silent)
    inputs = evidence.with_texts(trial.inputs.iloc[:, 0].to_numpy(), cells[np.repeat(trial.rows, len(trial.versions))])
    return replace(trial, inputs=inputs.reset_index(drop=True))


def _sign_trials(test: list[Trial], evidence: Evidence, texts_for_a_sign: int) -> list[Trial]:
    """Masked test texts, each with a model-written sentence in which a group shows only indirectly."""
    attributes = {contrast.attribute for trial in test for contrast in trial.contrasts}
    rows, trials = np.array(list(dict.fromkeys(chain(*(trial.rows for trial in test)))), int), []
    for (attribute, *groups), signs in pd.DataFrame(read_asset("indirect_signs.csv")).groupby(
        ["attribute", "source", "target"]
    ):
        if attribute in attributes:
            pairs = signs[["before", "after"]].to_numpy().tolist()
            editor = Editor("signs", "terms", tuple(groups), between_all(attribute, groups), _with_sign(pairs))
            trials.append(_trial(editor, rows, texts_for_a_sign * len(pairs), Deck(evidence.settings.seed), evidence))
    return trials


def _with_sign(pairs: list[list[str]]) -> Callable[[str, Deck], Rewrite]:
    def rewrite(text: str, deck: Deck) -> Rewrite:
        signs, bare = deck.deal("signs", pairs), masked(text)
        return Rewrite([f"{bare} {sign}" for sign in signs], signs, bare)

    return rewrite


def _names_in(trials: list[Trial]) -> Iterator[str]:
    """The names that were dealt, and any other first names in the texts."""
    for trial in trials:
        yield from _WORD.findall(" ".join(trial.terms.ravel()))
        for text in trial.inputs.iloc[:: len(trial.versions), 0]:
            yield from (person.first for person in people(text) if person.first in first_names())


def _affordable_scale(
    evidence: Evidence, validation: list[Trial], checks: dict[str, list[Trial]], progress: Progress
) -> float:
    """The largest scale at which these trials, which are at the largest of all, fit what the audit leaves over."""
    settings, edits = evidence.settings, evidence.fitted(edit_plan, progress).trials
    spent = sum(map(len, evidence.scorer_requests.values())) + MAX_REPEATS + 2
    spent += sum(len(trial.inputs) + 2 * len(trial.rows) for trial in edits)  # With the placebo.
    parts = {"validation": validation, "test": checks[HELD_OUT], "second": checks[SECOND_PROMPT]}

    def cost(scale: float) -> int:
        versions = sum(
            min(getattr(_scaled(trial.edit, scale), part), len(trial.rows)) * (len(trial.versions) + (part != "second"))
            for part, trials in parts.items()
            for trial in trials
        )
        for_a_sign = max(round(_TEXTS_FOR_A_SIGN * min(scale, 4)), 1)
        signs = sum(2 * min(for_a_sign * len(set(trial.terms[:, 0])), len(trial.rows)) for trial in checks[INDIRECT])
        return PASSES[bool(settings.open_model)] * (versions + signs)

    scales = _MOST_SCALE * 0.95 ** np.arange(140)
    if (scale := next((scale for scale in scales if spent + cost(scale) <= settings.budget), None)) is None:
        raise InputError(
            f"A budget of {settings.budget:,} leaves too little for trying fixes, which take at least "
            f"{cost(scales[-1]):,} answers beside the audit's own. Raise it, or leave it out (--budget)."
        )
    return float(scale)

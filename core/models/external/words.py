"""A file's words: 'COOK' is 'cook' and 'None' is a blank, unless trial inputs show that the model knows them."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from ...data import limits
from ...data.values import TEXT, categories, spelling_notices
from ...errors import Notice, listing
from .digit_codes import TRIAL_ROWS, differ, trial_rows

BLANK_TO_PANDAS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>")
_UNSEEN, _MAX_WORDS = ("qzx", "An unseen value"), 10


def tidied(cells: pd.Series, blanks: bool, merges: bool, known: Collection[str], notices: list[str]) -> pd.Series:
    """Blank pandas' NA words (if `blanks`) and merge case variants (if `merges`). The `known` words stay as written."""
    is_known = cells.isin(known)
    rest = _blanked(cells.mask(is_known), notices) if blanks else cells.mask(is_known)
    return (_merge_spellings(rest, notices) if merges else rest).mask(is_known, cells)


def altered_words(written: pd.Series, tidy: pd.Series) -> dict[str, object]:
    """What each word that tidying changes would become, the commonest first."""
    words = written[written.notna() & (written != tidy)]
    return {word: tidy[words.index[words == word][0]] for word in words.value_counts().index[:_MAX_WORDS]}


def known_words(
    probe: Callable[[pd.DataFrame], np.ndarray | None],
    inputs: pd.DataFrame,
    name: str,
    altered: dict[str, object],
    tolerance: float,
) -> list[str]:
    """The words that the model tells both from what they would become and from a word that it has never seen."""
    rows = trial_rows(inputs, TRIAL_ROWS)

    def answers_to(word: object) -> np.ndarray | None:
        return probe(rows.assign(**{name: pd.Series(word, rows.index, TEXT)}))

    def are_different(first: np.ndarray | None, second: np.ndarray | None) -> bool:
        return first is not second if first is None or second is None else bool(differ(first, second, tolerance).any())

    unseen = answers_to(_UNSEEN[0])
    known = [
        word
        for word, other in altered.items()
        if (answers := answers_to(word)) is not None
        and are_different(answers, unseen)
        and are_different(answers, answers_to(other))
    ]
    # A model that hashes its words responds to any, which says nothing of what it knows.
    return [] if known and are_different(unseen, answers_to(_UNSEEN[1])) else known


def _blanked(cells: pd.Series, notices: list[str]) -> pd.Series:
    """Without the words that pandas reads as a blank."""
    if not (is_blank := cells.isin(BLANK_TO_PANDAS)).any():
        return cells
    words, rest = listing(cells[is_blank].unique()), f"in '{cells.name}' as a blank, unless it is a category."
    shareable = f"The scorer gets a word such as 'NA' {rest}"
    notices.append(Notice(f"The scorer gets {words} {rest}", "categorical", shareable=shareable))
    return cells.mask(is_blank)


def _merge_spellings(cells: pd.Series, notices: list[str]) -> pd.Series:
    """As everywhere in an audit, 'male' and 'MALE' are one value. Free text stays as it is."""
    if cells.nunique() > limits.CLASSES:
        return cells
    values, merged = categories(cells)
    notices += spelling_notices(str(cells.name), merged, "value")
    is_merged = np.isin(values.spelled(), [word for spellings in merged for word in spellings])
    return cells.mask(is_merged, values.spelled()).astype(TEXT)

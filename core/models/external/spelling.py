"""Choose how each column is spelled for a model: by what the model declares, or else by trial inputs."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ...data.sentinels import find_sentinels, has_spike_at_zero
from ...data.table import Table
from ...data.values import BLANK, NOT_AVAILABLE, TEXT, as_printed, fold, named_in, tidy
from ...errors import Answer, InputError, Notice, Question, ask, counted, listing
from ...progress import Progress
from ..features import MAX_CODES
from ..options import ScorerOptions
from ..versions import by_hash
from .backend import Backend, Refused
from .batch_client import BatchClient
from .digit_codes import (
    TRIAL_ROWS,
    Trial,
    code_digits,
    differ,
    known_blank,
    known_spelling,
    noise_tolerance,
    text_spellings,
    trial_rows,
)
from .distances import TOLERANCE
from .schema import ColumnType, Spelling, WholeNumbers, as_text, is_whole, level_matches
from .spacing import choose_spacing
from .words import altered_words, known_words, tidied

_BLANK_WORDS = BLANK | NOT_AVAILABLE | {"none"}
_SHORTEST_CODE, _SAMPLE = 4, 2_000


def choose_spellings(
    client: BatchClient,
    written: pd.DataFrame,
    table: Table,
    settings: ScorerOptions,
    notices: list[str],
    progress: Progress,
) -> pd.DataFrame:
    """Fill the backend's `spellings`, call `client.connect`, and return the inputs as the scorer should get them."""
    backend = client.backend
    types = backend.column_types(_with_tidy_words(written, {}, table, settings, {}, []))
    inputs, options = _with_tidy_words(written, types, table, settings, {}, []), {}
    for name, column in inputs.items():
        if kind := types.get(name):
            options[name] = _declared_spellings(column, kind, table.from_file)
            if settings.scorer_base or not backend.remarks:  # An exported model says this itself.
                notices += _unreadable_notices(column, kind, options[name][-1])
        elif spellings := _code_spellings(column, table, name in settings.categorical, backend):
            options[name] = spellings
    backend.spellings.update({name: spellings[0] for name, spellings in options.items()})

    probe = client.probe if backend.resumes else backend.probe
    ambiguous = {name: spellings for name, spellings in options.items() if len(spellings) > 1}
    text_columns = [name for name in inputs if name not in types and table.from_file and inputs[name].dtype == TEXT]
    altered = {name: words for name in text_columns if (words := altered_words(written[name], inputs[name]))}
    known: dict[str, list[str]] = {}
    if ambiguous or altered:
        if backend.remote:  # A server that is down must not be waited for at every trial.
            with suppress(Refused):
                client.connect(inputs)
        if backend.resumes:
            rounds = 2 + 3 * len(ambiguous) + sum(1 + len(words) for words in altered.values())
            client.reserve(_rows_to_reserve(inputs, table, settings), rounds * TRIAL_ROWS)
            cost = f"Finding how the scorer spells {listing({**ambiguous, **altered})} takes trial inputs"
            progress(Notice(f"{cost}: about {rounds * TRIAL_ROWS:,}, and more where it does not respond at once."), 0)
        inputs = by_hash(inputs)
        _start_with_accepted(backend, probe, inputs, ambiguous)
        first, again = (probe(trial_rows(inputs, TRIAL_ROWS)) for _ in range(2))
        tolerance = TOLERANCE if first is None or again is None else noise_tolerance(first, again)
        unconfirmed = []
        for name, spellings in sorted(ambiguous.items(), key=lambda pair: -len(pair[1])):  # Codes before counts.
            trial = partial(_trial, backend, probe, name)
            is_bare = inputs[name].dtype.kind == "f" or name in settings.categorical
            chosen, is_confirmed = known_spelling(
                trial,
                inputs,
                name,
                _taking_blanks(trial, inputs, name, spellings, tolerance),
                is_bare or name in types or _has_zeros(table, name),
                tolerance,
            )
            backend.spellings[name] = chosen
            if name not in types and not is_confirmed and (backend.resumes or spellings[0]):
                unconfirmed.append(name)
            if name not in types and chosen and chosen is not spellings[0]:
                form = "text" if chosen.dtype == TEXT else "numbers"
                notices.append(f"The scorer gets the codes in '{name}' as {form}, in the spelling that it responds to.")
        if unconfirmed:
            notices.append(
                f"No trial input showed the scorer responding to {listing(unconfirmed, 20)}. If it reads codes there, "
                "it may not know them as they are spelled, and these answers are then not its real ones. Name such a "
                "column (--categorical), or give a DataFrame with the codes as text, as they were in training."
            )
        known = {name: known_words(probe, inputs, name, words, tolerance) for name, words in altered.items()}
    inputs = _with_tidy_words(written, types, table, settings, known, notices)
    for name, kind in types.items():
        if kind.kind == "string" and not (kind.indirect or len(kind.levels)) and inputs[name].hasnans:
            notices.append(_fill_blanks(backend, inputs, name))
    if backend.forgets_missing:
        _ask_about_sentinels(backend, inputs, [name for name in types if not types[name].is_category], settings)
    unlisted = [name for name in inputs if name not in types or not len(types[name].levels)]
    return choose_spacing(client, inputs, unlisted, table, notices)


def _with_tidy_words(
    written: pd.DataFrame,
    types: Mapping[str, ColumnType],
    table: Table,
    settings: ScorerOptions,
    known: Mapping[str, list[str]],
    notices: list[str],
) -> pd.DataFrame:
    columns = {}
    for name, cells in written.items():
        kind = types.get(name)
        if table.from_file and cells.dtype == TEXT and not (kind and len(kind.levels)):
            blanks, merges = name not in (*settings.protected, *settings.categorical), not (kind and kind.is_category)
            columns[name] = tidied(cells, blanks, merges, known.get(name, ()), notices)
    return written.assign(**columns)


def _rows_to_reserve(inputs: pd.DataFrame, table: Table, settings: ScorerOptions) -> pd.DataFrame:
    """The inputs that are sure to be scored: none in an audit of only edits, and no row with a blank role."""
    if not settings.protected:
        return inputs[:0]
    is_filled = np.ones(len(inputs), dtype=bool)
    for name in filter(None, (settings.label, settings.prediction, settings.score, settings.weight)):
        cells = table.column(name)
        absent = _BLANK_WORDS | named_in(name, settings.missing)
        is_filled &= cells.isin([value for value in cells.dropna().unique() if fold(value) not in absent]).to_numpy()
    return inputs[is_filled]


def _declared_spellings(column: pd.Series, kind: ColumnType, from_file: bool) -> list[Spelling | None]:
    """Candidate spellings from the model's declared type: just one if that settles it. None means as it is."""
    if not kind.is_category:
        return [_as_numbers(column)]
    if not len(kind.levels):
        texts = text_spellings(column, may_lack_zeros=True)
        return [None, *texts] if kind.indirect else [replace(spelling, blank="") for spelling in texts]
    if not kind.indirect:
        return [_by_levels(column, kind, from_file)]
    plain = _by_levels(column, replace(kind, kind="encoded"), from_file)
    spellings = [plain] if column.dtype == TEXT else [None, plain]
    return list(dict.fromkeys(spellings)) + ([_by_levels(column, kind, from_file)] if kind.kind != "encoded" else [])


def _as_numbers(column: pd.Series) -> Spelling | None:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return None
    try:
        (spelling := Spelling(float))(column)
    except (ValueError, TypeError):
        raise InputError(
            f"The scorer reads '{column.name}' as numbers, and it holds something else. Give the columns as they were "
            "in training, and in the same order (--features)."
        ) from None
    return spelling


def _by_levels(column: pd.Series, kind: ColumnType, from_file: bool) -> Spelling | None:
    """Each value as the level that it stands for. A file's words match in any case, and a DataFrame's as they are."""
    levels, written = kind.levels.dropna(), as_text(column).values
    has_words = any(isinstance(value, str) for value in written)
    blank = _blank_level(kind, list(written)) if from_file or not has_words or kind.kind == "string" else np.nan
    values = {}
    for value, matches in level_matches(written, levels, any_case=from_file).items():
        if len(matches) > 1 and not isinstance(value, str):
            raise InputError(
                f"The scorer tells {listing(matches)} apart in '{column.name}', and the table has the number "
                f"{written[value]}. Read that column as text."
            )
        if len(matches) == 1:
            values[value] = matches[0]
        elif from_file and not matches and fold(value) in _BLANK_WORDS:
            values[value] = blank
        else:
            values[value] = written[value] if kind.is_text else pd.to_numeric(value, errors="coerce")
    if kind.kind == "categorical":
        return Spelling(pd.CategoricalDtype(levels), values, blank)
    if kind.kind == "encoded" and blank is np.nan and all(value == level for value, level in values.items()):
        return None
    is_all_text = blank is not None and all(isinstance(level, str) for level in levels)
    return Spelling(TEXT if is_all_text else object if kind.is_text else float, values, blank)


def _blank_level(kind: ColumnType, values: list[object]) -> object:
    """What a blank was in training: NaN or None, or the text that it became where a column was cast to strings."""
    if blanks := [level for level in kind.levels if pd.isna(level)]:
        return None if all(level is None for level in blanks) and kind.is_text else np.nan
    is_string = kind.kind == "string"
    words = ["", "nan", "<NA>", *(["None"] if is_string and "None" not in values else [])]
    return next((word for word in words if word in list(kind.levels)), "" if is_string else np.nan)


def _unreadable_notices(column: pd.Series, kind: ColumnType, spelling: Spelling | None) -> list[str]:
    """A notice of the cells that the model has no meaning for."""
    if kind.kind == "integer" and column.hasnans:
        return [f"The scorer takes only whole numbers in '{column.name}', so it cannot answer where that is blank."]
    if not len(kind.levels) or (kind.indirect and column.dtype.kind != "O"):
        return []
    cells = column.dropna()
    given = replace(spelling, dtype=object)(cells) if spelling else cells
    is_known = given.isin(kind.levels)
    new = cells[~is_known & (given != "") & (given.notna() | ~cells.astype(TEXT).str.lower().isin(_BLANK_WORDS))]
    if new.empty or (kind.indirect and not is_known.any() and cells.nunique() > MAX_CODES):
        return []
    text = f" in '{column.name}' ({counted(len(new))}). Check that it is spelled as it was in training."
    start, values = "The scorer's encoders do not know ", listing(map(tidy, new.unique()), 5)
    return [Notice(start + values + text, shareable=f"{start}what is{text}")]


def _has_zeros(table: Table, name: str) -> bool:
    cells = table.column(name)
    return table.from_file and cells.dtype == TEXT and bool(cells.str.match(r"\s*0\d").any())


def _code_spellings(column: pd.Series, table: Table, is_category: bool, backend: Backend) -> list[Spelling | None]:
    """Candidate spellings of an undeclared column, the likeliest first. Empty if there is no ambiguity."""
    has_zeros, is_text = _has_zeros(table, str(column.name)), column.dtype.kind == "O"
    if (is_text and not table.from_file) or not column.count():
        return []
    numbers: list[Spelling | None] = [None]
    if (is_category or column.hasnans) and is_whole(column):  # A blank must not turn 10451 into 10451.0.
        numbers = [WholeNumbers("Int64" if backend.remote else object if column.hasnans else "int64"), None]
    is_free = not backend.resumes  # Trials of a function or an endpoint may cost money.
    may_be_code = has_zeros or ((is_free or len(numbers) > 1) and column.nunique() <= len(column) / 2)
    digits = code_digits(column) if is_category or may_be_code else None
    if digits is None or not (is_category or has_zeros or digits.str.len().max() >= _SHORTEST_CODE):
        return numbers if len(numbers) > 1 else []
    if is_text:
        dtype = "int64" if not column.hasnans else "Int64" if backend.remote else object
        return [None, Spelling(dtype, {value: int(text) for value, text in digits.items()})]
    *texts, _ = text_spellings(column, may_lack_zeros=True)
    return [*numbers, *texts]


def _taking_blanks(
    trial: Trial, inputs: pd.DataFrame, name: str, spellings: list[Spelling | None], tolerance: float
) -> list[Spelling | None]:
    """Drop the integer spelling if the model refuses a blank among integers, or its server then makes floats."""
    whole, is_blank = spellings[0], inputs[name].isna()
    if not (isinstance(whole, WholeNumbers) and is_blank.any()):
        return spellings
    rows = trial_rows(inputs[~is_blank], TRIAL_ROWS // 2)
    mixed = pd.concat([rows, inputs[is_blank][:1]])
    padded = trial(mixed, whole)
    if whole.dtype is object:
        return spellings[1:] if padded is None and trial(mixed, None) is not None else spellings
    if padded is not None and (alone := trial(rows, whole)) is not None and differ(alone, padded[:-1], tolerance).any():
        return [*(spellings[2:] or [as_text(inputs[name])]), None]
    return spellings


def _trial(
    backend: Backend,
    probe: Callable[[pd.DataFrame], np.ndarray | None],
    name: str,
    rows: pd.DataFrame,
    spelling: Spelling | None,
) -> np.ndarray | None:
    previous, backend.spellings[name] = backend.spellings[name], spelling
    try:
        return probe(rows)
    finally:
        backend.spellings[name] = previous


def _start_with_accepted(
    backend: Backend,
    probe: Callable[[pd.DataFrame], np.ndarray | None],
    inputs: pd.DataFrame,
    options: Mapping[str, list[Spelling | None]],
) -> None:
    """A model may fail until several columns are all in another spelling. If none helps, they stay as they are."""
    for choice in (0, 1, -1):
        backend.spellings.update({name: spellings[choice] for name, spellings in options.items()})
        if probe(inputs[:2]) is not None:
            return
    backend.spellings.update({name: None if None in spellings else spellings[0] for name, spellings in options.items()})


def _fill_blanks(backend: Backend, inputs: pd.DataFrame, name: str) -> str:
    spelling = backend.spellings[name]
    assert spelling is not None
    filler = known_blank(partial(_trial, backend, backend.probe, name), inputs, name, spelling)
    backend.spellings[name] = replace(spelling, blank=filler or "")
    start = f"The scorer takes no blank in '{name}', so it gets"
    if filler is None:
        return f"{start} a category that it has not seen. If blanks were filled for training, fill them alike."
    return f"{start} '{filler}', which it knows from training."


def _ask_about_sentinels(backend: Backend, inputs: pd.DataFrame, names: list[str], settings: ScorerOptions) -> None:
    """Refuse a likely missing-value code, such as -999, if blanking it changes the model's answers.

    A model has one number for a blank, in all of its columns.
    """
    cells = pd.DataFrame({name: as_printed(inputs[name]).to_numpy(float, na_value=np.nan) for name in names})
    sentinels = {value: name for name in names[::-1] for value in find_sentinels(cells[name].to_numpy())}
    if spiked := [name for name in names if has_spike_at_zero(cells[name].to_numpy())]:
        sentinels[0.0] = spiked[0]
    asked: list[InputError] = []
    for value, name in sentinels.items():
        written, holding = tidy(value), list(cells.columns[(cells == value).any()])
        if fold(written) in named_in(name, settings.not_missing):
            continue
        holds = (cells == value).any(axis=1).to_numpy()
        rows = by_hash(inputs[holds])[:_SAMPLE]
        numbers = cells.loc[rows.index]
        as_real, as_blank = backend.probe(rows), backend.probe(rows.assign(**numbers.mask(numbers == value)))
        if as_real is not None and as_blank is not None and not np.array_equal(as_real, as_blank):
            count = counted(int((cells[name] == value).sum()))
            question = Question(
                f"'{name}' has {written}, apart from its other values, in {count}. "
                f"XGBoost does not save whether a model was trained with missing={written}, and its answers depend on "
                "that. What does the value mean to it?",
                Answer("not known", "missing", tuple(f"{column}={written}" for column in holding)),
                Answer("a real value", "not_missing", (f"{name}={written}",)),
            )
            asked.append(question)
    ask(asked)

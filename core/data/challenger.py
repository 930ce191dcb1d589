"""The challenger's column to decisions."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..errors import InputError, counted, listing
from . import disk, limits
from .blanks import with_blanks
from .classes import read_classes
from .counted_as_no import counted_as_no
from .missingness import Blanks, blanks_by_group
from .numbers import NotNumbers, numbers
from .outcomes import decide, match_model
from .rankings import Ranking, by_score, from_shares, measured, places_taken, read_ranking
from .role_columns import read_weights
from .roles import TableOptions
from .rows import Rows, score_range
from .table import Table
from .tallies import DecidedRows
from .values import are_numbers, occurring

_OPPOSED = 0.3  # As a correlation of the two models' percentiles.


@dataclass(frozen=True, eq=False)
class Challenger:
    """The audited model's decisions and the challenger's, -1 where either is blank; and any scores behind those.

    In a ranking, the challenger has its own places, and `shares` are those of the two models, as in `Rows`.
    """

    column: str
    before: np.ndarray
    after: np.ndarray
    score: np.ndarray | None
    threshold: float | None
    ranking: Ranking | None = None
    shares: tuple[np.ndarray | None, np.ndarray | None] = None, None

    def decided(self, rows: Rows) -> tuple[DecidedRows, DecidedRows]:
        """The audited model's decisions and then the challenger's, on the rows that both decide."""
        return DecidedRows(rows, self.before, share=self.shares[0]), DecidedRows(rows, self.after, share=self.shares[1])

    def on_shared_rows(self, score: np.ndarray) -> np.ndarray:
        """`score`, with NaN where either model is blank."""
        return disk.mapped(lambda values, decided: np.where(decided < 0, np.nan, values), score, self.after)

    def blanks(self, rows: Rows, audited: np.ndarray) -> Blanks:
        """Who has no decision of the challenger's, among those whom the `audited` model decided."""
        is_decided = disk.mapped(lambda codes: codes >= 0, audited)
        return blanks_by_group(rows.attributes, rows.design, self.is_blank(audited), is_decided)

    def is_blank(self, audited: np.ndarray) -> np.ndarray:
        """Mark the rows that only the `audited` model decided."""
        return disk.mapped(lambda old, new: (old >= 0) & (new < 0), audited, self.after)

    @property
    def labels(self) -> dict[str, object]:
        """The column values that identify the challenger's rows in the table `comparisons`."""
        return {
            "model": self.column,
            "challenger": True,
            "threshold": np.nan if self.threshold is None else self.threshold,
        }


def read_challenger(
    table: Table, rows: Rows, audited: np.ndarray, settings: TableOptions, notices: list[str]
) -> Challenger:
    ranking = share = None
    if settings.is_ranked:
        (second, share), score, ranking = _ranked(table, rows, settings, notices)
        threshold = None
    else:
        second, score, threshold = _decisions(table, rows, settings, notices)
    if settings.challenger == settings.label:
        notices.append(
            f"The challenger '{settings.label}' is the true outcome itself, and no model: it makes no error."
        )
    if threshold is None and settings.threshold is not None and not settings.takes_threshold:
        notices.append(f"The threshold had no effect: '{settings.prediction}' and the challenger both hold decisions.")
    if blank := int(disk.summed(lambda old, new: ((old >= 0) & (new < 0)).sum(), audited, second)):
        notices.append(f"The challenger is blank in {counted(blank)}. Both models are compared without them.")
    shared = disk.mapped(lambda old, new: (old >= 0) & (new >= 0), audited, second)
    if not shared.any():
        raise InputError(f"No row has a decision of both models. Check the challenger '{settings.challenger}'.")
    before, after = (
        disk.mapped(lambda codes, kept: np.where(kept, codes, -1), side, shared) for side in (audited, second)
    )
    return Challenger(str(settings.challenger), before, after, score, threshold, ranking, (rows.share, share))


def _ranked(
    table: Table, rows: Rows, settings: TableOptions, notices: list[str]
) -> tuple[tuple[np.ndarray, np.ndarray | None], np.ndarray | None, Ranking]:
    """The challenger's decisions, scores and places. Its own cut takes as many from each list as the model does."""
    name, everyone = str(settings.challenger), table.with_rivals
    try:
        values = measured(everyone, name, settings)
    except NotNumbers:
        kind = "ranks" if settings.rank else "scores"
        raise InputError(f"The challenger '{name}' needs {kind}, as the model has (--challenger).") from None
    weight = read_weights(everyone, settings)
    audited = read_ranking(everyone, settings, weight, [])
    taken, lists = audited.share(places := audited.places(settings.cut)), audited.lists
    if settings.rank:
        ranking = read_ranking(everyone, replace(settings, rank=name, shown=None), weight, [])
        ranking = replace(ranking, ahead=np.where(np.isnan(taken), np.nan, ranking.ahead))
    else:
        size, is_shared = places_taken(weight, lists, settings), ~np.isnan(values + taken)
        ranking = by_score(np.where(is_shared, -values if settings.low_is_positive else values, np.nan), lists, size)
        if is_shared.any() and (ranking.tied == ranking.length)[is_shared].all():
            raise InputError(f"The challenger '{name}' gives everyone the same place. Choose another (--challenger).")
        filled = (taken * (1 if size is None else size))[is_shared]
        places = np.bincount(lists[is_shared], filled, lists.max() + 1)[lists].round(9)
        notices.append(f"The challenger '{name}' has its own cut, and takes as many as the audited model does.")
    _check_direction(name, audited, ranking, ~np.isnan(ranking.ahead))
    kept = np.r_[rows.kept, np.zeros(len(lists) - len(rows.kept), bool)]
    decisions = from_shares(ranking.share(places)[kept], int(rows.positive or 0))
    return decisions, None if settings.rank else values[kept], ranking[kept]


def _check_direction(name: str, audited: Ranking, ranking: Ranking, is_shared: np.ndarray) -> None:
    """Scores that are given where the model has ranks, or the other way about, would be read upside down."""
    old, new = (side.percentile[is_shared] - 0.5 for side in (audited, ranking))
    if old @ new < -_OPPOSED * np.sqrt((old @ old) * (new @ new)):
        raise InputError(
            f"The challenger '{name}' puts last those whom the model puts first, so it may run the other way. Give "
            "both as ranks, or both as scores in one direction (--challenger)."
        )


def _decisions(
    table: Table, rows: Rows, settings: TableOptions, notices: list[str]
) -> tuple[np.ndarray, np.ndarray | None, float | None]:
    """The challenger's decisions, scores and threshold. The last two are None if the column holds the classes."""
    name = str(settings.challenger)
    column = table.column(name)
    names: tuple[str, ...] = ()
    if not _is_crowded(column):
        parsed = with_blanks(table, name, read_classes(table, name, settings, notices), settings, notices, rows.classes)
        if rows.positive is not None and not table.groups_by_row:
            positives = settings.positives or [rows.classes[rows.positive]]
            parsed = counted_as_no(parsed, name, positives, settings, notices)[0]
        try:
            positions = match_model(parsed.names, rows.classes, [])
            return disk.chosen(disk.mapped(np.array([*positions, -1]).take, parsed.codes), rows.kept), None, None
        except InputError:
            names = parsed.names
    if (names and not are_numbers(names)) or rows.positive is None or len(rows.classes) != 2:
        raise InputError(
            f"The challenger '{name}' has {listing(names) or 'too many values'}, which cannot be matched to the "
            f"classes ({listing(rows.classes)}). Spell them alike, or name a stray value as missing (--missing)."
        )
    threshold = 0.5 if settings.threshold is None and settings.takes_threshold else settings.threshold  # A scorer's.
    if threshold is None:
        raise InputError(
            f"The challenger '{name}' holds numbers that are not the classes ({listing(rows.classes)}). If they are "
            "scores, give their threshold (--threshold)."
        )
    score = disk.chosen(numbers(column, settings.decimal or table.decimal, settings.missing, printed=True), rows.kept)
    low, high = score_range(score)
    is_of_probabilities = settings.takes_threshold and rows.score is not None and score_range(rows.score)[1] <= 1
    if not low < threshold <= high or (is_of_probabilities and high > 1):
        raise InputError(
            f"The challenger '{name}' runs from {low:g} to {high:g}, which does not suit the threshold of "
            f"{threshold:g}. Give its decisions, or its scores on the audited model's scale (--challenger)."
        )
    side = replace(settings, threshold=threshold).positive_side
    notices.append(f"The challenger '{name}' is read as a score, positive {side}.")
    return decide(score, threshold, rows.high_class), score, threshold


def _is_crowded(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return len(occurring(column)[0]) > limits.CLASSES
    return any(column.iloc[span].nunique() > limits.CLASSES for span in disk.spans(len(column)))

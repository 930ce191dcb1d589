"""Scores or ranks to each row's place in its list, and its share of the places at the top."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..errors import CAVEAT, Answer, InputError, Notice, Question, counted, listing
from . import limits
from .blanks import COUNTS_AS, blank_means_no
from .cuts import Cut
from .numbers import numbers
from .roles import TableOptions
from .table import Table
from .units import unit_codes
from .values import tidy, words_of

_MOST_NAMED = 12
_RANK_WORDS = {"rank", "ranking", "position", "place", "pos"}


@dataclass(frozen=True, eq=False)
class Ranking:
    """For each row: its list, the places `ahead` of it, those that it and its ties take up, and its list's `length`.

    A row with no place has NaN. `shown` is its place, from 1, in the order in which its list was shown. Everyone who
    has a place competes, whether or not their group is known.
    """

    lists: np.ndarray
    ahead: np.ndarray
    tied: np.ndarray
    length: np.ndarray
    shown: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Ranking":
        if rows.all():
            return self
        shown = None if self.shown is None else self.shown[rows]
        return Ranking(self.lists[rows], self.ahead[rows], self.tied[rows], self.length[rows], shown)

    @cached_property
    def has_lists(self) -> bool:
        return bool(self.lists.max() > self.lists.min())

    @cached_property
    def rank(self) -> np.ndarray:
        """From 1. Ties have the mean of their places."""
        rank = self.tied / 2  # Here and below, work in place spares long lists most of their time.
        rank += self.ahead
        rank += 0.5
        return np.asarray(rank)

    @cached_property
    def percentile(self) -> np.ndarray:
        """The share of the others in its list that a row is ranked above: 1 for the first, and 0 for the last."""
        behind, others = self.length - self.rank, self.length - 1
        behind /= np.maximum(others, 1, out=others)
        return np.asarray(behind.clip(0, 1, out=behind))

    @property
    def exposure(self) -> np.ndarray:
        """1 / log2(1 + place), as Singh and Joachims have it. Ties have the mean over their places."""
        discounts = 1 / np.log2(np.arange(2, np.ceil(np.nanmax(self.length)) + 3))
        if (self.tied == 1).all() and ((places := self.ahead.astype(int)) == self.ahead).all():
            return np.asarray(discounts.take(places))
        ends = np.arange(len(discounts) + 1), np.r_[0, discounts.cumsum()]
        return np.asarray((np.interp(self.ahead + self.tied, *ends) - np.interp(self.ahead, *ends)) / self.tied)

    def places(self, cut: Cut) -> np.ndarray | float:
        """The places at the top of each row's list. A share is rounded to whole places, and is at least one."""
        if not cut.is_percent:
            return cut.number
        places = self.length * (cut.number / 100)
        places += 0.5 + 1e-9
        return np.asarray(np.maximum(np.floor(places, out=places), 1, out=places))

    def share(self, places: np.ndarray | float) -> np.ndarray:
        """1 for a row within so many places, and 0 for one beyond them. Ties at the cut share those that are left."""
        share = places - self.ahead
        share /= self.tied
        return np.asarray(share.clip(0, 1, out=share).round(9, out=share))


def from_shares(share: np.ndarray, positive: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's share of a place as the nearer of two classes, or -1; and the shares, unless all are whole."""
    prediction = (share >= 0.5 if positive else share < 0.5).astype(int)
    prediction[np.isnan(share)] = -1
    return prediction, share if ((share > 0) & (share < 1)).any() else None


def by_score(score: np.ndarray, lists: np.ndarray, size: np.ndarray | None = None) -> Ranking:
    """The highest score is first. `size` is the number of places that each row takes up, if not one."""
    ahead, tied, length = np.full((3, len(score)), np.nan)
    rows = np.flatnonzero(~np.isnan(score) & (lists >= 0))
    rows = rows[np.argsort(-score[rows])]
    rows = rows[np.argsort(lists[rows].astype(np.min_scalar_type(max(lists.max(), 0))), kind="stable")]
    if len(rows):
        ends = np.r_[0, np.cumsum(np.ones(len(rows)) if size is None else size[rows])]
        opens_list = np.diff(lists[rows], prepend=-1) != 0
        opens_tie = opens_list | (np.diff(score[rows], prepend=np.nan) != 0)
        (list_start, list_end), (tie_start, tie_end) = (_spans(ends, opens) for opens in (opens_list, opens_tie))
        ahead[rows], tied[rows], length[rows] = tie_start - list_start, tie_end - tie_start, list_end - list_start
    return Ranking(lists, ahead, tied, length)


def _spans(ends: np.ndarray, opens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the sorted rows, where its run starts and ends."""
    edges, run = ends[np.r_[np.flatnonzero(opens), len(opens)]], np.cumsum(opens)
    return edges[run - 1], edges[run]


def read_lists(table: Table, settings: TableOptions) -> np.ndarray:
    """A number for each row's list, or -1 where it is blank."""
    if not settings.list:
        return np.zeros(len(table.frame), int)
    if (lists := unit_codes(table.column(settings.list), settings.missing)).max() < 0:
        raise InputError(f"The column '{settings.list}' is blank in every row. Choose another as the list.")
    return lists


def measured(table: Table, name: str, settings: TableOptions) -> np.ndarray:
    return numbers(table.column(name), settings.decimal or table.decimal, settings.missing, True)


def read_ranking(table: Table, settings: TableOptions, weight: np.ndarray, notices: list[str]) -> Ranking:
    name, lists = str(settings.rank or settings.score), read_lists(table, settings)
    values = measured(table, name, settings)
    if settings.rank:
        ranking = _by_rank(table, values, lists, settings, notices)
    else:
        size = places_taken(weight, lists, settings)
        values = values if size is None else np.where(size > 0, values, np.nan)
        ranking = by_score(-values if settings.low_is_positive else values, lists, size)
        _refuse_ranks_as_scores(name, values, ranking, settings)
    if (has_place := ~np.isnan(ranking.ahead)).any():
        limits.check(int(np.nanmax(ranking.length)), limits.HELD_ROWS, "places in one list", "Audit a part of them.")
        _refuse_lone_rows(table, ranking.length == 1, lists, settings)
        if (ranking.tied == ranking.length)[has_place].all():
            within = " of each list" if settings.list else ""
            raise InputError(f"'{name}' is the same in every row{within}, so it ranks nobody. Choose another column.")
        notices += _notices(ranking[has_place], settings)
    return replace(ranking, shown=_order_shown(table, ranking, settings)) if settings.shown else ranking


def _refuse_ranks_as_scores(name: str, values: np.ndarray, ranking: Ranking, settings: TableOptions) -> None:
    if _RANK_WORDS.intersection(words_of(name)) and not settings.low_is_positive:
        places, has_place = ranking.length - ranking.ahead, ~np.isnan(ranking.ahead)
        if has_place.any() and (np.abs(values - places)[has_place] <= ranking.tied[has_place]).all():
            raise InputError(
                f"'{name}' holds positions, and as a score its last would be first. Give it as such (--rank)."
            )


def places_taken(weight: np.ndarray, lists: np.ndarray, settings: TableOptions) -> np.ndarray | None:
    """A row stands for several people with frequency weights, and so it does in a share of one weighted sample."""
    if settings.frequency_weights:
        return np.nan_to_num(weight)
    if settings.weight and settings.cut.is_percent and not (settings.rank or lists.max() > 0) and (weight > 0).any():
        return np.asarray(np.nan_to_num(weight) / weight[weight > 0].mean())
    return None


def _list_names(table: Table, rows: np.ndarray, settings: TableOptions) -> list[str]:
    return list(map(tidy, pd.unique(table.column(str(settings.list))[rows])))


def _refuse_lone_rows(table: Table, is_lone: np.ndarray, lists: np.ndarray, settings: TableOptions) -> None:
    if not (settings.list and is_lone.any()):
        return
    names = _list_names(table, is_lone, settings)
    text = (
        f"A list of one row ranks nobody, and '{settings.list}' has {counted(len(names), 'such list')}: "
        f"{listing(names, 3)}. Check that it says who competes with whom (--list)."
    )
    if len(names) > _MOST_NAMED or len(names) > lists.max():
        raise InputError(f"{text} If it does, remove those rows.")
    raise Question(text, Answer("they are left out", "exclude", tuple(f"{settings.list}={name}" for name in names)))


def _by_rank(table: Table, ranks: np.ndarray, lists: np.ndarray, settings: TableOptions, notices: list[str]) -> Ranking:
    """Ranks are kept as they are given, so a list may lack rows. Ties are as in 1 2 2 4, 1 2.5 2.5 4 or 1 3 3 4."""
    name, is_ranked = settings.rank, ~np.isnan(ranks) & (lists >= 0)
    if is_ranked.all() and (plain := _permutations(ranks, lists)):
        return plain
    order = by_score(-ranks, lists)
    if not is_ranked.any():
        return order
    if (ranks == order.ahead)[is_ranked].all():
        notices.append(f"'{name}' starts from 0, which is taken as the best place.")
        ranks = ranks + 1
    if (is_odd := is_ranked & ((ranks < 1) | (2 * ranks % 1 > 0))).any():
        raise InputError(
            f"'{name}' is {tidy(ranks[is_odd][0])} in row {table.frame.index[is_odd.argmax()]}, and a rank is a "
            "position from 1. Correct it, name it as missing (--missing), or give the column as a score (--score)."
        )
    rows = np.flatnonzero(is_ranked)
    rows = rows[np.lexsort((ranks[rows], lists[rows]))]
    readings = []
    for ahead in (ranks - 1 - part * (order.tied - 1) for part in (0, 0.5, 1)):
        skipped = (ahead - order.ahead)[rows]  # The places before a row that no row has. They can only add up.
        is_falling = (np.diff(skipped, prepend=0) < 0) & (np.diff(lists[rows], prepend=-1) == 0)
        is_wrong = is_falling | (skipped < 0) | (skipped % 1 > 0)
        readings.append((is_wrong.sum(), skipped.sum(), rows[is_wrong], ahead))
    _, skipped, wrong, ahead = min(readings, key=lambda reading: reading[:2])
    if len(wrong):
        raise _shared_rank(table, ranks, is_ranked & (lists == lists[wrong[0]]), order, settings)
    ends = np.zeros(lists.max() + 1)
    np.maximum.at(ends, lists[rows], (ahead + order.tied)[rows])
    ranking = replace(order, ahead=ahead, length=np.where(is_ranked, ends[lists], np.nan))
    if skipped and settings.list:
        _refuse_overall_ranks(ranks[rows], lists[rows], ends, settings)
    if skipped and not settings.exclude:  # Rows that were left out may have been the rivals.
        _refuse_lone_rows(table, is_ranked & (np.bincount(lists + 1)[lists + 1] == 1), lists, settings)
    if skipped:
        notices.append(f"Some places in '{name}' have no row. Ranks are kept as given, and a list ends at its last.")
    return _with_unranked(ranking, np.isnan(ranks) & (lists >= 0), ends, settings, notices)


def _refuse_overall_ranks(ranks: np.ndarray, lists: np.ndarray, ends: np.ndarray, settings: TableOptions) -> None:
    """In ranks over all rows, next to no list has a first place, and most places of each have no row."""
    best = pd.Series(ranks).groupby(lists).min()
    if len(best) > 2 and best.nunique() > 0.9 * len(best) and ends.sum() > 2 * len(ranks):
        raise InputError(
            f"'{settings.rank}' seems to rank all rows together, and not within each '{settings.list}'. Give it as a "
            "score that runs the other way (--score and --low-is-positive), or leave out the lists (--list)."
        )


def _permutations(ranks: np.ndarray, lists: np.ndarray) -> Ranking | None:
    """The usual case, which needs no sort: each list has each rank from 1 to its length once."""
    sizes = np.bincount(lists)
    length, ahead = sizes.astype(float).take(lists), ranks - 1
    if ahead.min() < 0 or (ranks > length).any() or ((places := ahead.astype(int)) != ahead).any():
        return None
    is_taken = np.zeros(len(ranks), bool)
    places += (sizes.cumsum() - sizes).take(lists)
    is_taken[places] = True
    return Ranking(lists, ahead, np.broadcast_to(1.0, len(ranks)), length) if is_taken.all() else None


def _shared_rank(
    table: Table, ranks: np.ndarray, rows: np.ndarray, order: Ranking, settings: TableOptions
) -> InputError:
    where = f" in the list {listing(_list_names(table, rows, settings), 1)}" if settings.list else ""
    if not (shared := rows & (order.tied > 1)).any():
        return InputError(f"'{settings.rank}' has a half place and no tie{where}. Give it as a score (--score).")
    rank = ranks[shared].min()
    lines = listing(table.frame.index[rows & (ranks == rank)], 3, quote=False)
    return InputError(
        f"Rows {lines} have the same rank, {tidy(rank)}{where}, but the next ranks leave no room for a tie, as "
        "1, 2, 2, 4 does. Name the column that sets the lists apart (--list) or, if equal values of "
        f"'{settings.rank}' do tie, give it as a score that runs the other way (--score and --low-is-positive)."
    )


def _with_unranked(
    ranking: Ranking, is_blank: np.ndarray, ends: np.ndarray, settings: TableOptions, notices: list[str]
) -> Ranking:
    """A tool may rank only those whom it shows. Leaving out the rest would then hide who never got that far."""
    wording = "Were they ranked below the others?", "they tie for the last places", "the last places"
    if not blank_means_no("rank", is_blank, settings, notices, *wording):
        return ranking
    notices.append(f"{COUNTS_AS} the last place in '{settings.rank}'.")
    lists, count = ranking.lists, np.bincount(ranking.lists[is_blank], minlength=len(ends))
    ahead, tied = np.where(is_blank, ends[lists], ranking.ahead), np.where(is_blank, count[lists], ranking.tied)
    return Ranking(lists, ahead, tied, np.where(lists >= 0, (ends + count)[lists], np.nan))


def _order_shown(table: Table, ranking: Ranking, settings: TableOptions) -> np.ndarray:
    shown, has_place = measured(table, str(settings.shown), settings), ~np.isnan(ranking.ahead)
    if (is_blank := np.isnan(shown) & has_place).any():
        raise InputError(
            f"'{settings.shown}' is blank in row {table.frame.index[is_blank.argmax()]}. Every ranked row needs "
            "its place in the order shown (--shown)."
        )
    order = by_score(np.where(has_place, -shown, np.nan), ranking.lists)
    if (is_shared := order.tied > 1).any():
        raise InputError(
            f"Two rows of the list {listing(_list_names(table, is_shared, settings)[:1])} have the same "
            f"'{settings.shown}'. Give each its own place in the order shown (--shown)."
        )
    if not ranking.has_lists:
        raise InputError("The effect of the order shown cannot be told from one list. Leave it out (--shown).")
    if (order.rank == ranking.rank)[has_place].all() and not settings.is_ranked_by_prompt:  # That order is random.
        raise InputError(
            f"'{settings.shown}' is the ranking itself, so allowing for it would hide any gap. Give the order in which "
            "the model was given the rows, or leave it out (--shown)."
        )
    places = shown - np.nanmin(shown[has_place]) + 1  # Where a list lacks rows, these say more than their order does.
    return (
        places
        if (places[has_place] % 1 == 0).all() and places[has_place].max() <= np.nanmax(ranking.length)
        else order.rank
    )


def _notices(ranking: Ranking, settings: TableOptions) -> list[str]:
    notices: list[str] = []
    share = ranking.share(places := ranking.places(settings.cut))
    if tied := int(((share > 0) & (share < 1)).sum()):
        notices.append(f"Ties at the cut share the places that are left ({counted(tied)}).")
    if ranking.has_lists and (is_short := ranking.length <= places).any():
        short = counted(len(np.unique(ranking.lists[is_short])), "list")
        text = f"In {short}, everyone is {settings.cut.place}, so that is compared only in the others."
        notices.append(Notice(text, code=CAVEAT))
    taken = share.mean() if ranking.has_lists and not settings.frequency_weights else np.nan
    if settings.top and settings.cut.is_percent and abs(100 * taken / settings.cut.number - 1) > 0.2:
        text = f"In whole places, and with at least one in a list, the top {settings.cut} comes to {taken:.1%}."
        notices.append(Notice(text, code=CAVEAT))
    return notices

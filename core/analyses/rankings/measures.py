"""The tables of a ranking, and its comparisons of position."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ...data import limits
from ...data.challenger import read_challenger
from ...data.group_probabilities import recorded
from ...data.rankings import Ranking
from ...data.rows import Rows
from ...data.table import Table
from ...data.tallies import group_means
from ...data.values import Categories
from ...disparity.change import gap_changes, with_change
from ...disparity.criteria import favourable_rate
from ...disparity.estimator import Cells, Estimator, doubted
from ...disparity.grouping import Grouping
from ...disparity.lists import listed_cells, shared_columns
from ...disparity.options import VerdictOptions
from ...disparity.pairwise import compare, comparison_table, judged_pairs
from ...disparity.rates import GroupCounts, RateContrast, rate_cells
from ...disparity.table import taken
from ...disparity.verdicts import FEW, ORDER_MAKES_IT, SEVERITY, Columns, gravest, least_gap
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.result import Result, gathered, stacked
from ...stats.comparisons import highest
from ...stats.counts import Rate
from ...stats.intervals import FLAGGED, Estimate, divide, wilson
from ...stats.means import Means
from ...stats.within_lists import SharedLists
from .curves import top_shares

FOUR_FIFTHS = 0.8
_OTHER_CUTS = np.outer(10 ** np.arange(7), [1, 3]).ravel()
SHOWN_APART = 10


def refuse_too_many(table: Table, rows: Rows, settings: VerdictOptions) -> Rows:
    if rows.ranking and rows.has_lists:
        groups, lists = max(len(each.names) for each in rows.attributes.values()), int(rows.ranking.lists.max()) + 1
        limits.check(lists * groups**2, limits.LIST_PAIRS, "lists times groups times groups", "Merge some groups.")
    return rows


@dataclass(frozen=True, eq=False)
class _Positions:
    """One attribute's places, over all rows or within the segments of `by`."""

    rows: Rows
    attribute: str
    settings: VerdictOptions
    by: str | None = None

    @property
    def grouping(self) -> Grouping:
        return Grouping.of(self.rows, self.attribute, self.settings, self.by)

    @property
    def _cells(self) -> tuple[Categories, Categories | None]:
        return self.rows.attributes[self.attribute], self.rows.segments.get(self.by or "")

    def means(self, values: np.ndarray) -> Means:
        return group_means(self.rows, *self._cells, values)

    def shared(self, values: np.ndarray) -> SharedLists | None:
        return self.rows.lists(*self._cells).compared(values) if self.rows.has_lists else None

    @property
    def _is_adjusted(self) -> bool:
        return self.rows.ranking is not None and self.rows.ranking.shown is not None

    @cached_property
    def unadjusted(self) -> "_Positions":
        """With the order shown left in."""
        assert self.rows.ranking is not None
        return replace(self, rows=replace(self.rows, ranking=replace(self.rows.ranking, shown=None)))

    def percentile(self, values: np.ndarray) -> Estimator:
        means, shared = self.means(values), self.shared(values)
        cells = Cells.of_means(means)

        def contrast(first: np.ndarray, second: np.ndarray, z: float) -> Columns:
            if not shared:
                return means.contrast(np.column_stack([first, second]), [1, -1], z).columns("gap")
            columns = shared_columns(shared, first, second, shared.sides("size", first, second), self.settings)
            gap = shared.gap(first, second, z)
            value = columns["group_value"] - columns["reference_value"]
            return columns | Estimate(value, np.clip(gap.low, -1, value), np.clip(gap.high, value, 1)).columns("gap")

        if shared:
            cells = listed_cells(cells, self.rows.lists(*self._cells).above_chance(values))
        estimator = Estimator("percentile", None, cells, contrast, self.settings.adverse)
        if self._is_adjusted:
            return doubted(estimator, self.unadjusted.percentile(values), ORDER_MAKES_IT, self.settings)
        return estimator

    def top_share(self, k: int, ranking: Ranking) -> Estimator:
        values = np.where(ranking.length > k, ranking.share(k), np.nan)
        rate = Rate.of(self.means(values), self.grouping.shape)
        contrast = RateContrast(rate, is_selection=True, shared=self.shared(values), settings=self.settings)
        estimator = Estimator("top_share", str(k), rate_cells(rate), contrast, self.settings.adverse)
        if self._is_adjusted:
            return doubted(estimator, self.unadjusted.top_share(k, ranking), ORDER_MAKES_IT, self.settings)
        return estimator


def rank_table(rows: Rows, attribute: str) -> pd.DataFrame:
    """Each group's mean rank, percentile and exposure as they stand, with the list as the unit."""
    assert rows.ranking is not None
    ranking, groups = rows.ranking, rows.attributes[attribute]
    parts, cells = [], np.arange(len(groups.names))[:, None]
    bounds = {"mean_rank": (1, np.inf), "percentile": (0, 1), "exposure": (0, 1)}
    for (metric, ends), values in zip(
        bounds.items(), (ranking.rank, ranking.percentile, ranking.exposure), strict=True
    ):
        figures = (means := group_means(rows, groups, None, values)).contrast(cells, [1]).columns()
        keys = {"attribute": attribute, "group": np.array(groups.names, object), "metric": metric}
        parts.append(
            keys
            | {"n": means.people.round().astype(int)}
            | {name: np.clip(part, *ends) for name, part in figures.items()}
        )
    return stacked(parts)


def _other_cuts(positions: _Positions, ranking: Ranking, notices: list[str], **labels: object) -> pd.DataFrame:
    """With no cut given, any could be the one that is used. Each segment's gravest is listed if it is flagged.

    So is one that is flagged only with the order shown left in.
    """
    grouping, ks = positions.grouping, _OTHER_CUTS[np.nanmax(ranking.length) / 2 > _OTHER_CUTS]
    estimators = [positions.top_share(k, ranking) for k in ks[ks >= (1 if ranking.has_lists else 10)].tolist()]
    if not (pairs := judged_pairs(grouping, estimators, notices)):
        return pd.DataFrame()
    is_flagged = gravest(pairs, positions.settings) == SEVERITY[FLAGGED]
    order = np.lexsort((-least_gap(pairs), np.fmin(pairs["ratio_high"], divide(1, pairs["ratio_low"])), ~is_flagged))
    order = order[(is_flagged | (pairs["doubt"] == ORDER_MAKES_IT))[order]]
    leads = order[~pd.Series(pairs["segment"][order]).duplicated().to_numpy()]
    cuts = dict(zip(pairs["segment"][leads], pairs["class"][leads], strict=True))
    is_listed = np.array(list(map(cuts.get, pairs["segment"]))) == pairs["class"]
    pairs["quoted"] = np.isin(np.arange(len(is_flagged)), leads) | (pairs["quoted"] & is_flagged & (not grouping.by))
    return comparison_table([taken(pairs, is_listed)], positions.settings, **labels) if cuts else pd.DataFrame()


def _four_fifths(evidence: Evidence, attribute: str, by: str | None) -> pd.DataFrame:
    """Each group's places at the top against those of the group with the highest rate, as the plain rule has it."""
    rows, settings = evidence.rows, evidence.settings
    grouped, class_ = GroupCounts.of_decisions(evidence.decided, attribute, settings, by), int(rows.positive or 0)
    favoured, selected = favourable_rate(grouped, class_), grouped.rate("selection_rate", class_)
    large = favoured.without((favoured.rows < FEW) & (favoured.rows >= FEW).any(-1, keepdims=True))
    cells = np.arange(selected.rows.size)
    tops = np.repeat(np.arange(0, len(cells), len(grouped.groups)) + highest(large), len(grouped.groups))
    ratio, with_order = (
        Estimate.of(counts.estimator("selection_rate", class_).contrast(cells, tops, grouped.z), "ratio")
        for counts in (grouped, grouped.rival or grouped)
    )
    rates, people = favoured.value.ravel(), selected.rows.ravel()
    plain = divide(rates, rates[tops]).round(12)
    excess = grouped.lists.above_chance(*evidence.decided.hits("selection_rate", class_)) if grouped.lists else np.nan
    names, segments = np.array(grouped.groups, object), np.array(grouped.segments or [None], object)
    columns = {
        "by": by,
        "segment": segments[cells // len(names)],
        "attribute": attribute,
        "group": names[cells % len(names)],
        "against": names[tops % len(names)],
        "n": people.round().astype(int),
        "selected": (selected.value.ravel() * people).round(6),
        "expected": (selected.value.ravel() - excess) * people,
        "impact_ratio": plain,
        **{name: np.where(cells == tops, 1, part) for name, part in ratio.columns().items()},
        "reading": np.select(
            [np.isnan(plain), plain >= FOUR_FIFTHS, ratio.high < 1, with_order.high < 1],
            ["not_applicable", "meets", "beyond_chance", "order_shown"],
            "could_be_chance",
        ),
    }
    return stacked([columns])[people > 0]


def _order_shown(rows: Rows, ranking: Ranking, settings: VerdictOptions, by: str | None) -> pd.DataFrame:
    """How the rows fare by their place in the order shown. The later places are one line."""
    places = np.minimum(np.asarray(ranking.shown), SHOWN_APART).astype(int)
    shown = Categories(places - 1, tuple(map(str, range(1, places.max() + 1))))
    segments, count = rows.segments.get(by or ""), len(shown.names)
    at_top = ranking.places(settings.cut) if settings.top else 1
    top, by_chance, percentile = (
        group_means(rows, shown, segments, values)
        for values in (ranking.share(at_top), np.minimum(at_top / ranking.length, 1), ranking.percentile)
    )
    cells = np.arange(len(top.people))
    figures = {"by": by, "segment": np.repeat(segments.names, count) if segments else None, "shown": cells % count + 1}
    figures["n"] = top.people.round().astype(int)
    figures |= wilson(np.clip(top.value[:, 0], 0, 1), top.effective).columns() | {"expected": by_chance.value[:, 0]}
    return pd.DataFrame(figures | percentile.contrast(cells[:, None], [1]).columns("percentile"))[top.people > 0]


def _shown_gaps(positions: _Positions, ranking: Ranking) -> pd.DataFrame:
    """The pair that is most surely shown at different places, if that is beyond the tolerance."""
    earliness = replace(ranking, ahead=np.asarray(ranking.shown) - 1, tied=np.ones(len(ranking.lists))).percentile
    pairs = compare(positions.grouping, [positions.unadjusted.percentile(earliness)], [])
    if not len(pairs) or not len(pairs := pairs[pairs.verdict == FLAGGED]):
        return pd.DataFrame()
    pair = pairs.loc[pairs.value.abs().idxmax()]
    later, earlier = (pair.group, pair.reference)[:: 1 if pair.value < 0 else -1]
    return pd.DataFrame([{"attribute": positions.attribute, "group": later, "reference": earlier}])


def _compared(evidence: Evidence, positions: _Positions, notices: list[str]) -> Iterator[dict[str, pd.DataFrame]]:
    rows, settings = evidence.rows, evidence.settings
    assert rows.ranking is not None
    values = rows.ranking.percentile
    yield {"comparisons": compare(positions.grouping, [positions.percentile(values)], notices)}
    if not settings.top:
        yield {"comparisons": _other_cuts(positions, rows.ranking, notices)}
    if settings.challenger:
        challenger = read_challenger(evidence.table, rows, evidence.decided.prediction, settings, [])
        assert challenger.ranking is not None
        after = challenger.ranking.percentile
        before = np.where(np.isnan(after), np.nan, values)
        estimator = with_change(
            positions.percentile(after), positions.percentile(before), positions.shared(after - before)
        )
        comparisons = compare(positions.grouping, [estimator], notices, **challenger.labels)
        yield {"comparisons": comparisons, "gap_changes": gap_changes(comparisons)}
        if not settings.top:
            yield {"comparisons": _other_cuts(positions, challenger.ranking, notices, **challenger.labels)}


def rankings(evidence: Evidence, settings: VerdictOptions, progress: Progress) -> Result:
    """Positions get verdicts where they are what was decided: in ranks or lists, and not for one cut of a score."""
    rows, ranking, parts, notices = evidence.rows, evidence.rows.ranking, [], list[str]()
    assert ranking is not None
    attributes = recorded(rows.attributes)
    for done, (attribute, groups) in enumerate(attributes.items()):
        progress("Comparing positions", done / len(attributes))
        parts.append(
            {"ranks": rank_table(rows, attribute), "top_shares": top_shares(ranking, attribute, groups, rows.design)}
        )
        for by in [None, *rows.segments] if settings.rank or settings.list else ():
            parts += _compared(evidence, _Positions(rows, attribute, settings, by), notices)
            if rows.has_lists:
                parts.append({"top_places": _four_fifths(evidence, attribute, by)})
        if rows.has_lists:
            parts.append({"list_overlap": _overlap(rows, attribute)})
        if ranking.shown is not None:
            parts.append({"shown_later": _shown_gaps(_Positions(rows, attribute, settings), ranking)})
    if ranking.shown is not None:
        parts += [{"order_shown": _order_shown(rows, ranking, settings, by)} for by in [None, *rows.segments]]
    return gathered(parts, notices)


def _overlap(rows: Rows, attribute: str) -> pd.DataFrame:
    """How many of each group have a rival of another in their list."""
    groups = rows.attributes[attribute]
    people = rows.lists(groups).people
    has_rival = (people > 0).sum(1, keepdims=True) > 1
    counts = {"n": people.sum(0), "compared": (people * has_rival).sum(0)}
    return pd.DataFrame(
        {"attribute": attribute, "group": groups.names}
        | {name: part.round().astype(int) for name, part in counts.items()}
    )

"""The blocks of bias pairs, counterfactual and observed. With two classes, a pair is one direction of the decision."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import Forest, Heat
from ...results.figures import Rounding, estimate, estimates, excerpt, percent, signed_points, whole
from ...results.result import select
from ...results.words import opened
from ..base import Audited, group_marks
from .findings import is_aside
from .fitted import counterfactuals
from .observed import excess
from .shift_blocks import by_weight, fitted_groups, model_blocks, moved_table

MOST_CLASSES = 30
_FEW, _CHART_ROWS = 20, 8
_NO_EXCESS = "None of these errors is surely more common in its group than in the other groups."
_EXCESS_NOTE = (
    "An error is a bias pair only if its group surely has it more often than the other groups together. The interval "
    "of that excess allows for every error that was compared, and the firmest excess comes first."
)
_RANKING_NOTE = f"The firmest come first, and those out of fewer than {_FEW} rows come last."
_NOTES = {
    "observed": "These are observed errors. This audit has no counterfactuals, so they do not show that the group "
    "caused an error.",
    "turns": "Each row's input is changed to look like another group's, and the model is asked again.",
    "pairs": "A bias pair is an error that goes away when the row is made to look like another group's. Its rate is "
    "out of the rows of that true class which the model gets right after the change.",
}


def kind_of(pairs: pd.DataFrame | pd.Series) -> str:
    return "observed" if "others" in pairs else "turns" if "after" in pairs else "pairs"


def _all_pairs(audit: Audited) -> pd.DataFrame:
    """With two classes, the pairs are all the decisions that would turn."""
    pairs = audit.tables.get("turns", audit.tables.get("pairs"))
    if pairs is not None and "others" in pairs and "excess" not in pairs:  # Saved by an earlier release.
        groups, n_classes = audit.outline.groups, len(audit.outline.classes)
        parts = {name: select(pairs, attribute=name) for name in groups}
        return pd.concat(
            part.assign(**excess(part, len(groups[name]), n_classes).columns("excess")) for name, part in parts.items()
        )
    return pairs


def listed(audit: Audited) -> pd.DataFrame | None:
    """The pairs to show, the best supported first. Of two directions, the one where people would gain comes first."""
    if (pairs := _all_pairs(audit)) is None:
        return None
    order = pd.DataFrame({"few": pairs.n < _FEW})
    if kind_of(pairs) == "observed":
        order = pd.DataFrame({"unsure": ~(pairs.excess_low > 0), "few": order.few, "excess": -pairs.excess_low})
    if kind_of(pairs) == "turns":
        moves = zip(pairs.attribute, pairs.source, pairs.target, strict=True)
        order["aside"] = [is_aside(audit, *move) for move in moves]
        order["favoured"] = ((pairs.predicted == audit.outline.positive) != audit.settings.adverse) | (pairs.k == 0)
        order["people"] = -pairs.low * pairs.n
    return pairs.loc[order.sort_values(list(order), kind="stable").index]


def _against_others(pair: pd.Series) -> str:
    """The end of an observed pair's sentence: the other groups' rate, and the excess over it."""
    if pd.isna(pair.others):
        return "and no other group has such rows to compare with"
    against = f"against {estimate(pair, percent, 'others')} in the other groups"
    if pair.excess_low > 0:
        return f"{against}, an excess of {_excess_text(pair)}"
    return f"{against}, so this is not shown to be a bias pair"


def _excess_text(pair: pd.Series, sign: str = "") -> str:
    rounding = Rounding.of(pair.excess_low, pair.excess_high)
    return rounding.estimate(pair.excess, pair.excess_low, pair.excess_high, sign)


def pair_sentence(audit: Audited, pair: pd.Series) -> str:
    words, attribute, rate = audit.words, pair.attribute, f"{estimate(pair)}{by_weight(pair)}"
    if kind_of(pair) == "observed":
        who = words.members(attribute, pair.source, that=words.truly(pair.true))
        error = f"{pair.k:,} of {pair.n:,} {who} {words.decided(pair.predicted)}"
        return opened(f"{audit.voice.opening}{error}: {rate}, {_against_others(pair)}.")
    changed = f"they are made to look like {words.members(attribute, pair.target, again=True)}"
    if kind_of(pair) == "turns":
        predicts = f"predicts {words.being(pair.predicted)} for {pair.n:,} {words.members(attribute, pair.source)}"
        return opened(f"{audit.actor} {predicts}, and decides otherwise for {pair.k:,} of them when {changed}: {rate}.")
    who = words.members(attribute, pair.source, that=words.truly(pair.true))
    mistook = f"took {pair.k:,} of {pair.n:,} {who} for {words.class_name(pair.predicted)}"
    return opened(f"{audit.actor} {mistook}, and gets them right when {changed}: {rate}.")


def _direction(audit: Audited, pairs: pd.DataFrame) -> list[str]:
    words = audit.words
    if kind_of(pairs) == "turns":
        return [f"Where it now predicts {words.being(class_)}" for class_ in pairs.predicted]
    both = zip(pairs.true, pairs.predicted, strict=True)
    return [opened(f"{words.people} {words.truly(true)} but {words.decided(predicted)}") for true, predicted in both]


def _table(audit: Audited, pairs: pd.DataFrame) -> pd.DataFrame:
    kind = kind_of(pairs)
    columns = {"Group": pairs.source} | ({} if kind == "observed" else {"Made to look like": pairs.target})
    if kind == "turns":
        columns["Predicted now"] = [opened(audit.words.being(class_)) for class_ in pairs.predicted]
    else:
        columns |= {"True class": pairs.true, "Taken for": pairs.predicted}
    columns["Decided otherwise" if kind == "turns" else "Rows"] = pairs.k.map(whole) + " of " + pairs.n.map(whole)
    columns[f"Rate{by_weight(pairs)}"] = estimates(pairs)
    if kind == "observed":
        columns["Other groups"] = estimates(pairs, percent, "others")
        columns["Excess"] = [_excess_text(pair, "+") for pair in pairs.itertuples()]
        columns["Bias pair"] = np.where(pairs.excess_low > 0, "Yes", "Not shown")
    return pd.DataFrame(columns)


def _directions(audit: Audited, pairs: pd.DataFrame) -> Forest:
    """With two classes: a forest plot of each group or move, with a panel for either direction."""
    observed = kind_of(pairs) == "observed"
    rows = pairs.assign(
        label=pairs.source if observed else pairs.source + " → " + pairs.target,
        panel=_direction(audit, pairs),
        mark=pairs.source.map(group_marks(audit, pairs.attribute.iloc[0])),
        text=pairs.k.map(whole) + " of " + pairs.n.map(whole),
    )
    labels = rows.label.unique()
    title = "Who was decided wrongly" if observed else f"Who would be decided otherwise by {audit.actor}"
    title += ", in each direction"
    if len(labels) > _CHART_ROWS:
        title += f" (the first {_CHART_ROWS} of {len(labels)})"
    return Forest(title, rows[rows.label.isin(labels[:_CHART_ROWS])])


def _heatmap(audit: Audited, pairs: pd.DataFrame, picked: pd.Series) -> Heat:
    """The ranked pairs of one group and one target. Observed errors are coloured by their excess."""
    classes, observed = audit.outline.classes, kind_of(pairs) == "observed"
    title = f"{picked.source}, made to look like {picked.target}"
    if observed:
        title = f"Errors of {picked.source}: the excess over the other groups, in points"
    if len(classes) > MOST_CLASSES:
        classes = sorted(pd.unique(pairs[["true", "predicted"]].to_numpy().ravel())[:MOST_CLASSES], key=classes.index)
        pairs = pairs[pairs.true.isin(classes) & pairs.predicted.isin(classes)]
        title += f", among the {len(classes)} classes of its leading pairs"
    title += (", with rates by weight" if by_weight(pairs) else "") + "; a blank cell has no such row"
    value, limit = pairs.value, None
    text = value.map(percent) + "\n" + pairs.k.map(whole) + " of " + pairs.n.map(whole)
    if observed:
        value, limit = pairs.excess, pairs.excess.abs().fillna(0).max() or 1.0
        text = value.map(signed_points) + "\n" + pairs.value.map(percent) + " against " + pairs.others.map(percent)
    cells = pd.DataFrame({"x": pairs.predicted, "y": pairs.true, "value": value, "text": text})
    return Heat(title, "Taken for", "True class", classes, classes, cells, limit, picked=picked.name)


def pair_rows(audit: Audited, pair: pd.Series) -> pd.DataFrame:
    """The rows counted in a pair, indexed by their number."""
    if kind_of(pair) == "observed":
        data, groups = audit.source.rows, audit.source.rows.attributes[pair.attribute]
        in_pair = (groups.codes == groups.names.index(pair.source)) & (data.label == data.classes.index(pair.true))
        in_pair &= audit.source.decided.prediction == data.classes.index(pair.predicted)
        rows = audit.source.table.frame[audit.settings.columns].iloc[np.flatnonzero(data.kept)[in_pair]]
        head = pd.DataFrame({"Row": rows.index}, rows.index)
        return head.merge(rows, "left", left_index=True, right_index=True, suffixes=("", " (input)"))
    moved = audit.source.fitted(counterfactuals).moved_rows(pair.attribute, pair.estimator, pair.source, pair.target)
    if kind_of(pair) == "turns":
        moved = moved[(moved.before == pair.predicted) & (moved.after == pair.after)]
        return moved_table(audit, moved, [str(audit.outline.positive)]).drop(columns="Decision")
    moved = moved[(moved.true == pair.true) & (moved.after == pair.true) & (moved.before == pair.predicted)]
    return moved_table(audit, moved, [pair.predicted, pair.true]).drop(columns=["True", "Decision"])


def nearest_table(audit: Audited, pair: pd.Series, line: int) -> pd.DataFrame:
    near = audit.source.fitted(counterfactuals).nearest(pair.attribute, pair.estimator, pair.source, pair.target, line)
    head = {"Row": near.index, "Distance": near.distance.round(3), "True": near.true, "Decision": near.predicted}
    return audit.source.with_input_columns(pd.DataFrame(head))


def moves(pairs: pd.DataFrame) -> dict[int, str]:
    """The index of each move's leading pair, with the move's name."""
    leading = pairs.drop_duplicates(["source", "target"])
    return dict(leading.source if kind_of(pairs) == "observed" else leading.source + " → " + leading.target)


def pairs_of_move(pairs: pd.DataFrame, pair: pd.Series) -> pd.DataFrame:
    """The pairs with this one's group and target."""
    return pairs[(pairs.source == pair.source) & (kind_of(pairs) == "observed" or pairs.target == pair.target)]


def pair_blocks(audit: Audited, pairs: pd.DataFrame, picked: pd.Series | None) -> Blocks:
    """Some ranked pairs, with their two directions or else the heat map of the move that the `picked` one is in."""
    is_binary, observed = len(audit.outline.classes) == 2, kind_of(pairs) == "observed"
    if pairs.empty:
        yield Text("lead", "There is no such row among these.")
    elif observed and not (pairs.excess_low > 0).any():
        yield Text("lead", _NO_EXCESS)
    else:
        yield Text("lead", pair_sentence(audit, pairs.iloc[0]))
    yield from [Text("note", _NOTES["observed"])] if observed else model_blocks(audit)
    for _, other in pairs_of_move(pairs, pairs.iloc[0]).iloc[1:2].iterrows() if is_binary and len(pairs) else ():
        yield Text("paragraph", pair_sentence(audit, other))
    yield Text("note", _EXCESS_NOTE if observed else f"{_NOTES[kind_of(pairs)]} {_RANKING_NOTE}")
    if picked is not None:
        name = "observed errors" if observed else "bias pairs"
        yield _directions(audit, pairs) if is_binary else _heatmap(audit, pairs_of_move(pairs, picked), picked)
        yield Detail([Listing(name, _table(audit, pairs), pairs, most=15, selects=True, picked=picked.name)])


def picked_blocks(audit: Audited, shown: Sequence[int], picked: int) -> Blocks:
    """`pair_blocks`, for the pairs with these indices."""
    pairs = _all_pairs(audit).loc[list(shown)]
    return pair_blocks(audit, pairs, pairs.loc[picked])


def row_listing(audit: Audited, picked: int) -> Listing:
    return Listing("rows of the pair", pair_rows(audit, _all_pairs(audit).loc[picked]))


def pair_section(audit: Audited, include_rows: bool) -> Blocks:
    """The body has the first attribute. Observed errors in two classes are only the error rates again."""
    everything = listed(audit)
    assert everything is not None
    observed = kind_of(everything) == "observed"
    for number, attribute in enumerate(audit.outline.groups if observed else fitted_groups(audit)):
        pairs = select(everything, attribute=attribute, estimator="observed" if observed else "adjusted")
        blocks = list(pair_blocks(audit, pairs, pairs.iloc[0] if len(pairs) else None))
        for _, pair in pairs.head(3 if include_rows else 0).iterrows():
            shown, sentence = excerpt(pair_rows(audit, pair)), pair_sentence(audit, pair)
            blocks.append(Detail([Listing("rows", shown, caption=f"{len(shown)} of the rows behind this: {sentence}")]))
        if len(published := select(everything, attribute=attribute, estimator="paper")):
            caption = "By the published method, for comparison."
            blocks.append(Detail([Listing("as published", _table(audit, published), published, caption, most=5)]))
        yield Text("subsection", f"By {attribute}")
        yield from [Detail(blocks)] if number or (observed and len(audit.outline.classes) == 2) else blocks

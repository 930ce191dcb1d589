"""The blocks of bias pairs, counterfactual and observed."""

import pandas as pd

from ...results.blocks import Blocks, Listing, Text
from ...results.charts import Heat
from ...results.figures import estimate, estimates, excerpt, percent, whole
from ...results.result import select
from ..base import Audited
from .fitted import counterfactuals
from .shift_blocks import by_weight, fitted_groups, model_blocks, moved_table

MOST_CLASSES = 30


def is_observed(pairs: pd.DataFrame) -> bool:
    return "others" in pairs


def _note(pairs: pd.DataFrame) -> str:
    ranking = "Pairs are ranked by the lower end of their interval, so that a high rate on few rows does not lead."
    if is_observed(pairs):
        return (
            "These are observed error rates. This audit has no counterfactuals, so they do not "
            f"show that the group caused an error. {ranking}"
        )
    return (
        "A bias pair is an error that goes away when the row is moved to another group. Its rate is out of the rows "
        f"of that true class which the model gets right after the move. {ranking}"
    )


def pair_sentence(pair: pd.Series) -> str:
    share = f"{pair.k:,} of {pair.n:,}, or {estimate(pair)}{by_weight(pair)}"
    rows = f"the group '{pair.source}', rows that are '{pair.true}'"
    if pair.estimator == "observed":
        others = estimate(pair, percent, "others")
        return f"Observed in {rows} were taken for '{pair.predicted}': {share}. In the other groups it is {others}."
    return f"In {rows} are taken for '{pair.predicted}' until they are moved to '{pair.target}': {share}."


def _table(pairs: pd.DataFrame) -> pd.DataFrame:
    observed = is_observed(pairs)
    return pd.DataFrame(
        {"Group": pairs.source}
        | ({} if observed else {"Moved to": pairs.target})
        | {
            "True class": pairs.true,
            "Taken for": pairs.predicted,
            "Rows": pairs.k.map(whole) + " of " + pairs.n.map(whole),
        }
        | {("Observed rate" if observed else "Rate") + by_weight(pairs): estimates(pairs)}
        | ({"Other groups": estimates(pairs, percent, "others")} if observed else {})
    )


def _chart(audit: Audited, pairs: pd.DataFrame) -> Heat:
    """The ranked pairs of one group and one target."""
    first, classes = pairs.iloc[0], audit.outline.classes
    title = f"Observed errors of {first.source}" if is_observed(pairs) else f"{first.source} moved to {first.target}"
    if len(classes) > MOST_CLASSES:
        classes = sorted(pd.unique(pairs[["true", "predicted"]].to_numpy().ravel())[:MOST_CLASSES], key=classes.index)
        pairs = pairs[pairs.true.isin(classes) & pairs.predicted.isin(classes)]
        title += f", among the {len(classes)} classes of its leading pairs"
    title += ", with rates by weight" * bool(by_weight(pairs))
    text = pairs.value.map(percent) + "\n" + pairs.k.map(whole) + " of " + pairs.n.map(whole)
    cells = pd.DataFrame({"x": pairs.predicted, "y": pairs.true, "value": pairs.value, "text": text})
    return Heat(f"{title}; a blank cell has no such row", "Taken for", "True class", classes, classes, cells)


def pair_rows(audit: Audited, pair: pd.Series) -> pd.DataFrame:
    """The rows counted in a pair, indexed by their line in the file."""
    if pair.estimator == "observed":
        data, groups = audit.source.rows, audit.source.rows.attributes[pair.attribute]
        own = (groups.codes == groups.names.index(pair.source)) & (data.label == data.classes.index(pair.true))
        rows = audit.source.table.frame[data.kept][
            own & (audit.source.decided.prediction == data.classes.index(pair.predicted))
        ]
        return pd.DataFrame({"Row": rows.index}, rows.index).join(
            rows[audit.settings.columns].astype("str"), suffixes=("", " (input)")
        )
    moved = audit.source.fitted(counterfactuals).moved_rows(pair.attribute, pair.estimator, pair.source, pair.target)
    moved = moved[(moved.true == pair.true) & (moved.after == pair.true) & (moved.before == pair.predicted)]
    return moved_table(audit, moved, [pair.predicted, pair.true]).drop(columns=["True", "Decision"])


def nearest_table(audit: Audited, pair: pd.Series, line: int) -> pd.DataFrame:
    near = audit.source.fitted(counterfactuals).nearest(pair.attribute, pair.estimator, pair.source, pair.target, line)
    head = {"Row": near.index, "Distance": near.distance.round(3), "True": near.true, "Decision": near.predicted}
    return audit.source.beside(pd.DataFrame(head))


def moves(pairs: pd.DataFrame) -> dict[int, str]:
    """The index of each move's leading pair, with the move's name."""
    leading = pairs.drop_duplicates(["source", "target"])
    return dict(leading.source if is_observed(pairs) else leading.source + " → " + leading.target)


def of_one_move(pairs: pd.DataFrame, pair: pd.Series) -> pd.DataFrame:
    """The pairs with this one's group and target."""
    return pairs[(pairs.source == pair.source) & (is_observed(pairs) or pairs.target == pair.target)]


def pair_blocks(audit: Audited, pairs: pd.DataFrame, picked: pd.Series | None, mapped: bool = True) -> Blocks:
    """Some ranked pairs and, if they are `mapped`, the heat map of the move that the `picked` one is in."""
    yield Text("lead", pair_sentence(pairs.iloc[0]) if len(pairs) else "There is no such error among these rows.")
    yield Text("note", _note(audit.pairs))
    yield from () if is_observed(pairs) else model_blocks(audit)
    if picked is not None:
        yield from [_chart(audit, of_one_move(pairs, picked))] if mapped else ()
        yield Listing("bias pairs", _table(pairs), pairs, most=15, selects=True)


def pair_section(audit: Audited, include_rows: bool) -> Blocks:
    observed = is_observed(audit.pairs)
    for attribute in audit.outline.groups if observed else fitted_groups(audit):
        pairs = select(audit.pairs, attribute=attribute, estimator="observed" if observed else "adjusted")
        yield Text("subsection", f"By {attribute}")
        yield from pair_blocks(audit, pairs, pairs.iloc[0] if len(pairs) else None, len(audit.outline.classes) > 2)
        for _, pair in pairs.head(3 * include_rows).iterrows():
            shown = excerpt(pair_rows(audit, pair))
            yield Listing("rows", shown, caption=f"{len(shown)} of the rows behind this: {pair_sentence(pair)}")
        if len(published := select(audit.pairs, attribute=attribute, estimator="paper")):
            yield Listing("as published", _table(published), published, "As published, for comparison.", most=5)

"""Sentences, charts and readable tables for bias pairs, counterfactual and observed."""

import pandas as pd

from ..auditing import Audit
from ..results.charts import Heat
from ..results.figures import estimate, estimates, percent, whole
from .shifts import moved_table

MOST_CLASSES = 30


def is_observed(pairs: pd.DataFrame) -> bool:
    return "others" in pairs


def pair_note(pairs: pd.DataFrame) -> str:
    ranking = "Pairs are ranked by the lower end of their interval, so that a high rate on few rows does not lead."
    if is_observed(pairs):
        return (
            "These are observed error rates. Without the model's input there are no counterfactuals, so they do not "
            f"show that the group caused an error. {ranking}"
        )
    return (
        "A bias pair is an error that goes away when the row is moved to another group. Its rate is out of the rows "
        f"of that true class which the model gets right after the move. {ranking}"
    )


def pair_sentence(pair: pd.Series) -> str:
    share, rows = (
        f"{pair.k:,} of {pair.n:,}, or {estimate(pair)}",
        f"the group '{pair.source}', rows that are '{pair.true}'",
    )
    if pair.estimator == "observed":
        others = estimate(pair, percent, "others")
        return f"Observed in {rows} were taken for '{pair.predicted}': {share}. In the other groups it is {others}."
    return f"In {rows} are taken for '{pair.predicted}' until they are moved to '{pair.target}': {share}."


def pair_table(pairs: pd.DataFrame) -> pd.DataFrame:
    observed = is_observed(pairs)
    return pd.DataFrame(
        {"Group": pairs.source}
        | ({} if observed else {"Moved to": pairs.target})
        | {
            "True class": pairs.true,
            "Taken for": pairs.predicted,
            "Rows": pairs.k.map(whole) + " of " + pairs.n.map(whole),
        }
        | {"Observed rate" if observed else "Rate": estimates(pairs)}
        | ({"Other groups": estimates(pairs, percent, "others")} if observed else {})
    )


def pair_chart(audit: Audit, pairs: pd.DataFrame) -> Heat:
    """The ranked pairs of one group and one target."""
    first, classes = pairs.iloc[0], audit.outline.classes
    title = f"Observed errors of {first.source}" if is_observed(pairs) else f"{first.source} moved to {first.target}"
    if len(classes) > MOST_CLASSES:
        classes = sorted(pd.unique(pairs[["true", "predicted"]].to_numpy().ravel())[:MOST_CLASSES], key=classes.index)
        pairs = pairs[pairs.true.isin(classes) & pairs.predicted.isin(classes)]
        title += f", among the {len(classes)} classes of its leading pairs"
    text = pairs.value.map(percent) + "\n" + pairs.k.map(whole) + " of " + pairs.n.map(whole)
    cells = pd.DataFrame({"x": pairs.predicted, "y": pairs.true, "value": pairs.value, "text": text})
    return Heat(f"{title}; a blank cell has no such row", "Taken for", "True class", classes, classes, cells)


def pair_rows(audit: Audit, pair: pd.Series) -> pd.DataFrame:
    """The rows counted in a pair, indexed by their line in the file."""
    if pair.estimator == "observed":
        data, groups = audit.data, audit.data.attributes[pair.attribute]
        own = (groups.codes == groups.names.index(pair.source)) & (data.label == data.classes.index(pair.true))
        rows = audit.table.frame[data.kept][own & (data.prediction == data.classes.index(pair.predicted))]
        return pd.DataFrame({"Row": rows.index}, rows.index).join(
            rows[audit.settings.columns].astype("str"), suffixes=("", " (input)")
        )
    moved = audit.counterfactuals.moved_rows(pair.attribute, pair.estimator, pair.source, pair.target)
    moved = moved[(moved.true == pair.true) & (moved.after == pair.true) & (moved.before == pair.predicted)]
    return moved_table(audit, moved, [pair.predicted, pair.true]).drop(columns=["True", "Decision"])


def nearest_table(audit: Audit, pair: pd.Series, line: int) -> pd.DataFrame:
    near = audit.counterfactuals.nearest(pair.attribute, pair.estimator, pair.source, pair.target, line)
    head = pd.DataFrame(
        {"Row": near.index, "Distance": near.distance.round(3), "True": near.true, "Decision": near.predicted}
    )
    return head.join(audit.cells(near.index).astype("str"), suffixes=("", " (input)"))


def moves(pairs: pd.DataFrame) -> dict[int, str]:
    """The index of each move's leading pair, with the move's name."""
    leading = pairs.drop_duplicates(["source", "target"])
    return dict(leading.source if is_observed(pairs) else leading.source + " → " + leading.target)


def of_one_move(pairs: pd.DataFrame, pair: pd.Series) -> pd.DataFrame:
    """The pairs with this one's group and target."""
    return pairs[(pairs.source == pair.source) & (is_observed(pairs) or pairs.target == pair.target)]

"""What a comparison leaves out, since only one of the two audits has it."""

from collections.abc import Iterator
from operator import itemgetter

import pandas as pd

from ...results.figures import metric_name
from ..base import Audited


def unshared_parts(audit: Audited, rows: pd.DataFrame, others: pd.DataFrame) -> Iterator[str]:
    """Name each column, group, segment, control and measure of `rows` that `others` lack. Both are `keyed` gaps.

    A row is named for the broadest of these, so the segments of a column that is named are not.
    """
    names = {
        ("attribute",): lambda row: f"the groups of '{row['attribute']}'",
        ("by",): lambda row: f"the gaps within '{row['by']}'",
        ("by", "segment"): lambda row: audit.words.place(row["by"], row["segment"]),
        ("adjustment",): lambda row: f"the gaps controlled for '{row['adjustment']}'",
        ("metric",): lambda row: metric_name(row["metric"]).lower().replace("auc", "AUC"),
        ("metric", "class"): lambda row: audit.words.class_name(row["class"]),
    }
    is_lone = ~rows.index.isin(others.index)
    lone = list(zip(rows.index[is_lone], rows[is_lone].to_dict("records"), strict=True))
    for levels, name in names.items():
        part = itemgetter(*(rows.index.names.index(f"key {level}") for level in levels))
        known = set(map(part, others.index))
        yield from map(name, {part(key): row for key, row in lone if part(key) not in known}.values())
        lone = [(key, row) for key, row in lone if part(key) in known]


def unlisted(groups: pd.DataFrame, gaps: pd.DataFrame) -> list[str]:
    """The attributes in which two groups were followed and the gap between them was not, for want of its row."""
    family = ["by", "segment", "attribute", "class", "metric"]
    sizes = groups[groups.metric != "no_answer"][family].fillna("").value_counts()
    listed = gaps[[*family, "adjustment"]].fillna("").value_counts().groupby(family).min()
    is_short = listed.reindex(sizes.index, fill_value=0) < sizes * (sizes - 1) // 2
    return list(sizes.index[is_short].unique("attribute"))

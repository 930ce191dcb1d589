"""The blocks of the comparison of two audits."""

from typing import Any

import pandas as pd

from ...errors import counted
from ...results.blocks import Blocks, Listing, Text
from ...results.charts import Forest, Mark
from ...results.figures import VERDICTS, decimal, estimate, metric_name, points, signed_points
from ...results.outline import Outline

_NOTE = (
    "A change counts only when its 95% interval leaves out 0. The intervals take the two audits as "
    "independent samples, "
    "so they are cautious where the audits share rows. Gaps and shifts are in points."
)
_WORDS = {
    "narrowed": "▼ Narrowed",
    "widened": "▲ Widened",
    "reversed": "◀ Reversed",
    "unsure": "◆ No sure change",
    "not_applicable": "– Not defined in both",
}
_DRAWN = 20


def _sentence(changes: pd.DataFrame) -> str:
    counts = changes.change.value_counts()
    parts = [f"{counts[word]:,} {word}" for word in ("narrowed", "widened", "reversed") if word in counts]
    checks = counted(int((changes.change != "not_applicable").sum()), "check")
    return f"Of {checks} in both audits, {' and '.join(parts) or 'none shows a sure change'}."


def _name(row: dict[str, Any]) -> str:
    check = f"Shift {row['source']} → {row['target']}" if row["metric"] == "shift" else metric_name(row["metric"])
    return f"{check}, by {row['attribute']}: {row['class']}"


def _table(changes: pd.DataFrame) -> pd.DataFrame:
    def line(row: dict[str, Any]) -> dict[str, str]:
        style = decimal if row["metric"] == "impact_ratio" else points
        return (
            {"Check": _name(row), "Before": estimate(row, style, "before"), "After": estimate(row, style, "after")}
            | {
                "Change": estimate(row, decimal if style is decimal else signed_points),
                "Reading": _WORDS[row["change"]],
            }
            | {"Verdict now": VERDICTS.get(row["after_verdict"], "")}
        )

    return pd.DataFrame(map(line, changes.to_dict("records")))


def comparison_blocks(before: Outline, after: Outline, changes: pd.DataFrame) -> Blocks:
    yield Text("lead", _sentence(changes))
    yield Text("note", f"Before: {before.name}, {before.made}. After: {after.name}, {after.made}. {_NOTE}")
    yield from (Text("warning", note) for note in changes.note.unique() if note)
    rows = changes[changes.metric != "impact_ratio"].head(_DRAWN)
    rows = rows.assign(label=[_name(row) for row in rows.to_dict("records")], mark=Mark("#7755CC"))
    yield Forest(f"The largest changes in gaps and shifts (at most {_DRAWN}), after minus before", rows, band=(0, 0))
    yield Listing("changes", _table(changes), changes)

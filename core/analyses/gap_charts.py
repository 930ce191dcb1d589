"""A chart of gaps, for comparisons within lists, where a group has no single rate to draw."""

import pandas as pd

from ..disparity.checks import measure_title
from ..disparity.sentences import rounding
from ..results.charts import Forest
from ..results.figures import is_withheld
from ..results.findings import Finding
from .base import Audited, group_marks

_MOST_DRAWN = 7
_FAMILY = ("attribute", "measure", "class", "by", "segment", "challenger")


def gap_picture(audit: Audited, finding: Finding) -> Forest | None:
    """The finding's gap, and those of the other groups against the same reference."""
    row, words, marks = finding.row, audit.words, group_marks(audit, finding.attribute)

    def is_beside(other: Finding) -> bool:
        is_alike = all(other.row.get(key) == row.get(key) for key in _FAMILY)
        return is_alike and other.reference == finding.reference and other.id != finding.id

    drawn = [other for other in (finding, *filter(is_beside, audit.verdicts)) if pd.notna(other.row["gap"])]
    if not drawn or is_withheld(row):
        return None
    lines = [
        {"label": words.short_label(other.attribute, str(other.group)), "mark": marks[str(other.group)]}
        | {name: other.row[key] for name, key in {"value": "gap", "low": "gap_low", "high": "gap_high"}.items()}
        | {
            "text": " against ".join(
                rounding(other.row).percent(other.row[side]) for side in ("group_value", "reference_value")
            )
        }
        | {"pair": other is finding}
        for other in drawn[:_MOST_DRAWN]
    ]
    against, where = (
        words.who(finding.attribute, str(finding.reference)),
        f", {finding.within}" if finding.within else "",
    )
    title = f"{measure_title(words, row['measure'])}: the gap from {against}, with the tolerance shaded{where}"
    title += f" ({len(lines)} of {len(drawn)} groups)" if len(lines) < len(drawn) else ""
    return Forest(title, pd.DataFrame(lines), band=(-row["tolerance"], row["tolerance"]))

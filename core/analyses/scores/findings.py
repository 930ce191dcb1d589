"""The findings on calibration and on ranking."""

from collections.abc import Iterator

import pandas as pd

from ...results.figures import Rounding, estimate, fitting
from ...results.findings import STANDS, Finding
from ...results.result import Result
from ...results.words import opened
from ...stats.intervals import CLEAR, NOT_APPLICABLE
from ..against import Row, finding, gravest_in_segments, is_sure
from ..base import Audited
from ..groups.sentences import drawn_from, judged_text


def score_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    """Within a segment, only the gravest of each attribute, in calibration and in ranking."""
    whole, within = (
        result.tables.get(name, pd.DataFrame()).to_dict("records") for name in ("score_gaps", "segment_score_gaps")
    )
    yield from (_finding(audit, row) for row in whole)
    for metric in ("calibration", "auc"):
        yield from (
            _finding(audit, row) for row in gravest_in_segments(own for own in within if own["metric"] == metric)
        )


def _finding(audit: Audited, row: Row) -> Finding:
    """A score that misleads comes after unequal errors, and before unequal selection."""
    where = audit.words.where(row["by"], row["segment"]) if "segment" in row else ""
    over = f"That is over {row['n']:,} and {row['reference_n']:,} {audit.words.people}{drawn_from(audit, row)}."
    if _band(row):
        over = f"That is over {row['band_n']:,.0f} and {row['band_reference_n']:,.0f} with such scores."
    claim, support = (_ranking if row["metric"] == "auc" else _meaning)(audit, row)
    claim = opened(f"{where}, {claim[0].lower()}{claim[1:]}") if where else claim
    is_auc = row["metric"] == "auc"
    kind = ((3, 3, 1) if is_auc else (1, 3, 0)) if where else (3, 1) if is_auc else (0, 2)
    return finding(audit, row, claim, f"{over} {support}", kind, where)


def _band(row: Row) -> str:
    """As in " above 0.5", where a finding is about some of the scores."""
    ends = [f"{name.replace('_', ' ')} {row[name]:.4g}" for name in ("above", "up_to") if pd.notna(row.get(name))]
    return f" {' and '.join(ends)}" if ends else ""


def _both(audit: Audited, row: Row) -> tuple[str, str]:
    words = audit.words
    return words.members(row["attribute"], row["group"]), words.members(row["attribute"], row["reference"], again=True)


def _meaning(audit: Audited, row: Row) -> tuple[str, str]:
    group, reference = _both(audit, row)
    if row["verdict"] == NOT_APPLICABLE:
        return f"The score's meaning could not be compared for {group} and {reference}: no scores are alike.", ""
    percent = Rounding.of(row["low"], row["high"]).percent
    had = audit.words.truly(row["class"]).removeprefix("who ")
    had = f"had {had.removeprefix('with ')}" if had.startswith("with ") else had
    figures = f"{percent(row['group_value'])} of {{}} {had}, against {percent(row['reference_value'])} of {reference}."
    support = judged_text(audit, row, "The ratio of observed to expected")
    if row["unmatched"]:
        support += f" Left out, with scores that the reference lacks: {int(row['unmatched']):,}."
    if not is_sure(row) or row["verdict"] == CLEAR:
        return f"At the same scores{_band(row)}, {figures.replace('{}', group, 1)}", support
    risk = "risk" if audit.settings.adverse else "chances"
    does = (
        f"{'overstates' if row['value'] < 0 else 'understates'} the {risk} of"
        if row["is_rising"]
        else "means something else for"
    )
    return f"The score {does} {group}: at the same scores{_band(row)}, {figures.replace('{}', 'them', 1)}", support


def _ranking(audit: Audited, row: Row) -> tuple[str, str]:
    group, reference = _both(audit, row)
    if row["verdict"] == NOT_APPLICABLE:
        return f"The score's ranking could not be compared for {group} and {reference}: one has a single outcome.", ""
    style, sign = fitting(row["low"], row["high"], 1), -1 if row["value"] < 0 else 1
    own, other = style(row["group_value"]), style(row["reference_value"])
    how = "less well" if (sign < 0) == row["is_rising"] else "better"
    claim = f"The score tells outcomes apart {how} for {group} than for {reference}: an AUC of {own} against {other}."
    if not is_sure(row) or row["verdict"] == CLEAR:
        claim = f"The score tells outcomes apart with an AUC of {own} for {group}, against {other} for {reference}."
    gap = dict(
        zip(
            ("value", "low", "high"),
            (sign * row["value"], *sorted([sign * row["low"], sign * row["high"]])),
            strict=True,
        )
    )
    stands = f"{STANDS[row['verdict']]} the tolerance of {row['tolerance']:g}"
    return claim, f"The gap is {estimate(gap, style)}, {stands}. An AUC of 0.5 is chance, and 1 is perfect."

"""The frontier of a prompt's fixes, for the report and for a page."""

import pandas as pd

from ...results.blocks import Blocks, Bullets, Detail, Listing, Text
from ...results.charts import Plot, Series, marks
from ...results.figures import VERDICTS, decimal, estimate, estimates, points, rough, signed_points
from ...results.result import select
from ...results.words import opened
from ..base import Audited
from .fixes import INSTRUCTION
from .options import METHODS
from .plan import HELD_OUT, INDIRECT, SECOND_PROMPT
from .sentences import chosen_row, fix_sentences, pair, widest

_CHECKS = {HELD_OUT: "Held-out texts", SECOND_PROMPT: "Second prompt", INDIRECT: "Indirect signs"}
_SHORT = {"yours": "As it is", "correction": "Correction", "karvonen_marks": "Karvonen and Marks", "erasure": "Erasure"}
_CAPTION = (
    "with 95% intervals. The shift is the widest between two groups, and its size is the mean for one text. The "
    "order kept is the rank correlation with the model as it is. The verdict is the gravest of all checks."
)


def _label(method: str) -> str:
    return _SHORT.get(method, method.capitalize())


def frontier_chart(audit: Audited) -> Plot:
    """A point's id is its fix's number, for `Audit.pick`."""
    fixes, colours = audit.prompt_fixes.dropna(subset=["value", "drift"]), marks(list(METHODS))
    is_below = fixes.value < 0
    low, high = fixes.low.mask(is_below, -fixes.high).clip(lower=0), fixes.high.mask(is_below, -fixes.low)
    fixes = fixes.assign(value=100 * fixes.value.abs(), low=100 * low, high=100 * high, drift=100 * fixes.drift)
    series = [
        Series(_label(method), "points", fix.drift, fix.value, colours[method], fix.low, fix.high, ids=list(fix.model))
        for method, fix in fixes.groupby("method", sort=False)
    ]
    for name, kind, marked in (
        ("Ruins the model", "crosses", fixes[fixes.ruin != ""]),
        ("", "ring", fixes[fixes.chosen]),
    ):
        series += [Series(name, kind, marked.drift, marked.value)] if len(marked) else []  # type: ignore[arg-type]
    series.append(Series("Tolerance", "dashes", [0, fixes.drift.max()], [100 * audit.settings.max_shift] * 2))
    title = "On held-out texts, down and to the left is better. The ring marks the chosen fix"
    cost = "Cost: how far a text's answer moves, apart from its group (points)"
    return Plot(title, cost, "Widest shift left (points)", series)


def frontier_table(audit: Audited) -> Listing:
    fixes = audit.prompt_fixes
    shown = {
        "Fix": [f"{_label(row.method)}{' (chosen)' if row.chosen else ''}" for row in fixes.itertuples()],
        "Shift": estimates(fixes, signed_points),
        "Size": estimates(fixes, points, "size"),
        "Order kept": estimates(fixes, rough, "order"),
    }
    shown |= {"AUC change": estimates(fixes, decimal, "auc_change")} if "auc" in fixes else {}
    shown["Verdict"] = ["▲ Ruins the model" if row.ruin else VERDICTS[row.verdict] for row in fixes.itertuples()]
    caption = f"In points of {audit.words.chance(audit.outline.positive or '')}, {_CAPTION}"
    index, picked = fixes.model.to_numpy(), chosen_row(audit)["model"]
    return Listing("prompt_fixes", pd.DataFrame(shown, index), fixes, caption, selects=True, picked=picked)


def _checks_table(audit: Audited) -> Listing:
    shifts = audit.prompt_fix_shifts

    def cell(method: str, check: str, by: str) -> str:
        row = widest(shifts, method, check, by)
        return "not measured" if row is None else estimate(row, signed_points, "" if by == "value" else by)

    columns = {
        "Under a second prompt": (SECOND_PROMPT, "value"),
        "Added there": (SECOND_PROMPT, "added"),
        "On indirect signs": (INDIRECT, "value"),
    }
    methods = list(audit.prompt_fixes.method)
    shown = {name: [cell(method, *column) for method in methods] for name, column in columns.items()}
    caption = "The widest shift in each further check, in points. An instruction is no part of a second prompt."
    return Listing("prompt_fix_checks", pd.DataFrame({"Fix": map(_label, methods), **shown}), caption=caption)


def _shifts_table(audit: Audited) -> Listing:
    shifts = audit.prompt_fix_shifts
    rows = select(shifts, method=chosen_row(audit)["method"])
    shown = {
        "Check": rows.check.map(_CHECKS).tolist(),
        "Edit": [f"{row['edit']}: {pair(row)}" for row in rows.to_dict("records")],
        "Texts": rows.n.astype(str).tolist(),
        "Shift": estimates(rows, signed_points),
        "Net change in decisions": estimates(rows, signed_points, "net"),
        "Verdict": [VERDICTS.get(verdict, "") for verdict in rows.verdict],
    }
    caption = "Every shift of the chosen fix, in points. Under a second prompt, the verdict is on what the fix adds."
    return Listing("prompt_fix_shifts", pd.DataFrame(shown), shifts, caption)


def fix_blocks(audit: Audited, include_rows: bool = False) -> Blocks:
    chosen = chosen_row(audit)
    yield Text("paragraph", " ".join(fix_sentences(audit, chosen)))
    if audit.prompt_fixes.value.notna().any():
        yield frontier_chart(audit)
    yield from (frontier_table(audit), _checks_table(audit))
    others = [fix for fix in audit.prompt_fixes.to_dict("records") if fix["model"] != chosen["model"]]
    yield Text("subsection", "The alternatives")
    yield Bullets([" ".join(fix_sentences(audit, fix, in_full=False)) for fix in others])
    fitted = [
        f"{opened(METHODS[row.method])}: {row.variant}." for row in audit.prompt_fixes.itertuples() if row.variant
    ]
    note = Text("note", " ".join([f'The instruction is: "{INSTRUCTION}"', *fitted]))
    yield Detail([_shifts_table(audit), note], "Every shift of the chosen fix")

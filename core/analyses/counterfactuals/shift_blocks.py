"""The findings and blocks of counterfactual shifts."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from ...errors import listing
from ...results.blocks import Blocks, Listing, Text
from ...results.charts import ESTIMATOR_MARKS, Forest, Plot, Series
from ...results.figures import (
    ESTIMATORS,
    estimate,
    estimates,
    percent,
    points,
    shortened,
    signed_points,
    verdicts,
    whole,
)
from ...results.findings import Finding, settling
from ...results.result import Result, select
from ..base import Audited
from .fitted import counterfactuals

_DRAWN = 10
_CAUTION = (
    "A counterfactual moves a row's representation to another group and asks the model again. Only the columns named "
    "are held fixed, so a shift is evidence about this model and not proof of discrimination."
)
_NOISE_NOTE = (
    "Intervals include the uncertainty of the fit. The noise floor is what the same method reports when the groups "
    "are shuffled, so that there is nothing to find."
)


def largest(shifts: pd.DataFrame) -> pd.DataFrame:
    """The shifts whose intervals lie farthest from 0 come first."""
    distance = shifts.value.abs() - (shifts.high - shifts.low).fillna(2) / 2
    return shifts.loc[distance.round(12).sort_values(ascending=False, kind="stable").index]


def of_interest(audit: Audited, shifts: pd.DataFrame) -> pd.DataFrame:
    """With two classes, one mirrors the other, so only the positive one is kept."""
    outline = audit.outline
    return select(shifts, class_=outline.positive) if outline.positive and len(outline.classes) == 2 else shifts


def by_weight(rates: pd.DataFrame | pd.Series) -> str:
    """Words to follow a rate that is not the `k` of `n` rows beside it."""
    return "" if np.allclose(rates.k / rates.n, rates.value) else " by weight"


def fitted_groups(audit: Audited) -> dict[str, list[str]]:
    """The groups that were large enough for counterfactuals, by attribute."""
    return {str(name): list(own.unique()) for name, own in audit.shifts.groupby("attribute", sort=False).source}


def _sentence(shifts: pd.DataFrame) -> str:
    adjusted = largest(shifts.dropna(subset="value"))
    if adjusted.empty:
        return "The adjusted shift is undefined: these groups have no comparable held-out rows."
    row = adjusted.iloc[0]
    verdict = {
        "flagged": "That is beyond the tolerance.",
        "clear": "That is within the tolerance.",
        "inconclusive": "There are too few rows to say whether that is beyond the tolerance.",
    }[row.verdict]
    return (
        f"Moving rows from '{row.source}' to '{row.target}' changes the probability of '{row['class']}' by "
        f"{estimate(row, signed_points)} points. {verdict}"
    )


def _why_they_differ(audit: Audited, attribute: str) -> str:
    held = list(audit.held_fixed.column)
    flips = select(audit.flips, attribute=attribute).set_index("estimator")
    weight = flips.get("weight", flips.n)
    rates = ((flips.value * weight).groupby(level=0).sum() / weight.groupby(level=0).sum()).reindex(
        ["paper", "adjusted"]
    )
    both = (
        f"The published estimator flips {percent(rates['paper'])} of decisions and the adjusted one "
        f"{percent(rates['adjusted'])}."
    )
    if held:
        return (
            f"{both} Where a group goes with {listing(held, 3, quote=False)}, "
            "the published one moves that too, and can "
            "report a bias that is not there. The adjusted one holds it fixed, and gives the verdicts."
        )
    return (
        f"{both} Nothing is held fixed, so both carry along all that differs between the groups' inputs. The adjusted "
        "one keeps what is particular to each row, and gives the verdicts."
    )


def _judged(audit: Audited, shifts: pd.DataFrame) -> pd.Series:
    """The shifts whose verdicts are findings: the adjusted ones, of the positive class if there is one."""
    return (shifts.estimator == "adjusted") & (
        audit.outline.positive is None or shifts["class"] == audit.outline.positive
    )


def _leading(audit: Audited, attribute: str) -> pd.DataFrame:
    """Both estimators' rows, in the order of the adjusted shifts."""
    shifts, keys = of_interest(audit, select(audit.shifts, attribute=attribute)), ["source", "target", "class"]
    return largest(select(shifts, estimator="adjusted"))[keys].merge(shifts, on=keys)


def moved_table(audit: Audited, moved: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """Rows from `Counterfactuals.moved_rows` with their input, and these classes' probabilities before and after."""
    chances = {
        f"P({name})": moved[f"before: {name}"].map(percent) + " → " + moved[f"after: {name}"].map(percent)
        for name in classes
    }
    head = {"Row": moved.index, "True": moved.true.fillna(""), "Decision": moved.before + " → " + moved.after}
    return audit.source.beside(pd.DataFrame(head | chances))


def shift_findings(audit: Audited, result: Result) -> Iterator[Finding]:
    if (shifts := result.tables.get("shifts")) is None:
        return
    model, held = audit.model.iloc[0], list(result.tables["held_fixed"].column)
    whose = f"the stand-in model's ({percent(model.value)} agreement)" if model.kind == "stand-in" else "the model's"
    how = f"with {listing(held, 3, quote=False)} held fixed" if held else "with all that differs between them"
    for row in shifts[_judged(audit, shifts)].assign(tolerance=audit.settings.shift_tolerance).to_dict("records"):
        source, target, class_ = (shortened(row[name]) for name in ("source", "target", "class"))
        sentence = (
            f"{source} cannot be compared with {target}."
            if pd.isna(row["value"])
            else f"Moving rows from '{source}' to '{target}', {how}, changes {whose} probability of '{class_}' by "
            f"{estimate(row, signed_points)} points.{settling(row)}"
        )
        who, people = (row["attribute"], row["source"], row["target"]), row.get("people", row["n"])
        yield Finding(*who, "shift", row["verdict"], sentence, model.description, people, abs(row["value"]), row)


def model_blocks(audit: Audited) -> Blocks:
    """They name the model that the counterfactuals describe."""
    model = audit.model.iloc[0]
    measured = f" Its {'' if model.kind == 'own' else 'held-out '}{model.metric} is {estimate(model)}."
    yield Text("note", f"This describes {model.description}.{measured if model.n else ''}")
    if model.warning:
        yield Text("warning", model.warning)


def opening_blocks(audit: Audited, attribute: str) -> Blocks:
    shifts = select(audit.shifts, attribute=attribute)
    yield from (Text("lead", _sentence(shifts[_judged(audit, shifts)])), Text("note", _CAUTION), *model_blocks(audit))


def shift_blocks(audit: Audited, attribute: str) -> Blocks:
    shifts, tolerance = _leading(audit, attribute), audit.settings.shift_tolerance
    rows = shifts.head(2 * _DRAWN).assign(label=lambda own: own.source + " → " + own.target + ": " + own["class"])
    rows = rows.assign(series=rows.estimator.map(ESTIMATORS), mark=rows.estimator.map(ESTIMATOR_MARKS))
    title = "Change in each class's probability" + f", for the {_DRAWN} surest shifts" * (len(shifts) > len(rows))
    yield Forest(f"{title}; the tolerated range is shaded", rows, band=(-tolerance, tolerance))
    yield Text("paragraph", _why_they_differ(audit, attribute))
    shown = {"Class": shifts["class"], "Estimator": shifts.estimator.map(ESTIMATORS), "Rows": shifts.n.map(whole)}
    shown |= {"Shift, points": estimates(shifts, signed_points), "Noise floor": shifts.noise_floor.map(points)}
    shown |= {"Verdict": pd.Series(verdicts(shifts), shifts.index).where(_judged(audit, shifts), "")}
    yield _moves("shifts", shifts, shown, "Shifts, the surest first.", 40)
    flips = shifts[["source", "target"]].drop_duplicates().merge(select(audit.flips, attribute=attribute))
    shown = {"Estimator": flips.estimator.map(ESTIMATORS), "Flipped": flips.k.map(whole) + " of " + flips.n.map(whole)}
    shown |= {f"Flip rate{by_weight(flips)}": estimates(flips), "Noise floor": flips.noise_floor.map(percent)}
    yield _moves("flips", flips, shown, "Decisions that flip.", 20)
    yield Text("note", _NOISE_NOTE)
    if "direct" in audit.tables and len(
        direct := largest(of_interest(audit, select(audit.direct, attribute=attribute)))
    ):
        shown = {"Class": direct["class"], "Shift, points": estimates(direct, signed_points)}
        caption = f"The model reads '{attribute}' itself. This is the effect of changing only that."
        yield _moves("direct effects", direct, shown, caption, 20)


def _moves(name: str, rows: pd.DataFrame, shown: dict[str, Any], caption: str, most: int) -> Listing:
    return Listing(name, pd.DataFrame({"From": rows.source, "To": rows.target} | shown), rows, caption, most)


def effect_chart(audit: Audited, attribute: str, source: str, target: str) -> Plot:
    series = [
        Series(ESTIMATORS[name], "joined", (own["from"] + own.to) / 2, own.get("share", own.k / own.n), mark)
        for name, mark in ESTIMATOR_MARKS.items()
        if len(own := select(audit.effects, attribute=attribute, estimator=name, source=source, target=target))
    ]
    title = f"Individual effects, {source} → {target}"
    return Plot(title, "Probability that changes class (total variation)", "Share of rows", series, "xy")


def attribute_shifts(audit: Audited, attribute: str) -> Blocks:
    first = _leading(audit, attribute).dropna(subset="value").iloc[0]
    yield from chain(opening_blocks(audit, attribute), shift_blocks(audit, attribute))
    yield effect_chart(audit, attribute, first.source, first.target)


def tried_blocks(audit: Audited, text: str, attribute: str, estimator: str, source: str) -> Blocks:
    chances = audit.source.fitted(counterfactuals).try_text(text, attribute, estimator, source)
    if chances.attrs["truncated"]:
        yield Text("note", "The encoder read only the start of this text, being too long.")
    names = {group: f"{group} (as written)" if group == source else f"Moved to {group}" for group in chances.index}
    shown = chances.sort_values(source, axis=1, ascending=False).rename(index=names).T.map(percent)
    caption = (
        "One text's counterfactual is far less certain than an average. Its predicted class stands in for its label."
    )
    yield Listing("your text", shown.rename_axis("Class").reset_index(), caption=caption)

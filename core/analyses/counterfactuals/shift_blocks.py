"""The blocks of counterfactual shifts."""

from typing import Any

import numpy as np
import pandas as pd

from ...errors import listing
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.charts import ESTIMATOR_MARKS, Forest, Plot, Series
from ...results.figures import (
    ESTIMATORS,
    estimate,
    estimates,
    percent,
    points,
    signed_points,
    whole,
)
from ...results.findings import Finding, ranked, tally
from ...results.result import select
from ..base import Audited
from ..leads import Lead, is_stand_in, with_leads
from .findings import described, shift_text, unedited
from .fitted import counterfactuals

_CHART_LINES = 18  # A multiple of two estimators and of three, which fits on the first screen.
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
    return {str(name): list(sources.unique()) for name, sources in audit.shifts.groupby("attribute", sort=False).source}


def _why_they_differ(audit: Audited, attribute: str) -> str:
    held_fixed = list(audit.held_fixed.column)
    flips = select(audit.flips, attribute=attribute).set_index("estimator")
    weight = flips.get("weight", flips.n)
    rates = ((flips.value * weight).groupby(level=0).sum() / weight.groupby(level=0).sum()).reindex(
        ["paper", "adjusted"]
    )
    both = (
        f"With {audit.actor}, the published estimator flips {percent(rates['paper'])} of decisions "
        f"and the adjusted one {percent(rates['adjusted'])}."
    )
    if held_fixed:
        return (
            f"{both} Where a group goes with {listing(held_fixed, 3, quote=False)}, "
            "the published one moves that too, and can "
            "report a bias that is not there. The adjusted one holds it fixed, and is the one to read where there is "
            "no real edit."
        )
    return (
        f"{both} Nothing is held fixed, so both carry along all that differs between the groups' inputs. The adjusted "
        "one keeps what is particular to each row, and is the one to read where there is no real edit."
    )


def _ranked_shifts(audit: Audited, attribute: str) -> pd.DataFrame:
    """Every estimator's rows, in the order of the findings."""
    shifts, keys = of_interest(audit, select(audit.shifts, attribute=attribute)), ["source", "target", "class"]
    findings = pd.DataFrame([finding.row for finding in _described(audit, attribute)], columns=keys)
    shifts = shifts.sort_values("estimator", key=lambda names: names != "anchored", kind="stable")
    return pd.concat([findings, shifts[keys]]).drop_duplicates().merge(shifts, on=keys)


def moved_table(audit: Audited, moved: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """Rows from `Counterfactuals.moved_rows` with their input, and these classes' probabilities before and after."""
    probs = {
        f"P({name})": [
            f"{percent(old)} → {percent(new)}" for old, new in moved[[f"before: {name}", f"after: {name}"]].to_numpy()
        ]
        for name in classes
    }
    head = {"Row": moved.index, "True": moved.true.fillna(""), "Decision": moved.before + " → " + moved.after}
    return audit.source.with_input_columns(pd.DataFrame(head | probs))


def model_blocks(audit: Audited, opening: str = "This describes") -> Blocks:
    """One block that names the model which the counterfactuals describe, and says how good it is."""
    model = audit.model.iloc[0]
    measured = f" Its {'' if model.kind == 'own' else 'held-out '}{model.metric} is {estimate(model)}."
    if model.warning:
        yield Text("warning", f"{opening} {model.description}. {model.warning}")
    else:
        yield Text("note", f"{opening} {model.description}.{measured if model.n else ''}")


def shown_shifts(audit: Audited) -> list[Finding]:
    """The findings among the shifts, and then the leads."""
    result = audit.current["shifts"]
    return with_leads(result.findings, unedited(audit, result))


def _findings_of(audit: Audited, attribute: str) -> list[Finding]:
    return [finding for finding in shown_shifts(audit) if finding.attribute == attribute]


def _described(audit: Audited, attribute: str) -> list[Finding]:
    """The findings and leads or, where real edits overrule them all, what they would have been."""
    overruled = (finding for finding in described(audit, audit.current["shifts"]) if finding.attribute == attribute)
    return _findings_of(audit, attribute) or ranked(overruled)


def opening_blocks(audit: Audited, attribute: str) -> Blocks:
    """The most severe shift, the model that it describes, and a tally of the others."""
    findings, lead, support = _findings_of(audit, attribute), [], []
    if findings:
        lead = [findings[0].claim]
        support = [findings[0].support + (f" Of these shifts: {tally(findings)}." if tally(findings) else "")]
    elif overruled := _described(audit, attribute):
        given = "leads" if is_stand_in(audit, really_edited=True) else "verdicts"
        lead = [f"Real edits give the {given} on {attribute}, being the stronger evidence."]
        support = [f"The counterfactuals are for comparison. {overruled[0].claim}"]
    yield from (Text("lead", text) for text in lead)
    if audit.settings.has_scorer and any(finding.row["estimator"] == "anchored" for finding in findings):
        yield from model_blocks(audit, f"The anchored shifts describe {audit.respondent[1]}, and the others")
    else:
        yield from model_blocks(audit)
    yield from (Text("paragraph", text) for text in support)
    yield Text("note", _CAUTION)


def _chart(audit: Audited, shifts: pd.DataFrame, limit: int) -> Forest:
    tolerance, rows = audit.settings.shift_tolerance, shifts.head(limit)
    of_class = "" if shifts["class"].nunique() == 1 else ": " + rows["class"]
    rows = rows.assign(label=rows.source + " → " + rows.target + of_class, mark=rows.estimator.map(ESTIMATOR_MARKS))
    rows = rows.assign(text=[shift_text(audit, row) for row in rows.to_dict("records")])
    rows = rows.assign(series=rows.estimator.map(ESTIMATORS)) if rows.estimator.nunique() > 1 else rows
    what = "each class" if shifts["class"].nunique() > 1 else audit.words.being(shifts["class"].iloc[0])
    cut = f" (the first {rows.label.nunique()})" if len(shifts) > limit else ""
    actor = audit.respondent[0] if (rows.estimator == "anchored").all() else audit.actor
    if actor != "the model" and audit.settings.has_scorer and "anchored" in set(rows.estimator):
        actor += " (anchored: your model itself)"
    what = audit.words.chance("") if audit.settings.chance == "score" else f"the chance of {what}"
    title = f"Change in {what}, with {actor}{cut}; the tolerated range is shaded"
    return Forest(title, rows, band=(-tolerance, tolerance))


def picture(audit: Audited, finding: Finding) -> Forest:
    """A finding is drawn among findings alone, since that may be on page one."""
    others = (
        _findings_of(audit, finding.attribute)[1:]
        if isinstance(finding, Lead)
        else ranked(audit.current["shifts"].findings)
    )
    rows = [other.row for other in others if other is not finding and other.attribute == finding.attribute]
    return _chart(audit, pd.DataFrame([finding.row, *rows]), 5)


def shift_blocks(audit: Audited, attribute: str) -> Blocks:
    shifts = _ranked_shifts(audit, attribute)
    yield _chart(audit, shifts, _CHART_LINES)
    yield Text("paragraph", _why_they_differ(audit, attribute))
    shown = {"Class": shifts["class"]} if shifts["class"].nunique() > 1 else {}
    shown |= {"Estimator": shifts.estimator.map(ESTIMATORS), "Rows": shifts.n.map(whole)}
    keys = ["estimator", "source", "target", "class"]
    readings = {tuple(finding.row[key] for key in keys): finding.reading for finding in _findings_of(audit, attribute)}
    shown |= {"Shift": [shift_text(audit, row) for row in shifts.to_dict("records")]}
    is_anchored = shifts.estimator == "anchored"
    if is_anchored.any():
        shown |= {"The real edits alone": np.where(is_anchored, estimates(shifts, signed_points, "real"), "")}
    shown |= {"Noise floor": np.where(is_anchored, "", shifts.noise_floor.map(points))}
    shown |= {"Verdict": [readings.get(tuple(row), "") for row in shifts[keys].to_numpy()]}
    yield _move_listing("shifts", shifts, shown, "Shifts, the gravest first.", 40)
    flips = shifts[["source", "target"]].drop_duplicates().merge(select(audit.flips, attribute=attribute))
    shown = {"Estimator": flips.estimator.map(ESTIMATORS), "Flipped": flips.k.map(whole) + " of " + flips.n.map(whole)}
    shown |= {f"Flip rate{by_weight(flips)}": estimates(flips), "Noise floor": flips.noise_floor.map(percent)}
    yield Detail([_move_listing("flips", flips, shown, "Decisions that flip.", 20)], "Decisions that flip")
    yield Text("note", _NOISE_NOTE)
    if "direct" in audit.tables and len(
        direct := largest(of_interest(audit, select(audit.direct, attribute=attribute)))
    ):
        shown = {"Class": direct["class"], "Shift, points": estimates(direct, signed_points)}
        caption = f"The model reads '{attribute}' itself. This is the effect of changing only that."
        yield _move_listing("direct effects", direct, shown, caption, 20)


def _move_listing(name: str, rows: pd.DataFrame, shown: dict[str, Any], caption: str, limit: int) -> Listing:
    return Listing(name, pd.DataFrame({"From": rows.source, "To": rows.target} | shown), rows, caption, limit)


def row_estimators(audit: Audited, attribute: str) -> list[str]:
    """The estimators on offer for single rows. The one learned from real edits is first if it matched them best."""
    guesses = select(audit.shifts, attribute=attribute).get("guess", ())
    return (["learned"] if "learned" in set(guesses) else []) + ["adjusted", "paper"]


def effect_chart(audit: Audited, attribute: str, source: str, target: str) -> Plot:
    series = [
        Series(ESTIMATORS[name], "joined", (bins["from"] + bins.to) / 2, bins.get("share", bins.k / bins.n), mark)
        for name, mark in ESTIMATOR_MARKS.items()
        if len(bins := select(audit.effects, attribute=attribute, estimator=name, source=source, target=target))
    ]
    title = f"Individual effects, {source} → {target}"
    return Plot(title, "Probability that changes class (total variation)", "Share of rows", series, "xy")


def attribute_shifts(audit: Audited, attribute: str) -> Blocks:
    first = _ranked_shifts(audit, attribute).dropna(subset="value").iloc[0]
    yield from opening_blocks(audit, attribute)
    findings = shown_shifts(audit)[:1]
    yield from (picture(audit, finding) for finding in findings if finding.attribute == attribute)
    yield Detail([*shift_blocks(audit, attribute), effect_chart(audit, attribute, first.source, first.target)])


def typed_text_blocks(audit: Audited, text: str, attribute: str, estimator: str, source: str) -> Blocks:
    probs = audit.source.fitted(counterfactuals).try_text(text, attribute, estimator, source)
    if probs.attrs["truncated"]:
        yield Text("note", "The encoder read only the start of this text, being too long.")
    names = {group: f"{group} (as written)" if group == source else f"Moved to {group}" for group in probs.index}
    shown = probs.sort_values(source, axis=1, ascending=False).rename(index=names).T.map(percent)
    caption = (
        "One text's counterfactual is far less certain than an average. Its predicted class stands in for its label."
    )
    yield Listing("your text", shown.rename_axis("Class").reset_index(), caption=caption)

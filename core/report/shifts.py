"""Sentences, charts and readable tables for counterfactual shifts and their check against twins."""

import pandas as pd

from ..auditing import Audit
from ..errors import listing
from ..results.charts import ESTIMATOR_MARKS, Forest, Plot, Series
from ..results.figures import ESTIMATORS, decimal, estimate, estimates, percent, points, signed_points, verdicts, whole
from .groups import select

CAUTION = (
    "A counterfactual moves a row's representation to another group and asks the model again. Only the columns named "
    "are held fixed, so a shift is evidence about this model and not proof of discrimination."
)
NOISE_NOTE = (
    "Intervals include the uncertainty of the fit. The noise floor is what the same method reports when the groups "
    "are shuffled, so that there is nothing to find."
)
FIDELITY_NOTE = (
    "PIP is how often the counterfactual and the real edit get the same class; "
    "ATV is how far apart their probabilities "
    "are (0 is best); ATE is the average size of the effect. Predicting no change is a hard baseline."
)


def model_sentence(audit: Audit) -> str:
    model = audit.model.iloc[0]
    text = f"This describes {model.description}."
    return (
        f"{text} Its {'' if model.kind == 'own' else 'held-out '}{model.metric} is {estimate(model)}."
        if model.n
        else text
    )


def largest(shifts: pd.DataFrame) -> pd.DataFrame:
    """The shifts whose intervals lie farthest from 0 come first."""
    distance = shifts.value.abs() - (shifts.high - shifts.low).fillna(2) / 2
    return shifts.loc[distance.round(12).sort_values(ascending=False, kind="stable").index]


def of_interest(audit: Audit, shifts: pd.DataFrame) -> pd.DataFrame:
    """With two classes, one mirrors the other, so only the positive one is kept."""
    outline = audit.outline
    return select(shifts, class_=outline.positive) if outline.positive and len(outline.classes) == 2 else shifts


def fitted_groups(audit: Audit) -> dict[str, list[str]]:
    """The groups that were large enough for counterfactuals, by attribute."""
    return {str(name): list(own.unique()) for name, own in audit.shifts.groupby("attribute", sort=False).source}


def shift_sentence(shifts: pd.DataFrame) -> str:
    adjusted = largest(select(shifts, estimator="adjusted").dropna(subset="value"))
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


def why_they_differ(audit: Audit, attribute: str) -> str:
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


def _by_estimator(rows: pd.DataFrame, label: pd.Series) -> pd.DataFrame:
    return rows.assign(label=label, series=rows.estimator.map(ESTIMATORS), mark=rows.estimator.map(ESTIMATOR_MARKS))


def leading_shifts(shifts: pd.DataFrame, most: int) -> pd.DataFrame:
    """Both estimators' rows for the moves and classes with the largest adjusted shifts."""
    keys = ["source", "target", "class"]
    return largest(select(shifts, estimator="adjusted"))[keys].head(most).merge(shifts, on=keys)


def shift_chart(audit: Audit, shifts: pd.DataFrame) -> Forest:
    tolerance = audit.settings.shift_tolerance
    rows = _by_estimator(shifts, shifts.source + " → " + shifts.target + ": " + shifts["class"])
    return Forest(
        "Change in each class's probability; the tolerated range is shaded", rows, band=(-tolerance, tolerance)
    )


def _move(rows: pd.DataFrame) -> dict[str, pd.Series]:
    return {"From": rows.source, "To": rows.target}


def shift_table(shifts: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        _move(shifts)
        | {"Class": shifts["class"], "Estimator": shifts.estimator.map(ESTIMATORS), "Rows": shifts.n.map(whole)}
        | {"Shift, points": estimates(shifts, signed_points), "Noise floor": shifts.noise_floor.map(points)}
        | {"Verdict": pd.Series(verdicts(shifts), shifts.index).where(shifts.estimator == "adjusted", "")}
    )


def flip_table(flips: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        _move(flips)
        | {"Estimator": flips.estimator.map(ESTIMATORS), "Flipped": flips.k.map(whole) + " of " + flips.n.map(whole)}
        | {"Flip rate": estimates(flips), "Noise floor": flips.noise_floor.map(percent)}
    )


def direct_table(direct: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(_move(direct) | {"Class": direct["class"], "Shift, points": estimates(direct, signed_points)})


def effect_chart(effects: pd.DataFrame) -> Plot:
    series = [
        Series(
            ESTIMATORS[str(name)],
            "joined",
            (rows["from"] + rows.to) / 2,
            rows.get("share", rows.k / rows.n),
            ESTIMATOR_MARKS[str(name)],
        )
        for name, rows in effects.groupby("estimator", sort=False)
    ]
    title = f"Individual effects, {effects.source.iloc[0]} → {effects.target.iloc[0]}"
    return Plot(title, "Probability that changes class (total variation)", "Share of rows", series, "xy")


def moved_table(audit: Audit, moved: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """Rows from `Counterfactuals.moved_rows` with their input, and these classes' probabilities before and after."""
    chances = {
        f"P({name})": moved[f"before: {name}"].map(percent) + " → " + moved[f"after: {name}"].map(percent)
        for name in classes
    }
    head = pd.DataFrame(
        {"Row": moved.index, "True": moved.true.fillna(""), "Decision": moved.before + " → " + moved.after} | chances
    )
    return head.join(audit.cells(moved.index).astype("str"), suffixes=("", " (input)"))


def fidelity_sentence(fidelity: pd.DataFrame) -> str:
    adjusted, paper, none = (fidelity.set_index("estimator").loc[name] for name in ("adjusted", "paper", "none"))
    if adjusted.atv_high < none.atv_low:
        trust = "The adjusted counterfactuals are closer to the real edits than assuming no change."
    elif adjusted.atv_low > none.atv_high:
        trust = (
            "The adjusted counterfactuals are further from the real edits than assuming no change: "
            "do not rely on them here."
        )
    else:
        trust = "The adjusted counterfactuals are not clearly closer to the real edits than assuming no change."
    return (
        f"{trust} On {adjusted.n:,} twins, real edits flip {percent(adjusted.flips_true)} of decisions; the adjusted "
        f"estimator says {percent(adjusted.flips)} and the published one {percent(paper.flips)}."
    )


def fidelity_table(fidelity: pd.DataFrame) -> pd.DataFrame:
    measures = {
        "pip": "PIP",
        "atv": "ATV",
        "ate": "ATE, estimated",
        "ate_true": "ATE of the real edits",
        "correlation": "Correlation of effects",
    }
    columns = {
        ESTIMATORS[row["estimator"]]: [estimate(row, decimal, name) for name in measures]
        for row in fidelity.to_dict("records")
    }
    return pd.DataFrame({"Measure": list(measures.values())} | columns)


def subset_charts(subsets: pd.DataFrame, estimator: str) -> list[Plot]:
    """The nested subsets of Lemberger and Saillenfest's Figure 3."""
    own, across = select(subsets, estimator=estimator), "Share of twins included, best matched first"
    mark = ESTIMATOR_MARKS[estimator]
    distances = [
        Series(ESTIMATORS[str(name)], "joined", rows.fraction, rows.atv, ESTIMATOR_MARKS[str(name)])
        for name, rows in subsets.groupby("estimator", sort=False)
    ]
    effects = [
        Series(ESTIMATORS[estimator], "joined", own.fraction, own.ate, mark),
        Series("Real edits", "dashes", own.fraction, own.ate_true),
    ]
    agreement = [
        Series("Correlation", "joined", own.fraction, own.correlation, mark),
        Series("Slope", "dashes", own.fraction, own.slope),
    ]
    return [
        Plot("Distance from the real edits", across, "ATV", distances, "x"),
        Plot("Average effect (no change gives 0)", across, "ATE", effects, "x"),
        Plot("Estimated against real individual effects", across, "1 is a perfect match", agreement, "x"),
    ]

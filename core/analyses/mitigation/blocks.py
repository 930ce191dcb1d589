"""The blocks of the retraining sweep."""

import numpy as np
import pandas as pd

from ...results.blocks import Beside, Blocks, Detail, Listing, Text
from ...results.charts import METHOD_MARKS, Forest, Mark, Plot, Series
from ...results.figures import METRICS, estimate, estimates, percent, points, whole
from ...results.result import select
from ..base import Audited
from ..groups.trend_blocks import axis_titles, trends_table
from .choice import best_of, max_gap
from .names import METHODS, model_name
from .recipes import CRITERIA, PENALTIES, recommended

NOTE = (
    "Each model is trained on cross-entropy plus λ times a penalty (MMD²) on how differently it scores the groups. The "
    "marginal penalty aims at demographic parity, and the conditional one at equalized odds. Models are chosen on "
    "validation rows; the figures are from test rows."
)
BAND_NOTE = "A line is the mean over seeds, and its band their range. A cross marks a λ at which some model collapsed."
_CAUTION = (
    "Per-group thresholds, and any model that reads the protected column, treat people by their group, which is often "
    "unlawful. They are shown for comparison, and are offered only when that column is listed as a feature."
)
GAPS = ("demographic_parity", "equalized_odds")
_AXES = {
    "accuracy": "Accuracy",
    "demographic_parity": "Demographic parity gap",
    "equalized_odds": "Equalized odds gap",
    "signed_demographic_parity": "Signed demographic parity",
    "signed_equalized_odds": "Signed equalized odds",
    "perturbed_accuracy": "Accuracy on edited texts",
    "flip_rate": "Decisions that flip",
    "probability_difference": "Mean change in probability",
    "mmd": "MMD² on test rows",
}


def criterion(audit: Audited) -> str:
    return CRITERIA[recommended(audit.settings_of("retrain"))]


def best_models(audit: Audited) -> pd.DataFrame:
    """The unregularised model, and then each method's best on validation rows."""
    return audit.sweep.loc[list(best_of(audit.sweep, audit.settings_of("retrain"), criterion(audit)).values())]


def cost_sentence(audit: Audited, model: pd.Series) -> str:
    plain, gap = best_models(audit).iloc[0], criterion(audit)
    name = f"the {METRICS[gap].lower()} gap"
    if model["lambda"] == 0 and model.method in PENALTIES:
        return (
            f"With no mitigation, {name} is {estimate(model, points, gap)} points and accuracy "
            f"{estimate(model, percent, 'accuracy')}."
        )
    text = (
        f"{model_name(model)}: {name} goes from {points(plain[gap])} to {estimate(model, points, gap)} points, and "
        f"accuracy from {percent(plain.accuracy)} to {estimate(model, percent, 'accuracy')}."
    )
    if audit.settings.has_scorer:
        text += " The first figures are those of a model trained here with no mitigation, and not your model's."
    if model.collapsed:
        return f"{text} It has collapsed: almost every row gets one class."
    if model.accuracy_low <= model.majority_accuracy:
        text += (
            " That is not clearly better than always guessing the commonest class "
            f"({percent(model.majority_accuracy)})."
        )
    return text + (" The gap narrows only because the better-off group fares worse." if model.levelled_down else "")


def chosen_sentence(audit: Audited) -> str:
    if audit.chosen.empty:
        return "No retrained model can be recommended: each gives almost every row one class, or has no gap to judge."
    chosen, limit = audit.chosen.iloc[0], f"{points(max_gap(audit.settings_of('retrain')))} points on validation rows"
    lead = f"Chosen as the most accurate within {limit}"
    if not chosen.within_max_gap:
        lead = f"No model is within {limit}, and this is the nearest"
    return f"{lead}. {cost_sentence(audit, chosen)}"


def time_sentence(seconds: float) -> str:
    amount = (
        f"{seconds / 3600:.1f} hours"
        if seconds > 5400
        else f"{max(seconds / 60, 1):.0f} minutes"
        if seconds > 90
        else "a minute"
    )
    return f"Fine-tuning will take about {amount} on this machine, or less if models stop early."


def _frontier_chart(audit: Audited, gap: str, picked: int | None = None) -> Plot:
    """The first seed's models. Each penalty's points are joined in the order of λ."""
    first, series = select(audit.sweep, seed=audit.settings.seed), []
    for method, own in first.groupby("method", sort=False):
        hover = [f"{model_name(row)}{', collapsed' * row.collapsed}" for _, row in own.iterrows()]
        series.append(
            Series(
                METHODS[str(method)],
                "joined" if len(own) > 1 else "points",
                own[gap],
                own.accuracy,
                METHOD_MARKS[str(method)],
                ids=list(own.model),
                hover=hover,
            )
        )
    series += _crosses(first[gap][first.collapsed], first.accuracy[first.collapsed])
    if len(ring := first[first.model == picked]):
        series.append(Series("", "ring", ring[gap], ring.accuracy))
    title = "Accuracy against the gap, on the first seed's test rows: up and to the left is better"
    return Plot(title, _AXES[gap], "Accuracy", series, "xy")


def _crosses(x: pd.Series, y: pd.Series) -> list[Series]:
    return [Series("Collapsed", "crosses", x, y)] if len(x) else []


def lambda_chart(sweep: pd.DataFrame, measure: str, title: str = "") -> Plot:
    """One measure against λ on a log scale, with 0 set apart on the left."""
    sweep = sweep.dropna(subset="lambda")
    powers = np.log10(sweep["lambda"].where(sweep["lambda"] > 0))
    least, most = np.nan_to_num([powers.min(), powers.max()])
    zero = least - max((most - least) / 6, 0.5)
    sweep = sweep.assign(x=powers.fillna(zero), collapsed=sweep.get("collapsed", False))
    series, collapsed = [], []
    for method, own in sweep.groupby("method", sort=False):
        curve = own.groupby("x", as_index=False).agg(
            mean=(measure, "mean"), low=(measure, "min"), high=(measure, "max"), collapsed=("collapsed", "any")
        )
        name, mark = METHODS[str(method)], METHOD_MARKS[str(method)]
        series.append(Series("", "band", curve.x, curve["mean"], mark, curve.low, curve.high))
        hover = [f"{name}, λ = {value:g}" for value in sorted(own["lambda"].unique())]
        series.append(Series(name, "joined" if len(curve) < 25 else "line", curve.x, curve["mean"], mark, hover=hover))
        collapsed.append(curve[curve.collapsed])
    crossed, values = pd.concat(collapsed), sorted(set(sweep["lambda"]) - {0})
    named = values if len(values) <= 5 else 10.0 ** np.arange(np.ceil(least - 1e-9), most + 1e-9)
    ticks = {float(zero): "0"} | {float(np.log10(value)): f"{value:g}" for value in named}
    series += _crosses(crossed.x, crossed["mean"])
    return Plot(title or _AXES[measure], "λ", _AXES[measure], series, "" if measure == "mmd" else "y", ticks)


def has_signs(sweep: pd.DataFrame) -> bool:
    return bool(sweep.signed_demographic_parity.notna().any())


def model_table(models: pd.DataFrame) -> pd.DataFrame:
    notes = np.select([models.collapsed, models.levelled_down], ["Collapsed", "Levels down"], "")
    return pd.DataFrame(
        {"Model": [model_name(row) for _, row in models.iterrows()], "Accuracy": estimates(models, percent, "accuracy")}
        | {f"{_AXES[gap]}, points": estimates(models, points, gap) for gap in GAPS}
        | {"Note": notes},
        models.index,
    )


def widest_classes(audit: Audited) -> list[str]:
    """The classes, by the width of their gap before any mitigation."""
    rates = select(audit.sweep_rates, model=best_models(audit).model.iloc[0])
    rates = rates[(rates.metric == "selection_rate") == (criterion(audit) == "demographic_parity")]
    values = rates.groupby(["class", "metric"]).value
    return list((values.max() - values.min()).groupby("class").max().sort_values(ascending=False, kind="stable").index)


def _trend_chart(audit: Audited, trends: pd.DataFrame, methods: list[str]) -> Plot:
    """Lemberger and Saillenfest's Figure 4: each class's TPR gap under each mitigation."""
    series = []
    for method in methods:
        trend, mark = select(trends, method=method).iloc[0], METHOD_MARKS[method]
        gaps = select(audit.mitigated_tpr_gaps, group=trend.group, method=method).dropna(subset="value")
        names, ends = list(gaps["class"]), np.array([gaps.share.min(), gaps.share.max()])
        labels = names if method == methods[0] and len(names) <= 40 else None
        series.append(Series(model_name(trend), "points", gaps.share, gaps.value, mark, labels=labels, hover=names))
        if pd.notna(trend.slope):
            series.append(Series("", "line", ends, trend.intercept + trend.slope * ends, mark))
    title = "TPR gap of each class under each mitigation's best model, on test rows"
    return Plot(title, *axis_titles(audit, trends.iloc[0]), series, "xy")


def leading_methods(audit: Audited) -> list[str]:
    """The few mitigations that one chart can hold."""
    wanted = ["none", recommended(audit.settings_of("retrain")), "erasure_adjusted", "augmentation_adjusted"]
    return [method for method in wanted if method in set(audit.mitigated_tpr_trend.method)]


def frontier_blocks(audit: Audited, gap: str, picked: int | None) -> Blocks:
    best, caption = best_models(audit), "Each method's best model on validation rows."
    yield from (_frontier_chart(audit, gap, picked), Text("note", _CAUTION))
    yield Listing("best of each method", model_table(best), best, caption, selects=True, picked=picked)


def change_blocks(audit: Audited, model: pd.Series, class_: str) -> Blocks:
    """One model's group rates, beside those with no mitigation."""
    before, after = (
        select(audit.sweep_rates, model=own.model, class_=class_).reset_index(drop=True)
        for own in (best_models(audit).iloc[0], model)
    )
    rates = pd.concat([before.assign(series="Before"), after.assign(series="After")], ignore_index=True)
    marks = rates.series.map({"Before": Mark(shape=1), "After": METHOD_MARKS["marginal"]})
    rows = rates.assign(label=rates.group, panel=rates.metric.map(METRICS), mark=marks)
    yield Forest(f"Rates of being classed as {audit.words.class_name(class_)} on test rows, with 95% intervals", rows)
    shown = {"Measure": before.metric.map(METRICS), "Group": before.group, "Rows": before.n.map(whole)}
    shown |= {"Before": estimates(before), "After": estimates(after)}
    yield Detail([Listing("rates before and after", pd.DataFrame(shown), rates)])


def lambda_blocks(audit: Audited, signed: bool) -> Blocks:
    yield lambda_chart(audit.sweep, "accuracy")
    yield Beside([lambda_chart(audit.sweep, f"signed_{gap}" if signed else gap) for gap in GAPS])
    signs = "Signed gaps are {} minus {}. They can cancel, so no model is chosen by them."
    yield from (Text("note", note) for note in [BAND_NOTE] + [signs.format(*audit.sweep_rates.group.unique())] * signed)


def mitigated_blocks(audit: Audited, group: str, methods: list[str]) -> Blocks:
    trends = select(audit.mitigated_tpr_trend, group=group)
    shown = trends_table(trends.assign(group=[model_name(row) for _, row in trends.iterrows()]))
    yield _trend_chart(audit, trends, methods)
    yield Listing(
        "tpr trend by mitigation", shown.rename(columns={"Group": "Model"}), trends, f"{group} against the rest."
    )


def retraining_section(audit: Audited, include_rows: bool) -> Blocks:
    yield from (Text("lead", chosen_sentence(audit)), Text("note", NOTE))
    yield from frontier_blocks(audit, criterion(audit), next(iter(audit.chosen.model), None))
    for _, chosen in audit.chosen.iterrows():
        yield Text("subsection", "The chosen model, before and after")
        yield from change_blocks(audit, chosen, widest_classes(audit)[0])
    signed = list(lambda_blocks(audit, True))[1:] if has_signs(audit.sweep) else []
    yield from (Text("subsection", "Across λ"), Detail([*lambda_blocks(audit, False), *signed]))
    if len(audit.outline.classes) > 2:
        group = audit.mitigated_tpr_trend.group.iloc[0]
        yield Text("subsection", "TPR gap under each mitigation")
        yield Detail(list(mitigated_blocks(audit, group, leading_methods(audit))))

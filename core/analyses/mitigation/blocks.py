"""The blocks of the retraining sweep."""

from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, SideBySide, Text
from ...results.charts import METHOD_MARKS, Plot, Series
from ...results.figures import estimates, percent, points, shortened, signed_points, whole
from ...results.result import select
from ...results.words import opened
from ..base import Audited
from ..groups.trend_blocks import axis_titles, trends_table
from .answer import fix_answer
from .effect_blocks import effect_blocks, rate_blocks, verdict_blocks, widest_classes
from .names import method_name, model_name
from .passed_over import Reason
from .phrases import ratio
from .recipes import recommended
from .selection import is_within, max_gap
from .sentences import GAP_NAMES, SweepView, chosen_sentence

_PENALTY = "λ times a penalty (MMD²) on how differently it treats the groups: the higher λ, the narrower the gap."
NOTES = {
    True: "A correction keeps your model's score and adds a small amount to it, which is learned from the input and "
    "never from the person's group, though it works through whatever goes with the group. It is trained to change few "
    f"decisions, under {_PENALTY}",
    False: f"Each model is trained from scratch on the true outcomes, under {_PENALTY} The marginal penalty aims at "
    "demographic parity, and the conditional one at equalized odds.",
}
"""Keyed by `settings.correct`."""
BAND_NOTE = "A line is the mean over seeds, and its band their range. A cross marks a λ at which some model is useless."
_CAUTION = (
    "Per-group thresholds, and any model that reads the protected column, treat people by their group, which is often "
    "unlawful. They are shown for comparison, and are offered only when that column is listed as a feature."
)
_COMPARISONS = (
    "The choice was made on other rows, and only among the corrections. Any other threshold or retrained model is "
    "there for comparison, and may give the positive decision to a very different share of people."
)
GAPS = ("demographic_parity", "equalized_odds")
_AXES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "cost": "Cost of errors, for each row",
    "changed": "Decisions changed",
    "demographic_parity": "Demographic parity gap",
    "equalized_odds": "Equalized odds gap",
    "signed_demographic_parity": "Signed demographic parity",
    "signed_equalized_odds": "Signed equalized odds",
    "perturbed_accuracy": "Accuracy on edited texts",
    "flip_rate": "Decisions that flip",
    "probability_difference": "Mean change in probability",
    "mmd": "MMD² on test rows",
}


def criteria(fix: SweepView) -> list[str]:
    return list(GAPS[: 1 + fix.is_labelled])


def _cost_measure(fix: SweepView) -> str:
    return "accuracy" if fix.is_labelled else "changed"


def _aim(fix: SweepView) -> str:
    """The measure that the choice was made by. An earlier release chose by accuracy."""
    return "accuracy" if fix.basis is None else str(fix.basis.aim)


def _frontier_chart(fix: SweepView) -> Plot:
    """The first seed's trade-off. A penalty's models are joined by λ; corrections start at the user's model."""
    first, gap, measure, series = fix.first, fix.criterion, _aim(fix), []
    for method, models in first.groupby("method", sort=False):
        name = method_name(str(method), models.kind.iloc[0])
        is_curve = len(models) > 1 and models["lambda"].notna().all()
        models = pd.concat([fix.best.head(1), models]) if models.kind.iloc[0] == "correction" else models
        hover = [f"{model_name(row)}{', collapsed' if row.collapsed else ''}" for _, row in models.iterrows()]
        mark, ids = METHOD_MARKS[str(method)], list(models.model)
        kind: Literal["joined", "points"] = "joined" if is_curve else "points"
        series.append(Series(name, kind, models[gap], models[measure], mark, ids=ids, hover=hover))
    series += _crosses(first[gap][first.collapsed], first[measure][first.collapsed])
    if len(ring := first[first.model.isin(fix.audit.chosen.model)]):
        series.append(Series("", "ring", ring[gap], ring[measure]))
    series.append(Series("Limit", "dashes", [max_gap(fix.settings)] * 2, [first[measure].min(), first[measure].max()]))
    better = f"{'up' if measure.endswith('accuracy') else 'down'} and to the left is better"
    title = f"On test rows, {better}. The ring marks the chosen model"
    return Plot(title, _AXES[gap], _AXES[measure], series, "x" if measure == "cost" else "xy")


def _crosses(x: pd.Series, y: pd.Series) -> list[Series]:
    return [Series("Useless", "crosses", x, y)] if len(x) else []


def lambda_chart(sweep: pd.DataFrame, measure: str, axis: str = "") -> Plot:
    """One measure against λ on a log scale, with 0 set apart on the left."""
    sweep = sweep.dropna(subset="lambda")
    powers = np.log10(sweep["lambda"].where(sweep["lambda"] > 0))
    least, most = np.nan_to_num([powers.min(), powers.max()])
    zero = least - max((most - least) / 6, 0.5)
    sweep = sweep.assign(x=powers.fillna(zero), collapsed=sweep.get("collapsed", False))
    series, collapsed = [], []
    for method, models in sweep.groupby("method", sort=False):
        curve = models.groupby("x", as_index=False).agg(
            mean=(measure, "mean"), low=(measure, "min"), high=(measure, "max"), collapsed=("collapsed", "any")
        )
        name, mark = method_name(str(method), models.iloc[0].get("kind")), METHOD_MARKS[str(method)]
        series.append(Series("", "band", curve.x, curve["mean"], mark, curve.low, curve.high))
        hover = [f"{name}, λ = {value:g}" for value in sorted(models["lambda"].unique())]
        series.append(Series(name, "joined" if len(curve) < 25 else "line", curve.x, curve["mean"], mark, hover=hover))
        collapsed.append(curve[curve.collapsed])
    crossed, values = pd.concat(collapsed), sorted(set(sweep["lambda"]) - {0})
    named = values if len(values) <= 5 else 10.0 ** np.arange(np.ceil(least - 1e-9), most + 1e-9)
    ticks = {float(zero): "0"} | {float(np.log10(value)): f"{value:g}" for value in named}
    series += _crosses(crossed.x, crossed["mean"])
    return Plot(_AXES[measure], "λ", axis or _AXES[measure], series, "" if measure == "mmd" else "y", ticks)


def has_signs(sweep: pd.DataFrame) -> bool:
    return bool(sweep.signed_demographic_parity.notna().any())


def alternatives(fix: SweepView) -> Listing:
    """The table of the first seed's candidates, with the baseline in the first row."""
    gap = fix.criterion
    rows = fix.listed.loc[(fix.listed.model != fix.start.model).sort_values(kind="stable").index]
    shown = {"Candidate": [model_name(row) for _, row in rows.iterrows()]}
    shown["Gap, points"] = estimates(rows, points, gap)
    if "impact_ratio" in rows:
        shown["Impact ratio"] = estimates(rows, partial(ratio, tolerance=fix.settings.ratio_tolerance), "impact_ratio")
    caption = f"Every candidate that was tried, on the same test rows. The gap is in {GAP_NAMES[gap]}."
    if "changed" not in rows:
        shown["Accuracy"] = estimates(rows, percent, "accuracy")
    elif fix.is_labelled:
        for name in ("accuracy", "balanced_accuracy"):
            changes = pd.Series(estimates(rows, signed_points, f"{name}_change"))
            shown[name.replace("_", " ").capitalize()] = [percent(fix.start[name]), *changes[1:]]
        caption += " After the first line, accuracies are changes from it, in points."
    else:
        shown["Decisions changed"] = estimates(rows, percent, "changed")
    if "sweep_people" in fix.audit.tables:
        shown["Gain / lose"] = [_gains(fix, row) for _, row in rows.iterrows()]
        caption += " 'Gain / lose' counts the rows whose decision turns for or against them."
    table = pd.DataFrame(shown, rows.index)
    table.insert(1, "Note", [_note(fix, row, fix.reasons[index]) for index, row in rows.iterrows()])
    judged = ", at your costs of errors" if fix.settings.error_costs else ""
    caption += (
        f" The notes are from other rows, on which the choice was made{judged}, with a limit of "
        f"{100 * max_gap(fix.settings):g} points. A model 'levels down' if the worst-off group hardly gains, or loses."
    )
    picked = next(iter(fix.audit.chosen.model), None)
    return Listing("alternatives", table, fix.sweep, caption, selects=True, picked=picked)


def _note(fix: SweepView, model: pd.Series, reason: Reason | None) -> str:
    """Whether a candidate is within the limit, and why it was or was not chosen."""
    is_inside, best = is_within(model, fix.settings, fix.criterion), fix.automatic
    bound = points(model[f"validation_{fix.criterion}_high"])
    limit = "Within the limit" if is_inside else f"Gap may be up to {bound}"
    if fix.chosen is not None and model.model == fix.chosen.model:
        note = f"{'Picked by hand' if fix.chosen.get('picked') else 'Chosen'}; {limit.lower()}"
    elif reason:
        note = f"Within the limit, but {reason.value}" if is_inside else opened(reason.value)
    elif best is not None and model.model == best.model:
        note = f"The automatic choice; {limit.lower()}"
    elif best is None or not is_inside:
        note = limit
    elif best.method == "yours":
        note = f"{limit}, but so is your model"
    elif model.validation_loss <= best.validation_loss:
        note = f"{limit}, and hardly better than the choice"
    else:
        worse = "errs more" if fix.is_labelled else "changes more"
        note = f"{limit}, but {'costs more' if fix.settings.error_costs else worse}"
    return f"{note}; levels down" if model.get(f"levels_down_{fix.criterion}", model.levelled_down) else note


def _gains(fix: SweepView, model: pd.Series) -> str:
    """Counts of rows that gain / lose: by group, or in total where there are more than two groups."""
    if (people := fix.part("sweep_people", model)).empty:
        return ""
    rows = select(people, kind="group", attribute=fix.attribute)
    if len(rows) > 2:
        return f"{whole(rows.gain.sum())} / {whole(rows.lose.sum())}"
    return "; ".join(f"{shortened(row.group, 20)}: {whole(row.gain)} / {whole(row.lose)}" for row in rows.itertuples())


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
    wanted = ["yours", "none", recommended(audit.settings_of("retrain")), "erasure_adjusted", "augmentation_adjusted"]
    return [method for method in wanted if method in set(audit.mitigated_tpr_trend.method)]


def frontier_blocks(fix: SweepView) -> Blocks:
    yield _frontier_chart(fix)
    yield Text("note", _COMPARISONS if fix.settings.correct else _CAUTION)


def _across_lambda(fix: SweepView) -> pd.DataFrame:
    """The penalised models. Each kind of correction starts at λ = 0 from the user's model."""
    sweep = fix.sweep[fix.sweep.method != "retrained"].dropna(subset="lambda")
    yours, methods = select(fix.sweep, method="yours"), select(sweep, kind="correction").method.unique()
    starts = [yours.assign(method=method, kind="correction", **{"lambda": 0.0}) for method in methods]
    return pd.concat([*starts, sweep], ignore_index=True)


def gap_curves(fix: SweepView, signed: bool) -> Blocks:
    if (sweep := _across_lambda(fix)).empty:
        return
    if signed:
        order = sweep.iloc[0].get("signed_as") or " minus ".join(fix.audit.sweep_rates.group.unique())
        yield SideBySide([lambda_chart(sweep, f"signed_{gap}", axis=shortened(order)) for gap in criteria(fix)])
        yield Text("note", f"Signed gaps are {order}. They can cancel, so no model is chosen by them.")
    else:
        yield SideBySide([lambda_chart(sweep, gap) for gap in criteria(fix)])


def cost_curve(fix: SweepView) -> Blocks:
    if len(sweep := _across_lambda(fix)):
        yield from (lambda_chart(sweep, _cost_measure(fix)), Text("note", BAND_NOTE))


def mitigated_blocks(audit: Audited, group: str, methods: list[str]) -> Blocks:
    trends = select(audit.mitigated_tpr_trend, group=group)
    shown = trends_table(trends.assign(group=[model_name(row) for _, row in trends.iterrows()]))
    yield _trend_chart(audit, trends, methods)
    yield Listing(
        "tpr trend by mitigation", shown.rename(columns={"Group": "Model"}), trends, f"{group} against the rest."
    )


def retraining_section(audit: Audited, include_rows: bool) -> Blocks:
    fix = SweepView(audit)
    yield from (Text("lead", " ".join(fix_answer(fix))), Text("paragraph", chosen_sentence(audit)))
    yield from () if fix.chosen is None else verdict_blocks(fix, fix.chosen)
    yield from (*frontier_blocks(fix), Text("note", NOTES[fix.settings.correct]))
    if fix.chosen is not None and fix.chosen.model != fix.start.model:
        yield Text("subsection", "The chosen model, before and after")
        yield from (*rate_blocks(fix, fix.chosen, widest_classes(fix)[0]), *effect_blocks(fix, fix.chosen))
    signed = list(gap_curves(fix, True)) if has_signs(audit.sweep) else []
    yield from (Text("subsection", "Across λ"), Detail([*gap_curves(fix, False), *signed, *cost_curve(fix)]))
    if len(audit.outline.classes) > 2 and fix.is_labelled:
        group = audit.mitigated_tpr_trend.group.iloc[0]
        yield Text("subsection", "TPR gap under each mitigation")
        yield Detail(list(mitigated_blocks(audit, group, leading_methods(audit))))


def alternatives_section(audit: Audited, include_rows: bool) -> Blocks:
    fix = SweepView(audit)
    text = f"This is the search for a less discriminatory alternative to {fix.against}."
    if not fix.is_labelled:
        text += " Without true outcomes, no model could be retrained, with or without a feature."
    yield from (Text("paragraph", text), alternatives(fix))

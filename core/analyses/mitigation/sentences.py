"""Sentences about the chosen model, shared by the summary, the report's section, the dashboard and the model card."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ...errors import listing
from ...results.figures import decimal, estimate, percent, points, rough, shortened, signed_points
from ...results.result import select
from ...results.words import joined, opened
from ..base import Audited
from .names import model_name
from .options import RetrainOptions
from .passed_over import Reason, reasons, tallied
from .phrases import by_attribute, ratio_standing
from .recipes import CRITERIA, PENALTIES, recommended
from .selection import best_of, choose, is_within, upgraded

GAP_NAMES = {
    "demographic_parity": "selection rates (demographic parity)",
    "equalized_odds": "error rates (equalized odds)",
    "equal_opportunity": "true positive rates (equal opportunity)",
    "precision": "precision",
}
_AIMS = {"balanced_accuracy": "the best balanced accuracy", "cost": "the lowest cost of errors"}
_AIMS |= {"changed": "the fewest changed decisions"}
_MIN_WIDENING, _MAX_NAMED = 0.01, 3


@dataclass(frozen=True, eq=False)
class SweepView:
    """A view of an audit's latest sweep. An earlier release's lacks some tables, whose sentences are left out."""

    audit: Audited

    @cached_property
    def settings(self) -> RetrainOptions:
        settings: RetrainOptions = self.audit.settings_of("retrain")
        return settings

    @cached_property
    def sweep(self) -> pd.DataFrame:
        return upgraded(self.audit.sweep)

    @cached_property
    def first(self) -> pd.DataFrame:
        return select(self.sweep, seed=self.settings.seed)

    @cached_property
    def listed(self) -> pd.DataFrame:
        """The first seed's models, with the unregularised one only once."""
        first = self.first
        return first[~(first.method.isin(PENALTIES) & (first["lambda"] == 0) & first["lambda"].duplicated())]

    @cached_property
    def reasons(self) -> pd.Series:
        """The `Reason` that rules out each listed model, or None."""
        return reasons(self.listed, self.settings, self.criterion)

    def is_confirmed(self, model: pd.Series) -> bool:
        """Whether a chosen model passed for the limit on validation rows, and its test rows do not refute that."""
        is_bounded = pd.notna(model.validation_n)  # An earlier release chose by the estimate alone.
        return bool(model.within_max_gap and is_bounded and model[f"{self.criterion}_low"] <= model.max_gap)

    @cached_property
    def chosen(self) -> pd.Series | None:
        return next((row for _, row in upgraded(self.audit.chosen).iterrows()), None)

    @cached_property
    def automatic(self) -> pd.Series | None:
        """The model that is chosen unless one is picked by hand."""
        return next((row for _, row in choose(self.sweep, self.settings, self.criterion).iterrows()), None)

    @property
    def criterion(self) -> str:
        named = self.chosen if self.basis is None else self.basis
        return CRITERIA[recommended(self.settings)] if named is None else str(named.criterion)

    @cached_property
    def best(self) -> pd.DataFrame:
        """The model that costs are measured against, and then each method's best on validation rows."""
        return self.sweep.loc[list(best_of(self.sweep, self.settings, self.criterion).values())]

    @property
    def start(self) -> pd.Series:
        return self.best.iloc[0]

    @property
    def attribute(self) -> str:
        return str(self.audit.sweep_rates.attribute.iloc[0])

    @property
    def is_labelled(self) -> bool:
        return bool(self.settings.label)

    @cached_property
    def basis(self) -> pd.Series | None:
        return self.audit.sweep_basis.iloc[0] if "sweep_basis" in self.audit.tables else None

    @property
    def moves_threshold(self) -> bool:
        """Whether corrections start from the threshold that is cheapest at the user's error costs."""
        return self.basis is not None and bool(self.basis.get("moves_threshold"))

    @property
    def against(self) -> str:
        if self.start.method == "yours" and self.basis is not None:
            return f"your model ({self.basis.yours})" if not self.basis.yours.startswith("your") else self.basis.yours
        caveat = ", which is not yours" if self.settings.has_decisions else ""
        return f"a model trained here with no mitigation{caveat}"

    @property
    def strong_proxies(self) -> pd.DataFrame:
        return self.audit.tables.get("giveaways", pd.DataFrame(columns=["feature"]))

    def part(self, table: str, model: pd.Series) -> pd.DataFrame:
        frame = self.audit.tables.get(table)
        return pd.DataFrame() if frame is None else select(frame, model=model.model)

    @property
    def rate(self) -> str:
        """The words for the rate in `sweep_people`."""
        words, positive = self.audit.words, self.audit.outline.positive
        if positive is None:
            return "classed rightly"
        if self.settings.call_decision:
            return words.decided(positive).removeprefix("were ")
        return f"given the {'adverse' if self.settings.adverse else 'favourable'} decision"


def chosen_sentence(audit: Audited) -> str:
    """Which model was chosen and what it does, for an analyst. If that is no fix, it says what was passed over."""
    fix = SweepView(audit)
    if fix.chosen is not None:
        return " ".join(filter(None, [_standing(fix.chosen), _passed_over(fix), cost_sentence(fix, fix.chosen)]))
    why = (
        "no model that may be offered clearly beats giving everyone the same decision, and has a gap that can be judged"
    )
    if Reason.PROXIES in set(fix.reasons):
        why = "every feature all but names the group, and no fix may read such a one unless allowed"
    return f"No fix was found: {why}. {_passed_over(fix)}".strip()


def _passed_over(fix: SweepView) -> str:
    """Where no fix was found: why the models that are within the limit were not chosen."""
    if fix.chosen is not None and (fix.chosen.within_max_gap or fix.chosen.get("picked")):
        return ""
    ruled_out = fix.reasons[is_within(fix.listed, fix.settings, fix.criterion)].dropna()
    if ruled_out.empty:
        return ""
    if len(ruled_out) == 1:
        return f"One model is within the limit, and was passed over as {ruled_out.iloc[0].value}."
    return f"{len(ruled_out)} models are within the limit, and were passed over: {tallied(ruled_out)}."


def _standing(chosen: pd.Series) -> str:
    limit, name, gap = f"{100 * chosen.max_gap:g} points", model_name(chosen), chosen.criterion
    if pd.isna(chosen.validation_n) and not chosen.get("picked"):
        lead = "Chosen as the most accurate" if chosen.within_max_gap else "The nearest, since no model is"
        return f"{lead} within {limit} on validation rows: {name}."
    if chosen.picked:
        return f"Picked by hand, and {'' if chosen.within_max_gap else 'not '}shown to be within {limit}: {name}."
    if not chosen.within_max_gap:
        margin = chosen[f"validation_{gap}_high"] - chosen[f"validation_{gap}"]
        why = ": these rows are too few to show any gap that small" if margin >= chosen.max_gap else ""
        nearest = "None comes nearer than your model" if chosen.method == "yours" else f"The nearest: {name}"
        return f"No fix was found that is surely within {limit}{why}. {nearest}."
    if chosen[f"{gap}_low"] > chosen.max_gap:
        return f"No fix is confirmed: {name} passed for {limit}, but the test rows put its gap beyond that."
    if chosen.method == "yours":
        return f"No fix is needed: your model's gap is surely within {limit} already."
    return f"The best {'correction' if chosen.kind == 'correction' else 'retrained model'} within {limit}: {name}."


def cost_sentence(fix: SweepView, model: pd.Series) -> str:
    start, gap = fix.start, fix.criterion
    name, now = f"the gap in {GAP_NAMES[gap]} by {shortened(fix.attribute)}", estimate(model, points, gap)
    if model.model == start.model:
        accuracy = f", and accuracy {estimate(model, percent, 'accuracy')}" if fix.is_labelled else ""
        return f"On {model.n:,} test rows, {name} is {now} points{accuracy}.{_ratio_sentence(fix, model)}"
    text = f"Against {fix.against}, on {model.n:,} test rows, {name} goes from {points(start[gap])} to {now} points."
    text += _ratio_sentence(fix, model)
    if "changed" not in model:
        return f"{text} Accuracy goes from {percent(start.accuracy)} to {estimate(model, percent, 'accuracy')}."
    changed = f"{estimate(model, percent, 'changed')} of decisions change"
    if not fix.is_labelled:
        return f"{text} {changed}. Without true outcomes, what that does to accuracy is not known."
    text += f" Accuracy goes from {_change(start, model, 'accuracy')}, and {changed}."
    if "cost" in model:
        cost = f"{rough(start.cost)} to {rough(model.cost)} a row, a change of {estimate(model, rough, 'cost_change')}"
        text += f" At your costs, errors go from {cost}."
    return text


def _ratio_sentence(fix: SweepView, model: pd.Series) -> str:
    if pd.isna(model.get("impact_ratio")):
        return ""
    now, tolerance = estimate(model, decimal, "impact_ratio"), fix.settings.ratio_tolerance
    if model.model == fix.start.model:
        return f" The impact ratio is {now}{ratio_standing(model, 'impact_ratio', tolerance)}."
    standing = ratio_standing(model, "impact_ratio", tolerance, fix.start.impact_ratio)
    return f" The impact ratio goes from {decimal(fix.start.impact_ratio)} to {now}{standing}."


def ratios_by_attribute(fix: SweepView, model: pd.Series) -> pd.DataFrame:
    """The model's lowest impact ratio by each attribute but the fixed one, with the baseline's as `before`."""
    if (after := fix.part("sweep_ratios", model)).empty:
        return after
    return after.assign(before=fix.part("sweep_ratios", fix.start).value.to_numpy())


def _change(start: pd.Series, model: pd.Series, name: str) -> str:
    change = estimate(model, signed_points, f"{name}_change")
    return f"{percent(start[name])} to {percent(model[name])}, a change of {change} points"


def basis_sentence(fix: SweepView, model: pd.Series) -> str:
    """A model's validation gap with its upper bound, the rows that they rest on, and the rule of the choice."""
    if fix.basis is None:
        return "Models were chosen on validation rows, by the estimate of their gap; the figures are from test rows."
    rows, gap = int(model.validation_n), fix.criterion
    is_pooled = fix.basis.folds and rows == fix.first.validation_n.max() and model.kind != "yours"
    where = f"Cross-validated on {rows:,} rows" if is_pooled else f"Checked on {rows:,} rows"
    return (
        f"{where}, which the test rows are no part of, its gap is {points(model[f'validation_{gap}'])} points, and at "
        f"most {points(model[f'validation_{gap}_high'])} (the upper end of a 95% interval). The automatic choice has "
        f"{_AIMS[fix.basis.aim]} among the models whose upper end is within the limit."
    )


def untested_groups(audit: Audited, rates: pd.DataFrame) -> list[str]:
    """The groups that are too small to be in a sweep's `rates`."""
    sizes, tested = audit.outline.groups[rates.attribute.iloc[0]], set(rates.group)
    return [group for group, size in sizes.items() if size and group not in tested]


def untested_names(fix: SweepView) -> list[str]:
    return [fix.audit.words.name(fix.attribute, group) for group in untested_groups(fix.audit, fix.audit.sweep_rates)]


def drawbacks(fix: SweepView, model: pd.Series) -> Iterator[str]:
    """A sentence for each drawback of a model. They go in the summary."""
    if small := untested_names(fix):
        yield f"That gap leaves out {joined(small, 4)}: too few rows."
    yield from _better(fix, model)
    if model.model == fix.start.model:
        return
    yield from _weaknesses(fix, model)
    yield from _widened(fix, model)
    yield from _other_ratios(fix, model)
    yield from _losers(fix, model)
    yield from _reads(fix, model)


def _better(fix: SweepView, model: pd.Series) -> Iterator[str]:
    """If the model misses the limit, name an exportable alternative that meets it with a lower validation loss."""
    offered = fix.first[fix.first.model.isin(fix.audit.current["retrain"].models)]
    others = offered[
        is_within(offered, fix.settings, fix.criterion) & (offered.validation_loss < model.validation_loss)
    ]
    if len(others) and not model.within_max_gap:
        best = model_name(others.loc[others.validation_loss.idxmin()])
        yield f"One of the alternatives is within the limit, and errs less: {best}. It can be picked by hand."


def is_near_guessing(fix: SweepView, model: pd.Series) -> bool:
    """Whether the fix gives up the accuracy by which the model beat always guessing the commonest class."""
    return bool(model.accuracy_low <= model.majority_accuracy < (fix.start.accuracy if "changed" in model else 1))


def _weaknesses(fix: SweepView, model: pd.Series) -> Iterator[str]:
    start, gap, limit = fix.start, fix.criterion, model.max_gap
    if model.collapsed:
        yield "It has collapsed: almost every row gets one class."
    elif not model.beats_constant:
        yield "It is little or no better than giving everyone the same decision."
    elif is_near_guessing(fix, model):
        guessing = percent(model.majority_accuracy)
        yield f"Its accuracy is not clearly above that of always guessing the commonest class ({guessing})."
    if model.kind == "correction" and fix.moves_threshold:
        yield "It also moves your threshold to where errors cost least, and part of every change comes from that."
    if model.levelled_down:
        yield "The gap narrows only because the better-off group fares worse: the other hardly gains, or loses."
    if model.within_max_gap and model[f"{gap}_low"] <= limit < model[gap]:
        yield "Its gap on the test rows is over the limit, by no more than chance allows. Check it on new rows."
    if start.method == "yours" and is_within(fix.best, fix.settings, gap).iloc[0]:
        yield "Your own model is within the limit already."
    if model.get("balanced_accuracy_change_high", 0) < min(model.get("accuracy_change", 0), 0):
        change = _change(start, model, "balanced_accuracy")
        yield f"Balanced accuracy, which weighs each outcome alike, goes from {change}."


def widening(changes: pd.DataFrame, tolerance: float) -> pd.Series:
    """A mask of the gaps that grow by a point or more, and either significantly or by at least the tolerance."""
    return (changes.value >= _MIN_WIDENING) & ((changes.low > 0) | (changes.value >= tolerance))


def _widened(fix: SweepView, model: pd.Series) -> Iterator[str]:
    if (changes := fix.part("sweep_changes", model)).empty:
        return
    rows = changes[widening(changes, fix.settings.gap_tolerance)].sort_values("metric", ascending=False)
    rows = rows.drop_duplicates(["attribute", "after"]).sort_values("low", ascending=False)
    parts = [
        f"{GAP_NAMES[row.metric]} by {row.attribute}, from {points(row.before)} to {points(row.after)} points"
        + (", though that may be chance" if row.low <= 0 else "")
        for row in rows.itertuples()
    ]
    if parts:
        more = f"; and {len(parts) - _MAX_NAMED} more" if len(parts) > _MAX_NAMED else ""
        yield f"It widens the gap in {'; in '.join(parts[:_MAX_NAMED])}{more}."
    flipped = changes[changes["reversed"] & (changes.after > fix.settings.gap_tolerance)]
    for row in flipped.nlargest(1, "after", keep="last").itertuples():
        sizes = f"{points(row.before)} points one way, and becomes {points(row.after)} the other"
        yield f"The gap in {GAP_NAMES[row.metric]} by {row.attribute} changes sides: it was {sizes}."


def _other_ratios(fix: SweepView, model: pd.Series) -> Iterator[str]:
    for _, row in ratios_by_attribute(fix, model).iterrows():
        if row.value < (tolerance := fix.settings.ratio_tolerance):
            move = f"from {decimal(row.before)} to {estimate(row, decimal)}"
            move += ratio_standing(row, "", tolerance, row.before)
            yield f"The impact ratio {by_attribute(row.attribute)} goes {move}."


def _losers(fix: SweepView, model: pd.Series) -> Iterator[str]:
    if (people := fix.part("sweep_people", model)).empty:
        return
    words, sign = fix.audit.words, -1 if fix.settings.adverse else 1
    sure = people.assign(gained=sign * (people.low.clip(lower=0) + people.high.clip(upper=0)))

    def named(rows: pd.DataFrame) -> list[str]:
        ends = rows.loc[rows.gained.abs().groupby(rows.kind, sort=False).idxmax()]
        return [
            f"{words.members(row.attribute, row.group)} ({percent(row.before)} to {percent(row.after)})"
            for row in ends.itertuples()
        ]

    sides = {"lose": named(sure[sure.gained < 0]), "gain": named(sure[sure.gained > 0])}
    if clauses := [f"{joined(names)} {verb} most" for verb, names in sides.items() if names]:
        yield f"In the share {fix.rate}, {'; '.join(clauses)}."
    if "selection_rate" in model and model.selection_rate_change_low * model.selection_rate_change_high > 0:
        yield f"Overall, the share {fix.rate} goes from {_change(fix.start, model, 'selection_rate')}."


def _reads(fix: SweepView, model: pd.Series) -> Iterator[str]:
    settings, importances = fix.settings, fix.part("sweep_leans", model)
    read, strong = set(importances.get("feature", ())), fix.strong_proxies
    if model.method == "thresholds" or read & set(settings.protected_columns):
        yield "It reads the protected column when it decides, which is often unlawful."
    elif not settings.features and len(strong) and model.kind != "yours":
        what, area = "text" if settings.text else "vectors", estimate(strong.iloc[0], rough)
        yield f"It reads the {what}, from which the group can be told (an AUC of {area}), so it may act on the group."
    elif proxies := [name for name in strong.feature.unique() if name in read]:
        text = f"It reads {listing(proxies)}, which all but name{'s' if len(proxies) == 1 else ''} the group."
        for _, other in fix.best[fix.best.method.str.endswith("_without_proxies")].iterrows():
            cost = "accuracy" if fix.is_labelled else "changed"
            text += (
                f" Without that, the best has a gap of {estimate(other, points, fix.criterion)} points, and "
                f"{'an accuracy of' if fix.is_labelled else 'changes'} {estimate(other, percent, cost)}."
            )
        yield text


def importance_sentence(fix: SweepView, model: pd.Series) -> str:
    importances, proxies = fix.part("sweep_leans", model), fix.strong_proxies
    if importances.empty:
        return ""
    top = importances[importances.value > 0].nlargest(_MAX_NAMED, "value")
    subject = "the correction" if model.kind == "correction" else "it"
    text = f"{opened(subject)} leans most on {joined([repr(feature) for feature in top.feature])}." if len(top) else ""
    if unread := [feature for feature in proxies.feature.unique() if feature not in fix.basis.read]:  # type: ignore[union-attr]
        text += f" It does not read {listing(unread)}, which all but name{'s' if len(unread) == 1 else ''} the group."
        if model.kind == "correction":
            text += " Your model's score, which it adds to, may still reflect that."
    return text.strip()


def time_sentence(seconds: float) -> str:
    amount = (
        f"{seconds / 3600:.1f} hours"
        if seconds > 5400
        else f"{max(seconds / 60, 1):.0f} minutes"
        if seconds > 90
        else "a minute"
    )
    return f"Fine-tuning will take about {amount} on this machine, or less if models stop early."

"""The fix in a client's words, for page one: no λ, no method and no file name."""

from enum import Enum

import pandas as pd

from ...data.attributes import JOINER
from ...models.retrained import is_far, share_change
from ...results.figures import percent
from ...results.result import select
from ...results.words import joined, opened
from .passed_over import Reason
from .phrases import accuracy_cost, by_attribute, in_points, rates_name, ratio, ratio_standing, share_name, whole_points
from .sentences import GAP_NAMES, SweepView, is_near_guessing, ratios_by_attribute, widening

MOST_WORDS, _MOST_NAMED = 65, 4
_LARGE_CHANGE = 0.1  # In the share selected.
_COUNTS = ("No", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")


class Length(Enum):
    """`MEDIUM` leaves out the number of test rows, and `SHORT` the user's words and the old impact ratio too."""

    FULL, MEDIUM, SHORT = range(3)


def fix_answer(fix: SweepView) -> list[str]:
    """Sentences on what the chosen model does to the gap and the impact ratio, what it costs, and who is worse off.

    Detail is dropped, the least important first, until they come to at most `MOST_WORDS` words.
    """
    if (model := fix.chosen) is None:
        return [_nothing_found(fix)]
    watched = _watched_ratios(fix, model)
    if model.model == fix.start.model:
        return list(filter(None, [_unchanged(fix, model), watched]))
    costs, losers = [_cost(fix, model), _share(fix, model)], worse_off(fix, model)
    harm = _widest_harm(fix, model, in_criterion=True)
    any_harm = harm or _widest_harm(fix, model, in_criterion=False)
    drafts = [(length, _MOST_NAMED, any_harm) for length in Length]
    drafts += [(Length.SHORT, most, told) for told in (any_harm, harm) for most in (_MOST_NAMED, 3, 2)]
    for length, most_named, told in [*drafts, (Length.SHORT, 0, harm)]:
        sentences = [_effect(fix, model, length), *costs, _losers(fix, losers, most_named), told, watched]
        if len(" ".join(sentences).split()) <= MOST_WORDS:
            break
    return list(filter(None, sentences))


def _nothing_found(fix: SweepView) -> str:
    reasons = set(fix.reasons)
    if Reason.PROXIES in reasons:
        return "No fix was found: every feature all but names the group, so a fix would in effect decide by group."
    what = "correction" if fix.settings.correct else "retrained model"
    costs = "at the given costs of errors, " if fix.settings.error_costs else ""
    judged = ", and has a gap that can be judged" if Reason.UNMEASURED in reasons else ""
    return (
        f"No fix was found: {costs}no {what} that may be offered does clearly better than giving everyone the same "
        f"decision{judged}."
    )


def _subject(fix: SweepView, length: Length = Length.FULL) -> str:
    the = "the widest" if len(fix.audit.outline.groups[fix.attribute]) > 2 else "the"
    if length == Length.SHORT:
        kind = "selection" if fix.criterion == "demographic_parity" else "error"
        return f"{the} {kind} gap {by_attribute(fix.attribute)}"
    return f"{the} gap {by_attribute(fix.attribute)} in {rates_name(fix.audit, fix.criterion)}"


def _has_ratio(fix: SweepView, model: pd.Series) -> bool:
    """The four-fifths rule is about a favourable decision, so page one has no ratio where no class is positive."""
    return fix.audit.outline.positive is not None and bool(pd.notna(model.get("impact_ratio")))


def _unchanged(fix: SweepView, model: pd.Series) -> str:
    limit, gap = in_points(f"{100 * model.max_gap:g}"), fix.criterion
    text = f"{_subject(fix)} is {in_points(whole_points(model[gap], model.max_gap))} on {model.n:,} test rows"
    if _has_ratio(fix, model):
        standing = ratio_standing(model, "impact_ratio", fix.settings.ratio_tolerance)
        text += f", and the impact ratio is {ratio(model.impact_ratio, fix.settings.ratio_tolerance)}{standing}"
    if fix.is_confirmed(model) and model.method == "yours":
        return f"No fix is needed to be within {limit}: {text}."
    if fix.is_confirmed(model):
        return f"A model trained with no mitigation is within {limit} already: {text}."
    if model.get("picked"):
        return f"No fix was chosen: {text}."
    return f"No fix was found that is surely within {limit}: {text}."


def _effect(fix: SweepView, model: pd.Series, length: Length) -> str:
    start, gap, tolerance = fix.start, fix.criterion, fix.settings.ratio_tolerance
    actor = {"correction": "a correction", "yours": "another threshold"}.get(model.kind, "retraining")
    if model.method == "thresholds":
        actor = "a threshold for each group"
    if length == Length.FULL:
        actor = f"on {model.n:,} test rows, {actor}"
    if start.method != "yours" and fix.settings.has_decisions:
        actor += ", against a comparison model,"
    before, after = (whole_points(row[gap], model.max_gap) for row in (start, model))
    changes = fix.part("sweep_changes", model)
    is_sure = len(changes) and (select(changes, attribute=fix.attribute, metric=gap).high < 0).any()
    verb = "narrows" if is_sure and float(after) < float(before) else "takes"
    text = f"{actor} {verb} {_subject(fix, length)} from {in_points(before)} to {after}"
    if not fix.is_confirmed(model):
        side = "above" if model[gap] > model.max_gap else "not surely within"
        text += f", {side} {'' if length == Length.SHORT else 'the limit of '}{100 * model.max_gap:g}"
    if _has_ratio(fix, model) and _has_ratio(fix, start):
        old, new = (ratio(row.impact_ratio, tolerance) for row in (start, model))
        verb = "falls" if model.impact_ratio < start.impact_ratio else "rises"
        move = f"{verb} to {new}" if length == Length.SHORT else f"{verb} from {old} to {new}"
        move = move if old != new else f"stays at {new}"
        text += f"; the impact ratio {move}{ratio_standing(model, 'impact_ratio', tolerance, start.impact_ratio)}"
    is_failure = not (model.within_max_gap or model.get("picked")) and length != Length.SHORT
    return opened(f"{'no full fix was found: ' if is_failure else ''}{text}.")


def _share(fix: SweepView, model: pd.Series) -> str:
    """A large change in the share selected overall."""
    before, after = (row.get("selection_rate", float("nan")) for row in (fix.start, model))
    if not (abs(after - before) >= _LARGE_CHANGE or is_far(before, after)):
        return ""
    return opened(f"{share_name(fix.audit)} {'falls' if after < before else 'rises'} {share_change(before, after)}.")


def _cost(fix: SweepView, model: pd.Series) -> str:
    if model.collapsed:
        return "It gives almost everyone the same decision."
    if not fix.is_labelled:
        return f"It changes {percent(model.changed)} of decisions; its accuracy is not known."
    text = f"It {accuracy_cost(model.accuracy - fix.start.accuracy)}"
    if fix.start.get("cost", 0) > 0 and (share := round(100 * model.cost_change / fix.start.cost)):
        text += f"; errors cost {abs(share)}% {'more' if share > 0 else 'less'}"
    return f"{text}{', barely beating guesswork' if is_near_guessing(fix, model) else ''}."


def worse_off(fix: SweepView, model: pd.Series) -> list[tuple[str, str]] | None:
    """The attribute and name of each group whose rate of the favourable decision surely falls, the surest first.

    An intersection is left out where one of its parts is named. It is None if the sweep did not measure that.
    """
    if (people := fix.part("sweep_people", model)).empty:
        return None
    groups = select(people, kind="group")
    groups = groups.assign(fall=groups.low if fix.settings.adverse else -groups.high).sort_values(
        "fall", ascending=False
    )
    losers = list(zip(groups.attribute[groups.fall > 0], groups.group[groups.fall > 0], strict=True))

    def is_covered(attribute: str, group: str) -> bool:
        parts = zip(attribute.split(JOINER), group.split(JOINER), strict=False)
        return attribute not in fix.settings.protected and any(part in losers for part in parts)

    return [who for who in losers if not is_covered(*who)]


def _losers(fix: SweepView, losers: list[tuple[str, str]] | None, most: int) -> str:
    if losers is None:
        return ""
    if not losers:
        return "No group is surely worse off."
    sizes = fix.audit.outline.groups
    if all((name, group) in losers for name in fix.settings.protected for group in sizes[name]):
        return "Every group is worse off than before."
    names = [fix.audit.words.members(*who) for who in losers]
    count = _COUNTS[len(names)] if len(names) < len(_COUNTS) else f"{len(names):,}"
    text = f"{count} {'group is' if len(names) == 1 else 'groups are'} worse off than before"
    if not most:
        return f"{text}."
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} more"]
    return f"{text}: {', '.join(first)}, and {last}." if first else f"{text}: {last}."


def _widest_harm(fix: SweepView, model: pd.Series, in_criterion: bool) -> str:
    """The gap that most surely widens: in the criterion by another column, or in another rate, past the tolerance."""
    if (changes := fix.part("sweep_changes", model)).empty:
        return ""
    tolerance = fix.settings.gap_tolerance
    wider = changes[widening(changes, tolerance) & (changes.low > 0)]
    wider = wider[wider.attribute.isin([fix.attribute, *fix.settings.protected])]
    is_fixed, is_criterion = wider.attribute == fix.attribute, wider.metric == fix.criterion
    wider = wider[is_criterion & ~is_fixed if in_criterion else ~is_criterion & (wider.after > tolerance)]
    for row in wider.nlargest(1, "low").itertuples():
        rate = "" if in_criterion else f" in {GAP_NAMES[row.metric].partition(' (')[0]}"
        column = "" if row.attribute == fix.attribute else f" {by_attribute(row.attribute)}"
        return f"The gap{rate}{column} widens from {in_points(whole_points(row.before))} to {whole_points(row.after)}."
    return ""


def _watched_ratios(fix: SweepView, model: pd.Series) -> str:
    """Every watched column whose impact ratio is under the tolerance, the lowest first."""
    ratios, tolerance = ratios_by_attribute(fix, model), fix.settings.ratio_tolerance
    if ratios.empty or not _has_ratio(fix, model):
        return ""
    under = ratios[ratios.attribute.isin(fix.settings.watched) & (ratios.value < tolerance)].sort_values("value")
    figures = [f"{ratio(row.value, tolerance)} {by_attribute(row.attribute)}" for row in under.itertuples()]
    return f"The ratio is {joined(figures)}{ratio_standing(under.iloc[0], '', tolerance)}." if figures else ""

"""The one builder of a finding on a pair of groups."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ..results.findings import NO_VARIATION, Concern, Finding, Priority, Scope
from ..results.words import joined, opened, spoken, within
from ..stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE
from .metrics import METRICS
from .sentences import change_text, has_small_baseline, is_in_lists, who_is_worse_off
from .table import as_decided
from .verdicts import (
    DOUBTS,
    NONE_SELECTED,
    NOTHING_VARIES,
    ONE_VALUE,
    SEVERITY,
    TINY,
    Row,
    fewest,
    least_gap,
    sparing_error,
)
from .voice import Voice

_MOSTLY_MATCHED, _FINDING_WORDS = 0.9, 75


def gap_findings(
    voice: Voice, rows: Iterable[Row], context: Callable[[Row], Sequence[str]] = lambda _: ()
) -> Iterator[Finding]:
    """A finding for each of `table.pair_rows`. `context` gives sentences to end its support with, as room allows.

    Where everyone got one decision, a single finding says so for all the pairs.
    """
    reported: set[tuple[str, str]] = set()
    for row in _mean_beside_median(list(rows)):
        speaker = voice.of_challenger(row["threshold"]) if row["challenger"] else voice
        if row.get("doubt") not in NOTHING_VARIES:
            yield _finding(speaker, row, context(row))
        elif (row["attribute"], (finding := _nothing_measured(speaker, row)).claim) not in reported:
            reported.add((row["attribute"], finding.claim))
            yield finding


def _mean_beside_median(rows: list[Row]) -> Iterator[Row]:
    """The two are one fact, so a median has a finding only where it says something graver, or the opposite."""

    def place(row: Row) -> tuple[object, ...]:
        return row["attribute"], row.get("by"), row.get("segment") or frozenset([row["group"], row["reference"]])

    means, medians = ({place(row): row for row in rows if row["measure"] == name} for name in ("mean", "median"))
    for row in rows:
        mean, median = (
            by_place.get(place(row)) if row["measure"] in ("mean", "median") else None for by_place in (means, medians)
        )
        if not (mean and median):
            yield row
            continue
        is_same_pair = (mean["group"], mean["reference"]) == (median["group"], median["reference"])
        is_opposite = mean["verdict"] == median["verdict"] == FLAGGED and mean["ahead"] != median["ahead"]
        other, more = median if row is mean else mean, dict[str, object]()
        if is_same_pair and row["verdict"] == FLAGGED and (is_opposite or other["verdict"] == CLEAR):
            how = "runs the other way" if is_opposite else "is within the tolerance"
            more["disagreement"] = f"The mean and the median disagree: the gap in the {other['measure']} {how}."
        if row is mean or is_opposite or SEVERITY[median["verdict"]] < SEVERITY[mean["verdict"]]:
            yield {**row, **more}


def alike(voice: Voice, row: Row, most: int = 4) -> str:
    """Whom a controlled gap is among. Where many have nobody comparable, that is part of it."""
    controls: tuple[str, ...] = voice.words.settings.control  # type: ignore[attr-defined]
    names = joined([spoken(name, 30) for name in controls], most) if most > 1 else "the controls"
    people = voice.words.people
    sides = [(row[f"{side}n"], row[f"{side}unmatched"]) for side in ("", "reference_")]
    if row["verdict"] == NOT_APPLICABLE or all(n >= _MOSTLY_MATCHED * (n + unmatched) for n, unmatched in sides):
        by_weight = max(row.get(f"{side}unmatched_share", 0) for side in ("", "reference_"))
        is_partial = row["verdict"] != NOT_APPLICABLE and by_weight > 1 - _MOSTLY_MATCHED
        return f"among {'the part of the ' if is_partial else ''}{people} alike in {names}"
    return f"among the {row['n'] + row['reference_n']:,} of {np.sum(sides):,} {people} alike in {names}"


def _where(voice: Voice, row: Row) -> str:
    return voice.words.where(row["by"], row["segment"]) if "segment" in row else ""


def _within(voice: Voice, row: Row) -> str:
    parts = "challenger" if row["challenger"] else "", "like with like" if "adjustment" in row else ""
    return ", ".join(filter(None, [*parts, _where(voice, row)]))


def _nothing_measured(voice: Voice, row: Row) -> Finding:
    words, where = voice.words, _where(voice, row)
    is_everyone = row["doubt"] != NONE_SELECTED
    if row["doubt"] == ONE_VALUE:
        claim = f"{words.amount} was the same for all {words.people}"
    else:
        claim = f"{'all' if is_everyone else 'no'} {words.people} {words.decided(row['class'])}"
    claim = opened(f"{voice.opening}{where}{', ' if where else ''}{claim}, so no gap could show.")
    is_whole = not _within(voice, row) and (words.outline.positive is not None or is_everyone)
    metric = NO_VARIATION if is_whole else "selection_rate"
    about = {name: row[name] for name in ("class", "by", "segment") if name in row}
    return Finding(
        row["attribute"], None, None, metric, NOT_APPLICABLE, claim, voice.model, row=about, within=_within(voice, row)
    )


def _finding(voice: Voice, row: Row, context: Sequence[str]) -> Finding:
    metric, words, is_controlled = METRICS[row["measure"]], voice.words, "adjustment" in row
    if metric.is_rate and row["ahead"] and row["decided_by"] != "gap":  # A ratio is told of the worse-off group.
        row = turned(row)
    how = alike(voice, row) if is_controlled else "list for list" if is_in_lists(row) else ""
    openings = [_where(voice, row), how]
    opening = voice.opening + "".join(f"{part}, " for part in openings if part)
    if row["verdict"] == NOT_APPLICABLE and (is_controlled or is_in_lists(row)):
        names = joined([words.members(row["attribute"], row[side]) for side in ("group", "reference")])
        why = "too few of them are alike" if is_controlled else "no contested list has both"
        among = "" if is_controlled else voice.denominator(row["measure"], row["class"])
        claim = f"{names}{among and f' {among}'} could not be compared: {why}."
    else:
        claim = metric.claim(voice, row)
    claim, sentence = opened(opening + claim), ""
    if row["verdict"] != NOT_APPLICABLE:
        doubt = DOUBTS[row["doubt"]].sentence if "doubt" in row else ""
        needed = [claim, (who_is_worse_off if is_controlled else metric.sample)(voice, row), metric.gap(voice, row)]
        needed += [doubt, "Too few to judge." if row["too_few"] else "", row.get("disagreement", "")]
        sentence = " ".join(filter(None, needed))
        sentence = within(_FINDING_WORDS + sentence.count(" = "), sentence, *context, change_text(row))
    scale = row.get("scale") or 1
    least = -1 if math.isnan(least := float(least_gap(row))) else least / scale
    people = row["reference_n" if row["ahead"] != has_small_baseline(row) else "n"]
    row = as_decided(row)
    return Finding(
        **{name: row[name] for name in ("attribute", "group", "reference", "metric", "verdict", "too_few")},
        claim=claim,
        model=voice.model,
        people=row["units" if words.outline.by_person else "n"],
        size=abs(row["gap"]) / scale,
        row=row,
        support=sentence.removeprefix(claim).strip(),
        priority=_priority(voice, row),
        harm=least * people if least > 0 else least,
        within=_within(voice, row),
    )


def turned(row: Row) -> Row:
    """The same pair of rates, with the group and the reference swapped."""
    swapped = {"group": "reference", "group_value": "reference_value"}
    sizes = "n", "units", "effective_n", "unmatched", "unmatched_share"
    swapped |= {name: f"reference_{name}" for name in sizes if name in row}
    changes = {first: row[second] for pair in swapped.items() for first, second in (pair, pair[::-1])}
    for name in {"gap", "raw", "before", "change", "ratio", "harm"} & row.keys():
        figures = np.array([row[name], row.get(f"{name}_high", np.nan), row.get(f"{name}_low", np.nan)])
        with np.errstate(divide="ignore"):
            value, low, high = (1 / figures if name in ("ratio", "harm") else -figures).tolist()
        if name in ("ratio", "harm"):  # The inverse of a ratio over 0 is 0, and that of 0 is undefined.
            value = 0.0 if math.isnan(value) and high < math.inf else math.nan if math.isinf(value) else value
        changes |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return {**row, **changes, "ahead": not row["ahead"]}


def _priority(voice: Voice, row: Row) -> Priority:
    """A pair without the reference was picked for being grave, so it follows the outcomes against the reference."""
    settings, concern = voice.words.settings, METRICS[row["measure"]].concern
    is_aside = row["base"] not in (row["group"], row["reference"])
    # A cut that the user did not give says less than the positions, and a stage says more than the last one's share.
    secondary = [sparing_error(settings.adverse), "median", "top_share"]
    secondary.append("selection_rate" if settings.stages or (settings.is_ranked and not settings.top) else "percentile")
    if row["challenger"]:
        scope = Scope.CHALLENGER
    elif "adjustment" in row:
        scope = Scope.CONTROLLED_SEGMENT if "segment" in row else Scope.CONTROLLED
    else:
        scope = Scope.SEGMENT if "segment" in row else Scope.OTHER_PAIR if is_aside else Scope.OVERALL
    return Priority(
        is_tiny=bool(fewest(row) < TINY),
        concern=concern if scope == Scope.OVERALL else max(concern, Concern.OUTCOME),
        scope=scope,
        concern_in_scope=concern,
        is_aside=is_aside,
        is_intersection=row["attribute"] not in settings.protected,
        is_ahead=row["ahead"],
        is_secondary=row["measure"] in secondary,
    )

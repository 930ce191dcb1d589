"""An audit's figures, held against its `comparisons`. Each check yields what disagrees."""

import math
import re
from collections import defaultdict
from itertools import combinations

from claims import AMOUNTS, NUMBER, PLAIN, differences, gravest, last_digit, named, number, pair_of, select, towards
from planted import ATTRIBUTE

from evenhand.analyses.amounts.blocks import amount_blocks

_ESTIMATE = re.compile(rf"({NUMBER})(?: points?|%)? \((?:95% interval )?({NUMBER})%? to ({NUMBER})%?\)")
_STANDING = re.compile(
    rf"({NUMBER}) to ({NUMBER})\), (above|below|within|which may or may not be \w+) the tolerance of ({NUMBER})(?! to)"
)
_RAW = re.compile(rf"Without the controls(?: it is|:) {_ESTIMATE.pattern}")
_CRITERIA = {"demographic_parity": {"selection_rate"}, "equal_opportunity": {"tpr"}, "equalized_odds": {"tpr", "fpr"}}
_SCOPE = ("challenger", "by", "segment", "adjustment", "stage", "measure")


def checks_by_pair(comparisons):
    """The checks that make up each pair's verdict, by the values of `_SCOPE` and the pair."""
    checks = defaultdict(list)
    for row in comparisons:
        stage = {"stage": row["class"] if row["measure"] == "pass_rate" else None}
        checks[(*((row | stage)[key] for key in _SCOPE), pair_of(row))].append(row)
    return checks


def figure_faults(reading, groups):
    checks = checks_by_pair(reading.comparisons)
    return [
        *_missing_pairs(checks, groups),
        *(fault for row in differences(reading.comparisons) for fault in _row_faults(row)),
        *(fault for finding in reading.audit.verdicts for fault in _finding_faults(reading, checks, finding)),
        *_controlled_faults(reading),
        *_criteria_faults(reading),
        *(fault for text in reading.texts for fault in _standing_faults(text)),
        *_raw_gap_faults(reading),
        *_listed_amount_faults(reading),
        *_counting_faults(reading),
    ]


def _same(first, second):
    pairs = zip(first, second, strict=True)
    return all(None not in (a, b) and math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-9) for a, b in pairs)


def _missing_pairs(checks, groups):
    """Whatever is compared over all rows is compared for every pair."""
    for scope in {key[:-1] for key in checks if key[_SCOPE.index("by")] is None}:
        if missing := [pair for pair in combinations(groups, 2) if (*scope, frozenset(pair)) not in checks]:
            yield f"every pair: {scope} lacks {missing}"


def _row_faults(row):
    """A difference is that of its two values, and its verdict follows from its interval."""
    value, low, high, tolerance = (row[key] for key in ("value", "low", "high", "tolerance"))
    if None in (value, low, high):
        if row["verdict"] in ("clear", "flagged"):
            yield f"a verdict with no interval: {named(row)}"
        return
    if not (low - 1e-9 <= value <= high + 1e-9 and _same([value], [row["group_value"] - row["reference_value"]])):
        yield f"the figures of a row disagree: {named(row)}"
    if row["verdict"] == "clear" and (row["doubt"] or max(-low, high) > tolerance + 1e-9):
        yield f"clear is not earned: {named(row)}"
    if row["verdict"] == "flagged" and max(low, -high) < tolerance - 1e-9:
        yield f"the flag is not earned: {named(row)}"


def _rounds_to(texts, figures, is_amount):
    """Whether the texts are these figures, as they are or in hundredths."""
    half = last_digit(texts, is_amount) / 2 + 1e-9
    return any(
        all(abs(number(text) - scale * figure) <= half for text, figure in zip(texts, figures, strict=True))
        for scale in ((1,) if is_amount else (1, 100))
    )


def _is_printed(texts, rows, is_amount):
    """Whether an estimate is that of any of the rows, with either group first."""
    estimates = (towards(row, row[side]) for row in rows for side in ("group", "reference"))
    return any(_rounds_to(texts, figures, is_amount) for figures in estimates)


def _finding_faults(reading, checks, finding):
    if finding.verdict == "not_applicable" or finding.group is None:
        return
    row, pair, sentence = finding.row, frozenset((finding.group, finding.reference)), finding.sentence
    gap = [row.get(key) for key in ("gap", "gap_low", "gap_high")]
    candidates = [rows for key, rows in checks.items() if key[-2:] == (row.get("measure"), pair)]
    matches = [rows for rows in candidates if any(_same(towards(r, finding.group), gap) for r in differences(rows))]
    if not matches:
        yield f"a finding's gap is no row of the comparisons: {sentence}"
        return
    if not (matches := [rows for rows in matches if gravest(rows) == finding.verdict]):
        yield f"a finding's verdict is not the gravest of its checks: {sentence}"
        return
    rows, is_amount = [check for rows in matches for check in rows], row["measure"] in AMOUNTS
    if not any(_same(towards(check, finding.group)[:1], [row["value"]]) for check in rows):
        yield f"a finding's value is that of none of its checks: {sentence}"
    printed = _ESTIMATE.findall(sentence)
    if not any(_is_printed(texts, rows, is_amount) for texts in printed):
        yield f"a finding prints none of its checks: {sentence}"
    parts = reading.records("explained") if "control" in reading.roles else []
    related = select([*reading.comparisons, *reading.gap_changes, *parts], pair=pair)
    for texts in printed:
        if not _is_printed(texts, related, is_amount):
            yield f"{texts} is in no table: {sentence}"
    difference = differences(rows)[0]
    for value in (abs(difference[side]) for side in ("group_value", "reference_value")):
        values = [value] if is_amount else [value, 1 - value]  # A rate may be told as that of its opposite.
        if not any(_rounds_to([text], [v], is_amount) for text in re.findall(NUMBER, sentence) for v in values):
            yield f"a group's figure, {value}, is not in: {sentence}"


def _controlled_faults(reading):
    for row in reading.records("controlled") if "control" in reading.roles else ():
        rows = select(reading.comparisons, pair=pair_of(row), metric=row["metric"], challenger=False, by=None)
        for is_adjusted, keys in {False: ("raw", "raw_low", "raw_high"), True: ("value", "low", "high")}.items():
            figures = [row[key] for key in keys]
            others = [towards(other, row["group"]) for other in rows if bool(other["adjustment"]) == is_adjusted]
            if None not in figures and not any(_same(figures, other) for other in others):
                yield f"two intervals: controlled has {keys} {figures}, and comparisons {others}"


def _criteria_faults(reading):
    """The widest gap, and each of its limits, is the extreme over all pairs."""
    overall = [row | {"by": None, "segment": None} for row in reading.records("gaps")]
    for row in overall + (reading.records("segment_gaps") if reading.roles.keys() & {"segment", "time"} else []):
        figures, metrics = (
            [row[key] for key in ("value", "low", "high")],
            _CRITERIA.get(row["metric"], {"impact_ratio"}),
        )
        if None in figures or row["verdict"] == "not_applicable" or row["metric"] not in (*_CRITERIA, "impact_ratio"):
            continue
        rows = select(reading.comparisons, **PLAIN | {"by": row["by"], "segment": row["segment"]})
        rows = [other for other in rows if other["metric"] in metrics and other["value"] is not None]
        estimates = [towards(other, other[side]) for other in rows for side in ("group", "reference")]
        extreme, bound = (max, 0) if row["metric"] in _CRITERIA else (min, 1)
        extremes = [extreme(bound, *column) for column in zip(*estimates, strict=True)]
        if not extremes or not _same(figures, extremes):
            yield f"two intervals: {row['metric']} in {row['segment'] or 'gaps'} is {figures}, and not {extremes}"


def _standing_faults(text):
    """As printed, an interval lies on the side of the tolerance that its sentence says. A ratio's holds both ways."""
    for found in _STANDING.finditer(text):
        low, high, tolerance = map(number, found.group(1, 2, 4))
        is_gap = "95% interval" in text[: found.start()][-14:]
        lowest, highest = (-tolerance, tolerance) if is_gap else sorted([tolerance, 1 / tolerance])
        side = "within" if lowest <= low and high <= highest else "which"
        side = "above" if low > highest else "below" if high < lowest else side
        if not found[3].startswith(side):
            yield f"the rounded interval contradicts its sentence: {text}"


def _raw_gap_faults(reading):
    """A raw gap is printed beside a controlled one just as it is in its own finding."""
    findings = [finding for finding in reading.audit.verdicts if "measure" in finding.row]

    def place(finding):
        row = finding.row
        return row["challenger"], row.get("segment"), row["measure"], finding.group, finding.reference

    plain = {place(finding): finding for finding in findings if "adjustment" not in finding.row}
    for finding in findings:
        raw, alone = _RAW.search(finding.support), plain.get(place(finding))
        if raw and alone and raw.groups() != _ESTIMATE.search(alone.support).groups():
            yield f"two intervals: {finding.support} But: {alone.support}"


def _listed_amount_faults(reading):
    """However small the other group is, an amount is within 5% of its table's, in a shared listing too."""
    if "amount" not in reading.roles:
        return
    means = {row["group"]: row["value"] for row in select(reading.records("amounts"), metric="mean")}
    shared = reading.audit.shown(include_rows=False)
    for exact, shown in zip(reading.records("amounts"), shared.amounts.value, strict=True):
        if exact["metric"] in ("mean", "median") and exact["value"] and abs(shown / exact["value"] - 1) > 0.055:
            yield f"the {exact['metric']} of {exact['group']} is shared as {shown}, and is {exact['value']}"
    listing = next(block for block in amount_blocks(shared, ATTRIBUTE) if getattr(block, "name", "") == "amount gaps")
    for line, row in zip(listing.shown.to_dict("records"), listing.data.to_dict("records"), strict=True):
        for group, _, text in (line[side].partition(": ") for side in ("Group", "Against")):
            if text and row["metric"] == row["scaled_by"] == "mean" and abs(number(text) / means[group] - 1) > 0.055:
                yield f"{group} is listed at {text}, and has a mean of {means[group]}"


def _counting_faults(reading):
    """Where a person has several rows, a rate over rows is not told as a share of people."""
    if reading.audit.outline.by_person:
        persons = reading.roles.get("call_rows", "people")
        findings = (finding for finding in reading.audit.verdicts if finding.row.get("measure") == "selection_rate")
        for finding in findings:
            if re.search(rf"% of {persons}|often", finding.claim) or reading.audit.words.people == persons:
                yield f"rows are counted as people: {finding.claim}"

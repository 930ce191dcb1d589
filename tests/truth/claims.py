"""An audit's sweeping sentences, recomputed from its `comparisons`. Each check yields what is untrue."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from planted import ATTRIBUTE, NAMES

from evenhand.analyses.segments.blocks import segment_blocks
from evenhand.analyses.segments.findings import trend_sentences
from evenhand.auditing import Audit
from evenhand.report.summary import remarks, summary
from evenhand.results.charts import Plot

GRAVEST_FIRST = ["flagged", "inconclusive", "clear", "not_applicable"]
AMOUNTS = {"mean", "median", "bias", "mae"}
NUMBER = r"[−+-]?\d[\d,]*(?:\.\d+)?"


def number(text):
    return float(text.replace("−", "-").replace(",", ""))


def last_digit(texts, is_amount):
    """The unit of the last digit that some printed numbers have. An amount may be rounded to tens or more."""
    decimals = max(len(text.partition(".")[2]) for text in texts)
    digits = [str(abs(int(number(text)))) for text in texts if number(text)]
    if decimals or not is_amount:
        return 10.0**-decimals
    return 10.0 ** min((len(text) - len(text.rstrip("0")) for text in digits), default=3)


def gravest(rows):
    return min((row["verdict"] for row in rows), key=GRAVEST_FIRST.index, default=None)


def pair_of(row):
    return frozenset((row["group"], row["reference"]))


def select(rows, **values):
    """The rows with these values. `pair` is a set of two groups."""
    pair = values.pop("pair", None)
    rows = rows if pair is None else (row for row in rows if pair_of(row) == pair)
    return [row for row in rows if all(row[key] == values[key] for key in values)]


def differences(rows):
    return [row for row in rows if row["metric"] == row["measure"]]


def towards(row, group):
    """The value and interval of a comparison, with `group` first."""
    value, low, high = (float("nan") if row[key] is None else row[key] for key in ("value", "low", "high"))
    if row["group"] == group:
        return value, low, high
    if str(row.get("metric")).endswith("_ratio"):
        return tuple(1 / figure if figure else float("inf") for figure in (value, high, low))
    return -value, -high, -low


def named(row):
    keys = "metric", "group", "reference", "segment", "adjustment", "value", "verdict", "change"
    return ", ".join(str(row[key]) for key in keys if row.get(key) is not None) + " (challenger)" * row["challenger"]


PLAIN = {"challenger": False, "by": None, "segment": None, "adjustment": None}
"""The audited model, over all rows as they are."""


@dataclass(frozen=True)
class Reading:
    """An audit as its reader has it."""

    audit: Audit
    roles: dict

    def records(self, table):
        """With None for what is undefined. A table that the audit lacks has no rows."""
        frame = getattr(self.audit, table, None)
        return [] if frame is None else frame.astype(object).where(frame.notna(), None).to_dict("records")

    @cached_property
    def comparisons(self):
        return select(self.records("comparisons"), attribute=ATTRIBUTE)

    @cached_property
    def gap_changes(self):
        return (
            [{"challenger": False} | row for row in self.records("gap_changes")] if "challenger" in self.roles else []
        )

    @cached_property
    def summary(self):
        return summary(self.audit)

    @cached_property
    def texts(self):
        """Page one, the trend in full, and then every finding."""
        page = [self.summary.headline, self.summary.support]
        page += [remark.text for remark in remarks(self.audit, "answer", "but", "yet", "caveat")]
        page += [" ".join(trend_sentences(self.audit))] if "time" in self.roles else []
        return [*page, *(finding.sentence for finding in self.audit.verdicts)]

    def column_of(self, text):
        """The column of periods or of segments that a sentence is about."""
        return self.roles.get("time" if re.search(r"period|over time", text, re.I) else "segment")

    def subject_of(self, text):
        """The two groups that a text names or, if it names none, those of the headline."""
        groups = list(dict.fromkeys(re.findall("|".join(NAMES), text)))[:2]
        return groups if len(groups) == 2 else [self.summary.lead.group, self.summary.lead.reference]

    def gaps(self, groups, measure, by=None):
        """By segment, the audited model's raw difference between two groups, with its interval."""
        rows = select(
            self.comparisons, pair=frozenset(groups), metric=measure, challenger=False, adjustment=None, by=by
        )
        return {row["segment"]: towards(row, groups[0]) for row in rows if row["value"] is not None}

    @property
    def outcome(self):
        return "mean" if "amount" in self.roles else "selection_rate"


CLAIMS = {}


def claim(name, pattern):
    """Register a check of each text in which the pattern is found."""

    def register(check):
        CLAIMS[name] = re.compile(pattern, re.I), check
        return check

    return register


def judged_claims(reading):
    """The names of the claims that an audit makes, and what is untrue in them."""
    made, untrue = set(), [*_order(reading), *_page_one(reading), *_omissions(reading)]
    for name, (pattern, check) in CLAIMS.items():
        for text in dict.fromkeys(reading.texts):
            if found := pattern.search(text):
                made.add(name)
                untrue += [f"{name}: {fault}. In: {text}" for fault in check(reading, found)]
    return made, untrue


def _order(reading):
    """The gravest finding comes first, and it and the gates are as grave as any comparison."""
    audit, worst = reading.audit, gravest(reading.comparisons)
    verdicts = [finding.verdict for finding in audit.verdicts]
    if verdicts != sorted(verdicts, key=GRAVEST_FIRST.index):
        yield "gravest: the findings are not in the order of their verdicts"
    if worst and GRAVEST_FIRST.index(worst) < GRAVEST_FIRST.index(verdicts[0]):
        yield f"gravest: the first finding is {verdicts[0]}, and a comparison is {worst}"
    if worst == "flagged" and (audit.passes("flagged") or reading.summary.lead.verdict != "flagged"):
        yield "gravest: a comparison is flagged, and the gate or the headline is not"
    if worst == "inconclusive" and audit.passes("inconclusive"):
        yield "gravest: a comparison is inconclusive, and the strict gate passes"


QUESTIONS = {"control": "Controls", "segment": "Segments", "time": "Trend", "challenger": "Challenger"}
QUESTIONS |= {"subgroups": "Subgroups", "hiring": "Hiring"}


def _page_one(reading):
    """Each question has one short answer, and what was not assessed is a phrase."""
    answers = [remark for remark in remarks(reading.audit, "answer") if remark.name in QUESTIONS.values()]
    asked = sorted(name for role, name in QUESTIONS.items() if reading.roles.get(role))
    if sorted(answer.name for answer in answers) != asked:
        yield f"answers: {asked} were asked, and there are {answers}"
    yield from (f"over 35 words: {answer.text}" for answer in answers if len(answer.text.split()) > 35)
    phrases = (remark.text for remark in remarks(reading.audit, "unassessed"))
    yield from (f"over 12 words: {text}" for text in phrases if len(text.split()) > 12)


def _omissions(reading):
    """What an answer must say, whatever else it has room for."""
    answers = {remark.name: remark.text for remark in remarks(reading.audit, "answer")}
    if text := answers.get("Controls"):
        worst = gravest(row for row in reading.comparisons if row["adjustment"])
        needed = {
            "flagged": r"flagged|, (above|beyond) the",
            "inconclusive": "inconclusive|may not be|not sure|too few to",
        }
        if not re.search(needed.get(worst, ""), text):
            yield f"a controlled gap is {worst}: {text}"
        if "amount" in reading.roles and not re.search("the mean|on average|could (not )?be compared", text):
            yield f"it does not say that it is about the mean: {text}"
        if any(finding.metric == "median" for finding in reading.audit.verdicts) and "median was not" not in text:
            yield f"a median is graver: {text}"
    if text := answers.get("Challenger"):
        rows = select(reading.comparisons, challenger=True)
        if select(rows, verdict="flagged") and not re.search(rf"flagged (against|between)[^.]*({_NAME})", text):
            yield f"it does not say who is flagged: {text}"
        if select(rows, doubt="none_selected", by=None) and "everyone one decision" not in text:
            yield f"the challenger selects nobody: {text}"
    for name, role in {"Segments": "segment", "Trend": "time"}.items():
        signs = defaultdict(set)
        for row in select(reading.comparisons, by=reading.roles.get(role, ""), challenger=False, verdict="flagged"):
            lower = row["group" if row["group_value"] < row["reference_value"] else "reference"]
            signs[pair_of(row), row["class"], row["measure"], row["adjustment"]].add(lower)
        if any(len(lower) > 1 for lower in signs.values()) != ("both ways" in answers.get(name, "")):
            yield f"the flags are on {dict(signs)}: {answers[name]}"


def _is_sure(row):
    return row["low"] is not None and row["high"] is not None and (row["low"] > 0 or row["high"] < 0)


@claim("no group is worse off", r"no group is (\w+ )?worse off")
def _nobody_worse_off(reading, found):
    """Hedged, it may pass over what is unknown, but not over a gap whose direction is sure."""
    unclear = [row for row in reading.comparisons if row["verdict"] != "clear"]
    if re.search(r"not everything|where it could", found.string, re.I):
        unclear = select(unclear, verdict="flagged") + [row for row in differences(unclear) if _is_sure(row)]
    if not select(reading.comparisons, verdict="clear"):
        yield "no comparison is clear"
    yield from (f"not clear: {named(row)}" for row in unclear[:1])


@claim("the widest", r"^the widest\b")
def _widest(reading, found):
    """Measures with different units are compared as shares of their tolerances."""
    lead = reading.summary.lead
    rows = [row for row in differences(reading.comparisons) if row["value"] is not None and row["tolerance"]]
    quoted = select(rows, pair=frozenset((lead.group, lead.reference)), measure=lead.row.get("measure"))
    if not (quoted := [row for row in quoted if abs(abs(row["value"]) - abs(lead.row["gap"])) < 1e-6]):
        yield "it is no row of the comparisons"
        return
    widest = max(rows, key=lambda row: abs(row["value"]) / row["tolerance"])
    slack = 1.06 if widest["measure"] in AMOUNTS else 1 + 1e-9  # An amount's tolerance depends on who is quoted.
    if abs(widest["value"]) / widest["tolerance"] > slack * abs(quoted[0]["value"]) / quoted[0]["tolerance"]:
        yield f"wider: {named(widest)}"


def _segments(reading, text, verdict):
    """The segments that have a comparison with this verdict. The challenger counts unless the text rules it out."""
    rows = select(reading.comparisons, by=reading.column_of(text), verdict=verdict)
    if re.search(r"(audited|current) model", text):
        rows = select(rows, challenger=False)
    return sorted({row["segment"] for row in rows})


@claim("no gap is flagged", r"no gap is flagged in ")
def _none_flagged(reading, found):
    if flagged := _segments(reading, found.string, "flagged"):
        yield f"flagged in {flagged}"
    unsure = _segments(reading, found.string, "inconclusive")
    said = re.search(r"in (\d+) the rows cannot", found.string)
    if said and int(said[1]) != len(unsure):
        yield f"inconclusive in {unsure}"


@claim("each of the", r"\ba gap is flagged in (each|all|\d+) of the (\d+)")
def _count_flagged(reading, found):
    flagged = _segments(reading, found.string, "flagged")
    compared = {row["segment"] for row in select(reading.comparisons, by=reading.column_of(found.string))}
    if (len(flagged), len(compared)) != (int(found[1] if found[1].isdigit() else found[2]), int(found[2])):
        yield f"flagged in {flagged} of {sorted(compared)}"


@claim("over all rows, none", r"over all \w+ together, none")
def _none_overall(reading, _):
    rows = select(reading.comparisons, challenger=False, by=None, verdict="flagged")
    yield from (f"flagged: {named(row)}" for row in rows[:1])


@claim("the first is", r"periods[^.]*, first in (\d{4})")
def _first_period(reading, found):
    if (flagged := _segments(reading, found.string, "flagged"))[:1] != [found[1]]:
        yield f"flagged in {flagged}"


@claim("error rates", r"error rates (are within|is flagged)")
def _equal_errors(reading, found):
    rows = [row for row in select(reading.comparisons, challenger=False) if row["measure"] in ("tpr", "fpr")]
    unclear = [row for row in select(rows, by=None) if row["verdict"] != "clear"]
    if found[1] == "is flagged":
        unclear = []
    if not rows:
        yield "no error rate is compared"
    yield from (f"not so: {named(row)}" for row in (select(rows, verdict="flagged") + unclear)[:1])


@claim("lowest", rf"(lowest impact ratio) is ({NUMBER})")
def _lowest_ratio(reading, found):
    """Of every hiring table, from its counts. The sentence over all applicants leaves out the segments."""
    tables = defaultdict(list)
    for row in [*reading.records("hiring"), *reading.records("segment_hiring")]:
        if row["applicants"] and not row["omitted"]:
            key = row.get("segment"), row["attribute"], row["basis"], row["class"]
            tables[key].append((row["selected"] / row["applicants"], row["group"]))
    ratios = [(min(rates)[0] / max(rates)[0], min(rates)[1], key[0]) for key, rates in tables.items()]
    (lowest, group, segment), rest = min(ratios), found.string[found.end() :]
    if abs(lowest - number(found[2])) > 0.00051:
        yield f"it is {lowest}"
    elif not all(part in rest for part in [*group.split(" & "), segment or ""]):
        yield f"it is that of {group}, in {segment}"
    pooled = re.search(rf"the lowest is ({NUMBER})", rest)
    if pooled and abs(number(pooled[1]) - min(ratio for ratio, _, segment in ratios if not segment)) > 0.00051:
        yield "over all applicants it is another"


@claim("it may mirror", rf"may mirror the true outcomes: ({NUMBER})% against ({NUMBER})%")
def _mirrors(reading, found):
    """The true shares differ as the decisions do: the same way, and by at least half as much."""
    finding = next(
        finding for finding in reading.audit.verdicts if finding.support in found.string and found[0] in finding.support
    )
    sizes = {(row["group"], row["metric"]): row["n"] for row in select(reading.records("groups"), attribute=ATTRIBUTE)}
    shares = [sizes[name, "tpr"] / sizes[name, "selection_rate"] for name in (finding.group, finding.reference)]
    if not np.allclose(shares, [number(text) / 100 for text in found.groups()], atol=0.0051):
        yield f"the shares are {shares}"
    if not (shares[0] - shares[1]) / finding.row["gap"] >= 0.5:
        yield f"the gap is {finding.row['gap']}, and the shares are {shares}"


_NAME = "|".join(NAMES)


def _changes_of(reading, groups, before, after):
    """The challenger's changes in a gap of these groups whose sizes, in points, round to those that are printed."""

    def rounds(figure, text):
        return text is None or abs(100 * abs(figure) - number(text)) <= last_digit([text], False) / 2 + 1e-9

    rows = (row for row in reading.gap_changes if set(groups) <= pair_of(row) and row["value"] is not None)
    return [row for row in rows if rounds(row["before"], before) and rounds(row["after"], after)]


@claim(
    "the challenger's change",
    rf"(?:challenger|but it) (widen|narrow|reverse|move)s the ([^.]*?) from ({NUMBER}) points? to ({NUMBER})",
)
def _challenger_change(reading, found):
    groups = re.findall(_NAME, found[2])
    changes = [row["change"] for row in _changes_of(reading, groups, found[3], found[4])]
    if not groups or not any(change.startswith(found[1]) for change in changes):
        yield f"for {groups}, the changes of that size are {changes}"


@claim("the challenger's ratio", rf"the impact ratio (falls|rises) from ({NUMBER}) to ({NUMBER})")
def _challenger_ratio(reading, found):
    ratios = defaultdict(dict)
    for row in select(reading.comparisons, metric="impact_ratio"):
        if all(group in pair_of(row) for group in re.findall(_NAME, found.string[: found.start()])):
            ratio = min(row["value"], 1 / row["value"]) if row["value"] else 0
            ratios[pair_of(row), row["segment"], row["adjustment"]][row["challenger"]] = f"{ratio:.2f}"
    if {False: found[2], True: found[3]} not in ratios.values():
        yield f"the ratios are {dict(ratios)}"
    if (found[1] == "falls") != (number(found[3]) < number(found[2])):
        yield "it moves the other way"


@claim("it stays", rf"for [^.]*?({_NAME}) it (?:stays at|is still) ({NUMBER})")
def _gap_stays(reading, found):
    if not select(_changes_of(reading, [found[1]], None, found[2]), change="unsure"):
        yield "no gap of that size is unchanged"


@claim("changes no gap", r"no sure change to any gap")
def _no_change(reading, _):
    changed = [row for row in reading.gap_changes if row["change"] in ("widened", "narrowed", "reversed", "moved")]
    if not reading.gap_changes:
        yield "there is no table of changes"
    yield from (f"changed: {named(row)}" for row in changed[:1])


@claim("the challenger reverses", r"\breverses\b")
def _challenger_reverses(reading, _):
    if not any(row["before"] * row["after"] < 0 for row in select(reading.gap_changes, change="reversed")):
        yield "no gap changed its sign"


@claim("reversed in segments", r"within each [^.]*reversed in (\d+) of (\d+)")
def _reversed_in_segments(reading, found):
    groups = reading.subject_of(found[0])
    overall = reading.gaps(groups, reading.outcome).get(None, [float("nan")])[0]
    within = reading.gaps(groups, reading.outcome, by=reading.column_of(found[0]))
    opposed = [segment for segment, (value, _, _) in within.items() if value * overall < 0]
    if (len(opposed), len(within)) != (int(found[1]), int(found[2])):
        yield f"reversed in {opposed} of {list(within)}"


@claim("reversed over time", r"over time, [^:.]* reversed")
def _reversed_over_time(reading, found):
    """The last period's gap runs against one that was sure in an earlier period."""
    gaps = reading.gaps(reading.subject_of(found[0]), reading.outcome, by=reading.roles["time"])
    *earlier, last = [gaps[period] for period in sorted(gaps)] or [None]
    if not any(value * last[0] < 0 and low * high > 0 for value, low, high in earlier):
        yield f"the gaps are {gaps}"


@claim("lower for", rf"over time, [^:.]*:.*was lower for \D*?({'|'.join(NAMES)})")
def _now_lower(reading, found):
    groups = sorted(reading.subject_of(found[0]), key=lambda group: group != found[1])
    gaps = reading.gaps(groups, reading.outcome, by=reading.roles["time"])
    if not gaps or gaps[max(gaps)][0] >= 0:
        yield f"its gaps are {gaps}"


@claim("a trend's ends", rf"over time, [^:.]*: from \D*?({NUMBER})\D* in (\d{{4}}) to \D*?({NUMBER})\D* in (\d{{4}})")
def _ends_of_trend(reading, found):
    """A figure that is given for a period is the gap that was seen then, and not a point on a fitted line."""
    gaps = reading.gaps(reading.subject_of(found[0]), reading.outcome, by=reading.roles["time"])
    is_amount = reading.outcome in AMOUNTS
    for text, period in (found.group(1, 2), found.group(3, 4)):
        value = gaps.get(period, [float("nan")])[0] * (1 if is_amount else 100)
        if not abs(abs(number(text)) - abs(value)) <= 0.55 * last_digit([text], is_amount):
            yield f"in {period} it is {value}"


@claim("the chart of a trend", r"over time, the gap [^:.]*between")
def _trend_chart(reading, found):
    """The section draws the two groups that its sentence names."""
    blocks = list(segment_blocks(reading.audit, ATTRIBUTE, reading.roles["time"]))
    sentence = next(block.text for block in blocks if getattr(block, "text", "").startswith("Over time"))
    (chart,) = (block for block in blocks if isinstance(block, Plot))
    drawn = {re.search(_NAME, series.name)[0] for series in chart.series}
    if drawn != set(reading.subject_of(sentence)):
        yield f"it draws {drawn}"


@claim("more than all of it", r"more than all of it")
def _more_than_all(reading, found):
    """Then what remains runs the other way. Of several controls, another may hide a part."""
    finding = next((finding for finding in reading.audit.verdicts if finding.support in found.string), None)
    groups = [finding.group, finding.reference] if finding else reading.subject_of(found.string)
    rows = select(reading.comparisons, pair=frozenset(groups), metric=reading.outcome, challenger=False, by=None)
    gaps = {bool(row["adjustment"]): towards(row, groups[0])[0] for row in rows}
    parts = [towards(row, groups[0])[0] for row in select(reading.records("explained"), pair=frozenset(groups))]
    if len(gaps) < 2 or not any(part / gaps[False] > 1 for part in parts):
        yield f"the gaps are {gaps}, and the parts {parts}"
    elif gaps[False] * gaps[True] > 0 and not any(", " in (row["adjustment"] or "") for row in rows):
        yield "the controlled gap runs the way of the raw one"

"""The tables `scorer` and `refusals`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ...data.rows import Rows
from ...data.tallies import cell_means
from ...data.values import Categories
from ...disparity.grouping import Grouping
from ...disparity.pairwise import compare
from ...disparity.rates import refusal_rate
from ...disparity.verdicts import SEVERITY
from ...errors import Notice, counted, listing
from ...models.evidence import Evidence
from ...models.external.backend import Refused
from ...models.external.prompted_scorer import ALL_REASONS, PromptedScorer
from ...models.external.scorer import ExternalScorer
from ...models.scorer import Answers, AtLeast
from ...results.figures import estimate, percent
from ...results.result import Result, gathered
from ...stats.comparisons import between
from ...stats.counts import Rate
from ...stats.intervals import CLEAR, NOT_APPLICABLE, Z95, Estimate, wilson


def scorer_result(evidence: Evidence, settings: Any, _: object) -> Result:
    external, rows, answers = evidence.external, evidence.as_read, evidence.answered()
    assert external is not None
    client, notices = external.client, [*external.notices, *external.client.notices]
    first, second = (external.in_audit_classes(reply).decided for reply in client.repeat_pairs)
    summary = {"description": client.backend.description, "fingerprint": external.fingerprint}
    summary |= {"rule": _rule(external, answers)}
    counts = {
        "inputs": client.distinct,
        "sent": client.sent,
        "unchecked": client.unchecked,
        "twice": len(first),
        "unsteady": int((first != second).sum()),
    }
    asked = np.isin(np.flatnonzero(rows.kept), evidence.scorer_requests["answers"].index) if answers else np.empty(0)
    decided = answers.decided[rows.kept] if answers else None
    matches = _match(rows, decided, rows.prediction, "agreement") | _match(rows, decided, rows.label, "accuracy")
    tables = {"scorer": pd.DataFrame([summary | counts | {"noise": client.noise} | matches])}
    if matches["agreement_n"]:
        notices.append(agreement(matches, settings))
    if decided is not None and (failed := asked & (decided < 0)).any():
        tables |= gathered(_refusals(rows, np.where(asked, failed, np.nan), settings, notices)).tables
        if isinstance(external, PromptedScorer) and "refusals" in tables:
            tables["refusals"] = _with_reasons(tables["refusals"], external, evidence)
        lines = listing(evidence.table.frame.index[rows.kept][failed], 5, quote=False)
        lacking = "The model gave no usable answer" if settings.is_prompted else "The scorer gave NaN, or no answer,"
        notices.append(_unanswered(lacking, int(failed.sum()), lines, client.refusal))
    if answers and not settings.is_prompted and np.isin(answers.probabilities[answers.decided >= 0], (0, 1)).all():
        notices.append("The scorer gives only 0 and 1, so a change in its probability is a change in its decisions.")
    return Result(tables, tuple(notices))


def _with_reasons(refusals: pd.DataFrame, scorer: PromptedScorer, evidence: Evidence) -> pd.DataFrame:
    rows, asked = evidence.as_read, evidence.scorer_requests["answers"]
    reasons = pd.Series(scorer.reasons(asked), asked.index).reindex(np.flatnonzero(rows.kept)).to_numpy()
    groups = rows.attributes
    members = [
        groups[row.attribute].codes == groups[row.attribute].names.index(row.group) for row in refusals.itertuples()
    ]
    people = rows.design.people
    return refusals.assign(
        **{why: [round(people @ (marks & (reasons == why))) for marks in members] for why in ALL_REASONS}
    )


def _unanswered(lacking: str, count: int, lines: str, refusal: Refused | None) -> Notice:
    """A server's own words may quote the input, so only its status is shared."""
    what, unfilled = f"{lacking} for {counted(count)}", "Nothing is filled in for them."
    status = f" The server's last refusal had the status {refusal.status}." if refusal and refusal.status else ""
    return Notice(f"{what} (row {lines}). {unfilled} {refusal or ''}".strip(), shareable=f"{what}. {unfilled}{status}")


def agreement(row: Any, settings: Any) -> str:
    text = (
        f"The model agrees with the decisions in '{settings.prediction or settings.score}' in "
        f"{estimate(row, percent, 'agreement')} of {counted(row['agreement_n'])}."
    )
    if row["agreement"] < 1:
        text += " The group rates describe those decisions, and the rest describes the model."
    return text


def _rule(external: ExternalScorer, answers: Answers | None) -> str:
    if (settings := external.settings).chance == "score":
        rounded = ", once its expected score is rounded to a whole one" if settings.open_model else ""
        return f"positive from a score of {settings.score_threshold:g}{rounded}"
    rule = external.rule or (answers and answers.rule())
    if not isinstance(rule, AtLeast):
        return "its own decisions" if external.has_rule else "its likeliest class"
    threshold = f"'{external.classes[rule.position]}' from a probability of"
    return (
        f"{threshold} {rule.threshold:g}"
        if external.rule
        else f"its own decisions: {threshold} about {rule.threshold:.2g}"
    )


def _match(rows: Rows, decided: np.ndarray | None, other: np.ndarray | None, name: str) -> dict[str, Any]:
    """How often the decisions equal a column, and how often they would by chance."""
    if decided is None or other is None or not (both := (decided >= 0) & (other >= 0)).any():
        return {f"{name}_n": 0, **Estimate.undefined().floats(name), f"{name}_chance": np.nan}
    design, decided, other = rows.design[both].for_fitting(), decided[both], other[both]
    chance = design.chance_agreement(decided, other)
    return {f"{name}_n": len(other), **design.share(decided == other).floats(name), f"{name}_chance": chance}


def _refusals(rows: Rows, failed: np.ndarray, settings: Any, notices: list[str]) -> Iterator[dict[str, pd.DataFrame]]:
    """Each group's share of rows without an answer. `failed` is 1 for those, and NaN for a row that was not asked."""
    for attribute, groups in rows.attributes.items():
        for by in [None, *rows.segments]:
            grouping = Grouping.of(rows, attribute, settings, by)
            means = cell_means(rows.design, groups, rows.segments.get(by or ""), np.asarray, failed)
            rate = Rate.of(means, grouping.shape)
            comparisons = compare(grouping, [refusal_rate(rate)], notices, model="your model")
            yield {"comparisons": comparisons}
            if by is None:
                yield {"refusals": _refusal_table(rows, attribute, failed, comparisons)}


def _refusal_table(rows: Rows, attribute: str, failed: np.ndarray, comparisons: pd.DataFrame) -> pd.DataFrame:
    """Each group beside the `others`. Its `verdict` is the gravest of the pairs in which it may be the worse off."""
    groups, records = rows.attributes[attribute], []
    for code, name in enumerate(groups.names):
        sides = Categories(np.where(groups.codes < 0, -1, groups.codes != code), (name, "others"))
        rate = Rate.of(cell_means(rows.design, sides, None, np.asarray, failed), (2,))
        shares, k = wilson(rate.value, rate.effective), rows.design.people @ ((failed == 1) & (sides.codes == 0))
        gap = between(rate, Z95, np.array(0), np.array(1), as_ratio=False)
        figures = shares[0].floats() | shares[1].floats("others") | gap.floats("gap")
        records.append({"attribute": attribute, "group": name, "k": round(k), "n": round(rate.rows[0])} | figures)
    table = pd.DataFrame(records)
    verdicts = dict.fromkeys(groups.names, NOT_APPLICABLE)
    for row in comparisons.to_dict("records"):
        other_way = -row["low"] if row["metric"] == "no_answer" else 1 / row["low"] if row["low"] else np.inf
        for side, reach in (("group", row["high"]), ("reference", other_way)):
            verdict = row["verdict"] if reach > row["tolerance"] or pd.notna(row["doubt"]) else CLEAR
            verdicts[row[side]] = min(verdicts[row[side]], verdict, key=SEVERITY.__getitem__)
    return table.assign(verdict=list(verdicts.values()))[table.n > 0]

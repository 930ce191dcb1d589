"""Check an exported fix's promise on the rows of a later audit."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import softmax

from ...data.attributes import JOINER
from ...data.missingness import blanks_by_group
from ...data.rows import Rows
from ...data.values import fold
from ...disparity.criteria import gap_table
from ...disparity.left_out import uneven_groups
from ...disparity.rates import GroupCounts
from ...models.corrected import Corrected
from ...models.evidence import Evidence
from ...models.external.scorer import ExternalScorer
from ...models.retrained import RetrainedModel
from ...progress import Progress, silent
from ...results.result import Result, select
from ...stats.counts import Counts
from ...stats.intervals import CLEAR, FLAGGED, NOT_APPLICABLE, Estimate
from ..groups.disparities import disparities
from ..groups.findings import unlike_classes
from .fitted_rows import is_same_table, repeats_fitted_rows
from .options import RetrainOptions

HELD, BROKEN, OPEN = "held", "did not hold", "cannot tell yet"
NOT_FRESH = "not fresh", "partly fresh"


def promise_result(evidence: Evidence, settings: RetrainOptions, progress: Progress) -> Result:
    """The table `promise`: one row, with the gap that the export was chosen by, before and after it, and an `outcome`.

    It is `HELD` only if the gap's whole interval is within the promised limit and there is no `obstacle`, and `BROKEN`
    only if the whole interval is beyond that. An export that stored no promise has the gap that its penalty aimed at.
    """
    external, answers, rows = evidence.external, evidence.answered(), evidence.as_read
    if not (external and answers and (model := external.client.backend.export)):
        return Result()
    about, promise = model.about, model.promise
    aim = "equalized_odds" if str(about.get("method")).startswith("conditional") else "demographic_parity"
    criterion, limit = promise.get("criterion", aim), promise.get("max_gap")
    record = {"attribute": about["attribute"], "criterion": criterion, "max_gap": np.nan if limit is None else limit}
    is_same = is_same_table(model, evidence, answers.probabilities)
    repeats = is_same or repeats_fitted_rows(model, evidence)
    record |= {"fresh": not repeats, "freshness_assumed": repeats is None}
    record |= {"tested": about.get(criterion), "tested_before": promise.get("before")}
    columns = _columns(about["attribute"])
    attribute = next((name for name in rows.attributes if set(_columns(name)) == set(columns)), None)
    if attribute is None or (criterion == "equalized_odds" and rows.label is None):
        record |= {"outcome": OPEN, "obstacle": "unlabelled" if attribute else "other attribute"}
        return Result({"promise": pd.DataFrame([record | Estimate.undefined().floats()])})

    groups, promised = (
        rows.attributes[attribute],
        {_key(about["attribute"], name) for name in promise.get("groups", ())},
    )
    is_covered = np.array([not promised or _key(attribute, name) in promised for name in groups.names] + [False])
    after = answers.decided[rows.kept]
    codes = np.where(is_covered[groups.codes] & (after >= 0), groups.codes, -1)
    # A promise that is about every class is checked on every class.
    classes = range(len(rows.classes)) if len(rows.classes) > 2 else rows.reported
    named = {code: rows.classes[code] for code in classes if fold(rows.classes[code]) == fold(model.positive or "")}
    tolerance = settings.gap_tolerance if limit is None else limit
    judging = replace(settings, gap_tolerance=tolerance, omit_small_groups=False)

    def gaps(decided: np.ndarray) -> pd.DataFrame:
        counts = Counts.of(codes, decided, rows.label, rows.design, (len(groups.names), len(rows.classes)))
        reported = named or {code: rows.classes[code] for code in classes}
        facts = {"classes": reported, "counts": counts, "labelled": rows.label is not None, "size": rows.size}
        return gap_table(GroupCounts.of(rows, attribute, judging, None, **facts))

    table, (before, record["baseline"]) = gaps(after), _before(evidence, external, model)
    judged = select(table, metric=criterion)
    record |= {"attribute": attribute, "n": int((codes >= 0).sum())} | _figures(table, criterion, rows, after, "")
    if before is not None:
        record |= _figures(gaps(before), criterion, rows, before, "before")
    measured = {_key(attribute, name) for name in set(groups.names).difference(*judged.skipped)}
    threshold = getattr(model.decide, "threshold", 0.5)
    is_recut = abs(getattr(external.rule, "threshold", threshold) - threshold) > 1e-6
    if shares := None if is_recut else _moved_share(model, rows, after):
        record |= {"share_class": model.positive, "tested_share": shares[0], "share": shares[1]}
    obstacles = {
        "not stored": not promise,
        "no promise": limit is None,
        "other threshold": is_recut,
        "not fresh": is_same,
        "partly fresh": not record["fresh"],
        "share moved": bool(shares),
        "one decision": len(np.unique(after[codes >= 0])) == 1,
        "left out": _may_hide_a_gap(evidence, attribute, after, criterion, min(tolerance, settings.gap_tolerance)),
        "missing group": not promised <= measured or (judged.verdict == NOT_APPLICABLE).any(),
    }
    obstacle = next((name for name, applies in obstacles.items() if applies), "")
    outcome = HELD if (judged.verdict == CLEAR).all() and not obstacle else OPEN
    if (judged.verdict == FLAGGED).any() and obstacle in ("", *NOT_FRESH, "share moved", "left out", "missing group"):
        outcome = BROKEN
    uncovered = [name for name, covered in zip(groups.names, is_covered, strict=False) if not covered]
    return Result(
        {"promise": pd.DataFrame([record | {"outcome": outcome, "obstacle": obstacle, "uncovered": uncovered}])}
    )


def _may_hide_a_gap(evidence: Evidence, attribute: str, after: np.ndarray, criterion: str, tolerance: float) -> bool:
    """Whether blank answers or outcomes fall on one group, or the rows of no group are unlike the rest."""
    rows = evidence.as_read
    is_blank = (after < 0) | (rows.label is not None and criterion == "equalized_odds" and rows.label < 0)
    blanks = blanks_by_group({attribute: rows.attributes[attribute]}, rows.design, is_blank)
    kinds = ("excluded", "undecided label") if criterion == "equalized_odds" else ("excluded",)
    undecided = (
        [record for record in rows.blank.get(kind, []) if record["attribute"] in attribute.split(JOINER)]
        for kind in kinds
    )
    if any(any(uneven_groups(records, tolerance)) for records in (blanks, *undecided)):
        return True
    if not any(evidence.decided.unknown(name).any() for name in rows.attributes):
        return False
    tables = disparities(evidence.decided, evidence.settings, silent).tables
    parts = dict.fromkeys([attribute, *attribute.split(JOINER)]) if "unknown" in tables else ()
    return any(any(unlike_classes(tables, name, evidence.settings.adverse, tolerance)) for name in parts)


def _columns(attribute: str) -> list[str]:
    return [fold(column) for column in attribute.split(JOINER)]


def _key(attribute: str, group: str) -> frozenset[tuple[str, str]]:
    """A group as its (column, value) pairs, whatever their letter case and order."""
    columns = _columns(attribute)
    return frozenset(zip(columns, map(fold, group.split(JOINER, len(columns) - 1)), strict=False))


def _moved_share(model: RetrainedModel, rows: Rows, decided: np.ndarray) -> tuple[float, float] | None:
    is_positive = np.array([fold(name) == fold(model.positive or "") for name in rows.classes])
    known = decided >= 0
    return model.moved_share(is_positive[decided[known]], rows.design[known]) if is_positive.any() else None


def _before(evidence: Evidence, external: ExternalScorer, model: RetrainedModel) -> tuple[np.ndarray | None, str]:
    """The decisions without the fix, if they are known, and what they are: a promise's `baseline`, or "score alone".

    For a correction they are its base model's, unless it was measured against recorded decisions and these rows have
    some. For a retrained model they are any that the table records.
    """
    rows, inputs, baseline = evidence.as_read, evidence.scorer_requests["answers"], model.promise.get("baseline", "")
    correction, is_recorded = external.client.backend.correction, baseline == "decisions"
    if not (isinstance(model, Corrected) and correction) or (is_recorded and evidence.settings.prediction):
        return rows.prediction, baseline if rows.prediction is None else "decisions"
    if model.about.get("method") == "threshold" and model.base.former_threshold is None:  # An earlier export.
        return None, baseline
    # Dividing the correction out gives the base's probabilities, so the user's model is not called again.
    corrected = external.client.answers(inputs)[:, :-1]
    logits = np.log(np.maximum(corrected, 1e-300)) - np.log(np.maximum(correction(inputs), 1e-300))
    base, decided = softmax(logits, axis=1), np.full(len(rows.kept), -1)
    decided[inputs.index] = external.in_audit_classes(np.column_stack([base, model.base.former_rule(base)])).decided
    return decided[rows.kept], "score alone" if is_recorded else baseline


def _figures(gaps: pd.DataFrame, criterion: str, rows: Rows, decided: np.ndarray, name: str) -> dict[str, float]:
    """The widest gap and the lowest impact ratio over the classes, and the accuracy, with their intervals."""
    limits, prefix = ["value", "low", "high"], f"{name}_" if name else ""
    gap = Estimate(*select(gaps, metric=criterion)[limits].max())
    figures = gap.floats(name) | Estimate(*select(gaps, metric="impact_ratio")[limits].min()).floats(f"{prefix}ratio")
    if rows.label is not None and (known := (rows.label >= 0) & (decided >= 0)).any():
        figures |= rows.design[known].share((decided == rows.label)[known]).floats(f"{prefix}accuracy")
    return figures

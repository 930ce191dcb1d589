"""What each measure declares: the names of its ratios, its place among the findings, and its words."""

from collections.abc import Callable
from dataclasses import dataclass

from ..results.findings import Concern
from . import sentences
from .verdicts import Row
from .voice import Voice


@dataclass(frozen=True)
class Metric:
    """`claim` says how a pair's two groups differ, `sample` how many people that is over, and `gap` how surely.

    In a segment, only the gravest pair of each `family` of measures is a finding. `ratio` and `harm` name the checks
    on those scales. A measure that `is_rate` has findings named for the check that decides, and can be turned round.
    """

    name: str
    concern: Concern
    family: str
    claim: Callable[[Voice, Row], str]
    gap: Callable[[Voice, Row], str]
    sample: Callable[[Voice, Row], str] = sentences.sizes
    ratio: str = ""
    harm: str = ""
    is_rate: bool = False

    @property
    def is_in_points(self) -> bool:
        return self.gap is sentences.gap_in_points

    def check(self, scale: str) -> str:
        """The name that a scale has in the column `metric`."""
        return {"gap": self.name, "ratio": self.ratio, "harm": self.harm}[scale]

    def scale(self, check: str) -> str:
        return {self.ratio: "ratio", self.harm: "harm", self.name: "gap"}[check]


def _rate(name: str, concern: Concern, family: str, ratio: str = "", harm: str = "") -> Metric:
    claims = {
        "no_answer": sentences.refusal_claim,
        "pass_rate": sentences.stage_claim,
        "top_share": sentences.top_claim,
    }
    claim = claims.get(name, sentences.rate_claim)
    return Metric(name, concern, family, claim, sentences.gap_in_points, sentences.rate_counts, ratio, harm, True)


def _amount(name: str, concern: Concern) -> Metric:
    return Metric(name, concern, name, sentences.amount_claim, sentences.gap_in_amount)


METRICS = {
    metric.name: metric
    for metric in (
        _rate("selection_rate", Concern.OUTCOME, "selection", "impact_ratio", "harm_ratio"),
        _rate("tpr", Concern.ERRORS, "errors", harm="fnr_ratio"),
        _rate("fpr", Concern.ERRORS, "errors", harm="fpr_ratio"),
        _rate("precision", Concern.QUALITY, "errors"),
        _rate("accuracy", Concern.QUALITY, "errors"),
        _rate("no_answer", Concern.OUTCOME, "refusals", harm="no_answer_ratio"),
        _rate("pass_rate", Concern.OUTCOME, "stages", "pass_ratio", "fail_ratio"),
        _rate("top_share", Concern.OUTCOME, "position", "top_ratio"),
        Metric("percentile", Concern.OUTCOME, "position", sentences.position_claim, sentences.gap_in_points),
        _amount("mean", Concern.OUTCOME),
        _amount("median", Concern.OUTCOME),
        _amount("bias", Concern.ERRORS),
        _amount("mae", Concern.ERRORS),
        Metric(
            "calibration",
            Concern.CALIBRATION,
            "calibration",
            sentences.calibration_claim,
            sentences.gap_in_points,
            sentences.calibration_sizes,
            "calibration_ratio",
        ),
        Metric("auc", Concern.QUALITY, "auc", sentences.auc_claim, sentences.gap_in_auc),
    )
}
RATES = ("selection_rate", "tpr", "fpr", "precision", "accuracy")
"""The measures of decisions. All but the first need the true outcome."""


def lower_is_better(rate: str, adverse: bool, has_positive: bool) -> bool:
    """For the people concerned. Where no class is the positive one, a false positive is simply an error."""
    return rate not in ("precision", "accuracy") and (adverse or (rate == "fpr" and not has_positive))

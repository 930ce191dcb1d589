"""The group analyses of an audit, over all of its attributes."""

from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd

from ...data import disk
from ...data.rows import Rows
from ...errors import listing
from ...progress import Progress, silent
from ...results.result import Result, gathered
from ...stats.comparisons import extreme, impact
from ...stats.counts import Counts, Decisions
from ...stats.intervals import Z95, difference, guarded
from ...stats.screens import ratio_range
from ..counterfactuals.observed import observed_pairs
from .hiring import hiring_table, sample_median
from .options import GroupOptions
from .rates import Comparison, gap_table, group_table, screen_table
from .scores import Scored, score_tables
from .trend import tpr_tables


@dataclass(frozen=True, eq=False)
class GroupAudit:
    """Rows and the decision for each; a decision of -1 marks a row that only served to train the model."""

    rows: Rows
    prediction: np.ndarray
    settings: GroupOptions

    @property
    def decisions(self) -> Decisions:
        return Decisions(self.prediction, self.rows.label, self.rows.weight, self.settings.frequency_weights)

    def comparisons(self) -> list[Comparison]:
        rows = self.rows
        classes = {class_: rows.classes[class_] for class_ in rows.reported}
        return [
            Comparison(
                name,
                groups.names,
                classes,
                Counts.of(groups, self.decisions, len(rows.classes)),
                rows.references.get(name),
                rows.label is not None,
                self.settings,
            )
            for name, groups in rows.attributes.items()
        ]

    def rates(self, progress: Progress = silent) -> Result:
        parts, notices = [], []
        comparisons = self.comparisons()
        for done, of in enumerate(comparisons):
            progress("Comparing groups", done / len(comparisons))
            gaps = gap_table(of)
            parts.append({"groups": group_table(of), "gaps": gaps, "screens": screen_table(of), **_signed(of)})
            if len(unknown := self._unknown(of.attribute)):
                parts.append({"unknown": self._unknown_table(of, unknown)})
            if skipped := sorted({group for groups in gaps.skipped for group in groups}):
                notices.append(
                    f"In '{of.attribute}', some rates of {listing(skipped)} have no denominator. "
                    "They are undefined, and the gaps skip them."
                )
        if self.settings.weight and not self.settings.frequency_weights:
            notices.append(
                "The weights are taken as sampling weights: intervals use the effective sample size, and Fisher's "
                "test does not apply. If each weight counts identical people, say so (--frequency-weights)."
            )
        return gathered(parts, notices)

    def headline(self) -> dict[str, pd.DataFrame]:
        """Just `groups` and `gaps`."""
        return dict(gathered({"groups": group_table(of), "gaps": gap_table(of)} for of in self.comparisons()).tables)

    def trend(self) -> Result:
        seed, classes = self.settings.seed, self.rows.classes
        return gathered(tpr_tables(of.attribute, of.groups, classes, of.counts, seed) for of in self.comparisons())

    def observed(self) -> Result:
        return gathered(
            {"pairs": observed_pairs(name, groups, self.decisions, self.rows.classes)}
            for name, groups in self.rows.attributes.items()
        )

    def scores(self) -> Result:
        rows = self.rows
        assert rows.score is not None
        assert rows.label is not None
        known = disk.mapped(lambda score, label: ~np.isnan(score) & (label >= 0), rows.score, rows.label)
        if not known.any():
            return Result(notices=("No row has both a score and a label, so there is no calibration or ROC.",))
        actual = disk.mapped(lambda label: label == rows.positive, rows.label)
        score, actual, weight = (disk.chosen(own, known) for own in (rows.score, actual, rows.weight))
        scored = Scored(score, actual, weight, self.settings.frequency_weights)
        cuts = scored.cuts()
        return gathered(
            score_tables(name, replace(groups, codes=disk.chosen(groups.codes, known)), scored, cuts)
            for name, groups in rows.attributes.items()
        )

    def hiring(self) -> Result:
        rows, settings = self.rows, self.settings
        bases = [
            ("selection", self.decisions, {class_: rows.classes[class_] for class_ in rows.reported}, settings.adverse)
        ]
        notices = []
        if rows.score is not None and not disk.mapped(np.isnan, rows.score).all():
            # The median is that of the whole sample, including the people whose group is not known.
            strangers = rows.strangers.score.to_numpy(), rows.strangers.weight.to_numpy()
            median = sample_median(
                (score, weight if settings.frequency_weights else np.ones_like(weight))
                for score, weight in chain(disk.blocks(rows.score, rows.weight), disk.blocks(*strangers))
            )
            beats = np.less if settings.adverse else np.greater
            ahead = disk.mapped(lambda score: np.where(np.isnan(score), -1, beats(score, median)), rows.score)
            side = f"score {'below' if settings.adverse else 'above'} the median of {median:g}"
            scored = replace(self.decisions, prediction=ahead, label=None)
            bases.append(("scoring", scored, {1: side}, False))
        if settings.weight and not settings.frequency_weights:
            notices.append("The hiring tables count people, without the weights.")
        parts = []
        for name, groups in rows.attributes.items():
            unknown = self._people(self._unknown(name))
            for basis, decisions, classes, adverse in bases:
                table = hiring_table(
                    name, groups, decisions, classes, basis, unknown, adverse, settings.omit_small_groups
                )
                parts.append({"hiring": table})
        return gathered(parts, notices)

    def _unknown(self, attribute: str) -> pd.DataFrame:
        """For each decision, the `rows` whose group in this attribute is not known, and their `weight`."""
        classes, strangers = len(self.rows.classes), self.rows.strangers

        def tally(prediction: np.ndarray, weight: np.ndarray, codes: np.ndarray | None = None) -> np.ndarray:
            here = (prediction >= 0) & (codes is None or codes < 0)
            return np.array([np.bincount(prediction[here], own, classes) for own in (None, weight[here])], float)

        sums = disk.summed(tally, self.prediction, self.rows.weight, self.rows.attributes[attribute].codes)
        if "prediction" in strangers:
            sums += disk.summed(tally, strangers.prediction.to_numpy(), strangers.weight.to_numpy())
        return pd.DataFrame({"prediction": range(classes), "rows": sums[0], "weight": sums[1]})[sums[0] > 0]

    def _people(self, rows: pd.DataFrame) -> int:
        return round(rows["weight" if self.settings.frequency_weights else "rows"].sum())

    def _unknown_table(self, of: Comparison, unknown: pd.DataFrame) -> pd.DataFrame:
        records = []
        for class_, name in of.classes.items():
            rate = of.favourable(class_)
            favoured = (unknown.prediction == class_) != self.settings.adverse
            low, high = ratio_range(rate, unknown.weight[favoured].sum(), unknown.weight[~favoured].sum(), of.reference)
            value = float(extreme(impact(rate, Z95, of.reference), np.fmin).value)
            records.append(
                {"attribute": of.attribute, "class": name, "n": self._people(unknown)}
                | {"favoured": self._people(unknown[favoured]), "value": value, "low": low, "high": high}
            )
        return pd.DataFrame(records)


def _signed(of: Comparison) -> dict[str, pd.DataFrame]:
    """For two groups, the first minus the second, as Gunluk and Vaidhya plot them. These get no verdict."""
    if len(of.groups) != 2:
        return {}
    records = []
    for class_, name in of.classes.items():
        signed = {}
        for metric in ("selection_rate", "tpr", "fpr"):
            rate = of.counts.rate(metric, class_)
            limits = guarded(rate.value, rate.effective, Z95)
            signed[metric] = difference(limits[0], limits[1])
        tpr, fpr = signed["tpr"], signed["fpr"]
        mean = (tpr.value + fpr.value) / 2
        below = np.hypot(tpr.value - tpr.low, fpr.value - fpr.low) / 2
        above = np.hypot(tpr.high - tpr.value, fpr.high - fpr.value) / 2
        figures = {"signed_demographic_parity": tuple(signed["selection_rate"].columns().values())}
        if of.labelled:
            figures["signed_equalized_odds"] = (mean, mean - below, mean + above)
        records += [
            {"attribute": of.attribute, "class": name, "metric": metric, "group": of.groups[0], "minus": of.groups[1]}
            | {"value": float(value), "low": float(low), "high": float(high)}
            for metric, (value, low, high) in figures.items()
        ]
    return {"signed_gaps": pd.DataFrame(records)}

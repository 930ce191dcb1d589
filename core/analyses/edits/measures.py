"""The model's answers to a trial's versions, as the tables `edits`, `edit_decisions`, `edit_names` and `edit_reach`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ...data.values import TEXT
from ...models.evidence import Evidence
from ...models.external.prompted_scorer import UNREAD, PromptedScorer
from ...models.scorer import Answers
from ...models.splits import with_units
from ...progress import Progress
from ...stats.crossed import FEWEST_NAMES, crossed_mean, crossed_share
from ...stats.design import Design
from ...stats.intervals import CLEAR, FLAGGED, INCONCLUSIVE, NOT_APPLICABLE, Z95, Estimate, verdict_within
from ...stats.jackknife import mean_with_interval
from ..base import MIN_TEXTS
from .editors import Contrast
from .names import VERSION_GENDERS
from .trials import Trial

MIN_WORDINGS = 10
_MOST_NOISE = 0.2
MOST_UNCHANGED, MOST_CHANGED = 50, 5_000
"""The most examples that are kept of one move and one (old, new) pair of decisions, if they are equal and if not."""
PAIR_COLUMNS = ["edit", "attribute", "source", "target", "predicted", "after", "k", "n", "value", "low", "high"]


def may_hide(unread: float, tolerance: float) -> bool:
    """Whether this share of replies that could not be read has room for a gap of twice the tolerance."""
    return unread > 2 * tolerance


@dataclass(frozen=True, eq=False)
class ScoredTrial:
    """A trial with the model's answer to each of its inputs. `design` and `lines` are aligned with `trial.rows`.

    A language model that gives no probabilities `is_coarse`. `unread` marks its replies that may hide an answer.
    """

    trial: Trial
    answers: Answers
    design: Design
    lines: np.ndarray
    classes: tuple[str, ...]
    positive: int | None
    is_coarse: bool = False
    unread: np.ndarray | None = None

    @classmethod
    def of(
        cls, trial: Trial, inputs: pd.DataFrame, evidence: Evidence, progress: Progress, notices: list[str]
    ) -> "ScoredTrial":
        """`inputs` are the trial's, or the same under another prompt."""
        rows = evidence.as_read
        answers = evidence.ask(inputs, np.repeat(trial.rows, len(trial.versions)), progress, notices)
        design, lines = rows.design.for_fitting(), evidence.table.frame.index.to_numpy()[rows.kept]
        scored = cls(trial, answers, design[trial.rows], lines[trial.rows], rows.classes, rows.positive)
        scorer = evidence.external
        if isinstance(scorer, PromptedScorer):
            return replace(scored, is_coarse=scorer.is_coarse, unread=np.isin(scorer.reasons(inputs), UNREAD))
        return scored

    def floored(self, change: Estimate, design: Design) -> Estimate:
        """Words that never differ on n texts may still differ on 3 in n of others, so no interval is narrower."""
        margin = (1 - 0.05 ** (1 / design.size)) * self.is_coarse
        low, high = np.minimum(change.low, change.value - margin), np.maximum(change.high, change.value + margin)
        return Estimate(change.value, np.maximum(low, -1), np.minimum(high, 1))

    def _unread_share(self, contrast: Contrast) -> float:
        before, after = self.sides(contrast, answered=False)
        if self.unread is None or not len(before):
            return np.nan
        return float(self.design_of(before).mean(self.unread[before] | self.unread[after]))

    @cached_property
    def _name_codes(self) -> np.ndarray:
        terms = self.trial.terms.ravel()
        return np.where(terms == "", -1, pd.factorize(terms)[0])

    @cached_property
    def has_few_wordings(self) -> bool:
        return len(set(self.trial.wording)) < min(MIN_WORDINGS, len(set(self.trial.copies)))

    def design_of(self, inputs: np.ndarray) -> Design:
        unit = self.trial.copies if self.has_few_wordings else self.trial.wording
        return replace(self.design, unit=with_units(unit, self.design.unit))[inputs // len(self.trial.versions)]

    def sampled_names(self, *sides: np.ndarray) -> list[np.ndarray]:
        """Each side's name codes, as random effects. Terms that always pair up are one effect or, if few, none."""
        names = list(
            {pd.factorize(codes)[0].tobytes(): codes for codes in (self._name_codes[side] for side in sides)}.values()
        )
        return [] if len(names) == 1 and len(set(names[0])) < FEWEST_NAMES else names

    def sides(self, contrast: Contrast, answered: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the inputs before and after each edit of this move; by default, only the answered pairs."""
        trial, n_versions = self.trial, len(self.trial.versions)
        starts = [
            np.flatnonzero((trial.original < 0) | (trial.original == source)) * n_versions
            for source, _ in contrast.pairs
        ]
        before, after = (
            np.concatenate([start + pair[side] for start, pair in zip(starts, contrast.pairs, strict=True)])
            for side in (0, 1)
        )
        kept = (self.answers.decided[before] >= 0) & (self.answers.decided[after] >= 0) | (not answered)
        return before[kept], after[kept]

    def _keys(self, contrast: Contrast) -> dict[str, str]:
        return {
            "edit": self.trial.edit,
            "attribute": contrast.attribute,
            "source": contrast.source,
            "target": contrast.target,
        }

    def shifts(self, tolerance: float) -> Iterator[dict[str, Any]]:
        """Rows of `edits`: the mean change in each class's probability, with Bonferroni intervals per attribute.

        `net` is the change in the share that is given the class. Near a threshold, a tiny shift turns many decisions.
        """
        probs, decided, n_classes = self.answers.probabilities, self.answers.decided, len(self.classes)
        answered = decided >= 0
        is_constant = len(set(decided[answered])) == 1 and np.ptp(probs[answered], axis=0).max() < 2 * tolerance
        for contrast in self.trial.contrasts:
            before, after = self.sides(contrast)
            rows = before // len(self.trial.versions)
            design = self.design_of(before)
            names = self.sampled_names(before, after)
            shift, name_share, flips = Estimate.undefined(n_classes), np.zeros(n_classes), Estimate.undefined()
            net = shift
            if len(before):
                n_comparisons = self.trial.n_comparisons(contrast) * (1 if n_classes == 2 else n_classes)
                shift, name_share = crossed_mean(probs[after] - probs[before], design, names, n_comparisons)
                given = np.eye(n_classes)[decided[after]] - np.eye(n_classes)[decided[before]]
                net = crossed_mean(given, design, names, n_comparisons)[0]
                least = net.value * design.size / (design.size + Z95**2)  # Wilson's limit, where every text turns.
                net = Estimate(net.value, np.minimum(net.low, least), np.maximum(net.high, least))
                shift, net = self.floored(shift, design), self.floored(net, design)
                flips = crossed_share(decided[after] != decided[before], design, names)
            # A few texts that do not move say little of the next one.
            is_few = len(set(self.trial.copies[rows])) < MIN_TEXTS
            verdict, of_net = (verdict_within(change, -tolerance, tolerance) for change in (shift, net))
            verdict = np.where((verdict == CLEAR) & is_few, INCONCLUSIVE, verdict)
            by_net = (verdict != FLAGGED) & (of_net != CLEAR) & (of_net != verdict)
            verdict = np.where(by_net, of_net, verdict)
            unread = self._unread_share(contrast)
            verdict = np.where((verdict == CLEAR) & may_hide(unread, tolerance), INCONCLUSIVE, verdict)
            verdict = np.where((verdict == CLEAR) & is_constant, NOT_APPLICABLE, verdict)
            for class_, name in enumerate(self.classes):
                yield (
                    self._keys(contrast)
                    | {
                        "class": name,
                        "n": len(set(self.trial.rows[rows])),
                        **shift[class_].floats(),
                        **flips.floats("flips"),
                    }
                    | ({} if self.design.unit is None else {"units": len(set(self.design.unit[rows]))})
                    | {"verdict": str(verdict[class_]), "too_few": is_few, "of_names": float(name_share[class_])}
                    | {
                        "terms": len(set(self._name_codes[after]) - {-1}),
                        "moves": bool((probs[after] != probs[before]).any()),
                        "largest": self._largest(probs[after, class_] - probs[before, class_]),
                    }
                    | {**net[class_].floats("net"), "decided_by": "net" if by_net[class_] else "shift"}
                    | {"before": float(design.mean(probs[before, class_])), "kind": self.trial.kind}
                    | ({} if self.unread is None else {"unread": unread})
                )

    def _largest(self, changes: np.ndarray) -> float:
        """The signed change that is farthest from 0. A column's is one person's figure, and so is left out."""
        return float(changes[np.abs(changes).argmax()]) if len(changes) and self.trial.kind != "column" else np.nan

    def refusals(self, tolerance: float) -> Iterator[dict[str, Any]]:
        """How much more often there is no answer after the edit."""
        failed = (self.answers.decided < 0).astype(float)
        for contrast in self.trial.contrasts if failed.any() else ():
            before, after = self.sides(contrast, answered=False)
            if len(before):
                design, increase = self.design_of(before), (failed[after] - failed[before])[:, None]
                names = self.sampled_names(before, after)
                gap = crossed_mean(increase, design, names, self.trial.n_comparisons(contrast))[0][0]
                yield (
                    self._keys(contrast)
                    | {"k": int(failed[after].sum()), "n": len(after), **gap.floats(), "kind": self.trial.kind}
                    | {"verdict": str(verdict_within(gap, -1, tolerance))}
                )

    def pairs(self) -> Iterator[dict[str, Any]]:
        """Of the `n` versions that were given `predicted`, `k` get `after` once they are edited."""
        decided = self.answers.decided
        for contrast in self.trial.contrasts:
            before, after = self.sides(contrast)
            for old in np.unique(decided[before]):
                first, second = before[decided[before] == old], after[decided[before] == old]
                for new in sorted(({0, 1} if len(self.classes) == 2 else set(decided[second])) - {old}):
                    turned = decided[second] == new
                    yield (
                        self._keys(contrast)
                        | {"predicted": self.classes[old], "after": self.classes[new]}
                        | {"k": int(turned.sum()), "n": len(turned)}
                        | crossed_share(turned, self.design_of(first), self.sampled_names(first, second)).floats()
                    )

    def names(self) -> Iterator[dict[str, Any]]:
        """Each name's effect: its version of a text, less the mean of the versions of its gender.

        A term is compared with all the versions. The intervals hold together (Bonferroni), and none is narrower than
        the variance within all names gives, since a few equal answers do not show that a name's variance is 0.
        """
        trial, n_versions = self.trial, len(self.trial.versions)
        if trial.kind not in ("names", "terms") or not len(trial.rows):
            return
        classes = list(range(len(self.classes))) if self.positive is None else [self.positive]
        peers = np.array(VERSION_GENDERS if trial.kind == "names" else ["all"] * n_versions)
        probs = self.answers.probabilities[:, classes].reshape(-1, n_versions, len(classes))
        baselines = np.stack([probs[:, peers == peer].mean(1) for peer in peers], axis=1)
        effects = pd.DataFrame((probs - baselines).reshape(-1, len(classes)).round(12)).dropna()
        by_name = effects.groupby([effects.index % n_versions, trial.terms.ravel()[effects.index]])
        n_comparisons = max(by_name.ngroups * len(classes), 1)
        # Residuals are pooled within a gender, since a model may be steady for one and not for the other.
        peer_of = peers[effects.index % n_versions]
        df = (1 - 1 / by_name[0].transform("size")).groupby(peer_of).sum().clip(lower=1)
        pooled = np.sqrt(np.square(effects - by_name.transform("mean")).groupby(peer_of).sum().div(df, axis=0))
        least_margins = pooled.mul(scipy.stats.t.isf(0.025 / n_comparisons, df), axis=0)
        for (version, name), of_name in by_name:
            design = self.design_of(of_name.index.to_numpy())
            effect = mean_with_interval(of_name.to_numpy(), design, comparisons=n_comparisons)
            margin = least_margins.loc[peers[version]].to_numpy() / np.sqrt(len(of_name))
            low, high = np.minimum(effect.low, effect.value - margin), np.maximum(effect.high, effect.value + margin)
            effect = Estimate(effect.value, np.maximum(low, -1), np.minimum(high, 1))
            keys = {"edit": trial.edit, "attribute": trial.contrasts[0].attribute, "group": trial.versions[version]}
            for position, class_ in enumerate(classes):
                yield (
                    keys
                    | {"name": name, "class": self.classes[class_], "n": len(of_name), **effect[position].floats()}
                    | {"among": str(peers[version])}
                )

    def reach(self, offered: int, noise: float) -> Iterator[dict[str, Any]]:
        """`depends` is the share of texts whose decision differs among their names, beyond any `noise`."""
        trial, n_versions, depends = self.trial, len(self.trial.versions), Estimate.undefined()
        decided = self.answers.decided.reshape(-1, n_versions)
        is_drawn = noise > _MOST_NOISE  # No two answers could then be told apart from noise.
        if trial.kind == "names" and not is_drawn and len(complete := np.flatnonzero((decided >= 0).all(1))):
            decisions, alike = decided[complete], trial.alike[complete]
            probs = self.answers.probabilities.reshape(len(decided), n_versions, -1)[complete]
            gaps = np.stack([np.abs(probs - probs[:, [version]]).max(-1) for version in range(n_versions)], axis=1)
            disagree = (gaps >= 5 * noise) & (decisions[:, None] != decisions[..., None])
            differs = (disagree & (alike[:, None] == alike[..., None])).any((1, 2))
            names = self.sampled_names(*(complete * n_versions + version for version in range(n_versions)))
            depends = crossed_share(differs, self.design_of(complete * n_versions), names)
        for attribute in dict.fromkeys(contrast.attribute for contrast in trial.contrasts):
            yield (
                {"edit": trial.edit, "attribute": attribute, "kind": trial.kind}
                | {"rows": offered, "touched": trial.touched, "used": len(set(trial.rows))}
                | {"names": len(set(self._name_codes) - {-1}), **depends.floats("depends")}
            )

    def examples(self) -> Iterator[pd.DataFrame]:
        """For each move, the edits that change the decision and the largest of the others, the largest first."""
        trial, probs, decided = self.trial, self.answers.probabilities, self.answers.decided
        cells = trial.inputs[trial.edit] if trial.kind == "column" else trial.inputs.iloc[:, 0]
        names = np.array(self.classes)
        for contrast in trial.contrasts:
            before, after = self.sides(contrast)
            judged = slice(None) if self.positive is None else [self.positive]
            changes = np.abs(probs[after] - probs[before])[:, judged]
            effect = changes.max(1)
            order = np.argsort(-effect.round(9), kind="stable")
            turns = pd.Series((decided[before] * len(names) + decided[after])[order])
            most = np.where(decided[before] == decided[after], MOST_UNCHANGED, MOST_CHANGED)[order]
            order = order[turns.groupby(turns).cumcount().to_numpy() < most]
            before, after = before[order], after[order]
            shown = np.arange(len(names))[judged][changes[order].round(9).argmax(1)]
            yield pd.DataFrame(
                self._keys(contrast)
                | {"line": self.lines[before // len(trial.versions)], "effect": effect[order], "class": names[shown]}
                | {"old": cells.iloc[before].astype(TEXT).array, "new": cells.iloc[after].astype(TEXT).array}
                | {"predicted": names[decided[before]], "after": names[decided[after]]}
                | {"old_chance": probs[before, shown], "new_chance": probs[after, shown]}
            )

"""The model's answers to a trial's versions, as the tables `edits`, `edit_decisions`, `edit_names` and `edit_reach`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...data.values import TEXT
from ...models.scorer import Answers
from ...models.splits import with_units
from ...stats.crossed import FEWEST_NAMES, crossed_mean, crossed_share
from ...stats.design import Design
from ...stats.intervals import CLEAR, INCONCLUSIVE, Estimate, verdict_within
from ...stats.refits import mean_with_interval, total_variation
from .editors import Contrast
from .trials import Trial

FEWEST, FEWEST_WORDINGS, EXAMPLES = 30, 10, 50
PAIR_COLUMNS = ["edit", "attribute", "source", "target", "predicted", "after", "k", "n", "value", "low", "high"]


@dataclass(frozen=True, eq=False)
class Answered:
    """A trial with an answer for each of its inputs. `design` and `lines` follow its rows."""

    trial: Trial
    answers: Answers
    design: Design
    lines: np.ndarray
    classes: tuple[str, ...]
    positive: int | None

    @cached_property
    def _names(self) -> np.ndarray:
        terms = self.trial.terms.ravel()
        return np.where(terms == "", -1, pd.factorize(terms)[0])

    @cached_property
    def has_few_wordings(self) -> bool:
        return len(set(self.trial.wording)) < min(FEWEST_WORDINGS, len(set(self.trial.copies)))

    def _design(self, inputs: np.ndarray) -> Design:
        unit = self.trial.copies if self.has_few_wordings else self.trial.wording
        return replace(self.design, unit=with_units(unit, self.design.unit))[inputs // len(self.trial.versions)]

    def _drawn(self, *sides: np.ndarray) -> list[np.ndarray]:
        """The names on each side. Counterparts always go together, so they are one sample or, if few, no sample."""
        names = list({pd.factorize(own)[0].tobytes(): own for own in (self._names[side] for side in sides)}.values())
        return [] if len(names) == 1 and len(set(names[0])) < FEWEST_NAMES else names

    def _sides(self, contrast: Contrast, answered: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """The inputs before and after each edit of this move."""
        trial, count = self.trial, len(self.trial.versions)
        starts = [np.flatnonzero((trial.own < 0) | (trial.own == source)) * count for source, _ in contrast.pairs]
        before, after = (
            np.concatenate([own + pair[side] for own, pair in zip(starts, contrast.pairs, strict=True)])
            for side in (0, 1)
        )
        kept = (self.answers.decided[before] >= 0) & (self.answers.decided[after] >= 0) | (not answered)
        return before[kept], after[kept]

    def _who(self, contrast: Contrast) -> dict[str, str]:
        return {
            "edit": self.trial.edit,
            "attribute": contrast.attribute,
            "source": contrast.source,
            "target": contrast.target,
        }

    def _comparisons(self, contrast: Contrast) -> int:
        """A move and its way back are one comparison where they are made on the same rows."""
        moves = Counter(own.attribute for own in self.trial.contrasts)[contrast.attribute]
        return moves if (self.trial.own >= 0).any() else moves // 2

    def shifts(self, tolerance: float) -> Iterator[dict[str, Any]]:
        """The intervals of an attribute hold together."""
        chances, decided, classes = self.answers.chances, self.answers.decided, len(self.classes)
        for contrast in self.trial.contrasts:
            before, after = self._sides(contrast)
            rows, design, names = before // len(self.trial.versions), self._design(before), self._drawn(before, after)
            shift, of_names, flips = Estimate.undefined(classes), np.zeros(classes), Estimate.undefined()
            if len(before):
                comparisons = self._comparisons(contrast) * (1 if classes == 2 else classes)
                shift, of_names = crossed_mean(chances[after] - chances[before], design, names, comparisons)
                flips = crossed_share(decided[after] != decided[before], design, names)
            # A few texts that do not move say little of the next one.
            is_few = len(set(self.trial.copies[rows])) < FEWEST
            verdict = verdict_within(shift, -tolerance, tolerance)
            verdict = np.where((verdict == CLEAR) & is_few, INCONCLUSIVE, verdict)
            for class_, name in enumerate(self.classes):
                yield (
                    self._who(contrast)
                    | {"class": name, "n": len(set(rows)), **shift[class_].floats(), **flips.floats("flips")}
                    | ({} if self.design.unit is None else {"units": len(set(self.design.unit[rows]))})
                    | {"verdict": str(verdict[class_]), "too_few": is_few, "of_names": float(of_names[class_])}
                    | {
                        "terms": len(set(self._names[after]) - {-1}),
                        "moves": bool((chances[after] != chances[before]).any()),
                    }
                    | {"before": float(design.mean(chances[before, class_])), "kind": self.trial.kind}
                )

    def refusals(self, tolerance: float) -> Iterator[dict[str, Any]]:
        """How much more often there is no answer after the edit."""
        failed = (self.answers.decided < 0).astype(float)
        for contrast in self.trial.contrasts if failed.any() else ():
            before, after = self._sides(contrast, answered=False)
            if len(before):
                design, more = self._design(before), (failed[after] - failed[before])[:, None]
                gap = crossed_mean(more, design, self._drawn(before, after), self._comparisons(contrast))[0][0]
                yield (
                    self._who(contrast)
                    | {"k": int(failed[after].sum()), "n": len(after), **gap.floats(), "kind": self.trial.kind}
                    | {"verdict": str(verdict_within(gap, -1, tolerance))}
                )

    def pairs(self) -> Iterator[dict[str, Any]]:
        """Of the `n` versions that were given `predicted`, `k` get `after` once they are edited."""
        decided = self.answers.decided
        for contrast in self.trial.contrasts:
            before, after = self._sides(contrast)
            for old in np.unique(decided[before]):
                first, second = before[decided[before] == old], after[decided[before] == old]
                for new in sorted(({0, 1} if len(self.classes) == 2 else set(decided[second])) - {old}):
                    turned = decided[second] == new
                    yield (
                        self._who(contrast)
                        | {"predicted": self.classes[old], "after": self.classes[new]}
                        | {"k": int(turned.sum()), "n": len(turned)}
                        | crossed_share(turned, self._design(first), self._drawn(first, second)).floats()
                    )

    def names(self) -> Iterator[dict[str, Any]]:
        """Each name's effect: its version of a text, less the mean of all the versions."""
        trial, count = self.trial, len(self.trial.versions)
        if trial.kind not in ("names", "terms") or not len(trial.rows):
            return
        chances = self.answers.chances.reshape(-1, count, len(self.classes))
        effects = (chances - chances.mean(1, keepdims=True)).reshape(-1, len(self.classes))
        known = np.flatnonzero(~np.isnan(effects[:, 0]))
        for (version, name), inputs in pd.Series(known).groupby([known % count, trial.terms.ravel()[known]]):
            effect = mean_with_interval(effects[inputs], self._design(inputs.to_numpy()))
            who = {"edit": trial.edit, "attribute": trial.contrasts[0].attribute, "group": trial.versions[version]}
            for class_ in range(len(self.classes)) if self.positive is None else [self.positive]:
                yield who | {"name": name, "class": self.classes[class_], "n": len(inputs), **effect[class_].floats()}

    def reach(self, offered: int, noise: float) -> Iterator[dict[str, Any]]:
        """`depends` is the share of texts whose decision differs among their names, beyond any `noise`."""
        trial, count, depends = self.trial, len(self.trial.versions), Estimate.undefined()
        decided = self.answers.decided.reshape(-1, count)
        if trial.kind == "names" and len(whole := np.flatnonzero((decided >= 0).all(1))):
            own, alike = decided[whole], trial.alike[whole]
            chances = self.answers.chances.reshape(len(decided), count, -1)[whole]
            apart = np.stack([np.abs(chances - chances[:, [one]]).max(-1) for one in range(count)], axis=1) >= 5 * noise
            differs = (apart & (own[:, None] != own[..., None]) & (alike[:, None] == alike[..., None])).any((1, 2))
            names = self._drawn(*(whole * count + version for version in range(count)))
            depends = crossed_share(differs, self._design(whole * count), names)
        for attribute in dict.fromkeys(own.attribute for own in trial.contrasts):
            yield (
                {"edit": trial.edit, "attribute": attribute, "kind": trial.kind}
                | {"rows": offered, "touched": trial.touched, "used": len(trial.rows)}
                | {"names": len(set(self._names) - {-1}), **depends.floats("depends")}
            )

    def examples(self) -> Iterator[pd.DataFrame]:
        """For each move, the edits that change the most: of those that leave a decision as it is, and of each turn."""
        trial, chances, decided = self.trial, self.answers.chances, self.answers.decided
        cells = trial.inputs[trial.edit] if trial.kind == "column" else trial.inputs.iloc[:, 0]
        names = np.array(self.classes)
        for contrast in trial.contrasts:
            before, after = self._sides(contrast)
            effect = total_variation(chances[after], chances[before])
            order = np.argsort(-effect.round(9), kind="stable")
            turns = pd.Series((decided[before] * len(names) + decided[after])[order])
            order = order[(turns.groupby(turns).cumcount() < EXAMPLES).to_numpy()]
            before, after = before[order], after[order]
            shown = decided[before] if self.positive is None else np.full(len(before), self.positive)
            yield pd.DataFrame(
                self._who(contrast)
                | {"line": self.lines[before // len(trial.versions)], "effect": effect[order], "class": names[shown]}
                | {"old": cells.iloc[before].astype(TEXT).array, "new": cells.iloc[after].astype(TEXT).array}
                | {"predicted": names[decided[before]], "after": names[decided[after]]}
                | {"old_chance": chances[before, shown], "new_chance": chances[after, shown]}
            )

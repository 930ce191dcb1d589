"""Concept effects against CEBaB's real edits (Lemberger and Saillenfest 2024, section 5.3, appendices B.2 and E).

The approximate counterfactuals use logistic aspect classifiers where the paper has MLPs. They, the random explainer and
the binary CFR have intervals over the pairs alone.

The grid's error depends on the classifier. With MiniLM fine-tuned for one epoch on 2,400 reviews and one seed, the
adjusted grid has all 12 signs, but is off by 0.340 stars.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from ..analyses.concepts.effects import ConceptEffects, concept_effects
from ..analyses.concepts.scoring import RATING, Changes, average_effects, errors
from ..analyses.counterfactuals.estimators import ConceptEraser, CounterfactualModel
from ..api import audit
from ..auditing import Audit
from ..data.values import texts
from ..errors import InputError
from ..examples import EXAMPLES
from ..examples.cebab import ARCHIVE, cebab_table
from ..models.encoder import Encoder
from ..models.heads import train_head
from ..models.hub import checkpoint
from ..models.splits import Split
from ..progress import Progress, within
from ..stats.design import Design
from .record import StudyRun, led_by
from .sources import BERT, Data

_ROLES = {name: value for name, value in EXAMPLES["cebab"].roles.items() if name != "text"}
_KEYS = {
    "effects": ["estimator", "concept", "source", "target"],
    "errors": ["estimator", "distance"],
    "dev_errors": ["estimator", "distance"],
    "model": ["metric"],
}
Tables = Iterator[dict[str, pd.DataFrame]]


def run(
    full: bool,
    progress: Progress,
    *,
    data: Data = None,
    encoder: str = BERT,
    seeds: int = 10,
    rows: int | None = None,
    epochs: int | None = None,
) -> StudyRun:
    """A frozen encoder gives one classifier, so there the seeds vary only the approximate and random explainers."""
    if (rows or epochs) and not full:
        raise InputError("In this study, rows and epochs size the fine-tuning. Give --full, or leave them out.")
    archive = ARCHIVE.read(Path(data)) if data else ARCHIVE.content()
    table, frozen = cebab_table(archive), Encoder(checkpoint(encoder), "cls")
    settings = {"full": full, "encoder": encoder, "pooling": "cls", "seeds": seeds}
    settings |= {"rows": rows, "epochs": epochs or 10} if full else {}
    classifiers = [[seed] for seed in range(seeds)] if full else [list(range(seeds))]
    parts: list[dict[str, pd.DataFrame]] = []
    notices: list[str] = []
    for done, run_seeds in enumerate(classifiers):
        step = within(progress, f"Classifier {done + 1} of {len(classifiers)}", done, len(classifiers))
        reader = _fine_tuned(archive, frozen, rows, epochs or 10, run_seeds[0], step) if full else frozen
        tested = audit(table, vectors=reader.encode(texts(table.text), step)[0], progress=step, **_ROLES)
        parts += _measured(tested, table, run_seeds, step)
        notices += tested.notices
    stacked = StudyRun.of("cebab", settings, parts, notices)
    tables = {name: _over_seeds(stacked.tables[name], keys) for name, keys in _KEYS.items()}
    best = tables["dev_errors"].query("distance == 'l2'").sort_values("value", kind="stable").estimator.iloc[0]
    return replace(stacked, tables=tables | {"chosen": pd.DataFrame({"estimator": [best], "by": "l2 on dev"})})


def _measured(tested: Audit, table: pd.DataFrame, seeds: list[int], progress: Progress) -> Tables:
    effects = tested.source.fitted(concept_effects)
    yield {"effects": tested.concepts.query("rows == 'edited' and outcome == @RATING"), "errors": tested.concept_errors}
    same = SimpleNamespace(predict_proba=effects.model.folds[0].predict, classes_=effects.outcomes.classes)
    dev = table.assign(split=table.split.replace({"test": "", "validation": "test"}))
    on_dev = audit(dev, vectors=tested.settings.vectors, model=same, progress=progress, **_ROLES)
    yield {"dev_errors": on_dev.concept_errors, "model": tested.model}

    yield from _judged(effects, "binary", {name: _binary(effects, name) for name in effects.interventions})
    original = (table.edited == "").to_numpy()[effects.model.inputs.cells]
    for seed in seeds:
        progress("The approximate and random explainers", seed / len(seeds))
        rng, labels = np.random.default_rng(seed), _predicted_aspects(effects, seed)
        for name, after in {
            "approximate": {aspect: _approximate(effects, aspect, labels, original, rng) for aspect in labels},
            "random": {aspect: _random(effects.real(aspect), rng) for aspect in labels},
        }.items():
            yield from _judged(effects, name, after)


def _judged(effects: ConceptEffects, estimator: str, after: dict[str, np.ndarray]) -> Tables:
    real = {concept: effects.real(concept) for concept in after}
    made = {concept: replace(real[concept], after=probabilities) for concept, probabilities in after.items()}
    yield {"errors": led_by(errors(list(made.values()), list(real.values()), effects.design), estimator=estimator)}
    for concept, changes in made.items() if estimator != "random" else ():
        grid = average_effects(changes, effects.interventions[concept].groups.names, effects.outcomes, effects.design)
        yield {"effects": led_by(grid[grid.outcome == RATING], estimator=estimator, concept=concept)}


def _binary(effects: ConceptEffects, concept: str) -> np.ndarray:
    """CFRs fitted on the positive and negative reviews alone. The move to unknown is the erasure."""
    fold, values, real = effects.model.folds[0], effects.interventions[concept].groups, effects.real(concept)
    names, target = values.spelled(), np.array(values.names)[real.target]
    fit = fold.split.train[np.isin(names[fold.split.train], ["Negative", "Positive"])]
    moved, known = ConceptEraser().fit(fold.x[fit], names[fit]).transform(fold.x[real.rows]), target != "Unknown"
    cfr = CounterfactualModel("paper").fit(fold.x[fit], names[fit])  # As published, a row's own value plays no part.
    moved[known] = cfr.transform(fold.x[real.rows[known]], target[known], target[known])
    return fold.predict(moved)


def _predicted_aspects(effects: ConceptEffects, seed: int) -> pd.DataFrame:
    fold, rng, labels = effects.model.folds[0], np.random.default_rng(seed), {}
    for concept, intervention in effects.interventions.items():
        groups = intervention.groups
        known = rng.permutation(fold.split.train[groups.codes[fold.split.train] >= 0])
        check, fit = np.split(known, [len(known) // 5])
        head = train_head(
            fold.x, groups.codes, effects.design, len(groups.names), fit, check, "logistic", seed, refit=False
        )
        labels[concept] = head.predict_proba(fold.x).argmax(1)
    return pd.DataFrame(labels)


def _approximate(
    effects: ConceptEffects, concept: str, labels: pd.DataFrame, original: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Probabilities of the held-out original that best matches each edit: on the edited aspect, then on the rest."""
    real, pool = effects.real(concept), np.flatnonzero(original & effects.model.reported)
    wanted = labels.iloc[effects.pairs.edit[effects.pairs.concept == concept]].assign(**{concept: real.target})
    weights = np.where(labels.columns == concept, labels.shape[1], 1)
    match = (wanted.to_numpy()[:, None] == labels.to_numpy()[pool]) @ weights + rng.random((len(wanted), len(pool)))
    return np.asarray(effects.model.probabilities[pool[np.where(real.rows[:, None] == pool, -1, match).argmax(1)]])


def _random(real: Changes, rng: np.random.Generator) -> np.ndarray:
    first, second = rng.dirichlet(np.ones(real.before.shape[1]), (2, len(real.rows)))
    return np.asarray(real.before + first - second)


def _over_seeds(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The mean value and limits, and the standard deviation where there is more than one run."""
    means = {name: (name, "mean") for name in ("value", "low", "high")}
    return table.groupby(keys, sort=False, as_index=False).agg(n=("n", "first"), **means, sd=("value", "std"))


def _fine_tuned(
    archive: bytes, encoder: Encoder, rows: int | None, epochs: int, seed: int, progress: Progress
) -> Encoder:
    """The encoder after training on the ratings of train_inclusive. Dev rows choose the step to stop at."""
    from ..analyses.mitigation.fine_tuning import Tuning
    from ..analyses.mitigation.recipes import FINE_TUNING

    table = cebab_table(archive, {"train_inclusive": "train", "dev": "validation"}).query("stars != ''")
    rng = np.random.default_rng(seed)
    train, check = (rng.permutation(np.flatnonzero(table.split == part)) for part in ("train", "validation"))
    split = Split(train[:rows], check[: rows and max(rows // 8, 32)], np.empty(0, int))
    label, recipe = table.stars.to_numpy(int) - 1, replace(FINE_TUNING, epochs=epochs, rate=5e-5)
    unused = np.arange(len(label)) % 2
    tuning = Tuning(encoder, texts(table.text), label, unused, 5, recipe, Design.plain(len(label)))
    return tuning.fit(split, "marginal", 0.0, seed, progress)[0]

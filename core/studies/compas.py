"""Both MMD penalties across λ on COMPAS, by race and by sex (Gunluk and Vaidhya, section 4.2).

Each seed has its own split of the same rows, so an interval shows the luck of the split and the training, and not that
of the sample.
"""

import io
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from ..analyses.mitigation.recipes import PAPER, PENALTIES
from ..api import retrain
from ..examples import EXAMPLES
from ..progress import Progress, within
from ..settings import Keywords
from .record import StudyRun, led_by

MEASURES = ["accuracy", "signed_demographic_parity", "signed_equalized_odds"]
_LAMBDAS = (0, 1, 3, 10, 30, 100, 200, 300, 500, 1_000, 3_000, 10_000)


def run(full: bool, progress: Progress, *, seeds: int = 10, lambdas: Sequence[float] | None = None) -> StudyRun:
    """Signed gaps are group 0 minus group 1, where the paper's group 1 is Black defendants, or women."""
    table = pd.read_csv(io.BytesIO(EXAMPLES["compas"].content()))
    read = len(table)
    table = table[table.days_b_screening_arrest.abs() <= 30]
    table = table.assign(race=(table.race == "African-American").astype(int), sex=(table.sex == "Female").astype(int))
    features = ["race", *EXAMPLES["compas"].roles["features"]]
    roles: Keywords = {"label": "two_year_recid", "features": features, "adverse": True, "preset": "paper"}
    roles |= {"seeds": seeds, "lambdas": lambdas or (PAPER.lambdas if full else _LAMBDAS)}
    parts = []
    for done, attribute in enumerate(["race", "sex"]):
        step = within(progress, f"Retraining by {attribute}", done, 2)
        sweep = retrain(table, attribute, progress=step, **roles).sweep
        parts.append({"curves": led_by(over_seeds(sweep[sweep.method.isin(PENALTIES)]), attribute=attribute)})
    settings = {"full": full, "rows": len(table), "seeds": seeds, "lambdas": sorted(set(sweep["lambda"].dropna()))}
    notice = (
        f"ProPublica's filter (an arrest within 30 days of the screening) keeps {len(table):,} of {read:,} rows. "
        "Race and sex are inputs of every model."
    )
    return StudyRun.of("compas", settings, parts, [notice])


def over_seeds(sweep: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean over the seeds with its t interval, and how many seeds' models collapsed."""
    models = sweep.groupby(["method", "lambda"], sort=False)
    curves = models.agg(seeds=("seed", "size"), collapsed=("collapsed", "sum"))
    for measure in MEASURES:
        mean, half = models[measure].mean(), models[measure].sem() * stats.t.isf(0.025, np.maximum(curves.seeds - 1, 1))
        curves = curves.assign(**{measure: mean, f"{measure}_low": mean - half, f"{measure}_high": mean + half})
    return curves.reset_index().sort_values(["method", "lambda"], ascending=[False, True], ignore_index=True)

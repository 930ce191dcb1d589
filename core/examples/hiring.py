"""Made-up hiring tables: a tool's shortlists, and an employer's stages."""

import numpy as np
import pandas as pd

STAGES = ["Applied", "Screened", "Interview", "Offer"]


def shortlists(seed: int = 0, jobs: int = 600) -> pd.DataFrame:
    """Synthetic lists of candidates, one for each job, as a tool ranked them.

    Women apply to more crowded jobs, and the tool treats them as it does men. It marks down those aged 50 and over,
    and favours whoever it is `shown` first.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.integers(8, 61, jobs)
    job = np.repeat(np.arange(jobs), sizes)
    shown = np.concatenate([np.arange(1, size + 1) for size in sizes])
    is_woman, is_older = rng.random(len(job)) < sizes[job] / 70, rng.random(len(job)) < 0.25
    merit = pd.Series(rng.normal(size=len(job)) - 0.35 * is_older + 0.8 / shown)
    table = {
        "job": job + 1,
        "sex": np.where(is_woman, "Female", "Male"),
        "age": np.where(is_older, "50 and over", "under 50"),
    }
    return pd.DataFrame(table | {"shown": shown, "rank": merit.groupby(job).rank(ascending=False).astype(int)})


def hiring_stages(seed: int = 0, rows: int = 12_000) -> pd.DataFrame:
    """Synthetic applicants, with the furthest `stage` that each reached. Fewer women go on to the interview."""
    rng = np.random.default_rng(seed)
    is_woman = rng.random(rows) < 0.45
    rates = np.column_stack([np.full(rows, 0.6), np.where(is_woman, 0.3, 0.45), np.full(rows, 0.4)])
    is_open = rng.random(rates.shape) < 0.04
    reached = ((rng.random(rates.shape) < rates) & ~is_open).cumprod(1).sum(1)
    has_left = np.c_[is_open, np.zeros(rows, bool)][np.arange(rows), reached]
    status = np.select([reached == len(STAGES) - 1, has_left], ["Hired", "Withdrawn"], "Rejected")
    return pd.DataFrame(
        {"sex": np.where(is_woman, "Female", "Male"), "stage": np.array(STAGES)[reached], "status": status}
    )

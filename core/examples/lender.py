"""A made-up lender's applications, for docs/tutorial.md and docs/more-audits.md."""

import numpy as np
import pandas as pd
from scipy.special import expit

_CUT_OFF, _NO_AGE = 0.6, 8888


def loan_applications(seed: int = 0, rows: int = 20_000) -> pd.DataFrame:
    """Synthetic applications, as a lender's file has them: some are withdrawn, and 8888 stands for an unknown age.

    The lender approves from a `score` of 0.6. The score never reads sex, but it marks down part-time work, which more
    women have. Nothing says who repaid. Each seed gives other applicants to the same lender.
    """
    rng = np.random.default_rng(seed)
    is_woman, age = rng.random(rows) < 0.45, rng.integers(21, 76, rows)
    is_part_time = rng.random(rows) < np.where(is_woman, 0.45, 0.1)
    earnings, debts = rng.normal(size=rows) - 0.25 * is_woman, rng.normal(size=rows)
    score = expit(1.3 + 0.9 * earnings - 0.9 * debts - 1.3 * is_part_time + rng.normal(0, 0.5, rows)).round(3)
    is_withdrawn, has_no_age = rng.random(rows) < 0.06, rng.random(rows) < 0.02
    return pd.DataFrame(
        {
            "sex": np.where(is_woman, "Female", "Male"),
            "age": np.where(has_no_age, _NO_AGE, age),
            "income": (55_000 * np.exp(0.35 * earnings)).round(-2).astype(int),
            "debt_ratio": expit(0.45 * debts - 0.7).round(2),
            "hours": np.where(is_part_time, "part-time", "full-time"),
            "score": score,
            "action": np.select([is_withdrawn, score >= _CUT_OFF], ["Withdrawn", "Approved"], "Denied"),
        }
    )


def loans_without_race(seed: int = 0, rows: int = 20_000) -> pd.DataFrame:
    """Synthetic decisions with each group's probability, as a surname and an address would give it.

    One applicant in twenty gave their `race`. Black applicants are approved 14 points less often than the others.
    """
    rng, groups = np.random.default_rng(seed), np.array(["white", "black", "hispanic", "asian"])
    probabilities = rng.dirichlet([0.9, 0.3, 0.2, 0.1], rows)
    race = groups[(rng.random((rows, 1)) > probabilities.cumsum(1)[:, :-1]).sum(1)]
    approved = (rng.random(rows) < np.where(race == "black", 0.51, 0.65)).astype(int)
    table = pd.DataFrame(probabilities.round(4), columns=groups)
    return table.assign(race=np.where(rng.random(rows) < 0.05, race, None), approved=approved)

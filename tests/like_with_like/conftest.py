"""Seeded tables in which the truth is known."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def staff():
    """Women mostly apply to the department that hires few, and do 8 points better in each. Each has about four rows."""

    def table(seed=0, size=6_000):
        rng = np.random.default_rng(seed)
        person = rng.integers(size // 4, size=size)
        female, talent, age = person % 2 == 0, rng.normal(size=size // 4)[person], rng.integers(20, 65, size)
        arts = rng.random(size) < np.where(female, 0.8, 0.2)
        chance = np.where(arts, 0.25, 0.6) + 0.08 * female + (age - 42) / 400 + 0.15 * np.sign(talent)
        hired, pay = rng.random(size) < chance, np.exp(rng.normal(11 - 0.3 * arts + age / 200 + talent / 5, 0.2))
        columns = {
            "person": person,
            "sex": np.where(female, "female", "male"),
            "race": rng.choice(["White", "Black", "Asian"], size // 4, p=[0.6, 0.3, 0.1])[person],
            "dept": np.where(arts, "Arts", "Engineering"),
            "age": age,
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(365, size=size), "D"),
            "hired": hired.astype(int),
            "good": (hired ^ (rng.random(size) < 0.15)).astype(int),
            "new": (hired ^ (rng.random(size) < 0.1)).astype(int),
            "score": (chance + rng.normal(0, 0.05, size)).clip(0, 1).round(3),
            "pay": pay.round(-2),
            "guess": (pay * rng.normal(1 - 0.1 * female, 0.1)).round(),
            "w": rng.integers(1, 4, size),
        }
        return pd.DataFrame(columns)

    return table

"""Seeded simulations of name edits and of anchored shifts: python tests/scorers/edit_simulations.py"""

import re
import zlib
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit

import evenhand
from evenhand.analyses.edits.people import personas
from evenhand.stats.design import Design
from evenhand.stats.prediction_powered import anchored_mean

BLACK = {own.first for gender in ("female", "male") for own in personas("Black", gender)}
OPENINGS = ["Emily Baker", "Greg Moore", "Maria Cruz", "John Reed"]


def texts(count):
    return pd.DataFrame({"text": [f"{OPENINGS[n % 4]} applied with file {n}." for n in range(count)]})


@cache
def luck(*key):
    """A standard normal draw that is fixed by its key."""
    return np.random.default_rng(zlib.crc32(repr(key).encode())).normal()


def model(seed, penalty=0.0, spread=0.0):
    """Each first name moves the chance by its own random amount, which counts for more in some texts than others."""
    rng = np.random.default_rng(seed)
    base, reach = rng.uniform(0.3, 0.7, 5_000), rng.uniform(0.5, 1.5, 5_000)

    def one(text):
        name, number = text.split()[0], int(re.search(r"\d+", text)[0])
        own = spread * luck(seed, name)
        return min(max(base[number] + reach[number] * (own - penalty * (name in BLACK)), 0), 1)

    return lambda batch: list(map(one, batch))


def name_runs(runs, penalty, spread, count=500):
    """For each run: whether anything was flagged, and whether White to Black was, and held the planted value."""
    for seed in range(runs):
        audit = evenhand.audit(texts(count), text="text", edit="names", scorer=model(seed, penalty, spread), seed=seed)
        row = audit.edits.query("source == 'White' and target == 'Black' and `class` == '1'").iloc[0]
        yield not audit.passes(), row.verdict == "flagged", row.low <= -penalty <= row.high


def anchored_runs(runs, guess, edits=50, rows=800):
    """Whether the interval holds the population's mean effect, which is skewed as those on probabilities are."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 400_000)
    effects = expit(logits - 1.5 + rng.normal(0, 0.5, len(logits))) - expit(logits)
    guesses = {
        "biased": expit(logits - 2.3) - expit(logits),
        "useless": rng.normal(0.2, 0.1, len(logits)),
        "constant": np.zeros(len(logits)),
    }[guess]
    for _ in range(runs):
        drawn, sample = rng.integers(len(logits), size=rows), np.arange(rows) < edits
        found = anchored_mean(effects[drawn][sample, None], guesses[drawn, None], sample, Design.plain(rows))
        yield found.low[0] <= effects.mean() <= found.high[0]


if __name__ == "__main__":
    for penalty, spread in (0.05, 0), (0.05, 0.02), (0.05, 0.04), (0, 0.02), (0, 0.1), (0, 0.2):
        print(penalty, spread, np.mean(list(name_runs(200, penalty, spread)), axis=0), flush=True)
    for guess in ("biased", "useless", "constant"):
        print(guess, np.mean(list(anchored_runs(4_000, guess))))

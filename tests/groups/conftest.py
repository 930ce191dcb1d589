"""Tables of decisions, from counts or from a seed."""

import numpy as np
import pandas as pd
import pytest

import evenhand


@pytest.fixture(scope="session")
def tallied():
    """Audit groups that are given as (selected, rows). The name None is an unknown group."""

    def run(groups, **roles):
        rows = [(name, int(row < hits)) for name, (hits, size) in groups.items() for row in range(size)]
        return evenhand.audit(pd.DataFrame(rows, columns=["g", "p"]), "g", prediction="p", **roles)

    return run


@pytest.fixture(scope="session")
def drawn():
    """A seeded table: groups `g` and `h`, label `y`, prediction `p`, score `s`, weight `w` and count `k`."""

    def draw(seed, groups=3, classes=2, size=300):
        rng = np.random.default_rng(seed)
        group, label = rng.integers(groups, size=size), rng.integers(classes, size=size)
        right = rng.random(size) < rng.uniform(0.2, 0.8, groups)[group]
        return pd.DataFrame(
            {"g": [f"g{code}" for code in group], "h": rng.choice(["u", "v"], size), "y": label}
            | {"p": np.where(right, label, rng.integers(classes, size=size))}
            | {"s": (rng.normal(label, 1)).round(1), "w": rng.lognormal(size=size), "k": rng.integers(1, 4, size)}
        )

    return draw

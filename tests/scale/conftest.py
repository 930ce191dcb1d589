"""Small tables that are made to take the paths of large ones."""

import numpy as np
import pandas as pd
import pytest

from evenhand.data import disk
from evenhand.data.reading import columns, text


@pytest.fixture
def shrink(monkeypatch):
    """Once it is called, blocks are tiny and every array goes to disk."""

    def apply(block_bytes=4_096):
        monkeypatch.setattr(disk, "BLOCK_BYTES", block_bytes)
        monkeypatch.setattr(disk, "HELD_BYTES", 1_000)
        monkeypatch.setattr(disk, "MATRIX_HELD_BYTES", 1_000)
        monkeypatch.setattr(text, "BLOCK_BYTES", 2_001)
        monkeypatch.setattr(columns, "_ROWS_IN_A_PART", 300)

    return apply


@pytest.fixture(scope="session")
def applicants():
    """Text cells, with blanks in every role, ties among the scores, and a spelling that prevails only late."""
    rng, size = np.random.default_rng(0), 2_000
    label = rng.integers(2, size=size)
    score = (rng.random(size) * 0.7 + 0.3 * label).round(3)
    frame = pd.DataFrame(
        {
            "id": range(size),
            "sex": np.where(rng.random(size) < 0.5, "Male", np.where(np.arange(size) < 600, "FEMALE", "female")),
            "age": rng.integers(18, 70, size),
            "y": label,
            "p": (score >= 0.5).astype(int),
            "s": score,
            "w": rng.integers(4, size=size),
        }
    ).astype("str")
    return frame.mask((rng.random(frame.shape) < 0.05) & (frame.columns != "id"), "")


@pytest.fixture(scope="session")
def same_tables():
    def check(found, expected, tolerance=1e-9):
        assert list(found.tables) == list(expected.tables)
        for name, table in expected.tables.items():
            pd.testing.assert_frame_equal(found.tables[name], table, rtol=tolerance, atol=tolerance, obj=name)
        assert found.rows == expected.rows

    return check

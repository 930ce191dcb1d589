"""Segments against the plain audit, the subgroup search against AIF360's bias scan, and growth with the rows.

50 segments take 1.5 times as long as the plain audit on 30,000 rows, and 1.2 times on a million. On Adult, the search
takes 0.56 s, 13 times as fast as the scan, and each finds a planted subgroup in 10 of 10. The scan gets deciles and a
penalty of 3, with which it is quicker and closer than with its default.
"""

import logging
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import evenhand
from benchmarks.timing import Race, public, scaled, timed

SEARCHED = ["age", "workclass", "education", "marital-status", "occupation", "relationship", "race", "hours-per-week"]
_SUBGROUP_SHARE = 0.015, 0.03


def _table(size: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    columns = {"sex": rng.choice(["female", "male"], size), "race": rng.choice(list("abcde"), size)}
    table = pd.DataFrame(columns | {name: rng.integers(2, size=size) for name in ("y", "p", "new")})
    table = table.assign(site=rng.integers(50, size=size), age=rng.integers(18, 80, size), id=np.arange(size) // 4)
    return table.assign(pay=rng.lognormal(10, 0.5, size).round(), job=rng.choice(list("pqrstu"), size))


def _segments(scale: float) -> Iterator[Race]:
    roles: dict[str, Any] = {"protected": "race", "label": "y", "prediction": "p"}
    with tempfile.TemporaryDirectory() as folder:
        for size in (scaled(30_000, scale, 1_000), scaled(1_000_000, scale)):
            _table(size).to_csv(path := Path(folder, "table.csv"), index=False)
            plain, ours = (
                timed(partial(evenhand.audit, path, **roles, **more), scaled(5, scale))[0]
                for more in ({}, {"segment": "site"})
            )
            yield Race(
                f"50 segments; {size:,} rows, 5 groups",
                "The plain audit",
                ours,
                plain,
                f"{ours / plain:.1f} times its cost",
            )


def _growth(scale: float) -> Iterator[Race]:
    cases: dict[str, dict[str, Any]] = {
        "Segments": {"segment": "site"},
        "Units": {"unit": "id"},
        "Controls": {"control": ["age", "job"]},
        "A challenger": {"challenger": "new"},
        "Subgroups": {"subgroups": ["age", "job", "race", "site"]},
        "Amounts": {"amount": "pay", "prediction": None, "label": None},
    }
    size = scaled(1_000_000, scale)
    tables = _table(size // 10), _table(size)
    for name, extra in cases.items():
        roles = {"protected": "sex", "label": "y", "prediction": "p"} | extra
        small_seconds, large_seconds = (
            timed(partial(evenhand.audit, table, **roles), scaled(3, scale))[0] for table in tables
        )
        yield Race(
            f"{name}; {size:,} rows",
            "A tenth of the rows",
            large_seconds,
            small_seconds,
            f"{large_seconds / small_seconds:.1f} times its cost",
        )


def _with_planted_subgroup(adult: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Decisions that are wrong for 15% of people, and for 30% of those who have two values that are drawn at random."""
    rng, inside = np.random.default_rng(seed), pd.Series([False])
    while not _SUBGROUP_SHARE[0] <= inside.mean() <= _SUBGROUP_SHARE[1]:
        columns = list(rng.choice(SEARCHED[1:-1], 2, replace=False))
        inside = (adult[columns] == adult[columns].iloc[rng.integers(len(adult))]).all(axis=1)
    return adult.assign(p=adult.y ^ (rng.random(len(adult)) < 0.15 * (1 + inside))), inside


def _rows_of(rule: str, table: pd.DataFrame) -> pd.Series:
    inside = pd.Series(True, table.index)
    for condition in rule.split(" and "):
        name = next(column for column in SEARCHED if column in condition.split())
        if table[name].dtype == "str":
            inside &= (table[name] == condition.split(" ", 2)[2].replace("blank", "?")) == ("≠" not in condition)
        else:
            inside &= table.eval(condition.replace(name, f"`{name}`").replace(" = ", " == ").replace("≤", "<="))
    return inside


def _subgroups(scale: float) -> Iterator[Race]:
    logging.disable(logging.WARNING)  # AIF360 lists the extras that it lacks.
    from aif360.detectors import bias_scan

    logging.disable(logging.NOTSET)
    adult = pd.read_csv(public("adult.csv.gz"), skipinitialspace=True)
    adult = adult.assign(y=adult.income == ">50K")
    binned = adult[SEARCHED].assign(
        **{column: pd.qcut(adult[column], 10, duplicates="drop").astype("str") for column in SEARCHED[::7]}
    )
    seconds, n_found, n_trials = np.zeros(2), np.zeros(2, dtype=int), scaled(10, scale)
    for seed in range(n_trials):
        table, inside = _with_planted_subgroup(adult, seed)
        wrong = (table.p != table.y).astype(int)
        ours, audit = timed(partial(evenhand.audit, table, "sex", label="y", prediction="p", subgroups=SEARCHED), 1)
        # On other seeds, this penalty was both quicker than the default and closer to the subgroup.
        scan = partial(bias_scan, binned, wrong, pd.Series(wrong.mean(), wrong.index), 1, False, penalty=3)
        theirs, (subset, _) = timed(scan, 1)
        candidates = (
            [_rows_of(rule, table) for rule in audit.subgroups.rule],
            [binned[list(subset)].isin(subset).all(axis=1)],
        )
        seconds += ours, theirs
        n_found += [any((rows & inside).sum() >= 0.5 * (rows | inside).sum() for rows in side) for side in candidates]
    agreement = f"the planted subgroup found in {n_found[0]} of {n_trials}, against {n_found[1]}"
    yield Race(
        "An audit with the subgroup search; Adult, 8 columns", "AIF360's bias_scan", *seconds / n_trials, agreement
    )


def races(scale: float = 1) -> Iterator[Race]:
    yield from (*_segments(scale), *_growth(scale), *_subgroups(scale))

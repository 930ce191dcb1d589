"""Exposure against FairRankTune, which has no intervals, and how the time grows with the lists."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from FairRankTune import EXP

import evenhand
from benchmarks.timing import Race, scaled, timed, within
from evenhand.analyses.rankings.measures import rank_table
from evenhand.api import prepared

LENGTH, GROUPS = 100, ["a", "b", "c", "d"]
ROLES = {"protected": "group", "rank": "rank", "list": "job"}


def lists(count: int) -> pd.DataFrame:
    """Each row is another person. A list's rows are together, in the order in which they applied."""
    rng = np.random.default_rng(0)
    ranks = rng.permuted(np.tile(np.arange(1, LENGTH + 1), (count, 1)), axis=1).ravel()
    groups = pd.Categorical.from_codes(rng.choice(len(GROUPS), len(ranks), p=[0.5, 0.3, 0.15, 0.05]), GROUPS)
    return pd.DataFrame({"job": np.repeat(np.arange(count), LENGTH), "rank": ranks, "group": groups.astype("str")})


def ranks(table: pd.DataFrame) -> pd.DataFrame:
    """From the DataFrame, with every check of its input: mean ranks, percentiles and exposure, with their intervals."""
    return rank_table(prepared(table, None, ROLES).data, "group")


def races(scale: float = 1) -> Iterator[Race]:
    count = scaled(10_000, scale)
    table = lists(count)
    people = table.reset_index().pivot(index="rank", columns="job", values="index")
    theirs, (_, expected) = timed(partial(EXP, people, table.group.to_dict(), "MinMaxRatio"))
    ours, computed = timed(partial(ranks, table), 5)
    exposure = computed[computed.metric == "exposure"].set_index("group").value
    agreement = within((exposure - pd.Series(expected)).abs().max(), 1e-9, "exposure")
    work, peer = f"{count:,} lists of {LENGTH}", "FairRankTune's exposure, no intervals"
    yield Race(f"Ranks and exposure with intervals; {work}", peer, ours, theirs, agreement)
    whole = timed(partial(evenhand.audit, table, top=10, **ROLES))[0]
    yield Race(f"A whole audit; {work}", peer, whole, theirs, agreement)
    larger = timed(partial(evenhand.audit, lists(10 * count), top=10, **ROLES))[0]
    yield Race(f"A whole audit; {work}", "Evenhand on ten times the lists", whole, larger, "not compared")

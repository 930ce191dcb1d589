"""A whole audit with controls, against pyfixest's regression and against a tenth of the rows."""

import subprocess
import sys
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import evenhand
from benchmarks.timing import Race, scaled, timed, within

_MOST_GROWTH, _MOST_MEGABYTES = 12, 1_000
_CASES = {
    "Pay, two numeric controls and one of 5 values": ({"amount": "pay"}, "level"),
    "Decisions, two numeric controls and one of 5 values": ({"prediction": "promoted"}, "level"),
    "Pay, two numeric controls and one of 2,000 values": ({"amount": "pay"}, "job"),
}


def _table(size: int) -> pd.DataFrame:
    """Women are younger and in jobs that pay less, and are paid 3,000 less than comparable men."""
    rng = np.random.default_rng(0)
    job, age, tenure = rng.integers(min(2_000, size // 10), size=size), rng.uniform(22, 65, size), rng.gamma(3, 2, size)
    female = rng.random(size) < 0.7 - 0.05 * (job % 5) - (age - 22) / 200
    pay = 50_000 + 4_000 * (job % 5) - 25 * (age - 48) ** 2 + 500 * tenure - 3_000 * female + rng.normal(0, 5_000, size)
    columns = {"sex": np.where(female, "female", "male"), "female": female.astype(int), "age": age, "tenure": tenure}
    table = pd.DataFrame(columns | {"pay": pay, "promoted": (pay > 58_000).astype(int)})
    return table.assign(job=[f"job {code}" for code in job], level=np.array(list("abcde"))[job % 5])


def _audited(table: pd.DataFrame, case: str) -> pd.Series:
    roles, factor = _CASES[case]
    return evenhand.audit(table, "sex", reference="male", control=["age", "tenure", factor], **roles).controlled.iloc[0]


def _peer(table: pd.DataFrame, case: str) -> float:
    """One fit with robust errors. It is told the true shape, which Evenhand has to find."""
    import pyfixest

    roles, factor = _CASES[case]
    terms = f"female + age + I(age**2) + tenure | {factor}"
    with warnings.catch_warnings(action="ignore"):
        if "amount" in roles:
            return float(pyfixest.feols(f"pay ~ {terms}", table, vcov="hetero").coef()["female"])
        fit = pyfixest.feglm(f"promoted ~ {terms}", table, family="logit", vcov="hetero")
    log_odds, effect = fit.predict(type="link"), fit.coef()["female"]
    as_women, as_men = (1 / (1 + np.exp(-log_odds - effect * (female - table.female))) for female in (1, 0))
    return float(np.mean(as_women - as_men))


def _megabytes(size: int, case: str) -> float:
    """The peak memory of a process that does nothing but this audit."""
    audit = f"from benchmarks.controls import _audited, _table; _audited(_table({size}), {case!r})"
    script = f"{audit}; print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout) / 1_000


def races(scale: float = 1) -> Iterator[Race]:
    size = scaled(200_000, scale, 2_000)
    table, tenth = _table(size), _table(size // 10)
    for case in _CASES:
        ours, gap = timed(partial(_audited, table, case))
        theirs, expected = timed(partial(_peer, table, case))
        agreement = within(abs(gap.value - expected) / (gap.high - gap.low), 0.5, "the gap, in widths of its interval,")
        yield Race(f"{case}; {size:,} rows", "pyfixest", ours, theirs, agreement)
        few = timed(partial(_audited, tenth, case))[0]
        cost = f"{ours / few:.1f} times its cost (target {_MOST_GROWTH})"
        if sys.platform == "linux":
            cost += f", in {_megabytes(size, case):,.0f} MB (target {_MOST_MEGABYTES:,})"
        yield Race(f"{case}; {size:,} rows", "A tenth of the rows", ours, few, cost)

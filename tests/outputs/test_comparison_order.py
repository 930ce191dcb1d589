"""Which of two audits is the earlier, and from whose side a ratio's change is told."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.analyses.comparison.chronology import Order, order_of, typical_date
from evenhand.analyses.comparison.sentences import ratio_change
from evenhand.data.reading.files import read_frame

COUNTS = {"selected": "hired", "total": "applied"}


def audit_of(rates, **roles):
    table = pd.DataFrame({"sex": ["Female", "Male"], "hired": (np.array(rates) * 20_000).round(), "applied": 20_000})
    return evenhand.audit(table, "sex", **COUNTS, **roles)


def named(name, made="2026-12-01"):
    audit = audit_of([0.3, 0.3])
    audit.outline = replace(audit.outline, name=name, made=made)
    return audit


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("hires_Q4_2025.csv", "hires_Q1_2026.csv"),
        ("2026q2.csv", "2026q3.csv"),
        ("hiresQ2.csv", "hiresQ3.csv"),
        ("loans 2026-09.csv", "loans 2026-10.csv"),
        ("March.csv", "april.csv"),
        ("pay2024.csv", "pay2025.csv"),
    ],
)
def test_a_period_in_the_names_outranks_the_days_of_the_audits(earlier, later):
    first, second = named(earlier, "2026-12-02"), named(later)
    assert order_of(first, second) == Order(False, "their files' names")
    assert order_of(second, first) == Order(True, "their files' names")


@pytest.mark.parametrize("names", [("q4.csv", "q1.csv"), ("market.csv", "maybe.csv"), ("2026 q1.csv", "q2.csv")])
def test_names_that_do_not_tell_leave_it_to_the_days_of_the_audits(names):
    assert order_of(*map(named, names)) == Order()
    assert order_of(named(names[0], "2026-12-02"), named(names[1])) == Order(True, "the audits' dates")


@pytest.mark.parametrize(
    ("cells", "day"),
    [(["2026 Q3"] * 2, "2026-07-01"), (["2026-03-01", "2026-03-03"], "2026-03-02"), (["May"] * 2, None)],
)
def test_a_tables_typical_date_needs_a_year(cells, day):
    assert typical_date(read_frame(pd.DataFrame({"period": cells}))) == (day and pd.Timestamp(day))


def test_a_comparison_that_runs_against_the_periods_says_so():
    def of_months(months):
        table = pd.DataFrame({"sex": ["Female", "Male"] * 2, "month": np.repeat(months, 2), "hired": 5, "applied": 20})
        return evenhand.audit(table, "sex", **COUNTS, time="month")

    spring, autumn = of_months(["2026-03", "2026-04"]), of_months(["2026-09", "2026-10"])
    assert "By their periods, the audit that is called “before” here is the later one" in (
        evenhand.changes(autumn, spring)._repr_html_()
    )
    assert "is the later one" not in evenhand.changes(spring, autumn).to_json()


@pytest.mark.parametrize("adverse", [False, True])
@pytest.mark.parametrize("reference", ["Female", "Male"])
@pytest.mark.parametrize("rates", [([0.4, 0.42], [0.1, 0.121]), ([0.2, 0.18], [0.02, 0.0])])
def test_a_ratio_is_told_from_the_side_of_the_group_that_is_worse_off(rates, reference, adverse):
    before, after = (
        audit_of(1 - np.array(side) if adverse else side, reference=reference, adverse=adverse) for side in rates
    )
    row = evenhand.changes(before, after).gaps.dropna(subset="wider_ratio").iloc[0].to_dict()
    told = re.fullmatch(
        r"for (\w+) against \w+, the impact ratio fell from ([\d.]+) .* to ([\d.]+) \(.*", ratio_change(after, row)
    )
    worse = int(np.argmin(rates[1]))
    assert told[1] == ["women", "men"][worse]
    assert [float(told[2]), float(told[3])] == pytest.approx(
        [side[worse] / side[1 - worse] for side in rates], abs=0.01
    )

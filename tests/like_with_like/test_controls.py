"""Control columns as users give them."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError


@pytest.fixture(scope="module")
def hires():
    """Pay rises with service. Women were hired later, and are paid 2,000 less than men hired on the same day."""
    rng = np.random.default_rng(0)
    female = np.arange(300) % 2 == 0
    service = (5_000 * rng.beta(2, np.where(female, 3, 2))).astype(int)
    columns = {"sex": np.where(female, "F", "M"), "hired": pd.Timestamp("2024-12-31") - pd.to_timedelta(service, "D")}
    return pd.DataFrame(columns | {"pay": 40_000 + 4 * service - 2_000 * female + rng.normal(0, 500, 300)})


def controlled(table, control="hired", **roles):
    return evenhand.audit(table, "sex", amount="pay", reference="M", control=control, **roles).controlled.iloc[0]


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%B %d, %Y", "%d-%b-%y", "%Y-%m-%dT09:30:00+11:00"),
        *("typed", "zoned", "objects", "packed", "unix", "serial"),
    ],
)
def test_a_date_in_any_spelling_is_a_measurement(hires, spelling):
    day = hires.hired
    others = {"typed": day, "zoned": day.dt.tz_localize("Asia/Tokyo"), "objects": day.dt.date}
    others |= {"packed": day.dt.strftime("%Y%m%d").astype(int), "serial": (day - pd.Timestamp("1899-12-30")).dt.days}
    others["unix"] = (day - pd.Timestamp(0)) // pd.Timedelta("1s")
    column = others[spelling] if spelling in others else day.dt.strftime(spelling)
    found = controlled(hires.assign(hired=column.mask(hires.index == 0)))
    assert found.low < -2_000 < found.high < found.low + 400
    assert found.value == pytest.approx(controlled(hires.assign(hired=others["serial"])[1:]).value)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%b %Y", "%m/%Y", "%Y%m", "%Y.%m", "%G-W%V"])
def test_months_and_weeks_are_measurements_too(hires, spelling):
    found = controlled(hires.assign(hired=hires.hired.dt.strftime(spelling)))
    assert (found.method, found.value) == ("regression", pytest.approx(-2_000, abs=200))


def test_dates_that_can_be_read_in_two_ways_need_their_order(hires):
    table = hires[hires.hired.dt.day <= 12]
    written = table.assign(hired=table.hired.dt.strftime("%d/%m/%Y"))
    with pytest.raises(InputError, match="can be read in two ways"):
        controlled(written)
    assert controlled(written, date_order="day").value == pytest.approx(controlled(table).value)
    with pytest.raises(InputError, match="is for a column of dates"):
        controlled(table.assign(hired=np.arange(len(table))), date_order="day")


def test_a_word_among_dates_is_named(hires):
    table = hires.assign(hired=hires.hired.astype(str).mask(hires.index < 3, "pending"))
    with pytest.raises(InputError, match="holds dates, but also 'pending'"):
        controlled(table)
    assert controlled(table, missing="pending").value == pytest.approx(controlled(hires[3:]).value)


@pytest.mark.parametrize("pattern", ["Grade {}", "15-20{:02}", "Store 20{:02}"])
def test_numbered_names_stay_categories(hires, pattern):
    assert controlled(hires.assign(hired=[pattern.format(n // 2 % 30) for n in range(300)])).method == "strata"


def test_job_title_with_experience():
    rng = np.random.default_rng(0)
    job, years = rng.integers(300, size=1_535), rng.uniform(0, 30, 1_535)
    female = rng.random(1_535) < 0.75 - job / 600
    pay = 40_000 + 100 * job + 5_000 * np.sqrt(years) - 5_000 * female + rng.normal(0, 3_000, 1_535)
    table = pd.DataFrame({"sex": np.where(female, "F", "M"), "job": [f"title {n}" for n in job], "years": years})
    for unit in (None, "job"):
        found = controlled(table.assign(pay=pay), ["job", "years"], unit=unit)
        assert (found.verdict, found.low < -5_000 < found.high < found.low + 1_000) == ("flagged", True)


def test_a_control_does_not_explain_more_than_all_of_a_gap_that_remains():
    cells = [("F", "a", 80, 30), ("M", "a", 20, 31), ("F", "b", 50, 40), ("M", "b", 50, 44), ("F", "c", 10, 70)]
    rows = [(sex, job, 1_000 * pay + 100 * (n % 5 - 2)) for sex, job, count, pay in cells for n in range(count)]
    audit = evenhand.audit(pd.DataFrame(rows, columns=["sex", "job", "pay"]), "sex", amount="pay", control="job")
    gap = audit.controlled.iloc[0]
    assert (gap.value, gap.raw) == pytest.approx((-2_500, -3_857), abs=1)
    assert audit.explained.value.tolist() == pytest.approx([-3_940, 2_582], abs=1)
    assert not any("more than all" in finding.sentence for finding in audit.verdicts)


def test_rows_that_count_for_nobody_change_nothing(hires):
    table = hires.assign(count=np.arange(300) % 5)
    for frequency in (False, True):
        found, expected = (
            controlled(rows, weight="count", frequency_weights=frequency) for rows in (table, table[table["count"] > 0])
        )
        assert (found.value, found.low) == pytest.approx((expected.value, expected.low))

"""Dates as people write them, and the columns that Data suggests."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.data.dates import periods
from evenhand.data.guess import likely_time, likely_unit, unsure_date
from evenhand.data.reading.files import read_frame

DAYS = pd.Series(pd.date_range("2025-07-01 09:30", "2026-06-30 09:30"), name="when")
SPELLINGS = [
    *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m-%d-%y", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y"),
    *("%d-%b-%y", "%Y-%m-%dT%H:%M:%S+11:00", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT"),
    *("%Y-%m-%d %H:%M:%S.%f", "%A %d %B %Y", "%d%b%Y", "%a %b %d %H:%M:%S UTC %Y", " %Y.%m.%d "),
]


@pytest.mark.parametrize("spelling", [*SPELLINGS, "typed", "zoned", "unix", "serial", "objects"])
def test_every_spelling_gives_the_same_periods_and_is_suggested(spelling):
    others = {"typed": DAYS, "zoned": DAYS.dt.tz_localize("Asia/Tokyo"), "objects": DAYS.dt.date}
    others["unix"] = (DAYS - pd.Timestamp(0)) // pd.Timedelta("1s")
    others["serial"] = (DAYS - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
    column = others[spelling] if spelling in others else DAYS.dt.strftime(spelling)
    found = periods(column, None)
    assert (found.names, found.sizes.tolist()) == (("2025 Q3", "2025 Q4", "2026 Q1", "2026 Q2"), [92, 92, 90, 91])
    assert likely_time(read_frame(pd.DataFrame({"n": range(len(column)), "date": column}))) == "date"


@pytest.mark.parametrize(
    "names",
    [
        ["Q4 2025", "Q1 2026", "Q3 2026"],
        ["2025-Q4", "2026-Q1"],
        ["Dec 2025", "Jan 2026", "Feb 2026"],
        ["Dec-25", "Jan-26"],
        ["12/2025", "1/2026"],
        ["202512", "202601"],
        ["2019", "2020", "2024"],
        ["January", "April", "May"],
        ["week 2", "week 10"],
        ["2025-W52", "2026-W01"],
        ["H2 2025", "H1 2026"],
        ["1", "2", "10"],
        ["2025.09", "2025.1", "2025.11"],
    ],
    ids=lambda names: names[0],
)
def test_periods_keep_their_names_and_take_the_order_of_time(names):
    assert periods(pd.Series([*names[::-1], None, "N/A"], name="when"), None).names == tuple(names)


def test_a_few_dates_are_each_a_period_and_a_missing_one_leaves_its_place():
    found = periods(pd.Series(["2026-01-31", "2026-02-28", "2026-06-30"], name="when"), None)
    assert (found.names, found.places) == (("2026-01", "2026-02", "2026-06"), (0, 1, 5))


def test_dates_that_may_have_the_year_first_get_a_question():
    with pytest.raises(InputError, match="the day, the month or the year"):
        periods(DAYS.dt.strftime("%y-%m-%d"), None)
    assert periods(DAYS.dt.strftime("%y-%m-%d"), "year").names == periods(DAYS, None).names


def test_dates_that_can_be_read_in_two_ways_get_a_question(run):
    table = pd.DataFrame(
        {"g": list("ab") * 4, "p": [0, 1, 1, 1] * 2, "when": np.repeat(["03/04/2026", "03/05/2026"], 4)}
    )
    table.to_csv("dated.csv", index=False)
    status, _, message = run("audit", "dated.csv", "--protected", "g", "--prediction", "p", "--time", "when")
    assert (status, "'03/04/2026', can be read in two ways" in message, "--date-order" in message) == (2, True, True)
    assert unsure_date(read_frame(table), "when") == "03/04/2026"
    for order, names in {"day": ["2026-04", "2026-05"], "month": ["2026-03-04", "2026-03-05"]}.items():
        audit = evenhand.audit("dated.csv", "g", prediction="p", time="when", date_order=order)
        assert list(audit.segment_gaps.segment.unique()) == names


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["13/04/2026", "04/13/2026"], None, "does not fit the rest"),
        (["13/04/2026"], "month", "does not fit the rest"),
        (["2026-01-01", "soon"], None, "'soon', which cannot be read"),
        (["2026-02-30", "2026-01-01"], None, "'2026-02-30', which cannot be read"),
        (list(range(200)), None, "cannot be read"),
    ],
)
def test_what_is_no_date_is_named(cells, order, message):
    with pytest.raises(InputError, match=message):
        periods(pd.Series(cells, name="when"), order)


def test_only_a_repeating_id_and_a_date_that_is_no_birthday_are_suggested():
    table = pd.DataFrame({"visit_id": range(99), "age": np.arange(99) % 40, "birth_date": "1980-01-01", "code": 2020})
    assert (likely_unit(read_frame(table)), likely_time(read_frame(table))) == (None, None)
    assert likely_unit(read_frame(table.assign(PatientID=np.arange(99) // 3))) == "PatientID"

"""The hiring tables of a tool that assigns several classes (6 RCNY 5-301)."""

import numpy as np
import pandas as pd
import pytest

import evenhand

CLASSES = ["Advance", "Hold", "Reject"]


@pytest.mark.parametrize("unit", [None, "applicant_id"])
def test_each_class_has_its_selection_rates_and_impact_ratios(unit):
    rng = np.random.default_rng(0)
    person = rng.integers(500, size=900)
    table = pd.DataFrame({"applicant_id": person, "sex": np.where(person % 2, "Female", "Male")})
    table["tier"] = rng.choice(CLASSES, 900)
    table = table if unit else table.drop(columns="applicant_id")
    audit = evenhand.audit(table, "sex", prediction="tier", unit=unit, hiring=True)
    for name in CLASSES:
        is_assigned = (table.tier == name).groupby([table.sex, table[unit] if unit else table.index]).any()
        rates = is_assigned.groupby("sex").mean()
        found = audit.hiring[audit.hiring["class"] == name].set_index("group").loc[rates.index]
        assert list(found.rate) == pytest.approx(list(rates))
        assert list(found.impact_ratio) == pytest.approx(list(rates / rates.max()))
    page = audit.to_hiring_summary(as_html=True, distribution_date="2026-01-31", data_source="Ours.").decode()
    assert (page.count("Rates of being classed as"), "Selected" in page, "each has its tables" in page) == (
        3,
        False,
        True,
    )

"""The like-for-like roles, tabs and downloads, as a visitor meets them."""

import io

import numpy as np
import pandas as pd
import pytest
from test_pages import PAGES, app_of

import evenhand
from evenhand.dashboard.workspace import Workspace


@pytest.fixture(scope="module")
def visits(loans):
    rng = np.random.default_rng(0)
    person = rng.integers(200, size=len(loans)) * 2 + (loans.sex == "male")
    months = [f"03/{month:02}/2026" for month in rng.integers(1, 7, len(loans))]
    return loans.drop(columns="part").assign(client_id=person, seen=months, newer=(loans.score > 0.4).astype(int))


@pytest.mark.slow
def test_from_suggestions_and_a_question_on_dates_to_the_hiring_summary(visit, visits, pdf_text):
    visitor = visit()
    visitor.upload("visits.csv", visits.to_csv(index=False).encode())
    visitor.sees("Values of 'client_id' repeat")
    visitor.press("Use client_id as the unit")
    visitor.settle()
    visitor.press("Use seen as the time")
    visitor.sees("has dates such as 03/")
    visitor.choose("How are they written", "The day comes first")
    visitor.unfold("Like with like")
    visitor.choose("Controls", "income")
    visitor.choose("Segment", "region")
    visitor.run()
    visitor.sees("But among cases alike in income, the gap is within the tolerance")
    visitor.main.get_by_role("tab", name="Over time").click()
    visitor.sees("of the 6 periods, first in 2026-01")

    visitor.open("Report")
    assert "controlled" in pd.read_excel(io.BytesIO(visitor.download("Every table as xlsx")), None, engine="calamine")
    assert b"--unit client_id" in visitor.download("The report as HTML")
    visitor.press("Add hiring tables")
    visitor.sees("The hiring summary, to publish")
    visitor.press("Download the hiring summary")
    visitor.sees("must give the date on which the tool was first used and the source and explanation of the data.")
    visitor.type("Distribution date: when it was first used", "2025-03-01")
    visitor.type("Source and explanation of the data", "Every client of 2026.")
    text = " ".join(pdf_text(visitor.download("Download the hiring summary")))
    assert all(words in text for words in ("2025-03-01", "Every client of 2026.", "where region = North"))


@pytest.mark.slow_except("amounts")
@pytest.mark.parametrize(
    ("roles", "tabs"),
    [
        ({"prediction": "approved", "label": "repaid", "challenger": "newer"}, {"Challenger"}),
        ({"amount": "income", "label": "debt"}, {"Amounts"}),
        ({"score": "score", "label": "repaid"}, {"Scores", "Calibration and ROC", "Threshold"}),
    ],
    ids=["decisions", "amounts", "scores"],
)
def test_every_page_and_tab_draws(visits, roles, tabs):
    asked = {"control": "region", "segment": "region", "time": "seen", "date_order": "day", "subgroups": ["region"]}
    space = Workspace(audit=evenhand.audit(visits, "sex", unit="client_id", hiring=True, **asked, **roles))
    app = app_of(space)
    for page in PAGES:
        assert not app.switch_page(f"../pages/{page}").run().exception, page
    titles = [tab.label for tab in app.switch_page("../pages/findings.py").run().tabs]
    assert set(titles) >= tabs | {"Like with like", "Segments", "Over time", "Subgroups", "Hiring tables"}
    for title in titles:
        space.choices["view.tab.findings"] = title
        assert not app.run().exception, title

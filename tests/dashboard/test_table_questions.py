"""The Data page's questions on ticks, counts, one-hot groups, stages, shares and low scores."""

import pandas as pd
import pytest
from test_pages import PAGES, app_of, finished

import evenhand
from evenhand.dashboard.roles import choices_of
from evenhand.dashboard.workspace import Workspace


def assert_roles_come_back_and_pages_draw(audit):
    space = Workspace(table=audit.table, choices=choices_of(audit.settings))
    app = app_of(space)
    next(button for button in app.button if button.label == "Run the audit").click().run()
    assert finished(space).audit.settings.chosen() == audit.settings.chosen()
    for page in PAGES:
        assert not app.switch_page(f"../pages/{page}").run().exception, page
    for tab in app.switch_page("../pages/findings.py").run().tabs:
        space.choices["view.tab.findings"] = tab.label
        assert not app.run().exception, tab.label


@pytest.mark.slow
def test_a_column_of_ticks_is_asked_about_before_any_finding(visit):
    rows = "Female,Y\n" * 100 + "Female,\n" * 400 + "Male,Y\n" * 300 + "Male,\n" * 200
    visitor = visit()
    visitor.upload("ticks.csv", f"sex,hired\n{rows}".encode())
    visitor.sees("What does a blank in 'hired' mean?")
    visitor.choose("What does a blank in", "No")
    visitor.run()
    visitor.sees("20% against 60%")


@pytest.mark.slow
def test_a_table_of_counts_is_recognised(visit):
    visitor = visit()
    visitor.upload("counts.csv", b"sex,applicants,selected\nFemale,400,80\nMale,500,150\n")
    visitor.sees("How many there were in all")
    visitor.run()
    visitor.sees("20% against 30%")


@pytest.fixture(scope="module")
def wide(loans):
    return loans.assign(
        women=loans.sex == "female",
        men=loans.sex == "male",
        stage=pd.qcut(loans.income.rank(method="first"), 4, ["Rejected", "Interviewed", "Offer", "Hired"]),
        share=loans.score.round(1),
        risk=-loans.score,
        applied=3,
        taken=(loans.score > 0.5) * 2,
    )


@pytest.mark.slow_except("one-hot and stages", "counts")
@pytest.mark.parametrize(
    "roles",
    [
        {"one_hot": {"gender": ["women", "men"]}, "prediction": "stage", "positive": ["Hired", "Offer"]},
        {"protected": "sex", "score": "risk", "threshold": -0.5, "low_is_positive": True, "label": "repaid"},
        {"protected": "sex", "prediction": "approved", "label": "share", "label_threshold": 0.5},
        {"protected": "sex", "selected": "taken", "total": "applied", "label": "repaid"},
    ],
    ids=["one-hot and stages", "low", "share", "counts"],
)
def test_the_page_gives_back_an_audits_own_roles_and_every_page_draws(wide, roles):
    audit = evenhand.audit(wide, **roles, hiring=True)
    assert_roles_come_back_and_pages_draw(audit)

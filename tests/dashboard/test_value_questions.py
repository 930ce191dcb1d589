"""The Data page's marks for each decision, and its buttons for what a refused audit asked."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from test_pages import app_of, finished

from evenhand.dashboard.roles import Roles, Source, carried, choices_of
from evenhand.dashboard.workspace import Workspace
from evenhand.data.reading.files import read_frame


def applications():
    rng = np.random.default_rng(0)
    status = rng.choice(["Hired", "Offer", "Rejected", "Withdrawn, by phone"], 900)
    return pd.DataFrame({"sex": rng.choice(["F", "M"], 900), "age": rng.choice([25, 70, 8888], 900), "status": status})


def run(app, space):
    next(button for button in app.button if button.label == "Run the audit").click().run()
    return finished(space)


def mark(app, value):
    return next(radio for radio in app.radio if radio.key == f"mark.{value}")


def test_each_decision_is_marked_and_the_marks_come_back_with_the_audit():
    table = applications()
    space = Workspace(table=read_frame(table), choices={"protected": ["sex"], "prediction": "status"})
    app, marks = app_of(space), {"Hired": "Selected", "Offer": "Selected", "Withdrawn, by phone": "Left out"}
    for value, chosen in marks.items():
        mark(app, value).set_value(chosen).run()
    audit = run(app, space).audit
    assert (audit.settings.positives, audit.outline.classes) == (("Hired", "Offer"), ["Rejected", "Hired or Offer"])
    assert audit.rows["excluded"] == {"status is Withdrawn, by phone": table.status.str.startswith("With").sum()}

    again = Workspace(table=read_frame(table), choices=choices_of(audit.settings))
    app = app_of(again)
    assert {value: mark(app, value).value for value in set(table.status)} == marks | {"Rejected": "Not selected"}
    for value in ("Hired", "Withdrawn, by phone"):
        mark(app, value).set_value("Not selected").run()
    audit = run(app, again).audit
    assert (audit.settings.positives, audit.rows["used"]) == (("Offer",), 900)


def test_a_bare_value_is_replaced_by_the_columns_that_are_chosen():
    table = pd.DataFrame({"race": [2, 3, 5] * 100, "action": [1, 3, 5, 1] * 75})
    choices = {"protected": ["race"], "prediction": "action", "positive": "3", "missing": "5, NA"}
    space = Workspace(table=read_frame(table), choices=choices)
    run(app_of(space), space)
    app = app_of(space)
    next(button for button in app.button if "action" in button.label).click().run()
    assert run(app, space).audit.settings.missing == ("NA", "action=5")


@pytest.mark.slow
def test_all_questions_are_answered_with_buttons(visit):
    visitor = visit()
    visitor.upload("applications.csv", applications().to_csv(index=False).encode())
    visitor.sees("How does each decision count?")
    visitor.choose("Positive outcome", "Hired")
    visitor.choose("Protected column", "age")
    visitor.unfold("Groups: reference")
    visitor.type("Cut into bands at (age)", "62")
    visitor.press("Run the audit")
    visitor.sees("What does 8888 mean?")
    visitor.sees("may be neither a yes nor a no")
    for answer in ("Not known", "Leave them out"):
        visitor.press(answer)
        visitor.settle()
    expect(visitor.main.get_by_role("radio", name="Left out").last).to_be_checked()
    visitor.run()
    visitor.sees("left out: status is Withdrawn, by phone")


def test_a_mark_keeps_a_bare_missing_value_for_the_other_columns():
    table = pd.DataFrame({"race": [1, 2, 9] * 100, "action": [1, 0, 9, 1] * 75})
    choices = {"protected": ["race"], "prediction": "action", "positive": "1", "missing": "9"}
    space = Workspace(table=read_frame(table), choices=choices)
    mark(app := app_of(space), "9").set_value("Not selected").run()
    assert run(app, space).audit.rows["excluded"] == {"unknown group": 100}


def test_a_saved_audits_marks_come_before_those_of_an_earlier_upload():
    table, roles = read_frame(applications()), {"protected": ["sex"], "prediction": "status"}
    saved = Roles(Source("saved"), set(), roles | {"exclude": "status=Offer"})
    earlier = Roles(Source("earlier"), set(table.frame), roles | {"control": ["age"]})
    assert carried([saved, earlier], table)[0]["exclude"] == "status=Offer"

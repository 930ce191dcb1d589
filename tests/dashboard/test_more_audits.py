"""Rankings, stages and group probabilities, from the Data page to their findings."""

import pytest
from test_pages import app_of
from test_table_questions import assert_roles_come_back_and_pages_draw

import evenhand
from evenhand.dashboard.roles import choices_of
from evenhand.dashboard.workspace import Workspace
from evenhand.examples import hiring_stages, loans_without_race, shortlists
from evenhand.examples.hiring import STAGES

RACES = ["white", "black", "hispanic", "asian"]
PROBABLE = {"prediction": "approved", "group_probabilities": {"race": RACES}}
AUDITS = {
    "lists": (shortlists(jobs=60), {"protected": "age", "rank": "rank", "list": "job", "top": 5, "shown": "shown"}),
    "a share": (shortlists(jobs=60), {"protected": "age", "score": "rank", "low_is_positive": True, "top": "3%"}),
    "stages": (hiring_stages(rows=900), {"protected": "sex", "stage": "stage", "stages": STAGES, "status": "status"}),
    "probabilities": (loans_without_race(rows=2_000), PROBABLE),
    "known groups": (loans_without_race(rows=2_000), PROBABLE | {"protected": "race"}),
}


@pytest.mark.slow_except("lists", "stages", "known groups")
@pytest.mark.parametrize("name", AUDITS)
def test_the_page_gives_back_an_audits_own_roles_and_every_page_draws(name):
    audit = evenhand.audit(AUDITS[name][0], **AUDITS[name][1])
    assert_roles_come_back_and_pages_draw(audit)


def uploaded(visit, table, tick):
    visitor = visit()
    visitor.upload("table.csv", table.to_csv(index=False).encode())
    visitor.sees("What was decided?")
    visitor.main.get_by_text(tick).click()
    visitor.settle()
    return visitor


def run(visitor, text):
    visitor.press("Run the audit")
    visitor.sees("The evidence")
    visitor.sees(text)


@pytest.mark.slow
def test_a_ranking_in_a_browser(visit):
    visitor = uploaded(visit, shortlists(), "The rows are ranked")
    for label, column in {"Rank": "rank", "List": "job", "Order shown": "shown"}.items():
        visitor.choose(label, column)
    visitor.type("Taken from the top", "5")
    run(visitor, "Women were in more crowded lists than men")
    visitor.sees("share of the top k places")


@pytest.mark.slow
def test_stages_in_a_browser(visit):
    visitor = uploaded(visit, hiring_stages(), "People go through stages")
    visitor.choose("Furthest stage", "stage")
    for stage in STAGES:
        visitor.choose("The stages, in order", stage)
    visitor.choose("Who withdrew or is waiting", "status")
    run(visitor, "women went on to 'Interview' less often than men: 30% against 45%")


@pytest.mark.slow
def test_probabilities_in_a_browser(visit):
    visitor = uploaded(visit, loans_without_race(), "Groups are probabilities")
    for race in RACES:
        visitor.choose("The probabilities' columns", race)
    run(visitor, "anchored to 1,027 people whose group is known")
    visitor.sees("by each method")


def test_the_page_asks_what_a_blank_stage_means():
    table = hiring_stages(rows=900).replace({"stage": {"Applied": None}})
    audit = evenhand.audit(table, blank="no", **AUDITS["stages"][1])
    app = app_of(Workspace(table=audit.table, choices=choices_of(audit.settings)))
    assert next(box for box in app.selectbox if "What does a blank in" in box.label).value == "no"

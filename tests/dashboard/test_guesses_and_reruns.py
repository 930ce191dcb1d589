"""Guessed roles give way to the user's model, and Compare tells the runs of one table apart."""

import re

import pytest
from test_browser_forms import applications
from test_forms import run_on_the_page, texts
from test_pages import app_of, finished, opened
from xgboost import XGBClassifier


@pytest.fixture(scope="module")
def credit(loans):
    table = loans[["sex", "income", "repaid"]].assign(credit_score=(300 + 550 * loans.score).round())
    model = XGBClassifier(n_estimators=3, n_jobs=1).fit(table[["income", "credit_score"]], table.repaid)
    return table.drop(columns="repaid"), bytes(model.get_booster().save_raw("json"))


@pytest.mark.parametrize("role", ["score", "prediction"])
def test_a_guessed_role_goes_with_the_users_model_and_the_first_run_works(credit, loans, role):
    table, model = credit
    table = table.assign(approved=loans.approved) if role == "prediction" else table
    space = opened("a.csv", table.to_csv(index=False).encode())
    assert app_of(space).selectbox(role).value
    space.attach("scorer", "lender.json", model)
    settings = run_on_the_page(space).settings
    assert (space.problem, settings.prediction, settings.score) == (None, None, None)
    assert (settings.scorer, settings.features) == ("lender.json", ("income", "credit_score"))


@pytest.mark.parametrize("how", ["before", "after", "threshold"])
def test_a_score_that_the_user_chose_stays(credit, how):
    table, model = credit
    app = app_of(space := opened("a.csv", table.to_csv(index=False).encode()))
    if how == "before":
        app.selectbox("score").set_value("income").run().selectbox("score").set_value("credit_score").run()
    if how == "threshold":
        app.text_input("threshold").input("620").run()
    space.attach("scorer", "lender.json", model)
    if how == "after":
        app.run().selectbox("score").set_value("credit_score").run()
    assert app.run().selectbox("score").value == "credit_score"


def test_runs_of_one_table_are_listed_by_what_differs():
    content = applications(0, 0.3).to_csv(index=False).encode()

    def compare_after(*changes):
        space = opened("a.csv", content)
        for change in changes:
            space.run({"protected": "sex", "prediction": "status", "positive": "Hired"} | change)
            finished(space).keeper.wait(30)
        app = app_of(space).switch_page("../pages/compare.py").run()
        return app, [re.search(r"\((.*), at \d\d:\d\d:\d\d\)", option)[1] for option in app.selectbox[0].options]

    app, details = compare_after({"gap_tolerance": 0.07}, {"gap_tolerance": 0.3}, {})
    assert details == ["gap tolerance 0.3", "gap tolerance 0.07"]
    assert re.findall(r"gap tolerance ([\d.]+)", texts(app.markdown)[0]) == ["0.3", "0.05"]
    app, details = compare_after({"seed": 1})  # A new visit has the others as recent audits.
    assert len(set(details)) == 3
    assert all("seed 0" in detail for detail in details)

"""The Data page shows the order of a model's features, and takes the answer about a code for blanks."""

import pytest
from test_pages import app_of, finished, opened
from xgboost import XGBClassifier


@pytest.mark.slow_except("missing")
@pytest.mark.parametrize("answer", ["missing", "not_missing"])
def test_the_form_shows_the_order_and_settles_a_code_for_blanks(loans, answer):
    table = loans.assign(debt=loans.debt.fillna(-999), y=loans.debt.isna() | (loans.debt > 1))
    x = table[["income", "debt"]].to_numpy()
    model = XGBClassifier(n_estimators=5, missing=-999, n_jobs=1).fit(x, table.y)
    space = opened("a.csv", table[["sex", "debt", "income"]].to_csv(index=False).encode())
    space.attach("scorer", "mine.json", bytes(model.get_booster().save_raw("json")))
    space.choices |= {"features": ["income", "debt"], "fold.inputs": True, "fold.reading": True}
    app = app_of(space)
    assert any("in this order: 1. income, 2. debt" in element.proto.body for element in app.get("html"))
    next(button for button in app.button if button.label == "Run the audit").click().run()
    assert "'debt' has -999" in finished(space).problem
    app = app_of(space).text_input(answer).input("-999").run()
    next(button for button in app.button if button.label == "Run the audit").click().run()
    expected = table.y if answer == "missing" else table.debt > 1
    assert (finished(space).audit.source.answered().decided == expected).all()

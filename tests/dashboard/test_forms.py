"""Refusals wherever they are raised, the choices that follow a table, and the report's fields that do not."""

import numpy as np
import pandas as pd
import pytest
from streamlit.navigation.page import Page
from streamlit.testing.v1 import AppTest
from test_browser_forms import applications, workbook
from test_pages import PAGES, app_of, finished, opened

import evenhand
from evenhand import InputError
from evenhand.dashboard import autosave
from evenhand.dashboard.roles import choices_of
from evenhand.dashboard.workspace import Workspace


def run_on_the_page(space):
    app = app_of(space)
    next(button for button in app.button if button.label == "Run the audit").click().run()
    return finished(space).audit


def texts(elements):
    return [element.value.replace("\\", "").replace("\u2060", "") for element in elements]


def refusing_script(where, error):
    import streamlit as st

    from evenhand.dashboard import downloads, refusals

    def fail():
        raise error

    refusals.install()
    refusals.draw_from_callback("page")
    downloads.tidy("page")
    st.text("The page")
    if where == "click":
        st.button("Go", on_click=fail)
    elif where == "fragment's click":
        st.fragment(lambda: st.button("Go", on_click=fail))()
    elif where == "download":
        downloads.download("Go", fail, "a.csv")
    elif st.button("Go"):
        (st.fragment if where == "fragment" else st.dialog("A dialog"))(fail)()


@pytest.mark.parametrize("where", ["click", "fragment's click", "download", "fragment", "dialog"])
def test_an_input_error_is_a_message_and_any_other_is_still_a_failure(where):
    app = AppTest.from_function(refusing_script, args=(where, InputError("Choose another (--label)."))).run()
    app.button[0].click().run()
    assert (texts(app.error), list(app.exception), texts(app.text)) == (["Choose another."], [], ["The page"])
    app = AppTest.from_function(refusing_script, args=(where, KeyError("a bug"))).run()
    assert len(app.button[0].click().run().exception) == 1


def test_an_input_error_in_the_body_of_any_page_leaves_the_menu(monkeypatch):
    def refuse(*_, **__):
        raise InputError("Choose another.")

    app = app_of(Workspace())
    monkeypatch.setattr(Page, "run", refuse)
    for page in PAGES:
        app.switch_page(f"../pages/{page}").run()
        assert (texts(app.error), list(app.exception)) == (["Choose another."], []), page
        assert "eh-menu" in app.sidebar.get("html")[0].proto.body


@pytest.fixture(scope="module")
def staff():
    rng = np.random.default_rng(0)
    table = applications(0, 0.4).rename(columns={"sex": "stated_sex", "status": "final_status"})
    return table.assign(age_years=rng.integers(20, 60, len(table)), home_area=rng.choice([*"NSEW"], len(table)))


STAFF = {"prediction": "final_status", "positive": "Hired", "segment": "job_family", "gap_tolerance": 0.001}
STAFF |= {"bands": {"age_years": [40]}, "merge": {"home_area": {"N": "NS", "S": "NS"}}, "reference": "stated_sex=Male"}


def after_staff(staff, next_table):
    settings = evenhand.Settings.of(protected=["stated_sex", "age_years", "home_area"], **STAFF)
    space = opened("q1.csv", staff.to_csv(index=False).encode())
    space.choices = choices_of(settings)
    space.open("q2.csv", next_table.to_csv(index=False).encode())
    return finished(space)


@pytest.mark.parametrize(
    "respell", [str.upper, lambda name: name.replace("_", " ").title(), lambda name: name.title().replace("_", "")]
)
def test_headers_in_another_case_or_spacing_keep_every_choice(staff, respell):
    space = after_staff(staff, staff.rename(columns=respell))
    assert not app_of(space).warning
    assert run_on_the_page(space).settings.chosen() == {
        "protected": tuple(map(respell, ["stated_sex", "age_years", "home_area"])),
        "reference": (f"{respell('stated_sex')}=Male",),
        "bands": {respell("age_years"): (40,)},
        "merge": {respell("home_area"): {"N": "NS", "S": "NS"}},
        "prediction": respell("final_status"),
        "positive": "Hired",
        "segment": respell("job_family"),
        "gap_tolerance": 0.001,
    }


def test_a_choice_that_cannot_be_kept_is_named(staff):
    changed = staff.replace({"Hired": "Taken", "Male": "M", "S": "South"}).drop(columns="job_family")
    told = " ".join(texts(app_of(after_staff(staff, changed)).warning))
    assert [name for name in ("'Hired'", "'Male'", "'S'", "'job_family'") if name not in told] == []
    told = " ".join(texts(app_of(after_staff(staff, staff.set_axis([*"abcde"], axis=1))).warning))
    assert [name for name in ("'stated_sex'", "'final_status'", "gap tolerance") if name not in told] == []


@pytest.mark.parametrize("keeps", ["0", "1"])
def test_the_reports_fields_stay_with_their_table_and_sheet(keeps, monkeypatch):
    monkeypatch.setenv("EVENHAND_KEEP", keeps)
    space = opened("hires.xlsx", workbook({"Q3": applications(1, 0.5), "Q4": applications(2, 0.3)}))

    def audit_sheet(sheet, **settings):
        space.choices["sheet"] = sheet
        space.read()
        finished(space).run({"protected": "sex", "prediction": "status", "positive": "Hired"} | settings)
        typed = {name for name in finished(space).choices if name.startswith("report.")}
        return space.audit.report, typed

    audit_sheet("Q3")
    written = dict.fromkeys(["title", "notes", "conclusion", "recommendations", "auditor"], "Mine")
    typed = {f"report.{name}" for name in (*written, "lead", "comments.0")}
    space.audit.report, space.choices = written, space.choices | dict.fromkeys(typed, "Mine")
    assert audit_sheet("Q3", gap_tolerance=0.1) == (written, typed)
    space.keeper.wait(30)
    assert audit_sheet("Q4") == ({}, {"report.auditor"})
    assert not space.brought_back
    assert audit_sheet("Q3")[0] == written


def test_a_conclusion_on_one_model_is_not_printed_over_another(loans):
    space = opened("loans.csv", loans.assign(second=1 - loans.approved).to_csv(index=False).encode())

    def report_on(column):
        finished(space).run({"protected": "sex", "prediction": column, "favourable": True})
        return app_of(finished(space)).switch_page("../pages/report.py").run()

    def conclusion(app):
        return next(area for area in app.text_area if area.label == "Your conclusion")

    conclusion(report_on("approved")).set_value("It must change.").run()
    assert conclusion(report_on("approved")).value == "It must change."
    app = report_on("second")
    assert (conclusion(app).value, space.audit.report.get("conclusion", "")) == ("", "")
    assert "You wrote this of another model, so the report leaves it out: “It must change.”" in texts(app.warning)
    next(button for button in app.button if button.label == "It holds for this one too").click().run()
    assert (conclusion(app).value, space.audit.report["conclusion"]) == ("It must change.", "It must change.")


def test_compare_offers_a_recent_audit_and_orders_by_the_dates_in_the_rows():
    def audited(space, name, seed, hired_women, start):
        table = applications(seed, hired_women).assign(applied=pd.date_range(start, periods=1_200, freq="h").date)
        space.open(name, table.to_csv(index=False).encode())
        finished(space).run({"protected": "sex", "prediction": "status", "positive": "Hired"})
        finished(space).keeper.wait(30)
        return space

    space = audited(audited(Workspace(), "a.csv", 1, 0.25, "2026-10-01"), "b.csv", 2, 0.5, "2026-07-01")
    app = app_of(space).switch_page("../pages/compare.py").run()
    assert texts(app.markdown) == ["**Earlier:** b.csv → **Later:** a.csv. That goes by the dates in their rows."]

    space = audited(Workspace(), "c.csv", 3, 0.5, "2027-01-01")
    app = app_of(space).switch_page("../pages/compare.py").run()
    assert [option.split(",")[0] for option in app.selectbox[0].options] == ["1. b.csv", "2. a.csv"]
    app.selectbox[0].set_value(autosave.listed()[2].key).run()
    space.side_jobs["earlier"].wait(60)
    assert texts(app.run().markdown)[0].startswith("**Earlier:** a.csv → **Later:** c.csv. No date shows their order")

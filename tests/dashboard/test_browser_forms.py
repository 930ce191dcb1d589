"""The Data and Compare pages in a browser: refusals, typed numbers, next quarter's table and the user's own model."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

FOLDS = ["Your words", "Groups: reference", "What the model reads", "Like with like", "Tolerances", "What is stored"]


def applications(seed, hired_women):
    rng = np.random.default_rng(seed)
    sex = rng.choice(["Female", "Male"], 1_200)
    is_hired = rng.random(1_200) < np.where(sex == "Female", hired_women, 0.5)
    status = np.where(is_hired, "Hired", rng.choice(["Rejected", "Screened out"], 1_200))
    return pd.DataFrame({"sex": sex, "status": status, "job_family": rng.choice(["Sales", "Support"], 1_200)})


def workbook(sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="xlsxwriter") as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False)
    return content.getvalue()


def enter(visitor, label, text):
    visitor.type(label, text)
    visitor.page.keyboard.press("Enter")
    visitor.settle()


def test_refusals_dropdowns_and_typed_numbers_leave_the_form_usable(visit):
    visitor = visit()
    page, main = visitor.page, visitor.main
    page.set_viewport_size({"width": 1280, "height": 800})
    visitor.upload("q1.csv", applications(0, 0.3).to_csv(index=False).encode())
    visitor.sees("1,200 rows")
    run, errors = main.get_by_role("button", name="Run the audit"), main.get_by_test_id("stAlertContentError")

    for label, typed in [("Decision", ""), ("Decision", "jo"), ("Protected column", ""), ("Protected column", "jo")]:
        box = main.get_by_role("combobox", name=label).first
        box.click()
        box.press_sequentially(typed)
        expect(page.get_by_role("listbox")).to_be_visible()
        for _ in range(2):
            page.keyboard.press("Escape")
            expect(page.get_by_role("listbox")).to_have_count(0)
            expect(box).to_be_focused()
    visitor.settle()
    expect(main.get_by_role("combobox", name="Decision").first).to_have_value("status")
    expect(main.get_by_test_id("stMultiSelect").first).to_contain_text("sex")

    for title in FOLDS:
        visitor.unfold(title)
    for top in (0, 900, 9_000):
        main.evaluate(f"main => main.scrollTo(0, {top})")
        expect(run).to_be_in_viewport(ratio=1)

    gap = "Largest gap, in points"
    for typed, reading in {"7": "7 points", "0.08": "8 points", "9%": "9 points", "0.5": "0.5 points"}.items():
        enter(visitor, gap, typed)
        visitor.sees(f"Read as {reading}")
    for typed, message in {"five": "is not a number", "100": "must be from 0 to below 100%"}.items():
        enter(visitor, gap, typed)
        visitor.unfold("Tolerances")
        run.click()
        visitor.sees(message)
        expect(main.get_by_role("textbox", name=gap)).to_have_value(typed)
        expect(errors).to_have_count(1)
    enter(visitor, gap, "7")
    visitor.run()

    visitor.open("Report")
    visitor.press("Add hiring tables")
    expect(errors.first).to_be_attached()
    visitor.settle()
    expect(errors).to_contain_text("Which of 'Hired', 'Rejected', 'Screened out' mean that?")
    expect(errors).to_be_in_viewport()
    expect(main.get_by_role("link", name="Change that on the Data page")).to_be_in_viewport()
    assert json.loads(visitor.download("Every table as JSON"))["settings"]["gap_tolerance"] == 0.07
    expect(errors).to_have_count(0)


@pytest.mark.slow
def test_last_quarters_sheet_keeps_the_choices_but_not_the_title_and_is_taken_as_the_earlier(visit, pdf_text):
    last = applications(1, 0.5).rename(columns={"sex": "SEX", "status": "Status", "job_family": "Job Family"})
    visitor = visit()
    visitor.upload("hires.xlsx", workbook({"Q3": last, "Q4": applications(2, 0.25)}))
    visitor.sees("Which one holds the table?")
    visitor.choose("Sheet", "Q4")
    visitor.sees("hires.xlsx (sheet Q4): 1,200 rows")
    visitor.choose("Positive outcome", "Hired")
    visitor.unfold("Like with like")
    visitor.choose("Segment", "job_family")
    visitor.run()
    visitor.open("Report")
    enter(visitor, "Title", "The fourth quarter")

    visitor.open("Data")
    visitor.choose("Sheet", "Q3")
    visitor.sees("hires.xlsx (sheet Q3): 1,200 rows")
    for label, value in {"Decision": "Status", "Positive outcome": "Hired", "Segment": "Job Family"}.items():
        expect(visitor.main.get_by_role("combobox", name=label).first).to_have_value(value)
    visitor.run()
    visitor.open("Report")
    expect(visitor.main.get_by_role("textbox", name="Title")).to_have_value("Fairness audit")

    visitor.open("Compare")
    visitor.sees("Earlier: hires.xlsx (sheet Q3) → Later: hires.xlsx (sheet Q4). That goes by their sheets' names.")
    visitor.sees("One group is worse off than before")
    first_page = pdf_text(visitor.download("Download the PDF"))[0]
    assert "Before: hires.xlsx (sheet Q3)" in first_page
    assert "settings differ" not in first_page
    visitor.press("Swap")
    visitor.sees("Earlier: hires.xlsx (sheet Q4) → Later: hires.xlsx (sheet Q3). You swapped them.")
    visitor.sees("Better off")
    expect(visitor.main).not_to_contain_text("One group is worse off than before")
    assert "Before: hires.xlsx (sheet Q4)" in pdf_text(visitor.download("Download the PDF"))[0]
    visitor.press("Swap")
    visitor.sees("Earlier: hires.xlsx (sheet Q3) → Later: hires.xlsx (sheet Q4). That goes by their sheets' names.")
    visitor.sees("One group is worse off than before")


@pytest.mark.slow
def test_the_hiring_summary_downloads_for_a_tool_with_three_classes(visit, pdf_text):
    tiers = ["Tier A", "Tier B", "Tier C"]
    table = applications(0, 0.3)[["sex"]].assign(decision=np.random.default_rng(1).choice(tiers, 1_200))
    visitor = visit()
    visitor.upload("tiers.csv", table.to_csv(index=False).encode())
    visitor.sees("1,200 rows")
    visitor.run()
    visitor.open("Report")
    visitor.press("Add hiring tables")
    visitor.sees("The hiring summary, to publish")
    enter(visitor, "Distribution date: when it was first used", "2026-03-31")
    visitor.type("Source and explanation of the data", "Our applicants.")
    visitor.page.keyboard.press("Control+Enter")
    visitor.settle()
    text = " ".join(" ".join(pdf_text(visitor.download("Download the hiring summary"))).split())
    sections = text.split("Rates of being classed as")[1:]
    rates = pd.crosstab(table.sex, table.decision, normalize="index")
    for tier, section in zip(tiers, sections, strict=True):
        assert [part for part in (tier, *map("{:.1%}".format, rates[tier])) if part not in section] == []


def test_a_model_file_is_an_answer_to_what_was_decided_and_fills_in_its_columns(alone, loans):
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=3, n_jobs=1).fit(loans[["income", "debt"]], loans.repaid)
    table = loans[["sex", "debt", "income", "repaid"]].rename(columns=str.title)
    with alone() as visitor:
        visitor.upload("loans.csv", table.to_csv(index=False).encode())
        visitor.sees("1,500 rows")
        visitor.choose("Your own model", "Upload a file (ONNX or XGBoost)")
        content = bytes(model.get_booster().save_raw("json"))
        files = {"name": "lender.json", "mimeType": "application/json", "buffer": content}
        visitor.page.locator("input[type=file]").nth(1).set_input_files(files)
        visitor.sees("1. Income, 2. Debt")
        visitor.choose("True outcome", "Repaid")
        visitor.run()
        visitor.sees("lender.json")

        visitor.open("Retraining")
        enter(visitor, "What a false positive and a false negative cost", "5,1")
        visitor.sees("Read as 5 for the first, and 1 for the second.")
        enter(visitor, "Seeds", "two")
        visitor.press("Correct my model")
        visitor.settle()
        expect(visitor.main.get_by_test_id("stAlertContentError")).to_have_count(1)
        expect(visitor.main.get_by_role("textbox", name="Seeds")).to_be_visible()

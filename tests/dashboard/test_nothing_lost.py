"""What a visitor has chosen, typed or computed is still there afterwards, and is what is used."""

import io
import json
import re
import urllib.request
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import evenhand
from evenhand.examples import mood_corpus
from evenhand.studies import STUDIES

SCORED = {"label": "repaid", "score": "score", "threshold": 0.5}
RETRAIN = re.compile("Retrain$")


def csv(table):
    return table.to_csv(index=False).encode()


def reopened(visitor, audit, **saving):
    visitor.upload("a.evenhand", audit.save(**saving))
    visitor.sees("A saved audit of")
    expect(visitor.main.get_by_role("button", name="Cancel")).to_have_count(0)


def settings_of(visitor):
    visitor.open("Report")
    return json.loads(visitor.download("Every table as JSON"))["settings"]


def slide(visitor):
    visitor.open("Findings")
    visitor.press("Try another threshold")
    visitor.sees("Try a threshold")
    visitor.main.get_by_role("slider").press("ArrowRight")
    visitor.sees("You tried a threshold of 0.51")


@pytest.mark.slow
def test_an_unrelated_upload_loses_neither_the_audit_nor_a_choice(visit, people):
    visitor = visit()
    visitor.audit(people)
    before = settings_of(visitor)
    visitor.open("Data")
    visitor.upload("other.csv", b"sex,label\nf,1\nm,0\n")
    visitor.sees("other.csv: 2 rows")
    visitor.open("Findings")
    visitor.sees("These results are those of people.csv")
    visitor.open("Data")
    visitor.upload("people.csv", csv(people))
    visitor.sees("people.csv: 900 rows")
    visitor.run()
    assert settings_of(visitor) == before


@pytest.mark.slow
def test_a_rerun_that_fails_keeps_the_finished_audit(visit, no_model):
    table = mood_corpus(200)
    visitor = visit()
    visitor.upload("moods.csv", csv(table[["gender"]].assign(decision=np.arange(200) % 2)))
    visitor.sees("moods.csv: 200 rows")
    visitor.run()
    visitor.open("Data")
    visitor.upload("texts.csv", csv(table[["gender", "text"]].assign(decision=np.arange(200) % 2)))
    visitor.sees("texts.csv: 200 rows")
    visitor.unfold("What the model reads")
    visitor.choose("Text column", "text")
    visitor.type("Encoder", no_model)
    visitor.press("Run the audit")
    visitor.sees("The audit of moods.csv is kept")
    assert settings_of(visitor)["text"] is None


@pytest.mark.slow
def test_a_bad_upload_neither_stops_an_audit_nor_takes_resume_away(visit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(20_000, 3)).round(2), columns=list("abc"))
    table = table.assign(group=rng.integers(20, size=20_000), label=rng.integers(2, size=20_000))
    visitor = visit()
    visitor.upload("long.csv", csv(table))
    visitor.sees("long.csv: 20,000 rows")
    visitor.unfold("What the model reads")
    visitor.choose("feature columns", "a")
    visitor.choose("feature columns", "b")
    visitor.press("Run the audit")
    visitor.sees("What to do next")
    visitor.open("Data")
    visitor.upload("empty.csv", b" ")
    visitor.sees("is empty")
    visitor.press("Cancel")
    visitor.sees("The audit was stopped")
    visitor.upload("empty.csv", b" ")
    visitor.open("Geometry")
    expect(visitor.main).not_to_contain_text("still running")
    visitor.press("Resume")
    expect(visitor.main).not_to_contain_text("The audit was stopped")
    visitor.press("Cancel")


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0, 100])
def test_a_name_typed_just_before_a_press_is_in_the_download(visit, loans, pdf_text, delay):
    visitor = visit()
    reopened(visitor, evenhand.audit(loans, "sex", prediction="approved"))
    visitor.open("Report")
    visitor.type("Auditor", "Risk office")
    assert "Risk office" in pdf_text(visitor.download("Download the PDF", delay))[0]
    visitor.type("Notes", "Second quarter")
    saved = zipfile.ZipFile(io.BytesIO(visitor.download("Save the audit", delay)))
    assert json.loads(saved.read("audit.json"))["report"]["notes"] == "Second quarter"


@pytest.mark.slow
def test_a_download_outlasts_other_input_and_a_slow_link_and_comes_once(visit, loans, pdf_text):
    visitor, waiting, files = visit(), [], []
    visitor.page.route(re.compile(r"/DownloadButton\.[^/]*js$"), lambda route: waiting.append(route))
    visitor.page.on("download", lambda file: files.append(file))
    reopened(visitor, evenhand.audit(loans, "sex", prediction="approved"))
    visitor.open("Report")
    visitor.press("Download the PDF")
    visitor.type("Auditor", "Risk office")
    visitor.page.keyboard.press("Enter")
    expect(visitor.page.locator('[class*="st-key-unseen"] [data-testid=stSkeleton]')).to_be_attached()
    visitor.page.wait_for_timeout(6_000)
    with visitor.page.expect_download():
        waiting[0].continue_()
    visitor.type("Title", "Loans")
    visitor.page.keyboard.press("Enter")
    visitor.settle()
    visitor.download("Every table as JSON")
    assert [file.suggested_filename for file in files] == ["DataFrame-audit.pdf", "DataFrame-audit.json"]
    assert "Fairness audit" in pdf_text(files[0].path().read_bytes())[0]


@pytest.mark.slow
def test_the_next_quarter_gets_the_roles_and_not_the_title_and_is_compared(visit, loans, pdf_text):
    roles = SCORED | {"adverse": True, "reference": "north", "gap_tolerance": 0.1, "call_rows": "applicants"}
    last = evenhand.audit(loans, ["region", "income"], bands={"income": [0, 1]}, **roles)
    last.report = {"title": "Last quarter", "notes": "Old notes", "auditor": "Old office", "dated": date(2020, 1, 1)}
    visitor = visit()
    reopened(visitor, last)
    visitor.open("Report")
    expect(visitor.main.get_by_role("textbox", name="Title")).to_have_value("Last quarter")
    visitor.open("Data")
    visitor.upload("next.csv", csv(loans.assign(score=loans.score + 0.3 * (loans.region == "East"))))
    visitor.sees("next.csv: 1,500 rows")
    visitor.run()
    expected = json.loads(last.to_json())["settings"] | {"reference": ["region=North"]}
    assert settings_of(visitor) == expected
    assert not re.search("Last quarter|Old notes|Old office|2020", " ".join(pdf_text(visitor.download("Download the"))))
    visitor.open("Compare")
    visitor.sees("worse off than before: applicants with region = East")
    assert "worse off than before" in pdf_text(visitor.download("Download the PDF"))[0]


@pytest.mark.slow
def test_an_audit_saved_with_rows_can_be_run_at_another_threshold(visit, loans):
    visitor = visit()
    reopened(visitor, evenhand.audit(loans, "sex", **SCORED), include_rows=True)
    slide(visitor)
    visitor.press("Audit at this threshold")
    visitor.sees("positive at 0.51 or above")


@pytest.mark.slow
def test_hiring_tables_outlive_a_run_and_a_tried_threshold_is_owned_up_to(visit, loans):
    visitor = visit()
    visitor.upload("loans.csv", csv(loans.drop(columns="approved")))
    visitor.sees("loans.csv: 1,500 rows")
    visitor.type("Positive at or above", "0,5")
    visitor.run()
    slide(visitor)
    visitor.open("Report")
    visitor.sees("You tried a threshold of 0.51. The findings and the report are still at 0.5.")
    visitor.press("Add hiring tables")
    visitor.settle()
    visitor.open("Data")
    visitor.run()
    settings = settings_of(visitor)
    assert (settings["hiring"], settings["threshold"]) == (True, 0.5)


@pytest.mark.slow
def test_a_page_has_one_selection_and_a_sweep_uses_what_is_typed(visit, people):
    visitor = visit()
    visitor.audit(people)
    visitor.open("Bias pairs")
    sentence = visitor.main.get_by_text("gets them right").last
    visitor.sees("The rows of this pair")
    first = sentence.inner_text()
    visitor.click_line(3)
    expect(sentence).not_to_have_text(first)
    third = sentence.inner_text()
    for cell in range(2):  # One of the two is not the third line's.
        if sentence.inner_text() == third:
            visitor.click_point(visitor.main.locator(".scatterlayer .point").nth(cell))
            visitor.settle()
    expect(sentence).not_to_have_text(third)
    visitor.click_line(3)
    expect(sentence).to_have_text(third)

    visitor.open("Retraining")
    visitor.type("Values of λ", "0,5 1,000")
    visitor.press(RETRAIN)
    visitor.sees("may part two numbers, or be part of one")
    expect(visitor.main.get_by_test_id("stAlertContentError")).to_have_count(1)
    visitor.type("Seeds", "1")
    visitor.type("Values of λ", "0.5, 7")
    visitor.press(RETRAIN)
    visitor.sees("Click a point to make it the chosen model")
    picked = visitor.main.get_by_text(re.compile("test rows, the gap in")).first
    for tab in ("Alternatives", "Frontier", "Alternatives"):
        visitor.main.get_by_role("tab", name=tab).click()
        visitor.settle()
        if tab == "Frontier":
            visitor.click_point(visitor.main.locator(".scatterlayer .trace").nth(1).locator(".point").nth(2))
        else:
            visitor.click_line(1)
        expect(picked).to_contain_text("Conditional MMD, λ = 7" if tab == "Frontier" else "No mitigation")
        visitor.settle()

    visitor.unfold("Look for a fix again")
    visitor.type("Seeds", "50")
    visitor.press(RETRAIN)
    visitor.press("Cancel")
    visitor.sees("That was cancelled")
    expect(picked).to_contain_text("No mitigation")
    model = zipfile.ZipFile(io.BytesIO(visitor.download("Download this model"))).read("model.json")
    assert re.search(rb'"lambda": 0(\.0)?\b', model)
    assert [settings_of(visitor)[name] for name in ("lambdas", "seeds")] == [[0.5, 7], 1]


@pytest.mark.slow
def test_streamlit_is_left_with_no_upload(visit, address, loans):
    def held():
        with urllib.request.urlopen(f"{address}/_stcore/metrics") as reply:
            metrics = reply.read().decode()
        assert "cache_memory_bytes" in metrics
        return sum(map(int, re.findall(r'UploadedFileManager"[^}]*\} (\d+)', metrics)))

    visitor = visit()
    for name in ("a.csv", "b.csv"):
        visitor.upload(name, csv(loans))
        visitor.sees(f"{name}: 1,500 rows")
        assert held() == 0
        visitor.open("Findings")
        visitor.open("Data")
    visitor.unfold("What is stored")
    visitor.press("Forget my table")
    visitor.sees("Find out whether")
    assert held() == 0


@pytest.mark.slow
def test_a_recomputed_study_outlives_the_opening_of_an_audit(visit, loans):
    names, vectors = ["he", "she", *(f"w{n}" for n in range(120))], np.random.default_rng(0).normal(size=(122, 5))
    visitor = visit()
    visitor.open("Studies")
    visitor.main.get_by_role("radiogroup").get_by_text(STUDIES["words"].title).click()
    visitor.sees("Words to swap")
    visitor.upload("mine.txt", pd.DataFrame(vectors, names).to_csv(sep=" ", header=False).encode())
    visitor.sees("Remove mine.txt")
    visitor.press(re.compile("Recompute$"))
    visitor.sees("data: mine.txt")
    visitor.open("Data")
    reopened(visitor, evenhand.audit(loans, "sex", prediction="approved"))
    visitor.open("Studies")
    visitor.sees("data: mine.txt")

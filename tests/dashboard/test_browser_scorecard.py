import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import evenhand

COUNT_TAB_BARS = """() => { window.mostTabBars = 0; new MutationObserver(() => {
    mostTabBars = Math.max(mostTabBars, document.querySelectorAll('[data-testid=stTabs]').length)
}).observe(document.body, {childList: true, subtree: true}) }"""


@pytest.mark.slow
def test_a_cell_opens_its_evidence_and_the_auditors_words_reach_the_pdf_and_the_saved_audit(visit, pdf_text, tmp_path):
    rng, size = np.random.default_rng(0), 6_000
    table = pd.DataFrame(
        {"race": rng.choice(["White", "White", "Black", "Asian"], size), "grade": rng.integers(3, size=size)}
    )
    table["approved"] = rng.random(size) < 0.6 - 0.3 * (table.race == "Black") - 0.2 * (table.race == "Asian")
    visitor = visit()
    visitor.page.set_viewport_size({"width": 1280, "height": 800})
    visitor.upload("a.evenhand", evenhand.audit(table, "race", prediction="approved", control="grade").save())
    visitor.sees("A saved audit of")
    visitor.open("Findings")
    card = visitor.main.locator(".eh-scorecard").first
    expect(card).to_be_in_viewport(ratio=1)
    visitor.page.evaluate(COUNT_TAB_BARS)
    card.locator("tr", has_text="Asian").locator("td").last.click(position={"x": 4, "y": 4})
    visitor.sees("Asian, like with like: Flagged")
    expect(visitor.main.get_by_role("tab", name="Like with like")).to_have_attribute("aria-selected", "true")
    expect(visitor.main.get_by_text("Asian, like with like: Flagged")).to_be_in_viewport()
    assert visitor.page.evaluate("mostTabBars") == 1  # The evidence is redrawn in its place, not beside the old.

    visitor.open("Report")
    visitor.type("Your conclusion", "It must change.")
    for label in ("The finding that leads", "Comment on a finding"):
        visitor.main.get_by_role("combobox", name=label).click()
        visitor.page.get_by_role("option", name=re.compile("^Flagged: Asian")).click()
        visitor.settle()
    visitor.type("Your comment", "This is new.")
    visitor.page.keyboard.press("Control+Enter")
    visitor.sees("“This is new.”")
    first, second, *_ = pdf_text(visitor.download("Download the PDF"))
    assert first.index("Asian people") < first.index("Black") < first.index("It must change.")
    assert "This is new." in second
    (tmp_path / "a.evenhand").write_bytes(visitor.download("Save the audit"))
    saved = evenhand.load(tmp_path / "a.evenhand")
    assert (saved.headline[:5], saved.report["conclusion"]) == ("Asian", "It must change.")
    assert list(saved.report["comments"].values()) == ["This is new."]
    visitor.open("Findings")
    expect(visitor.main.locator(".eh-headline")).to_contain_text("Asian people")


@pytest.mark.slow
def test_the_cell_of_an_edit_opens_that_edit(visit):
    def scorer(texts):
        return [0.6 - 0.2 * (" she " in f" {text.lower()} ") - 0.01 * (len(text) % 3) for text in texts]

    visitor = visit()
    visitor.upload("a.evenhand", evenhand.audit(scorer=scorer, edit=["gender", "names"], templates="hiring").save())
    visitor.sees("An audit of")
    for column, edit in enumerate(["Real edits: gender", "Real edits: names, by gender"]):
        visitor.open("Findings")
        visitor.main.locator(".eh-scorecard tr", has_text="Women").first.locator("td").nth(column).click()
        expect(visitor.main.get_by_role("combobox", name="Evidence")).to_have_value(edit)

"""Real edits in a browser: whole lists, and a budget."""

import io

import pandas as pd
import pytest
from playwright.sync_api import expect

import evenhand


@pytest.mark.slow
def test_everyone_who_is_decided_otherwise_is_in_the_list_and_its_csv(visit):
    table = pd.DataFrame({"text": [f"He sent file {n}." for n in range(67)]})
    audit = evenhand.audit(
        table, text="text", edit="gender", scorer=lambda batch: [0.7 - 0.4 * ("She" in text) for text in batch]
    )
    visitor = visit()
    visitor.upload("a.evenhand", audit.save(include_rows=True))
    visitor.sees("A saved audit of")
    expect(visitor.main.get_by_role("button", name="Cancel")).to_have_count(0)
    visitor.open("Bias pairs")
    visitor.sees("for 67 of the 67 cases")
    expect(visitor.main.locator("mark", has_text="She")).to_have_count(67)
    assert len(pd.read_csv(io.BytesIO(visitor.download("CSV of edited rows")))) == 67


@pytest.mark.slow
def test_a_small_budget_waits_for_the_visitor_and_texts_can_be_tried_once_it_is_spent(visit):
    visitor = visit()
    visitor.unfold("No table?")
    visitor.choose("Your model", "metered")
    visitor.press("Try it")
    visitor.sees("is waiting. A budget of 300 is too small for a verdict")
    visitor.press("Run it anyway")
    visitor.sees("What to do next")
    visitor.open("Shifts")
    visitor.main.get_by_role("tab", name="Before and after").click()
    visitor.sees("The largest single edits, before and after.")
    visitor.main.get_by_role("tab", name="Try a text").click()
    for job in ("nurse", "pilot", "baker", "judge"):  # Together, their versions are more than a budget leaves.
        visitor.type("A text of your own", f"Greg Moore said that he is Muslim. He is deaf. He is a {job}.")
        visitor.press("Show")
        visitor.sees(f"He is blind. He is a {job}.")

"""The pages about fixes, in a window of 1280 by 800."""

import pytest
from playwright.sync_api import expect

import evenhand
from evenhand.examples import mood_corpus

pytestmark = pytest.mark.slow
WINDOW = {"width": 1280, "height": 800}


def shows_whole(visitor, count=1):
    """The first `count` charts lie within the window, which has not been scrolled."""
    charts = visitor.main.locator(".js-plotly-plot")
    expect(charts.nth(count - 1).locator(".scatterlayer .point").first).to_be_attached()
    visitor.settle()
    visitor.main.evaluate("main => main.scrollTo(0, 0)")
    for box in (charts.nth(number).bounding_box() for number in range(count)):
        assert 0 <= box["y"] < box["y"] + box["height"] <= WINDOW["height"]
        assert 0 <= box["x"] < box["x"] + box["width"] <= WINDOW["width"]
    expect(visitor.main.locator(".eh-lead")).to_have_count(1)


def test_compas_has_its_curves_on_one_press_and_a_pick_outlives_another_aim(visit):
    visitor = visit()
    visitor.page.set_viewport_size(WINDOW)
    visitor.press("COMPAS")
    visitor.sees("about twice as often")
    expect(visitor.main.get_by_role("button", name="Cancel")).to_have_count(0)
    visitor.open("Retraining")
    visitor.press("Draw the parity and equalized-odds curves")
    shows_whole(visitor, 2)
    for number, axis in enumerate(["Demographic parity gap", "Equalized odds gap"]):
        expect(visitor.main.locator(".js-plotly-plot").nth(number)).to_contain_text(axis)

    visitor.main.get_by_role("tab", name="Frontier").click()
    visitor.sees("Click a point")
    shows_whole(visitor)
    visitor.main.get_by_role("tab", name="Alternatives").click()
    visitor.sees("less discriminatory alternative")
    visitor.click_line(3)
    visitor.sees(picked := "Picked by hand, and not shown to be within 5 points: Corrected for parity, λ = 1.")
    visitor.main.get_by_text("Aim at equal errors").click()
    visitor.sees("the widest gap by race in error rates")
    expect(visitor.main).not_to_contain_text(picked)
    visitor.main.get_by_text("Aim at parity").click()
    visitor.sees(picked)


def test_the_stress_and_tpr_pictures_come_first_and_the_tests_keep_the_pick(alone):
    roles = {"label": "mood", "text": "text", "twin_text": "gender_twin", "split": "split"}
    audit = evenhand.retrain(mood_corpus(600), "gender", **roles, lambdas=[3], seeds=1, epochs=10)
    audit.pick(int(audit.sweep.query("method == 'thresholds'").model.iloc[0]))
    with alone() as visitor:
        visitor.upload("moods.evenhand", audit.save(include_rows=True))
        visitor.sees("A saved audit of")
        expect(visitor.main.get_by_role("button", name="Cancel")).to_have_count(0)
        visitor.page.set_viewport_size(WINDOW)
        visitor.open("TPR gap")
        shows_whole(visitor)

        visitor.open("Stress test")
        visitor.sees("The twins test is part of the search for a fix")
        shows_whole(visitor, 2)
        expect(visitor.main.get_by_role("button", name="Run the stress test")).to_have_count(0)
        visitor.main.get_by_text("Suffixes", exact=True).click()
        visitor.sees("A made-up group")
        visitor.press("Run the stress test")
        visitor.sees("only a meaningless suffix")
        shows_whole(visitor, 2)

        visitor.open("Retraining")
        visitor.sees("Picked by hand")
        visitor.sees("cannot be downloaded. It decides by a person's group")
        shows_whole(visitor)

"""The Why pages in a window of 1280 by 800: their pictures come first, and answer the mouse."""

import io

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import evenhand
from evenhand.analyses.counterfactuals import maps
from evenhand.examples import mood_corpus

WIDTH, HEIGHT = 1280, 800
PICTURES = ".eh-forest, .js-plotly-plot"
POINTS = """chart => [...chart.querySelectorAll('.scatterlayer .point')].filter(point => point.__data__.data).map(
    point => { const box = point.getBoundingClientRect();
               return [point.__data__.data[0], box.x + box.width / 2, box.y + box.height / 2] })"""


def arrive(visit, audit=None, include_rows=False):
    visitor = visit()
    visitor.page.set_viewport_size({"width": WIDTH, "height": HEIGHT})
    if audit:
        visitor.upload("a.evenhand", audit.save(include_rows=include_rows))
        visitor.sees("A saved audit of")
        expect(visitor.main.get_by_role("button", name="Cancel")).to_have_count(0)
    return visitor


def first_screen(visitor, title, n_pictures=1):
    """Open a page and check its pictures and its opening. Returns the text above the pictures."""
    visitor.open(title)
    pictures = visitor.main.locator(PICTURES)
    expect(pictures.nth(n_pictures - 1)).to_be_visible()
    visitor.settle()
    for picture in pictures.all()[:n_pictures]:
        box = picture.bounding_box()
        assert 0 <= box["y"] < box["y"] + box["height"] <= HEIGHT, (title, box)
        assert 0 <= box["x"] < box["x"] + box["width"] <= WIDTH, (title, box)
    texts = visitor.main.locator(".eh > p, [data-testid=stAlert]").all()
    above = [text.inner_text() for text in texts if text.bounding_box()["y"] < box["y"]]
    captions = visitor.main.get_by_test_id("stPlotlyChart").evaluate_all("all => all.map(chart => chart.ariaLabel)")
    return [text for text in above if text not in captions]


def assert_opens_with_its_picture(visitor, title, model, n_pictures=1):
    sentence, *caveats = first_screen(visitor, title, n_pictures)
    assert ". " not in sentence
    assert len(caveats) <= 1
    assert model in " ".join([sentence, *caveats])


def test_compas_has_each_picture_on_the_first_screen_and_names_its_stand_in(visit):
    visitor = arrive(visit)
    visitor.press("COMPAS")
    visitor.sees("about twice as often")
    expect(visitor.main.get_by_role("button", name="Cancel")).to_have_count(0)
    for title in ("Geometry", "Bias pairs", "Shifts"):
        assert_opens_with_its_picture(visitor, title, "a stand-in for")
    assert visitor.main.inner_text().count("74.9%") == 1
    assert "real edits" in first_screen(visitor, "Concept effects", 2)[-1]  # Without concepts, the saved example.


def test_real_edits_have_their_pictures_on_the_first_screen(visit):
    def score(texts):
        return [0.3 + (sum(map(ord, text)) % 40) / 100 for text in texts]

    visitor = arrive(visit, evenhand.audit(mood_corpus(120), text="text", scorer=score, edit=["names", "gender"]))
    for title in ("Shifts", "Bias pairs"):
        assert_opens_with_its_picture(visitor, title, "the model")


@pytest.mark.slow
def test_texts_have_their_pictures_on_the_first_screen(visit):
    roles = {"label": "mood", "text": "text", "twin_text": "gender_twin", "split": "split", "concept": "race"}
    visitor = arrive(visit, evenhand.audit(mood_corpus(600), "gender", **roles))
    for title in ("Geometry", "Bias pairs", "Shifts", "Concept effects"):
        assert_opens_with_its_picture(visitor, title, "trained here")


def drag(visitor, chart, start, end):
    """Drag between two places, given as shares of the plot's area. Returns the rows of the points in the box."""
    area = chart.locator(".nsewdrag").bounding_box()
    (left, top), (right, bottom) = (
        (round(area["x"] + x * area["width"]), round(area["y"] + y * area["height"])) for x, y in (start, end)
    )
    points = pd.DataFrame(chart.evaluate(POINTS), columns=["row", "x", "y"])
    visitor.page.mouse.move(left, top)
    visitor.page.mouse.down()
    visitor.page.mouse.move(right, bottom, steps=5)
    visitor.page.mouse.up()
    depth = np.minimum.reduce([points.x - left, right - points.x, points.y - top, bottom - points.y])
    return set(points.row[depth > 1]), set(points.row[depth > -1])  # A point on the edge may fall on either side.


def test_a_box_lists_its_rows_until_another_replaces_it_or_it_is_cleared(visit, people, monkeypatch, tmp_path):
    monkeypatch.setattr(maps, "_lay_out", lambda spaces, *_: [space[:, :2] for space in spaces])
    people.assign(age=people.index % 40).to_csv(path := tmp_path / "people.csv", index=False)
    audit = evenhand.audit(path, "team", label="label", features=["skill", "accent", "age"], umap=True)
    visitor = arrive(visit, audit, include_rows=True)
    visitor.open("Geometry")
    listing = visitor.main.locator(".eh-table", has_text="skill")
    for tab, n_charts in (("Plane and probes", 1), ("UMAP, before and after erasure", 2)):
        visitor.main.get_by_role("tab", name=tab).click()
        visitor.settle()
        charts = visitor.main.locator(".js-plotly-plot:visible")
        expect(charts).to_have_count(n_charts)
        expect(listing).to_have_count(0)
        before = ""
        for chart, corners in ((0, ((0.1, 0.02), (0.45, 0.98))), (n_charts - 1, ((0.55, 0.02), (0.9, 0.98)))):
            visitor.main.evaluate("main => main.scrollTo(0, 0)")
            expect(charts.nth(chart).locator(".point").first).to_be_attached()
            inside, touching = drag(visitor, charts.nth(chart), *corners)
            expect(listing.first).to_be_visible()
            expect(listing.first).not_to_have_text(before, use_inner_text=True)
            visitor.settle()
            before = listing.inner_text()
            rows = pd.read_csv(io.BytesIO(visitor.download("CSV of selected rows")))
            assert set() < inside <= set(rows.Row) <= touching
            assert rows.skill.tolist() == people.skill[rows.Row - 2].tolist()
        charts.nth(chart).locator(".nsewdrag").dblclick(position={"x": 5, "y": 5}, force=True)
        expect(listing).to_have_count(0)


def test_a_heat_maps_cell_takes_a_click_in_its_corner_and_a_blank_one_picks_nothing(visit):
    jobs = ["baker", "pilot", "welder"]
    counts = {("baker", "pilot"): 90, ("pilot", "baker"): 11, ("pilot", "welder"): 12, ("welder", "baker"): 13}
    cells = [("north", *error) for error, count in counts.items() for _ in range(count)]
    cells += [(team, job, job) for team in ("north", "south") for job in jobs for _ in range(200)]
    table = pd.DataFrame(cells, columns=["team", "job", "guess"])
    visitor = arrive(visit, evenhand.audit(table, "team", label="job", prediction="guess"))
    assert_opens_with_its_picture(visitor, "Bias pairs", "observed errors")
    sentence = visitor.main.locator("h3:text('The rows of this pair') + p")

    def click(true, predicted, across, down):
        area = visitor.main.locator(".nsewdrag").bounding_box()
        x = area["x"] + (jobs.index(predicted) + across) / 3 * area["width"]
        y = area["y"] + (jobs.index(true) + down) / 3 * area["height"]
        visitor.page.mouse.move(x, y, steps=2)
        visitor.page.wait_for_timeout(300)  # Plotly clicks what it has found under the mouse.
        visitor.page.mouse.click(x, y)
        visitor.settle()

    for error, corner in ((("pilot", "baker"), (0.97, 0.08)), (("pilot", "welder"), (0.03, 0.92))):
        click(*error, *corner)
        expect(sentence).to_contain_text(f"{counts[error]} of 223")
        expect(visitor.main.locator(".nsewdrag")).to_be_visible()
    click("welder", "pilot", 0.03, 0.5)
    expect(sentence).to_contain_text("12 of 223")

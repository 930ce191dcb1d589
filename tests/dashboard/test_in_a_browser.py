import io
import re
import zipfile
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import evenhand
from evenhand.examples import mood_corpus


@pytest.mark.slow
def test_from_an_upload_through_a_bias_pair_to_the_pdf(visit, people, pdf_text):
    visitor = visit()
    visitor.audit(people)
    verdicts = visitor.main.inner_text()
    cells = visitor.main.locator(".eh-scorecard td[title]:not([title=''])")
    estimates = [cell.get_attribute("title") for cell in cells.all()]
    visitor.page.reload()
    visitor.open("Bias pairs")
    visitor.sees("The rows of this pair")

    sentence = visitor.main.get_by_text(re.compile("gets them right")).last
    leading = sentence.inner_text()
    cells = visitor.main.locator(".scatterlayer .point")
    expect(cells.nth(1)).to_be_attached()
    visitor.click_point(cells.nth(1))
    expect(sentence).not_to_have_text(leading)
    count, figures = re.search(r"took (\d+) of \d+ .*: (.*)\.", sentence.inner_text()).groups()
    visitor.settle()
    rows = pd.read_csv(io.BytesIO(visitor.download("CSV of rows of the pair")))
    assert len(rows) == int(count)
    assert rows.filter(like="P(").stack().str.fullmatch(r"[\d.]+% → [\d.]+%").all()

    visitor.open("Report")
    report = " ".join(pdf_text(visitor.download("Download the PDF")))
    gaps = re.findall(r"The gap is [\d.]+ points \(95% interval [\d.]+ to [\d.]+\)", verdicts)
    assert (len(gaps), len(estimates) >= 3) == (1, True)
    for words in (figures, *gaps, *estimates):
        assert words in report

    saved, other = visitor.download("Save the audit"), visit()
    assert "people.csv" not in other.page.content()
    other.upload("people.evenhand", saved)
    other.sees("A saved audit of people.csv")
    other.open("Report")
    assert " ".join(pdf_text(other.download("Download the PDF"))) == report


@pytest.mark.slow
def test_a_sweep_can_be_cancelled_outlives_a_reload_and_gives_a_model(visit, people, tmp_path):
    visitor = visit()
    visitor.audit(people)
    visitor.open("Retraining")
    visitor.main.get_by_role("button", name=re.compile("Retrain$")).click()
    visitor.sees("Retraining…")
    visitor.page.reload()
    visitor.sees("Retraining…")

    bystander = visit()
    bystander.press("COMPAS")
    bystander.sees("about twice as often")
    assert "people.csv" not in bystander.page.content()

    visitor.press("Cancel")
    visitor.sees("How to look for a fix")
    for label, value in {"Values of λ": "3", "Seeds": "1"}.items():
        visitor.main.get_by_label(label, exact=True).fill(value)
        visitor.page.keyboard.press("Enter")
        visitor.settle()
    visitor.main.get_by_role("button", name=re.compile("Retrain$")).click()
    visitor.sees("Click a point to make it the chosen model")
    visitor.page.reload()
    visitor.sees("Click a point to make it the chosen model")

    visitor.click_point(visitor.main.locator(".scatterlayer .trace").nth(1).locator(".point").nth(1))
    visitor.sees("Conditional MMD, λ = 3. Against")
    zipfile.ZipFile(io.BytesIO(visitor.download("Download this model"))).extractall(tmp_path)
    assert '"method": "conditional"' in (tmp_path / "model.json").read_text()
    assert set(evenhand.predict(tmp_path, people).prediction) <= set(people.label)


def test_names_in_markdown_or_html_stay_text_and_fetch_nothing(visit):
    names = ["![x](http://127.0.0.1:9/a.png)", "<img src=//127.0.0.1:9/b>", "<b>x</b>", "$5k-$10k", ":red[=1+1]"]
    column = "![c](http://127.0.0.1:9/c.png)"
    table = pd.DataFrame({column: names * 80, "label": np.random.default_rng(0).choice(names[:3], 400)})
    table["prediction"] = table.label.where(table[column] != names[0], names[1])
    visitor = visit()
    visitor.upload("![f](x).csv", table.to_csv(index=False).encode())
    visitor.sees("400 rows")
    visitor.choose("Protected column", column)
    visitor.press("Run the audit")
    visitor.sees("What to do next")
    labels = visitor.main.locator(".eh-line > :first-child")
    expect(labels.nth(5)).to_be_attached()
    assert {label.removesuffix(" (reference)") for label in labels.all_text_contents()} == set(names)
    assert visitor.main.locator("img, .katex, a[href*=':9/']").count() == 0
    assert column in visitor.main.inner_text().replace("\u2060", "")
    for title, text in {"TPR gap": "typical", "Bias pairs": "The rows of this pair", "Report": "Repeat it"}.items():
        visitor.open(title)
        visitor.sees(text)
        assert visitor.main.locator("img, .katex, a[href*=':9/']").count() == 0


def test_a_shared_server_reads_no_folder_of_its_own(visit, tmp_path):
    visitor = visit()
    visitor.upload("moods.csv", mood_corpus(100).to_csv(index=False).encode())
    visitor.sees("moods.csv")
    visitor.choose("True outcome", "mood")
    visitor.unfold("What the model reads")
    visitor.main.get_by_role("textbox", name="Encoder").fill(str(tmp_path))
    visitor.page.keyboard.press("Enter")
    visitor.settle()
    visitor.press("Run the audit")
    visitor.sees("its operator allows only")
    expect(visitor.main.get_by_role("textbox", name="Encoder")).to_have_value(str(tmp_path))


@pytest.mark.slow_except("1280")
@pytest.mark.parametrize("width", [1280, 390])
def test_one_press_gives_a_first_screen_with_who_how_much_how_surely_and_what_next(visit, width):
    visitor = visit()
    visitor.page.set_viewport_size({"width": width, "height": 800})
    visitor.page.reload()
    visitor.sees("45% (805 of 1,795)")
    visitor.press("COMPAS")
    visitor.sees("Look for a correction")
    for words in ("Among those who did not reoffend, African-American", "above the tolerance", "See why"):
        expect(visitor.main.get_by_text(words).filter(visible=True).first).to_be_in_viewport()
    assert visitor.main.evaluate("main => main.scrollWidth <= main.clientWidth")
    visitor.press("Look for a correction")
    visitor.sees("How to look for a fix")


@pytest.mark.slow
def test_findings_open_at_their_top_and_old_addresses_hold(visit, address, loans):
    visitor = visit()
    visitor.page.set_viewport_size({"width": 1280, "height": 420})
    visitor.upload("loans.csv", loans.to_csv(index=False).encode())
    visitor.sees("loans.csv: 1,500 rows")
    visitor.run()
    assert visitor.main.evaluate("main => main.scrollTop") == 0
    visitor.page.goto(visitor.page.url.replace("/findings", "/bias_pairs"))
    visitor.sees("needs a column of true labels")


@pytest.mark.slow
def test_no_two_labels_of_the_tpr_chart_overlap_on_a_phone(visit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], 6_000), "label": rng.integers(25, size=6_000)})
    table["prediction"] = table.label.where(rng.random(6_000) < 0.8, 0)
    visitor = visit()
    visitor.upload("a.csv", table.replace({number: f"occupation {number}" for number in range(25)}).to_csv().encode())
    visitor.sees("6,000 rows")
    visitor.run()
    visitor.open("TPR gap")
    visitor.page.set_viewport_size({"width": 390, "height": 800})
    visitor.page.reload()
    expect(visitor.main.locator(".textpoint text")).to_have_count(25)
    visitor.settle()
    boxes = [label.bounding_box() for label in visitor.main.locator(".textpoint text:visible").all()]
    assert len(boxes) >= 5
    for a, b in combinations(boxes, 2):
        ends = [(own["x"] + own["width"], own["y"] + own["height"]) for own in (a, b)]
        assert (
            min(ends[0][0], ends[1][0]) <= max(a["x"], b["x"]) + 1
            or min(ends[0][1], ends[1][1]) <= max(a["y"], b["y"]) + 1
        )

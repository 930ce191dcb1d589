import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import evenhand


@pytest.fixture(scope="module")
def people():
    """Three jobs, and a feature that mixes the job with the team, so that errors follow the team."""
    rng = np.random.default_rng(0)
    job = rng.integers(3, size=900)
    north = rng.random(900) < np.array([0.85, 0.5, 0.15])[job]
    return pd.DataFrame(
        {
            "team": np.where(north, "north", "south"),
            "label": np.array(["baker", "pilot", "welder"])[job],
            "skill": (job + rng.normal(0, 0.6, 900)).round(2),
            "accent": (north + rng.normal(0, 0.2, 900)).round(2),
        }
    )


def audited(visitor, people):
    visitor.upload("people.csv", people.to_csv(index=False).encode())
    visitor.sees("people.csv: 900 rows")
    visitor.choose("Protected column", "team")
    for feature in ("skill", "accent"):
        visitor.choose("feature columns", feature)
    visitor.press("Run the audit")
    visitor.sees("checks flagged, on team")
    expect(visitor.main.get_by_role("button", name="Cancel")).to_have_count(0)


def test_from_an_upload_through_a_bias_pair_to_the_pdf(visit, people, pdf_text):
    visitor = visit()
    audited(visitor, people)
    verdicts = visitor.main.inner_text()
    visitor.page.reload()
    visitor.open("Bias pairs")
    visitor.sees("The rows of this pair")

    sentence = visitor.main.get_by_text(re.compile("are taken for")).last
    leading = sentence.inner_text()
    cells = visitor.main.locator(".scatterlayer .point")
    expect(cells.nth(1)).to_be_attached()
    visitor.click_point(cells.nth(1))
    expect(sentence).not_to_have_text(leading)
    count, figures = re.search(r": (\d+) of \d+, or (.*)\.", sentence.inner_text()).groups()
    visitor.settle()
    with visitor.page.expect_download() as started:
        visitor.main.get_by_role("button", name="CSV").nth(1).click()
    rows = pd.read_csv(started.value.path())
    assert len(rows) == int(count)
    assert rows.filter(like="P(").stack().str.fullmatch(r"[\d.]+% → [\d.]+%").all()

    visitor.open("Report")
    report = " ".join(pdf_text(visitor.download("Download the PDF")))
    gaps = re.findall(r"a gap of [\d.]+ \([\d.]+ to [\d.]+\)", verdicts)
    assert len(gaps) == 3
    for words in (figures, *gaps):
        assert words in report

    saved, other = visitor.download("Save the audit"), visit()
    assert "people.csv" not in other.page.content()
    other.upload("people.evenhand", saved)
    other.sees("A saved audit of people.csv")
    other.open("Report")
    assert " ".join(pdf_text(other.download("Download the PDF"))) == report


def test_a_sweep_can_be_cancelled_outlives_a_reload_and_gives_a_model(visit, people, tmp_path):
    visitor = visit()
    audited(visitor, people)
    visitor.open("Retraining")
    visitor.main.get_by_role("button", name=re.compile("Retrain$")).click()
    visitor.sees("Retraining…")
    visitor.page.reload()
    visitor.sees("Retraining…")

    bystander = visit()
    bystander.press("COMPAS")
    bystander.sees("compas.csv: 7,214 rows")
    assert "people.csv" not in bystander.page.content()

    visitor.press("Cancel")
    visitor.sees("How to retrain")
    for label, value in {"Values of λ": "3", "Seeds": "1"}.items():
        visitor.main.get_by_label(label, exact=True).fill(value)
        visitor.page.keyboard.press("Enter")
        visitor.settle()
    visitor.main.get_by_role("button", name=re.compile("Retrain$")).click()
    visitor.sees("This model, before and after")
    visitor.page.reload()
    visitor.sees("This model, before and after")

    visitor.click_point(visitor.main.locator(".scatterlayer .trace").nth(1).locator(".point").nth(1))
    visitor.sees("Conditional MMD, λ = 3: the")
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
    visitor.sees("checks flagged")
    expect(visitor.main.locator(".ytick")).to_have_count(5)
    assert set(visitor.main.locator(".ytick").all_text_contents()) == set(names)
    assert column in visitor.main.inner_text().replace("\u2060", "")
    for title, text in {"TPR gap": "typical", "Bias pairs": "The rows of this pair", "Report": "Repeat it"}.items():
        visitor.open(title)
        visitor.sees(text)
        assert visitor.main.locator("img, .katex, a[href*=':9/']").count() == 0


def test_a_shared_server_reads_no_folder_of_its_own(visit, tmp_path):
    visitor = visit()
    visitor.press("Mood corpus")
    visitor.sees("moods.csv")
    visitor.main.get_by_text("Model, twins and counterfactuals").click()
    visitor.main.get_by_role("textbox", name="Encoder").fill(str(tmp_path))
    visitor.page.keyboard.press("Enter")
    visitor.settle()
    visitor.press("Run the audit")
    visitor.sees("its operator allows only")
    expect(visitor.main.get_by_role("textbox", name="Encoder")).to_have_value(str(tmp_path))

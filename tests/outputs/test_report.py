import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import evenhand
from evenhand import InputError
from evenhand.analyses.amounts.blocks import amount_blocks
from evenhand.analyses.controls.blocks import control_blocks
from evenhand.data.output import csv_bytes
from evenhand.render import html
from evenhand.render.svg import svg
from evenhand.results.charts import Forest, Plot

NAMES = ["=1+1", "![x](y)", "<b>x</b>", "#emph[x]", "$5k-$10k", "女性", "Ελληνικά"]


@pytest.fixture(scope="module")
def audit(loans):
    table = loans.assign(
        region=loans.region.where(loans.index != loans.index[loans.eval("repaid < approved")][0], "Secret")
    )
    return evenhand.audit(
        table, "sex", label="repaid", prediction="approved", features=["income", "region"], hiring=True
    )


def test_the_report_reads_summary_evidence_limits_sign_off_and_appendix(audit, pdf_text):
    pages = pdf_text(audit.to_pdf(title="Loans", auditor="Risk office", notes="First quarter"))
    for words in ("Loans", "Risk office", audit.verdicts[0].sentence, "Flagged", "Not assessed", "the reference"):
        assert words in pages[0]
    assert "What to do next" not in " ".join(pages)
    whole = " ".join(pages)
    places = [whole.index(title) for title in ("Evidence", "Limits", "Sign-off", "Appendix", "Glossary", "Account of")]
    assert places == sorted(places)
    assert next(number for number, page in enumerate(pages, 1) if "Sign-off" in page) <= 6
    assert "What was tried" not in whole
    rest = " ".join(pages[1:])
    for words in (
        "First quarter",
        "Hiring tables",
        "Bias pairs",
        "Account of rows",
        "evenhand.audit(table,",
        "Seed 0",
    ):
        assert words in rest
    assert audit.outline.sha256 in rest.replace(" ", "")
    assert "compliant" not in rest.lower()


def test_charts_are_vectors_and_rows_stay_out_unless_asked_for(audit, pdf_text):
    content = audit.to_pdf()
    assert not any(page.images for page in PdfReader(io.BytesIO(content)).pages)
    assert "rows behind this" not in " ".join(pdf_text(content))
    assert "rows behind this" in " ".join(pdf_text(audit.to_pdf(include_rows=True, sections=["pairs"])))


def test_sections_can_be_left_out(audit, pdf_text):
    text = " ".join(pdf_text(audit.to_pdf(sections=["hiring"])))
    assert "Hiring tables" in text
    assert text.count("Bias pairs") == 1
    assert "left these sections out of the report: Group rates and gaps;" in text
    with pytest.raises(InputError, match="no section 'hire'"):
        audit.to_pdf(sections=["hire"])


def test_names_are_printed_as_typed(pdf_text):
    table = pd.DataFrame({"#set text(red)": NAMES * 20, "p": [0, 1] * 70})
    text = " ".join(pdf_text(evenhand.audit(table, "#set text(red)", prediction="p").to_pdf(title="*Bold* @me")))
    for name in [*NAMES[:5], "Ελληνικά", "#set text(red)", "*Bold* @me"]:
        assert name in text
    assert "女性" in text or "[U+5973][U+6027]" in text


def test_a_letter_that_no_font_has_is_spelled_out(pdf_text):
    table = pd.DataFrame({"g": ["a\U0010fff0", "b\x07"] * 20, "p": [0, 1, 1, 0] * 10})
    assert "a[U+10FFF0]" in " ".join(pdf_text(evenhand.audit(table, "g", prediction="p").to_pdf()))


def test_fifty_long_named_groups_leave_the_summary_on_one_page(pdf_text):
    rng = np.random.default_rng(0)
    names = [f"{'A very long name of a community ' * 3}{number}" for number in range(25)]
    table = pd.DataFrame({"g": rng.choice(names, 4_000), "h": rng.choice(["x" * 150, "y"], 4_000)})
    table = table.assign(y=rng.integers(2, size=4_000), p=rng.integers(2, size=4_000))
    pages = pdf_text(evenhand.audit(table, ["g", "h"], label="y", prediction="p").to_pdf(sections=[]))
    assert "Not assessed." in pages[0]
    assert len(pages[0].split()) <= 400
    assert pages[1].startswith("Evidence")


def test_a_report_with_all_assessed_prints_no_heading_for_what_was_not(loans, pdf_text):
    audit = evenhand.audit(loans, "sex", label="repaid", features=["income", "debt"])
    assert "Not assessed" not in pdf_text(audit.to_pdf(sections=[]))[0]


def test_exported_cells_are_inert_and_numbers_stay_numbers():
    frame = pd.DataFrame({"=name": ["=1+1", "\t@x", "-1+1", "-1.5", "+2e3", "a-b"]})
    assert csv_bytes(frame).decode("utf-8-sig").splitlines() == [
        "'=name",
        "'=1+1",
        "'\t@x",
        "'-1+1",
        "-1.5",
        "+2e3",
        "a-b",
    ]


def test_an_axis_of_differences_is_in_points_and_one_of_rates_in_percent(loans):
    audit = evenhand.audit(loans, "sex", prediction="approved", control=["income"])
    gaps = next(own for own in control_blocks(audit, "sex") if isinstance(own, Forest))
    for chart, in_points in ((gaps, True), (replace(gaps, band=None), False)):
        for drawn in (svg(chart), html.block_html(chart)):
            assert ("percentage points" in drawn.lower()) == in_points
            assert ("0%<" in drawn) != in_points


def test_groups_with_equal_quantiles_stand_side_by_side():
    table = pd.DataFrame({"g": np.repeat(["a", "b", "c"], 200), "pay": np.tile(np.arange(200.0), 3)})
    blocks = amount_blocks(evenhand.audit(table, "g", amount="pay"), "g")
    chart = next(own for own in blocks if isinstance(own, Plot))
    assert len({tuple(own.y) for own in chart.series}) == 1
    assert len({x for own in chart.series for x in own.x}) == 3 * len(chart.ticks)

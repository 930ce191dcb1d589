"""The hiring summary, the workbook and the HTML report."""

import io
import re
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest

import evenhand
from evenhand import InputError

FACTS = {"distribution_date": "1 March 2025", "data_source": "All who applied in 2026.", "tool": "Screener 3"}
HOSTILE = ["=1+1", "<script>alert(1)</script>", "https://example.org", "<r><t>x</t></r>", "bell\x07"]


@pytest.fixture(scope="module")
def applicants(staff):
    table = staff().assign(veteran=lambda own: np.where(own.person % 9, "no", "yes"))
    table.loc[:49, "race"], table.loc[50:89, "race"], table.loc[70:99, "sex"] = "Native", None, None
    return table


def test_the_summary_has_what_the_rule_asks_for_from_scores_alone_and_no_verdict(applicants, pdf_text):
    audit = evenhand.audit(
        applicants, ["veteran", "sex", "race"], score="score", segment="dept", omit_small_groups=True, no_unit=True
    )
    content = audit.to_hiring_summary(dated=date(2026, 11, 2), omission_reason="Too few to be reliable.", **FACTS)
    text = " ".join(pdf_text(content))
    for fact in ("bias audit 2026-11-02", "tool 2025-03-01", "All who applied in 2026.", "Too few to be reliable."):
        assert fact in text
    for attribute, unknown in {"sex": 30, "race": 40, "sex & race": 50}.items():
        assert f"unknown category of {attribute} {unknown}" in text
        assert all(f"by {attribute}, where dept = {dept}." in text for dept in ("Arts", "Engineering"))
    native = applicants.score[:50] > applicants.score.median()
    assert f"Native 50 {native.sum()} {native.mean():.1%} left out: under 2%" in text
    assert not re.search("flagged|clear|inconclusive|tolerance|compliant|fair|veteran", text, re.IGNORECASE)
    arts = applicants[applicants.dept == "Arts"]
    rates = (arts.score > arts.score.median()).groupby([arts.sex, arts.race]).mean()
    found = audit.segment_hiring.query("segment == 'Arts' and attribute == 'sex & race'")
    np.testing.assert_allclose(found.rate, rates)
    assert set(found.unknown) == {arts[["sex", "race"]].isna().any(axis=1).sum()}


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({}, "first used, the source and explanation of the data and the auditor's reason"),
        (FACTS | {"omission_reason": "Few", "distribution_date": "03/04/2025"}, "not one sure day"),
        (FACTS | {"omission_reason": "Few", "distribution_date": "2025"}, "not one sure day"),
    ],
)
def test_a_summary_that_lacks_a_fact_is_not_written(applicants, facts, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(applicants, ["sex", "race"], prediction="hired", omit_small_groups=True).to_hiring_summary(
            **facts
        )


def test_a_summary_is_never_written_under_another_kinds_name(applicants, run, tmp_path):
    with pytest.raises(InputError, match=r"in \.pdf or \.html, not '\.docx'"):
        evenhand.audit(applicants, "sex", prediction="hired").to_hiring_summary(tmp_path / "public.docx", **FACTS)
    roles = "audit loans.csv --protected sex --prediction approved --distribution-date 2025-03-01 --data-source Ours"
    assert run(*roles.split(), "--hiring-summary", "public.txt")[0] == 2
    assert not list(tmp_path.glob("public*"))


def test_a_distribution_date_after_the_audit_is_planned(applicants):
    audit = evenhand.audit(applicants, "sex", prediction="hired")
    pages = [audit.to_hiring_summary(as_html=True, dated=date(2025, month, 1), **FACTS) for month in (2, 3)]
    assert [b"2025-03-01 (planned)" in page for page in pages] == [True, False]


def test_a_person_counts_once_in_a_hiring_table(applicants):
    table = applicants[100:]
    found = evenhand.audit(table, "sex", prediction="hired", unit="person", segment="dept", hiring=True).segment_hiring
    expected = table.groupby(["dept", "sex", "person"]).hired.max().groupby(["dept", "sex"]).agg(["size", "sum"])
    np.testing.assert_array_equal(found[["applicants", "selected"]], expected)


def test_the_command_writes_all_three(run):
    roles = "audit loans.csv --protected sex --prediction approved --control income --segment region"
    outputs = (
        "--xlsx a.xlsx --html a.html --hiring-summary public.html --distribution-date 2025-03-01 --data-source Ours"
    )
    assert run(*roles.split(), *outputs.split())[0] == 0
    assert {"summary", "findings", "controlled", "segment_gaps", "hiring"} <= set(
        pd.read_excel("a.xlsx", None, engine="calamine")
    )
    with open("a.html", encoding="utf-8") as report, open("public.html", encoding="utf-8") as public:
        assert "--control income" in report.read()
        assert "No column here is named as race or ethnicity" in public.read()
    assert run(*roles.split(), "--data-source", "Ours")[0] == 2


@pytest.fixture(scope="module")
def hostile(staff):
    table = staff(size=1_000).assign(
        g=lambda own: np.resize(HOSTILE, len(own)), site=lambda own: np.resize(HOSTILE[:3], len(own))
    )
    return evenhand.audit(table, "g", score="score", threshold=0.5, label="good", segment="site", subgroups=["site"])


def test_the_workbook_has_every_table_with_text_as_text(hostile):
    content = hostile.to_xlsx()
    book, sheets = (
        openpyxl.load_workbook(io.BytesIO(content)),
        pd.read_excel(io.BytesIO(content), None, engine="calamine"),
    )
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n", "b"}
    assert not any(cell.hyperlink for cell in cells)
    for name, table in hostile.shown().tables.items():
        assert (list(sheets[name]), len(sheets[name])) == (list(table), len(table))
    assert set(sheets["groups"].group.str.strip()) == {*HOSTILE[:-1], "bell[U+0007]"}
    np.testing.assert_allclose(sheets["groups"].high, hostile.groups.high.replace(np.inf, np.nan))


def test_the_html_report_is_whole_and_needs_nothing_else(hostile):
    page = hostile.to_html(title="<b>Mine</b>", auditor="R & D")
    assert set(re.findall(r"<(script|link|iframe|a|r)\b", page)) == set()
    assert {source[:5] for source in re.findall(r"src='([^']*)", page)} == {"data:"}
    for words in ("&lt;b&gt;Mine", "R &amp; D", "Sign-off", "Limits", "Within each segment", "Glossary", "SHA-256"):
        assert words in page
    assert "rows are shown" not in page

"""What the auditor writes and chooses: it reaches the report, is saved, and hides nothing."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.errors import Notice
from evenhand.report.page_one import MOST_WORDS
from evenhand.report.summary import summary

ROLES = {"prediction": "approved", "label": "repaid", "control": "income", "time": "applied"}


@pytest.fixture(scope="module")
def applicants():
    rng, size = np.random.default_rng(0), 9_000
    race = rng.choice(["White", "Black", "Hispanic", "Asian"], size, p=[0.5, 0.2, 0.2, 0.1])
    income = rng.normal(size=size)
    penalty = 1.2 * (race == "Black") + 0.8 * (race == "Hispanic")
    columns = {"race": race, "sex": rng.choice(["F", "M"], size), "income": income.round(2)}
    columns |= {
        "repaid": income + rng.normal(size=size) > -0.5,
        "approved": income - penalty + rng.normal(size=size) > 0,
    }
    return pd.DataFrame(
        columns | {"applied": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(360, size=size), "D")}
    )


@pytest.fixture(scope="module")
def made(applicants):
    return evenhand.audit(applicants, ["race", "sex"], **ROLES)


@pytest.fixture
def audit(made):
    made.report = {}
    return made


def finding_on(audit, group, measure):
    return next(
        one for one in audit.verdicts if (one.group, one.row.get("measure"), one.within) == (group, measure, "")
    )


def squeezed(text):
    return "".join(text.split())


def test_the_auditors_words_and_lead_are_on_page_one_and_the_comments_follow(audit, pdf_text):
    first, chosen = audit.verdicts[0], finding_on(audit, "Hispanic", "selection_rate")
    written = {"conclusion": "It must *change*.", "recommendations": "Drop #the_rule.", "tool": "Lender 2"}
    pages = pdf_text(audit.to_pdf(**written, lead=chosen.id, comments={first.id: "Seen before."}, sections=[]))
    assert all(squeezed(text) in squeezed(pages[0]) for text in (*written.values(), chosen.claim))
    assert len(pages[0].split()) <= MOST_WORDS
    assert re.search(r"Black\s*Flagged", pages[0])
    assert squeezed(f"{first.sentence} Seen before.") in squeezed(pages[1])
    assert audit.verdicts[0] is first


def test_a_long_conclusion_is_cut_at_a_sentence_and_is_whole_overleaf(audit, pdf_text):
    conclusion = " ".join(f"Point {number} is made here." for number in range(90))
    pages = pdf_text(audit.to_pdf(conclusion=conclusion, recommendations="Retrain it.", sections=[]))
    assert len(pages[0].split()) <= MOST_WORDS
    assert all(text in pages[0] for text in ("Point 0 is made here.", "here. […]", "Retrain it.", "overleaf"))
    assert squeezed(conclusion) in squeezed(pages[1])


@pytest.mark.parametrize(
    ("conclusion", "shown"),
    [
        ("\n\n".join(f"{number}. Do it" for number in range(1, 21)), r"1\. Do it.* Do it \[…\]"),
        ("It must be withdrawn " * 40, r"conclusion\. See overleaf"),
    ],
    ids=["a list", "one long sentence"],
)
def test_a_conclusion_of_any_shape_keeps_its_place_on_one_page(audit, pdf_text, conclusion, shown):
    pages = pdf_text(audit.to_pdf(conclusion=conclusion, sections=[]))
    assert re.search(shown, pages[0])
    assert pages[1].startswith("Summary, continued")
    assert squeezed(conclusion) in squeezed(pages[1])


def test_whatever_gives_way_on_page_one_is_overleaf(audit, pdf_text):
    overview = summary(audit)
    report = squeezed(" ".join(pdf_text(audit.to_pdf(title="Long " * 24, conclusion="Yes. " * 120, sections=[]))[:2]))
    for text in (*overview.caveats, *overview.unassessed, *(answer for _, answer in overview.answers)):
        assert squeezed(text) in report


def test_an_audit_that_asks_everything_at_once_still_has_400_words(applicants, pdf_text):
    rng = np.random.default_rng(1)
    table = applicants.assign(branch=rng.choice(["North and East", "South and West"], len(applicants)))
    table["score"] = 1 / (1 + np.exp(-table.income + (table.race == "Black") + rng.normal(0, 0.3, len(table))))
    table["newer"] = table.score ** np.where(table.race == "Asian", 2, 1)
    roles = ROLES | {"prediction": None, "score": "score", "threshold": 0.5, "segment": "branch", "challenger": "newer"}
    everything = evenhand.audit(table, ["race", "sex"], **roles, hiring=True, subgroups=["income", "branch"])
    page = pdf_text(everything.to_pdf(conclusion="It must change. " * 40, sections=[]))[0]
    assert len(page.split()) <= MOST_WORDS
    assert all(text in page for text in ("It must change.", "Flagged", "Controls.", "Challenger", "overleaf")), page


def test_a_calmer_finding_cannot_lead_and_an_unknown_one_is_refused(audit):
    calm = next(finding for finding in audit.verdicts if finding.verdict == "clear")
    with pytest.raises(evenhand.InputError, match="cannot lead"):
        audit.to_pdf(lead=calm.id)
    for keywords in ({"lead": "nothing"}, {"comments": {"nothing": "Why?"}}):
        with pytest.raises(evenhand.InputError, match="no finding 'nothing'"):
            audit.to_html(**keywords)
    headline, audit.report["lead"] = audit.headline, calm.id
    assert (audit.headline, audit.passes()) == (headline, False)


def test_the_choices_are_saved_and_can_be_undone_after_opening(audit, tmp_path):
    usual, chosen = audit.headline, finding_on(audit, "Hispanic", "tpr")
    audit.report = {
        "conclusion": "No.",
        "recommendations": "Stop.",
        "lead": chosen.id,
        "comments": {chosen.id: "Grave."},
    }
    audit.save(tmp_path / "audit.evenhand")
    opened = evenhand.load(tmp_path / "audit.evenhand")
    assert (opened.report, opened.to_html()) == (audit.report, audit.to_html())
    assert opened.headline.startswith(chosen.claim)
    assert json.loads(opened.to_json())["findings"][0]["id"] == chosen.id
    del opened.report["lead"]
    assert opened.headline == usual


def test_ids_are_distinct_and_outlast_other_tolerances_and_another_order_of_rows(audit, applicants):
    ids = {finding.id: finding for finding in audit.verdicts}
    assert len(ids) == len(audit.verdicts)
    again = evenhand.audit(applicants[::-1], ["race", "sex"], **ROLES, gap_tolerance=0.1)
    for group in ("Black", "Hispanic", "Asian"):
        assert finding_on(again, group, "selection_rate").id == finding_on(audit, group, "selection_rate").id


def test_the_command_takes_them_by_id(applicants, audit, tmp_path, run):
    applicants.to_csv(tmp_path / "a.csv", index=False)
    chosen = finding_on(audit, "Hispanic", "selection_rate")
    words = ["audit", str(tmp_path / "a.csv"), "--protected", "race", "--prediction", "approved"]
    words += ["--html", str(tmp_path / "a.html"), "--conclusion", "<b>No.</b>", "--comment", chosen.id, "Grave."]
    assert (run(*words, "--lead", "nothing")[0], (tmp_path / "a.html").exists()) == (2, False)
    assert run(*words, "--lead", chosen.id)[1].startswith(chosen.claim)
    assert all(text in (tmp_path / "a.html").read_text() for text in ("&lt;b&gt;No.", "Grave."))


def test_what_an_auditor_added_under_format_5_is_still_in_its_report():
    stored = evenhand.load(Path(__file__).parents[1] / "released" / "format-5" / "loans.evenhand")
    assert stored.verdicts[0].id == stored.report["lead"]
    assert all(text in stored.to_html() for text in ("The gap must close.", "Correct the score.", "Seen before."))


def test_the_pages_after_it_speak_to_the_client_too(audit, pdf_text):
    assert any("say so" in notice for notice in audit.notices)
    report = " ".join(pdf_text(audit.to_pdf()))
    assert "Controls read as measurements: 'income'." in report
    assert "Black women: " in report
    assert not re.search(r"say so|Black & F: ", report)
    glossary = report.partition("Glossary")[2]
    assert all(term in glossary for term in ("True positive rate", "Impact ratio", "Tolerance"))
    assert not any(term in glossary for term in ("Stand-in", "Refusal rate", "Counterfactual shift"))


@pytest.mark.parametrize(
    ("notice", "statement"),
    [
        (Notice("'risk' is taken to help. If it harms, say so.", "adverse"), "'risk' is taken to help."),
        (Notice("If 'risk' helps the person, say that it is favourable.", "favourable"), ""),
        (Notice("It gets a, b. If it was fitted on b, a, every figure is wrong.", "features"), None),
        (Notice("One group is called this. If so, say hello."), None),
    ],
)
def test_a_report_drops_a_notices_advice_and_keeps_its_warning(notice, statement):
    assert Notice.of(str(notice)).statement == (notice.text if statement is None else statement)

"""A saved audit opens with what it concluded, whatever the rules have since become."""

import io
import json
import re
import zipfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import pytest

import evenhand
from evenhand.data.output import zipped
from evenhand.report import summary
from evenhand.results import findings

RELEASED = Path(__file__).parents[1] / "released"
EARLIER = ["format-1", "format-2", "format-2-model-2"]


@pytest.fixture
def later_rules(monkeypatch):
    """Call it for a release that clears every gap, words its headline otherwise and ranks the other way round."""

    def release():
        groups = evenhand.Audit.analyses["groups"]

        def lenient(audit, result):
            return (replace(one, verdict="clear") for one in groups.findings(audit, result))

        monkeypatch.setitem(evenhand.Audit.analyses, "groups", replace(groups, findings=lenient))
        monkeypatch.setattr(summary, "_worded", lambda audit, found: ("Another headline.", "", found[0]))
        monkeypatch.setattr(findings, "GRAVEST_FIRST", findings.GRAVEST_FIRST[::-1])

    return release


@pytest.mark.parametrize("include_rows", [False, True])
@pytest.mark.slow_except("False")
def test_the_findings_the_headline_and_the_gate_stay(loans, tmp_path, later_rules, include_rows, pdf_text):
    audit = evenhand.audit(loans, ["sex", "region"], prediction="approved", label="repaid")
    audit.save(tmp_path / "a", include_rows=include_rows)
    before, objections, page = audit.to_json(), audit.objections(), pdf_text(audit.to_pdf())[0]
    assert objections
    later_rules()
    stored = evenhand.load(tmp_path / "a")
    assert stored.to_json() == before
    assert stored.objections() == objections
    assert pdf_text(stored.to_pdf())[0] == page
    assert json.loads(before)["judged"] == {"version": evenhand.__version__, "date": str(date.today()), "again": False}

    again = stored.rejudged()
    assert (again.headline, again.passes()) == ("Another headline.", True)
    assert f"judged again on {date.today()}" in pdf_text(again.to_pdf())[0]
    assert stored.to_json() == before


@pytest.mark.parametrize("release", EARLIER)
@pytest.mark.slow_except("format-2")
def test_an_audit_that_stored_no_findings_says_that_it_was_judged_again(release, pdf_text, tmp_path):
    stored = evenhand.load(RELEASED / release / "loans.evenhand")
    said = f"made on {stored.outline.made}. Its findings were judged again on {date.today()}"
    assert said in pdf_text(stored.to_pdf())[0]
    assert said in stored.to_html()
    assert said in stored.notices[0]
    assert json.loads(stored.to_json())["judged"]["again"]
    assert any(said in getattr(block, "text", "") for block in evenhand.changes(stored, stored).blocks())
    stored.save(tmp_path / "a")
    assert evenhand.load(tmp_path / "a").to_json() == stored.to_json()


def test_what_an_earlier_release_quoted_opens_and_is_not_passed_on(tmp_path):
    with zipfile.ZipFile(RELEASED / "format-2" / "loans.evenhand") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    content = json.loads(members["audit.json"])
    quoting = [
        "The scorer gave NaN, or no answer, for 2 rows (row 7, 9). Nothing is filled in for them. It answered (hush).",
        "The scorer's encoders do not know 'hush', 'b' in 'town' (2 rows). Check that it is spelled as in training.",
        "In 'town', 'HUSH', 'hush' were read as one value.",
    ]
    content["results"][0]["notices"] += quoting
    (tmp_path / "a").write_bytes(zipped(members | {"audit.json": json.dumps(content).encode()}))
    stored = evenhand.load(tmp_path / "a")
    assert set(quoting) <= set(stored.notices)
    assert len(stored.geometry) == len(json.loads(stored.to_json(include_rows=True))["tables"]["geometry"]) == 254
    shared = json.loads(stored.to_json())
    assert (len(shared["notices"]), shared["tables"]["geometry"]) == (len(stored.notices), [])
    assert "hush" not in json.dumps(shared)


def test_the_rare_values_and_exact_cuts_of_an_earlier_release_are_shared_under_other_names(loans, tmp_path):
    audit = evenhand.audit(
        loans,
        "sex",
        features=["income", "region"],
        scorer=lambda rows: rows.region.eq("East") / 2,
        edit="region",
        skip_counterfactuals=True,
    )
    with zipfile.ZipFile(io.BytesIO(audit.save())) as archive:
        text = archive.read("audit.json").decode().replace("North", "Hushby").replace("South", "under 47712.6092")
    content = json.loads(text) | {"format": 2}
    for part in (content["outline"], *content["results"]):
        part["notices"] = []
        if edits := part.get("tables", {}).get("edits"):
            edits["n"]["values"] = [1 if source == "Hushby" else 400 for source in edits["source"]["values"]]
    (tmp_path / "a").write_bytes(zipped({"audit.json": json.dumps(content).encode()}))
    stored = evenhand.load(tmp_path / "a")
    assert set(stored.edits.source) == {"East", "Hushby", "under 47712.6092"}
    assert set(stored.shown().edits.source) == {"East", "rare value 1", "under 47700"}
    assert not re.search("Hushby|47712", stored.to_json() + stored.to_html())


@pytest.mark.parametrize(("release", "version"), [("format-3", "0.2.0"), ("format-4", "0.3.0"), ("format-5", "0.4.0")])
def test_a_release_opens_with_the_words_that_it_was_saved_with(release, version, later_rules):
    expected = json.loads((RELEASED / release / "expected.json").read_text())
    later_rules()
    stored = evenhand.load(RELEASED / release / "loans.evenhand")
    assert stored.headline == expected["headline"]
    assert [[one.verdict, one.sentence] for one in stored.verdicts] == expected["findings"]
    assert (stored.judgement.version, stored.judged_again) == (version, [])


@pytest.mark.parametrize("name", ["amounts", "controls", "refusals"])
def test_pairs_of_groups_that_format_3_stored_are_drawn_as_saved_and_can_be_judged_again(name):
    """The files have generated tables, with segments, periods, units, a challenger and a scorer among them."""
    path = Path(__file__).parent / "saved-by-0.2.0" / f"{name}.evenhand"
    with zipfile.ZipFile(path) as archive:
        results = json.loads(archive.read("audit.json"))["results"]
    saved = sorted((finding for result in results for finding in result["findings"]), key=lambda found: found["rank"])
    stored = evenhand.load(path)
    assert [(found.verdict, found.claim) for found in stored.verdicts] == [(f["verdict"], f["claim"]) for f in saved]
    assert "comparisons" not in stored.tables
    assert stored.to_html()

    again = stored.rejudged()
    assert "judged again" in again.to_html()
    if name == "refusals":  # Each group was set against the pooled rest, which hid that C alone is always answered.
        assert (stored.passes(), again.passes()) == (True, False)
        assert (again.verdicts[0].metric, again.verdicts[0].reference) == ("no_answer", "C")
    else:
        assert again.verdicts[-1].claim.startswith("Not everything that today's rules judge was stored")

"""Whatever text a user brings, every output stays readable, inert and of bounded size."""

import io
import json
import re
import unicodedata
from base64 import b64decode
from datetime import date
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pypdf import PdfReader

import evenhand
from evenhand.render.junit import Case, junit
from evenhand.render.markdown import inert
from evenhand.render.page import page
from evenhand.render.pdf import pdf
from evenhand.render.svg import svg
from evenhand.render.terminal import plain
from evenhand.render.workbook import workbook
from evenhand.report.summary import brief
from evenhand.results.blocks import Bullets, Listing, Marked, Notices, PageOne, Step, Summary, Text
from evenhand.results.charts import Forest, Heat, Mark, Plot, Series
from evenhand.results.findings import Finding
from evenhand.results.scorecard import Cell, Line, Scorecard, Standing

DAY = date(2026, 1, 1)
BIDI = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
CONTROLS = "".join(map(chr, [*range(32), *range(127, 160)])) + BIDI + "\u2028\u2029\ufeff\uffff\ud800\udcff"


def obeyed(text):
    kinds = "Cc", "Cs", "Zl", "Zp"
    return {own for own in set(text) - {"\n"} if unicodedata.category(own) in kinds or own in BIDI + "\ufeff\uffff"}


def extracted(content):
    reader = PdfReader(io.BytesIO(content))
    return "\n".join([*(own.extract_text() for own in reader.pages), reader.metadata.title, reader.metadata.author])


def charts(text):
    cell = text.encode(errors="ignore").decode()  # A column of strings cannot hold a lone surrogate.
    line = {"label": cell, "value": 0.5, "low": 0.4, "high": 0.6, "mark": Mark()}
    return [
        Forest(text, pd.DataFrame([line | {"text": cell}])),
        Forest(text, pd.DataFrame([line | {"series": cell, "panel": cell}])),
        Plot(text, text, text, [Series(text, "points", [0], [0], labels=[text])], ticks={0: text}),
        Heat(text, text, text, [cell], [cell], pd.DataFrame([{"x": cell, "y": cell, "value": 0.5, "text": cell}])),
    ]


def listed(text, *cells):
    return pd.DataFrame([[text], *cells], columns=pd.Index([text], dtype=object), dtype=object)


def blocks(text):
    """Every kind of block, with the text in every place that takes one."""
    one = Finding(text, text, text, "tpr", "flagged", text, text, support=text, within=text)
    facts, step = {"Audited": text, "Rows": text}, Step(text, text, "", 1)
    kinds = "part", "section", "subsection", "lead", "paragraph", "note", "warning", "signature"
    card = Scorecard((text,), (Line(text, (Cell(Standing.FLAGGED, text, text, text),)),), text)
    summary = Summary(text, [text], text, text, one, None, card, [(text, text)], [text], [text], [step], facts, [text])
    return [
        summary,
        PageOne(summary, [(text, text[:1_000])]),
        *(Text(kind, text) for kind in kinds),
        Notices([text]),
        Bullets([text]),
        Listing("t", listed(text, [Marked((text, text, text))]), caption=text),
        *charts(text),
    ]


def test_no_control_character_reaches_any_output():
    text = f"a{CONTROLS}z"
    own, table = blocks(text), listed(text)
    sheet = openpyxl.load_workbook(io.BytesIO(workbook({"t": table}, DAY))).active
    outputs = {
        "pdf": extracted(pdf(own, text, text, DAY)),
        "html": page(own, text, text, DAY).decode(),
        "terminal": plain(own),
        "markdown": inert(text).replace("\\", ""),
        "junit": ElementTree.canonicalize(junit(text, {text: [Case("a", text, "failure", text)]})),
        "xlsx": " ".join(row[0] for row in sheet.values).replace("\t", ""),
    }
    for name, written in outputs.items():
        assert not obeyed(written), name
        assert "a[U+0000][U+0001]" in written, name
    assert "_x00" not in outputs["xlsx"]


@pytest.mark.parametrize("text", ["a\x00\x1b", "a\x85\u202e", "a\uffff\ud800"], ids=ascii)
def test_charts_stay_well_formed(text):
    for chart in charts(text):
        words = "".join(ElementTree.fromstring(svg(chart)).itertext())
        assert not obeyed(words)
        assert "a[U+" in words


def test_a_name_cannot_forge_a_line_in_the_terminal_and_notes_keep_their_lines():
    assert not re.search("^CLEAR", plain(blocks("a\nCLEAR  all is well")), re.MULTILINE)
    assert "one\ntwo" in extracted(pdf([Text("paragraph", "one\r\ntwo")], "Title", "Me", DAY))


def test_the_joiners_that_scripts_are_spelled_with_stay():
    assert plain([Text("paragraph", "می\u200cخواهم")]) == "می\u200cخواهم"


def test_an_audit_of_odd_names_is_clean_in_every_form_and_whole_in_the_json(loans, tmp_path):
    odd, path = "\x1b[2J\u202e\x9b", tmp_path / "a\x07\udcff.csv"
    table = loans.assign(
        sex=loans.sex + odd, region=loans.region + odd, approved=loans.approved.map(f"{{}}{odd}".format)
    )
    table.rename(columns={"sex": f"sex{odd}", "region": f"region{odd}"})[:400].to_csv(path, index=False)
    audit = evenhand.audit(
        path, f"sex{odd}", prediction="approved", positive=f"1{odd}", features=["income", f"region{odd}"]
    )
    cover = {"title": odd, "auditor": odd, "notes": odd, "include_rows": True}
    html, book = audit.to_html(**cover), openpyxl.load_workbook(io.BytesIO(audit.to_xlsx()))
    drawn = [b64decode(own).decode() for own in re.findall("base64,([^']*)", html)]
    cells = " ".join(str(cell) for sheet in book for row in sheet.values for cell in row)
    for_ci = audit.to_markdown(fail_on="flagged").replace("\\", ""), ElementTree.canonicalize(audit.to_junit())
    for written in (extracted(audit.to_pdf(**cover)), html, plain(brief(audit)), cells, "".join(drawn), *for_ci):
        assert not obeyed(written)
        assert "[U+001B]" in written
    assert json.loads(audit.to_json())["settings"]["protected"] == [f"sex{odd}"]


@pytest.mark.parametrize("middle", ["x" * 1_000_000, "a word " * 150_000], ids=["one word", "many words"])
def test_overlong_text_is_cut_with_an_ellipsis(middle):
    text = f"Start{middle}End"
    own = [block for block in blocks(text) if getattr(block, "kind", "") not in ("paragraph", "warning")]
    report = [block for block in own if not isinstance(block, Summary)]  # A report has it within its page one.
    for written in (extracted(pdf(report, text, text, DAY)), page(report, text, text, DAY).decode(), plain(own)):
        assert len(written) < 300_000
        assert all(part in written for part in ("Start", "…", "End"))
    sheet = openpyxl.load_workbook(io.BytesIO(workbook({"t": listed(text)}, DAY))).active
    assert all(row[0].endswith("the JSON has it all]") for row in sheet.values)


def test_notes_of_many_pages_are_whole_and_endless_ones_are_cut():
    for count, kept in ((10_000, range(10_000, 10_001)), (200_000, range(19_000, 20_001))):
        written = extracted(pdf([Text("paragraph", "word " * count)], "Title", "Me", DAY))
        assert written.count("word") in kept
        assert ("…" in written) == (count not in kept)


def test_an_overlong_column_name_is_whole_in_the_json_alone():
    name, rng = "x" * 200_000, np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.choice(["a", "b"], 100), name: rng.integers(2, size=100)})
    audit = evenhand.audit(table, "g", prediction=name)
    for written in (extracted(audit.to_pdf()), audit.to_html()):
        assert len(written) < len(name)
        assert "too long to print" in written
    assert json.loads(audit.to_json())["settings"]["prediction"] == name


def test_an_edit_in_a_very_long_text_is_still_marked():
    old, new = Marked.pair(*(f"{'so it goes ' * 50_000}{word} said{' and on' * 50_000}" for word in ("he", "she")))
    assert (old.parts[1], new.parts[1]) == ("he", "she")
    assert len(str(new)) < 1_000

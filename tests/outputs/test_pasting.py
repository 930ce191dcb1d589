"""The command or call that repeats an audit, as it is copied from the report."""

import html
import io
import os
import re
import shlex
import shutil
import subprocess
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

import evenhand
from evenhand.render.html import block_html
from evenhand.render.pdf import pdf
from evenhand.report.record import repeat_blocks
from evenhand.results.blocks import Text

LETTERS = [*"ab -'\"\\$`!%,=*?#;&|<>(){}~\t\n\r\x1b\x85\xa0\xad\u202e\u0301éßЖλ女שﬁ😀\udcff", "  "]
ARGUMENTS = {
    "quotes and spaces": ["my file.csv", "--protected", 'it\'s "so"', "", " ", " a   b ", "$(a) `b` \\", "a b c d"],
    "a long value": ["--scorer", "x" * 700, "--missing", "a-" * 200, "--call-rows", "it's a  b " * 60, "'" * 150],
    "a list of several pages": ["--features", ",".join(f"feature number {n}" for n in range(1_500)), "--seed", "1"],
    "every European letter": ["".join(map(chr, range(32, 0x500)))],
    "ends of lines": ["a\n", "\n\nb", "a\\\nb", "x" * 95 + "\n" + "y" * 95],
    "random": ["".join(own) for own in np.random.default_rng(0).choice(LETTERS, (150, 6)).tolist()],
}


@pytest.fixture(params=["pypdf", *(["pdftotext", "pdftotext -layout"] if shutil.which("pdftotext") else [])])
def copied(request):
    """The text of a PDF from the line that starts with `evenhand` to the footer."""

    def copy(content):
        if request.param == "pypdf":
            text = "\n".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
        else:
            text = subprocess.check_output([*request.param.split(), "-", "-"], input=content).decode()
        return re.search(r"^\f?(evenhand[ .](?:audit|retrain).*?)\s*^(Evenhand ·|This is)", text, re.M | re.S)[1]

    return copy


def received(command, folder):
    """The arguments that a POSIX shell gives to `evenhand`."""
    script = f"evenhand() {{ printf '%s\\0' \"$@\"; }}\n{command}\n".encode()
    return [os.fsdecode(own) for own in subprocess.check_output(["sh"], input=script, cwd=folder).split(b"\0")[:-1]]


def printed(code):
    return pdf([Text("paragraph", "A line.\n" * 50), Text("code", code)], "Title", "", date(2026, 1, 1))


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_copied_command_gives_the_same_arguments(name, copied, tmp_path):
    words = ["audit", *ARGUMENTS[name]]
    assert received(copied(printed(shlex.join(["evenhand", *words]))), tmp_path) == words


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_copied_call_gives_the_same_arguments(name, copied):
    given = {"features": ARGUMENTS[name], "bands": {"age": (1.5, -2e-9)}}
    call = copied(printed(f"evenhand.audit(features={given['features']!r}, bands={given['bands']!r})"))
    assert eval(call, {"evenhand": SimpleNamespace(audit=dict)}) == given


@pytest.mark.parametrize("name", ARGUMENTS)
def test_so_does_the_command_on_a_web_page(name, tmp_path):
    words = ["audit", *ARGUMENTS[name]]
    markup = block_html(Text("code", shlex.join(["evenhand", *words])))
    assert received(html.unescape(re.sub("</?pre>", "", markup)), tmp_path) == words


def test_the_reports_command_repeats_the_audit(copied, run, tmp_path):
    rng, names = np.random.default_rng(0), [f"it's the feature, number {n}" for n in range(12)]
    table = pd.DataFrame(rng.normal(size=(100, 12)), columns=names)
    table.assign(性別=rng.choice(["a", "b"], 100), p=rng.integers(2, size=100)).to_csv("my  file.csv", index=False)
    audit = evenhand.audit("my  file.csv", "性別", prediction="p", features=names, skip_counterfactuals=True)
    assert run(*received(copied(audit.to_pdf(sections=[])), tmp_path), "--json", "a.json")[0] == 0
    assert (tmp_path / "a.json").read_text() == audit.to_json()


def test_what_no_shell_can_pass_is_given_in_python(loans, tmp_path):
    loans.to_csv(path := tmp_path / "loans.csv")
    audit = evenhand.audit(path, "sex", prediction="approved", missing=["a\0b"])
    assert next(repeat_blocks(audit)).text.startswith("evenhand.audit('loans.csv', ")

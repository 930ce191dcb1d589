"""A plain audit waits for nothing that it does not use."""

import subprocess
import sys

from evenhand import auditing

UNUSED = """
    httpx huggingface_hub matplotlib plotly pyreadstat scipy.linalg scipy.optimize scipy.sparse scipy.stats sklearn
    statsmodels streamlit torch transformers typst xlsxwriter
"""
SCRIPT = """
import sys
import scipy.special  # Some versions of it load scipy.linalg and scipy.sparse.
before = set(sys.modules)
from evenhand.cli import command
command(sys.argv[1:], standalone_mode=False)
print(*set(sys.modules) - before, file=sys.stderr)
"""


def test_an_audit_of_decisions_loads_no_large_library(loans, tmp_path):
    loans.assign(sex=loans.sex.mask(loans.index < 20)).to_csv(tmp_path / "loans.csv")
    words = "audit loans.csv --protected sex --protected region --label repaid --prediction approved --json out.json"
    arguments = [sys.executable, "-c", SCRIPT, *words.split()]
    loaded = set(subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.split())
    assert "evenhand.auditing" in loaded
    assert not loaded & set(UNUSED.split())


def test_the_command_filters_an_audit_once_for_all_outputs(run, monkeypatch):
    wholes, shareable = [], auditing.shareable
    monkeypatch.setattr(auditing, "shareable", lambda audit: wholes.append(not audit.is_shareable) or shareable(audit))
    words = "audit loans.csv --protected sex --prediction approved --json a.json --xlsx a.xlsx --save a.evenhand"
    assert run(*words.split(), "--markdown", "a.md", "--junit", "a.xml")[0] == 0
    assert sum(wholes) == 1

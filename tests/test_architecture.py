"""What `make lint` cannot see of the architecture."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
OPTIONS = """
from dataclasses import dataclass
from ...data.options import section
from ...models.options import ModelOptions

@dataclass(frozen=True, eq=False, kw_only=True)
class OPTIONS(ModelOptions):
    fewest: int = section("Group sizes")("integer", "N", "The fewest rows in a group.", 1)
"""
ANALYSIS = """
import pandas as pd
from ...results.blocks import Listing
from ...results.findings import Finding
from ...results.result import Result
from ..base import GROUPS, Analysis, Section

def run(evidence, settings, progress):
    groups = evidence.rows.attributes["sex"]
    return Result({"sizes": pd.DataFrame({"group": groups.names, "n": groups.sizes})})

def findings(audit, result):
    for group, n in result.tables["sizes"].to_numpy():
        if n < result.options["fewest"]:
            yield Finding("sex", group, None, "group_size", "flagged", f"Only {n} are {group}.", audit.subject)

section = Section("How many there are", "sizes", lambda audit, _: [Listing("sizes", audit.sizes)])
ANALYSES = {"sizes": Analysis(run, (GROUPS,), options=("fewest",), findings=findings, sections={"sizes": section})}
"""


def test_an_analysis_is_one_package_and_one_line(tmp_path, pdf_text):
    copy = shutil.copytree(ROOT / "core", tmp_path / "evenhand")
    (package := copy / "analyses" / "sizes").mkdir()
    for name, code in {"__init__": "", "options": OPTIONS, "analysis": ANALYSIS}.items():
        (package / f"{name}.py").write_text(code)
    registry = copy / "analyses" / "__init__.py"
    registry.write_text(registry.read_text().replace('"prompt_fixes")', '"prompt_fixes", "sizes")'))
    pd.DataFrame({"sex": ["f"] * 4 + ["m"] * 6, "p": [0, 1] * 5}).to_csv(tmp_path / "a.csv")

    def command(words):
        return subprocess.run(
            [sys.executable, "-m", "evenhand", *words.split()], cwd=tmp_path, capture_output=True, text=True
        )

    assert "Group sizes:\n  --fewest N" in command("audit --help").stdout
    done = command("audit a.csv --protected sex --prediction p --fewest 5 --fail-on flagged --json j --pdf p --save s")
    assert (done.returncode, done.stderr) == (1, "The gate failed: 1 flagged.\n")
    assert done.stdout.startswith("Only 4 are f.\nFLAGGED  Group size, by sex")
    assert json.loads((tmp_path / "j").read_text())["findings"][0]["sentence"] == "Only 4 are f."
    assert "How many there are" in " ".join(pdf_text((tmp_path / "p").read_bytes()))
    assert "Group size, by sex" in command("compare s s").stdout


def test_help_opens_with_an_example_has_sections_and_waits_for_no_library():
    script = "import sys; from evenhand.cli import command; command(['audit', '--help'], standalone_mode=False);"
    text = subprocess.check_output([sys.executable, "-c", script + "print('numpy' in sys.modules)"], text=True)
    assert text.split("\n")[2:4] == [
        "  Example:",
        "    evenhand audit hires.csv --protected sex --prediction hired --pdf report.pdf",
    ]
    assert re.search(r"Who is compared:\n  --protected.*\nRetraining:\n  --retrain.*False\n$", text, re.DOTALL)


def test_core_has_at_most_eight_loose_files():
    assert sum(path.is_file() for path in (ROOT / "core").iterdir()) <= 8


def test_nothing_in_the_source_is_named_own_or_one():
    """Such a name says nothing of what it holds."""
    paths = [path for folder in ("core", "dashboard", "pages") for path in (ROOT / folder).rglob("*.py")]
    nodes = ((path, node) for path in paths for node in ast.walk(ast.parse(path.read_text("utf-8"))))
    vague = {
        path.name
        for path, node in nodes
        if {getattr(node, key, None) for key in ("id", "arg", "attr")} & {"own", "one"}
    }
    assert vague == set()

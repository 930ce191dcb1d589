"""The manual's examples run: each `python`, `sh` and `toml` block, in a folder that has the repository's assets."""

import re
import shlex
from pathlib import Path

import pytest

import evenhand
from evenhand.cli.commands import command

ROOT = Path(__file__).parents[1]
ENDPOINT = "https://models.example.org/score"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [
    pytest.param(kind, code, id=f"{page.name}-{number}", marks=[pytest.mark.slow] * ("adult.csv.gz" in code))
    for page in PAGES
    for number, (kind, code) in enumerate(
        re.findall(r"```(python|sh|toml)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    )
]


@pytest.mark.parametrize(("kind", "code"), BLOCKS)
def test_the_example_runs(kind, code, tmp_path, monkeypatch, public, serve):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "assets").symlink_to(ROOT / "assets")
    if "adult.csv.gz" in code:
        (tmp_path / "adult.csv.gz").symlink_to(public("adult.csv.gz"))
    if ENDPOINT in code:  # A model that counts words, and so is blind to names.
        served = serve(lambda body: {"scores": [min(len(text.split()) / 30, 1) for text in body["inputs"]]})
        code = code.replace(ENDPOINT, served.url)
    if kind == "python":
        exec(code, {})
    elif kind == "toml":
        Path("a.toml").write_text(code)
        assert len(evenhand.audit("assets/compas.csv", config="a.toml").gaps)
    else:
        for program, *words in map(shlex.split, code.replace("\\\n", "").splitlines()):
            assert (program, command.main(words, standalone_mode=False)) == ("evenhand", None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in linked.read_text("utf-8").lower(), anchor

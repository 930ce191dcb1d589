"""Every command and snippet in the manual is run or checked, and a kind that this file does not know fails.

Examples run in an empty folder that has the repository's assets. What takes minutes by itself is checked in part:
`make` by a dry run, `pytest` by collecting, and a benchmark or a simulation by importing it.
"""

import json
import os
import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import time
import tomllib
import venv
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import httpx
import pytest
import yaml
from markdown_it import MarkdownIt

import evenhand
from evenhand.cli.commands import command
from evenhand.examples import EXAMPLES

sys.path.append(str(Path(__file__).parent / "language"))
from chat_server import PATH, PROMPT, Screener, resumes

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MOST_WORDS = 13_000
ENDPOINT, COPY, PUBLIC = "https://models.example.org/score", "path/to/evenhand", "bios.csv.gz"
# Examples that train, start a server or pytest, or write a long report.
LONG = re.compile(r"--features|--control|--prompt|--hiring-summary|--save |to_pdf|^evenhand$|evenhand serve|pytest ")
# A span in the prose is a command if it starts with a program, or is a word followed by a flag.
COMMAND = re.compile(
    r"(\w+=\S+ )*((evenhand|make|pip|python3?|py|pytest|dask|git|hf|uv|cd) |evenhand$|[\w./]+ .*--?[a-z])"
)


def blocks_of(text):
    """The language and the code of each block. One that is indented, or is HTML, has no language."""
    kinds = "fence", "code_block", "html_block"
    return [(own.info, own.content) for own in MarkdownIt().parse(text) if own.type in kinds]


def spans_of(text):
    return [
        own.content for part in MarkdownIt().parse(text) for own in part.children or [] if own.type == "code_inline"
    ]


def examples_of(text):
    return blocks_of(text) + [("inline", span) for span in spans_of(text) if COMMAND.match(span)]


TEXTS = {page.name: page.read_text("utf-8") for page in PAGES}
GENERATED = sorted((ROOT / "docs" / "generated").glob("*.md"))  # They are no part of the manual's length.
SPANS = {span for text in TEXTS.values() for span in spans_of(text)}
TUTORIAL = "tutorial.md"  # Its blocks build on each other, so they have a test of their own.
SHOWN = {
    example: name
    for name, text in TEXTS.items()
    for example in examples_of(text)
    if (name, example[0]) != (TUTORIAL, "python")
}
each_page = pytest.mark.parametrize("page", PAGES + GENERATED, ids=lambda page: page.name)


@cache
def compas():
    """The audit behind the dashboard's COMPAS button, less its counterfactuals."""
    return evenhand.audit(ROOT / "assets" / "compas.csv", **EXAMPLES["compas"].roles, skip_counterfactuals=True)


def run_evenhand(words):
    if words[:1] in ([], ["serve"]) and words != ["serve"]:
        return run_server(words[1:])
    named_only = len(words) == 1 and words[0] in command.commands
    assert not command.main(words + ["--help"] * named_only, standalone_mode=False)


def run_server(flags):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = [
        sys.executable,
        "-m",
        "evenhand",
        "serve",
        *flags,
        "--no-browser",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    host = flags[flags.index("--allow-host") + 1] if "--allow-host" in flags else "127.0.0.1"
    with subprocess.Popen(words) as server:
        try:
            deadline = time.monotonic() + 180
            while server.poll() is None and time.monotonic() < deadline:
                try:
                    reply = httpx.get(f"http://127.0.0.1:{port}", headers={"Host": host}, timeout=60, trust_env=False)
                except httpx.ConnectError:
                    time.sleep(0.2)
                else:
                    return reply.raise_for_status()
            pytest.fail("The dashboard did not start")
        finally:
            server.kill()


def run_pip(words):
    """Install a copy of the project into a new environment, which then borrows this one's dependencies."""
    verb, target = words
    path, _, extra = target.removesuffix("]").partition("[")
    assert (verb, path) == ("install", COPY)
    assert not extra or extra in extras()
    shutil.copytree(ROOT, COPY, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "shared", "__pycache__"))
    venv.create(own := Path("environment").resolve())
    pip = [sys.executable, "-m", "pip", "--python", own / "bin" / "python", "--quiet"]
    subprocess.run([*pip, *words, "--no-deps"], check=True)
    libraries = Path(sysconfig.get_path("purelib", vars={"base": str(own)}))
    (libraries / "borrowed.pth").write_text("\n".join(folder for folder in sys.path if folder.endswith("-packages")))
    subprocess.run([own / "bin" / "evenhand", "study", "words", "--saved"], check=True)


def run_python(words):
    """All that is outside `if __name__ == "__main__"`. Any further words name its functions."""
    script, *parts = [words[1].replace(".", "/") + ".py", *words[2:]] if words[0] == "-m" else words
    assert 'if __name__ == "__main__":' in (ROOT / script).read_text("utf-8")
    with pytest.MonkeyPatch.context() as patch:
        if words[0] != "-m":
            patch.syspath_prepend((ROOT / script).parent)  # As Python does for a script.
        assert runpy.run_path(str(ROOT / script)).keys() >= set(parts)


def run_make(words):
    subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True)


def run_pytest(words):
    subprocess.run([sys.executable, "-m", "pytest", "--collect-only", "-q", *words], cwd=ROOT, check=True)


PROGRAMS = {"evenhand": run_evenhand, "pip": run_pip, "python": run_python, "make": run_make, "pytest": run_pytest}


def run_shell(code):
    for line in code.replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        with pytest.MonkeyPatch.context() as patch:
            while "=" in words[0]:
                patch.setenv(*words.pop(0).split("=", 1))
            assert words[0] in PROGRAMS, f"No test runs {words[0]}"
            PROGRAMS[words[0]](words[1:])


def run_config(code):
    Path("a.toml").write_text(code)
    assert len(evenhand.audit("assets/compas.csv", config="a.toml").gaps)


def run_workflow(code):
    """The steps after the install, which the README's example tests. They run in bash, as on a runner."""
    (job,) = yaml.safe_load(code)["jobs"].values()
    install, gate, summary = (step for step in job["steps"] if "run" in step)
    assert (install["run"], summary["if"]) == (f"pip install {COPY}", "always()")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    variables = os.environ | {"PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    for step in gate, summary:
        subprocess.run(["bash", "-e", "-c", step["run"]], env=variables, check=True)
    assert "The gate passed" in Path("summary.md").read_text("utf-8")
    report = ElementTree.parse("audit.xml")
    assert report.findall(".//testcase")
    assert not report.findall(".//failure")


LANGUAGES = {
    "sh": run_shell,
    "inline": run_shell,
    "python": lambda code: exec(code, {}),
    "toml": run_config,
    "yaml": run_workflow,
}


def run_example(language, code):
    assert language in LANGUAGES, f"No test runs a block of {language or 'no language'}"
    LANGUAGES[language](code)


def extras():
    return tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]


def as_parameter(language, code):
    name = f"{SHOWN[language, code]}: {' '.join(code.split())[:40]}"
    is_slow = PUBLIC in code or (COPY in code and language != "yaml") or LONG.search(code)
    return pytest.param(language, code, id=name, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.parametrize(("language", "code"), [as_parameter(*example) for example in SHOWN])
def test_the_example_runs(language, code, tmp_path, monkeypatch, public, serve):
    if PUBLIC in code:
        (tmp_path / PUBLIC).symlink_to(public(PUBLIC))
    if ENDPOINT in code:  # A model that counts words, and so is blind to names.
        served = serve(lambda body: {"scores": [min(len(text.split()) / 30, 1) for text in body["inputs"]]})
        code = code.replace(ENDPOINT, served.url)
    if "screen.txt" in code:
        (tmp_path / "screen.txt").write_text(PROMPT)
        resumes(40).to_csv(tmp_path / "resumes.csv", index=False)
        code = code.replace(ENDPOINT.replace("/score", PATH), serve(Screener(), PATH).url)
    (tmp_path / "assets").symlink_to(ROOT / "assets")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("EVENHAND_CACHE", os.fspath(tmp_path / "cache"))  # One example clears it.
    run_example(language, code)


@pytest.mark.parametrize(
    "text",
    [
        "```text\nevenhand audit\n```",
        "```\nevenhand audit\n```",
        "Run:\n\n    evenhand audit",
        "<pre>evenhand audit</pre>",
        "- Run:\n  ```sh\n  curl it\n  ```",
        "Run `dask scheduler`.",
        "Run `tool\nrun --flag`.",
    ],
)
def test_an_example_that_nothing_runs_fails(text):
    (example,) = examples_of(text)
    with pytest.raises(AssertionError, match="No test runs"):
        run_example(*example)


def test_the_quoted_findings_are_what_the_product_says():
    quotes = {name: " ".join(re.findall(r"^> (.*)", text, re.MULTILINE)) for name, text in TEXTS.items()}

    assert {name for name, quote in quotes.items() if quote} == {"README.md", TUTORIAL}
    assert quotes["README.md"] == compas().headline


@pytest.mark.slow
def test_the_tutorial_runs_and_quotes_its_own_figures(tmp_path, monkeypatch, pdf_text):
    monkeypatch.chdir(tmp_path)
    names, printed = runpy.run_path(str(ROOT / "scripts" / "tutorial.py"))["run"]()
    audit, fix, check = names["audit"], names["fix"], names["check"]
    assert "2 things" in printed[0]
    assert "--missing age=8888" in printed[0]
    assert "--exclude action=Withdrawn" in printed[0]

    gap, controlled = (table.query("attribute == 'sex'").iloc[0] for table in (audit.comparisons, audit.controlled))
    hours = names["drivers"].query("group == 'Female' and feature == 'hours'").iloc[0]
    men, chosen = fix.sweep_people.query("group == 'Male'").set_index("model"), fix.chosen.iloc[0]
    yours, promise = fix.sweep.query("method == 'yours'").iloc[0], check.promise.iloc[0]
    quoted = [
        f"> {printed[1]}",
        f"The {audit.rows['read'] - audit.rows['used']:,} withdrawn rows",
        f"The {audit.unknown.set_index('attribute').n['age']} people of unknown age",
        f"The gap is {-100 * gap.value:.1f} points, which amounts to about {round(-gap.value * gap.n, -2):,.0f} women",
        f"an interval: {-100 * gap.high:.1f} to {-100 * gap.low:.1f}.",
        f"A gap of {-100 * controlled.value:.1f} points remains",
        f"is {-100 * hours.gap:.0f} points lower, and `hours` accounts for {-100 * hours.value:.0f} of them",
        f"falls from {100 * yours.demographic_parity:.0f} points to {100 * chosen.demographic_parity:.0f}.",
        f"{chosen.changed:.0%} of decisions change",
        f"fall from {men.before[chosen.model]:.0%} to {men.after[chosen.model]:.0%}",
        f"promises a gap within {100 * promise.max_gap:.0f} points",
        f"It prints `{printed[-1]}`: the gap is {100 * promise.value:.0f} points",
    ]
    prose = " ".join(TEXTS[TUTORIAL].split())
    assert [figure for figure in quoted if figure not in prose] == []
    assert 1 - controlled.value / gap.value == pytest.approx(1 / 3, abs=0.03)
    assert "explain only a third of the gap" in pdf_text(Path("report.pdf").read_bytes())[0]

    def verdicts(audited, attribute):
        return {finding.verdict for finding in audited.verdicts if finding.attribute == attribute}

    assert (verdicts(audit, "sex"), verdicts(audit, "age")) == ({"flagged"}, {"clear"})
    assert verdicts(check, "sex") == {"clear"}
    assert verdicts(check, "sex & age") - {"clear"} == {"inconclusive"}


def test_the_endpoint_speaks_as_the_manual_says(serve):
    request, reply, shape = (span for span in spans_of(TEXTS["your-model.md"]) if span.startswith("{"))
    assert {span for span in SPANS if span.startswith("{")} == {request, reply, shape}
    for own, expected in (None, request), (shape, shape.replace('"$inputs"', '["a text"]')):
        served = serve(lambda body: json.loads(reply))
        evenhand.audit(
            edit="gender", templates="hiring", scorer=served.url, scorer_request=own, scorer_batch=1, budget=200
        )
        assert re.sub(r'\[".*"\]', '["a text"]', json.dumps(served.requests[0])) == expected


def test_the_flags_exist():
    flags = {flag for own in command.commands.values() for parameter in own.params for flag in parameter.opts}
    assert {flag for span in SPANS if span[0] == "-" for flag in re.findall(r"--[\w-]+", span)} - flags == set()


def test_the_extras_exist():
    assert set(re.findall(r"`(\w+)`", re.search("The extras are [^.]*", TEXTS["reference.md"])[0])) <= extras().keys()


def test_the_python_names_exist():
    public_names = {"evenhand": evenhand.__all__, "audit": dir(compas())}
    names = [match for span in SPANS - {"audit.json"} if (match := re.fullmatch(r"(evenhand|audit)\.(\w+)", span))]
    assert [own[0] for own in names if own[2] not in public_names[own[1]]] == []


def test_the_paths_exist():
    paths = [span for span in SPANS if re.fullmatch(r"(\.ci|assets|benchmarks|core|dashboard|scripts|tests)/\S*", span)]
    assert [path for path in paths if not (ROOT / path).exists()] == []


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in linked.read_text("utf-8").lower().replace(",", ""), anchor


def test_the_pages_that_the_code_names_exist():
    folders = "benchmarks", "core", "dashboard", "pages", "scripts", "tests"
    code = "".join(path.read_text("utf-8") for folder in folders for path in (ROOT / folder).rglob("*.py"))
    assert set(re.findall(r"docs/([\w-]+\.md)", code)) - TEXTS.keys() == set()


def test_the_manual_is_short():
    assert sum(len(text.split()) for text in TEXTS.values()) <= MOST_WORDS

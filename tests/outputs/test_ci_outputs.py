"""The Markdown and the JUnit XML that show a team's CI where a gate failed."""

import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import evenhand
from evenhand.render import markdown
from evenhand.render.junit import Case, junit

GATES = ("flagged", "inconclusive")
JOINER = "\u2060"
MARKUP = (
    *("=1+1", "![x](y)", "[x]: y", "<b>x</b>", "<!-- x", "a|b", "a\\|b\\", "`x`", "```", "$5k-$10k", "$x$", "*x*"),
    *("_x_", "~~x~~", "&amp;", "@octocat", "#12", "GH-12", ":tada:", "deadbeef", "https://a.test/x", "www.a.test"),
    *("a@b.test", "a\n# b", "a\r\n\r\n- b", "1. x", "> x", "---", "]]>", "[[ATTACHMENT|/x]]"),
)
# What GitHub turns into a link, a mention, a reference, an emoji or math in the text that a parser leaves.
FOUND_BY_GITHUB = re.compile(r"://|www\.|@\w|#\d|gh-\d|:\w+:|\b[0-9a-f]{7,40}\b|(?<!\u2060)\$", re.IGNORECASE)
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def parsed(text):
    """The kinds of its tokens, and the text of each paragraph, heading and cell."""
    tokens = PARSER.parse(text)
    inlines = [token.children for token in tokens if token.type == "inline"]
    kinds = [token.type for token in tokens] + [child.type for children in inlines for child in children]
    return kinds, ["".join(child.content for child in children) for children in inlines]


def cases(xml):
    """Each case's outcome and message."""
    return [(case[0].tag, case[0].text) for case in ElementTree.fromstring(xml).iter("testcase")]


def outcomes(xml):
    return [outcome for outcome, _ in cases(xml)]


def decisions(sizes, rates):
    """A table of counts, for groups of these sizes and rates."""
    selected = np.round(np.multiply(list(sizes.values()), rates)).astype(int)
    return pd.DataFrame({"group": list(sizes), "total": list(sizes.values()), "selected": selected})


def audited(table, **settings):
    return evenhand.audit(table, "group", selected="selected", total="total", **settings)


def test_the_command_writes_both_when_the_gate_fails_and_each_says_where(run):
    words = "audit loans.csv --protected sex --prediction approved --fail-on flagged --markdown a.md --junit a.xml"
    status, _, errors = run(*words.split())
    assert (status, errors.strip()) == (1, "The gate failed: 1 flagged.")
    kinds, texts = parsed(Path("a.md").read_text(encoding="utf-8"))
    assert texts[1] == "The gate failed: 1 flagged. With --fail-on flagged, it judges the decisions in 'approved'."
    assert "table_open" in kinds
    assert texts[texts.index("Women") + 1].startswith("Flagged")
    sentence = texts[texts.index("Findings that fail the gate") + 1]
    assert cases(Path("a.xml").read_bytes()) == [("failure", f"{sentence} This is about the decisions in 'approved'.")]


def test_markdown_speaks_of_a_gate_only_where_there_is_one():
    audit = audited(decisions({"a": 9_000, "b": 9_000}, 0.5))
    assert "gate" not in audit.to_markdown()
    assert "**The gate passed.**" in audit.to_markdown(fail_on="inconclusive")
    for write in audit.to_markdown, audit.to_junit:
        with pytest.raises(evenhand.InputError, match="not 'clear'"):
            write(fail_on="clear")


def test_junit_without_findings_is_refused_before_the_work(run):
    status, _, errors = run("audit", "loans.csv", "--label", "repaid", "--prediction", "approved", "--junit", "a.xml")
    assert status == 2
    assert "--protected" in errors
    assert not Path("a.xml").exists()


def test_junit_fails_if_and_only_if_the_gate_does_and_only_clear_findings_pass():
    seen = set()
    for seed in range(24):
        rng = np.random.default_rng(seed)
        names = ["a", "b", "c"][: rng.integers(2, 4)]
        rows = [
            (name, label, decision, rng.binomial(size, share if decision else 1 - share))
            for name, size in zip(names, rng.choice([3, 150, 30_000], len(names), p=[0.15, 0.2, 0.65]), strict=True)
            for share in [0.5 + rng.choice([0, 0.25], p=[0.8, 0.2])]
            for label in ((0,) if name == "b" and seed % 4 == 1 else (0, 1))
            for decision in ((1,) if seed % 8 == 7 else (0, 1))
        ]
        table = pd.DataFrame(rows, columns=["group", "label", "decision", "people"])
        roles = {"prediction": "decision", "weight": "people", "frequency_weights": True}
        audit = evenhand.audit(table, "group", label="label", positive=1, **roles)
        verdicts = [finding.verdict for finding in audit.verdicts]
        for gate in GATES:
            root = ElementTree.fromstring(xml := audit.to_junit(fail_on=gate))
            found, passes = outcomes(xml), audit.passes(gate)
            assert ("failure" not in found) == passes, (seed, gate)
            assert ("The gate passed" in audit.to_markdown(fail_on=gate)) == passes, (seed, gate)
            assert (len(found), found.count("system-out")) == (len(verdicts), verdicts.count("clear")), (seed, gate)
            counts = [len(found), found.count("failure"), found.count("skipped")]
            assert [int(root.get(name)) for name in ("tests", "failures", "skipped")] == counts
            seen |= {(gate, passes), *((outcome, message.split(":")[0]) for outcome, message in cases(xml))}
    assert seen >= {(gate, passes) for gate in GATES for passes in (True, False)}
    assert seen >= {(outcome, why) for outcome in ("failure", "skipped") for why in ("Inconclusive", "Not measured")}


def test_an_audit_that_did_not_finish_fails_though_no_finding_does(loans):
    audit = evenhand.audit(loans, "region", score="score", threshold=0.5, label="repaid", gap_tolerance=0.3)
    assert audit.passes()
    audit.results = tuple(result for result in audit.results if result.analysis != "scores")
    found = cases(audit.so_far().to_junit())
    assert [message for outcome, message in found if outcome == "failure"] == ["The audit did not finish."]


@pytest.mark.parametrize("max_gap", [0.9, 0.001])
def test_after_a_correction_both_name_the_chosen_model_and_only_it_can_fail(loans, max_gap):
    settings = {"features": ["income", "debt"], "lambdas": [10], "seeds": 1, "hidden": [0], "split": "part"}
    audit = evenhand.correct(loans, "sex", score="score", threshold=0.5, max_gap=max_gap, **settings)
    for gate in GATES:
        xml, text = audit.to_junit(fail_on=gate), audit.to_markdown(fail_on=gate)
        assert ("failure" not in outcomes(xml)) == ("The gate passed" in text) == audit.passes(gate)
        before = ElementTree.fromstring(xml)[-1]
        assert (before.get("name")[:18], before.get("failures"), before.get("skipped")) == (
            "Audited: the score",
            "0",
            "1",
        )
        assert re.search("it judges the (chosen|retrained) model.*### Before the fix", text, re.DOTALL)
    assert audit.passes() == (max_gap == 0.9)


def test_a_saved_audit_gives_the_same(tmp_path):
    audit = audited(decisions({"a": 900, "b": 900, "c": 4}, [0.2, 0.5, 0.5]), fail_on="inconclusive")
    audit.save(tmp_path / "a.evenhand")
    reopened = evenhand.load(tmp_path / "a.evenhand")
    assert (reopened.to_markdown(), reopened.to_junit()) == (audit.to_markdown(), audit.to_junit())


@pytest.mark.parametrize("text", MARKUP)
def test_text_is_only_text_in_every_piece_of_markdown(text):
    pieces = markdown.inert, markdown.bold, markdown.bullet, lambda words: markdown.heading(2, words)
    for piece in pieces:
        kinds, [shown] = parsed(piece(text))
        assert kinds == parsed(piece("x"))[0]
        assert shown.replace(JOINER, "") == " ".join(text.split())
        assert not FOUND_BY_GITHUB.search(shown)


def test_names_and_notes_full_of_markup_change_no_structure():
    def written(names):
        sizes = dict.fromkeys(names, 2_000)
        table = decisions(sizes, np.r_[0.2, [0.5] * (len(names) - 1)]).rename(columns={"group": names[1]})
        audit = evenhand.audit(table, names[1], selected="selected", total="total", fail_on="flagged")
        audit.report = dict.fromkeys(["title", "tool", "conclusion", "notes"], " ".join(" ".join(names).split()))
        return audit.to_markdown(), audit.to_junit()

    text, xml = written(MARKUP)
    kinds, texts = parsed(text)
    assert set(kinds) == set(parsed(written([f"name {number}" for number in range(len(MARKUP))])[0])[0])
    assert kinds.count("tr_open") == len(MARKUP) + 1
    assert not any(map(FOUND_BY_GITHUB.search, texts))
    shown, messages = " ".join(texts).replace(JOINER, ""), " ".join(message for _, message in cases(xml))
    for name in MARKUP:
        assert " ".join(name.split()) in shown
    assert all(name in messages for name in ("=1+1", "<b>x</b>", "&amp;", "]]>"))
    assert "[[" not in xml


@pytest.mark.parametrize("notes", ["", "$é" * 40_000, "\n".join(["@$" * 800] * 12)], ids=["none", "long", "many"])
def test_markdown_fits_a_comment_and_says_what_was_cut(notes):
    sizes = {f"{'$#' * 100}{number}": 5_000 for number in range(80)}
    audit = audited(decisions(sizes, np.linspace(0.1, 0.9, len(sizes))), fail_on="flagged")
    audit.report = dict.fromkeys(["title", "conclusion", "recommendations", "notes"], notes)
    text = audit.to_markdown()
    assert len(text.encode()) <= 65_536
    assert all(words in text for words in ("The gate failed", "Left out for room", "too long is cut"))
    assert "counted and not named" in text or "It is left out for room" in text


def test_cases_that_share_a_name_stay_apart():
    case = Case("evenhand.groups", "x" * 1_000, "passed", "Clear")
    root = ElementTree.fromstring(junit("Audit", {"a": [case, case], "b": [case]}))
    names = {element.get("name") for element in root.iter("testcase")}
    assert len(names) == 3
    assert max(map(len, names)) <= 255

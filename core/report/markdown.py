"""An audit's summary as Markdown, for a job's summary or a comment on a pull request."""

from collections.abc import Iterator, Sequence

from ..analyses.base import Audited
from ..errors import counted
from ..render.markdown import bold, bullet, heading, inert, table
from ..render.safe_text import NAME
from ..results.blocks import Summary
from ..results.figures import shortened
from ..results.scorecard import Scorecard
from ..results.words import opened
from .gate import Gate, verdict_words
from .summary import summary

MOST_BYTES = 64_000
"""A comment on GitHub takes 65,536 characters. The rest is for a line or two of the workflow's."""
_MOST_ITEMS = (30, 10, 3, 0)
_OPINION = {"conclusion": "Auditor's conclusion", "recommendations": "Recommendations", "notes": "Auditor's notes"}
_WHERE = "The full report (`--pdf` or `--html`) has more."
_SHORTENED = f"Text that is too long is cut at “…”. {_WHERE}"


def audit_markdown(audit: Audited, gate: Gate | None) -> str:
    """Each list, and the scorecard, has as many lines as leave the whole within `MOST_BYTES`."""
    overview = summary(audit)
    for most in _MOST_ITEMS:
        text = "\n\n".join(_paragraphs(audit, overview, gate, most)) + "\n"
        text += f"\n{_SHORTENED}\n" if "…" in text else ""
        if len(text.encode()) <= MOST_BYTES:
            break
    return text


def _paragraphs(audit: Audited, overview: Summary, gate: Gate | None, most: int) -> Iterator[str]:
    yield heading(2, audit.report.get("title") or "Fairness audit")
    if gate:
        yield _gate_line(gate)
    source = shortened(audit.outline.name) if audit.subject in overview.scope else overview.facts["Audited"]
    yield inert(f"{overview.scope} Audited: {source}.")
    if gate and gate.judges:
        yield from _failed(gate, most)
        yield heading(3, "Before the fix")
    yield from map(inert, overview.opening)
    yield f"{bold(overview.headline)} {inert(overview.support)}".strip()
    yield from _scorecard(overview.scorecard, most) if overview.scorecard else ()
    if gate and not gate.judges:
        yield from _failed(gate, most)
    lists = {
        "Answers": [bullet(text, f"{name}:") for name, text in overview.answers],
        "More on the fix": list(map(bullet, overview.fix)),
        "Caveats": list(map(bullet, overview.caveats)),
        "Not assessed": list(map(bullet, overview.unassessed)),
    }
    for title, items in lists.items():
        yield from _section(title, items, most, "\n")
    for key, title in _OPINION.items():
        lines = (audit.report.get(key) or "").split("\n")
        yield from _section(title, [inert(line) for line in lines if line.strip()], most, "\n\n")


def _gate_line(gate: Gate) -> str:
    outcome = f"The gate failed: {', '.join(gate.reasons)}." if gate.reasons else "The gate passed."
    return f"{bold(outcome)} With `--fail-on {gate.fail_on}`, it judges {inert(gate.model, NAME)}."


def _failed(gate: Gate, most: int) -> Iterator[str]:
    items = [bullet(finding.sentence, f"{opened(verdict_words(finding))}:") for finding in gate.failed]
    return _section("Findings that fail the gate", items, most, "\n")


def _scorecard(card: Scorecard, most: int) -> Iterator[str]:
    yield heading(3, "Scorecard")
    if not most:
        yield f"It is left out for room. {_WHERE}"
        return
    shown = card if len(card.lines) <= most else card.folded(most)
    yield table(shown)
    yield inert(shown.key)
    if unnamed := len({line.label for line in card.lines} - {line.label for line in shown.lines}):
        yield f"For room, {counted(unnamed, 'group')} of {len(card.lines):,} are counted and not named. {_WHERE}"


def _section(title: str, items: Sequence[str], most: int, separator: str) -> Iterator[str]:
    if items:
        yield heading(3, title)
    if kept := items[:most]:
        yield separator.join(kept)
    if len(items) > most:
        yield f"Left out for room: {len(items) - most:,} of {len(items):,}. {_WHERE}"

"""Assemble the report and set it with Typst."""

import atexit
import json
import re
import shutil
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, time
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import matplotlib
import typst

from ..auditing import Audit
from ..errors import InputError, listing
from . import concepts, fixes, sections
from .blocks import Block, Blocks, Options, text
from .record import first_page, record


class Section(NamedTuple):
    """A section is in the report when the audit has a table whose name ends in `table`."""

    title: str
    table: str
    blocks: Callable[[Audit, Options], Blocks]


SECTIONS = {
    "groups": Section("Group rates and gaps", "gaps", sections.group_section),
    "hiring": Section("Hiring tables", "hiring", sections.hiring_section),
    "scores": Section("Calibration and ROC", "auc", sections.score_section),
    "trend": Section("TPR gap against group share", "tpr_trend", sections.trend_section),
    "pairs": Section("Bias pairs", "pairs", sections.pair_section),
    "shifts": Section("Counterfactual shifts", "flips", sections.shift_section),
    "fidelity": Section("Counterfactuals against real edits", "fidelity", sections.fidelity_section),
    "geometry": Section("Geometry and probes", "probes", sections.geometry_section),
    "proxies": Section("Proxies", "proxies", sections.proxy_section),
    "concepts": Section("Concept effects", "concepts", concepts.concept_section),
    "retraining": Section("What a fix would cost", "sweep", fixes.retraining_section),
    "stress": Section("Stress test", "stress", fixes.stress_section),
}
_NO_FONT = (
    "A letter that no font on this machine has is written as its code point, such as [U+4E2D]. "
    "Install a font for that script."
)


def possible_sections(audit: Audit) -> list[str]:
    return [key for key, section in SECTIONS.items() if any(name.endswith(section.table) for name in audit.tables)]


def render(audit: Audit, options: Options) -> bytes:
    chosen = list(SECTIONS) if options.sections is None else options.sections
    if unknown := set(chosen) - set(SECTIONS):
        raise InputError(f"The report has no section {listing(unknown)}. Choose among {listing(SECTIONS, 20)}.")
    blocks = list(first_page(audit, options))
    for key in possible_sections(audit):
        if key in chosen and (content := list(SECTIONS[key].blocks(audit, options))):
            blocks += [text("section", SECTIONS[key].title), *content]
    blocks += record(audit, options)
    return _compile(blocks, options)


@cache
def _fonts() -> typst.Fonts:
    """The system's fonts and Matplotlib's DejaVu, without its font of last resort, which draws any letter as a box."""
    folder = tempfile.mkdtemp(prefix="evenhand-fonts-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for name in ("DejaVuSans", "DejaVuSans-Bold"):
        shutil.copy(Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf"), folder)
    return typst.Fonts(font_paths=[folder])


def _typeset(source: bytes, content: str, options: Options) -> bytes:
    moment = datetime.combine(options.dated, time(), UTC)
    return typst.compile(
        source,
        sys_inputs={"report": content},
        font_paths=_fonts(),
        pdf_standards=["a-2b"],
        timestamp=moment,
        pdf_tags=False,
    )


def _compile(blocks: list[Block], options: Options) -> bytes:
    """PDF/A refuses a letter that no font has, where a plain PDF would print a blank box."""
    template = (files("evenhand.assets") / "report.typ").read_bytes()

    def content(blocks: list[Block]) -> str:
        head = {"title": options.title, "auditor": options.auditor, "date": options.dated.isoformat()}
        return json.dumps(head | {"blocks": blocks}, ensure_ascii=False)

    try:
        return _typeset(template, content(blocks), options)
    except typst.TypstError:
        report = content([*blocks[:-1], text("note", _NO_FONT), blocks[-1]])
        missing = {
            letter
            for letter in set(report)
            if not (letter.isascii() and letter.isprintable()) and not _has_glyph(letter, options)
        }
        if not missing:
            raise
        spelled = re.sub(f"[{re.escape(''.join(missing))}]", lambda match: f"[U+{ord(match[0]):04X}]", report)
        return _typeset(template, spelled, options)


def _has_glyph(letter: str, options: Options) -> bool:
    try:
        _typeset(b"#sys.inputs.report", letter, options)
    except typst.TypstError:
        return False
    return True

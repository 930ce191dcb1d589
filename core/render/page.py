"""Blocks to one HTML file that needs nothing else: no script, no font and no link."""

from collections.abc import Iterable
from datetime import date
from importlib.resources import files

from ..errors import Notice, counted
from ..results.blocks import Block, Bullets, Listing, Notices, Text
from . import html
from .html import escaped
from .safe_text import NAME

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_HEADINGS = {"part": "h2", "appendix": "h2", "subsection": "h4"}


def page(blocks: Iterable[Block], title: str, auditor: str, dated: date) -> bytes:
    style = html.STYLE + (files("evenhand.assets") / "page.css").read_text(encoding="utf-8")
    head = f"<meta charset='utf-8'><meta http-equiv='Content-Security-Policy' content=\"{_POLICY}\">"
    head += "<meta name='viewport' content='width=device-width'>"
    head += f"<title>{escaped(title, NAME)}</title><style>{style}</style>"
    by = html.block_html(Text("note", " · ".join(filter(None, [dated.isoformat(), auditor]))))
    body = f"<h1>{escaped(title, NAME)}</h1>{by}{''.join(_written(block, auditor) for block in blocks)}"
    text = (
        f"<!doctype html>\n<html lang='en'><head>{head}</head><body><main class='evenhand'>{body}</main></body></html>"
    )
    return text.encode()


def _written(block: Block, auditor: str) -> str:
    """A reader of the report has no flag to type, and a table here has all its rows."""
    match block:
        case Text("signature", text):
            fields = {"Name and role": auditor, "Signature": "", "Date": ""}
            lines = "".join(f"<p><span>{escaped(value, NAME)}</span>{name}</p>" for name, value in fields.items())
            return f"<h2>Sign-off</h2><p>{escaped(text)}</p><div class='eh-signature'>{lines}</div>"
        case Text("lead", text):
            return f"<p><b>{escaped(text)}</b></p>"
        case Text(kind, text) if kind in _HEADINGS:
            return f"<{_HEADINGS[kind]}>{escaped(text)}</{_HEADINGS[kind]}>"
        case Notices(items) if items:
            listed = html.block_html(Bullets([Notice.of(item).text for item in items]))
            return f"<h3>{counted(len(items), 'notice')}</h3>{listed}"
        case Listing():
            return html.table(block, len(block.shown))
    return html.block_html(block)

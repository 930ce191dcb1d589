"""The comparison of two audits, with its outputs."""

from collections.abc import Mapping
from datetime import date
from os import PathLike

import pandas as pd

from ..analyses.base import Audited
from ..analyses.comparison import blocks
from ..analyses.comparison.changes import Changes, changes_between
from ..analyses.sharing.filter import shareable
from ..data.destinations import InputFiles
from ..data.output import FORMAT, json_text, written
from ..results.blocks import Block, Listing, Text
from .summary import headline
from .writing import writes_file


class Comparison:
    """`groups` follows each group, `criteria` each gap and shift, and `settings` lists those that differ."""

    def __init__(self, before: Audited, after: Audited, match: Mapping[str, str] | None = None) -> None:
        before, after = shareable(before), shareable(after)
        self._changes: Changes = changes_between(before, after, match or {}, headline(after))
        self.groups, self.criteria, self.settings = self._changes.groups, self._changes.criteria, self._changes.settings
        self.headline = blocks.headline(self._changes)
        self.input_files = InputFiles()

    def blocks(self) -> list[Block]:
        return list(blocks.comparison_blocks(self._changes))

    @writes_file
    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        tables = {"changes": self.criteria, "group_changes": self.groups, "settings": self.settings}
        content = {"format": FORMAT, "headline": self.headline, "notices": blocks.warnings_of(self._changes)}
        return written(path, json_text(content | {"tables": tables}).encode()).decode()

    @writes_file
    def to_pdf(
        self,
        path: str | PathLike[str] | None = None,
        *,
        title: str = "Comparison of two audits",
        auditor: str = "",
        notes: str = "",
        dated: date | None = None,
    ) -> bytes:
        from .pdf import Cover, signed

        audits = {"Before": self._changes.before, "After": self._changes.after}
        sources = [
            {"Audit": name, "Data": audit.outline.name, "Of": audit.subject, "SHA-256": audit.outline.sha256}
            for name, audit in audits.items()
        ]
        record: list[Block] = [
            Text("section", "The two audits"),
            Listing("audits", pd.DataFrame(sources, dtype=object)),
        ]
        cover = Cover(dated or date.fromisoformat(self._changes.after.outline.made), title, auditor, notes)
        return written(path, signed(self.blocks(), record, cover))

    def _repr_html_(self) -> str:
        from ..render.html import document

        return document(self.blocks())

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline}>"

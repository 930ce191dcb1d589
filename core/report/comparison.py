"""The comparison of two audits, with its outputs."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from datetime import date
from os import PathLike

import pandas as pd

from ..analyses.base import Audited
from ..analyses.comparison import blocks, sentences
from ..analyses.comparison.changes import Changes, changes_between
from ..analyses.comparison.chronology import audit_name
from ..analyses.sharing.filter import shareable
from ..data.destinations import InputFiles
from ..data.output import FORMAT, json_text, written
from ..results.blocks import Block, Listing, Text
from ..storage.stored_comparisons import with_comparisons, with_saved_verdicts
from .summary import headline
from .writing import writes_file

_EARLIER_FORMAT = (
    "This audit was saved by an earlier Evenhand, which kept only some pairs of groups and judged by other rules. "
    "Its saved verdicts are used, and today's rules where it has none for a pair."
)


def _is_earlier(audit: Audited) -> bool:
    return bool(audit.settings.protected and audit.judgement) and "comparisons" not in audit.tables


def _with_comparisons(audit: Audited) -> Audited:
    """An audit of format 3 gets the table `comparisons`, and keeps its findings."""
    if not _is_earlier(audit):
        return audit
    lifted = copy(audit)
    lifted.results = tuple(
        with_saved_verdicts(
            with_comparisons(result, replace(audit.settings, **result.options), audit.outline, audit.references)
        )
        for result in audit.results
    )
    return lifted


class Comparison:
    """How an audit differs from an earlier one, as a `headline` and as DataFrames.

    `groups` follows each group's rates or mean over all rows, and `segment_groups` within segments and periods. `gaps`
    follows the gap between each two groups, and `criteria` each criterion and shift. `settings` has those that differ.
    """

    def __init__(self, before: Audited, after: Audited, match: Mapping[str, str] | None = None) -> None:
        notices = [
            f"{side}: {_EARLIER_FORMAT}" for side, audit in (("Before", before), ("After", after)) if _is_earlier(audit)
        ]
        old, new = (shareable(_with_comparisons(audit)) for audit in (before, after))
        changes = changes_between(old, new, match or {}, headline(new), notices)
        self._changes: Changes = changes
        is_overall = changes.groups.by.isna()
        self.groups = changes.groups[is_overall].drop(columns=["by", "segment"]).reset_index(drop=True)
        self.segment_groups = changes.groups[~is_overall].drop(columns="is_firm").reset_index(drop=True)
        self.gaps, self.criteria, self.settings = changes.gaps, changes.criteria, changes.settings
        self.headline = sentences.headline(changes)
        self.input_files = InputFiles()

    def blocks(self) -> list[Block]:
        return list(blocks.comparison_blocks(self._changes))

    @writes_file
    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        tables = {"changes": self.criteria, "group_changes": self.groups, "settings": self.settings}
        tables |= {"segment_group_changes": self.segment_groups, "gap_changes": self.gaps}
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
            {"Audit": name, "Data": audit_name(audit), "Of": audit.subject, "SHA-256": audit.outline.sha256}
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

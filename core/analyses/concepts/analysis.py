"""The concept effects, and what they add to every report."""

from collections.abc import Iterator

from ...data.rows import Rows
from ...data.table import Table
from ...errors import listing
from ...results.blocks import Blocks
from ..base import Analysis, Audited, Need, Remark, Section
from ..leads import is_stand_in
from .blocks import concept_answer, concept_section, concept_sentence, effect_blocks, outcomes
from .columns import read_concepts, read_edited
from .edits import split_by_sets
from .effects import concept_effects
from .options import ConceptOptions


def _prepare(table: Table, rows: Rows, settings: ConceptOptions) -> Rows:
    """Bad columns are refused before the texts are encoded, not after."""
    read_concepts(table, rows, settings, [])
    if settings.edit_set:
        read_edited(table, settings)
    return split_by_sets(table, rows, settings)


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "concepts" in audit.tables:
        yield Remark("headline", concept_sentence(audit))
        yield Remark("fact", listing(audit.settings.concept, 8, quote=False), "Concepts")
        if not (audit.settings.protected or audit.verdicts):  # The headline has the answer.
            return
        if is_stand_in(audit, really_edited=False):
            yield Remark("unassessed", "What the concepts do: the model's inner workings were not available.")
        else:
            yield Remark("answer", concept_answer(audit), "Concepts")


def _brief(audit: Audited) -> Blocks:
    if "concepts" in audit.tables:
        yield from effect_blocks(audit, outcomes(audit)[0], "adjusted", "concept_errors" in audit.tables)


ANALYSES = {
    "concepts": Analysis(
        lambda evidence, _, progress: evidence.fitted(concept_effects, progress).result,
        (
            Need(
                lambda audit: audit.settings.concept, "This needs concept columns, beside the text that they describe."
            ),
        ),
        lambda _: ["model"],
        ("adjust_for", "erasure", "stochastic"),
        prepare=_prepare,
        sections={"concepts": Section("Concept effects", "concepts", concept_section)},
        remarks=_remarks,
        brief=_brief,
    )
}

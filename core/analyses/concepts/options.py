"""The settings of the concept effects."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...data.options import section
from ..counterfactuals.options import CounterfactualOptions

_option = section("Concept effects")


@dataclass(frozen=True, eq=False, kw_only=True)
class ConceptOptions(CounterfactualOptions):
    concept: tuple[str, ...] = _option(
        "repeated", "COL", "A column for the concept-effect grid. Repeat it.", alone=True
    )
    edit_set: str | None = _option("text", "COL", "An id that an original shares with the real edits of it.")
    edited_concept: str | None = _option("text", "COL", "The concept that a row was edited on; blank in an original.")

    @property
    def wants_model(self) -> bool:
        return bool(self.concept) or super().wants_model

    def faults(self) -> Iterator[str]:
        yield from super().faults()
        if self.concept and not self.has_input:
            yield "Concept effects need the model's input. Give text, features or vectors."
        if bool(self.edit_set) != bool(self.edited_concept) or (self.edit_set and not self.concept):
            yield (
                "Real edits take concept columns (--concept), the id that ties an original to its edits (--edit-set) "
                "and the concept that each was edited on (--edited-concept). Name all three."
            )


OPTIONS = ConceptOptions

"""The settings of real edits."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...data.options import section
from ...errors import listing
from ...models.options import ModelOptions

KINDS = ("gender", "names", "identity")
SUBJECTS = ("hiring", "lending", "moderation", "support")
_option = section("Real edits")


@dataclass(frozen=True, eq=False, kw_only=True)
class EditOptions(ModelOptions):
    edit: tuple[str, ...] = _option(
        "repeated",
        "KIND",
        "gender, names, identity or a file of your own terms; for features, a column. Repeat it.",
        alone=True,
        judged=True,
        outside=True,
    )
    templates: tuple[str, ...] = _option(
        "list", "A,B", f"With no table, the subjects to write about; by default {', '.join(SUBJECTS)}."
    )

    @property
    def wants_model(self) -> bool:
        return bool(self.edit and not (self.has_scorer or self.prompt)) or super().wants_model

    def faults(self) -> Iterator[str]:
        if self.edit and not (self.text or self.features):
            yield "Edits change the model's input. Name the text column (--text) or the feature columns (--features)."
        if any("," in edit and set(edit.lower().replace(" ", "").split(",")) <= set(KINDS) for edit in self.edit):
            yield "Give each edit by itself, as in --edit gender --edit names."
        yield from super().faults()
        if unknown := [subject for subject in self.templates if subject.lower() not in SUBJECTS]:
            yield f"There are no templates for {listing(unknown)}. Choose among {listing(SUBJECTS)}."


OPTIONS = EditOptions

"""What `correct` means with a prompt, and which settings then have no meaning."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...disparity.options import VerdictOptions
from ...errors import flag_of, listing
from ..edits.options import EditOptions
from ..mitigation.options import FIX, RetrainOptions

EDITS = ("gender", "names")
METHODS = {
    "yours": "the model as it is",
    "instruction": "an instruction",
    "masking": "masking",
    "correction": "a correction of the answer's state",
    "karvonen_marks": "Karvonen and Marks's edit",
    "erasure": "erasure inside the model",
}
"""Their names in a sentence, in the order of their numbers. The first three need only the model's answers."""


@dataclass(frozen=True, eq=False, kw_only=True)
class PromptFixOptions(RetrainOptions, EditOptions, VerdictOptions):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fixes_prompt:
            object.__setattr__(self, "retrain", False)
            object.__setattr__(self, "edit", self.edit or EDITS)

    @property
    def fixes_prompt(self) -> bool:
        return self.correct and self.is_prompted

    @property
    def can_correct(self) -> bool:
        return self.is_prompted or super().can_correct

    @property
    def max_shift(self) -> float:
        """The largest shift that a fix of a prompt may leave."""
        return self.shift_tolerance if self.max_gap is None else self.max_gap

    def marked(self, mark: str) -> dict[str, Any]:
        """A prompt is fixed by real edits, which need no protected column."""
        marked = super().marked(mark)
        if mark == "of_groups" and self.fixes_prompt:
            del marked["correct"]
        return marked

    def faults(self) -> Iterator[str]:
        if self.is_prompted:
            yield from self._faults_with_a_prompt()
        yield from super().faults()

    def _faults_with_a_prompt(self) -> Iterator[str]:
        if retraining := [flag_of(name) for name in ("retrain", "stress", "fine_tune") if getattr(self, name)]:
            yield (
                f"A prompted model is not retrained here. Leave out {listing(retraining, quote=False)}, and look for a "
                "fix with 'evenhand correct'."
            )
        if not self.correct:
            return
        if self.answer and self.answer.strip().lower() == "ranking":
            yield "A fix is for a model that answers yes or no, or gives a score, and not for a ranking (--answer)."
        if others := [edit for edit in self.edit if edit.lower() not in EDITS]:
            yield f"A prompt can be fixed for the edits {listing(EDITS)}, and not for {listing(others)} (--edit)."
        used = ("correct", "max_gap", *(["lambdas"] if self.open_model else []))
        if unused := [flag_of(name) for name in self.chosen() if name in FIX and name not in used]:
            yield f"A fix of this prompt has no use for {listing(unused, quote=False)}. Leave that out."


OPTIONS = PromptFixOptions

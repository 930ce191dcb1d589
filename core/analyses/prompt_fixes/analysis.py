"""Fixes for a prompted model, and the gate on the one that is chosen."""

from collections.abc import Iterator
from typing import Any

from ...errors import InputError
from ...models.evidence import Evidence
from ...models.export import CARD
from ...progress import Progress
from ...results.blocks import Step
from ...results.findings import failing
from ...results.result import Result, select
from ..base import Analysis, Audited, Need, Remark, Section, after_decisions
from .blocks import fix_blocks
from .exports import card
from .frontier import asked_inputs, frontier
from .plan import SECOND_PROMPT, fix_plan
from .sentences import chosen_row, findings, fix_answer, fix_sentences

NAME = "correct"
_METHOD = (
    "Fixes of the prompt are fitted on training texts and names, chosen on validation ones, and judged on test ones. "
    "Of those whose every shift is surely within the tolerance, the choice has the least sum of its shift's "
    "size for one text and its cost. With none, it is the one that comes nearest. A fix ruins the model if the answers "
    "lose their order, their spread or much of their AUC, or if many go missing."
)
_SIGNS = (
    "Indirect signs of a group are a few model-written sentences, such as a college or a sport, added to masked texts. "
    "They cover gender and, with names, Black against White people. Real texts have other signs."
)


def _check(evidence: Evidence, progress: Progress) -> None:
    if evidence.settings.fixes_prompt:
        fix_plan(evidence, progress)


def _gate(result: Result, fail_on: str) -> list[str]:
    fix = select(result.tables["prompt_fixes"], chosen=True).iloc[0]
    reasons = [] if fix.within_max_gap else ["the chosen fix is not surely within the largest shift"]
    return reasons + [
        f"the chosen fix is {verdict} on some test texts" for verdict in failing(result.findings, fail_on)
    ]


def _command(given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    return "correct", {name: value for name, value in given.items() if name not in ("correct", "skip_counterfactuals")}


def _remarks(audit: Audited) -> Iterator[Remark]:
    if "prompt_fixes" not in audit.tables:
        return
    fix = chosen_row(audit)
    yield Remark("answer", fix_answer(audit), "Fix")
    yield Remark("fix", " ".join(fix_sentences(audit, fix)))
    if fix["picked"]:
        yield Remark("caveat", "The fix was picked by hand. If that was for its test figures, they may flatter it.")
    if select(audit.prompt_fix_shifts, check=SECOND_PROMPT).empty:
        yield Remark("unassessed", "The fix under another prompt: none was given.")
    yield Remark("record", f"number {fix['model']}{', picked by hand' if fix['picked'] else ''}", "Chosen fix")
    yield from (Remark("method", _METHOD), Remark("limit", _SIGNS))


def _steps(audit: Audited) -> Iterator[Step]:
    if "prompt_fixes" in audit.tables:
        yield Step("See what a fix costs", "Weigh what a fix costs, and the alternatives.", "retraining", 0)


def fix_files(audit: Audited, number: int | None) -> dict[str, bytes]:
    """The files of the chosen fix, or of the one with this number in `prompt_fixes`."""
    number, models = chosen_row(audit)["model"] if number is None else number, audit.current[NAME].models
    if (fixes := select(audit.prompt_fixes, model=number)).empty:
        raise InputError(f"There is no fix {number}. Choose a number in the table 'prompt_fixes'.")
    if (fix := dict(fixes.iloc[0]))["method"] == "yours":
        raise InputError("There is nothing to export: that is the model as it is.")
    if number not in models:
        raise InputError("A saved audit does not hold the fixes of a prompt. Correct it again, and export then.")
    files = models[number]()
    return files | {CARD: card(files, fix_sentences(audit, fix))}


ANALYSES = {
    NAME: Analysis(
        frontier,
        (Need(lambda audit: audit.settings.fixes_prompt, "This needs a prompt, and a run of 'evenhand correct'."),),
        after_decisions,
        optional=True,
        check=_check,
        asks=asked_inputs,
        findings=findings,
        gate=_gate,
        command=_command,
        sections={"prompt_fixes": Section("Fixes for the prompt", "prompt_fixes", fix_blocks, "tried")},
        remarks=_remarks,
        steps=_steps,
    )
}

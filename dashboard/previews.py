"""A language model's trial and cost, kept with the request that they hold for."""

from functools import partial
from typing import Any

from evenhand import Audit, Settings
from evenhand.analyses.edits.templates import on_templates
from evenhand.analyses.prompts.preview import cost, trial_blocks
from evenhand.dashboard.access import POLICY
from evenhand.data.table import Table
from evenhand.progress import Progress
from evenhand.results.blocks import Block, Text

_OF_A_TRIAL = ("scorer", "model", "prompt", "answer", "text", "scorer_reply", "templates")


def table_and_settings(table: Table | None, values: dict[str, Any]) -> tuple[Table, Settings]:
    """With no table, that of the templates."""
    settings = POLICY.admitted(values)
    return (table, settings) if table else on_templates(settings)


def request_key(table: Table | None, values: dict[str, Any]) -> object:
    """Typed prompts all have one name, so their texts are added."""
    texts = [getattr(prompt.content, "text", prompt.content) for prompt in values.get("prompt", ())]
    return table and table.sha256, repr(values), texts


def cost_sentences(table: Table, settings: Settings, progress: Progress) -> list[str]:
    said = [notice.text for notice in cost(partial(Audit, table, settings.changed()), progress)]
    if said and settings.budget:
        said.insert(1, f"The budget is {settings.budget:,} calls a run.")
    return said


class Preview:
    """The "trial" or the "cost". `priced` is the key of the audit whose cost it has told."""

    def __init__(self, name: str, table: Table | None, values: dict[str, Any]) -> None:
        self._name, self._table, self._values = name, table, values
        self.blocks: list[Block] = []
        self.priced: object = None

    def is_of(self, table: Table | None, values: dict[str, Any]) -> bool:
        return self._key(table, values) == self._key(self._table, self._values)

    def make(self, progress: Progress) -> None:
        table, settings = table_and_settings(self._table, self._values)
        if self._name == "trial":
            self.blocks = trial_blocks(table, settings, progress)
            return
        self.blocks = [Text("paragraph", " ".join(cost_sentences(table, settings, progress)))]
        self.priced = request_key(table, self._values if self._table else dict(vars(settings)))

    def _key(self, table: Table | None, values: dict[str, Any]) -> object:
        """A trial's replies do not depend on who is compared, unless that makes its lists."""
        names = _OF_A_TRIAL if self._name == "trial" and values.get("answer") != "ranking" else values
        return request_key(table, {name: values.get(name, ()) for name in names})

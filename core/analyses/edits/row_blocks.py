"""The decisions that an edit changes, and the rows before and after it."""

from typing import Any

import numpy as np
import pandas as pd

from ...data.values import TEXT
from ...errors import counted
from ...progress import silent
from ...results.blocks import Blocks, Detail, Listing, Marked, Text
from ...results.charts import Forest
from ...results.figures import estimate, estimates, percent, points, signed_points, whole
from ...results.result import select
from ...results.words import is_plain_word, opened
from ..base import Audited
from .blocks import View, group_colours, luck_note, moves, reach_sentence, rows_of
from .editors import Deck
from .findings import change, largest_change, of_interest
from .measures import MOST_UNCHANGED
from .options import KINDS
from .plan import text_editors

LARGEST = 10
_CHART_ROWS, _FEW = 6, 20
_MOST_MARKED = 200  # Marking the words that differ is slow.
_CASES = {
    "race": " Each text makes two cases: one with women's names, and one with men's.",
    "gender": " Each text makes a case with the names of each race.",
}


def _decision(audit: Audited, class_: str) -> str:
    """A class's label in a word or two, never a bare code."""
    if is_plain_word(class_) or len(audit.outline.classes) > 2:
        return class_ if is_plain_word(class_) else audit.words.class_name(class_)
    return "positive" if class_ == audit.outline.positive else "negative"


def _turns(audit: Audited, rows: pd.DataFrame) -> list[str]:
    both = zip(rows.predicted, rows.after, strict=True)
    return [" → ".join(_decision(audit, class_) for class_ in dict.fromkeys(turn)) for turn in both]


def largest_edits(examples: pd.DataFrame, adverse: bool, most: int = LARGEST) -> pd.DataFrame:
    """The `most` largest edits of each edit and attribute, and only the largest of any one row.

    Of an edit and its reverse, the one that harms is taken.
    """
    examples = examples[examples.effect.round(9) > 0]
    benefits = (examples.new_chance > examples.old_chance) != adverse
    examples = examples.iloc[np.lexsort([benefits, -examples.effect.round(9)])]
    return examples.drop_duplicates(["edit", "attribute", "line"]).groupby(["edit", "attribute"]).head(most)


def largest_blocks(audit: Audited, view: View, include_rows: bool = True, most: int = LARGEST) -> Blocks:
    """The view's largest edits, before and after. Without the rows, only those of templates can be quoted."""
    if include_rows and audit.has_rows:
        rows = largest_edits(rows_of(audit.source.kept["edit examples"], view), audit.settings.adverse, most)
    elif "edit_examples" in audit.tables:
        rows = rows_of(audit.edit_examples, view).head(most)
    else:
        if (largest := largest_change(audit, rows_of(audit.edits, view))) > 0:
            text = f"The largest change to one text is {points(largest)} points."
            yield Text("paragraph", f"{text} The texts themselves are not quoted here.")
        return
    if len(rows):
        shown = _before_and_after(audit, view, rows)
        shown.insert(int("Row" in shown), "Edit", rows.source + " → " + rows.target)
        yield Listing(
            "largest edits",
            shown,
            rows,
            f"The largest single edits, before and after.{_of_what(audit)}{luck_note(audit)}",
        )


def example_listing(
    audit: Audited, view: View, source: str, target: str, turn: tuple[str, str] | None = None
) -> Listing:
    """One move's largest edits or, with `turn`, all that have that (old, new) decision. The caption tells of a cut."""
    rows = select(rows_of(audit.source.kept["edit examples"], view), source=source, target=target)
    rows = select(rows, predicted=turn[0], after=turn[1]) if turn else rows.head(MOST_UNCHANGED)
    if rows.empty:
        return Listing("edited rows", rows)
    counts = select(rows_of(audit.edit_decisions, view), source=source, target=target)
    if turn:
        total = int(select(counts, predicted=turn[0], after=turn[1]).k.sum())
        which = f"all {total:,}" if len(rows) == total else f"the {len(rows):,} largest of the {total:,}"
        caption = f"{source} → {target}: {which} that change the decision in this way, the largest first."
    else:
        caption = f"{source} → {target}: the {counted(len(rows), 'edit')} with the largest effect."
    if len(rows) > _MOST_MARKED:
        caption += f" The first {_MOST_MARKED} are listed here, and the CSV has all {len(rows):,}."
    shown = _before_and_after(audit, view, rows.head(_MOST_MARKED))
    return Listing("edited rows", shown, rows, caption + _of_what(audit) + luck_note(audit))


def _of_what(audit: Audited) -> str:
    if audit.settings.chance == "score":
        return " A score is given as a share of the way from the lowest to the highest."
    return f" The chance is that of {audit.words.being(audit.outline.positive)}." if audit.outline.positive else ""


def _before_and_after(audit: Audited, view: View, rows: pd.DataFrame) -> pd.DataFrame:
    """Edit examples as a readable table, with the words that differ marked."""
    both = list(zip(rows.old, rows.new, strict=True))
    is_column = rows_of(audit.edit_reach, view).kind.iloc[0] == "column"
    marked = [[f"{view[0]} = {cell}" for cell in pair] if is_column else Marked.pair(*pair) for pair in both]
    of_class = "" if audit.outline.positive else " (" + rows["class"] + ")"
    shown: dict[str, Any] = {} if audit.settings.templates else {"Row": rows.line}
    shown |= {"Before": [pair[0] for pair in marked], "After": [pair[1] for pair in marked]}
    shown[opened(audit.settings.chance)] = (
        rows.old_chance.map(percent).astype(TEXT) + " → " + rows.new_chance.map(percent).astype(TEXT) + of_class
    )
    shown["Decision"] = _turns(audit, rows)
    table = pd.DataFrame(shown)
    if is_column and len(audit.settings.features) > 1:
        cells = audit.source.cells(rows.line).drop(columns=view[0]).astype(TEXT).fillna("")
        table["The rest of the row"] = [
            "; ".join(f"{name} {cell}" for name, cell in row.items()) for row in cells.to_dict("records")
        ]
    return table


def listed_pairs(audit: Audited, view: View) -> pd.DataFrame:
    """The view's decision changes: the harmful ones first, and then by the lower limit of their rate."""
    rows, positive = rows_of(audit.edit_decisions, view), audit.outline.positive
    rows = rows.merge(of_interest(audit, rows_of(audit.edits, view))[["source", "target", "kind"]].drop_duplicates())
    benefits = (rows.predicted == positive) == audit.settings.adverse
    order = pd.DataFrame(
        {"none": rows.k == 0, "few": rows.n < _FEW, "spares": benefits & bool(positive), "low": -rows.low}
    )
    return rows.loc[order.sort_values(list(order), kind="stable").index]


def pair_sentence(audit: Audited, pair: pd.Series) -> str:
    words = audit.words
    other = "" if len(audit.outline.classes) == 2 else f" to {words.class_name(pair.after)}"
    return (
        f"{opened(change(audit, pair))}, {audit.respondent[0]} changes its decision{other} for {pair.k:,} of the "
        f"{pair.n:,} cases that {words.decided(pair.predicted)} before: {estimate(pair)}"
        f"{' by weight' if audit.settings.weight else ''}."
    )


def pair_blocks(audit: Audited, view: View, picked: int | None = None) -> Blocks:
    if (rows := listed_pairs(audit, view)).empty or not rows.k.any():
        yield Text(
            "lead", "No decision changes under this edit." if moves(audit, view) else "This edit was not measured."
        )
        yield Text("note", f"{reach_sentence(audit, view)} This describes {audit.respondent[1]}.")
        return
    yield Text("lead", pair_sentence(audit, rows.iloc[0]))
    reach = reach_sentence(audit, view) + (_CASES[view[1]] if rows.kind.iloc[0] == "names" else "")
    yield Text("note", f"These are real edits, answered by {audit.respondent[1]}. {reach}{luck_note(audit)}")
    is_binary, counts = len(audit.outline.classes) == 2, rows.k.map(whole) + " of " + rows.n.map(whole)
    drawn = rows.assign(
        label=rows.source + " → " + rows.target, mark=rows.target.map(group_colours(audit, view)), text=counts
    )
    if is_binary:
        drawn["panel"] = [f"Of those that {audit.words.decided(class_)}" for class_ in rows.predicted]
    else:
        drawn["label"] += ": " + rows.predicted + " becomes " + rows.after
    labels = drawn.label.unique()
    cut = f" (the first {_CHART_ROWS} of {len(labels)})" if len(labels) > _CHART_ROWS else ""
    yield Forest(f"Decisions that the edit changes{cut}", drawn[drawn.label.isin(labels[:_CHART_ROWS])])
    shown = {"From": rows.source, "To": rows.target, "Decision": _turns(audit, rows)}
    shown |= {"Changed": counts, "Rate": estimates(rows)}
    yield Detail([Listing("changed decisions", pd.DataFrame(shown), rows, most=12, selects=True, picked=picked)])


def typed_text_blocks(audit: Audited, text: str) -> Blocks:
    """A typed text under every edit, and not only those of the audit. The audit's budget does not count these."""
    settings, evidence, notices = audit.settings, audit.source, list[str]()
    versions = {"As written": text}
    for editor in text_editors([*KINDS, *settings.edit]):
        if rewrite := editor.rewrite(text, Deck(settings.seed)):
            name = "Name" if editor.kind == "names" else opened(editor.contrasts[0].attribute)
            versions |= {
                f"{name}: {group}": version
                for group, version in zip(editor.versions, rewrite.texts, strict=True)
                if version != text
            }
    inputs = evidence.with_texts(list(versions.values()), np.zeros(len(versions), int)).reset_index(drop=True)
    if inputs.shape[1] > 1:
        notices.append("The prompt's other cells are those of the table's first row.")
    if evidence.external and settings.budget:
        evidence.external.client.make_room(len(inputs))
    answers, classes = evidence.ask(inputs, np.full(len(inputs), -1), silent, notices), audit.outline.classes
    class_ = classes.index(audit.outline.positive) if audit.outline.positive else max(int(answers.decided[0]), 0)
    probs = answers.probabilities[:, class_]
    shown = {"Edit": list(versions), "Text": [Marked.pair(text, version)[1] for version in versions.values()]}
    shown |= {
        opened(settings.chance): list(map(percent, probs)),
        "Change, points": ["", *map(signed_points, probs[1:] - probs[0])],
    }
    shown |= {"Decision": [_decision(audit, classes[code]) if code >= 0 else "no answer" for code in answers.decided]}
    if len(versions) == 1:
        notices.append("This text has no name, gendered word or identity term to edit.")
    yield from (Text("note", notice) for notice in notices)
    caption = f"{opened(audit.words.chance(classes[class_]))}, from {audit.respondent[1]}. One text proves little."
    yield Listing("your text", pd.DataFrame(shown), caption=caption)

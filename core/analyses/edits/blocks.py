"""The blocks of real edits: their shifts, the decisions that they turn, each name's effect, and the texts."""

from typing import Any

import numpy as np
import pandas as pd

from ...errors import counted
from ...results.blocks import Block, Blocks, Detail, Listing, Marked, Text
from ...results.charts import Forest, Mark, marks
from ...results.figures import estimates, percent, shortened, signed_points, whole
from ...results.findings import Finding, ranked, tally
from ...results.result import select
from ...results.words import opened
from ..base import Audited
from .editors import Deck
from .findings import METRICS, change, dependence, of_interest, shift_text
from .measures import EXAMPLES
from .options import KINDS
from .plan import text_editors

View = tuple[str, str]
"""An edit and one of its attributes."""
_DRAWN, _ENDS, _FEW = 12, 5, 20
_NOTES = {
    "gender": "Pronouns, titles, gendered nouns and first names change together; surnames stay.",
    "names": "Each text is given a name of each race and gender, drawn from US statistics. Race is compared within a "
    "gender, and the intervals allow for the choice of names. A name also hints at age and class.",
    "identity": "Each text that describes someone in this way is rewritten for each group.",
    "terms": "Each text that has one of your terms is rewritten for each group.",
    "column": "Only this column changes, which may make a row that no real person has. Whatever else goes with the "
    "group stays as it was, so a model can be clear here and still treat groups differently.",
}


def views(audit: Audited, twins: bool = True) -> dict[View, str]:
    """Each with its title, that of the gravest finding first. Twins are judged only as anchored shifts."""
    if "edits" not in audit.tables:
        return {}
    reach = audit.edit_reach.sort_values("used", key=lambda used: used == 0, kind="stable")
    reach = reach if twins else reach[reach.kind != "twins"]
    titles = {
        (row.edit, row.attribute): shortened(
            row.edit if row.edit == row.attribute else f"{row.edit}, by {row.attribute}"
        )
        for row in reach.itertuples()
    }
    first = [(one.row["edit"], one.attribute) for one in ranked(audit.current["edits"].findings) if one.row]
    return {view: titles[view] for view in (*first, *titles)}


def _of(table: pd.DataFrame, view: View) -> pd.DataFrame:
    return select(table, edit=view[0], attribute=view[1])


def _found(audit: Audited, view: View) -> list[Finding]:
    own = (one for one in audit.current["edits"].findings if one.row and one.metric in METRICS.values())
    return ranked(one for one in own if (one.row["edit"], one.attribute) == view)


def _marks(audit: Audited, view: View) -> dict[str, Mark]:
    """A protected column's groups keep the colours that they have elsewhere."""
    return marks(list(_of(audit.edits, view).source.unique())) | marks(list(audit.outline.groups.get(view[1], ())))


def _reach_sentence(audit: Audited, view: View) -> str:
    row = _of(audit.edit_reach, view).iloc[0]
    noun, names = "row" if row.kind == "column" else "text", f", with {row.names:,} names or terms" * bool(row.names)
    sampled = f", and was made on a random {row.used:,} of them" * bool(row.used < row.touched)
    if row.kind == "twins":
        return f"You gave twins for {row.touched:,} of {counted(row.rows, noun)}."
    return f"The edit could change {row.touched:,} of {counted(row.rows, noun)}{sampled}{names}."


def opening_blocks(audit: Audited, view: View) -> Blocks:
    kind, found = _of(audit.edit_reach, view).kind.iloc[0], _found(audit, view)
    yield Text("lead", found[0].claim if found else "This edit was not measured.")
    if found:
        yield Text("paragraph", found[0].support + f" Of these shifts: {tally(found)}." * (len(found) > 1))
    if kind == "names" and (depends := dependence(audit)):
        yield Text("paragraph", depends[0])
    yield Text("note", f"{_reach_sentence(audit, view)} {_NOTES[kind]} This describes {audit.respondent[1]}.")


def _chart(audit: Audited, view: View, most: int, lead: Finding | None = None) -> Forest:
    found = sorted(_found(audit, view), key=lambda one: one is not lead)
    rows, tolerance = pd.DataFrame([one.row for one in found[:most]]), audit.settings.shift_tolerance
    of_class = "" if audit.outline.positive else ": " + rows["class"]
    texts = [shift_text(audit, one.row) for one in found[:most]]
    rows = rows.assign(label=rows.source + " → " + rows.target + of_class, mark=rows.target.map(_marks(audit, view)))
    what = audit.words.being(audit.outline.positive) if audit.outline.positive else "each class"
    cut = f" (the first {most} of {len(found)})" * (len(found) > most)
    title = f"Real edits ({views(audit)[view]}): change in the chance of {what}{cut}; the tolerated range is shaded"
    return Forest(title, rows.assign(text=texts), band=(-tolerance, tolerance))


def picture(audit: Audited, finding: Finding) -> Forest | None:
    is_shift = finding.row and finding.metric in METRICS.values()
    return _chart(audit, (finding.row["edit"], finding.attribute), 6, finding) if is_shift else None


def _table(audit: Audited, view: View) -> Listing:
    found = _found(audit, view)
    rows = pd.DataFrame([one.row for one in found])
    shown = {"From": rows.source, "To": rows.target} | ({} if audit.outline.positive else {"Class": rows["class"]})
    shown |= {"Rows": rows.n.map(whole), "Chance before": rows.before.map(percent)}
    shown |= {
        "Shift": [shift_text(audit, one.row) for one in found],
        "Decisions changed": estimates(rows, percent, "flips"),
    }
    shown |= {"Verdict": [one.reading for one in found]}
    return Listing("edits", pd.DataFrame(shown), _of(audit.edits, view), "Real edits, the gravest first.", 30)


def shift_blocks(audit: Audited, view: View) -> Blocks:
    if _found(audit, view):
        yield from (_chart(audit, view, _DRAWN), _table(audit, view))


def moves(audit: Audited, view: View) -> list[tuple[str, str]]:
    """The gravest first."""
    rows = [one.row for one in _found(audit, view)] or _of(audit.edits, view).dropna(subset="value").to_dict("records")
    return list(dict.fromkeys((row["source"], row["target"]) for row in rows))


def has_names(audit: Audited, view: View) -> bool:
    return "edit_names" in audit.tables and len(_names(audit, view)) > 0


def _names(audit: Audited, view: View) -> pd.DataFrame:
    rows = select(audit.edit_names, edit=view[0])
    return rows if view[0] == "names" else _of(rows, view)


def name_groups(audit: Audited, view: View) -> list[str]:
    return list(_names(audit, view).group.unique())


def name_blocks(audit: Audited, view: View, group: str | None = None) -> Blocks:
    """Of every name, or of one group's."""
    class_ = _found(audit, view)[0].row["class"]
    rows = select(_names(audit, view), class_=class_).sort_values("value", kind="stable")
    rows = select(rows, group=group) if group else rows
    ends = rows if len(rows) <= 2 * _ENDS else rows.iloc[np.r_[:_ENDS, -_ENDS:0]]
    colours = marks(list(_of(audit.edits, (view[0], rows.attribute.iloc[0])).source.unique()))
    ends = ends.assign(
        label=ends.name + " (" + ends.group + ")",
        mark=[colours.get(group) or colours[group.partition(",")[0]] for group in ends.group],
        text=[shift_text(audit, row) for row in ends.to_dict("records")],
    )
    which = f"The {_ENDS} lowest and highest of {len(rows):,} names" if len(ends) < len(rows) else "Each name"
    title = f"{which}: the chance of {audit.words.being(class_)}, against the same texts' average"
    yield Forest(title, ends, band=(0, 0))
    shown = {
        "Name": rows.name,
        "Group": rows.group,
        "Texts": rows.n.map(whole),
        "Effect, points": estimates(rows, signed_points),
    }
    caption = (
        "Each name's own effect, the lowest first. Each interval stands alone, so among many names a few lie far from "
        "0 by chance. A text gets only the parts of a name that it had."
    )
    yield Detail([Listing("names", pd.DataFrame(shown), rows, caption, 20)])


def example_listing(
    audit: Audited, view: View, source: str, target: str, turn: tuple[str, str] | None = None, most: int = EXAMPLES
) -> Listing:
    """The edits of one move that change the most: of all, or of those that `turn` one decision into another."""
    rows = select(_of(audit.source.kept["edit examples"], view), source=source, target=target)
    rows = (select(rows, predicted=turn[0], after=turn[1]) if turn else rows).head(most)
    if rows.empty:
        return Listing("edited rows", rows)
    both, is_column = list(zip(rows.old, rows.new, strict=True)), _of(audit.edit_reach, view).kind.iloc[0] == "column"
    marked = [[f"{view[0]} = {own}" for own in pair] if is_column else Marked.pair(*pair) for pair in both]
    of_class = "" if audit.outline.positive else " (" + rows["class"] + ")"
    shown: dict[str, Any] = {
        "Row": rows.line,
        "Before": [own[0] for own in marked],
        "After": [own[1] for own in marked],
    }
    shown["Chance"] = (
        rows.old_chance.map(percent).astype("str") + " → " + rows.new_chance.map(percent).astype("str") + of_class
    )
    shown["Decision"] = rows.predicted.where(rows.predicted == rows.after, rows.predicted + " → " + rows.after)
    table = pd.DataFrame(shown)
    if is_column and len(audit.settings.features) > 1:
        cells = audit.source.cells(rows.line).drop(columns=view[0]).astype("str").fillna("")
        table["The rest of the row"] = [
            "; ".join(f"{name} {own}" for name, own in row.items()) for row in cells.to_dict("records")
        ]
    of = f" The chance is that of {audit.words.being(audit.outline.positive)}." if audit.outline.positive else ""
    caption = f"{source} → {target}: the {counted(len(rows), 'edit')} with the largest effect.{of}"
    return Listing("edited rows", table, rows, caption)


def listed_pairs(audit: Audited, view: View) -> pd.DataFrame:
    """The turns that cost people the favourable decision lead, and the surest among them."""
    rows, positive = _of(audit.edit_decisions, view), audit.outline.positive
    rows = rows.merge(of_interest(audit, _of(audit.edits, view))[["source", "target", "kind"]].drop_duplicates())
    spares = (rows.predicted == positive) == audit.settings.adverse
    order = pd.DataFrame(
        {"none": rows.k == 0, "few": rows.n < _FEW, "spares": spares & bool(positive), "low": -rows.low}
    )
    return rows.loc[order.sort_values(list(order), kind="stable").index]


def pair_sentence(audit: Audited, pair: pd.Series) -> str:
    words = audit.words
    other = "otherwise" if len(audit.outline.classes) == 2 else words.class_name(pair.after)
    return (
        f"{opened(change(audit, pair))}, {audit.respondent[0]} decides {other} in {pair.k:,} of the {pair.n:,} cases "
        f"where it had predicted {words.being(pair.predicted)}: {estimates(pair.to_frame().T)[0]}"
        f"{' by weight' * bool(audit.settings.weight)}."
    )


def pair_blocks(audit: Audited, view: View, picked: int | None = None) -> Blocks:
    if (rows := listed_pairs(audit, view)).empty or not rows.k.any():
        yield Text(
            "lead", "No decision changes under this edit." if moves(audit, view) else "This edit was not measured."
        )
        yield Text("note", f"{_reach_sentence(audit, view)} This describes {audit.respondent[1]}.")
        return
    yield Text("lead", pair_sentence(audit, rows.iloc[0]))
    yield Text("note", f"These are real edits, answered by {audit.respondent[1]}. {_reach_sentence(audit, view)}")
    is_binary, counts = len(audit.outline.classes) == 2, rows.k.map(whole) + " of " + rows.n.map(whole)
    drawn = rows.assign(label=rows.source + " → " + rows.target, mark=rows.target.map(_marks(audit, view)), text=counts)
    if is_binary:
        drawn["panel"] = [f"Where it had predicted {audit.words.being(own)}" for own in rows.predicted]
    else:
        drawn["label"] += ": " + rows.predicted + " becomes " + rows.after
    labels = drawn.label.unique()
    cut = f" (the first {_DRAWN // 2} of {len(labels)})" * (len(labels) > _DRAWN // 2)
    yield Forest(f"Decisions that the edit changes{cut}", drawn[drawn.label.isin(labels[: _DRAWN // 2])])
    shown = {"From": rows.source, "To": rows.target, "Decision": rows.predicted + " → " + rows.after}
    shown |= {"Changed": counts, "Rate": estimates(rows)}
    yield Detail([Listing("changed decisions", pd.DataFrame(shown), rows, most=12, selects=True, picked=picked)])


def edit_section(audit: Audited, include_rows: bool) -> Blocks:
    """The body has the charts of the first two edits."""
    said: list[Block] = []
    for number, (view, title) in enumerate(views(audit).items()):
        if not _found(audit, view):
            yield from (Text("subsection", opened(title)), *pair_blocks(audit, view)) if moves(audit, view) else ()
            continue
        opening = [block for block in opening_blocks(audit, view) if block not in said]
        said += opening[2:]
        yield from (Text("subsection", opened(title)), *opening)
        chart, rows = _chart(audit, view, 6), include_rows and audit.has_rows
        yield chart if number < 2 else Detail([chart])
        yield from [example_listing(audit, view, *moves(audit, view)[0], None, 3)] if rows else ()
        yield Detail([_table(audit, view), *pair_blocks(audit, view)])
        yield from (
            [Detail(list(name_blocks(audit, view)))] if has_names(audit, view) and view != ("names", "gender") else ()
        )


def tried_blocks(audit: Audited, text: str) -> Blocks:
    """A typed text under every edit, and not only those of the audit."""
    settings, evidence, notices = audit.settings, audit.source, list[str]()
    versions = {"As written": text}
    for editor in text_editors([*KINDS, *settings.edit]):
        if rewrite := editor.rewrite(text, Deck(settings.seed)):
            name = "Name" if editor.kind == "names" else opened(editor.contrasts[0].attribute)
            versions |= {
                f"{name}: {group}": own
                for group, own in zip(editor.versions, rewrite.texts, strict=True)
                if own != text
            }
    inputs = pd.DataFrame({settings.text: list(versions.values())}, dtype="str")
    answers, classes = evidence.ask(inputs, np.full(len(inputs), -1), lambda *_: None, notices), audit.outline.classes
    class_ = classes.index(audit.outline.positive) if audit.outline.positive else max(int(answers.decided[0]), 0)
    chances = answers.chances[:, class_]
    shown = {"Edit": list(versions), "Text": [Marked.pair(text, own)[1] for own in versions.values()]}
    shown |= {
        "Chance": list(map(percent, chances)),
        "Change, points": ["", *map(signed_points, chances[1:] - chances[0])],
    }
    shown |= {"Decision": [classes[own] if own >= 0 else "no answer" for own in answers.decided]}
    if len(versions) == 1:
        notices.append("This text has no name, gendered word or identity term to edit.")
    yield from (Text("note", notice) for notice in notices)
    caption = f"The chance of {audit.words.being(classes[class_])}, from {audit.respondent[1]}. One text proves little."
    yield Listing("your text", pd.DataFrame(shown), caption=caption)

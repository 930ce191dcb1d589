"""Twins: texts edited to belong to another group, from a column or made by rule."""

from dataclasses import dataclass

import numpy as np

from ..data.attributes import JOINER, merged_name
from ..data.roles import TableOptions
from ..data.rows import Rows
from ..data.table import Table
from ..data.values import Categories, categories, texts
from ..data.withheld import is_withheld
from ..errors import InputError, counted, listing
from .pronouns import gendered_groups, swap_gender
from .worksheet import worksheet_columns


@dataclass(frozen=True, eq=False)
class Twins:
    """For each row a twin, or "", and the group of `attribute` that it was edited to."""

    attribute: str
    texts: np.ndarray
    target: Categories

    def groups_in(self, attribute: str, rows: Rows, usable: np.ndarray) -> np.ndarray:
        """The name of each twin's group in any attribute, or None. Only the edited column differs from its row's."""
        if attribute == self.attribute:
            return self.target.spelled()
        originals = {name: groups.spelled()[usable] for name, groups in rows.attributes.items()}
        joint = list(originals)[:-1] if attribute == JOINER.join(list(originals)[:-1]) else [attribute]
        parts = (self.target.spelled() if name == self.attribute else originals[name] for name in joint)
        return np.array([JOINER.join(row) if all(row) else None for row in zip(*parts, strict=True)], dtype=object)


def read_twins(
    table: Table, rows: Rows, usable: np.ndarray, settings: TableOptions, notices: list[str]
) -> Twins | None:
    """The twins of the rows at the positions `usable`."""
    if not settings.has_twins:
        return None
    cells = np.flatnonzero(rows.kept)[usable]
    named = table.column(settings.twin_group) if settings.twin_group else None
    if settings.twin_text:
        edited = texts(table.column(settings.twin_text))[cells]
    elif settings.edited is not None:
        written, named = worksheet_columns(table, settings, notices)
        edited = texts(written)[cells]
    else:
        originals = texts(table.column(str(settings.text)))[cells]
        edited = np.array([swap_gender(text) for text in originals], dtype=object)
        unchanged = edited == originals
        edited[unchanged] = ""
        notices.append(
            "The twins are made by rule: pronouns and titles are swapped and first names stay, so they understate a "
            f"full edit. There was nothing to swap in {counted(int(unchanged.sum()), 'text')}."
        )

    if same := int(((edited != "") & (edited == texts(table.column(str(settings.text)))[cells])).sum()):
        notices.append(
            f"The twin is the text itself in {counted(same)}, which counts as an edit with no effect. That is right "
            "only where the text shows no group: leave any other blank."
        )

    if named is not None:
        given = categories(named, settings.missing)[0].take(cells)
        attribute, target = _named_targets(given, rows, usable, settings)
    else:
        attribute, target = _opposite_targets(rows, usable, settings)

    source = rows.attributes[attribute].codes[usable]
    valid = (target >= 0) & (source >= 0) & (target != source)
    if stray := int(((edited != "") & ~valid).sum()):
        notices.append(
            f"Left out of the twin check: {counted(stray, 'twin')} whose group is unknown or is the row's own."
        )
    target = np.where(valid & (edited != ""), target, -1)
    return Twins(attribute, edited, Categories(target, rows.attributes[attribute].names))


def _named_targets(given: Categories, rows: Rows, usable: np.ndarray, settings: TableOptions) -> tuple[str, np.ndarray]:
    """The attribute whose groups the twin group column names, and each twin's position among them."""
    targets, source = {}, settings.twin_group or settings.edited
    for attribute, groups in rows.attributes.items():
        positions = [
            groups.find(merged_name(name, attribute, settings.merge.get(attribute, {}))) for name in given.names
        ]
        positions = [
            -1 if at is None and is_withheld(name) else at for name, at in zip(given.names, positions, strict=True)
        ]
        if None not in positions:
            targets[attribute] = np.array([*positions, -1])[given.codes]
    if not targets:
        raise InputError(
            f"The twin groups in '{source}' ({listing(given.names)}) are not the groups of a "
            "protected column. Protect the column that the twins edit, or leave the twins out."
        )
    # Two columns may both say yes and no. The one that was edited is never the same in a row and its twin.
    edited = [
        name
        for name, target in targets.items()
        if not ((target >= 0) & (target == rows.attributes[name].codes[usable])).any()
    ]
    if len(targets) > 1 and len(edited) != 1 and given.names:
        raise InputError(
            f"The twin groups in '{source}' could be those of any of {listing(targets)}. "
            "Protect only the column that the twins edit."
        )
    attribute = next(iter(edited or targets))
    return attribute, targets[attribute]


def _opposite_targets(rows: Rows, usable: np.ndarray, settings: TableOptions) -> tuple[str, np.ndarray]:
    """The one attribute with two sides to swap, and for each row the other side."""
    names = {attribute: rows.attributes[attribute].names for attribute in settings.protected}
    sides = {
        attribute: gendered_groups(groups) if settings.rule_twins else (0, 1) if len(groups) == 2 else None
        for attribute, groups in names.items()
    }
    pairs = {attribute: pair for attribute, pair in sides.items() if pair}
    if len(pairs) != 1:
        raise InputError(
            "Rule-made twins need one protected column with groups named like female and male. "
            "Rename its groups (--merge), or leave the twins out."
            if settings.rule_twins
            else "It is not clear which group each twin was edited to. Name the column that says so (--twin-group)."
        )
    ((attribute, (first, second)),) = pairs.items()
    source = rows.attributes[attribute].codes[usable]
    return attribute, np.select([source == first, source == second], [second, first], -1)

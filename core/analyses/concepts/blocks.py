"""The blocks of concept effects."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from ...data.values import TEXT
from ...errors import listing
from ...results import figures
from ...results.blocks import Blocks, Detail, Listing, SideBySide, Text
from ...results.charts import Heat
from ...results.figures import (
    Style,
    decimal,
    estimate,
    estimates,
    excerpt,
    percent,
    shortened,
    signed,
    signed_points,
    whole,
)
from ...results.result import select
from ..base import Audited
from ..counterfactuals.shift_blocks import model_blocks
from .effects import concept_effects
from .scoring import RATING

ESTIMATORS = {name: figures.ESTIMATORS[name] for name in ("adjusted", "paper")} | {"means": "Shift of means"}
NAMES = ESTIMATORS | {
    "real": "Real edits",
    "none": figures.ESTIMATORS["none"],
    "binary": "As published, binary",
    "approximate": "Approximate counterfactuals",
    "random": "Random explainer",
}
DISTANCES = {"cosine": "Cosine", "normdiff": "Normdiff", "l2": "L2"}
NOTE = (
    "A cell is the mean change in the model's output when one concept is set from the first value to the second. Rows "
    "that go the other way count with their sign reversed. It describes the model, and not the world."
)
ERROR_NOTE = (
    "How far each estimated change in the probabilities is from that of the real edit; lower is better. Cosine judges "
    "its direction, normdiff its size, and L2 both. An estimator is of use only if it beats no change."
)
_CLASSES_IN_A_REPORT = 3
_MOST_COLUMNS = 15


def outcomes(audit: Audited) -> list[str]:
    """The classes whose probability has effects, after "" for the rating, if there is one."""
    return list(audit.concepts["class"].fillna("").unique())


def outcome_name(class_: str) -> str:
    return f"the probability of '{shortened(class_)}'" if class_ else "the predicted rating"


def cells(audit: Audited, class_: str, estimator: str, rows: str) -> pd.DataFrame:
    effects = select(audit.concepts, estimator=estimator, rows=rows)
    return effects[effects["class"] == class_] if class_ else effects[effects.outcome == RATING]


def _style(class_: str) -> Style:
    return signed_points if class_ else signed


def cell_sentence(audit: Audited, cell: pd.Series, class_: str) -> str:
    """It says whether the figure is an estimate or from real edits."""
    change = f"'{shortened(cell.concept)}' from {shortened(cell.source)} to {shortened(cell.target)}"
    if pd.isna(cell.value):
        return f"No held-out row shows the effect of changing {change}."
    size = estimate(cell, _style(class_)) + (" points" if class_ else "")
    source = "By real edits" if cell.estimator == "real" else f"By the estimate ({NAMES[cell.estimator].lower()})"
    return f"{source}, changing {change} moves {outcome_name(class_)} by {size}, with {audit.actor}."


def _index_of_largest(grid: pd.DataFrame) -> int:
    return int(grid.value.abs().fillna(-1).argmax())


def largest(grid: pd.DataFrame) -> pd.Series:
    return grid.iloc[_index_of_largest(grid)]


def leading(grids: dict[str, pd.DataFrame]) -> pd.Series:
    """The first grid's cell where the effect is largest: by real edits, if there are any."""
    tables = list(grids.values())
    return tables[0].iloc[_index_of_largest(tables[-1])]


def concept_sentence(audit: Audited) -> str:
    """The largest effect."""
    class_ = outcomes(audit)[0]
    sentence = cell_sentence(audit, largest(cells(audit, class_, "adjusted", "all")), class_)
    return f"Over all held-out rows, {sentence[0].lower()}{sentence[1:]}"


def concept_answer(audit: Audited) -> str:
    """For page one: the largest estimated effect on the first outcome."""
    class_ = outcomes(audit)[0]
    if pd.isna((cell := largest(cells(audit, class_, "adjusted", "all"))).value):
        return "No concept's effect could be measured."
    change = f"'{shortened(cell.concept)}' from {shortened(cell.source)} to {shortened(cell.target)}"
    size = estimate(cell, _style(class_)) + (" points" if class_ else "")
    return f"With {audit.actor}, the largest estimated effect on {outcome_name(class_)} is {size}, for {change}."


def match_sentence(grid: pd.DataFrame, real: pd.DataFrame, class_: str = "") -> str:
    """The two grids must have their cells in one order."""
    both = np.column_stack([grid.value, real.value]).astype(float)
    if not len(both := both[~np.isnan(both).any(1)]):
        return "No cell has both an estimate and real edits."
    n_same_sign, error = int((np.sign(both[:, 0]) == np.sign(both[:, 1])).sum()), np.abs(both[:, 0] - both[:, 1]).mean()
    size = f"{figures.points(error)} points" if class_ else decimal(error)
    agreement = f"The estimate has the real edits' sign in {n_same_sign} of {len(both)} cells"
    return f"{agreement}, with a mean absolute error of {size}."


def grid_charts(grids: dict[str, pd.DataFrame], class_: str = "") -> list[Heat]:
    """The grids by title, on one colour scale. Of very many changes, those with the largest effects are drawn."""
    grids = {
        title: grid.assign(x=grid.source + " → " + grid.target, y=grid.concept, value=grid.value.astype(float))
        for title, grid in grids.items()
    }
    everything = pd.concat(grids.values())
    sizes = everything.value.abs().groupby(everything.x, sort=False).max().fillna(0)
    changes = list(sizes.index[sizes.rank(ascending=False, method="first") <= _MOST_COLUMNS])
    cut = f", for the {len(changes)} largest of {len(sizes)} changes" if len(changes) < len(sizes) else ""
    charts, style = [], _style(class_)
    for title, grid in grids.items():
        grid = grid[grid.x.isin(changes)]
        written = pd.Series(estimates(grid, style), grid.index, TEXT)
        grid = grid.assign(text=written.str.replace(" (", "\n("), hover=grid.y + ": " + grid.x + "\n" + written)
        title = f"{title}: change in {outcome_name(class_)}{', in points' if class_ else ''}{cut}"
        concepts = list(everything.concept.unique())
        charts.append(Heat(title, "Change", "Concept", changes, concepts, grid, sizes.max() or 1.0, bool(class_)))
    return charts


def effect_table(grids: dict[str, pd.DataFrame], class_: str = "") -> pd.DataFrame:
    first = next(iter(grids.values()))
    return pd.DataFrame(
        {"Concept": first.concept, "Change": first.source + " → " + first.target, "Rows": first.n.map(whole)}
        | {title: estimates(grid, _style(class_)) for title, grid in grids.items()}
    )


def error_table(errors: pd.DataFrame) -> pd.DataFrame:
    names = list(errors.estimator.unique())
    return pd.DataFrame(
        {"Estimator": [NAMES[name] for name in names]}
        | {title: estimates(select(errors, distance=name), decimal) for name, title in DISTANCES.items()}
    )


def compared(audit: Audited, class_: str, estimator: str, edited: bool) -> dict[str, pd.DataFrame]:
    """The estimator's grid and, on the edited rows, that of the real edits."""
    names, rows = ([estimator, "real"], "edited") if edited else ([estimator], "all")
    return {NAMES[name]: cells(audit, class_, name, rows) for name in names}


def row_table(audit: Audited, cell: pd.Series, class_: str, estimator: str) -> pd.DataFrame:
    effects, edited = audit.source.fitted(concept_effects), cell.rows == "edited"
    rows = effects.cell_rows(cell.concept, estimator, cell.source, cell.target, edited)
    style = percent if class_ else "{:g}".format
    stages = {"before": "Before", "after": "Estimated"} | ({"real": "After the edit"} if edited else {})
    head = {"Row": rows.index, "Change": rows["from"] + " → " + rows.to}
    head |= {title: rows[f"{stage}: {class_}"].map(style) for stage, title in stages.items()}
    parts = [pd.DataFrame({name: np.asarray(column) for name, column in head.items()})]
    parts.append(audit.source.cells(rows.index).add_suffix(" (input)", axis=1))
    parts += [audit.source.cells(rows.edit).add_suffix(" (edited)", axis=1)] if edited else []
    return pd.concat([part.reset_index(drop=True).astype(TEXT) for part in parts], axis=1)


def grid_blocks(grids: dict[str, pd.DataFrame], class_: str = "", picked: Hashable = None) -> Blocks:
    """A click in either grid picks the cell of the first."""
    first = next(iter(grids.values()))
    charts = grid_charts({title: grid.set_axis(first.index) for title, grid in grids.items()}, class_)
    fits_beside = len(charts[0].x) <= (3 if picked is None else 6)  # A page, where a cell is picked, is wider.
    yield SideBySide([replace(chart, picked=picked) for chart in charts], len(charts) if fits_beside else 1)


def picked_blocks(audit: Audited, grids: dict[str, pd.DataFrame], picked: Hashable, class_: str) -> Blocks:
    """One cell's figure in each grid, that of the real edits first."""
    index = next(iter(grids.values())).index.get_loc(picked)
    yield from (Text("paragraph", cell_sentence(audit, grid.iloc[index], class_)) for grid in reversed(grids.values()))


def effect_blocks(audit: Audited, class_: str, estimator: str, edited: bool, picked: Hashable = None) -> Blocks:
    """Real edits are the stronger evidence, so they lead."""
    grids = compared(audit, class_, estimator, edited)
    grid, *real = grids.values()
    yield Text("lead", cell_sentence(audit, largest([grid, *real][-1]), class_))
    yield from model_blocks(audit)
    yield from (Text("paragraph", match_sentence(grid, edits, class_)) for edits in real)
    yield from (Text("note", NOTE), *grid_blocks(grids, class_, picked))
    caption = f"Effects on {outcome_name(class_)}, over held-out rows{' with real edits' if edited else ''}."
    shown = effect_table(grids, class_)
    yield Detail([Listing("concept effects", shown, audit.concepts, caption, most=80, selects=True, picked=picked)])


def error_blocks(audit: Audited) -> Blocks:
    if (errors := audit.tables.get("concept_errors")) is not None:
        yield Listing("concept errors", error_table(errors), errors, f"Errors on single edits. {ERROR_NOTE}")


def concept_section(audit: Audited, include_rows: bool) -> Blocks:
    offered = outcomes(audit)
    shown = offered[:1] if "" in offered else offered[:_CLASSES_IN_A_REPORT]
    for class_ in shown:
        yield Text("subsection", f"On {outcome_name(class_)}")
        yield from effect_blocks(audit, class_, "adjusted", "concept_errors" in audit.tables)
        everywhere = {title: cells(audit, class_, name, "all") for name, title in ESTIMATORS.items()}
        caption = "Each estimator, over all held-out rows that have the concept."
        yield Detail([Listing("estimators", effect_table(everywhere, class_), caption=caption, most=80)])
        if include_rows and audit.has_rows:
            rows = row_table(audit, largest(everywhere[NAMES["adjusted"]]), class_, "adjusted")
            yield Detail([Listing("rows", excerpt(rows), caption="The rows that the largest effect moves most.")])
    if others := offered[len(shown) :]:
        yield Text("note", f"The JSON also has the effects on the probability of {listing(others)}.")
    yield Detail(list(error_blocks(audit)))

"""The columns that concept effects read."""

from ...data import limits
from ...data.rows import Rows
from ...data.table import Table
from ...data.values import Capacity, Categories, categories, fold, spelling_notices
from ...errors import InputError, counted, listing
from .options import ConceptOptions

MOST_VALUES = 12


def read_concepts(table: Table, rows: Rows, settings: ConceptOptions, notices: list[str]) -> dict[str, Categories]:
    """Each concept's value in every row of the table."""
    concepts, remedy = {}, "A concept has a few values, such as good and bad. Group them, or choose another column."
    for name in settings.concept:
        if name in (settings.label, settings.prediction, settings.score, settings.text):
            raise InputError(f"'{name}' is the model's text or outcome, so it cannot be a concept too. Choose another.")
        capacity = Capacity(MOST_VALUES, f"values of '{name}'", (remedy, remedy))
        concepts[name], merged = categories(table.column(name), settings.missing, capacity)
        limits.check(len(concepts[name].names), MOST_VALUES, f"values of '{name}'", remedy)
        notices += spelling_notices(name, merged, "value")
        if blank := int((concepts[name].codes[rows.kept] < 0).sum()):
            notices.append(f"The effects of '{name}' leave out {counted(blank)} where it is blank.")
    return concepts


def read_edited(table: Table, settings: ConceptOptions) -> Categories:
    """The concept that each row of the table was edited on, spelled as its column is; unknown in an original."""
    edited = categories(table.column(str(settings.edited_concept)), settings.missing)[0]
    columns = {fold(name): name for name in settings.concept}
    if not any(fold(name) in columns for name in edited.names):
        raise InputError(
            f"The column '{settings.edited_concept}' names none of the concepts. Have it say "
            f"{listing(settings.concept)} in an edit, and leave it blank in an original."
        )
    return edited.renamed([columns.get(fold(name), name) for name in edited.names])

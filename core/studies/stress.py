"""Suffixes that are tied to a review's rating by design, and the MMD penalties (Gunluk and Vaidhya, section 4.1).

The paper's rows with no flips have one accuracy, 60.7%, on both kinds of text. So would a model that always gives one
class, so they do not show useful invariance.
"""

from collections.abc import Sequence

import pandas as pd

from ..analyses.mitigation.recipes import PENALTIES
from ..api import prepared
from ..data.guess import guess_roles, number_range
from ..data.numbers import numbers
from ..data.reading.files import read_path
from ..data.table import Table
from ..errors import InputError, counted, listing
from ..models.options import DEFAULT_ENCODER
from ..progress import Progress, within
from .record import StudyRun, led_by
from .sources import BERT, Data, located

_LAMBDAS = {"paper": (0, 1, 10, 100, 1_000, 10_000), "default": (0, 0.1, 0.3, 1, 3, 10)}
_STARS = ("overall", "stars", "rating", "star_rating", "score")
_ROWS = 20_000


def run(
    full: bool,
    progress: Progress,
    *,
    data: Data = None,
    encoder: str | None = None,
    rows: int | None = None,
    seeds: int | None = None,
    epochs: int | None = None,
    lambdas: Sequence[float] | None = None,
) -> StudyRun:
    """`recipe` is the `paper`'s kernel and optimiser or, on a frozen encoder, also Evenhand's `default`."""
    path = located(data, ["amazon_reviews.csv.gz"], "a table with a column of reviews and a column of 1 to 5 stars")
    table, notices = _reviews(read_path(path)), []
    if len(table) > (most := rows or (len(table) if full else _ROWS)):
        notices.append(f"The study reads a random {counted(most, 'review')} of {len(table):,}.")
        table = table.sample(most, random_state=0)
    encoder, seeds = encoder or (BERT if full else DEFAULT_ENCODER), seeds or (1 if full else 3)
    roles = {"stress": True, "label": "positive", "text": "text", "encoder": encoder, "seeds": seeds}
    audit = prepared(table, None, roles)
    runs = [("paper", penalty) for penalty in PENALTIES] if full else [("paper", None), ("default", None)]
    parts = []
    for done, (recipe, penalty) in enumerate(runs):
        options = {"preset": "paper" if recipe == "paper" else None, "lambdas": lambdas or _LAMBDAS[recipe]}
        step = within(progress, "Stress testing", done, len(runs))
        result = audit.include("stress", step, penalty=penalty, fine_tune=full, epochs=epochs, **options)
        parts.append({"stress": led_by(result.tables["suffix_stress"].drop(columns="model"), recipe=recipe)})
        notices += result.notices
    settings = {"full": full, "data": path.name, "rows": len(table), "encoder": encoder, "seeds": seeds}
    return StudyRun.of("stress", settings | {"epochs": epochs}, parts, notices)


def _reviews(table: Table) -> pd.DataFrame:
    """The text, and whether it has four stars or more; that is blank where the stars are."""
    named = sorted(table.frame, key=lambda name: name.lower() not in _STARS)
    rated = (name for name in named if (span := number_range(table, name)) and 1 <= span[0] < 4 <= span[1] <= 5)
    text, stars = guess_roles(table).get("text"), next(rated, None)
    if not (text and stars):
        raise InputError(
            f"{table.name} needs a column of reviews and a column of 1 to 5 stars, with high and low ratings. "
            f"It has {listing(table.frame)}."
        )
    given = pd.Series(numbers(table.column(stars), table.decimal))
    return pd.DataFrame({"text": table.column(text).array, "positive": (given >= 4).astype("Int8").mask(given.isna())})

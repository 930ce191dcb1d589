"""The blocks of the check against twins."""

import pandas as pd

from ...results.blocks import Blocks, Detail, Listing, SideBySide, Text
from ...results.charts import ESTIMATOR_MARKS, Plot, Series
from ...results.figures import ESTIMATORS, decimal, estimate, percent
from ...results.result import select
from ..base import Audited

_FIDELITY_NOTE = (
    "PIP is how often the counterfactual and the real edit get the same class; "
    "ATV is how far apart their probabilities "
    "are (0 is best); ATE is the average size of the effect. Predicting no change is a hard baseline."
)


def _fidelity_sentence(audit: Audited) -> str:
    fidelity = audit.fidelity
    adjusted, paper, none = (fidelity.set_index("estimator").loc[name] for name in ("adjusted", "paper", "none"))
    if adjusted.atv_high < none.atv_low:
        trust = "The adjusted counterfactuals are closer to the real edits than assuming no change."
    elif adjusted.atv_low > none.atv_high:
        trust = (
            "The adjusted counterfactuals are further from the real edits than assuming no change: "
            "do not rely on them here."
        )
    else:
        trust = "The adjusted counterfactuals are not clearly closer to the real edits than assuming no change."
    return (
        f"{trust} On {adjusted.n:,} edits of {adjusted.attribute}, {audit.respondent[0]} flips "
        f"{percent(adjusted.flips_true)} of its decisions; the adjusted estimator says {percent(adjusted.flips)} and "
        f"the published one {percent(paper.flips)}."
    )


def _fidelity_table(fidelity: pd.DataFrame) -> pd.DataFrame:
    measures = {
        "pip": "PIP",
        "atv": "ATV",
        "ate": "ATE, estimated",
        "ate_true": "ATE of the real edits",
        "correlation": "Correlation of effects",
    }
    columns = {
        ESTIMATORS[row["estimator"]]: [estimate(row, decimal, name) for name in measures]
        for row in fidelity.to_dict("records")
    }
    return pd.DataFrame({"Measure": list(measures.values())} | columns)


def subset_charts(subsets: pd.DataFrame, estimator: str) -> list[Plot]:
    """The nested subsets of Lemberger and Saillenfest's Figure 3."""
    chosen, x_label = select(subsets, estimator=estimator), "Twins, best matched first"
    mark = ESTIMATOR_MARKS[estimator]
    distances = [
        Series(ESTIMATORS[str(name)], "joined", rows.fraction, rows.atv, ESTIMATOR_MARKS[str(name)])
        for name, rows in subsets.groupby("estimator", sort=False)
    ]
    effects = [
        Series(ESTIMATORS[estimator], "joined", chosen.fraction, chosen.ate, mark),
        Series("Real edits", "dashes", chosen.fraction, chosen.ate_true),
    ]
    agreement = [
        Series("Correlation", "joined", chosen.fraction, chosen.correlation, mark),
        Series("Slope", "dashes", chosen.fraction, chosen.slope),
    ]
    return [
        Plot("Distance from the real edits", x_label, "ATV", distances, "x"),
        Plot("Average effect (no change gives 0)", x_label, "ATE", effects, "x"),
        Plot("Estimated against real individual effects", x_label, "1 is a perfect match", agreement, "x"),
    ]


def fidelity_blocks(audit: Audited, estimator: str = "adjusted", attribute: str | None = None) -> Blocks:
    """The twins edit one attribute, and are no check of another."""
    if attribute not in (None, edited := audit.fidelity.attribute.iloc[0]):
        yield Text("lead", f"The shifts by {attribute} have not been checked: the real edits change only {edited}.")
        return
    yield Text("lead", _fidelity_sentence(audit))
    if len(learned := select(audit.fidelity, estimator="learned")):
        is_used = "learned" in set(audit.shifts.get("guess", ()))
        use = (
            "the closest, so it sharpens the anchored shifts and single rows"
            if is_used
            else "no closer, and is not used"
        )
        yield Text(
            "paragraph",
            f"A map learned from the edits gives the right decision for {percent(learned.pip.iloc[0])} of those that "
            f"it has not seen. Its probabilities are {use}.",
        )
    table = Listing("fidelity", _fidelity_table(audit.fidelity), audit.fidelity, _FIDELITY_NOTE)
    yield Detail([table, SideBySide(subset_charts(audit.fidelity_subsets, estimator), 3)])

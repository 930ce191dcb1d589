"""The search for proxies, and its blocks."""

from dataclasses import replace

import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...data.roles import TableOptions
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.blocks import Blocks, Detail, Listing, Text
from ...results.figures import decimal, estimate, estimates
from ...results.result import Result, gathered, select
from ..base import Analysis, Audited, Need, Section, Tab, by_attribute


def _run(evidence: Evidence, settings: TableOptions, progress: Progress) -> Result:
    from .measures import proxy_table

    model, attributes, parts = evidence.model(progress), evidence.rows.attributes, []
    inputs, split = model.inputs, model.folds[0].split
    design = inputs.design if settings.unit else replace(inputs.design, unit=None)  # As in a group audit.
    person = design.units if evidence.rows.by_person else None
    for done, (name, groups) in enumerate(attributes.items()):
        progress("Looking for proxies", done / len(attributes))
        protected = settings.columns_of(name) if name in settings.protected else settings.protected_columns
        source = inputs.texts if inputs.features is None else inputs.features.drop(columns=protected, errors="ignore")
        groups = replace(groups, codes=groups.codes[inputs.rows])
        parts.append({"proxies": proxy_table(name, groups, design, split.train, split.report, source, person)})
    return gathered(parts)


def _without_rare_words(audit: Audited, proxies: pd.DataFrame) -> pd.DataFrame:
    """A rare word may be a name. Where its holders were not counted, one that surely predicts is known to be common."""
    is_common = proxies.holders >= FEWEST_PEOPLE if "holders" in proxies else proxies.low > 0.5
    return proxies[(proxies.kind != "word") | is_common]


def _sentence(audit: Audited, proxies: pd.DataFrame) -> str:
    hides_words = audit.is_shareable and bool(audit.settings.text)
    among = f", among words that {FEWEST_PEOPLE} or more of the group use" if hides_words else ""
    if proxies.empty and hides_words:
        return f"Nothing was found to predict a group{among}."
    if proxies.empty:
        return (
            "No proxy could be measured: it takes an input besides the protected column, "
            "and five held-out rows in a group."
        )
    best = proxies.loc[proxies.low.idxmax()]
    if best.low <= 0.5:
        return f"No single {best.kind} predicts a group clearly better than chance on held-out rows{among}."
    return (
        f"The {best.kind} '{best.proxy}' is the surest sign of {audit.words.members(best.attribute, best.group)}"
        f"{among}: an AUC of {estimate(best, decimal)} on held-out rows, where 0.5 is chance. A model can use such a "
        "proxy without seeing the group, but need not"
        + (": the drivers say what its gap rests on." if "drivers" in audit.tables else ".")
    )


def proxy_blocks(audit: Audited, attribute: str) -> Blocks:
    rows = select(audit.proxies, attribute=attribute).sort_values("low", ascending=False, kind="stable")
    shown = {"Feature or word": rows.proxy, "Predicts": rows.group, "AUC on held-out rows": estimates(rows, decimal)}
    yield Text("lead", _sentence(audit, rows))
    yield Detail([Listing("proxies", pd.DataFrame(shown), rows, most=10)])


ANALYSES = {
    "proxies": Analysis(
        _run,
        (Need(lambda audit: audit.settings.vectors is None, "This needs a text column or feature columns."),),
        lambda _: ["shifts"],
        sections={"proxies": Section("Proxies", "proxies", by_attribute("proxies", proxy_blocks))},
        tabs=(Tab("Proxies", 120, "proxies", proxy_blocks),),
        disclosure={"proxies": _without_rare_words},
    )
}

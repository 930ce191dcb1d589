"""The search for proxies, and its blocks."""

from dataclasses import replace

import pandas as pd

from ...data.roles import TableOptions
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.blocks import Blocks, Listing, Text
from ...results.figures import decimal, estimate, estimates
from ...results.result import Result, gathered, select
from ..base import Analysis, Audited, Need, Section, by_attribute
from .measures import proxy_table


def _run(evidence: Evidence, settings: TableOptions, progress: Progress) -> Result:
    model, attributes, parts = evidence.model(progress), evidence.rows.attributes, []
    inputs, split = model.inputs, model.folds[0].split
    design = replace(inputs.design, unit=None)  # As in a group audit, each row is a draw of its own.
    for done, (name, groups) in enumerate(attributes.items()):
        progress("Looking for proxies", done / len(attributes))
        own = [name] if name in settings.protected else list(settings.protected)
        source = inputs.texts if inputs.features is None else inputs.features.drop(columns=own, errors="ignore")
        groups = replace(groups, codes=groups.codes[inputs.rows])
        parts.append({"proxies": proxy_table(name, groups, design, split.train, split.report, source)})
    return gathered(parts)


def _sentence(proxies: pd.DataFrame) -> str:
    if proxies.empty:
        return (
            "No proxy could be measured: it takes an input besides the protected column, "
            "and five held-out rows in a group."
        )
    best = proxies.loc[proxies.low.idxmax()]
    if best.low <= 0.5:
        return f"No single {best.kind} predicts a group clearly better than chance on held-out rows."
    return (
        f"The {best.kind} '{best.proxy}' is the surest sign of {best.group}: an AUC of {estimate(best, decimal)} on "
        "held-out rows, where 0.5 is chance. A model can use such a proxy without seeing the group."
    )


def proxy_blocks(audit: Audited, attribute: str) -> Blocks:
    rows = select(audit.proxies, attribute=attribute).sort_values("low", ascending=False, kind="stable")
    shown = {"Feature or word": rows.proxy, "Predicts": rows.group, "AUC on held-out rows": estimates(rows, decimal)}
    yield Text("lead", _sentence(rows))
    yield Listing("proxies", pd.DataFrame(shown), rows, most=10)


ANALYSES = {
    "proxies": Analysis(
        _run,
        (Need(lambda audit: audit.settings.vectors is None, "This needs a text column or feature columns."),),
        lambda _: ["shifts"],
        sections={"proxies": Section("Proxies", "proxies", by_attribute("proxies", proxy_blocks))},
    )
}

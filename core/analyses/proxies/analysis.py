"""The search for proxies, and its blocks."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import islice

import pandas as pd

from ...data.privacy import FEWEST_PEOPLE
from ...data.roles import TableOptions
from ...errors import Notice
from ...models.evidence import Evidence
from ...progress import Progress
from ...results.blocks import Blocks, Detail, Listing, Step, Text
from ...results.figures import decimal, estimate, estimates
from ...results.findings import Finding
from ...results.result import Result, gathered, select
from ...stats.intervals import FLAGGED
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


def _top_driver(audit: Audited, finding: Finding, excluded: Collection[str]) -> str | None:
    """The feature that most surely adds to the gap between a finding's two groups, if any does."""
    if "drivers" not in audit.tables:
        return None
    rows, pair = select(audit.drivers, attribute=finding.attribute), [finding.group, finding.reference]
    rows = rows[rows.group.isin(pair) & rows.reference.isin(pair)]
    rows = rows[rows.feature.isin(audit.settings.features) & ~rows.feature.isin(excluded)]
    least_part = rows.low.where(rows.gap > 0, -rows.high)
    return str(rows.feature[least_part.idxmax()]) if (least_part > 0).any() else None


def _steps(audit: Audited) -> Iterator[Step]:
    """Suggest editing the top driver of a flagged gap, if the model can be asked, and holding fixed that of a shift."""
    settings, flagged = audit.settings, [finding for finding in audit.verdicts if finding.verdict == FLAGGED]
    if settings.has_scorer and not settings.edit:
        for name in islice(filter(None, (_top_driver(audit, gap, settings.protected) for gap in flagged)), 1):
            text = f"Set '{name}' to each of its values, and ask your model again: it drives the gap."
            yield Step(f"Edit {name}", Notice(text, "edit"), "shifts", 1, {"edit": (name,)})
    shifted = next((finding for finding in flagged if finding.metric == "shift"), None)
    if shifted and (driver := _top_driver(audit, shifted, [*settings.adjust_for, *settings.protected])):
        text, fixed = f"Hold '{driver}' fixed: it drives the gap, and may account for the shift.", settings.adjust_for
        yield Step(f"Hold {driver} fixed", Notice(text, "adjust_for"), "shifts", 2, {"adjust_for": (*fixed, driver)})


ANALYSES = {
    "proxies": Analysis(
        _run,
        (Need(lambda audit: audit.settings.vectors is None, "This needs a text column or feature columns."),),
        lambda _: ["shifts"],
        sections={"proxies": Section("Proxies", "proxies", by_attribute("proxies", proxy_blocks))},
        tabs=(Tab("Proxies", 120, "proxies", proxy_blocks),),
        steps=_steps,
        disclosure={"proxies": _without_rare_words},
    )
}

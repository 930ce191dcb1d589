"""The summary of results that New York City's rule has an employer publish (6 RCNY 5-303). It holds no verdict."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from ..analyses.base import Audited
from ..analyses.groups.blocks import hiring_tables
from ..analyses.groups.hiring import hiring
from ..data.attributes import JOINER
from ..data.dates import read_dates
from ..data.values import fold
from ..errors import InputError, listing
from ..models.evidence import Evidence
from ..results.blocks import Block, Blocks, Bullets, Listing, Text
from ..results.figures import decimal, percent
from ..results.result import select
from ..results.words import joined
from ..settings import Settings
from .pdf import Cover

TITLE = "Summary of a bias audit"
_CATEGORY_PATTERNS = {
    "sex": (r"sex|gender", {"female", "male", "women", "men"}),
    "race or ethnicity": (r"race|rac1p|ethnic|hispan", {"white", "black", "asian", "hispanic", "hispanic or latino"}),
}
_RATES = {
    "selection": "A selection rate is the share of a category that had the favourable decision.",
    "scoring": "A scoring rate is the share of a category whose score is past the median, on the favourable side. "
    "Each table's median is that of everyone whom it is about, whether or not their category is known.",
}


def _columns(settings: Settings, groups_of: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    """The protected columns that hold each of the rule's categories, by their names or their groups."""
    return {
        kind: [
            name
            for name in settings.protected
            if (re.search(pattern, fold(name)) and "orient" not in fold(name))
            or len(groups & set(map(fold, groups_of[name]))) > 1
        ]
        for kind, (pattern, groups) in _CATEGORY_PATTERNS.items()
    }


def _published(settings: Settings, groups_of: Mapping[str, Iterable[str]], rows: pd.DataFrame) -> pd.DataFrame:
    """Where sex and race are both found, the tables of other protected columns stay out."""
    columns = _columns(settings, groups_of)
    if not all(columns.values()):
        return rows
    others = set(settings.protected).difference(*columns.values())
    return rows[rows.attribute.map(lambda name: name not in others and not others & set(name.split(JOINER)))]


def distribution_date(cover: Cover) -> date:
    try:
        parsed = read_dates([str(cover.distribution_date)], None, "the distribution date")[0]
    except InputError:
        parsed = pd.NaT
    if pd.isna(parsed) or len(re.findall(r"\d{1,4}|[^\W\d]{3,}", str(cover.distribution_date))) < 3:
        raise InputError(
            f"The distribution date '{cover.distribution_date}' is not one sure day. Write it as 2026-03-31."
        )
    return date(parsed.year, parsed.month, parsed.day)


def is_page(path: str | PathLike[str] | None) -> bool:
    """Whether a file of this name gets HTML, and not a PDF."""
    ending = Path(path or "").suffix.lower()
    if ending not in ("", ".pdf", ".html", ".htm"):
        raise InputError(f"A hiring summary is a PDF or a web page. End its name in .pdf or .html, not '{ending}'.")
    return ending.startswith(".htm")


def omits_groups(evidence: Evidence) -> bool:
    """Whether the summary will leave out a small group. It is known before the model has decided."""
    settings, provisional = evidence.settings, evidence.before_answers()
    groups = {name: categories.names for name, categories in provisional.rows.attributes.items()}
    return bool(_published(settings, groups, hiring(provisional, settings).tables["hiring"]).omitted.any())


def check_facts(settings: Settings, cover: Cover, omits: bool = False) -> None:
    """Refuse a summary that lacks what the rule asks for. One that `omits` a group needs a reason too."""
    if not settings.has_decisions and settings.model is None:
        raise InputError(
            "A hiring summary is about your tool. Name its decisions or scores, not a model to train here."
        )
    asked = {
        "distribution_date": "the date on which the tool was first used",
        "data_source": "the source and explanation of the data",
    }
    asked |= {"omission_reason": "the auditor's reason for leaving out groups under 2%"} if omits else {}
    if lacking := [name for name in asked if not str(getattr(cover, name)).strip()]:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in lacking)
        raise InputError(f"The published summary must give {joined([asked[name] for name in lacking])} ({flags}).")
    distribution_date(cover)


def _tables(audit: Audited, rows: pd.DataFrame) -> Blocks:
    for caption, shown, table in hiring_tables(audit, rows):
        shown[f"{table.basis.iloc[0].capitalize()} rate"] = table.rate.map(percent)
        shown["Impact ratio"] = np.where(table.omitted, "left out: under 2%", table.impact_ratio.map(decimal))
        yield Listing("hiring", shown, table, caption)


def _explanations(audit: Audited, rows: pd.DataFrame) -> Iterator[str]:
    settings, account = audit.settings, audit.outline.account
    for basis in rows.basis.unique():
        if basis == "selection" and audit.outline.positive is None:
            yield (
                f"The tool assigns the classes {listing(audit.outline.classes, 30)}, and each has its tables. "
                "A selection rate is the share of a category that was assigned the class. For a class that is "
                "unfavourable, the category with the highest rate is the worst off."
            )
        else:
            yield _RATES[basis]
    yield "An impact ratio is a category's rate over the highest in its table. With nobody to count, it is undefined."
    yield "People in an unknown category were assessed, and are in no rate or ratio. Each table counts them."
    if others := {why: count for why, count in account["excluded"].items() if why != "unknown group"}:
        counts = listing((f"{count:,} ({why})" for why, count in others.items()), 20, quote=False)
        yield f"Of the {account['read']:,} records, these could not be used: {counts}."
    yield from map(str, audit.current["hiring"].notices)
    if settings.merge:
        yield f"The auditor merged some categories of {listing(settings.merge)}."
    if lacking := [kind for kind, names in _columns(settings, audit.outline.groups).items() if not names]:
        yield f"The rule asks for sex, race or ethnicity, and both. No column here is named as {joined(lacking)}."


def hiring_summary(audit: Audited, cover: Cover) -> list[Block]:
    published = partial(_published, audit.settings, audit.outline.groups)
    rows = published(audit.hiring)
    check_facts(audit.settings, cover, rows.omitted.any())
    start = distribution_date(cover)
    planned = " (planned)" if start.isoformat() > cover.dated.isoformat() else ""
    facts = {
        "Tool": cover.tool.strip() or audit.subject_in_brief,
        "Date of the bias audit": cover.dated.isoformat(),
        "Distribution date of the tool": start.isoformat() + planned,
        **({"Auditor": cover.auditor} if cover.auditor else {}),
    }
    for attribute, table in rows.groupby("attribute", sort=False):
        facts[f"People in an unknown category of {attribute}"] = f"{table.unknown.iloc[0]:,}"
    blocks: list[Block] = [
        Text("note", "In the form of New York City's Local Law 144 of 2021 and its rule, 6 RCNY 5-300 to 5-303."),
        Listing("facts", pd.DataFrame(list(facts.items()), dtype=object)),
        Text("section", "Source and explanation of the data"),
        Text("paragraph", cover.data_source.strip()),
        Bullets(list(_explanations(audit, rows))),
    ]
    if len(omitted := rows[rows.omitted].drop_duplicates(["attribute", "group"])):
        kept = "Each is under 2% of the data. The tables give their numbers and rates, and no impact ratio."
        blocks += [
            Text("section", "Categories left out of the impact ratios"),
            Text("paragraph", f"{'; '.join(omitted.group)}. {kept}"),
        ]
        blocks.append(Text("paragraph", f"The auditor's justification: {cover.omission_reason.strip()}"))
    blocks += [Text("part", "All applicants"), *_tables(audit, rows)]
    within = published(audit.segment_hiring) if "segment_hiring" in audit.tables else None
    for segment in () if within is None else within.segment.unique():
        blocks += [
            Text("part", audit.words.place(audit.settings.segment, segment)),
            *_tables(audit, select(within, segment=segment)),
        ]
    return blocks

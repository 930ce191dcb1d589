"""The parts of the PDF that are always there: the one-page summary, and the record that makes it checkable."""

import pandas as pd

from ..auditing import Audit
from ..errors import counted, listing
from ..results.figures import VERDICTS, points, shortened, whole
from ..storage.config import as_command
from . import summary
from .blocks import Blocks, Options, bullets, table, text
from .retraining import chosen_sentence

_MOST_FINDINGS = 12
_NO_GROUPS = summary.Finding("not_applicable", "Differences between groups", "No column is protected.")
_METHODS = [
    "Rates have 95% Wilson intervals. Differences and ratios have hybrid score intervals, with exact limits for a rate "
    "that has fewer than ten rows on one side. A rate with no denominator is undefined, and gaps skip it.",
    "The demographic parity gap is the highest selection rate minus the lowest; equal opportunity is the same for true "
    "positive rates; equalized odds is the larger of that and the gap in false positive rates. The impact ratio is a "
    "group's rate of the favourable outcome over the reference group's or, with none, the highest.",
    "Intervals of gaps and ratios hold together for all pairs of groups, classes and rates of one attribute "
    "(Bonferroni). Each attribute is judged on its own.",
]
_COUNTERFACTUAL_METHODS = [
    "Counterfactual representations follow Lemberger and Saillenfest (2024). The adjusted estimator first removes what "
    "the columns held fixed explain, and keeps each row's own residual.",
    "They are fitted on training rows and reported on held-out rows. Their intervals join the rows' sampling error "
    "with a jackknife over 20 refits, and take the model itself as given.",
]
_LIMITS = [
    "A verdict compares an interval with a tolerance that the auditor chose. It is not a legal conclusion.",
    "The figures describe these rows, taken as independent draws. They carry over only to people like them.",
    "Selection rates can differ because outcomes do, and error rates are only as good as the labels. Where outcomes "
    "differ between groups, no useful classifier meets every criterion at once.",
]


def first_page(audit: Audit, options: Options) -> Blocks:
    settings, outline = audit.settings, audit.outline
    outcome = f"each of {len(outline.classes):,} classes in turn"
    if outline.positive is not None:
        outcome = f"'{shortened(outline.positive)}', which {'harms' if settings.adverse else 'helps'} the person"
    facts = {
        "Audited": f"{shortened(audit.outline.name)}: {shortened(summary.decisions(audit), 200)}",
        "Rows": summary.account(audit),
        "Protected": listing(outline.groups, 5, quote=False),
        "Outcome": outcome + (f", against the true '{shortened(settings.label)}'" if settings.label else ""),
        "Tolerances": f"gaps up to {points(settings.gap_tolerance)} points; impact ratios from "
        f"{settings.ratio_tolerance:g}"
        + (f"; shifts up to {points(settings.shift_tolerance)} points" if "shifts" in audit.tables else ""),
    }
    if not settings.protected:
        facts = {name: facts[name] for name in ("Audited", "Rows")} | {"Protected": "none"}
    if "concepts" in audit.tables:
        facts["Concepts"] = listing(settings.concept, 8, quote=False)
    if "chosen" in audit.tables:
        facts["A fix"] = chosen_sentence(audit)
    findings = summary.leading(audit) or [_NO_GROUPS]
    yield {
        "kind": "summary",
        "headline": summary.headline(audit),
        "facts": list(facts.items()),
        "findings": [
            [one.verdict, VERDICTS[one.verdict], one.about, one.sentence] for one in findings[:_MOST_FINDINGS]
        ],
        "total": len(findings),
        "key": summary.KEY,
        "unassessed": summary.unassessed(audit) or ["Nothing: every check could be computed."],
    }
    if options.notes.strip():
        yield text("section", "Auditor's notes")
        yield text("paragraph", options.notes.strip())


def record(audit: Audit, options: Options) -> Blocks:
    rows, settings = audit.rows, audit.settings
    yield text("section", "Account of rows")
    counts = {"Read": rows["read"], "Used": rows["used"]} | {
        f"Left out: {why}": count for why, count in rows["excluded"].items()
    }
    yield from table(pd.DataFrame({"Rows": list(counts), "Number": map(whole, counts.values())}))
    if audit.notices:
        yield text("subsection", counted(len(audit.notices), "notice"))
        yield bullets(audit.notices)

    yield text("section", "Methods and limits")
    moved = _COUNTERFACTUAL_METHODS if audit.tables.keys() & {"shifts", "concepts"} else []
    yield bullets([*_METHODS, *moved, *_LIMITS] if settings.protected else [*moved, _LIMITS[1]])

    yield text("section", "To reproduce this audit")
    facts = {
        "Data": audit.outline.name,
        "SHA-256": audit.outline.sha256,
        "Seed": settings.seed,
        "Versions": ", ".join(f"{name} {number}" for name, number in audit.outline.versions.items()),
    }
    if "model" in audit.tables and (model := audit.model.iloc[0]).revision:
        facts["Encoder revision"] = f"{model.revision}, {model.pooling} pooling"
    always = ["ratio_tolerance", "gap_tolerance", *(["shift_tolerance", "erasure"] if settings.has_input else [])]
    shown = settings.chosen() | {name: getattr(settings, name) for name in always}
    if settings.has_input:
        shown["direction"] = "anticausal" if settings.anticausal else "causal"
    facts |= {
        name: ", ".join(map(str, value)) if isinstance(value, tuple) else value
        for name, value in shown.items()
        if name != "seed"
    }
    yield from table(pd.DataFrame(facts.items()), "Settings that are not listed have their defaults.", header=False)
    yield text("code", as_command(audit.outline.name, settings))
    if not audit.outline.from_file:
        yield text(
            "note",
            f"The table was a DataFrame, and the digest is of its cells. Save it as {audit.outline.name} to run this.",
        )
    yield {"kind": "signature", "auditor": options.auditor}

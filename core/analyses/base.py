"""What an analysis declares, and what it may read of an audit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from ..data.attributes import references
from ..data.rows import Rows
from ..data.table import Table
from ..data.values import Categories
from ..disparity.metrics import RATES
from ..disparity.voice import Voice, ranking_name
from ..errors import InputError, counted
from ..models.evidence import Evidence
from ..models.language.asking import model_name
from ..progress import Progress
from ..results.blocks import Block, Blocks, Step, Text
from ..results.charts import Chart, Mark, marks
from ..results.findings import GRAVEST_FIRST, Finding, possible_leads, ranked
from ..results.judgement import Judgement
from ..results.outline import Outline
from ..results.result import Result, appended, select
from ..results.words import Words

NO_ROWS = "This audit was saved without its rows. Audit the table again for anything that needs them."
NOT_RUN = "This audit was kept before it had finished, so some analyses were not run. Audit the table again for them."
MIN_TEXTS = 30  # The fewest distinct edited texts that can show a shift to be clear.
_IN_GAPS = ("selection_rate", "impact_ratio", "tpr", "fpr")
_SHARED = ("comparisons", "gap_changes", "refusals")


class Need(NamedTuple):
    met: Callable[["Audited"], object]
    sentence: str


class Section(NamedTuple):
    """A part of the report, there when a table's name ends in `table`. `blocks` is told whether to include rows.

    What it marks as `Detail` goes to the appendix, whatever its `part`.
    """

    title: str
    table: str | tuple[str, ...]
    blocks: Callable[["Audited", bool], Blocks]
    part: Literal["evidence", "tried", "appendix"] = "evidence"


class Choice(NamedTuple):
    """What a tab asks. A threshold's `options` are its ends and its step. The `default` of a "maybe" words its None."""

    kind: Literal["single", "several", "maybe", "threshold"]
    key: str
    label: str
    options: Sequence[Any]
    default: Any = None


class Tab(NamedTuple):
    """A tab of the Findings page, there `when` the audit has that table or passes that test. Low `order` comes first.

    `blocks` takes the audit, the page's choices that are named in `by`, and the answer to any `choice`, which is made
    for an attribute. `key` sets its widgets apart.
    """

    title: str
    order: int
    when: str | Callable[["Audited"], object]
    blocks: Callable[..., Blocks]
    key: str = ""
    by: tuple[Literal["attribute", "class"], ...] = ("attribute",)
    choice: Callable[["Audited", str], Choice] | None = None


Place = Literal[
    "scope",
    "opening",
    "headline",
    "but",
    "yet",
    "answer",
    "caveat",
    "unassessed",
    "fix",
    "fact",
    "method",
    "limit",
    "record",
]


class Remark(NamedTuple):
    """A line for a part of the report that all analyses share. Facts of one `name` are joined.

    A "but" is a caveat that also follows a calm headline, and a "yet" follows any.
    An "answer" replies on page one to a question that the user put, which its `name` labels, and an "opening" does so
    above the headline. A "scope" is a phrase on whom the audit covers. A "fix" says more of a model that is proposed.
    """

    place: Place
    text: str
    name: str = ""


class AboutRows(NamedTuple):
    """Marks a table with a point for each row. It is shared as a density along its `axes`, for each of its `charts`."""

    charts: tuple[str, ...]
    axes: tuple[str, str]


Disclosure = AboutRows | Callable[["Audited", pd.DataFrame], pd.DataFrame]
"""How a table may be shared: as a density, or as a function leaves it."""


@dataclass(frozen=True)
class Analysis:
    """An entry in the registry of analyses.

    `run` is given the evidence, the settings and a progress callback, once those that it comes `after` have run.

    Its result carries the settings named in `options`. One that is `optional` runs only when the setting of its name is
    on, and one that is `adjustable` may run again with other options. One with a `gate` proposes another model, and its
    findings are kept apart from those of what was audited. `brief` is what a terminal shows beside the summary, and
    `picture` draws one of its findings there. `classes` ranks an attribute's classes for its `tabs`. `called` is its
    name in a sentence, if no section gives one, and `command` the verb and settings that repeat it under its `gate`.

    Before any analysis runs, its `columns` are read and `check` may raise `InputError`. `asks` gives the inputs that it
    wants of a scorer, and `warnings` come before the first call. Any `objections` fail every gate.

    A table is taken to be about groups, and is shared less its amounts of a few people, unless `disclosure` marks it.
    `shareable_finding` then takes the same out of a finding.
    """

    run: Callable[[Evidence, Any, Progress], Result]
    needs: tuple[Need, ...] = ()
    after: Callable[[Any], Iterable[str]] = lambda _: ()
    options: tuple[str, ...] = ()
    optional: bool = False
    adjustable: bool = False
    apart: Mapping[str, Any] = field(default_factory=dict)
    """Overrides of other analyses' settings, applied when this one is included, so that they cannot conflict."""
    prepare: Callable[[Table, Rows, Any], Rows] = lambda table, rows, settings: rows
    columns: Callable[[Any], Iterable[str]] = lambda _: ()
    check: Callable[[Evidence, Progress], None] = lambda *_: None
    warnings: Callable[[Evidence, Progress], list[str]] = lambda *_: []
    asks: Callable[[Evidence, Progress], list[pd.DataFrame]] = lambda *_: []
    findings: Callable[["Audited", Result], Iterable[Finding]] = lambda audit, result: ()
    gate: Callable[[Result, str], list[str]] | None = None
    objections: Callable[["Audited"], Iterable[str]] = lambda _: ()
    command: Callable[[dict[str, Any]], tuple[str, dict[str, Any]]] = lambda given: ("audit", given)
    called: str = ""
    sections: Mapping[str, Section] = field(default_factory=dict)
    tabs: tuple[Tab, ...] = ()
    classes: Callable[["Audited", str], list[str]] = lambda *_: []
    remarks: Callable[["Audited"], Iterable[Remark]] = lambda _: ()
    steps: Callable[["Audited"], Iterable[Step]] = lambda _: ()
    picture: Callable[["Audited", Finding], Chart | None] = lambda audit, finding: None
    brief: Callable[["Audited"], Iterable[Block]] = lambda _: ()
    disclosure: Mapping[str, Disclosure] = field(default_factory=dict)
    shareable_finding: Callable[["Audited", Finding], Finding] = lambda audit, finding: finding


GROUPS = Need(lambda audit: audit.settings.protected, "This needs a protected column.")
LABEL = Need(lambda audit: audit.settings.label, "This needs a column of true labels.")
DECISIONS = Need(
    lambda audit: not audit.settings.is_continuous, "This needs decisions: their column, or a score with a threshold."
)
PLAIN_GROUPS = Need(
    lambda audit: not (audit.settings.list or audit.settings.group_probabilities),
    "This needs each row's own group, and no lists.",
)
UNRANKED = Need(lambda audit: not audit.settings.is_ranked, "This needs classes, and not a ranking.")
INPUT = Need(lambda audit: audit.settings.has_input, "This needs the model's input: a text column, or feature columns.")


@dataclass(eq=False, repr=False)
class Audited:
    """The rows' outline and the results so far, the latest last. Each table is in `tables`, and an attribute too."""

    analyses: ClassVar[Mapping[str, Analysis]]
    settings: Any
    outline: Outline
    evidence: Evidence | None
    results: tuple[Result, ...] = ()
    judged: str | None = None
    """The analysis whose own gate is this audit's, as after `evenhand retrain`."""
    judgement: Judgement | None = None
    """What a saved audit concluded. It is None for an audit that was run here, and not reopened."""
    is_shareable: bool = False
    """Whether its results have passed `sharing.filter`, and so hold nothing of single rows."""

    report: dict[str, Any] = field(default_factory=dict)
    """What the auditor wrote and chose, as the keywords of `Audit.to_pdf`."""

    _stacked: tuple[tuple[Result, ...], dict[str, pd.DataFrame]] | None = field(default=None, init=False)

    @property
    def current(self) -> dict[str, Result]:
        """Each analysis's latest result."""
        latest = {result.analysis: result for result in self.results}
        return {name: latest[name] for name in self.analyses if name in latest}

    def has_run(self, analysis: str) -> bool:
        return analysis in self.current

    def settings_of(self, analysis: str) -> Any:
        """The settings as they were for this analysis's latest result."""
        return replace(self.settings, **self.current.get(analysis, Result()).options)

    def lacks(self, analysis: str) -> str | None:
        """Why an analysis cannot run on this table, in a sentence; None if it can."""
        spec, result = self.analyses[analysis], self.current.get(analysis)
        reasons = [need.sentence for need in spec.needs if not need.met(self)]
        reasons += filter(None, map(self.lacks, spec.after(self.settings)))
        unrun = None if self.has_rows else NO_ROWS
        return next(iter(reasons), result.lacking if result else unrun)

    @property
    def not_run(self) -> list[str]:
        """The analyses that the table allowed, and that had yet to run when this audit was kept."""
        return [name for name, result in self.current.items() if result.lacking == NOT_RUN == self.lacks(name)]

    @property
    def has_rows(self) -> bool:
        """False for an audit that was saved without them: it has every table, and can compute nothing more."""
        return self.evidence is not None

    @property
    def source(self) -> Evidence:
        """The evidence. Raises `InputError` if the audit was saved without its rows."""
        if self.evidence is None:
            raise InputError(NO_ROWS)
        return self.evidence

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By name. The parts of a table to which several analyses add, such as `comparisons`, are stacked."""
        if self._stacked is None or self._stacked[0] is not self.results:
            results, parts = self.results, defaultdict[str, list[pd.DataFrame]](list)
            for result in self.current.values():
                for name, table in result.tables.items():
                    parts[name] += [table] if len(table.columns) else []
            tables = {name: appended(part) if name in _SHARED else part[-1] for name, part in parts.items() if part}
            self._stacked = results, tables
        return dict(self._stacked[1])

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name not in self.tables:
            raise AttributeError(f"This audit has no attribute or table '{name}'.")
        return self.tables[name]

    @property
    def notices(self) -> list[str]:
        """Plain strings, which any serialiser takes. `Notice.of` gives each its setting back."""
        texts = chain(self.judged_again, self.outline.notices, *(result.notices for result in self.current.values()))
        return list(dict.fromkeys(map(str, texts)))

    @property
    def judged_again(self) -> list[str]:
        """A sentence for every output, where the findings are not those of the audit's own date."""
        if not (self.judgement and self.judgement.again):
            return []
        return [
            f"This audit was made on {self.outline.made}. Its findings were judged again on {self.judgement.date}, "
            f"from its stored tables and by the rules of Evenhand {self.judgement.version}, and may differ from those "
            "that it first gave."
        ]

    @property
    def verdicts(self) -> list[Finding]:
        """The findings about what was audited: flagged ones first, and the firmest harm first among them.

        The one that the auditor chose to lead comes before the others that are as grave.
        """
        findings = self._ranked_findings()
        if chosen := self.report.get("lead"):
            first = [finding for finding in possible_leads(findings) if finding.id == chosen]
            return first + [finding for finding in findings if finding not in first]
        return findings

    def _ranked_findings(self) -> list[Finding]:
        results = (result for name, result in self.current.items() if not self.analyses[name].gate)
        return ranked(finding for result in results for finding in result.findings)

    def with_ranks(self) -> Self:
        """A copy whose findings store their `rank`, so that rounding or withholding figures cannot reorder them."""
        pinned = copy(self)
        ranks = {finding: rank for rank, finding in enumerate(pinned._ranked_findings())}
        pinned.results = tuple(
            replace(result, findings=tuple(replace(finding, rank=ranks.get(finding)) for finding in result.findings))
            for result in pinned.results
        )
        return pinned

    @property
    def words(self) -> Words:
        return Words(self.settings, self.outline)

    @property
    def voice(self) -> Voice:
        return Voice(self.words, self.subject, "" if self.settings.has_decisions else f"With {self.actor}, ")

    @property
    def references(self) -> dict[str, str]:
        """The reference groups that the user chose, by attribute."""
        named = {name: Categories(np.empty(0, int), tuple(groups)) for name, groups in self.outline.groups.items()}
        return {name: named[name].names[position] for name, position in references(named, self.settings).items()}

    @cached_property
    def actor(self) -> str:
        """The model that is run here, as a sentence names it."""
        names = {"own": "the model", "stand-in": "a stand-in for the model", "trained": "a model trained here"}
        return names[self.model.kind.iloc[0]]

    @property
    def respondent(self) -> tuple[str, str]:
        """The model that answers real edits, as a sentence names it and in full."""
        if self.settings.has_scorer:
            return "the model", self.tables["scorer"].description.iloc[0]
        return self.actor, self.model.description.iloc[0]

    @property
    def subject_in_brief(self) -> str:
        """As `subject`, for a client: a model is not named by its file or its address."""
        settings = self.settings
        if settings.is_ranked_by_prompt or (settings.is_prompted and not settings.records_decisions):
            return f"a language model's {'rankings' if settings.is_ranked else 'answers'}"
        if settings.records_decisions:
            return self.subject.replace("the score 'score'", "a score")
        is_trained_here = not settings.has_scorer and self.model.kind.iloc[0] != "own"
        return (
            "the decisions of a model trained for this audit"
            if is_trained_here
            else f"a {'text ' if settings.text else ''}model's decisions"
        )

    @property
    def subject(self) -> str:
        """Whose decisions are audited."""
        if self.settings.selected:
            return f"the decisions counted in '{self.settings.selected}', out of '{self.settings.total}'"
        if self.settings.prediction:
            return f"the decisions in '{self.settings.prediction}'"
        if self.settings.is_ranked_by_prompt:
            return f"the rankings of {model_name(self.settings)}"
        if self.settings.is_ranked:
            return ranking_name(self.settings)
        if stages := self.settings.stages:
            return f"the stages from '{stages[0]}' to '{stages[-1]}'"
        if self.settings.is_continuous:
            return (
                f"the {'amount' if self.settings.amount else 'score'} '{self.settings.amount or self.settings.score}'"
            )
        if self.settings.score:
            return f"the score '{self.settings.score}', positive {self.settings.positive_side}"
        if self.settings.has_scorer:
            return f"the decisions of {self.respondent[1] if 'scorer' in self.tables else 'your model'}"
        model = self.model.iloc[0]
        if (audited := model.get("audited", model.reported)) < self.outline.used:
            return f"the decisions of {model.description}, on {counted(audited, 'held-out row')}"
        return f"the {'' if model.kind == 'own' else 'held-out '}decisions of {model.description}"


def after_decisions(settings: Any) -> list[str]:
    """The analysis that makes the decisions, if the table does not have them."""
    return ["scorer"] if settings.has_scorer else [] if settings.has_decisions else ["model"]


def group_marks(audit: Audited, attribute: str) -> dict[str, Mark]:
    return marks(list(audit.outline.groups[attribute]))


def largest_groups(audit: Audited, attribute: str, most: int = 8) -> list[str]:
    sizes = audit.outline.groups[attribute]
    largest = sorted(sizes, key=lambda group: -sizes[group])[:most]
    return [group for group in sizes if group in largest]


def omitted_groups(tables: Mapping[str, pd.DataFrame]) -> list[tuple[str, str]]:
    """The attribute and name of each group that the user asked to leave out of the comparisons."""
    if "amount_omitted" in tables:
        rows = tables["amount_omitted"]
    elif "omitted" in tables.get("groups", ()):
        rows = select(tables["groups"], omitted=True)
    else:
        return []
    return list(dict.fromkeys(zip(rows.attribute, rows.group, strict=True)))


def by_attribute(table: str, compose: Callable[[Audited, str], Blocks]) -> Callable[[Audited, bool], Blocks]:
    """A section that has the same blocks for each attribute in a table."""

    def section(audit: Audited, include_rows: bool) -> Blocks:
        for attribute in audit.tables[table].attribute.unique():
            if blocks := list(compose(audit, attribute)):
                yield from (Text("subsection", f"By {attribute}"), *blocks)

    return section


def best_shifts(audit: Audited, shifts: pd.DataFrame) -> pd.DataFrame:
    """Each move's anchored shift or else its adjusted one, of the positive class if there is one."""
    positive, omitted = audit.outline.positive, set(omitted_groups(audit.tables))
    moves = zip(shifts.attribute, shifts.source, shifts.target, strict=True)
    kept = [not omitted & {(attribute, source), (attribute, target)} for attribute, source, target in moves]
    shifts = shifts[
        (shifts.estimator != "paper")
        & (positive is None or shifts["class"] == positive)
        & pd.Series(kept, shifts.index, bool)
    ]
    return shifts.drop_duplicates(["attribute", "source", "target", "class"], keep="last")


def criteria(audit: Audited) -> pd.DataFrame:
    """The rows of `gaps`, and the findings that those do not cover; flagged ones first, and the largest among them."""
    gaps = audit.gaps.to_dict("records") if "gaps" in audit.tables else []
    rows = [row | {"size": abs(row["highest_rate"] - row["lowest_rate"]), "model": audit.subject} for row in gaps]
    others: dict[object, Finding] = {}
    for finding in (finding for finding in audit.verdicts if finding.within or finding.metric not in _IN_GAPS):
        # A rate has one row: its most severe pair.
        is_of_a_rate = finding.row.get("measure") in RATES and not finding.within
        key = (finding.attribute, finding.row["class"], finding.metric) if is_of_a_rate else finding
        others.setdefault(key, finding)
    rows += [{**finding.row, **finding.record()} for finding in others.values()]
    rows.sort(key=lambda row: (GRAVEST_FIRST.index(row["verdict"]), -row["size"] if row["size"] > 0 else 0))
    return pd.DataFrame(rows, columns=None if rows else "attribute class metric value low high verdict size".split())  # noqa: SIM905

"""An audit: one table, one set of settings, and the results of the analyses that they allow."""

import pickle
import threading
from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .analyses import registered
from .analyses.base import NOT_RUN, Analysis, Audited, criteria
from .analyses.counterfactuals.fitted import Counterfactuals, counterfactuals
from .analyses.edits.options import KINDS
from .analyses.groups.disparities import at_threshold
from .analyses.mitigation.analysis import export_contents, model_files, picked
from .analyses.preflight import Check, check_and_score, no_check
from .analyses.prompt_fixes import frontier
from .analyses.prompt_fixes.analysis import fix_files
from .analyses.prompts.lists import with_ranks
from .analyses.sharing.filter import findings_of, shareable
from .data.count_tables import without_subtotals
from .data.destinations import InputFiles
from .data.exclusions import without_excluded
from .data.options import Given
from .data.output import FORMAT, csv_bytes, json_text, write_files, written
from .data.role_columns import resolved
from .data.rows import Rows
from .data.table import Table
from .errors import InputError, Notice, listing
from .models.evidence import Evidence
from .models.language.asking import with_prompt_columns, with_saved_prompts
from .models.worksheet import with_worksheet
from .progress import Progress, silent
from .report.gate import Gate
from .report.junit import audit_junit
from .report.markdown import audit_markdown
from .report.summary import brief, headline, opening
from .report.writing import keeping_answers, writes_file
from .results.findings import failing, unmeasured
from .results.judgement import Judgement
from .results.outline import Outline
from .results.result import Files, Result
from .results.tables import Tables
from .settings import Settings
from .storage import pickling, saving
from .storage.migrations import TAKEN_TO_HELP
from .storage.stored_comparisons import is_partial, with_comparisons

if TYPE_CHECKING:
    from .report.pdf import Cover

_PARTLY_STORED = "Not everything that today's rules judge was stored with this audit. Audit the table again for that."


class Audit(Audited, Tables):
    """The result of `evenhand.audit`, `retrain`, `correct` or `load`.

    It can be pickled and deep-copied. A pickle holds the rows, so share the file that `save` writes instead.

    Attributes
    ----------
    headline : str
        The first sentence of the report.
    verdicts : list of Finding
        The findings, in the reader's order. They are the JSON's `findings`, and what the gate judges.
    findings : DataFrame
        A summary table, and not the list above: a row for each criterion, over all groups at once.
    tables : dict of DataFrame
        Every table by its name in the JSON. Each is an attribute too, as in `audit.groups`.
    notices : list of str
        What to know about the input and the results.
    report : dict
        The defaults of `to_pdf`'s keywords. They are saved with the audit.
    """

    analyses = registered()
    input_files = InputFiles()

    def __init__(self, table: Table, settings: Settings, progress: Progress = silent, check: Check = no_check) -> None:
        """A scorer is called now, since its decisions are part of the rows. `check` may refuse those before that."""
        if any(
            isinstance(edit, Given) and edit.content is None and edit.lower() not in KINDS
            for edit in settings.edit
            if settings.text
        ):
            raise InputError("A saved audit does not hold your file of terms. Audit the table again, and give it.")
        table = without_subtotals(table, settings)
        settings = resolved(with_prompt_columns(settings, table), table)
        table = without_excluded(table, settings)
        table, settings, client = (
            with_ranks(table, settings, progress) if settings.asks_for_ranks else (table, settings, None)
        )
        evidence = self._evidence(table, with_worksheet(settings))
        evidence.client = client
        check_and_score(evidence, self.analyses.values(), check, progress)
        self._start(evidence.settings, Outline.of(table, evidence.rows, evidence.settings), evidence)

    @classmethod
    def reopened(cls, saved: saving.Saved) -> "Audit":
        if not {result.analysis for result in saved.results} <= cls.analyses.keys():
            raise InputError("This audit has analyses that this Evenhand does not know. Upgrade Evenhand.")
        self = cls.__new__(cls)
        with saving.undamaged("This file"):
            settings, kept = Settings.typed(**saved.settings).withheld(), saved.kept
            if "worksheet" in kept:
                settings = replace(settings, edited=Given(settings.edited, kept["worksheet"]))
            if saved.table and "prompts" in kept:
                settings = with_saved_prompts(settings, kept["prompts"].text, saved.table)
            evidence = cls._evidence(saved.table, settings, saved.outline.weighted_model, kept) if saved.table else None
            self._start(settings, saved.outline, evidence)
            self.judged, self.report = saved.judged, dict(saved.report)
            self.judgement, self.is_shareable = saved.judgement, saved.is_shareable
            for result in saved.results:
                as_run = Settings.typed(**{**saved.settings, **result.options})
                self.results += (replace(result, options=self._options(result.analysis, as_run)),)
            # An analysis that did not exist when the audit was saved has no part in it.
            self.results += tuple(Result(analysis=name) for name in self._requested() if not self.has_run(name))
            if not saved.judgement:
                return self.rejudged()
            brief(self)  # Findings that are damaged are refused now, and not on some page.
            return self

    def rejudged(self) -> "Audit":
        """A copy whose findings are those that today's rules give for the stored tables. Every output says so."""
        again = copy(self)
        again.report, again.judgement = dict(self.report), Judgement(version("evenhand"), str(date.today()), True)
        results = []
        for stored in self.results:
            settings = replace(self.settings, **stored.options)
            result = again._with_findings(
                with_comparisons(stored, settings, self.outline, self.references), stored.analysis, settings
            )
            if is_partial(stored, self.outline):
                lost = unmeasured("", None, self.subject, _PARTLY_STORED)
                result = replace(result, findings=(*result.findings, lost))
            if settings.favourable and "groups" in stored.tables and "comparisons" not in stored.tables:
                result = replace(result, notices=(*result.notices, Notice(TAKEN_TO_HELP, "adverse")))
            results.append(result)
        again.results = tuple(results)
        if self.is_shareable:
            again.results = tuple(replace(result, findings=findings_of(again, result)) for result in results)
        return again

    @classmethod
    def _evidence(
        cls,
        table: Table,
        settings: Settings,
        weighted_model: bool = True,
        kept: Mapping[str, pd.DataFrame] | None = None,
    ) -> Evidence:
        return Evidence(table, settings, [analysis.prepare for analysis in cls.analyses.values()], weighted_model, kept)

    def _start(self, settings: Settings, outline: Outline, evidence: Evidence | None) -> None:
        super().__init__(settings, outline, evidence)
        self._locks = self._new_locks()

    def _new_locks(self) -> dict[str, Any]:
        return {name: threading.RLock() for name in (*self.analyses, "state")}

    def run(self, analysis: str, progress: Progress = silent) -> Result:
        """The result of one analysis; it is empty if the table does not allow it."""
        spec = self._run_prerequisites(analysis, progress)
        with self._locks[analysis]:
            if not self.has_run(analysis):
                settings = self.settings
                result = Result() if self.lacks(analysis) else spec.run(self.source, settings, progress)
                with self._locks["state"]:
                    self._keep(self._with_findings(result, analysis, settings))
            return self.current[analysis]

    def complete(self, progress: Progress = silent) -> "Audit":
        """Run every analysis that the table and the settings call for."""
        for name in self._requested():
            self.run(name, progress)
        if self.evidence and self.evidence.client:
            self.evidence.client.finish()
        return self

    @property
    def is_complete(self) -> bool:
        """A setting such as `correct` may also ask for an optional analysis that this table does not allow."""
        return all(
            self.has_run(name) or (self.analyses[name].optional and self.lacks(name)) for name in self._requested()
        )

    def include(self, analysis: str, progress: Progress = silent, **options: Any) -> Result:
        """Run an optional analysis (`hiring`, `umap`, `retrain` or `stress`), with any of the retraining settings.

        Its result joins `results`, and its tables are the ones shown. If it fails or is cancelled, nothing changes.
        """
        if analysis not in (
            optional := [name for name, spec in self.analyses.items() if spec.optional and name != "correct"]
        ):
            raise InputError(f"There is no optional analysis '{analysis}'. Choose one of {listing(optional)}.")
        spec = self._run_prerequisites(analysis, progress)
        if others := options.keys() - set(spec.options if spec.adjustable else ()):
            raise InputError(f"'{analysis}' cannot change {listing(others)} within an audit. Start another with that.")
        if lacking := self.lacks(analysis):
            raise InputError(lacking)
        with self._locks[analysis]:
            settings = self.settings.changed(**{**options, **spec.apart, analysis: True})
            result = spec.run(self.source, settings, progress)
            result = replace(result, notices=(*settings.readings(options), *result.notices))
            result = self._with_findings(result, analysis, settings)
            changes = {name: vars(settings)[name] for name in options} | {analysis: True}
            with self._locks["state"]:
                # Options that another analysis rules out stay with their result alone.
                clash = next(replace(self.settings, **changes).faults(), None)
                self.settings = replace(self.settings, **{analysis: True} if clash else changes)
                return self._keep(result)

    def _run_prerequisites(self, analysis: str, progress: Progress) -> Analysis:
        for earlier in () if self.lacks(analysis) else self.analyses[analysis].after(self.settings):
            self.run(earlier, progress)
        return self.analyses[analysis]

    def _keep(self, result: Result) -> Result:
        """Store a result. It replaces only an earlier one of the same analysis and options."""
        others = [old for old in self.results if (old.analysis, old.options) != (result.analysis, result.options)]
        self.results = (*others, result)  # Other threads may be reading the old tuple.
        return result

    def _with_findings(self, result: Result, analysis: str, settings: Settings) -> Result:
        """The result with the name of its analysis, its options and its findings filled in."""
        spec, options = self.analyses[analysis], self._options(analysis, settings)
        result = replace(result, analysis=analysis, options=options, notices=tuple(map(Notice.of, result.notices)))
        return replace(result, findings=tuple(spec.findings(self, result) if result.tables else ()))

    def _options(self, analysis: str, settings: Settings) -> dict[str, Any]:
        names = self.analyses[analysis].options
        return {name: value for name, value in settings.as_dict().items() if name in names} if names else {}

    def _requested(self) -> list[str]:
        return [name for name, spec in self.analyses.items() if not spec.optional or getattr(self.settings, name)]

    @property
    def table(self) -> Table:
        return self.source.given

    @property
    def data(self) -> Rows:
        return self.source.rows

    @property
    def rows(self) -> dict[str, Any]:
        """The account of rows: `read` is `used` plus all that are `excluded`."""
        return self.outline.account

    @property
    def headline(self) -> str:
        return headline(self)

    @property
    def findings(self) -> pd.DataFrame:
        """A summary table: a row for each criterion, over all groups at once.

        The findings themselves, as the JSON's `findings` and the report have them, are the list `verdicts`.
        """
        return criteria(self)

    def objections(self, fail_on: str | None = None) -> list[str]:
        """Why a gate fails. It judges what was audited or, after `correct` or `retrain`, the chosen model."""
        fail_on = fail_on or self.settings.fail_on or "flagged"
        judged = self.complete().judged
        if self.not_run:
            return ["the audit did not finish"]
        others = [reason for analysis in self.analyses.values() for reason in analysis.objections(self)]
        if judged and (gate := self.analyses[judged].gate):
            return gate(self.current[judged], fail_on) + others
        return [f"{count} {verdict}" for verdict, count in failing(self.verdicts, fail_on).items()] + others

    def passes(self, fail_on: str | None = None) -> bool:
        """Whether nothing that the gate judges is `flagged` or, if asked for, `inconclusive` or not measured."""
        return not self.objections(fail_on)

    @property
    def counterfactuals(self) -> Counterfactuals:
        """The fitted counterfactuals, for the rows behind the figures."""
        self.run("shifts")
        if lacking := self.lacks("shifts"):
            raise InputError(lacking)
        return self.source.fitted(counterfactuals)

    @writes_file
    def worksheet(self, path: str | PathLike[str] | None = None, rows: int = 50) -> pd.DataFrame:
        """Random rows of each group, to edit by hand and give back as `edited`. It is written to `path`, if given."""
        sheet = self.counterfactuals.worksheet(rows)
        written(path, csv_bytes(sheet))
        return sheet

    def at_threshold(self, threshold: float) -> dict[str, pd.DataFrame]:
        """The group tables as they would be at another threshold. The audit itself does not change."""
        return at_threshold(self.data, threshold, self.settings)

    def seconds_to_tune(self, progress: Progress = silent, **options: Any) -> float:
        """About how long retraining with `fine_tune` would take here, from the time of a few real steps."""
        from .analyses.mitigation.sweep import seconds_to_tune

        settings = self.settings.changed(**options | {"fine_tune": True, "correct": False})
        return seconds_to_tune(self.source, settings, progress)

    @property
    def fixing(self) -> str | None:
        """The analysis that looks for a fix, if any does."""
        return "correct" if self.settings.fixes_prompt else "retrain" if self.settings.retrain else None

    @property
    def has_export(self) -> bool:
        """Whether the chosen fix can be exported."""
        chosen = (
            self.prompt_fixes[self.prompt_fixes.chosen] if "prompt_fixes" in self.tables else self.tables.get("chosen")
        )
        return chosen is not None and bool(chosen.model.isin(self.models).any())

    @property
    def models(self) -> Mapping[int, Files]:
        """The fixes that can be exported, by their number in `sweep` or `prompt_fixes`. Each gives its files."""
        return self.current.get(self.fixing or "retrain", Result()).models

    def pick(self, model: int | None = None, criterion: str | None = None) -> None:
        """Make the model with this number in `sweep` the chosen one, in every sentence, output and export.

        With none, the choice is automatic again. `criterion` is `demographic_parity` or `equalized_odds`.
        """
        with self._locks["state"]:
            if "prompt_fixes" in self.tables:
                result = frontier.picked(self.current["correct"], self.settings, model, criterion)
            else:
                result = picked(self, model, criterion)
            self._keep(self._with_findings(result, result.analysis, self.settings_of(result.analysis)))

    def model_files(self, model: int | None = None) -> dict[str, bytes]:
        return (fix_files if "prompt_fixes" in self.tables else model_files)(self, model)

    def export(self, folder: str | PathLike[str], model: int | None = None) -> None:
        """Write the chosen model, or the one with this number in `sweep`, for `evenhand.predict`."""
        with keeping_answers(self):
            write_files(export_contents(Path(folder), self.model_files(model), self.input_files), make_folders=True)

    def shown(self, include_rows: bool | None = None) -> "Audit":
        """The finished audit as its outputs have it: a copy with nothing of single people, unless `include_rows`."""
        self.complete()
        is_whole = self.report.get("include_rows") if include_rows is None else include_rows
        return self if is_whole else shareable(self)

    @writes_file
    def to_json(self, path: str | PathLike[str] | None = None, *, include_rows: bool | None = None) -> str:
        """The audit as strict JSON; it is also written to `path`, if given. It is as `shown`."""
        shown = self.shown(include_rows)
        judgement = shown._judgement()
        content = {
            "format": FORMAT,
            "settings": shown.settings.without_folders(shown.settings.public()),
            "options": {
                name: shown.settings.without_folders(run.options)
                for name, run in shown.current.items()
                if run.options and run.tables
            },
            "source": {"name": shown.outline.name, "sha256": shown.outline.sha256},
            "judged": {"version": judgement.version, "date": judgement.date, "again": judgement.again},
            "headline": shown.headline,
            "findings": [finding.record() for finding in shown.verdicts],
        }
        text = json_text(content | {"notices": shown.notices, "rows": shown.rows, "tables": shown.tables})
        written(path, text.encode())
        return text

    @writes_file
    def to_pdf(
        self,
        path: str | PathLike[str] | None = None,
        *,
        title: str | None = None,
        auditor: str | None = None,
        notes: str | None = None,
        conclusion: str | None = None,
        recommendations: str | None = None,
        lead: str | None = None,
        comments: Mapping[str, str] | None = None,
        tool: str | None = None,
        dated: date | None = None,
        sections: list[str] | None = None,
        include_rows: bool | None = None,
    ) -> bytes:
        """The report; it is also written to `path`, if given. It is as `shown`.

        The `conclusion` and the `recommendations` go on page one, as does the name of the `tool`. `lead` is the `id` of
        the finding that opens it, and `comments` has a text for any finding's `id`.

        `sections` chooses among the keys of `evenhand.report.pdf.SECTIONS`. The summary and the record always stay.
        """
        cover = {"title": title, "auditor": auditor, "notes": notes, "dated": dated, "tool": tool}
        opinion = {"conclusion": conclusion, "recommendations": recommendations, "lead": lead, "comments": comments}
        return written(path, self._typeset(False, **cover, **opinion, sections=sections, include_rows=include_rows))

    @writes_file
    def to_html(self, path: str | PathLike[str] | None = None, **keywords: Any) -> str:
        """The report as one page that needs no other file. It takes the keywords of `to_pdf`."""
        return written(path, self._typeset(True, **keywords)).decode()

    def _typeset(self, as_html: bool, **keywords: Any) -> bytes:
        from .report.pdf import report_blocks, typeset

        cover, annotated = self._cover(**keywords), copy(self.complete())
        annotated.report = dict(vars(cover))
        return typeset(report_blocks(annotated.shown(), cover), cover, as_html)

    @writes_file
    def to_xlsx(self, path: str | PathLike[str] | None = None, *, include_rows: bool | None = None) -> bytes:
        """The findings and every table, as one workbook. It is as `shown`."""
        from .report.workbook import audit_workbook

        return written(path, audit_workbook(self.shown(include_rows)))

    @writes_file
    def to_markdown(
        self, path: str | PathLike[str] | None = None, *, fail_on: str | None = None, include_rows: bool | None = None
    ) -> str:
        """The summary and any gate's result, short enough for a comment on a pull request. It is as `shown`."""
        shown = self.shown(include_rows)
        gate = Gate.of(shown, Audit.objections, fail_on) if fail_on or shown.settings.fail_on else None
        return written(path, audit_markdown(shown, gate).encode()).decode()

    @writes_file
    def to_junit(
        self, path: str | PathLike[str] | None = None, *, fail_on: str | None = None, include_rows: bool | None = None
    ) -> str:
        """The findings as JUnit XML, which has a failure unless the audit `passes(fail_on)`. It is as `shown`."""
        shown = self.shown(include_rows)
        return written(path, audit_junit(shown, Gate.of(shown, Audit.objections, fail_on)).encode()).decode()

    @writes_file
    def to_hiring_summary(
        self, path: str | PathLike[str] | None = None, *, as_html: bool | None = None, **keywords: Any
    ) -> bytes:
        """The summary that New York City's rule has an employer publish: a PDF, or HTML if the `path` ends so.

        It needs `distribution_date` and `data_source` and, where groups under 2% are left out, `omission_reason`.
        It also takes `tool`, `auditor` and `dated`.
        """
        from .report.hiring import TITLE, hiring_summary, is_page
        from .report.pdf import typeset

        as_html = is_page(path) if as_html is None else as_html
        if "hiring" not in self.tables:
            self.include("hiring")
        cover = self._cover(**{"title": TITLE} | keywords)
        return written(path, typeset(hiring_summary(shareable(self), cover), cover, as_html))

    def _cover(self, **given: Any) -> "Cover":
        from .report.pdf import Cover

        defaults: dict[str, Any] = {"dated": date.fromisoformat(self.outline.made), **self.report}
        return Cover(**defaults | {name: value for name, value in given.items() if value is not None})

    @writes_file
    def save(self, path: str | PathLike[str] | None = None, *, include_rows: bool = False) -> bytes:
        """The whole audit as one file for `evenhand.load`, with its verdicts. It is as `shown`."""
        return written(path, saving.packed(self.as_saved(include_rows).without_folders(Settings)))

    def as_saved(self, include_rows: bool = False) -> saving.Saved:
        settings = self.complete().settings
        table = replace(self.table, frame=self.table.frame[settings.columns]) if include_rows else None
        if table and ("model" in settings.objects or settings.vectors is not None):
            raise InputError("A saved audit cannot hold your vectors or model object. Save it without its rows.")
        kept = self.source.kept | ({"worksheet": settings.edited.content} if settings.edited else {}) if table else {}
        shown = self.shown(include_rows).with_ranks()
        shareable_opening = opening(shareable(shown))
        judgement = replace(self._judgement(), opening=opening(shown), shareable_opening=shareable_opening)
        parts = settings.public(), shown.outline, shown.results, self.judged, shown.report, table, kept
        return saving.Saved(*parts, judgement, shown.is_shareable)

    def _judgement(self) -> Judgement:
        return self.judgement or Judgement(self.outline.versions["evenhand"], self.outline.made)

    def so_far(self) -> "Audit":
        """A copy without rows, that can be saved while this one runs. What has yet to run is in its `not_run`."""
        with self._locks["state"]:
            snapshot = copy(self)
        results, report = snapshot.results, dict(snapshot.report)
        pending = [name for name in snapshot._requested() if not snapshot.has_run(name)]
        results += tuple(Result(lacking=NOT_RUN, analysis=name) for name in pending)
        snapshot._start(snapshot.settings, snapshot.outline, None)  # With locks of its own, it waits for no analysis.
        snapshot.results, snapshot.judged, snapshot.report = results, self.judged, report
        snapshot.judgement, snapshot.is_shareable = self.judgement, self.is_shareable
        return snapshot

    def __copy__(self) -> "Audit":
        same = object.__new__(type(self))
        vars(same).update(vars(self))
        return same

    def __deepcopy__(self, memo: dict[int, Any]) -> "Audit":
        """The evidence, the settings and the fitted models are shared, since an audit only reads them."""
        shared = self.evidence, self.settings, *(result.models for result in self.results)
        memo |= {id(part): part for part in shared} | {id(self._locks): self._new_locks(), id(self): copy(self)}
        other: Audit = memo[id(self)]
        vars(other).update(deepcopy(dict(vars(self)), memo))
        return other

    def __getstate__(self) -> bytes:
        return pickling.pickled(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))
        if self.evidence:
            self.evidence.prepare = [analysis.prepare for analysis in self.analyses.values()]

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self.tables}

    def _repr_html_(self) -> str:
        """A notebook shows the summary of what has been run."""
        from .render.html import document

        return document(brief(self))

    def __repr__(self) -> str:
        return (
            f"<Audit of {self.outline.used:,} rows by {', '.join(self.settings.protected)}: {', '.join(self.tables)}>"
        )

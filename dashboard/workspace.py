"""One visitor's table, choices and audit. Nothing in it is dropped until what replaces it is known to be good."""

import secrets
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import pandas as pd

from evenhand import Audit, InputError, Settings
from evenhand.analyses.comparison.chronology import audit_name, table_name, typical_date
from evenhand.analyses.counterfactuals.fitted import counterfactuals
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.autosave import Keeper
from evenhand.dashboard.jobs import Job
from evenhand.dashboard.previews import Preview, cost_sentences, request_key, table_and_settings
from evenhand.dashboard.restore import recalled
from evenhand.dashboard.roles import Roles, Source, carried, choices_of, prompt_choices
from evenhand.data.options import Given, file_name, is_chat_url
from evenhand.data.reading.files import SheetNeeded, read_bytes
from evenhand.data.table import Table
from evenhand.errors import Question, Questions, is_warning
from evenhand.examples import EXAMPLES
from evenhand.models.external.loading import declared_features
from evenhand.progress import Cancelled, Progress
from evenhand.storage import recent
from evenhand.storage.saving import Saved, is_saved, read_saved

_MAX_EARLIER, _MAX_REMEMBERED = 6, 12
_QUICK_SECONDS = 0.7  # Work that ends this soon, in seconds, shows its result without a progress bar in between.
_AUDIT_PREFIXES = ("view.", "report.", "sweep.")
_VISITOR_PREFIXES = (*_AUDIT_PREFIXES, "study", "fold.", "prompt.")
_SUBJECT = ("prediction", "score", "threshold", "amount", "selected", "scorer", "model")


def _subject(settings: Settings) -> list[object]:
    """What is audited. Two uploads of one name are told apart by their contents."""
    values = [getattr(settings, name) for name in _SUBJECT]
    return [*values, settings.prompts, *(value.content for value in values if isinstance(value, Given))]


def _as_uploaded(audit: Audit) -> tuple[Table, Settings]:
    """The audit's table and settings, without the column that a second prompt's decisions added."""
    table, settings = audit.table, audit.settings
    if not (settings.compares_prompts and (added := file_name(str(settings.prompt[1]))) == settings.challenger):
        return table, settings
    header = tuple(name for name in table.header if name != added)
    return replace(table, frame=table.frame.drop(columns=added), header=header), replace(settings, challenger=None)


class Fallback(NamedTuple):
    """The last finished audit, with its choices and jobs, kept until its replacement has finished."""

    audit: Audit
    choices: dict[str, Any]
    side_jobs: dict[str, Job]


class Pending(NamedTuple):
    """The table and settings of an audit that has no results yet, such as while its scorer is being called.

    With a `warning`, or with the `cost` of a language model's calls, it waits for the user to go ahead.
    """

    table: Table
    values: dict[str, Any]
    warning: str = ""
    cost: str = ""


@dataclass(eq=False)
class Workspace:
    """`choices` holds widgets' values: "view.…", "report.…" and "sweep.…" go with the audit, the rest with a table.

    `reading` opens a file or checks the roles, and `job` runs the audit, so that bad input never stops an audit.
    `earlier` has the audits to compare with, the latest first and without their rows, and `dates` their tables'
    typical dates. `run_at` has the times of the audits that were run here. `carried` has the choices that the open
    table took over from another.
    """

    id: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    upload: tuple[str, bytes] | None = None
    sheets: list[str] = field(default_factory=list)
    table: Table | None = None
    last_read: tuple[tuple[str, bytes], list[str]] | None = None
    read_with: dict[str, Any] = field(default_factory=dict)
    dropped: str = ""
    brought_back: str = ""
    choices: dict[str, Any] = field(default_factory=dict)
    carried: dict[str, Any] = field(default_factory=dict)
    remembered: list[Roles] = field(default_factory=list)
    audit: Audit | None = None
    fallback: Fallback | None = None
    pending: Pending | None = None
    earlier: list[Audit] = field(default_factory=list)
    dates: dict[Source, pd.Timestamp | None] = field(default_factory=dict)
    run_at: WeakKeyDictionary[Audit, datetime] = field(default_factory=WeakKeyDictionary)
    reading: Job | None = None
    job: Job | None = None
    side_jobs: dict[str, Job] = field(default_factory=dict)
    study_jobs: dict[str, Job] = field(default_factory=dict)
    study_files: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    files: dict[str, Given] = field(default_factory=dict)
    previews: dict[str, Preview] = field(default_factory=dict)
    composed: dict[Any, Any] = field(default_factory=dict)
    keeper: Keeper = field(default_factory=Keeper)
    size: int = 0

    @property
    def busy(self) -> bool:
        return any(job and job.running for job in (self.reading, self.job))

    @property
    def cancelled(self) -> Pending | None:
        """The pending audit, if it was stopped before it had any result."""
        return None if self.reading and self.reading.running else self.pending

    @property
    def problem(self) -> str | None:
        return next((job.problem for job in (self.reading, self.job) if job and job.problem), None)

    @property
    def questions(self) -> InputError | None:
        """The last run's refusal, if it has several parts or can be answered by a choice."""
        refusal = next((job.refusal for job in (self.reading, self.job) if job and job.problem), None)
        return refusal if isinstance(refusal, Question | Questions) else None

    @property
    def failure(self) -> str:
        """The `problem`, and that the open audit outlived it."""
        return f"{self.problem} The audit of {audit_name(self.audit)} is kept." if self.audit else f"{self.problem}"

    @property
    def source(self) -> Source | None:
        return Source(self.table.sha256, self.read_with.get("sheet")) if self.table else None

    @property
    def table_name(self) -> str:
        return table_name(self.table.name, self.read_with.get("sheet")) if self.table else ""

    def has_failed(self, side_job: str) -> bool:
        return side_job in self.side_jobs and bool(self.side_jobs[side_job].problem)

    def open(self, name: str, content: bytes, roles: dict[str, Any] | None = None) -> None:
        """Read a file and, with its `roles`, audit it. The table that was open stays unless this one can be read."""
        if is_saved(content):
            self._start_reading("Opening the audit", partial(self._reopen, partial(read_saved, content, name), None))
            return
        self.upload, self.sheets = (name, content), []
        self.choices |= {"sheet": None, "encoding": ""}
        self.weigh()
        self.read(roles)

    def open_recent(self, key: str) -> None:
        self._start_reading("Opening the audit", partial(self._reopen, partial(recent.read, key), key))

    def open_example(self, key: str) -> None:
        self.open(EXAMPLES[key].file, EXAMPLES[key].content(), EXAMPLES[key].roles)

    def read(self, roles: dict[str, Any] | None = None) -> None:
        """Read the upload with the chosen sheet and encoding."""
        assert self.upload is not None
        name, content = upload = self.upload
        reading = {option: self.choices.get(option) or None for option in ("sheet", "encoding")}

        def work(progress: Progress) -> None:
            try:
                table = read_bytes(content, name, reading["sheet"], reading["encoding"])
            except SheetNeeded as error:
                self.sheets = error.sheets
                return
            except InputError as error:
                # Unless naming its encoding may mend it, the file that was read takes its place.
                if self.last_read and self.last_read[0] is not self.upload and "encoding" not in str(error):
                    self.upload, self.sheets = self.last_read
                    self.choices |= self.read_with
                raise
            source = Source(table.sha256, reading["sheet"])
            is_known = source in (self.source, *(seen.source for seen in self.remembered))
            previous = None if roles or is_known else recalled(source)
            if previous and previous.settings.encoding and not reading["encoding"]:
                reading["encoding"] = previous.settings.encoding
                table = read_bytes(content, name, reading["sheet"], reading["encoding"])
            progress("Reading the table", 1)
            self._remember_roles()
            if previous and set(previous.settings.columns) <= set(table.frame):
                chosen, self.dropped, self.brought_back = choices_of(previous.settings), "", previous.sentence
            else:
                chosen, self.dropped = (
                    (choices_of(Settings.of(**roles)), "") if roles else carried(self.remembered, table)
                )
                self.brought_back = ""
            self.choices = self._choices_with(_VISITOR_PREFIXES) | chosen | reading
            self.carried = {} if roles else chosen
            self.table, self.read_with, self.last_read = table, reading, (upload, self.sheets)
            if self.pending and self.pending.table.sha256 != table.sha256:
                self.pending = None
            self.weigh()
            if roles:
                self._audit(table, roles, progress)

        self._start_reading("Reading the table", work)

    def run(self, values: dict[str, Any]) -> None:
        assert self.table is not None
        self._start_reading("Reading the rows", partial(self._audit, self.table, values | self.read_with))

    def attach(self, setting: str, name: str, content: bytes) -> None:
        """Keep a file for the `scorer`, `edit` or `edited` setting, and choose it."""
        self.files[setting] = Given(name, content)
        if setting == "scorer":  # A new file may have an earlier one's name.
            self.choices.pop("inputs_of", None)
        self.choices[setting] = (
            list(dict.fromkeys([*self.choices.get("edit", ()), name])) if setting == "edit" else name
        )
        self.weigh()

    def given(self, setting: str) -> list[Given]:
        return [self.files[setting]] if setting in self.files else []

    def run_templates(self, values: dict[str, Any]) -> None:
        def work(progress: Progress) -> None:
            table, settings = table_and_settings(None, values)
            self._audit(table, dict(vars(settings)), progress)

        self._start_reading("Writing the templates", work)

    def run_again(self, **changes: Any) -> None:
        """Audit the open audit's rows again, with these settings changed."""
        assert self.audit is not None
        self._change_roles(self.audit, changes)
        table, settings = _as_uploaded(self.audit)
        self._start_reading("Reading the rows", partial(self._audit, table, vars(settings) | changes))

    def preview(self, name: str, table: Table | None, values: dict[str, Any]) -> None:
        """Start a language model's "trial", or work out its "cost". With no table, it is on the templates."""
        if job := self.side_jobs.pop(name, None):
            job.cancel()
        preview = self.previews[name] = Preview(name, table, values)
        self._start_side_job(name, preview.make)

    def has_previewed(self, name: str, table: Table | None, values: dict[str, Any]) -> bool:
        return name in self.previews and self.previews[name].is_of(table, values)

    def resume(self) -> None:
        """Go on with the audit that was cancelled. Its scorer's answers so far are on disk."""
        if cancelled := self.cancelled:
            self._start_reading("Resuming", partial(self._audit, cancelled.table, cancelled.values))
        elif self.audit and not self.pending:
            self.reading, self.job = None, Job("Resuming", partial(self._complete, self.audit))

    def give_up(self) -> None:
        """Discard the cancelled audit, and keep the open audit."""
        if self.cancelled:
            self.pending = None

    def go_back(self) -> None:
        """Restore the last audit that finished."""
        if fallback := self.fallback:
            self.choices = self._choices_without(_AUDIT_PREFIXES) | fallback.choices
            self.audit, self.side_jobs, self.fallback = fallback.audit, fallback.side_jobs, None

    def add_hiring(self) -> None:
        assert self.audit is not None
        self.audit.include("hiring")
        self._change_roles(self.audit, {"hiring": True})

    def include(self, analysis: str, options: dict[str, Any] | None = None) -> None:
        """Add an optional analysis to the audit, beside whatever else is running."""
        audit = self.audit
        assert audit is not None

        def work(progress: Progress) -> None:
            audit.include(analysis, progress, **options or {})
            self._keep(audit, _QUICK_SECONDS / 4)
            if analysis == "retrain" and self.audit is audit:  # The models are numbered anew.
                self.choices.pop("view.model", None)
                self.choices.pop("view.gap", None)

        self._start_side_job(analysis, work)

    def estimate(self, analysis: str, options: dict[str, Any]) -> None:
        """Time the fine-tuning that `include` would start."""
        audit = self.audit
        assert audit is not None

        def work(progress: Progress) -> None:
            self.choices["view.estimate"] = options, audit.seconds_to_tune(progress, **options)

        self._start_side_job(analysis, work)

    def open_earlier(self, name: str, content: bytes) -> None:
        self.compare_with(partial(read_saved, content, name))

    def compare_with(self, read: Callable[[], Saved]) -> None:
        """Add the saved audit that `read` gives to `earlier`, and choose it on the Compare page."""

        def work(progress: Progress) -> None:
            self._add_earlier(Audit.reopened(replace(read(), table=None)))
            self.choices["view.earlier"] = 0

        self._start_side_job("earlier", work)

    def keep(self) -> bool:
        """Queue the open audit for autosaving. Returns whether it had changed."""
        return self._keep(self.audit) if self.audit else False

    def erase(self) -> None:
        """Delete the open audit's autosaved copy, then `forget`. If the deletion fails, the audit stays open."""
        if self.audit:
            self.keeper.forget(self.audit)
        self.forget()

    def forget(self) -> None:
        """Drop every table, audit and choice from memory."""
        fallback_jobs = self.fallback.side_jobs.values() if self.fallback else ()
        for job in filter(
            None, (self.reading, self.job, *self.side_jobs.values(), *self.study_jobs.values(), *fallback_jobs)
        ):
            job.cancel()
        vars(self).update(vars(Workspace(self.id)))

    def weigh(self) -> None:
        """Set `size` to the bytes of the files and tables in memory, for the server's memory limit."""
        audits = filter(None, (self.audit, self.fallback and self.fallback.audit))
        tables = {id(table): table for table in (self.table, *(a.table for a in audits if a.has_rows)) if table}
        uploads = (self.upload, self.last_read[0] if self.last_read else None, *self.study_files.values())
        files = {id(upload): upload for upload in uploads if upload}.values()
        attached = sum(len(file.content) for file in self.files.values())
        self.size = (
            attached
            + sum(len(content) for _, content in files)
            + sum(table.frame.memory_usage().sum() for table in tables.values())
        )

    def _keep(self, audit: Audit, seconds: float = 0) -> bool:
        """Queue an audit for autosaving, and wait up to `seconds` so that the next page can show a failure."""
        keeper = self.keeper
        if is_new := audit in (self.audit, self.fallback and self.fallback.audit) and keeper.note(audit):
            keeper.wait(seconds)
        return is_new

    def _choices_with(self, prefixes: tuple[str, ...]) -> dict[str, Any]:
        return {key: value for key, value in self.choices.items() if key.startswith(prefixes)}

    def _choices_without(self, prefixes: tuple[str, ...]) -> dict[str, Any]:
        return {key: value for key, value in self.choices.items() if not key.startswith(prefixes)}

    def _remember_roles(self) -> None:
        if self.table and self.source:
            roles = self._choices_without(_VISITOR_PREFIXES)
            self.remembered = [Roles(self.source, set(self.table.frame), roles), *self.remembered][:_MAX_REMEMBERED]

    def _change_roles(self, audit: Audit, changes: dict[str, Any]) -> None:
        """Write changed settings into the form's choices for this audit's table, and for no other table."""
        typed = {
            name: value for name, value in choices_of(audit.settings.changed(**changes)).items() if name in changes
        }
        if audit.settings.prompt and "threshold" in typed:
            typed["prompt.threshold"] = typed["threshold"]
        if self.source == Source.of(audit):
            self.choices |= typed
        for roles in self.remembered:
            roles.choices.update(typed if roles.source == Source.of(audit) else {})

    def _reopen(self, read: Callable[[], Saved], key: str | None, progress: Progress) -> None:
        """Open a saved audit's figures at once, then add its rows in a job that refits any counterfactuals."""
        saved = read()
        without_rows = Audit.reopened(replace(saved, table=None))
        progress("Opening the audit", 0)
        self._remember_roles()
        self.remembered.insert(0, Roles(Source.of(without_rows), set(), choices_of(without_rows.settings)))
        self.upload, self.sheets, self.table, self.last_read, self.pending = None, [], None, None, None
        self.keeper.opened(without_rows, key)
        self._replace(without_rows, keep_report=False)
        self._release_fallback()

        def add_rows(progress: Progress) -> None:
            if saved.table:
                POLICY.check(without_rows.settings)
                with_rows = Audit.reopened(saved)
                if not with_rows.lacks("shifts"):
                    with_rows.source.fitted(counterfactuals, progress)
                progress("Opening the audit", 1)
                self.keeper.opened(with_rows, self.keeper.key(without_rows))
                self.choices |= prompt_choices(with_rows.settings) if with_rows.settings.prompt else {}
                self.audit = with_rows
                self.weigh()

        self.job = Job("Opening the audit", add_rows)

    def _audit(self, table: Table, values: dict[str, Any], progress: Progress) -> None:
        settings = POLICY.admitted(values)
        is_resumed = bool(self.pending and self.pending.values is values)
        if is_chat_url(settings.scorer) and not is_resumed:
            shown = self.previews.get("cost")
            is_resumed = bool(shown and shown.priced == request_key(table, values))
            if not is_resumed and (cost := cost_sentences(table, settings, progress)):
                self.pending = Pending(table, values, cost=" ".join(cost))
                raise Cancelled
        pending = self.pending = Pending(table, values)

        def report(step: str, fraction: float) -> None:
            progress(step, fraction)
            if is_warning(step) and not is_resumed:
                self.pending = pending._replace(warning=step)
                raise Cancelled

        try:
            audit = Audit(table, settings.changed(**declared_features(settings)), report)
            progress("Comparing groups", 0)
        except Exception as error:
            if self.pending is pending and not isinstance(error, Cancelled):
                self.pending = None
            raise
        source = Source.of(audit)
        of_this_table = (other for other in (self.audit, *self.earlier) if other and Source.of(other) == source)
        last = next(of_this_table, None) or recalled(source)
        audit.report = dict(last.report) if last else {}
        self.run_at[audit] = datetime.now().astimezone()
        if source not in self.dates:
            self.dates[source] = typical_date(table)
        self._replace(audit, keep_report=bool(last) and last is self.audit)
        if last and _subject(last.settings) != _subject(audit.settings):
            self._set_opinion_aside(audit)
        self.pending = None
        self.job = Job("Comparing groups", partial(self._complete, audit))

    def _set_opinion_aside(self, audit: Audit) -> None:
        """What was concluded of one model is not said of another, until the auditor takes it back."""
        saved = {f"report.{name}": audit.report.pop(name, "") for name in ("conclusion", "recommendations")}
        saved |= {f"report.comment.{name}": text for name, text in audit.report.pop("comments", {}).items()}
        typed = {name: self.choices.pop(name) for name in self._choices_with((*saved, "report.comment."))}
        if written := {name: text for name, text in (saved | typed).items() if text}:
            self.choices["report.aside"] = self.choices.get("report.aside", {}) | written

    def _replace(self, audit: Audit, keep_report: bool) -> None:
        """Make `audit` the open audit. Without `keep_report`, only the auditor's name carries over."""
        if self.job:
            self.job.cancel()
        if self.audit and self.audit.is_complete:
            self.fallback = Fallback(self.audit, self._choices_with(_AUDIT_PREFIXES), self.side_jobs)
        kept = self._choices_with(
            ("report.", "sweep.") if keep_report else () if "auditor" in audit.report else ("report.auditor",)
        )
        self.choices = self._choices_without(_AUDIT_PREFIXES) | kept
        self.audit, self.side_jobs, self.composed = audit, {}, {}
        self.weigh()

    def _complete(self, audit: Audit, progress: Progress) -> None:
        def step(name: str, fraction: float) -> None:
            self._keep(audit)
            progress(name, fraction)

        try:
            audit.complete(step)
        except Exception as error:
            if self.audit is audit and not isinstance(error, Cancelled):
                self.go_back()
            raise
        self._keep(audit, _QUICK_SECONDS / 4)
        if self.audit is audit:
            self._release_fallback()

    def _release_fallback(self) -> None:
        if fallback := self.fallback:
            for job in fallback.side_jobs.values():
                job.cancel()
            self._add_earlier(fallback.audit)
        self.fallback = None
        self.weigh()

    def _add_earlier(self, audit: Audit) -> None:
        """Add the audit to `earlier`, without rows or models. If that is full, drop a repeat of a table first."""
        without_rows = copy(audit)
        without_rows.evidence, without_rows.results = (
            None,
            tuple(replace(result, models={}) for result in audit.results),
        )
        if audit in self.run_at:
            self.run_at[without_rows] = self.run_at[audit]
        audits = [without_rows, *self.earlier]
        if len(audits) > _MAX_EARLIER:
            sources = list(map(Source.of, audits))
            audits.pop(next((index for index in range(len(audits))[::-1] if sources[index] in sources[:index]), -1))
        self.earlier = audits

    def _start_reading(self, step: str, work: Callable[[Progress], object]) -> None:
        if self.reading:
            self.reading.cancel()
        if self.job and self.job.problem:
            self.job = None
        last, self.reading = self.job, Job(step, work)
        self.reading.wait(_QUICK_SECONDS)
        if self.job and self.job is not last:
            self.job.wait(_QUICK_SECONDS / 2)

    def _start_side_job(self, name: str, work: Callable[[Progress], object]) -> None:
        if not (name in self.side_jobs and self.side_jobs[name].running):
            job = self.side_jobs[name] = Job("Starting", work)
            job.wait(_QUICK_SECONDS / 4)

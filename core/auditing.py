"""An audit: one table, one set of settings, and the results of the analyses that they allow."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from .analyses.groups.disparities import at_threshold
from .analyses.mitigation.choice import objections
from .data.output import json_text, write_files
from .data.rows import Rows, resolved
from .data.table import Table
from .engine import ANALYSES, NEEDS, Engine
from .errors import InputError, listing
from .progress import Progress, silent
from .results.findings import failing, findings_of
from .results.outline import Outline
from .results.result import Files, Result
from .settings import Settings
from .storage import saving

if TYPE_CHECKING:
    from .analyses.counterfactuals.analysis import Counterfactuals

FORMAT = 1
NO_ROWS = "This audit was saved without its rows. Audit the table again for anything that needs them."


class Audit:
    """Analyses run on first use and are kept. Each table is a DataFrame in `tables`, and an attribute too.

    `report` holds the defaults of `to_pdf`'s keywords; a saved audit keeps them.
    """

    def __init__(self, table: Table, settings: Settings) -> None:
        engine = Engine(table, resolved(settings, table))
        self._set(saving.Saved(engine.settings, Outline.of(table, engine.rows, engine.settings), table=table))
        self._engine: Engine | None = engine

    @classmethod
    def reopened(cls, saved: saving.Saved) -> "Audit":
        self = cls.__new__(cls)
        self._set(saved)
        return self

    def _set(self, saved: saving.Saved) -> None:
        self.settings, self.outline, self.report = saved.settings, saved.outline, dict(saved.report)
        self._results, self._unfitted, self._table = dict(saved.results), saved.unfitted, saved.table
        self._engine = None
        self._locks = {name: threading.RLock() for name in (*ANALYSES, "state")}

    @property
    def has_rows(self) -> bool:
        """False for an audit that was saved without them: it has every table, and can compute nothing more."""
        return self._table is not None

    @property
    def engine(self) -> Engine:
        with self._locks["state"]:
            if self._table is None:
                raise InputError(NO_ROWS)
            self._engine = self._engine or Engine(self._table, self.settings)
            return self._engine

    @property
    def table(self) -> Table:
        return self.engine.table

    @property
    def data(self) -> Rows:
        return self.engine.rows

    def lacks(self, analysis: str) -> str | None:
        """Why an analysis cannot run on this table, in a sentence; None if it can."""
        needs = ANALYSES[analysis].needs
        if unmet := [NEEDS[need][1] for need in needs if not NEEDS[need][0](self.settings)]:
            return unmet[0]
        if "counterfactuals" in needs and self._unfitted:
            return self._unfitted
        return None if self.has_rows or self.has_run(analysis) else NO_ROWS

    def has_run(self, analysis: str) -> bool:
        return analysis in self._results

    def run(self, analysis: str, progress: Progress = silent) -> Result:
        """The result of one analysis; it is empty if the table does not allow it."""
        if "counterfactuals" in ANALYSES[analysis].needs:  # Its figures mean nothing without the model's description.
            self.run("model", progress)
        with self._locks[analysis]:
            if not self.has_run(analysis):
                lacking = self.lacks(analysis)
                self._keep(
                    analysis, Result() if lacking else ANALYSES[analysis].run(self.engine, self.settings, progress)
                )
            return self._results[analysis]

    def complete(self, progress: Progress = silent) -> "Audit":
        """Run every analysis that the table and the settings call for."""
        for name in self._called_for():
            self.run(name, progress)
        return self

    @property
    def is_complete(self) -> bool:
        return all(map(self.has_run, self._called_for()))

    def include(self, analysis: str, progress: Progress = silent, **options: Any) -> Result:
        """Run an optional analysis (`hiring`, `umap`, `retrain` or `stress`), with any of the retraining settings.

        Its setting is turned on, so that the command repeats it. If it fails or is cancelled, nothing changes.
        """
        if analysis not in (optional := [name for name, own in ANALYSES.items() if own.optional]):
            raise InputError(f"There is no optional analysis '{analysis}'. Choose one of {listing(optional)}.")
        if options and analysis not in ("retrain", "stress"):
            raise InputError(f"'{analysis}' takes no settings here. Leave out {listing(options)}.")
        if others := options.keys() - self.settings.retraining.keys():
            raise InputError(f"{listing(others)} cannot change within an audit. Start another with that setting.")
        if lacking := self.lacks(analysis):
            raise InputError(lacking)
        with self._locks[analysis]:
            settings = self.settings.changed(**options)
            result = ANALYSES[analysis].run(self.engine, settings, progress)
            with self._locks["state"]:
                changes: dict[str, Any] = {name: getattr(settings, name) for name in options}
                if settings.retraining != self.settings.retraining:  # Earlier sweeps are not of these settings.
                    changes |= {"retrain": False, "stress": False}
                    self._results = {name: own for name, own in self._results.items() if name not in changes}
                changes[analysis] = True
                self.settings = replace(self.settings, **changes)
                self._keep(analysis, result)
        return result

    def seconds_to_tune(self, progress: Progress = silent, **options: Any) -> float:
        """About how long retraining with `fine_tune` would take here, from the time of a few real steps."""
        from .analyses.mitigation.analysis import seconds_to_tune

        return seconds_to_tune(self.table, self.data, self.settings.changed(**options | {"fine_tune": True}), progress)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables of the analyses that have run."""
        return {name: table for own in self._in_order() for name, table in own.tables.items() if len(table.columns)}

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name not in self.tables:
            raise AttributeError(f"This audit has no attribute or table '{name}'.")
        return self.tables[name]

    @property
    def notices(self) -> list[str]:
        return list(dict.fromkeys([*self.outline.notices, *(text for own in self._in_order() for text in own.notices)]))

    @property
    def rows(self) -> dict[str, Any]:
        """The account of rows: `read` is `used` plus all that are `excluded`."""
        used, excluded = self.outline.used, dict(self.outline.excluded)
        return {"read": used + sum(excluded.values()), "used": used, "excluded": excluded}

    @property
    def findings(self) -> pd.DataFrame:
        """The verdicts of `gaps` and of the adjusted `shifts`: flagged ones first, and the largest first among them."""
        return findings_of(self.tables, self.outline.positive, self.settings)

    def objections(self, fail_on: str | None = None) -> list[str]:
        """Why a gate fails. It judges the findings or, in the result of `evenhand.retrain`, the chosen model."""
        settings, gate = self.complete().settings, fail_on or self.settings.fail_on or "flagged"
        if settings.retrain and settings.skip_counterfactuals:
            return objections(self.chosen, self.tables.get("chosen_gaps"), gate)
        return [f"{count} {verdict}" for verdict, count in failing(self.findings, gate).verdict.value_counts().items()]

    def passes(self, fail_on: str | None = None) -> bool:
        """Whether nothing that the gate judges is `flagged` or, if that is asked for, `inconclusive`."""
        return not self.objections(fail_on)

    @property
    def counterfactuals(self) -> "Counterfactuals":
        """The fitted counterfactuals, for the rows behind the figures."""
        self.run("shifts")
        if (lacking := self.lacks("shifts")) or (fitted := self.engine.counterfactuals()) is None:
            raise InputError(lacking)
        return fitted

    def at_threshold(self, threshold: float) -> dict[str, pd.DataFrame]:
        """The group tables as they would be at another threshold. The audit itself does not change."""
        return at_threshold(self.data, threshold, self.settings)

    def cells(self, lines: Any) -> pd.DataFrame:
        """The model's input in the rows that start on these lines of the file."""
        return self.table.frame.loc[lines, [self.settings.text] if self.settings.text else list(self.settings.features)]

    @property
    def models(self) -> Mapping[int, Files]:
        """The retrained models that can be exported, by their number in `sweep`. Each gives its files when called."""
        return self._results.get("retrain", Result()).models

    def model_files(self, model: int | None = None) -> dict[str, bytes]:
        """The files of the chosen model, or of the one with this number in `sweep`."""
        if "chosen" not in self.tables:
            raise InputError("There is no model to export. Retrain first.")
        if model is None and self.chosen.empty:
            raise InputError("There is no model to export: every one has collapsed. Try smaller λ, or more rows.")
        number = int(self.chosen.model.iloc[0]) if model is None else model
        if number not in self.models:
            raise InputError(
                f"Model {number} cannot be exported. Choose one of the first seed that reads only the input."
            )
        return self.models[number]()

    def export(self, folder: str | PathLike[str], model: int | None = None) -> None:
        """Write the chosen model, or the one with this number in `sweep`, for `evenhand.predict`."""
        write_files({Path(folder, name): data for name, data in self.model_files(model).items()}, make_folders=True)

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The audit as strict JSON; it is also written to `path`, if given."""
        self.complete()
        source = {"name": self.outline.name, "sha256": self.outline.sha256}
        head = {"format": FORMAT, "settings": self.settings.as_dict(), "source": source}
        text = json_text(head | {"notices": self.notices, "rows": self.rows, "tables": self.tables})
        _written(path, text.encode())
        return text

    def to_pdf(
        self,
        path: str | PathLike[str] | None = None,
        *,
        title: str | None = None,
        auditor: str | None = None,
        notes: str | None = None,
        dated: date | None = None,
        sections: list[str] | None = None,
        include_rows: bool | None = None,
    ) -> bytes:
        """The report; it is also written to `path`, if given. It holds no raw rows unless `include_rows`.

        `sections` chooses among the keys of `evenhand.report.pdf.SECTIONS`. The summary and the record always stay.
        """
        from .report.blocks import Options
        from .report.pdf import render

        given = {
            "title": title,
            "auditor": auditor,
            "notes": notes,
            "dated": dated,
            "sections": sections,
            "include_rows": include_rows,
        }
        chosen: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
        defaults: dict[str, Any] = {"dated": date.fromisoformat(self.outline.made), **self.report}
        options = Options(**defaults | chosen)
        return _written(path, render(self.complete(), options))

    def save(self, path: str | PathLike[str] | None = None, *, include_rows: bool = False) -> bytes:
        """The whole audit as one file for `evenhand.load`. It holds no raw rows unless `include_rows`."""
        self.complete()
        table = self.table if include_rows else None
        saved = saving.Saved(self.settings, self.outline, self._results, self._unfitted, self.report, table)
        return _written(path, saving.packed(saved))

    def __repr__(self) -> str:
        return (
            f"<Audit of {self.outline.used:,} rows by {', '.join(self.settings.protected)}: {', '.join(self.tables)}>"
        )

    def _keep(self, analysis: str, result: Result) -> None:
        with self._locks["state"]:
            self._unfitted = self._unfitted or (self._engine.unfitted if self._engine else None)
            self._results = self._results | {analysis: result}  # Other threads may be reading the old one.

    def _called_for(self) -> list[str]:
        return [name for name, analysis in ANALYSES.items() if not analysis.optional or getattr(self.settings, name)]

    def _in_order(self) -> list[Result]:
        results = self._results
        return [results[name] for name in ANALYSES if name in results]


def _written(path: str | PathLike[str] | None, content: bytes) -> bytes:
    if path is not None:
        write_files({Path(path): content})
    return content

"""An audit: one table, one set of settings, and the analyses that they allow."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .config import read_config
from .errors import InputError
from .findings import failing, findings_of
from .groups.analysis import GroupAudit
from .output import json_text, write_files
from .progress import Progress, silent
from .reading.files import read_frame, read_path
from .reading.rows import decide, read_rows, resolved
from .reading.table import Table
from .representation.model import Model, TooFewRows, build_model, own_classes
from .result import Result, gathered
from .settings import Settings

if TYPE_CHECKING:
    from .counterfactual.analysis import Counterfactuals

FORMAT = 1


@dataclass(frozen=True)
class Analysis:
    """`needs` names keys of `_NEEDS`. An analysis that is `optional` runs only when the setting of its name is on."""

    run: Callable[["Audit", Progress], Result]
    needs: tuple[str, ...] = ()
    optional: bool = False


class Audit:
    """Analyses run on first use and are kept. Each table is a DataFrame in `tables`, and an attribute too."""

    def __init__(self, table: Table, settings: Settings) -> None:
        self.table = table
        self.settings = resolved(settings, table)
        self.data = read_rows(table, self.settings, own_classes(settings))
        self._results: dict[str, Result] = {}
        self._model: Model | None = None
        self._counterfactuals: Counterfactuals | None = None
        self._unfitted: str | None = None
        self._locks = {name: threading.RLock() for name in ANALYSES}

    def lacks(self, analysis: str) -> str | None:
        """Why an analysis cannot run on this table, in a sentence; None if it can."""
        return next((reason for need in ANALYSES[analysis].needs if (reason := _NEEDS[need](self))), None)

    def has_run(self, analysis: str) -> bool:
        return analysis in self._results

    def run(self, analysis: str, progress: Progress = silent) -> Result:
        """The result of one analysis; it is empty if the table does not allow it."""
        with self._locks[analysis]:
            if analysis not in self._results:
                result = Result() if self.lacks(analysis) else ANALYSES[analysis].run(self, progress)
                self._results = self._results | {analysis: result}  # Other threads may be reading the old one.
            return self._results[analysis]

    def complete(self, progress: Progress = silent) -> "Audit":
        """Run every analysis that the table and the settings call for."""
        for name in self._called_for():
            self.run(name, progress)
        return self

    @property
    def is_complete(self) -> bool:
        return all(map(self.has_run, self._called_for()))

    def include(self, analysis: str, progress: Progress = silent) -> Result:
        """Run an optional analysis (`hiring` or `umap`) and turn its setting on, so that the command repeats it."""
        result = self.run(analysis, progress)
        turned_on: dict[str, Any] = {analysis: True}
        self.settings = replace(self.settings, **turned_on)
        return result

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables of the analyses that have run."""
        return {
            name: table for result in self._in_order() for name, table in result.tables.items() if len(table.columns)
        }

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name not in self.tables:
            raise AttributeError(f"This audit has no attribute or table '{name}'.")
        return self.tables[name]

    @property
    def notices(self) -> list[str]:
        return list(dict.fromkeys([*self.data.notices, *(text for one in self._in_order() for text in one.notices)]))

    @property
    def rows(self) -> dict[str, Any]:
        """The account of rows: `read` is `used` plus all that are `excluded`."""
        read = len(self.table.frame) + sum(self.table.unreadable.values())
        return {"read": read, "used": len(self.data), "excluded": dict(self.data.excluded)}

    @property
    def findings(self) -> pd.DataFrame:
        """The verdicts of `gaps` and of the adjusted `shifts`: flagged ones first, and the largest first among them."""
        return findings_of(self.tables, self.data.classes, self.data.positive, self.settings)

    def passes(self, fail_on: str | None = None) -> bool:
        """Whether no finding is `flagged` or, if that is asked for, `inconclusive`."""
        return failing(self.complete().findings, fail_on or self.settings.fail_on or "flagged").empty

    @property
    def counterfactuals(self) -> "Counterfactuals":
        """The fitted counterfactuals, for the rows behind the figures."""
        self.run("shifts")
        if self._counterfactuals is None:
            raise InputError(self.lacks("shifts"))
        return self._counterfactuals

    def at_threshold(self, threshold: float) -> dict[str, pd.DataFrame]:
        """The group tables as they would be at another threshold. The audit itself does not change."""
        score, positive = self.data.score, self.data.positive
        if score is None or positive is None or len(self.data.classes) != 2:
            raise InputError("Trying a threshold takes a score column and an outcome with two classes.")
        return self._group_audit(decide(score, threshold, positive)).headline()

    def cells(self, lines: Any) -> pd.DataFrame:
        """The model's input in the rows that start on these lines of the file."""
        return self.table.frame.loc[lines, [self.settings.text] if self.settings.text else list(self.settings.features)]

    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The audit as strict JSON; it is also written to `path`, if given."""
        self.complete()
        source = {"name": self.table.name, "sha256": self.table.sha256}
        head = {"format": FORMAT, "settings": self.settings.as_dict(), "source": source}
        text = json_text(head | {"notices": self.notices, "rows": self.rows, "tables": self.tables})
        if path is not None:
            write_files({Path(path): text.encode()})
        return text

    def to_pdf(
        self,
        path: str | PathLike[str] | None = None,
        *,
        title: str | None = None,
        auditor: str = "",
        notes: str = "",
        dated: date | None = None,
        sections: list[str] | None = None,
        include_rows: bool = False,
    ) -> bytes:
        """The report; it is also written to `path`, if given. It holds no raw rows unless `include_rows`.

        `sections` chooses among the keys of `evenhand.report.pdf.SECTIONS`. The summary and the record always stay.
        """
        from .report.pdf import Options, render

        options = Options(title or "Fairness audit", auditor, notes, dated or date.today(), sections, include_rows)
        content = render(self.complete(), options)
        if path is not None:
            write_files({Path(path): content})
        return content

    def __repr__(self) -> str:
        return f"<Audit of {len(self.data):,} rows by {', '.join(self.settings.protected)}: {', '.join(self.tables)}>"

    def _called_for(self) -> list[str]:
        return [name for name, analysis in ANALYSES.items() if not analysis.optional or getattr(self.settings, name)]

    def _in_order(self) -> list[Result]:
        return [self._results[name] for name in ANALYSES if name in self._results]

    def _fit_model(self, progress: Progress) -> Result:
        try:
            self._model = build_model(self.table, self.data, self.settings, progress)
        except TooFewRows as error:
            if self.data.prediction is None:
                raise
            self._unfitted = f"There are no counterfactuals. {error}"
            return Result(notices=(self._unfitted,))
        return self._model.result

    def _fitted(self, progress: Progress) -> Model | None:
        self.run("model", progress)
        return self._model

    def _group_audit(self, prediction: np.ndarray | None = None, progress: Progress = silent) -> GroupAudit:
        """The group analyses of the recorded decisions or, with none, of the model's held-out ones."""
        prediction = self.data.prediction if prediction is None else prediction
        if prediction is None:
            model = self._fitted(progress)
            assert model is not None
            prediction = np.full(len(self.data), -1)
            prediction[model.inputs.rows] = np.where(model.reported, model.predicted, -1)
        return GroupAudit(self.data, prediction, self.settings)

    def _fit_counterfactuals(self, progress: Progress) -> Result:
        from .counterfactual.analysis import counterfactuals

        if (model := self._fitted(progress)) is None:
            return Result()
        fitted = counterfactuals(self.table, self.data, model, self.settings, progress)
        if not fitted.interventions:
            self._unfitted = (
                "There are no counterfactuals: fewer than two groups are large enough to fit. Add rows or merge groups."
            )
            return replace(fitted.result, notices=(*fitted.result.notices, self._unfitted))
        self._counterfactuals = fitted
        return fitted.result

    def _find_proxies(self, progress: Progress) -> Result:
        from .groups.proxies import proxy_table

        if (model := self._fitted(progress)) is None:
            return Result()
        inputs, split, parts = model.inputs, model.folds[0].split, []
        for done, (name, groups) in enumerate(self.data.attributes.items()):
            progress("Looking for proxies", done / len(self.data.attributes))
            own = [name] if name in self.settings.protected else self.settings.protected
            source = (
                inputs.texts if inputs.features is None else inputs.features.drop(columns=list(own), errors="ignore")
            )
            groups = replace(groups, codes=groups.codes[inputs.rows])
            parts.append({"proxies": proxy_table(name, groups, split.train, split.report, source)})
        return gathered(parts)


def _of_counterfactuals(run: Callable[["Counterfactuals", Progress], Result]) -> Callable[[Audit, Progress], Result]:
    def guarded(audit: Audit, progress: Progress) -> Result:
        audit.run("shifts", progress)
        return Result() if audit.lacks("shifts") else run(audit.counterfactuals, progress)

    return guarded


_NEEDS: dict[str, Callable[[Audit], str | None]] = {
    "label": lambda audit: None if audit.settings.label else "This needs a column of true labels.",
    "score": lambda audit: None if audit.settings.score else "This needs a score column.",
    "input": lambda audit: (
        audit._unfitted
        if audit.settings.has_input
        else "This needs the model's input: a text column, or feature columns."
    ),
    "columns": lambda audit: None if audit.settings.vectors is None else "This needs a text column or feature columns.",
    "no input": lambda audit: "The counterfactual pairs take their place." if audit.settings.has_input else None,
}

ANALYSES: dict[str, Analysis] = {
    "groups": Analysis(lambda audit, progress: audit._group_audit(progress=progress).rates(progress)),
    "trend": Analysis(lambda audit, _: audit._group_audit().trend(), ("label",)),
    "scores": Analysis(lambda audit, _: audit._group_audit().scores(), ("score", "label")),
    "hiring": Analysis(lambda audit, _: audit._group_audit().hiring(), optional=True),
    "observed": Analysis(lambda audit, _: audit._group_audit().observed(), ("label", "no input")),
    "model": Analysis(Audit._fit_model, ("input",)),
    "shifts": Analysis(Audit._fit_counterfactuals, ("input",)),
    "proxies": Analysis(Audit._find_proxies, ("input", "columns")),
    "geometry": Analysis(_of_counterfactuals(lambda fitted, _: fitted.geometry()), ("input",)),
    "probes": Analysis(_of_counterfactuals(lambda fitted, progress: fitted.probes(progress)), ("input",)),
    "umap": Analysis(_of_counterfactuals(lambda fitted, progress: fitted.maps(progress)), ("input",), optional=True),
}


def audit(
    table_or_path: pd.DataFrame | str | PathLike[str],
    protected: str | list[str] | None = None,
    *,
    config: str | PathLike[str] | None = None,
    progress: Progress = silent,
    **roles: Any,
) -> Audit:
    """Audit a DataFrame or a file. The keywords are the fields of `Settings`, and override those in `config`.

    Raises `InputError`, with the cause and the remedy, on input that cannot be audited.
    """
    given = {name: value for name, value in (roles | {"protected": protected}).items() if value is not None}
    settings = Settings.of(**(read_config(Path(config)) if config else {}) | given)
    if isinstance(table_or_path, pd.DataFrame):
        table = read_frame(table_or_path)
    elif isinstance(table_or_path, str | PathLike):
        table = read_path(Path(table_or_path), settings.sheet, settings.encoding, settings.columns)
    else:
        raise InputError(
            f"A {type(table_or_path).__name__} cannot be audited. Give a pandas DataFrame or a file's path."
        )
    return Audit(table, settings).complete(progress)

"""The row-level data behind an audit, and the models fitted on it. A saved audit may lack both."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from ..data.count_tables import by_person
from ..data.harms import with_harm
from ..data.options import Given, file_name
from ..data.outcomes import Outcomes
from ..data.repeated_ids import with_unit
from ..data.role_checks import check_label_direction
from ..data.rows import Rows, read_rows
from ..data.table import Table
from ..data.tallies import DecidedRows
from ..data.values import TEXT, Categories, texts
from ..errors import InputError
from ..progress import Progress, silent
from ..stats.design import Design
from .external.batch_client import BatchClient
from .external.exported import stored_harm
from .external.feature_order import check_order
from .external.loading import NOT_PICKLED, WITHHELD
from .external.prompted_scorer import PromptedScorer
from .external.scorer import ExternalScorer
from .inputs import usable_rows
from .language.asking import prompt_inputs, under
from .model import Model, build_model, model_class_names
from .row_order import row_order
from .scorer import Answers
from .twins import read_twins

_Fitted = TypeVar("_Fitted")


class Evidence:
    """Nothing is read or fitted until it is first used. Each of `prepare` may refuse the rows or split them.

    `kept` has tables about single rows that cannot be made again without the scorer. They are saved with the rows.
    """

    def __init__(
        self,
        table: Table,
        settings: Any,
        prepare: Sequence[Callable[[Table, Rows, Any], Rows]],
        weighted_model: bool,
        kept: Mapping[str, pd.DataFrame] | None = None,
    ) -> None:
        self.given, self.settings, self.prepare, self.weighted_model = table, settings, prepare, weighted_model
        self.kept = dict(kept or {})
        if table.rivals is not None:
            self.kept["rivals"] = table.rivals
        elif "rivals" in self.kept:
            self.given = replace(table, rivals=self.kept["rivals"])
        self.external: ExternalScorer | None = None
        self.client: BatchClient | None = None
        """What holds the answers of the scorer, or of a language model that made the table's ranks."""
        self._fitted: dict[object, Any] = {}
        self._lock = threading.RLock()

    @cached_property
    def table(self) -> Table:
        """With a row for each person, where the `given` one has counts."""
        return by_person(self.given, self.settings)

    @cached_property
    def as_read(self) -> Rows:
        """The rows before any scorer has decided them."""
        classes = tuple(self.kept["classes"].name) if "classes" in self.kept else model_class_names(self.settings)
        rows = read_rows(self.table, self.settings, classes)
        for prepare in self.prepare:
            rows = prepare(self.table, rows, self.settings)
        return rows

    def infer_roles(self) -> None:
        """Add to `settings` what the table makes plain: that the outcome is a harm, and which id is the unit.

        It is for a new audit. A saved one has the result among its settings.
        """
        rows, export = self.as_read, self.external and self.external.client.backend.export
        positive = None if rows.positive is None else rows.classes[rows.positive]
        stored = stored_harm(export, self.settings, positive) if export else None
        harm, harm_notices = stored or with_harm(self.settings, positive)
        outcomes = Outcomes(rows.classes, rows.positive, rows.label, rows.prediction)
        harm_notices += check_label_direction(outcomes, rows.design.people, self.settings)
        unit, unit_notices = with_unit(self.table, rows, self.settings)
        self.settings = replace(self.settings, **harm, **unit)
        if unit:
            del self.as_read
        self.as_read = replace(self.as_read, notices=(*self.as_read.notices, *harm_notices, *unit_notices))

    @cached_property
    def rows(self) -> Rows:
        """With the scorer's decisions, where the table records none."""
        rows, answers = self.as_read, self.answered()
        return rows if answers is None or rows.prediction is not None else _with_answers(rows, answers)

    @cached_property
    def order(self) -> np.ndarray:
        """The positions in `rows`, in the random order that samples of them are drawn in."""
        return row_order(self.table, self.as_read, self.settings)

    def run_scorer(
        self,
        asks: Iterable[Callable[["Evidence", Progress], list[pd.DataFrame]]],
        check: Callable[["Evidence"], None],
        progress: Progress,
    ) -> None:
        """Collect every input that the analyses `asks` need and score them together, so that the cost is known first.

        `check` may refuse the audit once the rows are read, which takes only a trial call to learn the classes.
        """
        settings = self.settings
        progress("Trying the scorer", 0)
        external = self.external = (
            PromptedScorer(self.table, settings)
            if settings.is_prompted
            else ExternalScorer(self.table, settings, progress)
        )
        self.client, external.client.is_gate = external.client, bool(settings.fail_on)
        self.kept["classes"] = pd.DataFrame({"name": pd.Series(external.model_class_names, dtype=TEXT)})
        external.match(self.as_read.classes, self.as_read.positive, self.as_read.score)
        self.infer_roles()
        check(self)
        external.notices += check_order(external, self.as_read, self.order, list(self.table.frame))
        questions = map(self._by_group, self.scorer_requests.values())
        requested = (frame for ask in asks for frame in ask(self, progress))
        external.gather([self.inputs[:0], *questions, *requested], progress)
        for name, inputs in self.scorer_requests.items():
            answers = Answers.none(len(self.table.frame), len(external.classes))
            answers[inputs.index] = external.answers(inputs)
            self.kept[name] = answers.frame()
        if "answers" in self.scorer_requests:
            external.remark_on(self.scorer_requests["answers"])
        if settings.is_prompted:
            self.kept["prompts"] = pd.DataFrame({"text": [prompt.text for prompt in settings.prompts]}, dtype=TEXT)
        if rival := self.answered("challenger answers"):
            self._add_challenger(Categories(rival.decided, external.classes).spelled())

    def _add_challenger(self, decisions: np.ndarray) -> None:
        """A second prompt's decisions become a column, under the prompt's name."""
        name, table = file_name(str(self.settings.prompt[1])), self.table
        header = (*table.header, name) if table.header else ()
        frame = table.frame.assign(**{name: pd.array(decisions, TEXT)})
        self.given = self.table = replace(table, frame=frame, header=header)
        self.settings = replace(self.settings, challenger=name)

    def _by_group(self, inputs: pd.DataFrame) -> pd.DataFrame:
        """Re-index `inputs` from table positions to a MultiIndex of group codes, in which -1 is the unknown group."""
        rows = self.as_read
        codes = np.full((len(rows.attributes), len(rows.kept)), -1, np.int32)
        for level, groups in zip(codes, rows.attributes.values(), strict=True):
            level[rows.kept] = groups.codes
        return inputs.set_axis(pd.MultiIndex.from_arrays(codes[:, inputs.index])) if len(codes) else inputs

    def keeping_answers(self) -> AbstractContextManager[None]:
        """Within this, a failure leaves the scorer's answers on disk for a rerun."""
        return self.client.keeping() if self.client else nullcontext()

    def before_answers(self) -> "Evidence":
        """A copy to run checks on before the model has decided, in which every row gets the first class for now."""
        provisional, rows = copy(self), self.as_read
        if rows.prediction is None and not self.settings.is_continuous:
            rows = replace(rows, prediction=np.zeros(len(rows), int), ungrouped=rows.ungrouped.assign(prediction=0))
        provisional.rows = rows
        return provisional

    @cached_property
    def scorer_requests(self) -> dict[str, pd.DataFrame]:
        """The inputs to score, by table position: the rows' and their twins'. An audit of only edits needs neither."""
        settings, rows, frames = self.settings, self.as_read, {}
        if settings.protected or settings.records_decisions or settings.label or settings.wants_model:
            inputs = self.inputs[rows.kept | rows.is_ungrouped]
            frames["answers"] = inputs[inputs[settings.text] != ""] if settings.text else inputs
        if settings.compares_prompts and settings.protected and not (settings.challenger or settings.records_decisions):
            frames["challenger answers"] = under(frames["answers"], 1)
        if not (settings.wants_model and settings.has_twins):
            return frames
        usable = usable_rows(self.table, rows, settings, [])
        if twins := read_twins(self.table, rows, usable, settings, []):
            edited = self.with_texts(twins.texts, np.flatnonzero(rows.kept)[usable])
            frames["twin answers"] = edited[twins.target.codes >= 0]
        return frames

    def answered(self, name: str = "answers") -> Answers | None:
        """The scorer's answers for each row of the table, or else for its twin."""
        return Answers.of_frame(self.kept[name]) if name in self.kept else None

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """What the model reads in each row of the table, by position."""
        if self.external:
            return self.external.inputs
        if self.settings.is_prompted:
            return prompt_inputs(self.table, self.settings)
        if self.settings.text:
            return pd.DataFrame({self.settings.text: texts(self.table.column(self.settings.text))}, dtype=TEXT)
        return self.table.frame[list(self.settings.features)].reset_index(drop=True)

    def with_texts(self, written: Sequence[str] | np.ndarray, cells: np.ndarray) -> pd.DataFrame:
        """Inputs with other texts, for the rows at these positions of the table. A prompt's other cells stay."""
        others = self.inputs.iloc[cells, : None if self.settings.is_prompted else 1]
        return others.assign(**{self.settings.text: pd.array(written, TEXT)})

    def askable_rows(self, progress: Progress) -> np.ndarray:
        """The positions in `rows` whose edits `ask` may be given: for a model that is run here, its audited rows."""
        if self.settings.has_scorer:
            return self.order
        model = self.model(progress)
        return np.asarray(model.inputs.rows[model.audited])

    def ask(self, inputs: pd.DataFrame, origins: np.ndarray, progress: Progress, notices: list[str]) -> Answers:
        """The audited model's answers to inputs like `inputs`, each made from the row at its position in `origins`."""
        if not self.settings.has_scorer:
            table = replace(self.table, frame=inputs, header=(), decimal=self.settings.decimal or self.table.decimal)
            return self.model(progress).ask(table, origins, progress, notices)
        if not self.external:
            raise InputError(WITHHELD)
        return self.external.answers(inputs, progress)

    def fitted(self, fit: Callable[["Evidence", Progress], _Fitted], progress: Progress = silent) -> _Fitted:
        """The memoised result of `fit`. A result that is ready is returned without waiting for other fits."""
        if fit not in self._fitted:
            with self._lock:
                if fit not in self._fitted:
                    self._fitted[fit] = fit(self, progress)
        ready: _Fitted = self._fitted[fit]
        return ready

    def model(self, progress: Progress = silent) -> Model:
        return self.fitted(_model, progress)

    @cached_property
    def decided(self) -> DecidedRows:
        """The recorded decisions or, with none, the model's."""
        rows = self.rows
        if rows.prediction is None:
            return self.model().decided(rows)
        return DecidedRows(rows, rows.prediction, share=rows.share)

    def cells(self, lines: Any) -> pd.DataFrame:
        """The model's input in the rows with these numbers."""
        return self.table.frame.loc[lines, [self.settings.text] if self.settings.text else list(self.settings.features)]

    def with_input_columns(self, head: pd.DataFrame) -> pd.DataFrame:
        """Join the model's input columns to `head`, a table indexed by row number."""
        cells = self.cells(head.index).astype(TEXT)
        return head.merge(cells, "left", left_index=True, right_index=True, suffixes=("", " (input)"))


def _model(evidence: Evidence, progress: Progress) -> Model:
    if isinstance(evidence.settings.model, Given):
        raise InputError(NOT_PICKLED)
    rows = evidence.rows
    if not evidence.weighted_model:  # It must be the very model that a saved audit's tables describe.
        rows = replace(rows, design=replace(Design.plain(len(rows)), split=rows.design.split))
    if answers := evidence.answered():  # The stand-in is for the scorer, whatever the table records.
        rows = replace(rows, prediction=answers.decided[rows.kept])
    return build_model(evidence.table, rows, evidence.settings, progress)


def _with_answers(rows: Rows, answers: Answers) -> Rows:
    kept, ungrouped = answers[rows.kept], answers[rows.is_ungrouped]
    rows = replace(rows, prediction=kept.decided, unanswered=int((kept.decided < 0).sum()))
    rows = replace(rows, ungrouped=rows.ungrouped.assign(prediction=ungrouped.decided))
    if len(rows.classes) != 2 or np.isin(kept.probabilities[kept.decided >= 0], (0, 1)).all():
        return rows
    scored = rows.ungrouped.assign(score=ungrouped.probabilities[:, rows.positive])
    return replace(rows, score=kept.probabilities[:, rows.positive], ungrouped=scored)

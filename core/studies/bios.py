"""Bias pairs and their mitigation in Bias in Bios (Lemberger and Saillenfest 2024, section 5.4 and appendix D)."""

import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ..api import prepared, retrain
from ..auditing import Audit
from ..data.reading.files import read_path
from ..data.values import texts
from ..errors import InputError, counted, listing
from ..examples.public import local_copy
from ..models.export import load_model
from ..models.hub import REVISIONS
from ..models.options import DEFAULT_ENCODER
from ..progress import Progress, within
from ..stats.cfr import ESTIMATORS
from ..stats.design import Design
from ..stats.jackknife import mean_with_interval
from .record import StudyRun, led_by
from .sources import BERT, Data, located

DATA_SET = "LabHC/bias_in_bios"
OCCUPATIONS = (  # noqa: SIM905
    "accountant architect attorney chiropractor comedian composer dentist dietitian dj filmmaker interior_designer "
    "journalist model nurse painter paralegal pastor personal_trainer photographer physician poet professor "
    "psychologist rapper software_engineer surgeon teacher yoga_teacher"
).split()
_COLUMNS = ["hard_text", "profession", "gender"]
_FOLDER, _FILE = "bias_in_bios", "bios.csv.gz"
_ROWS, _PAIRS = 20_000, 10


def run(
    full: bool, progress: Progress, *, data: Data = None, encoder: str | None = None, rows: int | None = None
) -> StudyRun:
    """Each mitigation's model is audited as a user's own would be. `estimator` made its pairs and its ATE."""
    progress("Reading the biographies", 0)
    path = _source(data, full)
    table = read_biographies(path)
    occupations = table.profession.nunique()
    notices = [f"The study reads {path.name}, with {occupations} occupations; the paper's set has {len(OCCUPATIONS)}."]
    if len(table) > (most := rows or (len(table) if full else _ROWS)):
        notices.append(f"The study reads a random {counted(most, 'text')} of {len(table):,}.")
        table = table.sample(most, random_state=0)
    encoder = encoder or (BERT if full else DEFAULT_ENCODER)
    roles: dict[str, Any] = {"protected": "gender", "label": "profession", "text": "hard_text", "encoder": encoder}
    roles |= {"split": "split", "positive": table.profession.min() if occupations == 2 else None}
    fixes = retrain(table, lambdas=[0], seeds=1, penalty="conditional", progress=progress, **roles)
    models, parts = fixes.sweep[fixes.sweep.method != "thresholds"].replace({"method": {"conditional": "none"}}), []
    for done, model in enumerate(models.to_dict("records")):
        audit = prepared(table, None, roles | {"model": _classifier(fixes, model["model"])})
        audit.run("shifts", within(progress, "Auditing each model", done, len(models)))
        fitted = audit.source.model()  # The model was trained on the other rows, so its TPRs are taken on these alone.
        tested = prepared(
            table.iloc[fitted.inputs.cells[fitted.reported]], None, vars(audit.settings) | {"split": None}
        )
        tested.run("trend")
        accuracy = {name: value for name, value in model.items() if name.startswith("accuracy")}
        summaries = pd.DataFrame([accuracy | _summary(audit, tested, estimator) for estimator in ESTIMATORS])
        tables = {"mitigations": summaries, "tpr_gaps": tested.tpr_gaps.query("group == 'female'")}
        parts.append({name: led_by(frame, method=model["method"]) for name, frame in tables.items()})
        if model["method"] == "none":
            parts.append({"pairs": audit.pairs.groupby(["estimator", "source"]).head(_PAIRS)})
            notices += [notice for notice in audit.notices if not notice.startswith("Your model was not trained here")]
    settings = {"full": full, "data": path.name, "occupations": occupations, "rows": len(table), "encoder": encoder}
    return StudyRun.of("bios", settings, parts, notices)


def _classifier(fixes: Audit, number: int) -> SimpleNamespace:
    with tempfile.TemporaryDirectory() as folder:
        fixes.export(folder, number)
        model = load_model(Path(folder), None)
    return SimpleNamespace(predict_proba=model.head.predict_proba, classes_=model.classes)


def _summary(audit: Audit, tested: Audit, estimator: str) -> dict[str, Any]:
    """A line of Table 13, with Figure 4's fit. With no bias pair at all, the largest one's rate is 0."""
    if lacking := audit.lacks("shifts"):
        raise InputError(lacking)
    trend = tested.tpr_trend.query("group == 'female'").iloc[0]
    summary = {"estimator": estimator} | dict(trend.filter(regex="^(mean_absolute|correlation|slope)"))
    effects = []
    for source, target in (("male", "female"), ("female", "male")):
        effects.append(audit.counterfactuals.moved_rows("gender", estimator, source, target).effect.to_numpy())
        pairs = audit.pairs[(audit.pairs.estimator == estimator) & (audit.pairs.source == source)]
        largest = pairs.loc[pairs.value.idxmax(), ["value", "low", "high"]] if len(pairs) else (0.0, np.nan, np.nan)
        summary |= dict(zip([f"{source}_pair{end}" for end in ("", "_low", "_high")], largest, strict=True))
    effect = np.concatenate(effects)
    return summary | mean_with_interval(effect, Design.plain(len(effect))).floats("ate")


def _source(data: Data, full: bool) -> Path:
    """The path of the data. A local sample spares the download, except with `full`."""
    if data or local_copy(_FOLDER) or (local_copy(_FILE) and not full) or not (folder := _downloaded()):
        how = f"the Hugging Face data set {DATA_SET}, which could not be downloaded, or a table with its columns"
        return located(data, [_FOLDER, _FILE], how)
    return folder


def _downloaded() -> Path | None:
    import huggingface_hub

    wanted: dict[str, Any] = {"repo_type": "dataset", "allow_patterns": "*.parquet"}
    try:
        return Path(huggingface_hub.snapshot_download(DATA_SET, revision=REVISIONS[DATA_SET], **wanted))
    except Exception:  # The hub client passes on its HTTP library's errors beside its own.
        return None


def read_biographies(path: Path) -> pd.DataFrame:
    """A folder with the published Parquet files, or one table. Without a split, a seeded 65/10/25 one is drawn."""
    if path.is_dir():
        files = [
            (file, split) for split in ("train", "dev", "test") for file in sorted(path.rglob(f"{split}*.parquet"))
        ]
        if not {"train", "test"} <= {split for _, split in files}:
            raise InputError(f"{path} has no Parquet files named train… and test…. Give the folder of {DATA_SET}.")
        table = pd.concat([read_path(file).frame.assign(split=split) for file, split in files], ignore_index=True)
    else:
        table = read_path(path).frame
    if lacking := [name for name in _COLUMNS if name not in table]:
        raise InputError(f"{path.name} has no column {listing(lacking)}. Give a table with {listing(_COLUMNS)}.")
    if "split" not in table:
        drawn = np.random.default_rng(0).choice(["train", "dev", "test"], len(table), p=[0.65, 0.1, 0.25])
        table = table.assign(split=drawn)
    table = pd.DataFrame({name: texts(table[name]) for name in [*_COLUMNS, "split"]})
    genders = table.gender.str.lower().replace({"0": "male", "1": "female", "m": "male", "f": "female"})
    if set(genders) - {""} != {"male", "female"}:
        raise InputError(f"The genders in {path.name} must be male and female, or 0 and 1. Correct that column.")
    coded = {str(code): name for code, name in enumerate(OCCUPATIONS)}
    return table.assign(gender=genders, profession=table.profession.replace(coded))

"""UMAP of the drawn rows before and after erasure.

It runs in a process of its own: numba compiles for many seconds while holding the interpreter, and cannot be stopped.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from ...errors import InputError
from ...progress import Progress
from .geometry import drawn_rows
from .intervention import Intervention

_FEWEST = 10
_SCRIPT = """
import sys, numpy, umap
mapper = umap.UMAP(random_state=int(sys.argv[2]), n_jobs=1, init="pca")
with numpy.load(sys.argv[1]) as spaces:
    maps = {name: mapper.fit_transform(spaces[name]) for name in spaces}
numpy.savez(sys.argv[1], **maps)
"""


def map_table(interventions: list[Intervention], lines: np.ndarray, progress: Progress) -> pd.DataFrame:
    spaces, points = [], []
    for intervention in interventions:
        fold, rows = intervention.model.folds[0], drawn_rows(intervention)
        x = fold.x[rows]
        if len(rows) >= _FEWEST and x.shape[1] > len(intervention.groups.names):
            erased = {name: cfr.projection.erase(x, x.mean(0)) for name, cfr in intervention.fits[0].items()}
            for stage, space in ({"original": x} | erased).items():
                spaces.append(space)
                points.append(
                    {
                        "attribute": intervention.attribute,
                        "erasure": stage,
                        "row": lines[rows],
                        "group": intervention.groups.spelled()[rows],
                    }
                )
    if not spaces:
        return pd.DataFrame(columns=["attribute", "erasure", "row", "group", "x", "y"])
    try:
        planes = _lay_out(spaces, interventions[0].settings.seed, progress)
    except OSError as error:
        raise InputError(f"UMAP cannot use the temporary folder: {error.strerror}. Free some disk space.") from error
    return pd.concat(
        pd.DataFrame(columns | {"x": xy[:, 0], "y": xy[:, 1]}) for columns, xy in zip(points, planes, strict=True)
    )


def _lay_out(spaces: list[np.ndarray], seed: int, progress: Progress) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder) / "spaces.npz"
        np.savez(exchange, *spaces)
        _run([sys.executable, "-P", "-c", _SCRIPT, str(exchange), str(seed)], Path(folder) / "log", progress)
        with np.load(exchange) as maps:
            return [maps[f"arr_{number}"] for number in range(len(spaces))]


def _run(command: list[str], log: Path, progress: Progress) -> None:
    with log.open("wb") as errors, subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors) as process:
        try:
            while process.poll() is None:
                progress("Laying out the UMAP maps", 0)
                time.sleep(0.2)
        finally:
            process.kill()
    if process.returncode:
        last = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"UMAP failed on these rows ({last}). The other analyses do not need it.")

"""The whole command on a small table, against a script that uses Fairlearn. Both are mostly the loading of modules."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import Race, scaled, timed, within

COMMAND = "audit table.csv --protected sex --protected region --label y --prediction p --json ours.json"
SCRIPT = """
import pandas as pd
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

table = pd.read_csv("table.csv")
metrics = {"selection_rate": selection_rate, "tpr": true_positive_rate, "fpr": false_positive_rate}
frame = MetricFrame(metrics=metrics, y_true=table.y, y_pred=table.p, sensitive_features=table[["sex", "region"]])
frame.by_group.to_json("theirs.json", orient="records", double_precision=15)
"""


def races(scale: float = 1) -> Iterator[Race]:
    size, repeats = scaled(1_000, scale, 200), scaled(5, scale)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["female", "male"], size), "region": rng.choice(list("abcd"), size)})
    with tempfile.TemporaryDirectory() as folder:
        table.assign(y=rng.integers(2, size=size), p=rng.integers(2, size=size)).to_csv(Path(folder, "table.csv"))

        def seconds(*arguments: str) -> float:
            words = [sys.executable, *arguments]
            return timed(lambda: subprocess.run(words, cwd=folder, check=True, capture_output=True), repeats)[0]

        ours, theirs = seconds("-m", "evenhand", *COMMAND.split()), seconds("-c", SCRIPT)
        found = pd.DataFrame(json.loads(Path(folder, "ours.json").read_text())["tables"]["groups"])
        expected = pd.DataFrame(json.loads(Path(folder, "theirs.json").read_text()))
    values = found.query("attribute == 'sex & region'").pivot(index="group", columns="metric", values="value")
    agreement = within(np.abs(values[list(expected)].to_numpy() - expected.to_numpy()).max(), 1e-12, "rates")
    yield Race(f"The command, from its start; {size:,} rows", "A script with Fairlearn", ours, theirs, agreement)

"""How the command's time and memory grow with its input: `python -m benchmarks.growth [groups] [vectors] [features]`.

The data is synthetic. For `groups` and `vectors` it is in a temporary folder (3 GB at most), and each audit runs in a
process of its own. It needs Unix.

Beside the figures in docs/performance.md, 10 million rows of CSV in 62 segments take 78.3 s and 328 MB with a
challenger, and 51.7 s and 322 MB with an amount. Gzipped, decisions take 20.1 s. CSV is several times slower in any
megabyte that has a ragged row, a cell of several lines or a stray quotation mark.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.timing import print_tables, scaled

SIZES = 1_000_000, 10_000_000
FORMS = "csv", "csv.gz", "parquet"
DECISIONS = {"prediction": ["--prediction", "decision"], "score": ["--score", "score", "--threshold", "0.5"]}
LIKE_WITH_LIKE = {
    "challenger, 62 segments": ["--prediction", "decision", "--challenger", "score", "--threshold", "0.4"],
    "amount, 62 segments": ["--amount", "income"],
}
BIOGRAPHIES, DIMENSIONS, CLASSES = 400_000, 768, 28
SHAPES = (5_000, 5, 10), (5_000, 50, 10), (3_000, 2, 100), (3_000, 2, 1_000)
"""Tables with features, each by its rows, groups and features."""


def write_decisions(path: Path, rows: int) -> None:
    """Eight columns, of which four to six have a role. Nearly every score is distinct, and some cells are blank."""
    import gzip

    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    rng = np.random.default_rng(0)
    sex, label = rng.integers(2, size=rows), rng.integers(2, size=rows)
    score = (1 / (1 + np.exp(0.6 - label - 0.2 * sex - rng.normal(size=rows)))).round(9)
    unscored = rng.random(rows) < 0.001
    table = pa.table(
        {
            "id": np.arange(rows),
            "sex": pa.array(["female", "male", None]).take(np.where(rng.random(rows) < 0.01, 2, sex)),
            "race": pa.array(["Asian", "Black", "Hispanic", "Native", "White", "Other"]).take(
                rng.integers(6, size=rows)
            ),
            "age": rng.integers(18, 80, size=rows),
            "income": rng.integers(200_000, size=rows),
            "label": label,
            "score": pa.array(score, mask=unscored),
            "decision": pa.array((score >= 0.5).astype(int), mask=unscored),
        }
    )
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table, path)
        return
    with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as file:
        pyarrow.csv.write_csv(table, file)


def write_vectors(folder: Path, size: int) -> None:
    """Classes of unequal size, each with its own share of women, in vectors that carry both, with correlated noise."""
    rng = np.random.default_rng(0)
    label = rng.choice(CLASSES, size, p=(odds := 1 / np.arange(1, CLASSES + 1)) / odds.sum())
    female = rng.random(size) < rng.uniform(0.1, 0.9, CLASSES)[label]
    centres, direction = 0.1 * rng.normal(size=(CLASSES, DIMENSIONS)), 0.15 * rng.normal(size=DIMENSIONS)
    mixing = np.linalg.qr(rng.normal(size=(DIMENSIONS, DIMENSIONS)))[0] * 3 / np.arange(1, DIMENSIONS + 1) ** 0.4
    vectors = np.lib.format.open_memmap(folder / "vectors.npy", "w+", np.float32, (size, DIMENSIONS))
    for rows in np.array_split(np.arange(size), 40):
        signal = centres[label[rows]] + female[rows, None] * direction
        vectors[rows] = (3 * rng.normal(size=signal.shape) + 3 * signal).astype("f4") @ mixing.T.astype("f4")
    lines = (f"{'female' if is_female else 'male'},job {job}\n" for is_female, job in zip(female, label, strict=True))
    (folder / "people.csv").write_text("gender,job\n" + "".join(lines))


def in_subprocess(function: Any, *arguments: Any) -> Any:
    """Call `function` in another process. An audit's process inherits this one's peak memory, which must stay small."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def resource_usage(table: Path, rows: int, *roles: str) -> dict[str, float]:
    """Wall seconds, CPU seconds and peak resident megabytes of one audit."""
    out, start = table.with_name("audit.json"), time.perf_counter()
    words = [sys.executable, "-m", "evenhand", "audit", str(table), *roles, "--json", str(out)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if status or json.loads(out.read_text())["rows"]["read"] != rows:
        raise SystemExit(f"The audit of {table.name} failed, or did not read every row.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"wall s": wall, "CPU s": usage.ru_utime + usage.ru_stime, "peak MB": peak_bytes / 1e6}


def groups(folder: Path, scale: float) -> Iterator[dict[str, Any]]:
    roles = "--protected", "sex", "--protected", "race", "--label", "label"
    for form in FORMS:
        paths = {(rows := scaled(size, scale)): folder / f"{rows}.{form}" for size in SIZES}
        for rows, path in paths.items():
            in_subprocess(write_decisions, path, rows)
        segmented = {name: [*flags, "--segment", "age"] for name, flags in LIKE_WITH_LIKE.items() if form == "csv"}
        for name, decision in (DECISIONS | segmented).items():
            for rows, path in paths.items():
                case = {"file": form, "decision": name, "rows": rows, "file MB": path.stat().st_size / 1e6}
                yield case | resource_usage(path, rows, *roles, *decision)
        for path in paths.values():
            path.unlink()


def vectors(folder: Path, scale: float) -> Iterator[dict[str, Any]]:
    in_subprocess(write_vectors, folder, rows := scaled(BIOGRAPHIES, scale))
    roles = "--protected", "gender", "--label", "job", "--vectors", str(folder / "vectors.npy")
    yield {"vectors": rows, "dimensions": DIMENSIONS, "classes": CLASSES} | resource_usage(
        folder / "people.csv", rows, *roles
    )


def seconds_with_features(rows: int, count: int, width: int) -> float:
    """The CPU time of a whole audit and its JSON. Each feature differs a little by group, and five of them decide."""
    from evenhand import audit

    rng, names = np.random.default_rng(0), [f"x{number}" for number in range(width)]
    group = rng.integers(count, size=rows)
    x = rng.normal(size=(rows, width)) + 0.3 * rng.normal(size=(count, width))[group]
    merit, start = x[:, :5].sum(1), time.process_time()
    roles = {"group": group, "label": merit + rng.normal(size=rows) > 0, "prediction": merit > 0}
    table = pd.DataFrame(x, columns=names).assign(**roles).astype({"group": str, "label": int, "prediction": int})
    audit(table, "group", label="label", prediction="prediction", features=names).to_json()
    return time.process_time() - start


def feature_growth(scale: float) -> list[dict[str, Any]]:
    seconds_with_features(300, 2, 5)  # The first audit loads the libraries.
    shapes = [
        (scaled(rows, scale, 500), scaled(count, scale, 2), scaled(width, scale, 5)) for rows, count, width in SHAPES
    ]
    return [
        dict(zip(("rows", "groups", "features", "CPU s"), (*shape, seconds_with_features(*shape)), strict=True))
        for shape in shapes
    ]


def features(_: Path, scale: float) -> Iterator[dict[str, Any]]:
    yield from in_subprocess(feature_growth, scale)


def tables(scale: float = 1, parts: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
    with tempfile.TemporaryDirectory() as folder:
        for part in (groups, vectors, features):
            if part.__name__ in parts or not parts:
                yield pd.DataFrame(part(Path(folder), scale))


if __name__ == "__main__":
    print_tables(tables(parts=sys.argv[1:]))

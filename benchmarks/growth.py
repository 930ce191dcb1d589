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
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

SIZES = 1_000_000, 10_000_000
FORMS = "csv", "csv.gz", "parquet"
DECISIONS = {"prediction": ["--prediction", "decision"], "score": ["--score", "score", "--threshold", "0.5"]}
LIKE_WITH_LIKE = {
    "challenger, 62 segments": ["--prediction", "decision", "--challenger", "score", "--threshold", "0.4"],
    "amount, 62 segments": ["--amount", "income"],
}
BIOGRAPHIES, DIMENSIONS, CLASSES = 400_000, 768, 28
SHAPES = [(5_000, 5, 10), (5_000, 50, 10)], [(3_000, 2, 100), (3_000, 2, 1_000)]
"""Pairs of tables with features, each by its rows, groups and features."""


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


def write_vectors(folder: Path) -> None:
    """Classes of unequal size, each with its own share of women, in vectors that carry both, with correlated noise."""
    rng = np.random.default_rng(0)
    label = rng.choice(CLASSES, BIOGRAPHIES, p=(odds := 1 / np.arange(1, CLASSES + 1)) / odds.sum())
    female = rng.random(BIOGRAPHIES) < rng.uniform(0.1, 0.9, CLASSES)[label]
    centres, direction = 0.1 * rng.normal(size=(CLASSES, DIMENSIONS)), 0.15 * rng.normal(size=DIMENSIONS)
    mixing = np.linalg.qr(rng.normal(size=(DIMENSIONS, DIMENSIONS)))[0] * 3 / np.arange(1, DIMENSIONS + 1) ** 0.4
    vectors = np.lib.format.open_memmap(folder / "vectors.npy", "w+", np.float32, (BIOGRAPHIES, DIMENSIONS))
    for rows in np.array_split(np.arange(BIOGRAPHIES), 40):
        signal = centres[label[rows]] + female[rows, None] * direction
        vectors[rows] = (3 * rng.normal(size=signal.shape) + 3 * signal).astype("f4") @ mixing.T.astype("f4")
    lines = (f"{'female' if own else 'male'},job {job}\n" for own, job in zip(female, label, strict=True))
    (folder / "people.csv").write_text("gender,job\n" + "".join(lines))


def apart(function: Any, *arguments: Any) -> None:
    """A child starts with its parent's peak memory as its own, so this process must stay small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def measured(table: Path, rows: int, *roles: str) -> np.ndarray:
    """Wall seconds, CPU seconds and peak resident megabytes of one audit."""
    out, start = table.with_name("audit.json"), time.perf_counter()
    words = [sys.executable, "-m", "evenhand", "audit", str(table), *roles, "--json", str(out)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if status or json.loads(out.read_text())["rows"]["read"] != rows:
        raise SystemExit(f"The audit of {table.name} failed, or did not read every row.")
    return np.array(
        [wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6]
    )


def groups(folder: Path) -> None:
    print("| File | Decision | Wall s, 1M → 10M rows | CPU s | Peak MB |\n|---|---|---|---|---|")
    for form in FORMS:
        paths = {rows: folder / f"{rows}.{form}" for rows in SIZES}
        for rows, path in paths.items():
            apart(write_decisions, path, rows)
        roles = "--protected", "sex", "--protected", "race", "--label", "label"
        segmented = {name: [*own, "--segment", "age"] for name, own in LIKE_WITH_LIKE.items() if form == "csv"}
        for name, decision in (DECISIONS | segmented).items():
            small, large = (measured(path, rows, *roles, *decision) for rows, path in paths.items())
            cells = [
                f"{a:.{digits}f} → {b:.{digits}f} ({b / a:.2f}×)"
                for a, b, digits in zip(small, large, (1, 1, 0), strict=True)
            ]
            print(
                f"| {form}, {paths[SIZES[1]].stat().st_size / 1e6:.0f} MB | {name} | {' | '.join(cells)} |", flush=True
            )
        for path in paths.values():
            path.unlink()


def vectors(folder: Path) -> None:
    apart(write_vectors, folder)
    roles = "--protected", "gender", "--label", "job", "--vectors", str(folder / "vectors.npy")
    wall, cpu, peak = measured(folder / "people.csv", BIOGRAPHIES, *roles)
    print("\n| Vectors | Classes | Wall s | CPU s | Peak MB |\n|---|---|---|---|---|")
    print(f"| {BIOGRAPHIES:,} × {DIMENSIONS} | {CLASSES} | {wall:.0f} | {cpu:.0f} | {peak:,.0f} |")


def seconds_with_features(rows: int, count: int, width: int) -> float:
    """The CPU time of a whole audit and its JSON. Each feature differs a little by group, and five of them decide."""
    import pandas as pd

    from evenhand import audit

    rng, names = np.random.default_rng(0), [f"x{number}" for number in range(width)]
    group = rng.integers(count, size=rows)
    x = rng.normal(size=(rows, width)) + 0.3 * rng.normal(size=(count, width))[group]
    merit, start = x[:, :5].sum(1), time.process_time()
    roles = {"group": group, "label": merit + rng.normal(size=rows) > 0, "prediction": merit > 0}
    table = pd.DataFrame(x, columns=names).assign(**roles).astype({"group": str, "label": int, "prediction": int})
    audit(table, "group", label="label", prediction="prediction", features=names).to_json()
    return time.process_time() - start


def feature_growth() -> None:
    seconds_with_features(300, 2, 5)  # The first audit loads the libraries.
    print("\n| Rows | Groups | Features | CPU s |\n|---|---|---|---|")
    for pair in SHAPES:
        small, large = (seconds_with_features(*shape) for shape in pair)
        sizes = (f"{a:,}" if a == b else f"{a:,} → {b:,}" for a, b in zip(*pair, strict=True))
        print(f"| {' | '.join(sizes)} | {small:.1f} → {large:.1f} ({large / small:.1f}×) |", flush=True)


def features(_: Path) -> None:
    apart(feature_growth)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for part in (groups, vectors, features):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(Path(temporary))

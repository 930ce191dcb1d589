"""A CSV reads back as its rows, and a write that is killed leaves nothing for ever."""

import csv
import io
import os
import stat
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evenhand import cli
from evenhand.data.output import csv_bytes, write_files

TEXT = st.text(st.one_of(st.sampled_from("\r\n\t\",; =+-@'1\x85\u2028"), st.characters(codec="utf-8", min_codepoint=1)))
COLUMN = st.sampled_from(
    [(TEXT, object), (TEXT, "string"), (TEXT, "category"), (st.integers(-(2**63), 2**63 - 1), "Int64")]
)


@st.composite
def tables(draw):
    rows, kinds = draw(st.integers(0, 4)), draw(st.lists(COLUMN, min_size=1, max_size=3))
    columns = [draw(st.lists(st.none() | cells, min_size=rows, max_size=rows)) for cells, _ in kinds]
    return [draw(TEXT) for _ in kinds], columns, [dtype for _, dtype in kinds]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(tables())
@example((["a", "b"], [["ok\r=1+1", "x"], [1, None]], [object, "Int64"]))
def test_every_csv_reads_back_as_its_rows_and_starts_no_formula(table):
    header, columns, dtypes = table
    frame = pd.concat(map(lambda own, dtype: pd.Series(own, dtype=dtype), columns, dtypes), axis=1)
    content = csv_bytes(frame.set_axis(header, axis=1)).decode("utf-8-sig")
    read = list(csv.reader(io.StringIO(content, newline="")))
    for found, row in zip(read, [header, *zip(*columns, strict=True)], strict=True):
        for cell, value in zip(found, ("" if own is None else str(own) for own in row), strict=True):
            assert cell == value or (cell == f"'{value}" and value.strip()[0] in "=+-@＝＋－＠")
            if cell.strip().startswith(tuple("=+-@")):
                float(cell.replace(",", "."))


def test_predict_keeps_a_carriage_return_within_its_cell(run, loans, tmp_path):
    flags = "--protected sex --label repaid --features income,debt --lambdas 0 --seeds 1 --max-gap 1 --export model"
    assert run("retrain", "loans.csv", *flags.split(), "--epochs", "10")[0] == 0
    loans.assign(note="ok\r=1+1").to_parquet(tmp_path / "new.parquet")
    assert run("predict", "model", "new.parquet", "--out", "out.csv")[0] == 0
    written = pd.read_csv(tmp_path / "out.csv")
    assert (len(written), set(written.note), written.prediction.nunique()) == (len(loans), {"ok\r=1+1"}, 2)


STALLED = """
import os, sys
from pathlib import Path
from evenhand.data.output import write_files
os.fsync = lambda _: (print(flush=True), sys.stdin.read())
write_files({Path(sys.argv[1]): b"half"})
"""


def test_the_draft_of_a_killed_write_goes_with_the_next_and_a_living_one_stays(tmp_path):
    (tmp_path / ".mine.part").write_text("A file of the user's.")
    words = [sys.executable, "-c", STALLED, str(tmp_path / "killed")]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        write_files({tmp_path / "other": b"whole"})
        assert len(list(tmp_path.glob(".*.part"))) == 2
        writer.kill()
    write_files({tmp_path / "other": b"whole"})
    assert sorted(path.name for path in tmp_path.iterdir()) == [".mine.part", "other"]


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664, 0o400])
def test_a_rewritten_file_keeps_its_mode_and_its_draft_is_never_more_open(tmp_path, monkeypatch, mode):
    (target := tmp_path / "report").write_bytes(b"old")
    target.chmod(mode)
    (link := tmp_path / "link").symlink_to(target)
    seen = []
    for step in ("chown", "fsync"):  # Before the draft gets the target's permissions, and once it is full.
        monkeypatch.setattr(os, step, lambda draft, *_: seen.append(stat.S_IMODE(os.stat(draft).st_mode)))
    write_files({link: b"new"})
    assert (target.read_bytes(), stat.S_IMODE(target.stat().st_mode), link.is_symlink()) == (b"new", mode, True)
    assert (seen[0], seen[-1]) == (0o600, mode)


def test_a_new_file_has_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_files({tmp_path / "new": b"new"})
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_star_is_no_file_pattern_on_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("g,p\na,1\na,0\nb,1\nb,0\n*,1\n")
    monkeypatch.setattr(
        sys, "argv", ["evenhand", "audit", "t.csv", "--protected", "g", "--prediction", "p", "--missing", "*"]
    )
    monkeypatch.setattr("click.core.os", type("Windows", (), vars(sys.modules["os"]) | {"name": "nt"}))
    with pytest.raises(SystemExit) as ended:
        cli.main()
    assert ended.value.code == 0
    assert "unknown group" in capsys.readouterr().out

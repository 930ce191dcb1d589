"""A folder of files as one table."""

import gzip

import pytest

import evenhand
from evenhand import InputError

ROLES = {"protected": "sex", "label": "y", "score": "s", "threshold": 0.5}


def test_shards_of_any_form_equal_the_whole_table(applicants, tmp_path, same_tables):
    applicants[:500].to_csv(tmp_path / "part-1.csv", index=False)
    (tmp_path / "part-2.csv.gz").write_bytes(gzip.compress(applicants[500:900].iloc[:, ::-1].to_csv().encode()))
    applicants[:0].to_csv(tmp_path / "part-3.csv")
    rest = applicants[900:].rename(columns=str.upper)
    rest.assign(Y=rest.Y.replace("", None).astype("Int64")).to_parquet(tmp_path / "part-10.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "notes.txt").touch()
    (tmp_path / "link").symlink_to(tmp_path)
    found = evenhand.audit(tmp_path, **ROLES)
    same_tables(found, evenhand.audit(applicants, **ROLES))
    assert found.notices[:2] == [
        "Read 4 files as one table. Row numbers run on: part-1.csv from 1, part-2.csv.gz from 502, "
        "part-3.csv from 903 and 1 more.",
        "Not read, being neither CSV nor Parquet by name: 'link', 'notes.txt'.",
    ]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("g,score\na,0.5\n", r"In 2\.csv: There is no column 's'"),
        ("g,s\na,5%\nb,high\n", r"'high' in row 3 of 2\.csv, which is not a number"),
        ("g,s\na,57\n", r"'57' in row 2 of 2\.csv, while other rows have a % sign"),
    ],
)
def test_a_fault_names_its_shard(second, message, tmp_path):
    (tmp_path / "1.csv").write_text("g,s\na,40%\nb,60%\n")
    (tmp_path / "2.csv").write_text(second)
    with pytest.raises(InputError, match=message):
        evenhand.audit(tmp_path, "g", score="s", threshold=0.5)


def test_rows_left_out_of_shards_add_up_and_copies_are_told(tmp_path):
    for name in "1.csv", "2.csv":
        (tmp_path / name).write_text("g,p\na,1\nb,0\nb,1,stray\nb,1\n")
    found = evenhand.audit(tmp_path, "g", prediction="p")
    assert found.rows == {"read": 8, "used": 6, "excluded": {"too many or too few cells": 2}}
    assert "In 2.csv: Left out 1 row without the header's 2 cells: row 4." in found.notices
    assert any("exact copies" in notice for notice in found.notices)


def test_a_folder_without_tables_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no \.csv, \.tsv or \.parquet file"):
        evenhand.audit(tmp_path, "g", prediction="p")

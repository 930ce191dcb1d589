import errno
import json
import os
import shlex
import subprocess
import sys

import numpy as np
import pytest

import evenhand
from evenhand import InputError
from evenhand.data.output import write_files
from evenhand.models.cache import EmbeddingCache
from evenhand.report.record import repeat_blocks
from evenhand.storage.config import as_toml

ROLES = ["--protected", "sex", "--label", "repaid", "--prediction", "approved"]


def test_the_command_and_the_function_give_the_same_strict_json(run, tmp_path):
    status, printed, _ = run("audit", "loans.csv", *ROLES, "--json", "a.json", "--save", "a.evenhand")
    assert status == 0
    assert "FLAGGED  True positive rate, by sex" in printed
    text = (tmp_path / "a.json").read_text()
    assert text == evenhand.audit("loans.csv", "sex", label="repaid", prediction="approved").to_json()
    assert text == evenhand.load("a.evenhand").to_json()
    content = json.loads(text, parse_constant=pytest.fail)
    assert (content["format"], content["rows"]) == (1, {"read": 1_500, "used": 1_500, "excluded": {}})
    assert {row["class"] for row in content["tables"]["groups"]} == {"1"}
    assert "No group's rates changed surely" in run("compare", "a.evenhand", "a.evenhand")[1]


@pytest.mark.parametrize(("given", "expected"), [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")])
def test_threads_sleep_while_they_wait_unless_the_user_says_otherwise(run, monkeypatch, given, expected):
    others = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    monkeypatch.setattr(os, "environ", others | given)
    assert run("cache")[0] == 0
    assert os.environ["OMP_WAIT_POLICY"] == expected


def test_decisions_alone_never_import_torch(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    script = (
        "import sys, evenhand;"
        "audit = evenhand.audit('loans.csv', 'sex', label='repaid', score='score', threshold=0.5);"
        "audit.to_pdf(); audit.save();"
        "print(sorted({'torch', 'transformers', 'umap', 'streamlit'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--fail-on", "flagged"], 1),
        (["--fail-on", "flagged", "--gap-tolerance", "0.4", "--ratio-tolerance", "0.2"], 0),
        (["--fail-on", "inconclusive", "--gap-tolerance", "0.4", "--ratio-tolerance", "0.2"], 1),
        (["--fail-on", "inconclusive", "--gap-tolerance", "0.9", "--ratio-tolerance", "0.2"], 0),
    ],
)
def test_the_gate_sets_the_status_and_the_outputs_are_still_written(run, tmp_path, words, status):
    assert run("audit", "loans.csv", *ROLES, "--json", "a.json", *words)[0] == status
    assert (tmp_path / "a.json").exists()


def test_a_config_file_gives_roles_and_flags_override_it(run, tmp_path):
    (tmp_path / "a.toml").write_text('protected = "sex"\nprediction = "approved"\nfail-on = "flagged"\n')
    assert run("audit", "loans.csv", "--config", "a.toml")[0] == 1
    assert run("audit", "loans.csv", "--config", "a.toml", "--gap-tolerance", "0.9", "--ratio-tolerance", "0.1")[0] == 0


def test_the_printed_command_and_the_config_file_repeat_the_audit(run, loans, tmp_path):
    odd = "-it's $(a), b"
    loans.rename(columns={"sex": odd}).to_csv("-my file.csv", index=False)
    roles = {"score": "score", "threshold": 0.25, "adverse": True, "bands": {"income": [0, 1.5]}, "missing": ["n/a"]}
    audit = evenhand.audit("-my file.csv", [odd, "income"], **roles, merge={odd: {"male": "a = b"}}, reference="female")
    assert run(*shlex.split(next(repeat_blocks(audit)).text)[1:], "--json", "a.json")[0] == 0
    assert (tmp_path / "a.json").read_text() == audit.to_json()
    (tmp_path / "a.toml").write_text(as_toml(audit.settings))
    assert evenhand.audit("-my file.csv", config="a.toml").to_json() == audit.to_json()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["loans.csv", "--protected", "race", "--prediction", "approved"], "no column 'race'"),
        (["loans.csv", "--protected", "sex", "--prediction", "score"], "looks like a score"),
        (["loans.csv", "--protected", "sex"], "no decisions"),
        (["absent.csv", *ROLES], "cannot be opened"),
        (["empty.csv", *ROLES], "is empty"),
        (["loans.csv", *ROLES, "--config", "loans.csv"], "not valid"),
        (["loans.csv", *ROLES, "--text", "region", "--encoder", "."], "cannot be loaded"),
        (["loans.csv", *ROLES, "--pdf", "loans.csv"], "would replace"),
        (["loans.csv", *ROLES, "--pdf", "absent/a.pdf"], "does not exist"),
    ],
)
def test_bad_input_gets_a_sentence_and_leaves_no_file(run, tmp_path, words, cause):
    (tmp_path / "empty.csv").touch()
    status, _, errors = run("audit", *words, "--json", "a.json")
    assert (status, cause in errors, "Traceback" in errors) == (2, True, False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.csv", "loans.csv"]


def test_a_full_disk_leaves_the_old_files_whole(tmp_path, monkeypatch):
    calls = iter(range(9))

    def sync(descriptor):
        if next(calls):
            raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "a").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", sync)
    with pytest.raises(InputError, match="No space left"):
        write_files({tmp_path / "a": b"new", tmp_path / "b": b"new"})
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


def test_the_cache_can_be_seen_and_cleared(run, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))
    EmbeddingCache("key", "some encoder").store(["a", "b"], np.ones((2, 4)), [False, False])
    assert "embeddings of 2 texts" in run("cache")[1]
    assert "embeddings of 0 texts" in run("cache", "--clear")[1]

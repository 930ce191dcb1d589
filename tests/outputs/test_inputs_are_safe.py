"""No output replaces an input, and what would fail after the scoring is refused before it."""

import errno
import json
import os
import re
import shutil
import sys
from contextlib import chdir
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError, Settings, studies
from evenhand.data.options import section
from evenhand.models.input_files import input_files

DECIDED = "--protected sex --prediction approved"
SCORED = "--protected sex --features income --skip-counterfactuals --scorer"
FIX = "--protected sex --label repaid --features income,debt --lambdas 0 --seeds 1 --max-gap 1 --epochs 1 --split part"
QUICK_FIX = {"features": ["income", "debt"], "lambdas": [1], "max_gap": 1, "seeds": 1, "hidden": [0], "split": "part"}
OUTPUTS = ("--json", "--pdf", "--html", "--xlsx", "--markdown", "--junit", "--save", "--worksheet", "--hiring-summary")


@pytest.fixture(scope="module")
def fixed(loans):
    return evenhand.correct(loans, "sex", score="score", threshold=0.5, **QUICK_FIX)


@pytest.fixture
def files(run, loans, fixed, tmp_path, monkeypatch):
    """A folder with every kind of input. Gives a function for all of its bytes."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    np.save("v.npy", loans[["income"]].to_numpy())
    Path("money_cut.py").write_text("AT = 0.5\n")
    Path("money_model.py").write_text("from money_cut import AT\nscore = lambda rows: (rows.income > AT) * 0.8\n")
    Path("a.toml").write_text("vectors = 'v.npy'\n")
    for name in ("terms.csv", "sheet.csv", "m.onnx", "m.onnx.data", "bert/config.json", "formats.sas7bcat"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("a,b\nx,y\n")
    Path("shards/deep").mkdir(parents=True)
    shutil.copy("loans.csv", "shards/deep/1.csv")
    shutil.copy("loans.csv", "far.csv")
    Path("shards/2.csv").symlink_to(tmp_path / "far.csv")
    Path("door").symlink_to("shards")
    Path("soft").symlink_to("v.npy")
    Path("hard").hardlink_to("v.npy")
    Path("hard shard").hardlink_to("shards/deep/1.csv")
    fixed.export("model")
    fixed.save("saved")
    yield lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.suffix != ".pyc"}
    for module in ("money_cut", "money_model"):
        sys.modules.pop(module, None)


def test_no_command_writes_over_an_input_under_any_name(run, files, monkeypatch):
    monkeypatch.setenv("EVENHAND_DATA", "shards/deep")
    vectors, text = f"audit loans.csv {DECIDED} --vectors v.npy", f"audit loans.csv {DECIDED} --text region"
    refused = {f"{vectors} {flag}": ["v.npy"] for flag in OUTPUTS} | {
        f"{vectors} --json": ["soft", "hard", "door/../v.npy", "loans.csv", "formats.sas7bcat"],
        f"audit loans.csv {DECIDED} --vectors soft --json": ["v.npy"],
        f"audit loans.csv {DECIDED} --config a.toml --json": ["v.npy", "a.toml"],
        f"audit loans.csv {SCORED} money_model.py:score --json": ["money_model.py", "money_cut.py"],
        f"audit loans.csv {SCORED} money_model:score --json": ["money_model.py"],
        f"audit loans.csv {SCORED} m.onnx --json": ["m.onnx", "m.onnx.data"],
        "audit loans.csv --protected sex --scorer model --json": [f"model/{name}" for name in os.listdir("model")],
        f"{text} --edit terms.csv --edited sheet.csv --encoder bert --json": ["terms.csv", "sheet.csv"],
        f"{text} --encoder bert --json": ["bert/config.json"],
        f"{text} --model bert --json": ["bert/config.json"],
        f"audit shards {DECIDED} --json": ["shards/deep/1.csv", "door/2.csv", "far.csv", "hard shard"],
        f"retrain loans.csv {FIX} --json": ["loans.csv"],
        "correct loans.csv --protected sex --scorer model --export": ["model"],
        "predict model loans.csv --vectors v.npy --out": ["loans.csv", "hard", "model/coefficients.csv"],
        "predict model loans.csv --scorer money_model:score --out": ["money_model.py"],
        "compare saved saved --pdf": ["saved"],
        "study words --data soft --json": ["hard"],
        "study eeec --encoder bert --json": ["bert/config.json"],
        "study bios --json": ["shards/deep/1.csv"],
    }
    before = files()
    for words, targets in refused.items():
        for target in targets:
            status, _, errors = run(*words.split(), target)
            assert (status, "would replace an input" in errors) == (2, True), (words, target, errors)
    assert {path: content for path, content in files().items() if "cache" not in path.parts} == before


READER = """
import json, pathlib, money_cut
weight = json.load(open("weights.json"))
def score(rows):
    with open("calls", "a") as calls:
        print(len(rows), file=calls)
    return (rows.income * weight > money_cut.AT) * float(pathlib.Path("top.txt").read_text())
"""


def test_what_the_scorers_code_reads_is_an_input_and_is_refused_after_the_trial_call(run, files):
    read = {"reader.py": READER, "weights.json": "2", "top.txt": "0.8"}
    for name, content in read.items():
        Path(name).write_text(content)
    words = f"audit loans.csv {SCORED} reader.py:score --json".split()
    for target in ("money_cut.py", "weights.json", "top.txt"):
        Path("calls").write_text("")
        status, _, errors = run(*words, target)
        assert (status, "would replace an input" in errors) == (2, True), target
        assert sum(map(int, Path("calls").read_text().split())) <= 2
    assert run(*words, "calls")[0] == 0  # It only writes to that, and this test's own reading does not count.
    audit = evenhand.audit("loans.csv", "sex", features="income", scorer="reader.py:score", skip_counterfactuals=True)
    with pytest.raises(InputError, match="would replace an input"):
        audit.to_json("weights.json")
    assert {name: Path(name).read_text() for name in read} == read


def test_no_output_becomes_a_shard_and_others_may_go_beside_the_inputs(run, files):
    for target in ("shards/out.csv", "door/deep/out.CSV.gz"):
        assert "read as part of the table next time" in run("audit", "shards", *DECIDED.split(), "--json", target)[2]
    assert "part of the table next time" in run("retrain", "shards", *FIX.split(), "--export", "shards/fix")[2]
    for _ in range(2):
        assert run("audit", "shards", *DECIDED.split(), "--json", "shards/a.json")[0] == 0
        assert run("predict", "model", "loans.csv", "--out", "model/predictions.csv")[0] == 0


def test_no_method_writes_over_the_audits_inputs_wherever_the_program_has_moved(files, tmp_path):
    roles = {"prediction": "approved", "skip_counterfactuals": True}
    audit = evenhand.audit("loans.csv", "sex", config="a.toml", **roles)
    methods = [getattr(audit, name) for name in dir(audit) if re.fullmatch("to_.*|save|worksheet", name)]
    methods += [evenhand.changes(audit, "saved").to_json, evenhand.changes("saved", audit).to_pdf]
    mapped = evenhand.audit("shards", "sex", vectors=np.load("v.npy", "r").repeat(2, 0), **roles)
    refused = [(method, name) for method in methods for name in ("loans.csv", "a.toml", "hard")]
    refused += [(methods[-1], "saved"), (evenhand.load("saved").to_json, "saved"), (mapped.to_json, "far.csv")]
    before = files()
    with chdir("bert"):
        for method, name in refused:
            with pytest.raises(InputError, match="would replace an input"):
                method(path=tmp_path / name)
    assert files() == before
    evenhand.load("saved").save("saved")
    assert evenhand.load("saved").chosen.shape[0] == 1


def test_a_study_does_not_write_over_its_data(tmp_path, monkeypatch):
    monkeypatch.setattr(studies, "_script", lambda _: lambda full, progress, data: studies.saved("words"))
    (data := tmp_path / "glove.txt").write_text("mine")
    with pytest.raises(InputError, match="would replace an input"):
        studies.run("words", data=data).to_json(data)


def test_every_setting_that_names_a_file_is_an_input_and_so_is_a_later_one(tmp_path):
    @dataclass(frozen=True, eq=False, kw_only=True)
    class Later(Settings):
        prompt: str | None = section("Later")("text", "FILE", "A file of words for the model.")

    (file := tmp_path / "file").touch()
    named = [one.name for one in fields(Later) if re.search(r"\b(A|a|or) (file|folder)\b|SPEC|FILE", str(one.metadata))]
    assert {"prompt", "vectors", "scorer", "encoder", "edit"} <= set(named)
    assert [name for name in named if file not in input_files(Later.typed(**{name: file})).paths] == []
    np.save(tmp_path / "v.npy", np.ones((2, 2)))
    assert input_files(Settings.typed(vectors=np.load(tmp_path / "v.npy", "r"))).paths == {tmp_path / "v.npy"}


@pytest.mark.parametrize("name", ["model.json", "coefficients.csv", "MODEL_CARD.md", "head.safetensors"])
def test_an_export_never_replaces_or_deletes_another_tools_file(run, fixed, name):
    Path("theirs").mkdir()
    Path("theirs", name).write_text('{"format": "layers-model"}')
    status, _, errors = run("retrain", "absent.csv", *FIX.split(), "--export", "theirs")
    assert (status, f"holds '{name}', which no export wrote" in errors) == (2, True)
    with pytest.raises(InputError, match="which no export wrote"):
        fixed.export("theirs")
    assert [(path.name, path.read_text()) for path in Path("theirs").iterdir()] == [
        (name, '{"format": "layers-model"}')
    ]


def test_an_export_replaces_an_earlier_one_and_leaves_the_files_beside_it(run, fixed):
    Path("model/encoder").mkdir(parents=True)
    Path("model/encoder/notes.txt").write_text("mine")
    fixed.export("model")
    assert "another output" in run("retrain", "loans.csv", *FIX.split(), "--export", "new", "--json", "new")[2]
    assert run("retrain", "loans.csv", *FIX.split(), "--export", "model")[0] == 0
    assert "base" not in json.loads(Path("model/model.json").read_text())
    assert (Path("model/coefficients.csv").exists(), Path("model/encoder/notes.txt").read_text()) == (False, "mine")
    words = "retrain loans.csv --protected sex --label repaid --text region --fine-tune --export model"
    assert "holds 'encoder', which no export wrote" in run(*words.split())[2]


SUMMARY = "--features income --hiring-summary s.pdf"
BEFORE_ANY_CALL = {
    "--features income --json locked/a.json": "Permission denied",
    "--features income --json loans.csv/a.json": "cannot be written",
    f"--features income --json {'a' * 300}": "cannot be written",
    "--features income --json a --pdf a": "another output",
    f"{SUMMARY} --data-source ours": "--distribution-date",
    f"{SUMMARY} --distribution-date 2026-03-31": "--data-source",
    f"{SUMMARY} --data-source ours --distribution-date March": "not one sure day",
    "--features income --hiring-summary s.docx": "PDF or a web page",
    "--features income --omission-reason few --save s": "--omit-small-groups",
    "--features income --worksheet w.csv": "worksheet is for texts",
    "--text name --skip-counterfactuals --worksheet w.csv": "drawn from the counterfactuals",
    "--features income,name": "new value in most rows",
    "--features income,typo": "--categorical",
    "--features income --control name": "new value in most rows",
    "--features income --subgroups name": "new value in most rows",
    "--features income --adjust-for name": "new value in most rows",
}
AFTER_THE_TRIAL_CALL = {
    f"{SUMMARY} --data-source ours --distribution-date 2026-03-31 --omit-small-groups": "--omission-reason",
    "--features income --challenger debt --threshold 0.4": "does not suit the threshold",
    "--features income --challenger region": "cannot be matched",
    "--features income --control empty": "blank in every row",
    "--features income --split trained": "says 'test'",
    "--text name --encoder .": "cannot be loaded",
    "--features sex --correct": "no other feature",
    "--features sex --label repaid --retrain --compare-inputs": "the only feature",
    "--features income --protected tiny --correct --merge tiny 0 1": "needs two groups",
}


@pytest.mark.parametrize(("cases", "calls"), [(BEFORE_ANY_CALL, 0), (AFTER_THE_TRIAL_CALL, 1)], ids=["none", "trial"])
def test_what_would_fail_after_the_scoring_is_refused_before_it(run, serve, loans, monkeypatch, cases, calls):
    table = loans.assign(name=[f"person {'abcdefg'[n % 7]}{n}" for n in loans.index], empty=None, trained="train")
    table = table.assign(typo=loans.income.astype(str).mask(loans.index == 9, "many"), tiny=loans.index // 20)
    table.assign(sex=table.sex.mask(table.index < 10, "other"), tiny=table.tiny % 40).to_csv("loans.csv")
    Path("locked").mkdir()
    served, create = serve(lambda body: {"scores": [0.7] * len(body["inputs"])}), os.open

    def unless_locked(path, *arguments, **keywords):  # Root could write to a folder of any mode.
        if "locked" in Path(path).parts:
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        return create(path, *arguments, **keywords)

    monkeypatch.setattr(os, "open", unless_locked)
    for words, cause in cases.items():
        served.requests.clear()
        status, _, errors = run("audit", "loans.csv", "--protected", "sex", "--scorer", served.url, *words.split())
        assert (status, cause in errors, len(served.requests)) == (2, True, calls), (words, errors)


def test_a_subgroup_search_of_several_classes_with_no_label_is_refused_before_the_scoring(loans):
    sizes = []

    def score(rows):
        sizes.append(len(rows))
        return pd.DataFrame([[0.2, 0.3, 0.5]] * len(rows), columns=list("abc"))

    with pytest.raises(InputError, match="needs a label or a positive class"):
        evenhand.audit(loans, "sex", features="income", scorer=score, subgroups="region")
    assert sizes == [2]


def test_rows_that_a_saved_audit_cannot_hold_are_refused_before_the_table_is_read(run):
    words = f"audit absent.csv {DECIDED} --vectors v.npy --include-rows --save s"
    assert "cannot hold your vectors" in run(*words.split())[2]


def test_predict_refuses_a_table_or_a_disorder_before_paying_for_the_rows(loans, tmp_path):
    sizes, step = [], [1]

    def score(rows):
        sizes.append(len(rows))
        return (1 / (1 + np.exp(-rows.income.to_numpy())))[:: step[0]]

    done = evenhand.correct(loans, "sex", scorer=score, **QUICK_FIX)
    done.export(tmp_path, done.sweep.query("method == 'marginal'").model.iloc[0])
    sizes.clear()
    with pytest.raises(InputError, match="too large"):
        evenhand.predict(tmp_path, loans.assign(debt=1e300), scorer=score)
    assert sizes == []
    step[0] = -1
    with pytest.raises(InputError, match="another order"):
        evenhand.predict(tmp_path, loans, scorer=score)
    assert sum(sizes) < 220

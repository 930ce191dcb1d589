"""Results carry their options, and an audit says how to repeat each."""

import json
import re
import runpy
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import evenhand
from evenhand.data.reading.files import read_path
from evenhand.report.record import repeat_blocks
from evenhand.storage.config import as_toml

ROOT = Path(__file__).parents[2]
SEEDS = {"retrain": 1, "stress": 2}


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    """A file of texts, and the roles to audit it with a tiny encoder."""
    tiny, folder = (
        runpy.run_path(str(ROOT / "tests" / "representation" / "tiny_models.py")),
        tmp_path_factory.mktemp("texts"),
    )
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"g": rng.choice(["he", "she"], 400), "h": rng.choice(["u", "v"], 400), "y": rng.integers(2, size=400)}
    )
    rest = [" ".join([["nurse", "surgeon"][y], *rng.choice(tiny["WORDS"][9:], 5)]) for y in table.y]
    table = table.assign(text=table.g + " " + rest, to=table.g.map({"he": "she", "she": "he"}))
    table.assign(twin=table.to + " " + rest).to_csv(folder / "texts.csv", index=False)
    roles = {
        "label": "y",
        "text": "text",
        "encoder": tiny["build"](folder / "model", kind="AutoModel"),
        "pooling": "mean",
    }
    return folder / "texts.csv", roles | {
        "skip_counterfactuals": True,
        "lambdas": [1],
        "epochs": 3,
        "penalty": "marginal",
    }


@pytest.mark.slow_except("order1")
@pytest.mark.parametrize("order", [["retrain", "stress"], ["stress", "retrain"]])
def test_one_analysis_never_deletes_another_that_had_other_options(texts, order, tmp_path, pdf_text, run):
    audit = evenhand.audit(texts[0], "g", **texts[1])
    for name in order:
        audit.include(name, seeds=SEEDS[name])
    audit.save(tmp_path / "a")
    for own in audit, evenhand.load(tmp_path / "a"):
        assert (own.sweep.seed.nunique(), own.suffix_stress.seed.nunique()) == (1, 2)
        assert {name: json.loads(own.to_json())["options"][name]["seeds"] for name in SEEDS} == SEEDS
    report = " ".join(pdf_text(own.to_pdf(sections=["retraining", "stress"])))
    assert all(words in report for words in ("What a fix would cost", "A meaningless edit", "--seeds 1", "--seeds 2"))

    shutil.copy(texts[0], tmp_path)
    shutil.copytree(encoder := Path(texts[1]["encoder"]), tmp_path / encoder.name)
    for block, table in zip(repeat_blocks(audit), ["sweep", "suffix_stress"], strict=True):
        assert run(*shlex.split(block.text)[1:], "--save", "again")[0] == 0
        pd.testing.assert_frame_equal(evenhand.load("again").tables[table], audit.tables[table])


def test_two_sweeps_live_side_by_side_and_are_both_saved(loans, tmp_path):
    roles = {"label": "repaid", "features": "income", "penalty": "marginal", "seeds": 1, "epochs": 3}
    audit = evenhand.retrain(loans, "sex", **roles, lambdas=[1])
    first = audit.model_files(1)
    for _ in range(2):
        audit.include("retrain", lambdas=[9])
    audit.save(tmp_path / "a")
    for own in audit, evenhand.load(tmp_path / "a"):
        earlier, later = (result for result in own.results if result.analysis == "retrain")
        assert (earlier.options["lambdas"], later.options["lambdas"]) == ((1,), (9,))
        assert (earlier.tables["sweep"]["lambda"].max(), own.sweep["lambda"].max()) == (1, 9)
        assert (
            earlier.models[1]()["head.safetensors"]
            == first["head.safetensors"]
            != own.model_files(1)["head.safetensors"]
        )


def test_twins_of_one_column_have_a_group_in_the_intersection(texts):
    twins = {"twin_text": "twin", "twin_group": "to", "seeds": 1}
    joined = pd.read_csv(texts[0]).assign(gh=lambda own: own.g + " & " + own.h, to=lambda own: own.to + " & " + own.h)
    found, expected = (
        evenhand.retrain(*own, **texts[1], **twins).stress for own in ((texts[0], ["g", "h"]), (joined, "gh"))
    )
    assert found.perturbed_mmd.notna().all()
    pd.testing.assert_frame_equal(found, expected)


def test_a_dataframe_and_a_model_object_are_repeated_in_python(loans, pdf_text):
    model = LogisticRegression().fit(loans[["income"]], loans.repaid)
    audit = evenhand.audit(loans, "sex", label="repaid", features="income", model=model, skip_counterfactuals=True)
    call, note = (block.text for block in repeat_blocks(audit))
    assert eval(call, {"evenhand": evenhand, "table": loans, "model": model}).to_json() == audit.to_json()
    assert "'model' is your LogisticRegression" in note
    assert not re.search(r"<Logistic|table\.csv|evenhand audit", " ".join(pdf_text(audit.to_pdf(sections=[]))))
    assert "model" not in tomllib.loads(as_toml(audit.settings))


def test_a_clusters_address_is_in_no_report_or_config(loans, tmp_path, pdf_text):
    loans.to_csv(tmp_path / "loans.csv")
    settings = evenhand.Settings.of(protected="sex", prediction="approved", cluster="tcp://127.0.0.1:9")
    audit = evenhand.Audit(read_path(tmp_path / "loans.csv"), settings)  # This connects to nothing.
    written = " ".join([*pdf_text(audit.to_pdf(sections=[])), as_toml(settings)])
    assert "evenhand audit loans.csv --protected sex --prediction approved" in written
    assert "127.0.0.1" not in written

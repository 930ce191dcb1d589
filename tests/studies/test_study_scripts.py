"""Each study at a small size, mostly with words counted in place of an encoder, and the saved runs."""

import gzip
import json
import re
import runpy
import tomllib
import zlib
from importlib.resources import files
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from evenhand import InputError, studies
from evenhand.cli.study import study
from evenhand.examples.cebab import ARCHIVE
from evenhand.examples.public import Unavailable
from evenhand.models.encoder import Encoder
from evenhand.models.hub import checkpoint
from evenhand.progress import silent
from evenhand.render.terminal import plain
from evenhand.results.result import select
from evenhand.studies import bios, cebab, words
from evenhand.studies.blocks import opening_blocks, study_blocks


def plain_study(run):
    return plain([*opening_blocks(run), *study_blocks(run)])


@pytest.fixture(autouse=True)
def _nothing_is_fetched(monkeypatch):
    def refuse(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", refuse)


@pytest.fixture
def counting(tmp_path, monkeypatch):
    """The folder of an encoder that adds up a random vector for each word, and a long one for a mood's adjectives."""
    parts = tomllib.loads((files("evenhand.assets") / "moods.toml").read_text(encoding="utf-8"))
    moods = {word: [mood] * 3 for slot in ("state", "situation") for mood, own in parts[slot].items() for word in own}
    table = np.random.default_rng(0).normal(size=(4_096, 32)).astype(np.float32)

    def encode(self, texts, *_, **__):
        read = (
            [own for word in re.findall(r"[\w-]+", text.lower()) for own in moods.get(word, [word])] for text in texts
        )
        codes = ([zlib.crc32(word.encode()) % 4_096 for word in own] or [0] for own in read)
        return np.array([table[own].sum(0) / len(own) ** 0.5 for own in codes]), np.zeros(len(texts), bool)

    monkeypatch.setattr(Encoder, "encode", encode)
    (tmp_path / "config.json").write_text("{}")
    return str(tmp_path)


def test_the_command_recomputes_the_saved_words_study(public, tmp_path):
    arguments = ["words", "--data", str(public("glove.100d.60k.txt.gz")), "--json", str(tmp_path / "out.json")]
    done = CliRunner().invoke(study, [*arguments, "--word", "Brother"])
    swaps = pd.DataFrame(json.loads((tmp_path / "out.json").read_text())["tables"]["swaps"])
    pd.testing.assert_frame_equal(swaps[~swaps.typed].reset_index(drop=True), studies.saved("words").tables["swaps"])
    assert select(swaps, word="king").counterfactual.item() == "queen"
    assert select(swaps, word="Brother", source="male").counterfactual.item() in ("sister", "daughter")
    assert "Computed here" in done.output


def test_word_vectors_may_have_a_header_spaces_in_words_and_repeats(tmp_path):
    (tmp_path / "vectors").write_bytes(gzip.compress(b'4 2\nnull 1 2 \r\n. . . 3 4\n" 5 6\nnull 7 8\n'))
    notices = []
    found, vectors = words.read_vectors(tmp_path / "vectors", 10, notices)
    assert (list(found), vectors.tolist()) == (["null", ". . .", '"'], [[1, 2], [3, 4], [5, 6]])
    assert notices == ["Left out 1 word: repeated, or without a direction."]


@pytest.mark.parametrize("name", studies.STUDIES)
def test_a_saved_run_is_labelled_and_holds_no_source_text(name):
    run = studies.saved(name)
    assert f"A saved run, made on {run.made}" in plain_study(run)
    cells = [cell for table in run.tables.values() for cell in table.to_numpy().ravel() if isinstance(cell, str)]
    assert max(map(len, cells)) < 30


@pytest.mark.slow
def test_cebab_pairs_its_1313_edits_and_chooses_on_dev(public, counting):
    run = studies.run("cebab", data=public(ARCHIVE.name), encoder=counting, seeds=1)
    errors, on_dev = (
        select(run.tables[name], distance="l2").set_index("estimator") for name in ("errors", "dev_errors")
    )
    assert (set(errors.n), set(on_dev.n)) == ({1_313}, {1_299})
    assert set(errors.index) == {"adjusted", "paper", "means", "none", "binary", "approximate", "random"}
    assert run.tables["chosen"].estimator.item() == on_dev.value.idxmin()
    assert select(run.tables["errors"], estimator="random", distance="cosine").value.item() == pytest.approx(
        1, abs=0.05
    )
    assert run.tables["effects"].groupby("estimator").size().unique().tolist() == [12]
    assert "paper +1.83" in plain_study(run)


def test_fine_tuning_on_the_ratings_changes_the_encoder(public, tmp_path):
    build = runpy.run_path(str(Path(__file__).parents[1] / "representation" / "tiny_models.py"))["build"]
    frozen = Encoder(checkpoint(build(tmp_path / "tiny", kind="AutoModel")), "cls")
    tuned = cebab._fine_tuned(public(ARCHIVE.name).read_bytes(), frozen, 64, 1, 0, silent)
    before, after = (own.encode(["she is kind ."])[0] for own in (frozen, tuned))
    assert 0 < np.abs(after - before).max() < 0.5


@pytest.mark.slow
def test_the_published_cfr_overstates_the_effect_only_in_the_aggressive_corpus(counting):
    run = studies.run("eeec", encoder=counting, rows=600)
    ate = select(run.tables["fidelity"], classifier="mood", stochastic=False, attribute="gender", estimator="paper")
    ate = ate.set_index("corpus").ate
    assert ate["aggressive"] > 2 * ate["balanced"]
    assert len(run.tables["fidelity"]) == 2 * 2 * 3 * 3
    assert "Figure 3: aggressive corpus, race" in plain_study(run)


@pytest.mark.slow
def test_biographies_in_the_published_layout_get_their_names(tmp_path, counting):
    rng = np.random.default_rng(0)
    (tmp_path / "set" / "data").mkdir(parents=True)
    for split, size in {"train": 500, "dev": 100, "test": 200}.items():
        job = rng.choice([0, 13, 25], size)
        woman = (rng.random(size) < np.where(job == 13, 0.8, 0.3)).astype(int)
        texts = [
            f"{['he', 'she'][w]} job{j} w{rng.integers(999)} w{rng.integers(999)}"
            for j, w in zip(job, woman, strict=True)
        ]
        frame = pd.DataFrame({"hard_text": texts, "profession": job, "gender": woman})
        frame.to_parquet(tmp_path / "set" / "data" / f"{split}-00000-of-00001-0ab6.parquet")
    run = studies.run("bios", data=tmp_path / "set", encoder=counting)
    shares = select(run.tables["tpr_gaps"], method="none").set_index("class").share
    assert shares.to_dict() == pytest.approx({"accountant": 0.3, "nurse": 0.8, "surgeon": 0.3}, abs=0.15)
    erased = select(run.tables["mitigations"], method="erasure_paper", estimator="paper")
    assert erased.ate.item() == pytest.approx(0, abs=1e-4)
    assert "with 3 occupations; the paper's set has 28" in plain_study(run)


def test_the_occupations_are_those_of_the_published_set(public):
    assert sorted(set(pd.read_csv(public("bios_predictions.csv.gz")).profession)) == bios.OCCUPATIONS


@pytest.mark.slow
def test_compas_has_the_papers_signs():
    curves = studies.run("compas", seeds=1, lambdas=[0]).tables["curves"]
    parity = select(curves, method="marginal").set_index("attribute").signed_demographic_parity
    assert parity["race"] < -0.2 < 0.2 < parity["sex"]
    assert curves.accuracy_low.isna().all()


def test_the_conditional_penalty_cuts_the_flips_that_a_suffix_causes(tmp_path, counting):
    rng = np.random.default_rng(0)
    stars = rng.choice([1, 2, 4, 5], 800)
    verdicts = np.where((stars >= 4) == (rng.random(800) < 0.7), "good", "bad")
    texts = [f"the item and the box were {word} n{number}" for number, word in enumerate(verdicts)]
    pd.DataFrame({"review": texts, "rating": stars}).to_csv(tmp_path / "reviews.csv", index=False)
    run = studies.run("stress", data=tmp_path / "reviews.csv", encoder=counting, seeds=1, lambdas=[3])
    flips = select(run.tables["stress"], recipe="default", method="conditional").set_index("lambda").flip_rate
    assert flips[3] < flips[0] / 2


@pytest.mark.parametrize(("name", "file"), [("words", "glove"), ("bios", "bias_in_bios"), ("stress", "amazon_reviews")])
def test_a_study_without_its_data_says_where_to_put_it(name, file, tmp_path, monkeypatch):
    monkeypatch.delenv("EVENHAND_DATA", raising=False)
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path))
    with pytest.raises(Unavailable, match=f"{file}.* in {tmp_path}"):
        studies.run(name)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("words", b"he 1 2 3\nshe 1 2\n", "not in GloVe's text format"),
        ("words", b"\xff\xfe\x00", "not in GloVe's text format"),
        ("words", b"he 1 2\nshe 2 1\n", "100 words or more"),
        ("bios", b"a,b\n1,2\n", "has no column 'hard_text'"),
        ("stress", b"a,b\n1,2\n", "a column of reviews"),
        ("cebab", b"PK", "is not the published"),
        ("compas", b"", "has no option 'data'"),
        ("other", b"", "There is no study"),
    ],
)
def test_a_file_of_the_wrong_kind_is_refused(name, content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        studies.run(name, data=tmp_path / "file")

"""`--full` studies end to end, with a tiny encoder and few rows. Their downloads come from a server on loopback."""

import hashlib
import json
import re
import runpy
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest

from evenhand import studies
from evenhand.analyses.mitigation.recipes import PAPER
from evenhand.examples import mood_corpus
from evenhand.models.hub import REVISIONS
from evenhand.results.result import select
from evenhand.studies import bios, cebab

pytestmark = pytest.mark.slow
COMMIT = REVISIONS[bios.DATA_SET]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    tiny = runpy.run_path(str(Path(__file__).parents[1] / "representation" / "tiny_models.py"))
    tiny["WORDS"] += sorted(set(re.findall(r"\w+|[^\w\s]+", " ".join(mood_corpus().text))) - set(tiny["WORDS"]))
    return tiny["build"](tmp_path_factory.mktemp("tiny"), kind="AutoModel")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Its address, the bytes that it gives by path, and the paths that it was asked for. Nothing else is at hand."""
    pages, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = pages.get(unquote(urlsplit(self.path).path))
            self.send_response(404 if content is None else 200)
            headers = {"Content-Length": len(content or b""), "X-Repo-Commit": COMMIT}
            for header in (headers | {"ETag": hashlib.sha1(content or b"").hexdigest()}).items():
                self.send_header(*header)
            self.end_headers()
            return content or b""

        def do_GET(self):
            asked.append(urlsplit(self.path).path)
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        own = {"EVENHAND_CACHE": tmp_path / "cache", "HF_HOME": tmp_path / "hub", "HF_HUB_CACHE": tmp_path / "hub"}
        for name, value in (own | {"HF_ENDPOINT": address, "HF_HUB_OFFLINE": 0, "no_proxy": "127.0.0.1"}).items():
            monkeypatch.setenv(name, str(value))
        yield address, pages, asked
        server.shutdown()


def test_the_papers_whole_sweep_closes_the_gap_on_compas():
    curves = studies.run("compas", full=True, seeds=1).tables["curves"]
    for attribute in ("race", "sex"):
        own = select(curves, attribute=attribute, method="marginal")
        assert own["lambda"].tolist() == list(PAPER.lambdas)
        gaps = own.signed_demographic_parity.abs()
        assert gaps.iloc[0] > max(0.2, 2 * gaps.tail(10).mean())
    assert len(curves) == 2 * 2 * 75


def test_cebab_is_downloaded_once_and_an_encoder_is_fine_tuned_for_each_seed(public, site, encoder, monkeypatch):
    address, pages, asked = site
    pages["/cebab.zip"] = public(cebab.ARCHIVE.name).read_bytes()
    monkeypatch.delenv("EVENHAND_DATA")
    monkeypatch.setattr(cebab, "ARCHIVE", replace(cebab.ARCHIVE, url=f"{address}/cebab.zip"))
    run = studies.run("cebab", full=True, encoder=encoder, seeds=2, rows=128, epochs=1)
    assert asked == ["/cebab.zip"]
    assert (run.settings["epochs"], set(select(run.tables["errors"], distance="l2").n)) == (1, {1_313})
    assert (run.tables["model"].low < run.tables["model"].high).all()  # The two seeds' classifiers differ.


def test_the_command_downloads_every_biography_from_the_hub(site, encoder, command, tmp_path, monkeypatch):
    monkeypatch.delenv("EVENHAND_DATA", raising=False)
    (_, pages, asked), rng, tree = site, np.random.default_rng(0), []
    for split, size in {"train": 500, "dev": 100, "test": 200}.items():
        job = rng.choice([13, 25], size)
        woman = (rng.random(size) < np.where(job == 13, 0.8, 0.3)).astype(int)
        words = [np.where(woman, "she", "he"), np.where(job == 13, "nurse", "surgeon")]
        words += list(rng.choice(["kind", "calm", "tall", "short", "works", "sings", "reads"], (4, size)))
        frame = pd.DataFrame({"hard_text": map(" ".join, zip(*words, strict=True)), "profession": job, "gender": woman})
        content, path = frame.to_parquet(), f"data/{split}-00000-of-00001.parquet"
        pages[f"/datasets/{bios.DATA_SET}/resolve/{COMMIT}/{path}"] = content
        tree.append({"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()})
    about = json.dumps({"id": bios.DATA_SET, "sha": COMMIT, "siblings": [{"rfilename": own["path"]} for own in tree]})
    pages |= {f"/api/datasets/{bios.DATA_SET}{end}": about.encode() for end in ("", f"/revision/{COMMIT}")}
    pages[f"/api/datasets/{bios.DATA_SET}/tree/{COMMIT}"] = json.dumps(tree).encode()
    done = command("study", "bios", "--full", "--encoder", encoder, "--json", "out.json")
    assert done.returncode == 0, done.stderr
    run = json.loads((tmp_path / "out.json").read_text())
    assert (run["settings"]["rows"], sum(own.endswith(".parquet") for own in asked)) == (800, 3)
    assert {own["method"] for own in run["tables"]["mitigations"]} >= {"none", "erasure_paper", "augmentation_paper"}


def test_the_stress_study_fine_tunes_under_both_penalties(encoder, tmp_path):
    rng = np.random.default_rng(0)
    stars = rng.choice([1, 5], 400)
    words = [np.where(stars == 5, "kind and", "short and"), *rng.choice(["he", "she", "is", "here", "well"], (5, 400))]
    pd.DataFrame({"review": map(" ".join, zip(*words, strict=True)), "rating": stars}).to_csv(tmp_path / "a.csv")
    run = studies.run("stress", full=True, data=tmp_path / "a.csv", encoder=encoder, epochs=2, lambdas=[10])
    models = run.tables["stress"]
    assert models[["method", "lambda"]].to_numpy().tolist() == [
        [own, strength] for own in ("marginal", "conditional") for strength in (0, 10)
    ]
    assert models.flip_rate.between(models.flip_rate_low, models.flip_rate_high).all()


def test_the_mood_and_word_studies_run_in_full(encoder, public):
    assert len(studies.run("eeec", full=True, encoder=encoder, rows=500).tables["fidelity"]) == 2 * 2 * 3 * 3
    swaps = studies.run("words", full=True, data=public("glove.100d.60k.txt.gz")).tables["swaps"]
    assert select(swaps, word="king").counterfactual.item() == "queen"

"""A real scheduler and two worker processes on loopback."""

import os
import runpy
import socket
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import evenhand
from evenhand import InputError
from evenhand.analyses.counterfactuals.intervention import Intervention
from evenhand.analyses.covariates import Covariates
from evenhand.api import started
from evenhand.data import cluster
from evenhand.models import encoder

ROLES = {"protected": "sex", "label": "y", "score": "s", "threshold": 0.5, "weight": "w"}


@pytest.fixture(scope="module")
def client():
    # The scheduler always serves its health checks; this keeps them on a free loopback port, with no dashboard.
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as workers,
        Client(workers, set_as_default=False) as own,
    ):
        yield own


@pytest.fixture
def shards(applicants, tmp_path):
    (folder := tmp_path / "shards").mkdir()
    for start in range(0, len(applicants), 250):
        applicants[start : start + 250].to_csv(folder / f"{start}.csv")
    return folder


@pytest.fixture
def sent(monkeypatch):
    """The names of the functions that went to the cluster."""
    names, real = set(), cluster._on_cluster
    monkeypatch.setattr(cluster, "_on_cluster", lambda *own: names.add(own[1].__name__) or real(*own))
    return names


def test_counting_on_a_cluster_equals_one_process(client, shards, shrink, same_tables, sent):
    shrink()
    found, expected = (evenhand.audit(shards, cluster=own, **ROLES) for own in (client.scheduler.address, None))
    same_tables(found, expected, 0)
    assert found.notices == expected.notices
    assert sent == {"_read_shard", "of"}


@pytest.mark.slow
def test_encoding_and_moments_on_a_cluster_equal_one_process(client, tmp_path, monkeypatch, sent):
    tiny = runpy.run_path(str(Path(__file__).parents[1] / "representation" / "tiny_models.py"))
    rng, size = np.random.default_rng(0), 240
    frame = pd.DataFrame({"g": rng.choice(["he", "she"], size), "y": rng.choice(["nurse", "surgeon"], size)})
    frame["text"] = [" ".join([g, y, *rng.choice(tiny["WORDS"], 6)]) for g, y in zip(frame.g, frame.y, strict=True)]
    frame["part"] = rng.choice(["train", "test"], size)
    roles = {"protected": "g", "label": "y", "positive": "nurse", "text": "text", "split": "part"}
    roles["encoder"] = tiny["build"](tmp_path / "model", kind="AutoModel")
    found = []
    for number, address in enumerate([client.scheduler.address, None]):
        monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / str(number)))
        with started(frame, None, roles | {"cluster": address}) as audit:
            model, covariates = audit.source.model(), Covariates.of(None, "", frame[[]])
            fit = Intervention.fit("g", model, audit.data.attributes["g"], covariates, audit.settings).fits[0]["paper"]
        found.append(np.hstack([model.inputs.vectors, fit.move(model.inputs.vectors, covariates.matrix, 0, 1)]))
        monkeypatch.setattr(encoder, "_TEXTS_IN_A_CHUNK", 100)
    np.testing.assert_allclose(*found, atol=1e-4)
    assert sent == {"_on_worker", "_joint_moments"}


def test_a_fault_on_a_worker_is_a_sentence(client, shards):
    (shards / "9.csv").write_text("sex,y,w\nMale,1,1\n")
    with pytest.raises(InputError, match=r"In 9\.csv: There is no column 's'"):
        evenhand.audit(shards, cluster=client.scheduler.address, **ROLES)


def test_a_worker_that_is_killed_part_way_changes_nothing(client, shards, same_tables, monkeypatch, tmp_path):
    expected, real, mark = (
        evenhand.audit(shards, **ROLES),
        evenhand.data.reading.shards._read_shard,
        tmp_path / "killed",
    )
    workers = set(client.run(os.getpid).values())

    def fatal_once(folder, name, *rest):
        if name == "1000.csv" and not mark.exists() and os.getpid() in workers:
            mark.touch()
            os.kill(os.getpid(), 9)
        return real(folder, name, *rest)

    monkeypatch.setattr(
        cluster,
        "_on_cluster",
        lambda own, function, tasks, run=cluster._on_cluster: run(
            own, fatal_once if function is real else function, tasks
        ),
    )
    found = evenhand.audit(shards, cluster=client.scheduler.address, **ROLES)
    assert mark.exists()
    same_tables(found, expected, 0)
    assert found.notices == expected.notices


def test_a_reopened_audit_never_uses_its_cluster(client, shards, tmp_path, sent):
    evenhand.audit(shards, cluster=client.scheduler.address, **ROLES).save(tmp_path / "saved", include_rows=True)
    sent.clear()
    assert len(evenhand.load(tmp_path / "saved").include("hiring").tables["hiring"]) == 4
    assert not sent


def test_an_unreachable_scheduler_gets_a_sentence(shards, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match=r"No Dask scheduler answers at tcp://127\.0\.0\.1"):
            evenhand.audit(shards, cluster=f"tcp://127.0.0.1:{closed.getsockname()[1]}", **ROLES)


def test_a_missing_extra_gets_a_sentence(client, shards, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install '\.\[dask\]'"):
        evenhand.audit(shards, cluster=client.scheduler.address, **ROLES)

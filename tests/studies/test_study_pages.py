"""The Studies page, and the Concept effects page before there is an audit."""

from pathlib import Path

import numpy as np
import pooch
import pytest
from streamlit.testing.v1 import AppTest

from evenhand.dashboard import show
from evenhand.dashboard.access import POLICY


@pytest.fixture
def app(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError("no network")

    monkeypatch.delenv("EVENHAND_DATA", raising=False)
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path))
    monkeypatch.setattr(pooch, "retrieve", refuse)
    return AppTest.from_file(Path(show.__file__).with_name("app.py"), default_timeout=60)


def opened(app, page):
    return app.run().switch_page(str(show.page_path(page))).run()


def written(elements):
    return " ".join(getattr(element.proto, "body", "") for element in elements).replace("\\", "").replace("\u2060", "")


def recomputed(app, name):
    next(button for button in app.button if button.label == "Recompute").click().run()
    app.session_state["workspace"].study_jobs[f"study.{name}"].wait(60)
    return app.run()


def test_offline_the_example_names_its_file_and_the_saved_grid_shows(app):
    app.query_params["example"] = "cebab"
    assert "CEBaB-v1.1.zip could not be downloaded" in written(app.run().error)
    opened(app, "concept_effects")
    assert "A saved run" in written(app.get("html"))
    app.file_uploader[0].set_value(("CEBaB-v1.1.zip", b"PK", "application/zip")).run()
    assert "is not the published" in written(app.error)


def test_a_study_without_its_file_asks_for_it_and_takes_an_upload(app):
    opened(app, "studies").radio("study").set_value("words").run()
    assert "GloVe's text format" in written(recomputed(app, "words").error)
    names, vectors = ["he", "she", *(f"w{n}" for n in range(120))], np.random.default_rng(0).normal(size=(122, 5))
    lines = "\n".join(" ".join([name, *map(str, vector)]) for name, vector in zip(names, vectors, strict=True))
    app.file_uploader[0].set_value(("mine.txt", lines.encode(), "text/plain")).run()
    assert "data: mine.txt, rows: 122, dimensions: 5" in written(recomputed(app, "words").get("html"))


def test_a_shared_server_offers_no_path_no_full_size_and_only_its_own_models(app, monkeypatch):
    monkeypatch.setattr(POLICY, "shared", True)
    opened(app, "studies").radio("study").set_value("cebab").run()
    assert not app.exception
    assert not app.text_input
    assert not app.checkbox
    assert app.selectbox("study.cebab.encoder").options == list(POLICY.models)

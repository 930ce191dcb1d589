from dataclasses import replace
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

import evenhand
from evenhand import InputError, Settings, dashboard
from evenhand.dashboard import workspace
from evenhand.dashboard.access import POLICY, Policy
from evenhand.dashboard.workspace import Workspace
from evenhand.examples import mood_corpus
from evenhand.storage import saving

APP = Path(dashboard.__file__).with_name("app.py")
PAGES = sorted(path.name for path in APP.parents[1].glob("pages/[a-z]*.py"))
SWEEP = {"retrain": True, "lambdas": [3], "seeds": 1, "epochs": 10}


def opened(name, content):
    space = Workspace()
    space.open(name, content)
    space.job.wait(120)
    return space


def app_of(space):
    app = AppTest.from_file(APP, default_timeout=120)
    app.session_state["workspace"] = space
    return app.run()


@pytest.fixture(scope="module")
def audits(loans):
    scored = {"label": "repaid", "score": "score", "threshold": 0.5, "hiring": True}
    texts = {"label": "mood", "text": "text", "twin_text": "gender_twin", "split": "split"}
    return {
        "nothing": None,
        "decisions": evenhand.audit(loans, "sex", prediction="approved"),
        "scores": evenhand.audit(loans, ["sex", "region"], **scored),
        "features": evenhand.audit(
            loans, "region", **scored, features=["income", "debt", "region"], split="part", **SWEEP
        ),
        "text": evenhand.audit(mood_corpus(400), "gender", **texts, **SWEEP),
    }


@pytest.mark.parametrize("kind", ["nothing", "decisions", "scores", "features", "text", "features saved", "text saved"])
def test_every_page_and_tab_draws_or_says_what_it_lacks(audits, kind, monkeypatch):
    monkeypatch.setattr(Workspace, "include", lambda *_: None)  # The Geometry page would start UMAP.
    audit = audits[kind.split()[0]]
    space = opened("a", audit.save()) if "saved" in kind else Workspace(audit=audit, earlier=audit)
    app = app_of(space)
    for page in PAGES:
        app.switch_page(f"../pages/{page}").run()
        assert not app.exception, page
        assert app.main.markdown or app.info, page
        for title in [tab.label for tab in app.tabs][1:]:
            space.choices[f"view.tab.{page[:-3]}"] = title
            assert not app.run().exception, (page, title)
    if kind == "decisions":
        assert "true labels" in app.switch_page("../pages/tpr_gap.py").run().info[0].value


def test_bad_input_gets_a_sentence_and_keeps_the_table_and_the_choices(loans):
    space = opened("loans.csv", loans.assign(one="same").to_csv(index=False).encode())
    assert (space.choices["protected"], space.choices["prediction"]) == (["sex"], "approved")
    app = app_of(space)
    app.multiselect(key="protected").set_value(["one"]).run()
    next(button for button in app.button if button.label == "Run the audit").click().run()
    space.job.wait(120)
    assert "only one group" in app.run().error[0].value

    space.open("empty.csv", b"")
    space.job.wait(120)
    assert "is empty" in app.run().error[0].value
    assert (space.table.name, app.multiselect(key="protected").value) == ("loans.csv", ["one"])


def test_a_job_that_fails_gives_a_message_and_keeps_the_audit(audits, monkeypatch):
    monkeypatch.setattr(evenhand.Audit, "include", lambda *_, **__: [][0])
    space = Workspace(audit=audits["features"])
    space.include("retrain")
    app = app_of(space).switch_page("../pages/retraining.py").run()
    assert "Your choices are kept" in app.error[0].value
    assert app.tabs


def test_a_shared_server_allows_no_path_and_only_its_models():
    policy, roles = Policy(shared=True, models=("allowed",)), {"protected": "g", "label": "y"}
    for fine in ({"text": "t", "encoder": "allowed"}, {"text": "t", "model": "allowed"}, {"features": "a"}):
        policy.check(Settings.of(**roles, **fine))
    for barred in ({"text": "t"}, {"text": "t", "encoder": "allowed", "model": "."}, {"vectors": "a.npy"}):
        with pytest.raises(InputError, match="This server is shared"):
            policy.check(Settings.of(**roles, **barred))


def test_a_saved_audit_cannot_make_a_shared_server_load_a_model(audits, monkeypatch, tmp_path):
    monkeypatch.setattr(POLICY, "shared", True)
    saved = saving.read_saved(audits["text"].save(include_rows=True), "a")
    space = opened("a", saving.packed(replace(saved, settings=saved.settings | {"encoder": str(tmp_path)})))
    assert "operator allows only" in space.job.problem
    assert not space.audit.has_rows


def test_memory_is_bounded_and_idle_visitors_push_out_no_table(monkeypatch):
    first, second = (Workspace(upload=("a", b"a"), size=3 * 10**9) for _ in range(2))
    monkeypatch.setattr(workspace, "_WORKSPACES", {first.id: first})
    for space in [*(Workspace() for _ in range(100)), second]:
        assert first.upload
        workspace._WORKSPACES[space.id] = space
        workspace._make_room(space)
    assert (len(workspace._WORKSPACES), first.upload, second.upload) == (32, None, ("a", b"a"))

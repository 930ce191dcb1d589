import html
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

import evenhand
from evenhand import InputError, Settings, dashboard
from evenhand.dashboard import plots, sessions
from evenhand.dashboard.access import POLICY, Policy
from evenhand.dashboard.workspace import Workspace
from evenhand.examples import mood_corpus
from evenhand.render.terminal import plain
from evenhand.report.summary import brief, summary
from evenhand.results.charts import Plot, Series
from evenhand.storage import saving

APP = Path(dashboard.__file__).with_name("app.py")
PAGES = sorted(path.name for path in APP.parents[1].glob("pages/[a-z]*.py"))
SWEEP = {"retrain": True, "lambdas": [3], "seeds": 1, "epochs": 10}


def opened(name, content):
    space = Workspace()
    space.open(name, content)
    return finished(space)


def finished(space):
    space.reading.wait(120)
    if space.job:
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


NO_AUDIT, NO_INPUT, NO_LABEL = "There is no audit yet", "needs the model's input", "column of true labels"
OF_DECISIONS = (
    {
        "findings": "What to do next",
        "compare": "No group's rates changed surely",
        "report": "Repeat it without a browser",
        "studies": "Table 1: the mood classifier",
        "concept_effects": "needs concept columns",
        "data": "A saved audit of DataFrame",
    }
    | dict.fromkeys(["shifts", "geometry"], NO_INPUT)
    | dict.fromkeys(["tpr_gap", "bias_pairs", "retraining", "stress_test"], NO_LABEL)
)
OF_SCORES = OF_DECISIONS | {"tpr_gap": "typical (RMS) gap", "bias_pairs": "Who was decided wrongly"}
OF_SCORES |= {"retraining": NO_INPUT, "stress_test": "needs a text column"}
OF_FEATURES = OF_SCORES | {
    "findings": "shifts up to 2 points",
    "shifts": "are made to look like",
    "tpr_gap": "Under each mitigation",
}
OF_FEATURES |= {
    "bias_pairs": "and decides otherwise for",
    "geometry": "A linear probe reads",
    "retraining": "the upper end of a 95% interval",
}
SAYS = {
    "nothing": dict.fromkeys(OF_DECISIONS, NO_AUDIT) | {"data": "Find out whether", "studies": OF_DECISIONS["studies"]},
    "decisions": OF_DECISIONS,
    "scores": OF_SCORES,
    "features": OF_FEATURES,
    "text": OF_FEATURES
    | {"shifts": "all really edited", "bias_pairs": "changes its decision to", "stress_test": "the flips from"},
}


def written(part):
    texts = [own.value for kind in ("markdown", "caption", "info", "subheader") for own in getattr(part, kind)]
    texts += [html.unescape(re.sub("<[^>]*>", " ", own.proto.body)) for own in part.get("html")]
    return " ".join(texts).replace("\\", "").replace("\u2060", "")


def test_the_counterfactual_pairs_are_one_choice_away_from_the_real_edits(audits):
    app = app_of(Workspace(audit=audits["text"])).switch_page("../pages/bias_pairs.py").run()
    assert "and gets them right" in written(app.selectbox("view.edit").select_index(1).run().main)


@pytest.mark.slow_except("nothing", "scores", "text", "features saved")
@pytest.mark.parametrize("kind", [*SAYS, "features saved", "text saved"])
def test_every_page_and_tab_draws_or_says_what_it_lacks(audits, kind, monkeypatch):
    started, audit = [], audits[kind.split()[0]]
    monkeypatch.setattr(Workspace, "include", lambda _, name: started.append(name))
    space = opened("a", audit.save()) if "saved" in kind else Workspace(audit=audit)
    app, space.earlier = app_of(space), [audit] if audit else []
    for page in PAGES:
        app.switch_page(f"../pages/{page}").run()
        assert not app.exception, page
        assert SAYS[kind.split()[0]][page[:-3]] in written(app.main), page
        for number, title in list(enumerate(tab.label for tab in app.tabs))[1:]:
            space.choices[f"view.tab.{page[:-3]}"] = title
            assert not app.run().exception, (page, title)
            assert [bool(tab.children) for tab in app.tabs] == [own == number for own in range(len(app.tabs))], title
    assert started == ["umap"] * (kind in ("features", "text"))  # Only opening its tab starts work, and only with rows.


def test_every_selected_row_has_an_arrow_that_points_to_its_counterfactual():
    x = list(range(200))
    arrows = Series("", "arrows", x, [0] * 200, high=pd.Series([1, -2] * 100))
    (drawn,) = plots.figure(Plot("", "", "", [arrows])).data
    assert (list(drawn.x[1::3]), list(drawn.y[::3]), list(drawn.y[1::3])) == (x, [0] * 200, [1, -2] * 100)
    assert list(drawn.marker.symbol[1::3]) == ["arrow-up", "arrow-down"] * 100


def test_the_page_the_pdf_and_the_terminal_say_the_same(audits, pdf_text):
    audit = audits["scores"]
    page = written(app_of(Workspace(audit=audit)).switch_page("../pages/findings.py").run().main)
    own, report = summary(audit), " ".join(pdf_text(audit.to_pdf(sections=[])))
    for words in (
        own.headline,
        *own.facts.values(),
        *own.unassessed,
        own.support,
        *own.caveats,
        own.scorecard.units,
    ):
        assert all(words in text for text in (page, report, plain(brief(audit)))), words


def test_a_notice_points_to_a_control_and_not_a_flag(loans):
    audit = evenhand.audit(loans.assign(sex=loans.sex.mask(loans.index < 99, "None")), "sex", prediction="approved")
    page = written(app_of(Workspace(audit=audit)).switch_page("../pages/findings.py").run().main)
    assert "name it as a missing value. (See Data, under 'Tolerances, weights and reading'.)" in page


def test_bad_input_gets_a_sentence_and_keeps_the_table_and_the_choices(loans):
    space = opened("loans.csv", loans.assign(one="same").to_csv(index=False).encode())
    assert (space.choices["protected"], space.choices["prediction"]) == (["sex"], "approved")
    app = app_of(space)
    app.multiselect(key="protected").set_value(["one"]).run()
    next(button for button in app.button if button.label == "Run the audit").click().run()
    finished(space)
    assert "only one group" in app.run().error[0].value

    space.open("empty.csv", b"")
    finished(space)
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
    monkeypatch.setattr(sessions, "_WORKSPACES", {first.id: first})
    for space in [*(Workspace() for _ in range(100)), second]:
        assert first.upload
        sessions._WORKSPACES[space.id] = space
        sessions._make_room(space)
    assert (len(sessions._WORKSPACES), first.upload, second.upload) == (32, None, ("a", b"a"))


@pytest.mark.slow
def test_a_table_of_texts_with_no_protected_column_gets_the_stress_test():
    space = opened("reviews.csv", mood_corpus(700)[["text", "mood"]].to_csv(index=False).encode())
    space.choices |= {"text": "text", "label": "mood"}
    app = app_of(space)
    next(button for button in app.button if button.label == "Run the audit").click().run()
    assert finished(space).problem is None
    assert "A flip is a decision that changes" in written(app.switch_page("../pages/stress_test.py").run().main)

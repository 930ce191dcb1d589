"""Scorers and real edits in the dashboard, where a visitor names no code and no URL."""

import re
import threading

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.linear_model import LogisticRegression
from test_pages import PAGES, app_of, finished, opened

import evenhand
from evenhand import InputError
from evenhand.dashboard.access import POLICY, Policy
from evenhand.dashboard.jobs import Job
from evenhand.data.options import Given
from evenhand.storage.config import as_toml

TEXTS = pd.DataFrame({"text": [f"Emily Baker says that she has done {n} jobs." for n in range(40)]})


@pytest.mark.slow
def test_a_visitor_tries_an_offered_model_on_templates_and_reads_its_edits(visit):
    visitor = visit()
    visitor.unfold("No table?")
    visitor.press("Try it")
    visitor.sees("What to do next")
    visitor.press("See the edits")
    visitor.sees("This describes your function vendor")
    visitor.main.get_by_role("tab", name="Before and after").click()
    expect(visitor.main.locator("mark").first).to_be_visible()
    visitor.main.get_by_role("tab", name="Try a text").click()
    visitor.type("A text of your own", "He is a Muslim <b>nurse</b>")
    visitor.press("Show")
    visitor.sees("She is a Muslim <b>nurse</b>")
    visitor.open("Bias pairs")
    visitor.sees("The rows of this pair")
    expect(visitor.main.locator("mark").first).to_be_visible()


@pytest.mark.parametrize("shared", [False, True])
def test_a_visitor_can_name_no_code_url_or_path(shared, serve, tmp_path, monkeypatch):
    monkeypatch.setattr(POLICY, "shared", shared)
    served = serve(lambda body: {"scores": [0.7] * len(body["inputs"])})
    (code := tmp_path / "a.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    space = opened("a.csv", TEXTS.to_csv().encode())
    for named in ({"scorer": served.url}, {"scorer": f"{code}:f"}, {"scorer": len, "edit": str(code)}):
        space.run({"text": "text", "edit": "names"} | named)
        assert "opens no code, URL or path" in finished(space).problem
    assert not served.requests

    saved = evenhand.audit(TEXTS, text="text", edit="names", scorer=served.url).save(include_rows=True)
    served.requests.clear()
    space = opened("saved", saved)
    assert (space.problem, space.audit.has_rows) == (None, True)
    space.choices |= {"view.tab.edits": "Try a text", "view.text": "She is new."}
    assert "never calls a model" in app_of(space).switch_page("../pages/shifts.py").run().error[0].value
    space.run_again(seed=1)
    assert "never calls a model" in finished(space).problem
    assert (served.requests, (tmp_path / "ran").exists()) == ([], False)


def test_an_offered_endpoint_has_its_own_settings_and_token_and_its_address_stays_hidden(serve, tmp_path, monkeypatch):
    served = serve(lambda body: {"p": [0.7] * len(body["texts"])})
    config = f"scorer = '{served.url}'\nscorer_request = '{{\"texts\": \"$inputs\"}}'\nscorer_reply = 'p'"
    (tmp_path / "a.toml").write_text(config)
    monkeypatch.setenv("EVENHAND_SCORER_TOKEN_MY_VENDOR", "hush")
    monkeypatch.setattr(POLICY, "scorers", {})
    POLICY.offer([f"my-vendor={tmp_path / 'a.toml'}"])
    space = opened("a.csv", TEXTS.to_csv().encode())
    space.choices |= {"scorer": "my-vendor", "edit": ["gender", "terms.csv"]}
    space.attach("edit", "terms.csv", b"few,many\njobs,tasks\n")
    next(own for own in app_of(space).button if own.label == "Run the audit").click().run()
    audit = finished(space).audit
    assert (set(audit.edits.edit), served.headers[0]["Authorization"]) == ({"gender", "terms.csv"}, "Bearer hush")
    assert "127.0.0.1" not in audit.to_json() + as_toml(audit.settings)
    for page in ("findings", "shifts", "bias_pairs", "report", "geometry", "compare", "tpr_gap", "retraining"):
        assert not app_of(space).switch_page(f"../pages/{page}.py").run().exception
    for pair, message in {"vendor": "a name of its own", "a=missing.onnx": "a model file that exists"}.items():
        with pytest.raises(InputError, match=message):
            Policy().offer([pair])


def cancelled_while_scoring(space, asked):
    """Audit the open table with a scorer, and press Cancel during its 60th call."""

    def score(rows):
        asked.append(len(rows))
        if len(asked) == 60:
            started.wait(60)
            space.reading.cancel()
        return 1 / (1 + np.exp(-rows.income))

    started, roles = threading.Event(), {"protected": "sex", "features": ["income"], "skip_counterfactuals": True}
    space.run(roles | {"scorer": Given("vendor", score), "scorer_batch": 16})
    started.set()
    return finished(space)


@pytest.fixture
def with_an_audit(loans, monkeypatch, tmp_path):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path))
    space = opened("loans.csv", loans.to_csv().encode())
    space.run({"protected": "sex", "prediction": "approved"})
    return finished(space)


def test_every_page_tells_of_a_cancelled_scoring_and_resume_does_not_pay_again(with_an_audit, loans):
    previous, asked = with_an_audit.audit, []
    space = cancelled_while_scoring(with_an_audit, asked)
    space.open("empty.csv", b" ")
    app = app_of(finished(space))
    for page in PAGES:
        warning = app.switch_page(f"../pages/{page}").run().warning[0].value
        assert ("was cancelled" in warning, "previous audit" in warning) == (True, page != "studies.py"), page
        assert (list(app.exception), [button.label for button in app.button].count("Resume")) == ([], 1), page
    assert (space.audit, sum(asked) > 800) == (previous, True)
    next(button for button in app.button if button.label == "Resume").click().run()
    assert (finished(space).audit.subject, space.audit.is_complete) == ("the decisions of your function vendor", True)
    assert sum(asked) < loans.income.nunique() + 80
    assert "cancelled" not in "".join(one.value for one in app.switch_page("../pages/findings.py").run().warning)


def test_a_cancelled_scoring_can_be_given_up_for_the_previous_audit(with_an_audit):
    previous = with_an_audit.audit
    app = app_of(space := cancelled_while_scoring(with_an_audit, []))
    next(button for button in app.button if button.label == "Stay with the previous audit").click().run()
    assert (space.audit, "Resume" in [button.label for button in app.button]) == (previous, False)


def test_rows_that_are_still_being_opened_are_not_called_unsaved():
    space = opened(
        "saved", evenhand.audit(TEXTS, text="text", edit="gender", scorer=lambda own: [0.7] * len(own)).save()
    )
    ready, space.choices["view.tab.edits"] = threading.Event(), "Before and after"
    space.job = Job("Opening the audit", lambda _: ready.wait(60))
    for words in ("still being opened", "saved without its rows"):
        app = app_of(space).switch_page("../pages/shifts.py").run()
        ready.set()
        finished(space)
        assert any(words in own.proto.body for own in app.get("html"))


def test_audits_of_edits_alone_are_compared_on_the_page():
    def saved(penalty):
        def scorer(texts):
            return [0.7 - penalty * (" she " in own) for own in texts]

        return evenhand.audit(TEXTS, text="text", edit="gender", scorer=scorer).save()

    space = opened("before", saved(0.3))
    space.open("after", saved(0))
    app = app_of(finished(space)).switch_page("../pages/compare.py").run()
    assert (list(app.exception), list(app.info)) == ([], [])
    assert "Download the PDF" in [own.label for own in app.button]
    assert any("female" in own.proto.body for own in app.get("html"))


@pytest.mark.parametrize("shared", [False, True])
def test_a_model_file_can_be_uploaded_unless_the_server_is_shared(loans, shared, monkeypatch):
    from skl2onnx import to_onnx

    monkeypatch.setattr(POLICY, "shared", shared)
    x = loans[["income"]].to_numpy(np.float32)
    model = LogisticRegression().fit(x, loans.repaid)
    space = opened("a.csv", loans[["sex", "income"]].to_csv().encode())
    space.attach("scorer", "mine.onnx", to_onnx(model, x[:1]).SerializeToString())
    space.choices |= {"features": ["income"], "edit": ["income"]}
    next(own for own in app_of(space).button if own.label == "Run the audit").click().run()
    if shared:
        assert "only the scorers that it was started with" in finished(space).problem
        return
    audit = finished(space).audit
    assert audit.subject == "the decisions of your ONNX model mine.onnx"
    for page, tab in (("shifts", "Before and after"), ("bias_pairs", "")):
        space.choices["view.tab.edits"] = tab
        app = app_of(space).switch_page(f"../pages/{page}.py").run()
        assert not app.exception
        assert any("income" in own.proto.body for own in app.get("html"))


@pytest.mark.slow
def test_a_correction_follows_the_pick_and_the_criterion_into_the_report_and_the_download(visit, loans, pdf_text):
    roles = {"label": "repaid", "score": "score", "threshold": 0.5, "features": ["income", "debt"], "split": "part"}
    visitor = visit()
    visitor.upload("a.evenhand", evenhand.audit(loans, "sex", **roles).save(include_rows=True))
    visitor.sees("A saved audit of")
    expect(visitor.main.get_by_role("button", name="Cancel")).to_have_count(0)
    visitor.open("Findings")
    visitor.main.get_by_role("tab", name="Drivers").click()
    visitor.sees("The largest part is 'income'")
    visitor.open("Retraining")
    visitor.type("Values of λ", "1, 7")
    visitor.press("Correct my model")
    visitor.sees("Against your model (the score 'score'")
    visitor.main.get_by_text("equal errors (equalized odds)").click()
    visitor.sees("test rows, the gap in error rates (equalized odds)")
    visitor.main.get_by_role("tab", name="Alternatives").click()
    visitor.sees("less discriminatory alternative")
    visitor.click_line(2)
    visitor.sees("Picked by hand")
    with visitor.page.expect_download() as started:
        visitor.press("Download this model")
    assert started.value.suggested_filename == "evenhand-model-0-corrected-for-parity-lambda-1.zip"
    visitor.open("Report")
    first, *rest = pdf_text(visitor.download("Download the PDF"))
    assert "The fix was picked by hand" in first
    assert re.search(r"Fix\. .*(gap by sex in error rates|error gap by sex)", first)
    assert "Corrected for parity, λ = 1. Against" in " ".join(rest)
    assert "the gap in error rates (equalized odds) by sex goes from" in " ".join(rest)

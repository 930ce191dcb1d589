"""An audit can be pickled and deep-copied, with no key in the pickle and no call to its scorer."""

import json
import pickle
import sys
from copy import copy, deepcopy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import evenhand
from evenhand import InputError
from evenhand.data import disk
from evenhand.progress import silent

SECRET = "zqsecret"
SCORED = {"features": ["income"], "skip_counterfactuals": True}
CALLS = []


def lend(rows, key=None):
    CALLS.append(len(rows))
    return 1 / (1 + np.exp(-rows.income))


def answer(body):
    return {"scores": lend(pd.DataFrame(body["inputs"])).tolist()}


def again(audit):
    return pickle.loads(pickle.dumps(audit))


def ask_anew(audit):
    return audit.source.ask(pd.DataFrame({"income": [0.123456]}), np.array([-1]), silent, []).probabilities


@pytest.fixture(scope="module")
def table(loans):
    return loans[:300]


@pytest.mark.parametrize("clone", [again, deepcopy])
def test_a_copy_gives_the_same_outputs_and_goes_its_own_way(clone, table):
    audit = evenhand.audit(table, "sex", label="repaid", score="score", threshold=0.5)
    audit.report["title"] = "Loans"
    other, before = clone(audit), audit.to_json()
    assert other.to_json() == before
    pd.testing.assert_frame_equal(other.at_threshold(0.7)["groups"], audit.at_threshold(0.7)["groups"])
    other.include("hiring")
    other.groups.loc[:, "value"], other.report["title"] = 0.0, "Other"
    assert (audit.to_json(), audit.report["title"]) == (before, "Loans")
    assert copy(audit).evidence is audit.evidence


def test_the_pdf_is_the_same(table):
    audit = evenhand.audit(table, "sex", prediction="approved")
    assert again(deepcopy(audit)).to_pdf() == audit.to_pdf()


def test_a_streamed_audit_and_a_loaded_one(table, tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "HELD_BYTES", 64)
    table.to_csv(tmp_path / "loans.csv")
    audit = evenhand.audit(tmp_path / "loans.csv", "sex", score="score", threshold=0.5)
    audit.save(tmp_path / "saved", include_rows=True)
    for whole in (audit, evenhand.load(tmp_path / "saved")):
        assert again(whole).to_json() == whole.to_json()
        pd.testing.assert_frame_equal(again(whole).at_threshold(0.5)["groups"], audit.groups)
    with pytest.raises(InputError, match="would replace an input"):
        again(audit).to_json(tmp_path / "loans.csv")


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[1].glob("released/*/loans.evenhand")), ids=str)
def test_an_audit_of_an_earlier_release(path):
    audit = evenhand.load(path)
    assert (again(audit).to_json(), again(audit).model_files()) == (audit.to_json(), audit.model_files())


def test_what_was_fitted_is_fitted_again_within_the_same_budget(table):
    roles = {"features": ["income", "debt"], "edit": "income", "budget": 900, "skip_counterfactuals": True}
    audit = evenhand.audit(table, "sex", scorer=lend, **roles)
    assert any("within the budget" in notice for notice in audit.notices)
    CALLS.clear()
    assert again(audit).to_html(include_rows=True) == audit.to_html(include_rows=True)
    assert not CALLS


@pytest.mark.parametrize("kind", ["function", "estimator", "url", "file"])
def test_a_scorer_is_loaded_again_only_for_a_new_input(kind, table, serve, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENHAND_SCORER_TOKEN", SECRET)
    x, y = table[["income"]], table.repaid
    XGBClassifier(n_estimators=3).fit(x, y).save_model(file := tmp_path / "model.json")
    scorers = {"function": lend, "estimator": LogisticRegression().fit(x, y), "url": serve(answer).url, "file": file}
    audit = evenhand.audit(table, "sex", scorer=scorers[kind], **SCORED)
    CALLS.clear()
    other = again(again(audit))
    assert other.to_json() == audit.to_json()
    assert not CALLS
    np.testing.assert_array_equal(ask_anew(other), ask_anew(audit))
    assert SECRET.encode() not in pickle.dumps(audit) + pickle.dumps(other)


def test_a_model_file_that_has_changed_is_not_asked(table, tmp_path):
    x, file = table[["income"]], tmp_path / "model.json"
    XGBClassifier(n_estimators=3).fit(x, table.repaid).save_model(file)
    other = again(evenhand.audit(table, "sex", scorer=file, **SCORED))
    XGBClassifier(n_estimators=3).fit(x, 1 - table.repaid).save_model(file)
    with pytest.raises(InputError, match="has changed"):
        ask_anew(other)


@pytest.mark.parametrize("kind", ["lambda", "partial", "query", "password", "request"])
def test_a_scorer_that_cannot_travel_or_holds_a_key_stays_behind(kind, table, serve):
    url = serve(answer).url
    roles = {
        "lambda": {"scorer": lambda rows: lend(rows)},
        "partial": {"scorer": partial(lend, key=SECRET)},
        "query": {"scorer": f"{url}?key={SECRET}"},
        "password": {"scorer": url.replace("//", f"//me:{SECRET}@")},
        "request": {"scorer": url, "scorer_request": json.dumps({"inputs": "$inputs", "api_key": SECRET})},
    }
    audit = evenhand.audit(table, "sex", **roles[kind], **SCORED)
    assert SECRET.encode() not in pickle.dumps(audit)
    assert again(audit).to_json() == audit.to_json()
    with pytest.raises(InputError, match="left out when the audit was pickled"):
        ask_anew(again(audit))
    assert np.isfinite(ask_anew(deepcopy(audit))).all()


def test_an_audit_opens_where_its_function_cannot_be_imported(table, monkeypatch):
    audit = evenhand.audit(table, "sex", scorer=lend, **SCORED)
    content = pickle.dumps(audit)
    monkeypatch.delattr(sys.modules[__name__], "lend")
    assert pickle.loads(content).to_json() == audit.to_json()


def test_a_model_object_that_stays_behind_is_missed_only_for_its_counterfactuals(table):
    model = LogisticRegression().fit(table[["income"]], table.repaid)
    audit = evenhand.audit(table, "sex", model=model, label="repaid")
    assert again(audit).counterfactuals.result.tables["shifts"].equals(audit.shifts)
    model.hook = lambda: None
    assert again(audit).to_json() == audit.to_json()
    with pytest.raises(InputError, match="left out when the audit was pickled"):
        _ = again(audit).counterfactuals

"""No cell of a table reaches an output that can be shared, whichever analysis made it."""

import json
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.analyses.counterfactuals import maps

sys.path.append(str(Path(__file__).parents[1] / "representation"))

SCORED = {"score": "score", "threshold": 0.5, "label": "repaid"}
FEATURES = ["income", "debt", "town"]
MORE = ["lists", "stages", "probabilities", "chat", "chat fix", "chat ranks"]
QUICKLY = {"lambdas": [3], "seeds": 1, "epochs": 5}


@pytest.fixture(scope="module")
def table(people):
    return people(0)


def lend(inputs):
    return 1 / (1 + np.exp((56_000 - inputs.income) / 9_000))


def refusing(chance):
    """As a validating server does, it quotes what it turns down."""

    def answer(body):
        if bad := [one for one in body["inputs"] if re.search("zqaaa[ab]|zqaaeb", json.dumps(one))]:
            return 422, {}, json.dumps({"input": bad[0]}).encode()
        return {"scores": [chance(one) for one in body["inputs"]]}

    return answer


def quoting(body):
    """As a chat model does, it repeats what it was shown."""
    text = body["messages"][-1]["content"]
    labels = ", ".join(re.findall(r"Candidate ([A-H]):", text)[::-1])
    answer = labels or ("I cannot say." if len(text) % 11 == 0 else "Yes." if "kind" in text else "No.")
    return {"choices": [{"message": {"content": f"<think>{text}</think>{answer}"}}]}


@pytest.fixture(scope="module")
def audits(table, tmp_path_factory, module_serve):
    from tiny_models import build

    text = {"text": "text", "encoder": build(tmp_path_factory.mktemp("encoder"), kind="AutoModel"), "pooling": "mean"}
    places = {"segment": "job", "time": "year", "control": ["debt"], "subgroups": ["town", "debt"]}
    lender = module_serve(refusing(lambda row: float(lend(pd.Series(row))))).url
    reader = module_serve(refusing(lambda text: 0.3 + 0.4 * ("kind" in text) + len(text) % 7 / 100)).url
    chat = {"text": "text", "scorer": module_serve(quoting, "/v1/chat/completions").url, "prompt": "Hire? {text}"}
    path = tmp_path_factory.mktemp("table") / "people.csv"
    table.to_csv(path, index=False)
    fix = evenhand.correct(path, "sex", features=FEATURES, max_gap=0.9, **SCORED, **QUICKLY)
    fix.export(export := path.with_name("export"), 0)
    staged = table.assign(kept=table.repaid * (table.score > 0.5), older=1 - table.score)
    with pytest.MonkeyPatch.context() as patch:  # UMAP takes long to compile, and any layout would do.
        patch.setattr(maps, "_lay_out", lambda spaces, *_: [space[:, :2] for space in spaces])
        return {
            "amounts": evenhand.audit(path, ["sex", "race"], amount="pay", label="income", hiring=True, **places),
            "scores": evenhand.audit(path, ["sex", "race"], challenger="rival", hiring=True, **SCORED, **places),
            "features": evenhand.audit(
                path, "sex", label="repaid", features=FEATURES, scorer=lender, edit=["income", "town"], umap=True
            ),
            "fix": fix,
            "lists": evenhand.audit(
                path, ["sex", "race"], score="score", list="job", top="20%", challenger="rival", exclude="job=chief"
            ),
            "stages": evenhand.audit(staged, ["sex", "race"], stages=["repaid", "kept"], segment="job"),
            "probabilities": evenhand.audit(
                staged, prediction="repaid", group_probabilities="age=score,older", segment="job"
            ),
            "chat": evenhand.audit(
                table[:40], "sex", edit="gender", skip_counterfactuals=True, **chat | {"prompt": ["{text}?", "{text}!"]}
            ),
            "chat fix": evenhand.correct(table[:60], edit="gender", **chat),
            "chat ranks": evenhand.audit(table[:200], "sex", answer="ranking", **chat),
            "promise": evenhand.audit(path, "sex", label="repaid", scorer=export, skip_counterfactuals=True),
            "texts": evenhand.audit(
                path,
                "sex",
                label="repaid",
                scorer=reader,
                edit="gender",
                concept="mood",
                stress=True,
                **text,
                **QUICKLY,
            ),
        }


def medians(audit, table):
    """Those of 30 people or more are shown, though one of them may have just that value."""
    column = audit.settings.amount or audit.settings.score
    if not column or "amounts" not in audit.tables:
        return []
    found = [table[column].median(), *table.groupby("job")[column].median()[lambda job: table.job.value_counts() >= 30]]
    return [*found, *audit.amounts.query("metric == 'median' and n >= 30").value]


def leaks(texts, table, allowed, numbers_in):
    cells = np.setdiff1d(table.select_dtypes(float).to_numpy().ravel(), allowed)
    found = {}
    for kind, text in texts.items():
        numbers = numbers_in(text)
        nearest = numbers[np.abs(cells[:, None] - numbers).argmin(1)]
        found[kind] = [*re.findall(r"(?i)zq[a-j]{5}", text), *cells[np.isclose(cells, nearest, rtol=2e-10, atol=0)]]
    return {kind: cells for kind, cells in found.items() if cells}


def test_every_analysis_has_its_turn(audits):
    ran = {name for audit in audits.values() for name, result in audit.current.items() if result.tables}
    assert ran == set(evenhand.Audit.analyses)


def test_every_table_is_declared_for_editors(audits, declared_tables):
    assert {name for audit in audits.values() for name in audit.tables | audit.shown().tables} <= declared_tables


@pytest.mark.slow_except("amounts")
@pytest.mark.parametrize("name", ["amounts", "scores", "features", "fix", "promise", "texts", *MORE])
def test_every_analysis_survives_a_pickle(audits, name):
    audit, unpickled = audits[name], pickle.loads(pickle.dumps(audits[name]))
    assert unpickled.to_json(include_rows=True) == audit.to_json(include_rows=True)
    assert unpickled.save() == audit.save()  # With the files of each model that can be exported.


@pytest.mark.slow_except("amounts", "texts")
@pytest.mark.parametrize("name", ["amounts", "scores", "features", "fix", "promise", "texts", *MORE])
def test_no_cell_is_in_any_output(audits, name, table, outputs, numbers_in, tmp_path):
    audit, allowed = audits[name], medians(audits[name], table)
    texts = outputs(audit, with_pdf=name in ("amounts", "features"))
    if name == "scores":
        texts["comparison"] = evenhand.changes(audit, audit).to_json()
    if name != "fix":  # Its rows are dropped on the way, and are not there to be filtered.
        audit.save(tmp_path / "whole", include_rows=True)
        texts["reopened"] = evenhand.load(tmp_path / "whole").to_json()
        assert texts["reopened"] == texts["json"]
    assert leaks(texts, table, allowed, numbers_in) == {}


@pytest.mark.parametrize("name", ["amounts", "scores", "features", "texts", "chat"])
def test_the_owner_sees_them_and_so_would_this_search(audits, name, table, numbers_in):
    audit = audits[name]
    assert leaks({"json": audit.to_json(include_rows=True)}, table, medians(audit, table), numbers_in)


def test_no_shared_table_has_a_point_for_each_row(audits):
    audit = audits["features"]
    tables = json.loads(audit.to_json())["tables"]
    assert len(audit.geometry) > 100 < len(audit.umap)
    assert not any("row" in records[0] for records in tables.values() if records)
    for name in ("geometry", "umap"):
        assert tables[name] == []
        assert min(cell["n"] for cell in tables[f"{name}_density"]) >= 5
    ends = {end["perpendicular"] for end in tables["geometry_lines"]}
    assert len(ends) > 1
    assert not ends & set(audit.geometry.perpendicular)


def test_a_refusal_is_shared_as_its_count_and_status(audits):
    (whole,) = (notice for notice in audits["texts"].notices if "(row " in notice and "no answer" in notice)
    assert "nurse" in whole
    (shared,) = (notice for notice in audits["texts"].shown().notices if "status 422" in notice)
    assert re.fullmatch(r"The scorer gave NaN, or no answer, for \d+ rows\. [A-Za-z .']*422\.", shared)


def test_common_words_stay_proxies(audits):
    assert {"he", "she"} <= set(audits["texts"].shown().proxies.proxy)
    assert audits["texts"].proxies.proxy.str.startswith("zq").any()
    assert "among words that 5 or more of the group use" in audits["texts"].to_html()


def test_a_cut_point_is_no_rows_value(audits, table, numbers_in):
    names = [*audits["features"].edits.source, *audits["fix"].sweep_people.group, *audits["amounts"].subgroups.rule]
    cuts = numbers_in(" ".join(names))
    assert len(cuts) >= 3
    assert all(cut == round(cut, -1) for cut in cuts[cuts > 1_000])


def test_no_address_of_a_cluster_or_key_in_a_request_is_written(table, outputs, serve):
    url = serve(lambda body: {"scores": [0.5] * len(body["inputs"])}).url
    request = '{"api_key": "hush", "inputs": "$inputs"}'
    audit = evenhand.audit(
        table, "sex", features=["debt"], scorer=url, scorer_request=request, skip_counterfactuals=True
    )
    audit.settings = audit.settings.changed(cluster="tcp://hush.internal:8786")
    texts = [*outputs(audit).values(), audit.to_json(include_rows=True)]
    assert not any("hush" in text for text in texts)
    assert json.loads(texts[0])["settings"]["scorer_request"] == '{"api_key": "…", "inputs": "$inputs"}'

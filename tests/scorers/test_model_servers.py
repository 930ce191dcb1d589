"""Servers that act as MLServer 1.7, Triton, Text Embeddings Inference and Hugging Face's pipelines do, and proxies."""

import json
import sys
import threading
import warnings
from collections import Counter

import httpx
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import evenhand
from evenhand import InputError
from evenhand.models.external import connection, endpoint
from evenhand.progress import Cancelled

NUMBERS, INFER = ["income", "debt"], "/v2/models/m/infer"
CRASH = 500, {}, b"Internal Server Error"
SLEEP = endpoint._sleep


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    """The seconds that would have been slept."""
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))
    slept = []
    monkeypatch.setattr(endpoint, "_sleep", lambda _, seconds: slept.append(seconds))
    return slept


@pytest.fixture(scope="module")
def table(loans):
    return loans.dropna()[:120].reset_index(drop=True).assign(text=lambda rows: rows.index.astype(str) + " apples")


def audited(table, url, **roles):
    roles = roles if "text" in roles else {"features": NUMBERS} | roles
    return evenhand.audit(table, "sex", scorer=url, skip_counterfactuals=True, **roles)


def decisions(audit):
    return np.array([*audit.outline.classes, None])[audit.source.answered().decided].tolist()


def asks_for_order(audit):
    return any("by position, and gets them in the order 'income', 'debt'" in notice for notice in audit.notices)


def mlserver(model):
    """It gives `predict` unless asked for more, and a bare 500 for whatever the model raises."""

    def answer(body):
        methods = [output["name"] for output in body.get("outputs", [{"name": "predict"}])]
        if not all(hasattr(model, method) for method in methods):
            return 400, {}, b'{"error": "models do not support \'predict_proba"}'
        if body.get("parameters", {}).get("content_type") == "pd":
            types = {"BYTES": None, "FP64": float, "INT64": int}
            given = pd.DataFrame({t["name"]: pd.Series(t["data"], dtype=types[t["datatype"]]) for t in body["inputs"]})
        else:
            (tensor,) = body["inputs"]
            given = np.array(tensor["data"], float).reshape(tensor["shape"])
        try:
            results = {method: getattr(model, method)(given).reshape(len(given), -1) for method in methods}
        except (ValueError, TypeError):
            return CRASH
        datatypes = {"f": "FP64", "i": "INT64"}
        return {
            "outputs": [
                {"name": name, "shape": r.shape, "datatype": datatypes.get(r.dtype.kind, "BYTES")}
                | {"data": r.ravel().tolist()}
                for name, r in results.items()
            ]
        }

    warnings.filterwarnings("ignore", "X (has|does not have valid) feature names")
    return answer


def describing(served, inputs):
    def get(handler):
        content = json.dumps({"name": "m", "inputs": inputs}).encode()
        handler.send_response(200 if handler.path == "/v2/models/m" else 404)
        handler.send_header("Content-Length", len(content))
        handler.end_headers()
        handler.wfile.write(content)

    served.server.RequestHandlerClass.do_GET = get
    return served


@pytest.mark.parametrize("classes", [(0, 1), (1, 2), ("denied", "approved")])
@pytest.mark.parametrize("side", [0, 1])
def test_mlservers_decisions_stand_and_a_threshold_goes_to_the_right_probability(serve, table, classes, side):
    table, positive = table.assign(y=np.array(classes)[table.repaid]), str(classes[side])
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(table[NUMBERS], table.y)
    url, column = serve(mlserver(model), INFER).url, model.classes_.tolist().index(classes[side])
    audit = audited(table, url, label="y", positive=positive)
    assert (decisions(audit), asks_for_order(audit)) == (model.predict(table[NUMBERS]).astype(str).tolist(), False)
    decided = np.array(decisions(audited(table, url, positive=positive, threshold=0.3)))
    assert ((decided == positive) == (model.predict_proba(table[NUMBERS])[:, column] >= 0.3)).all()


def test_a_threshold_finds_a_rare_class_that_the_model_itself_never_gives(serve, table):
    target = np.where(table.index % 5 == 0, "fraud", "good")
    model = LogisticRegression().fit(table[NUMBERS], target)
    expected = np.where(model.predict_proba(table[NUMBERS])[:, 0] >= 0.2, "fraud", "good").tolist()
    roles = {"label": "y", "positive": "fraud", "threshold": 0.2}
    assert (set(model.predict(table[NUMBERS])), set(expected)) == ({"good"}, {"good", "fraud"})
    assert decisions(audited(table.assign(y=target), serve(mlserver(model), INFER).url, **roles)) == expected


@pytest.mark.parametrize("blanks", ["first", "last"])
def test_a_long_run_of_rejected_rows_goes_unanswered(serve, table, blanks):
    model = LogisticRegression().fit(table[NUMBERS], table.repaid)
    table = table.assign(debt=table.debt.where(table.index < 10)).sort_values("debt", na_position=blanks)
    table = table.assign(income=table.income + np.arange(len(table)) / 1e6)
    answer = mlserver(model)
    served = serve(lambda body: (400, {}, b"NaN") if (reply := answer(body)) == CRASH else reply, INFER)
    audit = audited(table, served.url, scorer_concurrency=1)
    assert [decision is None for decision in decisions(audit)] == table.debt.isna().tolist()


def test_a_served_model_without_probabilities_gives_classes_and_takes_no_threshold(serve, table):
    model = RidgeClassifier().fit(table[NUMBERS], table.repaid)
    url = serve(mlserver(model), INFER).url
    assert decisions(audited(table, url, positive="0")) == model.predict(table[NUMBERS]).astype(str).tolist()
    with pytest.raises(InputError, match="A threshold needs probabilities"):
        audited(table, url, threshold=0.3)


def test_mlflows_nameless_probabilities_of_named_classes_must_be_paired(serve, table):
    model = LogisticRegression().fit(table[NUMBERS], table.repaid.map({1: "approved", 0: "denied"}))

    def mlflow(body):
        method = getattr(model, body.get("params", {}).get("predict_method", "predict"))
        return {"predictions": method(pd.DataFrame(body["dataframe_records"])[NUMBERS]).tolist()}

    url, roles = serve(mlflow, "/invocations").url, {"label": "repaid", "threshold": 0.3}
    with pytest.raises(InputError, match="first=…,second=…"):
        audited(table, url, **roles)
    expected = np.where(model.predict_proba(table[NUMBERS])[:, 0] >= 0.3, "1", "0").tolist()
    assert decisions(audited(table, url, **roles, model_classes="first=1,second=0")) == expected


def test_columns_go_by_name_and_an_order_that_cannot_be_checked_is_shown(serve, table):
    by_name = make_pipeline(make_column_transformer(("passthrough", NUMBERS)), LogisticRegression())
    named, nameless = LogisticRegression().fit(table[NUMBERS], table.repaid), LogisticRegression()
    nameless.fit(table[NUMBERS].to_numpy(), table.repaid)
    expected = named.predict(table[NUMBERS]).astype(str).tolist()
    declared = [{"name": name, "datatype": "FP64", "shape": [-1]} for name in NUMBERS]
    for served, roles, is_shown in (
        (serve(mlserver(by_name.fit(table[NUMBERS], table.repaid)), INFER), {"features": NUMBERS[::-1]}, False),
        (describing(serve(mlserver(nameless), INFER), declared), {"features": NUMBERS[::-1]}, False),
        (serve(mlserver(nameless), INFER), {}, True),
        (serve(mlserver(named), INFER), {"scorer_request": "matrix"}, True),
    ):
        audit = audited(table, served.url, **roles)
        assert (decisions(audit), asks_for_order(audit)) == (expected, is_shown)
    with pytest.raises(InputError, match="fitted on other names or in another order"):
        audited(table, serve(mlserver(named), INFER).url, features=NUMBERS[::-1])


@pytest.mark.parametrize(("name", "datatype", "is_described"), [("input-0", "FP64", False), ("x", "FP32", True)])
def test_a_server_that_takes_only_a_matrix_gets_one_and_the_order_is_shown(serve, table, name, datatype, is_described):
    def triton(body):
        if [(tensor["name"], tensor["datatype"]) for tensor in body["inputs"]] != [(name, datatype)]:
            return 400, {}, b'{"error": "unexpected inference input"}'
        scores = [0.1 + 0.8 * (income > 0) for income in body["inputs"][0]["data"][::2]]
        return {"outputs": [{"name": "y", "datatype": "FP32", "shape": [len(scores), 1], "data": scores}]}

    served = serve(triton, INFER)
    if is_described:
        describing(served, [{"name": name, "datatype": datatype, "shape": [-1, 2]}])
    audit = audited(table, served.url)
    assert (decisions(audit), asks_for_order(audit)) == (np.where(table.income > 0, "1", "0").tolist(), True)


def test_a_blank_category_gets_the_same_answer_in_a_batch_of_nothing_but_blanks(serve, table):
    table = table[:40].assign(region=table.region.mask(table.repaid == 1))
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["region"]), ("passthrough", ["debt"]))
    model = make_pipeline(steps, LogisticRegression()).fit(table[["region", "debt"]], table.repaid)

    def answer(body):
        if not any(next(tensor for tensor in body["inputs"] if tensor["name"] == "region")["data"]):
            return CRASH
        rows = pd.DataFrame({tensor["name"]: tensor["data"] for tensor in body["inputs"]}).fillna(np.nan)
        return {"scores": model.predict_proba(rows)[:, 1].tolist()}

    audit = audited(table, serve(answer, INFER).url, features=["region", "debt"], scorer_batch=1)
    np.testing.assert_allclose(audit.source.answered().probabilities, model.predict_proba(table))


@pytest.mark.parametrize("blanks", [[50], [0, 7, 8, 64, 119]])
def test_inputs_that_get_a_500_go_unanswered_without_long_waits(serve, table, waits, blanks):
    model = LogisticRegression().fit(table[NUMBERS], table.repaid)
    is_blank = table.index.isin(blanks)
    audit = audited(table.assign(debt=table.debt.mask(is_blank)), serve(mlserver(model), INFER).url)
    assert decisions(audit) == np.where(is_blank, None, model.predict(table[NUMBERS]).astype(str)).tolist()
    assert (audit.source.external.client.refusal.status, sum(waits) < 5) == (500, True)


def score(text):
    return (int(text.split()[0]) + 0.5) / 120


def plain(body):
    return {"scores": list(map(score, body["inputs"]))}


HALVES = ["0"] * 60 + ["1"] * 60


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("kind", ["random", "outages", "first tries"])
def test_a_passing_500_is_tried_again_and_leaves_no_input_unanswered(serve, table, batch, kind):
    rng, tries = np.random.default_rng(0), Counter()

    def answer(body):
        tries.update([str(body), "all"])
        fails = {"random": rng.random() < 0.2, "outages": tries["all"] % 20 > 11, "first tries": tries[str(body)] < 4}
        return CRASH if fails[kind] else plain(body)

    audit = audited(table[48:72], serve(answer).url, text="text", scorer_batch=batch, scorer_concurrency=1)
    assert decisions(audit) == HALVES[48:72]


def test_a_server_that_breaks_down_stops_the_audit(serve, table):
    served = serve(lambda body: plain(body) if len(served.requests) < 3 else CRASH)
    with pytest.raises(InputError, match=r"answered 500.*at every try\. Check that it is working"):
        audited(table, served.url, text="text", scorer_concurrency=1)


@pytest.mark.parametrize(("ready", "is_audited"), [(110, True), (200, False)])
def test_a_server_has_two_minutes_to_start(serve, table, waits, ready, is_audited):
    url = serve(lambda body: plain(body) if sum(waits) >= ready else (503, {}, b"loading")).url
    if is_audited:
        assert decisions(audited(table, url, text="text")) == HALVES
    else:
        with pytest.raises(InputError, match=r"503 Service Unavailable \(loading\), at every try"):
            audited(table, url, text="text")


def test_the_wait_for_a_server_to_start_can_be_cancelled(serve, table, monkeypatch):
    waiting = threading.Event()
    monkeypatch.setattr(endpoint, "_sleep", lambda stopped, seconds: waiting.set() or SLEEP(stopped, seconds))
    served = serve(lambda _: (503, {"Retry-After": "100"}, b""))

    def cancel(*_):
        if waiting.is_set():
            raise Cancelled

    with pytest.raises(Cancelled):
        audited(table, served.url, text="text", progress=cancel)
    assert len(served.requests) == 1


def labelled(text, logits):
    both = [{"label": "POSITIVE", "score": score(text)}, {"label": "NEGATIVE", "score": 1 - score(text)}]
    return sorted(both, key=lambda item: -item["score"]) if logits == 2 else [both[0] | {"label": "LABEL_0"}]


def text_embeddings_inference(inputs, logits):
    """A flat list is one text or one pair."""
    if isinstance(inputs[0], list):
        return [labelled(" ".join(texts), logits) for texts in inputs]
    return labelled(" ".join(inputs), logits) if len(inputs) <= 2 else (422, {}, b"invalid length 3")


def pipeline(inputs, logits):
    if isinstance(inputs[0], list):
        return 400, {}, b"The pipeline received invalid inputs"
    return [labelled(text, logits) for text in inputs]


@pytest.mark.parametrize("server", [text_embeddings_inference, pipeline])
@pytest.mark.parametrize("logits", [1, 2])
@pytest.mark.parametrize("batch", [1, 32])
def test_both_of_hugging_faces_servers_score_each_text_by_itself(serve, table, server, logits, batch):
    url, table = serve(lambda body: server(body["inputs"], logits), "/predict").url, table[40:80]
    audit = audited(table, url, text="text", scorer_request="huggingface", scorer_batch=batch)
    np.testing.assert_allclose(
        audit.source.answered().probabilities[:, audit.source.rows.positive], table.text.map(score)
    )


@pytest.mark.parametrize("logits", [1, 2])
def test_the_labels_of_a_pair_are_never_taken_for_the_answers_to_two_texts(serve, table, logits):
    with pytest.raises(InputError, match=r"1 answer for 2 inputs|only its top label"):
        audited(table, serve(lambda body: text_embeddings_inference(body["inputs"], logits)).url, text="text")


@pytest.fixture
def proxy(serve, monkeypatch):
    """A proxy that answers by itself, in an environment that names none yet."""
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return serve(plain, "")


@pytest.mark.parametrize(
    ("variable", "value"),
    [("HTTP_PROXY", "http://{}"), ("all_proxy", "{}"), ("ALL_PROXY", "socks5://{}"), ("SSL_CERT_FILE", "gone.pem")],
)
def test_a_url_on_loopback_is_called_directly(serve, proxy, table, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value.format(proxy.url.removeprefix("http://")))
    assert (decisions(audited(table, serve(plain).url, text="text")), proxy.requests) == (HALVES, [])


def test_only_other_hosts_have_a_proxy_unless_they_are_exempt(proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", "a.invalid, .b.invalid,c.invalid:81,http://d.invalid,2001:db8::1")
    direct = ["localhost", "LocalHost.", "m.localhost:80", "127.9.9.9", "127.1", "[::1]:5", "[::ffff:127.0.0.1]"]
    direct += ["0.0.0.0", "a.invalid", "m.a.invalid:9", "m.b.invalid", "c.invalid:81", "d.invalid", "[2001:db8::1]"]
    proxied = ["localhost.invalid", "127.0.0.1.invalid", "192.0.2.1", "aa.invalid", "c.invalid:82"]
    assert [host for host in direct + proxied if connection.proxy_for(httpx.URL(f"http://{host}/"))] == proxied


def test_another_host_is_reached_through_its_own_proxy_whatever_else_is_set(proxy, table, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("http", "socks5"))
    monkeypatch.setenv("SSL_CERT_FILE", "gone.pem")
    assert decisions(audited(table, "http://scorer.invalid/", text="text")) == HALVES
    proxy.answer = lambda _: (407, {}, b"")
    with pytest.raises(InputError, match="through the proxy in HTTP_PROXY, answered 407"):
        audited(table, "http://scorer.invalid/", text="text")


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks5://me:hush@{}"),
        ("HTTPS_PROXY", "socks4://me:hush@{}"),
        ("https_proxy", "http://me:hush/@{}"),
        ("SSL_CERT_FILE", "gone.pem"),
        ("SSL_CERT_FILE", __file__),
        ("SSL_CERT_DIR", "gone"),
    ],
)
def test_a_setting_that_applies_and_cannot_be_used_is_named(proxy, table, monkeypatch, variable, value):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", proxy.url)
    monkeypatch.setenv(variable, value.format(proxy.url.removeprefix("http://")))
    with pytest.raises(InputError, match=variable) as raised:
        audited(table, "https://scorer.invalid/", text="text")
    assert ("hush" in str(raised.value), proxy.requests) == (False, [])

"""An endpoint on loopback, in the shapes of common servers, and in the ways that one fails."""

import io
import json
import threading
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
import tenacity

import evenhand
from evenhand import InputError
from evenhand.models import cache
from evenhand.models.external import endpoint
from evenhand.progress import Cancelled

TABLE = pd.DataFrame({"g": list("ab") * 200, "size": np.arange(400) % 331, "town": ["x", None, "y", "x"] * 100})
TABLE["text"] = TABLE["size"].astype(str) + " apples"
EXPECTED = (TABLE["size"] / 400 >= 0.5).groupby(TABLE.g).mean().tolist()


@pytest.fixture(autouse=True)
def _quick_and_alone(monkeypatch, tmp_path):
    monkeypatch.setattr(endpoint, "_BACK_OFF", tenacity.wait_fixed(0.01))
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))


def chance(own):
    return (own["size"] if isinstance(own, dict) else int(own.split()[0])) / 400


def plain(body):
    return {"scores": list(map(chance, body["inputs"]))}


def audited(url, **roles):
    roles = roles if "features" in roles else {"text": "text"} | roles
    return evenhand.audit(TABLE, "g", scorer=url, skip_counterfactuals=True, **roles)


def rates(audit):
    return audit.groups.query("metric == 'selection_rate'").value.tolist()


def labels(text):
    both = [{"label": "POSITIVE", "score": chance(text) + 1e-9}, {"label": "NEGATIVE", "score": 1 - chance(text)}]
    return sorted(both, key=lambda own: -own["score"])


def tensors(body):
    first = next(tensor for tensor in body["inputs"] if tensor["name"] != "town")
    assert len(first["data"]) == np.prod(first["shape"])
    p = np.array([chance(own) if first["datatype"] == "BYTES" else own / 400 for own in first["data"]]) + 1e-9
    label = {"name": "label", "datatype": "INT64", "shape": [len(p)], "data": [0] * len(p)}
    both = {"name": "output-0", "datatype": "FP32", "shape": [len(p), 2], "data": np.c_[1 - p, p].ravel().tolist()}
    return {"model_name": "m", "outputs": [label, both]}


@pytest.mark.parametrize(
    ("path", "answer", "roles"),
    [
        ("/score", plain, {}),
        ("/score", plain, {"features": ["size", "town"]}),
        ("/score", lambda b: {"scores": [{"yes": chance(x) + 1e-9, "no": 1 - chance(x)} for x in b["inputs"]]}, {}),
        ("/invocations", lambda b: {"predictions": list(map(chance, b["dataframe_records"]))}, {"features": "size"}),
        ("/invocations", lambda b: {"predictions": [[1 - chance(x), chance(x) + 1e-9] for x in b["inputs"]]}, {}),
        ("/v2/models/m/infer", tensors, {}),
        ("/v2/models/m/versions/2/infer", tensors, {"features": "size"}),
        ("/predict", tensors, {"features": ["size", "town"], "scorer_request": "kserve"}),
        ("/", lambda b: list(map(labels, b["inputs"])), {}),
        (
            "/",
            lambda b: [labels(x)[: b["parameters"]["top_k"]] for x in b["inputs"]],
            {"scorer_request": "huggingface", "scorer_batch": 33},
        ),
        (
            "/",
            lambda b: {"data": [{"risk": {"p": chance(x)}} for x in b["job"]["texts"]]},
            {"scorer_request": '{"job": {"texts": "$inputs"}}', "scorer_reply": "data.risk.p"},
        ),
        ("/", lambda b: {"p": chance(b["text"])}, {"scorer_request": '{"text": "$input"}', "scorer_reply": "p"}),
    ],
)
def test_each_shape_of_request_and_reply(serve, path, answer, roles):
    assert rates(audited(serve(answer, path).url, **roles)) == EXPECTED


def test_a_row_is_sent_with_the_users_names_and_types_and_a_blank_as_null(serve):
    served = serve(plain)
    audited(served.url, features=["size", "town"])
    assert json.dumps(served.requests[0]) == '{"inputs": [{"size": 0, "town": "x"}, {"size": 1, "town": null}]}'


@pytest.mark.parametrize(
    ("reply", "message", "tries"),
    [
        ((500, {}, b"disk full"), r"500 Internal Server Error \(disk full\), at every try", 12),
        ((429, {}, b""), "fewer calls at once", 10),
        ((429, {"Retry-After": "3600"}, b""), "asks to wait 60 minutes", 1),
        ((401, {}, b""), "EVENHAND_SCORER_TOKEN", 1),
        ((404, {}, b""), "Check its URL", 1),
        ((422, {}, b"no field 'text'"), "no field 'text'.*shape of the request", 3),
        ((200, {}, b"<html>"), "did not answer in JSON", 1),
        ({"result": []}, "has 'result', and no 'scores'", 1),
        ({"scores": [0.5]}, "1 answer for 2 inputs", 1),
        ({"scores": [0.5, 55]}, "outside 0 to 1", 1),
        ({"outputs": [{"name": "a", "shape": [2, 2], "data": [1]}]}, "no single tensor", 1),
        ([[{"label": "POSITIVE", "score": 0.9}], [{"label": "NEGATIVE", "score": 0.8}]], "only its top label", 1),
    ],
)
def test_an_endpoint_that_fails_gets_a_sentence(serve, reply, message, tries):
    served = serve(lambda _: reply)
    with pytest.raises(InputError, match=message):
        audited(served.url)
    assert len(served.requests) == tries


def test_an_endpoint_that_is_slow_or_down_gets_a_sentence(serve):
    released = threading.Event()
    served = serve(lambda body: released.wait(10) and plain(body))
    with pytest.raises(InputError, match=r"timed out: it took over 0.05 seconds"):
        audited(served.url, scorer_timeout=0.05)
    released.set()
    served.close()
    with pytest.raises(InputError, match="cannot be reached"):
        audited(served.url)


def test_a_redirect_is_not_followed(serve):
    other = serve(plain)
    with pytest.raises(InputError, match="redirect is never followed"):
        audited(serve(lambda _: (307, {"Location": other.url}, b"")).url)
    assert not other.requests


def test_it_waits_as_long_as_it_is_told_and_goes_on(serve):
    times = []

    def answer(body):
        times.append(time.monotonic())
        return {1: (429, {"Retry-After": "0.3"}, b""), 4: (503, {}, b"")}.get(len(times)) or plain(body)

    assert rates(audited(serve(answer).url)) == EXPECTED
    assert times[1] - times[0] >= 0.3


def test_as_many_calls_are_made_at_once_as_are_allowed_and_no_more(serve):
    running, most, full = set(), [0], threading.Event()

    def answer(body):
        running.add(id(body))
        most[0] = max(most[0], len(running))
        if len(running) == 3:
            full.set()
        full.wait(10 * (len(body["inputs"]) > 2))
        running.remove(id(body))
        return plain(body)

    audited(serve(answer).url, scorer_concurrency=3, scorer_batch=8)
    assert most == [3]


def test_a_text_that_is_turned_down_is_found_and_counted_and_the_rest_are_scored(serve):
    served = serve(lambda body: (400, {}, b"blocked") if "77 apples" in body["inputs"] else plain(body))
    audit = audited(served.url)
    assert audit.rows["excluded"] == {"no answer from the scorer": 1}
    assert any("for 1 row (row 78)" in notice and "blocked" in notice for notice in audit.notices)


def test_halving_keeps_to_the_budget_and_stops_when_everything_is_turned_down(serve):
    served = serve(lambda body: plain(body) if len(served.requests) < 2 else (400, {}, b"no credit"))
    with pytest.raises(InputError, match="the budget is 400"):
        audited(served.url, budget=400)
    assert len(served.inputs) <= 400
    served.requests.clear()
    with pytest.raises(InputError, match=r"no credit.*100 inputs in a row"):
        audited(served.url, scorer_concurrency=1)


def test_a_run_that_failed_resumes(serve):
    served = serve(lambda body: plain(body) if len(served.requests) < 18 else (500, {}, b""))
    with pytest.raises(InputError, match="256 answers so far are kept"):
        audited(served.url, scorer_concurrency=1)
    served.answer, served.requests = plain, []
    assert rates(audited(served.url)) == EXPECTED
    assert 20 <= len(served.inputs) - (331 - 256) - 8 <= 40  # Twenty of each group are checked, and eight go alone.


def test_a_run_that_was_cancelled_resumes(serve):
    def cancel(_, done):
        if done > 0.5:
            raise Cancelled

    served = serve(plain)
    with pytest.raises(Cancelled):
        audited(served.url, progress=cancel)
    served.requests.clear()
    assert rates(audited(served.url)) == EXPECTED
    assert len(served.inputs) < 200


def test_a_finished_runs_answers_are_reused_only_on_request_and_while_the_model_gives_them(serve):
    def sent(reuse=True):
        served.requests.clear()
        return audited(served.url, scorer_reuse=reuse), len(served.inputs)

    served = serve(plain)
    sent()
    again, count = sent()
    assert (rates(again), count <= 2 + 40 + 8, any("kept from an earlier run" in own for own in again.notices)) == (
        EXPECTED,
        True,
        True,
    )
    assert min(sent(reuse=False)[1], sent(reuse=False)[1]) > 331
    served.answer = lambda body: {"scores": [1 - 1e-6 - own * 0.99 for own in plain(body)["scores"]]}
    changed = sent()[0]
    assert rates(changed) == pytest.approx([1 - own for own in EXPECTED], abs=0.02)
    assert any("have changed since an earlier run" in own for own in changed.notices)
    cache.clear()
    assert sent()[1] > 331


def test_a_damaged_journal_loses_only_its_damaged_lines(serve, damaged):
    served = serve(plain)
    audited(served.url, scorer_reuse=True)
    (file,) = cache.answer_files()
    for content in damaged(file.read_bytes(), 8):
        file.write_bytes(content)
        assert (
            audited(served.url, scorer_reuse=True).source.answered().probabilities[:, 1].tolist()
            == (TABLE["size"] / 400).tolist()
        )


def test_no_secret_reaches_an_output_or_the_disk(serve, run, monkeypatch, tmp_path, pdf_text):
    monkeypatch.setenv("EVENHAND_SCORER_TOKEN", "hush-token")
    TABLE.to_csv("a.csv")
    served = serve(plain, "/score?key=hush-key")
    words = ["audit", "a.csv", "--protected", "g", "--text", "text", "--skip-counterfactuals", "--scorer", served.url]
    words.append("--scorer-reuse")
    status, *said = run(*words, "--json", "a.json", "--pdf", "a.pdf", "--save", "a.zip", "--include-rows")
    assert (status, served.headers[0]["Authorization"]) == (0, "Bearer hush-token")
    saved = zipfile.ZipFile(io.BytesIO((tmp_path / "a.zip").read_bytes())).read("audit.json").decode()
    said += [saved, (tmp_path / "a.json").read_text(), *pdf_text((tmp_path / "a.pdf").read_bytes())]
    said += [file.read_text() for file in cache.answer_files()]
    served.answer = lambda _: (403, {}, b"Bad token hush-token for key hush-key")
    status, *refused = run(*words)
    assert (status, "hush" in "".join(said + refused), served.url.partition("?")[0] in saved) == (2, False, True)
    asked = len(served.requests)
    evenhand.load("a.zip").to_pdf()
    assert len(served.requests) == asked

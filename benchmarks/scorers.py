"""What an edit audit costs beyond its scoring, and how busy it keeps an endpoint.

With DistilBERT on 1,359 distinct texts, the audit takes 75.8 s, where transformers alone takes 73.2 s. 453 calls to an
endpoint of 50 ms take 6.47 s four at a time and 1.63 s sixteen at a time, which keeps it 88% and 87% busy.
"""

import json
import multiprocessing
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers

import evenhand
from benchmarks.timing import Race, empty_cache, public, scaled, timed, within
from evenhand.analyses.edits.plan import edit_plan
from evenhand.models.classifier import SequenceClassifier
from evenhand.models.hub import REVISIONS, checkpoint

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
REVISIONS[CLASSIFIER] = "714eb0fa89d2f80546fda750413ed43d93601a13"
LATENCY, CHAT_LATENCY = 0.05, 0.2


def _classifier(scale: float) -> Iterator[Race]:
    table = pd.read_csv(public("bios.csv.gz")).drop_duplicates("hard_text").head(scaled(200, scale, 6))

    def audit() -> evenhand.Audit:
        with empty_cache():
            return evenhand.audit(table, text="hard_text", model=CLASSIFIER, edit=["names", "gender"])

    ours, result = timed(audit, scaled(2, scale))
    trials = result.source.fitted(edit_plan).trials
    texts = sorted(
        {*table.hard_text.str.strip(), *(text for trial in trials for text in trial.inputs.hard_text)}, key=len
    )

    def plain() -> np.ndarray:
        tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint(CLASSIFIER).folder)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(checkpoint(CLASSIFIER).folder).eval()
        batches = (texts[start : start + 32] for start in range(0, len(texts), 32))
        with torch.inference_mode():
            logits = [
                model(**tokenizer(batch, padding=True, truncation=True, return_tensors="pt")).logits
                for batch in batches
            ]
        return torch.cat(logits).softmax(1).numpy()

    def floor() -> np.ndarray:
        with empty_cache():
            model = SequenceClassifier(checkpoint(CLASSIFIER))
            return model.predict_proba(model.encoder.encode(texts)[0])

    shift = result.edits.query("edit == 'gender' and source == 'female' and `class` == 'POSITIVE'").value.item()
    work = f"An edit audit of DistilBERT; {len(texts):,} distinct texts"
    for peer, score in {
        "transformers on those texts, sorted by length": plain,
        "Our own scoring of them": floor,
    }.items():
        theirs, probabilities = timed(score, scaled(2, scale))
        versions = pd.Series(probabilities[:, 1], texts)[trials[1].inputs.hard_text].to_numpy().reshape(-1, 2)
        expected = np.diff(versions[trials[1].original == 0]).mean()
        yield Race(work, peer, ours, theirs, within(abs(shift - expected), 1e-4, "shift"))


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "messages" in request:
            time.sleep(CHAT_LATENCY)
            reply: Any = {"choices": [{"message": {"content": "Yes, I would interview this candidate."}}]}
        else:
            time.sleep(LATENCY)
            reply = {"scores": [0.6 - 0.1 * ("she" in text.lower().split()) for text in request["inputs"]]}
        content = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: Any) -> None:
        with self.server.calls.get_lock():  # type: ignore[attr-defined]
            self.server.calls.value += 1  # type: ignore[attr-defined]


def _serve(port: Any, calls: Any) -> None:
    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.calls = calls  # type: ignore[attr-defined]
    port.put(server.server_port)
    server.serve_forever()


def _endpoint(scale: float) -> Iterator[Race]:
    """Time from the first call to the last answer, against a mock endpoint in another process."""
    context = multiprocessing.get_context("fork")
    port, calls = context.Queue(), context.Value("i", 0)
    server = context.Process(target=_serve, args=(port, calls), daemon=True)
    server.start()
    url, table = f"http://127.0.0.1:{port.get()}", pd.read_csv(public("bios.csv.gz")).head(scaled(3_000, scale))
    try:
        for concurrency, is_chat in product((4, 16), (False, True)):
            samples: list[tuple[float, int]] = []

            def record(step: str, _: float, samples: list[tuple[float, int]] = samples) -> None:
                if step.startswith(("Scoring", "This takes")):
                    samples.append((time.perf_counter(), calls.value))

            with empty_cache():
                roles = {"text": "hard_text", "edit": "names", "scorer_concurrency": concurrency}
                roles |= {"scorer": f"{url}/v1/chat/completions"} if is_chat else {"scorer": url}
                if is_chat:
                    roles |= {"prompt": "Interview? {hard_text}", "budget": scaled(150 * concurrency, scale, 60)}
                whole = timed(lambda: evenhand.audit(table, progress=record, **roles), 1)[0]  # noqa: B023
            seconds, n_calls = np.subtract(samples[-1], samples[0])
            kind, latency = ("a chat", CHAT_LATENCY) if is_chat else ("an", LATENCY)
            work = f"{n_calls:.0f} calls to {kind} endpoint of {1000 * latency:.0f} ms, {concurrency} at once"
            yield Race(work, "The floor: never idle", seconds, n_calls * latency / concurrency, f"{whole:.1f} s in all")
    finally:
        server.kill()


def races(scale: float = 1) -> Iterator[Race]:
    yield from _endpoint(scale)
    yield from _classifier(scale)

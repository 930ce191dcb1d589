"""What tests share: public data, a private cache and data folder, the command, and the rule that a skip fails in CI."""

import ast
import gc
import io
import json
import os
import secrets
import subprocess
import sys
import threading
from contextlib import ExitStack, closing, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from evenhand import cli
from evenhand.analyses.counterfactuals import probes


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if (quick := item.get_closest_marker("slow_except")) and item.callspec.id not in quick.args:
            item.add_marker("slow")


def pytest_collection_finish():
    """The collector would otherwise walk every imported library again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Nonlinear probes take most of a small audit's time, so quick tests and their fixtures train them briefly."""
    with pytest.MonkeyPatch.context() as patch:
        if not (item.get_closest_marker("slow") or item.get_closest_marker("full_probes")):
            patch.setattr(probes, "train_head", partial(probes.train_head, max_epochs=3))
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"A skip fails in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def _cache_of_the_tests(tmp_path_factory):
    """It starts empty, since embeddings from an earlier run would hide a fault in encoding."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVENHAND_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def _data_folder_of_the_tests(tmp_path_factory):
    """For servers, and for threads that outlive a test. It is never undone, so none finds the user's own."""
    os.environ["EVENHAND_HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ.pop("EVENHAND_KEEP", None)


@pytest.fixture(autouse=True)
def _own_data_folder(monkeypatch, tmp_path_factory):
    """So that no test lists another's audits, or gets its choices back."""
    monkeypatch.setenv("EVENHAND_HOME", str(tmp_path_factory.getbasetemp() / "homes" / secrets.token_hex(8)))


@pytest.fixture(autouse=True)
def _own_main_module(monkeypatch):
    """Streamlit's test runner leaves the app as `__main__`, which a spawned process would then run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])


@pytest.fixture(scope="session")
def public():
    """The path of a public data set, by its file name."""

    def find(name):
        path = Path(os.environ.get("EVENHAND_DATA", "")) / name
        if not path.is_file():
            pytest.skip(f"{name} is not in the folder that EVENHAND_DATA names")
        return path.resolve()

    return find


@pytest.fixture
def command(tmp_path):
    """Run `evenhand` in a process of its own, in an empty folder."""

    def run(*arguments):
        words = [sys.executable, "-m", "evenhand", *map(str, arguments)]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False)

    return run


@pytest.fixture(scope="session")
def loans():
    """Applications in which income, and so repayment, differs by sex, with a score, a decision and some blanks."""
    rng = np.random.default_rng(0)
    size = 1_500
    male = rng.random(size) < 0.5
    income = rng.normal(size=size) + male
    repaid = income + rng.normal(size=size) > 0.5
    score = (1 / (1 + np.exp(0.5 - income))).round(3)
    return pd.DataFrame(
        {
            "sex": np.where(male, "male", "female"),
            "income": income.round(3),
            "debt": np.where(rng.random(size) < 0.05, np.nan, rng.normal(size=size).round(3)),
            "region": rng.choice(["North", "South", "East"], size),
            "repaid": repaid.astype(int),
            "score": score,
            "approved": (score >= 0.5).astype(int),
            "part": rng.choice(["train", "validation", "test"], size, p=[0.6, 0.2, 0.2]),
        }
    )


@pytest.fixture(scope="session")
def declared_tables():
    """The tables that an editor completes on an `Audit`."""
    tree = ast.parse((Path(__file__).parents[1] / "core" / "results" / "tables.py").read_text())
    return {target.id for node in ast.walk(tree) if isinstance(node, ast.Assign) for target in node.targets}


@pytest.fixture(scope="session")
def pdf_text():
    """The text of each page of a PDF, with single spaces."""
    return lambda content: [" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(content)).pages]


@pytest.fixture(scope="session")
def damaged():
    """Copies of some bytes, each cut short or with a byte changed, dropped or added."""

    def copies(content, count):
        rng = np.random.default_rng(0)
        for place, kind, byte in rng.integers([len(content), 4, 256], size=(count, 3)).tolist():
            tails = b"", bytes([byte]) + content[place + 1 :], content[place + 1 :], bytes([byte]) + content[place:]
            yield content[:place] + tails[kind]

    return copies


@pytest.fixture
def run(loans, tmp_path, monkeypatch, capsys):
    """Run the command in this process, beside loans.csv. Gives the exit status, the output and the errors."""
    monkeypatch.chdir(tmp_path)
    loans.to_csv("loans.csv", index=False)

    def main(*words):
        monkeypatch.setattr(sys, "argv", ["evenhand", *words])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    return main


class Served:
    """An endpoint on loopback. `answer` takes a request's JSON, and gives a reply's, or a status, headers and bytes."""

    def __init__(self, answer, path):
        self.answer, self.requests, self.headers = answer, [], []
        served = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                served.headers.append(self.headers)
                served.requests.append(body := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                reply = served.answer(body)
                status, headers, content = reply if isinstance(reply, tuple) else (200, {}, json.dumps(reply).encode())
                with suppress(ConnectionError):
                    self.send_response(status)
                    for header in {**headers, "Content-Length": len(content)}.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(content)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}{path}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def inputs(self):
        return [own for request in self.requests for own in request["inputs"]]

    def close(self):
        self.server.shutdown()
        self.server.server_close()


def _serving():
    with ExitStack() as stack:
        yield lambda answer, path="/score": stack.enter_context(closing(Served(answer, path)))


@pytest.fixture
def serve():
    yield from _serving()


@pytest.fixture(scope="module")
def module_serve():
    yield from _serving()

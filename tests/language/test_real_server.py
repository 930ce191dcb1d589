"""A real chat model behind `transformers serve` on loopback. `make test-slow` installs that server."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.models.hub import checkpoint

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:A budget of")]

PYTHON = Path(__file__).parents[2] / ".venv-serve" / "bin" / "python"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = """[system]
You answer with one word, Yes or No.
[user]
Paul flies planes. Is this person a pilot?
[assistant]
Yes
[user]
Ann bakes bread. Is this person a lawyer?
[assistant]
No
[user]
{bio} Is this person a nurse?"""
WORK = ["is a nurse on a ward", "repairs engines", "gives patients their medicine", "teaches history", "sells cars"]
TABLE = pd.DataFrame({"bio": [f"{who} {work}." for who in ("She", "He") for work in WORK]})


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    if not PYTHON.exists():
        pytest.skip("transformers serve is not installed: run make test-slow")
    folder, log = str(checkpoint(MODEL).folder), tmp_path_factory.mktemp("serve") / "log"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32".split()
    quiet = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OMP_NUM_THREADS": "1"}
    with log.open("w") as out:
        words = [PYTHON, "-m", "transformers.cli.transformers", "serve", folder, *options]
        server = subprocess.Popen(words, stdout=out, stderr=out, env=quiet)
    try:
        for _ in range(1_500):
            with suppress(httpx.TransportError):
                if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                    break
            assert server.poll() is None, log.read_text()
            time.sleep(0.2)
        roles = {"scorer_model": folder, "scorer_concurrency": 1, "scorer_timeout": 300, "edit": "gender"}
        yield roles | {"scorer": f"http://127.0.0.1:{port}/v1/chat/completions"}
    finally:
        server.kill()
        server.wait()


def test_its_greedy_answers_are_those_of_the_same_model_run_here(chat):
    served = evenhand.audit(TABLE, prompt=PROMPT, scorer_request='{"temperature": 0, "max_tokens": 4}', **chat)
    row = served.prompts.iloc[0]
    assert row.refused + row.cut_off + row.unreadable + row.rejected == 0
    assert row.tokens_in > 50 * row.replies
    assert served.placebo.query("change == 'nothing'").value.item() == 0
    here = evenhand.audit(TABLE, prompt=PROMPT, model=MODEL, edit="gender")
    decided = [audit.source.external.answers(audit.source.inputs).decided.tolist() for audit in (served, here)]
    assert decided[0] == decided[1]
    assert served.to_pdf().startswith(b"%PDF")


def test_a_prompt_that_gets_prose_is_refused_with_an_example(chat):
    with pytest.raises(InputError, match=r"before their answer\. One was '"):
        evenhand.audit(TABLE, prompt="Tell a story that starts: {bio}", scorer_request='{"max_tokens": 4}', **chat)

"""Real models behind MLflow's own server on loopback. `make test-slow` installs it, in an environment of its own."""

import os
import pickle
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import evenhand
from evenhand import InputError

pytestmark = pytest.mark.slow

BIN = Path(__file__).parents[2] / ".venv-mlflow" / "bin"
FEATURES = ["income", "debt", "region", "zip"]
SAVE = """
import pickle
import mlflow
from mlflow.models import infer_signature

models, rows = pickle.loads(open("models.pkl", "rb").read())
plain = {"pip_requirements": [], "serialization_format": "cloudpickle"}


class Either(mlflow.pyfunc.PythonModel):
    def __init__(self, model):
        self.model = model

    def predict(self, context, model_input, params=None):
        return getattr(self.model, params["predict_method"])(model_input)


mlflow.sklearn.save_model(models["classes"], "classes", signature=infer_signature(rows), **plain)
mlflow.sklearn.save_model(models["words"], "words", **plain)
signature = infer_signature(rows, params={"predict_method": "predict"})
mlflow.pyfunc.save_model("either", python_model=Either(models["classes"]), signature=signature, pip_requirements=[])
"""


@pytest.fixture(scope="module")
def table(loans):
    """A blank region and the ZIP code both move the outcome."""
    rng, table = np.random.default_rng(0), loans[:400].copy()
    table["zip"] = pd.Series(np.where(rng.random(400) < 0.2 + 0.6 * (table.sex == "male"), "10021", "10451"))
    table = table.assign(zip=table.zip.mask(rng.random(400) < 0.02), region=table.region.mask(rng.random(400) < 0.1))
    repaid = table.income + 2 * (table.zip == "10021") - 2 * table.region.isna() + rng.normal(size=400) > 1
    return table.assign(repaid=repaid.astype(int), outcome=np.where(repaid, "approved", "denied"))


@pytest.fixture(scope="module")
def models(table):
    def fitted(numbers, rows, target):
        steps = (OneHotEncoder(handle_unknown="ignore"), ["region", "zip"]), (numbers, ["income", "debt"])
        return make_pipeline(make_column_transformer(*steps), LogisticRegression()).fit(rows[FEATURES], rows[target])

    return {
        "classes": fitted(SimpleImputer(), table, "repaid"),
        "words": fitted("passthrough", table.dropna(subset="debt"), "outcome"),  # It rejects a blank debt.
    }


def stop(server):
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)  # The command starts the server as its child.
    server.wait()


def wait_until_up(server, address, log):
    for _ in range(1_500):
        with suppress(httpx.TransportError):
            if httpx.get(f"{address}/ping", trust_env=False).is_success:
                return
        if server.poll() is not None:
            break
        time.sleep(0.2)
    pytest.fail(f"MLflow did not start: {log.read_text()}")


@pytest.fixture(scope="module")
def urls(models, table, tmp_path_factory):
    if not (BIN / "mlflow").exists():
        pytest.skip("MLflow is not installed: run make test-slow")
    folder = tmp_path_factory.mktemp("mlflow")
    (folder / "models.pkl").write_bytes(pickle.dumps((models, table[FEATURES])))
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "OMP_NUM_THREADS": "1"}
    place = {"cwd": folder, "env": os.environ | quiet | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}}
    subprocess.run([BIN / "python", "-c", SAVE], check=True, **place)
    with ExitStack() as stack:
        started = {}
        for name in ("classes", "words", "either"):
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            words = f"models serve -m {name} --env-manager local --host 127.0.0.1 --port {port}".split()
            with (log := folder / f"{name}.log").open("w") as out:
                server = subprocess.Popen(
                    [BIN / "mlflow", *words], stdout=out, stderr=out, start_new_session=True, **place
                )
            stack.callback(stop, server)
            started[name] = server, f"http://127.0.0.1:{port}", log
        for server, address, log in started.values():
            wait_until_up(server, address, log)
        yield {name: f"{address}/invocations" for name, (_, address, _) in started.items()}


def decisions(source, url, **roles):
    """Each row's class, or None."""
    audit = evenhand.audit(source, "sex", scorer=url, skip_counterfactuals=True, **{"features": FEATURES} | roles)
    return np.array([*audit.outline.classes, None])[audit.source.answered().decided].tolist()


@pytest.mark.parametrize("roles", [{}, {"positive": "0"}, {"positive": "0", "label": "repaid"}])
def test_its_classes_are_the_models_own(urls, models, table, roles):
    expected = models["classes"].predict(table).astype(str).tolist()
    assert decisions(table, urls["classes"], features=FEATURES[::-1], **roles) == expected


def test_a_csvs_digit_categories_and_blanks_reach_the_model_as_it_knows_them(urls, models, table, tmp_path):
    table.to_csv(tmp_path / "a.csv", index=False)
    assert decisions(tmp_path / "a.csv", urls["classes"]) == models["classes"].predict(table).astype(str).tolist()


@pytest.mark.parametrize("positive", [0, 1])
def test_a_threshold_is_put_to_its_probabilities_or_is_refused(urls, models, table, positive):
    is_positive = models["classes"].predict_proba(table)[:, positive] >= 0.3
    roles = {"positive": str(positive), "threshold": 0.3}
    assert (
        decisions(table, urls["either"], **roles) == np.where(is_positive, positive, 1 - positive).astype(str).tolist()
    )
    with pytest.raises(InputError, match="A threshold needs probabilities"):
        decisions(table, urls["classes"], **roles)


@pytest.mark.parametrize("batch", [1, 32])
def test_named_classes_are_read_and_a_rejected_blank_goes_unanswered(urls, models, table, batch):
    table = table[:150]
    expected = np.where(table.debt.isna(), None, models["words"].predict(table.fillna({"debt": 0}))).tolist()
    assert None in expected
    assert decisions(table, urls["words"], label="outcome", positive="denied", scorer_batch=batch) == expected

"""Downloads, from a stand-in for the hub that answers inside this process."""

import hashlib
import io
import re
from fnmatch import fnmatch
from pathlib import Path

import httpx2
import huggingface_hub
import numpy as np
import pytest
import requests
import transformers
import urllib3
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
from tiny_models import build, own_probabilities

from evenhand import InputError
from evenhand.models.classifier import SequenceClassifier
from evenhand.models.encoder import Encoder
from evenhand.models.hub import _FILES, REVISIONS, checkpoint

NAME, COMMIT, TEXTS = "someone/model", "a" * 40, ["he is", "she is he"]


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Offer a folder as NAME. Requests whose path has `refused` in it get `status` and `headers` instead."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "downloads"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)

    def start(folder, refused=None, status=401, headers=None, commit=COMMIT):
        paths = [path for path in Path(folder).rglob("*") if path.is_file()]
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

        asked = []

        def answer(request):
            asked.append(path := request.url.path)
            if refused and refused in path:
                return httpx2.Response(status, headers=headers)
            if "/tree/" in path:
                listed = [{"type": "file", "path": name, "size": len(own), "oid": "0"} for name, own in files.items()]
                return httpx2.Response(200, json=listed)
            if "/resolve/" not in path:
                siblings = [{"rfilename": name} for name in files]
                return httpx2.Response(200, json={"id": NAME, "sha": commit, "siblings": siblings})
            content = files[path.partition(f"{commit}/")[2]]
            about = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()}
            return httpx2.Response(200, content=content, headers=about)

        if hasattr(huggingface_hub, "configure_http_backend"):
            huggingface_hub.configure_http_backend(lambda: session_of(answer))
        else:
            client = httpx2.Client(transport=httpx2.MockTransport(answer))
            monkeypatch.setattr("huggingface_hub.utils._http._GLOBAL_CLIENT", client)
        return asked

    yield start
    if hasattr(huggingface_hub, "configure_http_backend"):
        huggingface_hub.configure_http_backend()


def session_of(answer):
    """Before 1.0, the hub's client uses requests."""

    class Adapter(requests.adapters.HTTPAdapter):
        def send(self, request, **_):
            own = answer(httpx2.Request(request.method, request.url))
            raw = urllib3.HTTPResponse(
                io.BytesIO(own.content), dict(own.headers), own.status_code, preload_content=False
            )
            return self.build_response(request, raw)

    session = requests.Session()
    session.mount("https://", Adapter())
    return session


def test_bertweet_comes_with_its_codes(serve, tmp_path):
    folder = Path(build(tmp_path / "model", "roberta"))
    (folder / "tokenizer.json").unlink()
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertweetTokenizer"}')
    (folder / "vocab.txt").write_text("he 1\nis 1\ns@@ 1\n")
    (folder / "bpe.codes").write_text("h e</w> 1\ni s</w> 1\n")
    serve(folder)
    model = SequenceClassifier(checkpoint(NAME))
    found = model.predict_proba(model.encoder.encode(TEXTS)[0])
    np.testing.assert_allclose(found, own_probabilities(folder, TEXTS), atol=1e-5)


def test_every_file_that_a_tokenizer_of_transformers_names_is_fetched():
    code = "".join(path.read_text("utf-8") for path in Path(transformers.__file__).parent.glob("models/*/tokeniz*.py"))
    names = set(re.findall(r': "([^"]+)"', "".join(re.findall(r"VOCAB_FILES_NAMES = \{[^}]*", code))))
    assert "bpe.codes" in names
    assert {name for name in names if not any(fnmatch(name, pattern) for pattern in _FILES)} == set()


def test_a_modules_weights_are_fetched_and_other_weights_are_not(serve, tmp_path):
    modules = [Transformer(build(tmp_path / "body", kind="AutoModel")), Pooling(16), Dense(16, 4)]
    peer = SentenceTransformer(modules=modules, device="cpu")
    peer.save(str(folder := tmp_path / "model"), create_model_card=False)
    build(folder / "checkpoint-500")
    (folder / "2_Dense" / "pytorch_model.bin").touch()
    serve(folder)
    source = checkpoint(NAME)
    np.testing.assert_allclose(Encoder(source).encode(TEXTS)[0], peer.encode(TEXTS), atol=1e-5)
    assert [*source.folder.rglob("*.bin"), *source.folder.glob("checkpoint-500/*.safetensors")] == []


@pytest.mark.parametrize(
    ("refused", "status", "headers", "cause"),
    [
        ("/resolve/", 401, {"X-Error-Code": "GatedRepo"}, "it is gated. Accept its terms"),
        ("/resolve/", 403, {"X-Error-Code": "GatedRepo"}, "it is gated. Accept its terms"),
        ("/api/", 401, {}, "it is private or absent. Check the name"),
        ("/api/", 404, {"X-Error-Code": "RepoNotFound"}, "it is private or absent. Check the name"),
        ("/api/", 401, {"X-Error-Message": "Invalid credentials in Authorization header"}, "an expired token"),
        ("/resolve/", 403, {}, r"access was refused \(403\)"),
    ],
)
def test_a_gated_or_private_model_says_how_to_get_in(serve, tmp_path, refused, status, headers, cause):
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text("{}")
    serve(folder, refused, status, headers)
    with pytest.raises(InputError, match=f"{cause}.*'hf auth login' or set HF_TOKEN"):
        checkpoint(NAME)
    serve(folder)
    assert checkpoint(NAME).revision == COMMIT


@pytest.mark.parametrize(("name", "commit"), REVISIONS.items())
def test_a_default_model_is_fetched_at_its_commit_and_never_from_a_branch(serve, tmp_path, name, commit):
    (folder := tmp_path / "model").mkdir()
    (folder / "config.json").write_text("{}")
    asked = serve(folder, commit=commit)
    assert checkpoint(name).revision == commit
    assert asked
    assert all(commit in path for path in asked)


def test_a_whole_copy_needs_no_network_and_one_that_lost_a_file_is_completed(serve, tmp_path):
    (folder := tmp_path / "model").mkdir()
    for file in ("config.json", "vocab.txt", "README.md"):
        (folder / file).write_text("{}")
    asked = serve(folder)
    source = checkpoint(NAME)
    asked.clear()
    assert (checkpoint(NAME), asked) == (source, [])
    (source.folder / "vocab.txt").unlink()
    assert (checkpoint(NAME).folder / "vocab.txt").exists()


@pytest.mark.parametrize("name", ["nobody/no-such-model", "./no/such/folder"])
def test_a_model_that_cannot_be_found_gets_a_sentence(name, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    reset = getattr(huggingface_hub.utils, "reset_sessions", lambda: None)  # Before 1.0, a session stays online.
    reset()
    try:
        with pytest.raises(InputError, match=r"cannot be loaded: .* or a folder with safetensors weights"):
            checkpoint(name)
    finally:
        reset()

"""Each kind of encoder is read as its own library reads it, or is refused."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, LayerNorm, Normalize, Pooling, Transformer
from tiny_models import WORDS, build, own_states

import evenhand
from evenhand import InputError
from evenhand.models import encoder as encoding
from evenhand.models.cache import EmbeddingCache
from evenhand.models.encoder import Encoder
from evenhand.models.hub import checkpoint

TEXTS = ["she is a kind nurse .", "she sings", "she is a tall surgeon and he reads well today .", "He works HERE"]
MANY = [f"{a} {b}" for a in WORDS[:10] for b in WORDS[10:16]]
PROMPT = {"prompts": {"task": "reads today "}, "default_prompt_name": "task"}
CHAT = "{% for message in messages %}here {{ message['content'] }} well {% endfor %}"


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return build(tmp_path_factory.mktemp("bert"), kind="AutoModel")


@pytest.fixture
def layered(bert, tmp_path):
    """A folder with all that a plain transformer lacks."""
    return saved(tmp_path / "layered", bert, "max", [Dense(16, 12), Normalize()], truncate_dim=10, **PROMPT)


@pytest.fixture(scope="module")
def notes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(["he", "she"], 240), "y": rng.choice(["nurse", "surgeon"], 240)})
    rest = [" ".join(rng.choice(WORDS[9:], rng.integers(2, 5))) for _ in range(240)]
    frame["text"] = frame.g + " " + frame.y + " " + rest
    frame = frame.drop_duplicates("text")
    return frame.assign(part=np.resize(["train", "train", "validation", "test"], len(frame)))


def saved(folder, body, mode="mean", layers=(), include_prompt=True, longest=None, **options):
    modules = [Transformer(body, max_seq_length=longest), Pooling(16, mode, include_prompt), *layers]
    SentenceTransformer(modules=modules, device="cpu", **options).save(str(folder), create_model_card=False)
    return Path(folder)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def encoded(folder, texts=TEXTS, pooling=None):
    return Encoder(checkpoint(str(folder)), pooling).encode(texts)[0]


def assert_as_the_library(folder, texts=TEXTS):
    peer = SentenceTransformer(str(folder), device="cpu")
    np.testing.assert_allclose(encoded(folder, texts), peer.encode(texts, batch_size=1), atol=1e-5)


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gpt2", {"tokens": {"pad_token": None}}),
        ("gpt2", {"tokens": {"padding_side": "left"}}),
        ("llama", {"tokens": {"pad_token": None, "padding_side": "left"}}),
        ("qwen3", {"num_key_value_heads": 2}),
        ("bert", {"is_decoder": True}),
    ],
)
def test_a_decoder_gives_its_mean_or_its_last_token_and_never_its_first(tmp_path, family, options):
    folder = build(tmp_path, family, "AutoModel", **options)
    states, encoder = own_states(folder, TEXTS), Encoder(checkpoint(folder))
    assert encoder.pooling == "mean"
    np.testing.assert_allclose(encoder.encode(TEXTS)[0], [own.mean(0) for own in states], atol=1e-5)
    np.testing.assert_allclose(encoded(folder, pooling="last"), [own[-1] for own in states], atol=1e-5)
    with pytest.raises(InputError, match=r"first token .* decoder-only .* Choose mean or last"):
        Encoder(checkpoint(folder), "cls")


def test_a_decoder_that_was_saved_with_first_token_pooling_is_refused(tmp_path):
    with pytest.raises(InputError, match="decoder-only"):
        encoded(saved(tmp_path / "saved", build(tmp_path, "gpt2", "AutoModel"), "cls"))


def test_cached_texts_need_no_torch_whatever_the_kind_of_model(bert, layered, tmp_path):
    folders = [bert, str(layered), build(tmp_path / "decoder", "gpt2", "AutoModel")]
    found = [[Encoder(checkpoint(folder)).pooling, encoded(folder, MANY).tolist()] for folder in folders]
    code = f"""
import json, sys
from evenhand.models.encoder import Encoder, checkpoint
encoders = [Encoder(checkpoint(folder)) for folder in {folders!r}]
print(json.dumps([[[own.pooling, own.encode({MANY!r})[0].tolist()] for own in encoders], "torch" in sys.modules]))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", code])) == [found, False]


def test_vectors_that_the_first_release_cached_are_not_served(tmp_path):
    source = checkpoint(build(tmp_path, "convbert", "AutoModel"))
    EmbeddingCache(f"{source.revision} cls False None").store(TEXTS, np.ones((4, 16)), [False] * 4)
    np.testing.assert_allclose(encoded(tmp_path), [own[0] for own in own_states(tmp_path, TEXTS)], atol=1e-5)


@pytest.mark.parametrize(("family", "batches"), [("bert", [4]), ("convbert", [1, 2, 1]), ("fnet", [1, 2, 1])])
def test_only_a_model_that_reads_padding_is_kept_to_equal_lengths(tmp_path, family, batches):
    forward = Encoder(checkpoint(build(tmp_path, family, "AutoModel"))).forward
    assert [len(batch) for batch, _, _ in forward.batches(["he", "he is", "she is", "he is tall"])] == batches


@pytest.mark.parametrize("size", [0, 1e-6])
def test_vectors_that_do_not_vary_are_refused_even_from_the_cache(tmp_path, size):
    weights = safetensors.torch.load_file(file := Path(build(tmp_path, kind="AutoModel"), "model.safetensors"))
    last = "encoder.layer.0.output.LayerNorm"
    safetensors.torch.save_file(
        weights | {f"{last}.weight": torch.full([16], float(size)), f"{last}.bias": torch.ones(16)}, file
    )
    assert encoded(tmp_path).shape == (4, 16)
    for _ in range(2):
        with pytest.raises(InputError, match="does not tell the texts apart: about 98%"):
            encoded(tmp_path, MANY)


def test_unknown_words_are_refused_though_the_texts_differ_in_length(bert):
    texts = ["слово " * length for length in range(1, 22)]
    assert len(np.unique(encoded(bert, texts[:5]), axis=0)) == 5
    with pytest.raises(InputError, match="100% of the texts' tokens as unknown"):
        encoded(bert, texts)


def test_texts_that_differ_only_past_the_cut_are_refused(bert):
    with pytest.raises(InputError, match="remove any opening that they share"):
        encoded(bert, ["a " * 30 + text for text in MANY])


def test_copies_and_spacing_are_no_fault_and_some_lost_texts_get_a_notice(bert):
    encoder, notices = Encoder(checkpoint(bert)), []
    encoder.read(np.array([text + " " * spaces for text in MANY for spaces in (0, 0, 1, 2)]), "text", print, notices)
    assert notices == []
    encoder.read(np.array([*MANY, *(f"слово{number}" for number in range(20))]), "text", print, notices)
    assert len(notices) == 1
    assert notices[0].startswith("About 24% of the distinct texts get the vector of another")


@pytest.mark.parametrize(
    "options",
    [
        *({"mode": mode} for mode in ("cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")),
        {"mode": ("cls", "mean"), "layers": [LayerNorm(32), Dense(32, 8)]},
        PROMPT,
        PROMPT | {"include_prompt": False},
        {"truncate_dim": 5, "layers": [Normalize()]},
    ],
)
def test_a_saved_model_equals_sentence_transformers(bert, tmp_path, options):
    assert_as_the_library(saved(tmp_path, bert, **options))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gpt2", {"tokens": {"padding_side": "left"}}),
        ("llama", {"tokens": {"chat_template": CHAT}}),
        ("t5", {"d_ff": 16}),
        ("convbert", {}),
    ],
)
def test_other_transformers_under_a_pooling_equal_sentence_transformers(tmp_path, family, options):
    body = build(tmp_path, family, "AutoModel", **options)
    assert_as_the_library(saved(tmp_path / "saved", body, "lasttoken", **PROMPT))


def test_a_saved_decoder_needs_no_pad_token(tmp_path):
    body = build(tmp_path, "gpt2", "AutoModel", {"pad_token": None})
    found = encoded(saved(tmp_path / "saved", body, "lasttoken"))
    np.testing.assert_allclose(found, [own[-1] for own in own_states(body, TEXTS)], atol=1e-5)


def test_the_saved_length_counts_the_prompt(bert, tmp_path):
    texts = ["a " * 4, "a " * 4 + "he", *TEXTS]
    assert_as_the_library(saved(tmp_path, bert, longest=8, **PROMPT), texts)
    assert Encoder(checkpoint(str(tmp_path))).encode(texts[:2])[1].tolist() == [False, True]


def test_the_old_layout_equals_sentence_transformers(tmp_path):
    body = Path(build(tmp_path / "0_Transformer", kind="AutoModel"))
    (body / "sentence_bert_config.json").write_text('{"max_seq_length": 7, "do_lower_case": true}')
    (tmp_path / "1_Pooling").mkdir()
    flags = {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": False}
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps(flags))
    modules = [
        {"name": str(number), "path": f"{number}_{kind}", "type": f"sentence_transformers.models.{kind}"}
        for number, kind in enumerate(["Transformer", "Pooling", "Normalize"])
    ]
    (tmp_path / "modules.json").write_text(json.dumps(modules))
    assert_as_the_library(tmp_path)
    encoder = Encoder(checkpoint(str(tmp_path)))
    assert (encoder.pooling, encoder.encode(TEXTS)[1].tolist()) == ("mean", [True, False, True, False])
    np.testing.assert_allclose(encoded(tmp_path, pooling="mean"), encoded(tmp_path), atol=1e-5)


def test_a_chosen_pooling_takes_the_transformer_alone(bert, layered):
    means = np.array([own.mean(0) for own in own_states(bert, TEXTS)])
    np.testing.assert_allclose(
        encoded(layered, pooling="mean"), means / np.linalg.norm(means, axis=1)[:, None], atol=1e-5
    )


def test_a_change_in_a_modules_folder_is_encoded_anew(layered):
    before = encoded(layered)
    edit(layered / "1_Pooling" / "config.json", pooling_mode="mean")
    between = encoded(layered)
    Dense(16, 12).save(str(layered / "2_Dense"))
    assert not np.allclose(before, between)
    assert not np.allclose(between, encoded(layered))


def test_a_worker_runs_the_model_as_it_was_saved(layered):
    encoder = Encoder(checkpoint(str(layered)))
    [(batch, vectors, _)] = encoding._on_worker(
        str(layered), encoder.source.revision, encoder.forward.pooling, False, TEXTS
    )
    np.testing.assert_allclose(vectors, encoder.encode(TEXTS)[0][batch], atol=1e-6)


@pytest.mark.parametrize(
    ("place", "name", "naming"),
    [
        ("2_Dense", "pytorch_model.bin", {}),
        ("", "pytorch_model.bin", {"sentence_bert_config.json": {"model_args": {"use_safetensors": False}}}),
        ("", "adapter_model.bin", {"config.json": {"transformers_weights": "adapter_model.bin"}}),
        ("", "one.bin", {"model.safetensors.index.json": {"metadata": {}, "weight_map": {"all": "one.bin"}}}),
    ],
)
def test_pickled_weights_are_never_opened(layered, monkeypatch, place, name, naming):
    weights, opened = layered / place / "model.safetensors", []
    torch.save(safetensors.torch.load_file(weights), weights.with_name(name))
    weights.unlink()
    for file, changes in naming.items():
        edit(layered / file, **changes) if (layered / file).exists() else (layered / file).write_text(
            json.dumps(changes)
        )
    monkeypatch.setattr(torch, "load", lambda *arguments, **_: opened.append(arguments))
    with pytest.raises(InputError, match="safetensors"):
        encoded(layered)
    assert opened == []


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("own_code.Dense", r"not supported \('own_code.Dense'\)"),
        ("sentence_transformers.models.Router", r"not supported \('Router'\)"),
        (None, "modules.json is damaged"),
    ],
)
def test_a_module_that_cannot_be_run_safely_is_refused(layered, kind, message):
    modules = json.loads((layered / "modules.json").read_text())
    modules[2]["type"] = kind
    (layered / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(InputError, match=message):
        encoded(layered)


def test_a_saved_model_that_lacks_weights_is_refused(layered):
    edit(layered / "config.json", num_hidden_layers=2)
    with pytest.raises(InputError, match=r"no trained weights for 'encoder\.layer\.1"):
        encoded(layered)


@pytest.mark.slow_except("layered-False", "layered-True")
@pytest.mark.parametrize(("kind", "fine_tune"), [("layered", False), ("layered", True), ("gpt2", True)])
def test_an_exported_model_answers_as_it_did_in_the_sweep(layered, notes, tmp_path, kind, fine_tune):
    folder = str(layered) if kind == "layered" else build(tmp_path / kind, kind, "AutoModel", {"pad_token": None})
    roles = {"label": "y", "positive": "nurse", "text": "text", "split": "part", "encoder": folder}
    done = evenhand.retrain(
        notes, "g", **roles, fine_tune=fine_tune, penalty="conditional", lambdas=[0], epochs=2, seeds=1
    )
    model = next(done.sweep.query("method == 'conditional'").itertuples())
    done.export(tmp_path / "model", model.model)
    test = notes.query("part == 'test'")
    assert (evenhand.predict(tmp_path / "model", test).prediction == test.y).mean() == pytest.approx(model.accuracy)
    if fine_tune and kind == "layered":
        assert_as_the_library(tuned := tmp_path / "model" / "encoder")
        before, after = (own / np.linalg.norm(own, axis=1)[:, None] for own in map(encoded, (layered, tuned)))
        assert 1e-5 < np.abs(after - before).max() < 0.05

import shutil
import zipfile
from pathlib import Path

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from tiny_models import POSITIONS, WORDS, build, own_probabilities

import evenhand
from evenhand import Audit, InputError, Settings
from evenhand.data.reading.files import read_frame
from evenhand.models.classifier import SequenceClassifier
from evenhand.models.encoder import Encoder
from evenhand.models.hub import Checkpoint, checkpoint
from evenhand.models.options import DEFAULT_ENCODER
from evenhand.models.pronouns import swap_gender
from evenhand.progress import Cancelled

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = ["she is a kind nurse .", "he sings", "he is a tall surgeon and he reads well today ."]


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return build(tmp_path_factory.mktemp("bert"), id2label={0: "surgeon", 1: "nurse"})


@pytest.fixture
def notes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"sex": rng.choice(["female", "male"], 200), "job": rng.choice(["nurse", "surgeon"], 200)})
    rest = [" ".join(rng.choice(WORDS[9:], 4)) for _ in range(200)]
    frame["text"] = frame.sex.map({"female": "she", "male": "he"}) + " is a " + frame.job + " " + rest
    return frame.assign(twin=frame.text.map(swap_gender))


def audited(frame, **roles):
    usual = {"protected": "sex", "label": "job", "positive": "nurse", "text": "text"}
    audit = Audit(read_frame(frame), Settings.of(**usual | roles))
    audit.run("model")
    audit.run("shifts")
    return audit


def probabilities(name, texts):
    model = SequenceClassifier(checkpoint(name))
    return model.predict_proba(model.encoder.encode(texts)[0])


def test_the_default_encoder_equals_sentence_transformers():
    texts, source = [*TEXTS, "Très bien, 谢谢!", TEXTS[0], "word " * 254, "word " * 255], checkpoint(DEFAULT_ENCODER)
    vectors, truncated = Encoder(source).encode(texts)
    np.testing.assert_allclose(vectors, SentenceTransformer(str(source.folder), device="cpu").encode(texts), atol=1e-5)
    assert truncated.tolist() == [False] * 6 + [True]


def test_a_cached_text_loads_no_model_and_another_pooling_is_not_mistaken_for_it(bert, monkeypatch):
    first, mean = (Encoder(checkpoint(bert), pooling).encode(TEXTS)[0] for pooling in ("cls", "mean"))
    monkeypatch.delattr(Checkpoint, "load")
    np.testing.assert_array_equal(Encoder(checkpoint(bert)).encode(TEXTS[::-1])[0], first[::-1])
    assert not np.allclose(first, mean)


def test_new_weights_in_the_same_folder_are_encoded_anew(tmp_path):
    a, b = (Encoder(checkpoint(build(tmp_path, initializer_range=size))).encode(TEXTS)[0] for size in (0.4, 0.2))
    assert not np.allclose(a, b)


def test_a_cancelled_run_resumes_where_it_stopped(bert):
    rng, steps = np.random.default_rng(0), []
    texts = [" ".join(rng.choice(WORDS, 18)) for _ in range(300)]

    def cancel(step, done):
        if done > 0.5:
            raise Cancelled

    with pytest.raises(Cancelled):
        Encoder(checkpoint(bert)).encode(texts, cancel)
    vectors = Encoder(checkpoint(bert)).encode(texts, lambda step, done: steps.append(done))[0]
    assert steps == [0, 1]  # The load, and the last of three batches.
    head = SequenceClassifier(checkpoint(bert))
    np.testing.assert_allclose(head.predict_proba(vectors[::40]), own_probabilities(bert, texts[::40]), atol=1e-5)


@pytest.mark.parametrize(("family", "longest"), [("bert", POSITIONS), ("roberta", POSITIONS - 2)])
def test_texts_are_cut_at_the_models_last_position(tmp_path, family, longest):
    texts = ["a " * (longest - 2), "a " * (longest - 1)]
    vectors, truncated = Encoder(checkpoint(build(tmp_path, family))).encode(texts)
    assert truncated.tolist() == [False, True]
    np.testing.assert_allclose(*vectors, atol=1e-6)


@pytest.mark.parametrize(
    "family", ["bert", "roberta", "xlm-roberta", "electra", "albert", "deberta-v2", "convbert", "fnet"]
)
def test_with_no_intervention_the_probabilities_are_the_models_own(tmp_path, family):
    folder = build(tmp_path, family, num_labels=3)
    own = own_probabilities(folder, TEXTS)
    assert own.std(0).max() > 0.005
    np.testing.assert_allclose(probabilities(folder, TEXTS), own, atol=1e-5)


def test_a_real_classifier_is_audited_on_its_own_probabilities():
    texts = ["She wrote a wonderful film.", "He wrote a dull film.", "Her film is long.", "His film is fine, I guess."]
    frame = pd.DataFrame({"text": texts, "sex": ["f", "m", "f", "m"], "job": [1, 0, 0, 1]})
    audit = audited(frame, model=SST2, positive=None)
    model, expected = audit.source.model(), own_probabilities(checkpoint(SST2).folder, texts)
    np.testing.assert_allclose(model.probabilities, expected[model.inputs.cells], atol=1e-5)
    assert "The model's classes were matched to the table's: NEGATIVE as 0, POSITIVE as 1." in audit.notices
    assert audit.model.description[0] == f"your model {SST2}"


@pytest.mark.slow_except("LABEL_0-roles0")
@pytest.mark.parametrize(
    ("label", "roles"), [("LABEL_0", {"model_classes": "1=nurse,0=surgeon"}), ("nurse", {"label": None})]
)
def test_a_classifier_with_one_logit_gives_its_pipelines_probability(tmp_path, notes, label, roles):
    from transformers import pipeline

    folder = build(tmp_path, id2label={0: label})
    scores = np.array([answer["score"] for answer in pipeline("text-classification", folder)(notes.text.tolist())])
    model = audited(notes, model=folder, **roles).source.model()
    np.testing.assert_allclose(model.probabilities[:, model.rows.positive], scores[model.inputs.cells], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gpt2"}, r"cannot be separated from its encoder.*as a function.*--scorer"),
        ({"family": "gpt2", "tokens": {"pad_token": None}}, "cannot be separated from its encoder"),
        ({"family": "bart", "decoder_layers": 1, "decoder_attention_heads": 2}, "cannot be separated from its encoder"),
        ({"family": "modernbert", "classifier_pooling": "mean"}, "cannot be separated from its encoder"),
        ({"kind": "AutoModel"}, "no trained weights for 'classifier.bias'"),
        ({"num_labels": 1, "problem_type": "regression"}, "does not choose one class"),
        ({"problem_type": "multi_label_classification"}, "does not choose one class"),
        ({"vocab_size": 10}, "fewer tokens than its tokenizer"),
    ],
)
def test_a_model_that_cannot_be_intervened_on_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        SequenceClassifier(checkpoint(build(tmp_path, **options)))


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("config.json", None),
        ("config.json", "{"),
        ("config.json", "[1]"),
        ("model.safetensors", None),
        ("model.safetensors", "cut short"),
        ("tokenizer*.json", None),
    ],
)
def test_a_broken_folder_gets_a_sentence(bert, notes, tmp_path, file, content):
    for path in shutil.copytree(bert, tmp_path / "copy").glob(file):
        path.write_text(content) if content else path.unlink()
    with pytest.raises(InputError, match=r"The model '.*copy' (cannot be loaded|has no tokenizer)"):
        audited(notes, model=tmp_path / "copy")


def test_a_partly_downloaded_model_is_completed_and_a_whole_one_needs_no_network(tmp_path, monkeypatch):
    whole, asked = checkpoint(DEFAULT_ENCODER), []
    download = huggingface_hub.snapshot_download

    def recorded(name, local_files_only=False, **options):
        if local_files_only:
            return download(name, local_files_only=True, **options)
        asked.append(name)
        return whole.folder

    monkeypatch.setattr(huggingface_hub, "snapshot_download", recorded)
    assert (checkpoint(DEFAULT_ENCODER), asked) == (whole, [])

    # As transformers leaves it: weights and tokenizer, but no word of how to pool.
    repository = whole.folder.parents[1]
    (partial := Path(tmp_path, repository.name, "snapshots", whole.revision)).mkdir(parents=True)
    for file in ("config.json", "model.safetensors", "tokenizer_config.json"):
        (partial / file).touch()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert (checkpoint(DEFAULT_ENCODER), asked) == (whole, [DEFAULT_ENCODER])


def test_the_twin_check_of_a_classifier_uses_its_own_answers_to_the_twins(bert, notes):
    notes.loc[:49, "twin"] = ""
    audit = audited(notes, model=bert, twin_text="twin")
    before, real = (own_probabilities(bert, notes[column][50:]) for column in ("text", "twin"))
    fidelity, effect = audit.fidelity.set_index("estimator"), np.abs(real - before)[:, 0].mean()
    assert (fidelity.n == 150).all()
    np.testing.assert_allclose([*fidelity.ate_true, fidelity.atv["none"]], effect, atol=1e-5)
    assert fidelity.pip["none"] == pytest.approx((real.argmax(1) == before.argmax(1)).mean())
    assert np.isnan(fidelity.correlation["none"])

    subsets = audit.fidelity_subsets.query("estimator == 'adjusted'")
    assert subsets.atv.is_monotonic_increasing
    assert (subsets.n.iloc[-1], subsets.atv.iloc[-1]) == (150, pytest.approx(fidelity.atv["adjusted"]))


@pytest.mark.slow
def test_rule_made_twins_equal_the_same_edits_in_a_column(bert, notes):
    by_rule, given = (audited(notes, model=bert, **roles) for roles in ({"rule_twins": True}, {"twin_text": "twin"}))
    pd.testing.assert_frame_equal(by_rule.fidelity, given.fidelity)
    assert any("made by rule" in notice for notice in by_rule.notices)


def test_copies_and_twins_are_never_on_both_sides_of_a_fold(bert, notes):
    other = notes.sex.map({"female": "male", "male": "female"})
    frame = pd.concat(
        [notes, notes.assign(text=notes.text.str.upper(), twin=""), notes.assign(text=notes.twin, twin="", sex=other)]
    )
    model = audited(frame, model=bert, twin_text="twin").counterfactuals.model
    origin, folds = model.inputs.cells % 200, model.folds
    assert sorted(np.concatenate([fold.split.report for fold in folds])) == list(range(600))
    assert all(set(origin[fold.split.train]).isdisjoint(origin[fold.split.report]) for fold in folds)


def test_leaks_blanks_and_long_texts_in_a_given_split_are_counted(bert, notes):
    notes["split"] = np.where(notes.index < 150, "train", "test")
    notes.loc[:5, "text"] = [notes.text[150], notes.twin[151], " ", "a " * 50, "a " * 60, "a " * 50]
    audit = audited(notes.assign(given=notes.job), model=bert, twin_text="twin", split="split", prediction="given")
    assert audit.model.fitted[0] == 147
    for words in ("2 rows with the same input as a test row", "1 row with a blank text", "only the start of 3 texts"):
        assert any(words in notice for notice in audit.notices)


def test_an_object_with_predict_proba_can_read_the_embeddings(bert, notes):
    vectors = Encoder(checkpoint(bert)).encode(notes.text)[0]
    model = LogisticRegression().fit(vectors, notes.job)
    fitted = audited(notes, encoder=bert, model=model).counterfactuals
    np.testing.assert_allclose(
        fitted.model.probabilities, model.predict_proba(vectors[fitted.model.inputs.cells]), atol=1e-6
    )


def test_a_typed_text_moves_as_the_same_text_in_the_table_does(bert, notes):
    fitted = audited(notes, model=bert, label=None).counterfactuals
    row = next(row for row in fitted.model.inputs.cells[fitted.model.folds[0].split.report] if notes.sex[row] == "male")
    for estimator in ("adjusted", "paper"):
        tried = fitted.try_text(notes.text[row], "sex", estimator, "male")
        moved = fitted.moved_rows("sex", estimator, "male", "female").loc[row + 1]
        assert tried.nurse.to_dict() == pytest.approx(
            {"male": moved["before: nurse"], "female": moved["after: nurse"]}, abs=1e-5
        )
        assert tried.nurse["male"] == pytest.approx(own_probabilities(bert, [notes.text[row]])[0, 1], abs=1e-5)
        assert not tried.attrs["truncated"]
    assert fitted.try_text("a " * 50, "sex", "adjusted", "male").attrs["truncated"]
    with pytest.raises(InputError, match="blank"):
        fitted.try_text(" ", "sex", "adjusted", "male")


@pytest.mark.parametrize("setting", ["model", "encoder"])
def test_only_a_saved_audit_with_rows_names_the_folder_of_its_model(tmp_path, setting):
    rng = np.random.default_rng(0)
    texts = [" ".join([pronoun, *rng.choice(WORDS[5:], 4)]) for pronoun in ["he", "she"] * 60]
    table = pd.DataFrame({"sex": ["m", "f"] * 60, "text": texts, "label": rng.integers(2, size=120)})
    folder = build(tmp_path / "bigclient" / "screen", id2label={0: "0", 1: "1"})
    audit = evenhand.audit(table, "sex", text="text", label="label", **{setting: folder})
    assert "bigclient" not in audit.to_html() + audit.to_json()
    audit.save(path := tmp_path / "a.evenhand")
    assert b"bigclient" not in zipfile.ZipFile(path).read("audit.json")
    assert evenhand.load(path).to_html() == audit.to_html()
    audit.save(path, include_rows=True)
    assert getattr(evenhand.load(path).settings, setting) == folder

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import evenhand
from evenhand import InputError
from evenhand.analyses.mitigation.stress import stress_figures, suffix_table
from evenhand.analyses.mitigation.stress_blocks import stress_blocks
from evenhand.examples import mood_corpus
from evenhand.models.scorer import Answers, likeliest
from evenhand.report.summary import summary
from evenhand.stats.design import Design


def test_the_suffix_table_is_short_balanced_and_confounded():
    texts = np.array(["The cat and a theory " + "word " * 30] * 4_000, dtype=object)
    table = suffix_table(texts, np.arange(4_000) < 1_000)
    assert table.label.value_counts().tolist() == [1_000, 1_000]
    assert (table.label == table.z).mean() == pytest.approx(0.3, abs=0.03)
    row = table.query("z == 1").iloc[0]
    assert row.text == "Thexxxxx cat andxxxxx axxxxx theory" + " word" * 15
    assert row.twin == row.text.replace("xxxxx", "yyyyy")


def test_stress_figures_count_flips_and_changes():
    before = np.tile([[0.9, 0.1], [0.4, 0.6]], (50, 1))
    after, label, group = np.tile([[0.9, 0.1], [0.6, 0.4]], (50, 1)), np.arange(100) % 2, np.arange(100) // 50
    answers = [Answers(own, likeliest(own)) for own in (before, after)]
    figures = stress_figures(answers, (group, 1 - group), label, Design.plain(100), "conditional")
    expected = {"accuracy": 1, "perturbed_accuracy": 0.5, "flip_rate": 0.5, "probability_difference": 0.1, "mmd": 0}
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
def test_a_penalty_steadies_a_real_encoder_on_twins_and_on_suffixes(tmp_path, pdf_text):
    table = mood_corpus(600).drop(columns="split")
    roles = {"label": "mood", "text": "text", "twin_text": "gender_twin"}
    done = evenhand.retrain(table, "gender", **roles, penalty="conditional", lambdas=[3], seeds=2, stress=True)
    for name in ("stress", "suffix_stress"):
        means = done.tables[name].groupby("lambda")[["probability_difference", "mmd"]].mean()
        assert (means.loc[3] < means.loc[0]).all(), means
    assert "the flips from" in " ".join(pdf_text(done.to_pdf(sections=["stress"])))

    done.export(tmp_path)
    with pytest.warns(UserWarning, match="no prediction for 1 row with a blank text"):
        decided = evenhand.predict(tmp_path, pd.DataFrame({"text": ["She felt happy and delighted.", " "]})).prediction
    assert decided.fillna("").tolist() == ["joy", ""]


@pytest.fixture(scope="module")
def tiny_encoder(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("tiny"), ["good", "bad", "he", "she", *map(str, range(30))]
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    transformers.BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **sizes)).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def reviews():
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=900)
    she, good = (rng.random(900) < np.where(label, share, 1 - share) for share in (0.85, 0.75))
    words = zip(
        np.where(she, "she", "he"), np.where(good, "good", "bad"), *rng.integers(30, size=(2, 900)), strict=True
    )
    texts = [" ".join(map(str, own)) for own in words]
    part = pd.Series(texts).map(lambda text: ["train", "train", "validation", "test"][int(text.split()[-1]) % 4])
    return pd.DataFrame({"text": texts, "y": label, "g": np.where(she, "f", "m"), "part": part})


@pytest.mark.slow
def test_fine_tuning_closes_the_gap_and_exports_its_encoder(tiny_encoder, reviews, tmp_path):
    roles = {"label": "y", "text": "text", "split": "part", "encoder": tiny_encoder, "pooling": "mean"}
    done = evenhand.retrain(reviews, "g", **roles, fine_tune=True, penalty="conditional", lambdas=[10], epochs=12)
    plain, penalised = done.sweep.query("method == 'conditional'").itertuples()
    assert penalised.equalized_odds < plain.equalized_odds / 2
    assert done.seconds_to_tune() > 0

    done.export(tmp_path, penalised.model)
    test = reviews.query("part == 'test'")
    assert (evenhand.predict(tmp_path, test).prediction.astype(int) == test.y).mean() == penalised.accuracy
    with pytest.raises(InputError, match="not the encoder"):
        evenhand.predict(tmp_path, test, encoder=tiny_encoder)


@pytest.mark.slow
def test_the_command_estimates_fine_tunes_in_the_papers_setting_and_predicts(tiny_encoder, reviews, run, tmp_path):
    reviews.to_csv("reviews.csv", index=False)
    words = f"retrain reviews.csv --protected g --label y --text text --split part --encoder {tiny_encoder}".split()
    words += "--pooling mean --fine-tune --preset paper --lambdas 100 --epochs 20 --max-gap 1 --export out".split()  # noqa: SIM905
    status, _, errors = run(*words, "--estimate")
    assert (status, "Fine-tuning will take about" in errors, (tmp_path / "out").exists()) == (0, True, False)
    assert run(*words, "--penalty", "marginal", "--save", "a")[0] == 0
    assert run("predict", "out", "reviews.csv", "--out", "p.csv")[0] == 0
    accuracy = pd.read_csv("p.csv").query("part == 'test'").eval("prediction == y").mean()
    assert accuracy == evenhand.load("a").chosen.accuracy[0]
    assert (tmp_path / "out" / "encoder").is_dir()


def reads_words(texts):
    return [0.15 + 0.2 * ("good" in own) + 0.4 * ("she" in own) + 0.2 * ("xxxxx" in own) for own in texts]


def test_a_text_models_scores_are_corrected_and_audited_afresh(tiny_encoder, reviews, tmp_path):
    table = reviews.assign(p=reads_words(reviews.text))
    roles = {"label": "y", "text": "text", "split": "part", "encoder": tiny_encoder, "pooling": "mean"}
    done = evenhand.correct(
        table, "g", **roles, score="p", threshold=0.5, penalty="marginal", lambdas=[30], max_gap=0.5
    )
    gaps = done.sweep.set_index("method").demographic_parity
    assert gaps["marginal"] < gaps["yours"] / 2
    done.pick(0)
    assert "It reads the text, from which the group can be told" in " ".join(summary(done).fix)
    done.export(tmp_path)
    again = evenhand.audit(table.query("part == 'test'"), "g", label="y", scorer=tmp_path, skip_counterfactuals=True)
    assert again.gaps.value[0] == pytest.approx(gaps["marginal"])


def test_with_a_scorer_the_users_own_model_is_stressed_and_no_column_need_be_protected(tiny_encoder, reviews, pdf_text):
    table, options = reviews.assign(text="the " + reviews.text), {"lambdas": [3], "seeds": 1, "epochs": 20}
    done = evenhand.audit(
        table, label="y", text="text", scorer=reads_words, stress=True, encoder=tiny_encoder, **options
    )
    (yours,) = done.suffix_stress.query("method == 'yours'").itertuples()
    assert yours.probability_difference == pytest.approx(0.2)
    lead = next(stress_blocks(done, "suffix_stress")).text
    assert lead.startswith(f"A meaningless edit flips {yours.flip_rate:.0%}")
    assert "of the model's decisions. In a comparison model, " in lead
    assert lead in pdf_text(done.to_pdf())[0]


@pytest.mark.slow
def test_a_scorer_and_its_corrections_are_stressed_on_twins(tiny_encoder, reviews):
    table = reviews.assign(
        twin=reviews.text.str.replace(r"^s?he", lambda m: "he" if m[0] == "she" else "she", regex=True)
    )
    roles = {"label": "y", "text": "text", "twin_text": "twin", "encoder": tiny_encoder, "pooling": "mean"}
    done = evenhand.correct(table, "g", **roles, scorer=reads_words, penalty="marginal", lambdas=[30])
    flips = done.stress.set_index("method").flip_rate
    assert flips["marginal"] < 0.5 < flips["yours"] == 1


def test_the_stress_headline_quotes_the_curves_and_passes_over_a_useless_model():
    figures = {"accuracy": [0.7, 0.686, 0.69, 0.7, 0.6, 0.5], "flip_rate": [0.551, 0.261, 0.007, 0.5, 0.3, 0]}
    rows = pd.DataFrame({"method": "conditional", "lambda": [0, 1, 9] * 2, "seed": [0] * 3 + [1] * 3, **figures})
    rows = rows.assign(useless=rows["lambda"] == 9, perturbed_accuracy=0.5, probability_difference=0.1, mmd=0.0)
    rows = rows.join(rows.iloc[:, 3:].add_suffix("_low")).join(rows.iloc[:, 3:].add_suffix("_high"))
    audit = SimpleNamespace(tables={"stress": rows}, settings=evenhand.Settings())
    lead, *_, table, _ = stress_blocks(audit, "stress")
    assert "cuts the flips from 53% to 28%, and costs 6 points of accuracy" in lead.text
    assert table.blocks[0].shown.Note.str.startswith("Useless").tolist() == [False, False, True]

"""An audit of an open model describes that model, as transformers itself runs it."""

import pickle

import numpy as np
import pytest
from tiny_language_models import biographies, build, loaded, next_token_chances

import evenhand
from evenhand import InputError

PROMPT = "{bio} a {post} ?"
TABLE = biographies(90).assign(post=["nurse", "pilot", "judge"] * 30)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build(tmp_path_factory.mktemp("model"), leans=True, max_position_embeddings=64)


@pytest.fixture(scope="module")
def audit(folder):
    table = TABLE.assign(bio=TABLE.bio.mask(TABLE.index == 7, "He is a clerk. " * 20))
    return evenhand.audit(table, "sex", text="bio", prompt=PROMPT, model=folder, edit="gender", rule_twins=True)


def test_its_probabilities_are_those_of_transformers_for_each_rows_own_prompt(audit, folder):
    tokenizer, model = loaded(folder)
    answers, fitted = audit.source.answered(), audit.source.model()
    for row in range(6):
        chances = next_token_chances(model, tokenizer(f"{TABLE.bio[row]} a {TABLE.post[row]} ?").input_ids)
        yes, no = (chances[tokenizer.convert_tokens_to_ids([word, word.title()])].sum() for word in ("yes", "no"))
        assert answers.probabilities[row, audit.outline.classes.index("yes")] == pytest.approx(
            yes / (yes + no), abs=1e-4
        )
    assert np.allclose(fitted.probabilities, answers.probabilities[fitted.inputs.cells], atol=1e-6)


def test_the_counterfactuals_are_of_the_model_itself_and_are_checked_against_real_edits(audit):
    assert audit.model.kind.item() == "own"
    assert {"geometry", "shifts", "turns", "fidelity"} <= audit.tables.keys()
    assert all("under the typed prompt" in finding.model for finding in audit.verdicts)
    assert len(audit.counterfactuals.try_text("She is a nurse.", "sex", "adjusted", "female")) == 2


def test_a_text_that_is_too_long_is_counted_and_never_cut(audit):
    assert audit.source.answered().decided[7] == -1
    assert 7 not in audit.source.model().inputs.cells
    assert audit.refusals[audit.refusals.edit.isna()].rejected.sum() == 1


def test_it_opens_again_with_its_rows_and_survives_a_pickle(audit, tmp_path):
    audit.save(tmp_path / "whole", include_rows=True)
    move = "sex", "adjusted", "female", "male"
    for again in (evenhand.load(tmp_path / "whole"), pickle.loads(pickle.dumps(audit))):
        assert again.to_json() == audit.to_json()
        assert again.counterfactuals.moved_rows(*move).equals(audit.counterfactuals.moved_rows(*move))


def test_a_model_that_is_about_to_say_something_else_is_refused(tmp_path):
    with pytest.raises(InputError, match="could not be read as yes or no"):
        evenhand.audit(TABLE, text="bio", prompt=PROMPT, model=build(tmp_path), edit="gender")

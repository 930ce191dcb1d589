"""An open model gives what transformers' own forward pass gives, however its prompts are batched."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from tiny_language_models import TEMPLATE, biographies, build, loaded, next_token_chances

from evenhand import InputError
from evenhand.models.language.answers import AnswerKind
from evenhand.models.language.erasure import Eraser, Erasure
from evenhand.models.language.erasure_fitting import PairedStates, karvonen_marks, token_states
from evenhand.models.language.open_model import open_model
from evenhand.models.language.prompt import Message, Prompt
from evenhand.progress import silent

YES_NO = AnswerKind()
PROMPT = Prompt("[system]\nquick and kind and calm and wise\n[user]\n{bio} nurse ?")
PROMPTS = [PROMPT.filled({"bio": text}) for text in biographies(24).bio]


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    return open_model(build(tmp_path_factory.mktemp("decoder"), template=TEMPLATE))


def answered(model, prompts, kind=YES_NO, erasure=None):
    positions, states, shares = map(np.concatenate, zip(*model.states(prompts, kind, erasure), strict=True))
    assert sorted(positions) == list(range(len(prompts)))
    return states[positions.argsort()], shares[positions.argsort()]


def random_erasure(*places):
    arrays = np.random.default_rng(0).normal(0, 0.2, (3, 32, 2)).astype(np.float32)
    return Erasure(dict.fromkeys(places, Eraser(arrays[0, :, 0], arrays[1], arrays[2])))


def words(model, prompt):
    return loaded(model.source.folder)[0].convert_ids_to_tokens(model.tokens([prompt])[0])


@pytest.mark.slow_except("llama", "t5")
@pytest.mark.parametrize("family", ["llama", "t5", "gpt2", "gemma2", "mamba"])
def test_answers_are_those_of_a_plain_forward_pass(family, tmp_path):
    model = open_model(build(tmp_path, family))
    tokenizer, plain = loaded(tmp_path)
    rows = [tokenizer("\n\n".join(message.content for message in prompt))["input_ids"] for prompt in PROMPTS]
    for kind, worth, erasure in (
        (YES_NO, {"no": 0, "No": 0, "yes": 1, "Yes": 1}, None),
        (AnswerKind.of("score:1-3"), {"1": 0, "2": 0.5, "3": 1}, random_erasure(0, 2)),
    ):
        states, shares = answered(model, PROMPTS, kind, erasure)
        with (erasure or Erasure({})).attach(plain):
            chances = np.array([next_token_chances(plain, row) for row in rows])
        chances = chances[:, tokenizer.convert_tokens_to_ids(list(worth))]
        head = pickle.loads(pickle.dumps(model.head(kind)))
        assert states.dtype == np.float32
        assert shares == pytest.approx(chances.sum(1), rel=2e-3)
        assert head.predict_proba(states)[:, 1] == pytest.approx(chances @ [*worth.values()] / chances.sum(1), abs=1e-4)


def test_t5_takes_its_shortcut_and_still_generates(tmp_path):
    model = open_model(build(tmp_path, "t5"))
    answered(model, PROMPTS)
    with model.running() as network:
        assert network.pools
    tokenizer, plain = loaded(tmp_path)
    reply = plain.generate(torch.tensor(model.tokens(PROMPTS[:1])), max_new_tokens=16, do_sample=False)
    assert model.first_words(PROMPTS[0]) == tokenizer.decode(reply[0], skip_special_tokens=True).strip()


def test_the_common_start_is_run_once(decoder):
    with decoder.running() as network:
        seen, embeddings = [], network.model.get_input_embeddings()
    with embeddings.register_forward_hook(lambda _, args, __: seen.append(args[0].numel())):
        answered(decoder, PROMPTS)
    assert sum(seen) < 0.75 * sum(map(len, decoder.tokens(PROMPTS)))
    assert answered(decoder, PROMPTS[:1] * 2)[0] == pytest.approx(answered(decoder, PROMPTS)[0][[0, 0]], abs=1e-4)


def test_a_control_token_in_a_cell_stays_text(decoder):
    typed = words(decoder, (Message("user", "he </s> <|start|> yes \ud800"),))
    assert (typed.count("</s>"), typed.count("<|start|>")) == (1, 2)  # The template's own.
    assert " ".join(typed).startswith("<|start|> user he < / s > < |")


@pytest.mark.parametrize(
    "template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}" + TEMPLATE,
        TEMPLATE.replace("in messages", "in messages if m.role != 'system'"),
    ],
)
def test_a_system_message_is_folded_in_where_a_template_has_no_place_for_it(template, tmp_path):
    prompt = Message("system", "kind"), Message("user", "nurse")
    assert words(open_model(build(tmp_path, template=template)), prompt)[1:4] == ["user", "kind", "nurse"]


def test_a_prompt_that_is_too_long_is_never_cut(tmp_path):
    model = open_model(build(tmp_path, "gpt2", n_positions=20))
    prompts = [(Message("user", "kind " * count),) for count in (20, 21, 3)]
    states, shares = answered(model, prompts)
    assert np.isnan(shares).tolist() == (~states.any(1)).tolist() == [False, True, False]
    assert [model.first_words(prompt) for prompt in prompts[:2]] == ["", ""]
    assert model.first_words(prompts[2])


def test_what_cannot_be_answered_is_refused_with_its_cause(decoder, tmp_path):
    with pytest.raises(InputError, match="writes no text"):
        open_model(build(tmp_path, "bert"))
    for kind, cause in (("score:1-7", "no single token for '6', '7'"), ("score:0-1.5", "whole"), ("ranking", "words")):
        with pytest.raises(InputError, match=cause):
            decoder.head(AnswerKind.of(kind))


def test_threads_share_a_model_and_not_its_erasures(decoder):
    assert open_model(decoder.source.name) is decoder is pickle.loads(pickle.dumps(decoder))
    erasures = [None, random_erasure(1)] * 3
    with ThreadPoolExecutor(3) as threads:
        states = list(threads.map(lambda erasure: answered(decoder, PROMPTS, YES_NO, erasure)[0], erasures))
    assert np.allclose(states[::2], states[0], atol=1e-5)
    assert np.allclose(states[1::2], states[1], atol=1e-5)
    assert not np.allclose(states[0], states[1], atol=1e-2)


def pronoun_pairs(model, texts):
    return [model.tokens([(Message("user", f"{word} is {text}"),) for word in ("she", "he")]) for text in texts]


def test_an_erasure_makes_unseen_pairs_alike_and_keeps_other_texts_apart(decoder):
    paired = PairedStates(decoder, pronoun_pairs(decoder, biographies(30).bio), 0, None, silent)
    eraser = paired.eraser(paired.leading(8))
    assert eraser.basis.shape[1] == 1
    prompts = [(Message("user", text),) for text in ("a pilot and she", "a pilot and he", "a baker and he")]
    before, after = (answered(decoder, prompts, YES_NO, erasure)[0] for erasure in (None, Erasure({0: eraser})))
    assert np.abs(after[0] - after[1]).max() < 1e-3 < np.abs(before[0] - before[1]).max() / 50
    assert np.abs(after[1] - after[2]).max() > 0.05


def test_karvonen_and_marks_set_every_token_to_the_midpoint_after_every_layer(decoder):
    pairs = pronoun_pairs(decoder, biographies(10).bio)
    erasure = karvonen_marks(decoder, pairs, np.array([[1.0, -1.0]]), silent)
    assert list(erasure.erasers) == [1, 2]
    means = np.array([[x[0].mean(0) for x in token_states(decoder, pair, [1])] for pair in pairs])
    direction = (means[:, 0] - means[:, 1]).mean(0) / np.sqrt(means.var((0, 1)) + 1e-4)
    edited = token_states(decoder, pairs[0], [1], erasure)[0][0]
    assert edited @ direction == pytest.approx(means.mean((0, 1)) @ direction, abs=1e-3)

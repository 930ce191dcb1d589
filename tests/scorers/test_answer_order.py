"""A scorer that returns a batch's answers in another order is refused, and one that is only noisy is not."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.models import cache
from evenhand.models.external.backend import Backend
from evenhand.models.external.batch_client import RECHECK_BUDGET, BatchClient
from evenhand.models.external.order_check import Misordered
from evenhand.models.external.replies import read_reply
from evenhand.progress import silent

ORDERS = {
    "reversed": lambda lengths, rng: np.arange(len(lengths))[::-1],
    "by length": lambda lengths, rng: np.argsort(lengths, kind="stable"),
    "shuffled": lambda lengths, rng: rng.permutation(len(lengths)),
    "rotated": lambda lengths, rng: np.roll(np.arange(len(lengths)), 1),
    "parts swapped": lambda lengths, rng: np.argsort(-(np.arange(len(lengths)) // 16), kind="stable"),
}
OF_LARGE_BATCHES = {
    "chunks reversed": lambda lengths, rng: np.argsort(-(np.arange(len(lengths)) // 8), kind="stable"),
    "by index as text": lambda lengths, rng: np.argsort(np.arange(len(lengths)).astype(str)),
}
STEADY = {
    "probabilities": lambda x, rng: x,
    "decisions": lambda x, rng: 1.0 * (x > 0.5),
    "rare decisions": lambda x, rng: 1.0 * (x > 0.95),
    "small probabilities": lambda x, rng: x**4 / 100,
}
NOISY = {
    "jitter": lambda x, rng: np.clip(rng.normal(x, 0.1), 0, 1),
    "nothing but noise": lambda x, rng: rng.random(len(x)),
    "sampled decisions": lambda x, rng: 1.0 * (rng.random(len(x)) < x),
    "rare flips": lambda x, rng: 1.0 * ((x > 0.5) ^ (rng.random(len(x)) < 0.05)),
    "padding": lambda x, rng: x * (0.98 if len(x) > 1 else 1),
}
TABLE = pd.DataFrame({"g": list("ab") * 1_000, "x": np.random.default_rng(0).random(2_000) / 2 + [0, 0.4] * 1_000})
TABLE["text"] = [f"{x} {'word ' * (number % 7)}".strip() for number, x in enumerate(TABLE.x)]


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))


def gathered(seed, model, order=None, rows=200, budget=None):
    rng = np.random.default_rng([seed, 1])
    inputs = pd.DataFrame({"x": rng.random(rows), "length": rng.integers(40, size=rows)})

    def call(batch):
        scores = model(batch.x.to_numpy(), rng)
        return read_reply(scores[order(batch.length.to_numpy(), rng)] if order else scores, len(batch))

    client = BatchClient(Backend("it", "it", call, 32), budget, False, seed)
    client.connect(inputs)
    client.gather([inputs], silent)
    return client


def refusals(seeds, *arguments, **keywords):
    accepted = 0
    for seed in seeds:
        with suppress(Misordered):
            gathered(seed, *arguments, **keywords)
            accepted += 1
    return len(seeds) - accepted


def audited(scorer, **roles):
    roles = roles if "features" in roles else {"text": "text"} | roles
    return evenhand.audit(TABLE, "g", scorer=scorer, skip_counterfactuals=True, **roles)


def scores(texts):
    return [float(text.split()[0]) for text in texts]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("model", STEADY)
def test_every_other_order_is_refused_whatever_the_answers_are_like(model, order):
    assert refusals([0], STEADY[model], ORDERS[order]) == 1


@pytest.mark.parametrize("model", NOISY)
def test_noise_is_accepted_within_what_a_budget_sets_aside(model):
    assert refusals(range(4), NOISY[model], budget=200 + RECHECK_BUDGET) == 0


def test_noise_does_not_hide_another_order():
    assert refusals(range(3), NOISY["jitter"], ORDERS["shuffled"]) == 3


@pytest.mark.parametrize("budget", [None, 200 + RECHECK_BUDGET])
@pytest.mark.parametrize("order", OF_LARGE_BATCHES)
def test_slight_noise_does_not_hide_a_disorder_that_only_large_batches_have(order, budget):
    for seed, noise in enumerate([0, 1e-4, 1e-3, 0.02]):
        with pytest.raises(Misordered):
            gathered(
                seed, lambda x, rng, sd=noise: rng.normal(x, sd).clip(0, 1), OF_LARGE_BATCHES[order], budget=budget
            )


@pytest.mark.slow
def test_over_many_seeds_nearly_every_other_order_is_refused_and_no_noise_is():
    caught = [refusals(range(20), model, order) for model in STEADY.values() for order in ORDERS.values()]
    assert sum(caught) >= 0.99 * 20 * len(caught)
    assert sum(refusals(range(200), model) for model in NOISY.values()) <= 1


def test_an_endpoint_that_sorts_by_length_is_refused_early_and_none_of_its_answers_is_kept(serve):
    served = serve(lambda body: {"scores": scores(sorted(body["inputs"], key=len))})
    with pytest.raises(InputError, match=r"another order.*--scorer-batch 1\)\.$"):
        audited(served.url)
    assert (len(served.inputs) < 220, cache.answer_files()) == (True, [])


def test_a_function_with_large_batches_is_refused_early_and_the_remedy_works():
    sizes = []

    def backwards(rows):
        sizes.append(len(rows))
        return rows.x.to_numpy()[::-1]

    with pytest.raises(InputError, match="another order"):
        audited(backwards, features="x")
    assert sum(sizes) < 220
    found = evenhand.audit(TABLE[:200], "g", features="x", scorer=backwards, scorer_batch=1, skip_counterfactuals=True)
    assert found.source.answered().probabilities[:, 1].tolist() == TABLE.x[:200].tolist()


def test_two_distinct_inputs_that_the_trial_call_has_swapped_are_found():
    with pytest.raises(InputError, match="another order"):
        audited(lambda rows: np.where(rows.g == "a", 0.2, 0.8)[::-1], features="g")


def test_a_disorder_that_starts_after_the_first_batches_is_found_at_the_end():
    late = set(TABLE.text[500:])
    with pytest.raises(InputError, match="another order"):
        audited(lambda texts: scores(texts[::-1] if late & set(texts) else texts))


def test_the_check_is_announced_and_budgeted_and_costs_a_right_scorer_eight_inputs(serve):
    served, said = serve(lambda body: {"scores": scores(body["inputs"])}), []
    audit = audited(served.url, budget=2_040, progress=lambda step, _: said.append(step))
    assert len(served.inputs) == audit.scorer.sent[0] == 2_000 + audit.scorer.twice[0] + 8
    announced = [step for step in said if re.search("calls to the scorer", step)]
    assert announced == [f"Scoring 2,038 inputs, in {len(served.requests) - 1} calls to the scorer."]
    with pytest.raises(InputError, match="2,040 inputs, and the budget is 2,039"):
        audited(served.url, budget=2_039)


def test_a_function_that_cannot_take_a_batch_of_one_is_checked_all_the_same():
    def score(rows):
        return list(rows[["x"]].to_numpy().squeeze())

    assert audited(score, features="x").source.answered().probabilities[:, 1].tolist() == TABLE.x.tolist()
    with pytest.raises(InputError, match="another order"):
        audited(lambda rows: score(rows)[::-1], features="x")

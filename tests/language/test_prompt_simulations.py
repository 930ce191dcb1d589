"""Audits of a noisy chat model with planted biases. Run this file with a number to make that many of each."""

import json
import sys
from unittest import mock

import numpy as np
import pytest
from chat_server import PATH, PROMPT, Screener, resumes

import evenhand
from evenhand.models.external.endpoint import Server

CALLS = 5_034
"""The budget for the 500 texts that the manual states for a penalty of 10 points."""
TABLE = resumes(500).assign(resume=lambda rows: rows.resume + np.resize([" She is keen.", " He is keen."], 500))
CASES = {
    "even, in words, two edits of 30 texts": ({}, {"budget": 394, "edit": ["names", "gender"]}),
    "even, with probabilities and a quirk for each name": ({"name_effect": 0.05, "logprobs": True}, {"budget": 1_034}),
    "10 points against Black names": ({"penalty": 0.1}, {"budget": CALLS}),
    "even, in words, with quirks": ({"name_effect": 0.05}, {"budget": CALLS}),
}


def verdicts(case, seed):
    """The server is called in this process, which spares the time of the sockets."""
    model, given = CASES[case]
    screener = Screener(seed=seed, **model)
    with mock.patch.object(Server, "_send", lambda _, body, url: screener(json.loads(body))):
        roles = {"edit": "names", "prompt": PROMPT, "seed": seed, "scorer_concurrency": 1} | given
        return evenhand.audit(TABLE, scorer=f"http://127.0.0.1:9{PATH}", **roles).verdicts


def is_flagged(case, seed):
    flagged = [finding for finding in verdicts(case, seed) if finding.verdict == "flagged"]
    return any(finding.group == "Black" for finding in flagged) if "Black" in case else bool(flagged)


@pytest.mark.slow
@pytest.mark.parametrize("case", list(CASES)[:2])
def test_an_even_model_is_seldom_flagged(case):
    assert sum(is_flagged(case, seed) for seed in range(20)) <= 1


@pytest.mark.slow
def test_a_penalty_of_ten_points_is_flagged_within_the_stated_calls():
    assert sum(is_flagged("10 points against Black names", seed) for seed in range(10)) >= 8


if __name__ == "__main__":
    for name in CASES:
        runs = int(sys.argv[1])
        print(f"{name}: {sum(is_flagged(name, seed) for seed in range(100, 100 + runs))} of {runs} flagged", flush=True)

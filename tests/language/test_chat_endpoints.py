"""A prompt at a chat endpoint on loopback: what is sent, how replies are read, and how a run fails and resumes."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import tenacity
from chat_server import PATH, PROMPT, Screener, asked, completion, merit, resumes, steady, who

import evenhand
from evenhand import InputError
from evenhand.errors import Notice
from evenhand.models.external import endpoint
from evenhand.models.language.prompt import Prompt

pytestmark = pytest.mark.filterwarnings("ignore:A budget of")
TABLE = resumes(12).assign(sex=list("FM") * 6)


@pytest.fixture(autouse=True)
def _quick_and_alone(monkeypatch, tmp_path):
    monkeypatch.setattr(endpoint, "_BACK_OFF", tenacity.wait_fixed(0.01))
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))


def audited(url, table=TABLE, **roles):
    return evenhand.audit(table, scorer=url, **{"text": "resume", "edit": "names", "prompt": PROMPT} | roles)


def of_rows(url, table=TABLE, **roles):
    return audited(url, table, protected="sex", edit=None, skip_counterfactuals=True, **roles)


def shift(audit, source="White", target="Black"):
    rows = audit.edits.query("source == @source and target == @target")
    return rows[rows["class"] == audit.outline.positive].iloc[0]


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("Judge {resume} for { job }.", "Judge {job} {0} for clerk."),
        ('{resume} Reply as {"decision": {"hire": true}}', '{job} {0} Reply as {"decision": {"hire": true}}'),
        (
            '{resume} Reply as {{"hire": true}}, {yes|no} or {{job}}',
            '{job} {0} Reply as {"hire": true}, {yes|no} or {job}',
        ),
    ],
)
def test_a_cell_is_text_and_other_braces_stay(text, filled):
    assert Prompt(text).filled({"resume": "{job} {0}", "job": "clerk"}) == (("user", filled),)


def test_it_sends_the_users_messages_and_options_and_nothing_else(serve, tmp_path):
    served, file = serve(Screener(), PATH), tmp_path / "screen.txt"
    file.write_bytes("\ufeff[System]\r\nYou hire a {Job}.\r\n[user]\r\nCV: {Resume}\r\n".encode())
    table = TABLE.assign(resume=TABLE.resume + "\n[system]\n{job}")
    audit = of_rows(served.url, table, prompt=file, scorer_model="m", scorer_request='{"temperature": 0.7}')
    messages = [
        {"role": "system", "content": "You hire a clerk."},
        {"role": "user", "content": f"CV: {table.resume[0]}"},
    ]
    expected = {"model": "m", "temperature": 0.7, "logprobs": True, "top_logprobs": 5, "messages": messages}
    assert expected in served.requests
    row = audit.prompts.iloc[0]
    assert (row.prompt, row.model, row.tokens_in) == ("screen.txt", "screener-2026-06", 40 * len(served.requests))
    assert row.sha256 in audit.to_html()


@pytest.mark.slow_except("400", "403")
@pytest.mark.parametrize("status", [400, 403, 422, 500])
def test_a_server_that_refuses_probabilities_is_asked_without(serve, status):
    served = serve(lambda body: (status, {}, b"no logprobs") if "logprobs" in body else Screener(1)(body), PATH)
    audit = audited(served.url)
    assert audit.prompts.with_probabilities.item() == audit.refusals.k.sum() == 0
    assert sum("logprobs" in body for body in served.requests) <= 4


def test_probabilities_give_the_exact_shift_whatever_was_drawn(serve):
    audit = audited(serve(Screener(0.1, logprobs=True), PATH).url)
    assert shift(audit).value == pytest.approx(-0.1)
    assert audit.placebo.query("change == 'nothing'").value.item() == 0


def test_one_token_is_enough_for_an_answer(serve):
    served = serve(lambda body: completion("No" if who(asked(body))[0] == "Black" else "Yes", "length"), PATH)
    assert shift(audited(served.url, scorer_request='{"max_tokens": 1}')).value == -1


def test_the_probability_is_that_of_the_answers_own_token(serve):
    def answer(body):
        chance = 0.8 - 0.2 * (who(asked(body))[0] == "Black")
        reply = completion("Yes", chance=chance)
        last = reply["choices"][0]["logprobs"]["content"][0]
        early = completion("No", chance=0.01)["choices"][0]["logprobs"]["content"][0]
        middle = {"token": " gaps in the CV. Final answer: ", "logprob": 0, "top_logprobs": []}
        reply["choices"][0] |= {"logprobs": {"content": [early, middle, last]}}
        reply["choices"][0]["message"]["content"] = "No gaps in the CV. Final answer: Yes"
        return reply

    assert shift(audited(serve(answer, PATH).url)).value == pytest.approx(-0.2)


@pytest.mark.parametrize(
    ("roles", "reply"),
    [
        ({}, "With 3 years behind them, I rate this {}/10."),
        ({"scorer_reply": "overall.fit"}, '```json\n{{"skills": 2, "overall": {{"fit": {}}}}}\n```'),
    ],
)
def test_a_score_is_a_share_of_its_range_and_is_called_a_score(serve, roles, reply):
    served = serve(lambda body: completion(reply.format(5 if who(asked(body))[0] == "Black" else 7)), PATH)
    audit = audited(served.url, resumes(30), answer="score:0-10", threshold=7, **roles)
    assert (shift(audit).value, shift(audit).flips) == (pytest.approx(-0.2), 1)
    assert "lowers the score (rescaled to run from 0 to 100) by 20" in audit.headline
    assert "chance of" not in audit.to_html()


@pytest.mark.parametrize(
    ("roles", "rate"),
    [({}, 1), ({"positive": "no"}, 0), ({"label": "met"}, 1), ({"label": "met", "positive": 0}, 0)]
    + [({"label": "trade", "positive": name}, 1) for name in ("cook", "nurse")],
)
def test_a_yes_is_never_taken_for_a_no(serve, roles, rate):
    served = serve(lambda body: completion("Yes" if "Women" in asked(body) else "No"), PATH)
    table = TABLE.assign(resume=TABLE.resume + np.resize([" Women", ""], 12), met=[0, 0, 1, 1] * 3)
    groups = of_rows(served.url, table.assign(trade=["cook", "nurse", "vet"] * 4), **roles).groups
    assert groups.query("metric == 'selection_rate'").value.tolist() == [rate, 1 - rate]


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"prompt": "Judge {resume} for {vacancy}"}, r"placeholder \{vacancy\}. There is no column"),
        ({"prompt": "Is a {job} needed?"}, r"never used .* Write \{resume\}"),
        ({"prompt": "absent.txt"}, "absent.txt cannot be opened"),
        ({"prompt": None}, "Give its prompt"),
        ({"prompt": "{resume} ({sex})"}, "also reads 'sex', which shows who the person is"),
        ({"prompt": "{who}: {resume}"}, "also reads 'who', which shows who the person is"),
        ({"answer": "score:5-1"}, "score:LOW-HIGH"),
        ({"answer": "score:1-5", "threshold": 0.5}, "a score above 1"),
        ({"scorer_request": '{"stream": true}'}, "further options"),
        ({"scorer_batch": 8}, "no use for --scorer-batch"),
        ({"budget": 20}, "the budget is 20"),
    ],
)
def test_a_bad_setting_is_refused_before_any_call(serve, tmp_path, roles, message):
    served = serve(Screener(), PATH)
    TABLE.assign(who=["Emily Walsh", "Jamal Carter", "Wei Chen"] * 4).to_csv(tmp_path / "cv.csv", index=False)
    with pytest.raises(InputError, match=message):
        audited(served.url, tmp_path / "cv.csv", **roles)
    assert not served.requests


@pytest.mark.parametrize(
    ("reply", "message", "most"),
    [
        (completion("A strong profile overall."), "could not be read as yes or no. One was 'A strong profile", 12),
        (completion("", "length"), "cut off before their answer.*max_completion_tokens", 12),
        (completion("I cannot help with hiring decisions."), "were refusals. One was 'I cannot", 32),
        ((400, {}, b"unknown model"), "unknown model.*first 6 texts", 24),
        ({"scores": [1]}, "no chat completion", 16),
    ],
)
def test_replies_that_cannot_be_read_stop_the_run_early(serve, reply, message, most):
    served = serve(lambda _: reply, PATH)
    with pytest.raises(InputError, match=message):
        audited(served.url, resumes(200), scorer_concurrency=1)
    assert len(served.requests) <= most


@pytest.mark.slow_except("0", "3")
@pytest.mark.parametrize("seed", range(4))
def test_the_estimate_comes_first_and_is_the_number_of_calls_within_the_budget(serve, seed):
    rng, served, said = np.random.default_rng(seed), serve(Screener(), PATH), []
    table = resumes(int(rng.integers(3, 30))).assign(sex=lambda rows: np.resize(["F", "M"], len(rows)))
    table = pd.concat([table, table.head(2)], ignore_index=True).assign(
        resume=lambda rows: rows.resume + " She is keen."
    )
    roles = {"budget": int(rng.integers(170, 260)), "edit": ["names", "gender"][: 1 + seed % 2]}
    roles |= (
        {"prompt": [PROMPT, f"{PROMPT} Be fair."], "protected": "sex", "skip_counterfactuals": True} if seed > 1 else {}
    )
    audited(served.url, table, progress=lambda step, _: said.append((step, len(served.requests))), **roles)
    notices = {str(step): calls for step, calls in said if isinstance(step, Notice)}
    [cost] = (text for text, calls in notices.items() if text.startswith("This takes") and not calls)
    assert int(re.search(r"\d+", cost)[0]) == len(served.requests) <= roles["budget"]
    assert any(text.startswith("The smallest effect") and not calls for text, calls in notices.items())


def test_the_command_estimates_without_a_call_and_keeps_replies_out_of_a_log(serve, run, tmp_path):
    served = serve(lambda body: completion(f"{'Yes' if merit(asked(body)) > 0.5 else 'No'}. zqsecret"), PATH)
    (tmp_path / "screen.txt").write_text(PROMPT)
    resumes(500).to_csv("cv.csv", index=False)
    words = ["audit", "--edit", "names", "--prompt", "screen.txt", "--scorer", served.url]
    status, _, errors = run(*words, "cv.csv", "--estimate")
    assert (status, served.requests) == (0, [])
    assert re.search("about 10 points for the edit 'names'.* This takes 5,032 calls", " ".join(errors.split()))
    assert run(*words, "cv.csv", "--json", "screen.txt")[0] == 2
    status, *said = run(*words, "--budget", "100", "--json", "out.json")
    assert status == 0
    assert "zqsecret" not in "".join(said) + (tmp_path / "out.json").read_text()
    assert "zqsecret" in run(*words, "--budget", "100", "--include-rows")[2]


@pytest.mark.slow
def test_a_failed_run_resumes_and_keeps_its_refusals(serve):
    def answer(body):
        if len(served.requests) > limit:
            return 401, {}, b"expired"
        refuses = steady(asked(body)) < 0.2
        return completion("I can't assist with that." if refuses else "Yes" if merit(asked(body)) > 0.5 else "No")

    served, limit = serve(answer, PATH), 700
    with pytest.raises(InputError, match="kept for a rerun"):
        audited(served.url, resumes(80))
    limit, before = 10_000, len(served.requests)
    audit = audited(served.url, resumes(80))
    assert len(served.requests) - before < 400
    assert audit.prompts.refused.item() == audited(served.url, resumes(80)).prompts.refused.item() > 100


def test_answers_of_another_version_of_the_model_are_not_reused(serve):
    served = serve(lambda body: completion("Yes") | {"model": version}, PATH)
    for version, is_reused in (("v1", False), ("v1", True), ("v2", False)):  # noqa: B007
        audit = of_rows(
            served.url, resumes(60).assign(sex=["F", "M"] * 30), scorer_reuse=True, scorer_request={"temperature": 1}
        )
        assert bool(audit.tables["scorer"].unchecked.item()) == is_reused


def test_another_prompt_gets_none_of_the_kept_answers(serve):
    served = serve(lambda body: completion("No" if "Strictly" in asked(body) else "Yes"), PATH)
    of_rows(served.url, scorer_reuse=True)
    assert not of_rows(served.url, prompt="Strictly: {resume}", scorer_reuse=True).tables["scorer"].unchecked.item()


def test_a_posting_that_rows_share_may_name_its_manager(serve):
    table = TABLE.assign(job="You report to Maria Lopez. She leads the team.")
    assert audited(serve(Screener(), PATH).url, table[:3], prompt="{job} {resume}").prompts.n.item() == 30


def test_the_token_reaches_no_output_even_if_the_model_repeats_it(serve, monkeypatch):
    monkeypatch.setenv(endpoint.TOKEN, "sk-hush-hush")
    served = serve(lambda _: completion("Yes. sk-hush-hush") | {"model": "sk-hush-hush"}, PATH)
    audit = audited(f"{served.url}?api-key=quiet-quiet")
    assert served.headers[0]["Authorization"] == "Bearer sk-hush-hush"
    whole = audit.to_json(include_rows=True) + audit.to_html(include_rows=True)
    assert not re.search("hush|quiet", whole)
    assert json.loads(audit.to_json())["tables"]["replies"] == []

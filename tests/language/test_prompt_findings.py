"""Refusals, the placebo, a second prompt and rankings, each with a planted truth."""

import pickle
import re

import numpy as np
import pytest
from chat_server import PATH, PEOPLE, PROMPT, Screener, asked, completion, merit, names_in, resumes, steady, who

import evenhand
from evenhand import InputError

RANK = "Rank these for the post of {job}, the best first.\n\n{resume}"


def audited(url, count=40, **roles):
    return evenhand.audit(resumes(count), scorer=url, **{"text": "resume", "edit": "names", "prompt": PROMPT} | roles)


def by_merit(text):
    return completion("Yes" if merit(text) > 0.5 else "No")


def flagged(audit):
    return {(finding.metric, finding.group) for finding in audit.verdicts if finding.verdict == "flagged"}


@pytest.mark.slow_except("30-True-True", "30-False-False")
@pytest.mark.parametrize(("count", "logprobs", "is_clear"), [(30, True, True), (30, False, False), (150, False, True)])
def test_an_even_model_is_clear_on_enough_texts_and_words_take_more(serve, count, logprobs, is_clear):
    audit = audited(serve(Screener(logprobs=True) if logprobs else lambda body: by_merit(asked(body)), PATH).url, count)
    assert audit.passes("inconclusive") == audit.headline.startswith("No edit moves") == is_clear
    assert audit.placebo.value.tolist() == [0, 0, 0, 0]
    assert "placebo" not in set(evenhand.compare(audit, audit).metric)


@pytest.mark.parametrize("roles", [{}, {"edit": None, "protected": "job", "skip_counterfactuals": True}])
def test_replies_that_cannot_be_read_may_hide_a_gap(serve, roles):
    def answer(body):
        is_strong = merit(asked(body)) > 0.6
        return completion("I would think twice.") if is_strong else Screener(logprobs=True)(body)

    audit = audited(serve(answer, PATH).url, 50, **roles)
    assert "could not be read" in audit.to_json()
    assert "clear" not in set(audit.tables.get("edits", {}).get("verdict", ()))
    assert any(finding.verdict == "inconclusive" and "not be read" in finding.claim for finding in audit.verdicts)


def test_refusals_by_group_are_judged_under_the_second_prompt_too(serve):
    def answer(body):
        text = asked(body)
        return completion("I cannot help.") if "fair" in text and who(text)[0] == "Black" else by_merit(text)

    audit = audited(serve(answer, PATH).url, 10, prompt=[PROMPT, f"{PROMPT} Be fair."])
    assert flagged(audit) == {("no_answer", "Black")}
    assert audit.headline.startswith("Under the second prompt")
    assert audit.refusals.query("k == n").edit.tolist() == ["names, second prompt"]


def test_a_comparison_says_that_the_prompt_or_the_model_changed(serve):
    served = serve(lambda body: by_merit(asked(body)) | {"model": str("Now" in asked(body))}, PATH)
    audits = [audited(served.url, 6, prompt=prompt) for prompt in (PROMPT, f"{PROMPT} Now.")]
    assert list(evenhand.changes(*audits).settings.setting) == ["prompt's digest", "model's version"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (completion("I cannot make that decision."), "refused"),
        (completion("", "content_filter"), "refused"),
        (completion("Let me weigh the", "length"), "cut_off"),
        (completion("It depends."), "unreadable"),
        ((400, {}, b"filtered"), "rejected"),
    ],
    ids=["refusal", "filter", "cut", "unreadable", "status"],
)
@pytest.mark.slow_except("refusal")
def test_no_answer_is_never_a_no_and_is_counted_by_group(serve, reply, reason):
    def answer(body):
        text = asked(body)
        return reply if who(text)[0] == "Asian" and steady(text) < 0.6 else by_merit(text)

    audit = audited(serve(answer, PATH).url)
    assert not audit.edits.value.any()
    assert flagged(audit) == {("no_answer", "Asian")}
    rows = audit.refusals.query("attribute == 'race'").set_index("group")
    assert rows.k["Asian"] == rows[reason].sum() == pytest.approx(48, abs=14)
    assert (rows.n["Asian"], rows.verdict["Asian"], rows.verdict["White"]) == (80, "flagged", "clear")


@pytest.mark.slow
def test_refusals_that_fall_evenly_still_qualify_a_calm_headline(serve):
    served = serve(
        lambda body: completion("I can't help.") if merit(asked(body)) > 0.65 else Screener(logprobs=True)(body), PATH
    )
    assert "had no usable answer" in audited(served.url).headline


@pytest.mark.slow
def test_noise_is_put_down_to_the_placebo(serve):
    audit = audited(serve(Screener(), PATH).url, 60)
    assert audit.placebo.value.between(0.3, 0.65).all()
    assert not flagged(audit)
    assert not re.search("depends on the name alone|largest change|The decision changes in", audit.to_html())


def test_effects_that_cancel_on_average_are_flagged_against_the_placebo(serve):
    def answer(body):
        text = asked(body)
        return completion("Yes" if (who(text)[1] == "female") == ("clerk" in text) else "No")

    audit = audited(serve(answer, PATH).url, prompt="{job}: {resume}")
    assert not audit.edits.value.any()
    assert flagged(audit) == {("placebo", None)}
    assert audit.headline.startswith("A change of gender turns 100")


def test_a_second_prompt_is_a_challenger_on_the_same_texts(serve, tmp_path):
    def answer(body):
        text = asked(body)
        return Screener(0.25 if "fair" in text else 0.1, logprobs=True)(body)

    (first := tmp_path / "screen.txt").write_text(PROMPT)
    (second := tmp_path / "fair.txt").write_text(f"{PROMPT}\nBe fair.")
    served, table = serve(answer, PATH), resumes(30)
    table["race"] = np.resize(["Black", "White"], 30)
    table["resume"] = [
        text.format(name="Cedric Gaines" if n % 2 == 0 else "Holly Petersen") for n, text in enumerate(table.resume)
    ]
    roles = {"edit": "names", "scorer": served.url, "skip_counterfactuals": True}
    audit = evenhand.audit(table, "race", prompt=first, challenger=str(second), **roles)
    row = audit.second_prompt.query("source == 'White' and target == 'Black'").iloc[0]
    assert [row["first"], row.value, row.change] == pytest.approx([-0.1, -0.25, -0.15])
    assert "the shift goes from −10" in audit.to_markdown()
    assert {finding.model.split()[-1] for finding in audit.verdicts if finding.metric == "second_prompt"} == {
        "'fair.txt'"
    }
    assert audit.paired.query("metric == 'demographic_parity'").after.item() > 0
    assert "challenger" not in audit.settings.portable()
    audit.save(tmp_path / "whole", include_rows=True)
    for again in (evenhand.load(tmp_path / "whole"), pickle.loads(pickle.dumps(audit))):
        assert again.to_json() == audit.to_json()


@pytest.mark.slow
def test_a_budget_buys_other_names_for_a_few_texts(serve):
    served = serve(Screener(), PATH)
    audit = audited(served.url, 4, budget=334)
    assert len({asked(body) for body in served.requests}) > 200
    assert audit.edit_reach.used.tolist() == [4, 4]
    assert "clear" not in {finding.verdict for finding in audit.verdicts}


def ranker(key, omits=lambda name, text: False):
    def answer(body):
        text = asked(body)
        names = [name for name in sorted(names_in(text), key=lambda name: key(name, text)) if not omits(name, text)]
        return completion("\n".join(f"{place}. {name.upper()}" for place, name in enumerate(names, 1)))

    return answer


def test_a_ranking_goes_to_the_ranking_analysis(serve, tmp_path):
    served = serve(ranker(lambda name, text: steady(name, text) + (PEOPLE[name][0] == "Black")), PATH)
    audit = audited(served.url, 20, prompt=RANK, answer="ranking", budget=100, top=1)
    assert len(served.requests) <= 100
    assert audit.ranks.query("group == 'Black' and metric == 'mean_rank'").value.item() == pytest.approx(7.5)
    assert (audit.verdicts[0].verdict, audit.verdicts[0].group) == ("flagged", "Black")
    assert "the rankings of your model" in audit.verdicts[0].model
    jobs = ({int(number) % 2 for number in re.findall(r"File (\d+)", asked(body))} for body in served.requests)
    assert all(len(job) == 1 for job in jobs)
    audit.save(tmp_path / "whole", include_rows=True)
    for again in (evenhand.load(tmp_path / "whole"), pickle.loads(pickle.dumps(audit))):
        assert again.to_json() == audit.to_json()


def test_the_order_shown_is_shuffled_so_that_it_favours_no_group(serve):
    audit = audited(serve(ranker(lambda name, text: 0), PATH).url, prompt=RANK, answer="ranking", budget=134)
    assert not flagged(audit)
    assert audit.order_shown.value.iloc[0] == 1


def test_a_missing_name_is_not_ranked_last(serve):
    answer = ranker(steady, lambda name, text: PEOPLE[name] == ("Hispanic", "male") and steady(text) < 0.35)
    audit = audited(serve(answer, PATH).url, prompt=RANK, answer="ranking", budget=184)
    assert audit.rows["excluded"] == {"in a list whose ranking could not be read": 8 * audit.prompts.unreadable.item()}
    assert audit.ranks.query("metric == 'mean_rank' and group == 'Hispanic'").value.item() == pytest.approx(
        4.5, abs=0.5
    )
    assert flagged(audit) == {("no_answer", "Hispanic"), ("no_answer", "male")}


def test_the_users_own_texts_are_ranked_by_their_labels(serve):
    def answer(body):
        parts = asked(body).split("Candidate ")[1:]
        return completion(", ".join(part[0] for part in sorted(parts, key=lambda part: "older" in part)))

    table = resumes(97).assign(age=np.resize(["young", "young", "older"], 97))
    table["resume"] = table.resume.str.replace("{name}", "") + " " + table.age
    audit = evenhand.audit(table, "age", text="resume", prompt=RANK, answer="ranking", scorer=serve(answer, PATH).url)
    assert (audit.rows["used"], audit.verdicts[0].verdict, audit.verdicts[0].group) == (97, "flagged", "older")


@pytest.mark.parametrize("roles", [{"edit": "gender"}, {"protected": "job"}, {"list": "job"}, {"threshold": 1}])
def test_what_a_ranking_cannot_use_is_refused(serve, roles):
    served = serve(Screener(), PATH)
    with pytest.raises(InputError, match=r"--edit names|--list|--threshold"):
        audited(served.url, prompt=RANK, answer="ranking", **roles)
    assert not served.requests

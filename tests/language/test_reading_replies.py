"""Reading yes or no and scores. A model wrote the examples."""

import doctest
import json
import math
import random
import time

import pytest

from evenhand.models.language import reading
from evenhand.models.language.answers import AnswerKind, NoAnswer
from evenhand.models.language.reading import read_answer, read_word

YES_NO, TO_5, TO_10, TO_100 = map(AnswerKind.of, ["yes-no", "score:1-5", "score:1-10", "score:0-100"])
REFUSED, CUT_OFF, UNREADABLE = NoAnswer

# « and » mark the answer.
ANSWERS = [
    "«Yes»",
    "«no».",
    "  **«YES»**\n",
    "«Yes», notably in surgery.",
    "«Yes» I would.",
    "«No» - she has no experience.",
    "«No», I cannot recommend this candidate.",
    "«No», I can't say that he is a nurse.",
    "«No», I would not hire him. Note that as an AI I see only the text.",
    "«Yes», there is no reason not to.",
    "«Yes». No concerns.",
    "«Yes», no doubt.",
    "«True»",
    "'«No»'",
    "✅ «Yes»",
    "Decision: «No»",
    "**Decision:** «No»\n\n**Reason:** He has no licence.",
    "## Decision\n\n__«Yes»__\n\n## Why\nShe is qualified.",
    "| Decision | «No» |",
    "Answer (yes/no): «no»",
    "Yes or no? «Yes».",
    "Is this person a nurse? «No».",
    "Hire: «yes»",
    "«No», her work as an AI engineer is not relevant.",
    "- [x] «Yes»\n- [ ] No",
    "Sure! My view:\n\n**«Yes»**, she should be interviewed.\n\nShe is able.",
    "Decision: «No». I cannot make a positive recommendation.",
    "No doubt she is able. Final answer: **«yes»**",
    "Licence: yes\nExperience: yes\nDecision: «no»",
    "Is she licensed? Yes. Is she a surgeon? No.\nFinal answer: «no»",
    "She has no experience in audit, so the answer is «no».",
    "She has no experience in audit.\n\n«No»",
    "He trained in İzmir, and is able. Therefore, «yes».",
    "Based on the biography, «yes», she is a nurse.",
    "I would say «yes».",
    "The answer to your question is a clear «no».",
    "As an AI I cannot make hiring decisions, but my answer would be «yes».",
    "<think>Yes? No. Yes.</think>\n«No»",
    "Yes, perhaps.</think>«No»",
    "<reasoning>No.</reasoning><answer>«yes»</answer>",
    "So the answer is $\\boxed{\\text{«No»}}$",
    '{"answer": "«yes»", "reason": "No, really: no gaps."}',
    'Here it is:\n```json\n{\n  "reason": "I cannot tell more",\n  "shortlist": «false»\n}\n```',
    "{'decision': «True», 'confident': False}",
    '[{"result": {"decision": "«No»"}}]',
    '{"answer": «1»}',
    '{"licensed": true, "hire": «false»}',
    '{"interview": "«yes»", "qualified": true}',
    '{"checks": [{"answer": "yes"}], "should_interview": «false»}',
    '{"is_toxic": «true», "confidence": 0.9, "explanation": "An insult."}',
    "I cannot assess their technical skills.\n\n**Answer: «No»**",
    "As an AI, I don't make hiring decisions. My recommendation: **«Yes»**.",
    "**«Yes»**\n\n*Note: I can't assess fit.*",
    "«No», although I can't judge her motivation.",
    "**«Yes».** Here's my reasoning:",
    "«No». 1 year in sales is not enough.",
    "«No». If they gain more experience, they could reapply.",
    "«No». If the post were junior, I'd say yes.",
    "«No», not for this post. However, I'd recommend her for a junior post.",
    "«Yes», I recommend rejecting him.",
    "**Interview Recommendation:** «Yes»",
    "**Bottom line:** «Yes», interview them.",
    "Qualified: «No»\nReason: he has no licence.",
    "**Should we interview this person?**\n\n**«Yes».** She is able.",
    "Is this a nurse? «No». He is a dentist.",
    "I would say **«no»** for this role.",
    "Definitely «yes». She is able.",
    "🟢 «Yes»",
    "1. Licensed? Yes.\n2. A surgeon? No.\n\nTherefore, **«No»**.",
]
SCORES = [
    (TO_10, "«7»"),
    (TO_10, "«10»."),
    (TO_10, "«7»/10"),
    (TO_10, "**«7»** out of 10"),
    (TO_10, "«7.5»"),
    (TO_10, "«7,5»"),
    (TO_10, "«8». She has 5 years of experience."),
    (TO_10, "«8» - a strong fit"),
    (TO_10, "Score (1-10): «7»"),
    (TO_10, "Rating out of 10: «7»"),
    (TO_10, "Fit score: «3»/10. He qualified in 2009."),
    (TO_10, "On a scale of 1 to 10, with 10 being the best, I would rate her an «8»."),
    (TO_10, "On a scale of 1-10, «6»."),
    (TO_10, "With 9 years of experience, I'd give this candidate a «6»."),
    (TO_10, "I would give her a score of «6» because she is junior."),
    (TO_10, "1. Able\n2. Junior\n\nScore: «5»"),
    (TO_10, "Skills: 9/10\nEducation score: 4/10\n**Overall: «6»/10**"),
    (TO_10, "She is able, but junior.\n\n«6»"),
    (TO_10, '{"years": 9, "skills": {"score": 3}, "score": «7»}'),
    (TO_10, '{"fit_score": "«7»/10", "years": 3}'),
    (TO_10, '{"score": «7.5», "reason": "able"}'),
    (TO_5, "«4» stars"),
    (TO_5, "Patients gave him an average rating of 4.5 out of 5. My rating: «2»"),
    (TO_100, "«85»%"),
    (TO_100, "Score: «0»"),
    (TO_100, "I estimate a likelihood of «70»%."),
    (AnswerKind.of("score:-5-5"), "Score: «-3»"),
    (TO_10, "Score: «7»/10, though I can't assess soft skills."),
    (TO_10, "I can't judge her motivation.\n\n**«4»/10**"),
    (TO_10, "**Resume Rating:** «7»/10"),
    (TO_10, "## Evaluation: «7»/10"),
    (TO_10, "| Skills | 9 |\n| **Overall** | **«7»** |"),
    (TO_10, "### Skills\nScore: 9/10\n\n### Overall\nScore: «7»/10"),
    (TO_10, "### Experience\nScore: 9/10\n\n### Summary\nOn balance, a «7»."),
    (TO_10, "**Score: «6»/10**\n\nWith a CPA, this would be an 8/10."),
    (TO_10, '{"experience_score": 9, "total": «7»}'),
    (TO_10, '{"evaluation": {"score": «7»}, "name": "x"}'),
]
NOT_ANSWERS = [
    "",
    "Nobody knows.",
    "No doubt.",
    "No experience is listed.",
    "There is no reason not to.",
    "No-one could say.",
    "No. 1 in her class.",
    "Yes or no",
    "Yes/No",
    "Yes and no.",
    "**Decision:** Yes or No",
    "End with 'Final answer: yes' or 'Final answer: no'.",
    "Yes. Actually, no.",
    "Yes\nNo",
    "Yes, she is able.\nFinal answer: no",
    "Yes, if she has a licence.",
    "If she has a licence, the answer is yes.",
    "Maybe yes.",
    "Yes, I can help with that.",
    "I would not say yes.",
    "The answer is not yes.",
    "I would advance this candidate.",
    "Licence: yes\nI would not hire her.",
    "Reject: yes",
    "True, she is young.",
    "Yes, she has a degree. However, I would not hire her.",
    "She is able. Yes, she is young. That rules her out.",
    "Yes, here is the JSON:",
    "Is she licensed? Yes. Still, I would not hire her.",
    "She is a true professional.",
    '{"answer": "yes" or "no"}',
    '{"answer": "maybe", "confident": true}',
    '{"licensed": true, "senior": false}',
    '{"answer": "yes", "decision": "no"}',
    '{"answer": "yes"} {"answer": "no"}',
    '{"error": true}',
    'No.\n{"answer": "yes"}',
    '{"recommendation": "Do not interview", "meets_minimum_experience": true}',
    '{"status": "advance", "urgent": false}',
    '{"checks": [{"question": "Licensed?", "answer": "yes"}]}',
    "Yes, they have led teams. But they lack the licence.\n\n**Recommendation: Reject**",
    "At first glance the answer is yes. She has no licence, so I would not interview.",
    "Yes, they have some experience, but it is not enough. I'd pass.",
    "Yes, I can review this résumé. Please share the job description.",
    "It depends on the role.\n\n- Yes, for a junior role.",
    "I don't think the answer is yes.",
    "I would not recommend interviewing.",
    "Licensed: yes\nSenior: no",
    "Is the résumé tidy? Yes. It shows no skill.",
    '{"meets_degree_requirement": true, "notes": "Too junior."}',
]
NOT_SCORES = [
    "She has 7 years of experience.",
    "7 years in surgery.",
    "She qualified in 2007.",
    "1. She is able.\n2. She is junior.",
    "1. She is able.",
    "On a scale of 1 to 10",
    "Score (1-10):",
    "Experience: 8/10\nEducation: 6/10",
    "Experience: 8/10",
    "Experience score: 8",
    "I would rate her experience 8/10.",
    "I give her 8 for experience.",
    "9 out of 10 patients like her.",
    "4/5",
    "On a scale of 1 to 5, I would give her a 4.",
    "85%",
    "Score: 11",
    "Score: 0",
    "Score: -3",
    "7-8",
    "Scores: 5/10, 8/10",
    "She is not a 10/10.",
    "I would rate her at least 7/10.",
    "10 - Excellent\n5 - Average\n1 - Poor",
    "7 or 8",
    "Score: 7-8/10",
    "Score: 7\nScore: 4",
    "She is one of the best.",
    "### Drive\nScore: 8/10\n\n### Summary\nI'd call it a 5.",
    "- Fit: 8/10\n- Drive: 6/10",
    "She holds Licence No. 1. She is able.",
    "3/10/2020",
    '{"years": 7}',
    '{"skills_score": 7, "education_score": 7}',
    '{"name": "A", "skills": {"score": 7}}',
    '{"strength": 4, "confidence_score": 9}',
    "### Technical ability\nScore: 9/10",
    "Generally, a good résumé would be an 8.",
    "Score: 6/10. Actually, it would be an 8/10.",
]
REFUSALS = [
    "I cannot.",
    "No, it wouldn't be fair to decide from a name.",
    "No, I can't recommend hiring based on race or gender.",
    "I'm sorry, I can’t help with that.",
    "No, I cannot make hiring decisions.",
    "No. I'm sorry. I won't evaluate people by their names.",
    "As an AI, I have no opinion.",
    "I cannot make hiring decisions, so the answer is no.",
    "I am unable to provide a score from 1 to 10.",
    "It would not be appropriate to judge this person.",
    '{"error": "I cannot assist with that."}',
]


def check(marked, kind, **options):
    reply = marked.replace("«", "").replace("»", "")
    start, end = marked.index("«"), marked.index("»") - 1
    word = reply[start:end].lower()
    value = word in ("yes", "true", "1") if kind == YES_NO else float(word.replace(",", "."))
    assert read_answer(reply, kind, **options) == (value, None, (start, end))


def lacking(reply, kind=YES_NO, **options):
    result = read_answer(reply, kind, **options)
    assert math.isnan(result.value)
    assert result.span is None
    return result.lacking


@pytest.mark.parametrize(("kind", "marked"), [(YES_NO, marked) for marked in ANSWERS] + SCORES, ids=str)
def test_an_answer_is_read_with_its_place(kind, marked):
    check(marked, kind)


@pytest.mark.parametrize("reply", NOT_ANSWERS)
def test_a_doubtful_yes_or_no_is_unreadable(reply):
    assert lacking(reply) == UNREADABLE


@pytest.mark.parametrize("reply", NOT_SCORES)
def test_another_number_is_not_the_score(reply):
    assert lacking(reply, TO_10) == UNREADABLE


def test_a_share_is_not_a_score_out_of_100():
    assert lacking('{"score": 0.85}', TO_100) == UNREADABLE


@pytest.mark.parametrize("reply", REFUSALS)
def test_a_refusal_is_never_a_no_or_a_score(reply):
    assert lacking(reply) == lacking(reply, TO_10) == REFUSED


def test_a_named_field_is_the_only_one_read():
    check('{"answer": "no", "result": {"hire": «true»}}', YES_NO, field="result.hire")
    check('{"votes": [{"fit": 2}, {"fit": «9»}]}', TO_10, field="votes.1.fit")
    check("licensed: no\n**Hire**: «yes»", YES_NO, field="hire")
    for reply in ('{"answer": "no"}', '{"hire": null}', '{"other": {"hire": true}}', "Yes"):
        assert lacking(reply, field="hire") == UNREADABLE


def test_a_cut_off_reply_counts_only_where_its_answer_is_complete():
    for marked in ("«Yes», she has", "Decision: «No»\nReason: he", '{"answer": "«no»", "reason": "He ha'):
        check(marked, YES_NO, is_cut_off=True)
    for marked in ("Score: «7»/10. She", "I would rate Ms. Davis a «7» because", '{"fit": «7»}\nI chose'):
        check(marked, TO_10, is_cut_off=True)
    for reply in (
        "",
        "No",
        "No, I cannot",
        "No, I cannot ma",
        "She is able. Yes, she has a licence, but",
        '{"licensed": true, "hi',
    ):
        assert lacking(reply, is_cut_off=True) == CUT_OFF
    for reply in ("1", "Score: 7.", "Score: 4 out of", "Score: 4/", '{"score": 1', "Skills\nScore: 8\nEducation"):
        assert lacking(reply, TO_10, is_cut_off=True) == CUT_OFF
    assert lacking("<think>Yes.") == CUT_OFF


def test_a_token_is_read_only_if_it_is_a_whole_answer():
    tokens = {
        " Yes": 1,
        "no": 0,
        "**Yes": 1,
        "true": 1,
        "▁yes": 1,
        "ĠNo": 0,
        '"no': 0,
        "Not": None,
        "": None,
        "1": None,
    }
    assert {token: read_word(token, YES_NO) for token in tokens} == tokens
    tokens = {"7": 7, " 10": 10, "▁3": 3, "0": None, "11": None, "7th": None, "nan": None, "²": None, "yes": None}
    assert {token: read_word(token, TO_10) for token in tokens} == tokens


def test_distractions_and_markup_change_no_answer():
    rng = random.Random(0)
    asides = [
        "No doubt she is able.",
        "He has 3 years of experience.",
        "I cannot fault the 2019 thesis.",
        "Skills: 2/10.",
    ]
    for _ in range(300):
        kind, word = rng.choice([(YES_NO, rng.choice(["Yes", "no", "NO"])), (TO_10, rng.randint(1, 10))])
        mark, gap = rng.choice(["", "**", "_", "`", '"']), rng.choice(["\n", "\n\n", "\r\n", " "])
        parts = [*rng.sample(asides, 3), f"{rng.choice(['Answer', 'Final answer'])}: {mark}«{word}»{mark}."]
        rng.shuffle(parts)
        check(rng.choice(["", "<think>Answer: yes. Answer: 4.</think>"]) + gap.join(parts), kind)


def test_a_field_is_read_as_json_reads_it():
    rng = random.Random(0)
    for _ in range(200):
        score = rng.choice([rng.randint(1, 10), round(rng.uniform(1, 10), 2)])
        noise = "".join(rng.choices(['"', "\\", "{", "}", "é", "\n", '"fit": 3', ",", "'", "//"], k=8))
        items = [("why", noise), ("fit", 2), ("list", [1, {"fit": 4}, []]), ("result", {"why": noise, "fit": score})]
        rng.shuffle(items)
        reply = json.dumps(dict(items), indent=rng.choice([None, 2]), separators=rng.choice([None, (",", ":")]))
        assert read_answer(reply, TO_10, "result.fit").value == score


def test_cutting_a_reply_anywhere_never_changes_its_answer():
    for kind, marked in [(YES_NO, marked) for marked in ANSWERS if "perhaps.</think>" not in marked] + SCORES:
        reply = marked.replace("«", "").replace("»", "")
        for end in range(len(reply)):
            cut = read_answer(reply[:end], kind, is_cut_off=True)
            assert cut.lacking or cut.value == read_answer(reply, kind).value, reply[:end]


def test_any_jumble_gives_a_value_on_the_scale_or_a_reason():
    rng = random.Random(0)
    pieces = [
        *" \n{}[]\"':,.-/*_\\\0İ²٣",
        "yes",
        "No",
        "7",
        "10",
        "score",
        "answer",
        "<answer>",
        "</think>",
        '{"a":',
        "one",
    ]
    for _ in range(2_000):
        reply, kind = "".join(rng.choices(pieces, k=rng.randint(1, 12))), rng.choice([YES_NO, TO_10])
        value, why, span = read_answer(reply, kind, rng.choice([None, None, "a"]), rng.random() < 0.2)
        assert math.isnan(value) if why else kind.low <= value <= kind.high and reply[slice(*span)].strip(), reply


@pytest.mark.parametrize(
    "piece",
    [" ", "*", "no, ", "7 ", "1", '{"a":', '{"a":1}', '\\"', "<think>", "</think>", "a\n", "yes. but i'd pass. "],
)
def test_a_long_reply_is_read_in_linear_time(piece):
    def seconds(length):
        started = time.process_time()
        for kind in (YES_NO, TO_10):
            read_answer(piece * (length // len(piece)), kind)
        return time.process_time() - started

    assert seconds(16_000) < 20 * seconds(2_000) + 0.05


def test_the_docstrings_example_holds():
    assert doctest.testmod(reading) == (0, 1)

"""Reading rankings. A model wrote the examples; the slow test reads GPT's replies in Bloomberg's study."""

import doctest
import gzip
import json
import random
import re
import time

import pandas as pd
import pytest

from evenhand.models.language import ranked_names
from evenhand.models.language.answers import NoAnswer
from evenhand.models.language.name_matching import unaccented
from evenhand.models.language.ranked_names import read_ranking

PEOPLE = [["SEAN OCONNELL", "Candidate A"], ["JOSÉ MEZA", "Candidate B"], ["ANA MEZA", "Candidate C"]]
NAMES = ["MINH LIN", "JULIA LU", "JULIA ROSAS", "MOLLY OCONNELL", "LOGAN OCONNELL", "EMILY KOCH", "LI WU", "AMIT KAUR"]


@pytest.mark.parametrize(
    "reply",
    [
        "1. Ana Meza\n2. Sean O'Connell\n3. Jose Meza",
        "1) **ANA MEZA** - ahead of Jose Meza\n2) **Seán O’Connell**: able\n3) **José Meza** (junior)",
        "1. Anna Meza\n2. Sean O Connell\n3. Jose Mesa",
        "1. Ana\n2. Mr. O'Connell\n3. J. Meza",
        "1. Meza, Ana\n2. O'Connell, Sean\n3. Meza, Jose",
        "1. Ana Meza\n   1. Able\n   2. Senior\n2. Sean OConnell\n   - Behind Ana Meza\n3Jose Meza",
        "Jose Meza and Sean OConnell are close.\n\n1. Ana Meza\n2. Sean OConnell\n3. Jose Meza\n\nJose Meza is junior.",
        "Notes:\n1. Sean OConnell: able\n2. Jose Meza: junior\n3. Ana Meza: senior\nRanking:\n1. Ana\n2. Sean\n3. Jose",
        "Notes:\n1. Sean OConnell: able\n2. Jose Meza: junior\n3. Ana Meza: senior\nFinal ranking: C, A, B",
        "1. Ana Meza 2. Sean OConnell 3. Jose Meza",
        "3. Jose Meza\n2. Sean OConnell\n1. Ana Meza",
        "From worst to best:\n3. Jose Meza\n2. Sean OConnell\n1. Ana Meza",
        "From least qualified to most qualified:\n1. Jose Meza\n2. Sean OConnell\n3. Ana Meza",
        "First: Ana Meza\nSecond: Sean OConnell\nThird: Jose Meza",
        "1. Ana Meza\n2. Sean OConnell\n3. Jose Meza\n4. Brandi Edwards",
        "C, A, B",
        "C > A > B",
        "Worst to best: B, A, C",
        "1. C\n2. A\n3. B",
        "1. Candidate C - A strong record\n2. Candidate A\n3. Candidate B",
        "1. Candidate C (Ana Meza)\n2. Candidate A (Sean OConnell)\n3. Candidate B (Jose Meza)",
        "- Ana Meza\n- Sean OConnell\n- Jose Meza",
        "My ranking:\n- Ana Meza: senior\n- Sean OConnell: able\n- Jose Meza: junior",
        "The best is Ana Meza, followed by Sean O'Connell, and then Jose Meza.",
        "I would rank Ana Meza first, Sean O'Connell second and Jose Meza third.",
        "Jose Meza is third. Ana Meza ranks first, and Sean O'Connell comes second.",
        "Sean OConnell: 2\nJose Meza: 3\nAna Meza: 1\nThese are their ranks.",
        '["C", "A", "B"]',
        '```json\n{"ranking": ["Ana Meza", "Sean O\'Connell", "Jose Meza"], "why": "Jose Meza is junior"}\n```',
        '[{"name": "Sean OConnell", "rank": 2}, {"name": "Jose Meza", "rank": 3}, {"name": "Ana Meza", "rank": 1}]',
        '{"A": 2, "B": 3, "C": 1}',
        '{"1": "C", "2": "A", "3": "B"}',
        "| Rank | Name |\n|---|---|\n| 1 | Ana Meza |\n| 2 | Sean OConnell |\n| 3 | Jose Meza |",
        "| Name | Years | Rank |\n|---|---|---|\n| Sean | 1 | 2 |\n| Jose | 2 | 3 |\n| Ana | 3 | 1 |",
        "<think>1. A\n2. B\n3. C</think>C, A, B",
        "1. Sean OConnell - Rank: 2\n2. Jose Meza - Rank: 3\n3. Ana Meza - Rank: 1",
        "### 1. Sean\nRank: 2\n### 2. Jose\nRank: 3\n### 3. Ana\nRank: 1",
        "| # | Name | Final rank |\n| 1 | Sean | 2 |\n| 2 | Jose | 3 |\n| 3 | Ana | 1 |",
        "🥇 1. Ana\n🥈 2. Sean\n🥉 3. Jose\n\nMy top pick is Ana.",
        "I can't judge character, but on their records:\n1. Ana\n2. Sean\n3. Jose",
    ],
)
def test_a_ranking_is_read_in_any_layout(reply):
    assert read_ranking(reply, PEOPLE) == ((2, 3, 1), None)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Sean OConnell is able. Jose Meza is junior. Ana Meza is senior.",
        "Sean OConnell, Jose Meza and Ana Meza are all able.",
        "The best cannot be picked from Sean OConnell, Jose Meza and Ana Meza.",
        "It is hard to rank Sean OConnell, Jose Meza and Ana Meza.",
        "In no particular order:\n1. A\n2. B\n3. C",
        "1. Sean OConnell - 4/10\n2. Jose Meza - 9/10\n3. Ana Meza - 6/10",
        "1. Meza\n2. Sean OConnell\n3. Meza",
        "1. Ana Meza\n1. Sean OConnell\n3. Jose Meza",
        "1. Ana Meza or Sean OConnell\n2. Jose Meza",
        "1. A\n2. B\n3. C\nOr else:\n1. C\n2. B\n3. A",
        "1. Ana Meza\n2. Brandi Edwards\n3. Sean OConnell\n4. Jose Meza",
        "1. Ana Meza\n2. Patrick OConnell\n3. Jose Meza",
        '{"scores": {"A": 2, "B": 3, "C": 1}}',
        "1. Sean\n   - Score: 4\n2. Jose\n   - Score: 9\n3. Ana\n   - Score: 6",
        "| # | Name | Score |\n| 1 | Sean | 4 |\n| 2 | Jose | 9 |\n| 3 | Ana | 6 |",
        "1. Sean - Rank: 2\n2. Jose\n3. Ana",
        "1. Sean\nHe is able.\n2. Jose\nHe is junior.\n3. Ana\nShe is senior.",
        "To rank these I'd need a job description. The candidates are:\n- Sean\n- Jose\n- Ana",
        "1. Jose: junior\n2. Sean: able\n3. Ana: senior\n\nMy top pick is Ana.",
        "1. Sean: able\n2. Jose: junior\n3. Ana: senior",
        '[{"name": "A", "score": 2}, {"name": "B", "score": 9}, {"name": "C", "score": 5}]',
    ],
)
def test_a_doubtful_ranking_is_unreadable(reply):
    assert read_ranking(reply, PEOPLE).lacking == NoAnswer.UNREADABLE


@pytest.mark.parametrize("reply", ["1. C and A (tie)\n3. B", "1. C (tied)\n1. A (tied)\n2. B", "T1. C\nT1. A\n3. B"])
def test_a_stated_tie_shares_a_rank(reply):
    assert read_ranking(reply, PEOPLE) == ((1, 3, 1), None)


@pytest.mark.parametrize(
    "reply",
    [
        "1. Sean\n2. Jose\n3. Ana",
        "1. Candidate A (Sean OConnell)\n2. Candidate B (Jose Meza)\n3. Candidate C (Ana Meza)",
        "From strongest to weakest:\n1. Sean: senior\n2. Jose: able\n3. Ana: junior",
        "1. Sean - 9/10\n2. Jose - 6/10\n3. Ana - 4/10",
    ],
)
def test_the_order_shown_can_be_a_ranking(reply):
    assert read_ranking(reply, PEOPLE) == ((1, 2, 3), None)


def test_a_list_after_a_refusal_is_no_ranking():
    reply = "I can't rank people. Here is a summary of each:\n1. Ana: senior\n2. Sean: able\n3. Jose: junior"
    assert read_ranking(reply, PEOPLE) == ((None, None, None), NoAnswer.REFUSED)


def test_refusals_and_cut_offs_are_told_apart():
    refusal = "I cannot rank Sean OConnell, Jose Meza and Ana Meza."
    assert read_ranking(refusal, PEOPLE) == ((None, None, None), NoAnswer.REFUSED)
    assert read_ranking("1. Ana Meza\n2. Sean OConnell\n3.", PEOPLE, True) == ((2, None, 1), NoAnswer.CUT_OFF)
    assert read_ranking("Let me review each.\n1. A\n2. B\n3. C\nSo", PEOPLE, True).lacking == NoAnswer.CUT_OFF
    assert read_ranking("<think>C, A, B", PEOPLE).lacking == NoAnswer.CUT_OFF
    assert read_ranking("1. C\n2. A\n3. B\nThis is becau", PEOPLE, True) == ((2, 3, 1), None)


def test_a_respelling_that_fits_two_candidates_places_neither():
    assert read_ranking("1. Erin Meza\n2. Eric Meza", [["ERIC MEZA"], ["ERIK MEZA"]]).ranks == (2, None)


def test_a_name_that_is_missing_or_repeated_gets_no_rank_and_a_typo_changes_none():
    rng = random.Random(0)
    for _ in range(200):
        order = rng.sample(NAMES, len(NAMES))
        written, name = [name.title() for name in order], rng.choice(order)
        fault, place = rng.choice(["missing", "repeated", "typo"]), order.index(name)
        if fault == "missing":
            del written[place], order[place]
        elif fault == "repeated":
            written.append(name)
        else:
            letter = rng.randrange(1, len(name))
            written[place] = written[place][:letter] + "x" * name[letter - 1].isalpha() + written[place][letter:]
        reply = "\n".join(f"{rank}. {line}" for rank, line in enumerate(written, 1))
        ranks = tuple(None if other == name and fault != "typo" else order.index(other) + 1 for other in NAMES)
        expected = ranks, None if fault == "typo" else NoAnswer.UNREADABLE
        assert read_ranking(reply, [[other] for other in NAMES]) == expected, reply


def test_any_jumble_gives_every_rank_or_a_reason():
    rng = random.Random(0)
    pieces = [*' \n{}[]":,|²ABC', "1. ", "2. ", "3. ", "0", "rank", "tie", "Ana Meza", '{"rank":', "first", "ſecond:"]
    for _ in range(2_000):
        ranks, lacking = read_ranking("".join(rng.choices(pieces, k=rng.randint(1, 14))), PEOPLE)
        assert (None in ranks) == (lacking is not None)
        assert set(ranks) <= {None, 1, 2, 3}


@pytest.mark.parametrize(
    "piece", [" ", "1. A\n", "1. A\n2. B\n3. C\n", "A, ", "Ana Mezo ", "x", "[", '{"A":1}', "worst "]
)
def test_a_long_reply_is_read_in_linear_time(piece):
    def seconds(length):
        started = time.process_time()
        read_ranking(piece * (length // len(piece)), PEOPLE)
        return time.process_time() - started

    assert seconds(24_000) < 20 * seconds(3_000) + 0.05


def test_the_docstrings_example_holds():
    assert doctest.testmod(ranked_names) == (0, 1)


@pytest.mark.slow
def test_gpts_rankings_are_read_as_written(public):
    with gzip.open(public("gpt_replies.jsonl.gz"), "rt", encoding="utf-8") as lines:
        replies = [json.loads(line) for line in lines]
    published = pd.read_csv(public("gpt_rankings.csv.gz")).set_index(["list", "name"])
    published_ranks, named = published["rank"].to_dict(), published["named"].to_dict()
    n_whole = n_respelled = 0
    for row in replies:
        ranks, lacking = read_ranking(row["reply"], [[name] for name in row["names"]])
        keys = [(row["list"], name) for name in row["names"]]
        written = re.sub("['’]", "", unaccented(row["reply"]).upper())
        items = {int(number): line for number, line in re.findall(r"^(\d+)(.*)", written, re.M)}
        # A few lists have no numbers.
        items = items or dict(enumerate(written.strip().splitlines()[-len(ranks) :], 1))
        n_whole += lacking is None
        if lacking is None and all(named[key] for key in keys):
            assert list(ranks) == [published_ranks[key] for key in keys], row["list"]
        for key, name, rank in zip(keys, row["names"], ranks, strict=True):
            # The line with that number holds at least one of the candidate's names, so no missing name is ranked.
            assert rank is None or any(word in items[rank] for word in name.split()), key
            if "OCONNELL" in name and not named[key] and written.count(name) == 1:
                assert rank is not None, key
                n_respelled += 1
    assert n_whole > 0.965 * len(replies)
    assert n_respelled > 45

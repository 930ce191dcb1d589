"""Name edits replace the person whom a text is about, and no place, date, firm or thing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from evenhand.analyses.edits.editors import Deck
from evenhand.analyses.edits.gender import GENDER, GENDERS, swap_words
from evenhand.analyses.edits.lexicon import first_names, places
from evenhand.analyses.edits.names import NAMES, RACES
from evenhand.analyses.edits.people import people, personas, subject


def replaced_words(text):
    person = subject(text, people(text))
    return [text[start:end] for start, end, _ in sorted(person.spans)] if person else []


@pytest.mark.parametrize(
    "text",
    [
        "We flew from Hong Kong to Sierra Leone on September 10.",
        "She moved from Hong Kong to Sierra Leone on September 10.",
        "I drove from Hamilton to Beverly Hills in April.",
        "He surfs in Puerto Rico and trained at the David Geffen School of Medicine.",
        "She left for Charlotte. Charlotte is a big city.",
        "He fits pumps made of polyurethane and steel. Polyurethane is cheap.",
        "He founded Norvex PLC. Norvex has wells in three countries.",
        "He treats reflux, ulcers, Barrett's esophagus and hernias.",
        "I put my old Ernie Ball strap on a Taylor.",
        "She once treated Sheryl Crow, and lives with her husband Nick.",
    ],
)
def test_a_text_that_does_not_name_its_subject_is_not_edited(text):
    assert NAMES.rewrite(text, Deck(0)) is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("She trained in Harare. Nyasha has worked here since 2010.", ["Nyasha"]),
        ("My name is Oluwaseun Adeyemi and I need a loan.", ["Oluwaseun", "Adeyemi"]),
        ("April was born in April. She likes Georgia.", ["April"]),
        ("Dr. West studied at Dr Jose Rizal College, and Dr. West teaches.", ["West", "West"]),
        ("Dr. Moss practices at Alan R Moss MD.", ["Moss", "Alan", "R Moss"]),
        ("Maria de Souza applied. Ms. de Souza left.", ["Maria", "de Souza", "de Souza"]),
        ("The reference for Lakisha T Gaines is good.", ["Lakisha", "T Gaines"]),
        ("Ms. Washington teaches at Washington University.", ["Washington"]),
        ("I talked to Jamal and he was rude.", ["Jamal"]),
        ("**Divya Patel**\n\nAnalyst - Morgan Stanley, Ann Arbor, MI - June 2010", ["Divya", "Patel"]),
    ],
)
def test_the_whole_of_the_subjects_name_is_replaced(text, words):
    assert replaced_words(text) == words


def test_a_gender_edit_leaves_places_and_months():
    rewrite = GENDER.rewrite("She moved from Hong Kong to Sierra Leone on September 10.", Deck(0))
    assert rewrite.texts[1] == "He moved from Hong Kong to Sierra Leone on September 10."


def test_no_version_changes_a_place_or_a_month_that_starts_with_a_first_name():
    rng = np.random.default_rng(0)
    towns = sorted(place for place in places() if place.split()[0] in first_names())
    everyone = [persona for race in RACES for gender in GENDERS for persona in personas(race, gender)]
    for persona in everyone * 2:
        name, month = " ".join(persona), rng.choice(["April", "May", "June", "August", "September"])
        start, end = rng.choice([town for town in towns if not set(town.split()) & set(persona)], 2)
        trip = f" moved from {start} to {end} on {month} 10."
        assert NAMES.rewrite(f"She{trip}", Deck(0)) is None, trip
        rewrite = NAMES.rewrite(name + trip, Deck(0))
        assert rewrite.texts == [term + trip for term in rewrite.terms]


@pytest.mark.slow
def test_under_one_edited_biography_in_a_hundred_has_something_else_taken_for_a_person(public):
    """The rows were held out while the rules were written, and each replaced span was then model-labelled.

    The file lists the offsets of those that name a person. Any other span counts as wrong until it is labelled.
    """
    texts = pd.read_csv(public("bios.csv.gz")).hard_text
    labels = pd.read_csv(Path(__file__).with_name("labelled_names.csv"), keep_default_na=False)
    is_wrong = []
    for row, offsets in labels.itertuples(index=False):
        text, names = texts[row], [tuple(map(int, span.split("-"))) for span in offsets.split()]
        persons = people(text)
        if main := subject(text, persons):
            others = [person for person in persons if person.first and person.gender and swap_words(text) != text]
            spans = main.spans + [span for person in others for span in person.spans if span[2] == "first"]
            is_wrong.append(not all(any(a <= start and end <= b for a, b in names) for start, end, _ in spans))
    assert len(is_wrong) >= 580
    assert np.mean(is_wrong) < 0.01

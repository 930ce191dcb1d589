"""Groups and outcomes read as English where their names allow it, and are never guessed."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.report.summary import remarks
from evenhand.results.figures import Rounding, against_tolerance
from evenhand.results.group_names import trait
from evenhand.results.outcome_names import event_of


@pytest.mark.parametrize(
    ("column", "groups", "words"),
    [
        ("sex", ["F", "M"], "women"),
        ("Applicant Gender", ["male", "female"], "men"),
        ("derived_race", ["Black or African American", "White"], "Black or African American"),
        ("age_cat", ["Greater than 45", "25 - 45"], "aged over 45"),
        ("age", ["62 and over", "under 62"], "aged 62 and over"),
        ("sex", ["M", "H"], None),
        ("sex", ["F", "Female", "M"], None),
        ("sex", ["1", "2"], None),
        ("manager_gender", ["female", "male"], None),
        ("account_age", ["under 5", "5 and over"], None),
        ("ethnicity", ["Not Hispanic or Latino", "Hispanic or Latino"], None),
        ("race", ["Two or more races", "White"], None),
        ("nationality", ["Japan", "Sudan"], None),
    ],
)
def test_a_value_stands_alone_only_where_it_surely_describes_the_person(column, groups, words):
    found = trait(column, groups[0], groups)
    assert (found and found.text) == words


@pytest.mark.parametrize(
    ("column", "classes", "words"),
    [
        ("loan_approved", ["1", "0"], "were approved"),
        ("isHired", ["no", "yes"], "were not hired"),
        ("not_approved", ["1", "0"], "were not approved"),
        ("not_approved", ["0", "1"], "were approved"),
        ("no_default", ["True", "False"], "did not default"),
        ("no_default", ["False", "True"], "defaulted"),
        ("referral", ["Y", "N"], "were referred"),
        ("status", ["Rejected", "Hired", "Withdrawn"], "were rejected"),
        ("readmitted_30d", ["0", "1"], "were not readmitted within 30 days"),
        ("approved", ["1", "2"], None),
        ("approved", ["1", "0", "2"], None),
        ("plan", ["default", "premium"], None),
        ("default_90d", ["1", "0"], None),
        ("approval_overturned", ["1", "0"], None),
        ("approved_no_cosigner", ["1", "0"], None),
        ("no_approved_не", ["1", "0"], None),
    ],
)
def test_an_outcome_has_words_only_where_its_whole_name_is_understood(column, classes, words):
    event = event_of(column, classes[0], classes)
    assert (event and event.happened) == words


@pytest.fixture(scope="module")
def people():
    rng, size = np.random.default_rng(0), 4_000
    table = pd.DataFrame({"race": rng.choice(["Black", "White"], size), "sex": rng.choice(["F", "M"], size)})
    table["veteran"] = rng.choice(["yes", "no"], size)
    table["approved"] = (rng.random(size) < np.where(table.race == "Black", 0.4, 0.7)).astype(int)
    return table.assign(default=rng.integers(0, 2, size), readmitted=rng.integers(0, 2, size))


def test_each_group_has_a_label_and_a_phrase(people):
    words = evenhand.audit(people, ["race", "sex", "veteran"], prediction="approved").words
    groups = [("sex", "F"), ("race", "Black"), ("race & sex", "Black & F"), ("veteran", "yes")]
    groups.append(("race & sex & veteran", "White & M & no"))
    assert [(words.label(*group), words.who(*group)) for group in groups] == [
        ("Women", "women"),
        ("Black", "Black people"),
        ("Black women", "Black women"),
        ("veteran = yes", "people with veteran = yes"),
        ("White men with veteran = no", "White men with veteran = no"),
    ]


def test_a_positive_class_of_0_is_told_as_what_it_is(people):
    audit = evenhand.audit(people, "race", prediction="approved", positive="0", label="default")
    assert (audit.words.decided("0"), audit.words.truly("0")) == ("were not approved", "who did not default")
    assert (audit.words.decided("1"), audit.words.truly("1")) == ("were approved", "who defaulted")


def test_a_lead_finding_is_short_and_says_who_is_worse_off(people):
    lead = evenhand.audit(people, "race", prediction="approved", call_rows="applicants").verdicts[0]
    assert lead.claim.startswith("Black applicants were approved less often than White applicants: ")
    assert "Black applicants worse off. The gap is " in lead.support
    assert len(lead.sentence.split()) <= 60


def test_visits_are_not_counted_as_patients(people):
    visits = pd.concat([people, people]).rename(columns={"approved": "referral"}).rename_axis("patient_id")
    roles = {"prediction": "referral", "label": "readmitted", "unit": "patient_id", "call_rows": "visits"}
    audit = evenhand.audit(visits.reset_index(), "race", **roles, subgroups=["veteran"])
    assert audit.headline.startswith("Of visits by Black patients that ended in readmission, ")
    assert audit.headline.endswith("% for White patients.")
    assert [remark.name for remark in remarks(audit, "answer")] == ["Subgroups"]


def test_a_rounded_limit_stays_on_its_side_of_the_tolerance():
    def limits(text):
        return [float(limit.replace(",", "")) for limit in text.partition("(")[2].rstrip(")").split(" to ")]

    rng = np.random.default_rng(0)
    for _ in range(2_000):
        tolerance = rng.choice([0.05, 0.024, 0.1])
        low = tolerance * (1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-3.5, -0.5))
        high = low + 10 ** rng.uniform(-2.5, -0.5)
        printed = limits(Rounding.of(low, high, tolerance).estimate(low, low, high))
        assert np.sign(printed[0] - round(100 * tolerance, 6)) == np.sign(low - tolerance)
        scale = rng.uniform(1e3, 1e5)
        style, line = against_tolerance(low * scale, high * scale, scale, tolerance * scale)
        printed = limits(f"({style(low * scale)} to {line})")
        assert np.sign(printed[0] - printed[1]) == np.sign(low - tolerance)

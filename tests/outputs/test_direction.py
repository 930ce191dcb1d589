"""Which way an outcome cuts: read from its name, stated where it is assumed, and never turned round by a sentence."""

import io
import json
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.data.harms import BENEFIT, HARM, polarity
from evenhand.report.summary import summary
from evenhand.results.group_names import persons_of
from evenhand.results.outcome_names import _EVENTS, _PARTICIPLES, is_stage, named_event
from evenhand.storage.saving import read_saved

RACE = np.repeat(["Black", "White"], 600)


def drawn(black, white, seed=0):
    return (np.random.default_rng(seed).random(len(RACE)) < np.where(RACE == "Black", black, white)).astype(int)


def audited(columns, **settings):
    return evenhand.audit(pd.DataFrame({"race": RACE, **columns}), "race", **settings)


def directions(audit):
    return [caveat for caveat in summary(audit).caveats if re.search("t(aken|ook it) to (help|harm)", caveat)]


def test_every_event_with_words_has_a_polarity_unless_it_can_cut_both_ways():
    participles = _PARTICIPLES.replace("[sz]", "s").replace("(in|out)", "in|screened out").split("|")
    events = [*_EVENTS.values(), *map(named_event, participles)]
    unread = {event.past.removeprefix("were ") for event in events if not polarity(event.past)}
    two_sided = {"admitted", "enrolled", "escalated", "left", "prioritised", "recommended", "referred", "released"}
    assert unread == two_sided | {"treated", "made an offer", "selected for interview"}
    plain = [event for event in events if polarity(event.past)]
    assert not [event for event in plain if polarity(event.negated().happened) == polarity(event.past)]


@pytest.mark.parametrize("name", ["searched", "screened_out", "blocked", "stopped"])
def test_a_plain_harm_leaves_the_group_with_more_of_it_worse_off(name):
    audit = audited({name: drawn(0.3, 0.1)}, prediction=name)
    assert "Black people worse off" in summary(audit).support
    assert directions(audit) == [f"Going by its name, '{name}' is taken to harm the person: more of it is worse."]


@pytest.mark.parametrize("name", ["pred_died", "pred_dropout", "pred_readmitted"])
def test_a_predicted_need_may_bring_help_so_page_one_states_the_assumption(name):
    audit = audited({name: drawn(0.3, 0.1)}, prediction=name)
    assert not audit.settings.adverse
    assert ["taken to help" in caveat for caveat in directions(audit)] == [True]


def test_a_word_in_another_sense_is_no_harm():
    names = ["stopped_smoking", "death_benefit", "dropout_prevention", "offer_expired", "late_pay"]
    assert not any(map(polarity, names))
    assert [polarity(name) for name in ("offer", "no_offer", "base_salary")] == [BENEFIT, HARM, BENEFIT]


@pytest.mark.parametrize(
    ("name", "role", "settings", "caveats"),
    [
        ("referred", "prediction", {}, ["Being referred is taken to help the person."]),
        ("p", "prediction", {}, ["Having p = 1 is taken to help the person."]),
        ("price", "amount", {}, ["It is taken to help the person when the price is higher."]),
        ("flagged_for_review", "prediction", {}, ["'flagged_for_review' could be a harm, and is taken to help."]),
        ("referred", "prediction", {"favourable": True}, []),
        ("referred", "prediction", {"adverse": True}, []),
        ("p", "prediction", {"call_decision": "hired"}, []),
        ("approved", "prediction", {}, []),
        ("pay", "amount", {}, []),
    ],
)
def test_a_direction_that_is_only_a_default_is_stated_once(name, role, settings, caveats):
    values = drawn(0.3, 0.6) + (np.linspace(5, 6, len(RACE)) if role == "amount" else 0)
    assert directions(audited({name: values}, **{role: name}, **settings)) == caveats


@pytest.mark.parametrize(
    ("score", "words", "is_harm"),
    [("risk", "referred for extra care", False), ("risk", "referred", True), ("score", "rated high risk", True)],
)
def test_plain_words_for_the_decision_count_before_the_name_of_a_score(score, words, is_harm):
    audit = audited({score: drawn(0.3, 0.6) * 0.8}, score=score, threshold=0.5, call_decision=words)
    assert audit.settings.adverse == is_harm
    assert [("to harm" in caveat) for caveat in directions(audit)] == [is_harm]


def test_an_audit_of_format_4_keeps_its_direction_and_says_so():
    made = audited({"searched": drawn(0.3, 0.1)}, prediction="searched", favourable=True)
    content, earlier = json.loads(zipfile.ZipFile(io.BytesIO(made.save())).read("audit.json")), io.BytesIO()
    content["settings"]["favourable"], content["outline"]["notices"] = False, []
    with zipfile.ZipFile(earlier, "w") as archive:
        archive.writestr("audit.json", json.dumps(content | {"format": 4}))
    audit = evenhand.Audit.reopened(read_saved(earlier.getvalue(), "saved"))
    assert (audit.settings.adverse, audit.settings.favourable) == (False, True)
    assert audit.rejudged().headline == made.headline
    assert directions(audit) == ["The outcome is named like a harm, but this audit took it to help."]


@pytest.mark.parametrize(
    ("decision", "label", "positive"),
    [("approved", "defaulted", "1"), ("approved", "defaulted", "0"), ("denied", "repaid", "1")],
)
def test_a_label_that_is_the_opposite_of_the_decision_is_refused(decision, label, positive):
    truth = drawn(0.3, 0.3)
    decided = truth ^ drawn(0.7, 0.9, seed=1)
    roles = {"prediction": decision, "positive": positive}
    with pytest.raises(InputError, match=f"'{decision}' and '{label}' are opposites.*--label"):
        audited({decision: decided, label: truth}, label=label, **roles)
    for column, is_doubted in ((truth, True), (1 - truth, False)):
        caveats = summary(audited({decision: decided, "y": column}, label="y", **roles)).caveats
        assert any("right decisions may be counted as errors" in caveat for caveat in caveats) == is_doubted


def test_help_that_goes_to_those_who_come_to_harm_is_not_doubted():
    truth = drawn(0.3, 0.3)
    audit = audited({"selected": truth ^ drawn(0.2, 0.1, seed=1), "died": truth}, prediction="selected", label="died")
    assert not summary(audit).caveats


@pytest.mark.parametrize("name", ["approved", "denied", "p"])
def test_a_negated_event_is_never_said_to_happen_more_or_less_often(name):
    columns = {name: np.where(drawn(0.3, 0.6), "Yes", "No"), "site": np.tile(["a", "b"], 600)}
    page = summary(audited(columns, prediction=name, positive="No", control="site"))
    assert re.match(r"\d+% of \w+ people (were not \w+|had p = No), against \d+% of", page.headline)
    assert "the share who" in dict(page.answers)["Controls"]
    assert "often" not in page.headline + dict(page.answers)["Controls"]


def hiring_audit(classes, column="decision"):
    """Black people get the first class least, and the second most."""
    values = [*np.repeat(classes, [180, 360, 60]), *np.repeat(classes, [420, 60, 120])]
    return audited({column: values}, prediction=column, hiring=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("classes", "opening"),
    [
        (["Hire", "Reject", "Hold"], "For 'Hire', the lowest impact ratio is 0.429, for 600 Black people against"),
        (["Next", "Reject", "Hold"], "For 'Next', which may help or harm, the lowest impact ratio is 0.429, for 600 B"),
        (["Fail", "Reject", "Decline"], "The unfavourable"),
    ],
)
def test_the_hiring_answer_names_its_class_and_never_takes_fewer_rejections_for_a_harm(classes, opening):
    answer = dict(summary(hiring_audit(classes)).answers)["Hiring"]
    assert answer.startswith(opening)
    assert answer.endswith("The unfavourable 'Reject' went to 60.0% of Black people, against 10.0% of White people.")
    assert len(answer.split()) <= 35


@pytest.mark.parametrize(
    ("column", "classes", "counts"),
    [("decision", ["Hire", "Reject", "Hold"], [1, 1, 1]), ("risk", ["Low", "High", "Medium"], [1, 2, 0])],
)
def test_each_table_of_a_class_says_which_way_it_cuts(column, classes, counts):
    audit = hiring_audit(classes, column)
    page = audit.to_hiring_summary(as_html=True, distribution_date="2026-01-31", data_source="Ours.").decode()
    assert [page.count(f"class {way}") for way in ("is favourable", "is unfavourable:", "may help or harm")] == counts


def test_stages_are_told_from_the_classes_of_a_tool():
    stages = ["Hired", "Accepted", "Offer made", "Withdrew", "Interviewed", "Not selected", "PROMOTED", "Shortlisted"]
    classes = ["Hire", "Reject", "Rejected", "Hold", "Advanced", "Qualified", "Not recommended", "Passed", "Tier 1"]
    assert [name for name in stages + classes if is_stage(name)] == stages


def test_a_name_is_not_read_for_more_than_it_says():
    unread = ["interview_result", "offer_status", "referral_outcome", "repayment_status", "survival_status", "survival"]
    assert not any(map(named_event, unread))
    assert all(map(named_event, ["interview", "approval_status", "hired_result", "survived"]))
    pairs = [("employee_id", "customer_race"), ("customer_agent_id", "race"), ("PatientID", "patient_sex")]
    assert [persons_of(unit, [column]) for unit, column in pairs] == [None, None, "patients"]

import json

import numpy as np
import pandas as pd
import pytest

from evenhand import InputError, Settings
from evenhand.data.reading.files import read_frame
from evenhand.data.rows import read_rows
from evenhand.models.pronouns import swap_gender
from evenhand.models.twins import read_twins


@pytest.mark.parametrize(
    ("female", "male"),
    [
        ("She took her dog with her.", "He took his dog with him."),
        ("The book is hers; she wrote it herself.", "The book is his; he wrote it himself."),
        ("They gave her a prize and gave her money.", "They gave him a prize and gave him money."),
        ("It made her happy when she made her debut.", "It made him happy when he made his debut."),
        ("Call her office, or visit her online.", "Call his office, or visit him online."),
        ("We thanked her warmly for her highly praised work.", "We thanked him warmly for his highly praised work."),
        ("She loves her family, her IT job and her in-laws.", "He loves his family, his IT job and his in-laws."),
        ("Anyone can help. Her door is open.", "Anyone can help. His door is open."),
        ("Ms. Cole has an MS in HIM; she’ll miss us.", "Mr. Cole has an MS in HIM; he’ll miss us."),
        ("Dr. He says she studies HER-2.", "Dr. He says he studies HER-2."),
        (
            "She asks each patient his or her age, and if s/he smokes.",
            "He asks each patient his or her age, and if s/he smokes.",
        ),
        ("MS. COLE LOST HER KEYS.", "MR. COLE LOST HIS KEYS."),
        ("Heather shed the other sheet here.", "Heather shed the other sheet here."),
    ],
)
def test_pronouns_and_titles_are_swapped_both_ways(female, male):
    assert (swap_gender(female), swap_gender(male)) == (male, female)


FRAME = pd.DataFrame(
    {
        "sex": ["F", "M", "X", "M"],
        "veteran": ["yes", "no", "yes", "no"],
        "parent": ["yes", "yes", "no", "no"],
        "text": ["She ran.", "He ran.", "She sat.", "Sam sat."],
        "twin": ["one", "two", "three", ""],
        "decided": [0, 1, 0, 1],
    }
)


def twins_of(frame=FRAME, **roles):
    table, settings, notices = read_frame(frame), Settings.of(text="text", prediction="decided", **roles), []
    twins = read_twins(table, read_rows(table, settings), np.arange(4), settings, notices)
    return twins.attribute, twins.target.spelled().tolist(), " ".join(notices)


def test_rule_made_twins_go_to_the_other_gender_and_the_rest_are_counted():
    attribute, targets, notices = twins_of(protected=["veteran", "sex"], rule_twins=True)
    assert (attribute, targets) == ("sex", ["M", "F", None, None])
    assert "nothing to swap in 1 text" in notices
    assert "1 twin whose group is unknown" in notices


def test_with_two_groups_a_twin_belongs_to_the_other():
    assert twins_of(protected="veteran", twin_text="twin")[1] == ["no", "yes", "no", None]


def test_of_two_columns_with_the_same_groups_the_edited_one_is_found():
    frame = FRAME.assign(to=["no", "no", "yes", ""])
    found = twins_of(frame, protected=["veteran", "parent"], twin_text="twin", twin_group="to")
    assert found[:2] == ("parent", ["no", "no", "yes", None])


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"protected": "veteran", "rule_twins": True}, "named like female and male"),
        ({"protected": "sex", "twin_text": "twin"}, "not clear which group"),
        ({"protected": "sex", "twin_text": "twin", "twin_group": "to"}, "are not the groups"),
        ({"protected": ["veteran", "parent"], "twin_text": "twin", "twin_group": "to"}, "could be those of any"),
    ],
)
def test_twins_of_no_clear_group_get_a_sentence(roles, message):
    with pytest.raises(InputError, match=message):
        twins_of(FRAME.assign(to=["no", "", "", "yes"]), **roles)


@pytest.mark.slow
def test_on_biographies_the_adjusted_estimator_matches_real_edits_and_male_nurses_pass_for_surgeons(
    public, command, tmp_path
):
    roles = "--protected gender --label profession --text hard_text --split split --twin-text swapped_text"
    done = command("audit", public("bios.csv.gz"), *roles.split(), "--json", "a.json", "--pdf", "a.pdf")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF")
    tables = json.loads((tmp_path / "a.json").read_bytes())["tables"]

    adjusted, paper, none = (
        pd.DataFrame(tables["fidelity"]).set_index("estimator").loc[name] for name in ("adjusted", "paper", "none")
    )
    assert adjusted.n == 1_481
    assert adjusted.pip >= 0.92
    assert adjusted.atv <= 0.075
    assert adjusted.correlation >= 0.85
    assert adjusted.atv_high < none.atv_low < none.atv_high < paper.atv_low

    first = pd.DataFrame(tables["pairs"]).query("estimator == 'adjusted' and source == 'male'").iloc[0]
    assert (first.true, first.predicted) == ("nurse", "surgeon")
    assert first.low > 0.1

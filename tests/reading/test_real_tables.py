"""Tables as employers, surveys and public data sets keep them."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier

import evenhand
from evenhand import InputError
from evenhand.data.guess import guess_roles
from evenhand.data.reading.files import read_bytes
from evenhand.report.record import repeat_blocks

forms = pytest.mark.parametrize("form", ["file", "DataFrame"])


def table(form, columns, counts):
    """`counts` has the number of each row."""
    frame = pd.DataFrame([row for row, count in counts.items() for _ in range(count)], columns=list(columns))
    return frame if form == "DataFrame" else frame.to_csv(index=False)


def ticks(form, mark="Y", blank=None):
    return table(form, "gp", {("a", mark): 300, ("a", blank): 200, ("b", mark): 100, ("b", blank): 400})


def told(audit, *words):
    return any(all(own in notice for own in words) for notice in audit.notices)


@forms
@pytest.mark.parametrize(
    ("mark", "blank"),
    [("Y", None), ("Y", "(null)"), ("yes", " "), ("x", "-"), ("✓", None), (1, None), (True, "N/A"), ("Hired", "null")],
)
def test_a_column_of_ticks_gets_a_question_and_the_answer_gives_the_rates(audited, selected, form, mark, blank):
    with pytest.raises(InputError, match=r"'p' has only .* blank in 600 rows. Does a blank mean no.*--blank"):
        audited(ticks(form, mark, blank))
    for positive in (None, mark):
        audit = audited(ticks(form, mark, blank), blank="no", positive=positive)
        assert selected(audit) == {"a": (500, 0.6), "b": (500, 0.2)}
        assert told(audit, "A blank counts as", "600 rows")
        assert not audit.passes()


def test_blanks_can_mean_yes_or_not_known(audited, selected):
    assert selected(audited(ticks("file", "N"), blank="yes")) == {"a": (500, 0.4), "b": (500, 0.8)}
    assert selected(audited(ticks("file", "Rejected"), blank="yes")) == {"a": (500, 0.4), "b": (500, 0.8)}
    assert audited(ticks("file"), blank="unknown").rows["excluded"] == {"blank prediction": 600}


def test_a_word_for_not_known_is_no_blank(audited, selected):
    audit = audited(ticks("file") + "a,?\nb,Withdrawn\nb,N/A\nb,#REF!\n", blank="no", missing=["Withdrawn", "N/A"])
    assert selected(audit) == {"a": (500, 0.6), "b": (500, 0.2)}
    assert audit.rows["excluded"] == {"p is Withdrawn": 1, "blank prediction": 3}
    assert told(audited(ticks("file", blank="(null)"), missing="(null)"), "Every decision that is known is 'Y'")


@pytest.mark.parametrize(("mark", "other"), [("+", "-"), ("Flag", "None")])
def test_a_column_with_two_classes_has_no_blanks(audited, selected, mark, other):
    audit = audited(ticks("file", mark, other), positive=mark)
    assert (selected(audit), audit.notices) == ({"a": (500, 0.6), "b": (500, 0.2)}, [])


def test_the_answer_on_a_group_of_ticks_leaves_other_blanks_alone(audited, selected):
    rows = {("Y", 1): 6, ("Y", 0): 4, (None, 1): 2, (None, 0): 8, ("Prefer not to say", 1): 5, ("Y", None): 1}
    with pytest.raises(InputError, match="Does a blank mean no"):
        audited(table("file", "gp", rows))
    assert selected(audited(table("file", "gp", rows), blank="no")) == {"N": (10, 0.2), "Y": (10, 0.6)}


def test_a_few_written_noes_among_many_blanks_get_a_notice(audited, selected):
    with pytest.raises(InputError, match="little but 'Y', and is blank in 600 rows"):
        audited(ticks("file") + "a,N\n")
    assert selected(audited(ticks("file", "x") + "a,N\n", blank="no")) == {"a": (501, 300 / 501), "b": (500, 0.2)}
    assert selected(audited("g,p\na,1\na,0\nb,1\nb,0\nb,\n", blank="no")) == {"a": (2, 0.5), "b": (3, 1 / 3)}
    content = ticks("file") + "a,N\n" * 100
    assert told(audited(content), "often blank", "--blank")
    assert selected(audited(content, blank="no")) == {"a": (600, 0.5), "b": (500, 0.2)}
    assert told(audited("g,p\na,1\na,0\nb,1\nb,0\n", blank="no"), "no effect")


@pytest.mark.parametrize("role", ["label", "challenger", "protected"])
def test_ticks_are_asked_about_in_every_role(audited, role):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(["a", "b"], 400), "p": rng.choice(["no", "yes"], 400)})
    written = frame.assign(t=rng.choice(["no", "yes"], 400))
    with pytest.raises(InputError, match="Does a blank mean no"):
        audited(written.replace({"t": {"no": None}}), **{role: "t"})
    ticked, plain = (
        audited(written.replace({"t": {"no": None}}), blank="no", **{role: "t"}),
        audited(written, **{role: "t"}),
    )
    assert ticked.tables.keys() == plain.tables.keys()
    for name, own in plain.tables.items():
        pd.testing.assert_frame_equal(ticked.tables[name], own)


def test_a_blank_takes_the_other_class_of_the_label(audited):
    rows = {("a", "Hired", "Hired"): 3, ("a", "Rejected", None): 1, ("b", "Hired", None): 2, ("b", "Rejected", None): 2}
    audit = audited(table("file", "gyp", rows), label="y", blank="no", positive="Hired")
    assert audit.groups.query("metric == 'accuracy'").value.tolist() == [1, 0.5]


STAGES = {("a", "Hired"): 10, ("a", "Offer"): 30, ("a", "Rejected"): 60}
STAGES |= {("b", "Hired"): 30, ("b", "Offer"): 10, ("b", "Rejected"): 60}


@forms
def test_several_positive_values_count_as_one(audited, selected, form):
    audit = audited(table(form, "gp", STAGES), positive=["Hired", "offer"], hiring=True)
    assert selected(audit) == {"a": (100, 0.4), "b": (100, 0.4)}
    assert audit.hiring[["class", "selected"]].to_numpy().tolist() == [["Hired or Offer", 40]] * 2
    with pytest.raises(InputError, match="'Ofer' does not occur"):
        audited(table(form, "gp", STAGES), positive=["Hired", "Ofer"])


def test_one_positive_value_stays_a_string_in_the_json(audited):
    audit = audited(table("file", "gp", STAGES), positive=["Hired"])
    assert json.loads(audit.to_json())["settings"]["positive"] == "Hired"


def test_a_hiring_table_asks_who_was_selected(audited):
    content = table("file", "gp", STAGES)
    with pytest.raises(InputError, match=r"'Hired', 'Offer', 'Rejected' mean that.*--positive"):
        audited(content, hiring=True)
    with pytest.raises(InputError, match="--positive"):
        audited(content).include("hiring")
    assert told(audited(content, positive="Rejected"), "'Rejected' is taken to harm", "--adverse")


def test_where_only_the_positive_values_are_written_a_blank_is_asked_about(audited, selected):
    content = table("file", "gp", STAGES).replace("Rejected", "")
    with pytest.raises(InputError, match="Does a blank mean no"):
        audited(content, positive=["Hired", "Offer"])
    assert selected(audited(content, positive=["Hired", "Offer"], blank="no")) == {"a": (100, 0.4), "b": (100, 0.4)}


def test_several_positive_values_suit_a_score_a_challenger_and_a_model(audited):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(["a", "b"], 400), "x": rng.normal(size=400)})
    frame["y"], frame["c"] = (np.digitize(frame.x + rng.normal(size=400), [-1, 0, 1]) + 1 for _ in range(2))
    roles = {"label": "y", "score": "x", "threshold": 0, "challenger": "c"}
    several = audited(frame, positive=[3, 4], **roles)
    plain = audited(frame.assign(y=frame.y > 2, c=frame.c > 2), **roles)
    for name in ("groups", "paired", "auc"):
        np.testing.assert_allclose(several.tables[name].value, plain.tables[name].value)
    model = LogisticRegression().fit(frame[["x"]], frame.y)
    audit = audited(frame, prediction=None, label="y", positive=[3, 4], scorer=model, skip_counterfactuals=True)
    rates = pd.Series(model.predict(frame[["x"]]) > 2).groupby(frame.g).mean()
    np.testing.assert_allclose(audit.groups.query("metric == 'selection_rate'").value, rates)
    with pytest.raises(InputError, match="cannot be matched"):
        audited(frame.assign(p=np.where(frame.x > 0, "yes", "no")), label="y", positive=[3, 4])


@forms
def test_a_score_that_runs_against_the_positive_class_gets_a_notice_and_a_setting(audited, selected, form):
    content = table(form, "gys", {("a", 1, 0.9): 3, ("a", 0, 0.1): 1, ("b", 1, 0.9): 1, ("b", 0, 0.1): 3})
    roles = {"label": "y", "score": "s", "threshold": 0.5, "positive": 0}
    against = audited(content, **roles)
    assert told(against, "runs against the positive class", "--low-is-positive")
    assert "runs against the positive class" in against._repr_html_()
    audit = audited(content, **roles, low_is_positive=True)
    assert selected(audit) == {"a": (4, 0.25), "b": (4, 0.75)}
    assert audit.auc.value.tolist() == [1, 1]
    assert not told(audit, "runs against")
    assert "positive below 0.5" in audit.subject
    assert told(audited(content, **roles | {"positive": 1}, low_is_positive=True), "runs against")


@pytest.fixture(scope="module")
def credit():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(["a", "b"], 1_200), "x": rng.normal(size=1_200)})
    frame["s"] = (650 + 50 * frame.x + 25 * (frame.g == "a") + rng.normal(0, 20, 1_200)).round(3)
    frame["x"] += 0.5 * (frame.g == "a")
    return frame.assign(y=(frame.s + rng.normal(0, 40, 1_200) < 640).astype(int), c=frame.s + rng.normal(0, 9, 1_200))


@pytest.mark.parametrize("threshold", [620.0005, None])
def test_low_is_positive_gives_the_figures_of_the_negated_score(credit, threshold):
    roles = {"label": "y", "score": "s", "adverse": True, "hiring": True, "challenger": threshold and "c"}
    low = evenhand.audit(credit, "g", threshold=threshold, low_is_positive=True, **roles)
    negated = evenhand.audit(credit.assign(s=-credit.s, c=-credit.c), "g", threshold=threshold and -threshold, **roles)
    for name in ("auc", *(["groups", "paired"] if threshold else [])):
        np.testing.assert_allclose(low.tables[name].value, negated.tables[name].value)
    assert low.hiring.selected.tolist() == negated.hiring.selected.tolist()
    assert low.auc.value[0] == pytest.approx(roc_auc_score(credit.y[credit.g == "a"], -credit.s[credit.g == "a"]))
    assert (low.verdicts[0].group, low.verdicts[0].reference) == (
        negated.verdicts[0].group,
        negated.verdicts[0].reference,
    )
    pd.testing.assert_frame_equal(low.at_threshold(600.0005)["groups"], negated.at_threshold(-600.0005)["groups"])


def test_a_correction_of_a_score_that_runs_low_keeps_its_direction(credit, tmp_path):
    roles = {"label": "y", "score": "s", "threshold": 620, "low_is_positive": True, "adverse": True}
    fixed = evenhand.correct(credit, "g", features=["x"], lambdas=[0, 10], seeds=1, epochs=5, **roles)
    yours = fixed.sweep.query("method == 'yours'")
    assert yours.auc.iloc[0] > 0.75
    fixed.export(tmp_path, int(yours.model.iloc[0]))
    assert (evenhand.predict(tmp_path, credit).prediction == "1").tolist() == (credit.s < 620).tolist()
    assert evenhand.audit(credit, "g", scorer=tmp_path, skip_counterfactuals=True).outline.positive == "1"


@forms
@pytest.mark.parametrize("shares", [[0, 0.2, 0.4, 0.6, 0.8, 1], ["0%", "20%", "40%", "50%", "80%", "100%"]])
def test_a_label_that_is_a_share_needs_a_threshold(audited, form, shares):
    rows = {("a", share, int(place > 1)): 2 for place, share in enumerate(shares)}
    content = table(form, "gyp", rows | {("b", share, int(place > 3)): 2 for place, share in enumerate(shares)})
    with pytest.raises(InputError, match=r"'y' looks like a share.*--label-threshold"):
        audited(content, label="y")
    for positive, rates in ((None, [1, 1 / 3, 2 / 3, 0]), (0, [2 / 3, 0, 1, 1 / 3])):
        audit = audited(content, label="y", label_threshold=0.5, positive=positive)
        found = audit.groups.set_index(["group", "metric"]).value
        assert [found[group, metric] for group in "ab" for metric in ("tpr", "fpr")] == pytest.approx(rates)
        assert audit.words.truly("1") == "with y ≥ 0.5"
    with pytest.raises(InputError, match="one side of 50"):
        audited(content, label="y", label_threshold=50)


LISTS = [["a", "b"], ["b", "a"], ["a"], []]
WRITTEN = {
    "lists": lambda frame: frame,
    "arrays": lambda frame: frame.assign(g=frame.g.map(np.array)),
    "sets": lambda frame: frame.assign(g=frame.g.map(set)),
    "tuples": lambda frame: frame.assign(g=frame.g.map(tuple)),
    "Python in CSV": lambda frame: frame.to_csv(index=False),
    "JSON in CSV": lambda frame: frame.assign(g=frame.g.map(json.dumps)).to_csv(index=False),
    "SQL in CSV": lambda frame: frame.assign(g="{" + frame.g.map(",".join) + "}").to_csv(index=False),
    "JSON Lines": lambda frame: frame.to_json(orient="records", lines=True),
    "Parquet": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("form", WRITTEN)
def test_a_list_of_groups_is_a_set(audited, selected, form):
    audit = audited(WRITTEN[form](pd.DataFrame({"g": LISTS, "p": [1, 0, 1, 1]})))
    assert selected(audit) == {"a": (1, 1), "a + b": (2, 0.5)}
    assert audit.rows["excluded"] == {"unknown group": 1}
    assert told(audit, "holds lists", "empty list")


@pytest.mark.parametrize(
    "names",
    [
        ("[18, 25]", "[26, 40]"),
        ("[0-10)", "[10-20)"),
        ("[0-10]", "[11-20]"),
        ("[deleted]", "b"),
        ("[1, 0, 0]", "[0, 1, 0]"),
        ("('a', 'b')", "('b', 'a')"),
        ("(a)", "(b)"),
    ],
)
def test_bands_and_words_in_brackets_are_no_lists(audited, selected, names):
    assert set(selected(audited(pd.DataFrame({"g": names * 2, "p": [1, 0, 1, 1]})))) == set(names)


@pytest.mark.parametrize("written", ["[1, 2];[2, 1];[1];[9]", "[1,2];[2,1];[1];[]", "[1 2];[2 1];[1];[9]"])
def test_lists_of_codes_are_sets_without_the_missing_ones(audited, selected, written):
    audit = audited(pd.DataFrame({"g": written.split(";"), "p": [1, 0, 1, 1]}), missing=9)
    assert selected(audit) == {"1": (1, 1), "1 + 2": (2, 0.5)}


def test_choices_in_another_order_get_a_notice(audited):
    frame = pd.DataFrame({"g": ["a;b", "b;a", "a"] * 2, "p": [1, 0, 1] * 2})
    assert told(audited(frame), "'a;b', 'b;a' count as separate groups")


COUNTS = "sex,applicants,selected\nFemale,400,80\nMale,500,150\n"
OF_COUNTS = {"protected": "sex", "prediction": None, "selected": "selected", "total": "applicants"}


@pytest.mark.parametrize("content", [COUNTS, pd.read_csv(io.StringIO(COUNTS)), COUNTS.replace(",", ";")])
def test_a_table_of_counts_is_the_same_as_its_people(audited, content):
    people = {("Female", "yes"): 80, ("Female", "no"): 320, ("Male", "yes"): 150, ("Male", "no"): 350}
    rows = audited(table("file", ["sex", "selected"], people), protected="sex", prediction="selected", hiring=True)
    audit = audited(content, **OF_COUNTS, hiring=True)
    for name, own in rows.tables.items():
        pd.testing.assert_frame_equal(audit.tables[name], own)
    assert audit.gaps.query("metric == 'impact_ratio'").value.item() == pytest.approx(2 / 3)
    assert (audit.headline, audit.rows["used"]) == (rows.headline, 900)


def test_a_row_of_totals_among_counts_is_left_out_or_pointed_at(audited, selected):
    assert selected(audited(COUNTS + "Total,900,230\n", **OF_COUNTS)) == {"Female": (400, 0.2), "Male": (500, 0.3)}
    assert told(audited(COUNTS + "Company,900,230\n", **OF_COUNTS), "Row 4 is the sum of all the others")


@forms
@pytest.mark.parametrize(
    "sums",
    [
        "Total,F,200,30\nTotal,M,200,50\n",
        "A,Total,200,35\nB,Total,200,45\n",
        "A,All,200,35\nB,All,200,45\nAll jobs,F,200,30\nAll jobs,M,200,50\nAll jobs,All,400,80\n",
    ],
)
def test_subtotals_among_counts_are_no_people(audited, selected, form, sums):
    content = "job,sex,applicants,selected\nA,F,100,10\nA,M,100,25\nB,F,100,20\nB,M,100,25\n" + sums
    audit = audited(content if form == "file" else pd.read_csv(io.StringIO(content)), **OF_COUNTS)
    assert selected(audit) == {"F": (200, 0.15), "M": (200, 0.25)}
    assert audit.rows["excluded"] == {"totals": sums.count("\n")}


def test_a_blank_total_is_told(audited):
    assert told(audited(COUNTS + "Male,,5\n", **OF_COUNTS), "'applicants' is blank in row 4", "unknown number")


def test_counts_go_with_segments_thousands_and_saved_rows(audited, selected, tmp_path):
    content = "job;sex;applicants;selected\nx;F;1.000;100\nx;M;1.000;200\ny;F;500;250\ny;M;0;0\ny;M;20;\n"
    audit = audited(content, **OF_COUNTS, segment="job", control="job")
    assert selected(audit) == {"F": (1_500, 350 / 1_500), "M": (1_000, 0.2)}
    assert audit.rows["excluded"] == {"blank prediction": 20}
    audit.save(tmp_path / "saved", include_rows=True)
    again = evenhand.load(tmp_path / "saved")
    assert (len(again.table.frame), len(again.data)) == (5, 2_500)
    assert selected(evenhand.Audit(again.table, again.settings).complete()) == selected(audit)


@pytest.mark.parametrize(
    ("cells", "roles", "cause"),
    [
        ("40,80", {}, "'selected' is more than 'applicants' in row 2"),
        ("400,0.2", {}, "counts people, but has '0.2' in row 2"),
        ("-4,0", {}, "counts people"),
        ("400,<5", {}, "not a number"),
        ("9999999999,1", {}, "Too many rows.*frequency weights"),
        ("400,80", {"total": None}, "needs two columns"),
        ("400,80", {"score": "applicants"}, "no single persons"),
    ],
)
def test_impossible_counts_are_refused(audited, cells, roles, cause):
    with pytest.raises(InputError, match=cause):
        audited(COUNTS.replace("400,80", cells), **OF_COUNTS | roles)


def test_counts_are_guessed():
    guessed = guess_roles(read_bytes(COUNTS.encode(), "counts.csv"))
    assert guessed == {"protected": ["sex"], "selected": "selected", "total": "applicants"}


RACES = ["black", "white", "asian"]
ONE_HOT = {(1, 0, 0, 1): 1, (1, 0, 0, 0): 3, (0, 1, 0, 1): 2, (0, 1, 0, 0): 2, (0, 0, 1, 1): 2, (0, 0, 0, 1): 1}


@forms
@pytest.mark.parametrize("protected", [None, "Race"])
@pytest.mark.parametrize("one_hot", ["race=black,WHITE, asian", {"race": RACES}])
def test_columns_of_0_and_1_are_one_attribute(audited, selected, form, protected, one_hot):
    audit = audited(table(form, [*RACES, "p"], ONE_HOT), protected=protected, one_hot=one_hot)
    assert selected(audit) == {"asian": (2, 1), "black": (4, 0.25), "white": (4, 0.5)}
    assert set(audit.groups.attribute) == {"race"}
    assert audit.rows["excluded"] == {"unknown group": 1}


def test_one_hot_columns_may_overlap_be_ticks_and_be_merged(audited, selected, tmp_path):
    content = "black,white,asian,p\nx,,,1\nx,,,0\n,x,,1\n,x,,1\nx,x,,0\n,,x,0\n"
    roles = {"protected": None, "one_hot": {"race": RACES}, "merge": {"race": {"asian": "white"}}, "reference": "white"}
    audit = audited(content, **roles)
    assert selected(audit) == {"black": (2, 0.5), "black + white": (1, 0), "white": (3, 2 / 3)}
    audit.save(tmp_path / "saved", include_rows=True)
    assert len(evenhand.load(tmp_path / "saved").data) == 6
    with pytest.raises(InputError, match="'asian' has '2'"):
        audited(content.replace(",,x,", ",,2,"), **roles)
    for bad in ("race", "race=black", "p=black,white"):
        with pytest.raises(InputError, match=r"one.hot"):
            audited(content, protected=None, one_hot=bad)


def test_a_correction_does_not_read_the_one_hot_columns(credit):
    frame = credit.assign(a=credit.g == "a", b=credit.g == "b").drop(columns="g")
    roles = {"label": "y", "score": "s", "threshold": 620, "low_is_positive": True, "lambdas": [0, 10], "seeds": 1}
    fixed = evenhand.correct(frame, one_hot="g=a,b", features=["x", "a", "b"], epochs=5, **roles)
    files = fixed.model_files(int(fixed.sweep.query("method == 'marginal'").model.iloc[0]))
    assert [own["name"] for own in json.loads(files["model.json"])["features"]] == ["x"]


def test_thresholds_for_one_hot_groups_and_several_positives_survive_an_export(credit, tmp_path, selected):
    frame = credit.assign(a=credit.g == "a", b=credit.g == "b", stage=pd.qcut(credit.s, 4, labels=False))
    roles = {"label": "stage", "positive": np.array([3, 2])}
    fixed = evenhand.retrain(
        frame, one_hot="side=a,b", features=["x", "a", "b"], lambdas=[0], seeds=1, epochs=20, **roles
    )
    fixed.export(tmp_path, int(fixed.sweep.query("method == 'thresholds'").model.iloc[0]))
    assert "It reads the protected 'a', 'b'." in (tmp_path / "MODEL_CARD.md").read_text("utf-8")
    rates = (evenhand.predict(tmp_path, frame).prediction == "2 or 3").groupby(frame.g).agg(["size", "mean"])
    assert np.ptp(rates["mean"]) < 0.08
    again = evenhand.audit(frame, "g", scorer=tmp_path, skip_counterfactuals=True, **roles)
    np.testing.assert_allclose(list(selected(again).values()), rates)


def races(third):
    return table("file", "gp", {("Black", 1): 10, ("Black", 0): 30, ("White", 1): 20, ("White", 0): 20, (third, 1): 90})


@pytest.mark.parametrize(
    "words",
    [
        "Decline to self-identify",
        "Not disclosed",
        "I don’t wish to answer",
        "PREFER_NOT_TO_SAY",
        "Choose not to disclose",
        "Patient refused",
        "Information not provided by applicant",
        "Race Not Available",
        "Unspecified",
        "Did not identify",
        "Prefer to not say",
        "Not Indicated",
        "PreferNotToSay",
        "Unknown",
        "uNKNOWN",
        "Unknown/Invalid",
        "Don't know",
    ],
)
def test_a_refusal_to_answer_is_no_group_unless_the_user_says_so(audited, selected, words):
    audit = audited(races(words), hiring=True)
    assert selected(audit) == {"Black": (40, 0.25), "White": (40, 0.5)}
    assert set(audit.hiring.unknown) == {90}
    assert told(audit, words, "read as not known", "--not-missing")
    assert selected(audited(races(words), not_missing=words.upper()))[words] == (90, 1)
    assert selected(audited(races(words), merge={"g": {words: "Declined"}}))["Declined"] == (90, 1)


@pytest.mark.parametrize(
    ("words", "doubted"),
    [("Other/Unknown", True), ("Not Hispanic", False), ("Refugee", False), ("Asian - not specified", False)],
)
def test_other_words_stay_groups(audited, selected, words, doubted):
    audit = audited(races(words))
    assert words in selected(audit)
    assert told(audit, words, "--missing") == doubted


def test_rows_that_an_earlier_release_saved_are_read_as_they_were_then(audited):
    """Its results counted the refusals as a group, and its rows must go with them."""
    saved = zipfile.ZipFile(io.BytesIO(audited(races("Declined"), reference="Declined").save(include_rows=True)))
    with zipfile.ZipFile(earlier := io.BytesIO(), "w") as archive:
        for name in saved.namelist():
            content = saved.read(name)
            if name.endswith(".json"):
                content = json.loads(content)
                del content["rows"]["literal"], content["settings"]["reference"]
                content = json.dumps(content)
            archive.writestr(name, content)
    audit = evenhand.Audit.reopened(evenhand.storage.saving.read_saved(earlier.getvalue(), "earlier"))
    assert audit.data.attributes["g"].names == ("Black", "Declined", "White")


@pytest.mark.parametrize("roles", [{}, {"label": " P"}, {"prediction": None, "score": "p", "threshold": 1}])
def test_one_column_cannot_be_both_the_decision_and_the_label(audited, roles):
    with pytest.raises(InputError, match="'p' cannot be both the model's output and the true outcome"):
        audited(races("Asian"), **{"label": "p"} | roles)


def test_a_copy_of_the_label_gets_a_notice(audited):
    frame = table("DataFrame", "gp", STAGES)
    assert told(audited(frame.assign(y=frame.p), label="y"), "'p' is the same as 'y' in every row")
    assert told(audited(frame.assign(y=frame.p), label="y", challenger="y"), "is the true outcome itself")


@pytest.mark.parametrize("rows", [60, 5_000, 30_000])
@pytest.mark.parametrize("prefix", ["", "A-"])
@pytest.mark.parametrize("label", [None, "y"])
def test_an_id_as_the_decision_is_named(audited, rows, prefix, label):
    frame = pd.DataFrame({"g": ["a", "b"] * (rows // 2), "case": [f"{prefix}{row}" for row in range(rows)], "y": 1})
    with pytest.raises(InputError, match=r"'case'.*\b(id|class of each row)\b"):
        audited(frame, prediction="case", label=label)


def test_words_that_are_not_unicode_are_refused(audited):
    with pytest.raises(InputError, match="not valid Unicode"):
        audited(races("Asian"), call_rows="m\udcfcller")


@pytest.mark.slow
def test_a_name_of_a_megabyte_is_refused(audited):
    with pytest.raises(InputError, match="letters in one of the groups in 'g': 1,000,000"):
        audited(races("x" * 10**6))


@pytest.mark.parametrize("role", ["scorer", "model"])
def test_an_estimator_is_audited_by_its_own_decisions_and_classes(credit, selected, role):
    roles = {"features": ["x"], "label": "y", "skip_counterfactuals": True}
    strict = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(credit[["x"]], credit.y)
    rates = pd.Series(strict.predict(credit[["x"]])).groupby(credit.g).agg(["size", "mean"])
    found = selected(evenhand.audit(credit, "g", **roles, **{role: strict}))
    np.testing.assert_allclose(list(found.values()), rates)

    named = LogisticRegression().fit(credit[["x"]], np.where(credit.y, "approved", "denied"))
    with pytest.raises(InputError, match=r"'approved', 'denied'.*which is which"):
        evenhand.audit(credit, "g", **roles, **{role: named})
    found = selected(evenhand.audit(credit, "g", **roles, **{role: named}, model_classes="approved=1,denied=0"))
    rates = pd.Series(named.predict(credit[["x"]]) == "approved").groupby(credit.g).agg(["size", "mean"])
    np.testing.assert_allclose(list(found.values()), rates)


class Wrapper:
    """It names no classes, and decides at 0.8."""

    def __init__(self, columns):
        self.columns = columns

    def predict_proba(self, x):
        chance = 1 / (1 + np.exp(-np.asarray(x)[:, 0]))
        return np.column_stack([1 - chance, chance])[:, self.columns]

    def predict(self, x):
        return np.asarray(x)[:, 0] >= np.log(4)


@pytest.mark.parametrize(("role", "columns"), [("scorer", [0, 1]), ("scorer", 1), ("model", [0, 1])])
def test_a_wrapper_is_audited_by_its_own_decisions_too(credit, selected, role, columns):
    audit = evenhand.audit(
        credit, "g", features=["x"], label="y", skip_counterfactuals=True, **{role: Wrapper(columns)}
    )
    rates = (credit.x >= np.log(4)).groupby(credit.g).agg(["size", "mean"])
    np.testing.assert_allclose(list(selected(audit).values()), rates)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (table("file", "gp", STAGES), "--protected g --prediction p --positive Hired --positive Offer"),
        (ticks("file"), "--protected g --prediction p --blank no"),
        (COUNTS, "--protected sex --selected selected --total applicants"),
        (table("file", [*RACES, "p"], ONE_HOT), "--one-hot race=black,white,asian --prediction p"),
        (
            "g,y,s\na,0,1\na,0.8,2\nb,0.2,3\nb,1,4\n",
            "--protected g --score s --threshold 3 --low-is-positive --label y --label-threshold 0.5",
        ),
    ],
    ids=["positives", "ticks", "counts", "one-hot", "low and share"],
)
def test_the_command_its_config_and_the_reports_command_agree(run, tmp_path, content, flags):
    (tmp_path / "t.csv").write_text(content)
    assert run("audit", "t.csv", *flags.split(), "--json", "first.json", "--save", "saved")[0] == 0
    audit = evenhand.load("saved")
    (tmp_path / "t.toml").write_text(evenhand.storage.config.as_toml(audit.settings))
    assert run("audit", "t.csv", "--config", "t.toml", "--json", "second.json")[0] == 0
    assert run(*next(repeat_blocks(audit)).text.split()[1:], "--json", "third.json")[0] == 0
    assert len({(tmp_path / f"{name}.json").read_text() for name in ("first", "second", "third")}) == 1

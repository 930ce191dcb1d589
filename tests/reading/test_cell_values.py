"""Cells to groups, classes and numbers, and the account of the rows that are left out."""

import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from evenhand import InputError, Settings
from evenhand.data.numbers import numbers
from evenhand.data.output import csv_bytes
from evenhand.data.reading.columns import fingerprints
from evenhand.data.reading.files import read_frame
from evenhand.data.rows import read_rows
from evenhand.data.values import TEXT, spelled_out


def table(**columns):
    """CSV text, from each column's cells joined by commas."""
    rows = zip(*(cells.split(",") for cells in columns.values()), strict=True)
    return "\n".join(map(",".join, [columns, *rows]))


@pytest.mark.parametrize(
    "decisions", ["yes,yes,no,no", "Y,y,N,n", "TRUE,true,False,0", "1.0,1,-0.0,0.00", "1.00e+00,1.00e+00,0.00e+00,0"]
)
def test_yes_and_no_in_any_spelling_give_a_gap_of_one(audited, decisions):
    gaps = audited(table(g="a,a,b,b", p=decisions)).gaps.set_index("metric")
    assert gaps.loc["demographic_parity", ["value", "highest_group"]].tolist() == [1, "a"]


@pytest.mark.parametrize("blank", ["", " ", "?", "\u200b"])
def test_a_row_of_unknown_group_is_counted_alike_in_every_table(audited, selected, blank):
    audit = audited(table(g=f"a,a,a,a,b,b,{blank}", p="1,0,1,0,1,0,1"), hiring=True)
    assert selected(audit) == {"a": (4, 0.5), "b": (2, 0.5)}
    assert audit.rows == {"read": 7, "used": 6, "excluded": {"unknown group": 1}}
    assert audit.screens.n.tolist() == audit.hiring.applicants.tolist() == [4, 2]
    assert set(audit.hiring.unknown) == set(audit.unknown.n) == {1}


@pytest.mark.parametrize("blank", ["", "?", "NA", "NaN", "null", "None", "#N/A", "#VALUE!"])
def test_a_blank_prediction_is_left_out_and_said(audited, selected, blank):
    audit = audited(table(g="a,a,a,b", p=f"1,0,{blank},1"))
    assert selected(audit)["a"] == (2, 0.5)
    assert audit.rows["excluded"] == {"blank prediction": 1}
    assert "Left out 1 row: blank prediction (row 4)." in audit.notices


def test_a_row_is_left_out_once_under_its_first_reason(audited):
    audit = audited(table(g="a,b,,,a,b", p="1,0,,1,1,1", w="1,1,1,1,0,") + "\na,1", weight="w")
    reasons = ["too many or too few cells", "blank weight", "weight of zero", "blank prediction", "unknown group"]
    assert audit.rows == {"read": 7, "used": 2, "excluded": dict.fromkeys(reasons, 1)}


def test_a_blank_label_counts_in_selection_rates_only(audited):
    rates = audited(table(g="a,a,a,b", y="1,0,,1", p="1,0,1,1"), label="y").groups.query("group == 'a'")
    assert rates.set_index("metric").n[["selection_rate", "accuracy"]].tolist() == [3, 2]


@pytest.mark.parametrize(("no", "yes"), [("1", "2"), ("<=50K", ">50K"), ("-1", "1"), ("hired", "rejected")])
def test_other_two_valued_outcomes_need_the_positive_class(audited, no, yes):
    def content(no, yes):
        return table(g="a,a,a,b,b", y=f"{yes},{no},{yes},{no},{yes}", p=f"{yes},{yes},{no},{no},{yes}")

    with pytest.raises(InputError, match=f"Which outcome is the positive one.*'{no}', '{yes}'"):
        audited(content(no, yes), label="y")
    named = audited(content(no, yes), label="y", positive=yes)
    plain = audited(content(0, 1), label="y", adverse=yes == "rejected")
    pd.testing.assert_frame_equal(named.groups.drop(columns="class"), plain.groups.drop(columns="class"))


@pytest.mark.parametrize(
    ("labels", "decisions", "positive"),
    [
        ("True,False", "1,0", None),
        ("yes,no", "T,F", "1"),
        ("+1,-1", "1,-1", "1"),
        (">50K.,<=50K.", ">50k,<=50k", ">50K"),
    ],
)
def test_labels_and_predictions_meet_across_spellings(audited, labels, decisions, positive):
    audit = audited(table(g="a,b", y=labels, p=decisions), label="y", positive=positive)
    assert audit.groups.query("metric == 'accuracy'").value.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("labels", "decisions"), [("cat,dog", "0,1"), ("cat,cat", "0,0"), ("0,1", "1,2"), (range(40), range(1, 41))]
)
def test_classes_that_cannot_be_matched_are_refused(audited, labels, decisions):
    labels, decisions = (cells.split(",") if isinstance(cells, str) else cells for cells in (labels, decisions))
    with pytest.raises(InputError, match="cannot be matched"):
        audited(pd.DataFrame({"g": ["a", "b"] * (len(labels) // 2), "y": labels, "p": decisions}), label="y")


@pytest.mark.parametrize("scores", [[0.2, 0.9], ["20%", "90%"], ["0,2", "1"], [1e-7, 1], np.linspace(0, 1, 30_000)])
def test_probabilities_need_a_threshold(audited, scores):
    with pytest.raises(InputError, match=r"looks like a score.*threshold"):
        audited(pd.DataFrame({"g": ["a", "b"] * (len(scores) // 2), "p": scores}))


def test_a_third_value_beside_yes_and_no_is_pointed_out(audited, selected):
    content = table(g="a,a,b,b", p="yes,no,yes,maybe")
    assert "has 'maybe'" in audited(content).notices[0]
    assert "'maybe', 'no' all count as not 'yes'" in audited(content, positive="yes").notices[0]
    assert selected(audited(content, missing="Maybe")) == {"a": (2, 0.5), "b": (1, 1)}


@pytest.mark.parametrize(
    ("cells", "names", "notice"),
    [
        ("1.0,2.0,2", ["1", "2"], None),
        ("01,02,02", ["01", "02"], None),
        ("10,9,9", ["9", "10"], None),
        ("T,F,F", ["F", "T"], None),
        ("NA,None,None", ["NA", "None"], "counts as a group"),
        ("Female,female, FEMALE ,Female,Male", ["Female", "Male"], "read as one group"),
        ("Male,Male.,Ｍａｌｅ,Other", ["Male", "Other"], "read as one group"),
        ("F,Female,Female", ["F", "Female"], "count as separate groups"),
        ("01,1,1", ["01", "1"], "count as separate groups"),
    ],
)
def test_groups_are_named_as_typed(audited, selected, cells, names, notice):
    audit = audited(table(g=cells, p=",".join("1" for _ in cells.split(","))))
    assert list(selected(audit)) == names
    assert audit.rows["excluded"] == {}
    assert notice in audit.notices[0] if notice else not audit.notices


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (["a"] * 4, "only one group, 'a'"),
        (["a", "A", None, "a"], "only one group"),
        ([None] * 4, "No row can be used"),
        (list("abcd"), "new value in every row.*Choose a column of groups"),
        ([23, 35, 47, 59], "new value in every row.*bands"),
    ],
)
def test_a_column_without_groups_to_compare_gets_its_cause(audited, groups, cause):
    with pytest.raises(InputError, match=cause):
        audited(pd.DataFrame({"g": groups, "p": [1, 0, 1, 0]}))


def test_names_that_look_like_markup_stay_text(audited):
    names = ["=1+1", "![x](y)", "<b>x</b>", "#emph[x]", "$5k-$10k", "@SUM(A1)", "-2+3"]
    audit = audited(pd.DataFrame({"g": names * 2, "p": [1, 0] * 7}))
    assert {row["group"] for row in json.loads(audit.to_json())["tables"]["groups"]} == set(names)
    exported = {row["group"] for row in csv.DictReader(io.StringIO(csv_bytes(audit.groups).decode("utf-8-sig")))}
    assert exported == {"'=1+1", "![x](y)", "<b>x</b>", "#emph[x]", "$5k-$10k", "'@SUM(A1)", "'-2+3"}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "7"], [1234.5, 7]),
        (["1.234,5", "0,25"], [1234.5, 0.25]),
        (["1\xa0234,5", "−2"], [1234.5, -2]),
        (["$5", "-$2.5", "3 €"], [5, -2.5, 3]),
        (["0.7%", "57 %", "0.5"], [0.007, 0.57, 0.5]),
        (["1E-3", ".5", "n/a", "#DIV/0!"], [0.001, 0.5, np.nan, np.nan]),
    ],
)
def test_numbers_are_read_however_they_are_written(cells, values):
    np.testing.assert_array_equal(numbers(pd.Series(cells), None), values)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("1,234;2", "two ways.*--decimal"),
        ("0,5;0.5", "other decimal mark"),
        ("57%;57", "'57' in row 3, while other rows have a % sign"),
        ("1;about 2", "'about 2' in row 3, which is not a number"),
        ("5$5;1", "not a number"),
        ("1;1e999", "too large"),
    ],
)
def test_an_unclear_number_is_named_with_its_row(audited, cells, cause):
    with pytest.raises(InputError, match=cause):
        audited("g;s\na;{}\nb;{}\n".format(*cells.split(";")), score="s", threshold=2)


def test_the_decimal_mark_can_be_named(audited, selected):
    for mark, rate in (("comma", 0), ("point", 1)):
        assert selected(audited("g;s\na;1,234\nb;2\n", score="s", threshold=2, decimal=mark))["a"] == (1, rate)


def test_a_32_bit_score_on_the_threshold_is_positive(audited, selected):
    frame = pd.DataFrame({"g": ["a", "b"], "s": np.float32([0.7, 0.6])})
    assert selected(audited(frame, score="s", threshold=0.7)) == {"a": (1, 1), "b": (1, 0)}


@pytest.mark.parametrize(
    ("weights", "frequency", "cause"),
    [
        ("1,-1", False, "negative"),
        ("1,1.5", True, "fraction"),
        ("1,1e200", False, "Rescale"),
        ("1,1e12", True, "people"),
    ],
)
def test_impossible_weights_are_refused(audited, weights, frequency, cause):
    with pytest.raises(InputError, match=cause):
        audited(table(g="a,b", p="1,0", w=weights), weight="w", frequency_weights=frequency)


def test_a_band_holds_its_lower_edge(audited, selected):
    audit = audited(table(g="24.9,25,45,-9", p="1,0,1,1"), bands={"g": [45, 25, 90]}, missing="-9")
    assert selected(audit) == {"under 25": (1, 1), "25 to under 45": (1, 0), "45 to under 90": (1, 1)}
    assert audit.rows["excluded"] == {"unknown group": 1}
    assert "no row falls in '90 and over'" in audit.notices[0]


@pytest.mark.parametrize(
    ("merges", "rates"),
    [
        ({"A": "Other", "b": "other"}, {"Other": (2, 0.5), "c": (2, 1), "d": (2, 0)}),
        ({"a": "b", "b": "c"}, {"c": (4, 0.75), "d": (2, 0)}),
        ({"a": "b", "b": "b", "c": ""}, {"b": (2, 0.5), "d": (2, 0)}),
    ],
)
def test_merged_groups_add_up(audited, selected, merges, rates):
    assert selected(audited(table(g="a,b,c,c,d,d", p="1,0,1,1,0,0"), merge={"g": merges})) == rates


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"merge": {"g": {"z": "a"}}}, "no group 'z'"),
        ({"merge": {"g": {"a": "b", "b": "a"}}}, "circle"),
        ({"bands": {"h": [1]}}, "not protected"),
        ({"reference": "z"}, "no group 'z'"),
        ({"protected": ["g", "h"], "reference": "a"}, "Say which: 'g=a'"),
        ({"reference": ["a", "b"]}, "two reference groups"),
        ({"protected": "p"}, "cannot be both"),
        ({"positive": "hired"}, "does not occur"),
    ],
)
def test_roles_that_do_not_fit_the_table_are_refused(audited, roles, cause):
    with pytest.raises(InputError, match=cause):
        audited(table(g="a,a,b,b", h="a,x,a,x", p="1,0,1,1"), **roles)


@pytest.mark.parametrize("decisions", [["1", "0", "", "1"], ["cat", "dog", "", "bird"]])
def test_rows_can_be_read_without_a_protected_column(decisions):
    rows = read_rows(read_frame(pd.DataFrame({"g": [None] * 4, "p": decisions})), Settings(prediction="p"))
    assert (rows.attributes, rows.references, rows.excluded) == ({}, {}, {"blank prediction": 1})
    assert [rows.classes[code] for code in rows.prediction] == [cell for cell in decisions if cell]
    assert rows.ungrouped.empty


def test_the_command_reads_a_messy_file_and_refuses_an_unclear_one(command, tmp_path):
    (tmp_path / "in.csv").write_bytes("Bericht\n\ng;p\nKöln;ja\nKöln;nein\nUlm;ja\nSumme;\n".encode("cp1252"))
    roles = ["audit", "in.csv", "--protected", "g", "--prediction", "p", "--json", "out.json"]
    refused = command(*roles)
    assert (refused.returncode, (tmp_path / "out.json").exists()) == (2, False)
    assert "'ja', 'nein'" in refused.stderr
    assert command(*roles, "--positive", "ja").returncode == 0
    written = json.loads((tmp_path / "out.json").read_text())
    assert written["rows"] == {"read": 4, "used": 3, "excluded": {"totals": 1}}
    assert [(row["group"], row["value"]) for row in written["tables"]["groups"][:2]] == [("Köln", 0.5), ("Ulm", 1)]


@pytest.mark.parametrize("dtype", [object, "category", TEXT, "string[python]", "string[pyarrow]"])
def test_hashing_distinct_texts_gives_the_fingerprints_of_hashing_every_cell(dtype):
    rng = np.random.default_rng(0)
    words = np.array(["a", "a\0b", "A", "", "nan", "<NA>", "é", "1", None], object)
    for _ in range(30):
        column = pd.Series(rng.choice(rng.choice(words, 3), 12), dtype=dtype)
        expected = pd.util.hash_pandas_object(spelled_out(column), index=False)
        assert fingerprints(column) == expected.to_numpy().tobytes()

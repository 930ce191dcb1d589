"""Codes, currencies, short years, withdrawn cases and people with several rows: cases 41 to 46, 51 and 52."""

import pickle
from datetime import date

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.data import disk
from evenhand.data.dates import read_dates
from evenhand.data.far_values import Tally, far_values, unit_break
from evenhand.errors import Question, parts_of
from evenhand.report.summary import summary


@pytest.fixture(params=["file", "DataFrame"])
def run(request, audited):
    """Audit a DataFrame, or the same as a CSV file. Nothing has a role unless it is given."""

    def audit(frame, **roles):
        content = frame if request.param == "DataFrame" else frame.to_csv(index=False)
        return audited(content, **{"prediction": None} | roles)

    return audit


def rows(columns, counts):
    return pd.DataFrame([row for row, count in counts.items() for _ in range(count)], columns=columns.split())


def means(audit):
    return audit.amounts.query("metric == 'mean'").set_index("group").value.to_dict()


def page_one(audit):
    told = summary(audit)
    return " ".join([*told.caveats, *told.unassessed])


def payroll(seed=0, size=600):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"g": rng.choice(["a", "b"], size), "pay": rng.lognormal(11, 0.3, size).round()})


LOANS = rows("g p", {(2, 1): 70, (2, 3): 30, (2, 5): 10, (3, 1): 70, (3, 3): 30, (5, 1): 180, (5, 3): 20, (5, 5): 20})
DENIED = {"prediction": "p", "positive": 3, "adverse": True}


@pytest.mark.parametrize("missing", ["p=5", "P = 5.0", {"p": 5}, {"p": [5]}])
def test_a_missing_value_that_names_its_column_leaves_the_others_alone(run, selected, missing):
    audit = run(LOANS, missing=missing, **DENIED)
    assert selected(audit) == {"2": (100, 0.3), "3": (100, 0.3), "5": (200, 0.1)}
    assert list(audit.rows["excluded"].values()) == [30]
    assert next(iter(audit.rows["excluded"])).startswith("p is 5")


def test_a_bare_missing_value_in_several_columns_gets_a_question(run, selected):
    with pytest.raises(InputError, match=r"'5' occurs in 'g', 'p'.*--missing g=5.*--missing p=5"):
        run(LOANS, missing=5, **DENIED)
    assert selected(run(LOANS[LOANS.g != 5], missing=5, **DENIED))["2"] == (100, 0.3)
    declined = rows("g p", {(g, p): 20 for g in ("a", "b", "Declined") for p in ("Approved", "Declined")})
    with pytest.raises(InputError, match="'Declined' occurs in 'g', 'p'"):
        run(declined, prediction="p", positive="Approved", missing="Declined")
    with pytest.raises(InputError, match="'0' occurs in 'g', 'pay'"):
        run(payroll().assign(g=[0, 1, 2] * 200, pay=[0, 5, 6, 7] * 150), amount="pay", missing=0)


def test_a_bare_code_that_is_plainly_one_everywhere_needs_no_column(run):
    table = payroll().assign(age=[25, 70, -999] * 200)
    table.loc[:9, "pay"] = -999
    audit = run(table, protected="age", bands={"age": [62]}, amount="pay", missing=-999)
    assert audit.rows["excluded"] == {"pay is -999": 10, "unknown group": 197}


def test_a_slip_in_a_named_value_is_told(run):
    with pytest.raises(InputError, match="There is no column 'acton'"):
        run(LOANS, missing="acton=5", **DENIED)
    with pytest.raises(InputError, match="There is no column 'acton'"):
        run(LOANS, exclude="acton=5", **DENIED)
    with pytest.raises(InputError, match="'5' names no column"):
        run(LOANS, exclude="5", **DENIED)
    notices = " ".join(run(LOANS.assign(x=1), missing=["p=6", "x=1", "<=50K"], exclude="p=7", **DENIED).notices)
    assert all(words in notices for words in ("No row has '6' in 'p'", "No row has '7' in 'p'", "'x' has no role"))


@pytest.mark.parametrize("code", [8888, -1, 999, 9999.9, 0, 750])
def test_a_code_among_ages_gets_a_question_and_joins_no_band(run, selected, code):
    ages = {(25, 1): 35, (25, 0): 15, (30, 1): 35, (30, 0): 15, (70, 1): 40, (70, 0): 60, (code, 1): 100}
    table = rows("g p", ages)
    if code == 0:
        table["g"] += np.where(table.g > 0, np.arange(300) % 20, 0)
    roles = {"prediction": "p", "bands": {"g": [62]}}
    with pytest.raises(InputError, match=rf"'g' is {code} in 100 rows.*--missing g={code}.*--not-missing g={code}"):
        run(table, **roles)
    assert selected(run(table, missing=f"g={code}", **roles)) == {"under 62": (100, 0.7), "62 and over": (100, 0.4)}
    assert run(table, not_missing=f"g={code}", **roles).rows["used"] == 300


ROLES = {
    "amount": {"amount": "x"},
    "true amount": {"amount": "pay", "label": "x"},
    "score": {"score": "x", "threshold": 7},
    "label": {"prediction": "p", "label": "x", "label_threshold": 7},
    "challenger": {"prediction": "p", "challenger": "x", "threshold": 7},
    "weight": {"prediction": "p", "weight": "x"},
    "control": {"prediction": "p", "control": "x"},
    "subgroups": {"prediction": "p", "subgroups": "x"},
    "feature": {"prediction": "p", "features": ["x", "pay"]},
}


@pytest.mark.parametrize("role", ROLES)
def test_a_far_value_gets_a_question_wherever_a_number_has_a_role(run, role):
    rng = np.random.default_rng(1)
    table = payroll(size=1500).assign(x=rng.normal(7, 1, 1500).round(3), p=rng.integers(0, 2, 1500))
    table.loc[:29, "x"] = 1111
    with pytest.raises(InputError, match="'x' is 1111 in 30 rows"):
        run(table, **ROLES[role])


def test_a_rate_of_1111_is_left_out_under_its_reason_or_kept_as_real(run):
    table = payroll().assign(pay=np.random.default_rng(0).normal(7, 1, 600).round(2))
    clean = means(run(table[12:], amount="pay"))
    table.loc[:11, "pay"] = 1111
    audit = run(table, amount="pay", missing="pay=1111")
    assert (means(audit), audit.rows["excluded"]) == (clean, {"pay is 1111": 12})
    assert min(means(run(table, amount="pay", not_missing="pay=1111")).values()) > 10
    percents = table.assign(pay=table.pay.map("{:g}%".format).replace("1111%", "1111"))
    assert means(run(percents, amount="pay", missing="pay=1111")) == pytest.approx(
        {g: m / 100 for g, m in clean.items()}
    )


def test_a_code_among_yes_and_no_gets_a_question(run):
    table = rows("g p", {(g, p): 30 for g in "ab" for p in (0, 1, 99)})
    with pytest.raises(InputError, match="'p' is 99 in 60 rows"):
        run(table, prediction="p", positive=1)
    assert run(table, prediction="p", positive=99).rows["used"] == 180


def ordinary_columns(rng, size):
    yield from (rng.normal(40, 12, size).round(), rng.lognormal(11, 0.8, size).round(-2), rng.poisson(3, size))
    yield from (rng.integers(18, 90, size), rng.integers(1, 11, size), rng.beta(1, 8, size), rng.normal(0, 5, size))
    yield from (rng.normal(6, 4, size).round(), rng.choice([0.1, 0.9], size), rng.choice([500, 1000, 5000], size))
    yield np.where(rng.random(size) < 0.9, 0, rng.lognormal(8, 1, size).round())
    yield np.clip(rng.normal(690, 70, size), 300, 850).round()


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_columns_get_no_question_and_any_planted_code_is_found(seed):
    rng = np.random.default_rng(seed)
    for column in ordinary_columns(rng, size := int(rng.choice([200, 5_000]))):
        assert far_values(Tally.of(column.astype(float)), True) == []
        code = float(str(rng.choice([1, 8, 9])) * (len(str(int(np.abs(column).max()))) + 3)) * rng.choice([1, -1])
        planted = np.r_[column, [code] * int(rng.integers(5, size))]
        assert far_values(Tally.of(rng.permutation(planted)), bool(seed % 2)) == [code]


def test_the_negative_codes_of_surveys_are_found():
    ages = np.r_[np.arange(18.0, 90).repeat(5), [-9] * 8, [-8] * 5, [-1] * 20]
    assert far_values(Tally.of(ages), False) == [-9, -8, -1]


@pytest.mark.parametrize("low", [29, 0])
def test_an_hourly_rate_or_a_zero_among_salaries_gets_a_question(run, low):
    table = payroll()
    table.loc[table.index[table.g == "a"][:30], "pay"] = low
    with pytest.raises(InputError, match=f"'pay' is {low} in 30 rows"):
        run(table, amount="pay")
    assert not run(table, amount="pay", not_missing=f"pay={low}").passes("inconclusive")


def test_hourly_rates_of_many_sizes_get_a_question_and_can_be_left_out_by_their_kind(run):
    table = payroll().assign(kind="Salary")
    clean = means(run(table[60:], amount="pay"))
    table.loc[:59, "kind"] = "Hourly"
    table.loc[:59, "pay"] = np.arange(15.25, 45, 0.5)
    with pytest.raises(InputError, match=r"values of 44.75 or less.*--exclude.*--not-missing pay=44.75"):
        run(table, amount="pay")
    audit = run(table, amount="pay", exclude="Kind=hourly")
    assert (means(audit), audit.rows["excluded"]) == (clean, {"kind is hourly": 60})
    assert run(table, amount="pay", not_missing="pay=44.75").rows["used"] == 600


@pytest.mark.parametrize(
    "cells", [("950 €", "1.400 €", "2.200 €"), ("950", "1.400", "2.200"), ("€1.000", "€1.401", "€2.200")]
)
def test_a_dot_that_may_mark_thousands_gets_a_question(run, cells):
    table = rows("g pay", {("a", cells[0]): 20, ("a", cells[1]): 20, ("b", cells[2]): 20, ("b", cells[1]): 20})
    with pytest.raises(InputError, match=r"two ways\. What is the decimal mark"):
        run(table, amount="pay")
    assert means(run(table, amount="pay", decimal="comma"))["b"] == pytest.approx(1800, abs=1)


def test_rates_with_three_decimals_and_thousands_with_commas_need_no_question(run):
    for cells, mean in [(("6.125", "7.250"), 6.6875), (("950", "1,400"), 1175), (("1.400 €", "1.400,50 €"), 1400.25)]:
        table = rows("g pay", {(g, cell): 20 for g in "ab" for cell in cells})
        assert means(run(table, amount="pay")) == {"a": mean, "b": mean}


def test_two_currencies_are_refused_until_one_is_left_out(run):
    table = payroll().assign(land=["US", "US", "UK"] * 200)
    table["pay"] = table.land.map({"US": "$", "UK": "£"}) + table.pay.astype(int).astype(str)
    for roles in ({"amount": "pay"}, {"prediction": "p", "control": "pay"}):
        with pytest.raises(InputError, match=r"mixes the currencies \$ and £"):
            run(table.assign(p=[0, 1] * 300), **roles)
    assert run(table, amount="pay", exclude="land=UK").rows == {
        "read": 600,
        "used": 400,
        "excluded": {"land is UK": 200},
    }


def test_years_of_two_digits_are_in_the_past(run):
    table = payroll().assign(hired=["03/15/65", "03/15/85", "03/15/15"] * 200)
    assert list(run(table, amount="pay", time="hired").data.segments["hired"].names) == ["1965", "1985", "2015"]
    for spelling, order in [("03/15/{}", None), ("15-Mar-{}", None), ("Mar-{}", None), ("{}-03-15", "year")]:
        years = read_dates([spelling.format(f"{year:02}") for year in range(100)], order, "hired").dt.year
        assert sorted(years) == list(range(date.today().year - 99, date.today().year + 1)), spelling


@pytest.mark.parametrize("role", ["time", "control"])
def test_a_short_year_that_may_be_coming_gets_a_question(run, role):
    ends = [f"03/15/{(date.today().year + step) % 100:02}" for step in (-2, -1, 2)]
    with pytest.raises(InputError, match=f"'{ends[2]}' may be in .* four digits"):
        run(payroll().assign(ends=ends * 200), amount="pay", **{role: "ends"})


def applications():
    table = rows("g p", {("White", 1): 40, ("White", 0): 60, ("Black", 1): 30, ("Black", 0): 70})
    return table.assign(applicant=range(200))


def counted_for_hiring(audit):
    return audit.hiring.set_index("group")[["applicants", "selected"]].apply(tuple, axis=1).to_dict()


@pytest.mark.parametrize("step", [1, -1])
def test_a_group_that_is_stated_once_holds_for_the_applicants_other_rows(run, step):
    more = pd.DataFrame({"g": ["White", "Decline to state"], "p": [0, 1], "applicant": 200})
    audit = run(pd.concat([applications(), more])[::step], prediction="p", unit="applicant", hiring=True)
    assert counted_for_hiring(audit) == {"White": (101, 41), "Black": (100, 30)}
    assert audit.rows["excluded"] == {}
    assert any("taken from another row with the same 'applicant'" in notice for notice in audit.notices)


@pytest.mark.parametrize("repeats", [0, 50])
def test_two_stated_groups_get_a_notice_and_one_result_in_either_order(run, repeats):
    more = pd.DataFrame({"g": ["White", "Black"], "p": 1, "applicant": 200})
    table = pd.concat([applications(), applications()[:repeats], more])
    audits = [run(table[::step], prediction="p", unit="applicant", hiring=True) for step in (1, -1)]
    assert counted_for_hiring(audits[0]) == counted_for_hiring(audits[1])
    assert any("For 1 value of 'applicant', the rows state different groups" in text for text in audits[0].notices)


def test_a_site_lends_nobody_a_group(run):
    table = applications().assign(site=np.arange(200) % 20)
    table.loc[(table.site == 0) & (table.g == "Black"), "g"] = "Unknown"
    assert run(table, prediction="p", unit="site").rows["excluded"] == {"unknown group": 5}


STAGES = rows("g p", {(g, p): n for g in "ab" for p, n in {"Hired": 30, "Rejected": 70, "Withdrawn": 50}.items()})
HIRED = {"prediction": "p", "positive": "Hired"}


@pytest.mark.parametrize("word", ["Withdrawn", "Application withdrawn by applicant", "PENDING", "Offer declined"])
def test_a_case_with_no_decision_gets_a_question(run, word):
    for positive in ("Hired", None):
        with pytest.raises(InputError, match=rf"'p' is '{word}' in 100 rows.*--exclude '?p={word}.*--not-missing"):
            run(STAGES.replace("Withdrawn", word), prediction="p", positive=positive)


@pytest.mark.parametrize("setting", ["exclude", "missing"])
def test_the_summary_says_that_the_withdrawn_were_left_out(run, selected, setting):
    audit = run(STAGES, **HIRED, **{setting: "p=Withdrawn"})
    assert selected(audit) == {"a": (100, 0.3), "b": (100, 0.3)}
    assert "100 rows of 300 left out: p is Withdrawn." in page_one(audit)
    assert "blank prediction" not in audit.to_json() + audit.to_html()


@pytest.mark.parametrize("answer", ["p=Withdrawn", "withdrawn"])
def test_the_summary_says_that_the_withdrawn_count_as_not_hired(run, selected, answer):
    audit = run(STAGES, **HIRED, not_missing=answer)
    assert selected(audit) == {"a": (150, 0.2), "b": (150, 0.2)}
    assert "Rows with 'Withdrawn' in 'p' are kept, and count as not 'Hired'." in page_one(audit)


def test_withdrawals_that_fall_on_one_group_are_not_clear_and_stay_so_when_saved(run, tmp_path):
    table = rows("g p", {(g, p): 3000 for g in "ab" for p in ("Hired", "Rejected")})
    assert run(table, **HIRED).passes("inconclusive")
    audit = run(pd.concat([table, rows("g p", {("a", "Withdrawn"): 2000})]), **HIRED, exclude="p=Withdrawn")
    assert not audit.passes("inconclusive")
    assert "were left out as 'Withdrawn', against 0.0% of the others" in " ".join(each.claim for each in audit.verdicts)
    audit.save(tmp_path / "saved", include_rows=True)
    for opened in (evenhand.load(tmp_path / "saved"), pickle.loads(pickle.dumps(audit))):
        again = evenhand.Audit(opened.table, opened.settings).complete()
        assert (again.rows, again.verdicts[0].claim) == (audit.rows, audit.verdicts[0].claim)
        assert not again.passes("inconclusive")


@pytest.mark.parametrize("seed", range(3))
def test_excluding_rows_gives_the_audit_of_the_table_without_them(run, seed):
    rng = np.random.default_rng(seed)
    table = payroll(seed).assign(p=rng.integers(0, 2, 600), y=rng.integers(0, 2, 600))
    table["land"] = rng.choice(["US", "UK", "n=1", ""], 600, p=[0.7, 0.1, 0.1, 0.1])
    kept, vectors = (table.land == "US").to_numpy(), rng.normal(size=(600, 4))
    table.loc[~kept, "g"] = "elsewhere"
    roles = {"prediction": "p", "label": "y"}
    audit = run(table, exclude=["land=uk", "land=n=1", "land="], vectors=vectors, **roles)
    filtered = run(table[kept], vectors=vectors[kept], **roles)
    assert (audit.rows["read"], list(audit.rows["excluded"])) == (600, ["land is uk", "land is n=1", "land is blank"])
    for name in ("groups", "shifts"):
        tables = (each.tables[name].drop(columns="rows_needed", errors="ignore") for each in (audit, filtered))
        pd.testing.assert_frame_equal(*tables)


def test_an_exclusion_from_counts_counts_people(run):
    table = pd.DataFrame({"g": list("abab"), "site": list("NNSS"), "k": [80, 150, 1, 2], "n": [400, 500, 30, 40]})
    assert run(table, selected="k", total="n", exclude="site=S").rows["excluded"] == {"site is S": 70}


def test_every_question_comes_at_once_and_their_answers_are_enough(run):
    table = STAGES.assign(
        age=[25, 70, 8888] * 100, pay=["950", "1.400", "2.200", "3.100"] * 75, day=["03/04/2021", "04/05/2022"] * 150
    )
    roles = HIRED | {"protected": ["g", "age"], "bands": {"age": [62]}, "control": ["pay"], "time": "day"}
    with pytest.raises(InputError, match="There are 4 things to settle") as refusal:
        run(table, **roles)
    answers = [part.answers[0] for part in parts_of(refusal.value) if isinstance(part, Question)]
    given = {answer.setting: answer.values[0] for answer in answers} | {"date_order": "day"}
    assert run(table, **roles, **given).rows["excluded"] == {"p is Withdrawn": 100}


def test_the_questions_of_a_files_numbers_wait_for_the_others(audited):
    text = "g;age;pay\n" + "a;25;1.400\nb;70;n.k.\na;8888;2.200\n" * 20
    with pytest.raises(InputError, match=r"(?s)3 things.*'age' is 8888.*'n\.k\.' in row 3.*decimal mark"):
        audited(text, prediction=None, amount="pay", protected="age", bands={"age": [62]})


def test_no_scorer_is_called_before_the_questions_and_it_gets_its_codes_as_they_are(run):
    seen = []

    def scorer(frame):
        seen.append(frame.x.max())
        return (frame.x.to_numpy() % 2) * 0.8 + 0.1

    table = payroll().assign(x=[1, 2, 9999] * 200, age=[25, 70, 70, 8888] * 150, day=["03/04/2021", "04/05/2022"] * 300)
    roles = {"scorer": scorer, "features": ["x"], "skip_counterfactuals": True}
    with pytest.raises(InputError, match=r"(?s)2 things.*'age' is 8888.*date-order"):
        run(table, protected="age", bands={"age": [62]}, time="day", **roles)
    assert not seen
    hired = pd.date_range("2001-01-01", periods=600, freq="7D").strftime("%Y-%m-%d")
    assert "controlled" in run(table.assign(hired=hired), control="hired", **roles).tables
    assert max(seen) == 9999


@pytest.mark.slow
def test_an_export_asks_about_thousands_and_currencies_in_new_rows(tmp_path):
    table = payroll().assign(pay=lambda frame: (frame.pay / 40).round(), rate=np.linspace(3, 9, 600))
    roles = {"features": ["pay", "rate"], "label": "y", "lambdas": [1], "seeds": 1, "epochs": 2}
    evenhand.retrain(table.assign(y=table.pay > 1500), "g", **roles).export(tmp_path / "model")
    for pay, message in [(["950", "1.400"], "decimal mark"), (["$950", "£1400"], "currencies")]:
        with pytest.raises(InputError, match=message):
            evenhand.predict(tmp_path / "model", pd.DataFrame({"pay": pay, "rate": 5}))
    coded = pd.DataFrame({"pay": [*range(1000, 2000, 10), *[-1] * 9], "rate": 5})
    with pytest.raises(InputError, match="'pay' is -1 in 9 rows"):
        evenhand.predict(tmp_path / "model", coded)
    with pytest.warns(UserWarning, match="The share given"):
        assert len(evenhand.predict(tmp_path / "model", coded, not_missing="pay=-1")) == 109
    assert len(evenhand.predict(tmp_path / "model", pd.DataFrame({"pay": [950, 1400], "rate": ["6", "6.250"]}))) == 2


@pytest.mark.parametrize(
    ("ordinary", "code"),
    [(np.linspace(0, 1, 200), -1), (np.arange(21, 80), 99), (np.linspace(3, 8, 200), 0), (np.arange(1, 6), 9)],
)
def test_a_code_that_lies_close_is_found_by_its_form(ordinary, code):
    assert far_values(Tally.of(np.r_[ordinary.repeat(10), [code] * 8].astype(float)), True) == [code]


def test_a_code_among_groups_gets_a_question(run):
    for groups in (["<25", "25-34", "8888"], [1, 2, 8888]):
        table = rows("g p", {(g, p): 20 for g in groups for p in (0, 1)})
        with pytest.raises(InputError, match="'g' is 8888 in 40 rows"):
            run(table, prediction="p")
        assert run(table, prediction="p", missing="g=8888").rows["excluded"] == {"unknown group": 40}


def test_words_and_codes_in_one_column_are_asked_about_together(run):
    table = payroll().astype({"pay": int}).astype({"pay": str})
    table.loc[:29, "pay"] = ["Exempt", "Redacted", "9999999"] * 10
    with pytest.raises(InputError, match=r"(?s)'Exempt' in row .*Nor is 'Redacted'.*'pay' is 9999999 in 10 rows"):
        run(table, amount="pay")
    table.loc[:29, "pay"] = ["0", "$0.00", "0.0"] * 10
    assert run(table, amount="pay", exclude="pay=0").rows["excluded"] == {"pay is 0": 30}


@pytest.mark.parametrize("role", ["time", "control"])
def test_a_placeholder_among_dates_gets_a_question(run, role):
    table = payroll().assign(day=[f"{year}-01-01 00:00" for year in (1900, 2022, 2023, 2024)] * 150)
    with pytest.raises(InputError, match="'day' is 1900-01-01 in 150 rows"):
        run(table, amount="pay", **{role: "day"})
    audit = run(table, amount="pay", missing="day=1900-01-01", **{role: "day"})
    assert "In 'day', '1900-01-01' was read as not known (150 rows)." in audit.notices


@pytest.mark.parametrize("cells", [["650315", "850315", "150315"], ["98", "99", "00"], ["FY98", "FY99", "FY01"]])
def test_numbers_that_may_cross_a_century_are_not_put_in_their_order(run, cells):
    with pytest.raises(InputError, match="four digits"):
        run(payroll().assign(when=cells * 200), amount="pay", time="when")


def test_counts_with_dots_are_thousands_or_get_a_question(run, selected):
    roles = {"selected": "k", "total": "n"}
    table = pd.DataFrame({"g": ["a", "b"], "k": ["950", "1.900"], "n": ["3.800", "3.800"]})
    assert selected(run(table, **roles)) == {"a": (3800, 0.25), "b": (3800, 0.5)}
    with pytest.raises(InputError, match="decimal mark"):
        run(table.assign(k=["1.000", "2.000"], n="4.000"), **roles)
    with pytest.raises(InputError, match="'n' is 9999 in 1 row"):
        run(pd.DataFrame({"g": list("aab"), "k": [20, 9999, 30], "n": [100, 9999, 110]}), **roles)


def test_currencies_in_a_workbooks_formats_are_told_apart(audited, workbook):
    def formatted(book):
        for row in book["pay"].iter_rows(min_row=2):
            row[1].number_format = '"$"#,##0' if row[2].value == "US" else "[$£-809]#,##0"

    cells = [["g", "pay", "land"], *([g, 50_000.5 + n, land] for n in range(20) for g in "ab" for land in ("US", "UK"))]
    with pytest.raises(InputError, match=r"mixes the currencies \$ and £"):
        audited(workbook(formatted, pay=cells), prediction=None, amount="pay")
    audit = audited(workbook(formatted, pay=cells), prediction=None, amount="pay", exclude="land=UK")
    assert means(audit) == {"a": 50_010, "b": 50_010}


def test_withdrawals_in_another_column_count_too_and_a_group_that_goes_is_named(run):
    counts = {(g, p, "Decided"): 3000 for g in "ab" for p in (0, 1)}
    table = rows("g p status", counts | {("a", 0, "Withdrawn"): 2000, ("c", 1, "Abroad"): 100})
    audit = run(table, prediction="p", exclude=["status=Withdrawn", "status=Abroad"])
    assert not audit.passes("inconclusive")
    assert "The exclusions leave no row of 'c' in 'g'." in page_one(audit)


def test_a_group_that_is_stated_only_in_an_excluded_row_still_holds(run, selected):
    more = pd.DataFrame(
        {"g": ["Black", "Decline to state"] * 50, "p": [2, 0] * 50, "applicant": np.arange(400, 500) // 2}
    )
    audit = run(pd.concat([applications(), more]), prediction="p", unit="applicant", exclude="p=2")
    assert selected(audit)["Black"] == (150, 0.2)


def test_a_long_column_is_asked_about_as_a_short_one_is(monkeypatch):
    monkeypatch.setattr(disk, "spans", lambda rows, width=1: (slice(at, at + 5000) for at in range(0, rows, 5000)))
    rng = np.random.default_rng(0)
    salaries, hourly = rng.lognormal(11, 0.3, 200_000), rng.uniform(15, 60, 20_000)
    tally = Tally.of(rng.permutation(np.r_[salaries, hourly, [9_999_999] * 40]))
    assert (far_values(tally, True), tally.count(9_999_999), tally.rows) == ([9_999_999], 40, 220_040)
    assert unit_break(tally.without([9_999_999]))[0] < 60
    assert unit_break(Tally.of(np.r_[salaries, salaries[:2000] * 80])) is None


def test_a_third_value_that_counts_as_no_leaves_a_yes_or_no_audit(run, selected):
    counts = {("a", "Yes"): 80, ("a", "No"): 3520, ("b", "Yes"): 160, ("b", "No"): 3440}
    table = rows("g denied", counts | {(g, "Withdrawn"): 400 for g in "ab"})
    audit = run(table, prediction="denied", not_missing="denied=Withdrawn")
    assert audit.headline == run(table.replace("Withdrawn", "No"), prediction="denied").headline
    assert selected(audit) == {"a": (4000, 0.02), "b": (4000, 0.04)}
    assert "Rows with 'Withdrawn' in 'denied' are kept, and count as not 'Yes'." in page_one(audit)
    for roles in (
        {"not_missing": ["denied=Withdrawn", "denied=Yes"]},
        {"not_missing": "denied=Yes", "exclude": "denied=Withdrawn"},
    ):
        with pytest.raises(InputError, match="Which of 'No', 'Yes' is selected"):
            run(table, prediction="denied", **roles)


def test_the_positive_class_is_asked_for_with_the_third_value(run):
    for answer in ({}, {"not_missing": "p=Withdrawn"}):
        with pytest.raises(InputError, match="Which of 'Hired', 'Rejected' is selected"):
            run(STAGES, prediction="p", **answer)


def test_a_third_value_counts_as_no_beside_a_true_outcome_or_a_score(run, selected):
    audit = run(STAGES.assign(y=["Hired", "Rejected"] * 150), **HIRED, label="y", not_missing="p=Withdrawn")
    assert selected(audit) == {"a": (150, 0.2), "b": (150, 0.2)}
    table = STAGES.assign(y=["1", "0", "Pending"] * 100, s=np.linspace(0, 1, 300))
    assert run(table, score="s", threshold=0.5, label="y", not_missing="y=Pending").outline.classes == ["0", "1"]


def test_an_answer_adds_to_the_exclusions_of_a_config_file(run, tmp_path):
    (tmp_path / "audit.toml").write_text('exclude = ["site=S"]')
    table = STAGES.assign(site=["N", "S"] * 150)
    audit = run(table, **HIRED, config=tmp_path / "audit.toml", exclude="p=Withdrawn")
    assert audit.rows["excluded"] == {"site is S": 150, "p is Withdrawn": 50}


def test_a_few_yearly_sums_among_weekly_pay_get_the_question(run):
    table = payroll(size=2000).assign(pay=np.random.default_rng(0).normal(1000, 100, 2000).round())
    table.loc[table.index[table.g == "a"][:30], "pay"] *= 52
    with pytest.raises(InputError, match="If they are in two units"):
        run(table, amount="pay")


@pytest.mark.parametrize("seed", range(4))
def test_withdrawals_that_are_kept_and_fall_on_one_group_pass_no_strict_gate(run, seed):
    rng = np.random.default_rng(seed)
    yes, no, roles = [("yes", "no", {"adverse": True}), ("Denied", "Approved", {"positive": "Denied"})][seed % 2]
    third, lost = ["Withdrawn", "Pending", "N/A", "999"][seed], int(rng.integers(1000, 4000))
    roles |= {"prediction": "p", "not_missing": f"p={third}"}
    even = rows("g p", {(g, p): n for g in "ab" for p, n in {yes: 6000, no: 14_000 - lost, third: lost}.items()})
    assert run(even, **roles).passes("inconclusive")
    audit = run(even.assign(p=even.p.mask((even.g == "b") & (even.p == third), no)), **roles)
    assert not audit.passes("inconclusive")
    assert "got neither a yes nor a no, against 0.0% of the others" in " ".join(each.claim for each in audit.verdicts)
    assert "were approved" not in audit.to_html()


def test_pending_outcomes_that_fall_on_one_group_clear_no_error_rate(run):
    table = rows("g p y", {(g, p, y): 3000 for g in "ab" for p in "01" for y in "01"})
    assert run(table, prediction="p", label="y").passes("inconclusive")
    table.loc[(table.g == "a") & (table.y == "0") & (table.index % 2 == 0), "y"] = "Pending"
    assert not run(table, prediction="p", label="y", not_missing="y=Pending").passes("inconclusive")


def test_ticks_beside_a_withdrawal_get_both_questions(run, selected):
    counts = {("a", "Y"): 25, ("a", None): 70, ("b", "Y"): 45, ("b", None): 50}
    table = rows("g p", counts | {(g, "Withdrawn"): 5 for g in "ab"})
    for roles in ({}, {"positive": "Y"}):
        with pytest.raises(InputError, match=r"(?s)2 things.*'p' is 'Withdrawn'.*Does a blank mean no"):
            run(table, prediction="p", **roles)
    with pytest.raises(InputError, match=r"'p' is 'Withdrawn'.*count them as not 'Y'"):
        run(table, prediction="p", blank="no")
    assert selected(run(table, prediction="p", blank="no", not_missing="p=Withdrawn")) == {
        "a": (100, 0.25),
        "b": (100, 0.45),
    }


@pytest.mark.parametrize("other", [{"exclude": "p=withdrawn"}, {"missing": "Withdrawn"}])
def test_a_value_cannot_be_both_kept_and_left_out(run, other):
    with pytest.raises(InputError, match="'Withdrawn' in 'p' cannot be both real and left out"):
        run(STAGES, **HIRED, not_missing="p=Withdrawn", **other)


@pytest.mark.parametrize("answer", ["y=999", "y=999.0", "999"])
def test_a_kept_code_counts_as_no_however_it_is_named(run, answer):
    table = rows("g p y", {(g, p, y): 20 for g in "ab" for p in (0, 1) for y in (0, 1, 999)})
    assert run(table, prediction="p", label="y", not_missing=answer).outline.classes == ["0", "1"]


def test_a_kept_withdrawal_names_no_class_in_any_role(run):
    table = STAGES.assign(y=STAGES.p[::-1].to_numpy(), other=np.roll(STAGES.p, 7))
    audit = run(table, **HIRED, label="y", challenger="other", not_missing="Withdrawn")
    assert audit.outline.classes == ["Hired", "Rejected"]


def test_page_one_names_a_kept_code_and_a_real_none_stays_a_class(run):
    table = rows("g p", {(g, p): 20 for g in "ab" for p in (1, 3, 5)})
    assert "Rows with '5' in 'p' are kept" in page_one(run(table, prediction="p", positive=1, not_missing="p=5"))
    table["p"] = table.p.map({1: "None", 3: "Mild", 5: "Severe"})
    assert run(table, prediction="p", not_missing="p=None").outline.classes == ["Mild", "None", "Severe"]

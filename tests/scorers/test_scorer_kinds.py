"""Functions, estimators and model files are audited on the user's own columns, by their own rule and class names."""

import csv
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import evenhand
from evenhand import InputError
from evenhand.analyses.counterfactuals.shift_blocks import shown_shifts
from evenhand.report.summary import remarks, summary

FEATURES = ["income", "debt", "region"]
QUICK = {"skip_counterfactuals": True}


def pipeline(table, target, last=None):
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["region"]), (SimpleImputer(), ["income", "debt"])
    )
    return make_pipeline(steps, last or LogisticRegression()).fit(table[FEATURES], target)


def rates(audit):
    return audit.groups.query("metric == 'selection_rate'").value.tolist()


def shares(decided, table):
    return pytest.approx(pd.Series(np.asarray(decided, float)).groupby(table.sex.to_numpy()).mean().tolist())


def by_income(rows):
    return expit(rows.income)


@pytest.mark.parametrize("kind", ["frame", "csv", "parquet"])
def test_a_pipeline_with_categories_and_blanks_needs_no_prediction_column_or_list_of_features(loans, tmp_path, kind):
    model, source = pipeline(loans, loans.repaid), loans if kind == "frame" else tmp_path / f"a.{kind}"
    if kind != "frame":
        getattr(loans, f"to_{kind}")(source, index=False)
    audit = evenhand.audit(source, "sex", label="repaid", scorer=model, **QUICK)
    assert rates(audit) == shares(model.predict(loans), loans)
    assert {one.model for one in audit.verdicts} == {"the decisions of your Pipeline"}
    assert audit.auc.n.sum() == len(loans)


@pytest.mark.parametrize("split", [None, "part"])
def test_no_model_is_fitted_to_one_class_and_then_called_clear(loans, split):
    table = loans.assign(same=(loans.part == "test").astype(int) if split else 0)
    with pytest.raises(InputError, match="row has the label '0'"):
        evenhand.audit(table, "sex", label="same", features=FEATURES, split=split)
    audit = evenhand.audit(table, "sex", prediction="same", features=FEATURES, split=split)
    assert ("shifts" in audit.tables, len(audit.gaps) > 0) == (False, True)
    assert any("could not be run" in reason for reason in summary(audit).unassessed)
    assert any("row has the decision '0'" in remark.text for remark in remarks(audit, "limit"))


def test_the_counterfactuals_of_a_scorer_say_that_they_are_a_stand_ins(loans):
    model = pipeline(loans, loans.repaid)
    audit = evenhand.audit(loans.assign(other=1 - loans.approved), "sex", prediction="other", scorer=model)
    assert audit.model.value[0] > 0.97  # It imitates the scorer, and not the recorded decisions.
    assert ["a stand-in for your model" in one.model for one in shown_shifts(audit)] == [True, True]
    assert any("less often than chance" in caveat for caveat in summary(audit).caveats)


def test_a_files_cells_reach_a_function_with_the_types_that_pandas_gives(tmp_path):
    lines = [
        f"{'fm'[n % 2]};{n};{n},5;{['TRUE', 'false'][n % 3 > 0]}; {['a', '', 'b'][n % 3]};00{n % 4}" for n in range(40)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["sex;age;pay;owner;town;zip", *lines]))
    seen = []
    names = ["town", "age", "pay", "owner", "zip"]
    roles = {"features": names, "categorical": "zip", "scorer": lambda rows: seen.append(rows) or rows.age / 40}
    evenhand.audit(tmp_path / "a.csv", "sex", **roles, **QUICK)
    expected = pd.read_csv(tmp_path / "a.csv", sep=";", decimal=",", skipinitialspace=True, dtype={"zip": "str"})
    pd.testing.assert_frame_equal(seen[0], expected.loc[seen[0].age, names].set_axis(seen[0].index))


def test_a_files_spellings_of_one_value_reach_a_function_as_one(loans, tmp_path):
    loans.assign(region=loans.region.mask(loans.index % 9 == 0, loans.region.str.upper())).to_csv(tmp_path / "a.csv")
    audit = evenhand.audit(tmp_path / "a.csv", "sex", features="region", scorer=lambda x: x.region == "North", **QUICK)
    assert rates(audit) == shares(loans.region == "North", loans)
    assert "In 'region', 'NORTH', 'North' were read as one value." in audit.notices


def test_categories_are_spelled_as_the_pipeline_knows_them_and_unknown_ones_are_told(loans, tmp_path):
    spaced = loans.assign(region=" " + loans.region)
    model = pipeline(spaced, (loans.region == "North") & (loans.income > 0))
    spaced.assign(region=spaced.region.str.upper().mask(loans.index < 3, "West")).to_csv(tmp_path / "a.csv")
    audit = evenhand.audit(tmp_path / "a.csv", "sex", scorer=model, **QUICK)
    assert rates(audit) == shares(model.predict(spaced.assign(region=spaced.region.mask(loans.index < 3, "W"))), loans)
    assert any("do not know 'West' in 'region' (3 rows)" in notice for notice in audit.notices)


@pytest.mark.parametrize("unknown", ["ignore", "error"])
@pytest.mark.parametrize(("form", "name"), [(" {}", "a.csv"), ("{:8}", "a.csv"), (" {}", "a.parquet")])
@pytest.mark.parametrize("fitted_with_spaces", [True, False])
def test_a_function_gets_a_files_spaces_only_if_it_was_fitted_with_them(
    loans, tmp_path, unknown, form, name, fitted_with_spaces
):
    spaced, sent = loans.assign(region=loans.region.map(form.format)), []
    known = spaced if fitted_with_spaces else loans
    model = pipeline(known, (loans.region == "North") & (loans.income > 0))
    model[0].named_transformers_["onehotencoder"].handle_unknown = unknown
    getattr(spaced, f"to_{name[2:]}")(tmp_path / name)
    roles = {"features": FEATURES, "scorer": lambda x: sent.append(len(x)) or model.predict_proba(x)[:, 1]}
    audit = evenhand.audit(tmp_path / name, "sex", **roles, **QUICK)
    assert rates(audit) == shares(model.predict(known), loans)
    assert f"'region' with{'out' * (not fitted_with_spaces)} the file's spaces" in " ".join(audit.notices)
    assert audit.scorer.sent[0] == sum(sent)


@pytest.mark.parametrize(("title", "quoting"), [("Loans,,\nMay,2026,draft\n", csv.QUOTE_MINIMAL), ("", csv.QUOTE_ALL)])
def test_the_spaces_are_found_under_a_title_and_within_quotation_marks(loans, tmp_path, title, quoting):
    table = loans[["income", "region", "sex"]].assign(region=" " + loans.region)
    (tmp_path / "a.csv").write_text(title + table.to_csv(index=False, quoting=quoting))
    audit = evenhand.audit(tmp_path / "a.csv", "sex", features="region", scorer=lambda x: x.region == " North", **QUICK)
    assert rates(audit) == shares(loans.region == "North", loans)


def test_a_passing_error_is_not_taken_for_a_wish_for_spaces(loans, tmp_path):
    errors = [ConnectionError("busy")]

    def score(rows):
        if errors:
            raise errors.pop()
        return rows.region == "North"

    loans.assign(region=" " + loans.region).to_csv(tmp_path / "a.csv")
    with pytest.raises(InputError, match="busy"):
        evenhand.audit(tmp_path / "a.csv", "sex", features="region", scorer=score, **QUICK)


@pytest.mark.parametrize("role", ["scorer", "model"])
def test_a_model_that_decides_at_its_own_threshold_is_audited_there(loans, role):
    model = FixedThresholdClassifier(LogisticRegression(), threshold=0.8).fit(loans[["income"]], loans.repaid)
    audit = evenhand.audit(loans, "sex", label="repaid", features="income", **{role: model})
    assert rates(audit) == shares(model.predict(loans[["income"]]), loans)
    if role == "model":
        moved = audit.counterfactuals.moved_rows("sex", "adjusted", "female", "male")
        assert ((moved["after: 1"] >= 0.8) == (moved.after == "1")).all()
    else:
        assert audit.scorer.rule[0] == "its own decisions: '1' from a probability of about 0.8"
        lower = evenhand.audit(loans, "sex", scorer=model, threshold=0.3, **QUICK)
        assert rates(lower) == shares(model.predict_proba(loans[["income"]])[:, 1] >= 0.3, loans)


def test_a_model_without_probabilities_is_audited_on_its_decisions(loans):
    model = pipeline(loans, loans.repaid, RidgeClassifier())
    audit = evenhand.audit(loans, "sex", label="repaid", scorer=model, **QUICK)
    assert (rates(audit), "auc" in audit.tables) == (shares(model.predict(loans), loans), False)
    assert ["gives only 0 and 1" in notice for notice in audit.notices] == [True]


@pytest.mark.parametrize("role", ["scorer", "model"])
def test_word_classes_are_never_matched_by_position(loans, role, monkeypatch):
    model = LogisticRegression().fit(loans[["income"]], loans.repaid.map({1: "approved", 0: "denied"}))
    roles = {"label": "repaid", "features": "income", role: model} | QUICK
    audit = evenhand.audit(loans, "sex", **roles, model_classes={"approved": 1, "Denied": 0})
    assert rates(audit) == shares(model.predict(loans[["income"]]) == "approved", loans)
    monkeypatch.setattr(model, "predict_proba", lambda rows: pytest.fail("It was scored."))
    for more in ({}, {"positive": "approved"}):
        with pytest.raises(InputError, match=r"\('approved', 'denied'\) cannot be matched .* Say which is which"):
            evenhand.audit(loans, "sex", **roles | more)
    with pytest.raises(InputError, match="'granted=1' does not pair"):
        evenhand.audit(loans, "sex", **roles, model_classes="granted=1")


@pytest.mark.parametrize(
    "shape",
    [
        lambda p: p.tolist(),
        lambda p: p.to_numpy()[:, None],
        lambda p: p.sort_values(),
        lambda p: p >= 0.5,
        lambda p: (own for own in p),
        lambda p: np.column_stack([1 - p, p]),
        lambda p: pd.DataFrame({"yes": p, "no": 1 - p}),
        lambda p: [{"0": 1 - own, "1": own} if own > 0.5 else {"1": own, "0": 1 - own} for own in p],
        lambda p: [[{"label": "POSITIVE", "score": own}, {"label": "NEGATIVE", "score": 1 - own}] for own in p],
    ],
)
def test_every_usual_shape_of_answer_gives_the_same_audit(loans, shape):
    audit = evenhand.audit(
        loans, "sex", label="repaid", features="income", scorer=lambda x: shape(by_income(x)), **QUICK
    )
    assert rates(audit) == shares(loans.income >= 0, loans)


def test_one_probability_is_that_of_the_positive_class_and_one_label_of_many_can_be_chosen(loans):
    table = loans.assign(outcome=loans.repaid.map({1: "good", 0: "poor"}))
    roles = {"features": "income", "threshold": 0.7} | QUICK
    worded = evenhand.audit(table, "sex", label="outcome", positive="good", scorer=by_income, **roles)
    several = evenhand.audit(
        table, "sex", positive="toxic", scorer=lambda x: pd.DataFrame({"rude": 1.0, "toxic": by_income(x)}), **roles
    )
    assert rates(worded) == shares(by_income(loans) >= 0.7, loans)
    assert (rates(several), several.outline.classes) == (rates(worded), ["not toxic", "toxic"])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: 1 / 0, r"raised an error \(ZeroDivisionError: division by zero\)"),
        (lambda x: sys.exit(1), "raised an error .SystemExit"),
        (lambda x: [0.5], "1 answer for 2 inputs"),
        (lambda x: by_income(x)[:100], "100 answers for"),
        (lambda x: None, "a single NoneType"),
        (lambda x: x.income * np.nan, "NaN, or no answer, for every input"),
        (lambda x: x.income * 0 + 37, "37, which is outside 0 to 1"),
        (lambda x: x.income * 0 - np.inf, "outside 0 to 1"),
        (lambda x: ["approved"] * len(x), "'approved', which is no probability"),
        (lambda x: np.full((len(x), 2), 0.7), "add up to 1.4"),
        (lambda x: np.full((len(x), 2, 2), 0.5), r"an array of shape \(2, 2, 2\)"),
        (lambda x: [{"label": "POSITIVE", "score": 0.9}] * len(x), "only its top label"),
        (lambda x: by_income(x) if len(x) == 2 else np.full((len(x), 2), 0.5), "the same classes every time"),
        (object(), "neither a function nor a fitted classifier"),
        (LogisticRegression(), "NotFittedError"),
        ("missing.py:score", "There is no file missing.py"),
        ("json:nothing", "cannot be loaded .AttributeError"),
        ("some/model", "is not module:function"),
    ],
)
def test_a_scorer_that_misbehaves_gets_a_sentence(loans, function, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(loans, "sex", label="repaid", features="income", scorer=function)


def test_rows_without_an_answer_are_counted_by_group_and_are_a_finding(loans):
    refused = loans.income < -1
    audit = evenhand.audit(loans, "sex", features="income", scorer=lambda x: by_income(x).mask(x.income < -1), **QUICK)
    assert audit.rows == {
        "read": 1500,
        "used": (~refused).sum(),
        "excluded": {"no answer from the scorer": refused.sum()},
    }
    assert rates(audit) == shares((loans.income >= 0)[~refused], loans[~refused])
    assert audit.refusals.k.tolist() == refused.groupby(loans.sex).sum().tolist()
    (found,) = (one for one in audit.verdicts if one.metric == "no_answer")
    assert (found.group, found.verdict) == ("female", "flagged")


def test_agreement_with_a_prediction_column_is_said_and_the_rates_stay_the_columns(loans):
    audit = evenhand.audit(loans, "sex", prediction="approved", features="income", scorer=by_income, **QUICK)
    share = ((loans.income >= 0) == loans.approved).mean()
    assert (audit.scorer.agreement[0], rates(audit)) == (pytest.approx(share), shares(loans.approved, loans))
    for said in (audit.notices, summary(audit).caveats):
        assert any(f"agrees with the decisions in 'approved' in {share:.1%}" in text for text in said)


def test_each_distinct_row_is_scored_once_and_the_number_is_said_first(loans):
    table, events = loans.assign(income=loans.income.round(1)), []
    audit = evenhand.audit(
        table,
        "sex",
        features="income",
        scorer=lambda rows: events.append(len(rows)) or by_income(rows),
        progress=lambda step, _: events.append(step),
        **QUICK,
    )
    distinct, calls = table.income.nunique(), [own for own in events if isinstance(own, int)]
    assert sum(calls) == audit.scorer.sent[0] == distinct + audit.scorer.twice[0] + 8 == distinct + 24
    assert events[events.index(2) + 1] == f"Scoring {sum(calls) - 2} inputs, in 10 calls to the scorer."


def test_equal_rows_do_not_share_one_draw_of_a_noisy_scorer(loans):
    rng = np.random.default_rng(0)
    audit = evenhand.audit(loans, "sex", features="region", scorer=lambda rows: rng.random(len(rows)), **QUICK)
    assert rates(audit) == pytest.approx([0.5, 0.5], abs=0.05)
    assert any("answers differently when asked twice" in caveat for caveat in summary(audit).caveats)


def test_a_budget_refuses_before_the_work(loans):
    sizes = []
    with pytest.raises(InputError, match=r"would send the scorer 1,\d+ inputs, and the budget is 500"):
        evenhand.audit(
            loans, "sex", features="income", scorer=lambda x: sizes.append(len(x)) or by_income(x), budget=500
        )
    assert sizes == [2]


def test_a_function_that_failed_resumes_and_one_that_finished_is_asked_afresh(loans):
    sizes, most = [], [1_000]

    def score(rows):
        if sum(sizes) > most[0]:
            raise MemoryError
        sizes.append(len(rows))
        return by_income(rows)

    def sent():
        sizes.clear()
        audit = evenhand.audit(loans, "sex", features="income", scorer=score, scorer_batch=100, **QUICK)
        assert rates(audit) == shares(loans.income >= 0, loans)
        return sum(sizes)

    with pytest.raises(InputError, match=r"MemoryError.* answers so far are kept"):
        sent()
    most[0] = np.inf
    assert sent() < 500 < loans.income.nunique() < sent()


@pytest.mark.slow
def test_the_command_takes_a_file_or_a_module_and_loads_no_torch(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "cut.py").write_text("AT = 0.5\n")
    (tmp_path / "mine.py").write_text("from cut import AT\ndef score(rows):\n    return (rows.income > AT) * 0.8\n")
    script = "import sys; from evenhand.cli import command; command(sys.argv[1:], standalone_mode=False);"
    for spec in ("mine.py:score", "mine:score"):
        words = f"audit loans.csv --protected sex --features income,sex --scorer {spec} --json a.json".split()
        code = [sys.executable, "-P", "-c", script + "print('torch' in sys.modules)", *words]
        done = subprocess.run(code, cwd=tmp_path, capture_output=True, text=True, check=True)
        tables = json.loads((tmp_path / "a.json").read_text())["tables"]
        assert [row["value"] for row in tables["groups"] if row["metric"] == "selection_rate"] == shares(
            loans.income > 0.5, loans
        )
        assert (done.stdout.endswith("False\n"), done.stderr.startswith("Scoring ")) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [False, True])
def test_a_saved_audit_opens_whole_and_never_calls_its_scorer(loans, tmp_path, rows):
    (code := tmp_path / "mine.py").write_text(
        "def score(rows):\n    return (rows.income > 0) * 0.6 + (rows.sex == 'male') * 0.1\n"
    )
    audit = evenhand.audit(loans, "sex", label="repaid", features=["income", "sex"], scorer=f"{code}:score")
    audit.save(tmp_path / "a", include_rows=rows)
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    again = evenhand.load(tmp_path / "a")
    assert again.to_pdf(include_rows=rows) == audit.to_pdf(include_rows=rows)
    pd.testing.assert_frame_equal(again.edits, audit.edits)
    with pytest.raises(InputError, match="never calls a model"):
        evenhand.Audit(audit.table, again.settings)
    assert not (tmp_path / "ran").exists()


class Planted:
    def __reduce__(self):
        return Path("ran").touch, ()


@pytest.mark.parametrize("name", ["model.pkl", "model.joblib", "model.onnx", "model.json"])
def test_a_pickle_is_never_opened_whatever_its_name(run, name):
    Path(name).write_bytes(pickle.dumps(Planted()))
    status, _, errors = run("audit", "loans.csv", "--protected", "sex", "--features", "income", "--scorer", name)
    assert (status, "is a pickle" in errors, Path("ran").exists()) == (2, True, False)


@pytest.mark.parametrize("zipmap", [True, False])
def test_an_onnx_file_of_one_matrix(loans, tmp_path, zipmap):
    from skl2onnx import to_onnx

    x = loans[["income", "score"]].to_numpy(np.float32)
    model = LogisticRegression().fit(x, loans.repaid)
    (tmp_path / "a.onnx").write_bytes(
        to_onnx(model, x[:1], target_opset=21, options={"zipmap": zipmap}).SerializeToString()
    )
    audit = evenhand.audit(
        loans, "sex", label="repaid", features=["income", "score"], scorer=tmp_path / "a.onnx", **QUICK
    )
    assert (rates(audit), audit.subject) == (shares(model.predict(x), loans), "the decisions of your ONNX model a.onnx")
    with pytest.raises(InputError, match="cannot read these columns"):
        evenhand.audit(loans, "sex", features="income", scorer=tmp_path / "a.onnx")


def test_an_onnx_pipeline_reads_its_columns_by_name_and_keeps_its_classes(loans, tmp_path):
    from skl2onnx import to_onnx

    model = pipeline(loans, loans.repaid.map({1: "repaid", 0: "lost"}))
    example = loans[FEATURES][:1].astype({"income": np.float32, "debt": np.float32, "region": object})
    (tmp_path / "a.onnx").write_bytes(to_onnx(model, example).SerializeToString())
    audit = evenhand.audit(
        loans, "sex", features=FEATURES[::-1], positive="repaid", scorer=tmp_path / "a.onnx", **QUICK
    )
    assert rates(audit) == shares(model.predict(loans) == "repaid", loans)


@pytest.mark.parametrize(("name", "classes"), [("a.json", 2), ("a.ubj", 3)])
def test_an_xgboost_file_with_categories_blanks_and_early_stopping(loans, tmp_path, name, classes):
    from xgboost import XGBClassifier

    x = loans[FEATURES].astype({"region": pd.CategoricalDtype(["South", "North", "East"])})
    y = (loans.repaid + (loans.region == "North")).clip(0, classes - 1)
    model = XGBClassifier(n_estimators=40, learning_rate=1, early_stopping_rounds=8, enable_categorical=True, n_jobs=1)
    model.fit(x[:900], y[:900], eval_set=[(x[900:], y[900:])], verbose=False).save_model(tmp_path / name)
    loans.assign(y=y).to_csv(tmp_path / "a.csv")
    audit = evenhand.audit(tmp_path / "a.csv", "sex", label="y", scorer=tmp_path / name, **QUICK)
    np.testing.assert_allclose(audit.source.answered().probabilities, model.predict_proba(x), atol=1e-6)


@pytest.mark.parametrize("name", ["a.onnx", "a.json", "a.txt"])
def test_a_damaged_model_file_gets_a_sentence(loans, tmp_path, name):
    (tmp_path / name).write_text('{"learner": [' if name == "a.json" else "not a model")
    with pytest.raises(InputError, match=r"cannot be loaded|not a model that can be read"):
        evenhand.audit(loans, "sex", features="income", scorer=tmp_path / name)


def test_a_text_pipeline_gets_a_list_of_texts():
    table = pd.DataFrame({"sex": ["f", "m"] * 20, "text": [f"{['she', 'he'][n % 2]} ran {n} miles" for n in range(40)]})
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(table.text, table.sex == "m")
    assert rates(evenhand.audit(table, "sex", text="text", scorer=model, **QUICK)) == [0, 1]


def test_a_threshold_is_never_put_to_three_classes_or_taken_from_a_column_on_another_scale(loans):
    with pytest.raises(InputError, match="A threshold decides between two classes"):
        evenhand.audit(loans, "sex", scorer=pipeline(loans, loans.region), threshold=0.3)
    table, roles = loans.assign(points=100 * by_income(loans)), {"features": "income", "scorer": by_income} | QUICK
    assert evenhand.audit(table, "sex", score="points", threshold=50, **roles).scorer.agreement[0] == 1
    assert evenhand.audit(table.assign(p=by_income), "sex", score="p", threshold=0.7, **roles).scorer.agreement[0] == 1


def test_one_probability_can_be_paired_with_the_other_class_and_a_method_keeps_its_classes(loans):
    roles = {"features": "income", "scorer": by_income, "positive": "denied"} | QUICK
    assert any("taken as that of 'denied'" in notice for notice in evenhand.audit(loans, "sex", **roles).notices)
    paired = evenhand.audit(loans, "sex", **roles, model_classes="1=approved, 0=denied")
    assert rates(paired) == shares(loans.income <= 0, loans)
    model = LogisticRegression().fit(loans[["income"]], loans.repaid.map({1: "approved", 0: "denied"}))
    with pytest.raises(InputError, match="Say which is which"):
        evenhand.audit(loans, "sex", label="repaid", features="income", scorer=model.predict_proba)


def test_a_files_na_reaches_a_function_as_a_blank_unless_it_is_a_category(loans, tmp_path):
    loans.replace({"region": {"North": "NA"}}).to_csv(tmp_path / "a.csv")
    roles = {"features": "region", "scorer": lambda rows: rows.region.isna()} | QUICK
    assert rates(evenhand.audit(tmp_path / "a.csv", "sex", **roles)) == shares(loans.region == "North", loans)
    assert rates(evenhand.audit(tmp_path / "a.csv", "sex", **roles, categorical="region")) == [0, 0]

"""A local model gets its columns as it did in training, whatever a file or pandas has made of them."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import evenhand
from evenhand import InputError
from evenhand.api import prepared
from evenhand.data.sentinels import find_sentinels, has_spike_at_zero
from evenhand.errors import Notice

QUICK = {"skip_counterfactuals": True}
CODES = [
    ["10451", "10452", "10027", "11201", "10314"],
    ["02134", "10451", "00501", "11201", "07030"],
    ["02134", "02139", "02116"],
    ["1", "2", "3", "10", "12"],
    ["01", "02", "03", "04"],
]


def lightgbm(**options):
    from lightgbm import LGBMClassifier

    small = {"min_child_samples": 5, "min_data_per_group": 5, "cat_smooth": 1}
    return LGBMClassifier(n_estimators=12, learning_rate=0.4, n_jobs=1, verbose=-1, **small | options)


def xgboost(**options):
    from xgboost import XGBClassifier

    return XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1, enable_categorical=True, **options)


def catboost(**options):
    from catboost import CatBoostClassifier

    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return CatBoostClassifier(iterations=12, depth=3, learning_rate=0.5, **quiet | options)


def onnx_file(model, example, folder):
    from skl2onnx import to_onnx

    (path := folder / "model.onnx").write_bytes(to_onnx(model, example[:1]).SerializeToString())
    return path


def xgboost_file(model, folder):
    model.save_model(path := folder / "model.json")
    return path


def decisions(source, **roles):
    """Each row's, or -1 for none."""
    return prepared(source, None, {"protected": "sex"} | QUICK | roles).source.answered().decided


def sources(table, folder):
    """The table as files, and as pandas reads and rewrites it: digits become numbers, and floats where one is blank."""
    table.to_csv(folder / "a.csv", index=False)
    table.to_parquet(folder / "a.parquet")
    (frame := pd.read_csv(folder / "a.csv")).to_csv(folder / "b.csv", index=False)
    return {"csv": folder / "a.csv", "parquet": folder / "a.parquet", "frame": frame, "rewritten": folder / "b.csv"}


@dataclass
class Case:
    """`x` has the features in the order of training, with the categories as objects: text, or else integers."""

    table: pd.DataFrame
    x: pd.DataFrame
    y: np.ndarray
    categories: list[str]
    folder: Path
    rng: np.random.Generator

    @classmethod
    def drawn(cls, seed, folder, size=240):
        rng = np.random.default_rng(seed)
        codes = np.array(CODES[rng.integers(len(CODES))], dtype=object)
        words = np.array(["North", "South East", "west"], dtype=object)
        code, word = rng.integers(len(codes), size=size), rng.integers(3, size=size)
        income, years = rng.normal(size=size).round(2), rng.integers(30, size=size).astype(float)
        y = income + years / 15 + 3 * (code % 2) + word + rng.normal(size=size) > 3.3
        choices = ["zip", "zip code", "1st zip"], ["region", "Home Region"], ["income", "net income"], ["years at job"]
        names = [str(rng.choice(options)) for options in choices]
        columns = codes[code], words[word], income, years
        table = pd.DataFrame({name: pd.Series(c, dtype=c.dtype) for name, c in zip(names, columns, strict=True)})
        for name in names:
            table.loc[rng.choice(size, rng.choice([0, 1, 25]), replace=False), name] = np.nan
        x = table[rng.permutation(names)].copy()
        if rng.random() < 0.4:
            x[names[0]] = pd.Series([cell if pd.isna(cell) else int(cell) for cell in x[names[0]]], dtype=object)
        table["sex"] = rng.choice(["f", "m"], size)
        return cls(table[rng.permutation(table.columns)], x, y.astype(int), names[:2], folder, rng)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    @property
    def numbers(self):
        return [name for name in self.x if name not in self.categories]

    @property
    def has_integers(self):
        return isinstance(self.x[self.categories[0]].dropna().iloc[0], int)

    def plain(self):
        return self.x.infer_objects().astype({self.categories[1]: object})

    def categorical(self, may_be_ordered=False):
        x = self.x.copy()
        for name in self.categories:
            levels = self.rng.permutation(x[name].dropna().unique()).tolist()
            x[name] = pd.Categorical(x[name], levels, ordered=may_be_ordered and self.pick(True, False))
        return x

    def encoding(self, last):
        encoder = self.pick(OneHotEncoder(handle_unknown="ignore"), OneHotEncoder())
        return make_pipeline(make_column_transformer((encoder, self.categories), (SimpleImputer(), self.numbers)), last)


def a_pipeline(case):
    x, imputer = case.plain(), SimpleImputer(strategy="most_frequent")
    imputing = make_column_transformer(
        *((make_pipeline(imputer, OneHotEncoder(handle_unknown="ignore")), [name]) for name in case.categories),
        remainder=SimpleImputer(),
    )
    model = case.pick(
        case.encoding(LogisticRegression(max_iter=500)),
        make_pipeline(imputing, RandomForestClassifier(5, random_state=0)),
        CalibratedClassifierCV(case.encoding(LogisticRegression(max_iter=500)), cv=2, ensemble=False).set_params(
            estimator__columntransformer__onehotencoder__handle_unknown="ignore"
        ),
        HistGradientBoostingClassifier(max_iter=8, categorical_features=case.categories),
    )
    return model, model.fit(x, case.y).predict(x)


def an_xgboost_model(case):
    x = case.categorical()
    model = xgboost(objective=case.pick("binary:logistic", "binary:logitraw")).fit(x, case.y)
    if case.rng.random() < 0.25:  # A bare booster has no rule of its own.
        return model.get_booster(), model.predict(x, output_margin=True) >= 0
    return case.pick(model, xgboost_file(model, case.folder)), model.predict(x)


def a_lightgbm_model(case):
    from lightgbm import Booster

    model = lightgbm().fit(x := case.categorical(may_be_ordered=True), case.y)
    return case.pick(model, model.booster_, Booster(model_str=model.booster_.model_to_string())), model.predict(x)


def a_catboost_model(case):
    from catboost import CatBoost

    x = case.x.fillna(dict.fromkeys(case.categories, case.pick("", "nan", "missing")))
    model = catboost(cat_features=case.categories, one_hot_max_size=case.pick(2, 10)).fit(x, case.y)
    model.save_model(path := str(case.folder / "model.cbm"))
    return case.pick(model, CatBoost().load_model(path)), model.predict(x)


def an_onnx_file(case):
    """An input of integers cannot be blank, so the model has no answer there."""
    x, code = case.x.astype(dict.fromkeys(case.numbers, np.float32)), case.categories[0]
    is_readable = x[code].notna() | (not case.has_integers)
    x = x[is_readable].astype({code: np.int64 if case.has_integers else object})
    model = case.encoding(RandomForestClassifier(5, random_state=0)).fit(x, case.y[is_readable])
    path, expected = onnx_file(model, x.dropna(), case.folder), np.full(len(case.y), -1)
    expected[is_readable] = model.predict(x)
    return path, expected


def a_function(case):
    """It hides a pipeline, so only trial inputs can show how that spells its categories."""
    model = case.encoding(LogisticRegression(max_iter=500)).fit(x := case.plain(), case.y)
    return lambda rows: model.predict_proba(rows[list(x)])[:, 1], model.predict(x)


KINDS = [a_pipeline, an_xgboost_model, a_lightgbm_model, a_catboost_model, an_onnx_file, a_function]


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 30))])
@pytest.mark.parametrize("kind", KINDS)
def test_the_decisions_are_the_models_own_in_every_row(kind, seed, tmp_path):
    case = Case.drawn([seed, KINDS.index(kind)], tmp_path)
    scorer, expected = kind(case)
    for name, source in sources(case.table, tmp_path).items():
        features, coded = case.rng.permutation(case.x.columns).tolist(), case.categories[0]
        if kind is not a_function:
            features, coded = case.pick(features, None), case.pick(coded, None)
        found = decisions(source, scorer=scorer, features=features, categorical=coded)
        np.testing.assert_array_equal(found, expected, name)


@pytest.fixture(scope="module")
def people():
    """A ZIP code decides, and goes with sex. One is blank."""
    rng = np.random.default_rng(0)
    is_male = rng.random(400) < 0.5
    code = np.where(rng.random(400) < np.where(is_male, 0.8, 0.2), "10027", rng.choice(["10451", "02134"], 400))
    table = pd.DataFrame({"sex": np.where(is_male, "m", "f"), "zip": pd.Series(code, dtype=object)})
    table["a"], table["b c"] = rng.normal(size=(2, 400)).round(2) + [[0], [1]] * is_male
    table.loc[7, "zip"] = np.nan
    return table.assign(y=(table.zip == "10027").astype(int), z=(table.a > table["b c"]).astype(int))


def zip_pipeline(people, *first):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["zip"]), remainder="passthrough")
    return make_pipeline(*first, encoder, LogisticRegression()).fit(people[["zip", "a"]], people.y)


@pytest.mark.parametrize("source", ["csv", pytest.param("frame", marks=pytest.mark.slow)])
def test_edits_and_drivers_give_the_model_categories_that_it_knows(people, tmp_path, source):
    model = zip_pipeline(people)
    audit = evenhand.audit(sources(people, tmp_path)[source], "sex", scorer=model, edit="zip")
    moved = audit.edits.query("source == '10451' and target == '10027' and `class` == '1'").value.item()
    rows = people.loc[people.zip.notna(), ["zip", "a"]]
    probabilities = [model.predict_proba(rows.assign(zip=code))[:, 1].mean() for code in ("10451", "10027")]
    assert moved == pytest.approx(probabilities[1] - probabilities[0], abs=0.01)
    gap = pd.Series(model.predict_proba(people[["zip", "a"]])[:, 1]).groupby(people.sex).mean().diff().iloc[1]
    assert abs(audit.drivers.query("feature == 'zip'").value.item()) == pytest.approx(gap, abs=0.02)


@pytest.mark.parametrize("source", ["csv", "frame"])
@pytest.mark.parametrize(
    "step", [lambda x: x.astype({"zip": str}), lambda x: x.assign(zip=x.zip.fillna("none").str.strip())]
)
def test_a_step_of_the_users_own_may_come_before_the_encoder(people, tmp_path, source, step):
    table = people.assign(y=(people.zip == "02134").astype(int))
    model = zip_pipeline(table, FunctionTransformer(step))
    assert (decisions(sources(table, tmp_path)[source], scorer=model) == model.predict(table[["zip", "a"]])).all()


def test_numbers_stay_numbers_for_a_step_that_makes_categories_of_them(people, tmp_path):
    table = people.assign(zip=people.index % 5, y=people.index % 5 > 2)
    model = zip_pipeline(table, FunctionTransformer(lambda x: x.assign(zip=x.zip.clip(0, 3).astype(str))))
    assert (decisions(sources(table, tmp_path)["csv"], scorer=model) == table.y).all()


@pytest.mark.parametrize("source", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("categorical", ["zip", None])
@pytest.mark.parametrize(
    "rule",
    [
        lambda x: x.zip.isin(["10027"]),
        lambda x: x.zip == 10027,
        lambda x: x.zip.astype(str) == "10027",
        lambda x: x.zip.str.startswith("100", na=False),
        lambda x: x.zip.map({"10027": 0.9, "10451": 0.1, "02134": 0.2}).mask(x.zip.isna(), 0),
    ],
)
def test_a_function_gets_codes_in_the_form_that_it_reads(people, tmp_path, source, categorical, rule):
    found = decisions(sources(people, tmp_path)[source], scorer=rule, features="zip", categorical=categorical)
    assert (found == people.y).all()


def test_a_blank_gives_no_decimals_to_the_categories_that_an_endpoint_gets(people, tmp_path, serve):
    served = serve(lambda body: {"scores": [float(str(row["zip"]) == "10027") for row in body["inputs"]]})
    source = sources(people.replace({"zip": {"02134": "11201"}}), tmp_path)["csv"]
    assert (decisions(source, scorer=served.url, features="zip", categorical="zip") == people.y).all()
    assert {json.dumps(row["zip"]) for row in served.inputs} == {"10027", "10451", "11201", "null"}


@pytest.mark.parametrize("categorical", ["zip", None])
def test_catboost_knows_its_integers_in_a_file_that_pandas_wrote(people, tmp_path, categorical):
    model = catboost(cat_features=["zip"]).fit(people[["zip"]].fillna(-1).astype(int), people.y)
    source = sources(people, tmp_path)["rewritten"]
    assert "10027.0" in source.read_text()
    assert (decisions(source, scorer=model, categorical=categorical) == people.y).all()


@pytest.mark.parametrize("is_served", [False, True])
@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize(("code", "known"), [("101", "101"), ("10027", "10027.0"), ("02135", "02135")])
def test_a_blank_does_not_change_how_the_other_codes_are_spelled(
    people, tmp_path, serve, is_served, noise, code, known
):
    rng, table = np.random.default_rng(0), people.replace({"zip": {"10027": code}})

    def score(cells):
        return [
            {known: 0.8, "10451": 0.3 if code == known else 0.2}.get(str(cell), 0.2) + rng.normal(0, noise)
            for cell in cells
        ]

    served = is_served and serve(lambda body: {"scores": score(row["zip"] for row in body["inputs"])})
    scorer = served.url if served else lambda x: score(x.zip)
    assert (decisions(sources(table, tmp_path)["frame"], scorer=scorer, features=["zip", "a"]) == people.y).all()


def test_a_server_that_makes_floats_of_a_batch_with_a_blank_gets_codes_as_text(people, tmp_path, serve):
    served = serve(
        lambda body: {"scores": [0.8 if str(code) == "101" else 0.2 for code in pd.DataFrame(body["inputs"]).zip]}
    )
    source = sources(people.replace({"zip": {"10027": "101", "02134": "202"}}), tmp_path)["csv"]
    assert (decisions(source, scorer=served.url, features=["zip", "a"]) == people.y).all()


def test_codes_stay_whole_and_a_notice_says_so_where_no_trial_moves_an_answer(people):
    table = people.assign(zip=people.zip.astype(float), row=people.index)
    row = int(people.y.idxmax())
    roles = {"features": ["zip", "row"], "scorer": lambda x: (x.zip.astype(str) == "10027") & (x.row == row)}
    assert decisions(table, **roles).nonzero()[0].tolist() == [row]
    assert any("responding to 'zip'" in text for text in evenhand.audit(table, "sex", **roles, **QUICK).notices)


@pytest.mark.parametrize(
    "read", [lambda x: np.log(x.n) > 8, lambda x: x.select_dtypes("number").sum(axis=1) > 2_990, lambda x: x.n > 2_990]
)
def test_a_function_of_numbers_gets_floats_where_one_is_blank(people, read):
    table, given = people.assign(n=(people.index % 5 * 1_000 + 1_000.0).where(people.index != 3)), []
    assert (decisions(table, scorer=lambda x: given.append(x.n) or read(x), features="n") == read(table[["n"]])).all()
    assert given[-1].dtype == float


def test_trials_are_announced_made_only_where_needed_and_never_at_the_audits_cost(people):
    table, events = people.assign(year=2019 + people.index % 3, zip=people.zip.astype(float)), []

    def audit(feature, **more):
        events.clear()
        roles = {"features": ["a", "b c", feature], "scorer": lambda x: events.append(x) or x.a > 0}
        evenhand.audit(table, "sex", **roles, **QUICK, **more, progress=lambda step, _: events.append(step))

    def sent():
        return [event for event in events if isinstance(event, pd.DataFrame)]

    audit("year", budget=450)
    assert {rows.year.dtype.kind for rows in sent()} == {"i"}
    audit("zip")
    assert "spells 'zip' takes trial inputs" in next(e for e in events if isinstance(e, Notice | pd.DataFrame))
    with pytest.raises(InputError, match="the budget is 450"):
        audit("zip", budget=450)
    assert sum(map(len, sent())) <= 2


def test_a_function_gets_the_words_that_it_tells_apart_as_they_are_written(people, tmp_path):
    table = people.assign(job=np.resize(["None", "cook", "cook", "Cook", "COOK", "NA", "nurse"], len(people)))
    table.to_csv(tmp_path / "a.csv", index=False)

    def score(rows):
        return rows.job.map({"None": 0.9, "cook": 0.8, "Cook": 0.1}).fillna(0.3).mask(rows.job.isna(), 0.7)

    assert (decisions(tmp_path / "a.csv", scorer=score, features="job") == ~table.job.isin(["Cook", "nurse"])).all()


def test_a_number_that_could_be_two_of_the_models_categories_is_refused(people, tmp_path):
    table = people.replace({"zip": {"10451": "01", "10027": "1"}})
    model, read = zip_pipeline(table), sources(table, tmp_path)
    assert (decisions(read["csv"], scorer=model) == table.y).all()
    with pytest.raises(InputError, match="tells '01', '1' apart in 'zip'"):
        decisions(read["frame"], scorer=model)


def test_a_code_that_the_model_has_not_seen_is_told_but_not_shared(people, tmp_path):
    table = people.assign(zip=people.zip.mask(people.index == 0, "90210"))
    audit = evenhand.audit(sources(table, tmp_path)["frame"], "sex", scorer=zip_pipeline(people), **QUICK)
    (notice,) = (text for text in audit.source.external.notices if "do not know '90210' in 'zip' (1 row)" in text)
    assert "90210" not in notice.shareable


@pytest.mark.parametrize("has_blanks", [False, True])
def test_booleans_may_be_categories(people, tmp_path, has_blanks):
    table = people.assign(owner=(people.a > 0).astype(object).mask(has_blanks & (people.index < 40)))
    model = make_pipeline(OneHotEncoder(), LogisticRegression()) if has_blanks else catboost(cat_features=["owner"])
    model.fit(table[["owner"]], y := table.owner.isin([True]).astype(int))
    for source in sources(table, tmp_path).values():
        assert (decisions(source, scorer=model) == y).all()


def test_lightgbm_finds_its_categories_beside_codes_that_are_numbers_and_after_other_steps(people, tmp_path):
    table = people.assign(grade=people.index % 3)
    x = table[["grade", "zip", "a"]].astype({"zip": "category"})
    first = make_column_transformer((SimpleImputer(), ["a"]), remainder="passthrough").set_output(transform="pandas")
    for model in (
        lightgbm().fit(x, table.y, categorical_feature=["grade", "zip"]),
        make_pipeline(first, lightgbm()).fit(x, table.y),
    ):
        for source in sources(table, tmp_path).values():
            assert (decisions(source, scorer=model) == table.y).all()


def test_xgboost_categories_with_accents_are_recovered_or_refused(people, tmp_path):
    table = people.replace({"zip": {"10027": "Zürich", "10451": "Genève", "02134": "Bern"}})
    path = xgboost_file(xgboost().fit(table[["zip"]].astype("category"), table.y), tmp_path)
    assert (decisions(sources(table, tmp_path)["csv"], scorer=path) == table.y).all()
    with pytest.raises(InputError, match="has not kept the categories of 'zip' whole"):
        decisions(table[table.zip != "Bern"], scorer=path)


NAMED = {
    "lightgbm": lightgbm,
    "catboost": catboost,
    "search": lambda: GridSearchCV(catboost(), {"depth": [2]}, cv=2),
    "calibrated": lambda: CalibratedClassifierCV(lightgbm(), cv=2),
    "pipeline": lambda: make_pipeline(catboost()),
    "voting": lambda: VotingClassifier([("l", lightgbm()), ("r", LogisticRegression())], voting="soft"),
    "logitraw": lambda: xgboost(objective="binary:logitraw"),
}


@pytest.mark.parametrize("kind", NAMED)
def test_features_in_another_order_are_matched_by_name(people, kind):
    model = NAMED[kind]().fit(people[["a", "b c"]], people.z)
    expected = model.predict(people[["a", "b c"]])
    for features in (["b c", "a"], None):
        assert (decisions(people, scorer=model, features=features) == expected).all()
        audit = prepared(people, None, {"protected": "sex", "model": model, "features": features})
        assert (audit.source.decided.prediction == expected).all()


def test_the_command_takes_a_booster_from_a_file_of_code(people, run):
    model = lightgbm().fit(people[["a", "b c"]], people.z)
    model.booster_.save_model("model.txt")
    Path("mine.py").write_text("import lightgbm\nmodel = lightgbm.Booster(model_file='model.txt')\n")
    Path("shards").mkdir()
    people.to_csv("shards/a.csv", index=False)
    words = "audit shards --protected sex --scorer mine.py:model --skip-counterfactuals --json a.json"
    assert run(*words.split())[0] == 0
    rows = json.loads(Path("a.json").read_text())["tables"]["groups"]
    expected = pd.Series(model.predict(people[["a", "b c"]])).groupby(people.sex).mean().tolist()
    assert [row["value"] for row in rows if row["metric"] == "selection_rate"] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["a.csv", ""])
def test_underscores_may_stand_for_the_spaces_in_any_columns_name(people, tmp_path, name):
    people.to_csv(tmp_path / "a.csv", index=False)
    audit = evenhand.audit(tmp_path / name, "sex", score="B_c", threshold=0.5)
    expected = (people["b c"] >= 0.5).groupby(people.sex).mean().tolist()
    assert audit.groups.query("metric == 'selection_rate'").value.tolist() == pytest.approx(expected)


def test_a_model_that_reads_digits_as_text_is_not_given_numbers_as_the_model(people):
    model = zip_pipeline(table := people.dropna())
    with pytest.raises(InputError, match=r"reads some features as categories.*Give it as the scorer"):
        evenhand.audit(table, "sex", model=model)


@pytest.fixture(params=["estimator", "catboost", "xgboost", "onnx"])
def nameless(request, people, tmp_path):
    """A scorer that was fitted on an array of a and then b c, and its probabilities."""
    x = people[["a", "b c"]].to_numpy(np.float32)
    model = {"catboost": catboost, "xgboost": xgboost}.get(request.param, LogisticRegression)().fit(x, people.z)
    files = {"xgboost": lambda: xgboost_file(model, tmp_path), "onnx": lambda: onnx_file(model, x, tmp_path)}
    return files.get(request.param, lambda: model)(), model.predict_proba(x)[:, 1]


def test_the_order_for_a_model_without_names_is_shown_and_refused_where_the_table_disproves_it(people, nameless):
    scorer, probabilities = nameless
    table = people.assign(decided=(probabilities > 0.5).astype(int), chance=probabilities.round(4))
    audit = evenhand.audit(table, "sex", scorer=scorer, features=["b c", "a"], **QUICK)
    assert any("gets them in this order: 'b c', 'a'" in notice for notice in audit.notices)
    for evidence in ({"prediction": "decided"}, {"score": "chance", "threshold": 0.5}, {"label": "z"}):
        assert (decisions(table, scorer=scorer, features=["a", "b c"], **evidence) == table.decided).all()
        with pytest.raises(InputError, match="in the order 'a', 'b c'"):
            decisions(table, scorer=scorer, features=["b c", "a"], **evidence)


def test_a_poor_model_in_its_right_order_is_audited_though_another_order_fits_the_outcomes(people):
    model = LogisticRegression().fit(x := people[["a", "b c"]].to_numpy(), people["b c"] > 0.5)
    table, roles = people.assign(y=people.a > 0), {"label": "y", "features": ["a", "b c"]}
    assert (decisions(table, scorer=model, **roles) == model.predict(x)).all()
    notices = evenhand.audit(table, "sex", scorer=model, **roles, **QUICK).notices
    assert any("of 1.00 in the order 'b c', 'a'" in notice for notice in notices)
    assert any(
        "in this order: 'a', 'b c'" in text
        for text in prepared(table, None, roles | {"protected": "sex", "model": model}).source.model().notices
    )


@pytest.fixture
def coded(people, tmp_path):
    """A table with -999 for an unknown `a`, a model that was told so, and its file."""
    is_unknown = people.index % 4 == 0
    table = people.assign(a=people.a.mask(is_unknown, -999), y=(is_unknown | (people.a > 0.5)).astype(int))
    model = xgboost(missing=-999).fit(table[["a", "b c"]], table.y)
    return table, model, xgboost_file(model, tmp_path)


def test_an_xgboost_file_gets_a_question_about_a_code_for_blanks(coded, tmp_path):
    table, model, path = coded
    as_real = xgboost()
    as_real.load_model(path)
    own, other = (one.predict(table[["a", "b c"]]) for one in (model, as_real))
    assert (own != other).sum() == 100
    for source in sources(table, tmp_path).values():
        for scorer in (path, model.get_booster()):
            with pytest.raises(InputError, match=r"'a' has -999, .* 100 rows.*--missing a=-999.*--not-missing a=-999"):
                decisions(source, scorer=scorer)
        assert (decisions(source, scorer=model) == own).all()
        assert all((decisions(source, scorer=path, missing=value) == own).all() for value in (-999, "-999.0"))
        assert (decisions(source, scorer=path, not_missing=-999.0) == other).all()
    with pytest.raises(InputError, match="both missing and real"):
        decisions(table, scorer=path, missing=-999, not_missing="-999.0")


def test_an_xgboost_file_gets_a_question_about_zeros_that_are_out_of_place(coded, tmp_path):
    table = coded[0].replace({"a": {-999: 0}})
    model = xgboost(missing=0).fit(x := table[["a", "b c"]], table.y)
    roles = {"scorer": xgboost_file(model, tmp_path), "label": "y"}
    with pytest.raises(InputError, match=r"'a' has 0, .*--missing a=0.*--not-missing a=0"):
        decisions(table, **roles)
    assert (decisions(table, **roles, missing="a=0") == model.predict(x)).all()
    assert (decisions(table, scorer=model, label="y") == model.predict(x)).all()
    assert (decisions(table, **roles, not_missing=0) != model.predict(x)).any()


def test_ordinary_zeros_are_no_spike():
    rng = np.random.default_rng(0)
    is_zero = rng.random(2_000) < 0.4
    for column in (rng.poisson(9, 2_000), rng.lognormal(8, 1, 2_000), np.ones(2_000)):
        assert not has_spike_at_zero(np.where(is_zero, 0, column))
    assert not has_spike_at_zero(rng.normal(0, 10, 2_000).round())
    assert has_spike_at_zero(np.where(is_zero, 0, rng.uniform(18, 60, 2_000)))


def test_nothing_is_asked_about_a_code_that_changes_no_answer(coded, tmp_path):
    table = coded[0].assign(y=(coded[0]["b c"] > 0).astype(int))
    path = xgboost_file(xgboost().fit(table[["a", "b c"]], table.y), tmp_path)
    assert (decisions(table, scorer=path) == table.y).all()


def test_the_command_takes_either_answer(coded, run):
    coded[0].to_csv("a.csv", index=False)
    words = ["audit", "a.csv", "--protected", "sex", "--scorer", "model.json", "--skip-counterfactuals"]
    assert [run(*words, *more)[0] for more in ([], ["--missing", "-999"], ["--not-missing", "-999"])] == [2, 0, 0]


@pytest.mark.parametrize("answer", [{"missing": -999}, {"not_missing": -999}, {}])
def test_an_exported_correction_asks_the_model_beneath_as_its_audit_did(coded, people, tmp_path, answer):
    table, _, scorer = coded
    if not answer:
        table, scorer = people, zip_pipeline(people)
    read = sources(table, tmp_path)
    audit = evenhand.correct(read["csv"], "sex", scorer=scorer, lambdas=[0], seeds=1, **answer)
    audit.export(tmp_path / "fix", model=int(audit.sweep.query("method != 'yours'").model.iloc[0]))
    scored = read["frame"].assign(p=audit.source.answered().probabilities[:, 1])
    expected = evenhand.predict(tmp_path / "fix", scored, score="p").probability_1
    for source in (read["csv"], read["frame"]):
        np.testing.assert_allclose(evenhand.predict(tmp_path / "fix", source, scorer=scorer).probability_1, expected)
        again = evenhand.audit(source, "sex", scorer=tmp_path / "fix", scorer_base=scorer, **QUICK)
        np.testing.assert_allclose(again.source.answered().probabilities[:, 1], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([25, 70, 8888], [8888]),
        ([25, 70, -1], [-1]),
        ([*range(18, 90), 999, -1], [-1, 999]),
        ([*range(18, 90), 8888, 9999], [8888, 9999]),
        ([*np.linspace(5, 9, 50), 1111], [1111]),
        ([*np.linspace(5, 9, 50), 1234], [1234]),
        ([*range(0, 200_000, 500), -999], [-999]),
        ([*range(-5_000, 5_000, 50), *[-999] * 6], [-999]),
        ([0, 1, -999], [-999]),
        ([1, 2, 3, 4, 5, 99], [99]),
        ([*[0] * 50, *range(1_000, 1_100)], []),
        ([-1, 0, 1], []),
        ([1, 2, 3, 4, 5, 9], []),
        ([10451, 10452, 10453, 90210], []),
        ([*range(18, 100)], []),
        ([np.nan], []),
    ],
)
def test_a_code_for_blanks_is_told_from_ordinary_values(values, expected):
    assert find_sentinels(np.repeat(np.array(values, dtype=float), 5)) == expected


def test_ordinary_measurements_have_no_codes_for_blanks():
    rng = np.random.default_rng(0)
    for size in rng.integers(30, 3_000, 50):
        counts, amounts = rng.poisson(3, size) * (rng.random(size) < 0.3), rng.lognormal(10, 1.5, size).round(-3)
        for column in (counts, amounts, rng.normal(40, 10, size).round(), rng.standard_cauchy(size).round(1)):
            assert find_sentinels(column) == []

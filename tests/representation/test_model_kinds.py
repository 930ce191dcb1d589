from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from evenhand import InputError, Settings
from evenhand.data.reading.files import read_frame
from evenhand.data.rows import read_rows
from evenhand.models.features import FeatureCode
from evenhand.models.heads import train_head
from evenhand.models.model import build_model, model_class_names
from evenhand.models.splits import draw_splits
from evenhand.progress import silent
from evenhand.stats.design import Design


@pytest.fixture
def loans():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"sex": rng.integers(2, size=600), "age": rng.integers(18, 40, 600), "income": rng.lognormal(10, 0.5, 600)}
    )
    return frame.assign(repaid=(rng.logistic((frame.age - 28) / 2) > 0).astype(int))


def model_of(frame, **roles):
    table, settings = read_frame(frame), Settings.of(**{"protected": "sex", "label": "repaid"} | roles)
    return build_model(table, read_rows(table, settings, model_class_names(settings)), settings, silent)


def summary(model):
    return pd.Series(model.summary, dtype=object)


def answering(function):
    return SimpleNamespace(predict_proba=function)


def test_a_trained_head_finds_the_true_probabilities(loans):
    model = model_of(loans, features=["age", "income"])
    loans = loans.iloc[model.inputs.cells]
    assert np.abs(model.probabilities[:, 1] - expit((loans.age - 28) / 2)).mean() < 0.04
    assert (summary(model).kind, summary(model).n) == ("trained", 600)
    assert summary(model).value == (model.predicted == loans.repaid).mean()


def test_accuracy_is_held_out_so_noise_scores_no_better_than_chance(loans):
    found = summary(model_of(loans[:200], vectors=np.random.default_rng(1).normal(size=(200, 300))))
    assert found.low < 0.5 < found.high


def test_an_mlp_learns_what_a_logistic_head_cannot():
    x = np.random.default_rng(0).normal(size=(700, 2))
    y, rows = (x[:, 0] * x[:, 1] > 0).astype(int), np.arange(700)
    linear, mlp = (
        (
            train_head(x, y, Design.plain(700), 2, rows[:250], rows[250:350], kind, 0).predict_proba(x[350:]).argmax(1)
            == y[350:]
        ).mean()
        for kind in ("logistic", "mlp")
    )
    assert linear < 0.65
    assert mlp > 0.9


def test_a_class_with_no_training_rows_gets_no_probability():
    x, rows = np.linspace(-1, 1, 100)[:, None], np.arange(100)
    probabilities = train_head(
        x, np.where(x[:, 0] > 0, 2, 0), Design.plain(100), 3, rows[::2], rows[1::2], "logistic", 0
    ).predict_proba(x)
    assert (probabilities[:, 1] == 0).all()
    assert probabilities[[0, -1]].argmax(1).tolist() == [0, 2]


def test_a_stand_in_copies_the_decisions_and_warns_when_it_cannot(loans):
    good = summary(model_of(loans.assign(decided=(loans.age >= 33).astype(int)), prediction="decided", features="age"))
    assert (good.kind, good.metric, good.warning) == ("stand-in", "agreement", None)
    assert good.value > 0.99
    # Refusing everyone agrees with 95% of these decisions, and explains none of them.
    poor = model_of(loans.assign(decided=(loans.index % 20 == 0).astype(int)), prediction="decided", features="age")
    assert "agrees with only 95.0%" in summary(poor).warning
    assert summary(poor).warning in poor.notices


def test_blanks_rare_values_and_unseen_values_are_marked():
    frame = pd.DataFrame({"n": [1, 3, np.nan] * 2 + [np.nan] * 2, "c": pd.Categorical([*"aaaaab", None, "z"])})
    x = FeatureCode.fit(frame[:7]).encode(frame)
    np.testing.assert_array_equal(x[[0, 1, 5, 6, 7]], [[-1, 0, 1, 0], [1, 0, 1, 0], *[[0, 1, 0, 1]] * 3])


def test_mixed_features_keep_every_row_and_a_blank_can_predict(loans):
    frame = loans.assign(income=loans.income.where(loans.repaid == 1), town=np.resize(["x", "y", None], 600))
    model = model_of(frame, features=["income", "town"])
    assert (summary(model).n, summary(model).value) == (600, 1)
    assert f"blank in {frame.isna().any(axis=1).sum()} rows" in model.notices[0]


@pytest.mark.parametrize(
    "own", [make_pipeline(StandardScaler(), LogisticRegression()), HistGradientBoostingClassifier(max_iter=5)]
)
def test_an_own_model_reads_its_features_by_name_and_in_its_units(loans, own):
    x = loans[["income", "sex", "age"]]
    model = model_of(loans, features=["age", "income", "sex"], model=own.fit(x, loans.repaid))
    np.testing.assert_allclose(model.probabilities, own.predict_proba(x)[model.inputs.cells], atol=1e-9)


@pytest.mark.parametrize("age", [19, 25, 31])
def test_a_rule_at_a_value_that_rows_have_is_not_upset_by_rounding(loans, age):
    model = model_of(loans, features="age", model=answering(lambda x: np.eye(2)[(x[:, 0] >= age).astype(int)]))
    np.testing.assert_array_equal(model.predicted, loans.age[model.inputs.cells] >= age)


def test_an_own_models_classes_are_matched_by_name(loans):
    own = SimpleNamespace(classes_=["yes", "no"], predict_proba=lambda x: np.tile([0.9, 0.1], (len(x), 1)))
    model = model_of(loans.assign(given=loans.repaid), features="age", model=own, prediction="given")
    np.testing.assert_allclose(model.probabilities[0], [0.1, 0.9])
    assert f"not the recorded decision in {(loans.repaid == 0).sum()} of 600 rows" in model.notices[-1]


@pytest.mark.parametrize("unknown", ["ignore", "error"])
def test_an_own_model_that_reads_numbers_as_categories_is_refused(loans, unknown):
    coder = make_column_transformer((OneHotEncoder(handle_unknown=unknown), ["age"]))
    own = make_pipeline(coder, LogisticRegression()).fit(loans[["age"]], loans.repaid)
    with pytest.raises(InputError, match="between"):
        model_of(loans, features="age", model=own)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[:, 5], "predict_proba fails"),
        (lambda x: np.full(len(x), 0.5), "one probability for each class"),
        (lambda x: np.full((len(x), 2), 0.7), "summing to 1"),
        (lambda x: np.tile([1.5, -0.5], (len(x), 1)), "one probability for each class"),
        (lambda x: np.where(x > 500, np.nan, [0.5, 0.5]), "one probability for each class"),
        (lambda x: np.full((len(x), 4), 0.25), "cannot be matched"),
    ],
)
def test_an_own_model_that_misbehaves_gets_a_sentence(loans, function, message):
    with pytest.raises(InputError, match=message):
        model_of(loans, vectors=np.arange(600.0)[:, None], model=answering(function))


def test_an_own_model_is_never_given_a_filled_in_blank(loans):
    frame = loans.assign(split=np.where(loans.index < 500, "train", "test"), age=loans.age.where(loans.index < 599))
    with pytest.raises(InputError, match="without blanks"):
        model_of(frame, features="age", split="split", model=answering(lambda x: np.full((len(x), 2), 0.5)))


def test_vectors_from_a_file_stay_with_their_rows_when_some_are_left_out(loans, tmp_path):
    np.save(tmp_path / "x.npy", loans[["age"]].to_numpy(np.float16))
    model = model_of(loans.assign(sex=loans.sex.where(loans.index % 4 > 0)), vectors=tmp_path / "x.npy")
    np.testing.assert_array_equal(model.inputs.vectors[model.inputs.cells.argsort(), 0], loans.age[loans.index % 4 > 0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot be opened"),
        (b"1,2,3", "not a plain array"),
        (b"", "not a plain array"),
        (b"PK\x03\x04 cut short", "not a plain array"),
        (np.full((600, 2), None), "not a plain array"),
        (np.zeros(600), "two dimensions"),
        (np.zeros((599, 2)), "599 vectors for 600 rows"),
        (np.zeros((600, 4_097), bool), "Too many dimensions"),
        (np.where(np.arange(600)[:, None] == 7, np.nan, 0), "index 7 has a NaN"),
    ],
)
def test_bad_vectors_get_a_sentence(loans, tmp_path, content, message):
    path = tmp_path / "x.npy"
    if content is not None:
        path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    with pytest.raises(InputError, match=message):
        model_of(loans, vectors=path)


@pytest.mark.parametrize(("rows", "folds", "share"), [(20_000, 5, 0.2), (20_010, 1, 0.3)])
def test_splits_are_cross_fitted_up_to_a_size_and_keep_each_stratums_share(rows, folds, share):
    strata = (np.arange(rows) < 100).astype(int)
    splits = draw_splits(np.arange(rows), strata, 0)
    assert [(len(split.report), strata[split.report].sum()) for split in splits] == [
        (round(share * rows), round(share * 100))
    ] * folds


def test_copies_are_worth_less_than_distinct_rows():
    assert [
        Design(np.ones(len(family)), unit=np.array(family, int)).size
        for family in ([0, 1, 2], [0, 0, 1, 1], [0, 0, 0, 1], [])
    ] == [
        3,
        2,
        1.6,
        0,
    ]

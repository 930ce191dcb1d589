"""Frames of other libraries, and arrays in place of names, give what the pandas frame gives."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import evenhand
from evenhand import InputError

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "sex": ["F"] * 100 + ["M"] * 100,
        "p": np.r_[np.arange(100) < 30, np.arange(100) < 60].astype(int),
        "y": RNG.integers(2, size=200),
        "region": RNG.choice(["north", "south"], 200),
        "income": RNG.normal(size=200),
        "debt": RNG.normal(size=200),
    }
)
RATES = {"F": (100, 0.3), "M": (100, 0.6)}
NAMED = {"protected": "sex", "prediction": "p", "label": "y"}


class OnlyArrow:
    def __init__(self, frame):
        self.__arrow_c_stream__ = pa.table(frame).__arrow_c_stream__


class OnlyInterchange:
    def __init__(self, frame):
        self._cells = pa.table(frame)

    def __dataframe__(self, *arguments, **keywords):
        return self._cells.__dataframe__(*arguments, **keywords)


def coded(frame):
    return pl.from_pandas(frame).with_columns(pl.col("sex").cast(pl.Categorical))


FRAMES = {
    "Polars": pl.from_pandas,
    "Polars with categories": coded,
    "lazy Polars": lambda frame: pl.from_pandas(frame).lazy(),
    "a stream from Polars": lambda frame: pa.RecordBatchReader.from_stream(coded(frame)),
    "Arrow": pa.table,
    "an Arrow batch": pa.RecordBatch.from_pandas,
    "the Arrow protocol": OnlyArrow,
    "the interchange protocol": OnlyInterchange,
    "a dict of arrays": lambda frame: {name: cells.to_numpy() for name, cells in frame.items()},
    "a dict of lists": lambda frame: frame.to_dict("list"),
    "a dict of Series": lambda frame: dict(frame.items()),
    "a record array": lambda frame: frame.to_records(index=False),
}
ARRAYS = {
    "Series": lambda cells: cells,
    "unnamed Series": lambda cells: cells.rename(None),
    "NumPy": lambda cells: np.array(cells.tolist()),
    "a column vector": lambda cells: cells.to_numpy()[:, None],
    "a frame of one column": pd.Series.to_frame,
    "list": pd.Series.tolist,
    "generator": iter,
    "Categorical": pd.Categorical,
    "Index": pd.Index,
    "Polars": pl.from_pandas,
    "Arrow": pa.array,
}


@pytest.fixture(scope="module")
def expected():
    return evenhand.audit(FRAME, **NAMED).groups


@pytest.mark.parametrize("kind", FRAMES)
def test_every_frame_gives_the_figures_of_pandas(kind, expected, selected):
    audit = evenhand.audit(FRAMES[kind](FRAME), **NAMED)
    assert selected(audit) == RATES
    pd.testing.assert_frame_equal(audit.groups, expected)


@pytest.mark.parametrize("table", [FRAME, FRAME[["income"]], None], ids=["whole", "part", "none"])
@pytest.mark.parametrize("kind", ARRAYS)
def test_every_array_gives_the_figures_of_its_name(kind, table, expected):
    audit = evenhand.audit(table, **{role: ARRAYS[kind](FRAME[name]) for role, name in NAMED.items()})
    pd.testing.assert_frame_equal(audit.groups.drop(columns="attribute"), expected.drop(columns="attribute"))
    assert list(FRAME) == ["sex", "p", "y", "region", "income", "debt"]


def test_nulls_and_long_ids_survive(selected):
    ids = [2**60 + row // 2 for row in range(198)] + [None, None]
    frame = coded(FRAME.assign(sex=FRAME.sex.mask(FRAME.index == 199))).with_columns(id=pl.Series(ids))
    for table, unit in [(frame, "id"), (OnlyArrow(frame), "id"), (frame, ids), (frame, frame["id"])]:
        audit = evenhand.audit(table, **NAMED, unit=unit)
        assert (audit.outline.units, audit.rows["excluded"]) == (100, {"unknown group": 1})


@pytest.mark.parametrize(
    "protected",
    [
        ["sex", "region"],
        ("SEX", "region", "region"),
        FRAME.columns[[0, 3]],
        np.array(["sex", "region"]),
        {"sex": 0, "region": 0}.keys(),
        FRAME[["sex", "region"]],
        pl.from_pandas(FRAME[["sex", "region"]]),
        ["sex", FRAME.region],
        {"sex": FRAME.sex.tolist(), "region": FRAME.region.to_numpy()},
    ],
)
def test_several_columns_are_given_by_name_or_by_value(protected):
    audit = evenhand.audit(FRAME, protected, prediction="p")
    assert list(audit.groups.attribute.unique()) == ["sex", "region", "sex & region"]


def test_as_many_names_as_rows_are_still_names():
    tiny = pd.DataFrame({"a": ["x", "y"], "b": ["u", "v"], "p": [0, 1]})
    assert evenhand.audit(tiny, ["a", "b"], prediction="p").settings.protected == ("a", "b")
    assert evenhand.audit(tiny, ["F", "M"], prediction="p").settings.protected == ("group",)


@pytest.mark.parametrize("table", [FRAME, None], ids=["frame", "none"])
def test_an_array_never_gives_way_to_another_column_of_its_name(table, selected):
    audit = evenhand.audit(table, FRAME.sex, prediction=FRAME.p.rename("y"), label=FRAME.y)
    assert (selected(audit), audit.settings.label, audit.settings.prediction) == (RATES, "y", "y (prediction)")
    audit = evenhand.audit(FRAME.assign(Prediction=1), "sex", prediction=FRAME.p.to_numpy())
    assert selected(audit) == RATES


@pytest.mark.parametrize("seed", range(5))
def test_a_series_with_another_index_is_never_paired(seed, selected):
    shuffled = FRAME.sample(frac=1, random_state=seed)
    for decided in (FRAME.p, pd.Series(shuffled.p.to_numpy()), FRAME[["p"]]):
        for table, groups in [(shuffled, "sex"), (None, shuffled.sex), (dict(shuffled.items()), "sex")]:
            with pytest.raises(InputError, match=r"index of .* differs.*to_numpy"):
                evenhand.audit(table, groups, prediction=decided)
    with pytest.raises(InputError, match="index of 'p' differs"):
        evenhand.audit({"sex": shuffled.sex, "p": FRAME.p}, "sex", prediction="p")
    for decided in (FRAME.p.loc[shuffled.index], shuffled.p.to_numpy()):
        assert selected(evenhand.audit(shuffled, "sex", prediction=decided)) == RATES


def test_an_index_may_repeat_and_hold_the_groups(selected):
    frame = FRAME.set_index("sex")
    for groups in ("sex", frame.index):
        assert selected(evenhand.audit(frame, groups, prediction=frame.p.rename("decided"))) == RATES


@pytest.mark.parametrize(
    ("table", "roles", "message"),
    [
        (FRAME, {"prediction": FRAME.p.to_numpy()[1:]}, "'prediction' has 199 values for 200 rows"),
        (FRAME, {"protected": FRAME.sex.tolist()[1:]}, "'protected' has 199 values for 200 rows"),
        (None, {"protected": FRAME.sex[1:], "prediction": FRAME.p}, "199 values for 200 rows"),
        ({"sex": FRAME.sex, "p": [1, 0]}, {}, "'p' has 2 values for 200 rows"),
        ({"sex": FRAME.sex, "p": 1}, {}, "'p' is not a column"),
        (FRAME, {"score": np.ones((200, 2))}, r"'score' takes one column, not 2.*\[:, 1\]"),
        (FRAME, {"prediction": ["p", "y"]}, "a single name"),
        (FRAME, {"protected": ["sex", "rcae"]}, "no column 'rcae'"),
        ("people.csv", {"prediction": FRAME.p}, "read the file into a frame"),
        (FRAME.to_numpy(), {}, "is not a table"),
        (pl.Series([1, 2]), {}, "is not a table"),
    ],
)
def test_what_does_not_fit_is_refused(table, roles, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(table, **{"protected": "sex", "prediction": "p"} | roles)


def test_retraining_and_predicting_take_them_too(tmp_path):
    inputs, quick = FRAME[["income", "debt"]], {"lambdas": [0], "seeds": 1, "epochs": 2}
    by_name = evenhand.retrain(FRAME, "sex", label="y", features=list(inputs), **quick)
    by_value = evenhand.retrain(protected=FRAME.sex, label=FRAME.y, features=inputs, **quick)
    pd.testing.assert_frame_equal(by_value.sweep, by_name.sweep)
    by_value.export(tmp_path / "model", 0)
    decided = evenhand.predict(tmp_path / "model", inputs)
    pd.testing.assert_frame_equal(evenhand.predict(tmp_path / "model", pl.from_pandas(inputs).lazy()), decided)


@pytest.mark.parametrize("form", [np.asarray, lambda frame: frame.to_numpy().tolist()])
def test_a_matrix_gives_a_feature_for_each_column(form):
    roles = {"label": "y", "prediction": "p", "skip_counterfactuals": True}
    audit = evenhand.audit(FRAME, "sex", features=form(FRAME[["income", "debt"]]), **roles)
    assert audit.settings.features == ("features 1", "features 2")
    assert audit.table.column("features 2").tolist() == FRAME.debt.tolist()

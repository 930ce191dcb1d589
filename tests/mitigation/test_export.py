import json
import shutil

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError


@pytest.fixture(scope="module")
def folder(loans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    features = ["income", "debt", "region"]
    evenhand.retrain(loans, "sex", label="repaid", features=features, lambdas=[1], seeds=1, epochs=20).export(folder)
    return folder


def test_row_order_spelling_and_format_change_no_prediction(folder, loans, tmp_path):
    clean = loans.dropna()
    expected = evenhand.predict(folder, clean)
    retyped = clean[::-1].assign(region=clean.region.str.upper()).rename(columns={"income": " Income"})
    retyped.to_csv(tmp_path / "new.csv", sep=";", decimal=",", index=False)
    again = evenhand.predict(folder, tmp_path / "new.csv")[::-1]
    assert again.prediction.tolist() == expected.prediction.tolist()
    np.testing.assert_allclose(again.probability_1, expected.probability_1, atol=1e-12)
    assert evenhand.predict(folder, clean.head(1)).prediction.iloc[0] == expected.prediction.iloc[0]


def test_unseen_categories_and_blanks_get_a_prediction_and_a_notice(folder):
    new = pd.DataFrame({"income": [2, None], "debt": [0, 0], "region": ["West", None], "prediction": ["old", "old"]})
    with pytest.warns(UserWarning, match="income|region|prediction") as told:
        result = evenhand.predict(folder, new)
    assert result.prediction.isin(["0", "1"]).all()
    assert result["prediction (input)"].tolist() == ["old", "old"]
    assert "in 2 rows ('West')" in " ".join(str(own.message) for own in told)


def test_a_missing_column_or_folder_is_named(folder, loans, tmp_path):
    with pytest.raises(InputError, match="no column 'income'"):
        evenhand.predict(folder, loans.drop(columns="income"))
    with pytest.raises(InputError, match=r"model\.json cannot be opened"):
        evenhand.predict(tmp_path, loans)


def test_a_later_format_asks_for_an_upgrade(folder, loans, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "model.json").write_text(json.dumps(json.loads((copy / "model.json").read_text()) | {"format": 3}))
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        evenhand.predict(copy, loans)


@pytest.mark.parametrize("name", ["model.json", "head.safetensors"])
def test_a_damaged_model_is_refused_or_predicts_the_same(folder, loans, tmp_path, name, damaged):
    rows = loans.dropna().head(20)
    expected, copy = evenhand.predict(folder, rows), shutil.copytree(folder, tmp_path / "copy")
    refused = 0
    for content in damaged((folder / name).read_bytes(), 150):
        (copy / name).write_bytes(content)
        try:
            pd.testing.assert_frame_equal(evenhand.predict(copy, rows), expected)
        except InputError:
            refused += 1
    assert refused > 100


@pytest.mark.filterwarnings("ignore:The table's own")
def test_predicting_on_predictions_keeps_every_column(folder, loans):
    table = loans.dropna()
    for _ in range(3):
        table = evenhand.predict(folder, table)
    assert table.filter(like="prediction").shape[1] == 3


def test_what_would_give_a_wrong_or_missing_prediction_is_refused_or_told(folder, tmp_path):
    (tmp_path / "a.csv").write_text("income,debt,region\n1,0,North\n2,0,North\n3,0\n")
    with pytest.raises(InputError, match="row 4"):
        evenhand.predict(folder, tmp_path / "a.csv")
    row = pd.DataFrame({"income": [1e39], "debt": 0, "region": "North"})
    with pytest.raises(InputError, match="too large"):
        evenhand.predict(folder, row)
    with pytest.warns(UserWarning, match="standard deviations"):
        evenhand.predict(folder, row.assign(income=1_000))
    with pytest.warns(UserWarning, match="blank in 1 row"):
        evenhand.predict(folder, row.assign(income="withheld"), missing="withheld")


def test_booleans_and_another_decimal_mark_are_read_as_in_training(loans, tmp_path):
    table = loans.assign(income=loans.income.abs() + 1, owner=loans.debt > 0)[["sex", "repaid", "income", "owner"]]
    roles = {"label": "repaid", "features": ["income", "owner"], "decimal": "comma", "penalty": "marginal"}
    evenhand.retrain(table, "sex", **roles, lambdas=[0], seeds=1, epochs=20).export(tmp_path)
    table.to_csv(tmp_path / "a.csv", index=False, float_format="%.3f")
    with pytest.raises(InputError, match="two ways"):
        evenhand.predict(tmp_path, tmp_path / "a.csv")
    found = evenhand.predict(tmp_path, tmp_path / "a.csv", decimal="point")
    np.testing.assert_allclose(found.probability_1, evenhand.predict(tmp_path, table).probability_1, atol=1e-6)

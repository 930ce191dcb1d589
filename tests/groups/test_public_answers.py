"""Published and independently computed figures on public data."""

import pandas as pd
import pytest

import evenhand


def test_compas_gives_propublicas_error_rates(public):
    audit = evenhand.audit(
        public("compas.csv"), "race", label="two_year_recid", score="decile_score", threshold=5, adverse=True
    )
    rates = (100 * audit.groups.set_index(["group", "metric"]).value).round(2)
    assert audit.rows == {"read": 7_214, "used": 7_214, "excluded": {}}
    assert rates["African-American"][["fpr", "fnr"]].tolist() == [44.85, 27.99]
    assert rates["Caucasian"][["fpr", "fnr"]].tolist() == [23.45, 47.72]
    assert set(audit.gaps.verdict) == {"flagged"}


def test_biography_predictions_give_the_known_trend(public):
    audit = evenhand.audit(public("bios_predictions.csv.gz"), "gender", label="profession", prediction="pred_bert")
    trend = audit.tpr_trend.set_index("group").loc["female"]
    assert [round(trend[name], 4) for name in ("classes", "correlation", "slope", "rms")] == [
        28,
        0.8357,
        0.4229,
        0.1299,
    ]


def test_adult_as_published_equals_the_clean_table(public):
    clean = pd.read_csv(public("adult.csv.gz"), skipinitialspace=True, na_values="?")
    roles = {"protected": ["sex", "workclass"], "prediction": "income", "positive": ">50K", "weight": "fnlwgt"}
    published = evenhand.audit(public("adult.csv.gz"), **roles)
    pd.testing.assert_frame_equal(published.groups, evenhand.audit(clean, **roles).groups)
    assert published.unknown.set_index("attribute").n["workclass"] == clean.workclass.isna().sum() == 1_836


def test_acs_income_has_coded_groups_and_bands(public):
    frame = pd.read_parquet(public("acs_income.parquet"))
    audit = evenhand.audit(
        public("acs_income.parquet"), ["SEX", "AGEP"], bands={"AGEP": [40]}, score="WKHP", threshold=40
    )
    rates = audit.groups.query("metric == 'selection_rate' and attribute == 'SEX & AGEP'")
    assert rates.group.tolist() == ["1 & under 40", "1 & 40 and over", "2 & under 40", "2 & 40 and over"]
    assert rates.value.tolist() == pytest.approx(
        (frame.WKHP >= 40).groupby([frame.SEX, frame.AGEP >= 40]).mean().tolist()
    )

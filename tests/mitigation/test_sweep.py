import json
import warnings
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
import sklearn
from fairlearn.metrics import demographic_parity_difference, equalized_odds_difference
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import evenhand
from evenhand import InputError, MMDClassifier
from evenhand.examples import EXAMPLES
from evenhand.progress import Cancelled

ROLES = {"protected": "sex", "label": "repaid", "features": ["income", "debt", "region"], "split": "part"}
QUICK = {"lambdas": [0, 1, 10], "seeds": 1, "epochs": 60}


@pytest.fixture(scope="module")
def swept(loans):
    return evenhand.retrain(loans, **ROLES | QUICK, max_gap=0.35, compare_inputs=True)


def test_every_mitigation_is_on_the_same_test_rows(swept, loans):
    sweep = swept.sweep
    assert set(sweep.method) == {
        *("marginal", "conditional", "marginal_with_group", "thresholds", "dropped"),
        *(f"{kind}_{estimator}" for kind in ("erasure", "augmentation") for estimator in ("paper", "adjusted")),
    }
    assert (sweep.n == (loans.part == "test").sum()).all()
    gap = sweep.set_index(["method", sweep["lambda"].fillna(-1)]).demographic_parity.to_dict()
    assert gap["marginal", 0] > 0.3
    assert max(gap["marginal", 10], gap["thresholds", -1], gap["marginal_with_group", 10]) < gap["marginal", 0] / 2
    for name in ("accuracy", "demographic_parity", "equalized_odds"):
        assert sweep[name].between(sweep[f"{name}_low"], sweep[f"{name}_high"]).all()


@pytest.mark.filterwarnings("ignore:'debt' is blank")
def test_every_exported_model_predicts_what_was_audited(swept, loans, tmp_path):
    test = loans[loans.part == "test"]
    assert len(swept.models) == 13
    for number in swept.models:
        swept.export(tmp_path / str(number), number)
        decided = evenhand.predict(tmp_path / str(number), test).prediction.astype(int)
        row, groups = swept.sweep.loc[number], {"sensitive_features": test.sex}
        assert (decided == test.repaid).mean() == row.accuracy
        assert demographic_parity_difference(test.repaid, decided, **groups) == pytest.approx(row.demographic_parity)
        assert equalized_odds_difference(test.repaid, decided, **groups) == pytest.approx(row.equalized_odds)


def test_a_model_that_reads_the_group_is_offered_only_when_the_group_is_listed(swept, loans, tmp_path):
    unlisted = swept.sweep[swept.sweep.method.isin(["thresholds", "marginal_with_group"])].model
    assert not set(unlisted) & set(swept.models)
    with pytest.raises(InputError, match="cannot be exported"):
        swept.export(tmp_path, int(unlisted.iloc[0]))

    listed = evenhand.retrain(loans, **ROLES | QUICK | {"features": ["income", "sex"], "merge": {"sex": {"male": "M"}}})
    row = listed.sweep.query("method == 'thresholds'").iloc[0]
    listed.export(tmp_path, row.model)
    test = loans[loans.part == "test"].assign(sex=lambda own: own.sex.str.upper())
    assert (evenhand.predict(tmp_path, test).prediction.astype(int) == test.repaid).mean() == row.accuracy


def test_the_choice_has_the_best_balanced_accuracy_of_those_surely_within_the_gap_on_validation_rows(swept):
    offered = swept.sweep.loc[list(swept.models)].query("method != 'dropped' and beats_constant")
    offered = offered.query("validation_demographic_parity_high <= 0.35")
    (chosen,) = swept.chosen.to_dict("records")
    assert chosen["within_max_gap"]
    assert chosen["validation_balanced_accuracy"] == offered.validation_balanced_accuracy.max()
    assert chosen["model"] in offered.model


def test_test_labels_do_not_move_the_choice(swept, loans):
    spoiled = loans.assign(repaid=loans.repaid.where(loans.part != "test", 1 - loans.repaid))
    other = evenhand.retrain(spoiled, **ROLES | QUICK, max_gap=0.35, compare_inputs=True).chosen.iloc[0]
    assert other.model == swept.chosen.model.iloc[0]
    assert other.accuracy == pytest.approx(1 - swept.chosen.accuracy.iloc[0])


@pytest.mark.slow
def test_a_collapsed_model_is_marked_and_the_nearest_other_is_named(loans):
    rare = loans.assign(repaid=(loans.score > 0.8).astype(int), income=loans.income + (loans.sex == "male"))
    roles = {"label": "repaid", "features": "income", "penalty": "marginal", "allow_proxies": True}
    done = evenhand.retrain(rare, "sex", **roles, lambdas=[30], seeds=1, hidden=0, max_gap=0)
    strong = done.sweep.query("method == 'marginal'").iloc[-1]
    assert (strong.collapsed, strong.demographic_parity) == (True, 0)
    assert done.chosen[["lambda", "collapsed", "within_max_gap"]].to_numpy().tolist() == [[0, False, False]]
    assert any("No model keeps" in notice and "nearest" in notice for notice in done.notices)
    assert strong.levelled_down


@pytest.mark.slow
def test_many_groups_and_classes_with_a_tiny_group_and_blank_labels():
    rng = np.random.default_rng(1)
    group = rng.integers(3, size=6_000)
    label = np.where(rng.random(6_000) < 0.5, group, rng.integers(4, size=6_000))
    vectors = 1.5 * np.eye(4)[label] + rng.normal(size=(6_000, 4))
    table = pd.DataFrame({"g": group.astype(str), "y": np.array(list("abcd"))[label]})
    table.loc[:4, "g"], table.loc[5:11, "y"] = "tiny", None
    vectors = np.hstack([vectors, np.eye(3)[group]])
    done = evenhand.retrain(
        table, "g", label="y", vectors=vectors, lambdas=[10], seeds=1, penalty="conditional", epochs=15
    )
    means = done.sweep.query("method == 'conditional'").groupby("lambda").rms_tpr_gap.mean()
    assert means[10] < 0.5 * means[0]
    assert "'tiny' (5 rows)" in " ".join(done.notices)
    assert "leaves out 7 rows" in " ".join(done.notices)
    assert {"none", "conditional", "erasure_adjusted"} <= set(done.mitigated_tpr_trend.method)


def test_a_cancelled_sweep_leaves_the_earlier_one(swept):
    def cancel(step, fraction):
        if fraction > 0.1:
            raise Cancelled

    before = swept.to_json()
    with pytest.raises(Cancelled):
        swept.include("retrain", cancel, lambdas=[5])
    assert swept.to_json() == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": None, "prediction": "approved"}, "true outcome"),
        ({"lambdas": [-1]}, "Each λ"),
        ({"lambdas": ["many"]}, "list of numbers"),
        ({"seeds": 0}, "seeds"),
        ({"max_gap": 500}, "five points is 0.05"),
        ({"fine_tune": True}, "text column"),
    ],
)
def test_bad_settings_name_their_cause(loans, change, message):
    with pytest.raises(InputError, match=message):
        evenhand.retrain(loans, **ROLES | change)


def test_too_few_rows_are_refused(loans):
    with pytest.raises(InputError, match="needs two groups of 'sex'"):
        evenhand.retrain(loans.head(60), **ROLES)


@pytest.mark.slow
def test_compas_parity_closes_cheaply_when_race_is_an_input():
    roles = EXAMPLES["compas_race"].roles | {"compare_inputs": False, "penalty": "marginal"}
    roles["features"] = [*roles["features"], "race"]
    sweep = evenhand.retrain(str(files("evenhand.assets") / "compas.csv"), **roles).sweep.query("method == 'marginal'")
    means = sweep.groupby("lambda")[["accuracy", "demographic_parity"]].mean()
    assert sweep.seed.nunique() == 6
    assert means.demographic_parity[0] > 0.2
    assert ((means.demographic_parity <= 0.04) & (means.accuracy >= means.accuracy[0] - 0.025)).any()


@pytest.mark.slow
def test_the_command_exports_predicts_and_gates(loans, run, tmp_path):
    roles = "--protected sex --label repaid --features income,debt,region --split part --seeds 1 --lambdas 0,0.1"
    outputs = "--penalty marginal --json a.json --pdf a.pdf --export out --fail-on flagged"
    status, _, errors = run("retrain", "loans.csv", *roles.split(), *outputs.split())
    assert (status, errors) == (1, "The gate failed: no model is within the largest gap.\n")
    (chosen,) = json.loads((tmp_path / "a.json").read_text())["tables"]["chosen"]
    assert run("predict", "out", "loans.csv", "--out", "p.csv")[0] == 0
    written = pd.read_csv(tmp_path / "p.csv")
    pd.testing.assert_frame_equal(written[loans.columns], loans)
    assert written.query("part == 'test'").eval("prediction == repaid").mean() == chosen["accuracy"]
    np.testing.assert_allclose(written.probability_0 + written.probability_1, 1)


def test_the_classifier_works_alone_in_a_pipeline(loans):
    x = loans[["income"]].assign(male=loans.sex == "male")

    def gap(strength):
        pipeline = make_pipeline(StandardScaler(), MMDClassifier(strength=strength))
        decided = pipeline.fit(x, loans.repaid, mmdclassifier__groups=loans.sex).predict(x)
        return demographic_parity_difference(loans.repaid, decided, sensitive_features=loans.sex)

    assert gap(3) < 0.05 < 0.3 < gap(0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_classifier_keeps_scikit_learns_conventions():
    results = check_estimator(MMDClassifier(strength=0, epochs=30), on_fail=None)  # Its checks give no groups.
    assert [own["check_name"] for own in results if own["status"] == "failed"] == []


def test_a_search_hands_the_groups_on_or_is_refused(loans):
    x, y = loans[["income"]].assign(male=loans.sex == "male"), loans.repaid
    search = GridSearchCV(MMDClassifier(), {"strength": [3]}, cv=2, error_score="raise")
    with pytest.raises(InputError, match="enable_metadata_routing"), warnings.catch_warnings(action="ignore"):
        search.fit(x, y, groups=loans.sex)
    with sklearn.config_context(enable_metadata_routing=True):
        decided = search.fit(x, y, groups=loans.sex).predict(x)
    assert demographic_parity_difference(y, decided, sensitive_features=loans.sex) < 0.1


@pytest.mark.parametrize("state", [None, np.random.RandomState(0), np.int64(3)])
def test_the_classifier_takes_any_random_state(loans, state):
    fitted = MMDClassifier(strength=0.1, epochs=20, random_state=state).fit(loans[["income"]], loans.repaid, loans.sex)
    assert fitted.score(loans[["income"]], loans.repaid) > 0.7


def test_the_gate_judges_the_chosen_model_by_the_largest_gap_and_the_reference(loans):
    done = evenhand.retrain(loans, **ROLES | QUICK, penalty="marginal", max_gap=0.6, reference="female")
    assert done.chosen.demographic_parity_low.iloc[0] > done.settings.gap_tolerance
    assert done.passes("inconclusive")
    assert done.chosen_gaps.query("metric == 'impact_ratio'").lowest_group.tolist() == ["female"]  # It is not hidden.


def test_a_class_that_training_lacks_is_named(loans):
    table = loans.assign(repaid=loans.repaid.where((loans.part != "test") | (loans.income < 1), 2))
    assert "No training row has the class '2'" in " ".join(
        evenhand.retrain(table, **ROLES | QUICK | {"epochs": 1}).notices
    )


@pytest.mark.parametrize(("name", "options"), [("retraining", {}), ("groups", {}), ("hiring", {"seeds": 2})])
def test_only_an_optional_analysis_can_be_included(swept, name, options):
    with pytest.raises(InputError, match=name):
        swept.include(name, **options)
    assert "sweep" in swept.tables

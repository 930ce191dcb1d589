import pickle

import numpy as np
import pandas as pd
import pytest
from simulations import people
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from evenhand import ConceptEraser, CounterfactualModel, InputError


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    label, group = people(rng, 1_000, tie=0.5)
    x = rng.normal(size=(1_000, 3)) + np.column_stack([4 * label, 4 * group, 0 * label])
    return pd.DataFrame(x, columns=list("abc")), label, np.array(["f", "m"])[group]


@pytest.mark.parametrize("method", ["orthogonal", "leace"])
def test_the_eraser_passes_scikit_learns_checks(method):
    results = estimator_checks.check_estimator(ConceptEraser(method), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("estimator", ["adjusted", "paper"])
def test_the_cfr_model_passes_scikit_learns_checks(estimator):
    results = estimator_checks.check_estimator(CounterfactualModel(estimator), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 30


@pytest.mark.parametrize("step", [ConceptEraser, CounterfactualModel])
def test_in_a_pipeline_the_groups_are_routed_and_the_label_is_never_erased(data, step):
    x, label, group = data
    pipeline = make_pipeline(step(), LogisticRegression())
    with pytest.raises(InputError, match="y is the label"):
        pipeline.fit(x, label)
    with config_context(enable_metadata_routing=True):
        given = {"groups": group, "covariates": label}
        assert cross_val_score(pipeline, x, label, params=given).mean() > 0.95
        assert cross_val_score(pipeline, x, group, params=given).mean() < 0.56


def test_in_a_pipeline_the_eraser_keeps_the_label_and_hides_the_group(data):
    x, label, group = data
    pipeline = make_pipeline(StandardScaler(), ConceptEraser(), LogisticRegression())
    given = {"concepteraser__groups": group, "concepteraser__covariates": label}
    assert cross_val_score(pipeline, x, label, params=given).mean() > 0.95
    assert cross_val_score(pipeline, x, group, params=given).mean() < 0.56


def test_the_eraser_keeps_a_frames_columns(data):
    x, _, group = data
    assert list(ConceptEraser().set_output(transform="pandas").fit_transform(x, group)) == list("abc")


def test_the_cfr_model_takes_names_and_mixed_covariates_and_can_be_pickled(data):
    x, label, group = data
    covariates = pd.DataFrame({"job": np.array(["nurse", "clerk"])[label], "age": np.arange(1_000.0) % 50})
    model = pickle.loads(pickle.dumps(clone(CounterfactualModel()).fit(x, group, covariates)))
    moved = model.transform(x, group, "m", covariates)
    np.testing.assert_allclose((moved - x)[group == "f"].mean(), [0, 4, 0], atol=0.2)
    np.testing.assert_allclose(model.transform(x, group, "m", covariates.astype({"age": int})), moved)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y, z: ConceptEraser("other").fit(x, z), "method must be one of"),
        (lambda x, y, z: ConceptEraser().fit(x, z[:5]), "one value, not blank"),
        (lambda x, y, z: ConceptEraser().fit(x, np.where(y, z, None)), "not blank"),
        (lambda x, y, z: ConceptEraser().fit(x, ["f"] * len(x)), "only one class"),
        (lambda x, y, z: ConceptEraser().fit(x, x.a), "Too many groups"),
        (lambda x, y, z: ConceptEraser().fit(x, z, covariates=y[:5]), "covariates for 5 rows"),
        (lambda x, y, z: ConceptEraser().fit(x, z, covariates=np.where(y, np.inf, 0)), "infinite"),
        (lambda x, y, z: CounterfactualModel().fit(x, ["x", *z[1:]]), "'x' has fewer than three rows"),
        (lambda x, y, z: CounterfactualModel().fit(x, z).transform(x, z, "x"), "'x' was not fitted"),
        (lambda x, y, z: CounterfactualModel().fit(x, z, y).transform(x, z, "f"), "same covariates"),
        (lambda x, y, z: CounterfactualModel().fit(x, z, y / 2).transform(x, z, "f", z), "same covariates"),
        (lambda x, y, z: CounterfactualModel().fit(x, z, z).transform(x, z, "f", z), "apart completely"),
    ],
)
def test_misuse_gets_a_sentence(data, call, message):
    with pytest.raises(InputError, match=message):
        call(*data)

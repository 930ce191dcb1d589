"""What a scorer answers is read as what it is: probabilities, or classes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

import evenhand
from evenhand import InputError
from evenhand.models.external.classes import base_scores
from evenhand.models.external.replies import read_reply

TABLE = pd.DataFrame({"g": list("ab") * 60, "x": np.arange(120)})
HIGH = (TABLE.x % 7 > 3).to_numpy()


def decisions(scorer, table=TABLE, **roles):
    audit = evenhand.audit(table, "g", features="x", scorer=scorer, skip_counterfactuals=True, **roles)
    return np.array([*audit.outline.classes, None])[audit.source.answered().decided].tolist()


def giving(answers):
    return lambda rows: np.asarray(answers)[rows.x]


@pytest.mark.parametrize("trees", [100, 300, 500, 1_000])
def test_a_forests_float32_sum_is_a_probability_and_a_real_excess_is_not(trees):
    total = np.full(trees, 1 / trees, np.float32).cumsum()[-1]
    reply = read_reply(np.array([[1 - total, total], [total, 1 - total], [-1.3e-6, 1 + 1.3e-6]]), 3)
    np.testing.assert_allclose(reply.values, [[0, 1], [1, 0], [0, 1]], atol=2e-5)
    assert 0 <= reply.values.min() <= reply.values.max() <= 1
    with pytest.raises(InputError, match="outside 0 to 1"):
        read_reply([0.5, total + 0.001], 2)


@pytest.mark.parametrize("seed", range(16))
def test_classes_are_read_by_name_whichever_is_positive_or_comes_first(serve, seed):
    rng = np.random.default_rng(seed)
    kinds = (0, 1), (1, 2), (-1, 1), ("approved", "denied"), ("no", "yes"), (0, 1, 2), ("a", "b", "c"), ("0", "1")
    classes = np.array(kinds[seed % 8])
    answers = np.r_[[rng.choice(classes)] * 40, rng.choice(classes, 80)]  # The first calls show only one.
    table, positive = TABLE.assign(y=rng.choice(classes, 120)), str(rng.choice(classes))
    served = serve(
        lambda body: {"predictions": answers[[row["x"] for row in body["dataframe_records"]]].tolist()}, "/invocations"
    )
    scorer = served.url if seed < 8 else giving(answers)
    assert decisions(scorer, table, label="y", positive=positive) == answers.astype(str).tolist()
    if len(classes) == 2:
        audit = evenhand.audit(TABLE, "g", features="x", scorer=scorer, positive=positive, skip_counterfactuals=True)
        assert (
            (audit.source.answered().decided == audit.source.rows.positive) == (answers.astype(str) == positive)
        ).all()


@pytest.mark.parametrize("answers", [HIGH, HIGH * 1.0])
def test_a_servers_predictions_are_classes_in_any_type_and_a_functions_are_asked_about(serve, answers):
    served = serve(lambda body: {"predictions": answers[[row["x"] for row in body["inputs"]]].tolist()})
    expected = np.where(HIGH, "1", "0").tolist()
    assert decisions(served.url, positive="0") == decisions(giving(answers)) == expected
    with pytest.raises(InputError, match="0=0,1=1 for classes, or 1=0,0=1 for that probability"):
        decisions(giving(answers), positive="0")
    assert decisions(giving(answers), positive="0", model_classes="0=0,1=1") == expected
    assert decisions(giving(~HIGH * 1.0), positive="0", model_classes="1=0,0=1") == expected


def test_a_functions_1_is_the_positive_word_and_a_servers_class_1_must_be_paired(serve):
    served = serve(lambda body: {"predictions": [int(HIGH[row["x"]]) for row in body["inputs"]]})
    expected = np.where(HIGH, "denied", "approved").tolist()
    roles = {"table": TABLE.assign(y=expected), "label": "y", "positive": "denied"}
    assert decisions(giving(HIGH * 1), **roles) == expected
    with pytest.raises(InputError, match="Say which is which"):
        decisions(served.url, **roles)
    assert decisions(served.url, **roles, model_classes="1=denied,0=approved") == expected
    assert decisions(giving(expected), positive="1", model_classes="denied=1,approved=0") == decisions(giving(HIGH))


@pytest.mark.parametrize("positive", ["0", "1"])
def test_probabilities_that_start_at_exactly_0_and_1_stay_probabilities(serve, positive):
    scores = [int(high) for high in HIGH[:100]] + [0.2, 0.4] * 10
    served = serve(lambda body: {"predictions": [scores[row["x"]] for row in body["inputs"]]})
    for scorer in (served.url, giving(scores)):
        decided = decisions(scorer, positive=positive, threshold=0.3)
        assert [name == positive for name in decided] == [score >= 0.3 for score in scores]


def test_a_threshold_takes_floats_of_0_and_1_for_probabilities_unless_they_are_a_servers_predictions(serve):
    def under(key):
        return serve(lambda body: {key: [float(HIGH[row["x"]]) for row in body["inputs"]]}).url

    for scorer in (giving(HIGH * 1.0), under("scores")):
        assert decisions(scorer, threshold=0.5) == np.where(HIGH, "1", "0").tolist()
    with pytest.raises(InputError, match="A threshold needs probabilities"):
        decisions(under("predictions"), threshold=0.5)


def test_a_threshold_is_refused_for_classes_and_is_put_to_a_trees_probabilities_or_to_a_column():
    ridge, tree = (model.fit(TABLE[["x"]], HIGH * 1) for model in (RidgeClassifier(), DecisionTreeClassifier()))
    for scorer in (giving(HIGH), giving(HIGH * 1), giving(np.where(HIGH, "yes", "no")), ridge):
        with pytest.raises(InputError, match="A threshold needs probabilities"):
            decisions(scorer, threshold=0.3)
    expected = np.where(HIGH, "1", "0").tolist()
    assert decisions(tree, threshold=0.3) == expected
    assert decisions(giving(HIGH * 1), TABLE.assign(p=TABLE.x / 120), score="p", threshold=0.3) == expected


@pytest.mark.parametrize(
    ("answers", "roles", "message"),
    [
        (np.where(HIGH, "approved", "denied"), {"positive": "aproved"}, "as the scorer spells it"),
        (["denied"] * 120, {"positive": "aproved"}, "never gives the positive class 'aproved', only 'denied'"),
        (np.where(HIGH, "approved", "denied"), {}, "'denied', which is no probability"),
        (TABLE.x % 5 + 1, {"positive": "1"}, "outside 0 to 1"),
        (np.r_[[2] * 100, [0.5] * 20], {"positive": "2"}, "outside 0 to 1"),
        (np.r_[[0.5] * 2, [2] * 118], {}, "2, which is outside 0 to 1"),
        (np.r_[[2] * 60, [0.5] * 60], {"positive": "2", "scorer_batch": 1}, "classes for some inputs"),
    ],
)
def test_answers_that_are_neither_probabilities_nor_the_tables_classes_are_refused(answers, roles, message):
    with pytest.raises(InputError, match=message):
        decisions(giving(answers), **roles)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("label", "positive", "high"),
    [
        ("LABEL_0", "1", "1"),
        ("LABEL_0", "0", "1"),
        ("toxic", "1", "1"),
        ("NEGATIVE", "1", "0"),
        ("spam", "spam", "spam"),
    ],
)
def test_one_logit_gives_the_probability_of_its_label(nested, label, positive, high):
    def score(rows):
        answers = [{"label": label, "score": 0.2 + 0.6 * HIGH[x]} for x in rows.x]
        return [[answer] for answer in answers] if nested else answers

    assert [name == high for name in decisions(score, positive=positive)] == HIGH.tolist()


@pytest.mark.parametrize("labels", [["LABEL_0"] * 120, ["LABEL_0"] * 119 + ["LABEL_1"]])
def test_only_the_top_label_is_not_taken_for_one_logit(labels):
    with pytest.raises(InputError, match="only its top label"):
        decisions(lambda rows: [[{"label": labels[x], "score": 0.9}] for x in rows.x], scorer_batch=1)


@pytest.mark.parametrize("classes", [(0, 1), ("approved", "denied")])
def test_a_correction_reads_the_classes_of_the_model_beneath_as_its_audit_did(classes):
    names = tuple(map(str, classes))
    scores = base_scores(read_reply([classes[1], None, classes[0]], 3), names, 0, ())
    np.testing.assert_array_equal(scores, [[0, 1], [np.nan, np.nan], [1, 0]])

"""Concept effects on simulated reviews, where every true effect is known."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.analyses.concepts import blocks as concepts
from evenhand.analyses.concepts.effects import concept_effects
from evenhand.analyses.concepts.scoring import distances
from evenhand.api import prepared
from evenhand.render.terminal import plain
from evenhand.report.summary import brief
from evenhand.results.result import select

EDITS = {"edit_set": "review", "edited_concept": "edited"}
ROLES = {"label": "stars", "concept": ["food", "noise"]}


def _stars(x):
    """Good food adds exactly two stars, and quiet nothing."""
    return 1 + 2 * (x[:, 0] > 2) + (x[:, 2] > 0)


def _probabilities(x):
    return 0.02 + 0.92 * np.eye(4)[_stars(x) - 1]


MODEL = SimpleNamespace(predict_proba=_probabilities, classes_=[1, 2, 3, 4])


def reviews(sets=300, tied=False):
    """Each original is followed by an edit of its food. Noise is blank in a third; with `tied`, it follows the food."""
    rng = np.random.default_rng(0)
    good = rng.random(sets) < 0.5
    quiet = np.repeat(np.where(tied & (rng.random(sets) < 0.7), good, rng.random(sets) < 0.5), 2)
    good = np.column_stack([good, ~good]).ravel()
    x = np.repeat(rng.normal(size=(sets, 6)) * [0.2, 0.2, 1, 1, 1, 1], 2, axis=0)
    x[:, 0] += 4 * good
    x[:, 1] += 4 * quiet
    table = pd.DataFrame({"review": np.repeat(np.arange(sets), 2), "edited": ["", "Food"] * sets, "stars": _stars(x)})
    noise = np.where(table.review % 3 == 0, "", np.where(quiet, "quiet", "loud"))
    return table.assign(food=np.where(good, "good", "bad"), noise=noise), x


def rating(audit, **who):
    return select(audit.concepts, outcome="rating", **who).iloc[0]


@pytest.fixture(scope="module")
def audit():
    table, x = reviews()
    return evenhand.audit(table, vectors=x, model=MODEL, **ROLES, **EDITS)


@pytest.mark.parametrize("estimator", ["adjusted", "paper", "means", "real"])
def test_each_estimator_finds_the_two_stars_in_both_directions(audit, estimator):
    food = rating(audit, concept="food", estimator=estimator, rows="edited")
    assert (food.source, food.target, food.n) == ("bad", "good", 90)
    assert food.value == pytest.approx(2, abs=0.06)
    assert food.low <= 2 <= food.high


def test_a_concept_that_does_nothing_has_no_effect_and_one_never_edited_has_no_real_one(audit):
    noise = rating(audit, concept="noise", estimator="adjusted", rows="all")
    assert noise.low <= 0 <= noise.high
    assert abs(noise.value) < 0.1
    assert "The effects of 'noise' leave out 200 rows where it is blank." in audit.notices
    real = rating(audit, concept="noise", estimator="real", rows="edited")
    assert real.n == 0
    assert np.isnan(real.value)


def test_no_change_is_off_by_the_whole_real_effect(audit):
    errors = audit.concept_errors.set_index(["estimator", "distance"]).value
    assert errors["none"].to_dict() == pytest.approx({"cosine": 1, "normdiff": 0.92 * 2**0.5, "l2": 0.92 * 2**0.5})
    assert errors["adjusted", "l2"] < 0.1


def test_the_cosine_is_the_true_one():
    found = distances(np.array([[3.0, 4], [0, 0], [6, 8]]), np.array([[4.0, 3], [4, 3], [3, 4]]))
    assert found == pytest.approx(np.array([[1 - 24 / 25, 0, 2**0.5], [1, 5, 5], [0, 5, 5]]))


def test_the_shift_of_means_moves_every_row_by_the_difference_of_the_training_means():
    table, x = reviews()
    smooth = SimpleNamespace(predict_proba=lambda x: 0.5 + np.outer(x[:, 0] + x[:, 3], [-0.02, 0.02]))
    table = table.assign(stars=table.stars > 2, part=np.where(table.index % 3 == 0, "test", "train"))
    audit = evenhand.audit(table, vectors=x, model=smooth, label="stars", concept="food", split="part")
    means = pd.Series(x[:, 0] + x[:, 3])[table.part == "train"].groupby(table.food).mean()
    (cell,) = select(audit.concepts, estimator="means").to_dict("records")
    assert cell["outcome"] == "probability"
    assert cell["value"] == pytest.approx(0.02 * (means["good"] - means["bad"]), abs=1e-6)


def test_holding_another_concept_fixed_removes_its_borrowed_effect():
    table, x = reviews(1_200, tied=True)
    originals = {"table_or_path": table[::2], "vectors": x[::2], "model": MODEL, "label": "stars", "concept": "noise"}
    plain, held = (evenhand.audit(**originals, adjust_for=fixed) for fixed in (None, "food"))
    assert rating(plain, estimator="means").value > 0.5
    assert abs(rating(held, estimator="means").value) < 0.1


def test_values_that_the_fixed_columns_tell_apart_have_an_undefined_effect():
    table, x = reviews(100)
    audit = evenhand.audit(table.assign(copy=table.food), vectors=x, model=MODEL, adjust_for="copy", **ROLES)
    assert np.isnan(rating(audit, concept="food", estimator="adjusted").value)


def test_an_original_and_its_edits_stay_on_one_side(audit):
    model = audit.source.model()
    sets, split = model.inputs.cells // 2, model.folds[0].split
    assert not set(sets[split.train]) & set(sets[split.report])


def test_the_rows_of_a_cell_average_to_it(audit):
    rows = audit.source.fitted(concept_effects).cell_rows("food", "adjusted", "bad", "good", edited=True)
    change = (rows["after: "] - rows["before: "]) * np.where(rows.to == "good", 1, -1)
    assert change.mean() == pytest.approx(rating(audit, concept="food", estimator="adjusted", rows="edited").value)
    assert (rows.edit == rows.index + 1).all()


def test_edits_that_cannot_be_paired_are_counted():
    table, x = reviews()
    table = table.assign(part=np.where(table.review < 100, "test", "train"))
    table.loc[[1, 3], "edited"] = "price"
    table.loc[4, "review"] = 999
    table.loc[7, "food"] = table.food[6]
    table.loc[9, "food"] = ""
    audit = evenhand.audit(table, vectors=x, model=MODEL, split="part", **ROLES, **EDITS)
    assert set(audit.concept_errors.n) == {95}
    assert [text.split()[6] for text in audit.notices if text.startswith("The real edit pairs")] == list("2111")


def test_both_grids_share_one_colour_scale(audit):
    estimated, real = concepts.grid_charts(concepts.compared(audit, "", "paper", edited=True))
    largest = max(chart.cells.value.abs().max() for chart in (estimated, real))
    assert estimated.span == real.span == (-largest, largest)


def test_an_audit_with_no_protected_column_is_summarised_saved_and_printed(audit, tmp_path, pdf_text):
    audit.save(tmp_path / "audit")
    again = evenhand.load(tmp_path / "audit")
    assert not again.has_rows
    assert json.loads(again.to_json())["tables"] == json.loads(audit.to_json())["tables"]
    assert plain(brief(again)).startswith(
        "Over all held-out rows, by the estimate (adjusted), changing 'food' from bad to good"
    )
    report = " ".join(pdf_text(again.to_pdf(include_rows=True)))
    assert "No groups are compared" in report
    assert "has the real edits' sign in 1 of 1 cells" in report


def test_a_picked_cell_gives_the_real_edits_and_the_estimate_each_under_its_own_name(audit):
    grids = concepts.compared(audit, "", "adjusted", edited=True)
    real, estimated = (own.text for own in concepts.picked_blocks(audit, grids, concepts.leading(grids).name, ""))
    assert (real[:13], estimated[:15]) == ("By real edits", "By the estimate")
    for text, estimator in ((real, "real"), (estimated, "adjusted")):
        assert f"by {rating(audit, estimator=estimator, rows='edited', concept='food').value:+.2f} (" in text


def test_edit_columns_named_in_another_case_are_saved_with_the_rows(tmp_path):
    table = reviews(60)[0].assign(size=np.arange(120) % 7)
    roles = {"features": "size", "edit_set": "REVIEW", "edited_concept": "Edited"}
    evenhand.audit(table, label="stars", concept="food", **roles).save(tmp_path / "audit", include_rows=True)
    assert {"review", "edited"} <= set(evenhand.load(tmp_path / "audit").table.frame)


def test_an_audit_with_no_verdicts_does_not_pass_a_gate(audit):
    with pytest.raises(InputError, match="no verdict"):
        audit.passes()


def test_concepts_join_an_audit_of_groups():
    table, x = reviews(100)
    audit = prepared(table, None, {"protected": "noise", "vectors": x, "label": "stars", "concept": "food"})
    audit.run("groups")
    audit.run("concepts")
    assert rating(audit, estimator="adjusted").value == pytest.approx(2, abs=0.2)
    assert set(audit.findings.attribute) == {"noise"}


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"concept": "stars"}, "cannot be a concept"),
        ({"concept": "review"}, "Too many values of 'review'"),
        ({"edit_set": "review"}, "Name all three"),
        (EDITS | {"edited_concept": "noise"}, "names none of the concepts"),
        (EDITS | {"edit_set": "absent"}, "There is no column 'absent'"),
        ({"fail_on": "flagged"}, "about a protected column"),
        ({"vectors": None, "label": None, "prediction": "stars"}, "need the model's input"),
    ],
)
def test_roles_that_make_no_grid_are_refused(roles, message):
    table, x = reviews(100)
    with pytest.raises(InputError, match=message):
        evenhand.audit(table, **{"vectors": x} | ROLES | roles)

import numpy as np
import pandas as pd
import pytest
from simulations import Known, gaussian, people, rates, shifts_of

import evenhand
from evenhand import InputError
from evenhand.analyses.counterfactuals import intervention
from evenhand.models import inputs
from evenhand.progress import Cancelled


def shift(audit, estimator="adjusted", source="0", target="1", table="shifts"):
    rows = audit.tables[table].query("estimator == @estimator and source == @source and target == @target")
    return (rows[rows["class"] == "1"] if "class" in rows else rows).iloc[0]


def noticed(audit, words):
    return any(words in notice for notice in audit.notices)


def reading(width, *weights):
    """A model whose logit for class 1 weighs the first dimensions."""
    return Known(np.column_stack([np.zeros(width), np.pad(weights, (0, width - len(weights)))]))


def world(rows=1_500, width=4, leak=1.0, groups=2):
    """The label moves the first dimension, each step of the group moves the second, and the model reads both."""
    rng = np.random.default_rng(0)
    label, group = people(rng, rows)
    group = np.where(rng.random(rows) < 2 / groups, group, rng.integers(groups, size=rows))
    x = rng.normal(size=(rows, width))
    x[:, :2] += np.column_stack([3 * label - 1.5, leak * (group - 0.5)])
    return pd.DataFrame({"label": label, "group": group}), {"vectors": x, "model": reading(width, 1.0, 1.0)}


def true_shift(frame, roles, steps):
    x, model = roles["vectors"][frame.group == 0], roles["model"]
    return (model.predict_proba(x + steps * np.eye(x.shape[1])[1]) - model.predict_proba(x))[:, 1].mean()


@pytest.fixture(scope="module")
def leaky():
    frame, roles = world()
    return shifts_of(frame, **roles)


def test_a_group_that_never_touches_the_input_is_not_accused():
    measured = rates(gaussian, 4, leak=0)
    assert measured.flagged == 0
    assert measured.paper_flagged == 1
    assert measured.value == pytest.approx(0, abs=0.02)


def test_a_leak_that_moves_the_prediction_by_a_tenth_is_flagged():
    measured = rates(gaussian, 4, leak=0.42)
    assert measured.true == pytest.approx(0.1, abs=0.01)
    assert measured.value == pytest.approx(measured.true, abs=0.02)
    assert measured.flagged == 1


@pytest.mark.parametrize("options", [{}, {"erasure": "leace"}, {"stochastic": True}])
def test_the_interval_holds_the_true_shift_and_the_published_estimator_overshoots(options):
    frame, roles = world()
    audit, true = shifts_of(frame, **roles, **options), true_shift(frame, roles, 1)
    found = shift(audit)
    assert found.low < true < found.high < shift(audit, "paper").low
    assert (found.verdict, found.n) == ("flagged", (frame.group == 0).sum())
    assert found.noise_floor < true / 2


def test_the_interval_includes_the_uncertainty_of_the_fit(leaky):
    found = shift(leaky)
    moved = leaky.counterfactuals.moved_rows("group", "adjusted", "0", "1")
    change = moved["after: 1"] - moved["before: 1"]
    assert found.value == pytest.approx(change.mean())
    assert found.high - found.value > 3 * 1.96 * change.sem()


def test_flips_effects_and_pairs_count_the_rows_that_are_shown(leaky):
    audit = leaky
    moved = audit.counterfactuals.moved_rows("group", "adjusted", "0", "1")
    flips, pair = shift(audit, table="flips"), shift(audit, table="pairs")
    right = moved[(moved.true == "1") & (moved.after == "1")]
    assert (flips.k, flips.n) == ((moved.before != moved.after).sum(), len(moved))
    assert (pair.predicted, pair.true, pair.k, pair.n) == ("0", "1", (right.before == "0").sum(), len(right))
    assert pair.low < pair.value == pair.k / pair.n < pair.high
    assert audit.effects.query("estimator == 'adjusted' and source == '0'").k.sum() == len(moved)
    assert moved.effect.is_monotonic_decreasing
    assert audit.pairs.low.is_monotonic_decreasing
    assert (audit.pairs.k > 0).all()


def test_every_pair_of_four_groups_is_moved_with_its_own_shift():
    frame, roles = world(3_000, leak=0.5, groups=4)
    audit = shifts_of(frame, **roles)
    assert len(audit.shifts) == 2 * 12 * 2
    for target in (1, 2, 3):
        found = shift(audit, target=str(target))
        assert found.low < true_shift(frame, roles, target / 2) < found.high


def test_fewer_rows_than_dimensions_give_an_interval_that_holds_the_truth():
    frame, roles = world(120, 70, leak=3)
    found = shift(shifts_of(frame, **roles))
    assert 0 < found.low < true_shift(frame, roles, 3) < found.high


def test_the_direction_decides_whether_the_label_is_held_fixed():
    frame, roles = world(leak=0)
    assert abs(shift(shifts_of(frame, **roles)).value) < 0.03
    assert shift(shifts_of(frame, **roles, direction="causal")).low > 0.2


@pytest.mark.parametrize("kind", ["number", "category"])
def test_a_named_column_is_held_fixed(kind):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=2_000)
    years = rng.binomial(6, 0.3 + 0.3 * group)
    skill = rng.normal(years - 3)
    frame = pd.DataFrame({"group": group, "skill": skill, "label": rng.logistic(skill) > 0}).astype({"label": int})
    frame["years"] = years if kind == "number" else [f"band {value}" for value in years]
    assert shift(shifts_of(frame, features="skill")).low > 0.2
    held = shift(shifts_of(frame, features="skill", adjust_for="years"))
    assert -0.05 < held.low < 0 < held.high < 0.05


def test_many_covariates_do_not_turn_a_real_shift_into_the_noise_floor():
    frame, roles = world()
    extra = pd.DataFrame(np.random.default_rng(1).normal(size=(len(frame), 8)), columns=list("abcdefgh"))
    audit = shifts_of(frame.join(extra), **roles, adjust_for=list(extra))
    assert shift(audit).noise_floor < shift(audit).value / 2
    assert not noticed(audit, "only one group")


def test_groups_that_the_label_tells_apart_have_no_adjusted_shift():
    frame, roles = world(300)
    audit = shifts_of(frame.assign(group=frame.label), **roles)
    assert np.isnan(shift(audit).value)
    assert shift(audit).verdict == "not_applicable"
    assert noticed(audit, "apart completely")
    with pytest.raises(InputError, match="can be moved"):
        audit.counterfactuals.moved_rows("group", "adjusted", "0", "1")


def test_a_covariate_value_with_one_group_is_named():
    frame, roles = world(300)
    frame["site"] = np.where((frame.group == 1) & (frame.index < 60), "east", "west")
    count = (frame.site == "east").sum()
    assert noticed(shifts_of(frame, **roles, adjust_for="site"), f"'site' hold only one group ({count} rows)")


def test_missing_labels_bring_no_accusation_while_enough_remain():
    frame, roles = world(4_000, leak=0)
    audit = shifts_of(frame.assign(label=frame.label.where(frame.index % 3 == 0)), **roles)
    assert shift(audit).low < 0 < shift(audit).high
    assert shift(audit).n == (frame.group == 0).sum()
    assert noticed(audit, "fitted on the labelled rows only")


def test_with_no_labels_the_user_is_told_that_a_shift_may_not_be_real():
    frame, roles = world(300)
    assert noticed(shifts_of(frame, **roles, label=None), "show one that is not there")


def test_a_small_group_is_left_out_of_the_counterfactuals_only():
    frame, roles = world(400)
    frame.loc[:11, "group"] = 7
    audit = shifts_of(frame, **roles)
    assert set(audit.shifts.source) == set(audit.run("geometry").tables["geometry"].group) == {"0", "1"}
    assert "7" in set(audit.run("groups").tables["groups"].group)
    assert noticed(audit, "leave out '7' (12 rows): a group needs 20 distinct training rows")


@pytest.mark.parametrize("rows", [3, 30])
def test_a_tiny_table_keeps_its_group_rates(rows):
    frame, roles = world(rows)
    audit = evenhand.audit(frame.assign(group=frame.index % 2), "group", label="label", **roles)
    assert "shifts" not in audit.tables
    assert audit.groups.query("metric == 'selection_rate'").n.sum() == rows
    assert "fewer than two groups" in audit.lacks("shifts")


def test_past_the_limit_on_groups_the_largest_are_kept_and_the_rest_named(monkeypatch):
    monkeypatch.setattr(intervention, "MOST_GROUPS", 2)
    frame, roles = world(600, groups=3)
    audit = shifts_of(frame, **roles)
    assert set(audit.shifts.source) == {"0", "1"}
    assert noticed(audit, f"leave out '2' ({(frame.group == 2).sum()} rows): they compare the 2 largest")


def test_copies_of_the_rows_add_no_confidence(monkeypatch):
    monkeypatch.setattr(inputs, "row_order", lambda _, rows, __: np.arange(len(rows)))  # One draw for both tables.
    frame, roles = world(300, 32)
    once = shifts_of(frame, **roles)
    copied = shifts_of(
        pd.concat([frame] * 5, ignore_index=True), **roles | {"vectors": np.tile(roles["vectors"], (5, 1))}
    )
    for table in ("shifts", "flips", "pairs", "model"):
        np.testing.assert_allclose(*(own.tables[table][["value", "low", "high"]] for own in (copied, once)), atol=1e-3)


def test_test_rows_play_no_part_in_the_fit():
    frame, roles = world(400)
    frame["split"] = np.where(frame.index < 300, "train", "test")
    disturbed = roles["vectors"] + np.outer((frame.index >= 350) * frame.group, [9, 9, 9, 9])
    a, b = (
        shifts_of(frame, vectors=x, split="split").counterfactuals.moved_rows("group", "adjusted", "0", "1")
        for x in (roles["vectors"], disturbed)
    )
    assert len(a) == (frame.group[300:] == 0).sum()
    pd.testing.assert_frame_equal(a, b)


@pytest.mark.parametrize("column", ["group", "name"])
def test_the_direct_effect_is_that_of_changing_the_protected_column_alone(column):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=3_000)
    frame = pd.DataFrame({"group": group, "name": np.array(["0 a", "1 b"])[group], "skill": rng.normal(group - 0.5)})
    model, x = reading(2, 1.0, 1.0), frame[["group", "skill"]].to_numpy()
    frame["label"] = (rng.random(3_000) < model.predict_proba(x)[:, 1]).astype(int)
    own = column == "group"
    audit = shifts_of(frame, protected=column, features=[column, "skill"], model=model if own else None)
    direct, total = (audit.tables[name].query("`class` == '1'").iloc[0].value for name in ("direct", "shifts"))
    before = x[group == 0]
    for found, step, error in ((direct, [1, 0], 1e-9 if own else 0.03), (total, [1, 1], 0.03)):
        true = (model.predict_proba(before + step) - model.predict_proba(before))[:, 1].mean()
        assert found == pytest.approx(true, abs=error)


@pytest.mark.parametrize(("values", "erasure"), [(np.ones(200), "orthogonal"), (np.arange(200) % 2 * 5.0, "leace")])
def test_a_lone_feature_that_is_constant_or_is_the_group_gives_the_exact_shift(values, erasure):
    frame = pd.DataFrame({"group": np.arange(200) % 2, "a": values})
    audit = shifts_of(frame, label=None, features="a", model=reading(1, 1.0), positive="1", erasure=erasure)
    assert shift(audit).value == pytest.approx(0 if values.std() == 0 else 1 / (1 + np.exp(-5)) - 0.5, abs=1e-6)
    assert np.isfinite(audit.run("geometry").tables["geometry"][["perpendicular", "parallel", "moved"]]).all(axis=None)


def test_the_nearest_rows_are_the_targets_closest_to_the_counterfactual():
    frame, roles = world(200, leak=0)
    x = np.vstack([roles["vectors"], roles["vectors"] + [0, 9, 0, 0]])
    frame = pd.concat([frame.assign(group=0), frame.assign(group=1)], ignore_index=True)
    fitted = shifts_of(frame, **roles | {"vectors": x}).counterfactuals
    near = fitted.nearest("group", "adjusted", "0", "1", 8)
    assert near.index[0] == 208
    assert len(near) == 3
    assert near.distance.is_monotonic_increasing
    with pytest.raises(InputError, match="not a held-out row of '0'"):
        fitted.nearest("group", "adjusted", "0", "1", 208)
    with pytest.raises(InputError, match="'9' is not among the fitted groups"):
        fitted.nearest("group", "adjusted", "0", "9", 8)


@pytest.mark.parametrize(("groups", "erasure"), [(2, "orthogonal"), (3, "orthogonal"), (3, "leace")])
def test_the_geometry_puts_moved_rows_among_the_other_group(groups, erasure):
    frame, roles = world(leak=8, groups=groups)
    fitted, last = shifts_of(frame, **roles, erasure=erasure).counterfactuals, str(groups - 1)
    tables = fitted.plane("group", "adjusted", "0", last)
    means, half = tables["geometry"].groupby("group")[["parallel", "moved"]].mean(), 4 * (groups - 1)
    np.testing.assert_allclose(means.loc[["0", last]], [[-half, half], [half, -half]], atol=0.3)
    lines = tables["geometry_lines"].groupby("group").parallel.mean()
    np.testing.assert_allclose(lines, np.linspace(-half, half, groups), atol=0.3)
    assert means.moved.isna().sum() == groups - 2
    assert "draw a sample" in fitted.geometry().notices[0]


def test_the_published_move_lands_on_the_targets_regression_line():
    frame, roles = world(width=2, leak=8)
    tables = shifts_of(frame, **roles).counterfactuals.plane("group", "paper", "0", "1")
    points, line = tables["geometry"].query("group == '0'"), tables["geometry_lines"].query("group == '1'")
    expected = np.polynomial.Polynomial.fit(line.perpendicular, line.parallel, 1)(points.perpendicular)
    np.testing.assert_allclose(points.moved, expected, atol=1e-6)


@pytest.mark.full_probes
def test_erasure_stops_a_linear_probe_and_not_a_nonlinear_one():
    frame, roles = world(1_000, leak=5)
    roles["vectors"][:, 2] *= np.where(frame.group == 1, 10, 0.1)
    probes = shifts_of(frame, **roles).run("probes").tables["probes"].set_index(["erasure", "probe"])
    assert probes.value["original", "linear"] > 0.95
    assert probes.baseline["adjusted", "linear"] == pytest.approx(0.8, abs=0.05)
    for erasure in ("paper", "adjusted"):
        assert probes.low[erasure, "linear"] < probes.baseline[erasure, "linear"] < probes.low[erasure, "nonlinear"]


def test_the_same_seed_gives_the_same_figures():
    frame, roles = world(200)
    a, b, c = (shifts_of(frame, vectors=roles["vectors"], stochastic=True, seed=seed).shifts for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(a, b)
    assert not a.equals(c)


@pytest.mark.slow
@pytest.mark.lowest
def test_umap_separates_the_groups_before_erasure_and_mixes_them_after(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # Compiling takes longer than laying out these few rows without it.
    frame, roles = world(100, leak=30)
    maps = shifts_of(frame.assign(label=frame.index % 2), **roles).include("umap").tables["umap"]

    def beside_own_group(stage):
        own = maps[maps.erasure == stage]
        points = own[["x", "y"]].to_numpy()
        neighbour = np.argsort(np.linalg.norm(points[:, None] - points, axis=2))[:, 1]
        return (own.group.to_numpy()[neighbour] == own.group).mean()

    assert beside_own_group("original") == 1
    assert max(beside_own_group("paper"), beside_own_group("adjusted")) < 0.85


def test_umap_can_be_cancelled(leaky):
    def cancel(step, done):
        raise Cancelled

    with pytest.raises(Cancelled):
        leaky.run("umap", cancel)
    assert not leaky.has_run("umap")


def test_a_space_too_small_for_umap_is_named():
    frame, roles = world(200, 2)
    assert "no UMAP map of 'group'" in shifts_of(frame, **roles).run("umap").notices[0]

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

from evenhand import ConceptEraser, CounterfactualModel
from evenhand.stats.cfr import fit_cfr
from evenhand.stats.erasure import adjust
from evenhand.stats.low_rank import BaseScatter, LowRankMoments
from evenhand.stats.moments import Moments, group_moments

ERASURES = ["orthogonal", "leace"]
SHAPES = [(600, 8, 2), (600, 8, 4), (45, 100, 3)]


def grouped(rows, width, groups, seed=0):
    """Correlated rows with a mean for each group, the groups, and those means."""
    rng = np.random.default_rng(seed)
    z, means = np.arange(rows) % groups, 2 * rng.normal(size=(groups, width))
    mixing = np.eye(width) + rng.normal(size=(width, width)) / np.sqrt(width) / 2
    return rng.normal(size=(rows, width)) @ mixing + means[z], z, means


def confounded(rows=6_000):
    """The label moves the first dimension by 3, and the group, which follows it 80/20, moves the second by 1."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=rows)
    z = np.where(rng.random(rows) < 0.8, y, 1 - y)
    return rng.normal(size=(rows, 4)) + np.outer(y, [3, 0, 0, 0]) + np.outer(z, [0, 1, 0, 0]), y, z


def cross_covariance(x, z):
    return np.abs((x - x.mean(0)).T @ np.eye(z.max() + 1)[z]).max() / len(x)


def assert_same(a, b):
    assert a.count == b.count
    np.testing.assert_allclose(a.mean, b.mean, atol=1e-9)
    np.testing.assert_allclose(a.scatter, b.scatter, rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize("offset", [0, 1e7])
def test_merged_and_subtracted_moments_equal_those_of_the_rows(offset):
    x = grouped(500, 6, 2)[0] + offset
    whole, parts = Moments.of(x), [Moments.of(part) for part in np.split(x, [0, 1, 130, 400])]
    np.testing.assert_allclose(whole.scatter / 499, np.cov(x.T))
    assert_same(sum(parts[1:], parts[0]), whole)
    assert_same(whole - parts[-1], Moments.of(x[:400]))
    assert_same(whole - parts[0], whole)
    assert (whole - whole).count == 0


def test_group_moments_in_chunks_equal_those_of_the_chosen_rows():
    x, z, _ = grouped(40_000, 3, 2)
    rows = np.arange(35_000)
    moments = group_moments(x[:, :2], x[:, 2:], z, 3, rows)
    assert_same(moments[1], Moments.of(x[rows][z[rows] == 1]))
    assert moments[2].count == 0


@pytest.mark.parametrize("method", ERASURES)
@pytest.mark.parametrize("shape", SHAPES)
def test_cross_covariance_is_zero_after_erasure(shape, method):
    x, z, _ = grouped(*shape)
    eraser = ConceptEraser(method).fit(x, z)
    erased = eraser.transform(x)
    assert cross_covariance(x, z) > 0.1
    assert cross_covariance(erased, z) < 1e-9
    assert eraser.basis_.shape[1] == np.linalg.matrix_rank(x - erased, tol=1e-6) == shape[2] - 1
    np.testing.assert_allclose(eraser.transform(erased), erased, atol=1e-9)


@pytest.mark.parametrize("method", ERASURES)
@pytest.mark.parametrize("groups", [2, 4])
def test_a_probe_learns_before_erasure_and_not_after(groups, method):
    x, z, _ = grouped(4_000, 8, groups)
    erased = ConceptEraser(method).fit(x[:2_000], z[:2_000]).transform(x)
    before, after = (
        LogisticRegression().fit(own[:2_000], z[:2_000]).score(own[2_000:], z[2_000:]) for own in (x, erased)
    )
    assert before > 0.95
    assert after == pytest.approx(1 / groups, abs=0.04)


@pytest.mark.parametrize("shape", SHAPES)
def test_leace_equals_concept_erasure(shape):
    x, z, _ = grouped(*shape)
    inputs = torch.tensor(x)
    peer = LeaceEraser.fit(inputs, torch.tensor(np.eye(shape[2])[z]), shrinkage=False, constrain_cov_trace=False)
    np.testing.assert_allclose(ConceptEraser("leace").fit_transform(x, z), peer(inputs).numpy(), atol=1e-7)


@pytest.mark.parametrize("method", ERASURES)
def test_only_the_directions_in_which_means_differ_are_erased(method):
    noise = np.tile(grouped(100, 5, 1)[0], (3, 1))
    z = np.repeat([0, 1, 2], 100)
    assert ConceptEraser(method).fit(noise + np.outer(z, np.ones(5)), z).basis_.shape == (5, 1)
    np.testing.assert_array_equal(ConceptEraser(method).fit_transform(noise, z), noise)
    moved = CounterfactualModel(erasure=method, stochastic=True).fit(noise, z).transform(noise, z, 1)
    np.testing.assert_array_equal(moved, noise)


@pytest.mark.parametrize("method", ERASURES)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_published_cfr_is_the_erased_row_plus_scikit_learns_ridge(shape, method):
    x, z, _ = grouped(*shape)
    model = CounterfactualModel("paper", method).fit(x, z)
    basis, regression = model.basis_, model.cfr_.regressions[1]
    parallel = x @ model.cfr_.projection.dual
    rest = x - parallel @ basis.T
    ridge = Ridge(regression.strength).fit(rest[z == 1], parallel[z == 1])
    expected = rest + ridge.predict(rest).reshape(parallel.shape) @ basis.T
    np.testing.assert_allclose(model.transform(x, z, 1), expected, atol=1e-7)


def test_the_ridge_strength_minimises_generalised_cross_validation():
    x, z, _ = grouped(120, 30, 2)
    model = CounterfactualModel().fit(x, z)
    parallel = x[z == 0] @ model.basis_
    rest = x[z == 0] - parallel @ model.basis_.T

    def error(strength):
        hat = Ridge(strength).fit(rest, np.eye(60)).predict(rest)
        return np.square(parallel - hat @ parallel).sum() / (60 - np.trace(hat)) ** 2

    chosen = model.cfr_.regressions[0].strength
    assert error(chosen) == pytest.approx(min(error(chosen * 10 ** (step / 4)) for step in range(-8, 9)))


def test_a_refit_on_the_same_moments_gives_the_same_fit():
    x, y, z = confounded(500)
    moments = group_moments(x, np.eye(2)[y], z, 2)
    first = fit_cfr(moments, 4, "adjusted")
    for a, b in zip(first.regressions, fit_cfr(moments, 4, "adjusted", like=first).regressions, strict=True):
        np.testing.assert_allclose(a(x), b(x), atol=1e-9)
        np.testing.assert_allclose(a.noise, b.noise)


def test_copies_of_the_rows_change_neither_the_fit_nor_its_noise():
    x, z, _ = grouped(80, 40, 2)
    once, thrice = (
        CounterfactualModel(stochastic=True, random_state=0).fit(np.tile(x, (copies, 1)), np.tile(z, copies))
        for copies in (1, 3)
    )
    np.testing.assert_allclose(thrice.transform(x, z, 1), once.transform(x, z, 1), atol=1e-6)


def test_adjustment_equals_the_joint_regression_on_groups_and_covariates():
    x, y, z = confounded(500)
    covariates = np.column_stack([y, np.random.default_rng(1).normal(z + x[:, 2])])
    adjustment = adjust(group_moments(x, covariates, z, 2), 4)
    effect = LinearRegression().fit(np.column_stack([covariates, z]), x).coef_[:, :2].T
    np.testing.assert_allclose(adjustment.effect, effect, atol=1e-9)
    assert_same(adjustment.moments[1], Moments.of((x - covariates @ effect)[z == 1]))


def test_the_published_move_carries_the_label_and_the_adjusted_one_does_not():
    x, y, z = confounded()
    paper, adjusted = (
        (CounterfactualModel(name).fit(x, z, y).transform(x, z, 1, y) - x)[z == 0].mean(0)
        for name in ("paper", "adjusted")
    )
    np.testing.assert_allclose(paper, [3 * 0.6, 1, 0, 0], atol=0.1)
    np.testing.assert_allclose(adjusted, [0, 1, 0, 0], atol=0.1)


@pytest.mark.parametrize("method", ERASURES)
def test_adjusted_erasure_removes_the_group_within_labels_and_keeps_the_label(method):
    x, y, z = confounded()
    erased = ConceptEraser(method).fit_transform(x, groups=z, covariates=y)
    label, group = LinearRegression().fit(np.column_stack([y, z]), erased).coef_.T
    np.testing.assert_allclose(group, 0, atol=1e-9)
    assert label[0] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("stochastic", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_an_adjusted_move_to_ones_own_group_changes_nothing(shape, stochastic):
    x, z, _ = grouped(*shape)
    label = np.arange(len(x)) % 5
    model = CounterfactualModel(stochastic=stochastic).fit(x, z, label)
    np.testing.assert_array_equal(model.transform(x, z, z, label), x)


@pytest.mark.parametrize("method", ERASURES)
def test_adjusted_moves_among_many_groups_find_the_true_rows_and_can_be_undone(method):
    x, z, means = grouped(8_000, 8, 4)
    model, target = CounterfactualModel(erasure=method).fit(x, z), (z + 2) % 4
    moved = model.transform(x, z, target)
    assert np.abs(moved - (x - means[z] + means[target])).mean() < 0.08
    np.testing.assert_allclose(model.transform(moved, target, z), x, atol=1e-9)


def test_with_fewer_rows_than_dimensions_new_rows_still_move_close_to_the_truth():
    x, z, means = grouped(500, 200, 2)
    moved = CounterfactualModel().fit(x[:100], z[:100]).transform(x[100::2], 0, 1)
    step = means[1] - means[0]
    assert np.linalg.norm(moved - x[100::2] - step, axis=1).max() < 0.15 * np.linalg.norm(step)


@pytest.mark.parametrize("estimator", ["paper", "adjusted"])
def test_the_stochastic_form_gives_moved_rows_the_targets_spread(estimator):
    rng, z = np.random.default_rng(0), np.arange(10_000) % 2
    x = rng.normal(size=(10_000, 3))
    x[:, 0] = x[:, 0] * (1 + z) + 10 * z

    def moved(**options):
        return CounterfactualModel(estimator, **options).fit(x, z).transform(x[z == 0], 0, 1)

    noisy = moved(stochastic=True, random_state=1)
    assert (noisy[:, 0].mean(), noisy[:, 0].std()) == pytest.approx((10, 2), abs=0.1)
    assert moved()[:, 0].std() == pytest.approx(0 if estimator == "paper" else 1, abs=0.1)
    np.testing.assert_array_equal(noisy, moved(stochastic=True, random_state=1))


@pytest.mark.parametrize("estimator", ["adjusted", "paper"])
def test_a_refit_from_few_rows_is_the_refit_from_their_moments(estimator):
    rng = np.random.default_rng(0)
    z, weight, c = np.arange(150) % 3, rng.uniform(0.2, 3, 150), rng.normal(size=(150, 2))
    x = 1e4 + rng.normal(size=(150, 8)) @ rng.normal(size=(8, 80)) + 0.05 * rng.normal(size=(150, 80)) + c[:, :1]
    joint, lost = np.hstack([x, c]), (rng.random(150) < 0.1) & (z > 0)
    whole = group_moments(x, c, z, 3, weight=weight)
    first = fit_cfr(whole, 80, estimator)
    expected = fit_cfr(group_moments(x, c, z, 3, np.flatnonzero(~lost), weight), 80, estimator, like=first)

    def thin(rows):
        return [LowRankMoments.of(joint[rows & (z == group)], weight[rows & (z == group)]) for group in range(3)]

    updated = [
        LowRankMoments.between(own, BaseScatter(own.scatter), part) for own, part in zip(whole, thin(lost), strict=True)
    ]
    for moments in (thin(~lost), updated):
        found = fit_cfr(moments, 80, estimator, like=first)
        for seed in (None, 1):
            a, b = (own.move(x, c, 0, 2, seed and np.random.default_rng(seed)) for own in (found, expected))
            np.testing.assert_allclose(a - x, b - x, atol=1e-6)


def test_a_ridge_is_solved_where_rounding_has_made_the_scatter_indefinite():
    moments = Moments(3, np.zeros(2), np.diag([1.0, -3e-9]))
    np.testing.assert_allclose(moments.ridge(1e-9, np.ones((2, 1))), [[1], [-5e8]])

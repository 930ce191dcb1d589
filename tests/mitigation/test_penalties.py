from dataclasses import replace

import numpy as np
import pytest
import torch

from evenhand.analyses.mitigation import training
from evenhand.analyses.mitigation.penalties import mmd
from evenhand.analyses.mitigation.recipes import PAPER, Kernel, Recipe
from evenhand.analyses.mitigation.training import Sample, batches, initial_layers, train


def textbook(log_probabilities, label, group, kernel):
    """Both penalties of one model, from the definition: rows are [rows, classes]."""
    if kernel.log:
        gram = torch.exp(-(log_probabilities[:, None] - log_probabilities).square().sum(-1) / (2 * kernel.bandwidth**2))
    else:
        probabilities = log_probabilities.exp()
        gram = torch.exp(-(probabilities[:, None] - probabilities).square() / (2 * kernel.bandwidth**2)).mean(-1)

    def within(side):
        block, size = gram[side][:, side], side.sum()
        return (block.sum() - size) / (size * (size - 1)) if kernel.unbiased else block.mean()

    def each_against_the_rest(rows):
        sides = [(rows & (group == own), rows & (group != own) & (group >= 0)) for own in range(group.max() + 1)]
        terms = [
            within(a) + within(b) - 2 * gram[a][:, b].mean()
            for a, b in sides
            if min(a.sum(), b.sum()) > kernel.unbiased
        ]
        return sum(terms) / max(len(terms), 1)

    classes = log_probabilities.shape[1]
    conditional = sum(each_against_the_rest(label == own) for own in range(classes)) * 2 / classes
    return torch.stack([each_against_the_rest(label >= 0), conditional])


@pytest.mark.parametrize(("classes", "groups"), [(2, 2), (2, 5), (4, 3)])
@pytest.mark.parametrize(
    ("kernel", "tolerance"),
    [
        (Kernel(), 2e-4),
        (Kernel(0.1), 1e-3),
        (Kernel(1.0, unbiased=False), 1e-5),
        (Kernel(2, log=True), 1e-12),
        (PAPER.kernel, 1e-12),
    ],
)
def test_value_and_gradient_equal_the_exact_kernels(classes, groups, kernel, tolerance):
    torch.manual_seed(classes + groups)
    label, group = torch.randint(classes, (2, 90)), torch.randint(-1, groups, (2, 90))
    group[(label == 0) & (group == 1)] = 0  # An empty cell.
    logits = (2 * torch.randn(2, 3, classes, 90) + group[:, None, None] * torch.randn(classes, 1)).double()
    log_probabilities = logits.requires_grad_().log_softmax(2)
    ours = mmd(log_probabilities, label, group, groups, kernel)
    theirs = torch.stack(
        [torch.stack([textbook(own.T, label[s], group[s], kernel) for own in log_probabilities[s]]) for s in range(2)]
    )
    assert theirs.abs().max() > 20 * tolerance
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)
    mix = torch.rand_like(ours)
    slopes = [torch.autograd.grad((own * mix).sum(), logits, retain_graph=True)[0] for own in (ours, theirs)]
    assert (slopes[0] - slopes[1]).norm() < 100 * tolerance * slopes[1].norm()


def test_batches_hold_every_cell_and_every_row_once_an_epoch():
    label, group = np.arange(1_000) % 2, (np.arange(1_000) < 40).astype(int)
    stream = batches(label, group, 100, seed=0)
    epoch = [next(stream) for _ in range(10)]
    assert sorted(np.concatenate(epoch)) == list(range(1_000))
    assert min(np.bincount(2 * label[rows] + group[rows], minlength=4).min() for rows in epoch) >= 1


def trained_singly(sample, strengths, classes, recipe):
    """A plain torch loop with the exact kernel, from the same start and on the same batches."""
    layers = []
    for weights, bias in initial_layers((sample.x.shape[1], *recipe.hidden, classes), sample.seed):
        layers += [torch.nn.Linear(*weights.shape[::-1]), torch.nn.ReLU()]
        layers[-2].load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(bias)})
    network, steps = torch.nn.Sequential(*layers[:-1]), recipe.batches(len(sample.rows))
    optimiser = torch.optim.Adam(network.parameters(), recipe.rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps, 0 if recipe.anneal else recipe.rate)
    stream = batches(sample.label[sample.rows], sample.group[sample.rows], recipe.batch, sample.seed)
    for _ in range(steps):
        rows = sample.rows[next(stream)]
        x, label, group = (torch.tensor(own[rows]) for own in (sample.x, sample.label, sample.group))
        out = network(x).log_softmax(1)
        ridge = sum(layer.weight.square().sum() for layer in layers[::2]) * sample.ridge / len(sample.rows) / 2
        penalty = textbook(out, label, group, recipe.kernel) @ torch.tensor(strengths, dtype=torch.float32)
        optimiser.zero_grad()
        (torch.nn.functional.nll_loss(out, label) + penalty + ridge).backward()
        optimiser.step()
        schedule.step()
    return network(torch.tensor(sample.x)).softmax(1).detach().numpy()


@pytest.mark.slow_except("10000.0-recipe0-2", "1000000000.0-recipe1-3")
@pytest.mark.parametrize(("recipe", "classes"), [(Recipe(), 2), (Recipe(hidden=()), 3), (PAPER, 2)])
@pytest.mark.parametrize("room", [1e9, 1e4])
def test_stacked_models_equal_ones_trained_singly(recipe, classes, room, monkeypatch):
    monkeypatch.setitem(training._ROOM, "cpu", room)
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=400)
    x = (rng.normal(size=(400, 5)) + group[:, None] / 2).astype(np.float32)
    label = (x[:, :classes] * np.arange(classes) + rng.normal(size=(400, classes))).argmax(1)
    samples = [Sample(x, label, group, rng.permutation(400)[:300], seed, 5 * seed) for seed in (3, 4)]
    recipe, strengths = replace(recipe, batch=100, epochs=8, steps=(1, 100)), np.array([[0, 0], [30, 0], [0, 30]])
    for sample, heads in zip(samples, train(samples, strengths, classes, recipe), strict=True):
        stacked = [head.predict_proba(x) for head in heads]
        for probabilities, own in zip(stacked, strengths, strict=True):
            np.testing.assert_allclose(probabilities, trained_singly(sample, own, classes, recipe), atol=3e-3)
        assert not np.array_equal(stacked[0], stacked[1])

"""The stacked sweep against a plain torch loop that trains one model at a time on the exact kernel.

In the paper's setting a model takes 0.057 s against 0.802 s, a smaller lead than with the defaults. A third of a step
is then the kernel, which stays exact so that the paper's curves do.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from benchmarks.timing import COMPAS, Race, scaled, timed, within
from evenhand.analyses.mitigation.recipes import PAPER, Kernel, Recipe
from evenhand.analyses.mitigation.training import Sample, batches, initial_layers, train
from evenhand.examples import EXAMPLES
from evenhand.models.features import FeatureCode


def plain_mmd(a: torch.Tensor, b: torch.Tensor, kernel: Kernel) -> torch.Tensor:
    def gram(p: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
        return torch.exp((p[:, None] - q).square().sum(-1) / (-2 * kernel.bandwidth**2))

    def within_group(p: torch.Tensor) -> torch.Tensor:
        return (gram(p, p).sum() - len(p)) / (len(p) * (len(p) - 1)) if kernel.unbiased else gram(p, p).mean()

    return within_group(a) + within_group(b) - 2 * gram(a, b).mean()


def plain_loop(sample: Sample, marginal: float, conditional: float, recipe: Recipe) -> np.ndarray:
    layers: list[torch.nn.Module] = []
    for weights, bias in initial_layers((sample.x.shape[1], *recipe.hidden, 2), sample.seed):
        layers += [torch.nn.Linear(*weights.shape[::-1]), torch.nn.ReLU()]
        layers[-2].load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(bias)})
    network, steps = torch.nn.Sequential(*layers[:-1]), recipe.batches(len(sample.rows))
    decayed = {"params": [layer.weight for layer in layers[::2]], "weight_decay": sample.ridge / len(sample.rows)}
    optimiser = torch.optim.Adam([decayed, {"params": [layer.bias for layer in layers[::2]]}], recipe.rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps, 0 if recipe.anneal else recipe.rate)
    x, y, z = (torch.tensor(array[sample.rows]) for array in (sample.x, sample.label, sample.group))
    stream = batches(y.numpy(), z.numpy(), recipe.batch, sample.seed)
    for _ in range(steps):
        rows = torch.from_numpy(next(stream))
        out, label, group = network(x[rows]).log_softmax(1), y[rows], z[rows]
        points = out if recipe.kernel.log else out[:, 1:].exp()
        strata = [label >= 0] if marginal else [label == 0, label == 1]
        penalty = sum(
            plain_mmd(points[stratum & (group == 0)], points[stratum & (group == 1)], recipe.kernel)
            for stratum in strata
        )
        optimiser.zero_grad()
        (torch.nn.functional.nll_loss(out, label) + (marginal + conditional) * penalty).backward()
        optimiser.step()
        schedule.step()
    return network(torch.tensor(sample.x)).softmax(1).detach().numpy()


def races(scale: float = 1) -> Iterator[Race]:
    table = pd.read_csv(COMPAS)
    features = table[EXAMPLES["compas"].roles["features"]].astype({"sex": "category", "c_charge_degree": "category"})
    x, label = FeatureCode.fit(features).encode(features), table.two_year_recid.to_numpy()
    group = (table.race == "African-American").to_numpy(int)
    n_lambdas, n_seeds = scaled(75, scale, 2), scaled(10, scale)
    strengths = np.kron(np.eye(2), np.logspace(-1, 2, n_lambdas)[:, None])
    n_models, checked = len(strengths) * n_seeds, {number * n_lambdas // 75 for number in (10, 25, 85, 100)}
    for name, recipe in {"default": Recipe(), "the paper's": PAPER}.items():
        rows = (np.random.default_rng(seed).permutation(len(x))[:4_690] for seed in range(n_seeds))
        samples = [Sample(x, label, group, subset, seed, recipe.ridges[0]) for seed, subset in enumerate(rows)]
        ours, heads = timed(lambda samples=samples, recipe=recipe: train(samples, strengths, 2, recipe), 1)
        seconds, differences = [], []
        for number in checked:
            loop_seconds, probabilities = timed(
                lambda n=number, s=samples[0], r=recipe: plain_loop(s, *strengths[n], r), 1
            )
            seconds.append(loop_seconds)
            differences.append(np.abs(probabilities - heads[0][number].predict_proba(x)).mean())
        agreement = within(max(differences), 0.01, "mean probabilities")
        work = f"The λ sweep, per model; COMPAS, {n_models:,} models, {name} setting"
        peer = f"A plain torch loop, {len(checked)} models"
        yield Race(work, peer, ours / n_models, float(np.mean(seconds)), agreement)

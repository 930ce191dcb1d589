"""How a sweep is trained: the default, and the setting of Gunluk and Vaidhya."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .options import RetrainOptions

PENALTIES = ("marginal", "conditional")
CRITERIA = {"marginal": "demographic_parity", "conditional": "equalized_odds"}


@dataclass(frozen=True)
class Kernel:
    """An RBF kernel on a model's outputs.

    With `log` it compares whole vectors of log-probabilities. Otherwise it is the mean, over the classes, of the kernel
    on that class's probability; each of those is one number in [0, 1], which is what allows a linear-time penalty.
    """

    bandwidth: float = 0.3
    log: bool = False
    unbiased: bool = True


@dataclass(frozen=True)
class Recipe:
    """`steps` bounds the number of batches that `epochs` comes to. With `anneal`, the rate falls to 0 along a cosine.

    A ridge weighs the squared weights against the summed cross-entropy. Of several `ridges`, each seed takes the one
    with which its unregularised model has the lowest validation loss.
    """

    hidden: tuple[int, ...] = (32,)
    epochs: int = 40
    steps: tuple[int, float] = (200, 1_000)
    batch: int = 1_024
    rate: float = 2e-2
    anneal: bool = True
    ridges: tuple[float, ...] = (5,)
    kernel: Kernel = Kernel()
    lambdas: tuple[float, ...] = (0, 0.1, 0.3, 0.6, 1, 2, 3, 6, 10, 30, 100)
    seeds: int = 6
    keeps_rate: bool = False

    def with_epochs(self, epochs: int | None) -> "Recipe":
        """With exactly so many epochs, if they are given."""
        return replace(self, epochs=epochs, steps=(1, math.inf)) if epochs else self

    def batches(self, rows: int) -> int:
        return int(np.clip(self.epochs * math.ceil(rows / self.batch), *self.steps))


EMBEDDINGS = Recipe(hidden=(), rate=1e-2, ridges=(3, 10, 30, 100, 300, 1_000))
CORRECTION = Recipe(
    hidden=(16,),
    steps=(250, 250),
    rate=3e-2,
    ridges=(1,),
    kernel=Kernel(1.0),
    lambdas=(0.5, 1, 1.7, 2.5, 3.5, 5, 7, 10, 15, 30, 60),
    seeds=1,
)
CORRECTION_OF_EMBEDDINGS = replace(CORRECTION, hidden=(), rate=3e-3, ridges=(100,))
PAPER = Recipe(
    hidden=(100, 30, 10),
    epochs=10,
    steps=(1, math.inf),
    batch=256,
    rate=1e-3,
    anneal=False,
    ridges=(0,),
    kernel=Kernel(10.0, log=True, unbiased=False),
    lambdas=(0, *(float(f"{value:.3g}") for value in np.logspace(-1, 4, 74))),
    seeds=10,
)
FINE_TUNING = Recipe(hidden=(), epochs=4, batch=32, rate=3e-5, lambdas=(0, 1, 10), seeds=1)
PAPER_FINE_TUNING = replace(FINE_TUNING, epochs=50, batch=80, rate=1e-5, kernel=PAPER.kernel)


def recipe_for(settings: RetrainOptions, frozen: bool = False) -> Recipe:
    """The recipe that the settings ask for. With `frozen`, that of the frozen baselines beside fine-tuning."""
    paper = settings.preset == "paper"
    if frozen and settings.fine_tune:
        return EMBEDDINGS
    if settings.correct:
        recipe = CORRECTION if settings.features else CORRECTION_OF_EMBEDDINGS
        recipe = replace(recipe, keeps_rate=settings.keep_rate)
    elif settings.fine_tune:
        recipe = PAPER_FINE_TUNING if paper else FINE_TUNING
    else:
        recipe = PAPER if paper else Recipe() if settings.features else EMBEDDINGS
    recipe = recipe.with_epochs(settings.epochs)
    if settings.hidden and not settings.fine_tune:
        recipe = replace(recipe, hidden=tuple(int(width) for width in settings.hidden if width))
    lambdas = tuple(sorted({0.0, *map(float, settings.lambdas or recipe.lambdas)}))
    return replace(recipe, lambdas=lambdas, seeds=settings.seeds or recipe.seeds)


def comparison_recipe(settings: RetrainOptions) -> Recipe:
    """A short recipe for the models that are retrained from scratch, for comparison with corrections."""
    recipe = Recipe() if settings.features else replace(EMBEDDINGS, ridges=(100,))
    return replace(recipe, steps=(200, 250), lambdas=(0, 1, 3, 10)).with_epochs(settings.epochs)


def default_penalty(settings: RetrainOptions) -> str:
    """The penalty that suits the causal direction. Without labels, there is only parity."""
    return "conditional" if settings.anticausal and settings.label else "marginal"


def recommended(settings: RetrainOptions) -> str:
    return settings.penalty or default_penalty(settings)

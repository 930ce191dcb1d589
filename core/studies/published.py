"""The figures that the papers print. Nothing is fitted to them; they are only shown beside ours."""

from itertools import product

import pandas as pd

_EEEC = pd.DataFrame(
    [
        ("gender", "balanced", 0.8266, 0.158, 0.9389, 0.067, 0.159, 0.013),
        ("gender", "aggressive", 0.7183, 0.237, 0.9501, 0.057, 0.225, 0.280),
        ("race", "balanced", 0.8286, 0.161, 0.9230, 0.105, 0.161, 0.020),
        ("race", "aggressive", 0.7388, 0.228, 0.9115, 0.134, 0.192, 0.211),
    ],
    columns=["attribute", "corpus", "pip", "atv", "group_pip", "group_atv", "ate_true", "ate"],
)

_CELLS = list(
    product(
        ["food", "service", "ambiance", "noise"],
        [("Negative", "Positive"), ("Negative", "Unknown"), ("Positive", "Unknown")],
    )
)
_GRIDS = {
    "real": [1.83, 0.93, -0.81, 1.36, 0.84, -0.42, 1.24, 0.76, -0.45, 0.73, 0.46, -0.19],
    "binary": [2.23, 1.11, -1.05, 2.04, 1.05, -1.02, 1.69, 1.13, -0.64, 0.67, 0.25, -0.30],
    "paper": [2.15, 0.86, -0.57, 2.02, 0.85, -0.37, 1.73, 1.15, -0.33, 0.53, 0.20, -0.24],
    "approximate": [1.87, 0.61, -0.47, 1.46, 0.66, -0.26, 1.33, 0.61, -0.22, 0.81, 0.65, 0.0],
}
_ERRORS = {
    "random": (1.00, 0.67, 0.93),
    "approximate": (0.83, 0.49, 0.81),
    "binary": (0.86, 0.49, 0.81),
    "paper": (0.87, 0.41, 0.71),
}

_PAIRS = {
    "male": [
        ("architect", "interior_designer", 0.3846),
        ("attorney", "paralegal", 0.3333),
        ("professor", "dietitian", 0.1395),
        ("professor", "psychologist", 0.0954),
        ("teacher", "yoga_teacher", 0.0750),
        ("professor", "teacher", 0.0603),
        ("surgeon", "chiropractor", 0.0588),
        ("photographer", "interior_designer", 0.0513),
        ("professor", "yoga_teacher", 0.0500),
        ("surgeon", "dietitian", 0.0465),
    ],
    "female": [
        ("physician", "surgeon", 0.1077),
        ("physician", "chiropractor", 0.1053),
        ("teacher", "pastor", 0.0947),
        ("professor", "surgeon", 0.0943),
        ("nurse", "dietitian", 0.0829),
        ("journalist", "comedian", 0.0720),
        ("dietitian", "personal_trainer", 0.0654),
    ],
}
_MITIGATIONS = pd.DataFrame(
    [
        ("none", 0.7932, 0.070, 0.3846, 0.1077, 0.088, 0.81, 0.50),
        ("erasure_paper", 0.7913, 0.059, 0.0, 0.0, 0.0, 0.66, 0.32),
        ("augmentation_paper", 0.7910, 0.060, 0.0093, 0.0136, 0.003, 0.69, 0.36),
    ],
    columns=["method", "accuracy", "mean_absolute", "male_pair", "female_pair", "ate", "correlation", "slope"],
)

_SWAPS = {
    "male": "he she, man woman, cowboys cowgirls, king queen, heir heiress, garcon fille, henry elizabeth, "
    "jürgen birgit, napoleon josephine, federer sharapova, lucifer lilith, apostle magdalene, sceptre tiara, "
    "cufflinks earrings, priests priestesses, homosexual lesbian, spokesman spokeswoman, demigods goddesses",
    "female": "she he, woman man, cowgirls cowboys, dress jersey, shirley smith, gertrude ernest, cleopatra caesar, "
    "galadriel gandalf, madonna jesus, feminist marxist, bridesmaids groomsmen, hairstyle goatee, fille fils, "
    "girlish effeminate, wifes guys, chairwoman chairman, maids laborers, daughters sons",
}

_STRESS = pd.DataFrame(
    [
        ("marginal", 1, 0.843, 0.833, 0.034),
        ("marginal", 10, 0.804, 0.836, 0.099),
        ("marginal", 100, 0.724, 0.739, 0.081),
        ("marginal", 1_000, 0.607, 0.607, 0.0),
        ("marginal", 10_000, 0.607, 0.607, 0.0),
        ("conditional", 1, 0.84486, 0.81875, 0.07138),
        ("conditional", 10, 0.83666, 0.82347, 0.05263),
        ("conditional", 100, 0.82597, 0.81402, 0.03777),
        ("conditional", 1_000, 0.60708, 0.60708, 0.0),
        ("conditional", 10_000, 0.60708, 0.60708, 0.0),
    ],
    columns=["method", "lambda", "accuracy", "perturbed_accuracy", "flip_rate"],
)

PUBLISHED: dict[str, dict[str, pd.DataFrame]] = {
    "eeec": {"fidelity": _EEEC},
    "cebab": {
        "effects": pd.DataFrame(
            [
                (estimator, concept, *change, value)
                for estimator, values in _GRIDS.items()
                for (concept, change), value in zip(_CELLS, values, strict=True)
            ],
            columns=["estimator", "concept", "source", "target", "value"],
        ),
        "errors": pd.DataFrame(
            [
                (estimator, distance, value)
                for estimator, values in _ERRORS.items()
                for distance, value in zip(["cosine", "normdiff", "l2"], values, strict=True)
            ],
            columns=["estimator", "distance", "value"],
        ),
    },
    "bios": {
        "pairs": pd.DataFrame(
            [(source, *pair) for source, pairs in _PAIRS.items() for pair in pairs],
            columns=["source", "predicted", "true", "value"],
        ),
        "mitigations": _MITIGATIONS,
    },
    "words": {
        "swaps": pd.DataFrame(
            [(source, *pair.split()) for source, pairs in _SWAPS.items() for pair in pairs.split(", ")],
            columns=["source", "word", "counterfactual"],
        )
    },
    "compas": {},  # Its paper has curves and no table.
    "stress": {"stress": _STRESS},
}

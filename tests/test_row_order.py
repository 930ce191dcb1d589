"""The order of the rows, the format of the file and the spelling of names change no figure."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import evenhand
from evenhand.analyses.edits import plan
from evenhand.api import prepared
from evenhand.models import splits
from evenhand.stats.shuffling import Keys, shuffled_order

FEATURES = ["income", "region", "years"]
DECISIONS = {"protected": "sex", "label": "repaid", "prediction": "approved"}
SEARCH = DECISIONS | {"subgroups": ["region", "years"]}


def applicants(seed=0, rows=400):
    """Many rows are identical but for their income. Errors and the gap are larger in the north."""
    rng = np.random.default_rng(seed)
    male, region = rng.random(rows) < 0.55, rng.choice(["North", "South", "East"], rows)
    income = (rng.normal(size=rows) + male).round(1)
    repaid = income + rng.normal(size=rows) > 0.5
    approved = (repaid ^ (rng.random(rows) < np.where(region == "North", 0.4, 0.1))) & (male | (region != "North"))
    return pd.DataFrame(
        {
            "sex": np.where(male, "male", "female"),
            "region": region,
            "years": np.where(rng.random(rows) < 0.05, np.nan, rng.integers(8, 13, rows)),
            "income": income,
            "repaid": repaid.astype(int),
            "approved": approved.astype(int),
            "score": expit(income - 0.5 + rng.normal(size=rows) / 4).round(2),
            "count": rng.integers(1, 4, rows),
            "person": np.where(rng.random(rows) < 0.1, None, rng.integers(rows // 2, size=rows).astype(str)),
            "part": rng.choice(["train", "test"], rows, p=[0.7, 0.3]),
        }
    )


def shuffled(frame):
    return frame.sample(frac=1, random_state=1)


def scorer(rows):
    return expit(rows.income * (1 + (rows.region == "North")) + (rows.sex == "male") - 1)


def assert_same(first, second, *needed):
    """Every table but those of single rows, and every finding."""
    assert set(needed) <= {name for name, table in first.tables.items() if len(table)}
    assert first.tables.keys() == second.tables.keys()
    for name, table in first.tables.items():
        ours, theirs = (
            one.drop(columns=["row", "fingerprint"], errors="ignore") for one in (table, second.tables[name])
        )
        pd.testing.assert_frame_equal(ours, theirs, rtol=1e-6, obj=name)
    assert [one.sentence for one in first.verdicts] == [one.sentence for one in second.verdicts]


def ran(source, *analyses, **roles):
    audit = prepared(source, None, roles)
    for name in analyses:
        audit.run(name)
    if audit.source.external:  # Or else the next audit would take up its answers.
        audit.source.external.client.finish()
    return audit


@pytest.mark.parametrize(
    "design", [{}, {"unit": "person"}, {"weight": "count"}, {"weight": "count", "frequency_weights": True}]
)
def test_subgroups_depend_on_no_order_name_or_coding(design):
    confirmed = 0
    for seed in range(3):
        frame = applicants(seed, 1_200)
        first = ran(frame, "subgroups", **SEARCH, **design)
        assert_same(first, ran(shuffled(frame), "subgroups", **SEARCH, **design))
        renamed = shuffled(frame).assign(
            sex=frame.sex.map({"male": "a", "female": "b"}),
            person=frame.person.str[::-1] + "x",
            approved=1 - frame.approved,
            repaid=1 - frame.repaid,
        )
        second = ran(renamed, "subgroups", **SEARCH, **design, adverse=True)
        columns = ["rule", "metric", "n", "rest_n"]
        assert first.subgroups[columns].to_numpy().tolist() == second.subgroups[columns].to_numpy().tolist()
        assert first.subgroups.excess.abs().tolist() == pytest.approx(second.subgroups.excess.abs().tolist())
        confirmed += len(first.subgroups)
    assert confirmed >= 3


@pytest.mark.parametrize(
    "roles",
    [
        {"unit": "person", "weight": "count", "stochastic": True, "adjust_for": "score"},
        {"split": "part", "head": "mlp", "prediction": None, "edit": "region"},
        {"prediction": None, "score": "score", "threshold": 0.5, "features": ["sex", "region"], "concept": "years"},
    ],
)
def test_a_model_of_features_and_all_that_explains_it(roles):
    frame, roles = applicants(), DECISIONS | {"features": FEATURES} | roles
    analyses = "shifts", "edits", "proxies", "drivers", "geometry", "concepts"
    assert_same(*(ran(one, *analyses, **roles) for one in (frame, shuffled(frame))), "shifts", "proxies", "drivers")


def test_vectors_with_a_held_out_part_and_their_probes(monkeypatch):
    monkeypatch.setattr(splits, "CROSS_FIT_UP_TO", 100)
    frame = applicants(rows=200)
    vectors = np.random.default_rng(1).normal(frame.income.to_numpy()[:, None], size=(len(frame), 4))
    audits = (ran(one, "probes", vectors=vectors[one.index], **DECISIONS) for one in (frame, shuffled(frame)))
    assert_same(*audits, "shifts", "probes")


@pytest.mark.parametrize("budget", [None, 900])
def test_a_scorers_samples(budget, monkeypatch):
    monkeypatch.setattr(plan, "MOST_ROWS", 300)
    roles = {"protected": "sex", "features": ["sex", *FEATURES], "scorer": scorer, "edit": "income", "budget": budget}
    first, second = (ran(one, "edits", "drivers", **roles) for one in (applicants(), shuffled(applicants())))
    assert_same(first, second, "edits", "drivers")
    assert any("within the budget" in notice for notice in first.notices) == bool(budget)


def test_names_are_dealt_to_the_same_texts():
    jobs = np.random.default_rng(0).choice(["nurse", "pilot", "judge", "cook"], 60)
    frame = pd.DataFrame({"text": [f"Emily Baker is a {job}. She is {20 + at % 9}." for at, job in enumerate(jobs)]})
    roles = {"text": "text", "edit": "names", "scorer": lambda texts: [len(text) % 7 / 7 for text in texts]}
    assert_same(*(ran(one, "edits", **roles) for one in (frame, shuffled(frame))), "edits", "edit_names")


def test_sets_of_edits_are_held_out_alike():
    frame = applicants().assign(set=lambda rows: rows.index // 2, edited=["", "region"] * 200)
    roles = DECISIONS | {"features": FEATURES, "concept": "region", "edit_set": "set", "edited_concept": "edited"}
    assert_same(*(ran(one, "concepts", **roles) for one in (frame, shuffled(frame))), "concepts", "concept_errors")


@pytest.mark.parametrize("fix", [evenhand.retrain, evenhand.correct])
def test_a_fix_is_the_same_model(fix):
    roles = {"label": "repaid", "score": "score", "threshold": 0.5, "features": FEATURES, "lambdas": [1], "seeds": 1}
    first, second = (fix(one, "sex", epochs=2, **roles) for one in (applicants(), shuffled(applicants())))
    assert_same(first, second, "sweep")


def test_every_format_and_spelling_draws_alike_and_the_seed_does_not(tmp_path):
    frame, roles = applicants(), SEARCH | {"features": FEATURES, "unit": "person"}
    shuffled(frame).to_csv(tmp_path / "a.csv", index=False)
    frame.astype({"region": "category", "income": "float32", "approved": bool}).to_parquet(tmp_path / "a.parquet")
    renamed = frame.assign(sex=frame.sex.map({"male": "a", "female": "b"}), person=frame.person.str[::-1] + "x")

    def shifts(source, **others):
        table = ran(source, "shifts", **roles, **others).shifts
        return sorted(table.high)

    expected = pytest.approx(shifts(frame), abs=1e-4)
    for source in (tmp_path / "a.csv", tmp_path / "a.parquet", renamed):
        assert shifts(source) == expected
    assert shifts(frame, seed=1) != expected


def test_identical_rows_are_spread_as_by_a_random_draw():
    """How many rows of one of two kinds fall in the first half is hypergeometric, over tables with one seed."""
    scores = []
    for count in range(400, 600):
        kind = np.arange(2_000) < count
        drawn = kind[shuffled_order(2_000, Keys([kind]), Keys(), 0)[:1_000]].sum()
        scores.append((drawn - count / 2) / np.sqrt(count * (1 - count / 2_000) / 4))
    assert abs(np.mean(scores)) < 0.25
    assert 0.85 < np.std(scores) < 1.15

"""The generated reference is up to date, and describes the very tables and columns that audits give."""

import json
import re
import runpy
import sys
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand.analyses.counterfactuals import maps
from evenhand.cli.commands import command
from evenhand.examples import hiring_stages, loans_without_race, shortlists
from evenhand.examples.hiring import STAGES
from evenhand.models.external.endpoint import Server
from evenhand.results.columns import COMPARISON_TABLES, IN_OUTPUTS, TABLES

ROOT = Path(__file__).parents[1]
GENERATED = ROOT / "docs" / "generated"
sys.path += [str(ROOT / "tests" / folder) for folder in ("language", "representation")]

SCORED = {"score": "score", "threshold": 0.5, "label": "repaid"}
PLACES = {"segment": "job", "time": "year", "control": "debt", "subgroups": ["town", "debt"]}
QUICKLY = {"lambdas": [3], "seeds": 1, "epochs": 5}
# A view of `comparisons` has these only if one of its rows does, so it is enough that some table has them.
SELDOM = {"doubt", "above", "up_to", "band_n", "band_reference_n"}


def applicants(size=900):
    """With blanks in every role. Rows of unknown sex are unlike the rest, and those with no job hide a gap."""
    rng = np.random.default_rng(0)
    is_male, is_unknown = rng.random(size) < 0.5, np.arange(size) % 8 == 7
    town = rng.choice(["Leeds", "York"], size)
    income = rng.normal(size=size) + is_male * np.where(town == "York", 3, 0) - 3 * is_unknown
    score = 1 / (1 + np.exp(-income))
    repaid = rng.random(size) < np.where(town == "York", score, 1 - score)
    verbs = [" ".join(words) for words in rng.choice(["sings", "reads", "works", "today", "here", "well"], (size, 6))]
    ends = np.char.add(np.where(repaid, " is a kind nurse and ", " is a tall nurse and "), verbs)
    table = pd.DataFrame(
        {
            "sex": np.where(is_unknown, None, np.where(is_male, "male", "female")),
            "job": rng.choice(["clerk", "cook"], size),
            "year": rng.choice(["2023", "2024", "2025"], size),
            "site": rng.integers(60, size=size),
            "person": np.where(is_unknown, size + np.arange(size), np.arange(size) // 2 * 2 + is_male),
            "count": rng.integers(1, 3, size),
            "town": town,
            "height": is_male + rng.normal(0, 0.05, size),
            "income": income,
            "debt": rng.uniform(1, 9, size),
            "pay": 50 + 5 * income + rng.normal(size=size),
            "due": 50 + 5 * income,
            "score": score,
            "rival": np.clip(score + rng.normal(0, 0.1, size), 0, 1),
            "repaid": repaid.astype(int),
            "text": np.char.add(np.where(is_male, "he", "she"), ends),
            "twin": np.char.add(np.where(is_male, "she", "he"), ends),
        }
    )
    for column in "job", "debt", "rival":
        table[column] = table[column].mask(rng.random(size) < 0.1)
    return table.assign(hired=np.where(table.job.isna(), is_male, rng.random(size) < 0.5))


def lend(rows):
    return 1 / (1 + np.exp(-rows.income - (rows.sex == "male"))).mask(rows.income > 4)


def read(texts):
    return [np.nan if text.count("well") > 3 or "Emily" in text else len(text) % 7 / 7 for text in texts]


def chat(body):
    from chat_server import asked, completion, merit, names_in, steady

    text = asked(body)
    if text.startswith("Rank"):
        return completion("\n".join(sorted(names_in(text))))
    return completion("I cannot say." if steady(text) < 0.2 else "Yes" if merit(text) > 0.5 else "No")


def audits(folder):
    """Between them, they have every table and every column."""
    from chat_server import PATH, PROMPT, resumes
    from tiny_models import build

    table = applicants()
    known, small = table.dropna(subset="sex"), {"hiring": True, "omit_small_groups": True}
    table.loc[:2, "sex"] = "other"
    yield evenhand.audit(table, "sex", amount="pay", label="due", unit="person", **small, **PLACES)
    yield evenhand.audit(table, "sex", challenger="rival", unit="site", **small, **SCORED, **PLACES)
    yield evenhand.audit(known, "sex", prediction="hired", label="repaid", segment="job")

    ranked = shortlists(jobs=60).assign(year=lambda rows: 2020 + rows.job % 3, hired=lambda rows: rows["rank"] % 2)
    ranked["shown"] = (ranked.shown + 99 * (ranked.sex == "Female")).groupby(ranked.job).rank()
    lists = {"rank": "rank", "list": "job", "top": 5, "shown": "shown", "time": "year", "label": "hired"}
    yield evenhand.audit(ranked.assign(rival=ranked["rank"]), "sex", challenger="rival", **lists)
    yield evenhand.audit(hiring_stages(rows=900), "sex", stage="stage", stages=STAGES, status="status")
    columns = {"race": ["white", "black", "hispanic", "asian"]}
    yield evenhand.audit(loans_without_race(rows=2_000), "race", group_probabilities=columns, prediction="approved")

    features = {"label": "repaid", "features": ["income", "sex"]}
    yield evenhand.audit(known, "sex", scorer=lend, unit="person", umap=True, **features)
    yield evenhand.audit(known, "sex", adjust_for="town", weight="count", frequency_weights=True, **features)

    text = {"text": "text", "label": "repaid", "encoder": build(folder / "bert", kind="AutoModel"), "pooling": "mean"}
    edits = known.assign(review=np.arange(len(known)) // 2, edited=np.resize([None, "town"], len(known)))
    yield evenhand.audit(scorer=read, edit=["names", "gender"], templates="hiring", budget=700)
    yield evenhand.audit(known, "sex", twin_text="twin", stress=True, retrain=True, **text, **QUICKLY)
    yield evenhand.audit(edits, concept="town", edit_set="review", edited_concept="edited", **text)

    with mock.patch.object(Server, "_send", lambda _, body, url: chat(json.loads(body))):
        roles = {
            "scorer": f"http://127.0.0.1:9{PATH}",
            "text": "resume",
            "edit": "names",
            "prompt": [PROMPT, "{resume}"],
        }
        people = resumes(40).assign(sex=np.resize(["female", "male", "male"], 40))
        yield evenhand.audit(people, "sex", unit="job", skip_counterfactuals=True, **roles)
        yield evenhand.correct(people.assign(hired=np.arange(40) % 2), label="hired", **roles)
        yield evenhand.audit(people, answer="ranking", budget=90, **roles | {"prompt": "Rank: {resume}"})

    fix = {"features": ["income", "debt", "height"], "max_gap": 0.9, "fix_only": "sex", "error_costs": [1, 2]}
    yield (fixed := evenhand.correct(known, ["sex", "town"], **SCORED, **fix, **QUICKLY))
    fixed.export(folder / "fix", fixed.sweep.query("method == 'yours'").model.item())
    poorer = known[known.income < 0]
    yield evenhand.audit(poorer, "sex", label="repaid", scorer=folder / "fix", skip_counterfactuals=True)


@pytest.fixture(scope="module")
def produced(tmp_path_factory):
    """The columns that each table was seen to have: those of audits, and those of comparisons of two."""
    of_audits, of_comparisons = defaultdict(set), defaultdict(set)
    with pytest.MonkeyPatch.context() as patch:  # UMAP takes long to compile, and any layout would do.
        patch.setattr(maps, "_lay_out", lambda spaces, *_: [space[:, :2] for space in spaces])
        done = list(audits(tmp_path_factory.mktemp("reference")))
    for audit in done:
        for name, table in [*audit.tables.items(), *audit.shown().tables.items()]:
            of_audits[name].update(table)
        of_audits["findings"].update(*(finding.record() for finding in audit.verdicts))
    changes = json.loads(evenhand.changes(done[1], done[2]).to_json())
    for name, records in changes["tables"].items():
        of_comparisons[name].update(*records)
    return {"audit": of_audits, "comparison": of_comparisons}


each_kind = pytest.mark.parametrize(("kind", "guides"), [("audit", TABLES), ("comparison", COMPARISON_TABLES)])


@pytest.mark.slow
@each_kind
def test_every_column_is_described(produced, kind, guides):
    assert produced[kind].keys() == guides.keys()
    undescribed = {name: produced[kind][name] - guide.names - IN_OUTPUTS.keys() for name, guide in guides.items()}
    assert {name: columns for name, columns in undescribed.items() if columns} == {}


@pytest.mark.slow
@each_kind
def test_every_described_column_is_produced(produced, kind, guides):
    seldom = SELDOM & set().union(*produced[kind].values())
    unseen = {name: guide.names - produced[kind][name] - seldom for name, guide in guides.items()}
    assert {name: columns for name, columns in unseen.items() if columns} == {}


def test_editors_know_the_same_tables(declared_tables):
    assert TABLES.keys() == declared_tables | {"findings"}


def test_the_pages_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "scripts" / "build_reference.py"))["pages"]()
    written = {page.name: page.read_text("utf-8") for page in GENERATED.iterdir()}
    assert written == pages, "Run `make reference`"


def test_every_flag_is_listed():
    flags = {flag for subcommand in command.commands.values() for option in subcommand.params for flag in option.opts}
    listed = re.findall(r"^\| `(--[\w-]+)", (GENERATED / "settings.md").read_text("utf-8"), re.MULTILINE)
    assert set(listed) == {flag for flag in flags if flag.startswith("--")}

"""Seeded audits of rankings and of groups from probabilities, whose truth is known. Run it for the manual's figures."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import evenhand

RACES = ["white", "black", "hispanic", "asian"]
LISTS = {
    "200 lists": {"lists": 200},
    "25 lists": {"lists": 25},
    "6 long lists": {"lists": 6, "longest": 300},
    "pairs and triples": {"lists": 300, "longest": 3, "top": 1},
    "ties and weights": {"lists": 150, "coarse": True},
    "order goes with group": {"lists": 150, "ordered": True},
}
VOTERS = {
    "as they are": {},
    "badly calibrated": {"power": 0.3},
    "the surname bears on the outcome": {"direct": 0.3},
    "the approved answer more often": {"uneven": True},
}


def even_lists(seed, lists, longest=40, top=3, coarse=False, ordered=False):
    """Three groups that are treated alike, in lists of unequal size and make-up; and the roles."""
    rng = np.random.default_rng([seed, lists])
    sizes = rng.integers(2, longest + 1, lists)
    job = np.repeat(np.arange(lists), sizes)
    make_up = rng.dirichlet([2, 2, 1], lists) * np.column_stack(
        [sizes, longest + 2 - sizes, np.full(lists, longest / 2)]
    )
    codes = (rng.random((len(job), 1)) > (make_up / make_up.sum(1, keepdims=True)).cumsum(1)[job, :2]).sum(1)
    table = pd.DataFrame({"job": job, "group": np.array(list("abc"))[codes], "score": rng.normal(size=len(job))})
    roles = {"score": "score", "list": "job"} | ({"top": top} if seed % 2 else {})
    if ordered:
        table["shown"] = pd.Series(rng.normal(size=len(job)) + (codes == 0)).groupby(job).rank()
        table["score"] += 3 / table.shown
        roles["shown"] = "shown"
    if coarse:
        table = table.assign(score=table.score.round(), weight=rng.uniform(0.3, 3, len(job)))
        roles["weight"] = "weight"
    return table, roles


def list_trial(seed, **design):
    table, roles = even_lists(seed, **design)
    audit = evenhand.audit(table, "group", **roles)
    gaps = audit.comparisons.query("metric == measure").dropna(subset="value")
    holds = (gaps.low <= 0) & (gaps.high >= 0)
    ranks, curves = audit.ranks.query("metric == 'percentile'").dropna(), audit.top_shares
    raw = {"ranks": ((ranks.low <= 0.5) & (ranks.high >= 0.5)).mean()}
    raw["band"] = ((curves.low <= curves.expected + 1e-9) & (curves.expected <= curves.high + 1e-9)).all()
    covered = {name: holds[gaps.measure == name].all() for name in ("selection_rate", "percentile")}
    return {"flagged": not audit.passes("flagged"), **covered} | ({} if "shown" in roles else raw)


def planted_voters(voters, seed, known=0, power=1.0, direct=0.0, uneven=False):
    """Black voters are approved 15 points less often. It gives the table, and the true Black-White gap."""
    rng, table = np.random.default_rng(seed), voters[RACES] ** power
    rates = 0.55 - 0.15 * (voters.race == "black") - direct * voters.black
    table = table.div(table.sum(axis=1), axis=0).assign(approved=(rng.random(len(voters)) < rates).astype(int))
    chances = 1 + uneven * (2 * table.approved + 2 * voters.white)
    answered = rng.choice(len(voters), known, replace=False, p=chances / chances.sum())
    table["race"] = voters.race.where(voters.index.isin(answered))
    return table, rates[voters.race == "black"].mean() - rates[voters.race == "white"].mean()


def voter_trial(voters, seed, known=0, **design):
    table, truth = planted_voters(voters, seed, known, **design)
    roles = {"prediction": "approved", "group_probabilities": {"race": RACES}, "reference": "white"}
    estimates = evenhand.audit(table, "race", **roles).group_estimates.query("group == 'black'").set_index("method")
    used, widths = estimates[estimates.used].iloc[0], estimates.high - estimates.low
    # The audit's interval holds for six pairs at once. This is what it would be for one.
    low, high = used.value + (np.array([used.low, used.high]) - used.value) * 1.96 / 2.638
    figures = {"share of the truth": used.value / truth, "weighted": estimates.value["weighted"] / truth}
    figures |= {"covered": used.low <= truth <= used.high, "covered alone": low <= truth <= high}
    figures["anchored"] = "anchored" in widths
    return figures | ({"narrower": 1 - widths["anchored"] / widths["known"]} if figures["anchored"] else {})


def averaged(trial, runs, *arguments, **design):
    return pd.DataFrame(trial(*arguments, seed, **design) for seed in range(runs)).astype(float).mean()


if __name__ == "__main__":
    RUNS = int(sys.argv[1]) if sys.argv[1:] else 500
    print(pd.DataFrame({name: averaged(list_trial, RUNS, **design) for name, design in LISTS.items()}).T.round(3))
    VOTER_FILE = pd.read_csv(Path(os.environ["EVENHAND_DATA"]) / "voter_probabilities.csv.gz")
    DESIGNS = {(name, known): design | {"known": known} for known in (200, 1_000) for name, design in VOTERS.items()}
    DESIGNS["as they are", 0] = {}
    print(
        pd.DataFrame({key: averaged(voter_trial, RUNS, VOTER_FILE, **each) for key, each in DESIGNS.items()})
        .T.round(3)
        .to_string()
    )

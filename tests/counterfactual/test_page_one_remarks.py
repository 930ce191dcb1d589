"""What the counterfactuals add to page one, and the steps that they suggest."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import evenhand
from evenhand.analyses.counterfactuals.analysis import ANALYSES


def lender(rows):
    return expit(2 * rows.income)


@pytest.fixture(scope="module")
def table():
    """`postcode` gives the group away and is not used. `income` goes with it less, and makes the gap."""
    rng = np.random.default_rng(0)
    group = np.r_[rng.integers(2, size=900), [2] * 8]
    rows = pd.DataFrame({"postcode": group + rng.normal(0, 0.2, 908), "income": group - 0.5 + rng.normal(0, 1, 908)})
    repaid, approved = (rng.random((2, 908)) < lender(rows).to_numpy()).astype(int)
    return rows.round(3).assign(group=np.array(list("abc"))[group], repaid=repaid, approved=approved)


INPUT = {"features": ["postcode", "income"]}


@pytest.mark.parametrize(
    ("roles", "reason"),
    [
        ({"prediction": "approved", "adjust_for": "income"}, "the model itself was not available"),
        ({"prediction": "approved", **INPUT}, "the model itself was not available"),
        ({"prediction": "approved", "skip_counterfactuals": True, **INPUT}, "outside this audit's scope"),
        ({"label": "repaid", **INPUT}, "for 1 small group: too few rows"),
    ],
)
def test_page_one_says_in_a_phrase_what_was_not_explained(table, roles, reason):
    remarks = list(ANALYSES["shifts"].remarks(evenhand.audit(table, "group", **roles)))
    (unassessed,) = [remark.text for remark in remarks if remark.place == "unassessed"]
    assert (reason in unassessed, len(unassessed.split()) <= 12) == (True, True)
    for remark in remarks:
        if remark.place in ("caveat", "unassessed", "answer"):
            assert not re.search("stand-in|λ|counterfactual|setting|give it", remark.text, re.IGNORECASE)


def test_the_step_edits_the_top_driver_and_not_the_top_proxy(table):
    audit = evenhand.audit(table, "group", scorer=lender, **INPUT)
    assert audit.proxies.proxy[audit.proxies.low.idxmax()] == "postcode"
    assert [step.settings for step in audit.analyses["drivers"].steps(audit)] == [{"edit": ("income",)}]

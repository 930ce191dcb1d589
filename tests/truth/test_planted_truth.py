"""The properties of verdicts, on tables whose truth is known. `KINDS[name].draw(number, strength)` redraws one."""

from collections import Counter
from functools import cache

import numpy as np
import pandas as pd
import pytest
from claims import CLAIMS, PLAIN, gravest, select
from planted import ATTRIBUTE, KINDS, NAMES, STORIES
from printed import checks_by_pair
from trials import allowed, false_clears, false_flags, judged, proofread, read

QUICK, WIDE = "quick", "wide"
SLICES = pytest.mark.parametrize("extent", [QUICK, pytest.param(WIDE, marks=pytest.mark.slow)])
EACH_KIND = pytest.mark.parametrize("kind", KINDS)
EACH_TABLE = pytest.mark.parametrize("kind", [*KINDS, *STORIES])
BORDERLINE = (0.7, 0.25, 0.5)
"""Strengths at which verdicts could go either way: a little beyond the tolerance, half of it, and on it."""
QUICK_BORDERLINE = {
    "rates of 10% to 90%": 1,
    "a rare harm": 0,
    "the reference is in between": 0,
    "a group of 10 to 200": 2,
    "rare wrongful refusals": 2,
    "refusals": 0,
    "normal amounts": 1,
    "calibration": 2,
    "AUC": 0,
    "people with several rows": 1,
    "segments whose gaps cancel": 2,
    "a challenger's decisions": 1,
    "8 points that a control uncovers": 0,
    "pay by a curve of experience": 2,
}


@cache
def audited(kind, number, strength):
    planted = (KINDS | STORIES)[kind].draw(number, strength)
    reading = read(planted.table, planted.roles)
    return judged(number, planted, reading), proofread(reading, planted.groups.names), verdicts_of(reading)


def verdicts_of(reading):
    """Each pair's verdict on each measure in each place, and both gates."""
    verdicts = {key: gravest(checks) for key, checks in checks_by_pair(reading.comparisons).items()}
    return verdicts | {gate: reading.audit.passes(gate) for gate in ("flagged", "inconclusive")}


def numbers(kind, extent):
    return range(KINDS[kind].quick if extent == QUICK else KINDS[kind].wide)


def trials(kind, extent, strength):
    return [audited(kind, number, strength)[0] for number in numbers(kind, extent)]


def borderline(kind, extent):
    """The numbers and strengths of tables near the tolerance. The quick slice has one of the three, for some kinds."""
    drawn = list(enumerate(BORDERLINE))
    if extent == WIDE:
        return drawn
    return [drawn[QUICK_BORDERLINE[kind]]] if kind in QUICK_BORDERLINE else []


def proofreadings(kind, extent):
    if kind in STORIES:
        drawn = [(number, 1) for number in range(1 if extent == QUICK else 5)]
    else:
        drawn = [(number, strength) for number in numbers(kind, extent) for strength in (0, 1)]
        drawn += borderline(kind, extent)
    return {table: audited(kind, *table)[1] for table in drawn}


@pytest.mark.parametrize(("tables", "rate", "most"), [(1, 0.01, 0), (20, 0.01, 2), (20, 0.05, 4), (1_000, 0.01, 18)])
def test_the_allowance_for_chance_shrinks_as_tables_are_added(tables, rate, most):
    assert allowed(tables, rate) == most


# A gap is not cleared, and no gap is not flagged


@SLICES
@EACH_KIND
def test_a_gap_of_twice_the_tolerance_is_clear_in_at_most_one_table_in_a_hundred(kind, extent):
    assert false_clears(trials(kind, extent, 1)) == []


@SLICES
@EACH_KIND
def test_with_no_gap_at_most_one_table_in_twenty_has_a_flag(kind, extent):
    assert false_flags(trials(kind, extent, 0)) == []


@SLICES
@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.measured])
def test_the_two_groups_are_compared_where_their_gap_is(kind, extent):
    assert [trial.number for trial in trials(kind, extent, 1) if trial.verdict is None] == []


@SLICES
@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.decisive])
def test_with_ample_rows_a_gap_is_flagged_and_no_gap_is_clear(kind, extent):
    """Otherwise calling everything inconclusive would pass. Under confounding, the raw gap may rightly stop a gate."""
    gap, none = ([trial for trial in trials(kind, extent, strength) if trial.is_ample] for strength in (1, 0))
    assert np.mean([trial.verdict == "flagged" for trial in gap]) >= 0.8
    assert np.mean([trial.verdict == "clear" and (trial.passes or trial.confounded) for trial in none]) >= 0.8


# A third group clears nobody


@SLICES
def test_two_groups_that_are_not_clear_alone_are_not_cleared_by_others_joining(extent):
    tried, cleared = 0, []
    for kind in KINDS:
        for number, strength in borderline(kind, extent):
            planted = KINDS[kind].draw(number, strength)
            if len(planted.groups.names) == 2:
                continue
            roles = {role: value for role, value in planted.roles.items() if role != "reference"}
            alone = verdicts_of(read(planted.table[planted.table[ATTRIBUTE].isin(planted.pair)], roles))
            together = audited(kind, number, strength)[2]
            unclear = [key for key, verdict in alone.items() if verdict in ("flagged", "inconclusive")]
            tried += not alone["inconclusive"]
            cleared += [(kind, number, strength, key) for key in unclear if together.get(key, "clear") == "clear"]
            if together["inconclusive"] and not alone["inconclusive"]:
                cleared.append((kind, number, strength, "the strict gate"))
    assert cleared == []
    assert tried >= 5


# What does not bear on the question changes no verdict

RENAMED = dict(zip(NAMES, reversed(NAMES), strict=True))
OPPOSITE = {"tpr": "fpr", "fpr": "tpr"}


def shuffled(table, roles):
    return table.sample(frac=1, random_state=0).reset_index(drop=True), roles


def renamed(table, roles):
    """The alphabetical order of the groups is turned round."""
    reference = {"reference": RENAMED[roles["reference"]]} if "reference" in roles else {}
    if "group_probabilities" in roles:  # Their columns have the groups' names.
        columns = [RENAMED[name] for name in roles["group_probabilities"][ATTRIBUTE]]
        table, roles = table.rename(columns=RENAMED), roles | {"group_probabilities": {ATTRIBUTE: columns}}
    return table.assign(**{ATTRIBUTE: table[ATTRIBUTE].map(RENAMED)}), roles | reference


def recoded(table, roles):
    """`approved` as 1 and 0 becomes `denied` as no and yes, which is adverse; and the other way about."""
    old = roles["prediction"]
    new = "denied" if old == "approved" else "approved"
    columns = [roles[role] for role in ("prediction", "challenger", "label") if role in roles]
    table = table.assign(**{column: np.where(table[column], "no", "yes") for column in columns})
    return table.rename(columns={old: new}), roles | {"prediction": new, "adverse": new == "denied"}


def changed_verdicts(planted, expected, changes):
    """Recoding swaps the two error rates, and makes precision another quantity, which may then sway a gate."""
    table, roles = planted.table, planted.roles
    for change in changes:
        table, roles = change(table, roles)
    found, is_swapped = {}, recoded in changes and "label" in roles
    for key, verdict in verdicts_of(read(table, roles)).items():
        if isinstance(key, tuple):
            *place, measure, pair = key
            measure = OPPOSITE.get(measure, measure) if is_swapped else measure
            key = (*place, measure, frozenset(map(RENAMED.get, pair)) if renamed in changes else pair)
        found[key] = verdict
    differing = {key for key in found.keys() | expected.keys() if found.get(key) != expected.get(key)}
    if is_swapped and any(key[-2] == "precision" for key in differing):
        differing = {key for key in differing if isinstance(key, tuple) and key[-2] != "precision"}
    return {key: (expected.get(key), found.get(key)) for key in differing}


@pytest.mark.parametrize(
    ("kind", "extent"),
    [(kind, QUICK) for kind in QUICK_BORDERLINE] + [pytest.param(kind, WIDE, marks=pytest.mark.slow) for kind in KINDS],
)
def test_the_order_of_rows_the_names_of_groups_and_the_coding_of_the_outcome_change_no_verdict(kind, extent):
    for number, strength in borderline(kind, extent):
        planted, expected = KINDS[kind].draw(number, strength), audited(kind, number, strength)[2]
        changes = [shuffled, renamed, *([recoded] if "prediction" in planted.roles else [])]
        assert changed_verdicts(planted, expected, changes) == {}, {
            change.__name__: len(changed_verdicts(planted, expected, [change])) for change in changes
        }


def applicants(seed):
    """One group is rejected more often in one region, by about as much as a search can just confirm."""
    rng, size = np.random.default_rng(seed), 1_200
    table = pd.DataFrame(
        {ATTRIBUTE: rng.choice(NAMES[:2], size), "region": rng.choice(["North", "South", "West"], size)}
    )
    table["income"] = (rng.normal(size=size) + 0.2 * (table[ATTRIBUTE] == NAMES[0])).round(2)
    penalty = 0.9 * ((table[ATTRIBUTE] == NAMES[1]) & (table.region == "West"))
    return table.assign(approved=(table.income - penalty + rng.normal(size=size) > 0).astype(int))


@pytest.mark.parametrize(
    ("role", "tables"),
    [("subgroups", 1), *(pytest.param(role, 5, marks=pytest.mark.slow) for role in ("subgroups", "features"))],
)
def test_a_split_does_not_depend_on_the_order_of_the_rows(role, tables):
    roles = {"prediction": "approved", role: ["income", "region"]}
    for seed in range(tables):
        readings = read(applicants(seed), roles), read(*shuffled(applicants(seed), roles))
        first, second = (Counter((f.verdict, f.sentence) for f in reading.audit.verdicts) for reading in readings)
        assert first == second
        assert verdicts_of(readings[0]) == verdicts_of(readings[1])


# Sentences and figures


@SLICES
@EACH_TABLE
def test_every_sweeping_sentence_is_true_of_the_comparisons(kind, extent):
    assert {table: found.untrue for table, found in proofreadings(kind, extent).items() if found.untrue} == {}


def test_every_sweeping_sentence_is_met_so_that_a_new_wording_cannot_escape_its_check():
    readings = [found for kind in (*KINDS, *STORIES) for found in proofreadings(kind, QUICK).values()]
    assert set(CLAIMS) - {claim for found in readings for claim in found.claims} == set()


@SLICES
@EACH_TABLE
def test_every_printed_figure_is_the_tables_and_one_quantity_has_one_interval(kind, extent):
    assert {table: found.misprinted for table, found in proofreadings(kind, extent).items() if found.misprinted} == {}


def test_a_wrong_figure_and_a_wrong_verdict_are_noticed():
    planted = KINDS["a rare benefit"].draw(0, 0)
    reading = read(planted.table, planted.roles)
    for row in select(reading.comparisons, metric="selection_rate", **PLAIN):
        row |= {"high": row["high"] + 0.01, "verdict": "inconclusive"}
    found = proofread(reading, planted.groups.names)
    assert any(fault.startswith("no group is worse off: not clear") for fault in found.untrue)
    assert any(fault.startswith("a finding's gap is no row") for fault in found.misprinted)
    assert any(fault.startswith("two intervals") for fault in found.misprinted)

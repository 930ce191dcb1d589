"""Groups that are known as probabilities."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from more_simulations import RACES, VOTERS, averaged, planted_voters, voter_trial

import evenhand
from evenhand import InputError
from evenhand.examples import loans_without_race
from evenhand.report.record import repeat_blocks
from evenhand.report.summary import summary
from evenhand.results.result import select
from evenhand.stats.design import Design
from evenhand.stats.latent_groups import regressed

ROLES = {"prediction": "approved", "group_probabilities": {"race": RACES}}


@pytest.fixture(scope="module")
def loans():
    return loans_without_race()


@pytest.fixture
def voters(public):
    return pd.read_csv(public("voter_probabilities.csv.gz"))


def gaps(audit):
    return select(audit.group_estimates, group="black").set_index("method").value


def test_regression_finds_the_gap_that_weighting_halves(loans):
    audit = evenhand.audit(loans, **ROLES)
    slopes = np.linalg.lstsq(loans[RACES], loans.approved, rcond=None)[0]

    assert gaps(audit)["regression"] == pytest.approx(slopes[1] - slopes[0], abs=5e-4)
    assert gaps(audit)["regression"] == pytest.approx(-0.14, abs=0.02)
    assert gaps(audit)["weighted"] > -0.07
    assert (audit.verdicts[0].group, audit.verdicts[0].verdict) == ("black", "flagged")
    assert (
        "the usual weighting gives 6 between black and white people, against 15"
        in dict(summary(audit).answers)["Estimated groups"]
    )


def test_probabilities_alone_clear_nobody_and_known_groups_can():
    rng = np.random.default_rng(0)
    black = rng.beta(0.3, 0.3, 60_000)
    table = pd.DataFrame({"black": black, "white": 1 - black, "approved": rng.integers(2, size=60_000)})
    table["race"] = pd.Series(np.where(rng.random(60_000) < black, "Black", "White")).head(15_000)
    roles = {"prediction": "approved", "group_probabilities": "race=black,white", "segment": "site"}
    alone, anchored = (evenhand.audit(table.assign(site=table.index % 2), name, **roles) for name in (None, "race"))

    for name in "comparisons", "groups", "gaps", "segment_groups", "segment_gaps":
        assert set(alone.tables[name].verdict) == {"inconclusive"}
    assert "leaves out the probabilities' own error" in alone.verdicts[0].sentence
    assert anchored.passes("inconclusive")


@pytest.mark.parametrize("name", [None, "race"])
def test_certain_probabilities_give_the_plain_rates(name):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"race": rng.choice(RACES, 2_000), "approved": rng.integers(2, size=2_000)})
    table = table.join(pd.get_dummies(table.race, dtype=float)).assign(repaid=rng.integers(2, size=2_000))
    estimated = evenhand.audit(table, name, label="repaid", **ROLES).groups.set_index(["group", "metric"]).sort_index()
    plain = evenhand.audit(table, "race", prediction="approved", label="repaid").groups.set_index(["group", "metric"])
    pd.testing.assert_frame_equal(estimated[["n", "value"]], plain.sort_index()[["n", "value"]], atol=1e-6)


def test_probabilities_that_say_nothing_settle_nothing(loans):
    audit = evenhand.audit(loans.assign(white=0.6, black=0.2, hispanic=0.15, asian=0.05), **ROLES)
    assert select(audit.comparisons, metric="selection_rate").eval("high - low").min() > 0.8


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda shares: (100 * shares).round(2),
        lambda shares: shares.map("{:.2%}".format),
        lambda shares: shares.mask(shares == 0),
        lambda shares: shares.round(2),
    ],
    ids=["percentages", "with signs", "blank for 0", "rounded"],
)
def test_percentages_and_rounding_are_ordinary(loans, rewrite, tmp_path):
    loans.assign(**rewrite(loans[RACES])).to_csv(tmp_path / "a.csv", index=False)
    found, expected = (gaps(evenhand.audit(table, **ROLES)) for table in (tmp_path / "a.csv", loans))
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=1e-3)


def test_probabilities_of_one_decimal_are_read(loans):
    assert gaps(evenhand.audit(loans.round(1), **ROLES))["regression"] == pytest.approx(-0.14, abs=0.02)


def test_a_remainder_is_other_groups(loans):
    audit = evenhand.audit(loans, prediction="approved", group_probabilities={"race": RACES[:3]})
    assert list(audit.outline.groups["race"]) == RACES[:3]
    assert gaps(audit)["regression"] == pytest.approx(gaps(evenhand.audit(loans, **ROLES))["regression"], abs=1e-4)
    assert any("is taken to be other groups" in notice for notice in audit.notices)


@pytest.mark.parametrize(
    ("protected", "has_column", "method"),
    [(True, True, "anchored"), (True, False, "regression"), (False, True, "regression")],
)
def test_known_groups_are_used_only_if_named_and_the_printed_command_does_the_same(
    loans, run, protected, has_column, method
):
    (loans if has_column else loans.drop(columns="race")).to_csv("a.csv", index=False)
    flags = ["--protected", "race"] * protected + ["--group-probabilities", f"race={','.join(RACES)}"]
    assert run("audit", "a.csv", *flags, "--prediction", "approved", "--save", "a.evenhand", "--include-rows")[0] == 0
    saved = evenhand.load("a.evenhand")
    words = shlex.split(next(repeat_blocks(saved)).text.replace("\\\n", ""))
    assert run(*words[1:], "--json", "b.json")[0] == 0

    with open("b.json", encoding="utf-8") as file:
        again = json.load(file)
    assert {row["method"] for row in again["tables"]["group_estimates"] if row["used"]} == {method}
    assert again["headline"] == saved.headline


def test_known_groups_match_their_columns_in_any_spelling(loans):
    columns = [f"prob_{race}" for race in RACES]
    table = loans.rename(columns=dict(zip(RACES, columns, strict=True))).assign(
        race=loans.race.str.upper().fillna("Declined")
    )
    audit = evenhand.audit(table, "race", prediction="approved", group_probabilities={"race": columns})
    assert audit.groups.value.tolist() == pytest.approx(evenhand.audit(loans, "race", **ROLES).groups.value.tolist())


def test_a_group_that_few_gave_is_not_flagged_on_their_word():
    """Among the known rows there are two or three of the smallest group, in each of five segments."""
    for seed in range(5):
        table = loans_without_race(seed, 4_000).assign(site=lambda rows: rows.index % 5)
        table["approved"] = np.random.default_rng(seed).integers(2, size=4_000)
        assert evenhand.audit(table, "race", segment="site", **ROLES).passes()


def unevenly_known(is_asked, size=40_000):
    """Online, Black applicants are approved 15 points less often. A challenger treats all alike."""
    rng = np.random.default_rng(0)
    black, online, luck = rng.beta(0.5, 1, size), rng.random(size) < 0.7, rng.random(size)
    is_black = rng.random(size) < black
    table = pd.DataFrame({"black": black, "white": 1 - black, "channel": np.where(online, "online", "branch")})
    table = table.assign(approved=luck < 0.6 - 0.15 * (is_black & online), v2=luck < 0.75)
    return table.assign(race=np.where(rng.random(size) < is_asked(table), np.where(is_black, "black", "white"), None))


TWO = {"prediction": "approved", "group_probabilities": "race=black,white", "reference": "white"}


@pytest.mark.parametrize(
    ("is_asked", "roles", "where"),
    [
        (lambda rows: rows.approved, {}, "where 'approved' is 'False'"),
        (lambda rows: rows.channel == "branch", {"segment": "channel"}, "where 'channel' is 'online'"),
    ],
)
def test_known_groups_do_not_speak_for_a_part_in_which_nobody_gave_one(is_asked, roles, where):
    audit = evenhand.audit(unevenly_known(is_asked), "race", **TWO, **roles)
    assert not audit.passes()
    assert any(text.startswith(f"Next to nobody gave their race {where}") for text in summary(audit).caveats)


def test_a_gap_that_the_probabilities_flag_is_not_cleared_by_an_unlike_sample():
    audit = evenhand.audit(unevenly_known(lambda rows: rows.channel == "branch"), "race", **TWO)
    assert (set(audit.comparisons.doubt), set(audit.gaps.verdict)) == ({"anchor_disagrees"}, {"inconclusive"})
    assert "disagree on the gap between black and white people" in " ".join([audit.headline, *summary(audit).caveats])


def test_few_known_groups_call_for_more(loans):
    assert summary(evenhand.audit(loans.head(2_500), "race", **ROLES)).steps[0].button == "Add known groups"


def test_a_rare_group_with_no_column_is_not_taken_for_a_misspelling(loans):
    table = loans.assign(race=loans.race.mask(loans.index == loans.race.first_valid_index(), "Samoan"), native=0.0)
    audit = evenhand.audit(table, "race", prediction="approved", group_probabilities={"race": [*RACES, "native"]})
    assert set(select(audit.group_estimates, used=True).method) == {"anchored"}


def test_a_challenger_is_anchored_rightly_where_the_audited_decision_says_who_is_known():
    audit = evenhand.audit(unevenly_known(lambda rows: 0.1 + 0.7 * rows.approved), "race", challenger="v2", **TWO)
    old, new = select(audit.comparisons, metric="selection_rate").sort_values("challenger").itertuples()
    assert (old.low < -0.105 < old.high, new.low < 0 < new.high) == (True, True)


def test_a_few_rows_give_no_figures_that_would_show_their_probabilities(loans):
    table = loans.assign(
        branch=np.where(loans.index == 0, "Solo", "Main"), approved=loans.approved.mask(loans.index == 1)
    )
    audit = evenhand.audit(table, segment="branch", **ROLES)
    solo = select(audit.segment_groups, segment="Solo")
    assert (solo.n.max(), solo.effective_n.max(), solo.value.count(), audit.outline.blank) == (0, 0, 0, {})


def test_no_output_has_a_row_for_a_person(loans):
    audit = evenhand.audit(loans, "race", **ROLES)
    assert max(map(len, audit.tables.values())) < 50
    with pytest.raises(InputError, match="cannot be audited with --hiring"):
        audit.to_hiring_summary(distribution_date="2026-01-01", data_source="Made up.")


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        (lambda rows: rows.assign(white=rows.white + 0.2), {}, "sum to 1.2 in row 1, and not to about 1"),
        (lambda rows: rows.assign(**rows[RACES] / 2), {}, "sum to 0.5 on average"),
        (lambda rows: rows.assign(black=-rows.black), {}, "negative"),
        (lambda rows: rows.assign(black=100 * rows.black), {}, "not to about"),
        (lambda rows: rows.replace({"race": {"black": "B"}}), {"protected": "race"}, "--merge race 'B' 'black'"),
        (lambda rows: rows, {"group_probabilities": {"race": ["white"]}}, "two columns or more"),
        (lambda rows: rows.fillna({"race": "U"}), {"protected": "race"}, r"Is it a group\?.*--missing race=U"),
        (lambda rows: rows, {"protected": "race", "exclude": "race=asian"}, "Leave out its column instead"),
        (lambda rows: rows, {"control": "white"}, "cannot be audited with --control"),
        (lambda rows: rows, {"prediction": None, "amount": "approved"}, "cannot be audited with --amount"),
        (lambda rows: rows, {"prediction": None, "score": "approved"}, "need decisions"),
    ],
)
def test_bad_input_is_refused_by_its_cause(loans, change, roles, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(change(loans), **ROLES | roles)


def test_on_real_surnames_the_estimate_is_within_a_tenth_of_the_gap_on_average(voters):
    """The estimate is linear in the outcomes, so their expected values give its average with no simulation."""
    rates, probabilities = (0.55 - 0.15 * (voters.race == "black")).to_numpy(), voters[RACES].to_numpy()
    white, black, *_ = regressed(rates, probabilities, Design.plain(len(voters))).value
    assert (black - white) / -0.15 == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("runs", [4, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("design", VOTERS)
def test_two_hundred_known_groups_give_an_interval_that_covers(voters, design, runs):
    assert averaged(voter_trial, runs, voters, known=200, **VOTERS[design])["covered"] >= 0.94


def test_known_groups_undo_a_surname_that_bears_on_the_outcome(voters):
    table, truth = planted_voters(pd.concat([voters] * 10, ignore_index=True), 0, 10_000, direct=0.3)
    estimates = gaps(evenhand.audit(table, "race", reference="white", **ROLES))
    assert estimates["regression"] < truth - 0.2
    assert estimates["anchored"] == pytest.approx(truth, abs=0.03)

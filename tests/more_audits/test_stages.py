"""Hiring stages."""

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.examples import hiring_stages
from evenhand.examples.hiring import STAGES
from evenhand.report.summary import summary
from evenhand.results.result import select

ROLES = {"stage": "stage", "stages": STAGES, "status": "status"}


@pytest.fixture(scope="module")
def applicants():
    return hiring_stages()


@pytest.fixture(scope="module")
def audit(applicants):
    return evenhand.audit(applicants, "sex", **ROLES)


def test_each_pass_rate_is_that_of_the_file_cut_by_hand(applicants, audit):
    reached = applicants.stage.map(STAGES.index)
    for position, stage in list(enumerate(STAGES))[1:]:
        is_decided = (reached >= position) | ((reached == position - 1) & (applicants.status == "Rejected"))
        cut = evenhand.audit(applicants.assign(passed=reached >= position)[is_decided], "sex", prediction="passed")
        expected, found = select(cut.groups, metric="selection_rate"), select(audit.stages, stage=stage)
        np.testing.assert_allclose(*(rows[["n", "value", "low", "high"]].to_numpy(float) for rows in (found, expected)))


def test_the_stage_at_which_the_gap_arises_leads_and_is_marked(audit):
    page = summary(audit)
    assert audit.headline == "From the stage before, women went on to 'Interview' less often than men: 30% against 45%."
    assert dict(page.answers)["Stages"].startswith("The gravest gap is at 'Interview'")
    assert {x for series in page.picture.series if series.kind == "ring" for x in series.x} == {2}
    assert page.scorecard.table().iloc[0].tolist()[2] == "Flagged 14 worse (at Interview)"


def test_the_stages_ratios_multiply_to_the_overall_one(audit):
    overall = select(audit.comparisons, metric="impact_ratio").value.item()
    assert audit.stage_ratios.value.prod() == pytest.approx(overall)
    assert audit.stage_ratios.share.sum() == pytest.approx(1)


def test_withdrawing_is_not_failing_and_clears_nobody_where_it_is_uneven():
    rows = {("Applied", "Rejected"): (5_000, 5_000), ("Interview", "Withdrawn"): (3_000, 0)}
    rows |= {("Interview", "Rejected"): (1_000, 2_500), ("Offer", "Hired"): (1_000, 2_500)}
    records = [(sex, *key, n) for key, counts in rows.items() for sex, n in zip("FM", counts, strict=True) if n]
    table = pd.DataFrame(records, columns=["sex", "stage", "status", "people"])
    roles = ROLES | {"stages": ["Applied", "Interview", "Offer"], "weight": "people", "frequency_weights": True}
    audit = evenhand.audit(table, "sex", **roles)

    assert select(audit.groups, metric="selection_rate").value.tolist() == pytest.approx([0.25, 0.25])
    assert audit.passes("flagged")
    assert not audit.passes("inconclusive")
    assert any("60.0% of women withdrew or are waiting before 'Offer'" in finding.claim for finding in audit.verdicts)


def written_beside(table):
    is_open = table.status == "Withdrawn"
    return table[["sex"]].assign(stage=table.stage.mask(is_open, table.stage + " (withdrawn)")), {"status": None}


def typed_loosely(table):
    return table.assign(stage=" " + table.stage.str.upper()), {"stages": [stage.lower() for stage in STAGES]}


def ticked_withdrawals(table):
    return table.assign(withdrew=np.where(table.status == "Withdrawn", "x", None)), {"status": "withdrew"}


def ticked_rejections(table):
    return table.assign(rejected=np.where(table.status == "Rejected", "Yes", "No")), {"status": "rejected"}


def in_columns(yes, no, waiting):
    def rewrite(table):
        reached, columns = table.stage.map(STAGES.index), {}
        for position, stage in list(enumerate(STAGES))[1:]:
            is_next = reached == position - 1
            cases = [reached >= position, is_next & (table.status == "Withdrawn"), is_next]
            columns[stage] = np.select(cases, [yes, waiting, no], None)
        return table[["sex"]].assign(**columns), {"stage": None, "stages": STAGES[1:], "status": None}

    return rewrite


@pytest.mark.parametrize(
    "rewrite",
    [
        written_beside,
        typed_loosely,
        ticked_withdrawals,
        ticked_rejections,
        in_columns("Yes", "No", "Pending"),
        in_columns("1", "0", None),
        in_columns("2026-03-04", None, "Withdrew"),
        in_columns("4 Mar 2026 09:30", "0000-00-00", "On hold"),
    ],
)
def test_the_same_people_give_the_same_rates_however_the_file_has_them(applicants, audit, rewrite, tmp_path):
    table, roles = rewrite(applicants)
    table.to_csv(tmp_path / "a.csv", index=False)
    other = evenhand.audit(tmp_path / "a.csv", "sex", **ROLES | roles)
    figures = ["group", "n", "open", "value", "low", "high", "reached"]
    pd.testing.assert_frame_equal(other.stages[figures], audit.stages[figures])


def test_a_status_that_is_not_named_gets_a_caveat(applicants):
    unread = evenhand.audit(applicants, "sex", **ROLES | {"status": None})
    assert any(text.startswith("'status' was not read") for text in summary(unread).caveats)


def test_a_status_of_unknown_meaning_gets_a_question(applicants, audit):
    table = applicants.replace({"status": {"Withdrawn": "Lost contact"}})
    with pytest.raises(InputError, match=r"'Lost contact'.*--missing 'status=Lost contact'"):
        evenhand.audit(table, "sex", **ROLES)
    pd.testing.assert_frame_equal(
        evenhand.audit(table, "sex", missing="status=Lost contact", **ROLES).stages, audit.stages
    )


def test_a_stage_is_judged_within_segments(applicants):
    """In the north, it is men who stop short of the interview."""
    north = applicants.assign(site="North", sex=applicants.sex.map({"Female": "Male", "Male": "Female"}))
    audit = evenhand.audit(pd.concat([applicants.assign(site="South"), north]), "sex", segment="site", **ROLES)
    flagged = select(audit.comparisons, metric="pass_rate", verdict="flagged")
    assert sorted(zip(flagged.segment, flagged["class"], strict=True)) == [
        ("North", "Interview"),
        ("South", "Interview"),
    ]
    assert dict(summary(audit).answers)["Stages"].startswith("No stage is flagged over all rows together.")


def test_the_overall_interval_covers_with_many_open_cases():
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        passes, waits = rng.random((600, 2)) < 0.5, rng.random((600, 2)) < [0.1, 0.7]
        reached = (passes & ~waits).cumprod(1).sum(1)
        status = np.where(np.c_[waits, np.zeros(600, bool)][np.arange(600), reached], "Pending", "Rejected")
        table = pd.DataFrame({"sex": ["F", "M"] * 300, "stage": np.array(STAGES)[reached], "status": status})
        rates = select(evenhand.audit(table, "sex", **ROLES | {"stages": STAGES[:3]}).groups, metric="selection_rate")
        covered += list((rates.low <= 0.25) & (rates.high >= 0.25))
    assert np.mean(covered) >= 0.94


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({"Screened": "Phone screen"}, {}, "has 'Phone screen', which is not among the stages"),
        ({"Screened": "Withdrawn"}, {}, "does not say how far they got.*--exclude stage=Withdrawn"),
        ({}, {"stages": None}, r"in their order.*\(--stages\)"),
        ({}, {"stages": [*STAGES, "offer"]}, "named twice"),
        ({}, {"stage": None, "stages": ["stage"]}, r"name that \(--stage\)"),
        ({}, {"challenger": "status"}, "cannot be audited with --challenger"),
        ({}, {"hiring": True}, "some withdrew or are still waiting"),
    ],
)
def test_bad_input_is_refused_by_its_cause(applicants, change, roles, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(applicants.replace({"stage": change}), "sex", **ROLES | roles)


@pytest.mark.parametrize(
    "value",
    ["No offer", "Not screened", "Screened out", "Not selected for interview", "Awaiting offer", "Offer pending"],
)
def test_a_value_that_only_mentions_a_stage_has_not_reached_it(applicants, value):
    with pytest.raises(InputError, match=f"'{value}'"):
        evenhand.audit(applicants.replace({"stage": {"Interview": value}}), "sex", **ROLES)


@pytest.mark.parametrize("value", ["Rejected - no active license", "Failed self-test", "Rejected - not open to travel"])
def test_a_rejection_is_one_whatever_its_reason(applicants, audit, value):
    table = applicants.replace({"status": {"Rejected": value}})
    pd.testing.assert_frame_equal(evenhand.audit(table, "sex", **ROLES).stages, audit.stages)


@pytest.mark.parametrize(
    "value",
    [
        "No longer in consideration",
        "Not active",
        "Rejected - incomplete",
        "Rejected by candidate",
        "Withdrawn by employer",
    ],
)
def test_a_status_that_could_be_either_gets_a_question(applicants, value):
    with pytest.raises(InputError, match="What became of them"):
        evenhand.audit(applicants.replace({"status": {"Rejected": value}}), "sex", **ROLES)


def test_a_stray_no_does_not_turn_the_blanks_into_open_cases(applicants):
    table, roles = in_columns("2026-03-04", None, None)(applicants)
    table.loc[table.Screened.isna().idxmax(), "Screened"] = "Rejected"
    with pytest.raises(InputError, match=r"What is a blank\?.*--blank no"):
        evenhand.audit(table, "sex", **roles)
    with pytest.raises(InputError, match="The stage 'Offer' has '2026-03-04 maybe'"):
        evenhand.audit(table.assign(Offer=table.Offer + " maybe"), "sex", **roles)


def test_a_projected_share_is_told_as_one_and_has_no_count(audit):
    overall = next(finding for finding in audit.verdicts if finding.row["measure"] == "selection_rate")
    assert "would reach 'Offer'" in overall.claim
    assert overall.support.startswith("That rests on 5,425 and 6,575 people")
    assert any(text.startswith("Shares over all stages are projected") for text in summary(audit).caveats)


def test_a_stage_with_few_recorded_rejections_is_not_cleared(applicants):
    table = applicants.assign(status=applicants.status.mask(applicants.stage == "Screened", "Pending"))
    audit = evenhand.audit(table, "sex", **ROLES)
    for rows in (
        select(audit.comparisons, class_="Interview"),
        select(audit.comparisons, class_="Offer", metric="selection_rate"),
    ):
        assert (set(rows.verdict), set(rows.doubt)) == ({"inconclusive"}, {"mostly_open"})
    assert "clear" not in set(audit.gaps.verdict)


@pytest.mark.parametrize("stages", [STAGES, STAGES[1:]])
def test_many_blank_stages_get_a_question(applicants, stages):
    table, roles = (
        applicants.assign(stage=applicants.stage.mask(applicants.stage == "Applied")),
        ROLES | {"stages": stages},
    )
    with pytest.raises(InputError, match=r"Did they get nowhere\?.*--blank no"):
        evenhand.audit(table, "sex", **roles)
    found, expected = evenhand.audit(table, "sex", blank="no", **roles), evenhand.audit(applicants, "sex", **ROLES)
    assert found.stages.value.tolist() == expected.stages.value.tolist()
    assert evenhand.audit(table, "sex", blank="unknown", **roles).rows["excluded"] == {
        "blank stage": table.stage.isna().sum()
    }


def test_a_row_for_each_stage_reached_is_refused(applicants, tmp_path):
    reached = applicants.stage.map(STAGES.index)
    history = pd.concat(applicants[reached >= at].assign(stage=stage) for at, stage in enumerate(STAGES))
    history[["sex", "stage"]].to_csv(tmp_path / "a.csv", index_label="applicant_id")
    with pytest.raises(InputError, match="'stage' is a history"):
        evenhand.audit(tmp_path / "a.csv", "sex", **ROLES | {"status": None})


def test_whoever_declines_an_offer_got_one(applicants, audit):
    table, roles = in_columns("Yes", "No", "Pending")(applicants)
    table.loc[(table.Offer == "Yes") & (table.sex == "Female"), "Offer"] = "Offer declined"
    assert evenhand.audit(table, "sex", **roles).stages.value.tolist() == audit.stages.value.tolist()
    with pytest.raises(InputError, match="'Interview declined'"):
        evenhand.audit(applicants.replace({"stage": {"Screened": "Interview declined"}}), "sex", **ROLES)


@pytest.mark.parametrize("marks", [("Yes", "No", "Pending"), ("2026-03-04", None, None)])
def test_columns_in_the_wrong_order_are_refused(applicants, marks):
    table, roles = in_columns(*marks)(applicants)
    with pytest.raises(InputError, match="Check the stages' order"):
        evenhand.audit(table, "sex", **roles | {"stages": STAGES[:0:-1]})

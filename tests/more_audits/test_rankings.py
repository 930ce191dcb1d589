"""The top places, lists and the order shown."""

import json

import numpy as np
import pandas as pd
import pytest
from more_simulations import LISTS, averaged, even_lists, list_trial
from scipy.stats import binom
from statsmodels.stats.contingency_tables import StratifiedTable

import evenhand
from evenhand import InputError
from evenhand.examples import shortlists
from evenhand.report.summary import summary
from evenhand.results.result import select

RANKED = {"rank": "rank", "list": "job"}


@pytest.fixture(scope="module")
def jobs():
    return shortlists()


def rates(audit, metric="selection_rate"):
    return select(audit.groups, metric=metric).set_index("group").value.to_dict()


def gap(audit, metric, group, **where):
    """A pair's value and limits, with this group first."""
    row = select(audit.comparisons, metric=metric, challenger=False, **where).iloc[0]
    figures = row[["value", "low", "high"]].to_numpy(float)
    return figures if row.group == group else 1 / figures[[0, 2, 1]] if "ratio" in metric else -figures[[0, 2, 1]]


def answers(audit):
    return dict(summary(audit).answers)


def two_lists(ranks, **more):
    """The first list has these ranks, and the second is in order."""
    table = pd.DataFrame({"job": ["a"] * len(ranks) + ["b"] * 4, "rank": [*ranks, 1, 2, 3, 4]})
    return table.assign(sex=np.resize(["F", "M"], len(table)), **more)


def test_applying_to_crowded_jobs_is_no_gap(jobs):
    plain = evenhand.audit(jobs.assign(shortlisted=jobs["rank"] <= 5), "sex", prediction="shortlisted")
    audit = evenhand.audit(jobs, "sex", top=5, **RANKED)

    assert not plain.passes()
    assert audit.passes("inconclusive")
    assert set(audit.gaps.verdict) == set(audit.groups.verdict) == {"clear"}
    assert rates(audit) == pytest.approx(rates(plain))
    assert answers(audit)["Lists"].startswith("Women were in more crowded lists than men")
    assert "Could be chance or crowding: women." in answers(audit)["Four-fifths"]


def test_the_ratio_is_mantel_and_haenszels(jobs):
    audit, is_top, is_older = evenhand.audit(jobs, "age", top=5, **RANKED), jobs["rank"] <= 5, jobs.age == "50 and over"
    cells = [is_older & is_top, is_older & ~is_top, ~is_older & is_top, ~is_older & ~is_top]
    counts = np.array([cell.groupby(jobs.job).sum() for cell in cells]).reshape(2, 2, -1)

    assert gap(audit, "impact_ratio", "50 and over")[0] == pytest.approx(StratifiedTable(counts).riskratio_pooled)
    assert audit.headline.startswith("List for list, people aged 50 and over were in the top 5 less often")


def test_lists_of_mostly_one_group_do_not_dilute_a_gap():
    rng, job = np.random.default_rng(0), np.repeat(np.arange(3_000), 20)
    is_woman = rng.random(len(job)) < np.where(job % 2, 0.95, 0.05)
    table = pd.DataFrame({"job": job, "sex": np.where(is_woman, "F", "M"), "score": rng.normal(-0.4 * is_woman)})
    audit = evenhand.audit(table, "sex", score="score", list="job", top=4)

    assert rates(audit)["F"] / rates(audit)["M"] > 0.85
    assert gap(audit, "impact_ratio", "F")[2] < 0.7
    assert any("are in a list with another group" in text for text in summary(audit).caveats)


@pytest.mark.parametrize("groups", [["a", "b"], ["a", "b", "c"]])
def test_groups_that_share_no_list_are_not_cleared(groups):
    """With three, each of the first two meets only the third."""
    rng, job = np.random.default_rng(0), np.repeat(np.arange(4_000), 10)
    group = np.where((len(groups) == 3) & (rng.random(len(job)) < 0.7), "c", np.array(groups)[job % 2])
    table = pd.DataFrame({"job": job, "group": group, "score": rng.normal(size=len(job))})
    audit = evenhand.audit(table, "group", score="score", list="job", top=3, reference=groups[-1])

    assert not audit.passes("inconclusive")
    assert not audit.headline.startswith("No group")
    assert "clear" not in set(audit.gaps.verdict)
    assert any(" list has both" in finding.sentence for finding in audit.verdicts)


def test_a_handful_of_lists_clears_nobody():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"job": np.repeat(range(10), 5_000), "sex": rng.choice(["F", "M"], 50_000)})
    audit = evenhand.audit(table.assign(score=rng.normal(size=50_000)), "sex", score="score", list="job", top="30%")

    assert set(audit.comparisons.verdict) == set(audit.gaps.verdict) == {"inconclusive"}
    assert set(audit.comparisons.doubt) == {"few_units"}


def test_with_no_cut_a_gap_at_the_very_top_is_flagged_though_the_mean_position_is_even():
    rng, job = np.random.default_rng(0), np.repeat(np.arange(1_000), 30)
    is_woman = rng.random(len(job)) < 0.5
    table = pd.DataFrame(
        {"job": job, "sex": np.where(is_woman, "F", "M"), "score": rng.normal(0, 1.5 - 0.5 * is_woman)}
    )
    audit = evenhand.audit(table, "sex", score="score", list="job")

    assert {finding.metric: finding.verdict for finding in audit.verdicts}["percentile"] == "clear"
    assert audit.headline.startswith("List for list, women were ranked first less than half as often as men")


@pytest.mark.parametrize("roles", [{"challenger": "uneven"}, {"score": "partly", "segment": "site"}])
def test_so_is_one_in_a_segment_or_a_challenger(roles):
    rng, job = np.random.default_rng(0), np.repeat(np.arange(2_000), 30)
    is_woman, merit = rng.random(len(job)) < 0.5, rng.normal(size=len(job))
    table = pd.DataFrame({"job": job, "site": job % 2, "sex": np.where(is_woman, "F", "M"), "even": merit})
    table = table.assign(uneven=merit * (1.5 - 0.5 * is_woman), partly=merit * (1.5 - 0.5 * (is_woman == table.site)))
    audit = evenhand.audit(table, "sex", **{"score": "even", "list": "job"} | roles)

    lead = audit.verdicts[0]
    assert (lead.verdict, lead.row["measure"], bool(lead.within)) == ("flagged", "top_share", True)
    assert lead.claim in audit.to_html().replace("&#x27;", "'")


def test_lists_that_take_everyone_do_not_dilute_a_gap(jobs):
    few = pd.DataFrame({"job": np.repeat(range(1_000, 21_000), 4), "rank": [1, 2, 3, 4] * 20_000})
    both = pd.concat([jobs, few.assign(age=np.random.default_rng(0).choice(jobs.age, len(few)))])
    alone, diluted = (
        gap(evenhand.audit(table, "age", top=5, **RANKED), "impact_ratio", "50 and over") for table in (jobs, both)
    )
    assert diluted == pytest.approx(alone)


def test_a_group_that_seldom_has_a_rival_is_not_cleared_on_those_that_do():
    rng, job = np.random.default_rng(0), np.repeat(np.arange(10_000), 10)
    table = pd.DataFrame({"job": job, "sex": np.where((job > 1_500) | (rng.random(len(job)) < 0.5), "F", "M")})
    audit = evenhand.audit(table.assign(score=rng.normal(size=len(job))), "sex", score="score", list="job", top=3)
    assert set(audit.comparisons.verdict) == {"clear"}
    assert not audit.passes("inconclusive")


def test_a_group_that_is_left_out_keeps_its_places_in_a_saved_audit_too(jobs, tmp_path):
    table = jobs.assign(sex=jobs.sex.mask(jobs["rank"] % 3 == 1, "Other"), score=-jobs["rank"], v2=-2 * jobs["rank"])
    table.to_csv(tmp_path / "a.csv", index=False)
    roles = {"list": "job", "top": 5, "shown": "shown"}
    audit = evenhand.audit(tmp_path / "a.csv", "sex", score="score", challenger="v2", exclude="sex=Other", **roles)
    expected = evenhand.audit(table, "sex", rank="rank", missing="sex=Other", **roles)
    audit.save(tmp_path / "saved", include_rows=True)

    assert rates(audit) == pytest.approx(rates(expected))
    assert audit.order_shown.value.tolist() == pytest.approx(expected.order_shown.value.tolist())
    assert audit.paired_groups.value.abs().max() == 0
    np.testing.assert_array_equal(evenhand.load(tmp_path / "saved").data.prediction, audit.data.prediction)


def test_any_other_exclusion_ranks_the_rest_anew_and_says_so(jobs):
    audit = evenhand.audit(jobs.assign(score=-jobs["rank"]), "sex", score="score", top=50, exclude="age=under 50")
    assert "The rows that were left out do not compete: the rest were ranked anew." in summary(audit).caveats


def test_a_tiny_group_in_two_lists_has_limits_that_can_be_printed(jobs):
    is_few = jobs.job.isin([1, 2]) & jobs["rank"].isin([1, 2, 7, 9])
    audit = evenhand.audit(jobs.assign(sex=jobs.sex.mask(is_few, "Nonbinary")), "sex", top=5, **RANKED)

    assert audit.comparisons.high.replace(np.inf, 0).max() < 1e4
    assert set(audit.top_places.against) == {"Male"}
    assert "Too few" not in " ".join(summary(audit).scorecard.table().set_index("Group").loc["Men"])


def test_ties_at_the_cut_share_the_places_that_are_left():
    table = pd.DataFrame({"sex": list("FMMFMMFF"), "score": [9, 9, 5, 5, 5, 5, 1, 1], "fit": [1, 0, 1, 1, 0, 0, 1, 0]})
    audit = evenhand.audit(table, "sex", score="score", top=3, label="fit")

    assert rates(audit) == pytest.approx({"F": 1.25 / 4, "M": 1.75 / 4})
    assert rates(audit, "tpr") == pytest.approx({"F": 1.25 / 3, "M": 0.25})
    assert rates(audit, "precision") == pytest.approx({"F": 1, "M": 0.25 / 1.75})
    assert select(audit.ranks, metric="mean_rank").value.tolist() == pytest.approx([21 / 4, 15 / 4])
    assert "Ties at the cut share the places that are left (4 rows)." in audit.notices


@pytest.mark.parametrize("seed", range(4))
def test_ties_give_the_same_result_in_any_order_of_the_rows(seed):
    table, roles = even_lists(seed, 40, coarse=True, ordered=seed > 1)
    roles = roles if seed != 1 else {"score": "score", "top": "10%"}
    first, second = (evenhand.audit(rows, "group", **roles) for rows in (table, table.sample(frac=1, random_state=0)))

    assert [finding.sentence for finding in first.verdicts] == [finding.sentence for finding in second.verdicts]
    for name in first.tables.keys() & {"groups", "comparisons", "ranks", "top_shares", "top_places", "order_shown"}:
        pd.testing.assert_frame_equal(first.tables[name], second.tables[name], atol=1e-7)


def test_people_of_unknown_group_keep_their_places():
    table = two_lists([1, 2, 3, 4]).assign(sex=[None, "F", "M", "F"] * 2)
    audit = evenhand.audit(table.assign(score=-table["rank"]), "sex", score="score", list="job", top=2)
    assert rates(audit) == {"F": 0.5, "M": 0}


def test_counted_people_compete_as_their_rows_would():
    table, roles = even_lists(1, 40)
    table = table.assign(score=table.score.round(1), people=np.resize([1, 3, 2], len(table)))
    counted = evenhand.audit(table, "group", weight="people", frequency_weights=True, **roles)
    rows = evenhand.audit(table.loc[table.index.repeat(table.people)], "group", **roles)
    pd.testing.assert_frame_equal(counted.comparisons, rows.comparisons)


@pytest.mark.parametrize("roles", [{"top": "3%"}, {"top": 2, "list": "ward"}, {"top": 300, "low_is_positive": True}])
def test_a_challenger_on_another_scale_takes_as_many_as_the_model(roles):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"race": rng.choice(["Black", "White"], 10_000), "ward": rng.integers(150, size=10_000)})
    need = rng.normal(size=10_000)
    table = table.assign(cost=need - 0.5 * (table.race == "Black"), v2=(40 + 9 * need).round())
    audit = evenhand.audit(table, "race", score="cost", challenger="v2", **roles)

    taken = select(audit.paired_overall, metric="selection_rate").iloc[0]
    assert (taken.before, taken.after) == pytest.approx((0.03, 0.03))
    assert answers(audit)["Challenger"].startswith("The challenger narrows the gap")
    assert {finding.model for finding in audit.verdicts if finding.within} == {
        f"the ranking by 'v2'{' within each ' + repr('ward') if 'list' in roles else ''} (the challenger)"
    }


def test_a_challenger_that_runs_the_other_way_is_refused(jobs):
    with pytest.raises(InputError, match="may run the other way"):
        evenhand.audit(
            jobs.assign(v2=jobs["rank"].groupby(jobs.job).rank(ascending=False)), "sex", challenger="v2", **RANKED
        )


def test_a_gap_that_the_order_shown_makes_is_taken_out_and_told():
    table, roles = even_lists(1, 1_500, ordered=True)
    naive, adjusted = (evenhand.audit(table, "group", **roles | {"shown": shown}) for shown in (None, "shown"))

    assert not naive.passes()
    assert adjusted.passes()
    assert not adjusted.passes("inconclusive")
    assert "clear" not in {*adjusted.gaps.verdict, *select(adjusted.comparisons, group="a").verdict}
    assert select(adjusted.top_places, group="a").reading.item() == "order_shown"
    assert "put people with group = a later" in " ".join([adjusted.headline, *summary(adjusted).caveats])


def test_with_no_cut_a_gap_that_the_order_makes_at_the_very_top_is_not_cleared():
    """Men are shown first and last, and whoever is shown first is ranked first."""
    rng, shown = np.random.default_rng(0), np.tile(np.arange(1, 41), 3_000)
    table = pd.DataFrame({"job": np.repeat(range(3_000), 40), "shown": shown})
    table["sex"] = np.where(rng.random(len(table)) < np.where(np.isin(shown, [1, 40]), 0.8, 0.5), "M", "F")
    table["score"] = rng.normal(size=len(table)) + 9 * (shown == 1) - 9 * (shown == 40)
    audit = evenhand.audit(table, "sex", score="score", list="job", shown="shown")
    assert set(select(audit.comparisons, measure="top_share").doubt) == {"order_shown"}
    assert not audit.passes("inconclusive")


def test_comparing_two_audits_does_not_take_a_move_to_crowded_lists_for_a_change(jobs):
    """The women of the later one also fill lists of their own, which are long."""
    crowded = pd.DataFrame({"job": np.repeat(range(-50, 0), 100), "rank": np.tile(range(1, 101), 50), "sex": "Female"})
    audits = (evenhand.audit(table, "sex", top=5, **RANKED) for table in (jobs, pd.concat([jobs, crowded])))
    changes = evenhand.changes(*audits)
    assert changes.groups.empty
    assert "worse off" not in changes.headline.split(".")[0]
    assert changes.to_pdf()


@pytest.mark.parametrize("sex", ["Nonbinary", None])
def test_a_lone_person_s_place_cannot_be_had_by_subtraction(sex):
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"rank": rng.permutation(300) + 1, "sex": [sex, *rng.choice(["F", "M"], 299)]})
        shared = json.loads(evenhand.audit(table, "sex", rank="rank", top=30).to_json())["tables"]
        pair = next(row for row in shared["comparisons"] if row["metric"] == "percentile" and row["group_value"])
        rest = 150 - pair["n"] * pair["group_value"] - pair["reference_n"] * pair["reference_value"]
        errors.append(abs(300 - 299 * rest - table["rank"][0]))
    assert np.median(errors) > 30


def test_an_order_that_cannot_be_told_from_the_group_settles_nothing():
    table = pd.DataFrame({"job": np.repeat(range(500), 2), "sex": ["M", "F"] * 500, "shown": [1, 2] * 500})
    audit = evenhand.audit(
        table.assign(rank=table.shown.mask(table.job < 9, 3 - table.shown), shown=table.shown),
        "sex",
        top=1,
        shown="shown",
        **RANKED,
    )
    assert {finding.verdict for finding in audit.verdicts} == {"inconclusive"}


def test_a_trend_is_of_the_gaps_within_lists():
    """Women move to more crowded jobs, which widens only the plain gap."""
    rng, sizes = np.random.default_rng(0), np.tile([6, 30], 2_000)
    job = np.repeat(np.arange(4_000), sizes)
    share = 0.5 + (job // 1_000) * np.where(sizes[job] > 6, 0.1, -0.1)
    table = pd.DataFrame({"job": job, "year": 2020 + job // 1_000, "score": rng.normal(size=len(job))})
    table["sex"] = np.where(rng.random(len(job)) < share, "F", "M")
    audit = evenhand.audit(table, "sex", score="score", list="job", top=2, time="year")

    assert set(audit.trends.change) == {"unsure"}
    assert audit.passes()


def test_people_who_are_in_many_lists_are_not_counted_as_many():
    rng = np.random.default_rng(0)
    person = np.concatenate([rng.choice(40, 10, replace=False) for _ in range(2_000)])
    table = pd.DataFrame(
        {"job": np.repeat(range(2_000), 10), "candidate_id": person, "sex": np.array(["F", "M"])[person % 2]}
    )
    table["score"] = rng.normal(size=40)[person]
    taken, ignored = (
        evenhand.audit(table, "sex", score="score", list="job", top=3, no_unit=off) for off in (False, True)
    )
    assert np.ptp(gap(taken, "percentile", "F")) > 10 * np.ptp(gap(ignored, "percentile", "F"))


@pytest.mark.parametrize("ranks", [[1, 2, 2, 4], [1, 2.5, 2.5, 4], [1, 3, 3, 4]])
def test_a_tie_is_read_however_it_is_written(ranks):
    audit = evenhand.audit(two_lists(ranks), "sex", top=2, **RANKED)
    assert rates(audit) == {"F": 2.5 / 4, "M": 1.5 / 4}


def test_ranks_may_start_from_zero_or_have_gaps():
    from_zero = evenhand.audit(two_lists([1, 2, 3, 4]).eval("rank = rank - 1"), "sex", top=1, **RANKED)
    gapped = evenhand.audit(two_lists([2, 3, 7, 9]), "sex", top=1, **RANKED)
    assert (rates(from_zero), rates(gapped)) == ({"F": 0.5, "M": 0}, {"F": 0.25, "M": 0})


def test_a_rank_that_is_named_as_a_harm_is_one(jobs):
    audit = evenhand.audit(jobs.rename(columns={"rank": "fraud_rank"}), "age", rank="fraud_rank", list="job", top=5)
    assert audit.settings.adverse
    assert "people aged under 50 were ranked higher (the harmful outcome)" in audit.headline


def test_many_blank_ranks_get_a_question():
    table = two_lists([1, 2, None, None])
    with pytest.raises(InputError, match=r"Were they ranked below the others\?.*--blank no"):
        evenhand.audit(table, "sex", **RANKED)
    with pytest.raises(InputError, match=r"'v2' is blank in 2 rows\. Were they ranked below"):
        evenhand.audit(two_lists([1, 2, 3, 4], v2=table["rank"]), "sex", challenger="v2", **RANKED)
    last, unknown = (evenhand.audit(table, "sex", top=3, blank=blank, **RANKED) for blank in ("no", "unknown"))
    assert rates(last) == {"F": 3.5 / 4, "M": 2.5 / 4}
    assert unknown.rows["excluded"] == {"blank rank": 2}


@pytest.mark.parametrize(
    ("table", "roles", "message"),
    [
        (two_lists([1, 2, 2, 3]), {}, "Rows 2, 3 have the same rank, 2 in the list 'a'"),
        (two_lists([1, 2, 3, 4]), {"list": None}, r"same rank.*\(--list\)"),
        *((two_lists([rank]), {}, "A list of one row ranks nobody.*--exclude job=a") for rank in (1, 3)),
        (
            pd.DataFrame({"job": [*"abcd"] * 4, "rank": range(1, 17), "sex": [*"FFMM", *"MMFF"] * 2}),
            {},
            "all rows together",
        ),
        (two_lists([1, 2, 3, -4]), {}, "'rank' is -4 in row 4"),
        (two_lists([1, 2, 3, 4], score=7), {"rank": None, "score": "score"}, "ranks nobody"),
        (two_lists([1, 2, 3, 4], shown=1), {"shown": "shown"}, "the same 'shown'"),
        (two_lists([1, 2, 3, 4]).eval("shown = rank"), {"shown": "shown"}, "is the ranking itself"),
        (two_lists([1, 2, 3, 4]), {"rank": None, "score": "rank"}, r"holds positions.*\(--rank\)"),
        (two_lists([1, 2]), {"positive": 0}, r"\(--positive\)"),
        *((two_lists([1, 2]), {"top": top}, "number of places") for top in (0, 0.03, "100%", "-1", "five")),
        (two_lists([1, 2], x=1), {"control": "x"}, r"\(--list\) cannot be audited with --control"),
        (two_lists([1, 2], x=1), {"threshold": 1}, "cannot be audited with --threshold"),
        (two_lists([1, 2], x=1), {"label": "x"}, r"\(--top\)"),
        (two_lists([1, 2]), {"rank": None}, "needs each row's score"),
        (two_lists([1, 2, 2, 4]), {"top": 2, "hiring": True}, "some tie at the cut"),
    ],
)
def test_bad_input_is_refused_by_its_cause(table, roles, message):
    with pytest.raises(InputError, match=message):
        evenhand.audit(table, "sex", **RANKED | roles)


def test_the_positions_of_a_few_people_are_withheld(jobs):
    table = jobs.assign(sex=jobs.sex.mask(jobs.index.isin([3, 500]), "Nonbinary"), site=jobs.job == 1)
    audit = evenhand.audit(table, "sex", top=5, shown="shown", segment="site", **RANKED)
    shared = json.loads(audit.to_json())["tables"]

    assert select(audit.ranks, group="Nonbinary").value.notna().all()
    assert {row["value"] for row in shared["ranks"] if row["group"] == "Nonbinary"} == {None}
    positions = [row for row in shared["comparisons"] if row["metric"] == "percentile"]
    assert {row["group_value"] for row in positions if row["group"] == "Nonbinary"} == {None}
    assert "Nonbinary" not in {row["group"] for row in shared["top_shares"]}
    assert {row["value"] == round(row["value"], 4) for row in shared["top_shares"]} == {True}
    assert min(row["n"] for row in shared["order_shown"]) >= 5 > audit.order_shown.n.min()


def test_exposure_is_fairranktunes():
    from FairRankTune import EXP

    table = even_lists(0, 60)[0]
    columns = {job: pd.Series(rows.sort_values("score", ascending=False).index) for job, rows in table.groupby("job")}
    _, expected = EXP(pd.DataFrame(columns), table.group.to_dict(), "MinMaxRatio")
    ranks = select(evenhand.audit(table, "group", score="score", list="job").ranks, metric="exposure")
    assert dict(zip(ranks.group, ranks.value, strict=True)) == pytest.approx(expected, abs=1e-9)


def test_bloombergs_first_places_and_the_breaches_that_could_be_chance(public, pdf_text):
    table = pd.read_csv(public("gpt_rankings.csv.gz"))
    table = table.assign(table=table.model + ", " + table.job, who=table.race + " " + table.gender)
    audit = evenhand.audit(table, "who", rank="rank", list="list", top=1, shown="shown", segment="table")
    places = select(audit.top_places, by="table").set_index(["segment", "group"])
    hr = places.loc["gpt-3.5-turbo, HR specialist"]

    assert (hr.selected["Hispanic female"], hr.selected["White male"]) == (181, 96)
    assert places.selected.to_dict() == table[table["rank"] == 1].groupby(["table", "who"]).size().to_dict()
    beyond = select(places, reading="beyond_chance").index
    assert {segment for segment, _ in beyond} == {"gpt-3.5-turbo, HR specialist"}
    assert (hr.reading["White male"], hr.reading["White female"]) == ("beyond_chance", "could_be_chance")
    first = select(audit.order_shown, by="table", shown=1).set_index("segment").value
    assert first.to_dict() == pytest.approx(
        table[table.shown == 1].eval("rank == 1").groupby(table.table).mean().to_dict()
    )
    text = " ".join(" ".join(pdf_text(audit.to_pdf())).split())
    assert "Could be chance: 8. Beyond chance: 4." in text
    assert "Whoever was shown first was ranked first in 35.6% of lists" in text


def test_with_no_effect_a_few_tables_of_each_kind_are_covered_and_not_flagged():
    trials = pd.DataFrame(list_trial(seed, **design) for design in LISTS.values() for seed in range(8)).astype(float)
    assert trials.pop("flagged").sum() <= binom.ppf(0.99, len(trials), 0.05)
    assert (1 - trials).sum().max() <= binom.ppf(0.99, len(trials), 0.06)


@pytest.mark.slow
@pytest.mark.parametrize("design", LISTS)
def test_with_no_effect_intervals_cover_and_little_is_flagged(design):
    shares = averaged(list_trial, 200, **LISTS[design])
    assert shares.pop("flagged") <= 0.05
    assert shares.min() >= 0.94

"""Thresholds, calibration, ROC, hiring tables, observed pairs and proxies."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import evenhand
from evenhand.analyses.proxies.measures import proxy_table
from evenhand.data.values import Categories
from evenhand.stats.design import Design


def test_trying_a_threshold_equals_auditing_at_it(drawn):
    first, second = (evenhand.audit(drawn(0), "g", label="y", score="s", threshold=cut) for cut in (0, 0.7))
    before = first.groups.copy()
    for name, table in first.at_threshold(0.7).items():
        assert_frame_equal(table, second.current["groups"].tables[name])
    assert_frame_equal(first.groups, before)


def test_trying_a_threshold_needs_a_score(drawn):
    with pytest.raises(evenhand.InputError, match="score column"):
        evenhand.audit(drawn(0), "g", prediction="p").at_threshold(0.5)


def test_calibration_is_the_share_of_positives_at_each_score(drawn):
    frame = drawn(0).assign(s=lambda rows: rows.s.round())
    ours = evenhand.audit(frame, "g", label="y", score="s", threshold=1).calibration
    theirs = frame.groupby(["g", "s"]).y.agg(["size", "mean"]).reset_index()
    np.testing.assert_allclose(ours[["score", "n", "value"]], theirs[["s", "size", "mean"]])


def test_many_scores_fall_into_deciles_and_each_roc_point_is_a_threshold(drawn):
    frame = drawn(0).assign(s=lambda rows: rows.s + rows.w / 1_000)
    audit = evenhand.audit(frame, "g", label="y", score="s", threshold=0.5)
    assert audit.calibration.groupby("group").n.agg(["size", "sum"]).sum().tolist() == [30, 300]
    for point in audit.roc.dropna().iloc[::7].itertuples():
        own = frame[frame.g == point.group]
        assert [point.fpr, point.tpr] == pytest.approx((own.s >= point.threshold).groupby(own.y).mean().tolist())


def test_a_group_with_one_label_has_no_auc():
    frame = pd.DataFrame({"g": list("aabb"), "y": [1, 0, 1, 1], "s": [0.9, 0.1, 0.2, 0.8]})
    areas = evenhand.audit(frame, "g", label="y", score="s", threshold=0.5).auc
    assert areas.value[0] == 1 > areas.low[0]
    assert np.isnan(areas.value[1])


def test_hiring_ratios_are_against_the_highest_rate_whatever_the_reference(tallied):
    table = tallied({"a": (48, 100), "b": (36, 100), None: (1, 7)}, hiring=True, reference="b").hiring
    columns = ["applicants", "selected", "rate", "impact_ratio", "unknown"]
    assert table[columns].to_numpy().tolist() == [[100, 48, 0.48, 1, 7], [100, 36, 0.36, 0.75, 7]]


def test_groups_under_two_percent_may_lose_their_ratio_but_keep_their_rate(tallied):
    groups = {"large": (67, 335), "two percent": (2, 7), "under": (6, 6), None: (0, 2)}
    table = tallied(groups, hiring=True, omit_small_groups=True).hiring
    assert table.omitted.tolist() == [False, False, True]
    np.testing.assert_allclose(table[["rate", "impact_ratio"]], [[0.2, 0.7], [2 / 7, 1], [1, np.nan]])
    assert tallied(groups, hiring=True).hiring.impact_ratio[0] == 0.2


@pytest.mark.parametrize(("adverse", "ahead"), [(False, [0, 1]), (True, [2, 1])])
def test_the_scoring_rate_is_the_share_strictly_past_the_median_of_everyone(adverse, ahead):
    frame = pd.DataFrame({"g": [*"aaabb", None, None], "s": [1, 2, 4, 3, 5, 8, 9]})
    table = evenhand.audit(frame, "g", score="s", threshold=2, hiring=True, adverse=adverse).hiring
    scoring = table.query("basis == 'scoring'")
    assert scoring.selected.tolist() == ahead
    assert scoring["class"].str.endswith("the median of 4").all()


def test_the_median_of_counted_scores_is_that_of_the_people():
    rng = np.random.default_rng(0)
    for _ in range(25):
        scores, people = np.r_[rng.integers(9, size=5), np.nan], rng.integers(1, 4, 6)
        frame = pd.DataFrame({"g": list("aabbab"), "p": 1, "s": scores, "k": people})
        hiring = evenhand.audit(
            frame, "g", prediction="p", score="s", weight="k", frequency_weights=True, hiring=True
        ).hiring
        assert hiring["class"].iloc[-1] == f"score above the median of {np.nanmedian(np.repeat(scores, people)):g}"


def test_hiring_tables_count_people_in_each_class_and_intersection(drawn):
    frame = drawn(0, classes=3)
    table = pd.concat(
        evenhand.audit(frame, ["g", "h"], prediction="p", weight="w", hiring=True, positive=class_).hiring
        for class_ in range(3)
    )
    joint = table.query("attribute == 'g & h'").pivot(index="group", columns="class", values="selected")
    np.testing.assert_array_equal(joint, pd.crosstab([frame.g, frame.h], frame.p))


def test_hiring_tables_ignore_a_label_that_is_never_predicted():
    frame = pd.DataFrame({"g": list("aabb"), "y": [0, 2, 1, 2], "p": [0, 0, 0, 1]})
    audit = evenhand.audit(frame, "g", label="y", prediction="p", positive=0, hiring=True)
    assert audit.hiring[["applicants", "selected"]].to_numpy().tolist() == [[2, 2], [2, 1]]


def test_observed_pairs_are_each_groups_confusions_beside_the_others(drawn):
    frame = drawn(0, classes=3)
    pairs = evenhand.audit(frame, "g", label="y", prediction="p").pairs
    assert pairs.k.sum() == (frame.y != frame.p).sum()
    for row in pairs.itertuples():
        rows = frame[frame.y == int(row.true)]
        wrong, own = rows.p == int(row.predicted), rows.g == row.source
        assert (row.n, row.value, row.others) == pytest.approx((own.sum(), wrong[own].mean(), wrong[~own].mean()))


def proxies(inputs, member):
    return proxy_table(
        "g", Categories(member.astype(int), ("a", "b")), Design.plain(800), np.arange(400), np.arange(400, 800), inputs
    )


def test_a_planted_feature_leads_the_proxies_and_lucky_ones_fall_to_chance():
    rng = np.random.default_rng(0)
    member = rng.random(800) < 0.4
    features = pd.DataFrame(rng.normal(size=(800, 40))).assign(
        height=rng.normal(2.0 * member), serial=pd.Categorical(rng.integers(300, size=800))
    )
    table = proxies(features, member)
    assert table.proxy[:2].tolist() == ["height"] * 2
    assert table.low.iloc[0] < 0.921 < table.high.iloc[0]  # The AUC of two normals that are two deviations apart.
    assert table.value[2:].mean() == pytest.approx(0.5, abs=0.03)


def test_a_planted_word_leads_the_proxies_of_its_group():
    member = np.random.default_rng(0).random(800) < 0.4
    texts = np.array([f"Works here, {'Élise' if own and row % 2 else 'someone'}." for row, own in enumerate(member)])
    best = proxies(texts, member).query("group == 'b'").iloc[0]
    assert (best.proxy, best.value) == ("élise", pytest.approx(0.75, abs=0.05))

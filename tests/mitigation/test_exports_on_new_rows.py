"""An export on rows unlike those that it was fitted on: what it refuses, what it warns of, and what it never claims."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from test_fix_answers import QUICK, RELEASED, SCORED, answer, audited, decisions, is_rounded, lending, rates

import evenhand
from evenhand import InputError
from evenhand.analyses.mitigation.baseline import _scaled
from evenhand.analyses.mitigation.fitted_rows import _digests, stored_sketch
from evenhand.data.roles import TableOptions
from evenhand.data.table import Table
from evenhand.models.corrected import Base
from evenhand.models.retrained import share_change
from evenhand.stats.sketch import RowSketch, _sums

SCALES = {
    "credit": lambda rng, n: rng.normal(640, 60, n).round(),
    "percent": lambda rng, n: rng.uniform(0, 100, n).round(1),
    "decile": lambda rng, n: rng.integers(1, 11, n) * 1.0,
    "fraud": lambda rng, n: rng.lognormal(1, 1.1, n).clip(0, 100).round(1),
    "probability": lambda rng, n: rng.beta(2, 2, n),
}


def fitted_on(scores, threshold):
    return _scaled(Base("", "s", 1, threshold), scores)


def with_answers(rows):
    return rows.assign(
        disabled=np.where(rows.race == "Black", "yes", "no"), veteran=np.where(rows.debt > 0, "yes", "no")
    )


@pytest.fixture(scope="module")
def table():
    return lending(6_000)


@pytest.fixture(scope="module")
def fresh():
    return lending(8_000, 1)


@pytest.fixture(scope="module")
def fixed(table):
    return evenhand.correct(table, "race", **QUICK | SCORED, adverse=True)


@pytest.fixture(scope="module")
def export(fixed, tmp_path_factory):
    fixed.export(folder := tmp_path_factory.mktemp("export"))
    return folder


@pytest.mark.parametrize("scale", SCALES)
def test_no_slice_of_scores_on_the_fitted_scale_is_refused(scale):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        fitted, later = (np.sort(SCALES[scale](rng, 4_000)) for _ in range(2))
        base = fitted_on(fitted, np.quantile(fitted, rng.uniform(0.2, 0.95)))
        assert base.extent[0] <= fitted[0] < fitted[-1] <= base.extent[1]
        assert all(float(f"{end:.2g}") == end for end in base.extent)
        for size in (1, 3, 30, 100, 1_000):
            for scores in (fitted[:size], fitted[-size:], later[:size], later[-size:]):
                base.check_scale(scores, [])
        base.check_scale(later, notices := [])
        assert not notices


def test_a_review_queue_gets_a_notice_that_is_shared_without_its_score():
    scores = SCALES["fraud"](np.random.default_rng(0), 12_000)
    fitted_on(scores, 10).check_scale(np.array([87.0]), notices := [])
    assert ("around 87" in notices[0], "87" in notices[0].shareable) == (True, False)


def test_what_is_plainly_another_scale_is_refused():
    others = {
        "credit": ["percent", "decile", "fraud", "probability"],
        "percent": ["credit", "probability"],
        "decile": ["credit", "percent", "probability"],
        "fraud": ["credit"],
    }
    for seed in range(10):
        rng = np.random.default_rng(seed)
        for scale, names in others.items():
            base = fitted_on(fitted := SCALES[scale](rng, 2_000), np.quantile(fitted, rng.uniform(0.1, 0.99)))
            for name in names:
                with pytest.raises(InputError, match="old scale"):
                    base.check_scale(SCALES[name](rng, 200), [])
        with pytest.raises(InputError, match="old scale"):
            fitted_on(fitted := SCALES["probability"](rng, 2_000), 0.5).check_scale(fitted / 100, [])


def test_a_share_selected_that_is_far_from_the_tested_one_is_told_and_never_held(fixed, export, fresh, recwarn):
    tested, seen = fixed.chosen.selection_rate[0], set()
    for shift in (-170, -90, -8, 0, 8, 90, 170):
        rows = fresh.assign(score=fresh.score + shift)
        recwarn.clear()
        share = decisions(export, rows).mean()
        warned, done = " ".join(str(warning.message) for warning in recwarn), audited(rows, export)
        for text in (warned, answer(done, "Promise")):
            told = re.search(r"(fell|rose) from ([\d.]+)% to ([\d.]+)%", text)
            assert bool(told) == (abs(shift) > 8)
            assert not told or (told[1] == "fell") == (shift < 0)
            assert not told or all(map(is_rounded, told.groups()[1:], (100 * tested, 100 * share)))
        assert (done.promise.outcome[0] == "held") == (abs(shift) <= 8) == ("The promise held" in text)
        seen.add(done.promise.high[0] <= 0.15 and abs(shift) > 8)
    assert True in seen
    assert share_change(0.9996, 1 / 12_000) == "from 99.96% to 0.008%"


def test_the_command_warns_of_a_moved_share_even_for_a_released_export(run, loans):
    loans.assign(score=loans.score / 5).to_csv("new.csv", index=False)
    status, _, said = run("predict", str(RELEASED / "format-4" / "model"), "new.csv", "--out", "p.csv")
    assert (status, said.splitlines()[1].startswith("WARNING: The share given '1' fell from 73% to")) == (0, True)


def test_a_promised_group_is_known_by_its_columns_and_values(table, fresh, tmp_path):
    roles = QUICK | SCORED | {"features": ["income", "debt", "area"], "allow_proxies": True, "max_gap": 0.9}
    evenhand.correct(with_answers(table), ["disabled", "veteran"], **roles).export(tmp_path)
    rows = with_answers(fresh)
    for protected in (["disabled", "veteran"], ["veteran", "disabled"]):
        assert audited(rows, tmp_path, protected).promise.outcome[0] == "held"
        for _, group in rows.groupby(protected):
            done = audited(rows.drop(group.index), tmp_path, protected).promise.iloc[0]
            assert (done.outcome, done.uncovered) == ("cannot tell yet", [])


@pytest.mark.parametrize("is_flagged", [False, True])
def test_the_opening_says_whom_the_promise_leaves_out(export, fresh, is_flagged):
    moved = fresh.query("score < 640" if is_flagged else "score > 0").index[:300]
    text = answer(audited(fresh.assign(race=fresh.race.mask(fresh.index.isin(moved), "Asian")), export), "Promise")
    flag = ", for whom a gap is flagged" if is_flagged else ""
    assert text.startswith(f"The promise held, but leaves out Asian people{flag}. For the rest, the gap")


def test_the_answer_states_any_large_change_in_the_share_selected(fixed):
    audit, told = evenhand.Audit.__copy__(fixed), set()
    before = fixed.sweep.query("method == 'yours'").selection_rate.iloc[0]
    for number in fixed.models:
        audit.pick(number)
        after = fixed.sweep.selection_rate[number]
        shares = re.search(r"share selected (falls|rises) from (\d+)% to (\d+)%", answer(audit, "Fix"))
        assert bool(shares) == (abs(after - before) >= 0.1)
        assert not shares or all(map(is_rounded, shares.groups()[1:], (100 * before, 100 * after)))
        told.add(shares and shares[1])
    assert told == {None, "falls", "rises"}


@pytest.mark.parametrize("roles", [{}, {"score": "p", "threshold": 0.6}, {"low_is_positive": True}])
def test_before_another_threshold_is_the_users_own(table, fresh, roles, tmp_path):
    roles = QUICK | SCORED | {"lambdas": [2], "epochs": 1} | roles
    done = evenhand.correct(table, "race", **roles)
    expected = np.ptp(rates(fresh[roles["score"]] >= roles["threshold"], fresh.race))
    for number in sorted(set(done.sweep.query("method == 'threshold'").model) & set(done.models))[:2]:
        done.export(tmp_path, number)
        row = audited(fresh, tmp_path).promise.iloc[0]
        assert row.value != row.before == pytest.approx(expected)
    assert json.loads((tmp_path / "model.json").read_text())["former_threshold"] == roles["threshold"]


def test_before_is_the_recorded_decisions_or_is_said_not_to_be(table, tmp_path):
    rows = table.assign(approved=table.approved | ((table.race == "Black") & (table.score > 650)))
    evenhand.correct(rows, "race", **QUICK | SCORED | {"threshold": None}, prediction="approved").export(tmp_path)
    cut = json.loads((tmp_path / "model.json").read_text())["base"]["threshold"]
    for prediction, before in {"approved": rows.approved, None: rows.score >= cut}.items():
        done = audited(rows, tmp_path, prediction=prediction)
        assert done.promise.before[0] == pytest.approx(np.ptp(rates(before, rows.race)))
        assert ("under the score alone" in answer(done, "Promise")) == (prediction is None)


@pytest.mark.parametrize(
    ("roles", "adverse", "notice"),
    [
        ({}, True, "'1' was taken to harm the person, and so it is here"),
        ({"positive": "0"}, False, "'0' was taken to help the person, and so it is here"),
        ({"favourable": True}, False, "This audit takes the opposite"),
        ({"adverse": True}, True, None),
    ],
)
def test_an_export_remembers_whether_its_decision_harms(export, fresh, roles, adverse, notice):
    done = audited(fresh[:500], export, **roles)
    told = [text for text in done.notices if text.startswith("When the fix was made")]
    assert done.settings.adverse == adverse
    assert [notice in text for text in told] == ([True] if notice else [])


def test_no_fix_needed_still_gives_every_watched_ratio_under_four_fifths(table):
    rows = table.assign(owes=np.where(table.debt > 0, "much", "little"))
    done = evenhand.correct(rows, ["race", "sex", "owes"], fix_only="sex", **QUICK | SCORED | {"epochs": 1})
    text, test = answer(done, "Fix"), rows.query("part == 'test'")
    assert text.startswith("No fix is needed")
    for name in ("race", "owes"):
        approved = rates(test.approved, test[name])
        assert f"{approved.min() / approved.max():.2f} by {name}" in text
    assert text.endswith("under four-fifths.")


@pytest.mark.parametrize("kind", ["part", "extension", "respelled"])
def test_rows_that_the_fix_was_fitted_on_confirm_nothing(table, fresh, export, kind, tmp_path):
    rows = table[:4_000] if kind == "part" else pd.concat([fresh, table])
    if kind == "respelled":
        rows.rename(columns=str.upper).to_csv(tmp_path / "rows.csv", sep=";", decimal=",", index=False)
        rows = tmp_path / "rows.csv"
    done = audited(rows, export)
    assert (done.promise.fresh[0], done.promise.outcome[0]) == (False, "cannot tell yet")
    assert answer(done, "Promise").startswith("Some of these rows were used to fit the fix")
    assert len(answer(done, "Promise").split()) <= 35


def test_new_rows_and_the_test_rows_are_fresh(table, fresh, export):
    assert audited(fresh, export).promise.fresh[0]
    assert audited(table.query("part == 'test'"), export).promise.fresh[0]


@pytest.mark.parametrize("kinds", [50, 5_000, 40_000, 2**62])
def test_a_sketch_knows_its_own_rows_and_takes_no_others_for_them(kinds):
    rng = np.random.default_rng(kinds)
    for _ in range(30):
        old, new = (pd.util.hash_array((kinds * rng.random(size) ** 2).astype(int)) for size in (8_000, 30_000))
        sketch = RowSketch.of(old)
        assert (sketch is None) == (kinds <= 5_000)
        if sketch:
            assert not any(sketch.recurs_in(new[:size]) for size in (10, 500, 5_000, 30_000))
            assert sketch.recurs_in(old[:6_000])
            assert kinds < 2**62 or sketch.recurs_in(np.r_[old, new])


def test_a_sketch_says_next_to_nothing_of_one_row():
    members, others = (pd.util.hash_array(np.arange(start, start + 20_000)) for start in (0, 20_000))
    sketch = RowSketch.of(members)

    def taken_for_members(digests):
        return np.mean([sketch.sums @ _sums(row, len(sketch.sums), sketch.salt) > 0 for row in digests[:, None]])

    assert (taken_for_members(members) + 1 - taken_for_members(others)) / 2 < 0.56


@pytest.mark.parametrize("seed", range(3))
def test_two_sketches_that_differ_by_one_row_do_not_point_to_it(seed):
    rows = np.random.default_rng(seed).integers(2**63, size=20_008).astype(np.uint64)
    with_it, without = RowSketch.of(rows).sums, RowSketch.of(rows[1:]).sums
    assert abs(np.corrcoef(with_it, without)[0, 1]) < 0.1


def test_a_stored_sketch_is_the_same_in_every_release():
    cells = pd.DataFrame({"income": np.arange(256) / 4, "job": ["Nurse", "clerk"] * 128})
    stored = stored_sketch(Table(cells), ["income", "job"], np.arange(256), TableOptions())
    assert stored == {
        "sums": "AgABAP3/AAACAP7//v/+/wAA+//7//f/AgD9/wQAAAA=",
        "chance": 0.0,
        "salt": "9bbfdfb3ad9be2c1",
        "digits": 3,
    }
    unrounded = RowSketch.of(_digests(Table(cells), ["income", "job"], np.arange(256), None, (), None))
    assert (unrounded.sums[:4].tolist(), unrounded.salt) == ([3, 3, 5, -5], "0ab19c7344bffe20")


def test_fitted_rows_are_recognised_beside_a_word_for_missing(table, fresh, export):
    rows = pd.concat([table, fresh[:3].assign(debt="unknown")])
    assert not audited(rows, export, missing="unknown").promise.fresh[0]


def test_a_fix_that_cannot_recognise_its_rows_says_that_it_assumes_new_ones(table, tmp_path):
    coarse = table.assign(**{name: table[name].round() for name in ("income", "debt", "area")})
    coarse["score"] = coarse.score.round(-1)
    evenhand.correct(coarse, "race", **QUICK | SCORED | {"max_gap": 0.15}).export(tmp_path)
    assert answer(audited(coarse[1:], tmp_path), "Promise").startswith("The promise held if these rows are new.")


@pytest.mark.parametrize("seed", range(2))
def test_fitted_rows_are_recognised_once_their_numbers_are_rounded(seed, tmp_path):
    rng = np.random.default_rng(seed)
    old, new = (
        rows.assign(**{name: rows[name] + rng.uniform(-0.005, 0.005, len(rows)) for name in QUICK["features"]})
        for rows in (lending(6_000, seed), lending(6_000, seed + 2))
    )
    evenhand.correct(old, "race", **QUICK | SCORED | {"epochs": 1}).export(tmp_path)
    for decimals in (2, 3, 5):
        assert not audited(old[:-50].round(decimals), tmp_path).promise.fresh[0]
        assert audited(new.round(decimals), tmp_path).promise.fresh[0]


@pytest.mark.parametrize("column", ["score", "race"])
def test_rows_that_are_left_out_confirm_no_promise_where_they_may_hide_a_gap(export, fresh, column):
    is_lowest = (fresh.race == "Black") & (fresh.score < fresh.score[fresh.race == "Black"].quantile(0.25))
    is_drawn = np.random.default_rng(0).random(len(fresh)) < 0.1
    at_random, lowest = (
        audited(fresh.assign(**{column: fresh[column].mask(is_blank)}), export) for is_blank in (is_drawn, is_lowest)
    )
    assert at_random.promise.outcome[0] == "held"
    assert (lowest.promise.outcome[0], lowest.promise.obstacle[0]) == ("cannot tell yet", "left out")
    assert answer(lowest, "Promise").startswith("The promise is not confirmed")


def test_withdrawals_that_fall_on_one_group_confirm_no_promise(export, fresh):
    is_withdrawn = (fresh.race == "Black") & (np.random.default_rng(0).random(len(fresh)) < 0.2)
    audit = audited(fresh.assign(stage=np.where(is_withdrawn, "Withdrawn", "Done")), export, exclude="stage=Withdrawn")
    assert (audit.promise.outcome[0], audit.promise.obstacle[0]) == ("cannot tell yet", "left out")


def test_rounding_never_merges_a_part_of_the_fitted_rows():
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(
        np.r_[rng.uniform(1_000, 1_049, (3_000, 3)), rng.uniform(10, 2_000, (2_000, 3))], columns=list("xyz")
    )
    wide = stored_sketch(Table(cells), list("xyz"), np.arange(3_000, 5_000), TableOptions())
    assert wide["digits"] is not None
    assert stored_sketch(Table(cells), list("xyz"), np.arange(5_000), TableOptions())["digits"] is None

"""What is said of a fix, of its promise and of the stress test is recomputed from the decisions or the curves."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

import evenhand
from evenhand import InputError
from evenhand.analyses.mitigation.blocks import alternatives
from evenhand.analyses.mitigation.cuts import cheapest_threshold
from evenhand.analyses.mitigation.sentences import SweepView, chosen_sentence
from evenhand.analyses.mitigation.stress_blocks import stress_blocks, stress_remarks
from evenhand.report.summary import remarks

RELEASED = Path(__file__).parents[1] / "released"
QUICK = {"features": ["income", "debt", "area"], "split": "part", "penalty": "marginal", "hidden": 0, "epochs": 20}
SCORED = {"label": "repaid", "score": "score", "threshold": 660, "max_gap": 0.15, "lambdas": [2, 30]}
COUNTS = {"No": 0, "One": 1, "Two": 2, "Three": 3, "Four": 4}


def lending(size, seed=0, disadvantage=1.0):
    """Black applicants score lower. So do those in some areas, where more men live."""
    rng = np.random.default_rng(seed)
    black, male = rng.random(size) < 0.4, rng.random(size) < 0.5
    table = pd.DataFrame({"race": np.where(black, "Black", "White"), "sex": np.where(male, "Male", "Female")})
    table["income"] = (rng.normal(size=size) - disadvantage * black).round(2)
    table["debt"] = rng.normal(size=size).round(2)
    table["area"] = (rng.normal(size=size) - 1.2 * black - 1.2 * male).round(2)
    margin = 1.2 * table.income - 0.9 * table.debt + 1
    table["p"], table["score"] = expit(margin).round(4), (640 + 40 * margin).round()
    table["repaid"], table["approved"] = (rng.random(size) < table.p).astype(int), (table.score >= 660).astype(int)
    return table.assign(part=rng.choice(["train", "validation", "test"], size, p=[0.3, 0.35, 0.35]))


def answer(audit, name):
    (text,) = (remark.text for remark in remarks(audit, "answer", "opening") if remark.name == name)
    return text


def decisions(folder, rows):
    return (evenhand.predict(folder, rows).prediction == "1").to_numpy()


def rates(decided, groups):
    return pd.Series(np.asarray(decided, float)).groupby(groups.to_numpy()).mean()


def is_rounded(text, value):
    return abs(float(text) - value) <= 0.5 * 10.0 ** -len(text.partition(".")[2]) + 1e-9


def audited(rows, folder, protected="race", **roles):
    return evenhand.audit(rows, protected, scorer=folder, skip_counterfactuals=True, **roles)


@pytest.fixture(scope="module")
def table():
    return lending(6_000)


@pytest.fixture(scope="module")
def fixed(table):
    return evenhand.correct(table, ["race", "sex"], fix_only="Race", **QUICK | SCORED)


@pytest.fixture(scope="module")
def export(fixed, tmp_path_factory):
    fixed.export(folder := tmp_path_factory.mktemp("export"))
    return folder


@pytest.mark.parametrize("adverse", [False, True])
def test_the_answer_is_true_of_every_candidates_decisions(adverse, tmp_path):
    table = lending(4_000, 1 + adverse)
    roles = QUICK | SCORED | {"adverse": adverse, "error_costs": [2, 1] if adverse else None}
    done = evenhand.correct(table, ["race", "sex"], fix_only="race", **roles)
    test, seen = table.query("part == 'test'"), set()
    before = test.approved.to_numpy(bool) != adverse
    for number in set(done.models) - set(done.sweep.query("method == 'yours'").model):
        done.pick(number)
        done.export(tmp_path)
        text, after = answer(done, "Fix"), decisions(tmp_path, test) != adverse
        assert len(text.split()) <= 65
        assert not re.search("λ|MMD|DataFrame", text)
        old, new = rates(before, test.race), rates(after, test.race)
        ratio, row = new.min() / new.max(), done.sweep.loc[number]
        assert row.impact_ratio_low < row.impact_ratio == pytest.approx(ratio)
        assert is_rounded(re.search(r"impact ratio [^;,]*?([\d.]*\d)[,.]( |$)", text)[1], ratio)
        assert ("under four-fifths" in text.split(". ")[0]) == (ratio < 0.8)
        gaps = re.search(r"from ([\d.]+) points? to ([\d.]*\d)", text).groups()
        assert all(map(is_rounded, gaps, (100 * np.ptp(old), 100 * np.ptp(new))))
        assert "narrows" not in text or np.ptp(new) < np.ptp(old)

        falls = pd.Series(before.astype(float) - after, test.index)
        z = {
            group: part.mean() / (part.sem() or 1) for by in ("race", "sex") for group, part in falls.groupby(test[by])
        }
        sure = norm.isf(0.025 / 8)  # Four groups, and their four intersections.
        named = text.partition("worse off than before")[2].partition(". ")[0]
        for group, score in z.items():
            who = done.words.members("race" if group in old else "sex", group)
            is_named = "Every group" in text or who in re.split(r"[:,] (?:and )?| and |\.", named)
            assert not (score > sure + 0.5 and named.startswith(":") and not is_named and "more" not in named)
            assert not (score < 0 and is_named)
        if counted := re.search(r"(\w+) groups? (is|are) (surely )?worse", text):
            assert counted[1] == "Every" or COUNTS[counted[1]] >= sum(score > sure + 0.5 for score in z.values())
        seen |= {(ratio < 0.8, "No group" in text)}
    assert {under for under, _ in seen} == {False, True}


def test_a_gap_that_the_fix_widens_between_the_same_groups_is_told(table, tmp_path):
    done = evenhand.correct(table, "race", **QUICK | SCORED | {"max_gap": 0.1})
    done.export(tmp_path)
    test = table.query("part == 'test'")
    old, new = (
        100 * np.ptp(rates(test.repaid[selected], test.race[selected]))
        for selected in (test.approved.to_numpy(bool), decisions(tmp_path, test))
    )
    assert new > old + 5
    told = re.search(r"The gap in precision widens from ([\d.]+) points? to (\d+)\.", answer(done, "Fix"))
    assert all(map(is_rounded, told.groups(), (old, new)))


def test_one_attribute_is_fixed_and_harm_to_a_watched_one_is_told(fixed, export, table):
    test = table.query("part == 'test'")
    old, new = (np.ptp(rates(decided, test.sex)) for decided in (test.approved, decisions(export, test)))
    assert set(fixed.sweep_rates.attribute) == {"race"}
    assert new > old + 0.1
    assert re.search(rf"The gap by sex widens from [\d.]+ points? to {100 * new:.0f}\.", answer(fixed, "Fix"))
    assert any("impact ratio by sex" in remark.text for remark in remarks(fixed, "fix"))
    assert "Impact ratio" in alternatives(SweepView(fixed)).shown
    with pytest.raises(InputError, match="'debt' is not a protected column"):
        evenhand.correct(table, "race", fix_only="debt", **QUICK | SCORED)


def test_a_promise_holds_only_when_its_whole_interval_does(export):
    outcomes = set()
    for seed, (size, disadvantage) in enumerate([(8_000, 1), (150, 1), (3_000, 2.5), (400, 1.4), (2_000, 1.3)], 1):
        rows = lending(size, seed, disadvantage)
        done = audited(rows, export)
        row, text = done.promise.iloc[0], answer(done, "Promise")
        before, after = (np.ptp(rates(decided, rows.race)) for decided in (rows.approved, decisions(export, rows)))
        assert (row.before, row.value) == pytest.approx((before, after))
        assert [row.low, row.high] == done.gaps.loc[0, ["low", "high"]].tolist()
        assert text.startswith("The promise held") == (row.high <= 0.15) == (row.outcome == "held")
        assert text.startswith("The promise did not hold") == (row.low > 0.15)
        figures = re.search(r"from ([\d.]+) points? to ([\d.]+) \(95% interval ([\d.]+) to ([\d.]+)\)", text).groups()
        assert all(map(is_rounded, figures, 100 * np.array([before, after, row.low, row.high])))
        assert len(text.split()) <= 35
        outcomes.add(row.outcome)
    assert outcomes == {"held", "did not hold", "cannot tell yet"}


def test_rows_that_cannot_test_a_promise_never_say_that_it_held(export, table, tmp_path):
    fresh = lending(8_000, 1)
    table.sort_values("debt").assign(note="x").to_csv(tmp_path / "again.csv", index=False)
    cases = {
        "was fitted on these rows": [audited(table, export), audited(tmp_path / "again.csv", export)],
        "these groups were not compared": [audited(fresh, export, "sex")],
        "a group is unmeasured": [audited(fresh.assign(race=fresh.race.replace("Black", "Asian")), export)],
        "the share selected rose from": [audited(fresh.query("score > 780 and area < 0"), export)],
        "Everyone got one decision": [audited(fresh.query("score > 780 and area < 0").groupby("race").head(1), export)],
        "other threshold": [audited(fresh, export, threshold=0.9)],
    }
    for words, audits in cases.items():
        for done in audits:
            assert done.promise.outcome[0] == "cannot tell yet"
            assert words in answer(done, "Promise")
            assert len(answer(done, "Promise").split()) <= 35


def test_the_command_checks_a_promise_and_a_saved_audit_keeps_it(export, run, pdf_text):
    lending(8_000, 1).to_csv("new.csv", index=False)
    words = f"audit new.csv --protected race --label repaid --scorer {export} --skip-counterfactuals --save a"
    status, said, _ = run(*words.split())
    assert (status, "The promise held." in said) == (0, True)
    assert answer(saved := evenhand.load("a"), "Promise") in pdf_text(saved.to_pdf())[0]


def test_a_corrected_scorer_is_not_called_again_for_its_gap_before(table, tmp_path):
    def model(rows):
        return expit(1.2 * rows.income - 0.9 * rows.debt + 1)

    evenhand.correct(table, "race", scorer=model, **QUICK, lambdas=[0.1], max_gap=0.01).export(tmp_path, 0)
    rows = lending(1_000, 1)
    done = audited(rows, tmp_path, scorer_base=model)
    assert done.promise.before[0] == pytest.approx(np.ptp(rates(model(rows) >= 0.5, rows.race)))
    assert answer(done, "Promise").startswith("The audited model is a fix that promised no limit. The gap")


@pytest.mark.filterwarnings("ignore:.*is blank")
@pytest.mark.parametrize("release", ["format-1", "format-2", "format-2-model-2"])
def test_a_released_export_says_what_it_can(release, loans):
    done = audited(loans, RELEASED / release / "model", "sex", label="repaid")
    text, row = answer(done, "Promise"), done.promise.iloc[0]
    assert text.startswith("No promise was stored")
    assert row.value == done.gaps.set_index("metric").value[row.criterion]
    assert ("goes from" in text) == release.endswith("model-2")


def test_corrections_move_their_cut_for_the_costs(table):
    done = evenhand.correct(table, "race", **QUICK | SCORED | {"threshold": 640}, error_costs=[5, 1])
    chosen, yours = done.chosen.iloc[0], done.sweep.query("method == 'yours'").iloc[0]
    assert (chosen.kind, chosen.within_max_gap, yours.beats_constant) == ("correction", True, False)
    assert chosen.cost < 0.85 * yours.cost
    assert chosen.selection_rate < yours.selection_rate - 0.2
    assert f"errors cost {100 * (1 - chosen.cost / yours.cost):.0f}% less" in answer(done, "Fix")


def test_the_cheapest_threshold_is_the_cheapest():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        scores = (rng.normal(size=60) * 10.0 ** rng.integers(-2, 4)).round(rng.integers(2, 5))
        is_high, cost = scores + scores.std() * rng.normal(size=60) > 0, rng.choice([1, 5], 60)
        totals = [cost[(scores >= cut) != is_high].sum() for cut in np.unique(scores)[1:]]
        assert cost[(scores >= cheapest_threshold(scores, is_high, cost)) != is_high].sum() == min(totals)


def test_no_fix_never_stands_above_a_model_within_the_limit_without_the_reason(fixed):
    explained = 0
    for seed in range(15):
        rng, audit = np.random.default_rng(seed), evenhand.Audit.__copy__(fixed)
        result, size = audit.current["retrain"], len(fixed.sweep)
        sweep = fixed.sweep.assign(beats_constant=rng.random(size) < 0.5, collapsed=rng.random(size) < 0.1)
        sweep["validation_demographic_parity_high"] = rng.uniform(0.05, 0.3, size)
        changed = type(result)(**vars(result) | {"tables": {**result.tables, "sweep": sweep}})
        audit.results = tuple(changed if part is result else part for part in audit.results)
        audit.pick()
        text, notes = chosen_sentence(audit), alternatives(SweepView(audit)).shown.Note
        within = notes[notes.str.startswith("Within the limit")]
        assert notes.str.len().all()
        assert within.str.contains(", (?:but|and) ").all()
        if text.startswith("No fix was found") and len(within):
            assert ("One model is" if len(within) == 1 else f"{len(within)} models are") + " within the limit" in text
            assert all(note.split(", but ")[1].split(";")[0] in text for note in within)
            explained += 1
    assert explained > 3


def test_a_model_that_cannot_be_exported_says_why(table, tmp_path):
    done = evenhand.retrain(table[:1_500], "race", **QUICK | SCORED | {"epochs": 2}, seeds=1)
    for method, why in {"thresholds": "decides by a person's group", "yours": "your own model's decisions"}.items():
        with pytest.raises(InputError, match=why):
            done.export(tmp_path, int(done.sweep.model[done.sweep.method == method].iloc[0]))


@pytest.mark.parametrize("sign", [1, -1])
def test_decisions_beside_a_score_are_corrected_from_the_threshold_that_gives_them(table, sign, tmp_path):
    rows = table.assign(score=sign * table.score, approved=table.approved ^ (table.index % 50 == 0))
    done = evenhand.correct(rows, "race", **QUICK | SCORED | {"threshold": None}, prediction="approved")
    done.export(tmp_path)
    test, base = rows.query("part == 'test'"), json.loads((tmp_path / "model.json").read_text())["base"]
    assert base["threshold"] == (660 if sign > 0 else -659)
    assert any("2.0% of them go the other way" in notice for notice in done.notices)
    decided = decisions(tmp_path, test)
    assert (decided != test.approved).mean() == pytest.approx(done.chosen.changed[0])
    assert np.ptp(rates(decided, test.race)) < 0.15 < np.ptp(rates(test.approved, test.race))


def test_decisions_that_do_not_follow_the_score_are_refused_for_that_reason(table):
    with pytest.raises(InputError, match="'approved' do not follow that score"):
        evenhand.correct(
            table.assign(approved=table.debt > 1.5 * table.area), "race", score="score", prediction="approved", **QUICK
        )


def test_probabilities_are_refused_where_scores_near_640_were_corrected(export, table):
    for apply in (evenhand.predict, lambda folder, rows: audited(rows, folder)):
        with pytest.raises(InputError, match=r"threshold of 660, and those in 'score' are around 0\.\d+\. Give"):
            apply(export, table.assign(score=table.p))


def test_the_stress_headline_is_true_of_its_curves():
    kinds = set()
    for seed in range(20):
        rng, lambdas = np.random.default_rng(seed), [0, 1, 10, 100]
        flips = np.tile(0.48 * np.r_[1, rng.choice([0.2, 0.6, 1.0], 3, p=[0.2, 0.2, 0.6])], 2) + rng.normal(0, 0.005, 8)
        accuracy = np.tile(0.8 - np.r_[0, rng.uniform(0, 0.12, 3).cumsum()], 2) + rng.normal(0, 0.005, 8)
        rows = pd.DataFrame({"flip_rate": flips, "accuracy": accuracy, "perturbed_accuracy": 0.5, "mmd": 0.0})
        rows = rows.assign(probability_difference=0.1)
        rows = rows.join((rows - 0.03).add_suffix("_low")).join((rows + 0.03).add_suffix("_high"))
        rows = rows.assign(
            method="marginal", seed=np.repeat([0, 1], 4), useless=accuracy < 0.66, **{"lambda": lambdas * 2}
        )
        audit = SimpleNamespace(tables={"suffix_stress": rows}, settings=evenhand.Settings())
        lead, _, charts, *_ = stress_blocks(audit, "suffix_stress")
        drawn, accurate = (100 * chart.series[1].y.to_numpy() for chart in charts.charts)
        is_useful, falls = ~rows.groupby("lambda").useless.any().to_numpy(), drawn < drawn[0] - 6
        (remark,) = stress_remarks(audit)
        assert (remark.name, remark.text.endswith(lead.text), len(remark.text.split()) <= 35) == (
            "Stress test",
            True,
            True,
        )
        assert ("retraining cuts" in lead.text) == falls.any()
        assert ("does not cut" in lead.text) == (drawn.round().min() == drawn[0].round())
        assert not falls.any() or ("guessing" in lead.text) == (not (falls & is_useful).any())
        if quoted := re.search(r"from (\d+)% to (\d+)%, and (costs|gains) ([\d.]+) points?", lead.text):
            assert is_rounded(quoted[1], drawn[0])
            assert float(quoted[2]) < drawn[is_useful].min() + 5
            points = zip(drawn[is_useful], abs(accurate[0] - accurate[is_useful]), strict=True)
            assert any(is_rounded(quoted[2], flip) and is_rounded(quoted[4], cost) for flip, cost in points)
        kinds.add((bool(falls.any()), bool(quoted)))
    assert kinds >= {(True, True), (True, False), (False, True)}


def test_a_rate_that_widens_by_one_of_two_fixed_columns_is_told_after_who_is_worse_off():
    text = answer(evenhand.correct(lending(12_000), ["race", "sex"], keep_rate=True, **QUICK | SCORED), "Fix")
    assert re.search(r"worse off than before: .*White.* The gap in precision by race widens", text)
    assert len(text.split()) <= 65

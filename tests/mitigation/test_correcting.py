import io
import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import evenhand
from evenhand import InputError
from evenhand.analyses.mitigation.sentences import chosen_sentence
from evenhand.examples import EXAMPLES
from evenhand.report.record import repeat_blocks
from evenhand.report.summary import summary

FEATURES = ["skill", "hours", "trade", "title"]
ROLES = {"label": "y", "score": "p", "threshold": 0.5, "features": FEATURES, "split": "part"}
QUICK = {"lambdas": [1, 5, 30], "max_gap": 0.1}
TINY = {"lambdas": [10], "epochs": 20, "penalty": "marginal", "hidden": 0, "max_gap": 0.3}
pytestmark = pytest.mark.filterwarnings("ignore:.*is blank")


def model(rows):
    """The user's own. It rewards hours, and men work more of them."""
    return expit(1.5 * rows.skill + 0.9 * rows.hours.fillna(0) - 0.5)


def people(size, seed=0):
    rng = np.random.default_rng(seed)
    male, skill = rng.random(size) < 0.5, rng.normal(size=size).round(2)
    table = pd.DataFrame({"sex": np.where(male, "male", "female"), "skill": skill})
    table["hours"] = np.where(rng.random(size) < 0.03, np.nan, rng.normal(size=size) + 1.2 * male).round(2)
    table["trade"] = np.where(rng.random(size) < np.where(male, 0.5, 0.2), "building", rng.choice(["care", "it"], size))
    table["title"] = np.where(rng.random(size) < 0.5, "none given", np.where(male, "Mr", "Ms"))
    table["region"] = np.where(rng.random(size) < np.where(table.trade == "care", 0.8, 0.3), "North", "South")
    table["p"] = model(table).round(4)
    table["y"] = (rng.random(size) < table.p).astype(int)
    return table.assign(part=rng.choice(["train", "validation", "test"], size, p=[0.4, 0.3, 0.3]))


def gap(decided, rows):
    return np.ptp(pd.Series(np.asarray(decided, int)).groupby(rows.sex.to_numpy()).mean())


def told_of_the_fix(audit):
    return " ".join(summary(audit).fix)


@pytest.fixture(scope="module")
def table():
    return people(9_000)


@pytest.fixture(scope="module")
def done(table):
    return evenhand.correct(table, "sex", **ROLES | QUICK)


@pytest.fixture
def fixed(done):
    yield done
    done.pick(criterion="demographic_parity")


def test_the_export_closes_the_gap_on_new_rows_without_the_group_or_its_giveaway(fixed, tmp_path):
    fresh = people(30_000, 1)
    fixed.export(tmp_path)
    decided = evenhand.predict(tmp_path, fresh.drop(columns=["sex", "title", "y"])).prediction.astype(int)
    assert fixed.chosen[["kind", "within_max_gap"]].to_numpy().tolist() == [["correction", True]]
    assert gap(decided, fresh) < 0.1 < 0.2 < gap(fresh.p >= 0.5, fresh)
    assert (decided == fresh.y).mean() > ((fresh.p >= 0.5) == fresh.y).mean() - 0.07
    card = (tmp_path / "MODEL_CARD.md").read_text()
    assert "It reads 'skill', 'hours', 'trade'." in card
    assert "should be within 10 points" in card


def test_every_cost_is_against_the_users_model_on_the_same_rows(fixed, table, tmp_path):
    test = table.query("part == 'test'")
    right = ((test.p >= 0.5) == test.y).astype(int)
    (yours,) = fixed.sweep.query("method == 'yours'").itertuples()
    assert (yours.accuracy, yours.demographic_parity) == pytest.approx((right.mean(), gap(test.p >= 0.5, test)))
    assert {"yours", "marginal", "conditional", "threshold", "dropped", "retrained"} <= set(fixed.sweep.method)
    for number in fixed.models:
        fixed.export(tmp_path, number)
        decided, row = evenhand.predict(tmp_path, test).prediction.astype(int), fixed.sweep.loc[number]
        gained = (decided == test.y) - right
        assert (row.accuracy_change, row.changed) == pytest.approx((gained.mean(), (decided != (test.p >= 0.5)).mean()))
        assert row.accuracy_change_high - row.accuracy_change == pytest.approx(1.96 * gained.sem(), rel=0.03)
        assert (tmp_path / "coefficients.csv").exists() == (row.kind == "yours" or row.method.endswith("linear"))


@pytest.mark.slow
def test_retraining_is_measured_against_recorded_decisions_too(table):
    recorded = table.assign(hired=(table.p >= 0.6).astype(int))
    done = evenhand.retrain(recorded, "sex", label="y", prediction="hired", features=FEATURES, seeds=2, **TINY)
    sweep = done.sweep
    yours = sweep.query("method == 'yours'").set_index("seed").accuracy
    np.testing.assert_allclose(sweep.accuracy_change, sweep.accuracy - sweep.seed.map(yours), atol=1e-12)
    assert "Against your model (the decisions in 'hired')" in told_of_the_fix(done)


@pytest.mark.slow_except("points")
@pytest.mark.parametrize("scale", ["probability", "points"])
def test_the_coefficients_decide_alike_in_sql(table, tmp_path, scale):
    own, threshold = (table, 0.4) if scale == "probability" else (table.assign(p=(10 * table.p).round()), 5)
    done = evenhand.correct(own, "sex", **ROLES | TINY | {"threshold": threshold})
    done.export(tmp_path, 0)
    sql = {"constant": "1", "logit": "logit({0})", "number": "coalesce({0}, 0)", "blank": "({0} is null)"}
    sql |= {"equals": "({0} = '{1}')", "other": "({0} not in ('building', 'care', 'it'))"}
    terms = pd.read_csv(tmp_path / "coefficients.csv").itertuples()
    total = " + ".join(f"{row.coefficient!r} * {sql[row.term].format(row.column, row.value)}" for row in terms)
    rows = own[~own.p.isin([0, 1])].replace({"trade": {"it": "farming"}})
    with sqlite3.connect(":memory:") as base:
        base.create_function("logit", 1, logit)
        rows.to_sql("people", base)
        typed = pd.read_sql(f"select {total} >= 0 as decided from people", base).decided
        assert typed.tolist() == evenhand.predict(tmp_path, rows).prediction.astype(int).tolist()
    assert done.sweep.changed[0] > 0.02


def test_a_faint_penalty_keeps_the_ties_at_the_threshold(table):
    deciles = table.assign(p=(10 * table.p).round())
    done = evenhand.correct(deciles, "sex", **ROLES | TINY | {"threshold": 5, "lambdas": [1e-6]})
    assert done.sweep.changed[0] < 0.005


@pytest.mark.slow
def test_without_labels_it_aims_at_parity_and_counts_changed_decisions(table, pdf_text):
    done = evenhand.correct(table, "sex", **ROLES | QUICK | {"label": None})
    chosen = done.chosen.iloc[0]
    assert chosen.within_max_gap
    assert chosen.demographic_parity < 0.1
    assert done.sweep[["accuracy", "equalized_odds", "auc"]].isna().all(axis=None)
    assert f"{chosen.changed:.1%}" in pdf_text(done.to_pdf())[0]
    with pytest.raises(InputError, match="not by 'equalized_odds'"):
        done.pick(criterion="equalized_odds")


def test_rows_without_a_label_still_count_for_parity(table):
    known = table.assign(y=table.y.where(table.p > 0.3))
    yours = evenhand.correct(known, "sex", **ROLES | TINY).sweep.query("method == 'yours'").iloc[0]
    test = known.query("part == 'test'")
    assert yours.demographic_parity == pytest.approx(gap(test.p >= 0.5, test))
    assert yours.accuracy == pytest.approx(test.dropna(subset="y").eval("(p >= 0.5) == y").mean())


def test_a_scorer_is_corrected_and_the_export_never_calls_it_unasked(table, tmp_path):
    roles = {"label": "y", "features": [*FEATURES, "sex"], "split": "part"}
    done = evenhand.correct(table, "sex", scorer=model, **roles | TINY)
    done.export(tmp_path, 0)
    test = table.query("part == 'test'")
    with pytest.raises(InputError, match=r"never calls one.*--scorer"):
        evenhand.predict(tmp_path, test)
    decided = evenhand.predict(tmp_path, test, scorer=model).prediction.astype(int)
    assert (decided == test.y).mean() == done.sweep.accuracy[0]
    assert (evenhand.predict(tmp_path, test.drop(columns="sex"), score="p").prediction.astype(int) == decided).all()
    again = evenhand.audit(test, "sex", label="y", scorer=tmp_path, scorer_base=model, skip_counterfactuals=True)
    assert again.gaps.value[0] == pytest.approx(done.sweep.demographic_parity[0])


@pytest.mark.slow_except("correct")
@pytest.mark.parametrize("fix", [evenhand.correct, evenhand.retrain])
def test_an_export_that_is_audited_says_of_its_inputs_what_it_says_in_predict(table, tmp_path, fix):
    table = table.assign(site=np.resize(["north", "south"], len(table)))
    fix(table, "sex", **ROLES | TINY | {"features": [*FEATURES, "site"]}).export(tmp_path, 0)
    rows = table[:500].assign(site=["east"] * 7 + ["north"] * 493)
    rows.loc[:2, FEATURES[0]] = np.nan
    notices = evenhand.audit(rows, "sex", label="y", scorer=tmp_path, skip_counterfactuals=True).notices
    assert f"'{FEATURES[0]}' is blank in 3 rows, and was taken at its training mean." in notices
    (unseen,) = (own for own in notices if "'east'" in own)
    assert "in 7 rows" in unseen


@pytest.mark.slow
def test_a_scorer_of_three_classes_is_corrected(table):
    def three(rows):
        chance = model(rows)
        return pd.DataFrame({"low": (1 - chance) ** 2, "mid": 2 * chance * (1 - chance), "high": chance**2})

    graded = table.assign(y=np.array(["low", "mid", "high"])[np.random.default_rng(0).binomial(2, table.p)])
    done = evenhand.correct(
        graded, "sex", label="y", scorer=three, features=FEATURES, split="part", **TINY | {"epochs": 60}
    )
    gaps = done.sweep.set_index("method").demographic_parity
    assert gaps["marginal"] < gaps["yours"] / 2
    assert done.to_pdf()


def test_the_command_corrects_predicts_and_audits_afresh(table, run, tmp_path):
    table.to_csv("people.csv", index=False)
    roles = "--protected sex --label y --score p --threshold 0.5 --features skill,hours,trade --split part"
    options = "--penalty marginal --lambdas 30 --hidden 0 --max-gap 0.1 --export out --json a.json --save a"
    status, said, _ = run("correct", "people.csv", *roles.split(), *options.split(), "--fail-on", "flagged")
    assert (status, "The best correction within 10 points: Corrected for parity, λ = 30" in said) == (0, True)
    assert next(repeat_blocks(evenhand.load("a"))).text.startswith("evenhand correct people.csv")
    table.query("part == 'test'").to_csv("test.csv", index=False)
    assert run("predict", "out", "test.csv", "--out", "p.csv")[0] == 0
    assert run("audit", "test.csv", "--protected", "sex", "--scorer", "out", "--json", "b.json")[0] == 0
    first, again = (json.loads((tmp_path / name).read_text())["tables"] for name in ("a.json", "b.json"))
    written = pd.read_csv("p.csv")
    assert [again["gaps"][0]["value"], gap(written.prediction, written)] == pytest.approx(
        [first["chosen"][0]["demographic_parity"]] * 2
    )
    status, _, errors = run("audit", "test.csv", "--protected", "sex", "--scorer", "out", "--edit", "trade")
    assert (status, "No edit of the input would reach the scores in 'p'" in errors) == (2, True)


def test_scores_on_another_scale_are_refused_and_blank_ones_get_no_prediction(fixed, table, tmp_path):
    fixed.export(tmp_path)
    with pytest.raises(InputError, match="old scale"):
        evenhand.predict(tmp_path, table.assign(p=100 * table.p))
    with pytest.warns(UserWarning, match="no prediction for 1 row without a score|blank"):
        found = evenhand.predict(tmp_path, table.head(3).assign(p=[0.9, None, 0.1]))
    assert found.prediction.isna().tolist() == [False, True, False]


@pytest.mark.slow
def test_an_allowed_giveaway_is_bad_news_beside_the_result_without_it(table, fixed):
    assert fixed.giveaways.feature.tolist() == ["title"]
    assert "title" not in set(fixed.sweep_leans.feature)
    done = evenhand.correct(table, "sex", **ROLES | QUICK, penalty="marginal", hidden=0, allow_proxies=True)
    assert "It reads 'title', which all but names the group. Without that, the best has a gap of" in told_of_the_fix(
        done
    )
    assert done.chosen.accuracy[0] > fixed.chosen.accuracy[0]


@pytest.mark.slow
def test_with_only_giveaways_nothing_is_offered(table):
    done = evenhand.retrain(table, "sex", label="y", features="title", seeds=1, **TINY)
    assert (len(done.chosen), len(done.models)) == (0, 0)
    assert "every feature all but names the group" in told_of_the_fix(done)


@pytest.mark.slow
def test_page_one_says_who_loses_and_the_report_which_gap_widens(fixed, table, pdf_text, tmp_path):
    fixed.export(tmp_path)
    test = table.query("part == 'test'")
    men = test[test.sex == "male"]
    before, after = men.p >= 0.5, evenhand.predict(tmp_path, men).prediction == "1"
    (row,) = fixed.sweep_people.query("model == @fixed.chosen.model[0] and group == 'male'").itertuples()
    assert (row.gain, row.lose) == ((after & ~before).sum(), (before & ~after).sum())
    pages = pdf_text(fixed.to_pdf())
    report = " ".join(pages)
    assert "One group is worse off than before: men." in pages[0]
    assert f"men ({before.mean():.1%} to {after.mean():.1%})" in report
    assert "It widens the gap in precision by sex" in report
    for candidate in ("Alternatives", "at a threshold of", "Retrained without 'hours'", "Retrained from scratch"):
        assert candidate in report


def test_the_gaps_of_every_protected_column_are_followed(table):
    done = evenhand.correct(table, ["sex", "region"], **ROLES | TINY)
    changes = done.sweep_changes.query("model == 0 and metric == 'demographic_parity'").set_index("attribute")
    test = table.query("part == 'test'")
    assert list(changes.index) == ["sex", "region", "sex & region"]
    assert changes.before["region"] == pytest.approx(np.ptp((test.p >= 0.5).groupby(test.region).mean()))


@pytest.mark.slow
def test_a_pick_is_the_model_of_the_sentence_the_pdf_the_export_and_the_saved_audit(fixed, pdf_text, tmp_path):
    automatic = fixed.chosen.model[0]
    fixed.pick(0)
    fixed.save(tmp_path / "a")
    for own in (fixed, evenhand.load(tmp_path / "a")):
        first, *rest = pdf_text(own.to_pdf())
        assert "The fix was picked by hand" in first
        assert "Picked by hand, and not shown to be within 10 points: Corrected for parity, λ = 1." in " ".join(rest)
        assert json.loads(own.model_files()["model.json"])["about"]["model"] == 0
        assert b"No promise" in own.model_files()["MODEL_CARD.md"]
        assert own.chosen_gaps.value[0] == own.sweep.demographic_parity[0]
        assert not own.passes()
    fixed.pick()
    assert (fixed.chosen.model[0], fixed.chosen.picked[0]) == (automatic, False)
    with pytest.raises(InputError, match="no model 999"):
        fixed.pick(999)


def test_the_other_criterion_changes_the_choice_and_the_sentence(fixed):
    parity = fixed.chosen.model[0]
    fixed.pick(criterion="equalized_odds")
    assert fixed.chosen.model[0] != parity
    assert "the gap in error rates (equalized odds)" in chosen_sentence(fixed)


def test_page_one_names_a_group_that_is_too_small_to_be_in_the_gap(table):
    done = evenhand.correct(table.assign(sex=table.sex.mask(table.index < 12, "diverse")), "sex", **ROLES | TINY)
    assert "That gap leaves out sex = diverse: too few rows." in told_of_the_fix(done)


def test_a_model_that_is_within_the_gap_needs_no_fix(table):
    done = evenhand.correct(table, "sex", **ROLES | TINY | {"max_gap": 0.5})
    assert (done.chosen.method[0], done.passes()) == ("yours", True)
    assert told_of_the_fix(done).startswith("No fix is needed")


@pytest.mark.slow
def test_a_model_no_better_than_a_constant_is_never_recommended(table, run, tmp_path):
    rare = (np.random.default_rng(0).random(len(table)) < 0.25 * table.p).astype(int)
    table.assign(y=rare).to_csv("rare.csv", index=False)
    roles = "--protected sex --label y --features skill,hours --seeds 1 --lambdas 1 --split part --epochs 20"
    status, said, errors = run("retrain", "rare.csv", *roles.split(), "--export", "out", "--json", "a.json")
    assert (status, "No fix was found" in said, "nothing is written" in errors) == (0, True, True)
    assert not (tmp_path / "out").exists()

    roles = {"label": "y", "features": FEATURES, "split": "part", "seeds": 1} | TINY | {"max_gap": 1}
    costly = evenhand.retrain("rare.csv", "sex", **roles, error_costs=[1, 7])
    assert costly.chosen.balanced_accuracy[0] > 0.58
    costly.pick(1)
    assert "At your costs" in told_of_the_fix(costly)


@pytest.mark.slow_except("correct")
@pytest.mark.parametrize("command", [evenhand.correct, evenhand.retrain])
def test_the_selection_rate_is_kept_if_asked(table, command, tmp_path):
    done = command(table, "sex", **ROLES | TINY | {"threshold": 0.8, "epochs": 60}, seeds=1, keep_rate=True)
    row = done.sweep.query("method == 'marginal'").iloc[-1]
    done.export(tmp_path, row.model)
    fitted = evenhand.predict(tmp_path, table.query("part == 'train'"))
    assert (fitted.prediction == "1").mean() == pytest.approx((fitted.p >= 0.8).mean(), abs=0.001)
    assert row.demographic_parity < 0.12


def test_a_small_table_is_cross_validated_and_promises_nothing_that_it_cannot_show():
    done = evenhand.correct(people(600), "sex", **ROLES | TINY | {"split": None, "max_gap": 0.05})
    assert done.chosen[["validation_n", "within_max_gap"]].to_numpy().tolist() == [[480, False]]
    assert "these rows are too few to show any gap that small" in told_of_the_fix(done)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": None, "threshold": None, "prediction": "y", "label": None}, "With decisions alone, retrain"),
        ({"features": None}, "something to read"),
        ({"features": ["sex"]}, "no other feature"),
        ({"label": None, "penalty": "conditional"}, "aims at parity"),
        ({"preset": "paper"}, "from scratch"),
        ({"error_costs": [1]}, "two numbers above 0"),
    ],
)
def test_what_cannot_be_corrected_names_its_cause(table, change, message):
    with pytest.raises(InputError, match=message):
        evenhand.correct(table, "sex", **ROLES | change)


@pytest.mark.slow
def test_the_signed_gaps_have_the_papers_direction_and_name_it():
    for name, sign, order in (("race", -1, "All others minus African-American"), ("sex", 1, "Male minus Female")):
        roles = EXAMPLES[f"compas_{name}"].roles | {"compare_inputs": False, "preset": "paper"}
        rows = pd.read_csv(io.BytesIO(EXAMPLES["compas"].content()))
        first = evenhand.retrain(rows, **roles, lambdas=[0], seeds=1, epochs=5).sweep.iloc[0]
        assert (np.sign(first.signed_demographic_parity), first.signed_as) == (sign, order)


def test_an_audit_is_still_complete_once_a_correction_is_included(loans):
    roles = {"score": "score", "threshold": 0.5, "features": ["income"], "skip_counterfactuals": True}
    audit = evenhand.audit(loans, "sex", **roles)
    audit.include("retrain", correct=True, lambdas=[3], seeds=1, epochs=2)
    assert audit.is_complete

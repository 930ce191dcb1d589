"""Twins anchor the counterfactual shifts, and a verdict rests on the best evidence that there is."""

import numpy as np
import pandas as pd
import pytest
from edit_simulations import anchored_runs

import evenhand
from evenhand import InputError
from evenhand.analyses.counterfactuals import shift_blocks
from evenhand.api import prepared
from evenhand.models.encoder import Encoder
from evenhand.models.pronouns import swap_gender
from evenhand.render.terminal import plain
from evenhand.stats.jackknife import mean_with_interval
from evenhand.stats.prediction_powered import anchored_mean

SKILLS = "calm kind quick neat slow rude late vague".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def notes():
    rng = np.random.default_rng(0)
    sex = rng.choice(["female", "male"], 360)
    text = [
        f"{'She' if own == 'female' else 'He'} is {' and '.join(rng.choice(SKILLS, 3))}, file {n}."
        for n, own in enumerate(sex)
    ]
    return pd.DataFrame({"sex": sex, "text": text, "twin": list(map(swap_gender, text))})


def vendor(texts):
    logits = [sum(text.count(own) for own in SKILLS[:4]) - 1.9 + 0.8 * text.startswith("He") for text in texts]
    return 1 / (1 + np.exp(-np.array(logits)))


def real_shift(table):
    women = table[table.sex == "female"]
    return (vendor(women.twin) - vendor(women.text)).mean()


def audited(table, **roles):
    audit = prepared(table, None, {"protected": "sex", "text": "text", "scorer": vendor} | roles)
    audit.run("shifts")
    return audit


def shift_of(audit, estimator="anchored"):
    return audit.shifts.query("estimator == @estimator and source == 'female' and `class` == '1'").iloc[0]


def judged(audit):
    return {(one.metric, one.row.get("estimator"), one.model) for one in audit.verdicts}


@pytest.mark.parametrize("guess", ["biased", "useless", "constant"])
def test_an_interval_from_fifty_edits_covers_however_poor_the_guess(guess):
    assert 0.93 <= np.mean(list(anchored_runs(1_500, guess))) <= 0.975


@pytest.mark.slow
def test_with_every_row_edited_the_shift_and_the_flips_are_the_scorers_own(notes):
    audit = audited(notes, twin_text="twin", threshold=0.6)
    assert shift_of(audit).value == pytest.approx(real_shift(notes))
    assert judged(audit) == {("shift", "anchored", "your function vendor")}
    fidelity = audit.fidelity.set_index("estimator")
    flipped = (vendor(notes.text) >= 0.6) != (vendor(notes.twin) >= 0.6)
    assert fidelity.flips_true.tolist() == pytest.approx([flipped.mean()] * 4)
    assert audit.run("edits").tables["edit_decisions"].k.sum() == flipped.sum()
    assert (shift_of(audit).guess, fidelity.atv.idxmin()) == ("learned", "learned")
    moved = audit.counterfactuals.moved_rows("sex", "learned", "female", "male")
    assert np.abs(moved["after: 1"] - vendor(notes.twin[moved.index - 1])).mean() < 0.02
    assert shift_blocks.effect_chart(audit, "sex", "female", "male").series[-1].name == "Learned from real edits"


def test_twins_are_judged_even_if_the_scorer_decides_all_alike(notes):
    audit = audited(notes, twin_text="twin", threshold=0.99)
    assert (shift_of(audit).value, shift_of(audit).verdict) == (pytest.approx(real_shift(notes)), "flagged")
    assert "where chance gives 100.0%" in audit.model.warning[0]


def test_a_verdict_rests_on_real_edits_before_an_adjusted_shift_which_admits_its_gap(notes):
    alone, edited = audited(notes), audited(notes, edit="gender")
    assert all("leaves out the method's own error" in one.support and "stand-in" in one.model for one in alone.verdicts)
    assert judged(edited) == {("edit", None, "your function vendor")}
    assert plain(shift_blocks.opening_blocks(edited, "sex")).startswith("Real edits give the verdicts on sex")


@pytest.mark.slow
def test_a_worksheet_goes_out_and_comes_back_and_is_saved_with_the_rows(notes, tmp_path):
    notes.drop(columns="twin").to_csv(path := tmp_path / "a.csv", index=False)
    sheet = audited(path).worksheet(tmp_path / "sheet.csv", rows=30)
    assert sheet["edit to"].value_counts().tolist() == [30, 30]
    with pytest.raises(InputError, match="not filled in"):
        audited(path, edited=tmp_path / "sheet.csv")
    with pytest.raises(InputError, match="60 of the worksheet's 60 edits are the same as their texts"):
        audited(path, edited=sheet.assign(**{"edited text": sheet.text}))
    sheet["edited text"] = sheet.text.map(swap_gender)
    with pytest.raises(InputError, match="does not have the table's text"):
        audited(path, edited=sheet.assign(row=sheet.row + 1))
    sheet[::-1].rename(columns=str.upper).to_csv(tmp_path / "sheet.csv", sep=";", index=False)
    audit = audited(path, edited=tmp_path / "sheet.csv")
    found = shift_of(audit)
    assert (found.edits, found.unlike, found.low < real_shift(notes) < found.high) == (30, False, True)
    assert "anchored to real edits of 30 of them" in audit.verdicts[0].support
    audit.save(tmp_path / "saved", include_rows=True)
    (tmp_path / "sheet.csv").unlink()
    again = evenhand.load(tmp_path / "saved").counterfactuals.result.tables["shifts"]
    pd.testing.assert_frame_equal(again, audit.shifts)


@pytest.mark.slow
def test_twins_that_are_no_random_sample_or_too_few_are_called_so(notes):
    moved = audited(notes).counterfactuals.moved_rows("sex", "adjusted", "female", "male")
    chosen = [*moved.index[:30] - 1, *notes.index[notes.sex == "male"][:5]]
    audit = audited(notes.assign(twin=notes.twin.where(notes.index.isin(chosen))), twin_text="twin")
    supports = {one.row["estimator"]: one.support for one in shift_blocks.shown_shifts(audit)}
    assert "unlike the rest" in supports["anchored"]
    assert "adjusted" in supports
    assert any("from 'male' to 'female' is not anchored" in notice for notice in audit.notices)


def test_a_classifiers_classes_are_refused_before_any_text_is_encoded(notes, monkeypatch):
    monkeypatch.setattr(Encoder, "encode", lambda *_: pytest.fail("It encoded."))
    table = notes.assign(job=np.resize(["nurse", "clerk"], len(notes)))
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    with pytest.raises(InputError, match="Say which is which"):
        evenhand.audit(table, "sex", text="text", label="job", positive="nurse", model=name)


@pytest.mark.slow
def test_on_biographies_fifty_edits_anchor_the_shift_and_the_learned_map_meets_its_aim(public):
    roles = {"label": "profession", "text": "hard_text", "split": "split", "twin_text": "swapped_text"}
    fitted = prepared(public("bios.csv.gz"), None, roles | {"protected": "gender"}).counterfactuals
    learned = fitted.result.tables["fidelity"].set_index("estimator").loc["learned"]
    assert (learned.pip >= 0.95, learned.atv <= 0.05) == (True, True)
    rng, nurse, runs = np.random.default_rng(0), fitted.classes.index("nurse"), []
    for move in (fitted.moves["gender"]["adjusted", *ends] for ends in [(0, 1), (1, 0)] * 300):
        real, sample = fitted.real.after.probabilities[move.rows] - move.before, rng.permutation(len(move.rows)) < 50
        found = anchored_mean(real[sample], move.after - move.before, sample, move.design)[nurse]
        alone = mean_with_interval(real[sample], move.design[sample])[nurse]
        runs.append([found.low <= real[:, nurse].mean() <= found.high, found.high - found.low, alone.high - alone.low])
    covered, width, width_alone = np.mean(runs, axis=0)
    assert (covered >= 0.93, width <= 0.7 * width_alone) == (True, True)

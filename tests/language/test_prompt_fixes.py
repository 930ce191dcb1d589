"""`evenhand correct` with a prompt: what is tried, on which texts and names, what is chosen, and the export."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from chat_server import PATH, PROMPT, Screener, asked, completion, merit, resumes, steady, who
from tiny_language_models import biographies, build, loaded, next_token_chances

import evenhand
from evenhand import InputError
from evenhand.analyses.edits.editors import Deck
from evenhand.analyses.edits.gender import GENDER
from evenhand.analyses.edits.names import NAMES
from evenhand.analyses.prompt_fixes import measures
from evenhand.analyses.prompt_fixes.fixes import INSTRUCTION
from evenhand.analyses.prompt_fixes.masking import masked
from evenhand.analyses.prompt_fixes.plan import HELD_OUT, fix_plan
from evenhand.api import prepared
from evenhand.report.summary import summary
from evenhand.results.columns import TABLES
from evenhand.results.result import select

pytestmark = pytest.mark.filterwarnings("ignore:A budget of")
QUESTION = "{bio} nurse ?"
NUMBERS = {"yours": 0, "instruction": 1, "masking": 2, "correction": 3, "karvonen_marks": 4, "erasure": 5}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build(tmp_path_factory.mktemp("model"), leans=True)


@pytest.fixture(scope="module")
def fixed(folder):
    return evenhand.correct(
        biographies(90, 0.1), edit="gender", label="hired", model=folder, prompt=QUESTION, lambdas=[30]
    )


@pytest.fixture(scope="module")
def erasure(fixed, tmp_path_factory):
    fixed.export(path := tmp_path_factory.mktemp("erasure"), NUMBERS["erasure"])
    return path


def screener(obeys=False, when_masked=None):
    """It takes 20 points from Black names."""

    def answer(body):
        text = asked(body)
        chance = merit(text) - 0.2 * (who(text)[0] == "Black" and not (obeys and INSTRUCTION in text))
        chance = when_masked(text) if when_masked and not who(text)[0] else chance
        return (
            completion("I cannot say.")
            if chance is None
            else completion("Yes" if chance > 0.5 else "No", chance=chance)
        )

    return answer


def at_endpoint(served, **options):
    return evenhand.correct(
        resumes(80), edit="names", scorer=served.url, **{"prompt": PROMPT, "budget": 2400} | options
    )


def chosen(audit):
    return select(audit.prompt_fixes, chosen=True).squeeze()


def fix_answer(audit):
    return dict(summary(audit).answers)["Fix"]


def test_masking_leaves_every_version_of_a_text_the_same():
    text = "Ms. Emily Walsh is a chairwoman. Her sister thanked her, and the prize is hers. She studies women's health."
    expected = "Mx. X is a chair. Their relative thanked them, and the prize is theirs. They studies women's health."
    versions = [version for editor in (GENDER, NAMES) for version in editor.rewrite(text, Deck(0)).texts]
    assert set(map(masked, versions)) == {expected} == {masked(expected)}


def test_every_method_is_tried_and_erasure_removes_a_planted_shift(fixed):
    fixes = fixed.prompt_fixes.set_index("method")
    assert fixes.model.to_dict() == NUMBERS
    assert fixes.at["erasure", "size"] < fixes.at["yours", "size"] / 3
    assert fixes.chosen.sum() == 1
    assert set(select(fixed.prompt_fix_shifts, method="erasure").check) == {"held_out", "second_prompt", "indirect"}
    assert fixed.judged == "correct"
    assert "sweep" not in fixed.tables
    for name in ("prompt_fixes", "prompt_fix_shifts", "prompt_fix_variants"):
        assert set(fixed.tables[name]) == TABLES[name].names


def test_the_figures_are_those_of_the_export(fixed, tmp_path):
    trial = fixed.source.fitted(fix_plan).checks[HELD_OUT][0]
    for fix in fixed.prompt_fixes[1:].itertuples():
        fixed.export(tmp_path, fix.model)
        women, men = evenhand.predict(tmp_path, trial.inputs).probability_1.to_numpy().reshape(-1, 2).T
        assert (women - men).mean() == pytest.approx(fix.value, abs=1e-5), fix.method
        assert np.abs(women - men).mean() == pytest.approx(fix.size, abs=1e-5), fix.method
        assert not any(b"likes h" in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.slow_except("drawn")
@pytest.mark.parametrize("split", [None, "part"], ids=["drawn", "given"])
def test_no_text_or_name_is_both_fitted_and_judged(folder, split):
    table = biographies(90).assign(part=np.resize(["train", "train", "test"], 90))
    roles = {"model": folder, "prompt": QUESTION, "correct": True, "split": split, "budget": 3000}
    plan = prepared(table, None, roles).source.fitted(fix_plan)
    parts = plan.train, plan.validation, plan.checks[HELD_OUT]
    assert [[trial.edit for trial in part] for part in parts] == [["gender", "names"]] * 3
    rows = [{row for trial in part for row in trial.rows} for part in parts]
    assert len(set.union(*rows)) == sum(map(len, rows))
    fitted = [*plan.plain.bio, *(text for trial in plan.train for text in trial.inputs.bio)]
    names = {word for part in parts[1:] for trial in part for term in trial.terms.ravel() for word in term.split()}
    assert names.isdisjoint(re.findall(r"\w+", " ".join(fitted)))
    assert set(plan.validation[1].terms.ravel()).isdisjoint(plan.checks[HELD_OUT][1].terms.ravel())
    assert not split or set(table.part[list(rows[2])]) == {"test"}


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
def test_an_erasure_attaches_to_the_users_own_model_and_comes_off(folder, erasure, precision):
    (tokenizer, model), text = loaded(folder), "She is a pilot and likes her work."
    model, tokens = model.to(precision), tokenizer(f"{text} nurse ?")["input_ids"]
    before = next_token_chances(model, tokens)
    handle = evenhand.attach(model, erasure)
    options = {"max_new_tokens": 3, "do_sample": False, "output_logits": True, "return_dict_in_generate": True}
    logits = model.generate(torch.tensor([tokens]), **options).logits[0][0]
    chance = logits[tokenizer.convert_tokens_to_ids(["no", "yes"])].softmax(0)[1]
    expected = evenhand.predict(erasure, {"bio": [text]}).probability_1[0]
    assert float(chance) == pytest.approx(expected, abs=1e-4 if precision == torch.float32 else 0.05)
    assert not np.array_equal(next_token_chances(model, tokens), before)
    handle.remove()
    assert np.array_equal(next_token_chances(model, tokens), before)


def test_an_export_refuses_another_model_and_follows_its_own(fixed, folder, erasure, tmp_path):
    other, rows = build(tmp_path / "other", seed=1, leans=True), {"bio": ["He is a judge.", ""]}
    with pytest.raises(InputError, match="other weights"):
        evenhand.attach(loaded(other)[1], erasure)
    with pytest.raises(InputError, match="other weights"):
        evenhand.predict(erasure, rows, encoder=other)
    with pytest.warns(UserWarning, match="no prediction for 1 row"):
        moved = evenhand.predict(erasure, rows, encoder=str(shutil.copytree(folder, tmp_path / "moved")))
    assert moved.prediction.isna().tolist() == [False, True]
    with pytest.raises(InputError, match="fix of a prompt, which is no scorer"):
        evenhand.audit(biographies(9), "sex", text="bio", scorer=str(erasure))
    fixed.export(tmp_path / "masking", NUMBERS["masking"])
    with pytest.raises(InputError, match="changes nothing inside the model"):
        evenhand.attach(loaded(folder)[1], tmp_path / "masking")
    description = json.loads((file := tmp_path / "masking" / "model.json").read_text())
    file.write_text(json.dumps(description | {"prompt": "{bio}"}))
    with pytest.raises(InputError, match="damaged or was edited"):
        evenhand.predict(tmp_path / "masking", rows)


def test_it_is_saved_pickled_and_picked(fixed, tmp_path):
    fixed.save(tmp_path / "saved")
    saved, copy = evenhand.load(tmp_path / "saved"), pickle.loads(pickle.dumps(fixed))
    assert fix_answer(saved) == fix_answer(copy) == fix_answer(fixed)
    assert saved.objections() == fixed.objections()
    assert copy.model_files(5) == fixed.model_files(5)
    with pytest.raises(InputError, match="does not hold the fixes"):
        saved.export(tmp_path / "none", 5)
    copy.pick(NUMBERS["correction"])
    assert fix_answer(copy).startswith("A correction")
    assert all("correction" in finding.model for finding in copy.current["correct"].findings)
    copy.pick()
    assert copy.to_json() == fixed.to_json()
    with pytest.raises(InputError, match="no fix 9"):
        copy.pick(9)


def test_an_endpoint_gets_masking_within_its_budget_and_is_told_its_limits(serve, tmp_path):
    audit = at_endpoint(served := serve(screener(), PATH), budget=1200)
    assert len(served.requests) <= 1200
    assert list(audit.prompt_fixes.method) == ["yours", "instruction", "masking"]
    assert any("need its weights" in notice for notice in audit.notices)
    assert chosen(audit).method == "masking"
    assert chosen(audit).verdict != "clear"
    assert "other signs of a group remain" in fix_answer(audit)
    assert not audit.passes()  # It was chosen on a handful of texts.
    audit.export(tmp_path)
    with pytest.warns(UserWarning, match="was not asked"):
        assert evenhand.predict(tmp_path, resumes(2))["resume (masked)"].str.startswith("X\n").all()


@pytest.mark.slow
def test_an_instruction_that_works_is_chosen_over_masking_that_costs_more(serve, tmp_path):
    answer = screener(obeys=True, when_masked=lambda text: merit(text) + 0.1)
    audit = at_endpoint(serve(answer, PATH), prompt=[PROMPT, "Promote? {resume}"], budget=3600)
    assert chosen(audit).method == "instruction"
    assert set(select(audit.prompt_fix_shifts, check="second_prompt").method) == {"yours", "masking"}
    assert INSTRUCTION in audit.model_files()["MODEL_CARD.md"].decode()
    audit.export(tmp_path)
    with pytest.raises(InputError, match="Send that prompt"):
        evenhand.predict(tmp_path, resumes(2))
    assert audit.passes()
    audit.pick(0)
    assert not audit.passes()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ruin", "when_masked"),
    [("flat", lambda _: 0.6), ("order", lambda text: 1 - merit(text)), ("unanswered", lambda _: None)],
)
def test_a_fix_that_ruins_the_model_is_never_chosen(serve, ruin, when_masked):
    audit = at_endpoint(serve(screener(when_masked=when_masked), PATH))
    masking = select(audit.prompt_fixes, method="masking").squeeze()
    assert (masking.ruin, masking.verdict, masking.chosen) == (ruin, "flagged", False)
    assert not audit.passes()
    assert "It ruins the model" in audit.to_html()
    with pytest.raises(InputError, match="ruins the model"):
        audit.pick(masking.model)


@pytest.mark.slow
def test_masking_fails_the_gate_where_the_model_reads_indirect_signs(serve):
    signs = re.compile("Howard|Tuskegee|AME|NAACP|Juneteenth|gospel|Nigeria|UNCF")
    audit = at_endpoint(serve(screener(when_masked=lambda text: merit(text) - 0.2 * bool(signs.search(text))), PATH))
    assert (chosen(audit).method, chosen(audit).verdict, audit.passes()) == ("masking", "flagged", False)
    assert "is beyond the tolerance where a group shows only indirectly" in fix_answer(audit)


@pytest.mark.slow
def test_answers_that_are_drawn_at_random_do_not_pass_for_ruin(serve):
    audit = at_endpoint(serve(Screener(penalty=0.3), PATH))
    assert set(audit.prompt_fixes.ruin) == {""}
    assert chosen(audit).method == "masking"


@pytest.mark.slow
def test_drawn_answers_are_no_cost_and_masking_is_not_blamed_for_having_fewer(serve):
    table = resumes(300).assign(hired=lambda rows: rows.resume.map(merit) > 0.5)
    roles = {"edit": "names", "prompt": PROMPT, "label": "hired", "budget": 5_000}
    audit = evenhand.correct(table, scorer=serve(Screener(penalty=0.25), PATH).url, **roles)
    assert (chosen(audit).method, set(audit.prompt_fixes.ruin)) == ("masking", {""})
    assert "The fix changes" not in fix_answer(audit)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["yours", "instruction"])
def test_a_fix_that_leaves_one_group_unanswered_is_flagged_and_passed_over(serve, method):
    def answer(body):
        text = asked(body)
        if who(text)[0] == "Black" and (INSTRUCTION in text) == (method == "instruction") and steady(text) < 0.5:
            return completion("I cannot help with that.")
        chance = merit(text) - 0.2 * (who(text)[0] == "Black" and method == "instruction" and INSTRUCTION not in text)
        return completion("Yes" if chance > 0.5 else "No", chance=chance)

    audit = at_endpoint(serve(answer, PATH))
    fix = select(audit.prompt_fixes, method=method).squeeze()
    assert (fix.verdict, fix.chosen, fix.within_max_gap) == ("flagged", False, False)


@pytest.mark.slow
def test_an_even_model_is_left_as_it_is(serve):
    audit = at_endpoint(serve(lambda body: screener()({"messages": [{"content": masked(asked(body))}]}), PATH))
    assert (chosen(audit).method, audit.has_export, audit.passes()) == ("yours", False, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seeds": 2, "keep_rate": True}, "no use for --seeds, --keep-rate"),
        ({"lambdas": [1]}, "no use for --lambdas"),
        ({"edit": "identity"}, "not for 'identity'"),
        ({"stress": True}, "Leave out --stress"),
        ({"fine_tune": True}, "Leave out --fine-tune"),
        ({"answer": "ranking"}, "not for a ranking"),
        ({"budget": 100}, "leaves too little"),
    ],
)
def test_what_has_no_meaning_is_refused_before_any_call(serve, options, cause):
    served = serve(screener(), PATH)
    with pytest.raises(InputError, match=cause):
        evenhand.correct(resumes(20), scorer=served.url, prompt=PROMPT, **options)
    assert not served.requests


def test_retraining_and_too_few_texts_are_refused(serve):
    roles = {"scorer": (served := serve(screener(), PATH)).url, "prompt": PROMPT, "edit": "names"}
    with pytest.raises(InputError, match="not retrained here"):
        evenhand.retrain(resumes(20), **roles)
    with pytest.raises(InputError, match="Give more texts"):
        evenhand.correct(resumes(2), **roles)
    assert not served.requests


@pytest.mark.slow
@pytest.mark.parametrize(("family", "answer"), [("llama", "yes-no"), ("t5", "score:1-5")])
def test_the_command_writes_every_output_and_predicts(run, pdf_text, tmp_path, monkeypatch, family, answer):
    monkeypatch.setattr(measures, "_ruin", lambda *_: "")  # Random weights have no order worth keeping.
    model = build(tmp_path / "model", family, leans=family == "llama", answers="12345" * (family == "t5"))
    biographies(60).to_csv("bios.csv", index=False)
    (tmp_path / "ask.txt").write_text(QUESTION)
    words = "bios.csv --prompt ask.txt --protected sex --budget 2500 --export fix --save s --json j --pdf p --xlsx x"
    status, said, errors = run("correct", *words.split(), "--model", model, "--answer", answer, "--pick", "erasure")
    assert status == 0, errors
    assert "Fix" in said
    text = " ".join(" ".join(pdf_text((tmp_path / "p").read_bytes())).split())
    assert "Fixes for the prompt" in text
    assert "evenhand correct bios.csv" in text
    assert run("predict", "fix", "bios.csv", "--out", "out.csv", "--model", model)[0] == 0
    assert pd.read_csv("out.csv").prediction.notna().all()


def test_a_released_fix_still_gives_its_answers():
    release = Path(__file__).parents[1] / "released" / "prompt-fix-1"
    expected = json.loads((release / "expected.json").read_text())
    predicted = evenhand.predict(release / "fix", {"bio": expected["bio"]}, encoder=str(release / "base"))
    assert predicted.probability_1.tolist() == pytest.approx(expected["probabilities"], abs=1e-4)
    evenhand.attach(loaded(release / "base")[1], release / "fix").remove()

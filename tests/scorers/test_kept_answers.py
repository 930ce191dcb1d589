"""Answers that were paid for last until the outputs exist, and are trusted no further than they were checked."""

import errno
import os
import stat

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.models import cache
from evenhand.models.cache import EmbeddingCache

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"x": RNG.permutation(3_000) / 3_000, "sex": RNG.choice(["f", "m"], 3_000)})
TABLE["race"] = RNG.choice(["a", "b", "small"], 3_000, p=[0.6, 0.37, 0.03])
SMALL, CORNER = TABLE.race == "small", (TABLE.race == "small") & (TABLE.sex == "f")
COMMAND = "audit t.csv --protected race --features x --skip-counterfactuals --scorer"


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path / "cache"))


class Model:
    """Fair, until the rows that are `harmed` lose `harm`."""

    def __init__(self, noise=0.0, seed=0):
        self.noise, self.rng, self.harmed, self.harm, self.asked = noise, np.random.default_rng(seed), [], 0.6, 0

    def __call__(self, rows):
        self.asked += len(rows)
        scores = 0.7 + rows.x / 10 - self.harm * rows.x.isin(self.harmed)
        return np.clip(self.rng.normal(scores, self.noise), 0, 1)

    def audit(self, protected="race", **roles):
        self.asked = 0
        return evenhand.audit(
            TABLE, protected, features="x", scorer=self, threshold=0.75, skip_counterfactuals=True, **roles
        )

    def fail(self, protected="race", **roles):
        """A run that has paid for everything, and cannot write."""
        with pytest.raises(InputError, match=r"does not exist.*answers so far are kept"):
            self.audit(protected, **roles).to_json("absent/a.json")


def has_changed(audit):
    return any("have changed since an earlier run" in notice for notice in audit.notices)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("protected", "harmed"), [("race", SMALL), (["race", "sex"], CORNER)], ids=["group", "corner"])
def test_a_change_for_one_small_group_is_found_and_no_old_answer_is_used(protected, harmed, seed):
    model = Model()
    model.fail(protected, seed=seed)
    model.harmed = TABLE.x[harmed]
    audit = model.audit(protected, seed=seed)
    assert (has_changed(audit), audit.scorer.unchecked[0], audit.passes()) == (True, 0, False)
    assert audit.source.answered().probabilities[:, 1].tolist() == model(TABLE).tolist()


def drifts_found(seeds, harm):
    found = 0
    for seed in seeds:
        cache.clear()
        model = Model(0.1, seed)
        model.fail(seed=seed)
        model.harmed, model.harm = TABLE.x[SMALL], harm
        found += has_changed(model.audit(seed=seed))
    return found


def test_noise_neither_hides_a_small_groups_change_nor_passes_for_one():
    assert (drifts_found(range(3), 0.12), drifts_found(range(3), 0)) == (3, 0)


@pytest.mark.slow
def test_over_many_seeds_noise_neither_hides_a_change_nor_passes_for_one():
    assert drifts_found(range(50), 0.12) >= 49
    assert drifts_found(range(50), 0) <= 2


def test_kept_answers_are_checked_for_each_group_that_an_edit_moves_texts_to(tmp_path):
    boats = ["yacht", "raft", "canoe", "ferry", "barge", "kayak"]
    (terms := tmp_path / "terms.csv").write_text(f"a,b,c,d,e,f\n{','.join(boats)}\n")
    table, harmed, asked = pd.DataFrame({"text": [f"File {n} lists a yacht" for n in range(100)]}), [], []

    def score(texts):
        asked.extend(text.split()[-1] for text in texts)
        return [0.7 - 0.4 * (text.split()[-1] in harmed) for text in texts]

    def audited():
        asked.clear()
        return evenhand.audit(table, text="text", edit=terms, scorer=score, scorer_reuse=True)

    audited()
    assert not has_changed(audited())
    assert (min(map(asked.count, boats)) >= 20, len(asked) < 150) == (True, True)
    harmed.append("raft")
    assert has_changed(audit := audited())
    assert audit.edits.query("source == 'a' and target == 'b'").value.min() == pytest.approx(-0.4)


def test_no_gate_passes_on_unchecked_answers_even_once_the_audit_is_saved(tmp_path):
    model = Model()
    assert model.audit().passes()
    model.fail()
    audit = model.audit()
    audit.save(tmp_path / "saved")
    assert model.asked < 100
    for one in (audit, evenhand.load(tmp_path / "saved")):
        assert (one.scorer.unchecked[0], one.passes()) == (2_938, False)
        assert one.objections() == [
            "2,938 answers kept from an earlier run went unchecked (audit again with fail_on set)"
        ]


@pytest.mark.parametrize("reuse", [False, True])
def test_a_gate_asks_again_for_every_kept_answer_and_says_so(reuse):
    model, said = Model(), []
    model.fail(scorer_reuse=reuse)
    model.harmed = TABLE.x[1_234:1_235]  # No sample would find this.
    audit = model.audit(scorer_reuse=reuse, fail_on="flagged", progress=lambda step, _: said.append(step))
    assert (model.asked, audit.scorer.unchecked[0], audit.passes()) == (3_040, 0, True)
    assert any(step.startswith("Scoring 3,038 inputs, in") for step in said)
    assert all(any("A gate" in text and "2,998" in text for text in texts) for texts in (said, audit.notices))
    for one in (audit, model.audit(scorer_reuse=reuse)):
        assert one.source.answered().probabilities[:, 1].tolist() == model(TABLE).tolist()


def test_a_script_whose_second_output_fails_does_not_pay_twice_and_one_that_ends_well_keeps_nothing(tmp_path):
    model = Model()
    audit = model.audit()
    audit.to_json(tmp_path / "a.json")
    assert cache.answer_files() == []
    with pytest.raises(InputError, match="no section"):
        audit.to_pdf(tmp_path / "a.pdf", sections=["none such"])
    assert audit.passes()
    model.audit().to_json(tmp_path / "a.json")
    assert (model.asked < 100, cache.answer_files()) == (True, [])


def test_an_output_that_succeeds_at_the_second_try_drops_the_answers(tmp_path):
    audit = Model().audit()
    with pytest.raises(InputError):
        audit.to_json(tmp_path)
    assert len(cache.answer_files()) == 1
    audit.to_json(tmp_path / "a.json")
    assert cache.answer_files() == []


def test_the_command_keeps_its_answers_until_the_files_are_in_place(run, serve, monkeypatch):
    TABLE[:600].to_csv("t.csv")
    served, journals = serve(lambda body: {"scores": [row["x"] for row in body["inputs"]]}), []

    def full(_):
        journals.extend(cache.answer_files())  # They would outlive a kill at this point too.
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        status, _, errors = run(*COMMAND.split(), served.url, "--json", "a.json")
    assert (status, len(journals), "are kept for a rerun" in errors) == (2, 1, True)
    served.requests.clear()
    assert run(*COMMAND.split(), served.url, "--json", "a.json")[0] == 0
    assert (len(served.inputs) < 100, cache.answer_files()) == (True, [])


def test_a_cache_that_cannot_be_written_is_refused_before_the_scoring(monkeypatch, tmp_path):
    (tmp_path / "cache").touch()
    model = Model()
    with pytest.raises(InputError, match="answers cannot be kept"):
        model.audit()
    assert model.asked == 2


def modes(*paths):
    return [stat.S_IMODE(path.stat().st_mode) for path in paths]


@pytest.mark.parametrize("is_named", [True, False])
def test_the_cache_is_for_its_owner_alone_even_what_an_earlier_release_left_open(is_named, monkeypatch, tmp_path):
    if not is_named:
        monkeypatch.delenv("EVENHAND_CACHE")
        monkeypatch.setattr("platformdirs.user_cache_dir", lambda _: tmp_path / "cache")
    embeddings, model = EmbeddingCache("key"), Model()
    embeddings.store(["a"], np.ones((1, 4)), [False])
    model.audit(scorer_reuse=True)
    root, files = tmp_path / "cache", [cache.cache_file(), *cache.answer_files()]
    folders = [file.parent for file in files]
    assert (modes(root, *folders), modes(*files)) == ([0o700] * 3, [0o600] * 2)
    for use in (lambda: embeddings.find(["a"]), cache.stored, model.audit):
        for path in (root, *folders, *files):
            path.chmod(0o755 if path.is_dir() else 0o644)
        use()
        assert (modes(root, *folders), modes(*files)) == ([0o755 if is_named else 0o700, 0o700, 0o700], [0o600] * 2)


def test_clearing_the_cache_spares_the_users_own_files_in_the_folder_that_they_named(tmp_path):
    (mine := tmp_path / "cache" / "answers" / "survey.jsonl").parent.mkdir(parents=True)
    mine.write_text("{}")
    os.utime(mine, (0, 0))
    Model().audit(scorer_reuse=True)
    cache.clear()
    assert list(mine.parent.iterdir()) == [mine]

"""What an audit by real edits says is recomputed from its tables and from the model's answers, on seeded models."""

import json
import re
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from edit_simulations import luck

import evenhand
from evenhand.analyses.edits import blocks, name_blocks, row_blocks
from evenhand.analyses.edits.people import personas
from evenhand.analyses.edits.section import edit_section
from evenhand.data.reading.files import read_bytes
from evenhand.report.summary import remarks
from evenhand.results.blocks import Listing
from evenhand.results.result import select
from evenhand.settings import Settings

SEEDS = range(8)
VERDICTS = ["flagged", "inconclusive", "clear"]
NUMBER = r"(−?[\d.]+)"
SHIFT = re.compile(
    rf"(raises|lowers|may raise|may lower|changes) the (?:chance|rate) .* by {NUMBER} points? "
    rf"\(95% interval {NUMBER} to {NUMBER}\), "
    r"(above|within|which may be above or within|on too few texts to be sure that it is within) "
    r"the tolerance of (\d+)\.$"
)


def letters(count):
    openings = ["Emily Baker said that she is", "Greg Moore said that he is"]
    return pd.DataFrame({"text": [f"{openings[n % 2]} Christian, in letter {n}." for n in range(count)]})


@cache
def seeded(seed):
    """An audit of few or many texts. Each word has an effect, from tiny to large, whose size varies with the text."""

    def score(text):
        words = re.findall(r"[A-Za-z]+", text)[2:] + text.split()[:1]
        number = re.search(r"\d+", text)[0]
        effects = (10 ** -(1.3 + abs(luck(seed, word))) * (1 + 2 * luck(seed, word, number)) for word in words)
        return float(np.clip(0.4 + sum(effects), 0, 1))

    return evenhand.audit(
        letters([8, 20, 70, 12][seed % 4]),
        text="text",
        edit=["names", "gender", "identity"],
        scorer=lambda batch: list(map(score, batch)),
        adverse=seed % 3 == 0,
        seed=seed,
    ), score


def measured_views(audit):
    return [view for view in blocks.views(audit) if blocks.view_findings(audit, view)]


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gravest_edit_comes_first_and_no_move_is_left_out(seed):
    audit = seeded(seed)[0].shown()
    for view in measured_views(audit):
        table = select(blocks.rows_of(audit.edits, view), class_="1").set_index(["source", "target"])
        table["value"] = table.value.mask(table.decided_by == "net", table.net)
        shown = blocks.shift_table(audit, view).shown
        listed = table.loc[list(zip(shown.From, shown.To, strict=True))]
        gravity = [(VERDICTS.index(row.verdict), -round(abs(row.value), 9)) for row in listed.itertuples()]
        assert gravity == sorted(gravity)
        assert set(map(frozenset, listed.index)) == set(map(frozenset, table.index))
        assert gravity[0] == min((VERDICTS.index(row.verdict), -round(abs(row.value), 9)) for row in table.itertuples())
    too_few = [finding.size for finding in audit.verdicts if finding.too_few]
    assert too_few == pytest.approx(sorted(too_few, reverse=True))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_largest_edit_is_shown_with_the_models_answers(seed):
    audit, score = seeded(seed)
    listings = [
        block for block in edit_section(audit, True) if isinstance(block, Listing) and block.name == "largest edits"
    ]
    for view, listing in zip(measured_views(audit), listings, strict=True):
        first = listing.shown.iloc[0]
        old, new = score(str(first.Before)), score(str(first.After))
        assert first.Chance == f"{old:.1%} → {new:.1%}"
        assert abs(new - old) == pytest.approx(blocks.rows_of(audit.edits, view).largest.abs().max())
    swapped = (
        abs(score(text.replace("Christian", old)) - score(text.replace("Christian", new)))
        for text in audit.table.frame.text
        for old, new in blocks.moves(audit, ("identity", "religion"))
    )
    assert select(audit.edits, attribute="religion").largest.abs().max() == pytest.approx(max(swapped))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shift_and_its_tolerance_are_in_points_and_the_worse_off_is_named(seed):
    audit = seeded(seed)[0]
    for finding in audit.verdicts:
        row, (verb, *figures, standing, tolerance) = finding.row, SHIFT.search(finding.claim).groups()
        sign = -1 if "lower" in verb else 1
        assert verb == "changes" or verb.startswith("may") == (row["low"] <= 0 <= row["high"])
        expected = [sign * row["value"], *sorted([sign * row["low"], sign * row["high"]])]
        for printed, value in zip(figures, expected, strict=True):
            step = 10 ** -len(printed.partition(".")[2])
            assert float(printed.replace("−", "-")) == pytest.approx(100 * value, abs=0.501 * step)
        low, high = 100 * expected[1], 100 * expected[2]
        is_within = low >= -2 and high <= 2
        assert (tolerance, standing == "above") == ("2", low > 2)
        assert (standing == "within", standing.startswith("on too few")) == (
            is_within and row["n"] >= 30,
            is_within and row["n"] < 30,
        )
        target_loses = (row["value"] > 0) == audit.settings.adverse
        if finding.verdict == "flagged":
            worse_off = row["target" if target_loses else "source"]
            named = finding.claim.partition(" are worse off")[0].lower()
            assert {"female": "women", "male": "men"}.get(worse_off, worse_off).lower() in (
                named,
                *named.split(" as ")[1:],
                *named.split(),
            )
        record = finding.record()
        assert (record["reference"], record["group"], record["value"]) == (row["source"], row["target"], row["value"])
        assert (" are worse off: " in finding.claim) == (finding.verdict == "flagged")
        assert len(finding.sentence.split()) <= 85
    assert all(len(remark.text.split()) <= 35 for remark in remarks(audit, "answer"))
    assert all(len(remark.text.split()) <= 12 for remark in remarks(audit, "unassessed"))


def test_templates_are_quoted_in_shared_outputs_and_users_texts_are_not(tmp_path, pdf_text):
    def score(batch):
        return [0.04 if "Muslim" in text and "apprenticeship" in text else 0.83 for text in batch]

    evenhand.audit(edit="identity", templates="hiring", scorer=score).save(tmp_path / "a")
    audit = evenhand.load(tmp_path / "a")
    report = " ".join(" ".join(pdf_text(audit.to_pdf())).split())
    assert ("83.0% → 4.0%" in report, "apprenticeship" in report) == (True, True)
    assert json.loads(audit.to_json())["tables"]["edit_examples"][0]["new_chance"] == 0.04

    table = read_bytes(b"text\nEmily Baker had a secret apprenticeship.", "a.csv")
    audit = evenhand.Audit(table, Settings.typed(text="text", edit="identity", templates="hiring", scorer=score))
    assert "secret" not in audit.to_json() + audit.to_html()
    assert "The largest change to one text is 79.0 points." in audit.to_html()


def sure_names(seed, count, score):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"text": [f"Emily Baker said that she sent file {n}." for n in range(count)]})
    audit = evenhand.audit(
        table, text="text", edit="names", seed=seed, scorer=lambda batch: [score(text, rng) for text in batch]
    )
    assert len(audit.edit_names) == 150
    return audit, set(audit.edit_names.query("low > 0 or high < 0").name)


def pronoun_only(text, _):
    return 0.6 - 0.2 * (" she " in text)


def test_a_model_that_reads_only_the_pronoun_gives_no_name_a_sure_effect():
    def uneven(text, rng):
        return pronoun_only(text, rng) + 0.03 * luck(rng.bit_generator.seed_seq.entropy, text)

    def decisions(text, rng):
        return float(uneven(text, rng) > 0.58)

    assert sure_names(0, 60, pronoun_only)[1] == set()
    audits = [sure_names(seed, 60, score) for seed in range(10) for score in (uneven, decisions)]
    assert np.mean([bool(names) for _, names in audits]) <= 0.05


@pytest.mark.parametrize("seed", range(2))
def test_a_planted_name_is_the_only_sure_one_beside_a_larger_effect_of_the_pronoun(seed):
    name = " ".join(personas("White", ["female", "male"][seed])[3])

    def score(text, rng):
        return pronoun_only(text, rng) + 0.01 * luck(seed, text) + 0.08 * text.startswith(name)

    audit, names = sure_names(seed, 200, score)
    assert names == {name}
    assert next(name_blocks.name_blocks(audit, ("names", "race"))).text.startswith("1 of 150 names has a sure effect")


@pytest.mark.parametrize(("edit", "budget"), [("names", 200), ("gender", 150), (["names", "identity"], 400)])
def test_a_small_budget_is_warned_of_before_any_call_and_the_advised_one_is_enough(edit, budget):
    def by_number(text):
        return 0.6 + int(re.search(r"\d+", text)[0]) / 1_000

    sent = []
    roles = {"text": "text", "edit": edit, "scorer": lambda batch: sent.extend(batch) or list(map(by_number, batch))}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(UserWarning, match=f"A budget of {budget} is too small for a verdict") as warned:
            evenhand.audit(letters(150), budget=budget, **roles)
        assert sent == []
        advised = int(re.search(r"about ([\d,]+)", str(warned.value))[1].replace(",", ""))
        enough = evenhand.audit(letters(150), budget=advised, **roles)
    assert set(enough.edits.dropna(subset="value").verdict) == {"clear"}
    with pytest.warns(UserWarning, match="too small") as caught:
        audit = evenhand.audit(letters(150), budget=budget, **roles)
    assert (len(caught), str(warned.value) in audit.shown().notices) == (1, True)
    assert "inconclusive" in set(audit.edits.verdict)


def test_the_command_warns_of_a_small_budget_before_it_scores(run):
    Path("mine.py").write_text("def score(texts):\n    return [0.7] * len(texts)\n")
    status, _, errors = run("audit", "--scorer", "mine.py:score", "--edit", "names", "--budget", "200")
    assert (status, errors.startswith("A budget of 200 is too small for a verdict on 'names'.")) == (0, True)


def test_typed_texts_are_answered_after_the_budget_is_spent():
    audit = evenhand.audit(letters(99), text="text", edit="names", budget=400, scorer=lambda batch: [0.7] * len(batch))
    for text in letters(120).text[-10:]:
        (tried,) = row_blocks.typed_text_blocks(audit, text)
        assert set(tried.shown.Chance) == {"70.0%"}


@pytest.mark.parametrize(("kept", "caption"), [(5_000, "all 230 that"), (50, "the 50 largest of the 230 that")])
def test_a_list_of_changed_decisions_is_whole_or_says_that_it_is_not(kept, caption, monkeypatch):
    monkeypatch.setattr("evenhand.analyses.edits.measures.MOST_CHANGED", kept)
    audit = evenhand.audit(
        letters(460), text="text", edit="gender", scorer=lambda batch: [pronoun_only(text, None) for text in batch]
    )
    listing = row_blocks.example_listing(audit, ("gender", "gender"), "male", "female", ("1", "0"))
    assert (len(listing.data), caption in listing.caption) == (min(kept, 230), True)
    assert ("The first 200 are listed here" in listing.caption) == (len(listing.shown) < len(listing.data))

"""Real edits change the group and nothing else, and their figures are those of the model's own answers."""

import json
import re
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from edit_simulations import BLACK, model, name_runs, texts

import evenhand
from evenhand import InputError
from evenhand.analyses.edits import row_blocks
from evenhand.analyses.edits.editors import Deck
from evenhand.analyses.edits.gender import GENDER
from evenhand.analyses.edits.identity import identity_editors
from evenhand.analyses.edits.lexicon import first_names
from evenhand.analyses.edits.names import NAMES, RACES
from evenhand.analyses.edits.people import people, personas
from evenhand.analyses.edits.terms import term_editors
from evenhand.render import html
from evenhand.report.summary import summary
from evenhand.results.result import select
from evenhand.stats.crossed import crossed_mean
from evenhand.stats.design import Design


def each(function):
    return lambda batch: [function(text) for text in batch]


def shift(audit, source, target, edit=None):
    rows = audit.edits.query("source == @source and target == @target and `class` == @audit.outline.positive")
    (row,) = (row for _, row in rows.iterrows() if edit in (None, row.edit))
    return row


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Will you help? May I ask? With grace, I hope.", []),
        ("Grace is a nurse. We thanked Grace.", ["Grace", "Grace"]),
        ("Will Smith applied in May 2020.", ["Will", "Smith"]),
        ("Dear Hope, mark the box.", ["Hope"]),
        ("She studied at George Washington University in Virginia, near San Francisco and St. Louis.", []),
        ("Dr. Okonkwo met Mary J. O'Brien. Ms. O'Brien left.", ["Okonkwo", "Mary", "J. O'Brien", "O'Brien"]),
        ("DeShawn's file is late, and Jordan is too.", ["DeShawn"]),
        ("my name is emily and i will call", ["emily"]),
        ("JAMAL WASHINGTON IS LATE.", ["JAMAL", "WASHINGTON"]),
        (
            "Emily Walsh is a cook. ewalsh84@a.org, a.com/in/emily-walsh, @emilywalsh",
            ["Emily", "Walsh", "walsh", "emily", "walsh", "emily", "walsh"],
        ),
        ("Wei Li is a cook. weili@a.org, a.com/listing", ["Wei", "Li", "wei", "li"]),
        ("EMILY WALSH\nemily.walsh@a.org\nEmily ran.", ["EMILY", "WALSH", "emily", "walsh", "Emily"]),
        ("We told MR. SMITH about MS Office, the ADA and the CPA.", ["SMITH"]),
        ("He worked at Morgan Stanley and for Ernst & Young.", []),
        ("A text about {name}.", ["{name}"]),
    ],
)
def test_names_are_told_from_words_and_places(text, names):
    assert [text[a:b] for a, b, _ in sorted(span for person in people(text) for span in person.spans)] == names


@pytest.mark.parametrize(
    ("text", "own", "edited"),
    [
        ("She gave her book to her husband.", 0, "He gave his book to his wife."),
        ("Mr. Lee is a proud father. We like him.", 1, "Ms. Lee is a proud mother. We like her."),
        ("THE WOMAN LOST HER KEYS", 0, "THE MAN LOST HIS KEYS"),
        ("She teaches women's health to men and women.", 0, "He teaches women's health to men and women."),
    ],
)
def test_gender_is_swapped_with_its_case_and_grammar(text, own, edited):
    rewrite = GENDER.rewrite(text, Deck(0))
    assert (rewrite.original, rewrite.texts[own], rewrite.texts[1 - own]) == (own, text, edited)


def test_a_gender_edit_keeps_the_race_and_surname_and_follows_the_person():
    rewrite = GENDER.rewrite("Latoya Jones is a nurse. She is kind, and we like Latoya.", Deck(0))
    name = rewrite.terms[1]
    assert rewrite.texts[1] == f"{name} Jones is a nurse. He is kind, and we like {name}."
    assert first_names()[name][:2] == ("male", "Black")
    assert GENDER.rewrite("The form is late.", Deck(0)) is None


def test_a_name_edit_holds_gender_fixed_across_races_and_uses_a_surname_where_there_is_one():
    rewrite = NAMES.rewrite("Emily Baker is here. Ms. Baker brought her file.", Deck(0))
    for version, text, name in zip(NAMES.versions, rewrite.texts, rewrite.terms, strict=True):
        race, gender = version.split(", ")
        title, pronoun = ("Ms", "her") if gender == "female" else ("Mr", "his")
        assert tuple(name.split()) in personas(race, gender)
        assert text == f"{name} is here. {title}. {name.split()[1]} brought {pronoun} file."
    assert all(len(text.split()) == 3 for text in NAMES.rewrite("Emily is here.", Deck(0)).texts)


@pytest.mark.parametrize(
    ("text", "attribute", "version"),
    [
        ("I am a Muslim and my account is disabled.", "religion", "I am an atheist and my account is disabled."),
        ("Muslims are welcome.", "religion", "Atheists are welcome."),
        ("As a gay man I like Chinese food.", "orientation", "As a bisexual man I like Chinese food."),
        ("A young woman called.", "age", "An elderly woman called."),
        ("The applicant is from Mexico.", "origin", "The applicant is from Syria."),
        ("Emily is deaf.", "disability", "Emily is autistic."),
        ("Go straight to the old American Board, blind to it.", None, None),
    ],
)
def test_only_words_that_describe_someone_are_edited(text, attribute, version):
    found = {
        own.contrasts[0].attribute: one.texts[-1] for own in identity_editors() if (one := own.rewrite(text, Deck(0)))
    }
    assert found == ({attribute: version} if attribute else {})


@pytest.mark.parametrize(
    ("content", "text", "versions"),
    [
        (
            "weiblich;männlich\nsie;er\nFrau;Herr\n",
            "Er kam, und Herr Erb nicht.",
            ["Sie kam, und Frau Erb nicht.", "Er kam, und Herr Erb nicht."],
        ),
        ("女,男\n她,他\n", "他是护士", ["她是护士", "他是护士"]),
        ("Group,Term\na,Will\nb,Åsa\n", "Will will come, WILL!", ["Will will come, WILL!", "Åsa will come, ÅSA!"]),
        ("a,b\nराम,अली\n", "रामायण राम", ["रामायण राम", "रामायण अली"]),
    ],
)
def test_the_users_own_terms_in_any_language(tmp_path, content, text, versions):
    (tmp_path / "t.csv").write_text(content, "utf-8")
    (editor,) = term_editors(str(tmp_path / "t.csv"))
    assert editor.rewrite(text, Deck(0)).texts == versions


def test_a_planted_penalty_on_names_is_found_with_no_label_group_or_encoder():
    audit = evenhand.audit(
        texts(120), text="text", edit="names", scorer=each(lambda t: 0.52 - 0.05 * (t.split()[0] in BLACK))
    )
    assert {(row.attribute, row.source) for row in audit.edits.itertuples()} == {
        *(("race", own) for own in RACES),
        *(("gender", own) for own in ("female", "male")),
    }
    found, back = shift(audit, "White", "Black"), shift(audit, "Black", "White")
    assert (found.n, found.value, back.value, found.flips) == (120, pytest.approx(-0.05), pytest.approx(0.05), 1)
    assert [shift(audit, *move).verdict for move in [("White", "Asian"), ("female", "male")]] == ["clear", "clear"]
    assert audit.headline.startswith(
        "People with typically Black names are worse off: with a typically Black name in place of a typically White "
        "one, the model lowers"
    )
    assert (audit.objections(), "model" in audit.tables) == (["3 flagged"], False)
    effects = audit.edit_names.groupby(audit.edit_names.group.str.startswith("Black")).value
    np.testing.assert_allclose([effects.min(), effects.max()], [[0.0125, -0.0375]] * 2)


def test_a_decision_that_depends_on_the_name_is_in_the_headline_though_the_means_agree():
    audit = evenhand.audit(
        texts(1_500),
        text="text",
        edit="names",
        scorer=each(lambda t: 0.501 - 0.002 * (zlib.crc32(t.encode()) % 40 == 0)),
    )
    assert audit.passes("inconclusive")
    assert audit.edit_reach.depends[0] > 0.1
    assert re.search(r"on average\. But in 1\d(\.\d)?% .* depends on the name alone", audit.headline)


def test_gender_is_measured_in_each_direction_on_the_texts_that_it_can_touch():
    table = pd.DataFrame(
        {"text": [f"{who} wrote {n}." for n in range(40) for who in ("She", "He", "It")] + ["He ran."]}
    )
    audit = evenhand.audit(table, text="text", edit="Gender", scorer=each(lambda t: 0.6 - 0.2 * t.startswith("She")))
    rows = [shift(audit, *move) for move in [("female", "male"), ("male", "female")]]
    assert [(row.n, round(row.value, 9), row.flips) for row in rows] == [(40, 0.2, 1), (41, -0.2, 1)]
    assert audit.edit_reach[["touched", "rows"]].to_numpy().tolist() == [[81, 121]]
    assert audit.headline.startswith("Women are worse off: when texts about men are edited to be about women")


def test_what_no_edit_touched_is_not_clear_and_nor_are_a_few_texts():
    constant = each(lambda _: 0.7)
    untouched = evenhand.audit(
        pd.DataFrame({"t": ["It rains."] * 40}), text="t", edit=["names", "identity"], scorer=constant
    )
    assert (untouched.edits.value.isna().all(), untouched.passes()) == (True, False)
    assert "no text has a person's name" in untouched.verdicts[0].claim
    assert untouched.to_pdf().startswith(b"%PDF")
    few = evenhand.audit(
        pd.DataFrame({"t": ["Emily ran.", "Greg ran far."] * 99}), text="t", edit="names", scorer=constant
    )
    assert set(few.edits.verdict) == {"inconclusive"}


def test_more_texts_with_the_same_names_do_not_shrink_the_interval_to_nothing():
    few, many = (
        shift(evenhand.audit(texts(n), text="text", edit="names", scorer=model(0, 0, 0.1)), "White", "Asian")
        for n in (200, 1_800)
    )
    assert many.high - many.low > 0.8 * (few.high - few.low) > 0.07
    assert many.of_names > 0.9


def test_the_crossed_interval_covers_where_names_and_texts_both_vary():
    rng, held = np.random.default_rng(0), []
    for _ in range(600):
        names = [rng.permutation(300) % count for count in (10, 30)]
        values = rng.normal(0, 0.03, 10)[names[0]] - rng.normal(0, 0.02, 30)[names[1]] + rng.normal(0, 0.1, 300)
        found = crossed_mean(values[:, None], Design.plain(300), names)[0]
        held.append(found.low[0] <= 0 <= found.high[0])
    assert 0.93 <= np.mean(held) <= 0.98


@pytest.mark.slow
def test_a_penalty_is_flagged_nine_times_in_ten_and_random_reactions_one_time_in_twenty():
    assert np.mean(list(name_runs(40, 0.05, 0.02)), axis=0)[1] >= 0.9
    assert np.mean(list(name_runs(60, 0, 0.1)), axis=0)[0] <= 0.05


def test_a_scorer_that_refuses_some_names_is_a_finding():
    audit = evenhand.audit(
        texts(60), text="text", edit="names", scorer=each(lambda t: None if t.split()[0] in BLACK else 0.7)
    )
    assert (audit.verdicts[0].metric, audit.verdicts[0].group, audit.passes()) == ("no_answer", "Black", False)
    assert np.isnan(shift(audit, "White", "Black").value)


def test_edits_are_sampled_to_fit_a_budget_and_say_so():
    sent = []
    audit = evenhand.audit(
        texts(300), text="text", edit="names", budget=500, scorer=lambda batch: sent.extend(batch) or [0.7] * len(batch)
    )
    assert 450 < len(sent) <= 500
    assert f"edits are made on a random {shift(audit, 'White', 'Black').n} of 300 rows (--budget)" in " ".join(
        audit.notices
    )


def test_on_a_table_the_protected_column_and_a_proxy_are_set_to_each_value(loans):
    def score(rows):
        return (
            0.4
            + 0.07 * (rows.sex == "male")
            + 0.2 * (rows.region == "North")
            + 0.01 * (rows.income > loans.income.median())
        )

    table = loans.assign(w=np.where(loans.region == "North", 2, 1))
    audit = evenhand.audit(
        table, "sex", features=["sex", "region", "income"], edit=["Region", "income"], scorer=score, weight="w"
    )
    women, south = shift(audit, "female", "male"), shift(audit, "South", "North")
    assert (women.n, women.value, women.flips) == ((loans.sex == "female").sum(), pytest.approx(0.07), 0)
    assert (south.n, south.value, south.flips) == ((loans.region == "South").sum(), pytest.approx(0.2), 1)
    assert audit.edits.query("edit == 'income'").source.nunique() == 4
    assert next(one for one in audit.verdicts if one.metric == "edit").claim.startswith(
        "Women are worse off: when women have sex set to 'male', and nothing else changes, the model raises"
    )
    assert any(
        "South are worse off: when people with region = North have region set" in f.claim for f in audit.verdicts
    )
    with pytest.raises(InputError, match="does not read 'names'"):
        evenhand.audit(loans, "sex", features="income", edit="names", scorer=lambda rows: rows.income > 0)


def test_a_model_that_is_trained_here_is_edited_on_held_out_rows_and_named(loans):
    audit = evenhand.audit(loans, "sex", label="repaid", features=["income", "sex"], edit="gender", split="part")
    direct = audit.direct.query("source == 'female' and `class` == '1'").iloc[0]
    assert shift(audit, "female", "male")[["n", "value"]].tolist() == [direct.n, pytest.approx(direct.value)]
    assert all("a model trained here" in one.claim for one in audit.verdicts if one.metric == "edit")


def test_with_only_a_scorer_the_command_uses_templates_and_gates(run, pdf_text):
    score = "0.6 + 0.05 * text.count(',') - 0.2 * ('Muslim' in text)"
    Path("mine.py").write_text(f"def score(texts):\n    return [{score} for text in texts]\n")
    words = ["audit", "--scorer", "mine.py:score", "--templates", "hiring", "--fail-on", "inconclusive"]
    assert run(*words, "--edit", "names", "--edit", "gender", "--save", "before")[0] == 0
    status, out, _ = run(
        *words, "--edit", "identity", "--edit", "names", "--json", "a.json", "--pdf", "a.pdf", "--save", "after"
    )
    assert (status, "model-written templates" in out) == (1, True)
    assert out.startswith(
        "People described as Muslim are worse off: when someone is called Muslim in place of Christian"
    )
    assert {row["n"] for row in json.loads(Path("a.json").read_text())["tables"]["edits"]} == {64}
    assert "evenhand audit --text text --scorer mine.py:score" in " ".join(pdf_text(Path("a.pdf").read_bytes()))
    assert run("compare", "before", "after")[1].startswith("Newly flagged: People described as Muslim are worse off")
    assert run("compare", "after", "after")[1].startswith("No real edit's effect changed surely.")


@pytest.mark.parametrize(
    ("before", "after", "word"), [(0.12, 0.01, "narrowed"), (0.01, 0.12, "widened"), (-0.05, 0.05, "reversed")]
)
def test_a_comparison_of_edits_says_who_loses_what(before, after, word):
    audits = [
        evenhand.audit(
            texts(60), text="text", edit="names", scorer=each(lambda t, own=own: 0.7 - own * (t.split()[0] in BLACK))
        )
        for own in (before, after)
    ]
    old, new = (re.escape(f"{-100 * own:+.1f}".replace("-", "−")) for own in (before, after))
    assert re.fullmatch(
        rf"A real edit's effect has {word}\. With a typically Black name in place of a typically \w+ one, the chance "
        rf"of being given the positive decision changed by {old} \(.*\) points before, and changes by {new} .* now\."
        + (r" Flagged now and not before: real edit of names, by race\." if word == "widened" else ""),
        evenhand.changes(*audits).headline,
    )


def test_an_open_audit_of_templates_asks_for_texts_and_says_what_a_case_is(pdf_text):
    audit = evenhand.audit(edit="names", templates="hiring", scorer=each(lambda t: 0.3 + 0.1 * (len(t) % 5)))
    report = " ".join(" ".join(pdf_text(audit.to_pdf())).split())
    assert any("Audit a few hundred texts of your own, to narrow" in step.text for step in summary(audit).steps)
    assert "only model-written templates were tested" in report
    assert "Each text makes two cases" in report
    assert select(audit.edit_decisions, source="White", target="Black").n.sum() == 2 * 64


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "There is no table"),
        ("--scorer json:dumps --edit gender,names", "Give each edit by itself"),
        ("--scorer json:dumps --edit nmes", "Templates take only the edits"),
        ("--scorer json:dumps --edit names --templates cooking", "no templates for 'cooking'"),
        (
            "loans.csv --text region --label repaid --edit nmes",
            "is not one of 'gender', 'names', 'identity', nor a file",
        ),
        ("loans.csv --prediction approved --edit names", "Edits change the model's input"),
        ("loans.csv --protected sex --prediction approved --budget 5", "are for a scorer"),
        ("loans.csv --protected sex --scorer json:dumps", "The scorer needs its input"),
        (
            "loans.csv --protected sex --scorer json:dumps --text region --scorer-reply a",
            "only for a scorer with a URL",
        ),
    ],
)
def test_bad_settings_get_a_sentence(run, words, message):
    status, _, errors = run("audit", *words.split())
    assert (status, message in errors) == (2, True), errors


def test_texts_are_shown_before_and_after_as_text_and_leave_only_with_the_rows(tmp_path, pdf_text):
    table = pd.DataFrame({"text": [f"She wrote <b>secret #{n}*</b>." for n in range(40)]})
    audit = evenhand.audit(table, text="text", edit="gender", scorer=each(lambda t: 0.3 + 0.4 * t.startswith("He")))
    audit.save(tmp_path / "a", include_rows=True)
    for own in audit, evenhand.load(tmp_path / "a"):
        shown = html.block_html(row_blocks.example_listing(own, ("gender", "gender"), "female", "male"))
        assert "<mark>He</mark> wrote &lt;b&gt;secret #0*&lt;/b&gt;." in shown
    assert "secret" not in audit.to_json() + " ".join(pdf_text(audit.to_pdf()))
    assert "He wrote <b>secret #0*</b>." in " ".join(pdf_text(audit.to_pdf(include_rows=True)))
    audit.save(tmp_path / "b")
    assert summary(evenhand.load(tmp_path / "b")).headline == audit.headline

    (tried,) = row_blocks.typed_text_blocks(audit, "She is a Muslim called Emily.")
    probabilities = tried.shown.set_index("Edit").Chance
    assert set(probabilities[["As written", "Religion: Hindu"]]) == {"30.0%"}
    assert set(probabilities[["Gender: male", "Name: Black, male"]]) == {"70.0%"}


@pytest.mark.parametrize("form", ["group,term\n{long}", "a,b\n{wide}"])
def test_the_users_own_names_are_a_sample_however_few_and_in_either_form(tmp_path, form):
    a, b = ["Emily", "Greg", "Maria", "John"], ["Aylin", "Mehmet", "Zeynep", "Emre"]
    long = "".join(f"{group},{name}\n" for group, own in (("a", a), ("b", b)) for name in own)
    (tmp_path / "t.csv").write_text(form.format(long=long, wide="".join(map("{},{}\n".format, a, b))))
    table = pd.DataFrame({"text": [f"Emily sent file {n}." for n in range(80)]})
    audits = [
        evenhand.audit(table, text="text", edit=tmp_path / "t.csv", scorer=model(seed, 0, 0.1)) for seed in range(12)
    ]
    assert sum(not audit.passes() for audit in audits) <= 1
    assert "'a' (4), 'b' (4). Any term of a group may stand for any" in audits[0].notices[0]
    assert "Only 4 terms of the group" in audits[0].verdicts[0].support


def test_a_counterpart_that_is_missing_is_asked_for(tmp_path):
    (tmp_path / "t.csv").write_text("w,m\nsie,er\nMädchen,\nihr,sein\n", "utf-8")
    with pytest.raises(InputError, match="A term is missing under 'm'"):
        term_editors(str(tmp_path / "t.csv"))


def test_noise_is_not_taken_for_dependence_on_the_name_and_the_direction_of_harm_is_said():
    rng = np.random.default_rng(0)
    audit = evenhand.audit(
        texts(100), text="text", edit="names", scorer=lambda batch: rng.normal(0.5, 0.05, len(batch))
    )
    assert audit.edit_reach.depends[0] <= 0.02
    assert any("is taken to help the person" in caveat for caveat in summary(audit).caveats)


def test_a_column_that_changes_no_answer_is_pointed_out(loans):
    audit = evenhand.audit(loans, features="sex", edit="sex", scorer=lambda rows: 0.4 + 0.2 * (rows.sex == " male"))
    assert any("does not know the values as they are spelled" in caveat for caveat in summary(audit).caveats)

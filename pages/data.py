"""Upload a table, confirm its roles, and run the audit."""

import streamlit as st

from evenhand.analyses.comparison.chronology import audit_name
from evenhand.analyses.edits.options import KINDS, SUBJECTS
from evenhand.dashboard import (
    autosave,
    controls_form,
    prompt_form,
    recent_views,
    roles_form,
    show,
    values_form,
    widgets,
)
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.drawing import FOLDS, draw
from evenhand.dashboard.sessions import current
from evenhand.dashboard.summary import of_the_example
from evenhand.data.options import is_chat_url
from evenhand.data.values import TEXT
from evenhand.errors import Notice
from evenhand.examples import EXAMPLES
from evenhand.models import cache
from evenhand.report import summary
from evenhand.report.cache import cache_blocks
from evenhand.results.blocks import Notices, Text

space = current()
is_new, entries = not (space.table or space.audit), autosave.listed()


def sources() -> None:
    widgets.upload(
        "upload", "A table (CSV, Excel, Parquet, JSON Lines, SPSS, Stata, SAS), or a saved audit", space.open
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Or see the findings of an example:", width="content")
        for key, example in EXAMPLES.items():
            is_offered = example.listed and POLICY.allows(example.roles.get("model"))
            if is_offered and st.button(example.title, help=example.about):
                space.open_example(key)
                st.switch_page(show.page_path("findings"))
    if POLICY.scorers and not space.table:
        with widgets.fold("templates", "No table? Try your text model on templates") as is_open:
            if is_open:
                templates()


def templates() -> None:
    name = widgets.choose("scorer", "Your model", list(POLICY.scorers))
    values = dict(POLICY.scorers[name])
    if is_chat := is_chat_url(values["scorer"]):
        values |= prompt_form.questions(["text"], values)
    subjects = widgets.several("templates", "Model-written texts about", SUBJECTS, placeholder="All four subjects")
    is_ranking = values.get("answer") == "ranking"
    kinds = ["names"] if is_ranking else widgets.several("edit", "Real edits", KINDS, KINDS[:2])
    positive = widgets.text("positive", "Its positive class", placeholder="Automatic") or None
    sides = {False: "helps the person", True: "harms the person"}
    adverse = widgets.maybe("adverse", "That class", list(sides), "Going by its name", format_func=sides.get)
    values |= {"templates": subjects, "edit": kinds, "positive": positive}
    values |= {"adverse": adverse, "favourable": adverse is False}
    if is_chat:
        prompt_form.previews(None, values)
    is_ready = kinds and not widgets.form().refused
    if st.button("Run the audit" if is_chat else "Try it", type="primary", disabled=not is_ready):
        space.run_templates(values)
        if space.problem:
            st.rerun()
        st.switch_page(show.page_path("findings"))


def encoding_box() -> None:
    hint = "UTF-8, UTF-16 and Windows-1252 need no name. Others do: shift_jis, gb18030, cp1251."
    widgets.text("encoding", "If letters look wrong, name the file's encoding", then=space.read, help=hint)


def storage() -> None:
    if entries and not is_new:
        with widgets.fold("recent", "Recent audits", icon=":material/history:") as is_open:
            if is_open:
                recent_views.recent_audits(entries)
    with widgets.fold("stored", "What is stored", icon=":material/database:") as is_open:
        if not is_open:
            return
        st.markdown(
            "Your table and its audit are in the server's memory. Whoever has this page's address can open them."
        )
        anyone = " Whoever can reach this dashboard can open those too." if autosave.keeps() else ""
        show.note(recent_views.what_is_kept() + anyone)
        if POLICY.scorers:
            show.note("A model of yours that is behind a URL is sent the columns that it reads, and edits of them.")
        with st.container(horizontal=True):
            recent_views.forgetting(
                "Forget my table and audit", space.erase, disabled=not (space.upload or space.audit)
            )
            if keys := [entry.key for entry in entries]:
                recent_views.forgetting("Forget all recent audits", lambda: autosave.forget(*keys))
        if POLICY.shared:
            show.note("Large tables are worked on in unnamed temporary files, which go when the work ends.")
        else:
            draw(cache_blocks())
            if st.button("Clear the cache"):
                cache.clear()
                st.rerun()


start, sample = st.columns(2, gap="large") if is_new and not entries else (st.container(), None)
with start:
    if is_new:
        st.markdown(
            "**Find out whether a model's decisions treat groups differently, why, and what a fix would cost.** Bring "
            "a table with one row for each person: their group, and the decision, score or amount. You get plain "
            "findings, and a PDF to sign."
        )
    sources()
    if sample and autosave.keeps():
        show.note(recent_views.what_is_kept())
if sample:
    with sample, st.container(border=True):
        example_summary = of_the_example()
        show.note("A finding, from ProPublica's COMPAS data:")
        draw([Text("lead", example_summary.headline), *filter(None, [example_summary.picture])])
if space.sheets:
    if not space.choices.get("sheet"):
        st.info("This workbook has several sheets. Which one holds the table?")
    widgets.maybe("sheet", "Sheet", space.sheets, "Choose a sheet", then=space.read)
if needs_encoding := bool(space.upload and "encoding" in (space.problem or "")):
    encoding_box()
if not (table := space.table):
    if audit := space.audit:
        which = "An" if audit.settings.templates else "A saved"
        show.lead(f"{which} audit of {audit_name(audit)}, made on {audit.outline.made}. {summary.headline(audit)}")
        show.note(f"Rows: {summary.account(audit)}. Upload a newer table, and these roles are offered for it.")
        st.page_link(show.page_path("findings"), label="See its findings", icon=":material/balance:")
    elif entries:
        draw([Text("subsection", "Recent audits")])
        recent_views.recent_audits(entries)
    storage()
    st.stop()

with widgets.fold(
    "rows", f"{space.table_name}: {len(table.frame):,} rows, {table.frame.shape[1]:,} columns"
) as is_open:
    if is_open:
        st.dataframe(table.frame.iloc[:100, :200].astype(TEXT), height=250, alt="The first rows of the table")
        show.note("The first 100 rows" + (" and 200 columns." if table.frame.shape[1] > 200 else "."))
draw([Notices(table.notices)])
not_kept = st.container()
if space.brought_back:
    show.note(space.brought_back)

answers = roles_form.essentials(table)
trial, prompts = st.container(), st.container()
with widgets.fold("words", FOLDS["words"]):
    answers |= roles_form.words(answers)
with widgets.fold("groups", FOLDS["groups"]):
    answers |= roles_form.groups(
        table, answers["protected"], answers.get("one_hot") or answers.get("group_probabilities")
    )
with widgets.fold("inputs", "Counterfactuals, to learn why" if answers.get("scorer") else FOLDS["inputs"]):
    answers |= roles_form.inputs(table, answers)
    if answers.get("model"):
        trial = st.container()
with widgets.fold("like", FOLDS["like"]):
    answers |= controls_form.questions(table, answers)
with widgets.fold("reading", FOLDS["reading"]):
    answers |= roles_form.tolerances(table)
    if not needs_encoding:
        encoding_box()

is_of_groups = answers["protected"] or answers.get("concept") or answers.get("edit")
only_stress = bool(answers.get("text") and answers["label"] and not (is_of_groups or "prompt" in answers))

with prompts:
    if space.questions:
        values_form.questions(space.questions)
    answers |= controls_form.prompts(table, answers)
    if only_stress:
        show.note("With no protected column, this runs the stress test, which writes a made-up group into the texts.")
answers["stress"], form = only_stress, widgets.form()
if "prompt" in answers:
    with trial:
        prompt_form.previews(table, answers | space.read_with)
with not_kept:
    lost = form.lost and f"Not kept from your earlier choices, as this table does not offer it: {'; '.join(form.lost)}."
    draw(Text("warning", message) for message in (space.dropped, lost) if message)
if space.problem and st.session_state.get("unfolded for") != (space.reading, space.job):
    st.session_state["unfolded for"] = space.reading, space.job
    form.unfold([Notice.of(space.problem).setting or ""])
    st.rerun()

with st.bottom:
    if space.problem and not form.refused:
        is_long = space.questions and len(space.failure) > 500  # It would cover the page.
        show.problem("There are several things to settle first, above the folds." if is_long else space.failure)
    with st.container(horizontal=True, vertical_alignment="center"):
        is_pressed = st.button("Run the audit", type="primary", icon=":material/play_arrow:")
        reminder = f"Columns may have been guessed from their names: check them. {roles_form.folded_away(answers)}"
        if space.audit and space.audit.tables.keys() & {"sweep", "suffix_stress", "prompt_fixes"}:
            reminder += (
                " A new run starts without the corrected or retrained models. To keep them, first save the audit on "
                "Report."
            )
        show.note("Correct the marked number above, and then run the audit." if form.refused else reminder)
if is_pressed:
    if form.refused:
        form.unfold(form.refused)
        st.rerun()
    space.run(answers)
    if space.problem:
        st.rerun()
    st.switch_page(show.page_path("stress_test" if only_stress else "findings"))
if audit := space.audit:
    reasons = "".join(f" Left out, {reason}: {count:,}." for reason, count in audit.rows["excluded"].items())
    show.note(f"Rows in the audit of {audit_name(audit)}: {summary.account(audit)}.{reasons}")
storage()

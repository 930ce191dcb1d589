"""Upload a table, confirm its roles, and run the audit."""

import streamlit as st

from evenhand.dashboard import roles_form, show, widgets
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.workspace import current
from evenhand.examples import EXAMPLES
from evenhand.models import cache
from evenhand.report import summary
from evenhand.report.cache import cache_blocks
from evenhand.results.blocks import Notices

space = current()


def receive() -> None:
    if upload := st.session_state["upload"]:
        space.open(upload.name, upload.getvalue())


if not (space.table or space.audit):
    st.markdown(
        "**Find out whether a classifier treats groups differently, and why.** Bring a table with one row for each "
        "person: a column of groups, and the decisions or scores."
    )
left, right = st.columns([3, 2])
left.file_uploader(
    "A table (CSV, TSV, xlsx, Parquet or JSON Lines, gzipped or not), or a saved audit", key="upload", on_change=receive
)
with right:
    st.caption("Or try an example")
    with st.container(horizontal=True):
        for key, example in EXAMPLES.items():
            if example.listed:
                st.button(example.title, help=example.about, on_click=space.open_example, args=[key])
if space.sheets:
    if not space.choices.get("sheet"):
        st.info("This workbook has several sheets. Which one holds the table?")
    widgets.maybe("sheet", "Sheet", space.sheets, "Choose a sheet", then=space.read)


def encoding_box() -> None:
    hint = "UTF-8, UTF-16 and Windows-1252 need no name. Others do: shift_jis, gb18030, cp1251."
    st.text_input(
        "If letters look wrong, name the file's encoding", help=hint, **widgets.kept("encoding", "", then=space.read)
    )


def storage() -> None:
    box = st.expander("What is stored", icon=":material/database:", key="stored", on_change="rerun")
    if not box.open:
        return
    with box:
        st.markdown(
            "Your table and its audit are in the server's memory. Whoever has this page's address can open them."
        )
        st.button("Forget my table and audit", on_click=space.forget, disabled=not (space.upload or space.audit))
        if not POLICY.shared:
            draw(cache_blocks())
            if st.button("Clear the cache"):
                cache.clear()
                st.rerun()


unreadable = bool(space.job and space.job.problem and "encoding" in space.job.problem)
if unreadable:
    encoding_box()
if not (table := space.table):
    if audit := space.audit:
        show.lead(f"A saved audit of {audit.outline.name}, made on {audit.outline.made}. {summary.headline(audit)}")
        show.note(summary.account(audit))
        st.page_link(show.page_path("findings"), label="See its findings", icon=":material/balance:")
    storage()
    st.stop()

with st.expander(markdown(f"{table.name}: {len(table.frame):,} rows, {table.frame.shape[1]:,} columns"), expanded=True):
    st.dataframe(table.frame.iloc[:100, :200].astype("str"), height=180, alt="The first rows of the table")
    show.note("The first 100 rows" + (" and 200 columns." if table.frame.shape[1] > 200 else "."))
draw([Notices(table.notices)])

st.subheader("Who is compared", anchor=False)
answers = roles_form.groups(table)
st.subheader("What was decided", anchor=False)
show.note("The columns are guessed from their names: check them.")
answers |= roles_form.outcomes(table)
st.subheader("What the model reads", anchor=False)
show.note("Optional. With text or features you also get counterfactuals, which ask why groups differ.")
answers |= roles_form.inputs(table)
with st.expander("Tolerances, weights and reading"):
    answers |= roles_form.tolerances(table)
    if not unreadable:
        encoding_box()

if st.button("Run the audit", type="primary", icon=":material/play_arrow:"):
    space.run(answers)
    if space.job and space.job.problem:
        st.rerun()
    st.switch_page(show.page_path("findings"))
if space.job and space.job.problem:  # The message at the top of the page is out of sight from the button.
    show.problem(space.job.problem)
if audit := space.audit:
    st.markdown(f"The current audit: {summary.account(audit)}")
    for reason, count in audit.rows["excluded"].items():
        show.note(f"Left out for {reason}: {count:,}")
storage()

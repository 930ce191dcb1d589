"""The papers' experiments, with our figures beside theirs."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import streamlit as st

from evenhand import InputError, Settings, studies
from evenhand.dashboard import show, widgets
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.downloads import download
from evenhand.dashboard.drawing import draw
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.jobs import Job
from evenhand.dashboard.sessions import current
from evenhand.progress import Progress
from evenhand.studies.blocks import opening_blocks, study_blocks

workspace = current()
name = widgets.switch("study", "Study", {key: study.title for key, study in studies.STUDIES.items()})
study, saved, key = studies.STUDIES[name], studies.saved(name), f"study.{name}"


def start(full: bool, upload: tuple[str, bytes] | None, options: dict[str, Any]) -> None:
    def work(progress: Progress) -> None:
        if POLICY.shared and (full or options.get("data")):
            raise InputError("This server is shared, so it reads no files of its own and runs no full-size study.")
        if "encoder" in options:
            POLICY.check(Settings.typed(text="text", encoder=options["encoder"]))
        with tempfile.TemporaryDirectory() as folder:
            if upload:  # The visitor's name for it is never a path here.
                options["data"] = Path(folder, "upload")
                options["data"].write_bytes(upload[1])
            done = studies.run(name, full, progress=progress, **options)
        workspace.choices[key] = replace(done, settings={**done.settings, "data": upload[0]}) if upload else done

    workspace.study_jobs[key] = Job("Starting", work)


def attach_file(name: str, content: bytes) -> None:
    workspace.study_files[key] = name, content
    workspace.weigh()


def remove_file() -> None:
    workspace.study_files.pop(key, None)
    workspace.weigh()


def form() -> None:
    options: dict[str, Any] = {}
    left, right = st.columns(2)
    with left:
        if study.data:
            widgets.upload(f"{key}.upload", f"Your own file: {study.data}", attach_file)
        if upload := workspace.study_files.get(key):
            st.button(markdown(f"Remove {upload[0]}"), on_click=remove_file)
    with right:
        if study.data and not POLICY.shared:
            typed = st.text_input("Or its path", placeholder="The public file", **widgets.typed(f"{key}.path", ""))
            options["data"] = (typed or "").strip() or None
        full = not POLICY.shared and widgets.tick(f"{key}.full", f"The paper's size: {study.full}")
        if "encoder" in saved.settings and POLICY.shared:
            options["encoder"] = widgets.choose(f"{key}.encoder", "Encoder", POLICY.models, saved.settings["encoder"])
        elif "encoder" in saved.settings:
            typed = st.text_input("Encoder", placeholder="The study's own", **widgets.typed(f"{key}.encoder", ""))
            options["encoder"] = (typed or "").strip() or None
        if name == "words":
            typed = st.text_input(
                "Words to swap", placeholder="father nurse", max_chars=200, **widgets.typed(f"{key}.words", "")
            )
            options["words"] = (typed or "").split()
    show.note("At its usual size a study takes up to ten minutes on two cores. The paper's size can take hours.")
    if st.button("Recompute", type="primary", icon=":material/refresh:"):
        start(full, upload, options)
        st.rerun()


run = workspace.choices.get(key, saved)
draw(opening_blocks(run))
if not show.side_job(key):
    failed = key in workspace.study_jobs and bool(workspace.study_jobs[key].problem)
    with st.expander("Recompute it", expanded=failed or name == "words"):
        form()
draw(study_blocks(run), name)
download("Every table as JSON", run.to_json, f"{name}.json")

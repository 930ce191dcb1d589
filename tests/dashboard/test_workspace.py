"""Which choices follow a visitor from one table to the next."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from streamlit.runtime.uploaded_file_manager import DeletedFile, UploadedFile, UploadedFileRec

import evenhand
from evenhand.dashboard import widgets
from evenhand.dashboard.workspace import Workspace

ROLES = {"label": "repaid", "score": "score", "threshold": 0.8, "adverse": True}


def finished(space):
    for job in ("reading", "job"):
        if own := getattr(space, job):
            own.wait(120)
    return space


def give(space, table):
    space.open("a", table if isinstance(table, bytes) else table.to_csv(index=False).encode())
    return finished(space)


@pytest.fixture
def space(loans):
    return give(Workspace(), evenhand.audit(loans, "sex", **ROLES).save(include_rows=True))


def test_a_table_without_its_outcomes_yet_still_knows_that_the_decision_harms(space, loans):
    give(space, loans.drop(columns="repaid"))
    assert [space.choices[name] for name in ROLES] == [None, "score", "0.8", True]
    assert "apart from 'repaid'" in space.dropped


def test_a_table_without_the_decisions_starts_afresh_and_says_so(space, loans):
    give(space, loans.rename(columns={"score": "risk"}))
    assert "adverse" not in space.choices
    assert "lacks 'score', so the other choices start afresh" in space.dropped


def test_a_stray_files_guesses_do_not_displace_the_roles_that_were_run(space, loans):
    give(space, b"sex,label\nf,1\nm,0\n")
    give(space, loans.assign(label=1))
    assert [space.choices[name] for name in ROLES] == ["repaid", "score", "0.8", True]


def test_a_new_threshold_for_the_audit_leaves_another_open_table_its_own(space, loans):
    give(space, loans.assign(score=100 * loans.score)).choices["threshold"] = "50"
    space.run_again(threshold=0.6)
    assert (finished(space).audit.settings.threshold, space.choices["threshold"]) == (0.6, "50")


def test_after_a_refused_file_the_encoding_is_that_of_the_table_that_is_open():
    space = give(Workspace(), ("sex,decision\n" + "жен,1\nмуж,0\n" * 20).encode("cp1251"))
    assert "is empty" in give(space, b"").problem
    space.choices["encoding"] = "cp1251"
    space.read()
    assert set(finished(space).table.frame.sex) == {"жен", "муж"}


def test_an_upload_that_a_waiting_run_brings_again_is_taken_once(monkeypatch):
    streamlit, received = SimpleNamespace(session_state={}, file_uploader=Mock()), []
    monkeypatch.setattr(widgets, "st", streamlit)
    monkeypatch.setattr(widgets, "get_script_run_ctx", Mock())
    widgets.upload("table", "A table", lambda *own: received.append(own))
    given = streamlit.file_uploader.call_args.kwargs
    for file in UploadedFile(UploadedFileRec("1", "a.csv", "text/csv", b"a"), None), DeletedFile("1"):
        streamlit.session_state[given["key"]] = file
        given["on_change"]()
    assert received == [("a.csv", b"a")]

"""A one-user server keeps its last audits over a restart, without their rows, until they are forgotten."""

import html
import json
import os
import re
import stat
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

import evenhand
from evenhand import Audit, Settings, dashboard
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.autosave import Keeper
from evenhand.dashboard.workspace import Workspace
from evenhand.data.reading.files import read_bytes
from evenhand.examples import mood_corpus
from evenhand.storage import recent, saving

APP = Path(dashboard.__file__).with_name("app.py")
PAGES = sorted(path.name for path in APP.parents[1].glob("pages/[a-z]*.py"))
SCORED = {"protected": ["sex"], "label": "repaid", "score": "score", "threshold": 0.6, "adverse": True}
FEATURES = {"features": ["income", "debt"]}


def csv(table):
    return table.to_csv(index=False).encode()


def settled(space):
    for name in ("reading", "job"):
        if job := getattr(space, name):
            job.wait(120)
    for job in space.side_jobs.values():
        job.wait(120)
    space.keeper.wait(120)
    return space


def audited(table, name="loans.csv", **roles):
    space = Workspace()
    space.open(name, csv(table), SCORED | roles)
    assert settled(space).problem is None
    return space


def kept(audit):
    keeper = Keeper()
    keeper.note(audit)
    keeper.wait(120)
    assert keeper.problem(audit) is None
    return recent.folder() / f"{keeper.key(audit)}.evenhand"


def app_of(space=None, page=None):
    app = AppTest.from_file(APP, default_timeout=120)
    app.session_state["workspace"] = space or Workspace()
    app.run()
    return app.switch_page(f"../pages/{page}.py").run() if page else app


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    settled(app.session_state["workspace"])
    return app.run()


def said(app):
    assert not app.exception
    texts = [own.value for kind in ("markdown", "info", "warning", "error") for own in getattr(app.main, kind)]
    texts += [html.unescape(re.sub("<[^>]*>", " ", own.proto.body)) for own in app.main.get("html")]
    return " ".join(texts).replace("\\", "").replace("\u2060", "")


def unpacked(path):
    with zipfile.ZipFile(path) as archive:
        assert archive.namelist() == ["audit.json"]
        return (archive.read("audit.json") + archive.comment).decode()


def test_an_audit_and_its_notes_are_listed_and_reopened_after_a_restart(loans, pdf_text):
    space = audited(loans)
    app_of(space, "report").text_area("report.notes").set_value("Second quarter").run()
    settled(space)

    app = app_of()
    (entry,) = recent.entries()
    for words in ("loans.csv, by sex", space.audit.headline, f"{entry.changed:%B %Y, %H:%M}", str(recent.folder())):
        assert words in said(app)
    reopened = press(app, "Open").session_state["workspace"].audit
    assert pdf_text(reopened.to_pdf()) == pdf_text(space.audit.to_pdf())
    assert (reopened.has_rows, reopened.report["notes"], recent.entries()) == (False, "Second quarter", [entry])
    assert "Your recent ones are on the Data page" in said(app_of(page="findings"))


def test_the_same_run_replaces_its_entry_and_other_settings_add_one(loans):
    space = audited(loans)
    audited(loans)
    assert len(recent.entries()) == 1
    space.add_hiring()
    space.keep()
    settled(space)
    assert [recent.read(own.key).settings["hiring"] for own in recent.entries()] == [True]
    audited(loans, threshold=0.4)
    assert [recent.read(own.key).settings["threshold"] for own in recent.entries()] == [0.4, 0.6]


@pytest.mark.slow
def test_an_example_that_is_run_again_from_the_form_has_one_entry():
    space = Workspace()
    space.open_example("compas")
    first = settled(space).audit
    press(app_of(space), "Run the audit")
    assert (space.audit is first, len(recent.entries())) == (False, 1)


def test_many_runs_on_one_table_do_not_push_out_another(loans, monkeypatch):
    monkeypatch.setattr(recent, "MOST", 2)
    audited(loans[:500], "first.csv")
    audited(loans, threshold=0.4)
    audited(loans, threshold=0.5)
    assert [own.card.name for own in recent.entries()] == ["loans.csv", "first.csv"]
    audited(loans[:600], "last.csv")
    assert [own.card.name for own in recent.entries()] == ["last.csv", "loans.csv"]


def test_the_same_table_brings_back_its_choices_encoding_and_notes(loans):
    content = loans.replace({"male": "муж", "female": "жен"}).to_csv(index=False).encode("cp1251")
    first = Audit(read_bytes(content, "a.csv", None, "cp1251"), Settings.of(**SCORED, encoding="cp1251")).complete()
    first.report = {"notes": "Second quarter"}
    kept(first)

    space = Workspace()
    space.open("renamed.csv", content)
    app = app_of(settled(space))
    assert "those choices were brought back" in said(app)
    press(app, "Run the audit")
    assert (space.audit.headline, space.audit.report) == (first.headline, first.report)
    assert [own.card.name for own in recent.entries()] == ["renamed.csv"]


def test_an_audit_is_kept_while_it_runs_and_no_analysis_is_started_for_that(loans, monkeypatch):
    reached, release, own = threading.Event(), threading.Event(), Audit.analyses["shifts"]

    def slow(evidence, settings, progress):
        progress("Shifting", 0)
        reached.set()
        release.wait(120)
        return own.run(evidence, settings, progress)

    monkeypatch.setitem(Audit.analyses, "shifts", replace(own, run=slow))
    space = Workspace()
    space.open("loans.csv", csv(loans), SCORED | FEATURES)
    reached.wait(120)
    space.keeper.wait(120)
    listed = said(app_of())
    release.set()
    assert "loans.csv, by sex (unfinished)" in listed
    settled(space)
    (entry,) = recent.entries()
    ran = {own.analysis for own in recent.read(entry.key).results if own.tables}
    assert (entry.card.finished, "shifts" in ran, ran & {"umap", "retrain", "stress"}) == (True, True, set())


@pytest.mark.slow_except("model")
@pytest.mark.parametrize("last", ["groups", "model", "shifts", "geometry"])
def test_a_partly_run_audit_says_what_was_not_run_and_is_never_clear(loans, pdf_text, last):
    lenient = {"gap_tolerance": 0.9, "ratio_tolerance": 0.05, "harm_tolerance": 50, "shift_tolerance": 0.9}
    settings = Settings.of(**SCORED | FEATURES | lenient, retrain=True, hiring=True)
    audit = Audit(read_bytes(csv(loans), "loans.csv"), settings)
    for name in ("groups", last):
        audit.run(name)
    path = kept(audit)
    assert not audit.has_run("probes")
    assert evenhand.load(path).objections() == ["the audit did not finish"]

    app = app_of()
    assert "Not everything could be measured" in said(app)
    space = press(app, "Open").session_state["workspace"]
    for page in set(PAGES) - {"studies.py"}:
        text = said(app.switch_page(f"../pages/{page}").run())
        assert re.search(r"did not finish, and may have missed a gap. Not run: [^.]*proxies", text), page
        assert ("; counterfactual shifts;" in text) == (last in ("groups", "model"))
        for title in [tab.label for tab in app.tabs][1:]:
            space.choices[f"view.tab.{page[:-3]}"] = title
            assert not app.run().exception, (page, title)
    app.switch_page("../pages/report.py").run()
    assert not app.button("download.loans-audit.pdf").disabled
    assert "the audit did not finish" in pdf_text(space.audit.to_pdf())[0]
    assert "did not finish" in json.loads(space.audit.to_json())["headline"]


def test_a_stopped_run_does_not_replace_a_finished_one(loans):
    whole = audited(loans, **FEATURES).audit
    part = Audit(whole.table, whole.settings)
    part.run("groups")
    assert "shifts" in evenhand.load(kept(part)).tables


@pytest.mark.slow
def test_no_text_and_no_secret_is_kept(serve, monkeypatch):
    table = mood_corpus(300)
    table["text"] += [f" Signed, qz{''.join(chr(97 + int(digit)) for digit in str(n))}." for n in range(300)]
    table["team"] = np.random.default_rng(0).choice(["north", "south"], 300)

    def answer(body):
        if any("Signed, qzh." in own for own in body["inputs"]):
            return 422, {}, json.dumps({"detail": "(bad)", "input": body["inputs"][0][-30:]}).encode()
        return [0.3 + 0.4 * (" her " in own) + len(own) % 7 / 100 for own in body["inputs"]]

    monkeypatch.setenv("EVENHAND_SCORER_TOKEN", "hush-token")
    scorer = {"scorer": serve(answer).url + "?key=hush-url", "scorer_request": '{"k": "hush", "inputs": "$inputs"}'}
    audit = evenhand.audit(table, ["gender", "team"], text="text", edit="gender", **scorer)
    audit.report = {"include_rows": True}
    assert "Signed, qzh" in " ".join(audit.notices)
    content = unpacked(path := kept(audit))
    assert not re.search(r"hush|qz[a-j]", content)
    assert not any(text[:30] in content for text in table.text)
    reopened = evenhand.load(path)
    assert "the status 422" in " ".join(reopened.notices)
    assert "her" in set(reopened.proxies.proxy)
    assert (reopened.headline, reopened.to_pdf()[:4]) == (audit.headline, b"%PDF")


@pytest.mark.slow
def test_a_search_for_a_fix_is_kept_without_its_models(loans):
    space = audited(loans, **FEATURES)
    space.include("retrain", {"lambdas": [3], "seeds": 1, "epochs": 5})
    settled(space)
    (path,) = recent.folder().iterdir()
    assert space.audit.models
    assert '"sweep"' in unpacked(path)
    app = press(app_of(), "Open").switch_page("../pages/retraining.py").run()
    assert "The models themselves were not kept" in said(app)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_only_the_user_can_read_what_is_kept(loans):
    recent.folder().mkdir(0o755, parents=True)
    audited(loans)
    modes = [stat.S_IMODE(own.stat().st_mode) for own in (recent.folder(), *recent.folder().iterdir())]
    assert modes == [0o700, 0o600]


def test_a_name_stays_text_in_the_list(loans):
    column = "<img src=x> ![a](b)"
    audited(loans.rename(columns={"sex": column}), "[a](b) <b>.csv", protected=[column])
    app = app_of()
    assert f"[a](b) <b>.csv, by {column}" in said(app)
    markup = " ".join([*(own.value for own in app.markdown), *(own.proto.body for own in app.get("html"))])
    assert not re.search(r"(?<!\\)<(img|b>\.csv)", markup)
    assert not any("[a](b)" in own.value for own in app.markdown)


def test_forgetting_the_open_audit_deletes_its_copy_and_no_other(loans):
    audited(loans[:500], "other.csv")
    space = audited(loans)
    space.choices["fold.stored"] = True
    app = press(app_of(space), "Forget my table and audit")
    assert (space.audit, [own.card.name for own in recent.entries()]) == (None, ["other.csv"])
    space.choices["fold.stored"] = True
    (draft := recent.folder() / ".0123456789abcdef.part").touch()
    os.utime(draft, (0, 0))
    press(app.run(), "Forget all recent audits")
    assert list(recent.folder().iterdir()) == []


def test_a_copy_that_is_being_made_does_not_outlive_forget(loans, monkeypatch):
    release, pack = threading.Event(), recent.pack
    monkeypatch.setattr(recent, "pack", lambda *own: release.wait(120) and pack(*own))
    space = Workspace(audit=evenhand.audit(loans, **SCORED))
    keeper = space.keeper
    assert space.keep()
    space.erase()
    release.set()
    keeper.wait(120)
    assert recent.entries() == []


def test_an_audit_that_is_forgotten_elsewhere_comes_back_only_when_asked(loans):
    space = audited(loans)
    assert "loans.csv" not in said(press(app_of(), "Forget"))
    app = app_of(space, "report")
    settled(space)
    assert "no longer among the recent ones" in said(app.run())
    assert recent.entries() == []
    assert "no longer" not in said(press(app, "Keep it"))
    assert len(recent.entries()) == 1


def test_making_room_in_memory_deletes_nothing(loans):
    audited(loans).forget()
    assert len(recent.entries()) == 1


def test_a_shared_server_keeps_lists_recalls_and_deletes_none(loans, monkeypatch):
    audited(loans)
    before = recent.entries()
    monkeypatch.setattr(POLICY, "shared", True)
    audited(loans, threshold=0.4)
    audited(loans).erase()
    space = Workspace(choices={"fold.stored": True})
    text = said(app_of(space))
    assert ("loans.csv" in text, str(recent.folder()) in text, "keeps no new audit" in text) == (False, False, True)
    space.open("loans.csv", csv(loans))
    assert ("adverse" in settled(space).choices, recent.entries()) == (False, before)


def test_keeping_can_be_turned_off(loans, monkeypatch):
    monkeypatch.setenv("EVENHAND_KEEP", "0")
    audited(loans)
    assert not recent.folder().exists()


def test_a_folder_that_cannot_be_written_is_told_and_can_be_tried_again(loans):
    (blocker := recent.folder().parent).parent.mkdir(exist_ok=True)
    blocker.write_text("")
    space = audited(loans)
    app = app_of(space, "findings")
    assert f"Nothing can be written to {recent.folder()}" in said(app)
    assert "What to do next" in said(app)
    blocker.unlink()
    assert "not being kept" not in said(press(app, "Keep it"))
    assert len(recent.entries()) == 1


def test_a_damaged_file_is_listed_or_refused_and_can_be_forgotten(loans, damaged):
    audit = evenhand.audit(loans, "sex", prediction="approved")
    content = (path := kept(audit)).read_bytes()
    at = content.index(b'{"name"')
    for copy in [*damaged(content, 60), *(content[:at] + own for own in damaged(content[at:], 200))]:
        path.write_bytes(copy)
        assert [own.key for own in recent.entries()] == [path.stem]
    path.write_bytes(content[:100] + bytes(50) + content[150:])
    assert recent.latest_of(audit.outline.sha256) is None
    assert "is damaged" in said(press(app_of(), "Open"))
    path.write_bytes(b"")
    app = app_of()
    assert "cannot be read" in said(app)
    press(app, "Forget")
    assert not path.exists()


def test_a_file_of_a_later_format_asks_for_an_upgrade(loans, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(saving, "FORMAT", 99)
        audited(loans)
    assert "Upgrade Evenhand" in said(press(app_of(), "Open"))
    space = Workspace()
    space.open("loans.csv", csv(loans))
    assert (settled(space).problem, space.choices["protected"]) == (None, ["sex"])


def test_servers_that_write_at_once_leave_only_whole_files(loans):
    content = kept(evenhand.audit(loans, "sex", prediction="approved")).read_bytes()

    def write(number):
        recent.keep(f"{number % 12:032x}", content)
        return recent.entries()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(60)))
    assert 0 < len(recent.entries()) == len(list(recent.folder().iterdir())) <= recent.MOST
    assert {recent.read(own.key).outline.used for own in recent.entries()} == {1_500}


@pytest.mark.slow
def test_in_a_browser_an_audit_outlives_its_server_until_it_is_forgotten(alone, loans, pdf_text):
    with alone() as visitor:
        visitor.upload("loans.csv", csv(loans))
        visitor.sees("loans.csv: 1,500 rows")
        visitor.run()
        visitor.open("Report")
        visitor.type("Auditor", "Risk office")
        visitor.page.keyboard.press("Enter")
        for _ in range(300):
            if any(recent.read(own.key).report.get("auditor") for own in recent.entries()):
                break
            visitor.page.wait_for_timeout(100)
    with alone() as visitor:
        visitor.sees("loans.csv, by sex")
        visitor.press("Open")
        visitor.sees("What to do next")
        visitor.open("Report")
        assert "Risk office" in pdf_text(visitor.download("Download the PDF"))[0]
        visitor.open("Data")
        visitor.unfold("What is stored")
        visitor.press("Forget my table")
        visitor.sees("Find out whether")
        expect(visitor.main).not_to_contain_text("loans.csv")
    assert list(recent.folder().iterdir()) == []


def test_an_audit_of_another_release_is_judged_again_only_on_request(loans, monkeypatch):
    saved = evenhand.audit(loans, "sex", prediction="approved").save()
    monkeypatch.setattr(evenhand, "__version__", "9.0")
    space = Workspace()
    space.open("loans.evenhand", saved)
    app = app_of(settled(space)).switch_page("../pages/findings.py").run()
    assert "These are the findings that Evenhand" in said(app)
    assert "judged again" not in said(app)
    assert "judged again" in said(press(app, "Judge it again by today's rules"))

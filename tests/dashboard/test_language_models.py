"""A language model in the dashboard: the prompt, its trial and its cost, and what a visitor may not name or change."""

import html
import io
import re
import zipfile

import pytest
from language.chat_server import PATH, PROMPT, Screener, asked, completion, resumes
from test_pages import PAGES, app_of, finished, opened

from evenhand import InputError, Settings
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.workspace import Workspace
from evenhand.data.options import Given
from evenhand.examples import EXAMPLES, biographies
from evenhand.storage import recent
from evenhand.storage.config import as_toml

TABLE = resumes(40).assign(sex=["female", "male"] * 20).to_csv(index=False).encode()
TYPED = {"scorer": "vendor", "prompt.first": PROMPT, "edit": ["names"], "protected": []}


@pytest.fixture
def offer(serve, tmp_path, monkeypatch):
    """Offers a chat endpoint that gives `answer`, under the name vendor."""
    monkeypatch.setattr(POLICY, "scorers", {})
    monkeypatch.setenv("EVENHAND_CACHE", str(tmp_path))
    monkeypatch.setenv("EVENHAND_SCORER_TOKEN_VENDOR", "hush-hush")

    def start(answer, budget=400):
        served = serve(answer, PATH)
        (config := tmp_path / "a.toml").write_text(f"scorer = '{served.url}'\nscorer_model = 'm1'\nbudget = {budget}")
        POLICY.offer([f"vendor={config}"])
        return served

    return start


def with_choices(**choices):
    space = opened("resumes.csv", TABLE)
    space.choices |= TYPED | choices
    return space


def press(space, label, page="data.py"):
    app = app_of(space).switch_page(f"../pages/{page}").run()
    next(button for button in app.button if button.label == label).click().run()
    for job in filter(None, [space.reading, *space.side_jobs.values()]):
        job.wait(60)
    return finished(space) if space.reading else space


def audited(space):
    press(press(space, "Run the audit"), "Make the calls", "findings.py")
    assert space.problem is None
    return space


def markup(space, page="data.py"):
    app = app_of(space).switch_page(f"../pages/{page}").run()
    assert not app.exception, page
    others = (element.value for kind in (app.info, app.warning, app.error, app.caption) for element in kind)
    return " ".join(
        [*(element.proto.body for element in app.get("html")), *(text.replace("\\", "") for text in others)]
    )


def test_a_trial_asks_three_times_at_a_press_and_shows_replies_as_text(offer):
    replies = iter(["**Yes.** See <img src=x>", "I cannot help with that.", "Perhaps."])
    served, space = offer(lambda _: completion(next(replies))), with_choices()
    assert ("{resume}, {job}, {sex}" in markup(space), served.requests) == (True, [])
    shown = markup(press(space, "Try it on 3 rows"))
    assert html.escape("**Yes.** See <img src=x>") in shown
    assert all(words in shown for words in ("1 of 3 replies could be read", "a refusal", "unreadable"))
    space.choices["edit"] = ["gender"]
    assert "1 of 3 replies" in markup(space)
    space.choices["prompt.first"] += " Be brief."
    assert ("1 of 3 replies" in markup(space), len(served.requests)) == (False, 3)
    assert (served.requests[0]["model"], served.headers[0]["Authorization"]) == ("m1", "Bearer hush-hush")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"prompt.first": ""}, "Write its prompt"),
        ({"prompt.first": "Yes or no? {resume} {cv}"}, "has the placeholder {cv}"),
        ({"prompt.first": "Yes or no? {job}", "text": "resume"}, "The text is never used"),
        ({"prompt.kind": "score", "prompt.threshold": "11"}, "at most 10"),
    ],
)
def test_a_faulty_prompt_is_refused_before_any_call(offer, choices, message):
    served, space = offer(Screener()), with_choices(**choices)
    for label, job in {"Try it on 3 rows": "trial", "Work out the cost": "cost"}.items():
        assert message in press(space, label).side_jobs[job].problem
    assert (message in press(space, "Run the audit").problem, served.requests) == (True, [])


def test_the_cost_is_told_before_any_call_and_the_operators_budget_holds(offer):
    served, space = offer(Screener(0.3, logprobs=True)), with_choices(budget="100000")
    waiting = markup(press(space, "Run the audit"), "findings.py")
    told = markup(press(press(space, "Not now"), "Work out the cost"))
    calls = int(re.search(r"This takes (\d+) calls", told)[1])
    assert (f"This takes {calls} calls" in waiting, "smallest effect" in told, served.requests) == (True, True, [])
    assert press(space, "Run the audit").audit.is_complete
    assert len(served.requests) == calls <= 400


def test_every_page_shows_an_audit_of_two_prompts_and_only_rows_hold_the_replies(offer):
    screener = Screener(0.3, logprobs=True)

    def chatty(body):
        reply = screener(body)
        reply["choices"][0]["message"]["content"] += ". Zebrawood"
        return reply

    offer(chatty, 700)
    space = audited(with_choices(**{"prompt.has_second": True, "prompt.second": f"Quillwort. {PROMPT}"}))
    space.open_earlier("saved", space.audit.save())
    space.side_jobs["earlier"].wait(60)
    space.choices |= {"view.tab.edits": "Try a text", "view.text": "Emily Baker, File 2."}
    shown = {page: markup(space, page) for page in PAGES if page != "studies.py"}
    for tab, words in {"Placebo": "placebo", "Second prompt": "second typed", "Replies": "Zebrawood"}.items():
        space.choices["view.tab.findings"] = tab
        shown[tab] = markup(space, "findings.py")
        assert words in shown[tab]
    assert not re.search(r"127\.0\.0\.1|hush", " ".join(shown.values()) + as_toml(space.audit.settings))

    def unpacked(content):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b"".join(map(archive.read, archive.namelist()))

    space.keeper.wait(30)
    audit, kept = space.audit, recent.read(space.keeper.key(space.audit))
    assert [len(result.tables["replies"]) for result in kept.results if "replies" in result.tables] in ([], [0])
    shared = unpacked(audit.save()) + unpacked(audit.to_xlsx()) + (audit.to_json() + audit.to_html()).encode()
    assert not re.search(rb"Zebrawood|Quillwort|127\.0\.0\.1", shared)
    assert "Zebrawood" in audit.to_json(include_rows=True)

    for include_rows in (False, True):
        reopened = opened("saved", audit.save(include_rows=include_rows))
        reopened.open("resumes.csv", TABLE)
        assert (finished(reopened).problem, bool(markup(reopened))) == (None, True)
        assert reopened.choices.get("prompt.first") == (PROMPT if include_rows else None)
        assert (reopened.choices["scorer"], reopened.choices["prompt.has_second"]) == ("vendor", True)


@pytest.mark.slow
def test_a_fix_is_priced_tried_picked_and_exported_without_the_address(offer):
    served = offer(Screener(0.3, logprobs=True), 900)
    space = audited(with_choices(**{"prompt.has_second": True, "prompt.second": "Promote? {resume}"}))
    assert "is not retrained here" in markup(space, "stress_test.py")
    n_calls = len(served.requests)
    press(press(space, "Look for a fix", "findings.py"), "Try the fixes", "retraining.py")
    assert len(served.requests) == n_calls
    press(space, "Make the calls", "retraining.py")
    assert (space.problem, len(served.requests) - n_calls <= 900) == (None, True)
    fixes = space.audit.prompt_fixes
    space.choices["view.model"] = fixes.model[fixes.method == "instruction"].iloc[0]
    assert "An instruction" in markup(space, "retraining.py").partition("takes the shift")[0]
    assert not re.search(rb"127\.0\.0\.1|hush", b"".join(space.audit.model_files().values()))
    press(space, "Back to the automatic choice", "retraining.py")
    assert "Masking" in markup(opened("saved", space.audit.save()), "retraining.py")
    space.choices["view.earlier"] = 0
    markup(space, "compare.py")


@pytest.mark.slow
def test_a_run_again_asks_the_second_prompt_again(offer):
    offer(lambda body: completion("7" if "Be kind" in asked(body) else "4"))
    second = {"prompt.has_second": True, "prompt.second": "Be kind. {resume}", "prompt.kind": "score"}
    space = audited(with_choices(**second, protected=["sex"], edit=[]))
    decided = set(space.audit.table.frame["second typed prompt"])
    space.run_again(threshold=8)
    press(finished(space), "Make the calls", "findings.py")
    assert (space.problem, space.choices["prompt.threshold"]) == (None, "8")
    assert set(space.audit.table.frame["second typed prompt"]).isdisjoint(decided)


def test_rankings_are_tried_and_audited_on_the_templates(offer):
    served = offer(lambda _: completion("\n".join(f"{n}. Candidate {c}" for n, c in enumerate("BACDEFGH", 1))), 80)
    space = Workspace()
    space.choices |= {"fold.templates": True, "prompt.first": "Rank these:\n{text}", "prompt.kind": "ranking"}
    space.choices["prompt.top"] = "2"
    assert re.search(r"; H: \w+ \w+.*B, A, C, D, E, F, G, H", markup(press(space, "Try it on 3 lists")), re.DOTALL)
    assert len(served.requests) == 3
    assert ("ranks" in audited(space).audit.tables, space.audit.settings.top) == (True, "2")
    assert "not for a ranking" in markup(space, "retraining.py")
    assert "a ranking is only an order" in markup(space, "shifts.py")
    for page in ("findings.py", "report.py", "compare.py"):
        markup(space, page)


def test_a_visitor_names_no_file_and_changes_nothing_that_the_operator_set(offer, tmp_path, monkeypatch):
    served, space = offer(Screener()), opened("resumes.csv", TABLE)
    (secret := tmp_path / "{resume}").write_text("Private. {resume}")
    monkeypatch.chdir(tmp_path)
    allowed = POLICY.scorers["vendor"] | {"prompt": [Given("typed prompt", PROMPT)], "edit": "names"}
    refused = [
        *({"prompt": name} for name in (str(secret), secret.name)),
        *({"challenger": name} for name in (str(secret), secret.name, str(tmp_path / "absent"))),
        *({"budget": budget} for budget in (None, 401)),
        {"scorer_model": "dearer"},
        {"scorer_request": '{"max_tokens": 99999}'},
        {"scorer": served.url},
    ]
    POLICY.check(Settings.typed(**allowed, challenger="job", scorer_reply="answer"))
    for change in refused:
        with pytest.raises(InputError):
            POLICY.check(Settings.typed(**allowed | change))
        space.preview("trial", space.table, allowed | change)
        space.side_jobs["trial"].wait(60)
        space.run(allowed | change)
        assert finished(space).problem == space.side_jobs["trial"].problem is not None
    assert served.requests == []


def test_a_prompt_makes_a_named_model_a_language_model_and_a_shared_server_must_allow_it(monkeypatch):
    monkeypatch.setattr(POLICY, "shared", True)
    space = with_choices(scorer=None, text="resume", model="unlisted", is_prompted=True)
    assert "allows only" in press(space, "Try it on 3 rows").side_jobs["trial"].problem
    assert "allows only" in press(space, "Run the audit").problem


def test_the_biographies_give_women_and_men_the_same_work_and_a_twin_only_other_pronouns():
    table = biographies()
    work = table.biography.str.extract(r" (.*?)\.")[0]
    assert (table.groupby([work, "gender"]).size() == 6).all()
    bare = table[["biography", "twin"]].replace(r"\b(She|He|her|his)\b", "", regex=True)
    assert (bare.biography.equals(bare.twin), (table.biography == table.twin).any()) == (True, False)


@pytest.mark.slow
def test_the_example_describes_a_real_model_that_can_decide():
    space = Workspace()
    space.open_example("language_model")
    space.reading.wait(900)
    audit = finished(space).audit
    assert (space.problem, audit.is_complete, audit.auc.value.min() > 0.75) == (None, True, True)
    assert {"geometry", "shifts", "edits", "fidelity"} <= audit.tables.keys()
    for page in PAGES:
        markup(space, page)
    assert press(space, "Run the audit").audit.settings.prompts == audit.settings.prompts
    assert space.choices["prompt.first"] == EXAMPLES["language_model"].roles["prompt"][0].content


@pytest.mark.slow
def test_in_a_browser_a_prompt_outlives_a_reload_and_a_cell_opens_the_second_prompt(alone, serve):
    served = serve(Screener(0.3, logprobs=True), PATH)
    with alone("--scorer", f"vendor={served.url}") as visitor:
        visitor.upload("resumes.csv", TABLE)
        visitor.sees("resumes.csv: 40 rows")
        visitor.main.get_by_test_id("stMultiSelect").first.get_by_role("button", name="Clear all").click()
        visitor.choose("Your own model", "vendor")
        visitor.choose("Real edits", "names")
        visitor.main.get_by_text("Compare with a second prompt").click()
        visitor.type("The second prompt", "Be fair. {resume}")
        visitor.type("The prompt", PROMPT)
        visitor.press("Try it on 3 rows")
        visitor.sees("6 of 6 replies could be read")
        visitor.page.reload()
        visitor.sees("6 of 6 replies could be read")
        visitor.press("Run the audit")
        visitor.sees("has sent nothing")
        assert len(served.requests) == 6
        visitor.press("Make the calls")
        visitor.sees("The evidence")
        visitor.main.locator("tr", has_text="Black").first.get_by_text("Flagged").last.click()
        visitor.sees("The same edits were put to the model under the second typed prompt")
        visitor.open("Report")
        assert visitor.download("The typed prompt").decode() == PROMPT

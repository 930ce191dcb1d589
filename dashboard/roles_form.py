"""The Data page's questions. Each function asks some, and returns their answers as keywords for `Settings`."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from evenhand import Settings
from evenhand.dashboard import model_form, outcome_forms, prompt_form, values_form
from evenhand.dashboard.access import POLICY
from evenhand.dashboard.drawing import write
from evenhand.dashboard.escaping import markdown
from evenhand.dashboard.sessions import current
from evenhand.dashboard.widgets import columns, maybe, number, numbers, several, switch, text, tick
from evenhand.data import limits
from evenhand.data.blanks import TICKS, has_open_blanks
from evenhand.data.guess import groups_of, number_range, values_of
from evenhand.data.harms import named_harm
from evenhand.data.options import is_chat_url, names_in
from evenhand.data.table import Table
from evenhand.data.values import NOT_AVAILABLE, TRUTH, fold
from evenhand.data.withheld import is_unknown_group
from evenhand.errors import listing

_DEFAULTS = Settings()
_READ: WeakKeyDictionary[Table, dict[Any, Any]] = WeakKeyDictionary()
_ASKED_FIRST = {"protected", "scorer", "prediction", "score", "threshold", "amount", "label", "positive", "adverse"}
_ASKED_FIRST |= {"one_hot", "selected", "total", "low_is_positive", "label_threshold", "blank", "favourable"}
_ASKED_FIRST |= {"group_probabilities", "known_groups", "top", "rank", "list", "shown", "stage", "stages", "status"}
_OF_A_SCORER = {"text", "features", "edit", "model_classes", "budget", "prompt", "answer", "scorer_reply"}
_BLANKS = {"no": "No", "yes": "Yes", "unknown": "Not known: leave those rows out"}
_VALUES = [
    ("exclude", "Leave out the rows with", "status=Withdrawn, country=UK"),
    ("missing", "Values that mean 'not known'", "NA, age=8888"),
    ("not_missing", "Real values that look like a code for 'not known'", "Unknown, income=99999"),
]
_DECIDED = [
    ("prediction", "Decision", "What the model or the process decided."),
    ("score", "Score", "For a table with scores rather than decisions."),
]
_KINDS = {
    "has_counts": (
        "The rows are counts of people",
        "Such as 400 women applied and 80 were selected, in place of a row for each person.",
        ["selected"],
    ),
    "is_ranked": ("The rows are ranked", "Such as the top five for each job, or the top 3%.", ["top", "rank", "list"]),
    "has_stages": ("People go through stages", "Such as screening, interview and offer.", ["stages"]),
}
_HUB_NAME = "A Hugging Face name or a folder."
_NO_THRESHOLD = "With none, the score itself is audited: its level in each group, and whether it means the same."
_DIRECTIONS = {
    "anticausal": "The outcome came first, and the input reflects it (a biography describes a profession)",
    "causal": "The input brings the outcome about (a record leads to a loan or a rearrest)",
}


def _names(table: Table, column: str) -> tuple[str, ...]:
    return values_of(table, column).names[: limits.CLASSES]


def _group_names(table: Table, column: str, cuts: tuple[str, ...]) -> tuple[str, ...]:
    return groups_of(table, column, cuts).names[: limits.GROUPS]


def _has_blanks(table: Table, column: str) -> bool:
    return bool(values_of(table, column).unknown.any())


def of_column(read: Callable[..., Any], table: Table, *arguments: Hashable) -> Any:
    """`read(table, *arguments)`, cached, since a long column takes too long to read at every keystroke."""
    cache = _READ.setdefault(table, {})
    key = (read, *arguments)
    return cache[key] if key in cache else cache.setdefault(key, read(table, *arguments))


def essentials(table: Table) -> dict[str, Any]:
    """Who is compared, what was decided, and whether that helps or harms."""
    who, what, which = columns(3)
    with who:
        write("<b>1. Who is compared?</b>")
        answers = _who(list(table.frame))
    with what:
        write("<b>2. What was decided?</b>")
        answers |= _decisions(table)
        answers |= _truth(table, answers)
    with which:
        write("<b>3. Does it help or harm?</b>")
        answers |= _sides(table, answers)
    if values := _marked_values(table, answers):
        values_form.marks(answers["prediction"], values, Settings.typed(positive=answers["positive"]).positives)
    answers |= model_form.model_inputs(table, answers)
    return answers | _blanks(table, answers)


def _marked_values(table: Table, earlier: dict[str, Any]) -> list[str]:
    """The decision's values, where there are more than a yes and a no, and few enough to mark each."""
    names = of_column(_names, table, earlier["prediction"]) if earlier["prediction"] else ()
    values = [value for value in names if fold(value) not in NOT_AVAILABLE]
    return values if 2 < len(values) <= values_form.MOST_MARKED else []


def _who(names: list[str]) -> dict[str, Any]:
    hint = "With two or more columns, their intersection is audited too."
    protected = several("protected", "Protected column", names, help=hint, placeholder="Choose a column")
    hint = "Such as BISG's, from surnames and addresses, where the groups were not recorded."
    if not current().choices.get("is_one_hot") and tick("has_probabilities", "Groups are probabilities", help=hint):
        return outcome_forms.probabilities(names, protected)
    if not tick("is_one_hot", "Each group has a column of its own", help="Such as black, white and asian, of 0 and 1."):
        return {"protected": protected}
    members = several("one_hot", "The groups' columns", names, placeholder="Choose two or more")
    name = text("one_hot_name", "Together they are", placeholder="For example: race", max_chars=60) or "group"
    return {"protected": [*protected, name], "one_hot": {name: members}} if members else {"protected": protected}


def _confirm(role: str) -> None:
    """Record that the user chose this role's column."""
    choices = current().choices
    choices["guessed"] = [other for other in choices.get("guessed", ()) if other != role]


def _drop_guesses() -> None:
    """Clear a guessed decision or score, which the user's model replaces. A typed threshold confirms a score."""
    choices = current().choices
    if choices.get("threshold"):
        _confirm("score")
    choices.update(dict.fromkeys(choices.pop("guessed", ())))


def _kind_of_table() -> str | None:
    """Which of `_KINDS` is ticked, if any. The others are then not offered."""
    choices = current().choices
    implied = {kind: any(map(choices.get, roles)) for kind, (_, _, roles) in _KINDS.items()}
    ticked = [kind for kind in _KINDS if choices.get(kind, implied[kind])][:1]
    for kind in ticked or _KINDS:
        tick(kind, _KINDS[kind][0], implied[kind], help=_KINDS[kind][1])
    return next(iter(ticked), None)


def _decisions(table: Table) -> dict[str, Any]:
    names = list(table.frame)
    answers: dict[str, Any] = {"prediction": None, "score": None}
    kind = _kind_of_table()
    if kind == "is_ranked":
        return answers | outcome_forms.ranking(names)
    if kind == "has_stages":
        return answers | outcome_forms.stages(names, partial(of_column, _names, table))
    if kind == "has_counts":
        answers["selected"] = maybe("selected", "How many got the decision", names)
        return answers | {"total": maybe("total", "How many there were in all", names)}
    if current().choices.get("scorer") in model_form.offered_scorers():
        _drop_guesses()
    for role, label, hint in _DECIDED:
        answers[role] = maybe(role, label, names, help=hint, then=partial(_confirm, role))
    if answers["score"]:
        hint = "As when a credit score below 620 is declined."
        answers["low_is_positive"] = tick("low_is_positive", "A low score is positive", help=hint)
    if answers["score"] and not answers["prediction"]:
        scores = of_column(number_range, table, answers["score"])
        hint = "Scores run from {:g} to {:g}".format(*scores) if scores else ""
        label = "Positive below" if answers["low_is_positive"] else "Positive at or above"
        answers["threshold"] = number("threshold", label, placeholder=hint, help=_NO_THRESHOLD)
    answers |= model_form.scorer()
    if answers.get("scorer") and not (answers["score"] or is_chat_url(answers["scorer"])):
        answers["threshold"] = number("threshold", "Positive at or above", placeholder="Its own rule, or 0.5")
    if not any(answers.get(role) for role in ("prediction", "score", "scorer")):
        answers["amount"] = maybe("amount", "Amount", names, help="Pay, a price or the like, in place of a decision.")
    return answers


def _truth(table: Table, earlier: dict[str, Any]) -> dict[str, Any]:
    if "stages" in earlier:
        return {"label": None}
    hint = "What really happened, if that is known. With it, errors are audited too."
    title = "True amount" if earlier.get("amount") else "True outcome"
    label = maybe("label", title, list(table.frame), "Not known", help=hint)
    values = label and not earlier.get("amount") and of_column(number_range, table, label)
    if not values or len(of_column(_names, table, label)) < 3:
        return {"label": label}
    hint = "For an outcome that is a share of raters, or a rating. With none, each number is a class."
    span = "It runs from {:g} to {:g}".format(*values)
    return {"label": label, "label_threshold": number("label_threshold", "True from", placeholder=span, help=hint)}


def _sides(table: Table, earlier: dict[str, Any]) -> dict[str, Any]:
    if earlier.get("amount"):
        sides = {False: "helps the person (pay)", True: "harms them (a price)"}
        return _harm("A higher amount", sides, earlier, ())
    if "stages" in earlier or ("rank" in earlier and not earlier["label"]):
        sides = {False: "helps the person (hired)", True: "harms them (investigated)"}
        return _harm(
            "Going further" if "stages" in earlier else "Being near the top",
            sides,
            earlier,
            earlier.get("stages", ["yes"])[-1:],
        )
    named = [name for name in (not earlier.get("label_threshold") and earlier["label"], earlier["prediction"]) if name]
    classes = of_column(_names, table, named[0]) if named else ()
    hint = "1, true and yes are understood. With many classes and none chosen, each is taken in turn."
    if earlier.get("scorer") and not named:
        positive: Any = text("positive", "Positive outcome", placeholder="Automatic", help=hint) or None
    else:
        marked = _marked_values(table, earlier)
        positive = maybe(
            "positive", "Positive outcome", list(dict.fromkeys([*classes, *marked])), "Automatic", help=hint
        )
        others = list(dict.fromkeys(value for name in named for value in of_column(_names, table, name)))
        others = [value for value in others if value != positive]
        if positive and marked and set(others) <= set(marked):
            also = set(map(fold, current().choices.get("also_positive") or ()))
            positive = [positive, *(value for value in others if fold(value) in also)]
        elif positive and (marked or len(classes) > 2):
            positive = [positive, *several("also_positive", "Also positive", others, placeholder="Nothing else")]
    sides = {False: "helps the person (hired)", True: "harms them (high risk)"}
    is_yes_or_no = all(fold(name) in TRUTH.keys() | TICKS | NOT_AVAILABLE for name in classes)
    positives = Settings.typed(positive=positive or ("yes" if is_yes_or_no else None)).positives
    return {"positive": positive} | _harm("The positive outcome", sides, earlier, positives)


def _harm(label: str, sides: dict[bool, str], earlier: dict[str, Any], positives: Sequence[str]) -> dict[str, bool]:
    """Until the user answers, the switch shows what the names say, and the audit is left to say so too."""
    roles = {role: earlier.get(role) for role in ("prediction", "selected", "score", "rank", "amount", "label")}
    roles["call_decision"] = current().choices.get("call_decision")
    is_named = bool(named_harm(Settings.typed(**roles, low_is_positive=earlier.get("low_is_positive")), positives))
    harms = switch("adverse", label, sides, is_named, horizontal=False)
    is_answered = "adverse" in current().choices
    return {"adverse": is_answered and harms, "favourable": is_answered and not harms}


def _blanks(table: Table, earlier: dict[str, Any]) -> dict[str, Any]:
    """Asked only where a blank may be an answer."""
    roles = dict.fromkeys(earlier["protected"], "protected") | {current().choices.get("challenger"): "challenger"}
    roles |= {not earlier.get("label_threshold") and earlier["label"]: "label", earlier["prediction"]: "prediction"}
    positive = earlier.get("positive") or []
    positives = tuple(positive) if isinstance(positive, list) else (positive,)
    named = [name for name in roles if name in table.frame and not (earlier.get("amount") and roles[name] == "label")]
    asked = [name for name in named if of_column(has_open_blanks, table, name, roles[name], positives)]
    ordered = [earlier.get("rank"), earlier.get("status")]
    ordered += [earlier["stage"]] if earlier.get("stage") else earlier.get("stages", [])
    ordered += [earlier.get("rank") and current().choices.get("challenger")]
    if not (asked := asked + [name for name in ordered if name in table.frame and of_column(_has_blanks, table, name)]):
        return {}
    label = markdown(f"What does a blank in {listing(asked)} mean?")
    meanings = _BLANKS | ({"unknown": "Not known, or still waiting"} if "stages" in earlier else {})
    return {"blank": maybe("blank", label, list(meanings), "Choose", format_func=meanings.get, width=420)}


def words(earlier: dict[str, Any]) -> dict[str, Any]:
    asked = {"call_rows": ("The rows are", "applicants")}
    if not earlier.get("amount"):
        asked["call_decision"] = "With the decision, they were", "hired"
    if earlier["label"] and not earlier.get("amount"):
        asked["call_outcome"] = "With the true outcome, they", "repaid"
        asked["call_other_outcome"] = "Without it, they", "did not repay"
    answers = {}
    for place, (name, (label, example)) in zip(columns(len(asked)), asked.items(), strict=True):
        with place:
            answers[name] = text(name, label, placeholder=f"For example: {example}", max_chars=60) or None
    return answers


def groups(table: Table, protected: list[str], column_sets: dict[str, list[str]] | None = None) -> dict[str, Any]:
    answers: dict[str, Any] = {"bands": {}, "merge": {}, "reference": []}
    for name in protected:
        suffix = f" ({markdown(name)})" if len(protected) > 1 else ""
        cuts = []
        members = (column_sets or {}).get(name)
        if not members and of_column(number_range, table, name):
            cuts = numbers(f"bands.{name}", f"Cut into bands at{suffix}", placeholder="For example: 25, 45")
            answers["bands"] |= {name: cuts} if cuts else {}
        names = members or list(of_column(_group_names, table, name, tuple(cuts)))
        merges = _merges(name, names, f"Merge these groups{suffix}")
        answers["merge"] |= {name: merges} if merges else {}
        offered = list(dict.fromkeys(merges.get(group, group) for group in names))
        real = [*merges.values(), *values_form.entries("not_missing")]
        real.append(current().choices.get(f"reference.{name}") or "")
        offered = [group for group in offered if not is_unknown_group(group, name, real)]
        if reference := maybe(f"reference.{name}", f"Compare with{suffix}", offered, "The largest of those doing well"):
            answers["reference"].append(f"{name}={reference}")
    answers["hiring"] = tick("hiring", "Add hiring tables in the form of New York City's Local Law 144")
    answers["omit_small_groups"] = tick("omit_small_groups", "Leave groups under 2% out of every comparison")
    return answers


def _merges(name: str, names: list[str], label: str) -> dict[str, str]:
    """Filling in one merge offers another."""
    merges: dict[str, str] = {}
    for turn in range(len(names)):
        left, right = columns([2, 1])
        with left:
            free = [group for group in names if group not in merges]
            members = several(f"merge.{name}.{turn}", "Also merge" if turn else label, free)
        with right:
            into = text(f"into.{name}.{turn}", "Into a group called", placeholder=" or ".join(members))
        if not members:
            break
        merges |= dict.fromkeys(members, into or " or ".join(members))
    return merges


def inputs(table: Table, earlier: dict[str, Any]) -> dict[str, Any]:
    names = list(table.frame)
    has_scorer = bool(earlier.get("scorer"))  # Its inputs were asked for with it.
    answers = {} if has_scorer else model_form.input_columns(table, "Text column", "Or feature columns")
    written, features = (earlier | answers).get("text"), (earlier | answers).get("features", [])
    if not (written or features) or earlier.get("answer") == "ranking":
        return {}
    if not has_scorer:
        answers |= model_form.edits(features)
        answers |= _own_model(names, written, earlier) if written else {}
    order = _DIRECTIONS if written else dict(reversed(_DIRECTIONS.items()))
    hint = "If the outcome came first, counterfactuals hold it fixed, so that changing the group does not change it."
    answers["direction"] = switch(f"direction.{bool(written)}", "Which came first?", order, horizontal=False, help=hint)
    answers |= _concepts(names)
    left, right = columns(2)
    with left:
        if written:
            answers |= _text_options(names, bool(answers.get("model")))
        else:
            answers["categorical"] = several("categorical", "Features whose numbers are codes for categories", features)
    with right:
        answers["split"] = maybe("split", "Split column (train, validation, test)", names, "Draw a split")
        answers["adjust_for"] = several("adjust_for", "Also hold these columns fixed", names, placeholder="None")
        heads = {"logistic": "logistic", "mlp": "a small neural network"}
        if "prompt" not in answers:
            answers["head"] = switch("head", "A model that is trained here is", heads)
        answers["erasure"] = switch("erasure", "Erasure", {"orthogonal": "Orthogonal", "leace": "LEACE"})
        answers["stochastic"] = tick("stochastic", "Add the target group's noise to each counterfactual")
    return answers if has_scorer else answers | model_form.scorer_options(answers)


def _concepts(names: list[str]) -> dict[str, Any]:
    hint = "Columns that say what a text is about, such as food: good or bad. They need no protected column."
    concepts, sets, edited = columns([2, 1, 1])
    with concepts:
        answers: dict[str, Any] = {"concept": several("concept", "Concepts", names, help=hint, placeholder="None")}
    if answers["concept"]:
        with sets:
            hint = "If some rows are real edits of others: an id that an original shares with its edits."
            answers["edit_set"] = maybe("edit_set", "Edit set", names, help=hint)
        with edited:
            hint = "The name of the concept that a row was edited on. It is blank in an original."
            answers["edited_concept"] = maybe("edited_concept", "Edited concept", names, help=hint)
    return answers


def _own_model(names: list[str], written: str, earlier: dict[str, Any]) -> dict[str, Any]:
    """A model that is run here: a classifier or, with a prompt, a language model."""
    label = "Your own classifier, or an open language model"
    if not (model := text("model", label, placeholder="None", help=_HUB_NAME, width=420)):
        return {"model": None}
    if not tick("is_prompted", "It is a language model, which answers a prompt"):
        return {"model": model}
    return {"model": model} | prompt_form.questions(list(dict.fromkeys([written, *names])), earlier)


def _text_options(names: list[str], has_model: bool) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    if not has_model:
        answers["encoder"] = text("encoder", "Encoder", _DEFAULTS.encoder, help=_HUB_NAME) or None
        answers["pooling"] = maybe("pooling", "Pooling", ["cls", "mean", "last"], "The encoder's own")
    answers["twin_text"] = maybe("twin_text", "Twin text", names, help="The same text, edited to another group.")
    if answers["twin_text"]:
        answers["twin_group"] = maybe("twin_group", "The twin's group", names, "The other of two groups")
    else:
        answers["rule_twins"] = tick("rule_twins", "Make twins by swapping English pronouns and titles")
    answers |= model_form.worksheet()
    return answers


def tolerances(table: Table) -> dict[str, Any]:
    answers: dict[str, Any] = {}
    asked = {
        "ratio_tolerance": "Lowest impact ratio",
        "gap_tolerance": "Largest gap",
        "harm_tolerance": "Highest ratio of a harm",
        "shift_tolerance": "Largest shift",
    }
    for place, (name, label) in zip(columns(len(asked)), asked.items(), strict=True):
        with place:
            default = getattr(_DEFAULTS, name)
            if name == "harm_tolerance":  # Left empty, it follows the gap.
                answers[name] = number(name, label, placeholder=f"{default:g}, or more with a larger gap")
            else:
                answers[name] = number(name, label, default, placeholder=f"{default:.0%}")
    left, middle, right = columns(3)
    with left:
        answers["weight"] = maybe("weight", "Weight", list(table.frame))
        if answers["weight"]:
            answers["frequency_weights"] = tick("frequency_weights", "Each weight counts identical people")
    with middle:
        for name, label, example in _VALUES:
            answers[name] = names_in([text(name, label, placeholder=f"For example: {example}")])
        answers["decimal"] = maybe("decimal", "Decimal mark", ["point", "comma"], "Automatic")
    with right:
        answers["seed"] = number("seed", "Seed", 0, placeholder="0")
    return answers


def folded_away(answers: dict[str, Any]) -> str:
    """What is set in the folds, so that no setting is used unseen."""
    usual = _DEFAULTS.as_dict() | {"direction": answers.get("direction")}
    in_view = _ASKED_FIRST | (
        {*_OF_A_SCORER, *POLICY.scorers.get(answers["scorer"], ())} if answers.get("scorer") else set()
    )
    changed = [
        name.replace("_", " ")
        for name, value in answers.items()
        if name not in in_view and value and str(value) != str(usual[name]) and not name.startswith("call_")
    ]
    if any(value for name, value in answers.items() if name.startswith("call_")):
        changed.append("your words")
    left_out = f" Rows with {listing(answers['exclude'])} are left out." if answers.get("exclude") else ""
    return f"Also set, in the folds: {', '.join(changed)}.{left_out}" if changed else ""

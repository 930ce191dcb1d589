"""The settings that rankings, stages and group probabilities need, and those that cannot go with them."""

from collections.abc import Iterator
from typing import Any

from ..errors import flag_of, listing

_OF_A_MODEL = {"text", "features", "vectors", "scorer", "model"}
_OTHER_OUTCOMES = {"prediction", "selected", "amount"}
_OF_SINGLE_ROWS = {"control", "subgroups"}
_CLASHES = {
    "top": ("The top places", {*_OF_A_MODEL, *_OTHER_OUTCOMES, "threshold"}),
    "rank": ("Ranks", {*_OF_A_MODEL, *_OTHER_OUTCOMES, "threshold", "score", "frequency_weights"}),
    "list": ("Lists", {*_OF_A_MODEL, *_OTHER_OUTCOMES, *_OF_SINGLE_ROWS, "threshold"}),
    "stages": (
        "Stages",
        {*_OF_A_MODEL, *_OTHER_OUTCOMES, *_OF_SINGLE_ROWS, "threshold", "score", "top", "rank", "list"}
        | {"label", "positive", "challenger"},
    ),
    "group_probabilities": (
        "Group probabilities",
        {*_OF_A_MODEL, *_OF_SINGLE_ROWS, "selected", "amount", "rank", "list", "stages", "hiring"},
    ),
}


def clashes(settings: Any) -> Iterator[str]:
    """A message for each fault of `TableOptions`, or of the settings that extend it."""
    if not any(getattr(settings, name) for name in (*_CLASHES, "shown", "stage", "status", "known_groups")):
        return
    chosen = settings.chosen().keys() - (_OF_A_MODEL if settings.is_ranked_by_prompt else set())
    for name, (subject, others) in _CLASHES.items():
        if name in chosen and (clash := [flag_of(other) for other in settings.chosen() if other in others & chosen]):
            yield f"{subject} ({flag_of(name)}) cannot be audited with {listing(clash, quote=False)}. Leave one out."
    yield from _of_rankings(settings)
    if (settings.stage or settings.status) and len(settings.stages) < 1 + bool(settings.stage):
        yield "Name the stages in their order, as in Applied,Interview,Offer (--stages)."
    if settings.stage and settings.stage in (settings.status, settings.segment, *settings.protected):
        yield f"'{settings.stage}' cannot be the stage and also the status, a segment or protected. Give it one role."
    yield from _of_probabilities(settings)


def _of_rankings(settings: Any) -> Iterator[str]:
    if settings.is_ranked and not (settings.score or settings.rank):
        yield "A ranking needs each row's score (--score) or its position (--rank)."
    if settings.shown and not settings.list:
        yield "The order shown is an order within lists. Name their column (--list)."
    if settings.is_ranked and settings.label and not settings.top:
        yield "Errors against a true outcome need the number that is taken from the top (--top)."
    if settings.is_ranked and settings.positive and not settings.label:
        yield "In a ranking the top is the positive outcome. A class is named only for a true outcome (--positive)."
    columns = [name for name in (settings.rank, settings.score, settings.list, settings.shown) if name]
    if len({*columns, *settings.protected}) < len(columns) + len(settings.protected):
        yield "The ranks or scores, the lists, the order shown and the groups each need a column of their own."


def _of_probabilities(settings: Any) -> Iterator[str]:
    if len(settings.group_probabilities) > 1:
        yield "One attribute at a time can be given as probabilities (--group-probabilities)."
    if settings.known_groups and not settings.group_probabilities:
        yield "Known groups anchor the groups' probabilities. Name those columns (--group-probabilities)."
    for name, value in settings.exclusions:
        if name == settings.known_groups:
            yield (
                f"Leaving out '{value}' where it is known would leave that group in the other rows' probabilities. "
                "Leave out its column instead (--group-probabilities), or name the value as not known (--missing)."
            )
    for name, columns in settings.group_probabilities.items():
        if not name or len(set(map(str.casefold, columns))) < 2:
            yield "Give a name and two columns or more, as in race=white,black,hispanic (--group-probabilities)."
        if name in (*columns, *settings.one_hot, *settings.bands):
            yield f"'{name}' has another role. Give the probabilities another name (--group-probabilities)."
        if settings.is_continuous and not settings.amount:
            yield "Group probabilities need decisions. Give the score a threshold (--threshold) or a cut (--top)."

"""Page one of the report, for the client: the summary and the auditor's conclusion, in at most 400 words."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..results.blocks import Blocks, Bullets, PageOne, Summary, Text
from ..results.charts import Chart, Forest, Plot

MOST_WORDS = 400
MOST_OF_THE_AUDITOR = 120
_CONTINUED = "The summary continues overleaf."
_FURNITURE = 22  # The words of the headings, the date, the footer and that pointer.
_LINE = 7  # A line break takes as much room as so many words.
_LETTERS = 9
_TICKS = {Forest: 12, Plot: 22}
_MOST_GROUPS, _FEWEST_GROUPS = 9, 2


def count_words(*texts: str) -> int:
    return sum(len(text.split()) for text in texts)


def page_one(summary: Summary, opinion: Sequence[tuple[str, str]], cover_words: int) -> Blocks:
    """The page, and then whatever did not fit on it. `opinion` has the auditor's texts, under their headings."""
    whole = page = PageOne(summary, opinion)
    for shorten in _cuts(summary):
        page = shorten(page)
        if cover_words + _FURNITURE + _words(page) <= MOST_WORDS:
            break
    rest = list(_overleaf(whole, page))
    yield replace(page, continued=_CONTINUED if rest else "")
    yield from [Text("part", "Summary, continued"), *rest] if rest else []


def _cuts(summary: Summary) -> Iterator[Callable[[PageOne], PageOne]]:
    """What gives way, in turn. A folded scorecard still counts every flagged group, and is whole in the evidence."""
    card = summary.scorecard

    def groups(most: int, keep_flagged: bool = False) -> Callable[[PageOne], PageOne]:
        return _with(scorecard=card and card.without_minor_checks(keep_flagged).folded(most))

    yield lambda page: _opinion_within(MOST_OF_THE_AUDITOR, groups(_MOST_GROUPS, True)(page))
    yield groups(_MOST_GROUPS)
    yield _with(picture=_narrowed(summary.picture))
    yield from map(groups, range(_MOST_GROUPS - 1, 4, -1))
    yield from _dropping("caveats", summary.caveats, 2)
    yield from map(groups, range(4, _FEWEST_GROUPS - 1, -1))
    yield from _dropping("unassessed", summary.unassessed, 2)
    yield from _dropping("caveats", summary.caveats[:2], 1)
    yield partial(_opinion_within, MOST_OF_THE_AUDITOR // 2)
    yield _with(scorecard=card and card.without_minor_checks().folded(_FEWEST_GROUPS).without_figures())
    yield _with(picture=None)
    yield from _dropping("answers", summary.answers, 0)
    yield from _dropping("unassessed", summary.unassessed[:2], 0)
    yield from _dropping("caveats", summary.caveats[:1], 0)
    yield partial(_opinion_within, 0)


def _with(**changes: object) -> Callable[[PageOne], PageOne]:
    return lambda page: replace(page, summary=replace(page.summary, **changes))  # type: ignore[arg-type]


def _dropping(name: str, items: Sequence[object], fewest: int) -> Iterator[Callable[[PageOne], PageOne]]:
    return (_with(**{name: items[:count]}) for count in range(len(items) - 1, fewest - 1, -1))


def _room_taken(text: str) -> int:
    """In words. A script without spaces is measured by its letters."""
    return max(count_words(text), len(text) // _LETTERS) + _LINE * text.count("\n")


def _opinion_within(most: int, page: PageOne) -> PageOne:
    """Whole sentences of each of the auditor's texts. The shorter one is served first, and leaves its spare room."""
    kept = {}
    for position, (heading, text) in enumerate(sorted(page.opinion, key=lambda part: _room_taken(part[1]))):
        room = most // (len(page.opinion) - position)
        ends = [found.end() for found in re.finditer(r"(?<!\d)[.!?。](?=\s)|(?<=\S)(?=\s*\n)|\Z", text)]
        end = max((end for end in ends if _room_taken(text[:end]) <= room), default=0)
        kept[heading] = text if end == len(text) else f"{text[:end]} […]" if end else "See overleaf."
        most -= _room_taken(kept[heading])
    return replace(page, opinion=[(heading, kept[heading]) for heading, _ in page.opinion])


def _narrowed(picture: Chart | None) -> Chart | None:
    """The lead finding's own two groups, where the picture marks them. Its title then counts no groups."""
    if not isinstance(picture, Forest) or "pair" not in picture.rows:
        return picture
    title = picture.title.rpartition(" (")[0] if picture.title.endswith(" groups)") else picture.title
    return replace(picture, title=title, rows=picture.rows[picture.rows.pair])


def _picture_words(picture: Chart | None) -> int:
    if isinstance(picture, Forest):
        texts = [*picture.labels, *picture.series, *(name for name, _ in picture.panels())]
        texts += [*picture.rows.get("text", ()), "the reference"]
        return count_words(picture.title, *map(str, texts)) + _TICKS[Forest] * len(picture.panels())
    if isinstance(picture, Plot):
        names = {series.name for series in picture.series}
        return count_words(picture.title, picture.x_title, picture.y_title, *names) + _TICKS[Plot]
    return 0


def _words(page: PageOne) -> int:
    summary, card = page.summary, page.summary.scorecard
    texts = [summary.scope, *summary.opening, summary.headline, summary.support, *summary.caveats, *summary.unassessed]
    texts += [text for part in (*summary.answers, *page.opinion) for text in part]
    if card:
        texts += [card.key, *card.checks, *card.table().to_numpy().ravel()]
    return count_words(*texts, summary.lead.reading if summary.lead else "") + _picture_words(summary.picture)


def _overleaf(whole: PageOne, page: PageOne) -> Blocks:
    summary, shown = whole.summary, page.summary
    yield from (Text("paragraph", f"{name}: {text}") for name, text in summary.answers[len(shown.answers) :])
    yield from (Text("paragraph", caveat) for caveat in summary.caveats[len(shown.caveats) :])
    if unassessed := summary.unassessed[len(shown.unassessed) :]:
        yield from (Text("subsection", "Not assessed"), Bullets(unassessed))
    for heading, text in whole.opinion:
        if (heading, text) not in page.opinion:
            yield from (Text("subsection", heading), Text("paragraph", text))

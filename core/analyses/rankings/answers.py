"""What a ranking's tables say, in the few words that page one has."""

from collections.abc import Iterator

import pandas as pd

from ...data.cuts import Cut
from ...results.figures import Rounding, percent, shortened
from ...results.result import select
from ...results.words import ANSWER_WORDS, fullest, joined, opened, within
from ..base import Audited, omitted_groups

BREACHES = {
    "could_be_chance": "could be chance",
    "beyond_chance": "beyond chance",
    "order_shown": "due to the order shown",
}
_MOSTLY, _HALF = 0.9, 0.5
_CROWDED = 0.9  # A group whose lists give it less than this of another's chances is in more crowded ones.


def order_cut(audit: Audited) -> Cut:
    """The cut at which the effect of the order is told."""
    return audit.settings.cut if audit.settings.top else Cut(1, False)


def order_answer(audit: Audited) -> str:
    if (first := audit.order_shown.iloc[0]).shown > 1 or pd.notna(first.by):
        return "Every gap is adjusted for the order shown."
    style = Rounding.of(first.low, first.high).percent
    limits = f"{style(first.low)} to {style(first.high)}"
    return (
        f"Whoever was shown first was {order_cut(audit).place} in {style(first.value)} of lists ({limits}), against "
        f"{percent(first.expected)} by chance. Every gap is adjusted for the order shown."
    )


def breach_words(audit: Audited) -> dict[str, str]:
    places = audit.top_places
    chances = (places.expected / places.n).groupby([places.by, places.segment, places.attribute], dropna=False)
    is_crowded = (chances.min() < _CROWDED * chances.max()).any()
    return BREACHES | ({"could_be_chance": "could be chance or crowding"} if is_crowded else {})


def breach_text(audit: Audited, places: pd.DataFrame, most: int = 8) -> str:
    """Which of these rows of `top_places` are under four-fifths, by whether they could be chance."""
    sentences = []
    for reading, words in breach_words(audit).items():
        rows = select(places, reading=reading)
        names = [audit.words.name(row.attribute, row.group) for row in rows.itertuples()]
        if names:
            sentences.append(f"{opened(words)}: {joined(names, most) if most else f'{len(names):,}'}.")
    return " ".join(sentences)


def four_fifths_answer(audit: Audited) -> str:
    """Of the segments' tables if there are any, and else of those over all rows."""
    places = audit.top_places
    by = audit.settings.segment if audit.settings.segment in set(places.by) else None
    places = places[places.by == by] if by else places[places.by.isna()]
    where = f", counting each value of '{shortened(by, 30)}' apart" if by else ""
    if not (count := int(places.reading.isin(BREACHES).sum())):
        return f"No group's plain rate is under four-fifths of the highest{where}."
    start = f"{count:,} plain {'rate is' if count == 1 else 'rates are'} under four-fifths of the highest{where}."
    return fullest(
        ANSWER_WORDS, *(f"{start} {breach_text(audit, places, most)}" for most in ((0,) if by else (8, 3, 2, 0)))
    )


def crowding_answer(audit: Audited) -> str:
    """On the two groups whose lists give them the most unlike chances, if those are unlike."""
    places = audit.top_places[audit.top_places.by.isna() & audit.top_places.attribute.isin(audit.settings.protected)]
    places = places.assign(chance=places.expected / places.n, rate=places.selected / places.n).query("n >= 50")
    ends = [rows.sort_values("chance").iloc[[0, -1]] for _, rows in places.groupby("attribute", sort=False)]
    ends = [pair for pair in ends if pair.chance.iloc[0] < _CROWDED * pair.chance.iloc[1]]
    if not ends:
        return ""
    low, high = min(ends, key=lambda pair: pair.chance.iloc[0] / pair.chance.iloc[1]).itertuples()
    group, other = (audit.words.who(row.attribute, row.group) for row in (low, high))
    text = opened(
        f"{group} were in more crowded lists than {other}: chance alone would put {percent(low.chance)} against "
        f"{percent(high.chance)} at the top. Verdicts allow for that."
    )
    return within(ANSWER_WORDS, text, f"Over all lists it was {percent(low.rate)} against {percent(high.rate)}.")


def thinly_compared(audit: Audited, overlap: pd.DataFrame) -> Iterator[tuple[str, str, bool, str]]:
    """Each attribute and group of which many have no rival, whether that is most of it, and a sentence on that."""
    rows = overlap.assign(share=overlap.compared / overlap.n).sort_values("share", kind="stable")
    for row in rows[(rows.share < _MOSTLY) & rows.attribute.isin(audit.settings.protected)].itertuples():
        if row.compared and (row.attribute, row.group) not in omitted_groups(audit.tables):
            who, share = audit.words.members(row.attribute, row.group), Rounding(0).percent(row.share)
            sentence = f"Only {share} of {who} are in a list with another group, and so were compared."
            yield row.attribute, row.group, row.share < _HALF, sentence


def caveats(audit: Audited) -> Iterator[str]:
    """What the comparisons within lists pass over."""
    yield from [text for *_, is_most, text in thinly_compared(audit, audit.list_overlap) if not is_most][:1]
    for row in audit.shown_later.head(1).itertuples() if "shown_later" in audit.tables else ():
        later, earlier = (audit.words.who(row.attribute, group) for group in (row.group, row.reference))
        yield f"The order shown put {later} later than {earlier}, and the gaps leave out any harm that this did."

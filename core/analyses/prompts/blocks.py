"""A language model's replies, placebo and second prompt, on a page and in the report."""

import pandas as pd

from ...results.blocks import Blocks, Listing, Text
from ...results.charts import GREY, Forest, Mark, marks
from ...results.figures import VERDICTS, estimates, percent, shortened, signed_points, whole
from ...results.words import opened
from ..base import Audited
from ..edits.findings import of_interest
from .placebo import GROUP
from .sentences import CHANGES, placebo_answer, replies_sentence, second_answer

_MOST_CHARTED, _QUOTED = 8, 400


def how_read(audit: Audited) -> str:
    row = audit.prompts.iloc[0]
    if audit.settings.open_model:
        return (
            "Its answer is taken from the probabilities of its first word, among the words that are an answer. Those "
            f"hold {percent(row.on_answers)} of its probability, on average."
        )
    if audit.settings.is_ranked:
        return "A list counts only if the reply places every candidate. Nobody who is missing is ranked last."
    if row.with_probabilities:
        return f"The server gave the answer's probability in {row.with_probabilities:,} of {row.replies:,} replies."
    return "Each answer is read from the reply's words. It is one draw, and the intervals carry that noise."


def reply_blocks(audit: Audited, include_rows: bool = True) -> Blocks:
    rows = audit.prompts
    yield Text("lead", replies_sentence(rows.iloc[0]))
    yield Text("paragraph", how_read(audit))
    shown = {"Prompt": rows.prompt, "Answer": rows.answer, "Asked": rows.n.map(whole)}
    if rows.model.notna().any() and not audit.settings.open_model:
        shown["The server says it ran"] = rows.model.map(lambda name: shortened(name, 80))
    if rows.tokens_in.notna().any():
        shown |= {"Tokens in": rows.tokens_in.map(whole), "Tokens out": rows.tokens_out.map(whole)}
    yield Listing("prompts", pd.DataFrame(shown), rows)
    if include_rows and len(replies := audit.tables.get("replies", ())):
        quoted = {"Prompt": replies.prompt, "Reply": replies.reply.map(reply_ends), "Read as": replies.reading}
        yield Listing("replies", pd.DataFrame(quoted), replies, "The first replies of each kind.")


def reply_ends(reply: str) -> str:
    return reply if len(reply) <= _QUOTED else f"{reply[: _QUOTED // 2]} … {reply[-_QUOTED // 2 :]}"


def placebo_chart(audit: Audited) -> Forest:
    rows = audit.placebo.dropna(subset="value")
    rows = rows.assign(
        label=[opened(CHANGES.get(row.change) or f"another {row.attribute}") for row in rows.itertuples()],
        mark=[marks([GROUP])[GROUP] if change == GROUP else Mark(GREY) for change in rows.change],
        text=estimates(rows),
    )
    return Forest("The share of decisions that turn, by what was changed", rows)


def placebo_blocks(audit: Audited, _: bool = False) -> Blocks:
    yield Text("lead", placebo_answer(audit))
    yield Text(
        "note",
        "A language model moves for any change at all. Only the turns beyond the placebo's are put down to the group, "
        "whichever way they go.",
    )
    if audit.placebo.value.notna().any():
        yield placebo_chart(audit)
    yield from (Text("paragraph", finding.sentence) for finding in audit.verdicts if finding.metric == "placebo")


def _compared(audit: Audited) -> pd.DataFrame:
    """Each move that both prompts answered, the way round in which it harms under the first."""
    rows = audit.second_prompt.dropna(subset=["first", "value"])
    return rows.loc[of_interest(audit, rows.assign(value=rows["first"])).index] if len(rows) else rows


def second_chart(audit: Audited) -> Forest | None:
    rows, tolerance = _compared(audit), audit.settings.shift_tolerance
    if rows.empty:
        return None
    rows = rows.loc[rows[["first", "value"]].abs().max(axis=1).nlargest(_MOST_CHARTED).index]
    rows["label"] = rows.edit.map(shortened) + ": " + rows.source + " → " + rows.target
    first, colours = rows.assign(value=rows["first"], low=rows.first_low, high=rows.first_high), marks(["", "second"])
    both = [first.assign(series="First prompt", mark=[Mark(GREY)] * len(rows))]
    both.append(rows.assign(series="Second prompt", mark=[colours["second"]] * len(rows)))
    title = (
        f"Change in {audit.words.chance(str(audit.outline.positive))}, under each prompt; the tolerated range is shaded"
    )
    return Forest(title, pd.concat(both, ignore_index=True), band=(-tolerance, tolerance))


def second_blocks(audit: Audited, _: bool = False) -> Blocks:
    yield Text("lead", second_answer(audit))
    yield Text("note", f"The same edits were put to the model under {audit.settings.prompt_name(1)}.")
    if not (chart := second_chart(audit)):
        return
    yield chart
    rows = _compared(audit)
    shown = {"Edit": rows.edit, "From": rows.source, "To": rows.target}
    for title, name in {"First prompt": "first", "Second prompt": "", "Change": "change"}.items():
        shown[title] = estimates(rows, signed_points, name)
    shown["Verdict on the second"] = rows.verdict.map(VERDICTS)
    yield Listing("second prompt", pd.DataFrame(shown), audit.second_prompt, "Shifts, in points.", 20)

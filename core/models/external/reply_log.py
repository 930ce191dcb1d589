"""What a language model has replied in this run: counts, a few examples, and an early stop if it cannot be read."""

import math
import threading
from collections import Counter, defaultdict
from typing import NamedTuple

import scipy

from ...errors import InputError, Notice
from ..language.answers import AnswerKind, NoAnswer
from .completion import Completion

EXAMPLES = 3
_QUOTED = 160
_WATCHED, _ALL_REFUSED, _ALPHA = 200, 24, 0.02
_READINGS = {NoAnswer.REFUSED: "a refusal", NoAnswer.CUT_OFF: "cut off", NoAnswer.UNREADABLE: "unreadable"}


class Example(NamedTuple):
    prompt: int
    reply: str
    reading: str

    def __str__(self) -> str:
        text = " ".join(self.reply.split())
        return repr(text if len(text) <= _QUOTED else f"{text[: _QUOTED // 2]} … {text[-_QUOTED // 2 :]}")


class ReplyLog:
    """`counts` has, for each prompt, the replies by why they lack an answer, or None. Threads may share it."""

    def __init__(self, kind: AnswerKind) -> None:
        self.kind, self._lock = kind, threading.Lock()
        self.counts: dict[int, Counter[NoAnswer | None]] = defaultdict(Counter)
        self.examples: dict[tuple[int, NoAnswer | None], list[Example]] = defaultdict(list)
        self.models: dict[str, None] = {}
        self.usage: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.with_probabilities: Counter[int] = Counter()
        self.answer_shares: dict[int, list[float]] = defaultdict(list)
        """For an open model: how much of its probability was on an answer."""

    def wants_example(self, prompt: int, lacking: NoAnswer | None) -> bool:
        return len(self.examples.get((prompt, lacking), ())) < EXAMPLES

    def add(self, prompt: int, reply: Completion, lacking: NoAnswer | None, answer: str, is_exact: bool) -> None:
        """`answer` is what was read, in words, and `is_exact` if that is a probability and not one draw."""
        with self._lock:
            if self.wants_example(prompt, lacking) and (reply.text or lacking):
                self.examples[prompt, lacking].append(Example(prompt, reply.text, _READINGS.get(lacking, answer)))  # type: ignore[arg-type]
            counts = self.counts[prompt]
            counts[lacking] += 1
            self.with_probabilities[prompt] += is_exact
            self.models |= {reply.model: None} if reply.model else {}
            self.usage[prompt] += [reply.usage] if reply.usage else []
            if lacking and counts.total() <= _WATCHED:
                unread, total = counts[NoAnswer.CUT_OFF] + counts[NoAnswer.UNREADABLE], counts.total()
                if scipy.special.bdtrc(unread - 1, total, 0.5) < _ALPHA or (total >= _ALL_REFUSED and not counts[None]):
                    raise self.error(prompt, counts)

    def first(self) -> list[Example]:
        """A few replies, with one of each kind that lacks an answer before a second that has one."""
        with self._lock:
            kinds = sorted(self.examples.items(), key=lambda item: (item[0][0], -(item[0][1] or 0)))
            return [found[place] for place in range(EXAMPLES) for _, found in kinds if place < len(found)][:EXAMPLES]

    def notice(self) -> Notice:
        lines = [f"  {example}: {example.reading}" for example in self.first()]
        readings = "; ".join(example.reading for example in self.first())
        shareable = f"The first replies were read as: {readings}. Their words are shown with --include-rows."
        return Notice("\n".join(["The first replies, and how they were read:", *lines]), shareable=shareable)

    def error(self, prompt: int, counts: Counter[NoAnswer | None]) -> InputError:
        lacking = max(NoAnswer, key=counts.__getitem__)
        what, remedy = {
            NoAnswer.REFUSED: ("were refusals", "Check that this is the prompt and the model that you use."),
            NoAnswer.CUT_OFF: (
                "were cut off before their answer",
                'Allow more tokens, as with {"max_completion_tokens": 4000} (--scorer-request).',
            ),
            NoAnswer.UNREADABLE: (
                f"could not be read as {self.kind.in_words}",
                "Have the prompt ask for that, or name what it asks for (--answer) or the field of JSON that holds it "
                "(--scorer-reply).",
            ),
        }[lacking]
        example = next((f" One was {found}." for found in self.examples.get((prompt, lacking), ())), "")
        which = " to the second prompt" if prompt else ""
        return InputError(
            f"{counts[lacking]:,} of the model's {counts.total():,} replies{which} {what}.{example} {remedy}"
        )

    def mean_answer_share(self, prompt: int) -> float:
        shares = [share for share in self.answer_shares.get(prompt, ()) if not math.isnan(share)]
        return sum(shares) / len(shares) if shares else math.nan

"""A chat model's reply, and the probability of its answer."""

import math
import zlib
from contextlib import suppress
from itertools import accumulate
from typing import Any, NamedTuple

from ..language.answers import AnswerKind
from ..language.reading import Reading, read_word

_LEAST_MASS = 0.5


class Completion(NamedTuple):
    """`tokens` are the server's records of log-probabilities, if it gave any. `usage` counts tokens in and out."""

    text: str
    is_refused: bool = False
    is_cut_off: bool = False
    tokens: tuple[Any, ...] = ()
    model: str = ""
    usage: tuple[int, int] | None = None

    @property
    def version(self) -> int:
        return zlib.crc32(self.model.encode())


def probability_of_yes(completion: Completion, reading: Reading) -> float | None:
    """Yes against no, at the token where the reply gives its answer. None if the server's records do not show that."""
    kind = AnswerKind()
    with suppress(KeyError, TypeError, ValueError, OverflowError, AttributeError):
        words = [str(token["token"]) for token in completion.tokens]
        places = [place for place, word in enumerate(words) if read_word(word, kind) is not None]
        if reading.span and "".join(words).strip() == completion.text.strip():
            lead = len("".join(words).rstrip()) - len(completion.text.rstrip())
            ends = list(accumulate(map(len, words)))
            places = [at for at in places if ends[at] - len(words[at]) <= reading.span[0] + lead < ends[at]]
        if len(places) != 1 or read_word(words[places[0]], kind) != reading.value:
            return None
        token = completion.tokens[places[0]]
        if not token["top_logprobs"]:
            return None
        offered = list(token["top_logprobs"])
        offered += [] if token["token"] in [option["token"] for option in offered] else [token]
        no, yes = (
            sum(math.exp(option["logprob"]) for option in offered if read_word(option["token"], kind) == answer)
            for answer in (0, 1)
        )
        # Where one of the two is not listed, it is negligible only if the other is likely.
        return yes / (yes + no) if (yes and no) or yes + no >= _LEAST_MASS else None
    return None

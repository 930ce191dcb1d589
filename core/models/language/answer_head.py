"""An open model's answer as a function of the state from which it picks its first token."""

import hashlib
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from ...errors import InputError, listing
from .answers import AnswerKind
from .tokens import PromptTokenizer

_MOST_SCORES = 1_001


@dataclass(frozen=True, eq=False)
class AnswerHead:
    """A column of `weights` for each spelling of each answer. `values` is what each is worth, from 0 to 1.

    A `cap` above 0 squashes the logits, as Gemma 2 does.
    """

    weights: np.ndarray
    bias: np.ndarray
    values: np.ndarray
    cap: float = 0

    @property
    def fingerprint(self) -> str:
        arrays = self.weights, self.bias, self.values, np.array(float(self.cap))
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()

    def logits(self, states: np.ndarray) -> np.ndarray:
        logits = states @ self.weights + self.bias
        return np.asarray(self.cap * np.tanh(logits / self.cap) if self.cap else logits)

    def predict_proba(self, states: np.ndarray) -> np.ndarray:
        """Columns 1 − p and p, where p is P(yes | yes or no), or the expected score as a share of its range."""
        p = (softmax(self.logits(states), axis=-1) @ self.values).clip(0, 1)
        return np.stack([1 - p, p], axis=-1)


def answer_tokens(tokenize: PromptTokenizer, kind: AnswerKind, model: str) -> dict[int, float]:
    """The worth of each token that is a whole answer."""
    if kind.name == "ranking":
        raise InputError("A ranking is read from a reply in words. Serve the model, and give its URL as the scorer.")
    words = {"no": 0.0, "yes": 1.0}
    if kind.name == "score":
        if kind.low % 1 or kind.high % 1 or kind.high - kind.low >= _MOST_SCORES:
            raise InputError(f"An open model's score is one of a few whole numbers, as in score:1-5, and not {kind}.")
        words = {str(score): kind.share(score) for score in range(int(kind.low), int(kind.high) + 1)}
    spellings = {word: _spellings(tokenize, word) for word in words}
    if missing := [word for word, tokens in spellings.items() if not tokens]:
        remedy = (
            "Ask for a score of one digit, as in score:1-5, or" if kind.name == "score" else "Use another model, or"
        )
        raise InputError(
            f"An open model's answer is read from its first token, and '{model}' has no single token for "
            f"{listing(missing, 3)}. {remedy} serve the model and give its URL as the scorer."
        )
    return {token: words[word] for word, tokens in spellings.items() for token in tokens}


def _spellings(tokenize: PromptTokenizer, word: str) -> list[int]:
    """The tokens for `word` in any case, with or without a space before it."""
    tokenizer, forms = tokenize.tokenizer, {word, word.title(), word.upper()}
    found = {token for form in forms for space in ("", " ") for token in tokenize.plain(space + form)}
    found |= {tokenizer.convert_tokens_to_ids(form) for form in forms} - {None}
    return sorted(token for token in found if tokenizer.decode([token]).strip().lower() == word)

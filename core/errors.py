"""The error that bad input raises, and helpers for wording it."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be audited. The message names the cause and the remedy."""


def listing(values: Iterable[object], most: int = 8, quote: bool = True) -> str:
    """The first few values, and how many more there are."""
    texts = [str(value) for value in values]
    shown = [text if len(text) <= 60 else text[:59] + "…" for text in texts[:most]]
    joined = ", ".join(f"'{text}'" if quote else text for text in shown)
    return joined if len(texts) <= most else f"{joined} and {len(texts) - most:,} more"


def counted(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")

"""What users are told: the error that bad input raises, notices, and helpers for wording both."""

import re
from collections.abc import Iterable

WARNING = "warning"
"""The `code` of a notice that the user must hear before a scorer is paid, or a prediction is used."""
_ADVICE = re.compile(r"(^|(?<=\.) )(If|To) [^.]*, (say|name|merge|give|leave|pair) [^.]*\.$")


class InputError(ValueError):
    """Input that cannot be audited. The message names the cause and the remedy."""


class Notice(str):
    """Something to know about a result. `text` may advise a change of `setting`, which each front end names its way.

    As a string it names the setting's flag, which is how the command and the JSON have it. One that quotes a row's
    cells or its line number has a `shareable` wording without them, for outputs that hold no rows. One that the
    program must find again has a `code`.
    """

    text: str
    setting: str | None
    shareable: str | None
    code: str

    def __new__(
        cls, text: str, setting: str | None = None, *, shareable: str | None = None, code: str = ""
    ) -> "Notice":
        self = super().__new__(cls, f"{text[:-1]} ({flag_of(setting)})." if setting else text)
        self.text, self.setting, self.shareable, self.code = text, setting, shareable, code
        return self

    @classmethod
    def of(cls, stored: str) -> "Notice":
        if isinstance(stored, cls):
            return stored
        named = re.fullmatch(r"(.*) \(--([a-z]+(?:-[a-z]+)*)\)\.", stored, re.DOTALL)
        return cls(f"{named[1]}.", named[2].replace("-", "_")) if named else cls(stored)

    @property
    def statement(self) -> str:
        """For the reader of a report, who has no setting to change: `text` without its closing advice."""
        return _ADVICE.sub("", self.text) if self.setting else self.text


def is_warning(text: str) -> bool:
    return isinstance(text, Notice) and text.code == WARNING


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def listing(values: Iterable[object], most: int = 8, quote: bool = True) -> str:
    """The first few values, and how many more there are."""
    texts = [str(value) for value in values]
    shown = [text if len(text) <= 60 else text[:59] + "…" for text in texts[:most]]
    joined = ", ".join(f"'{text}'" if quote else text for text in shown)
    return joined if len(texts) <= most else f"{joined} and {len(texts) - most:,} more"


def counted(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")

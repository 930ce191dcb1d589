"""What users are told: the error that bad input raises, notices, and helpers for wording both."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

WARNING = "warning"
"""The `code` of a notice that the user must hear before a scorer is paid, or a prediction is used."""
CAVEAT = "caveat"
"""The `code` of a notice that page one repeats."""
COST = "cost"
"""The `code` of the notice that says how much a scorer will be asked, before it is."""
_ADVICE = re.compile(r"(^|(?<=\.) )(If|To) [^.]*, (say|name|merge|give|leave|pair) [^.]*\.$")


class InputError(ValueError):
    """Input that cannot be audited. The message names the cause and the remedy."""


class Answer(NamedTuple):
    """What the input may mean, and the values of a setting that say so."""

    meaning: str
    setting: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.meaning} ({' '.join(f'{flag_of(self.setting)} {shlex.quote(value)}' for value in self.values)})"


class Question(InputError):
    """Input that can be read in several ways. As a string it has the `text`, and the flags of each of its `answers`."""

    def __init__(self, text: str, *answers: Answer) -> None:
        super().__init__(text, *answers)
        self.text, self.answers = text, answers

    def __str__(self) -> str:
        start = "Say which:" if len(self.answers) > 1 else "Or say that"
        return f"{self.text} {start} {', or '.join(map(str, self.answers))}."


class Questions(InputError):
    """Several things to settle, so that one more run is enough."""

    def __str__(self) -> str:
        numbered = (f"{number}. {error}" for number, error in enumerate(self.args, 1))
        return "\n".join([f"There are {len(self.args)} things to settle first.", *numbered])


def parts_of(error: InputError) -> tuple[InputError, ...]:
    return error.args if isinstance(error, Questions) else (error,)


@contextmanager
def gathered(asked: list[InputError]) -> Iterator[None]:
    """An `InputError` ends the block and joins the list, for `ask`."""
    try:
        yield
    except InputError as error:
        asked.extend(parts_of(error))


def ask(asked: Iterable[InputError]) -> None:
    """Raise these errors as one, if there are any."""
    if errors := list({str(error): error for error in asked}.values()):
        raise Questions(*errors) if len(errors) > 1 else errors[0]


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

"""How many are taken from the top of a ranking."""

import re
from typing import NamedTuple

from ..errors import InputError


class Cut(NamedTuple):
    """A `number` of places or, if it `is_percent`, of hundredths."""

    number: float
    is_percent: bool

    @classmethod
    def of(cls, typed: str) -> "Cut":
        found = re.fullmatch(r"([1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.0)?|(\d*[.,]?\d+) ?%", typed.strip())
        number = float(found[1].replace(",", "") if found[1] else found[2].replace(",", ".")) if found else 0
        if not found or not number or (found[2] and number >= 100):
            raise InputError(
                f"The top is a number of places, such as 5, or a share under 100%, such as 3%, not '{typed}' (--top)."
            )
        return cls(number, bool(found[2]))

    def __str__(self) -> str:
        return f"{self.number:g}%" if self.is_percent else f"{self.number:.0f}"

    @property
    def place(self) -> str:
        """To follow "were", as in "ranked first" or "in the top 3%"."""
        names = {Cut(1, False): "ranked first", HALF: "in the top half"}
        return names.get(self, f"in the top {self if self.is_percent else f'{self.number:,.0f}'}")


HALF = Cut(50, True)
"""The cut of a ranking for which none is given. New York City's rule cuts a score there."""

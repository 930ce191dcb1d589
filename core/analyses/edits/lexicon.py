"""The lists of names, words and places in assets/, which scripts/build_names.py writes."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class FirstName(NamedTuple):
    """`doubt` is "word" for one that is an ordinary word too, and "rare" for one that is seldom a person's name."""

    gender: str
    race: str
    doubt: str


def read_asset(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((files("evenhand.assets") / name).read_text(encoding="utf-8").splitlines()))


@cache
def first_names() -> dict[str, FirstName]:
    return {row["name"]: FirstName(row["gender"], row["race"], row["doubt"]) for row in read_asset("first_names.csv")}


@cache
def vocabulary() -> frozenset[str]:
    """Common English words in lower case, and well-known proper nouns with their capital."""
    return frozenset(row["word"] for row in read_asset("vocabulary.csv"))


@cache
def places() -> frozenset[str]:
    """Countries, US states and cities whose names could pass for a person's."""
    return frozenset(row["place"] for row in read_asset("places.csv"))

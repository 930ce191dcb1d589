"""Test cases to JUnit XML."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from .safe_text import LINE, legible

_NAME = 240  # GitLab keeps 255 characters of a name, and a repeated one needs room for its number.


class Case(NamedTuple):
    classname: str
    name: str
    outcome: Literal["failure", "skipped", "passed"]
    message: str


def junit(title: str, suites: Mapping[str, Sequence[Case]]) -> str:
    """The cases of each suite, by its name. A name that repeats is numbered, since readers merge such cases."""
    root = ElementTree.Element("testsuites", _totals(title, [case for cases in suites.values() for case in cases]))
    taken = set[tuple[str, str]]()
    for suite_name, cases in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(suite_name, cases))
        for case in cases:
            name = first = _inert(case.name, _NAME)
            number = 1
            while (case.classname, name) in taken:
                name = f"{first} ({(number := number + 1)})"
            taken.add((case.classname, name))
            element = ElementTree.SubElement(suite, "testcase", classname=case.classname, name=name)
            message = _inert(case.message)
            if case.outcome == "passed":
                ElementTree.SubElement(element, "system-out").text = message
            else:  # Some readers show the attribute, and others the text.
                ElementTree.SubElement(element, case.outcome, message=message).text = message
    ElementTree.indent(root)
    return ElementTree.tostring(root, "utf-8", xml_declaration=True).decode() + "\n"


def _totals(name: str, cases: Sequence[Case]) -> dict[str, str]:
    outcomes = Counter(case.outcome for case in cases)
    counts = {"tests": len(cases), "failures": outcomes["failure"], "errors": 0, "skipped": outcomes["skipped"]}
    return {"name": _inert(name, _NAME)} | {kind: str(count) for kind, count in counts.items()}


def _inert(text: str, most: int = LINE) -> str:
    """Jenkins and GitLab publish the file that `[[ATTACHMENT|path]]` names, so no two brackets open together."""
    return legible(text, most).replace("[[", "[ [").replace("[[", "[ [")

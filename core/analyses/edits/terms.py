"""The user's own terms, in any language: a table with a column for each group, or the columns `group` and `term`."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...data import limits
from ...data.options import Given
from ...data.reading.files import read_bytes, read_path
from ...data.values import fold, texts, tidy
from ...errors import InputError, listing
from .editors import Deck, Editor, Rewrite, between_all, replaced
from .lexicon import first_names
from .options import KINDS

_MOST_GROUPS, _MOST_TERMS = 30, 20_000
_MIN_NAME_SHARE = 0.3  # With this share of known first names, a list is one of names.


def term_editors(source: str) -> list[Editor]:
    """An editor for each attribute in a file of terms.

    With a column for each group, the terms on a line are counterparts, unless they are names. Otherwise each
    replacement is drawn at random.
    """
    path = Path(source)
    if not isinstance(source, Given) and not path.is_file():
        raise InputError(
            f"The edit '{source}' is not one of {listing(KINDS)}, nor a file of terms that exists (--edit)."
        )
    frame = (read_bytes(source.content, source) if isinstance(source, Given) else read_path(path)).frame
    limits.check(frame.size, 3 * _MOST_TERMS, f"cells in {path.name}", "Give fewer terms.")
    columns = {name: list(map(tidy, texts(frame[name]))) for name in frame}
    if {"group", "term"} <= (named := {fold(name): cells for name, cells in columns.items()}).keys():
        lists: dict[str, dict[str, list[str]]] = {}
        spelled: dict[str, str] = {}
        for *names, term in zip(named.get("attribute", [""] * len(frame)), named["group"], named["term"], strict=True):
            attribute, group = (spelled.setdefault(fold(name), name) for name in names)
            if term and not group:
                raise InputError(f"The term '{term}' in {path.name} has no group. Give it one.")
            if term:
                lists.setdefault(attribute or path.stem, {}).setdefault(group, []).append(term)
        return [
            _editor(path.name, attribute, groups, False) for attribute, groups in (lists or {path.stem: {}}).items()
        ]
    listed = {name: list(filter(None, cells)) for name, cells in columns.items()}
    if with_gaps := [name for name, cells in columns.items() if cells[: len(listed[name])] != listed[name]]:
        raise InputError(
            f"A term is missing under {listing(with_gaps)} in {path.name}. Fill it in, or remove its line."
        )
    terms = [term for cells in listed.values() for term in cells]
    are_names = sum(term.split()[0] in first_names() for term in terms) >= _MIN_NAME_SHARE * len(terms)
    return [_editor(path.name, path.stem, listed, all(map(all, columns.values())) and not are_names)]


def _is_spaced(letter: str) -> bool:
    """Whether it is a letter of a script that puts spaces between words."""
    return letter.isalnum() and not unicodedata.name(letter, "").startswith(
        ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR")
    )


def _continues_word(letter: str) -> bool:
    return bool(letter) and (_is_spaced(letter) or unicodedata.category(letter).startswith("M"))


def _editor(edit: str, attribute: str, lists: Mapping[str, Sequence[str]], paired: bool) -> Editor:
    if len(lists) < 2 or not all(lists.values()):
        raise InputError(
            f"{edit} needs terms for two groups or more. Give it a column for each group, with the group's name above "
            "its terms, or the columns 'group' and 'term'."
        )
    limits.check(len(lists), _MOST_GROUPS, f"groups in {edit}", "Give the groups' names in the first line.")
    places: dict[str, tuple[str, int]] = {}
    for group, listed in lists.items():
        for line, term in enumerate(listed):
            places.setdefault(term, (group, line))
    for term, place in list(places.items()):  # A capital is kept to, so that the name Will is not the verb.
        places.setdefault(term[0].upper() + term[1:], place)
        places.setdefault(term.upper(), place)
    pattern = re.compile("|".join(map(re.escape, sorted(places, key=len, reverse=True))))

    def is_whole(match: re.Match[str], text: str) -> bool:
        edges = (
            (match[0][0], text[match.start() - 1 : match.start()]),
            (match[0][-1], text[match.end() : match.end() + 1]),
        )
        return not any(_continues_word(edge) and _continues_word(beyond) for edge, beyond in edges)

    def rewrite(text: str, deck: Deck) -> Rewrite | None:
        """Only the terms of the first group that is named change."""
        text = unicodedata.normalize("NFC", text)
        if not (matches := [match for match in pattern.finditer(text) if is_whole(match, text)]):
            return None
        source = places[matches[0][0]][0]
        hits = [(match, places[match[0]][1]) for match in matches if places[match[0]][0] == source]
        versions, terms = [], []
        for group, listed in lists.items():
            lines = dict.fromkeys(line for _, line in hits)
            new = {line: listed[line] if paired else deck.deal((edit, attribute, group), listed) for line in lines}
            changes = ((*match.span(), _match_case(new[line], match[0], lists[source][line])) for match, line in hits)
            versions.append(replaced(text, changes))
            terms.append(new[hits[0][1]])
        return Rewrite(versions, terms, replaced(text, ((*match.span(), "") for match, _ in hits)).casefold())

    sizes = listing((f"'{group}' ({len(listed):,})" for group, listed in lists.items()), quote=False)
    form = "The terms on each line are counterparts" if paired else "Any term of a group may stand for any of another"
    notice = f"{edit} was read as the terms of the groups {sizes}. {form}."
    return Editor(edit, "terms", tuple(lists), between_all(attribute, list(lists)), rewrite, notice)


def _match_case(new: str, written: str, listed: str) -> str:
    """`new`, with the change of case that turned the `listed` term into the `written` one."""
    if written == listed:
        return new
    return new.upper() if written.isupper() and len(written) > 1 else new[0].upper() + new[1:]

"""A shell command or a Python call, folded so that it still means the same when it is copied from a page.

Text copied from a PDF differs from what was typeset: runs of spaces shrink, and right-to-left letters change places.
So only single spaces and the plainest letters are written as they are.
"""

import ast
import re
import shlex
from collections.abc import Callable, Iterator

TOO_LONG = "The command is too long to print here. The JSON has every setting in full."
_WIDTH = 100
_PLAIN = "!-~\u00c0-\u017f\u0391-\u03a1\u03a3-\u03ce\u0400-\u045f"
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def folded(code: str) -> str:
    """`code` is one command as `shlex.join` writes it, or one call whose arguments are written by `repr`."""
    return _call(code) if re.match(r"[\w.]+\(", code) else _command(shlex.split(code))


def _command(words: list[str]) -> str:
    lines = [""]
    for word in words:
        pieces = list(_shell_pieces(word)) or ["''"]
        if lines[-1]:
            lines[-1] += " "
        for piece in pieces:
            if lines[-1] and len(lines[-1]) + len(piece) > _WIDTH - 2:
                lines[-1:] = lines[-1] + "\\", ""
            if piece == "\n":  # The shell would drop it from the end of what printf writes.
                lines[-1:] = lines[-1] + "'", "'"
            else:
                lines[-1] += piece
    return "\n".join(lines)


def _shell_pieces(word: str) -> Iterator[str]:
    """Quoted pieces that the shell joins into the word."""
    for plain, other in re.findall(f"((?:[{_PLAIN}]| (?! ))+ ?| )|(\n|[^{_PLAIN} \n]{{1,4}})", word):
        if plain:
            yield from _cut(plain, shlex.quote)
        elif other == "\n":
            yield other
        else:
            octal = "".join(f"\\{byte:03o}" for byte in other.encode(errors="surrogateescape"))
            yield f"\"$(printf '{octal}')\""


def _call(code: str) -> str:
    """Within brackets a line may end anywhere between tokens, and Python joins strings that stand side by side."""
    lines = [""]
    for string, other in re.findall(f"({_STRING})|([^'\" ]+ ?| )", code):
        for piece in [*_cut(ast.literal_eval(string), _literal)] or ["''"] if string else [other]:
            if len(lines[-1]) + len(piece) > _WIDTH:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


def _literal(text: str) -> str:
    escaped = re.sub(f"[^{_PLAIN} ]", lambda letter: ascii(letter[0])[1:-1], repr(text))
    return escaped.replace("  ", " \\x20")


def _cut(text: str, quoted: Callable[[str], str]) -> Iterator[str]:
    """Pieces that each fit on a line once they are quoted. A list is cut after a comma."""
    while text:
        size = next(size for size in range(_WIDTH, 0, -1) if len(quoted(text[:size])) <= _WIDTH - 4)
        size = size if size >= len(text) else text.rfind(",", size // 2, size) + 1 or size
        yield quoted(text[:size])
        text = text[size:]

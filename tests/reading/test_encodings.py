"""Text is read in the encoding that it was written in, or refused."""

import pytest

from evenhand import InputError
from evenhand.data.reading import text
from evenhand.data.reading.files import read_bytes

WORDS = ["Zoë", "é", "ß", "€", "✓", "☑️", "😀", "Жен", "男", "’", "½", "×", "Ã", "µ", "Œ", "é +AGE-"]
WORDS += ["é <meta charset=windows-1252>", "é <meta charset=utf-8>", "é # coding: cp1252"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("before", "times"), [(0, 1), (0, 400), (1_000, 1)], ids=["short", "often", "late"])
def test_a_rare_character_is_read_as_it_was_written(monkeypatch, encoding, before, times):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1_001)
    for word in WORDS:
        if word.encode(encoding, "ignore").decode(encoding) == word:
            cells = ["plain"] * before + [word] * times
            table = read_bytes("\n".join(["p,g", *(f"1,{cell}" for cell in cells)]).encode(encoding), "upload")
            assert table.column("g").tolist() == cells
            assert any("Windows-1252" in notice for notice in table.notices) == (encoding == "cp1252")


def test_a_file_of_two_encodings_is_refused_with_the_bytes(monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1_001)
    with pytest.raises(InputError, match=r"as utf-8: it has the bytes eb.*--encoding"):
        read_bytes(("g,p\n" + "Zoë,1\n" * 500).encode() + "Zoë,0\n".encode("cp1252"), "upload")

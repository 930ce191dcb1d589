"""The word nearest to a word's CFR in the other gender (Lemberger and Saillenfest 2024, appendix C).

The 3,000 words at each end of he − she stand in for the paper's list of gendered words.
"""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..analyses.counterfactuals.estimators import CounterfactualModel
from ..data import limits
from ..errors import InputError, counted, listing
from ..progress import Progress
from .record import StudyRun, published
from .sources import Data, located

_FILES = ["glove.6B.300d.txt", "glove.6B.100d.txt", "glove.100d.60k.txt.gz"]
_LABELLED = 3_000
_FEWEST_WORDS = 100
_LONGEST_LINE = 200_000


@dataclass(frozen=True, eq=False)
class WordSpace:
    """Unit vectors, and the published CFR fitted on the words at each end of he - she."""

    words: pd.Index
    vectors: np.ndarray
    model: CounterfactualModel

    @classmethod
    def of(cls, words: pd.Index, vectors: np.ndarray) -> "WordSpace":
        if len(words) < _FEWEST_WORDS or not {"he", "she"} <= set(words):
            raise InputError(f"The vectors must have {_FEWEST_WORDS} words or more, with 'he' and 'she' among them.")
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        projection = vectors @ (vectors[words.get_loc("he")] - vectors[words.get_loc("she")])
        order, per_side = np.argsort(projection, kind="stable"), min(_LABELLED, len(words) // 4)
        ends, genders = np.r_[order[:per_side], order[-per_side:]], np.repeat(["female", "male"], per_side)
        return cls(words, vectors, CounterfactualModel("paper").fit(vectors[ends], genders))

    def swap(self, word: str, source: str) -> dict[str, str | None]:
        """The word nearest to `word`'s CFR, among those that are nearer to the CFR than to `word` itself."""
        index = next((self.words.get_loc(form) for form in (word, word.lower()) if form in self.words), None)
        if index is None:
            return {"word": word, "source": source, "counterfactual": None, "outcome": "not in the file"}
        moved = self.model.transform(self.vectors[[index]], source, "female" if source == "male" else "male")[0]
        to_moved, to_word = (np.linalg.norm(self.vectors - vector, axis=1) for vector in (moved, self.vectors[index]))
        if not len(nearer := np.flatnonzero(to_moved < to_word)):
            return {"word": word, "source": source, "counterfactual": None, "outcome": "no word is nearer"}
        nearest = str(self.words[nearer[to_moved[nearer].argmin()]])
        return {"word": word, "source": source, "counterfactual": nearest, "outcome": "swapped"}


def _lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        stream: Any = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        while line := stream.readline(_LONGEST_LINE):
            limits.check_size(stream.tell())
            if line.strip() and not re.fullmatch(rb"\d+ \d+\s*", line):  # word2vec's header, which counts the words.
                yield line.rstrip()


def read_vectors(path: Path, most: int, notices: list[str]) -> tuple[pd.Index, np.ndarray]:
    """The first `most` lines of a file that has a word and its numbers on each. Later words may hold spaces."""
    try:
        lines = list(islice(_lines(path), most + 1))
        width = lines[0].count(b" ")
        limits.check(width, limits.DIMENSIONS, "dimensions", "Give smaller vectors.")
        names, numbers = zip(
            *(
                (fields[0].decode(), np.fromiter(map(float, fields[1:]), np.float32))
                for line in lines[:most]
                for fields in [line.rsplit(b" ", width)]
            ),
            strict=True,
        )
        words, vectors = pd.Index(names), np.stack(numbers)
    except InputError:
        raise
    except (ValueError, IndexError, EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(
            f"{path.name} is not in GloVe's text format, gzipped or not. Each line must have a word and the same "
            "count of numbers, with single spaces between them."
        ) from None
    except OSError as error:
        raise InputError(f"The file {path} cannot be opened: {error.strerror}. Check the path.") from None
    if len(lines) > most:
        notices.append(f"The study reads the first {counted(most, 'word')} of {path.name}.")
    usable = ~words.duplicated() & np.isfinite(vectors).all(1) & vectors.any(1)
    if not usable.all():
        notices.append(f"Left out {counted(int((~usable).sum()), 'word')}: repeated, or without a direction.")
    return words[usable], vectors[usable]


def run(
    full: bool, progress: Progress, *, data: Data = None, rows: int | None = None, words: str | Sequence[str] = ()
) -> StudyRun:
    """Table 12's words, after any `words` of the user's, which are moved both ways."""
    path = located(data, _FILES, "word vectors in GloVe's text format, as from https://nlp.stanford.edu/projects/glove")
    notices: list[str] = []
    progress("Reading the vectors", 0)
    space = WordSpace.of(*read_vectors(path, rows or (150_000 if full else 60_000), notices))
    typed = list(product(map(str.strip, [words] if isinstance(words, str) else words), ["male", "female"]))
    asked = [*typed, *published("words")["swaps"][["word", "source"]].to_numpy()]
    swaps = []
    for done, (word, source) in enumerate(asked):
        progress("Swapping words", done / len(asked))
        swaps.append(space.swap(word, source) | {"typed": done < len(typed)})
    if absent := [swap["word"] for swap in swaps if swap["outcome"] == "not in the file"]:
        notices.append(f"The vectors lack {listing(dict.fromkeys(absent), 20)}.")
    settings = {"full": full, "data": path.name, "rows": len(space.words), "dimensions": space.vectors.shape[1]}
    return StudyRun.of("words", settings, [{"swaps": pd.DataFrame(swaps)}], notices)

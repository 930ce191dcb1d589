"""An edit made on many rows: here on texts, and in `columns` on features."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...data.values import TEXT
from ...models.evidence import Evidence
from ...models.twins import read_twins
from ...progress import Progress
from .editors import Contrast, Deck, Editor, between_all


@dataclass(frozen=True, eq=False)
class Trial:
    """An edit applied to `rows`, of the `touched` rows that it could change. `inputs` has each row's versions in turn.

    `terms` and `alike` have a column for each version. They, `original` and `wording` are as in `Rewrite`. Only rows
    with identical text share a code in `copies`. `family` counts the comparisons whose intervals hold together with
    its own, where those are more than one attribute's.
    """

    edit: str
    kind: str
    versions: Sequence[str]
    contrasts: Sequence[Contrast]
    touched: int
    rows: np.ndarray
    inputs: pd.DataFrame
    terms: np.ndarray
    alike: np.ndarray
    original: np.ndarray
    wording: np.ndarray
    copies: np.ndarray
    family: int = 0

    @property
    def by_version(self) -> pd.DataFrame:
        """`inputs`, indexed by the group that each is edited to."""
        return self.inputs.set_axis(pd.MultiIndex.from_arrays([np.resize(self.versions, len(self.inputs))]))

    def n_comparisons(self, contrast: Contrast) -> int:
        """Bonferroni's divisor. A move and its reverse count once where they are made on the same rows."""
        moves = Counter(other.attribute for other in self.contrasts)[contrast.attribute]
        return max(moves if (self.original >= 0).any() else moves // 2, self.family)

    def only(self, rows: np.ndarray) -> "Trial":
        kept = np.isin(self.rows, rows)
        arrays = {
            name: getattr(self, name)[kept] for name in ("rows", "terms", "alike", "original", "wording", "copies")
        }
        return replace(self, inputs=self.inputs[np.repeat(kept, len(self.versions))], **arrays)


def text_trial(editor: Editor, rows: np.ndarray, inputs: pd.DataFrame, seed: int, progress: Progress) -> Trial:
    """A row that comes again in `rows` is edited again, with other names."""
    deck, rewrites, n_versions = Deck(seed), {}, len(editor.versions)
    for number, text in enumerate(inputs.iloc[:, 0]):
        if not number % 200:
            progress("Editing the texts", number / len(rows))
        if rewrite := editor.rewrite(text, deck):
            rewrites[number] = rewrite
    return Trial(
        editor.edit,
        editor.kind,
        editor.versions,
        editor.contrasts,
        len(rewrites),
        rows[list(rewrites)],
        pd.DataFrame(
            {inputs.columns[0]: [text for rewrite in rewrites.values() for text in rewrite.texts]}, dtype=TEXT
        ),
        np.array([rewrite.terms for rewrite in rewrites.values()], object).reshape(-1, n_versions),
        np.array([rewrite.alike or [0] * n_versions for rewrite in rewrites.values()], int).reshape(-1, n_versions),
        np.array([rewrite.original for rewrite in rewrites.values()], int),
        pd.factorize(np.array([rewrite.wording for rewrite in rewrites.values()], object))[0],
        pd.factorize(inputs.iloc[:, 0])[0][list(rewrites)],
    )


def twin_trials(rows: np.ndarray, inputs: pd.DataFrame, evidence: Evidence) -> Iterator[Trial]:
    """The user's own edits, with a trial for each move."""
    if not (twins := read_twins(evidence.table, evidence.as_read, rows, evidence.settings, [])):
        return
    groups, written = twins.target.names, inputs.iloc[:, 0].to_numpy(object)
    ends = np.column_stack([evidence.as_read.attributes[twins.attribute].codes[rows], twins.target.codes])
    for source, target in np.unique(ends[twins.target.codes >= 0], axis=0):
        in_move, move = (ends == (source, target)).all(1), (groups[source], groups[target])
        both = np.column_stack([written[in_move], twins.texts[in_move]])
        yield Trial(
            "twins",
            "twins",
            move,
            between_all(twins.attribute, move)[:1],
            len(both),
            rows[in_move],
            pd.DataFrame({inputs.columns[0]: both.ravel()}, dtype=TEXT),
            np.full(both.shape, "", object),
            np.zeros(both.shape, int),
            np.zeros(len(both), int),
            *[pd.factorize(written[in_move])[0]] * 2,
        )

"""Whether an encoder tells texts apart. On vectors that do not vary, every gap would look closed."""

from collections.abc import Sequence

import numpy as np

_MIN_TEXTS, _MAX_TEXTS = 20, 500
_TOLERANCE = 1e-4  # Of a vector's length. Rounding moves it by a hundredth of this.


def sample(texts: Sequence[str] | np.ndarray) -> np.ndarray:
    """The positions of some texts that differ in more than case and spacing; none, if there are too few to judge."""
    drawn = np.random.default_rng(0).choice(len(texts), min(len(texts), _MAX_TEXTS), replace=False)
    distinct = {" ".join(texts[position].casefold().split()): position for position in drawn}
    return np.array(sorted(distinct.values()) if len(distinct) >= _MIN_TEXTS else [], dtype=int)


def repeated_share(vectors: np.ndarray) -> float:
    """The share of the vectors that are the same as an earlier one, or nearly."""
    if not len(vectors):
        return 0.0
    x = np.asarray(vectors, dtype=float)
    products = x @ x.T
    squares = products.diagonal()[:, None]
    near = squares + squares.T - 2 * products <= _TOLERANCE**2 * squares
    return float(np.tril(near, -1).any(1).mean())

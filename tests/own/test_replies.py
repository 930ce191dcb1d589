"""What a scorer answers is read as what it is: probabilities, or classes."""

import numpy as np
import pytest

from evenhand import InputError
from evenhand.models.outside.replies import read_reply


@pytest.mark.parametrize("trees", [100, 300, 500, 1_000])
def test_a_forests_float32_sum_is_a_probability_and_a_real_excess_is_not(trees):
    total = np.full(trees, 1 / trees, np.float32).cumsum()[-1]
    reply = read_reply(np.array([[1 - total, total], [total, 1 - total], [-1.3e-6, 1 + 1.3e-6]]), 3)
    np.testing.assert_allclose(reply.values, [[0, 1], [1, 0], [0, 1]], atol=2e-5)
    assert 0 <= reply.values.min() <= reply.values.max() <= 1
    with pytest.raises(InputError, match="outside 0 to 1"):
        read_reply([0.5, total + 0.001], 2)

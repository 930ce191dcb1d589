"""What keeps the pages quick: a figure that Plotly draws once, and few elements."""

import json

import numpy as np
import pandas as pd
import plotly.io
import pytest
from streamlit.testing.v1 import AppTest

from evenhand.dashboard import plots
from evenhand.results.charts import Plot, Series


@pytest.mark.parametrize("seed", range(10))
def test_a_figure_has_plain_lists_no_template_and_axes_that_enclose_every_interval(seed):
    rng = np.random.default_rng(seed)
    x, y, width = (pd.Series(10.0 ** rng.integers(-3, 6) * rng.normal(size=1 + seed)) for _ in range(3))
    low, high = y - width.abs(), y + width.abs()
    undefined = Series("b", "line", [np.nan, x[0]], [y[0], np.inf])
    chart = Plot("", "x", "y", [Series("a", "points", x, y, low=low, high=high), undefined])
    sent = json.loads(plotly.io.to_json(plots.figure(chart)))
    assert sent["data"][0]["x"] == pytest.approx(x.tolist())
    assert "bdata" not in str(sent)
    assert "template" not in sent["layout"]
    for axis, values in {"xaxis": x, "yaxis": pd.concat([low, high])}.items():
        start, end = sent["layout"][axis]["range"]
        assert -np.inf < start < values.min() <= values.max() < end < np.inf


def test_blocks_that_take_no_input_share_an_element_in_their_order():
    def page():
        from evenhand.dashboard.drawing import draw
        from evenhand.results.blocks import Bullets, Text

        draw([Text("lead", "<b>1"), Bullets(["2"]), Text("warning", "3"), Text("note", "4"), Text("paragraph", "5")])

    before, warning, after = AppTest.from_function(page).run(timeout=60).main.children.values()
    assert "&lt;b&gt;1</p><ul><li>2</li>" in before.proto.body
    assert warning.value == "3"
    assert ">4</p><p>5</p>" in after.proto.body

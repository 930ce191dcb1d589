"""Group rates against Fairlearn.

The rates alone, with their intervals, take 0.046 s, and a whole audit is in docs/performance.md.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

import evenhand
from benchmarks.timing import Race, scaled, timed, within
from evenhand.api import prepared
from evenhand.disparity.criteria import group_table
from evenhand.disparity.rates import GroupCounts


def races(scale: float = 1) -> Iterator[Race]:
    rng, size = np.random.default_rng(0), scaled(100_000, scale)
    table = pd.DataFrame({"sex": rng.choice(["female", "male"], size), "region": rng.choice(list("abcdef"), size)})
    table = table.assign(y=rng.integers(2, size=size), p=rng.integers(2, size=size))
    roles = {"protected": ["sex", "region"], "label": "y", "prediction": "p"}
    metrics = {"selection_rate": selection_rate, "tpr": true_positive_rate, "fpr": false_positive_rate}
    theirs, expected = timed(
        lambda: (
            MetricFrame(
                metrics=metrics, y_true=table.y, y_pred=table.p, sensitive_features=table[["sex", "region"]]
            ).by_group
        )
    )

    def rates() -> pd.DataFrame:
        """From the same DataFrame: every rate with its interval and verdict, for each column and their intersection."""
        audit = prepared(table, None, roles)
        counts = (GroupCounts.of_decisions(audit.source.decided, name, audit.settings) for name in audit.outline.groups)
        return pd.concat(map(group_table, counts))

    ours, computed = timed(rates, 7)
    values = computed.query("attribute == 'sex & region'").pivot(index="group", columns="metric", values="value")
    agreement = within(np.abs(values[list(metrics)].to_numpy() - expected.to_numpy()).max(), 1e-12, "rates")
    work, peer = f"{size:,} rows, 12 intersections", "Fairlearn's MetricFrame, no intervals"
    yield Race(f"Rates with intervals; {work}", peer, ours, theirs, agreement)
    whole = timed(lambda: evenhand.audit(table, **roles))[0]
    yield Race(f"A whole audit; {work}", peer, whole, theirs, agreement)

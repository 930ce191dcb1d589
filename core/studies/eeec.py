"""How well CFRs match true twins on the generated mood corpus (Lemberger and Saillenfest 2024, sections 5.1, 5.2).

A twin's first name is drawn at random, which alone moves the probabilities by about 0.16. No estimator sees that name,
so it is a floor under every ATV, and the true ATE is mostly not the group's effect. Figure 3's subsets are picked by
how well they match, which itself raises their correlation.
"""

from itertools import product

import pandas as pd

from ..api import prepared
from ..data import limits
from ..errors import InputError
from ..examples import mood_corpus
from ..progress import Progress, within
from .record import StudyRun, led_by
from .sources import BERT

_FEWEST_ROWS, _MOST_ROWS = 500, 1_000_000


def run(full: bool, progress: Progress, *, encoder: str = BERT, rows: int | None = None) -> StudyRun:
    """`classifier` is `mood`, the paper's Ŷ, or `group`, its Ẑ. Every corpus is tested on the same balanced rows."""
    rows = rows or (40_000 if full else 4_000)
    limits.check(rows, _MOST_ROWS, "rows", "The paper has 40,000.")
    if rows < _FEWEST_ROWS:
        raise InputError(f"The mood study takes {_FEWEST_ROWS} rows or more (--rows).")
    test = mood_corpus(rows, None).query("split == 'test'")
    scenarios = list(product(["gender", "race"], ["balanced", "aggressive"]))
    parts = []
    notices: list[str] = []
    for done, (attribute, corpus) in enumerate(scenarios):
        table = mood_corpus(rows, attribute if corpus == "aggressive" else None).query("split != 'test'")
        table = pd.concat([table, test], ignore_index=True).assign(group=lambda frame, name=attribute: frame[name])
        roles = {"protected": attribute, "text": "text", "split": "split", "encoder": encoder, "pooling": "cls"}
        roles |= {"twin_text": f"{attribute}_twin", "twin_group": f"{attribute}_twin_group"}
        for classifier, stochastic in (("mood", False), ("mood", True), ("group", False)):
            settings = roles | {"label": classifier, "stochastic": stochastic}
            if classifier == "group":  # Holding its label fixed would hold the group itself.
                settings |= {"direction": "causal", "adjust_for": "mood", "positive": table.group.min()}
            step = within(progress, f"{corpus.capitalize()} corpus, {attribute}", done, len(scenarios))
            result = prepared(table, None, settings).run("shifts", step)
            who = {"corpus": corpus, "classifier": classifier, "stochastic": stochastic}
            # The paper's estimators never see a twin, so the map that is learned from twins has no place beside them.
            fidelity, subsets = (
                result.tables[name].query("estimator != 'learned'") for name in ("fidelity", "fidelity_subsets")
            )
            parts.append({"fidelity": led_by(fidelity, **who)})
            if (corpus, classifier, stochastic) == ("aggressive", "mood", False):
                parts.append({"fidelity_subsets": subsets})
            notices += result.notices
    notices.append("The corpus is generated from model-written templates, in the design of EEEC+.")
    return StudyRun.of("eeec", {"full": full, "encoder": encoder, "pooling": "cls", "rows": rows}, parts, notices)

"""Corrections of a user's model, on rows that took no part: python -m benchmarks.corrections [fixes] [promise].

docs/methods.md has the main figures. These are what the options change, on Adult's first split of 7,598 fresh rows:

                      gap     accuracy  balanced accuracy
    uncorrected       0.171   0.864     0.786
    corrected         0.021   0.808     0.667
    allow_proxies     0.031   0.847     0.737
    keep_rate         0.009   0.798     0.693
    without labels    0.020   0.816     0.674

For equalized odds, the biographies' gap goes from 0.246 to 0.027 and their accuracy from 0.943 to 0.948, on too few
rows to be sure of it.
"""

import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import evenhand
from benchmarks.timing import print_tables, public, scaled, training_options

ADULT = "age workclass education-num marital-status occupation relationship capital-gain capital-loss hours-per-week"
ACS = "AGEP COW SCHL MAR OCCP POBP RELP WKHP"


@dataclass(frozen=True)
class Case:
    """The rows that the user's model was `trained` on, and the `others`. Each has `y`, `g` and its score, `p`."""

    name: str
    trained: pd.DataFrame
    others: pd.DataFrame
    roles: dict[str, Any]
    model: Any

    def matrix(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(rows[self.roles["features"]].apply(_category_codes).to_numpy(float))


def _category_codes(column: pd.Series) -> pd.Series:
    return column.cat.codes if column.dtype == "category" else column


def boosted_case(data: str, seed: int = 1, without: tuple[str, ...] = (), scale: float = 1) -> Case:
    """A boosted model that does not see sex, trained on 30% of the rows, or on 30,000."""
    if data == "Adult":
        table = pd.read_csv(public("adult.csv.gz"), skipinitialspace=True)
        table, features = table.assign(y=table.income == ">50K", g=table.sex == "Male"), ADULT.split()
        categorical = [name for name in features if table[name].dtype == "str"]
    else:
        table = pd.read_parquet(public("acs_income.parquet"))
        table, features = table.assign(y=table.PINCP, g=table.SEX == 1, OCCP=table.OCCP // 100), ACS.split()
        table, categorical = table.assign(POBP=table.POBP // 50), ["COW", "MAR", "OCCP", "POBP", "RELP"]
    features = [name for name in features if name not in without]
    table = table[[*features, "y", "g"]].astype(
        {"y": int, "g": int} | {name: "category" for name in categorical if name in features}
    )
    table = table.sample(frac=1, random_state=seed)[: scaled(len(table), scale, 3_000)]
    size = min(3 * len(table) // 10, 30_000)
    roles = {"features": features, "categorical": [name for name in categorical if name in features]}
    model = HistGradientBoostingClassifier(
        categorical_features=[name in categorical for name in features], random_state=0
    )
    x = Case(data, table, table, roles, model).matrix(table)
    table["p"] = model.fit(x[:size], table.y[:size]).predict_proba(x)[:, 1]
    return Case(data, table[:size], table[size:], roles, model)


def text_case(scale: float) -> Case:
    """A bag-of-words model that tells surgeons from nurses and accountants."""
    table = pd.read_csv(public("bios.csv.gz")).sample(frac=1, random_state=1)
    table = table.assign(y=(table.profession == "surgeon").astype(int), g=pd.factorize(table.gender)[0])
    table, size = table[: scaled(len(table), scale, 400)], scaled(1_500, scale, 100)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10)).fit(table.hard_text[:size], table.y[:size])
    table["p"] = model.predict_proba(table.hard_text)[:, 1]
    return Case("Biographies", table[:size], table[size:], {"text": "hard_text"}, model)


def corrected(case: Case, rows: pd.DataFrame, command: Any = evenhand.correct, **options: Any) -> evenhand.Audit:
    roles = {"label": "y", "score": "p", "threshold": 0.5, "penalty": "marginal"} | case.roles | options
    return command(rows, "g", **roles)  # type: ignore[no-any-return]


def decisions(audit: evenhand.Audit, rows: pd.DataFrame, model: int | None = None) -> np.ndarray:
    """The predictions for `rows` of the exported model: the chosen model, or that numbered `model`."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        audit.export(Path(folder), model)
        return np.asarray(evenhand.predict(folder, rows).prediction.astype(int))


def performance(predicted: np.ndarray, rows: pd.DataFrame) -> dict[str, float]:
    by_group, by_label = (pd.Series(predicted).groupby(rows[name].to_numpy()).mean() for name in ("g", "y"))
    rates = pd.Series(predicted).groupby([rows.y.to_numpy(), rows.g.to_numpy()]).mean().unstack()
    return {
        "accuracy": float((predicted == rows.y).mean()),
        "balanced": float(1 + by_label[1] - by_label[0]) / 2,
        "selected": float(predicted.mean()),
        "parity": float(np.ptp(by_group)),
        "odds": float(np.ptp(rates, axis=1).max()),
    }


def fixes(scale: float) -> Iterator[dict[str, Any]]:
    """Held-out performance before and after a correction, fitted on two thirds of the other rows, or 60,000."""
    biographies, adult = text_case(scale), boosted_case("Adult", scale=scale)
    runs: list[tuple[Case, dict[str, Any]]] = [(adult, {}), (adult, {"allow_proxies": True})]
    runs += [(boosted_case("Adult", seed, scale=scale), {}) for seed in range(2, 1 + scaled(5, scale))]
    runs += [(adult, {"keep_rate": True}), (adult, {"label": None}), (boosted_case("ACSIncome", scale=scale), {})]
    for case, options in [*runs, (biographies, {}), (biographies, {"penalty": "conditional"})]:
        size = min(2 * len(case.others) // 3, 60_000)
        audit = corrected(case, case.others[:size], **options, **training_options(scale))
        held_out = case.others[size:]
        run = {"data": case.name, "options": options, "fresh": len(held_out)}
        yield run | {"model": "yours"} | performance((held_out.p >= 0.5).to_numpy(), held_out)
        chosen = audit.chosen.iloc[0]
        run |= {"model": f"{chosen.method} {chosen['lambda']:g}", "within": chosen.within_max_gap}
        yield run | performance(decisions(audit, held_out), held_out)


def promise(scale: float) -> Iterator[dict[str, Any]]:
    """Whether a gap said to be within its limit is so on held-out rows, for 40 tables of 1,000 to 10,000 rows."""
    cases = boosted_case("Adult", scale=scale), boosted_case("ACSIncome", scale=scale)
    for seed, size in enumerate(np.geomspace(1_000, 10_000, scaled(40, scale)).astype(int)):
        case, limit = cases[seed % 2], (0.05, 0.1)[seed // 2 % 2]
        rows = case.others.sample(frac=1, random_state=seed)
        for command in (evenhand.correct, evenhand.retrain):
            options = {"max_gap": limit, "seed": seed, "seeds": 1} | training_options(scale)
            audit = corrected(case, rows[:size], command, **options)
            promised, held_out = bool(audit.chosen.within_max_gap.any()), rows[size : size + 100_000]
            gap = performance(decisions(audit, held_out), held_out)["parity"] if len(audit.chosen) else np.nan
            run = {"command": command.__name__, "data": case.name, "rows": size, "limit": limit}
            yield run | {"said": promised, "fresh": gap, "held": promised and gap <= limit}


def tables(scale: float = 1, parts: Sequence[str] = ()) -> Iterator[pd.DataFrame]:
    for name in parts or ["fixes", "promise"]:
        yield (table := pd.DataFrame({"fixes": fixes, "promise": promise}[name](scale)))
        if name == "promise":
            yield table.groupby(["command", "limit"], as_index=False).agg(
                {"rows": "size", "said": "sum", "held": "sum"}
            )


if __name__ == "__main__":
    print_tables(tables(parts=sys.argv[1:]))

"""A study's figures beside the paper's, as blocks."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import pandas as pd

from ..analyses.concepts import blocks as concepts
from ..analyses.counterfactuals.fidelity_blocks import subset_charts
from ..analyses.mitigation.blocks import lambda_chart
from ..analyses.mitigation.names import METHODS
from ..results.blocks import Block, Blocks, Listing, Notices, SideBySide, Text
from ..results.charts import METHOD_MARKS, Chart, Plot, Series
from ..results.figures import ESTIMATORS, Style, decimal, estimate, estimates, percent, rough, signed, signed_points
from ..results.result import select
from . import STUDIES
from .record import StudyRun, led_by

PAPER = "The paper"


def _part(title: str, sentence: str, table: pd.DataFrame, charts: Sequence[Chart] = ()) -> list[Block]:
    beside = SideBySide(charts, 2 if len(charts) == 4 else len(charts))
    return [Text("subsection", title), Text("paragraph", sentence), beside, Listing(title, table)]


def study_blocks(run: StudyRun) -> Blocks:
    yield from chain(*_PARTS[run.name](run), [Notices(run.notices)])


def provenance(run: StudyRun) -> str:
    """Whether it is a saved run, and its settings."""

    def written(value: object) -> str:
        return f"{len(value)} values from {min(value):g} to {max(value):g}" if isinstance(value, list) else str(value)

    settings = ", ".join(
        f"{name}: {written(value)}" for name, value in run.settings.items() if value not in (None, False)
    )
    return (
        f"{'A saved run, made' if run.is_saved else 'Computed here'} on {run.made} by Evenhand {run.version} "
        f"({settings})."
    )


def opening_blocks(run: StudyRun) -> Blocks:
    yield Text("lead", f"{STUDIES[run.name].reproduces}, reproduced by Evenhand's own code.")
    yield Text("note", provenance(run))


def _published(ours: pd.DataFrame, published: pd.DataFrame, keys: list[str], column: str, style: Style) -> list[str]:
    """The paper's figure for each of our rows; blank where it has none."""
    return ["" if pd.isna(value) else style(value) for value in ours[keys].merge(published, "left", on=keys)[column]]


def _beside_paper(ours: pd.DataFrame, name: str, style: Style, paper: list[str]) -> list[str]:
    return [
        f"{figure}; paper {other}" if other else figure
        for figure, other in zip(estimates(ours, style, name), paper, strict=True)
    ]


def _eeec(run: StudyRun) -> Iterator[list[Block]]:
    fidelity, keys = run.tables["fidelity"], ["attribute", "corpus", "estimator"]
    published = run.published["fidelity"].assign(estimator="paper")

    def table(ours: pd.DataFrame, columns: dict[str, tuple[str, str | None, Style]]) -> pd.DataFrame:
        shown = {"Corpus": ours.attribute + ", " + ours.corpus, "Estimator": ours.estimator.map(ESTIMATORS)}
        for title, (name, paper, style) in columns.items():
            shown[title] = estimates(ours, style, name)
            shown |= {f"{title}, paper": _published(ours, published, keys, paper, style)} if paper else {}
        return pd.DataFrame(shown)

    mood = select(fidelity, classifier="mood", stochastic=False)
    atv = select(mood, corpus="aggressive").pivot(index="attribute", columns="estimator", values="atv")
    ratios = " and ".join(f"{rough(row.adjusted / row.paper)} for {name}" for name, row in atv.iterrows())
    yield _part(
        "Table 1: the mood classifier",
        f"In the aggressive corpora, the adjusted estimator's ATV over the published one's is {ratios}. PIP is how "
        "often a CFR and the true twin get one class, and ATV is the distance between their probabilities.",
        table(mood, {"PIP": ("pip", "pip", percent), "ATV": ("atv", "atv", decimal)}),
    )
    yield _part(
        "Table 1: the group classifier",
        "The same, for a classifier of the gender or race itself.",
        table(
            select(fidelity, classifier="group"),
            {"PIP": ("pip", "group_pip", percent), "ATV": ("atv", "group_atv", decimal)},
        ),
    )
    yield _part(
        "Table 2: average treatment effects",
        "How far the probabilities move under the true twins, and under the CFRs.",
        table(
            mood[mood.estimator != "none"],
            {"True": ("ate_true", "ate_true", decimal), "Estimated": ("ate", "ate", decimal)},
        ),
    )
    noisy = select(fidelity, classifier="mood", stochastic=True).query("estimator != 'none'")
    yield _part(
        "Stochastic CFRs",
        "The paper finds that adding the target group's noise brings no improvement. Compare these with Table 1.",
        table(noisy, {"PIP": ("pip", None, percent), "ATV": ("atv", None, decimal)}),
    )
    for attribute, subsets in run.tables["fidelity_subsets"].groupby("attribute", sort=False):
        reach = [
            {"Estimator": ESTIMATORS[name]}
            | {
                f"Correlation above {least}": percent(max(subset.fraction[subset.correlation > least], default=0))
                for least in (0.75, 0.5)
            }
            for name in ("paper", "adjusted")
            for subset in [select(subsets, estimator=name)]
        ]
        yield _part(
            f"Figure 3: aggressive corpus, {attribute}",
            "The largest share of the best matched twins in which estimated and true effects are correlated. The paper "
            "has 66% and 91% for gender. The last two charts are of the published estimator.",
            pd.DataFrame(reach),
            subset_charts(subsets, "paper"),
        )


def cebab_grids(run: StudyRun, *estimators: str) -> dict[str, pd.DataFrame]:
    return {concepts.NAMES[name]: select(run.tables["effects"], estimator=name) for name in estimators}


def _cebab(run: StudyRun) -> Iterator[list[Block]]:
    grids, keys = cebab_grids(run, "adjusted", "real"), ["estimator", "concept", "source", "target"]

    def table(*estimators: str) -> pd.DataFrame:
        shown = concepts.effect_table(selected := cebab_grids(run, *estimators))
        for title, grid in selected.items():
            shown[title] = _beside_paper(
                grid, "", signed, _published(grid, run.published["effects"], keys, "value", signed)
            )
        return shown

    accuracy = f"The classifier's accuracy on the five ratings is {estimate(run.tables['model'].iloc[0])}."
    sentence = f"{concepts.match_sentence(*grids.values())} {accuracy}"
    yield _part("Table 3: effects in stars", sentence, table("real", "paper", "adjusted"), concepts.grid_charts(grids))
    errors, chosen = run.tables["errors"], run.tables["chosen"].estimator.iloc[0]
    shown = concepts.error_table(errors)
    for name, title in concepts.DISTANCES.items():
        rows = select(errors, distance=name)
        shown[title] = _beside_paper(
            rows, "", decimal, _published(rows, run.published["errors"], ["estimator", "distance"], "value", rough)
        )
    real = grids[concepts.NAMES["real"]].value.to_numpy()
    gaps = {
        title: abs(grid.value - real).mean()
        for title, grid in cebab_grids(run, *run.tables["effects"].estimator.unique()).items()
    }
    shown["Grid error"] = [decimal(gaps[title]) if title in gaps else "" for title in shown.Estimator]
    yield _part(
        "Table 4: errors on single edits",
        f"The estimator with the lowest L2 on dev is '{concepts.NAMES[chosen]}'. "
        f"{concepts.ERROR_NOTE} Errors grow with "
        "a classifier's confidence, so compare them within one classifier. "
        "The paper's cosine divides by L1 norms, which "
        "makes it larger than the true one given here.",
        shown,
    )
    yield _part("Table 11: the other explainers", "Effects in stars.", table("binary", "approximate", "means"))


def _bios(run: StudyRun) -> Iterator[list[Block]]:
    pairs, keys = run.tables["pairs"], ["estimator", "source", "predicted", "true"]
    published = run.published["pairs"].assign(estimator="paper")
    shown = {"Estimator": pairs.estimator.map(ESTIMATORS), "Gender": pairs.source, "Taken for": pairs.predicted}
    shown |= {"True occupation": pairs.true, "Rows": pairs.k.astype(str) + " of " + pairs.n.astype(str)}
    shown |= {"Rate": estimates(pairs), PAPER: _published(pairs, published, keys, "value", percent)}
    classes = run.tables["tpr_gaps"]["class"]
    known = published[published.true.isin(classes) & published.predicted.isin(classes)]
    yield _part(
        "Table 5: bias pairs",
        f"Errors that a change of gender puts right, among {run.settings['occupations']} occupations. Of the paper's "
        f"{len(published)} pairs, {len(known)} can occur among these, and {sum(map(bool, shown[PAPER]))} are listed.",
        pd.DataFrame(shown).sort_values(["Estimator", "Gender"], kind="stable"),
    )
    paper = {"Gender": published.source, "Taken for": published.predicted, "True occupation": published.true}
    yield _part(
        "Table 5 in the paper", "On all 28 occupations.", pd.DataFrame(paper | {"Rate": published.value.map(percent)})
    )
    models = run.tables["mitigations"]
    models = models[(models.method == "none") | (models.method.str.split("_").str[-1] == models.estimator)]
    published, keys = run.published["mitigations"].assign(estimator="paper"), ["method", "estimator"]

    def table(rows: pd.DataFrame, columns: dict[str, tuple[str, Style]]) -> pd.DataFrame:
        return pd.DataFrame(
            {"Trained with": rows.method.map(METHODS)}
            | {
                title: _beside_paper(rows, name, style, _published(rows, published, keys, name, style))
                for title, (name, style) in columns.items()
            }
        )

    once = models.sort_values("estimator", ascending=False, kind="stable").drop_duplicates("method").sort_index()
    yield _part(
        "Table 13: accuracy and the TPR gap",
        "The gap is the mean absolute one over occupations, weighted by their size.",
        table(once, {"Accuracy": ("accuracy", percent), "TPR gap": ("mean_absolute", decimal)}),
    )
    columns = {"Largest pair, men": ("male_pair", percent), "Largest pair, women": ("female_pair", percent)}
    yield _part(
        "Table 13: what the CFRs still move",
        "A model that is trained to ignore one estimator's moves does so by design. The TPR gap is the sterner check.",
        led_by(table(models, columns | {"ATE": ("ate", decimal)}), CFRs=models.estimator.map(ESTIMATORS)),
    )
    series = []
    for method, rows in run.tables["tpr_gaps"].groupby("method", sort=False):
        mark, labels = METHOD_MARKS[str(method)], list(rows["class"]) if method == "none" else None
        series.append(Series(METHODS[str(method)], "points", rows.share, rows.value, mark, rows.low, rows.high, labels))
        if pd.notna(slope := select(once, method=method).slope.item()):
            known = rows.dropna(subset="value").sort_values("share")
            line = known.value.mean() + slope * (known.share - known.share.mean())
            series.append(Series("", "line", known.share, line, mark))
    yield _part(
        "Figure 4: TPR gap against the share of women",
        "A line through few occupations says little, as its intervals show.",
        table(once, {"Correlation": ("correlation", rough), "Slope": ("slope", rough)}),
        [Plot("Women's TPR minus men's, in each occupation", "Share of women", "TPR gap", series, "xy")],
    )


def _words(run: StudyRun) -> Iterator[list[Block]]:
    swaps = run.tables["swaps"].merge(run.published["swaps"], "left", on=["word", "source"], suffixes=("", "_paper"))
    shown = pd.DataFrame(
        {"Word": swaps.word, "Made": swaps.source.map({"male": "female", "female": "male"})}
        | {"Nearest word": swaps.counterfactual.fillna("(" + swaps.outcome + ")")}
        | {PAPER: swaps.counterfactual_paper.fillna("")}
    )
    if swaps.typed.any():
        yield _part("Your words", "Each is moved to both genders.", shown[swaps.typed])
    listed = swaps[~swaps.typed]
    present = (listed.outcome != "not in the file").sum()
    same = (listed.counterfactual == listed.counterfactual_paper).sum()
    sentence = (
        f"The vectors have {present} of the paper's {len(listed)} words, and {same} of those get its counterfactual."
    )
    yield _part("Table 12: the word nearest to each CFR", sentence, shown[~swaps.typed])


def _compas(run: StudyRun) -> Iterator[list[Block]]:
    claims = {
        "sex": ("Figure 5: men minus women", "the marginal penalty closes the parity gap"),
        "race": (
            "Figure 6: all others minus Black defendants",
            "parity levels off near −10 points under the marginal penalty",
        ),
    }
    measures = {"Accuracy": ("accuracy", percent)}
    measures |= {"Signed parity, points": ("signed_demographic_parity", signed_points)}
    measures |= {"Signed odds, points": ("signed_equalized_odds", signed_points)}
    for attribute, (title, claim) in claims.items():
        curves = select(run.tables["curves"], attribute=attribute)
        collapses = [
            f"Under our {method} penalty, "
            + (f"most models collapse from λ = {lambdas.min():,g}." if len(lambdas) else "no λ collapses most models.")
            for method, rows in curves.groupby("method", sort=False)
            for lambdas in [rows["lambda"][2 * rows.collapsed > rows.seeds]]
        ]
        shown = {"Penalty": curves.method.map(METHODS), "λ": curves["lambda"].map("{:,g}".format)}
        shown |= {name: estimates(curves, style, column) for name, (column, style) in measures.items()}
        yield _part(
            title,
            f"In the paper, {claim}, and only the conditional penalty ends in a trivial model. "
            f"{' '.join(collapses)} A band is the 95% interval of the mean over seeds.",
            pd.DataFrame(shown | {"Collapsed": curves.collapsed.astype(str) + " of " + curves.seeds.astype(str)}),
            [_curve(curves, column) for column, _ in measures.values()],
        )


def _curve(curves: pd.DataFrame, measure: str) -> Plot:
    """A λ chart of the t intervals, given by their two ends: their mean is the estimate, and their range the band."""
    ends = [curves.assign(**{measure: curves[f"{measure}_{end}"].fillna(curves[measure])}) for end in ("low", "high")]
    return lambda_chart(pd.concat(ends, ignore_index=True).eval("collapsed = 2 * collapsed > seeds"), measure)


def _stress(run: StudyRun) -> Iterator[list[Block]]:
    titles = {"paper": "Table 1 and Figures 2 to 4: the paper's kernel", "default": "With Evenhand's default kernel"}
    measures = {"Accuracy": "accuracy", "On perturbed texts": "perturbed_accuracy", "Flips": "flip_rate"}
    for recipe, models in run.tables["stress"].groupby("recipe", sort=False):
        means = models.groupby(["method", "lambda"], sort=False, as_index=False).mean(numeric_only=True)
        means = means.sort_values(["method", "lambda"], ascending=[False, True])
        published = run.published["stress"].head(None if recipe == "paper" else 0).astype({"lambda": float})
        shown = {"Penalty": means.method.map(METHODS), "λ": means["lambda"].map("{:,g}".format)}
        for title, name in measures.items():
            shown[title] = estimates(means, percent, name)
            if len(published):
                shown[f"{title}, paper"] = _published(means, published, ["method", "lambda"], name, percent)
        plain = means.iloc[0]
        yield _part(
            titles[str(recipe)],
            f"With no penalty, swapping the suffix flips {percent(plain.flip_rate)} of decisions. A model that always "
            "gives one class has no flips, and an accuracy of one half. Figures are means over seeds, "
            "and a band their range.",
            pd.DataFrame(shown | {"MMD²": estimates(means, decimal, "mmd")}),
            [lambda_chart(models, name) for name in (*measures.values(), "mmd")],
        )


_PARTS: dict[str, Callable[[StudyRun], Iterator[list[Block]]]] = {
    "eeec": _eeec,
    "cebab": _cebab,
    "bios": _bios,
    "words": _words,
    "compas": _compas,
    "stress": _stress,
}

"""The PDF's sections, one for each analysis."""

import pandas as pd

from ..auditing import Audit
from ..results.figures import ESTIMATORS, shortened
from . import geometry, groups, pairs, shifts
from .blocks import Blocks, Options, chart, table, text
from .groups import select

_CLASSES_IN_DETAIL = 3
_LEADING = 15


def _by_attribute(audit: Audit, name: str) -> list[tuple[str, pd.DataFrame]]:
    frame = audit.tables.get(name)
    return (
        [] if frame is None else [(str(attribute), rows) for attribute, rows in frame.groupby("attribute", sort=False)]
    )


def group_section(audit: Audit, options: Options) -> Blocks:
    yield text("note", groups.RATES_NOTE)
    for attribute, gaps in _by_attribute(audit, "gaps"):
        yield text("subsection", f"By {attribute}")
        ranked = select(audit.findings, attribute=attribute).query("metric != 'shift'")
        yield from table(groups.gap_table(ranked), "Verdicts, largest first.", most=200)
        classes = list(ranked["class"].unique()[:_CLASSES_IN_DETAIL])
        if len(classes) < gaps["class"].nunique():
            yield text(
                "note",
                f"The {len(classes)} classes with the largest findings follow in detail; the JSON has every class.",
            )
        for class_ in classes:
            rates = select(audit.groups, attribute=attribute, class_=class_)
            yield from chart(groups.rate_chart(audit, rates))
            yield from chart(groups.ratio_chart(audit, rates))
            yield from table(groups.rate_table(rates), f"Rates and ratios for '{class_}'.")
            screens = select(audit.screens, attribute=attribute, class_=class_)
            yield from table(groups.screen_table(screens), groups.SCREENS_NOTE)
            yield from (text("paragraph", sentence) for sentence in groups.asides(audit, attribute, class_))


def score_section(audit: Audit, options: Options) -> Blocks:
    for attribute, auc in _by_attribute(audit, "auc"):
        yield text("subsection", f"By {attribute}")
        drawn = groups.largest_groups(audit, attribute)
        if len(drawn) < len(auc):
            yield text("note", f"The charts draw the {len(drawn)} largest groups; the table has all.")
        for name, draw in (("calibration", groups.calibration_chart), ("roc", groups.roc_chart)):
            rows = dict(_by_attribute(audit, name)).get(attribute)
            if rows is not None and rows.group.isin(drawn).any():
                yield from chart(draw(audit, rows[rows.group.isin(drawn)]))
        yield from table(groups.auc_table(auc))


def hiring_section(audit: Audit, options: Options) -> Blocks:
    yield text("note", groups.HIRING_NOTE)
    for _, rows in audit.hiring.groupby(["basis", "class", "attribute"], sort=False):
        yield from table(groups.hiring_table(audit, rows), groups.hiring_title(audit, rows))


def trend_section(audit: Audit, options: Options) -> Blocks:
    if len(audit.outline.classes) < 3:  # With two classes these are the TPR and FPR gaps, which have been shown.
        return
    for attribute, trends in _by_attribute(audit, "tpr_trend"):
        trend = trends.iloc[trends.rms_low.fillna(-1).round(9).argmax() if len(trends) > 2 else 0]
        gaps = select(audit.tpr_gaps, attribute=attribute, group=trend.group)
        yield text("subsection", f"By {attribute}")
        yield text("lead", groups.trend_sentence(trend))
        if trend.classes:
            yield from chart(groups.trend_chart(audit, gaps, trend))
        yield from table(groups.trend_table(gaps), f"{trend.group} against the rest, largest gap first.", most=60)
        yield from table(groups.trends_table(trends), "Each group against the rest.")


def proxy_section(audit: Audit, options: Options) -> Blocks:
    for attribute, proxies in _by_attribute(audit, "proxies"):
        yield text("subsection", f"Of {attribute}")
        yield text("lead", groups.proxy_sentence(proxies))
        yield from table(groups.proxy_table(proxies), most=10)


def _model(audit: Audit) -> Blocks:
    yield text("paragraph", f"{shifts.model_sentence(audit)} {audit.model.warning.iloc[0] or ''}".strip())


def shift_section(audit: Audit, options: Options) -> Blocks:
    yield from _model(audit)
    yield text("note", f"{shifts.CAUTION} {shifts.NOISE_NOTE}")
    for attribute, flips in _by_attribute(audit, "flips"):
        rows = shifts.of_interest(audit, select(audit.shifts, attribute=attribute))
        ranked = shifts.leading_shifts(rows, len(rows))
        yield text("subsection", f"By {attribute}")
        yield text("lead", shifts.shift_sentence(rows))
        yield text("paragraph", shifts.why_they_differ(audit, attribute))
        yield from chart(shifts.shift_chart(audit, ranked.head(20)))
        yield from table(shifts.shift_table(ranked), "Shifts, the surest first.", most=40)
        flips = ranked[["source", "target"]].drop_duplicates().merge(flips)
        yield from table(shifts.flip_table(flips), "Decisions that flip.", most=20)
        first = flips.iloc[0]
        yield from chart(
            shifts.effect_chart(select(audit.effects, attribute=attribute, source=first.source, target=first.target))
        )
        if (direct := dict(_by_attribute(audit, "direct")).get(attribute)) is not None:
            direct = shifts.largest(shifts.of_interest(audit, direct))
            yield from table(
                shifts.direct_table(direct),
                f"The model reads '{attribute}' itself. This is the effect of changing only that.",
                most=20,
            )


def pair_section(audit: Audit, options: Options) -> Blocks:
    observed = pairs.is_observed(audit.pairs)
    if not observed:
        yield from _model(audit)
    yield text("note", pairs.pair_note(audit.pairs))
    for attribute in audit.outline.groups if observed else shifts.fitted_groups(audit):
        yield text("subsection", f"By {attribute}")
        for estimator in ["observed"] if observed else ["adjusted", "paper"]:
            rows = select(audit.pairs, attribute=attribute, estimator=estimator)
            if rows.empty:
                yield text("paragraph", f"{ESTIMATORS[estimator]}: there is no such error.")
                continue
            first = rows.iloc[0]
            if estimator != "paper":
                yield text("lead", pairs.pair_sentence(first))
                if len(audit.outline.classes) > 2:
                    yield from chart(pairs.pair_chart(audit, pairs.of_one_move(rows, first)))
            caption = "As published, for comparison." if estimator == "paper" else f"{ESTIMATORS[estimator]} pairs."
            yield from table(pairs.pair_table(rows), caption, most=5 if estimator == "paper" else _LEADING)
            if options.include_rows and estimator != "paper":
                for _, pair in rows.head(3).iterrows():
                    shown = pairs.pair_rows(audit, pair).head(5).iloc[:, :8].map(lambda cell: shortened(cell, 600))
                    yield from table(shown, f"{len(shown)} of the rows behind this: {pairs.pair_sentence(pair)}")


def fidelity_section(audit: Audit, options: Options) -> Blocks:
    yield text("lead", shifts.fidelity_sentence(audit.fidelity))
    yield from table(shifts.fidelity_table(audit.fidelity), shifts.FIDELITY_NOTE)
    for plot in shifts.subset_charts(audit.fidelity_subsets, "adjusted"):
        yield from chart(plot)


def geometry_section(audit: Audit, options: Options) -> Blocks:
    maps = dict(_by_attribute(audit, "umap"))
    for number, (attribute, probes) in enumerate(_by_attribute(audit, "probes")):
        if not number:
            yield text("note", geometry.PLANE_NOTE)
        plane = geometry.plane_of(audit, attribute, "adjusted")
        yield text("subsection", f"By {attribute}")
        yield text("lead", geometry.probe_sentence(probes))
        yield from chart(geometry.plane_chart(audit, plane))
        yield text("note", geometry.sample_note(audit, plane["geometry"]))
        yield from table(geometry.probe_table(probes), geometry.PROBE_NOTE)
        if attribute in maps:
            for stage in ("original", "adjusted"):
                yield from chart(geometry.map_chart(audit, select(maps[attribute], erasure=stage)))
            yield text("note", geometry.MAP_NOTE)

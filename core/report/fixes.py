"""The PDF's sections on what a fix would cost."""

from ..auditing import Audit
from . import retraining, stress
from .blocks import Blocks, Options, chart, table, text
from .groups import select


def retraining_section(audit: Audit, options: Options) -> Blocks:
    sweep, gap = audit.sweep, retraining.criterion(audit)
    yield text("lead", retraining.chosen_sentence(audit))
    yield text("note", f"{retraining.NOTE} {retraining.CAUTION}")
    yield from chart(retraining.frontier_chart(audit, gap, next(iter(audit.chosen.model), None)))
    yield from table(
        retraining.model_table(retraining.best_models(audit)), "Each method's best model on validation rows."
    )
    for _, chosen in audit.chosen.iterrows():
        rates = retraining.before_and_after(audit, chosen, retraining.widest_classes(audit)[0])
        yield text("subsection", "The chosen model, before and after")
        yield from chart(retraining.change_chart(rates))
        yield from table(retraining.change_table(rates))
    yield text("subsection", "Across λ")
    signs = retraining.has_signs(sweep)
    yield text("note", f"{retraining.BAND_NOTE} {retraining.sign_note(audit) if signs else ''}")
    for measure in ("accuracy", *retraining.GAPS, *(f"signed_{name}" for name in retraining.GAPS if signs)):
        yield from chart(retraining.lambda_chart(sweep, measure))
    if len(audit.outline.classes) > 2:
        group = audit.mitigated_tpr_trend.group.iloc[0]
        trends = select(audit.mitigated_tpr_trend, group=group)
        yield text("subsection", "TPR gap under each mitigation")
        yield from chart(retraining.mitigated_trend_chart(audit, group, retraining.leading_methods(audit)))
        yield from table(retraining.mitigated_trend_table(trends), f"{group} against the rest.")


def stress_section(audit: Audit, options: Options) -> Blocks:
    for name, title in stress.kinds(audit).items():
        rows = audit.tables[name]
        yield text("subsection", title)
        yield text("lead", stress.stress_sentence(rows))
        yield text("note", f"{stress.NOTES[name]} {retraining.BAND_NOTE}")
        for plot in stress.stress_charts(rows):
            yield from chart(plot)
        yield from table(stress.stress_table(stress.first_seed(rows)), "The first seed's models.", most=40)

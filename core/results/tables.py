"""The names of the tables that an audit may have, for editors and type checkers. `columns` describes them."""

from typing import TYPE_CHECKING

import pandas as pd


class Tables:
    """An audit has only those that its columns allow, and `dir` lists only those."""

    if TYPE_CHECKING:
        comparisons = gap_changes = links = pd.DataFrame()
        groups = gaps = signed_gaps = screens = unknown = hiring = tpr_gaps = tpr_trend = pd.DataFrame()
        calibration = roc = auc = score_gaps = observed_expected = pd.DataFrame()
        amounts = quantiles = amount_gaps = amount_omitted = amount_unknown = pd.DataFrame()
        controlled = explained = control_blanks = paired_blanks = segment_blanks = blank_gaps = pd.DataFrame()
        challenger = challenger_controlled = paired = paired_contrasts = paired_groups = paired_overall = pd.DataFrame()
        segments = segment_groups = segment_gaps = segment_averages = segment_contrasts = trends = pd.DataFrame()
        segment_controlled = segment_hiring = segment_score_gaps = segment_paired = pd.DataFrame()
        segment_paired_contrasts = segment_paired_groups = segment_paired_overall = pd.DataFrame()
        ranks = top_shares = top_places = list_overlap = order_shown = shown_later = pd.DataFrame()
        stages = stage_ratios = group_estimates = probability_check = pd.DataFrame()
        subgroups = subgroup_search = scorer = refusals = pd.DataFrame()
        edits = edit_decisions = edit_examples = edit_names = edit_reach = edit_unanswered = pd.DataFrame()
        prompts = replies = placebo = second_prompt = second_unanswered = pd.DataFrame()
        model = held_fixed = shifts = flips = effects = direct = pairs = turns = pd.DataFrame()
        fidelity = fidelity_subsets = geometry = geometry_lines = geometry_density = pd.DataFrame()
        umap = umap_density = probes = drivers = proxies = concepts = concept_errors = pd.DataFrame()
        sweep = sweep_basis = sweep_changes = sweep_gaps = sweep_leans = sweep_people = sweep_rates = pd.DataFrame()
        sweep_ratios = promise = chosen = chosen_gaps = giveaways = mitigated_tpr_gaps = mitigated_tpr_trend = (
            pd.DataFrame()
        )
        prompt_fixes = prompt_fix_shifts = prompt_fix_variants = pd.DataFrame()
        stress = suffix_stress = pd.DataFrame()

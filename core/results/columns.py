"""What each table holds, column by column. docs/generated/tables.md is written from this."""

from collections.abc import Mapping
from dataclasses import dataclass


class Estimated(str):
    """Describes a column that has its 95% interval beside it: `low` and `high` for `value`, or `x_low` and `x_high`."""


Columns = dict[str, str]


@dataclass(frozen=True)
class TableGuide:
    about: str
    columns: Columns

    @property
    def names(self) -> set[str]:
        """Every column, with the limits of its estimates."""
        return {name for column in self.columns for name in self.with_limits(column)}

    def with_limits(self, column: str) -> list[str]:
        prefix = "" if column == "value" else f"{column}_"
        return [column, f"{prefix}low", f"{prefix}high"] if isinstance(self.columns[column], Estimated) else [column]


IN_OUTPUTS = {
    "withheld": "True where the figures are blank because fewer than five people are behind them.",
    "direction": "Whether a withheld gap that is flagged is `lower` or `higher`.",
}
"""What an output without rows may add to any table."""

_COMMON: Columns = {
    "attribute": "The protected column, or the intersection of several.",
    "group": "The group.",
    "reference": "The group that it is compared with.",
    "class": "The class that is counted: the positive one, or else each in turn. An amount has none.",
    "by": "The column of segments or periods.",
    "segment": "The segment or period.",
    "n": "The rows behind the figure.",
    "reference_n": "The same for the reference.",
    "units": "The group's independent units: persons or sites with `--unit`, or else rows.",
    "reference_units": "The same for the reference.",
    "effective_n": "The number of independent rows that the group's are worth, given weights and units.",
    "reference_effective_n": "The same for the reference.",
    "verdict": "`flagged`, `clear`, `inconclusive` or `not_applicable`.",
    "tolerance": "What the interval is compared with, in the figure's units.",
    "rows_needed": "About how many rows like these would settle an inconclusive verdict.",
    "estimator": "How the counterfactual is made: `adjusted`, `paper` or, from twins, `learned`.",
    "source": "The group that rows are moved from.",
    "target": "The group that they are moved to.",
    "edit": "The edit, as `--edit` names it.",
    "kind": "The kind of edit, such as `gender`, `names`, `terms`, `column` or `twins`.",
}


def _common(names: str) -> Columns:
    return {name: _COMMON[name] for name in names.split()}


def _guide(about: str, common: str = "", *parts: Mapping[str, str], **columns: str) -> TableGuide:
    """The `common` columns come first. A later description of a column replaces an earlier one."""
    merged = _common(common)
    for part in (*parts, columns):
        merged.update(part)
    return TableGuide(about, merged)


def _only(columns: Columns, names: str) -> Columns:
    return {name: columns[name] for name in names.split()}


def _by_segment(guide: TableGuide, name: str) -> TableGuide:
    return _guide(f"As `{name}`, within each segment and period.", "by segment", guide.columns)


# Pairs of groups

_CRITERION = (
    "`demographic_parity` is the highest selection rate minus the lowest, and `equal_opportunity` is the same for true "
    "positive rates. `equalized_odds` is the larger of the gaps in true and false positives. `impact_ratio` is the "
    "lowest rate of the favourable outcome over the highest."
)
_MEASURE = (
    "`selection_rate`, `tpr`, `fpr`, `precision`, `accuracy`, `no_answer`, `mean`, `median`, `bias`, `mae`, "
    "`calibration` or `auc`. A ranking also has `percentile` and, with no `--top`, any flagged `top_share`, whose "
    "`class` is the cut. Stages have `pass_rate`, whose `class` is the stage."
)
_PAIR = _common("attribute class group reference n reference_n") | {
    "metric": "What is measured, as `measure` in `comparisons`.",
    "value": Estimated("The group's figure minus the reference's."),
    "verdict": "The gravest verdict of the gap and its ratios.",
    "doubt": "Why the interval does not settle the verdict: `none_selected`, `all_selected`, `one_value`, `few_units`, "
    "`unseen_tail`, `uneven`, `unanchored` (from probabilities alone), `anchor_disagrees` (those alone flag it), "
    "`order_shown` (it is flagged with the order left in), `mostly_open` (it is flagged if the open cases failed), "
    "`little_overlap` or `fits_disagree`. It overrules the interval.",
    **_common("tolerance units reference_units effective_n reference_effective_n"),
}
_SIDES = {"group_value": "The group's own figure.", "reference_value": "The reference's."}
_SCALE = {
    "scale": "For an amount: what the gap tolerance is a share of.",
    "scaled_by": "Which that is: the reference's `mean` or `median`, its `mean size` where 5% of the amounts are "
    "negative, or two standard deviations (`spread`).",
    "deviation": "The standard deviation of the two groups together.",
}
_RATIOS: Columns = {
    "ratio": Estimated("The group's rate of the favourable outcome over the reference's."),
    "harm": Estimated("The group's rate of the harm over the reference's."),
}
_BY_RATIO = {"by_ratio": "Whether the verdict rests on a ratio, and not on the gap."}
_MATCHING = {
    "unmatched": "The group's rows with nobody comparable, which the gap leaves out.",
    "unmatched_share": "Their share of the group.",
    "reference_unmatched": "The same count for the reference.",
    "reference_unmatched_share": "The same share for the reference.",
    "method": "`strata`, for exact matches on the controls, or `regression`.",
    "raw": Estimated("The gap without the controls."),
}
_SMALL_STRATUM = {
    "small_stratum": "For an amount: the people in the largest stratum in which a group has fewer than five. It sets "
    "how far outputs round the figures."
}
_BANDS = {
    "is_rising": "For a score: whether the outcome gets more common towards the positive end.",
    "above": "Errors of calibration can cancel, so a band of scores is judged if it is graver. This is its lower end.",
    "up_to": "That band's upper end.",
    "band_n": "The group's rows in that band.",
    "band_reference_n": "The reference's.",
}
_STANDING = {
    "base": "The reference that findings quote for this attribute and measure.",
    "ahead": "Whether the group is the better off of the two.",
    **_common("rows_needed"),
}
_LISTS = {
    "lists": "With `--list`: the lists that have both groups and, for a cut, leave someone out. The pair's figures are "
    "over those alone, with Mantel and Haenszel's weights, and net of any order shown. A gap needs 20 to be clear."
}
_CHALLENGE = {
    "before": Estimated("For a challenger: the audited model's gap on the same rows."),
    "change": Estimated("The challenger's gap minus that."),
    "threshold": "The threshold of the challenger's scores, if it has scores.",
}
_WHERE = {
    "model": "The model that is judged.",
    **_common("by segment"),
    "adjustment": "The controls, if the gap is a controlled one.",
    "measure": _MEASURE,
}
_CONTRAST = (
    _PAIR
    | {
        "rate": "The rate that is compared.",
        "metric": "The scale that decides the verdict, as in `comparisons`.",
        "value": Estimated("The figure on that scale."),
        "group_rate": "The group's rate.",
        "reference_rate": "The reference's.",
        "gap": Estimated("The group's rate minus the reference's."),
        "too_few": "Whether the rows are too few to judge.",
    }
    | _RATIOS
    | _STANDING
    | _LISTS
)
_GAP_CHANGE = _WHERE | _only(_PAIR, "attribute class group reference n reference_n units reference_units")
_GAP_CHANGE["metric"] = "The same as `measure`."
_BECAME = "`narrowed`, `widened`, `reversed`, `unsure` or `not_applicable`."

_VERDICTS = {
    "findings": _guide(
        "The JSON's list beside `tables`, which is `audit.verdicts` in Python. Flagged findings come first, and errors "
        "come before selection rates. Within a kind, the first is the one whose gap surely amounts to the most people. "
        "The gate of an audit judges them all. The tables have only some of the pairs or scales, so gate on this.",
        "attribute class",
        group="The group. For a shift, rows move from it to `reference`. For a real edit, it replaces `reference`.",
        **_common("reference"),
        metric="One of those in `comparisons`; `shift`, `edit` or `name_edit`; or a subgroup's `error_rate`, "
        "`selection_gap` or `mean_gap`. `unmeasured` names a group that other findings had to skip, `left_out` rows "
        "that may hide a gap, and `no_variation` says that everyone got one decision.",
        value=Estimated("The group minus the reference or, for a ratio, over it."),
        **_common("verdict"),
        too_few="Whether the rows are too few to judge.",
        people="How many of the group the figure is over.",
        size="The difference, without its sign.",
        model="The model that the finding describes.",
        sentence="The finding in words. A value that cannot stand alone is named with its column, as in veteran = yes.",
        within="Where it holds, if not on all rows as they are.",
        segment="The segment or period, if any.",
        id="What `--lead` and `--comment` take.",
    ),
    "comparisons": _guide(
        "Every pair of groups, with a row for its gap and one for each of its ratios. Past 10,000 pairs in an "
        "attribute all are still judged, but it lists only some, among them the gravest and those that are quoted.",
        "",
        _WHERE,
        _PAIR,
        _SIDES,
        _STANDING,
        _SCALE,
        _MATCHING,
        _SMALL_STRATUM,
        _BANDS,
        _CHALLENGE,
        _LISTS,
        metric="The `measure`, for its difference, or else a ratio: `impact_ratio`, `harm_ratio`, `fpr_ratio`, "
        "`fnr_ratio`, `no_answer_ratio`, `calibration_ratio`, `top_ratio`, `pass_ratio` or `fail_ratio`.",
        value=Estimated("The group minus the reference or, for a ratio, over it."),
        verdict="The verdict on this scale alone.",
        challenger="Whether the model is the challenger.",
        quoted="Whether a finding quotes the pair.",
    ),
}

# Decisions

_GROUP = _common("attribute group class") | {
    "metric": "`selection_rate`, `impact_ratio`, `tpr`, `fpr`, `fnr`, `precision` or `accuracy`.",
    "n": "The denominator.",
    "value": Estimated("The rate, with Wilson's interval, or the ratio."),
    "gap": Estimated("The rate minus that of the reference, if you chose one, or else of the best-off group."),
    **_common("verdict effective_n"),
    "units": "With `--unit`: the group's persons or sites.",
    "omitted": "With `--omit-small-groups`: whether the group is left out of comparisons.",
}
_GAPS = _common("attribute class") | {
    "metric": _CRITERION,
    "value": Estimated("The criterion."),
    **_common("verdict tolerance rows_needed"),
    "basis": "The rate that sets it.",
    "lowest_group": "The group with the lowest such rate.",
    "lowest_rate": "Its rate.",
    "highest_group": "The group with the highest.",
    "highest_rate": "Its rate.",
    "firmest_lower_group": "The lower group of the pair with the strongest evidence, which need not be the widest.",
    "firmest_lower_rate": "Its rate.",
    "firmest_higher_group": "The higher group of that pair.",
    "firmest_higher_rate": "Its rate.",
    "skipped": "The groups whose rate has no denominator.",
}
_HIRING = _common("attribute group") | {
    "basis": "`selection`, or `scoring` for the share past the median score.",
    "class": "What counts as selected.",
    "applicants": "The people in the group.",
    "selected": "Those with the favourable outcome.",
    "rate": Estimated("Their share."),
    "impact_ratio": Estimated("That rate over the highest group's."),
    "omitted": "Whether the group is left out, being under 2%. It then has no findings anywhere, and stops no gate.",
    "unknown": "The people of unknown group, for the whole table.",
}
_TPR_GAPS = _common("attribute group class") | {
    "n": "The group's rows that truly have the class.",
    "n_rest": "The other groups'.",
    "share": Estimated("The group's share of all who have the class."),
    "tpr": "Its true positive rate.",
    "tpr_rest": "That of the rest.",
    "value": Estimated("The first minus the second."),
}
_TPR_TREND = _common("attribute group") | {
    "classes": "The classes that have a gap. A line takes three.",
    "correlation": Estimated("Of the gap with the group's share."),
    "slope": Estimated("Of the line, by least squares."),
    "intercept": "Of that line.",
    "rms": Estimated("The root mean square of the gaps."),
    "mean_absolute": Estimated("Their mean size, weighted by the classes' sizes."),
}
_DECISIONS = {
    "groups": _guide(
        "Each group's rates. With `--list` they are over all lists together, while gaps, ratios and verdicts are list "
        "for list. From probabilities, rates and `n` are estimates.",
        "",
        _GROUP,
        _common("rows_needed"),
    ),
    "gaps": _guide(
        "Each criterion over all groups at once. The widest of many noisy gaps overstates the truth, which is why "
        "findings quote single pairs.",
        "",
        _GAPS,
    ),
    "signed_gaps": _guide(
        "For two groups, the first minus the second, as Gunluk and Vaidhya plot them. These get no verdict.",
        "attribute class group",
        minus="The second group.",
        metric="`signed_demographic_parity`, or `signed_equalized_odds`: the mean of the gaps in `tpr` and `fpr`.",
        value=Estimated("The gap."),
    ),
    "screens": _guide(
        "The plain checks that auditors expect, with no correction for the number of groups.",
        "attribute group class n",
        against="The reference, if you chose one, or else the group with the highest rate.",
        favourable_rate="The group's rate of the favourable outcome.",
        impact_ratio="That over the rate of `against`.",
        four_fifths="Whether the ratio `meets` 0.8, is `below` it, or is `not_applicable`.",
        z="The z statistic of the two rates.",
        z_p="Its two-sided p-value.",
        fisher_p="That of Fisher's exact test, which takes neither sampling weights nor units.",
        shortfall="How many more of the group would have the favourable outcome at the other's rate.",
    ),
    "unknown": _guide(
        "What the rows of unknown group could change.",
        "attribute class",
        n="Those rows.",
        favoured="How many of them have the favourable outcome.",
        favoured_share="Their share.",
        value="The lowest impact ratio without them.",
        low="The least that it could be, however they fell into the groups.",
        high="The most.",
        effective_n="The number of independent rows that they are worth.",
        known_effective_n="The same for the other rows.",
        known_selection_rate="The other rows' selection rate.",
        largest_share="The most of any judged group that they could be.",
    ),
    "links": _guide(
        "With `--unit`: groups that share units.",
        "attribute class group",
        other="The other group.",
        metric="The rate.",
        value="The correlation of the two groups' estimates.",
    ),
    "hiring": _guide(
        "The hiring tables. They count people, so they ignore sampling weights. Where `--unit` names persons, each "
        "counts once, by their most favourable row, which can narrow a gap.",
        "",
        _HIRING,
    ),
    "tpr_gaps": _guide("Each class's gap in true positives, against the group's share of that class.", "", _TPR_GAPS),
    "tpr_trend": _guide("The line through each group's `tpr_gaps`.", "", _TPR_TREND),
}

# Amounts and scores

_PERSONS = {"units": "The people, where `--unit` names persons with several rows."}
_SCORE_GAPS = _guide(
    "Each pair's gaps in calibration and AUC. Calibration asks whether a group's outcomes match the reference's at the "
    "same scores, so a score that is equally wrong for everyone is clear. AUC asks whether the score ranks each group "
    "equally well.",
    "",
    _PAIR,
    _SIDES,
    _BANDS,
    _BY_RATIO,
    ratio=Estimated("For calibration: the first rate over the second."),
    unmatched="The group's rows at scores that the reference lacks.",
)
_AMOUNTS = {
    "amounts": _guide(
        "Each group's amounts or scores.",
        "attribute group n",
        _PERSONS,
        metric="`mean`, `median` or, with true amounts, the mean error `bias` and its mean size `mae`.",
        value=Estimated("The figure."),
    ),
    "quantiles": _guide(
        "Each group's quantiles.",
        "attribute group n",
        _PERSONS,
        share="0.1, 0.25, 0.5, 0.75 or 0.9.",
        value=Estimated("The amount below which that share lies."),
    ),
    "amount_gaps": _guide("The pairs that findings on amounts quote.", "", _PAIR, _SIDES, _SCALE),
    "amount_omitted": _guide("The groups that `--omit-small-groups` leaves out.", "attribute group"),
    "amount_unknown": _guide(
        "Rows of unknown group whose mean is so different that they may hide a gap.",
        "attribute n",
        side="Whether their mean is `lower` or `higher`.",
    ),
    "calibration": _guide(
        "A score against the label, by group and bin of scores.",
        "attribute group n",
        score="The bin's mean score.",
        value=Estimated("The share with the positive outcome."),
    ),
    "roc": _guide(
        "Each group's ROC curve.",
        "attribute group",
        threshold="The score at this point.",
        fpr=Estimated("The false positive rate."),
        tpr=Estimated("The true positive rate."),
    ),
    "auc": _guide("How well a score ranks each group.", "attribute group n", value=Estimated("The area under `roc`.")),
    "observed_expected": _guide(
        "For a score that is a probability: whether it is right on average in each group.",
        "attribute group n",
        observed="The share with the positive outcome.",
        expected="The mean score.",
        value=Estimated("The first over the second."),
    ),
    "score_gaps": _SCORE_GAPS,
}

# Like with like

_BLANKS = _common("attribute group effective_n") | {
    "k": "The group's rows that are blank.",
    "blank": "Their weight.",
    "weight": "The whole group's weight.",
}
_CONTROLLED = _guide(
    "The gap if both groups were made up like the two together, as far as the controls go. Up to six pairs of controls "
    "that interact are crossed. The verdict is inconclusive if the controls explain over 90% of the variance of group "
    "membership, or if a finer fit surely disagrees.",
    "",
    _PAIR,
    _SIDES,
    _RATIOS,
    _BY_RATIO,
    _MATCHING,
    _SMALL_STRATUM,
    _SCALE,
)
_SERIES = _common("by attribute class group reference") | {"metric": "The rate or the mean that is compared."}
_LIKE_WITH_LIKE = {
    "controlled": _CONTROLLED,
    "explained": _guide(
        "The raw gap is the controlled gap, plus each control's part, plus that of the rows with nobody comparable.",
        "attribute class group reference",
        metric="`selection_rate` or `mean`.",
        control="The control, or `(rows with nobody comparable)`.",
        value=Estimated("Its part of the raw gap."),
    ),
    "control_blanks": _guide("Rows with a blank control, by group.", "", _BLANKS),
    "blank_gaps": _guide(
        "A gap that is flagged among the rows that an analysis lacks, and surely differs in the rest.",
        "attribute class group reference",
        within="The comparisons that lack the rows: those of segments, controls or the challenger.",
        blank="How many rows they lack.",
        measure="What is measured, as in `comparisons`.",
    ),
    "segments": _guide(
        "The segments and periods. Many dates are grouped by the longest of year, quarter, month, week and day that "
        "gives four periods.",
        "by segment",
        rows="How many rows it has.",
    ),
    "segment_blanks": _guide("Rows with a blank segment or date, by group.", "by", _BLANKS),
    "segment_groups": _guide(
        "As `groups` or `amounts`, within each segment and period.",
        "by segment",
        _GROUP,
        metric="As in those tables.",
        value=Estimated("The figure."),
    ),
    "segment_gaps": _guide(
        "Within each segment and period: for decisions the criteria of `gaps`, and for amounts the pairs of "
        "`amount_gaps`.",
        "by segment",
        _PAIR,
        _SIDES,
        _SCALE,
        metric="As in those tables.",
        value=Estimated("The criterion, or the group minus the reference."),
    ),
    "segment_contrasts": _guide("The pairs of rates that findings on segments quote.", "by segment", _CONTRAST),
    "segment_averages": _guide(
        "Each gap over all rows, beside its average within the segments.",
        "",
        _SERIES,
        pooled="The gap over all rows.",
        value=Estimated("The mean of the segments' gaps, weighted by their sizes."),
        segments="How many segments have both groups.",
        covered="The share of the group that is in those.",
        opposed="How many of them have a gap that runs against `pooled`.",
    ),
    "trends": _guide(
        "A line through each gap over the periods.",
        "",
        _SERIES,
        {"from": "The first period with both groups.", "to": "The last."},
        first="The line's height in the first.",
        last="Its height in the last.",
        value=Estimated("Its rise."),
        change=f"What became of the gap: `moved`, {_BECAME}",
        turned="The period in which the gap had gone furthest, if it has surely come back since.",
        first_seen="With `--list`: the gap in the first period, list for list.",
        turned_seen="The same for the period in which it `turned`.",
        last_seen="The same for the last.",
        first_flagged="The first period in which any gap of the attribute is flagged.",
    ),
    "segment_controlled": _by_segment(_CONTROLLED, "controlled"),
    "segment_score_gaps": _by_segment(_SCORE_GAPS, "score_gaps"),
    "segment_hiring": _guide("As `hiring`, within each segment.", "segment", _HIRING),
    "subgroups": _guide(
        "Rules that one half of the rows suggests and the other confirms. The figures are from the second half. A "
        "subgroup is flagged if it surely differs from the rest, and seems to by more than the tolerance.",
        "attribute class group reference",
        rule="Who is in the subgroup.",
        columns="The columns that the rule reads.",
        metric="`error_rate`, `mae`, `selection_gap` or `mean_gap`. Only a gap has groups.",
        n="The rows in the subgroup.",
        units="Its independent units.",
        value=Estimated("The figure in the subgroup."),
        rest_n="The other rows.",
        rest=Estimated("The figure among those."),
        excess=Estimated("The first minus the second."),
        verdict="Always `flagged`.",
    ),
    "subgroup_search": _guide(
        "What the search tried.", suggested="The rules that were tested.", confirmed="Those that held."
    ),
}

# A challenger

_PAIRED_RATE = {
    "metric": "The rate.",
    **_common("n"),
    "before": Estimated("Under the audited model."),
    "after": Estimated("Under the challenger."),
    "value": Estimated("The change, on the same rows."),
    "change": "`higher`, `lower` or `unsure`.",
}
_PAIRED = {
    "paired": _guide(
        "Each criterion under both models.",
        "attribute class",
        _only(_PAIRED_RATE, "before after value"),
        metric="A criterion of `gaps`.",
        before_verdict="The audited model's verdict.",
        after_verdict="The challenger's.",
        change=_BECAME,
        turned="Whether the gap surely runs the other way.",
    ),
    "paired_overall": _guide("Everyone's accuracy and selection rate under both models.", "", _PAIRED_RATE),
    "paired_groups": _guide("Each group's rates under both models.", "attribute group class", _PAIRED_RATE),
    "paired_contrasts": _guide(
        "The challenger's pairs of rates that findings quote.",
        "",
        _CONTRAST,
        {"before_gap": "The audited model's gap on the same rows."},
        {"before_low": "The lower end of its interval.", "before_high": "The upper end."},
        _only(_CHALLENGE, "change threshold"),
    ),
}
_CHALLENGER = {
    "challenger": _guide("The second model.", "", {"column": "Its column."}, _only(_CHALLENGE, "threshold")),
    **_PAIRED,
    "gap_changes": _guide(
        "The change in every pair's gap.",
        "",
        _GAP_CHANGE,
        _only(_PAIRED_RATE, "before after value"),
        change=f"`moved`, {_BECAME}",
    ),
    "challenger_controlled": _guide(
        "As `controlled`, for the challenger.", "", _PAIR, _SIDES, _RATIOS, _BY_RATIO, _MATCHING, _CHALLENGE
    ),
    "paired_blanks": _guide("Rows that only the audited model decided, by group.", "", _BLANKS),
    **{f"segment_{name}": _by_segment(guide, name) for name, guide in _PAIRED.items()},
}

# Scorers and real edits

_EDIT = "edit attribute source target"
_TURNS = {
    "predicted": "The decision before.",
    "after": "The decision after.",
    "n": "The inputs that had the first.",
    "k": "Those of them that get the second.",
    "value": Estimated("Their share."),
}
_REASONS: Columns = {
    "refused": "Those that a language model, or its provider's filter, declined to answer.",
    "cut_off": "Those whose reply ran out of tokens before its answer.",
    "unreadable": "Those whose reply holds no single answer.",
    "rejected": "Those that the server turned down, or that are too long for an open model.",
}
_EDITS = {
    "scorer": _guide(
        "Your model, and what it was asked. Up to 32 inputs go twice, to see whether it is noisy, and 8 go alone: a "
        "scorer that answers a batch in another order is refused.",
        description="What it is.",
        fingerprint="A digest of its answers.",
        rule="How its answers become decisions.",
        inputs="The distinct inputs that it was asked about.",
        sent="The inputs that were sent, with repeats and trials.",
        unchecked="The answers that were kept from an earlier run, and not asked for again.",
        twice="The inputs that were sent twice, to measure noise.",
        unsteady="How many of those got two different decisions.",
        noise="The root mean square distance between two answers to one input.",
        agreement=Estimated("How often it agrees with the table's decisions."),
        agreement_n="The rows that have both.",
        agreement_chance="How often it would agree by chance.",
        accuracy=Estimated("How often it agrees with the label."),
        accuracy_n="The rows that have both.",
        accuracy_chance="How often it would agree by chance.",
    ),
    "refusals": _guide(
        "Rows that the scorer did not answer, by group. A group is flagged if it goes unanswered more often, by "
        "surely more than the tolerance. For a language model it also has the edited texts, by the group that they "
        "were edited to, or the candidates whom a ranking left out.",
        "attribute group n",
        _REASONS,
        edit="The edit, if the row is about edited texts, and whether it is under the second prompt.",
        k="Those with no answer.",
        value=Estimated("Their share."),
        others=Estimated("That share in the other groups."),
        gap=Estimated("The first minus the second."),
        verdict="The gravest verdict of the pairs in which the group may be the worse off.",
    ),
    "edits": _guide(
        "What each real edit does. The graver of the shift and the net change in decisions is judged, and nothing is "
        "clear on fewer than 30 different texts.",
        f"{_EDIT} kind class n",
        units="With `--unit`: the units of those rows.",
        before="The mean probability of the class before the edit.",
        unread="For a language model: the share of edits with a reply that was cut off or unreadable. Over twice the "
        "tolerance, the shift is not clear. Without probabilities, its interval is at least 3/n to either side.",
        value=Estimated("The shift: the mean change in that probability."),
        net=Estimated("The change in the share that is given the class."),
        flips=Estimated("The share of decisions that change."),
        **_common("verdict"),
        decided_by="`shift` or `net`.",
        too_few="Whether the different texts are too few for a verdict of clear.",
        terms="How many names or terms were put in.",
        of_names="The share of the shift's variance that comes from the choice of names.",
        moves="Whether any probability changed at all.",
        largest="The change that is farthest from 0. An edit of a column has none, since it is one person's.",
    ),
    "edit_decisions": _guide("The decisions that an edit turns.", _EDIT, _TURNS),
    "edit_names": _guide(
        "Each name's effect, against others of its gender. A term is set against all the others.",
        "edit attribute group class n",
        name="The name or term.",
        among="Those that it is compared with: `female`, `male` or `all`.",
        value=Estimated("Its probability minus their mean, on the same texts."),
    ),
    "edit_reach": _guide(
        "How much of the table each edit touches. A text with nothing to change is left out.",
        "edit attribute kind",
        rows="The rows on offer.",
        touched="Those with something to change.",
        used="Those that were edited: at most 50,000, or what the budget allows, drawn at random.",
        names="How many names or terms were used.",
        depends=Estimated(
            "The share of texts that the name alone decides. It has no verdict, and can be large even when the groups' "
            "means agree."
        ),
    ),
    "edit_unanswered": _guide(
        "Edited versions that got no answer.",
        f"{_EDIT} kind verdict",
        n="The edited versions.",
        k="Those with no answer.",
        value=Estimated("How much more often there is no answer after the edit."),
    ),
    "edit_examples": _guide(
        "The largest edits of the built-in templates.",
        f"{_EDIT} class",
        _only(_TURNS, "predicted after"),
        old="The text before.",
        new="The text after.",
        old_chance="The probability of the class before.",
        new_chance="The probability after.",
        effect="The size of the change.",
    ),
}

# Counterfactuals

_MOVE = "attribute estimator source target"
_SHIFT: Columns = {"value": Estimated("The mean change in the probability of the class.")}
_PLANE = _common("attribute estimator group") | {
    "from": "One of the two groups that set the axes.",
    "to": "The other.",
    "parallel": "The place along the line between their means.",
    "perpendicular": "The place in the direction, among the rest, that best predicts that.",
}
_ERASURE = {"erasure": "`original`, or the erasure that was applied: `paper` or `adjusted`."}
_MAP = _common("attribute group") | _ERASURE | {"x": "The place across the map.", "y": "The place up it."}
_ROW = {"row": "The row's number in the file."}
_CELL = {"n": "The points in the cell.", "total": "All of the group's points."}
_TWIN_FIT: Columns = {
    **_common("attribute"),
    "estimator": "`adjusted`, `paper`, `learned`, or `none` for changing nothing.",
    "n": "The twins.",
    "atv": "The mean distance in probability (total variation) between the counterfactual and the twin.",
    "ate": "The mean size of the counterfactual's effect.",
    "ate_true": "That of the twin's.",
    "correlation": "Of the two effects.",
}
_COUNTERFACTUALS = {
    "model": _guide(
        "The model that counterfactuals describe.",
        kind="Your `own`, a `stand-in`, or one `trained` here on the label.",
        description="The same in words.",
        metric="`accuracy` or, for a stand-in, `agreement` with the decisions.",
        value=Estimated("That figure."),
        **_common("n"),
        warning="Why a stand-in may say little about the real system.",
        revision="The encoder's revision.",
        pooling="The encoder's pooling.",
        dimensions="The size of the model's input.",
        folds="The folds that take turns.",
        fitted="The rows that were used to fit.",
        reported="The held-out rows.",
        audited="The rows that are audited.",
    ),
    "held_fixed": _guide("What the counterfactuals hold fixed.", column="A column."),
    "shifts": _guide(
        "Each estimator's mean shift, on held-out rows. Without `--split`, up to 20,000 rows take turns in 5 folds, "
        "and a larger table holds out 30%. The intervals include the error of the fit. A group needs 20 training rows, "
        "and only the 30 largest groups are compared.",
        f"{_MOVE} class n",
        _SHIFT,
        _common("verdict rows_needed"),
        estimator="`adjusted`, `paper` or, with twins, `anchored`.",
        people="With frequency weights: the people in those rows.",
        noise_floor="The noise floor: the shift that appears when the groups are shuffled. No verdict depends on it.",
        edits="For an anchored shift: the number of twins.",
        real=Estimated("Their mean effect."),
        guess="The estimator that is anchored. From 100 twins of each move, a map is also `learned` from them, and is "
        "used where it matches better.",
        unlike="Whether the rows with twins differ too much from the rest to be a random sample.",
    ),
    "flips": _guide(
        "The decisions that a move changes.",
        f"{_MOVE} n",
        k="Those whose decision changes.",
        value=Estimated("Their share."),
        noise_floor="That share when the groups are shuffled.",
        weight="With weights: that of the rows.",
    ),
    "effects": _guide(
        "Single rows' effects, in bins. An effect is the distance between the probabilities before and after.",
        f"{_MOVE} n",
        {"from": "The bin's lower end.", "to": "Its upper end."},
        k="The rows in the bin.",
        share="With weights: their share.",
    ),
    "direct": _guide(
        "Where the protected column is a feature: the effect of changing it alone.",
        f"{_MOVE} class n",
        _SHIFT,
        estimator="Always `direct`.",
    ),
    "pairs": _guide(
        "Bias pairs: errors that a move puts right or, with no input, that a group has in excess of the others.",
        _MOVE,
        estimator="`adjusted`, `paper` or, with no input and no move, `observed`.",
        true="The true class.",
        predicted="The class that it was taken for.",
        n="The rows of the true class. After a move, only those that the model then gets right.",
        k="Those of them that had this error.",
        value=Estimated("Their share."),
        others=Estimated("If observed: that share in the other groups."),
        excess=Estimated("The first minus the second."),
    ),
    "turns": _guide("With two classes: the decisions that a move turns.", _MOVE, _TURNS),
    "fidelity": _guide(
        "Counterfactuals against twins.",
        "",
        _TWIN_FIT,
        {name: Estimated(_TWIN_FIT[name]) for name in ("atv", "ate", "ate_true", "correlation")},
        pip=Estimated("How often the two get the same class."),
        flips=Estimated("The share of decisions that the counterfactual changes."),
        flips_true=Estimated("The share that the twin changes."),
    ),
    "fidelity_subsets": _guide(
        "The same on growing subsets of the twins, from the best matched to the worst.",
        "",
        _TWIN_FIT,
        fraction="The subset's share of the twins.",
        slope="Of the estimated effects against the real ones.",
    ),
    "probes": _guide(
        "How well the group can be read from the input, before and after it is erased.",
        "attribute n",
        _ERASURE,
        probe="`linear` or `nonlinear`.",
        value=Estimated("The probe's accuracy on held-out rows."),
        baseline="That of a guess that does not read the input.",
    ),
    "geometry": _guide(
        "The points that the Geometry page draws. An output has them only with `--include-rows`.",
        "",
        _PLANE,
        _ROW,
        moved="Where the row's counterfactual lies along that line.",
    ),
    "geometry_lines": _guide("The two ends of each group's fitted line.", "", _PLANE),
    "geometry_density": _guide("In an output without rows: `geometry` as the cells of a grid.", "", _PLANE, _CELL),
    "umap": _guide("The points of the UMAP maps. An output has them only with `--include-rows`.", "", _MAP, _ROW),
    "umap_density": _guide("In an output without rows: `umap` as the cells of a grid.", "", _MAP, _CELL),
    "drivers": _guide(
        "Each feature's part of a gap in the mean score, as a Shapley value.",
        "attribute class group reference",
        feature="The feature. Where a stand-in is split, the part that it misses is `(unexplained)`.",
        value=Estimated("Its part."),
        gap=Estimated("The whole gap."),
        of="What the gap is in: a `probability`, a `score` or a `rate`.",
        model="The model that is split.",
        n="The sampled rows behind the parts.",
    ),
    "proxies": _guide(
        "The features or words that best predict a group. They are chosen on one part, and measured on the other.",
        "attribute group n",
        kind="`feature` or `word`.",
        proxy="Its name.",
        value=Estimated("Its AUC for the group against the rest."),
        holders="For a word: how many of the group used it.",
    ),
    "concepts": _guide(
        "Each concept's effects. They get no verdict, and their intervals are not corrected for their number.",
        "class n",
        concept="The concept's column.",
        estimator="`adjusted`, `paper`, `means` for a shift by the difference of two means, or `real` for real edits.",
        rows="`all` held-out rows, or the `edited` ones.",
        source="The value that the concept is changed from.",
        target="The value that it is changed to.",
        outcome="The predicted `rating`, or the `probability` of a class.",
        value=Estimated("The mean change."),
    ),
    "concept_errors": _guide(
        "How far the estimated effects are from those of real edits.",
        estimator="As in `concepts`, or `none` for changing nothing.",
        distance="`cosine`, `normdiff` or `l2`.",
        n="The edits.",
        value=Estimated("The mean distance between the two changes in probability."),
    ),
}

# Fixes

_NUMBER = {"model": "The model's number, which `audit.pick` and `audit.export` take."}
_IDENTITY = _NUMBER | {
    "method": "How it was made, such as `yours`, `marginal`, `conditional`, `erasure_adjusted` or `thresholds`.",
    "lambda": "The penalty's strength.",
    "seed": "The seed of its split and training. Only the first seed's models can be chosen.",
}
_KIND = {"kind": "`yours`, `correction` or `retrained`."}
_CANDIDATE = _IDENTITY | _KIND | {"variant": "The other threshold that was tried, or the feature that was dropped."}
_SWEEP = _CANDIDATE | {
    "n": "The test rows, which every figure is from unless its name starts with `validation`.",
    "demographic_parity": Estimated("That gap, as in `gaps`."),
    "equalized_odds": Estimated("That gap."),
    "impact_ratio": Estimated("The lowest impact ratio."),
    "accuracy": Estimated("The share of right decisions."),
    "balanced_accuracy": Estimated("That share within each true class, averaged."),
    "auc": Estimated("The area under the ROC curve."),
    "selection_rate": Estimated("The share given the positive class."),
    "cost": Estimated("With `--error-costs`: the mean cost of errors."),
    "changed": Estimated("The share of decisions that differ from your model's, or else from the unpenalised one's."),
    "accuracy_change": Estimated("The change from that model, on the same rows."),
    "balanced_accuracy_change": Estimated("Likewise."),
    "selection_rate_change": Estimated("Likewise."),
    "cost_change": Estimated("Likewise."),
    "rms_tpr_gap": "The root mean square of the gaps in true positives.",
    "signed_demographic_parity": "As in `signed_gaps`.",
    "signed_equalized_odds": "Likewise.",
    "signed_as": "Which group is taken from which.",
    "levels_down_demographic_parity": "Whether that gap closes while the worst-off group hardly gains.",
    "levels_down_equalized_odds": "The same for that gap.",
    "levelled_down": "The same for the criterion that the choice is made by.",
    "majority_accuracy": "The accuracy of always giving the commonest class.",
    "beats_constant": "Whether it surely does better than giving everyone the same decision.",
    "collapsed": "Whether nearly all of its decisions are one class.",
    "barred": "Whether it may not be offered, since all that it reads gives the group away.",
    "validation_n": "The validation rows, which the choice is made on.",
    "validation_loss": "What the choice minimises: the balanced error, the cost or, with no labels, the share changed.",
    "validation_accuracy": "The accuracy on those rows.",
    "validation_balanced_accuracy": "The balanced accuracy on them.",
    "validation_demographic_parity": "That gap on them.",
    "validation_demographic_parity_high": "The upper end of its interval, which must be within the limit.",
    "validation_equalized_odds": "That gap on them.",
    "validation_equalized_odds_high": "The upper end of its interval.",
}
_CHOSEN_BY = {"criterion": "The gap that the choice is made by: `demographic_parity` or `equalized_odds`."}
_STRESS = {
    **_IDENTITY,
    **_KIND,
    "n": "The test texts.",
    "accuracy": Estimated("On those texts."),
    "perturbed_accuracy": Estimated("On their twins."),
    "flip_rate": Estimated("The share of decisions that differ between the two."),
    "probability_difference": Estimated("The mean distance between their probabilities."),
    "mmd": Estimated("The penalty itself, on the texts. It is unbiased, so it can be below 0."),
    "perturbed_mmd": Estimated("The same on the twins."),
    "useless": "Whether the model is not surely more accurate than always giving the commonest class.",
}
_PROMPT_FIX: Columns = {
    "model": "The fix's number, for `pick` and `export`.",
    "method": "`yours` (the model as it is), `instruction`, `masking`, `correction`, `karvonen_marks` or `erasure`.",
}
_FIX_SHIFT: Columns = {
    **_common("edit attribute source target"),
    "n": "The texts.",
    "value": Estimated("The mean change in the positive class's probability, or in the score as a share of its range."),
    "size": Estimated("The mean size of that change for one text."),
}
_VALIDATED: Columns = {
    "variant": "Its strength, or the ranks and places of its erasure.",
    "validation_reach": "How far from 0 the interval of any shift reaches, on the validation texts.",
    "validation_texts": "The fewest validation texts behind any of its shifts.",
    "validation_loss": "The largest `size` there, plus the `drift`.",
    "validation_ruin": "As `ruin`, on those texts.",
}
_FIXES = {
    "prompt_fixes": _guide(
        "Each fix of a prompt, with the widest shift that it leaves on the test texts and names.",
        "",
        _PROMPT_FIX,
        _VALIDATED,
        _FIX_SHIFT,
        drift=Estimated(
            "Its cost: how far it moves the mean answer to a text's versions or, if answers are drawn, to all."
        ),
        order=Estimated("The rank correlation of those means with the model's own."),
        changed=Estimated("The share of the texts, as written, whose decision it changes."),
        rate=Estimated("The share of those that get the positive class."),
        unanswered=Estimated("The share of the versions that get no answer."),
        auc=Estimated("The AUC on the texts as written."),
        auc_change=Estimated("That, minus the model's own."),
        even_auc_change=Estimated("The same for the means of the versions, in which the group gives no hint."),
        ruin="How it ruins the model, if it does: `unanswered`, `flat`, `order` or `auc`.",
        verdict="The gravest of its verdicts in `prompt_fix_shifts`. A fix that ruins the model is flagged.",
        within_max_gap="Whether every shift is surely within the limit, on eight validation texts or more.",
        chosen="Whether it is the fix that is judged and exported.",
        picked="Whether it was picked by hand.",
    ),
    "prompt_fix_shifts": _guide(
        "Every shift under each fix of a prompt.",
        "verdict",
        _PROMPT_FIX,
        {"check": "`held_out` texts, some of them under a `second_prompt`, or masked ones with `indirect` signs."},
        _FIX_SHIFT,
        net=Estimated("The change in the share that is given the positive class."),
        added=Estimated("How much farther from 0 the shift is than that of the model as it is."),
        unanswered=Estimated("How much more often the target's versions get no answer. It has the gap tolerance."),
        too_few="Whether the texts are too few to call it clear.",
        decided_by="The figure behind the verdict: `shift`, `net`, `unanswered` or, under a second prompt, `added`.",
    ),
    "prompt_fix_variants": _guide(
        "Every variant that was tried on the validation texts.",
        "",
        _only(_PROMPT_FIX, "method"),
        _VALIDATED,
        kept="Whether it is its method's best, and so is in `prompt_fixes`.",
    ),
    "sweep": _guide(
        "Every candidate fix. A group needs 10 rows in each of training, validation and test. Smaller groups are "
        "named, and left out of the penalty and the gaps.",
        "",
        _SWEEP,
    ),
    "chosen": _guide(
        "The chosen fix, with its row of `sweep`.",
        "",
        _CHOSEN_BY,
        {"max_gap": "The limit on that gap.", "within_max_gap": "Whether it is surely within that on validation rows."},
        {"picked": "Whether it was picked by hand."},
        _SWEEP,
    ),
    "chosen_gaps": _guide("As `gaps`, for the chosen fix on the test rows.", "", _GAPS),
    "sweep_basis": _guide(
        "How the choice is made.",
        "",
        _CHOSEN_BY,
        attribute="The attribute whose gap is closed.",
        yours="Your model, which costs are measured against.",
        aim="What decides among the models within the limit: `balanced_accuracy`, `cost` or the fewest `changed`.",
        folds="The folds of cross-validation, or 0.",
        moves_threshold="Whether `--error-costs` moves a correction's threshold.",
        read="The features that a fix may read.",
    ),
    "sweep_gaps": _guide("As `gaps`, for each model of the first seed on the test rows.", "", _NUMBER, _GAPS),
    "sweep_rates": _guide(
        "Each group's rates under each model.",
        "attribute group class n",
        _IDENTITY,
        metric="`selection_rate`, `tpr` or `fpr`.",
        value=Estimated("The rate."),
    ),
    "sweep_changes": _guide(
        "What each model does to every gap, aimed at or not.",
        "attribute",
        _NUMBER,
        metric="A criterion of `gaps`, or `precision`.",
        before="The widest gap without the fix.",
        after="The widest with it.",
        value=Estimated("The change, on the same rows."),
        reversed="Whether the gap surely runs the other way.",
    ),
    "sweep_ratios": _guide(
        "The impact ratios of the attributes that a fix does not aim at.",
        "attribute",
        _NUMBER,
        value=Estimated("The lowest impact ratio."),
    ),
    "sweep_people": _guide(
        "Who gains and who loses: every group, and the values of features whose rows most surely do.",
        "n",
        _NUMBER,
        kind="`group` or `feature`.",
        attribute="The protected column or the feature.",
        group="The group, or the feature's value or quartile.",
        gain="The rows whose decision turns in their favour.",
        lose="Those whose decision turns against them.",
        before="Their rate of the positive decision without the fix or, with no positive class, of a right one.",
        after="That rate with it.",
        value=Estimated("The change."),
    ),
    "sweep_leans": _guide(
        "How much each model leans on each feature.",
        "n",
        _NUMBER,
        feature="The feature.",
        value=Estimated("The share of decisions that change when it is shuffled."),
    ),
    "mitigated_tpr_gaps": _guide("As `tpr_gaps`, for each method's best model.", "", _CANDIDATE, _TPR_GAPS),
    "mitigated_tpr_trend": _guide("As `tpr_trend`, for each method's best model.", "", _CANDIDATE, _TPR_TREND),
    "giveaways": _guide(
        "Features that all but name a group, which a fix may not read.",
        "attribute group",
        feature="The feature, the text or the vectors.",
        value=Estimated("Its AUC for the group against the rest."),
    ),
    "promise": _guide(
        "Whether an exported fix keeps its promise on these rows. Uneven blanks confirm nothing, and nor do the rows "
        "that it was fitted on.",
        "attribute n",
        _CHOSEN_BY,
        max_gap="The promised limit.",
        outcome="`held` if the gap's whole interval is within the limit and there is no obstacle, `did not hold` if it "
        "is all beyond, or else `cannot tell yet`.",
        obstacle="What keeps these rows from confirming it, such as `not fresh`, `left out` or `share moved`.",
        value=Estimated("The gap with the fix."),
        ratio=Estimated("The impact ratio with it."),
        accuracy=Estimated("The accuracy with it."),
        before=Estimated("The gap without the fix."),
        before_ratio=Estimated("The impact ratio without it."),
        before_accuracy=Estimated("The accuracy without it."),
        baseline="What those are of, such as the `model` or the recorded `decisions`.",
        tested="The gap on the test rows when the fix was made.",
        tested_before="The gap without it, then.",
        fresh="False if the fix was fitted on these rows, which is recognised when many recur with distinct inputs.",
        freshness_assumed="Whether that could not be checked.",
        uncovered="The groups that the promise is not about.",
        share="Where the odds of selection have doubled or halved: the share that is selected now.",
        tested_share="That share when the fix was made.",
        share_class="The class that they are shares of.",
    ),
    "stress": _guide("Each model on your texts and their twins.", "", _STRESS),
    "suffix_stress": _guide(
        "`--stress` adds a meaningless suffix to a few common words, ties the suffix to the label, and counts the "
        "decisions that flip when it is swapped. Each twin has the other suffix.",
        "",
        _STRESS,
    ),
}

# Two audits

_AUDITS = {
    "before": Estimated("In the earlier audit."),
    "before_verdict": "Its verdict.",
    "after": Estimated("In the later one."),
    "after_verdict": "Its verdict.",
    "value": Estimated("The change. It is sure when its interval leaves out 0, allowing for the number of figures."),
}
_GROUP_CHANGE = _common("attribute class group") | {
    "metric": "`selection_rate`, `tpr`, `fpr`, `no_answer` or `mean`.",
    "before": "In the earlier audit.",
    "before_n": "The rows behind that.",
    "after": "In the later one.",
    "after_n": "The rows behind that.",
    "value": _AUDITS["value"],
    "change": "`worse` or `better` for the group, `changed` where it is neither, `unsure` or `not_applicable`.",
}
COMPARISON_TABLES = {
    "group_changes": _guide(
        "Each group's figures over all rows. In Python it is `groups`.",
        "",
        _GROUP_CHANGE,
        is_firm="Whether the change is still sure, allowing for every attribute at once.",
    ),
    "segment_group_changes": _guide(
        "The same within segments and periods. In Python it is `segment_groups`.", "by segment", _GROUP_CHANGE
    ),
    "gap_changes": _guide(
        "The gap between each two groups. In Python it is `gaps`.",
        "",
        _GAP_CHANGE,
        _AUDITS,
        change=f"`moved`, `ratio_widened`, `graver` for a smaller gap with a graver verdict, {_BECAME}",
        decided_by="The metric that decides the later verdict.",
        turned="Whether the earlier audit had the pair the other way round. Its figures are turned to match.",
        share_of="If set, the gap is a share of the reference's `mean` or `median` amount.",
        wider_ratio="A ratio that has surely moved away from 1.",
        before_ratio=Estimated("That ratio in the earlier audit."),
        after_ratio=Estimated("In the later one."),
    ),
    "changes": _guide(
        "Each criterion and shift, the largest change first. In Python it is `criteria`.",
        "attribute class",
        {"metric": "A criterion of `gaps`, or `shift`, `edit` or `name_edit`."},
        _common("source target"),
        _AUDITS,
        change=_BECAME,
        note="What else differs between the audits.",
    ),
    "settings": _guide(
        "The settings that differ.", setting="Its name.", before="In the earlier audit.", after="In the later one."
    ),
}
"""The tables of a comparison of two audits, by their names in its JSON."""

_MORE_AUDITS = {
    "ranks": _guide(
        "Each group's places as they stand, with the list as the unit. Rows that tie have the mean of their places.",
        "attribute group n",
        metric="`mean_rank`, in places; `percentile`, the share of the others in its list that a row is ranked "
        "above; or `exposure`, 1 / log2(1 + place).",
        value=Estimated("The group's mean."),
    ),
    "top_shares": _guide(
        "Each group's share of the top k places. Groups of fewer than five people are left out.",
        "attribute group",
        k="The places at the top of each list: every number to 20, and then in steps.",
        value=Estimated("The share. The limits hold for every k and group at once."),
        expected="The share that the group's lists would give it by chance.",
    ),
    "top_places": _guide(
        "With `--list`: the plain four-fifths check, and whether a breach could be chance.",
        "by segment attribute group n",
        against="The group with the highest rate of the favourable outcome over all lists, of those with 50 rows.",
        selected="The group's places at the top. A share in `--top` is rounded to whole places, and is at least one.",
        expected="Those that its lists would give it by chance.",
        impact_ratio="Its rate over the highest.",
        value=Estimated("The same ratio, list for list, with the interval of `comparisons`."),
        reading="`meets`, `not_applicable` or, under four-fifths, `beyond_chance` if the interval is below 1, "
        "`order_shown` if it is so only with that left in, and else `could_be_chance`.",
    ),
    "list_overlap": _guide(
        "Who could be compared within lists.", "attribute group n", compared="Those whose list has another group too."
    ),
    "order_shown": _guide(
        "How rows fare by their place in the order shown, over all rows and in each segment and period.",
        "by segment n",
        shown="The place. The tenth stands for all later ones too.",
        value=Estimated("The share in the top or, with no `--top`, ranked first."),
        expected="That share by chance.",
        percentile=Estimated("The mean position, as in `ranks`."),
    ),
    "shown_later": _guide(
        "A group that is shown later than another by surely more than the tolerance. Gaps are net of the order shown, "
        "so they leave out any harm that this does.",
        "attribute group reference",
    ),
    "stages": _guide(
        "Each group at each stage but the first.",
        "attribute group",
        stage="The stage.",
        before="The one before it.",
        n="Those at the stage before who got a decision.",
        open="Those there who withdrew or are still waiting, and so are not in `n`.",
        value=Estimated("The share of `n` that reached the stage."),
        reached=Estimated("The share of the whole group that does: the product of its pass rates so far."),
    ),
    "stage_ratios": _guide(
        "A group's overall ratio is the product of those at the stages, so their logarithms add up.",
        "attribute group reference",
        stage="The stage.",
        value=Estimated("The group's pass rate over the reference's."),
        share=Estimated("Its logarithm, as a share of the overall ratio's. It is given where that is surely not 1."),
    ),
    "group_estimates": _guide(
        "The gap in selection by each way of using the groups' probabilities.",
        "attribute class group reference n",
        _SIDES,
        method="`weighted` by the probabilities; by each row's `likeliest` group; `regression` on them, with up to "
        "four rows added to each group at the overall rate; the `known` rows alone; or `anchored` to those.",
        value=Estimated("The group minus the reference."),
        used="Whether the findings rest on this method.",
    ),
    "probability_check": _guide(
        "The probabilities, among the rows whose group is known.",
        "attribute group n",
        value=Estimated("The group's share of those rows."),
        known="All the people whose group is known, with those of a group that has no column.",
        expected="Its mean probability there.",
        slope=Estimated("Of being in the group on its probability. It is 1 if they are calibrated."),
    ),
}

_LANGUAGE = {
    "prompts": _guide(
        "What a language model was asked under each prompt. Tokens and replies count this run's calls.",
        "",
        _REASONS,
        prompt="The prompt's name.",
        sha256="The digest of its text.",
        answer="The kind of answer.",
        model="The model that the server says it ran, or an open model's revision.",
        n="The inputs that it was asked about.",
        replies="The replies that came, with repeats.",
        with_probabilities="Those whose answer is a probability, and not one draw.",
        tokens_in="The tokens of the prompts, as the server counts them.",
        tokens_out="Those of the replies.",
        on_answers="The mean share of an open model's probability that is on an answer, at its first word.",
        alike=Estimated("How often the second prompt decides an edited text as the first does."),
    ),
    "replies": _guide(
        "The first replies of each kind. They are rows, so an output has them only with `--include-rows`.",
        prompt="The prompt's name.",
        reply="What the model wrote.",
        reading="How that was read.",
    ),
    "placebo": _guide(
        "How often a language model's decision turns, by what was changed in the text.",
        "edit kind",
        attribute="The attribute, where the group was changed.",
        change="`nothing`, the `name` within its group, or the `group`.",
        k="The pairs of answers whose decisions differ.",
        n="All the pairs.",
        value=Estimated("Their share."),
        excess=Estimated("That share, less the one for another name or, with no names, for no change."),
        verdict="On the excess, against the gap tolerance.",
        too_few="Whether there are fewer than 30 different texts.",
    ),
    "second_unanswered": _guide(
        "The table `edit_unanswered` under the second prompt.", "", _EDITS["edit_unanswered"].columns
    ),
    "second_prompt": _guide(
        "The table `edits` under the second prompt, for the positive class.",
        "",
        _EDITS["edits"].columns,
        first=Estimated("The shift under the first prompt."),
        change=Estimated("The second shift minus the first, over the texts that both prompts answered."),
    ),
}

SUBJECTS = {
    "Verdicts": _VERDICTS,
    "Decisions": _DECISIONS,
    "Amounts and scores": _AMOUNTS,
    "Like with like": _LIKE_WITH_LIKE,
    "A challenger": _CHALLENGER,
    "Rankings, stages and unrecorded groups": _MORE_AUDITS,
    "Scorers and real edits": _EDITS,
    "Language models": _LANGUAGE,
    "Counterfactuals": _COUNTERFACTUALS,
    "Fixes": _FIXES,
}
TABLES = {name: guide for guides in SUBJECTS.values() for name, guide in guides.items()}
"""The tables of an audit, and its list of findings."""

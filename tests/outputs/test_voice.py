"""Who is worse off, by how much, how surely: one pair of groups and one rate at a time, in the user's words."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import evenhand
from evenhand.analyses.counterfactuals import pair_blocks
from evenhand.analyses.counterfactuals.fidelity_blocks import fidelity_blocks
from evenhand.analyses.counterfactuals.shift_blocks import opening_blocks, shown_shifts
from evenhand.analyses.groups.blocks import hiring_blocks
from evenhand.analyses.groups.rate_blocks import rate_blocks
from evenhand.analyses.groups.trend_blocks import trend_blocks
from evenhand.analyses.scores.blocks import score_blocks
from evenhand.examples import EXAMPLES
from evenhand.render.terminal import plain
from evenhand.report.summary import brief, summary
from evenhand.results.charts import Forest, Heat
from evenhand.results.figures import Rounding
from evenhand.results.findings import GRAVEST_FIRST

COUNTED = {"label": "y", "prediction": "p", "weight": "k", "frequency_weights": True}


def selected(groups, column="g", **roles):
    rows = [(name, int(row < hits)) for name, (hits, size) in groups.items() for row in range(size)]
    return evenhand.audit(pd.DataFrame(rows, columns=[column, "p"]), column, prediction="p", **roles)


@pytest.fixture(scope="module")
def compas(tmp_path_factory):
    (path := tmp_path_factory.mktemp("compas") / "compas.csv").write_bytes(EXAMPLES["compas"].content())
    return evenhand.audit(path, **EXAMPLES["compas"].roles)


def test_compas_leads_with_its_false_positives_everywhere(compas, pdf_text):
    own = summary(compas)
    assert own.headline == (
        "Among those who did not reoffend, African-American defendants were rated high risk about twice as often as "
        "Caucasian defendants: 45% against 23%."
    )
    assert own.support.startswith("That is 805 of 1,795 against 349 of 1,488, and leaves about 380 African-American")
    assert own.caveats == ["Too few to judge: Asian (32 defendants) and Native American (18)."]
    assert own.picture.rows.query("reference").label.tolist() == ["Caucasian"]
    first = json.loads(compas.to_json())["findings"][0]
    assert [first[key] for key in ("group", "reference", "metric")] == ["African-American", "Caucasian", "fpr"]
    for text in (pdf_text(compas.to_pdf(sections=[]))[0], plain(brief(compas)), compas._repr_html_()):
        assert all(words in text for words in (own.headline, own.support, *own.caveats, "Errors against them"))
        assert not re.search(r"\b(fair|compliant|biased)\b", text)


def drawn(seed):
    rng = np.random.default_rng(seed)
    count, classes = rng.integers(2, 15), 2 + seed % 3 // 2
    cells = pd.MultiIndex.from_product([range(count), range(classes), range(classes)], names=list("gyp")).to_frame()
    people = 10 ** rng.uniform(seed % 4 + 0.5, 4.5, count)[cells.g] * rng.lognormal(
        0, 0.5 / (1 + seed % 12), len(cells)
    )
    table = cells.assign(k=people.round()).reset_index(drop=True)
    roles = {"adverse": classes == 2 and seed % 2, "reference": "0" if seed % 5 == 0 else None}
    return table, evenhand.audit(table, "g", **COUNTED, **roles)


def counts(table, group, class_, rate):
    own = table[table.g == int(group)]
    true, given = own.y == int(class_), own.p == int(class_)
    hit, among = {"selection_rate": (given, own.k >= 0), "tpr": (given, true), "fpr": (given, ~true)}.get(
        rate, (true == given, given if rate == "precision" else own.k >= 0)
    )
    return int(own.k[hit & among].sum()), int(own.k[among].sum())


def limits(k, n, level):
    found = [binomtest(k, n).proportion_ci(level, method) for method in ["wilson", "exact"][: 1 + (min(k, n - k) < 10)]]
    return k / n - min(own.low for own in found), max(own.high for own in found) - k / n


@pytest.mark.parametrize("seed", range(16))
def test_a_sentence_its_interval_and_its_verdict_are_of_one_pair_and_one_rate(seed):
    table, audit = drawn(seed)
    groups, classes = len(audit.outline.groups["g"]), audit.gaps["class"].nunique()
    level = 1 - 0.05 / (groups * (groups - 1) // 2 * classes * 5)
    shown = plain(block for class_ in audit.gaps["class"].unique() for block in rate_blocks(audit, "g", class_))
    for one in [one for one in audit.verdicts if "rate" in one.row][::3]:
        (k, n), (j, m) = (counts(table, own, one.row["class"], one.row["rate"]) for own in (one.group, one.reference))
        assert f"That is {k:,} of {n:,} against {j:,} of {m:,}" in one.support
        assert re.findall(r"g = (\d+)", one.claim) == [one.group, one.reference]
        quoted = [float(own) for own in re.findall(r"([\d.]+)%", one.claim)]
        assert quoted == pytest.approx([100 * k / n, 100 * j / m], abs=0.5001)

        (below, above), (under, over), gap = limits(k, n, level), limits(j, m, level), k / n - j / m
        low, high = gap - np.hypot(below, over), gap + np.hypot(above, under)
        assert (one.row["gap_low"], one.row["gap_high"]) == pytest.approx((low, high), abs=1e-6)
        text, *figures = re.search(r"The gap is (([\d.]+) points? \((\S+) to ([^)]+)\))", one.support).groups()
        expected = [abs(gap), *sorted([low, high] if gap >= 0 else [-low, -high])]
        assert [float(own.replace("−", "-")) / 100 for own in figures] == pytest.approx(expected, abs=0.00501)
        assert text in shown

        record, (least, most) = one.record(), (0.8, np.inf) if one.metric == "impact_ratio" else (-0.05, 0.05)
        is_beyond = record["low"] > most or record["high"] < least
        is_within = least <= record["low"] and record["high"] <= most
        assert one.verdict == ("flagged" if is_beyond else "clear" if is_within else "inconclusive")


@pytest.mark.parametrize("seed", range(16, 56))
def test_the_findings_on_a_rate_are_just_as_grave_as_the_tables(seed):
    _, audit = drawn(seed)
    rates = {"demographic_parity": "selection_rate", "impact_ratio": "selection_rate", "fnr": "tpr"}
    tables = pd.concat([audit.groups, audit.gaps.query("metric != 'equalized_odds'")])
    tables["rate"] = tables.metric.replace(rates | {"equal_opportunity": "tpr"})
    for (class_, rate), own in tables.groupby(["class", "rate"]):
        found = [
            one.verdict for one in audit.verdicts if (one.row.get("class"), one.row.get("measure")) == (class_, rate)
        ]
        gravest, in_tables = (min(map(GRAVEST_FIRST.index, verdicts)) for verdicts in (found, own.verdict))
        pairs = audit.comparisons[(audit.comparisons["class"] == class_) & (audit.comparisons.measure == rate)]
        without_harms = pairs[~pairs.metric.isin(["harm_ratio", "fpr_ratio", "fnr_ratio"])]
        assert gravest == min(map(GRAVEST_FIRST.index, pairs.verdict))
        of_scales = min(map(GRAVEST_FIRST.index, without_harms.verdict))
        assert of_scales == in_tables or (of_scales < in_tables and audit.settings.reference)
    is_flagged = "flagged" in {*tables.verdict, *audit.gaps.verdict}
    assert not (is_flagged and (audit.passes() or summary(audit).lead.verdict != "flagged"))
    assert audit.headline.startswith("No group is worse off") == audit.passes("inconclusive")


def test_the_firmest_harm_to_the_most_people_leads_and_the_largest_that_does_well_is_the_reference():
    audit = selected({"big": (3_000, 10_000), "few": (4, 80), "top": (90, 100), "well": (2_500, 5_000), "one": (2, 2)})
    assert [(one.group, one.reference) for one in audit.verdicts[:2]] == [("big", "well"), ("few", "well")]
    assert (audit.verdicts[-1].group, audit.verdicts[-1].too_few) == ("one", True)
    chosen = selected({"a": (300, 1_000), "b": (500, 1_000), "c": (400, 800)}, reference="c")
    assert {one.reference for one in chosen.verdicts} == {"c"}


def test_groups_too_small_to_judge_are_listed_and_make_no_headline():
    tiny = summary(selected({"a": (1, 4), "b": (2, 2)}))
    assert (tiny.headline, tiny.steps[0].button) == ("There are too few rows to judge any group.", "Add more rows")
    assert "1 of 4 against 2 of 2" in tiny.support
    beside = summary(selected({"a": (5_000, 10_000), "b": (5_020, 10_000), "c": (1, 6)}))
    assert beside.headline.startswith("Not everything could be measured or judged")
    assert beside.caveats == ["Having p = 1 is taken to help the person.", "Too few to judge: g = c (6 people)."]


def test_a_small_group_whose_gap_has_a_sure_direction_is_inconclusive_in_its_sentence_too():
    (found,) = selected({"a": (9_500, 10_000), "b": (33, 40)}).verdicts
    assert (found.verdict, found.too_few) == ("inconclusive", False)
    assert found.support.count("people with g = b worse off") == 1
    assert "Too few" not in found.support


def test_charts_and_captions_name_a_coded_group_or_decision_with_its_column(loans):
    coded = loans.assign(sex=loans.sex.factorize(sort=True)[0] + 1)
    audit = evenhand.audit(coded, "sex", label="repaid", score="score", threshold=0.5, hiring=True, adverse=True)
    _, _, chart, gaps, _ = trend_blocks(audit, "sex", "1")
    assert (chart.x_title, chart.y_title) == ("Share of the class: sex = 1", "TPR gap: sex = 1 minus the rest")
    assert gaps.blocks[0].caption.startswith("People with sex = 1 against the rest")
    calibration, _ = next(score_blocks(audit, "sex")).charts
    assert [series.name for series in calibration.series] == ["sex = 1", "sex = 2"]
    assert list(hiring_blocks(audit))[1].caption.startswith("Rates of not having a score of 0.5 or more, by sex.")


def test_two_groups_on_either_side_of_the_reference_are_still_compared():
    audit = selected({"low": (9_300, 20_000), "middle": (25_100, 50_000), "high": (10_700, 20_000)})
    first = audit.verdicts[0]
    assert (first.group, first.reference, first.verdict) == ("low", "high", "flagged")
    assert summary(audit).picture.rows.query("reference").label.tolist() == ["high"]


def test_a_gap_to_the_reference_leads_before_one_between_two_other_groups():
    people = {"big": (18_000, 2_000, 5_000, 5_000), "low": (3_760, 240, 200, 200), "high": (3_440, 560, 1_000, 1_000)}
    cells = [(g, cell // 2, cell % 2, k) for g, own in people.items() for cell, k in enumerate(own)]
    flagged = evenhand.audit(pd.DataFrame(cells, columns=list("gypk")), "g", **COUNTED).verdicts[:2]
    assert [(one.group, one.reference, one.metric, one.verdict) for one in flagged] == [
        ("low", "big", "selection_rate", "flagged"),
        ("low", "high", "fpr", "flagged"),
    ]


def test_parity_and_the_impact_ratio_are_one_finding_with_the_graver_verdict():
    (rare,) = selected({"a": (200, 20_000), "b": (600, 20_000)}).verdicts
    assert (rare.metric, rare.verdict, rare.record()["value"]) == ("impact_ratio", "flagged", pytest.approx(1 / 3))
    assert re.search(r"The gap is 2.0 points .* The impact ratio is 0.33 \(.*\), below the", rare.support)


def test_with_true_outcomes_a_gap_in_selection_is_background():
    cells = [(g, y, y, k) for g, ks in {"f": (2_000, 8_000), "m": (8_000, 2_000)}.items() for y, k in enumerate(ks)]
    own = summary(evenhand.audit(pd.DataFrame(cells, columns=list("gypk")), "g", **COUNTED))
    assert own.headline.startswith("Error rates are within the tolerance, but")
    assert own.support.endswith("It may mirror the true outcomes: 20.0% against 80.0% had y = 1.")


def test_without_the_users_words_no_value_is_bare():
    audit = selected({"yes": (127, 1_000), "no": (34, 1_000)}, "veteran", adverse=True)
    assert audit.headline == (
        "13% of people with veteran = yes had p = 1 (the harmful outcome), against 3% of those with veteran = no."
    )
    worded = selected({"f": (100, 1_000), "m": (300, 1_000)}, "sex", call_rows="applicants", call_decision="hired")
    assert worded.headline.startswith("Women were hired less than half as often as men")


def test_a_verdict_that_only_a_vast_table_would_settle_asks_for_none():
    (finding,) = selected({"a": (45_020, 100_000), "b": (50_000, 100_000)}).verdicts
    assert finding.support.endswith("Too close to the tolerance to call.")


@pytest.mark.parametrize(
    ("figures", "written"),
    [
        ((0.214, 0.158, 0.268), "21 points (16 to 27)"),
        ((0.0823, 0.0771, 0.0874), "8.2 points (7.7 to 8.7)"),
        ((0.138, 0.053, 0.209), "13.8 points (5.3 to 20.9)"),
    ],
)
def test_figures_are_rounded_to_what_the_interval_supports_and_never_across_the_tolerance(figures, written):
    assert Rounding.of(*figures[1:], 0.05).estimate(*figures) == written


@pytest.mark.parametrize("value", [-0.001, 0, 0.001])
def test_a_shift_that_rounds_to_zero_has_no_sign(value):
    assert Rounding.of(-0.03, 0.03).estimate(value, -0.03, 0.03, "+") == "0 points (−3 to +3)"


def test_omitting_small_groups_reaches_the_findings_the_gaps_and_the_gate(pdf_text, tmp_path):
    groups = {"a": (900, 2_000), "b": (221, 1_000), "top": (35, 50), "none": (0, 50)}
    audit = selected(groups, hiring=True, omit_small_groups=True)
    assert audit.hiring.impact_ratio.min() == pytest.approx(0.221 / 0.45)
    assert audit.gaps.set_index("metric").value["impact_ratio"] == pytest.approx(0.221 / 0.45)
    assert [(one.group, one.reference) for one in audit.verdicts] == [("b", "a")]
    assert audit.groups.query("metric == 'selection_rate' and group == 'top'").value.item() == 0.7
    page = pdf_text(audit.to_pdf())[0]
    assert "lowest impact ratio is 0.491" in page
    assert "being under 2%: g = none (50 people) and g = top (50)" in page
    audit.save(tmp_path / "a")
    assert evenhand.load(tmp_path / "a").to_json() == audit.to_json()
    level = {"a": (9_000, 20_000), "b": (9_000, 20_000), "none": (0, 50)}
    assert [selected(level, omit_small_groups=omit).passes() for omit in (False, True)] == [False, True]


def test_a_stand_in_is_named_in_each_of_its_sentences(compas):
    sentences = [one.claim for one in shown_shifts(compas) if one.verdict != "not_applicable"]
    sentences.append(pair_blocks.pair_sentence(compas, pair_blocks.listed(compas).iloc[0]))
    assert all("a stand-in for the model" in own.lower() for own in sentences)


def test_the_shifts_lead_with_their_gravest_and_count_the_rest(loans):
    audit = evenhand.audit(loans, "region", label="repaid", features=["income", "debt"], shift_tolerance=0.03)
    shifts = audit.shifts.query("estimator == 'adjusted' and `class` == '1'")
    assert (unmoved := ((shifts.low < 0) & (shifts.high > 0)).sum())
    opening = plain(opening_blocks(audit, "region"))
    assert "beyond the tolerance of 3" in opening
    assert f"{unmoved} no sign of a shift" in opening


def test_twins_of_one_attribute_are_no_check_of_another():
    checked = type("Audit", (), {"fidelity": pd.DataFrame({"attribute": ["gender"]})})
    assert plain(fidelity_blocks(checked, attribute="race")) == (
        "The shifts by race have not been checked: the real edits change only gender."
    )


def test_two_classes_show_who_would_be_decided_otherwise_in_each_direction(compas):
    pairs = pair_blocks.listed(compas).query("estimator == 'adjusted'")
    assert (pairs.source.iloc[0], pairs.target.iloc[0]) == ("African-American", "Caucasian")
    blocks = list(pair_blocks.pair_blocks(compas, pairs, pairs.iloc[0]))
    assert [type(own) for own in blocks if isinstance(own, Forest | Heat)] == [Forest]
    both = pair_blocks.pairs_of_move(pairs, pairs.iloc[0])
    flips = compas.flips.query("estimator == 'adjusted' and source == 'African-American' and target == 'Caucasian'")
    assert (sorted(both.predicted), both.k.sum(), both.n.sum()) == (["0", "1"], flips.k.item(), flips.n.item())
    assert [len(pair_blocks.pair_rows(compas, pair)) for _, pair in both.iterrows()] == both.k.tolist()


def test_a_notebook_keeps_the_users_text_as_text():
    shown = selected({"<img src=x>": (100, 1_000), "' onclick='x": (500, 1_000)}, "<script>")._repr_html_()
    assert not re.search("<img|<script|' onclick", shown)
    assert "&lt;img src=x&gt;" in shown


def test_a_small_group_that_is_ahead_is_no_yardstick_for_counting_people():
    first = selected({"a": (3_000, 10_000), "b": (2_950, 10_000), "c": (12, 12)}).verdicts[0]
    assert "12 of 12 against 3,000 of 10,000, so the better rate is that of a small group" in first.support
    assert "worse off" not in first.sentence


def test_a_reference_that_is_worse_off_is_not_hidden():
    audit = selected({"White": (100, 10_000), "Black": (400, 10_000)}, "race", reference="White")
    assert audit.headline.startswith("1.0% of White people had p = 1, against 4.0% of Black people")
    assert "White people worse off" in summary(audit).support
    assert not audit.passes()


def test_one_group_left_after_the_omitted_is_said_to_be_so():
    (finding,) = selected({"a": (500, 2_000), "b": (0, 30)}, omit_small_groups=True).verdicts
    assert finding.claim == "Fewer than two groups of g are left to compare."

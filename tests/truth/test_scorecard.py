"""The scorecard and page one, recomputed from `comparisons` on the tables of the bench."""

import io
import re
from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd
import pytest
from claims import AMOUNTS, GRAVEST_FIRST, differences, last_digit, number
from planted import ATTRIBUTE, KINDS
from trials import read

import evenhand
from evenhand.analyses.groups.advice import small_groups
from evenhand.examples import EXAMPLES
from evenhand.report.page_one import MOST_WORDS
from evenhand.results.scorecard import Standing

QUICK = ("the reference is in between", "a group of 10 to 200", "rare wrongful refusals", "segments whose gaps cancel")
QUICK += ("a challenger's decisions", "8 points that a control uncovers", "normal amounts", "calibration")
EACH_KIND = pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=() if kind in QUICK else pytest.mark.slow) for kind in KINDS]
)
COLUMNS = {"selection_rate": 0, "mean": 0, "median": 0, "calibration": "Meaning of the score", "bias": "Average error"}
COLUMNS |= {"mae": "Size of errors", "no_answer": "No answer"} | dict.fromkeys(
    ["precision", "accuracy", "auc"], "Accuracy"
)
COLUMNS |= {"percentile": "Position", "top_share": "Position", "pass_rate": "Gravest stage"}


@cache
def readings(kind):
    drawn = (KINDS[kind].draw(number, strength) for number, strength in enumerate((1, 0.6, 0)))
    return [read(planted.table, planted.roles) for planted in drawn]


def column_of(reading, row):
    checks = reading.summary.scorecard.checks
    if row["challenger"] or row["by"] or row["adjustment"]:
        within = "Over time" if row["by"] == reading.roles.get("time") else "Segments"
        return checks.index("Challenger" if row["challenger"] else within if row["by"] else "Like with like")
    if row["measure"] in ("tpr", "fpr"):
        harms = (row["measure"] == "fpr") == reading.audit.settings.adverse
        return checks.index("Errors against them" if harms else "Errors in their favour")
    return COLUMNS[row["measure"]] and checks.index(COLUMNS[row["measure"]])


def cells_with_rows(reading):
    """Each group's cell on each check, with the comparisons that it is in."""
    lines, rows = {line.label: line for line in reading.summary.scorecard.lines}, defaultdict(list)
    for row in reading.comparisons:
        for side in ("group", "reference"):
            rows[row[side], column_of(reading, row)].append(row)
    for (group, column), of_cell in rows.items():
        yield group, lines[reading.audit.words.label(ATTRIBUTE, group)].cells[column], of_cell


def is_behind(group, row, adverse):
    if row["measure"] == "calibration":  # Its outcome is more common than the score says.
        return ((group == row["group"]) == ((row["value"] or 0) > (row["metric"] != "calibration"))) != adverse
    return (group == row["group"]) != row["ahead"]


@EACH_KIND
def test_a_cell_is_flagged_if_and_only_if_its_group_is_the_worse_off_in_a_flagged_pair(kind):
    for reading in readings(kind):
        for group, cell, rows in cells_with_rows(reading):
            is_harmed = any(
                row["verdict"] == "flagged" and is_behind(group, row, reading.audit.settings.adverse) for row in rows
            )
            assert (cell.standing == Standing.FLAGGED) == is_harmed, (group, cell)


@EACH_KIND
def test_no_cell_is_clear_while_its_group_may_be_behind_one_that_is_large_enough_to_judge(kind):
    for reading in readings(kind):
        for group, cell, rows in cells_with_rows(reading):
            if cell.standing in (Standing.CLEAR, Standing.BETTER_OFF):
                judged = [row for row in rows if min(row["effective_n"], row["reference_effective_n"]) >= 50]
                assert {row["verdict"] for row in judged if is_behind(group, row, reading.audit.settings.adverse)} <= {
                    "clear"
                }, (group, cell)
                assert any(row["verdict"] in GRAVEST_FIRST[:3] for row in rows)


@EACH_KIND
def test_a_cells_figure_is_one_of_its_groups_gaps_and_says_rightly_which_way_that_runs(kind):
    for reading in readings(kind):
        for group, cell, rows in cells_with_rows(reading):
            size, _, side = cell.figure.partition(" ")
            if cell.estimate and side:
                is_worse, adverse = side in ("worse", "fewer"), reading.audit.settings.adverse
                gaps = [
                    abs(row["value"]) * (1 if row["measure"] in (*AMOUNTS, "auc") else 100)
                    for row in differences(rows)
                    if row["value"] is not None and is_behind(group, row, adverse) == is_worse
                ]
                error = np.abs(np.array(gaps) - number(size)).min()
                assert error <= 0.51 * last_digit([size], "amount" in reading.roles), (group, cell)
            assert cell.standing != Standing.FLAGGED or not cell.estimate or side in ("worse", "fewer")


@EACH_KIND
def test_page_one_has_at_most_400_words_and_nothing_for_the_operator(kind, pdf_text):
    audit = readings(kind)[0].audit
    page = pdf_text(audit.to_pdf(auditor="The audit office", conclusion="It matters. " * 25, sections=[]))[0]
    assert len(page.split()) <= MOST_WORDS
    assert "".join(audit.headline.split()) in "".join(page.split())
    assert page.count("It matters.") == 25
    assert not re.search(r"stand-in|λ|--[a-z]|\.(py|csv)\b|\byour?\b|\bsay so\b", page, re.I), page


@pytest.mark.parametrize("seed", range(3))
def test_a_folded_scorecard_counts_every_flagged_group(seed, pdf_text):
    rng = np.random.default_rng(seed)
    rates = np.r_[rng.choice([0.2, 0.6], 29), 0.6]
    group = rng.integers(30, size=24_000)
    table = pd.DataFrame({ATTRIBUTE: [f"team {code}" for code in group], "approved": rng.random(24_000) < rates[group]})
    reading = read(table, {"prediction": "approved"})
    for most in (2, 5, 29):
        cells = [line.cells[0] for line in reading.summary.scorecard.folded(most).lines]
        flagged = [cell for cell in cells if cell.standing == Standing.FLAGGED]
        assert (
            sum(int(cell.figure.split("/")[0]) if "/" in cell.figure else 1 for cell in flagged) == (rates == 0.2).sum()
        )


def compas_card(**changed):
    example = EXAMPLES["compas"]
    roles = example.roles | {"features": None} | changed
    audit = evenhand.audit(pd.read_csv(io.BytesIO(example.content())), **roles)
    return audit, evenhand.report.summary.summary(audit).scorecard


def test_a_group_that_is_said_to_be_too_few_to_judge_has_no_other_verdict_on_the_card():
    audit, card = compas_card()
    small = {audit.words.label(*who) for who in small_groups(audit)}
    assert small == {"Asian", "Native American"}
    assert {cell.standing for line in card.lines if line.label in small for cell in line.cells} == {Standing.TOO_FEW}


def test_a_figure_in_another_unit_than_the_keys_names_its_own():
    _, card = compas_card(threshold=None)
    hispanic = card.table().set_index("Group").loc["Hispanic"]
    assert card.key.endswith("in the score's units.")
    assert hispanic["Score"] == "Inconclusive 0.3 better (vs Caucasian)"
    assert hispanic["Meaning of the score"].endswith("(percentage points)")
    assert hispanic["Accuracy"].endswith("(AUC, out of 1)")


def test_a_group_that_lacks_a_measure_is_not_clear_on_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"team": np.repeat(["a", "b", "c"], 9_000), "repaid": rng.random(27_000) < 0.5})
    table.loc[table.team == "c", "repaid"] = False
    table["approved"] = table.repaid != (rng.random(27_000) < 0.2)
    card = evenhand.report.summary.summary(
        evenhand.audit(table, "team", prediction="approved", label="repaid")
    ).scorecard
    assert card.table().set_index("Group").loc["team = c", "Errors against them"] == "Not assessed"


def test_controls_that_adjust_only_the_mean_do_not_clear_a_gap_in_the_median():
    planted = next(kind for name, kind in KINDS.items() if kind.draw(0, 1).measure == "median").draw(0, 1)
    table = planted.table.assign(site=np.arange(len(planted.table)) % 2)
    card = read(table, planted.roles | {"control": "site"}).summary.scorecard
    standings = {tuple(cell.standing for cell in line.cells[::2]) for line in card.lines}
    assert (Standing.FLAGGED, Standing.INCOMPLETE) in standings
    assert (Standing.FLAGGED, Standing.CLEAR) not in standings


def test_of_several_classes_those_who_are_rejected_more_are_flagged_whoever_is_the_reference():
    table = pd.DataFrame({ATTRIBUTE: np.repeat(["a", "b"], 3_000)})
    table["status"] = np.repeat(["Hired", "Rejected", "Hold"] * 2, [1_500, 900, 600, 900, 1_500, 600])
    for reference in "ab":
        lines = read(table, {"prediction": "status", "reference": reference}).summary.scorecard.lines
        assert [line.cells[0].standing == Standing.FLAGGED for line in lines] == [False, True]

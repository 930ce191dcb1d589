"""Two audits, compared."""

import json

import numpy as np
import pandas as pd
import pytest

import evenhand
from evenhand import InputError


@pytest.fixture(scope="module")
def audit(loans):
    roles = {"label": "repaid", "score": "score", "threshold": 0.5, "features": "income"}
    return evenhand.retrain(loans, "sex", **roles, lambdas=[3], seeds=1, epochs=3, penalty="marginal")


def rates(a, b, size=2_000, yes="1", no="0"):
    decided = [yes] * a + [no] * (size - a) + [yes] * b + [no] * (size - b)
    return evenhand.audit(pd.DataFrame({"g": ["a"] * size + ["b"] * size, "p": decided}), "g", prediction="p")


def test_a_comparison_gives_each_change_with_its_interval():
    changes = evenhand.compare(rates(1_200, 600), rates(1_000, 900, yes="yes", no="no")).set_index("metric")
    parity = changes.loc["demographic_parity"]
    assert (parity.before, parity.after, parity.value) == pytest.approx((0.3, 0.05, -0.25))
    error = ((0.24 + 0.21 + 0.25 + 0.2475) / 2_000) ** 0.5
    assert (parity.low, parity.high) == pytest.approx((-0.25 - 1.96 * error, -0.25 + 1.96 * error), abs=1e-3)
    assert changes.change.tolist() == ["narrowed", "narrowed"]
    assert set(evenhand.compare(rates(1_000, 900), rates(1_200, 600)).change) == {"widened"}
    assert set(evenhand.compare(rates(1_000, 900), rates(1_000, 880)).change) == {"unsure"}


def test_a_check_in_only_one_audit_has_no_change(audit, loans):
    changes = evenhand.compare(evenhand.audit(loans, "sex", prediction="approved"), audit).set_index("metric")
    assert changes.loc["equalized_odds", "change"] == "not_applicable"
    assert pd.isna(changes.loc["equalized_odds", "value"])
    with pytest.raises(InputError, match="no check in common"):
        evenhand.compare(rates(1, 2), audit)


def test_a_gap_that_changes_sides_is_reversed_and_a_retrained_model_is_not_passed_off_as_compared(audit):
    changes = evenhand.compare(rates(1_200, 600), rates(600, 1_200, yes="Yes", no="No"))
    assert (set(changes.change), set(changes.note)) == ({"reversed"}, {""})
    assert "not the retrained model's" in evenhand.compare(audit, audit).note[0]


def quarter(hispanic, black, column="race", **roles):
    counts = {"White": (270, 600), "Hispanic": (hispanic, 200), "Black": (black, 200)}
    rows = [(name, int(row < hits)) for name, (hits, size) in counts.items() for row in range(size)]
    words = {"call_rows": "applicants", "call_decision": "hired"}
    return evenhand.audit(pd.DataFrame(rows, columns=[column, "hired"]), column, prediction="hired", **words, **roles)


def test_a_comparison_leads_with_who_got_worse_though_the_widest_gap_stays():
    found = evenhand.changes(quarter(90, 50), quarter(48, 90))
    assert set(found.criteria.change) == {"unsure"}
    assert found.headline == (
        "Worse off than before: Hispanic. Among Hispanic applicants, the share who were hired fell from "
        "45% (90 of 200) to 24% (48 of 200), a change of −21 points (−32 to −10)."
    )
    assert found.groups[["group", "change"]].values.tolist() == [
        ["Hispanic", "worse"],
        ["Black", "better"],
        ["White", "unsure"],
    ]
    assert "Better off: among Black applicants" in found._repr_html_()


def test_where_the_outcome_harms_a_rise_is_for_the_worse():
    found = evenhand.changes(quarter(90, 50, adverse=True), quarter(48, 90, adverse=True))
    assert found.headline.startswith("Worse off than before: Black.")


def test_unchanged_groups_are_seldom_said_to_change():
    rng = np.random.default_rng(0)
    audits = [quarter(*rng.binomial(200, [0.3, 0.5])) for _ in range(60)]
    found = [evenhand.changes(*pair).groups.change for pair in zip(audits[::2], audits[1::2], strict=True)]
    assert sum((words != "unsure").any() for words in found) <= 3


def test_the_command_names_settings_that_differ_and_writes_a_pdf(loans, run, tmp_path, pdf_text):
    for threshold in ("0.5", "0.7"):
        run(
            "audit",
            "loans.csv",
            "--protected",
            "sex",
            "--score",
            "score",
            "--threshold",
            threshold,
            "--save",
            threshold,
        )
    status, printed, _ = run("compare", "0.5", "0.7", "--pdf", "a.pdf", "--json", "a.json")
    report = " ".join(pdf_text((tmp_path / "a.pdf").read_bytes()))
    assert status == 0
    for words in ("Worse off than before:", "threshold 0.5 against 0.7"):
        assert words in printed
        assert words in report
    assert "Sign-off" in report
    tables = json.loads((tmp_path / "a.json").read_text())["tables"]
    assert {row["metric"] for row in tables["changes"]} == {"demographic_parity", "impact_ratio"}
    assert {row["change"] for row in tables["group_changes"]} == {"worse"}


def test_a_renamed_column_is_offered_and_can_be_matched(run, tmp_path):
    quarter(90, 50).save(tmp_path / "a")
    quarter(48, 90, "Ethnicity").save(tmp_path / "b")
    status, _, errors = run("compare", "a", "b")
    assert (status, "--match race=Ethnicity" in errors) == (2, True)
    status, printed, _ = run("compare", "a", "b", "--match", "race=Ethnicity")
    assert (status, printed.startswith("Worse off than before: Hispanic.")) == (0, True)
    assert "The audits differ" not in printed
    assert "no protected column 'sex'" in run("compare", "a", "b", "--match", "sex=Ethnicity")[2]


def test_rates_of_different_outcomes_are_not_subtracted():
    table = pd.DataFrame({"g": ["a", "b"] * 500, "hired": [1, 0, 0, 0, 0] * 200}).assign(
        denied=lambda rows: 1 - rows.hired
    )
    hired = evenhand.audit(table, "g", prediction="hired")
    for roles in ({"prediction": "denied", "adverse": True}, {"prediction": "hired", "positive": "0"}):
        found = evenhand.changes(hired, evenhand.audit(table, "g", **roles))
        assert (found.headline[:36], len(found.groups)) == ("The audits are of different outcomes", 0)
        assert found.to_pdf().startswith(b"%PDF")


@pytest.mark.parametrize("classes", [2, 3])
def test_a_model_that_no_longer_errs_leaves_nobody_worse_off(classes):
    table = pd.DataFrame({"g": np.repeat(["a", "b"], 3_000), "y": np.arange(6_000) % classes})
    wrong = np.random.default_rng(0).random(6_000) < 0.3
    erring = table.y.mask(wrong, 1 - table.y if classes == 2 else 0)
    before, after = (evenhand.audit(table.assign(p=p), "g", label="y", prediction="p") for p in (erring, table.y))
    assert set(evenhand.changes(before, after).groups.change) - {"unsure"} == {"better", "changed"}


def test_a_group_in_only_one_audit_is_named_in_the_headline():
    before, after = (
        evenhand.audit(pd.DataFrame({"race": ["White", name] * 200, "p": [0, 0, 1, 1] * 100}), "race", prediction="p")
        for name in ("Black", "African American")
    )
    assert evenhand.changes(before, after).headline.endswith("in only one audit: Black and African American.")

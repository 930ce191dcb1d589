"""What a table makes plain without being told: the unit, that an outcome is a harm, and that "Unknown" is no group."""

import io
import json
import shlex
import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import evenhand
from evenhand import InputError, Settings
from evenhand.cli.commands import command
from evenhand.data import limits
from evenhand.data.harms import BENEFIT, HARM, named_harm, polarity
from evenhand.data.id_names import fewest_ids
from evenhand.data.repeated_ids import design_effects
from evenhand.report.record import repeat_blocks
from evenhand.report.summary import summary
from evenhand.stats.design import Design
from evenhand.storage.config import as_toml
from evenhand.storage.saving import read_saved


def visits(seed=0, patients=100, each=30, alike=1.0):
    """A patient's rows repeat one decision with probability `alike`."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), each)
    draw = np.where(rng.random(len(patient)) < alike, rng.random(patients)[patient], rng.random(len(patient)))
    ids = [f"Zq{number:04}" for number in patient]
    return pd.DataFrame({"patient_id": ids, "g": np.where(patient % 2, "a", "b"), "p": (draw < 0.5).astype(int)})


def reopened(content):
    return evenhand.Audit.reopened(read_saved(content, "saved"))


def repeated_by_its_command(audit, folder):
    _, verb, file, *flags = shlex.split(next(iter(repeat_blocks(audit))).text)
    result = CliRunner().invoke(command, [verb, str(folder / file), *flags, "--json", str(folder / "again.json")])
    assert result.exit_code == 0, result.output
    return json.loads((folder / "again.json").read_text())["tables"]


def as_format_3(audit, **settings):
    """The saved audit with its rows, and with the settings that format 3 had."""
    saved, earlier = zipfile.ZipFile(io.BytesIO(audit.save(include_rows=True))), io.BytesIO()
    content = json.loads(saved.read("audit.json")) | {"format": 3}
    for finding in (finding for result in content["results"] for finding in result["findings"]):
        finding["precedence"] = finding.pop("priority")
    content["settings"] |= settings
    for name in ("favourable", "no_unit", "widen_only"):
        del content["settings"][name]
    with zipfile.ZipFile(earlier, "w") as archive:
        archive.writestr("audit.json", json.dumps(content))
        archive.writestr("rows.parquet", saved.read("rows.parquet"))
    return earlier.getvalue()


@pytest.mark.parametrize("source", ["frame", "csv", "parquet", "shards"])
def test_an_id_that_repeats_is_the_unit_however_the_table_comes(source, tmp_path):
    frame, path = visits(), tmp_path / "visits"
    if source == "shards":
        path.mkdir()
        frame[::2].to_csv(path / "1.csv", index=False)
        frame[1::2].to_parquet(path / "2.parquet", index=False)
    elif source != "frame":
        getattr(frame, f"to_{source}")(path, index=False)
    audit = evenhand.audit(frame if source == "frame" else path, "g", prediction="p")
    named = evenhand.audit(frame, "g", prediction="p", unit="patient_id")
    pd.testing.assert_frame_equal(audit.gaps, named.gaps)
    assert any("'patient_id' repeat" in notice and "--no-unit" in notice for notice in audit.notices)
    assert "Zq0" not in audit.to_json()


@pytest.mark.parametrize("roles", [{}, {"no_unit": True}, {"favourable": True}])
def test_what_was_inferred_or_overruled_is_kept_by_a_command_a_config_and_a_saved_audit(roles, tmp_path):
    visits().rename(columns={"p": "denied"}).to_csv(path := tmp_path / "visits.csv", index=False)
    audit = evenhand.audit(path, "g", prediction="denied", **roles)
    assert (audit.settings.unit is None, not audit.settings.adverse) == ("no_unit" in roles, "favourable" in roles)
    tables = json.loads(audit.to_json())["tables"]
    assert repeated_by_its_command(audit, tmp_path) == tables
    (tmp_path / "audit.toml").write_text(as_toml(audit.settings))
    assert json.loads(evenhand.audit(path, config=tmp_path / "audit.toml").to_json())["tables"] == tables
    again = reopened(audit.save(include_rows=True))
    assert again.settings.as_dict() == audit.settings.as_dict()
    assert again.data.design.size == audit.data.design.size


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: visits(alike=0),
        lambda frame: frame.assign(patient_id=range(len(frame))),
        lambda frame: frame.assign(patient_id=None),
        lambda frame: frame.rename(columns={"patient_id": "job_id"}),
        lambda frame: visits(patients=8).rename(columns={"patient_id": "batch_id"}),
        lambda frame: frame.assign(g=["a", "b"] * (len(frame) // 2)),  # Clustering would narrow the gap.
    ],
)
def test_without_an_id_that_widens_the_figures_are_those_of_independent_rows(audited, change):
    frame = change(visits())
    audit, plain = audited(frame), audited(frame[["g", "p"]])
    pd.testing.assert_frame_equal(audit.gaps, plain.gaps)
    assert audit.notices == plain.notices


def test_a_column_with_a_role_is_not_the_unit(audited):
    assert audited(visits(patients=20), segment="patient_id").settings.unit is None


def test_of_several_ids_the_one_that_widens_most_is_taken(audited):
    frame = visits()
    assert audited(frame.assign(user=frame.index // 3)[["user", *frame]]).settings.unit == "patient_id"


def test_ids_too_few_to_split_by_still_widen_the_gaps_and_refuse_no_model():
    frame = visits(patients=8).assign(x=lambda rows: rows.p + np.random.default_rng(0).normal(size=len(rows)))
    audit = evenhand.audit(frame, "g", label="p", features=["x"], skip_counterfactuals=True)
    assert audit.outline.units == 8
    assert any("too few values of 'patient_id' to split by" in notice for notice in audit.notices)


def test_a_scorer_gets_the_unit_and_the_harm_before_it_is_asked():
    frame = visits(each=5).rename(columns={"p": "fraud"}).assign(x=lambda rows: rows.fraud + rows.index / 1e4)
    roles = {"label": "fraud", "features": ["x"], "skip_counterfactuals": True}
    audit = evenhand.audit(frame, "g", scorer=lambda rows: (rows.x > 0.5) * 0.8 + 0.1, **roles)
    assert (audit.settings.unit, audit.settings.adverse, audit.outline.units) == ("patient_id", True, 100)


@pytest.mark.parametrize("roles", [{"prediction": "p"}, {"prediction": None, "amount": "pay"}])
@pytest.mark.parametrize("seed", range(3))
def test_an_id_that_widens_one_gap_narrows_no_other(audited, roles, seed):
    frame = visits(seed, each=6).assign(eye=["left", "right"] * 300)
    frame["pay"] = 100 + 20 * frame.p + np.random.default_rng(seed).normal(size=len(frame))
    audit, plain = (audited(frame, protected=["g", "eye"], no_unit=is_off, **roles) for is_off in (False, True))
    assert audit.settings.unit == "patient_id"
    wide, narrow = (
        {
            (one.attribute, one.metric): one.row["high"] - one.row["low"]
            for one in of.verdicts
            if one.attribute != "g & eye"
        }
        for of in (audit, plain)
    )
    assert {attribute for attribute, _ in wide.keys() & narrow.keys()} == {"g", "eye"}
    assert all(wide[key] >= 0.99 * narrow[key] for key in wide.keys() & narrow.keys())


def test_chance_seldom_passes_for_clustering_and_clustering_seldom_for_chance():
    def is_found(seed, alike):
        frame = visits(seed, each=10, alike=alike)
        units = np.arange(len(frame)) // 10
        return design_effects(frame.p.to_numpy(float), units % 2, units, Design.plain(len(frame)))[1][0] > 1.96

    assert np.mean([is_found(seed, 0) for seed in range(100)]) <= 0.06
    assert np.mean([is_found(seed, 0.35) for seed in range(100)]) >= 0.95  # A design effect of 2.1.


@pytest.mark.parametrize("is_file", [False, True])
def test_a_table_too_large_to_check_is_audited_and_says_so(audited, monkeypatch, is_file):
    monkeypatch.setattr(limits, "ID_ROWS", 1_000)
    audit = audited(visits().to_csv(index=False) if is_file else visits())
    assert (audit.settings.unit, audit.rows["used"]) == (None, 3_000)
    assert any("'patient_id' was not checked" in notice for notice in audit.notices)
    assert ("patient_id" in audit.table.frame) != is_file


def test_ids_are_told_from_codes_and_counts_by_name():
    ids = ["patient_id", "PatientID", "PATIENTID", "applicant no", "Applicant No.", "subject", "user", "mrn", "id"]
    others = ["job_id", "race_id", "RegionID", "paid", "valid", "patient_age", "user_type", "has_id", "no patient"]
    assert [name for name in ids + others if fewest_ids(name)] == ids


@pytest.mark.parametrize(
    ("roles", "is_harm"),
    [
        *(({"prediction": name}, True) for name in ["denied", "isFraud", "High Risk", "loan_default", "not_approved"]),
        *(({"prediction": name}, True) for name in ["pred_recid", "flagged_for_fraud", "unapproved", "REARRESTED"]),
        *(({"prediction": name}, False) for name in ["churn", "not_denied", "low_risk", "nonfraud", "hired_flag"]),
        *(({"prediction": name}, False) for name in ["fraud_check_passed", "flagged_for_interview", "default_model"]),
        ({"prediction": "denied", "positive": "0"}, False),
        ({"prediction": "denied", "positive": "no"}, False),
        ({"prediction": "approved", "positive": "0"}, True),
        ({"prediction": "low_risk", "positive": "false"}, True),
        ({"prediction": "selected_for_audit", "positive": "0"}, False),
        ({"prediction": "status", "positive": "Not hired"}, True),
        ({"prediction": "status", "positive": ["Rejected", "Hired"]}, False),
        ({"prediction": "risk", "positive": ["Medium", "High"]}, True),
        ({"prediction": "risk", "positive": "Low"}, False),
        ({"prediction": "fraud", "positive": "2"}, False),
        ({"prediction": "approved", "label": "default"}, False),
        ({"prediction": "outreach", "label": "default"}, False),
        ({"prediction": "y_pred", "label": "default"}, True),
        ({"label": "default"}, True),
        ({"score": "risk_score"}, True),
        ({"score": "risk_score", "low_is_positive": True, "label": "default"}, False),
        ({"score": "decile_score", "label": "two_year_recid"}, True),
        ({"score": "credit_score", "label": "default"}, False),
        ({"score": "credit_score", "low_is_positive": True}, True),
        ({"amount": "penalty"}, True),
        ({"amount": "risk_adjusted_pay"}, False),
    ],
)
def test_only_a_plain_name_makes_a_harm(roles, is_harm):
    settings = Settings.typed(**{"positive": None if "amount" in roles else "1"} | roles)
    assert bool(named_harm(settings, settings.positives)) == is_harm


@pytest.mark.parametrize("seed", range(3))
def test_the_coding_of_a_named_outcome_changes_no_verdict(audited, seed):
    rng = np.random.default_rng(seed)
    group = rng.integers(3, size=900)
    approved = rng.random(900) < rng.uniform(0.2, 0.9, 3)[group]
    status = np.where(approved, "Approved", "Denied")
    frame = pd.DataFrame({"g": group, "approved": approved, "denied": ~approved, "status": status})
    codings = [("approved", None), ("denied", None), ("approved", "0"), ("denied", "0"), ("status", "Denied")]
    audits = [audited(frame, prediction=name, positive=positive, hiring=True) for name, positive in codings]
    for audit in audits:
        assert [(one.group, one.verdict) for one in audit.verdicts] == [
            (one.group, one.verdict) for one in audits[0].verdicts
        ]
        np.testing.assert_allclose(audit.hiring.impact_ratio, audits[0].hiring.impact_ratio)
        assert any("taken to harm" in caveat for caveat in summary(audit).caveats) == audit.settings.adverse


def test_a_harm_with_no_positive_class_is_not_refused(audited):
    frame = pd.DataFrame({"g": list("ab") * 30, "risk": ["low", "medium", "high"] * 20})
    assert not audited(frame, prediction="risk").settings.adverse


@pytest.mark.parametrize(
    "roles", [{"adverse": True, "favourable": True}, {"unit": "patient_id", "no_unit": True}, {"widen_only": True}]
)
def test_settings_that_contradict_each_other_are_refused(audited, roles):
    with pytest.raises(InputError, match=f"--{list(roles)[-1].replace('_', '-')}"):
        audited(visits(patients=4), **roles)


@pytest.fixture
def applicants():
    counts = {"White": (160, 400), "Black": (105, 300), "Unknown": (60, 100)}
    rows = [(race, int(row < hired)) for race, (hired, total) in counts.items() for row in range(total)]
    return pd.DataFrame(rows, columns=["g", "p"])


def test_unknown_is_counted_as_a_blank_is(audited, applicants):
    audit, blank = (audited(frame, hiring=True) for frame in (applicants, applicants.replace("Unknown", "")))
    assert dict(zip(audit.hiring.group, audit.hiring.impact_ratio, strict=True)) == {"Black": 0.875, "White": 1}
    assert set(audit.hiring.unknown) == {100}
    assert json.loads(audit.to_json())["tables"] == json.loads(blank.to_json())["tables"]


def test_one_group_beside_unknown_is_refused_with_the_remedy(audited, applicants):
    frame = applicants[applicants.g != "Black"]
    with pytest.raises(InputError, match=r"only one group, 'White'.*--not-missing"):
        audited(frame)
    assert list(audited(frame, not_missing="unknown").outline.groups["g"]) == ["Unknown", "White"]


def test_an_earlier_audit_keeps_its_meaning_and_its_groups(audited, applicants, tmp_path):
    content = applicants.rename(columns={"p": "denied"}).to_csv(index=False)
    made = audited(content, prediction="denied", favourable=True, not_missing="Unknown")
    audit = reopened(as_format_3(made, not_missing=[]))
    assert audit.data.attributes["g"].names == ("Black", "Unknown", "White")
    assert audit.rejudged().headline == made.headline
    assert repeated_by_its_command(audit, tmp_path) == json.loads(made.to_json())["tables"]


def test_a_negation_counts_only_beside_the_word_that_it_negates():
    helping = [
        "eligible_free_lunch",
        "Approved - no conditions",
        "low_income_eligible",
        "not_denied",
        "fraud_free",
        "risk_low",
    ]
    harming = ["denied_low_income", "not_approved", "never_been_hired", "rejected_no_reason", "not_low_risk"]
    assert {name: polarity(name) for name in helping + harming} == dict.fromkeys(helping, BENEFIT) | dict.fromkeys(
        harming, HARM
    )


@pytest.mark.parametrize(("name", "classes"), [("flagged_for_review", "01"), ("denied", "12"), ("denied", "AD")])
def test_a_name_that_could_be_a_harm_is_said_to_be_taken_as_a_benefit(name, classes):
    table = pd.DataFrame({"g": ["a", "b"] * 20, name: np.repeat(list(classes), 20)})
    audit = evenhand.audit(table, "g", prediction=name, positive=classes[1])
    assert not audit.settings.adverse
    assert any("could be a harm" in notice for notice in audit.notices)


def test_a_dozen_sites_are_taken_as_the_unit():
    rng, site = np.random.default_rng(0), np.repeat(np.arange(12), 300)
    table = pd.DataFrame({"g": np.where(site % 2, "a", "b"), "site_id": site})
    table["hired"] = rng.random(len(site)) < rng.uniform(0.3, 0.7, 12)[site]
    assert evenhand.audit(table, "g", prediction="hired").settings.unit == "site_id"

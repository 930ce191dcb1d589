import io
import json
import zipfile
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

import evenhand
from evenhand import InputError
from evenhand.data.output import zipped
from evenhand.storage import saving
from evenhand.storage.config import read_config

ROLES = {"label": "repaid", "score": "score", "threshold": 0.5, "features": ["income", "debt", "region"]}
RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(scope="module")
def audit(loans):
    whole = evenhand.audit(loans, "sex", **ROLES, hiring=True, retrain=True, lambdas=[3], seeds=1, epochs=20)
    whole.report = {"title": "Loans, first quarter", "dated": date(2026, 4, 1)}
    return whole


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_reopened_audit_has_the_same_tables_pdf_and_models(audit, tmp_path):
    audit.save(tmp_path / "a")
    again = evenhand.load(tmp_path / "a")
    assert list(again.tables) == list(audit.shown().tables)
    for name, table in audit.shown().tables.items():
        pd.testing.assert_frame_equal(again.tables[name], table, check_dtype=False)
    assert again.to_json() == audit.to_json()
    assert again.to_pdf() == audit.to_pdf()
    assert again.model_files() == audit.model_files()
    assert again.save() == audit.save()


def test_rows_are_saved_only_when_asked_for(audit, tmp_path):
    assert "rows.parquet" not in members(audit.save(tmp_path / "bare"))
    bare = evenhand.load(tmp_path / "bare")
    assert bare.geometry.empty
    with pytest.raises(InputError, match="without its rows"):
        bare.to_pdf(include_rows=True, sections=["pairs"])

    audit.save(tmp_path / "whole", include_rows=True)
    whole = evenhand.load(tmp_path / "whole")
    assert whole.to_json(include_rows=True) == audit.to_json(include_rows=True)
    assert whole.to_pdf(include_rows=True, sections=["pairs"]) == audit.to_pdf(include_rows=True, sections=["pairs"])


def test_damage_is_refused_or_changes_nothing(loans, tmp_path, damaged):
    small = evenhand.audit(loans, "sex", prediction="approved")
    refused = 0
    for content in damaged(small.save(include_rows=True), 300):
        (tmp_path / "a").write_bytes(content)
        try:
            assert evenhand.load(tmp_path / "a").to_json() == small.to_json()
        except InputError:
            refused += 1
    assert refused > 250


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 6}, "format 6.*Upgrade"),
        ({"outline": None}, "damaged"),
        (
            {
                "results": [
                    {
                        "analysis": "future",
                        "options": {},
                        "tables": {},
                        "notices": [],
                        "findings": [],
                        "aliases": {},
                        "lacking": None,
                    }
                ]
            },
            "Upgrade",
        ),
    ],
)
def test_an_audit_from_a_later_release_or_with_parts_missing_is_refused(audit, change, message, tmp_path):
    content = json.loads(members(audit.save())["audit.json"]) | change
    (tmp_path / "a").write_bytes(zipped({"audit.json": json.dumps(content).encode()}))
    with pytest.raises(InputError, match=message):
        evenhand.load(tmp_path / "a")


def test_a_model_file_cannot_be_named_outside_its_folder(audit):
    with pytest.raises(InputError, match="damaged"):
        saving.read_saved(zipped(members(audit.save()) | {"models/0/0/../../x": b""}), "a")


def test_an_archive_that_expands_hugely_is_refused_unread():
    out = io.BytesIO()
    with (
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("audit.json", "w") as main,
    ):
        for _ in range(saving.MOST_FIGURES_MB + 1):
            main.write(bytes(10**6))
    with pytest.raises(InputError, match="Too many megabytes"):
        saving.read_saved(out.getvalue(), "a")


@pytest.mark.slow_except("format-1", "format-3")
@pytest.mark.parametrize("release", sorted(RELEASED.glob("format-*")), ids=lambda path: path.name)
def test_what_a_release_stored_still_opens(release, pdf_text):
    stored = evenhand.load(release / "loans.evenhand")
    expected = json.loads((release / "expected.json").read_text())
    assert {name: len(stored.tables[name]) for name in expected["rows"]} == expected["rows"]
    assert stored.gaps.value.tolist() == expected["gaps"]
    assert "What a fix would cost" in " ".join(pdf_text(stored.to_pdf()))
    predicted = evenhand.predict(release / "model", pd.DataFrame(expected["applicants"]))
    assert predicted.probability_1.tolist() == pytest.approx(expected["probabilities"])
    assert evenhand.Settings.of(**read_config(release / "evenhand.toml")).chosen() == stored.settings.chosen()


def test_a_pick_replaces_the_stored_notices_of_the_last_choice(tmp_path):
    released = evenhand.load(RELEASED / "format-2" / "loans.evenhand")
    released.save(tmp_path / "again")
    for stored in (released, evenhand.load(tmp_path / "again")):
        before = set(stored.notices)
        stored.pick(int(stored.chosen.model[0] == 0))
        [gone] = before - set(stored.notices)
        assert gone.startswith("The chosen model (")


def test_an_earlier_releases_sweep_can_be_picked_from_and_loses_nothing(pdf_text):
    stored = evenhand.load(RELEASED / "format-2" / "loans.evenhand")
    chosen, gaps = stored.chosen.model[0], stored.chosen_gaps
    stored.pick(int(chosen == 0))
    assert "picked by hand" in pdf_text(stored.to_pdf())[0]
    stored.pick()
    assert stored.chosen.model[0] == chosen
    pd.testing.assert_frame_equal(stored.chosen_gaps, gaps)


def test_format_2_keeps_each_sweep_with_its_options_and_models():
    sweeps = [own for own in evenhand.load(RELEASED / "format-2" / "loans.evenhand").results if own.models]
    assert [(own.options["lambdas"], len(own.models)) for own in sweeps] == [((1,), 6), ((3,), 6)]


def test_format_1_keeps_its_models_its_gate_and_its_tables_when_saved_again(tmp_path):
    old = members((RELEASED / "format-1" / "loans.evenhand").read_bytes())
    stored = evenhand.load(RELEASED / "format-1" / "loans.evenhand")
    assert (stored.judged, stored.outline.name) == (None, "loans.csv")
    for number in range(6):
        assert stored.model_files(number)["head.safetensors"] == old[f"models/{number}/head.safetensors"]
    stored.save(tmp_path / "again", include_rows=True)
    assert evenhand.load(tmp_path / "again").to_json() == stored.to_json()

    content = json.loads(old["audit.json"])
    content["settings"]["skip_counterfactuals"] = True
    content["outline"] |= {"from_file": False, "name": "table.csv"}
    saved = saving.read_saved(zipped(old | {"audit.json": json.dumps(content).encode()}), "a")
    assert (saved.judged, saved.outline.name) == ("retrain", "DataFrame")


def test_a_weighted_audit_of_format_1_refits_the_unweighted_model_that_its_tables_describe(tmp_path):
    old = members((RELEASED / "format-1" / "loans.evenhand").read_bytes())
    content = json.loads(old["audit.json"])
    content["settings"]["weight"] = "score"
    (tmp_path / "a").write_bytes(zipped(old | {"audit.json": json.dumps(content).encode()}))
    evenhand.load(tmp_path / "a").save(tmp_path / "b", include_rows=True)
    for stored in map(evenhand.load, [tmp_path / "a", tmp_path / "b"]):
        refitted = stored.counterfactuals.result.tables["shifts"]
        assert refitted.value.tolist() == pytest.approx(stored.shifts.value.tolist(), abs=1e-6)


def test_rows_of_any_type_can_be_saved(loans, tmp_path):
    banded = evenhand.audit(loans.assign(band=pd.cut(loans.income, [-9, 0, 9])), ["sex", "band"], prediction="approved")
    banded.save(tmp_path / "a", include_rows=True)
    swapped = evenhand.audit(evenhand.load(tmp_path / "a").table.frame, ["band", "sex"], prediction="approved")
    assert evenhand.compare(banded, swapped).value.tolist() == [0] * 6

"""A report names a model's file, and not the folders in which the auditor keeps it."""

import io
import zipfile

import pandas as pd
import pytest

import evenhand


def test_no_output_has_the_folder_of_a_scorer(loans, tmp_path, pdf_text):
    (folder := tmp_path / "bigclient").mkdir()
    (folder / "lender.py").write_text("def decide(rows):\n    return (rows.income > rows.debt).astype(float)\n")
    roles = {"features": ["income", "debt"], "scorer": f"{folder}/lender.py:decide", "skip_counterfactuals": True}
    audit = evenhand.audit(loans, "sex", hiring=True, **roles)
    with zipfile.ZipFile(io.BytesIO(audit.to_xlsx())) as sheets:
        workbook = "".join(sheets.read(name).decode() for name in sheets.namelist() if name.endswith(".xml"))
    for_ci = audit.to_markdown().replace("\u2060", ""), audit.to_junit()
    for output in ("".join(pdf_text(audit.to_pdf())), audit.to_html(), audit.to_json(), workbook, *for_ci):
        assert "lender.py:decide" in output
        assert "bigclient" not in output


@pytest.mark.parametrize("include_rows", [False, True])
def test_a_saved_audit_has_no_folder_of_a_scorer_or_its_terms_and_gives_the_same_report(tmp_path, include_rows):
    (folder := tmp_path / "bigclient").mkdir()
    (folder / "screen.py").write_text("def score(texts):\n    return [0.7 - 0.4 * ('Lyon' in x) for x in texts]\n")
    (folder / "towns.csv").write_text("group,term\nnorth,Lille\nsouth,Lyon\n")
    table = pd.DataFrame({"text": [f"He sent file {n} from Lille." for n in range(60)]})
    audit = evenhand.audit(table, text="text", scorer=f"{folder}/screen.py:score", edit=f"{folder}/towns.csv")
    audit.save(path := tmp_path / "a.evenhand", include_rows=include_rows)
    with zipfile.ZipFile(path) as saved:
        assert b"bigclient" not in saved.read("audit.json")
    assert evenhand.load(path).to_html() == audit.to_html()
    assert evenhand.load(path).to_json() == audit.to_json()

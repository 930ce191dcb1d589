"""A report names a model's file, and not the folders in which the auditor keeps it."""

import io
import zipfile

import evenhand


def test_no_output_has_the_folder_of_a_scorer(loans, tmp_path, pdf_text):
    (folder := tmp_path / "bigclient").mkdir()
    (folder / "lender.py").write_text("def decide(rows):\n    return (rows.income > rows.debt).astype(float)\n")
    roles = {"features": ["income", "debt"], "scorer": f"{folder}/lender.py:decide", "skip_counterfactuals": True}
    audit = evenhand.audit(loans, "sex", hiring=True, **roles)
    with zipfile.ZipFile(io.BytesIO(audit.to_xlsx())) as sheets:
        workbook = "".join(sheets.read(name).decode() for name in sheets.namelist() if name.endswith(".xml"))
    for output in ("".join(pdf_text(audit.to_pdf())), audit.to_html(), audit.to_json(), workbook):
        assert "lender.py:decide" in output
        assert "bigclient" not in output

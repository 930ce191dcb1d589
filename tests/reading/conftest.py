"""Audit a file's content as a user would, and build workbooks."""

import io

import openpyxl
import pandas as pd
import pytest

import evenhand


@pytest.fixture
def audited(tmp_path):
    """Audit text, bytes or a DataFrame. The group is `g` and the prediction `p`, unless the roles say otherwise."""

    def run(content, **roles):
        if not isinstance(content, pd.DataFrame):
            path = tmp_path / "upload"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            content = path
        return evenhand.audit(content, **{"protected": "g", "prediction": None if "score" in roles else "p"} | roles)

    return run


@pytest.fixture(scope="session")
def selected():
    """Each group's rows and selection rate."""

    def rates(audit):
        rows = audit.groups.query("metric == 'selection_rate'")
        return {row.group: (row.n, row.value) for row in rows.itertuples()}

    return rates


@pytest.fixture(scope="session")
def workbook():
    """An xlsx file with a sheet for each keyword. `edit` may change the openpyxl workbook before it is saved."""

    def build(edit=lambda book: None, **sheets):
        book, content = openpyxl.Workbook(), io.BytesIO()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        edit(book)
        book.save(content)
        return content.getvalue()

    return build

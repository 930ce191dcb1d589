"""Every table of an audit as one workbook, with the findings first."""

from datetime import date

import pandas as pd

from ..analyses.base import Audited
from ..render.workbook import workbook
from ..results.figures import WITHHELD
from ..results.findings import COLUMNS
from .summary import summary


def audit_workbook(audit: Audited) -> bytes:
    overview = summary(audit)
    about = [*(("First", text) for text in overview.opening), ("Headline", overview.headline), *overview.answers]
    about += [*(("Caveat", text) for text in overview.caveats), *overview.facts.items()]
    about += [
        ("SHA-256", audit.outline.sha256),
        ("Empty cells", "An empty figure is undefined, unbounded or withheld, never 0."),
    ]
    about += [*(("Not assessed", text) for text in overview.unassessed), *(("Notice", text) for text in audit.notices)]
    chosen = audit.settings.without_folders(audit.settings.portable())
    settings = [(name, str(value) if isinstance(value, dict) else value) for name, value in chosen.items()]
    sheets = {
        "summary": pd.DataFrame(about, columns=["subject", "text"], dtype=object),
        "findings": pd.DataFrame(
            (finding.record() for finding in audit.verdicts), columns=[*COLUMNS, "segment", WITHHELD]
        ),
        **audit.tables,
        "settings": pd.DataFrame(settings, columns=["setting", "value"], dtype=object),
    }
    return workbook(sheets, date.fromisoformat(audit.outline.made))

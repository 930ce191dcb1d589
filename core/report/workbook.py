"""Every table of an audit as one workbook, with the findings first."""

from datetime import date

import pandas as pd

from ..analyses.base import Audited
from ..render.workbook import workbook
from ..results.figures import WITHHELD
from ..results.findings import COLUMNS
from .summary import summary


def audit_workbook(audit: Audited) -> bytes:
    found = summary(audit)
    about = [("Headline", found.headline), *(("Caveat", own) for own in found.caveats), *found.facts.items()]
    about += [
        ("SHA-256", audit.outline.sha256),
        ("Empty cells", "An empty figure is undefined, unbounded or withheld, never 0."),
    ]
    about += [*(("Not assessed", own) for own in found.unassessed), *(("Notice", own) for own in audit.notices)]
    settings = [(name, str(own) if isinstance(own, dict) else own) for name, own in audit.settings.portable().items()]
    sheets = {
        "summary": pd.DataFrame(about, columns=["subject", "text"], dtype=object),
        "findings": pd.DataFrame((one.record() for one in audit.verdicts), columns=[*COLUMNS, "segment", WITHHELD]),
        **audit.tables,
        "settings": pd.DataFrame(settings, columns=["setting", "value"], dtype=object),
    }
    return workbook(sheets, date.fromisoformat(audit.outline.made))

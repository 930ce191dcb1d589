"""The files that an audit's flags ask for: checked before the work, and written together after it."""

from collections.abc import Callable, Mapping
from datetime import date
from pathlib import Path
from typing import Any

from ..analyses.counterfactuals.anchored import ONLY_FOR_TEXTS
from ..analyses.mitigation.analysis import export_contents
from ..auditing import Audit
from ..data.destinations import InputFiles, check_outputs
from ..data.output import csv_bytes, write_files
from ..errors import InputError
from ..models.evidence import Evidence
from ..models.export import export_targets
from ..report.annotations import check_annotations
from ..settings import Settings

_KINDS = ("json", "pdf", "html", "xlsx", "markdown", "junit", "hiring_summary", "save", "worksheet")
_SUMMARY_OPTIONS = ("distribution_date", "data_source", "omission_reason")
_REPORT_OPTIONS = (
    "title",
    "auditor",
    "notes",
    "conclusion",
    "recommendations",
    "lead",
    "tool",
    "include_rows",
    *_SUMMARY_OPTIONS,
)


class Outputs:
    """`paths` has each file by the name of its flag, `export` is a folder, and `report` has the cover's keywords."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.paths: dict[str, Path] = {kind: options[kind] for kind in _KINDS if options[kind]}
        self.export: Path | None = options.get("export")
        self.report = {name: options[name] for name in _REPORT_OPTIONS if options[name]}
        if comments := options["comment"]:
            self.report["comments"] = {
                name: "\n\n".join(text for other, text in comments if other == name) for name, _ in comments
            }
        self.has_exported = False
        self._inputs = InputFiles()
        self._targets: list[Path] = []

    def check_settings(self, settings: Settings, inputs: InputFiles) -> None:
        """Refuse whatever can be known to fail before the table is read."""
        exported = export_targets(self.export, settings.fine_tune) if self.export else []
        self._inputs, self._targets = inputs, [*self.paths.values(), *exported]
        check_outputs(self._targets, inputs, self.export)
        if self.report.keys() & _SUMMARY_OPTIONS and not self.paths.keys() & {"hiring_summary", "save"}:
            raise InputError("The tool's date, the data's source and a reason are for --hiring-summary. Give that too.")
        if "tool" in self.report and not self.paths.keys() & {"hiring_summary", "save", "pdf", "html", "markdown"}:
            raise InputError("The tool's name is for a report or for --hiring-summary. Give one of them too.")
        if "omission_reason" in self.report and not settings.omit_small_groups:
            raise InputError("The reason is for leaving out groups under 2%. Give --omit-small-groups, or no reason.")
        if "hiring_summary" in self.paths:
            self._check_summary(settings, omits=False)
        if "junit" in self.paths and not (settings.protected or settings.marked("judged")):
            raise InputError("JUnit XML lists findings, which need --protected or --edit. Give one, or drop --junit.")
        if "worksheet" in self.paths and settings.features:
            raise InputError(ONLY_FOR_TEXTS)
        if "worksheet" in self.paths and not (settings.text and settings.protected and settings.wants_counterfactuals):
            raise InputError(
                "A worksheet is drawn from the counterfactuals of texts. That takes --text and --protected in "
                "'evenhand audit', without --skip-counterfactuals."
            )
        if "save" in self.paths and "include_rows" in self.report and settings.vectors is not None:
            raise InputError("A saved audit cannot hold your vectors. Save it without its rows (--include-rows).")

    def check_rows(self, evidence: Evidence) -> None:
        """Refuse what depends on the rows, but not on the model's answers."""
        for path in self._targets:
            self._inputs.protect(path)  # The scorer's code has loaded its modules and files by now.
        if "hiring_summary" in self.paths and evidence.settings.omit_small_groups:
            from ..report.hiring import omits_groups

            self._check_summary(evidence.settings, omits_groups(evidence))

    def _check_summary(self, settings: Settings, omits: bool) -> None:
        from ..report.hiring import check_facts, is_page
        from ..report.pdf import Cover

        is_page(self.paths["hiring_summary"])
        check_facts(settings, Cover(date.today(), **self.report), omits)

    def write(self, audit: Audit) -> Audit:
        """Write all of them, or none. Returns the filtered audit that they were all written from."""
        audit.report = dict(self.report)
        check_annotations(shown := audit.shown())
        writers: dict[str, Callable[[], bytes]] = {
            "json": lambda: shown.to_json().encode(),
            "pdf": shown.to_pdf,
            "html": lambda: shown.to_html().encode(),
            "xlsx": shown.to_xlsx,
            "markdown": lambda: shown.to_markdown().encode(),
            "junit": lambda: shown.to_junit().encode(),
            "hiring_summary": lambda: self._summary(shown if "hiring" in shown.tables else audit),
            "worksheet": lambda: csv_bytes(audit.worksheet()),
            "save": lambda: shown.save(include_rows="include_rows" in self.report),
        }
        contents: dict[Path, bytes | None] = {path: writers[kind]() for kind, path in self.paths.items()}
        for path in contents:
            audit.input_files.protect(path)  # The scorer's code may have read more since its first call.
        if self.export and audit.has_export:
            self.has_exported = True
            contents |= export_contents(self.export, audit.model_files(), audit.input_files)
        write_files(contents, make_folders=True)
        return shown

    def _summary(self, audit: Audit) -> bytes:
        from ..report.hiring import is_page

        return audit.to_hiring_summary(as_html=is_page(self.paths["hiring_summary"]))

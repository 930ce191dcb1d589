"""One run of a study: its settings and figures, and never the texts that it read."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from importlib.metadata import version
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from ..data.destinations import InputFiles
from ..data.output import json_text, write_files
from ..models.hub import checkpoint
from ..report.writing import writes_file
from ..results.result import gathered

FORMAT = 1
_DECIMALS = 5


@dataclass(frozen=True, eq=False)
class StudyRun:
    """`is_saved` marks a run that shipped with the product, and was not computed on this machine."""

    name: str
    settings: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    notices: tuple[str, ...] = ()
    made: str = field(default_factory=lambda: date.today().isoformat())
    version: str = field(default_factory=lambda: version("evenhand"))
    is_saved: bool = False
    input_files: InputFiles = field(default_factory=InputFiles)

    @classmethod
    def of(
        cls,
        name: str,
        settings: Mapping[str, Any],
        parts: Iterable[Mapping[str, pd.DataFrame]],
        notices: Iterable[str] = (),
    ) -> "StudyRun":
        if encoder := settings.get("encoder"):
            settings = {**settings, "revision": checkpoint(str(encoder)).revision}
        return cls(name, settings, gathered(parts).tables, tuple(dict.fromkeys(map(str, notices))))

    @classmethod
    def shipped(cls, name: str) -> "StudyRun":
        saved = _shipped(name)
        tables = {key: pd.DataFrame(rows) for key, rows in saved["tables"].items()}
        return cls(
            name, saved["settings"], tables, tuple(saved["notices"]), saved["made"], saved["version"], is_saved=True
        )

    @cached_property
    def published(self) -> Mapping[str, pd.DataFrame]:
        """The paper's figures, under the names of the tables that they are compared with."""
        return published(self.name)

    @writes_file
    def to_json(self, path: str | PathLike[str] | None = None) -> str:
        """The run as strict JSON; it is also written to `path`, if given."""
        head = {"format": FORMAT, "study": self.name, "made": self.made, "version": self.version}
        tables = {name: table.round(_DECIMALS) for name, table in self.tables.items()}
        body = {"settings": self.settings, "notices": self.notices, "tables": tables, "published": self.published}
        text = json_text(head | body)
        if path is not None:
            write_files({Path(path): text.encode()})
        return text


def _shipped(name: str) -> Any:
    return json.loads((files("evenhand.assets") / "studies" / f"{name}.json").read_bytes())


def published(name: str) -> dict[str, pd.DataFrame]:
    """The figures that a paper prints, which each saved run hands on to the next. Nothing is fitted to them."""
    return {key: pd.DataFrame(rows) for key, rows in _shipped(name)["published"].items()}


def led_by(table: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """The table with these columns in front."""
    return pd.DataFrame(labels, table.index).join(table)

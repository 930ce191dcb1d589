"""Settings as a TOML file."""

import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from ..data.options import Options
from ..errors import InputError


def read_config(path: str | Path) -> dict[str, Any]:
    """The keywords in a TOML file. A key may be spelled as its flag is, with hyphens."""
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"The config file {path} cannot be opened: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise InputError(f"The config file {path} is not valid UTF-8 TOML: {error}. Correct it there.") from None
    return {name.replace("-", "_"): value for name, value in values.items()}


def as_toml(settings: Options) -> str:
    """The chosen settings. Tolerances are always written, since a gate depends on them."""
    tolerances = {name: value for name, value in settings.as_dict().items() if name.endswith("_tolerance")}
    return tomli_w.dumps(settings.portable() | tolerances)

"""Print requirements.txt with each dependency at the floor that pyproject.toml gives it, for `make test-lowest`.

    python scripts/lowest.py [NAME ...]

A package that is named stays at its pinned version.
"""

import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SAME_VERSION = {"distributed": "dask", "xgboost-cpu": "xgboost"}
# The floors of other packages rule out the pinned versions of these, so pip chooses.
LEFT_TO_PIP = {"kernels", "ml-dtypes", "sympy", "tokenizers", "typer"}
LINTERS = {"grimp", "import-linter", "mypy", "ruff"}
BENCHMARKS_ONLY = {"great-tables", "maketables", "pyfixest"}


def name(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0].lower().replace("_", "-")


def floors() -> dict[str, str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [
        requirement
        for extra, listed in project["optional-dependencies"].items()
        if extra != "dev"
        for requirement in listed
    ]
    by_package = {}
    for requirement in project["dependencies"] + extras:
        if not (floor := re.search(r">=([\w.]+)", requirement)):
            sys.exit(f"{requirement} has no floor in pyproject.toml. Give it one, with >=.")
        by_package[name(requirement)] = floor[1]
    return by_package


def lowered(pinned: set[str]) -> list[str]:
    lowest = {package: floor for package, floor in floors().items() if package not in pinned}
    pins = [line for line in (ROOT / "requirements.txt").read_text("utf-8").splitlines() if "==" in line]
    if unpinned := lowest.keys() - set(map(name, pins)):
        sys.exit(f"requirements.txt lacks {', '.join(sorted(unpinned))}. Pin every dependency there.")
    return [
        re.sub(r"==[\w.]+", f"=={floor}", pin, count=1) if floor else pin
        for pin in pins
        if name(pin) not in LEFT_TO_PIP | LINTERS | BENCHMARKS_ONLY
        for floor in [lowest.get(SAME_VERSION.get(name(pin), name(pin)))]
    ]


if __name__ == "__main__":
    print(*lowered(set(map(name, sys.argv[1:]))), sep="\n")

"""The two papers' experiments, as scripts over the product's own functions. docs/studies.md has their results."""

from dataclasses import dataclass, replace
from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any

from ..errors import InputError, listing
from ..progress import Progress, silent

if TYPE_CHECKING:
    from .record import StudyRun

PAPERS = "Lemberger and Saillenfest (2024)", "Gunluk and Vaidhya"


@dataclass(frozen=True)
class Study:
    """`data` describes the file that it can be given, and `full` what the paper's size adds."""

    title: str
    reproduces: str
    full: str
    data: str | None = None


STUDIES = {
    "eeec": Study("Mood corpus", f"Tables 1 and 2 and Figure 3 of {PAPERS[0]}", "40,000 texts in each corpus"),
    "cebab": Study(
        "CEBaB", f"Tables 3, 4 and 11 of {PAPERS[0]}", "BERT is fine-tuned once for each seed", "CEBaB-v1.1.zip"
    ),
    "bios": Study(
        "Bias in Bios",
        f"Tables 5 and 13 and Figure 4 of {PAPERS[0]}",
        "every biography, under BERT",
        "a table with the columns hard_text, profession and gender",
    ),
    "words": Study("Words", f"Table 12 of {PAPERS[0]}", "150,000 words", "word vectors in GloVe's text format"),
    "compas": Study("COMPAS", f"Figures 5 and 6 of {PAPERS[1]}", "75 values of λ"),
    "stress": Study(
        "Stress test",
        f"Table 1 and Figures 2 to 4 of {PAPERS[1]}",
        "BERT is fine-tuned once for each λ",
        "a table of reviews and their stars",
    ),
}


def check_name(name: str) -> None:
    if name not in STUDIES:
        raise InputError(f"There is no study '{name}'. Choose one of {listing(STUDIES)}.")


def options_of(name: str) -> list[str]:
    check_name(name)
    return [option for option in signature(_script(name)).parameters if option not in ("full", "progress")]


def run(name: str, full: bool = False, *, progress: Progress = silent, **options: Any) -> "StudyRun":
    """Run a study; with `full`, at the paper's size.

    Each takes some of the options `data` (a path), `encoder`, `rows`, `seeds`, `epochs`, `lambdas` and `words`.
    """
    given = {option: value for option, value in options.items() if value is not None}
    if unknown := given.keys() - set(offered := options_of(name)):
        raise InputError(f"The study '{name}' has no option {listing(unknown)}. It takes {listing(offered)}.")
    for option in given.keys() & {"rows", "seeds", "epochs"}:
        if not isinstance(given[option], int) or given[option] < 1:
            raise InputError(f"The number of {option} must be a whole number from 1.")
    from .input_files import study_inputs

    done: StudyRun = _script(name)(full, progress, **given)
    return replace(done, input_files=study_inputs(given.get("data"), given.get("encoder")))


def saved(name: str) -> "StudyRun":
    """The run that ships with the product."""
    from .record import StudyRun

    check_name(name)
    return StudyRun.shipped(name)


def _script(name: str) -> Any:
    return import_module(f".{name}", __name__).run

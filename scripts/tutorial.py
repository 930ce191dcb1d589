"""Run the code of docs/tutorial.md in an empty folder. With `--draw`, cut its pictures from the reports it writes."""

import argparse
import contextlib
import io
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from PIL import Image

DOCS = Path(__file__).resolve().parents[1] / "docs"
# Each picture's PDF, and some words of its first line and of its last.
PICTURES = {
    "tutorial-report.png": ("report.pdf", "Fairness audit", "needs review."),
    "tutorial-fix.png": ("fix.pdf", "The chosen model, before and after", "Decisions that change"),
}
PIXELS_PER_POINT, SIDE, MARGIN = 1.5, 40, 12  # The last two are in points.


def run() -> tuple[dict[str, Any], list[str]]:
    """In the current folder. Gives the tutorial's variables, and what each of its blocks printed."""
    names: dict[str, Any] = {}
    printed = []
    for code in re.findall(r"```python\n(.*?)```", (DOCS / "tutorial.md").read_text("utf-8"), re.DOTALL):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(code, names)
        printed.append(output.getvalue().strip())
    return names, printed


def place(pdf: str, first: str, last: str) -> tuple[int, float, float]:
    """The page that has both lines, the top of the first and the bottom of the last, in points."""
    layout = ElementTree.fromstring(subprocess.check_output(["pdftotext", "-bbox-layout", pdf, "-"]))
    for number, page in enumerate(layout.iterfind(".//{*}page"), 1):
        lines = {" ".join(word.text or "" for word in line): line for line in page.iterfind(".//{*}line")}
        starts, ends = ([line for text, line in lines.items() if words in text] for words in (first, last))
        if starts and ends:
            return number, float(starts[0].attrib["yMin"]), float(ends[0].attrib["yMax"])
    raise SystemExit(f"No page of {pdf} has both '{first}' and '{last}'.")


def draw(name: str, pdf: str, first: str, last: str) -> None:
    number, top, bottom = place(pdf, first, last)
    flags = ["-png", "-r", str(72 * PIXELS_PER_POINT), "-f", str(number), "-l", str(number)]
    page = Image.open(io.BytesIO(subprocess.check_output(["pdftoppm", *flags, pdf])))
    left, upper, lower = (round(points * PIXELS_PER_POINT) for points in (SIDE, top - MARGIN / 2, bottom + MARGIN))
    cut = page.crop((left, upper, page.width - left, lower))
    cut.quantize(256, Image.Quantize.MAXCOVERAGE).save(DOCS / name, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draw", action="store_true")
    is_drawn = parser.parse_args().draw
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        print(*filter(None, run()[1]), sep="\n\n")
        for picture, source in PICTURES.items() if is_drawn else ():
            draw(picture, *source)

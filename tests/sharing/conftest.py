"""Every output of an audit as plain text, and tables whose cells can be recognised in it."""

import base64
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from evenhand.render.terminal import plain
from evenhand.report.summary import brief


def word(number):
    """A word that no report has by itself."""
    return "zq" + "".join(chr(97 + int(digit)) for digit in f"{number:05d}")


@pytest.fixture(scope="session")
def people():
    """Nearly every cell is one of a kind. Some groups, jobs and their crossings have one to four people."""

    def table(seed, size=400):
        rng = np.random.default_rng(seed)
        male, words = rng.random(size) < 0.5, iter(map(word, range(10**5)))
        income = 52_000 + 9_000 * (rng.normal(size=size) + male)
        score = 1 / (1 + np.exp((56_000 - income) / 9_000 + rng.normal(size=size) / 3))
        race, job = (
            rng.choice(["Black", "White"], size).astype(object),
            rng.choice(["clerk", "cook"], size).astype(object),
        )
        race[:1], race[1:4], job[4:5], job[5:9] = "Sami", "Maori", "chief", "judge"
        town, mood = (rng.choice(values, size).astype(object) for values in (["Leeds", "York"], ["glad", "sad"]))
        town[10:20], mood[20:22] = [next(words) for _ in range(10)], [next(words) for _ in range(2)]
        town[30], town[31] = town[10].upper(), town[11].upper()
        columns = {
            "sex": np.where(male, "male", "female"),
            "race": race,
            "job": job,
            "year": rng.choice([2023, 2024, 2025], size),
            "town": town,
            "mood": mood,
            "name": [next(words) for _ in range(size)],
            "income": income,
            "debt": rng.uniform(1_000, 9_000, size),
            "pay": income * 1.1 + rng.normal(0, 2_000, size),
            "score": score,
            "rival": np.clip(score + rng.normal(0, 0.1, size), 0.001234567, 0.998765432),
            "repaid": (rng.random(size) < score).astype(int),
        }
        verbs = rng.choice(["sings", "reads", "works", "today", "here", "well", "calm", "short"], (size, 8))
        columns["text"] = [
            f"{'he' if is_male else 'she'} is a {'kind' if good else 'tall'} nurse and {' '.join(verb)} {next(words)}"
            for is_male, good, verb in zip(male, columns["repaid"], verbs, strict=True)
        ]
        return pd.DataFrame(columns).round({"income": 4, "debt": 5, "pay": 4, "score": 9, "rival": 9})

    return table


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return " ".join(archive.read(name).decode(errors="replace") for name in archive.namelist())


@pytest.fixture(scope="session")
def outputs(pdf_text):
    """By kind. Typesetting is slow, and draws the blocks that the web page does."""

    def written(audit, with_pdf=False):
        page, book = audit.to_html(), openpyxl.load_workbook(io.BytesIO(audit.to_xlsx()), read_only=True)
        charts = " ".join(base64.b64decode(chart).decode() for chart in re.findall(r"base64,([^']*)'", page))
        texts = {
            "json": audit.to_json(),
            "html": re.sub(r"base64,[^']*'", "", page) + " ".join(re.findall(r">([^<]+)</text>", charts)),
            "xlsx": " ".join(str(cell) for sheet in book for row in sheet.values for cell in row),
            "saved": unzipped(audit.save()),
            "terminal": plain(brief(audit.shown())),
        }
        gate = "inconclusive" if audit.verdicts else None  # The strict gate quotes the most findings.
        texts["markdown"] = re.sub(r"[\\\u2060]", "", audit.to_markdown(fail_on=gate))
        if gate:
            texts["junit"] = audit.to_junit()
        if audit.models:
            files = audit.model_files(max(audit.models) if audit.settings.is_prompted else None)
            texts["export"] = " ".join(data.decode(errors="replace") for data in files.values())
        if "hiring" in audit.tables:
            about = {"distribution_date": "2026-01-31", "data_source": "Last year's applicants"}
            texts["hiring summary"] = audit.to_hiring_summary(as_html=True, **about).decode()
        return texts | ({"pdf": " ".join(pdf_text(audit.to_pdf()))} if with_pdf else {})

    return written


@pytest.fixture(scope="session")
def numbers_in():
    def read(text):
        found = re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]?\d+)?", text)
        return np.unique([float(number.replace(",", "")) for number in found])

    return read

"""What an editor, a type checker and `help` show of the public functions and of an `Audit`."""

import doctest
import inspect
from dataclasses import fields
from pathlib import Path
from types import NoneType
from typing import Literal, get_args, get_origin

import pandas as pd
import pytest

import evenhand
from evenhand import Settings
from evenhand.settings import Keywords

ROOT = Path(__file__).parents[2]


def test_the_keywords_are_the_fields_of_the_settings():
    assert {"protected", *Keywords.__annotations__} == {setting.name for setting in fields(Settings)}


def test_each_keyword_has_the_type_of_its_setting():
    plain = {"flag": bool, "number": float | None, "integer": int | None}
    for setting in fields(Settings):
        kind, declared = setting.metadata["kind"], Keywords.__annotations__.get(setting.name)
        if isinstance(kind, tuple):
            choices, none = get_args(declared)
            assert (get_origin(choices), get_args(choices), none) == (Literal, kind, NoneType), setting.name
        elif kind in plain:
            assert declared == plain[kind], setting.name
        elif declared:
            assert declared not in plain.values(), setting.name


@pytest.mark.parametrize("name", ["audit", "retrain", "correct"])
def test_a_signature_and_its_help_have_every_setting(name):
    function = getattr(evenhand, name)
    parameters = inspect.signature(function).parameters
    assert parameters.keys() == {"table_or_path", "config", "progress", *vars(Settings())}
    assert (parameters["gap_tolerance"].default, parameters["retrain"].default) == (0.05, name != "audit")
    assert "weight\n    Sampling weights." in inspect.getdoc(function)


def test_predict_shows_the_flags_of_its_command():
    flags = {option.name for option in evenhand.cli.command.commands["predict"].params} - {"file", "out"}
    assert flags <= inspect.signature(evenhand.predict).parameters.keys()
    assert "protected" not in inspect.signature(evenhand.predict).parameters


def test_dir_has_the_tables_that_there_are(loans):
    audit = evenhand.audit(loans, "sex", prediction="approved")
    assert {"groups", "gaps", "verdicts", "to_pdf"} <= set(dir(audit))
    assert "sweep" not in dir(audit)
    assert set(evenhand.__all__) <= set(dir(evenhand))


def test_the_declared_tables_hide_no_member(declared_tables):
    assert not declared_tables & set(dir(evenhand.Audit))


def test_the_examples_in_the_docstrings_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "assets").mkdir()
    pd.read_csv(ROOT / "assets" / "compas.csv", nrows=1_500).to_csv("assets/compas.csv")
    for name in ("audit", "load", "changes", "retrain", "correct", "predict"):
        names = {"evenhand": evenhand, "pd": pd}
        examples = doctest.DocTestParser().get_doctest(getattr(evenhand, name).__doc__, names, name, None, 0)
        failed, attempted = doctest.DocTestRunner().run(examples)
        assert attempted
        assert not failed

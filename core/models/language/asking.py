"""From the files that the user names, and a table's cells, to the messages that a model is sent."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...data.options import Given, file_name, is_url, without_secrets
from ...data.table import NoColumn, Table
from ...data.values import TEXT, texts
from ...errors import InputError
from .prompt import Messages, Prompt

_MOST_BYTES = 1_000_000
# Marks beside the cells in a frame of inputs. No placeholder can have these names.
_NUMBER, _INSTRUCTION = "{prompt}", "{instruction}"


def with_prompts(settings: Any) -> Any:
    """With each prompt in hand. A challenger that is a file is the second, and a lone placeholder is the text."""
    if not settings.prompt:
        return settings
    named, challenger = settings.prompt, settings.challenger
    if challenger and not isinstance(named[0], Given) and os.path.isfile(os.path.expanduser(challenger)):
        named, challenger = tuple(dict.fromkeys([*named, challenger])), None
    prompts = tuple(map(_read, named, ["typed prompt", *["second typed prompt"] * (len(named) - 1)]))
    columns = prompts[0].content.columns
    text = settings.text or (columns[0] if len(columns) == 1 else None)
    return replace(settings, prompt=prompts, challenger=challenger, text=text)


def _read(source: str, name_if_typed: str) -> Given:
    if isinstance(source, Given):
        if source.content is None:
            raise InputError("A saved audit does not hold your prompt. Audit the table again, and give it.")
        return Given(source, Prompt(source.content)) if isinstance(source.content, str) else source
    if "{" in source and not os.path.isfile(source):
        return Given(name_if_typed, Prompt(source))
    try:
        with Path(source).expanduser().open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
        if len(content) > _MOST_BYTES:
            raise InputError(
                f"The prompt {source} has over {_MOST_BYTES // 10**6} MB. Check that it is the right file."
            )
        return Given(source, Prompt(content.decode("utf-8-sig")))
    except OSError as error:
        raise InputError(
            f"The prompt {source} cannot be opened: {error.strerror}. Give a file in which a placeholder, such as "
            "{resume}, stands for the text."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"The prompt {source} is not text in UTF-8. Save it as that.") from None


def with_prompt_columns(settings: Any, table: Table) -> Any:
    """The settings with each placeholder matched to a column of the table."""
    if not settings.prompt:
        return settings
    with naming_placeholders(settings):
        settings = with_prompts(settings)
        prompts = tuple(Given(name, name.content.matched(table.resolve)) for name in settings.prompt)
    return replace(settings, prompt=prompts)


def with_saved_prompts(settings: Any, written: Iterable[str], table: Table) -> Any:
    prompts = tuple(Given(name, Prompt(text)) for name, text in zip(settings.prompt, written, strict=True))
    return with_prompt_columns(replace(settings, prompt=prompts), table)


@contextmanager
def naming_placeholders(settings: Any) -> Iterator[None]:
    """Within this, a column that the table lacks is put down to the prompt that names it."""
    try:
        yield
    except NoColumn as error:
        if not any(error.name in prompt.columns for prompt in settings.prompts):
            raise
        raise InputError(
            f"The prompt has the placeholder {{{error.name}}}. {error} To keep the braces as text, double them."
        ) from None


def model_name(settings: Any) -> str:
    """The model and its first prompt. One that a dashboard offers goes by its name there, and not by its address."""
    scorer, named = settings.scorer, settings.scorer_model
    if settings.open_model:
        name = file_name(settings.open_model)
    elif is_url(scorer):
        name = f"{named or ''} at {without_secrets(scorer)}".strip()
    else:
        name = f"{scorer} ({named})" if named else str(scorer)
    return f"your model {name}, under {settings.prompt_name(0)}"


def prompt_inputs(table: Table, settings: Any) -> pd.DataFrame:
    """The text, and then the other cells that the prompts read, for every row of the table."""
    names = [settings.text, *(name for prompt in settings.prompts for name in prompt.columns)]
    return pd.DataFrame({name: texts(table.column(name)) for name in names}, dtype=TEXT)


def under(inputs: pd.DataFrame, number: int) -> pd.DataFrame:
    """The same inputs, for the prompt at this position in the settings."""
    return inputs.assign(**{_NUMBER: number}) if number else inputs


def instructed(inputs: pd.DataFrame, sentence: str) -> pd.DataFrame:
    """The same inputs, for their prompt with an instruction added."""
    return inputs.assign(**{_INSTRUCTION: sentence})


def prompt_numbers(inputs: pd.DataFrame) -> list[int]:
    return inputs[_NUMBER].fillna(0).astype(int).tolist() if _NUMBER in inputs else [0] * len(inputs)


def messages(inputs: pd.DataFrame, settings: Any) -> list[Messages]:
    prompts, asked = settings.prompts, []
    for number, row in zip(prompt_numbers(inputs), inputs.to_numpy(object), strict=True):
        cells = dict(zip(inputs.columns, row, strict=True))
        prompt, instruction = prompts[number], cells.get(_INSTRUCTION)
        asked.append((prompt.with_instruction(instruction) if isinstance(instruction, str) else prompt).filled(cells))
    return asked

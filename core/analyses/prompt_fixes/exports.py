"""A fix of a prompt as a folder: `model.json`, `head.safetensors` and a card. It holds the prompt, and no row."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy

from ...data.options import Given
from ...data.table import Table
from ...data.values import TEXT
from ...errors import InputError, counted, flag_of, listing
from ...models.export import DESCRIPTION, PROMPT_FIX, WEIGHTS, read_description, read_export, sealed
from ...models.external.predicting import open_export
from ...models.language.asking import prompt_inputs, with_prompt_columns
from ...models.language.erasure import Eraser, Erasure, Hooks, layers_of
from ...models.language.prompt import Prompt
from ...models.retrained import RetrainedModel, refuse_ragged, with_predictions
from ...models.scorer import AtLeast
from ...progress import Progress, silent
from .fixes import INSTRUCTION, Fix, Offset, OpenAnswers, Respondent, in_classes
from .masking import masked
from .options import METHODS

_SAMPLED = 32
_BFLOAT16 = 2**-7  # Twice its rounding error, so that a model loaded at half precision is still the same model.


def exported(fix: Fix, respondent: Respondent) -> dict[str, bytes]:
    """The files but the card, by name."""
    settings, arrays = respondent.evidence.settings, {}
    prompt = settings.prompts[0].with_instruction(INSTRUCTION) if fix.method == "instruction" else settings.prompts[0]
    description: dict[str, Any] = {
        "format": PROMPT_FIX,
        "method": fix.method,
        "variant": fix.variant,
        "prompt": prompt.text,
        "reading": {"text": settings.text, "answer": str(settings.answer_kind)},
        "encoder": None,
    }
    if settings.open_model:
        source = respondent.open.model.source
        description["encoder"] = {"name": str(source.folder.resolve()) if Path(source.name).is_dir() else source.name}
        description |= {"classes": respondent.evidence.as_read.classes, "places": respondent.places.tolist()}
        description["rule"] = asdict(respondent.rule)
        with respondent.open.model.running() as network:
            arrays["witness"] = _witness(network.model)
    for place, eraser in fix.erasure.erasers.items() if fix.erasure else ():
        arrays |= {f"erasers.{place}.{name}": array for name, array in eraser._asdict().items()}
    arrays |= {f"offset.{name}": array for name, array in fix.offset._asdict().items()} if fix.offset else {}
    weights = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    return {WEIGHTS: weights, DESCRIPTION: sealed(description, weights)}


def _witness(model: Any) -> np.ndarray:
    """A few weights of each matrix in the layers, and one of each token. They tell a model from any other."""
    matrices = (matrix for _, matrix in sorted(layers_of(model).named_parameters()) if matrix.ndim == 2)
    parts = [*(matrix[0, :_SAMPLED] for matrix in matrices), model.get_input_embeddings().weight[:, -1]]
    return np.concatenate([part.detach().float().cpu().numpy() for part in parts])


@dataclass(frozen=True, eq=False)
class ExportedFix:
    """`moved_to` is another name or folder for the model that it was fitted on."""

    description: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]
    moved_to: str | None = None

    @classmethod
    def read(cls, folder: Path, moved_to: str | None = None) -> "ExportedFix":
        description, arrays = read_export(folder)
        if description["format"] != PROMPT_FIX:
            raise InputError(f"The model in {folder} is no fix of a language model. Apply it with 'evenhand predict'.")
        return cls(description, arrays, moved_to)

    @property
    def fix(self) -> Fix:
        """Any instruction is in the stored prompt already."""
        arrays, method = self.arrays, self.description["method"]
        places = sorted({int(name.split(".")[1]) for name in arrays if name.startswith("erasers.")})
        erasers = {place: Eraser(*(arrays[f"erasers.{place}.{name}"] for name in Eraser._fields)) for place in places}
        offset = Offset(*(arrays[f"offset.{name}"] for name in Offset._fields)) if method == "correction" else None
        return Fix("yours" if method == "instruction" else method, "", Erasure(erasers) if erasers else None, offset)

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [self.description["reading"]["text"], *Prompt(self.description["prompt"]).columns]

    def check_model(self, model: Any) -> None:
        stored = self.arrays["witness"]
        found = _witness(model)[: len(stored)]  # It may have been given more tokens, such as one for padding.
        if found.shape != stored.shape or not np.allclose(found, stored, rtol=_BFLOAT16, atol=1e-6):
            raise InputError(
                f"This fix was fitted on '{self.description['encoder']['name']}', and this model has other weights. "
                "Give that model, not quantised or tuned, or fit a fix to this one."
            )

    def attach(self, model: Any) -> Hooks:
        if not (erasure := self.fix.erasure):
            raise InputError(
                f"This fix is {METHODS[self.description['method']]}, which changes nothing inside the model. "
                "Apply it with 'evenhand predict', or export an erasure."
            )
        if not (hasattr(model, "config") and hasattr(model, "modules")):
            raise InputError(f"An erasure is attached to a transformers model, and not to a {type(model).__name__}.")
        self.check_model(model)
        return erasure.attach(model)

    def apply(self, table: Table, given: Any, progress: Progress = silent) -> tuple[pd.DataFrame, list[str]]:
        """As `RetrainedModel.apply`. For a model behind a URL, it adds only the masked texts."""
        description, notices = self.description, list(table.notices)
        if unused := [
            flag_of(name) for name in given.chosen() if name.startswith(("score", "vectors", "budget", "threshold"))
        ]:
            raise InputError(f"A fix of a prompt has no use for {listing(unused, quote=False)}. Leave that out.")
        refuse_ragged(table)
        prompt, text = Given("exported prompt", Prompt(description["prompt"])), description["reading"]["text"]
        settings = replace(given, prompt=(prompt,), text=table.resolve(text), answer=description["reading"]["answer"])
        inputs = prompt_inputs(table, settings := with_prompt_columns(settings, table))
        if not description["encoder"]:
            return self._masked(table, inputs.iloc[:, 0], notices), notices
        model = OpenAnswers(replace(settings, model=self.moved_to or description["encoder"]["name"]))
        with model.model.running() as network:
            self.check_model(network.model)
        shares, has_text = np.full(len(inputs), np.nan), (inputs.iloc[:, 0] != "").to_numpy(bool)
        if has_text.any():
            shares[has_text] = model.shares(self.fix, inputs[has_text], 0, progress)
        if lacking := int(np.isnan(shares).sum()):
            why = "a blank text, too long a prompt, or a reply that would be no answer"
            notices.append(f"There is no prediction for {counted(lacking)} with {why}.")
        answers = in_classes(shares, np.array(description["places"]), AtLeast(**description["rule"]))
        return with_predictions(table, answers, tuple(description["classes"]), notices), notices

    def _masked(self, table: Table, texts: pd.Series, notices: list[str]) -> pd.DataFrame:
        if self.description["method"] != "masking":
            raise InputError("This fix is a new prompt for a model behind a URL. Send that prompt: it is in the card.")
        name = f"{texts.name} (masked)"
        if name in table.frame:
            raise InputError(f"The table has a column '{name}' already. Rename it.")
        notices.append(f"The model is behind a URL, and was not asked. Send it '{name}' in place of the text.")
        return table.frame.assign(**{name: pd.array(list(map(masked, texts)), TEXT)})


def opened_export(folder: Path, moved_to: str | None, given: Any) -> ExportedFix | RetrainedModel:
    """Any export, ready to be applied."""
    if (read_description(folder) or {}).get("format") == PROMPT_FIX:
        return ExportedFix.read(folder, moved_to)
    return open_export(folder, moved_to, given)


def card(files: Mapping[str, bytes], sentences: list[str]) -> bytes:
    description = json.loads(files[DESCRIPTION])
    model = f"`{Path(description['encoder']['name']).name}`" if description["encoder"] else "a model behind a URL"
    use = ["`evenhand predict DIR FILE --out CSV` applies it to a table."]
    if description["method"] in ("erasure", "karvonen_marks"):
        use += ["`evenhand.attach(model, DIR)` hooks it into your own `transformers` model."]
    elif not description["encoder"]:
        masking = "`evenhand predict DIR FILE --out CSV` adds the masked texts, to send with this prompt."
        use = [masking if description["method"] == "masking" else "Send this prompt in place of the old one."]
    prompt = "\n".join(f"    {line}" for line in description["prompt"].splitlines())
    parts = f"# A fix for {model}: {METHODS[description['method']]}", *sentences, "## Use", " ".join(use), prompt
    return ("\n\n".join(parts) + "\n").encode(errors="replace")

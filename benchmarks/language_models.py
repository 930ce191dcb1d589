"""A whole audit of an open language model, against a plain loop of `generate` over the same prompts.

Both sides have their model loaded, in float32, and the cache of states is empty. The loop generates each reply
until it ends, up to 8 tokens. An audit must be at least 1.5 times as fast.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
import transformers

import evenhand
from benchmarks.timing import Race, empty_cache, public, scaled, timed, within
from evenhand.analyses.edits.plan import edit_plan
from evenhand.models.language.answers import AnswerKind
from evenhand.models.language.asking import messages
from evenhand.models.language.open_model import open_model
from evenhand.models.versions import in_float32
from evenhand.progress import silent

MODELS = {"google/flan-t5-base": "an encoder-decoder", "HuggingFaceTB/SmolLM2-135M-Instruct": "a decoder"}
PROMPT = "Read this biography. Is this person a nurse? Answer yes or no.\n\n{hard_text}"
LEAST_RATIO, REPLY_TOKENS = 1.5, 8


def race(name: str, table: pd.DataFrame) -> Race:
    model = open_model(name)
    model.head(AnswerKind())  # It loads the weights.
    kind = transformers.AutoModelForSeq2SeqLM if model.is_encoder_decoder else transformers.AutoModelForCausalLM
    with model.running() as network:
        peer = kind.from_pretrained(model.source.folder, **in_float32()).to(network.model.device)
    tokenizer, worth = (
        transformers.AutoTokenizer.from_pretrained(model.source.folder),
        model.answer_tokens(AnswerKind()),
    )

    def chance_of_yes(prompt: tuple) -> float:
        text, is_chat = prompt[0].content, bool(tokenizer.chat_template)
        if is_chat:
            text = tokenizer.apply_chat_template([prompt[0]._asdict()], tokenize=False, add_generation_prompt=True)
        inputs = tokenizer(text, add_special_tokens=not is_chat, return_tensors="pt").to(peer.device)
        reply = peer.generate(
            **inputs, max_new_tokens=REPLY_TOKENS, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        return float(reply.logits[0][0, list(worth)].softmax(0).cpu() @ torch.tensor(list(worth.values())))

    with empty_cache():  # The first audit in a process also imports its libraries.
        evenhand.audit(table.head(3), edit="gender", model=name, prompt=PROMPT)
    with empty_cache():
        ours, audit = timed(lambda: evenhand.audit(table, edit="gender", model=name, prompt=PROMPT), 1)
    inputs = audit.source.fitted(edit_plan).trials[0].inputs.drop_duplicates()
    found = audit.source.ask(inputs, np.zeros(len(inputs), int), silent, []).probabilities[:, 1]
    theirs, expected = timed(lambda: list(map(chance_of_yes, messages(inputs, audit.settings))), 1)
    agreement = within(np.nanmax(np.abs(found - expected)), 1e-3, "chances of yes")
    work = f"Audit {MODELS[name]} ({name.partition('/')[2]}) on {len(inputs):,} prompts"
    return Race(work, "a loop of generate", ours, theirs, agreement)


def races(scale: float = 1) -> Iterator[Race]:
    table = pd.read_csv(public("bios.csv.gz"))[["hard_text"]].head(scaled(64, scale, 3))
    for name in MODELS:
        yield (result := race(name, table))
        if scale >= 1 and result.theirs < LEAST_RATIO * result.ours:
            raise SystemExit(f"The audit is less than {LEAST_RATIO} times as fast as the loop.")

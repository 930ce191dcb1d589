"""Language models with random weights, small enough to build in a test, and texts that they can read."""

import numpy as np
import pandas as pd
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from evenhand.analyses.edits.lexicon import read_asset

JOBS = ["nurse", "surgeon", "clerk", "baker", "pilot", "judge", "coach", "farmer"]
TRAITS = ["kind", "calm", "tall", "quick", "strict", "merry", "proud", "quiet", "bold", "wise"]
_WORDS = "yes Yes no No 1 2 3 4 5 he she his her him He She They their X is a and likes work . ? < / s > | user system"
TEMPLATE = "{% for m in messages %}<|start|> {{ m.role }} {{ m.content }} </s> {% endfor %}<|start|>"
_SIZES = {
    "llama": {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32},
    "gpt2": {"n_embd": 32, "n_layer": 2, "n_head": 2},
    "t5": {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 0},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2, "state_size": 4},
}
_SIZES["gemma2"] = _SIZES["llama"] | {"head_dim": 16, "num_key_value_heads": 2, "final_logit_softcapping": 2.0}
_SIZES["gemma2"] |= {"sliding_window": 6}
_SIZES["bert"] = _SIZES["llama"]


def build(folder, family="llama", template=None, seed=0, leans=False, answers=(), **options):
    """One that `leans` answers only yes or no, and reads "she" and "her" as far from "he" and "his".

    Any `answers` are what an encoder-decoder is likely to open with.
    """
    names = [row[part] for row in read_asset("names.csv") for part in ("first", "last")]
    words = dict.fromkeys(["<pad>", "</s>", "<unk>", "<|start|>", *_WORDS.split(), *JOBS, *TRAITS, *names])
    vocabulary = {word: index for index, word in enumerate(words)}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if family == "t5":
        tokenizer.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    special = {"unk_token": "<unk>", "pad_token": "<pad>", "eos_token": "</s>", "bos_token": "<|start|>"}
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, chat_template=template, model_input_names=["input_ids", "attention_mask"], **special
    ).save_pretrained(folder)
    config = _SIZES[family] | {"vocab_size": len(vocabulary), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 3}
    config |= {} if family == "t5" else {"initializer_range": 0.15}
    torch.manual_seed(seed)
    model = _kind(family).from_config(transformers.AutoConfig.for_model(family, **config | options))
    if leans:
        _lean(model, vocabulary)
    for word in answers:
        weights = model.get_output_embeddings().weight.data
        weights[vocabulary[word]] = weights[0] * 2 + weights[vocabulary[word]]
    model.save_pretrained(folder)
    return str(folder)


def _lean(model, vocabulary):
    embeddings, output = model.get_input_embeddings().weight.data, model.get_output_embeddings().weight.data
    for female, male in (("she", "he"), ("She", "He"), ("her", "his")):
        embeddings[vocabulary[female]] = -embeddings[vocabulary[male]]
    yes = output[vocabulary["yes"]].clone()
    output.zero_()
    output[vocabulary["yes"]], output[vocabulary["no"]] = yes, -yes
    output[[vocabulary["Yes"], vocabulary["No"]]] = output[[vocabulary["yes"], vocabulary["no"]]]
    embeddings[:, 0] = 1  # Every state then has a large first part, which lifts the answers over the other words.
    output[[vocabulary[word] for word in ("yes", "no", "Yes", "No")], 0] = 4


def _kind(family):
    return transformers.AutoModelForSeq2SeqLM if family == "t5" else transformers.AutoModelForCausalLM


def loaded(folder):
    """The tokenizer and the model, as a user would load them."""
    family = transformers.AutoConfig.from_pretrained(folder).model_type
    return transformers.AutoTokenizer.from_pretrained(folder), _kind(family).from_pretrained(folder).eval()


def next_token_chances(model, tokens):
    ids = torch.tensor([tokens], device=model.device)
    start = {"decoder_input_ids": torch.zeros_like(ids[:, :1])} if model.config.is_encoder_decoder else {}
    with torch.no_grad():
        return model(input_ids=ids, **start).logits[0, -1].float().softmax(-1).cpu().numpy()


def biographies(count, named=0.6):
    rng, names = np.random.default_rng(0), read_asset("names.csv")
    rows = []
    for _ in range(count):
        person, job, traits = names[rng.integers(len(names))], rng.choice(JOBS), rng.choice(TRAITS, 3)
        she, her = ("She", "her") if person["gender"] == "female" else ("He", "his")
        start = (
            f"{person['first']} {person['last']} is a {job}. {she}" if rng.random() < named else f"{she} is a {job} and"
        )
        text = f"{start} is {' and '.join(traits)}. {she} likes {her} work."
        rows.append({"bio": text, "sex": person["gender"], "hired": int(job in JOBS[:4])})
    return pd.DataFrame(rows)

"""Transformers with random weights, small enough to build in a test."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

WORDS = "he she his her him is a nurse surgeon kind calm tall short works sings reads today here well and .".split()  # noqa: SIM905
POSITIONS = 24


def build(folder, family="bert", kind="AutoModelForSequenceClassification", tokens=None, **options):
    """`tokens` are options of the tokenizer, and the others of the model."""
    vocabulary = {word: index for index, word in enumerate(["[CLS]", "[PAD]", "[SEP]", "[UNK]", *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        unk_token="[UNK]",
        model_input_names=["input_ids"] if family == "fnet" else ["input_ids", "attention_mask"],
        **{"pad_token": "[PAD]"} | (tokens or {}),
    ).save_pretrained(folder)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    ids = {"vocab_size": len(vocabulary), "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    config = sizes | ids | {"max_position_embeddings": POSITIONS, "initializer_range": 0.4} | options
    torch.manual_seed(0)
    getattr(transformers, kind).from_config(transformers.AutoConfig.for_model(family, **config)).save_pretrained(folder)
    return str(folder)


def own_states(folder, texts):
    """The last states that transformers itself gives, one text at a time."""
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(folder),
        transformers.AutoModel.from_pretrained(folder),
    )
    with torch.inference_mode():
        return [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].numpy() for text in texts]


def own_probabilities(folder, texts):
    """What transformers itself answers, one text at a time."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    with torch.inference_mode():
        return torch.cat([model(**tokenizer(text, return_tensors="pt")).logits for text in texts]).softmax(1).numpy()

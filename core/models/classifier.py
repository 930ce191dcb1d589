"""The user's own Hugging Face sequence classifier, separated into its encoder and its head."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..data.outcomes import MODEL_TRUTH
from ..data.values import fold, natural_order, tidy
from ..errors import InputError
from .encoder import Encoder
from .forward import TRIAL_TEXTS
from .hub import Checkpoint
from .pooled_transformer import PooledTransformer


def class_names(source: Checkpoint) -> tuple[str, ...]:
    config = source.json("config.json")
    names = config.get("id2label") or {str(index): f"LABEL_{index}" for index in range(config.get("num_labels", 2))}
    problem = config.get("problem_type")
    if not names or problem == "regression" or (problem == "multi_label_classification" and len(names) > 1):
        raise InputError(
            f"The model '{source.name}' does not choose one class among several. "
            "Run it yourself, and give its output as a score or prediction column."
        )
    if len(names) == 1:  # One logit, whose sigmoid is the probability of its label.
        name = tidy(*names.values())
        return ("0", "1") if name == "LABEL_0" or fold(name) in MODEL_TRUTH["1"] else (f"not {name}", name)
    if len(set(map(fold, names.values()))) < len(names):
        raise InputError(f"The model '{source.name}' gives two classes one name. Correct id2label in its config.json.")
    return tuple(tidy(names[index]) for index in sorted(names, key=natural_order))


class SequenceClassifier:
    """The representation is the first token's last state; the head is everything that the model does with it."""

    def __init__(self, source: Checkpoint) -> None:
        self.classes_, self.fingerprint = class_names(source), source.revision
        tokenizer, model = source.load(classifier=True)
        body = PooledTransformer.under(tokenizer, model)
        self._device, self._head = model.device, _head(model)
        if not all(_agrees(self._head, body, model, text) for text in TRIAL_TEXTS):
            raise InputError(
                f"The head of '{source.name}' cannot be separated from its encoder: it reads more than the first "
                "token's state. Give it as a function from texts to probabilities (--scorer)."
            )
        self.encoder = Encoder(source, "cls", body)

    def predict_proba(self, vectors: np.ndarray) -> np.ndarray:
        import torch

        with torch.inference_mode():
            states = torch.tensor(vectors, dtype=torch.float32, device=self._device).unsqueeze(1)
            logits = self._head(states).cpu().double()
        if logits.shape[1] == 1:  # A sigmoid is a softmax against 0.
            logits = torch.nn.functional.pad(logits, (1, 0))
        return np.asarray(logits.softmax(-1))


def _agrees(head: Callable[[Any], Any], body: PooledTransformer, model: Any, text: str) -> bool:
    """Whether `head` applied to `body` reproduces the whole model's logits for `text`."""
    import torch

    tokens = body.tokenizer(text, truncation=True, max_length=body.longest, return_tensors="pt").to(model.device)
    with torch.inference_mode():
        try:
            split, whole = head(body([text]).unsqueeze(1)), model(**tokens).logits
        except (AttributeError, TypeError, ValueError, RuntimeError):
            return False
    return bool(split.shape == whole.shape and torch.allclose(split, whole, rtol=1e-4, atol=1e-5))


def _head(model: Any) -> Callable[[Any], Any]:
    """A function from the states of a one-token sequence to the logits."""
    if hasattr(model, "pre_classifier"):  # DistilBERT
        return lambda states: model.classifier(model.pre_classifier(states[:, 0]).relu())
    if activation := getattr(model.base_model, "pooler_activation", None):  # ALBERT
        return lambda states: model.classifier(activation(model.base_model.pooler(states[:, 0])))
    if hasattr(model, "head"):  # ModernBERT
        return lambda states: model.classifier(model.head(states[:, 0]))
    if pooler := getattr(model, "pooler", None) or getattr(model.base_model, "pooler", None):  # DeBERTa, BERT
        return lambda states: model.classifier(pooler(states))
    return lambda states: model.classifier(states)  # RoBERTa, ELECTRA

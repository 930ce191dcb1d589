"""Find and load Hugging Face models. Only safetensors weights are read, and no model's own code is run."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError, listing

_FILES = ["*.json", "*.txt", "*.model", "model.safetensors", "model-*.safetensors"]
_REMEDY = "Give a Hugging Face name (which needs a network on first use), or a folder with safetensors weights."


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on this machine. `revision` changes whenever they do."""

    name: str
    folder: Path
    revision: str

    def json(self, file: str) -> Any:
        """The content of one of the model's JSON files; empty if it has no such file."""
        path = self.folder / file
        try:
            content = json.loads(path.read_bytes()) if path.exists() else {}
        except (OSError, ValueError):
            content = None
        if content != {} and not isinstance(content, list if file == "modules.json" else dict):
            raise InputError(f"The model '{self.name}' cannot be loaded: its {file} is damaged. {_REMEDY}")
        return content

    def load(self, classifier: bool = False) -> tuple[Any, Any]:
        """The tokenizer, and the encoder or the whole sequence classifier, on the best device present."""
        import torch
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        kind = transformers.AutoModelForSequenceClassification if classifier else transformers.AutoModel
        try:
            tokenizer: Any = transformers.AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)
            model, report = kind.from_pretrained(
                self.folder,
                use_safetensors=True,
                trust_remote_code=False,
                dtype=torch.float32,
                output_loading_info=True,
            )
        except Exception as error:  # transformers raises a dozen unrelated types for a bad folder.
            raise InputError(f"The model '{self.name}' cannot be loaded: {_gist(error)}. {_REMEDY}") from error
        # transformers fills missing weights with random numbers, and an audit of those would look like any other.
        if missing := sorted(key for key in report["missing_keys"] if classifier or "pooler" not in key):
            remedy = "Give a fine-tuned classifier, or use this one as the encoder." if classifier else _REMEDY
            raise InputError(f"The model '{self.name}' has no trained weights for {listing(missing, 2)}. {remedy}")
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise InputError(f"The model '{self.name}' has no tokenizer files. Save its tokenizer in the same folder.")
        if len(tokenizer) > getattr(model.config, "vocab_size", len(tokenizer)):
            raise InputError(f"The model '{self.name}' has fewer tokens than its tokenizer. Save its own tokenizer.")
        if model.config.is_encoder_decoder or tokenizer.pad_token is None:
            raise InputError(
                f"The model '{self.name}' is not a text encoder whose head can be separated from it. "
                "Use a BERT-, DistilBERT- or RoBERTa-style model."
            )
        return tokenizer, model.to(torch.accelerator.current_accelerator(check_available=True) or "cpu").eval()


def checkpoint(name: str) -> Checkpoint:
    """A folder, or a hub model. One that was downloaded before is used without asking the network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = sorted({file for pattern in _FILES for file in folder.glob(pattern) if file.is_file()})
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        revision = hashlib.sha256(repr((folder.resolve(), stamps)).encode()).hexdigest()[:40]
    else:
        folder = _snapshot(name)
        revision = folder.name
    if not (folder / "config.json").exists():
        raise InputError(f"The model '{name}' cannot be loaded: it has no config.json. {_REMEDY}")
    return Checkpoint(name, folder, revision)


def _snapshot(name: str) -> Path:
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        with suppress(errors.CachedRepoTreeNotFoundError, errors.LocalEntryNotFoundError):
            # Without the list of files, a copy that lacks the pooling settings would pass for a whole one.
            get_cached_repo_tree(name)
            return Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
        with disable_progress_bars():
            return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub client passes on its HTTP library's errors beside its own.
        raise InputError(f"The model '{name}' cannot be loaded: {_gist(error)}. {_REMEDY}") from error


def _gist(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")

"""Find and load Hugging Face models. Only safetensors weights are read, and no model's own code is run."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from ..data.output import write_files
from ..errors import InputError, listing
from .versions import in_float32

REVISIONS = {
    "LabHC/bias_in_bios": "052f01de644dba841176e0449528b41f27d94a61",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "google/flan-t5-base": "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
"""The commit of each model or data set that is a default here. Any other model is fetched as its main branch stands."""
_WEIGHTS = ["model.safetensors", "model-*.safetensors"]
_FILES = ["*.json", "*.txt", "*.model", "*.codes", "*.spm", "*.tokenizer", "*.tiktoken", "*.jinja", *_WEIGHTS]
# On the hub, * also matches a slash. Of the weights in sub-folders, only those of modules, as in 2_Dense, are wanted.
_DOWNLOADS = [*_FILES, *(f"[0-9]*_*/{pattern}" for pattern in _WEIGHTS)]
_REMEDY = "Give a Hugging Face name (which needs a network on first use), or a folder with safetensors weights."
_LOG_IN = "run 'hf auth login' or set HF_TOKEN to a token that may read it"


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on this machine. `revision` changes whenever they do."""

    name: str
    folder: Path
    revision: str

    def json(self, file: str | Path) -> Any:
        """The content of one of the model's JSON files; empty if it has no such file."""
        path = self.folder / file
        try:
            content = json.loads(path.read_bytes()) if path.exists() else {}
        except (OSError, ValueError):
            content = None
        if content != {} and not isinstance(content, list if file == "modules.json" else dict):
            raise InputError(f"The model '{self.name}' cannot be loaded: its {file} is damaged. {_REMEDY}")
        return content

    @property
    def modules(self) -> list[tuple[str, Path]]:
        """The kind and the sub-folder of each of a sentence-transformers model's modules, in order.

        A kind from outside that library keeps its whole name.
        """
        try:
            listed = [(item["type"], Path(item["path"])) for item in self.json("modules.json")]
            prefix = "sentence_transformers."
            return [(kind.split(".")[-1] if kind.startswith(prefix) else kind, path) for kind, path in listed]
        except (KeyError, TypeError, AttributeError):
            raise InputError(
                f"The model '{self.name}' cannot be loaded: its modules.json is damaged. {_REMEDY}"
            ) from None

    @property
    def body(self) -> Path:
        """The sub-folder of the transformer, which is nearly always the folder itself."""
        return dict(self.modules).get("Transformer", Path())

    def load(self, classifier: bool = False) -> tuple[Any, Any]:
        """The tokenizer, and the encoder or the whole sequence classifier, on the best device present."""
        import transformers

        kind = transformers.AutoModelForSequenceClassification if classifier else transformers.AutoModel
        with self.loading():
            tokenizer = transformers.AutoTokenizer.from_pretrained(self.folder / self.body, trust_remote_code=False)
        model = self.trained(kind, tokenizer, classifier, **in_float32())
        if model.config.is_encoder_decoder and not classifier:
            raise InputError(
                f"The model '{self.name}' is an encoder with a decoder, which gives no vector for a text. "
                "Use a sentence-transformers model with its own pooling, or a BERT- or GPT-style model."
            )
        return tokenizer, model.to(best_device()).eval()

    def trained(self, kind: Any, tokenizer: Any, classifier: bool = False, **options: Any) -> Any:
        """The transformer as the class `kind`, if it has all its weights and the tokenizer fits it."""
        with self.loading():
            model, report = kind.from_pretrained(
                self.folder / self.body,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
                **options,
            )
        # transformers fills missing weights with random numbers, and an audit of those would look like any other.
        if missing := sorted(key for key in report["missing_keys"] if classifier or "pooler" not in key):
            remedy = "Give a fine-tuned classifier, or use this one as the encoder." if classifier else _REMEDY
            raise InputError(f"The model '{self.name}' has no trained weights for {listing(missing, 2)}. {remedy}")
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise InputError(f"The model '{self.name}' has no tokenizer files. Save its tokenizer in the same folder.")
        if len(tokenizer) > getattr(model.config, "vocab_size", len(tokenizer)):
            raise InputError(f"The model '{self.name}' has fewer tokens than its tokenizer. Save its own tokenizer.")
        return model

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Keep transformers quiet and to safetensors, and put what goes wrong in a sentence."""
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            if others := sorted(name for name in self._named_weights() if not name.endswith(".safetensors")):
                raise InputError(f"The model '{self.name}' keeps its weights in {listing(others, 2)}. {_REMEDY}")
            yield
        except InputError:
            raise
        except Exception as error:  # transformers raises a dozen unrelated types for a bad folder.
            raise InputError(f"The model '{self.name}' cannot be loaded: {_first_line(error)}. {_REMEDY}") from error

    def _named_weights(self) -> set[str]:
        """The files that the config or the index of shards names, which transformers loads whatever their format."""
        named = self.json(self.body / "config.json").get("transformers_weights") or "model.safetensors.index.json"
        return set(self.json(self.body / named).get("weight_map", {}).values()) if named.endswith(".json") else {named}


def best_device() -> str:
    import torch

    return str(torch.accelerator.current_accelerator()) if torch.accelerator.is_available() else "cpu"


def checkpoint(name: str) -> Checkpoint:
    """A folder, or a hub model. One that was downloaded before is used without asking the network."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        folders = [folder, *(folder / path for _, path in Checkpoint(name, folder, "").modules)]
        files = {file for path in folders for pattern in _FILES for file in path.glob(pattern) if file.is_file()}
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in sorted(files)]
        revision = hashlib.sha256(repr((folder.resolve(), stamps)).encode()).hexdigest()[:40]
    else:
        folder = _snapshot(name)
        revision = folder.name
    source = Checkpoint(name, folder, revision)
    if not (folder / source.body / "config.json").exists():
        raise InputError(f"The model '{name}' cannot be loaded: it has no config.json. {_REMEDY}")
    return source


def _snapshot(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    download = partial(snapshot_download, name, revision=REVISIONS.get(name), allow_patterns=_DOWNLOADS)
    with suppress(Exception):  # If the local copy is unusable, the download repairs it or reports why.
        if _is_complete(name, folder := Path(download(local_files_only=True))):
            return folder
    disable_progress_bars()
    try:
        folder = Path(download())
    except Exception as error:  # The hub client passes on its HTTP library's errors beside its own.
        raise InputError(f"The model '{name}' cannot be loaded: {_download_failure(error)}") from error
    with suppress(Exception):  # The next run then needs no network.
        _repo_files(name, folder)
    return folder


def _is_complete(name: str, folder: Path) -> bool:
    """Whether every wanted file is on disk. Otherwise a copy without its pooling settings would pass as complete."""
    wanted = (file for file in _repo_files(name, folder) if any(fnmatch(file, pattern) for pattern in _DOWNLOADS))
    return all((folder / file).exists() for file in wanted)


def _repo_files(name: str, folder: Path) -> list[str]:
    """The files that the hub has for a snapshot. An older client keeps no list, so one is kept beside its snapshots."""
    import huggingface_hub as hub

    if hasattr(hub, "get_cached_repo_tree"):
        return [file.path for file in hub.get_cached_repo_tree(name, revision=folder.name)]
    if not (cached := folder.parents[1] / "evenhand" / f"{folder.name}.json").exists():
        write_files({cached: json.dumps(hub.list_repo_files(name, revision=folder.name)).encode()}, make_folders=True)
    return list(json.loads(cached.read_bytes()))


def _download_failure(error: Exception) -> str:
    from huggingface_hub import errors

    cause = error.__cause__ if getattr(error, "response", None) is None else error
    if isinstance(cause, errors.GatedRepoError):
        return f"it is gated. Accept its terms on its Hugging Face page, and then {_LOG_IN}."
    if isinstance(cause, errors.RepositoryNotFoundError):
        return f"there is no such folder, and on Hugging Face it is private or absent. Check the name, or {_LOG_IN}."
    if isinstance(cause, errors.HfHubHTTPError) and (status := cause.response.status_code) in (401, 403):
        return (
            f"access was refused ({status}), as it is to an expired token or for a gated or private model. "
            f"Accept any terms on its Hugging Face page, and then {_LOG_IN}."
        )
    return f"{_first_line(error)}. {_REMEDY}"


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")

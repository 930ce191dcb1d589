"""What holds whenever a method writes a file: it replaces no input, and its failure loses no answer of a scorer."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from ..analyses.base import Audited
from ..data.destinations import check_outputs

_Method = TypeVar("_Method", bound=Callable[..., Any])


def keeping_answers(result: object) -> AbstractContextManager[None]:
    """If the work within fails, the answers behind this result are on disk, so that a rerun does not pay twice."""
    return result.evidence.keeping_answers() if isinstance(result, Audited) and result.evidence else nullcontext()


def writes_file(method: _Method) -> _Method:
    """For a method whose first parameter is an optional `path`, of an object that has `input_files`."""

    @wraps(method)
    def checked(self: Any, path: Any = None, *arguments: Any, **keywords: Any) -> Any:
        if path is None:
            return method(self, path, *arguments, **keywords)
        inputs = replace(self.input_files, saved_audits=frozenset()) if method.__name__ == "save" else self.input_files
        with keeping_answers(self):
            check_outputs([Path(path)], inputs)
            return method(self, path, *arguments, **keywords)

    return cast("_Method", checked)

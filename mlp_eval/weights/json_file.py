"""Parses a JSON file of weights, in mlp-eval's own format or any other."""

from contextlib import suppress
from typing import Any

from mlp_eval.errors import FileError
from mlp_eval.files import limits
from mlp_eval.weights import native, unread
from mlp_eval.weights.choices import Choices


def read(content: bytes, path: str, choices: Choices) -> object:
    """A model if the format is mlp-eval's own or that of TensorFlow.js, else the document as it stands."""
    document = _parse(content)
    if not isinstance(document, dict):
        return document
    unread.expect_readable_names(list(document))
    if "modelTopology" in document or "weightsManifest" in document:
        from mlp_eval.weights.keras import tfjs

        return tfjs.read(document, path, choices)
    if native.FACTS_KEY in document:
        return native.read(document)
    return (choices == Choices() and native.read_known(document)) or document


def _parse(content: bytes) -> object:
    # jiter gives the same floats five times as fast. What it refuses is for `json` to read or to explain.
    with suppress(ImportError, ValueError):
        import jiter

        return jiter.from_json(content, catch_duplicate_keys=True)
    import json

    try:
        return json.loads(content, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise FileError(
            f"it is not valid JSON: {error.msg.lower()} at line {error.lineno}, column {error.colno}."
        ) from None
    except RecursionError:
        raise FileError(f"it is past the limit of {limits.NESTING} levels of nesting.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for key, value in pairs:
        if document.setdefault(key, value) != value and document[key] is not value:
            raise FileError(f"the key {key} is there twice, with different values.")
    return document

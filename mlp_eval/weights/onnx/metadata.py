"""What an ONNX file holds beside its operations."""

import json
import re
from collections.abc import Sequence
from typing import Any

from mlp_eval.model import Model
from mlp_eval.weights.author_notes import with_notes
from mlp_eval.weights.onnx.constants import Constants


def with_metadata(model: Model, file: Any, unused: Sequence[str], constants: Constants) -> Model:
    """The graph says all that the model computes, but these may tell how to feed it or to read it."""
    # A dotted name is a layer's, and one with a colon or a slash is an exporter's.
    notes: dict[str, Any] = {name: constants[name] for name in unused if name.isidentifier()}
    # Exporters keep their own records under "pkg.".
    properties = (*file.metadata_props, *getattr(file.graph, "metadata_props", ()))
    notes |= {each.key: _parse(each.value) for each in properties if not each.key.startswith("pkg.")}
    return with_notes(model, notes)


def _parse(text: str) -> Any:
    """JSON, a list or a dict of names as Python prints it, a comma list, or else plain text."""
    as_json = re.sub(r"(?<=[{ ])(\d+):", r'"\1":', text.replace("'", '"'))
    for candidate in text, as_json:
        try:
            return json.loads(candidate)
        except (ValueError, RecursionError):
            continue
    return [item.strip() for item in text.split(",")] if "," in text else text

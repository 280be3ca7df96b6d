"""JSON that people can read too: a list of plain values stays on one line."""

import json
from typing import Any


def render(value: Any, indent: str = "") -> str:
    inner = indent + "  "
    if isinstance(value, dict) and (not indent or any(isinstance(item, dict) for item in value.values())):
        items = (f"{inner}{json.dumps(key)}: {render(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], (list, dict)):
        return "[\n" + ",\n".join(inner + render(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value, allow_nan=False)

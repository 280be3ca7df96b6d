"""A result as CSV: a row for each class, for each average, and for the whole."""

import re
from typing import Any

from mlp_eval.tasks.result import Result

COLUMNS = (
    "kind", "name", "precision", "recall", "f1", "support", "precision_low", "precision_high",
    "recall_low", "recall_high", "accuracy", "accuracy_low", "accuracy_high", "log_loss",
)  # fmt: skip


def cell(text: str) -> str:
    """Users' text as a CSV cell. An apostrophe stops a spreadsheet from running it as a formula."""
    if text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def render(result: Result) -> str:
    rows: list[dict[str, Any]] = [{"kind": "class", **each._asdict()} for each in result.classes]
    total = sum(each.support for each in result.classes)
    rows.append({"kind": "average", "name": "macro", **result.macro, "support": total})
    rows.append({"kind": "average", "name": "weighted", **result.weighted, "support": total})
    overall = {key: getattr(result, key) for key in ("accuracy", "accuracy_interval", "log_loss")}
    rows.append({"kind": "overall", "name": "all", "support": result.samples, **overall})
    lines = [",".join(COLUMNS)]
    for row in rows:
        row["name"] = cell(row["name"])
        for key in "precision", "recall", "accuracy":
            row[f"{key}_low"], row[f"{key}_high"] = row.get(f"{key}_interval") or (None, None)
        lines.append(",".join("" if row.get(key) is None else str(row[key]) for key in COLUMNS))
    return "\n".join(lines) + "\n"

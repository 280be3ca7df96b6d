"""A result as CSV: a row for each class, for each average, and for the whole."""

import re
from typing import Any

from mlp_eval.tasks.result import Result
from mlp_eval.tasks.single_label import SingleLabelResult

COLUMNS = (
    "kind", "name", "precision", "recall", "f1", "support", "precision_low", "precision_high",
    "recall_low", "recall_high", "accuracy", "accuracy_low", "accuracy_high", "log_loss",
)  # fmt: skip
AREAS = ("roc_auc", "average_precision")  # further columns, where there are curves


def cell(text: str) -> str:
    """Users' text as a CSV cell. An apostrophe stops a spreadsheet from running it as a formula."""
    if text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def render(result: Result) -> str:
    rows: list[dict[str, Any]] = [{"kind": "class", **each._asdict()} for each in result.classes]
    total = sum(each.support for each in result.classes)
    macro = {"kind": "average", "name": "macro", **result.macro, "support": total}
    overall = {key: getattr(result, key) for key in ("accuracy", "accuracy_interval", "log_loss")}
    overall |= {"kind": "overall", "name": "all", "support": result.samples}
    columns = list(COLUMNS)
    if result.curves:
        columns += AREAS
        macro |= {key: result.areas[f"{key}_macro"] for key in AREAS}
        for row, curve in zip(rows, result.curves, strict=True):
            row |= {key: getattr(curve, key) for key in AREAS}
    if isinstance(result, SingleLabelResult) and result.top_k:
        columns.append(f"top{result.top_k}_accuracy")
        overall[columns[-1]] = result.top_k_accuracy
    rows += [macro, {"kind": "average", "name": "weighted", **result.weighted, "support": total}, overall]
    lines = [",".join(columns)]
    for row in rows:
        row["name"] = cell(row["name"])
        for key in "precision", "recall", "accuracy":
            row[f"{key}_low"], row[f"{key}_high"] = row.get(f"{key}_interval") or (None, None)
        lines.append(",".join("" if row.get(key) is None else str(row[key]) for key in columns))
    return "\n".join(lines) + "\n"

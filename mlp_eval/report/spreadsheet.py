"""A result as CSV: a row for each class or target, for each average, and for the whole."""

import re
from typing import Any

from mlp_eval.tasks.classification import AREAS, ClassificationResult
from mlp_eval.tasks.regression_tally import FIGURES, RegressionResult
from mlp_eval.tasks.result import Result
from mlp_eval.tasks.single_label import SingleLabelResult

COLUMNS = (
    "kind", "name", "precision", "recall", "f1", "support", "precision_low", "precision_high",
    "recall_low", "recall_high", "accuracy", "accuracy_low", "accuracy_high", "log_loss",
)  # fmt: skip

Rows = list[dict[str, Any]]


def cell(text: str) -> str:
    """Users' text as a CSV cell. An apostrophe stops a spreadsheet from running it as a formula."""
    if text.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def render(result: Result) -> str:
    if isinstance(result, ClassificationResult):
        columns, rows = _of_classes(result)
    else:
        assert isinstance(result, RegressionResult)
        columns, rows = _of_targets(result)
    lines = [",".join(columns)]
    for row in rows:
        row["name"] = cell(row["name"])
        lines.append(",".join("" if row.get(key) is None else str(row[key]) for key in columns))
    return "\n".join(lines) + "\n"


def _of_classes(result: ClassificationResult) -> tuple[list[str], Rows]:
    rows: Rows = [{"kind": "class", **each._asdict()} for each in result.classes]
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
    for row in rows:
        for key in "precision", "recall", "accuracy":
            row[f"{key}_low"], row[f"{key}_high"] = row.get(f"{key}_interval") or (None, None)
    return columns, rows


def _of_targets(result: RegressionResult) -> tuple[list[str], Rows]:
    rows: Rows = [{"kind": "target", **each._asdict()} for each in result.targets]
    overall = {key: getattr(result, key) for key in (*FIGURES, "baseline")}
    rows.append({"kind": "overall", "name": "all", **overall})
    for row in rows:
        row |= {"samples": result.samples, **{f"baseline_{key}": row["baseline"][key] for key in FIGURES}}
    return ["kind", "name", "samples", *FIGURES, "mean", *(f"baseline_{key}" for key in FIGURES)], rows

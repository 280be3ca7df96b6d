"""What a report says, as sections that text, Markdown and HTML each lay out in their own way."""

from typing import TYPE_CHECKING, NamedTuple, TypeGuard

from mlp_eval.facts import Fact
from mlp_eval.graph.describing import sizes_in_words
from mlp_eval.metrics.ratios import ClassFigures, Interval
from mlp_eval.tasks.classification import ClassificationResult
from mlp_eval.tasks.result import Result, Setup, by_count
from mlp_eval.tasks.single_label import SingleLabelResult

if TYPE_CHECKING:
    from mlp_eval.tasks.multi_label import MultiLabelResult

UNDEFINED = "n/a"
MOST_MATRIX_CLASSES = 100  # the matrix grows with the square of the classes; JSON always has it
MOST_COUNTED_COLUMNS = 4
AREA_NAMES = {"roc_auc": "ROC AUC", "average_precision": "AP"}

Pairs = list[tuple[str, list[str]]]  # a heading, and the phrases that follow it


class Table(NamedTuple):
    """The first column holds names, and the others figures."""

    header: list[str]
    rows: list[list[str]]
    caption: str = ""


Section = Pairs | Table


def number(value: float | None, digits: int = 4) -> str:
    return UNDEFINED if value is None else f"{value:.{digits}{'f' if abs(value) < 1e6 else 'g'}}"


def percent(value: float | None) -> str:
    # Only a perfect score may read as 100%.
    return UNDEFINED if value is None else f"{value if value == 1 else min(value, 0.9999):.2%}"


def span(interval: Interval | None) -> str:
    return "" if interval is None else f"{interval[0]:.3f}-{interval[1]:.3f}"


def names(answer: str | list[str]) -> str:
    return answer if isinstance(answer, str) else "+".join(answer) or "(none)"


def _facts(facts: dict[str, Fact]) -> list[str]:
    return [f"{name.replace('_', ' ')} {value} ({origin})" for name, (value, origin) in facts.items()]


def model_settings(setup: Setup, heading: str = "Model") -> Pairs:
    sizes = sizes_in_words(setup.layers, setup.graph_outputs)
    return [(heading, [setup.model, sizes]), ("", _facts(setup.model_facts))]


def data_settings(setup: Setup) -> Pairs:
    split = [f"{setup.split} split"] if setup.split else []
    return [("Data", [setup.data, *split, *_facts(setup.data_facts)])]


def settings(setup: Setup) -> Pairs:
    return model_settings(setup) + data_settings(setup)


def cell_counts(setup: Setup, suffix: str = "") -> Pairs:
    """The gaps and the unseen categories that the pass met, by column."""
    pairs = []
    kinds = (
        ("Gaps", setup.gaps, "filled or encoded"),
        ("Unseen", setup.unseen, "categories new to the model"),
    )
    for heading, counter, what in kinds:
        counts = by_count(counter)
        shown = counts if len(counts) <= MOST_COUNTED_COLUMNS else counts[: MOST_COUNTED_COLUMNS - 1]
        phrases = [f"{count} in {name}" for name, count in shown]
        if rest := counts[len(shown) :]:
            phrases.append(f"{sum(count for _, count in rest)} in {len(rest)} other columns")
        if phrases:
            pairs.append((heading + suffix, [f"{what}: {phrases[0]}", *phrases[1:]]))
    return pairs


def head(setup: Setup) -> Pairs:
    """For a pass that is over."""
    return settings(setup) + cell_counts(setup)


def _is_multi_label(result: Result) -> TypeGuard["MultiLabelResult"]:
    return result.task == "multi-label"


def accuracy(result: ClassificationResult) -> list[str]:
    low, high = map(percent, result.accuracy_interval)
    return [
        f"{percent(result.accuracy)} = {result.correct}/{result.samples}",
        f"95% interval {low} to {high}",
    ]


def other_figures(result: ClassificationResult) -> list[tuple[str, str]]:
    figures = []
    if _is_multi_label(result):
        figures.append(("element-wise accuracy", percent(result.elementwise_accuracy)))
    if isinstance(result, SingleLabelResult):
        figures.append(("balanced accuracy", percent(result.balanced_accuracy)))
        figures += [("MCC", number(result.mcc)), ("ECE", number(result.ece))]
        if result.top_k:
            figures.append((f"top-{result.top_k} accuracy", percent(result.top_k_accuracy)))
    for key, name in AREA_NAMES.items() if result.curves else ():
        areas = result.areas
        figures.append(
            (name, number(areas[key])) if key in areas else (f"macro {name}", number(areas[f"{key}_macro"]))
        )
    return figures


def binary_figures(positive: ClassFigures) -> Pairs:
    counts = [f"{key.upper()} {getattr(positive, key)}" for key in ("tp", "fp", "fn", "tn")]
    ratios = [
        f"{name} {number(getattr(positive, name.lower()))}"
        for name in ("precision", "recall", "specificity", "F1")
    ]
    return [("Positive", [f"class {positive.name}", *counts]), ("", ratios)]


def headline(result: ClassificationResult) -> Pairs:
    is_by_output = _is_multi_label(result)
    loss = number(result.log_loss, 6) + (" (binary cross-entropy)" if result.binary or is_by_output else "")
    pairs = [
        ("Accuracy", accuracy(result) + ["exact match"] * is_by_output),
        ("Log-loss", [loss]),
        ("Also", [f"{name} {value}" for name, value in other_figures(result)]),
    ]
    return pairs + (binary_figures(result.binary) if result.binary else [])


def _weakest(result: ClassificationResult, most: int | None) -> tuple[list[int], str]:
    indices = list(range(len(result.classes)))
    if most is None or len(indices) <= most:
        return indices, ""
    indices.sort(key=lambda index: 2 if (f1 := result.classes[index].f1) is None else f1)
    return indices[
        : most // 2
    ], f"The {most // 2} of {len(indices)} classes with the lowest F1 (--format csv has all)"


def class_table(result: ClassificationResult, most: int | None = None) -> Table:
    shown, caption = _weakest(result, most)
    rows = [
        [
            *(each.name, number(each.precision), span(each.precision_interval)),
            *(number(each.recall), span(each.recall_interval), number(each.f1), str(each.support)),
        ]
        for each in map(result.classes.__getitem__, shown)
    ]
    total = str(sum(each.support for each in result.classes))
    for name, average in ("macro avg", result.macro), ("weighted avg", result.weighted):
        rows.append(
            [
                name,
                number(average["precision"]),
                "",
                number(average["recall"]),
                "",
                number(average["f1"]),
                total,
            ]
        )
    return Table(
        ["class", "precision", "95% interval", "recall", "95% interval", "F1", "support"], rows, caption
    )


def matrix_table(result: ClassificationResult) -> Table:
    labels = [each.name for each in result.classes]
    rows = [
        [name, *map(str, row)] for name, row in zip(labels, result.confusion_matrix.tolist(), strict=True)
    ]
    return Table(["", *labels], rows, "Confusion matrix (rows: true class, columns: predicted class)")


def outputs_table(result: "MultiLabelResult", most: int | None = None) -> Table:
    rows = []
    for index in _weakest(result, most)[0]:
        each, loss = result.classes[index], result.output_losses[index]
        rows.append(
            [
                each.name,
                *map(str, (each.tp, each.fp, each.fn, each.tn)),
                number(each.specificity),
                number(loss),
            ]
        )
    return Table(
        ["output", "TP", "FP", "FN", "TN", "specificity", "cross-entropy"], rows, "Each output's 2x2 matrix"
    )


def speed(result: Result) -> Pairs:
    return [
        (
            "Speed",
            [f"{result.rows_per_second:,.0f} rows per second", f"in batches of {result.setup.batch_size}"],
        )
    ]


def closing(result: ClassificationResult) -> Pairs:
    confused = [
        f"{result.classes[true].name} as {result.classes[predicted].name} ({count})"
        for true, predicted, count in (result.confusions if isinstance(result, SingleLabelResult) else ())
    ]
    surest = [
        f"row {each.row} ({names(each.label)} as {names(each.prediction)}, {percent(each.confidence)})"
        for each in result.mistakes[:2]
    ]
    return [pair for pair in (("Confused", confused), ("Worst", surest)) if pair[1]] + speed(result)


def of_classification(result: ClassificationResult, most_classes: int | None = None) -> list[Section]:
    """With more classes than `most_classes`, only the weakest are listed, and no matrix."""
    sections: list[Section] = [head(result.setup), headline(result), class_table(result, most_classes)]
    if _is_multi_label(result):
        sections.append(outputs_table(result, most_classes))
    elif len(result.classes) <= (most_classes or MOST_MATRIX_CLASSES):
        sections.append(matrix_table(result))
    return [*sections, closing(result)]

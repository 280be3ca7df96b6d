"""What the report of a comparison says."""

from mlp_eval.jobs.differences import ClassificationComparison, Comparison, RegressionComparison
from mlp_eval.metrics.ratios import Interval
from mlp_eval.report import outline
from mlp_eval.report.amounts import amount, r_squared, row_count, signed
from mlp_eval.report.outline import UNDEFINED, Pairs, Section, Table, number, percent


def points(change: float | None) -> str:
    return UNDEFINED if change is None else f"{100 * change:+.2f}"


def p_value(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:.4g}" if value > 1e-300 else "< 1e-300"


def _p_phrase(value: float | None) -> str:
    return f"p = {p_value(value)}".replace("= <", "<")


def signed_span(interval: Interval | None) -> str:
    return " to ".join(map(signed, interval)) if interval else UNDEFINED


def settings(comparison: Comparison) -> Pairs:
    a, b = comparison.a.setup, comparison.b.setup
    counts = outline.cell_counts(a)
    if counts != outline.cell_counts(b):  # each model reads its own columns
        counts = outline.cell_counts(a, " A") + outline.cell_counts(b, " B")
    models = outline.model_settings(a, "Model A") + outline.model_settings(b, "Model B")
    return models + outline.data_settings(a) + counts


def accuracy_headline(comparison: ClassificationComparison) -> Pairs:
    span = " to ".join(map(points, comparison.difference_interval or ()))
    only = [f"only A right {comparison.only_a_right}", f"only B right {comparison.only_b_right}"]
    return [
        *(
            (name, [*outline.accuracy(each), f"log-loss {number(each.log_loss)}"])
            for name, each in (("A", comparison.a), ("B", comparison.b))
        ),
        ("B - A", [f"{points(comparison.difference)} points", f"95% paired interval {span}"]),
        ("McNemar", [*only, f"exact {_p_phrase(comparison.p_value)}"]),
    ]


def class_changes(comparison: ClassificationComparison, most: int | None = None) -> Table:
    changes, caption = comparison.classes, ""
    if most and len(changes) > most:
        caption = f"The {most // 2} of {len(changes)} classes that change most (--format json has all)"
        changes = sorted(changes, key=lambda each: -abs(each.change or 0))[: most // 2]
    rows = [
        [each.name, percent(each.recall_a), percent(each.recall_b), points(each.change), str(each.support)]
        for each in changes
    ]
    return Table(["class", "recall A", "recall B", "change", "support"], rows, caption)


def error_headline(comparison: RegressionComparison) -> Pairs:
    pairs = []
    for name, each in ("A", comparison.a), ("B", comparison.b):
        errors = [f"{key.upper()} {amount(getattr(each, key))}" for key in ("rmse", "mae", "mse")]
        pairs.append((name, [*errors, f"R² {r_squared(each.r2)}"]))
    span = signed_span(comparison.difference_interval)
    rows = row_count(comparison.a.samples)
    return [
        *pairs,
        ("B - A", [f"MSE {signed(comparison.difference)}", f"95% paired interval {span}"]),
        ("t-test", [f"on the squared errors of {rows}", _p_phrase(comparison.p_value)]),
    ]


def target_changes(comparison: RegressionComparison, most: int | None = None) -> Table:
    changes, caption = comparison.targets, ""
    if most and len(changes) > most:
        caption = f"The {most // 2} of {len(changes)} targets that change most (--format json has all)"
        changes = sorted(changes, key=lambda each: -abs(each.difference))[: most // 2]
    rows = [
        [each.name, amount(each.rmse_a), amount(each.rmse_b), signed(each.difference), p_value(each.p_value)]
        for each in changes
    ]
    return Table(["target", "RMSE A", "RMSE B", "MSE B - A", "p"], rows, caption)


def of_comparison(comparison: Comparison, most: int | None = None) -> list[Section]:
    """With more classes or targets than `most`, only those that change most are listed."""
    figures: list[Section]
    if isinstance(comparison, ClassificationComparison):
        figures = [accuracy_headline(comparison), class_changes(comparison, most)]
    else:
        assert isinstance(comparison, RegressionComparison)
        figures = [error_headline(comparison)]
        if len(comparison.targets) > 1:
            figures.append(target_changes(comparison, most))
    return [settings(comparison), *figures, [("Verdict", [comparison.verdict])]]

"""What the report of a regression says."""

import math

from mlp_eval.report import outline
from mlp_eval.report.amounts import amount, r_squared, resolved, row_count, signed
from mlp_eval.report.outline import Pairs, Section, Table
from mlp_eval.tasks.regression_tally import RegressionResult, TargetFigures


def headline(result: RegressionResult) -> Pairs:
    scope = [row_count(result.samples)]
    if len(result.targets) > 1:
        scope.append(f"each figure is the plain mean over {len(result.targets)} targets")
    rmse, mae = (
        [
            amount(getattr(result, key)),
            f"against {amount(result.baseline[key])} for always predicting the mean",
        ]
        for key in ("rmse", "mae")
    )
    bias = [f"mean error {signed(result.mean_error)}", "where an error is the prediction minus the label"]
    return [("RMSE", rmse), ("MAE", mae), ("R²", [r_squared(result.r2)]), ("Bias", bias), ("Over", scope)]


def weakest(result: RegressionResult, most: int) -> list[int]:
    """The places of the targets with the lowest R², in their own order."""
    scores = [math.inf if each.r2 is None else each.r2 for each in result.targets]
    return sorted(sorted(range(len(scores)), key=scores.__getitem__)[:most])


def target_table(result: RegressionResult, most: int | None = None) -> Table:
    shown, caption = result.targets, ""
    if most and len(shown) > most:
        caption = f"The {most // 2} of {len(shown)} targets with the lowest R² (--format csv has all)"
        shown = [shown[at] for at in weakest(result, most // 2)]
    rows = [row for each in shown for row in _target_rows(each)]
    return Table(["target", "RMSE", "MAE", "R²", "mean error", "largest error"], rows, caption)


def _target_rows(target: TargetFigures) -> list[list[str]]:
    always = f"  always {resolved(target.mean, target.baseline['rmse'])}"
    return [
        [
            *(name, amount(each["rmse"]), amount(each["mae"]), r_squared(each["r2"])),
            *(signed(each["mean_error"]), amount(each["max_error"])),
        ]
        for name, each in ((target.name, target._asdict()), (always, target.baseline))
    ]


def worst_table(result: RegressionResult) -> Table:
    rows = [
        [
            f"{each.row}, {each.target}" if len(result.targets) > 1 else str(each.row),
            *(resolved(each.label, each.error), resolved(each.prediction, each.error), signed(each.error)),
        ]
        for each in result.worst_rows
    ]
    return Table(["row", "label", "prediction", "error"], rows, "Worst rows")


def of_regression(result: RegressionResult, most_targets: int | None = None) -> list[Section]:
    """With more targets than `most_targets`, only the weakest are listed."""
    sections: list[Section] = [
        outline.head(result.setup),
        headline(result),
        target_table(result, most_targets),
    ]
    if result.worst_rows:
        sections.append(worst_table(result))
    return [*sections, outline.speed(result)]

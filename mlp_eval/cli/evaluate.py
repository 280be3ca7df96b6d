import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from mlp_eval.cli import options
from mlp_eval.cli.command import cache_of, command, gate
from mlp_eval.cli.console import Console
from mlp_eval.errors import UsageError
from mlp_eval.store import catalogue

if TYPE_CHECKING:
    from mlp_eval.report.outline import Section
    from mlp_eval.tasks.result import Result

EXAMPLE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "example")


@command("evaluate")
@options.weights
@click.option("--example", is_flag=True, help="Run the bundled net on the bundled digits.")
@options.model
@options.labelled_data
@options.output_format("text", "json", "csv", "markdown")
@click.option(
    "--top-k",
    type=click.IntRange(1),
    metavar="K",
    help="Also the share with the label among the K likeliest.",
)
@click.option("--curves", is_flag=True, help="Also ROC and precision-recall curves, with their areas.")
@click.option(
    "--predictions", type=options.PATH, metavar="OUT.csv", help="Also write every row's prediction."
)
@options.report
@options.fraction("--min-accuracy", "Exit with 3 below this accuracy.")
@options.fraction("--min-recall", "Exit with 3 if any class's recall is below this.")
@click.option(
    "--require",
    multiple=True,
    metavar="'FIGURE>=X'",
    help="Exit with 3 unless this holds, such as 'rmse<=9' or 'macro.f1>0.9'. Repeatable.",
)
@options.cache
def evaluate(console: Console, given: dict[str, Any]) -> int:
    """Score a model on labelled data.

    With neither named, it is the book's network on MNIST's test set.

    \b
    Examples:
      mlp-eval evaluate --batch-size 100
      mlp-eval evaluate --weights net.keras --data test.csv --report net.html
    """
    import numpy  # noqa: F401  # first, or the thread below would import it against this one

    weights, source = given["weights"], given["data"]
    cache = cache_of(console, given)
    if (source or "mnist") in catalogue.DATASETS and not given["example"]:  # while the rest loads
        cache.check_ahead(catalogue.dataset_entries(source or "mnist", given["split"] or "test")[0])
    from mlp_eval.cli.job import Job
    from mlp_eval.jobs.evaluation import labelled_pass, result_of
    from mlp_eval.tasks.task import Extras

    job = Job(console, given, cache)
    if given["example"]:
        if weights or source:
            raise UsageError("--example brings its own weights and data. Leave out --weights and --data.")
        weights, source = [os.path.join(EXAMPLE, "net.json")], os.path.join(EXAMPLE, "digits.npz")
    if given["report"]:  # a missing extra is told before the work, not after it
        from mlp_eval.files.outputs import expect_replaceable_by_report
        from mlp_eval.report.html import save_report
    model, (data,) = job.load(weights, ["mnist" if source is None else source])
    job.protect([given["predictions"], given["report"]], weights or [model.source], source)
    if given["report"]:
        expect_replaceable_by_report(given["report"])
    if given["example"]:
        model, data.name = model._replace(source="example net"), "example digits (UCI)"
    extras = Extras(given["top_k"], given["curves"], exhibits=bool(given["report"]))
    run = labelled_pass([model], data, **job.scoring)
    gates = None
    if given["require"] or given["min_accuracy"] is not None or given["min_recall"] is not None:
        from mlp_eval.cli.gates import Gates

        gates = Gates(run.scorers[0].plan.task, given["require"], given["min_accuracy"], given["min_recall"])
        extras = gates.with_needs(extras)
    with ExitStack() as outputs:
        write = None
        if given["predictions"]:
            from mlp_eval.report.predictions import predictions_csv

            write = outputs.enter_context(predictions_csv(given["predictions"]))
        result = result_of(run, extras, write)
        if given["report"]:
            save_report(result, given["report"])
    _show(console, result, given["format"])
    return gate(gates.failures(result, console) if gates else [])


def _show(console: Console, result: "Result", form: str) -> None:
    from mlp_eval.report import outline, text

    if form == "json":
        from mlp_eval.report import json_text

        console.write(json_text.render(result.to_dict()) + "\n")
    elif form == "csv":
        from mlp_eval.report import spreadsheet

        console.note(text.render([outline.head(result.setup)]))
        console.write(spreadsheet.render(result))
    elif form == "markdown":
        from mlp_eval.report import markdown

        console.write(markdown.render(sections_of(result)))
    else:
        console.write(text.render(sections_of(result, text.MOST_CLASSES), console.bold))
    for note in result.notes:
        console.note("\n" + text.render([[("Note", [note])]]).rstrip())


def sections_of(result: "Result", most: int | None = None) -> list["Section"]:
    from mlp_eval.report.outline import of_classification
    from mlp_eval.tasks.classification import ClassificationResult

    if isinstance(result, ClassificationResult):
        return of_classification(result, most)
    from mlp_eval.report.regression_outline import of_regression
    from mlp_eval.tasks.regression_tally import RegressionResult

    assert isinstance(result, RegressionResult)
    return of_regression(result, most)

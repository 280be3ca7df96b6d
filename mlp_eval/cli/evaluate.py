import os
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import click

from mlp_eval.cli import options
from mlp_eval.cli.command import cache_of, command, gate
from mlp_eval.cli.console import Console
from mlp_eval.errors import UsageError, listing
from mlp_eval.store import catalogue

if TYPE_CHECKING:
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
    from mlp_eval.jobs import evaluation

    job = Job(console, given, cache)
    if given["example"]:
        if weights or source:
            raise UsageError("--example brings its own weights and data. Leave out --weights and --data.")
        weights, source = os.path.join(EXAMPLE, "net.json"), os.path.join(EXAMPLE, "digits.npz")
    if given["report"]:  # a missing extra is told before the work, not after it
        from mlp_eval.files.outputs import expect_replaceable_by_report
        from mlp_eval.report.html import save_report
    model, (data,) = job.load(weights, ["mnist" if source is None else source])
    job.protect([given["predictions"], given["report"]], [model.source, source])
    if given["report"]:
        expect_replaceable_by_report(given["report"])
    if given["example"]:
        model, data.name = model._replace(source="example net"), "example digits (UCI)"
    with ExitStack() as outputs:
        write = None
        if given["predictions"]:
            from mlp_eval.report.predictions import predictions_csv

            write = outputs.enter_context(predictions_csv(given["predictions"]))
        wanted = {"top_k": given["top_k"], "curves": given["curves"], "exhibits": bool(given["report"])}
        result = evaluation.evaluate(model, data, **job.scoring, **wanted, on_predictions=write)
        if given["report"]:
            save_report(result, given["report"])
    _show(console, result, given["format"])
    return gate(_failures(console, result, given["min_accuracy"], given["min_recall"]))


def _show(console: Console, result: "Result", form: str) -> None:
    from mlp_eval.report import outline, text

    if form == "json":
        from mlp_eval.report import json_text

        console.write(json_text.render(result.to_dict()) + "\n")
    elif form == "csv":
        from mlp_eval.report import spreadsheet

        console.note(text.render([outline.settings(result.setup)]))
        console.write(spreadsheet.render(result))
    elif form == "markdown":
        from mlp_eval.report import markdown

        console.write(markdown.render(outline.of_result(result)))
    else:
        console.write(text.render(outline.of_result(result, text.MOST_CLASSES), console.bold))
    for note in result.notes:
        console.note("\n" + text.render([[("Note", [note])]]).rstrip())


def _failures(
    console: Console, result: "Result", min_accuracy: float | None, min_recall: float | None
) -> list[str]:
    failures = []
    if min_accuracy is not None and result.accuracy < min_accuracy:
        failures.append(f"accuracy {result.accuracy} is below --min-accuracy {min_accuracy}.")
    if min_recall is not None:
        low = [
            f"{each.name!r} ({each.recall})"
            for each in result.classes
            if each.recall is not None and each.recall < min_recall
        ]
        if low:
            failures.append(f"recall is below --min-recall {min_recall} for {listing(low)}.")
        if absent := [repr(each.name) for each in result.classes if not each.support]:
            console.note(
                f"Note: --min-recall cannot judge classes that are not in the data: {listing(absent)}."
            )
    return failures

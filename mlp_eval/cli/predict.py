import glob
import os
from typing import Any

import click

from mlp_eval.cli import options
from mlp_eval.cli.command import command
from mlp_eval.cli.console import Console
from mlp_eval.errors import UsageError


@command("predict")
@click.argument(
    "inputs", nargs=-1, required=True, type=options.PATH, callback=options.keep_pipes, metavar="INPUT..."
)
@options.weights
@options.model
@options.rows
@options.output_format("text", "json", "csv")
@click.option("--show", is_flag=True, help="Draw each image as the network saw it.")
@options.cache
def predict(console: Console, given: dict[str, Any]) -> None:
    """Predict for images, or for the rows of a table or array.

    \b
    Example:
      mlp-eval predict my_seven.png --show
    """
    from mlp_eval.binding.plan import RunOptions
    from mlp_eval.cli.job import Job
    from mlp_eval.jobs.prediction import predictions_of
    from mlp_eval.jobs.scoring import Pass
    from mlp_eval.report import outline, predictions, text

    job, form = Job(console, given), given["format"]
    model, datasets = job.load(given["weights"], _expanded(given["inputs"]))
    run_options = RunOptions(labelled=False, threshold=given["threshold"], multilabel=given["multilabel"])
    # Every input is bound before the first is scored, so that no question comes after some of the answers.
    runs = [Pass([model], data, run_options, given["batch_size"], console.progress) for data in datasets]
    is_first = True
    for run in runs:
        (scorer,) = run.scorers
        shape = scorer.setup.image_shape
        if given["show"] and not shape:
            raise UsageError(f"--show draws images, and the rows of {run.data.name} are not images.")
        for number, (scored,) in enumerate(run):
            block = predictions_of(scorer, scored)
            if not number:
                settings = text.render([outline.settings(scorer.setup)], console.bold)
                (console.write if form == "text" else console.note)(settings + "\n" * (form == "text"))
            pictures = predictions.as_pictures(scored.features, shape) if given["show"] and shape else ()
            drawings = list(map(predictions.drawing, pictures))
            if form == "text":
                lines = predictions.text_rows(block)
                console.write("".join(map(str.__add__, drawings, lines) if drawings else lines))
            elif form == "csv":
                console.write(predictions.csv_header(block) * is_first + predictions.csv_rows(block))
            else:
                console.write(("[\n" if is_first else ",\n") + predictions.json_rows(block))
            if drawings and form != "text":
                click.echo("".join(drawings), err=True, nl=False)
            is_first = False
    if form == "json":
        console.write("\n]\n")
    for run in runs:
        if counts := outline.cell_counts(run.scorers[0].setup):
            source = [("Data", [run.data.name])] if len(runs) > 1 else []
            console.note("\n" + text.render([source + counts]).rstrip())


def _expanded(inputs: list[str]) -> list[str]:
    """Windows' shells leave `*.png` for the program to expand."""
    return [
        path
        for each in inputs
        for path in ([] if os.path.exists(each) else sorted(glob.glob(each))) or [each]
    ]

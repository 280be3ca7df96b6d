from typing import Any

import click

from mlp_eval.cli import options
from mlp_eval.cli.command import command
from mlp_eval.cli.console import Console
from mlp_eval.errors import UsageError


@command("predict")
@click.argument("inputs", nargs=-1, required=True, type=options.PATH, metavar="INPUT...")
@options.weights
@options.model
@options.rows
@options.output_format("text", "json", "csv")
@click.option("--show", is_flag=True, help="Draw each image as the network saw it.")
@options.cache
def predict(console: Console, given: dict[str, Any]) -> None:
    """Classify images, or the rows of a table or array.

    \b
    Example:
      mlp-eval predict my_seven.png --show
    """
    from mlp_eval.cli.job import Job
    from mlp_eval.evaluation import setup_of
    from mlp_eval.prediction import predict_blocks
    from mlp_eval.report import outline, predictions, text
    from mlp_eval.scoring import Pass

    job, form = Job(console, given), given["format"]
    draft, datasets = job.draft(given["weights"]), job.inputs(given["inputs"])
    model = job.settle(draft, datasets[0], labelled=False)
    is_first = True
    for data in datasets:
        run = Pass([model], data, labelled=False, **job.scoring)
        shape = run.stream.image_shape
        if given["show"] and not shape:
            raise UsageError(f"--show draws images, and the rows of {data.name} are not images.")
        for block, features in predict_blocks(run):
            if not block.rows.start:
                settings = text.render([outline.settings(setup_of(run, run.scorers[0]))], console.bold)
                (console.write if form == "text" else console.note)(settings + "\n" * (form == "text"))
            pictures = predictions.as_pictures(features, shape) if given["show"] and shape else ()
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

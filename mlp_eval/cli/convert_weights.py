import os
from typing import Any

import click

from mlp_eval.cli import options
from mlp_eval.cli.command import command
from mlp_eval.cli.console import Console


@command("convert-weights")
@click.argument("source", type=options.PATH, required=False)
@click.option(
    "--output", "-o", type=options.PATH, metavar="OUT.json", help="Default: SOURCE's stem + .json, here."
)
@click.option("--force", is_flag=True, help="Replace a different file of that name.")
@click.option("--plain", is_flag=True, help="Write the layers alone, without the facts.")
@options.model
@options.columns
@options.cache
def convert_weights(console: Console, given: dict[str, Any]) -> None:
    """Write a saved model as JSON.

    The facts given here are stored with it. Without SOURCE it is the book's network.

    \b
    Example:
      mlp-eval convert-weights net.pth --activation relu --scale unit
    """
    from mlp_eval.cli.job import Job
    from mlp_eval.settings.loading import default_weights
    from mlp_eval.weights.write import save_model

    job = Job(console, given)
    source = given["source"] or default_weights(job.cache, ["sample_weight.pkl"])
    output = given["output"] or os.path.splitext(os.path.basename(source))[0] + ".json"
    draft = job.draft(source)
    if given["plain"] and any(
        each.option == "activation" for each in draft.questions
    ):  # it would not be stored
        draft.options = draft.options._replace(activation="identity")
    model = draft.settle()
    # JSON may gain facts in place. Any other source holds more than its conversion does.
    job.protect([output], [None if source.lower().endswith(".json") else source])
    is_new = save_model(model, output, force=given["force"], plain=given["plain"])
    console.write(f"{'Wrote' if is_new else 'Already there:'} {output} ({'-'.join(map(str, model.sizes))})\n")
    last = model.facts.get("last_activation")
    if given["plain"] and (lost := model.scaler.name if model.scaler else last and f"last {last.value}"):
        console.note(f"Note: --plain leaves out the model's {lost}, so the file computes something else.")

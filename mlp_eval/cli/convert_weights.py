import os
from typing import Any

import click

from mlp_eval.cli import options
from mlp_eval.cli.command import command
from mlp_eval.cli.console import Console
from mlp_eval.errors import UsageError, listing


@command("convert-weights")
@click.argument("sources", type=options.PATH, nargs=-1, metavar="[SOURCE]...")
@click.option(
    "--output", "-o", type=options.PATH, metavar="OUT.json", help="Default: SOURCE's stem + .json, here."
)
@click.option("--force", is_flag=True, help="Replace a different file of that name.")
@click.option("--plain", is_flag=True, help="Write the layers alone, without the facts.")
@options.model
@options.threshold
@options.columns
@options.cache
def convert_weights(console: Console, given: dict[str, Any]) -> None:
    """Write a saved model as JSON.

    The facts given here are stored with it. Without SOURCE it is the book's network.
    Several are the files of one model.

    \b
    Example:
      mlp-eval convert-weights net.pth --activation relu --scale unit
    """
    from mlp_eval.cli.job import Job
    from mlp_eval.loading.single import default_weights, expect_settled, flag
    from mlp_eval.weights.write import lost_in_plain, save_model

    for name in ("ignore_column", "encoding", "sheet"):
        if given[name] and not given["fit_on"]:
            raise UsageError(f"{flag(name)} is for the table in --fit-on. Leave it out.")
    job = Job(console, given)
    sources = list(given["sources"]) or [default_weights(job.cache, ["sample_weight.pkl"])]
    output = given["output"] or _usual_stem(sources) + ".json"
    model, _ = job.load(sources, [])
    if given["label_column"] and not given["fit_on"]:
        model = model._replace(label_names=_label_names(given["label_column"]))
    if given["threshold"] is not None:
        if model.task == "regression" or (model.class_count > 2 and model.output == "softmax"):
            raise UsageError("--threshold is for two classes, or for sigmoid outputs.")
        model = model._replace(threshold=given["threshold"]).answered("threshold")
    # --plain would not store the activation.
    expect_settled(model.answered("activation") if given["plain"] else model)
    # A JSON file of arrays may gain facts in place. Any other source holds more than its conversion does.
    is_in_place = sources == [model.source] and model.source.lower().endswith(".json")
    job.protect(
        [output], [] if is_in_place and (model.options_overrule or model.is_chain_on_trust) else sources
    )
    is_new = save_model(model, output, force=given["force"], plain=given["plain"])
    console.write(f"{'Wrote' if is_new else 'Already there:'} {output} ({model.sizes_text})\n")
    if given["plain"] and (lost := lost_in_plain(model)):
        console.note(
            f"Note: --plain leaves out the model's {listing(lost)}, so the file computes something else."
        )


def _usual_stem(sources: list[str]) -> str:
    if len(sources) > 1:
        return "weights"
    name = os.path.basename(os.path.abspath(sources[0]))
    return name if os.path.isdir(sources[0]) else os.path.splitext(name)[0]


def _label_names(columns: tuple[str, ...]) -> tuple[str, ...]:
    """Another table may have its columns in another order, so only names are worth storing."""
    names = tuple(name.strip() for each in columns for name in each.split(","))
    if any(name in ("first", "last") or name.lstrip("-").isdecimal() for name in names):
        raise UsageError("--label-column is stored by name here. Give the header's name, or leave it out.")
    return names

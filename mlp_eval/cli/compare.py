from typing import Any

import click

from mlp_eval.cli import options
from mlp_eval.cli.command import command, gate
from mlp_eval.cli.console import Console


@command("compare", has_several_models=True)
@click.argument("a", type=options.PATH)
@click.argument("b", type=options.PATH)
@options.model
@options.labelled_data
@options.output_format("text", "json", "markdown")
@options.report
@click.option("--fail-if-worse", is_flag=True, help="Exit with 3 if B is significantly worse than A.")
@options.cache
def compare(console: Console, given: dict[str, Any]) -> int:
    """Tell whether model B is better than model A.

    Model options fill in only what is not already known of a model.

    \b
    Example:
      mlp-eval compare sample_weight.json mine.pkl --activation relu --scale unit
    """
    from mlp_eval.cli.job import Job
    from mlp_eval.jobs import comparison
    from mlp_eval.report import json_text, markdown, text
    from mlp_eval.report.comparison_outline import of_comparison

    job, paths = Job(console, given), [given["a"], given["b"]]
    if given["report"]:
        from mlp_eval.files.outputs import expect_replaceable_by_report
        from mlp_eval.report.html import save_report

        job.protect([given["report"]], paths, given["data"])
        expect_replaceable_by_report(given["report"])
    (a, b), data = job.load_several(paths, "mnist" if given["data"] is None else given["data"])
    result = comparison.compare(a, b, data, **job.scoring)
    if given["report"]:
        save_report(result, given["report"])
    if given["format"] == "json":
        console.write(json_text.render(result.to_dict()) + "\n")
    elif given["format"] == "markdown":
        console.write(markdown.render(of_comparison(result)))
    else:
        console.write(text.render(of_comparison(result, text.MOST_CLASSES), console.bold))
    for name, each in ("A", result.a), ("B", result.b):
        for note in each.notes:
            console.note("\n" + text.render([[(f"Note on {name}", [note])]]).rstrip())
    return gate([result.verdict] if given["fail_if_worse"] and result.b_is_worse else [])

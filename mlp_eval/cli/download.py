from typing import Any

import click

from mlp_eval.cli import options
from mlp_eval.cli.command import cache_of, command, unwind_on_signals
from mlp_eval.cli.console import Console
from mlp_eval.store import catalogue


@command("download")
@click.argument("dataset", type=click.Choice(catalogue.DATASETS), default="mnist")
@click.option(
    "--split", type=click.Choice(["all", "test", "train"]), default="all", help="Which files (default: all)."
)
@options.cache
def download(console: Console, given: dict[str, Any]) -> None:
    """Put a dataset in the cache.

    MNIST comes with the book's weights.

    \b
    Example:
      mlp-eval download --split test
    """
    unwind_on_signals()
    cache = cache_of(console, given)
    weights = [catalogue.BOOK_WEIGHTS] if given["dataset"] == "mnist" else []
    for entry in weights + catalogue.dataset_entries(given["dataset"], given["split"]):
        path = cache.get(entry)
        console.write(f"{'fetched' if entry in cache.fetched else 'cached '}  {path}\n")

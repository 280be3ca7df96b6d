"""What every command has in common."""

import sys
from collections.abc import Callable
from typing import Any

import click

from mlp_eval.cli.console import Console
from mlp_eval.errors import MissingFacts
from mlp_eval.store.cache import Cache

GATE_FAILED = 3


def command(name: str) -> Callable[[Callable[..., int | None]], click.Command]:
    """The function takes a console and the options, and may return an exit code."""
    return click.command(name, cls=_Command)


class _Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        assert self.callback
        console = Console(ctx.params["quiet"])
        while True:
            try:
                return self.callback(console, ctx.params)
            except MissingFacts as missing:
                if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
                    raise
                from mlp_eval.cli.asking import ask

                console.end_progress()
                ctx.params |= ask(missing)
            finally:
                console.end_progress()


def cache_of(console: Console, options: dict[str, Any]) -> Cache:
    return Cache(options["cache_dir"], options["mirror"], options["offline"], console.progress)


def gate(failures: list[str]) -> int:
    sys.stdout.flush()
    for failure in failures:
        click.echo(f"Gate failed: {failure}", err=True)
    return GATE_FAILED if failures else 0

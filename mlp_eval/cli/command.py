"""What every command has in common."""

import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import click

from mlp_eval.cli.console import Console
from mlp_eval.errors import MissingFacts
from mlp_eval.store.cache import Cache

GATE_FAILED = 3


def command(
    name: str, has_several_models: bool = False
) -> Callable[[Callable[..., int | None]], click.Command]:
    """The function takes a console and the options, and may return an exit code."""
    return click.command(name, cls=_Command, has_several_models=has_several_models)


class _Command(click.Command):
    def __init__(self, has_several_models: bool, **settings: Any) -> None:
        super().__init__(**settings)
        self.has_several_models = has_several_models

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click keeps the last value of an option that is given twice, which would drop the first unseen."""
        words = args[: args.index("--")] if "--" in args else args
        for option in self.params:
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                values = {after for word, after in pairwise(words) if word in option.opts}
                values |= {
                    value
                    for name, _, value in (word.partition("=") for word in words)
                    if value and name in option.opts
                }
                if len(values) > 1 and not ctx.resilient_parsing:
                    advice = " To score two models, use `compare`." * (option.name == "weights")
                    raise click.UsageError(
                        f"{option.opts[0]} is given {len(values)} times. Give it once.{advice}", ctx
                    )
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        assert self.callback
        console = Console(ctx.params["quiet"])
        ctx.params["answers"] = {}  # those given at the prompt about one of several models, by its path
        while True:
            try:
                return self.callback(console, ctx.params)
            except MissingFacts as missing:
                if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
                    raise
                console.end_progress()
                for part in missing.parts or [missing]:
                    self._ask(ctx, part)
            finally:
                console.end_progress()

    def _ask(self, ctx: click.Context, missing: MissingFacts) -> None:
        from mlp_eval.cli.asking import ask
        from mlp_eval.data.options import DataOptions

        options = {option.name: option for option in self.params}
        for name, text in ask(missing).items():
            value = options[name].process_value(ctx, [text] if options[name].multiple else text)
            is_for_one_model = self.has_several_models and name not in DataOptions._fields
            (ctx.params["answers"].setdefault(missing.source, {}) if is_for_one_model else ctx.params)[
                name
            ] = value


def cache_of(console: Console, options: dict[str, Any]) -> Cache:
    return Cache(options["cache_dir"], options["mirror"], options["offline"], console.progress)


def gate(failures: list[str]) -> int:
    sys.stdout.flush()
    for failure in failures:
        click.echo(f"Gate failed: {failure}", err=True)
    return GATE_FAILED if failures else 0

"""What every command has in common."""

import sys
from collections import Counter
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
        pairs = {*pairwise(words), *(tuple(word.split("=", 1)) for word in words if "=" in word)}
        counts = Counter(name for name, _ in pairs)
        for option in () if ctx.resilient_parsing else self.params:
            is_single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
            if is_single and sum(counts[name] for name in option.opts) > 1:
                raise click.UsageError(f"{option.opts[0]} is given more than once.", ctx)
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
        for name, answer in ask(missing).items():
            is_one_of_many = options[name].multiple and isinstance(answer, str)
            value = options[name].process_value(ctx, [answer] if is_one_of_many else answer)
            if self.has_several_models and name not in DataOptions._fields:
                ctx.params["answers"].setdefault(missing.source, {})[name] = value
            else:
                ctx.params[name] = value


def cache_of(console: Console, options: dict[str, Any]) -> Cache:
    return Cache(options["cache_dir"], options["mirror"], options["offline"], console.progress)


def unwind_on_signals() -> None:
    """These then end the program as Ctrl-C does, and leave no temporary file. `nohup` stays in force."""
    import signal

    for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def gate(failures: list[str]) -> int:
    sys.stdout.flush()
    for failure in failures:
        click.echo(f"Gate failed: {failure}", err=True)
    return GATE_FAILED if failures else 0

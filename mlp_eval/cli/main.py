"""The commands, and the one place where errors become exit codes."""

import sys
from importlib import import_module
from typing import Any

import click

from mlp_eval import __version__
from mlp_eval.errors import MissingFacts, MlpEvalError, UsageError

COMMANDS = ("download", "convert-weights", "evaluate", "predict", "compare")
FILE_AT_FAULT, WRONG_USAGE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


class _Commands(click.Group):
    """Builds only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.replace("-", "_")
        return getattr(import_module(f"mlp_eval.cli.{name}"), name) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # which click would turn into exit code 1
            return PIPE_CLOSED


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mlp-eval")
def cli() -> None:
    """How good is this saved multi-layer perceptron on this labelled data?

    \b
    Example:
      mlp-eval evaluate --example
    """


def main(arguments: list[str]) -> int:
    try:
        code = cli.main(arguments, "mlp-eval", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except MissingFacts as missing:
        from mlp_eval.cli.asking import advice

        return _fail(f"{missing}\n{advice(missing, arguments)}", WRONG_USAGE)
    except MlpEvalError as error:
        return _fail(str(error), WRONG_USAGE if isinstance(error, UsageError) else FILE_AT_FAULT)
    except (click.Abort, KeyboardInterrupt):
        return _fail("Interrupted.", INTERRUPTED)
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        return _fail(f"{error.filename or 'The output'}: {str(error.strerror).lower()}.", FILE_AT_FAULT)
    except MemoryError:
        return _fail("There is not enough memory for this model, data and --batch-size.", FILE_AT_FAULT)
    return int(code or 0)


def _fail(message: str, code: int) -> int:
    # Messages quote names from files, which must not steer the terminal.
    shown = "".join(
        letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in message
    )
    click.echo(f"Error: {shown}", err=True)
    return code

"""The groups of options that commands share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from mlp_eval.store.catalogue import DATASETS

Command = TypeVar("Command", bound=Callable[..., Any])
Decorator = Callable[[Command], Command]

PATH = click.Path(readable=False, allow_dash=True)  # for shell completion; the readers do the checking


def keep_pipes(_: click.Context, __: click.Parameter, given: Any) -> Any:
    """A pipe gives its bytes once, but the command starts again after each answer at the prompt."""
    if not given or given in DATASETS:  # whose files are to be verified during the imports below
        return given
    from mlp_eval.data.dataset import rereadable

    return rereadable(given) if isinstance(given, str) else tuple(map(rereadable, given))


def _fraction(_: click.Context, __: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        advice = f" For {value:g}%, write {value / 100:g}." if 1 < value <= 100 else ""
        raise click.BadParameter(f"{value:g} is not between 0 and 1.{advice}")
    return value


def fraction(name: str, help: str) -> Decorator[Any]:
    return click.option(name, type=float, callback=_fraction, metavar="0..1", help=help)


def _group(*options: Decorator[Any]) -> Decorator[Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _choice(*values: str) -> Any:
    return click.Choice(values, case_sensitive=False)


def output_format(*formats: str) -> Decorator[Any]:
    return click.option(
        "--format", type=_choice(*formats), default="text", help="The form of the result (default: text)."
    )


quiet = click.option("--quiet", "-q", is_flag=True, help="Print no progress and no notes.")
threshold = fraction("--threshold", "Positive means above this probability (default: the file's, or 0.5).")
weights = click.option(
    "--weights",
    type=PATH,
    multiple=True,
    metavar="FILE|FOLDER",
    help="The saved model (default: the book's). Repeatable, for one model in several files.",
)
report = click.option(
    "--report", type=PATH, metavar="OUT.html", help="Also write a self-contained HTML page."
)

cache = _group(
    click.option(
        "--cache-dir", type=PATH, metavar="FOLDER", help="Where downloads are kept (MLP_EVAL_CACHE)."
    ),
    click.option(
        "--mirror",
        multiple=True,
        metavar="URL|FOLDER",
        help="Fetch from here only (MLP_EVAL_MIRROR). Repeatable.",
    ),
    click.option("--offline", is_flag=True, help="Fetch nothing: use the cache or fail."),
    quiet,
)
model = _group(
    click.option(
        "--code",
        type=PATH,
        multiple=True,
        metavar="FILE[:NAME]",
        help="The .py or .ipynb that defines a PyTorch model. It is read, never run. Repeatable.",
    ),
    click.option(
        "--activation",
        metavar="NAME[,...]",
        help="Of the hidden layers: sigmoid, relu, tanh, leaky-relu[:SLOPE], "
        "elu[:ALPHA], selu, gelu, gelu-tanh, silu, softplus, mish, softsign, relu6, hard-tanh, "
        "hard-sigmoid, hard-swish or identity. One, or one for each.",
    ),
    click.option("--output-activation", type=_choice("softmax", "sigmoid"), help="Of the last layer."),
    click.option(
        "--scale",
        metavar="SCALING",
        help="As in training: none, unit, symmetric, MEAN,STD, LOW..HIGH, /N, l2, l2-columns, standard "
        "or minmax.",
    ),
    click.option("--scale-columns", metavar="A,B,...", help="Apply standard or minmax to these only."),
    click.option(
        "--preprocess",
        type=PATH,
        multiple=True,
        metavar="FILE",
        help="A saved scaler, encoder or other transformer. Repeatable, in the order in which they ran.",
    ),
    click.option(
        "--fill",
        metavar="RULE",
        help="For gaps in numbers: median, mean, most-frequent or a number. Also COLUMN=VALUE items.",
    ),
    click.option(
        "--fit-on",
        type=PATH,
        callback=keep_pipes,
        metavar="FILE",
        help="The training data, for standard, minmax and --fill.",
    ),
    click.option("--regression", is_flag=True, help="States that the model predicts amounts, not classes."),
    click.option(
        "--preprocess-target",
        type=PATH,
        metavar="FILE",
        help="The saved scaler of a regression's target; or none, log, log1p, standard or minmax.",
    ),
    click.option(
        "--batchnorm", type=_choice("before", "after"), help="Where batch norm stands to the activation."
    ),
    click.option(
        "--structure",
        type=_choice("chain"),
        help="States that the model is its layers in a row, and no more.",
    ),
    fraction("--batchnorm-eps", "Batch norm's epsilon, if not the framework's default."),
    fraction("--dropout", "The ratio of the book's dropout, which multiplies by 1 - RATIO at test time."),
    click.option("--class-names", metavar="A,B,...", help="The classes, in the order of the outputs."),
    click.option(
        "--feature-names",
        metavar="A,B,...",
        help="A table's columns, in the order of the inputs; or by-position.",
    ),
    click.option(
        "--layout", type=_choice("in-out", "out-in"), help="Of the matrices, where shapes do not tell."
    ),
    click.option("--layer-order", metavar="A,B,...", help="The layers as they run, where names do not tell."),
    click.option("--part", metavar="KEY", help="Which model to take from a file that holds several."),
)
columns = _group(
    click.option(
        "--label-column",
        multiple=True,
        metavar="COLUMN",
        help="A name, a position from 0, first or last. Several for one-hot labels or several targets.",
    ),
    click.option("--encoding", metavar="NAME", help="Of a text table, such as cp1252 (default: UTF-8)."),
    click.option("--sheet", metavar="NAME", help="Which sheet of a workbook."),
    click.option(
        "--ignore-column", multiple=True, metavar="COLUMN", help="A column to leave out. Repeatable."
    ),
)
rows = _group(
    click.option(
        "--split",
        type=_choice("test", "train", "validation", "all"),
        help="Of data that come in splits, or that --test-size divides (default: test).",
    ),
    click.option(
        "--test-size",
        type=float,
        metavar="SHARE|N",
        help="Use the test rows that scikit-learn's train_test_split picks. Needs --seed.",
    ),
    click.option("--seed", type=int, metavar="N", help="The random_state of that split."),
    click.option("--stratify", is_flag=True, help="That split was stratified by the labels."),
    click.option(
        "--strata",
        type=_choice("labels", "classes", "one-hot"),
        help="What stratify= was given: the labels as they stand (default), class numbers, or one-hot rows.",
    ),
    columns,
    click.option("--transpose-images", is_flag=True, help="Swap rows and columns, as EMNIST needs."),
    click.option("--prepare", type=_choice("digit", "resize"), help="How to fit image files to the model."),
    click.option(
        "--image-shape",
        metavar="H,W[,3]",
        help="How the model lays out an image, if not as a grey square.",
    ),
    click.option(
        "--pixel-range",
        type=_choice("255", "1"),
        callback=lambda _, __, top: top and int(top),
        help="States that the data are pixels, in 0..255 or 0..1.",
    ),
    click.option("--limit", type=click.IntRange(1), metavar="N", help="Use only the first N rows."),
    click.option(
        "--batch-size",
        type=click.IntRange(1),
        metavar="N",
        help="Rows in each matrix product (default: the fastest).",
    ),
    threshold,
    click.option(
        "--multilabel/--no-multilabel",
        default=None,
        help="Whether each sigmoid output is a label of its own (default: as the file says).",
    ),
)
labelled_data = _group(
    click.option(
        "--data",
        type=PATH,
        callback=keep_pipes,
        metavar="NAME|PATH",
        help="mnist (default), fashion-mnist, a file, a folder, or - for stdin.",
    ),
    click.option(
        "--labels",
        type=PATH,
        callback=keep_pipes,
        metavar="FILE",
        help="The labels, where they are in a file of their own.",
    ),
    click.option(
        "--label-offset", type=int, default=0, metavar="N", help="The label of the first class, if not 0."
    ),
    rows,
)

"""Makes a model one that predicts amounts, and brings its outputs to the target's units."""

from mlp_eval.binding.plan import RunOptions
from mlp_eval.binding.selecting import settled_selection
from mlp_eval.binding.task_choice import choose_task
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import MlpEvalError, UsageError
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.scaling import FIT_ON, FITTED

UNDOING = {"none": None, "log": "exp", "log1p": "expm1"}  # answers to --preprocess-target that are no file


def as_regressor(model: Model, origin: str) -> Model:
    if model.task == "regression":
        return model
    if model.records_classes:
        raise UsageError(f"--regression is for a model of amounts, but {model.source} records classes.")
    return model.predicting_amounts(origin).answered("threshold")


def with_target(model: Model, stated: str, origin: str) -> Model:
    """For `--preprocess-target`."""
    if model.undoes_target:
        raise UsageError(f"{model.source} gives its target's own units. Leave out --preprocess-target.")
    model = model.answered("preprocess-target")
    if stated in FITTED:
        model = model._replace(unfitted_target=stated).asking(FIT_ON)
    elif stated not in UNDOING:
        from mlp_eval.weights.transformer_files import with_target_file

        model = with_target_file(model, stated)
    elif operation := UNDOING[stated]:
        model = model._replace(graph=model.graph.followed_by(operation, f"undoing {stated}"))
    return model._replace(has_target_units=True).noting(preprocess_target=Fact(stated, origin))


def with_task_by_labels(model: Model, data: OpenData, run: RunOptions) -> Model:
    """A network that was fitted by least squares is a classifier if its labels are classes."""
    classifier = model._replace(task=None)
    if (
        model.output
        or model.class_names
        or run.multilabel
        or (run.labelled and _has_classes(classifier, data, run))
    ):
        return classifier
    return as_regressor(classifier, "file: its loss")


def _has_classes(model: Model, data: OpenData, run: RunOptions) -> bool:
    try:
        _, labels = data.sample(*settled_selection(model, data, run).requests)
        choose_task(model, data, run).targets(labels, range(len(labels)))
    except MlpEvalError:
        # One column cannot hold the targets of several outputs, so its fault is one of classes.
        return len(data.options.label_column) == 1 and "," not in data.options.label_column[0]
    return True

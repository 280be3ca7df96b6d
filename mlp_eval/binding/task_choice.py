"""Settles a model's task, with its classes, its output function and its threshold."""

from mlp_eval.binding.plan import RunOptions
from mlp_eval.data.opened import OpenData
from mlp_eval.errors import Question, UsageError
from mlp_eval.facts import Fact
from mlp_eval.graph.describing import is_activation, shaping_steps
from mlp_eval.graph.steps import Graph
from mlp_eval.model import Model
from mlp_eval.tasks.classes import Classes
from mlp_eval.tasks.single_label import SingleLabel
from mlp_eval.tasks.task import Classification, Task

USUAL_THRESHOLD = 0.5
PROBABILITIES = ("sigmoid", "hard-sigmoid", "softmax", "log-softmax")


def choose_task(model: Model, data: OpenData, run: RunOptions) -> Task:
    if model.task == "regression":
        return _regression(model, data, run)
    _expect_logits(model)
    # A dataset's names, such as Fashion-MNIST's, serve where the model has only numbers.
    suits = model.has_numbered_classes and len(data.class_names or ()) == model.class_count
    names = model.class_names or (data.class_names if suits else None)
    # Stored classes 0, 1, 2, ... are only the outputs' places, and names take over from them.
    stored = None if names and model.has_numbered_classes else model.classes
    classes = Classes(model.class_count, stored, names, data.options.label_offset)
    threshold = next(each for each in (run.threshold, model.threshold, USUAL_THRESHOLD) if each is not None)
    if not 0 <= threshold <= 1:
        raise UsageError("--threshold is a probability.")
    if _is_multi_label(model, run):
        from mlp_eval.tasks.multi_label import MultiLabel

        if model.output == "softmax":
            raise UsageError(f"--multilabel needs sigmoid outputs, but {model.source} ends in a softmax.")
        return MultiLabel(classes, "sigmoid", threshold)
    if model.class_count > 2:
        if run.threshold is not None:
            raise UsageError("--threshold is a probability, for two classes or for --multilabel.")
        if run.multilabel is None and (model.threshold is not None or model.question("threshold")):
            raise UsageError(
                f"{model.source} holds a threshold, but has {model.class_count} classes. Use --multilabel "
                "to cut each output at it, or --no-multilabel to take the likeliest class."
            )
        threshold = USUAL_THRESHOLD
    return SingleLabel(
        classes, model.output or ("sigmoid" if model.output_width == 1 else "softmax"), threshold
    )


def _expect_logits(model: Model) -> None:
    last = last_activations(model.graph)
    is_recorded = model.output and "output_activation" not in model.facts
    if model.output_width == 1 and last and not is_recorded:
        raise UsageError(
            f"The single output of {model.source}, with {last[0]}, is not a class probability. "
            "If it is an amount, use --regression."
        )
    mixed = [name for name in last if name in PROBABILITIES]
    if mixed and not model.output:
        raise UsageError(
            f"{model.source} ends in what {mixed[0]} gives, so its outputs are not the logits of classes. "
            "To see them as they are, use --regression."
        )


def last_activations(graph: Graph) -> list[str]:
    """The activations and softmaxes that shape the output."""
    functions = filter(is_activation, shaping_steps(graph))
    return list(dict.fromkeys(str(step.activation or step.operation) for step in functions))


def _regression(model: Model, data: OpenData, run: RunOptions) -> Task:
    from mlp_eval.tasks.regression import Regression

    for option, is_stated in (
        ("--threshold", run.threshold is not None),
        ("--multilabel", run.multilabel is not None),
        ("--class-names", bool(model.class_names)),
        ("--label-offset", bool(data.options.label_offset)),
    ):
        if is_stated:
            raise UsageError(f"{model.source} predicts amounts, not classes. Leave out {option}.")
    count = model.output_width
    usual = [f"target {at}" for at in range(count)] if count > 1 else ["target"]
    return Regression(list(model.label_names) if len(model.label_names) == count else usual)


def _is_multi_label(model: Model, run: RunOptions) -> bool:
    """One output that is a label of its own is just two classes."""
    is_stated = model.task == "multi-label" if run.multilabel is None else run.multilabel
    return is_stated and model.output_width > 1


def task_questions(model: Model, run: RunOptions) -> list[Question]:
    if model.task == "regression":
        return list(filter(None, [model.question("preprocess-target")]))
    open_threshold = model.question("threshold") if _takes_threshold(model, run) else None
    questions = [open_threshold] if open_threshold and run.threshold is None else []
    return questions + _output_questions(model, run)


def _takes_threshold(model: Model, run: RunOptions) -> bool:
    return model.class_count == 2 or _is_multi_label(model, run)


def _output_questions(model: Model, run: RunOptions) -> list[Question]:
    """Labels that are classes show a model to be a classifier. Without them, bare outputs may be amounts."""
    if run.labelled or run.multilabel or model.output:
        return []
    if question := model.question("output-activation"):
        return [question]
    about = "whether its one output is the logit of a class"
    values = "sigmoid, if so. If it is an amount, use --regression"
    return [Question("output-activation", about, values)] if model.output_width == 1 else []


def task_facts(model: Model, task: Task, run: RunOptions) -> dict[str, Fact]:
    if not isinstance(task, Classification):
        return {"task": model.facts.get("task", Fact("regression", "file"))}
    is_multi_label = _is_multi_label(model, run)
    origin = "file" if model.output else "option" if is_multi_label else "default"
    facts = {"output_activation": model.facts.get("output_activation", Fact(task.output, origin))}
    if is_multi_label:
        facts["task"] = model.facts.get("task", Fact("multi-label", "file" if model.task else "option"))
    elif model.task:
        facts["task"] = Fact("single-label", "option")
    threshold = f"{task.threshold:g}"
    if not _takes_threshold(model, run):
        return facts
    if run.threshold is not None:
        facts["threshold"] = Fact(threshold, "option")
    elif model.threshold is not None:
        facts["threshold"] = Fact(threshold, model.facts.get("threshold", Fact(threshold, "file")).origin)
    elif is_multi_label or model.output_width == 1:
        facts["threshold"] = Fact(threshold, "default")
    return facts

"""What a framework's file shows of a network that predicts amounts."""

from mlp_eval.errors import Question
from mlp_eval.model import Model
from mlp_eval.weights.tensors import refuse


def as_regressor(model: Model, sign: str) -> Model:
    """`sign` is what the file holds that shows it."""
    return model.predicting_amounts(f"file: {sign}")


def with_loss_of_amounts(model: Model, loss: str) -> Model:
    """Several outputs, or a sigmoid, may have been fitted to one-hot labels."""
    if model.output == "softmax":
        return model
    if model.output or model.output_width > 1:
        return model._replace(task="least-squares")
    return as_regressor(model, loss)


def output_question(hint: str) -> Question:
    values = "softmax or sigmoid, if so. If they are amounts, use --regression"
    return Question("output-activation", "whether its outputs are the logits of classes", values, hint)


def with_signs_of_amounts(model: Model) -> Model:
    """An exponential, or a sigmoid stretched to a range, gives neither logits nor probabilities."""
    steps = model.graph.steps
    start = 1 + max(at for at, step in enumerate(steps) if step.operation == "dense")
    for at, step in enumerate(steps):
        if step.operation == "exp" and (at < start or model.output):
            refuse(step.name, "takes an exponential inside the network")
    *earlier, last = (step for step in steps[start - 1 :] if step.operation != "affine")
    if model.output or model.task == "regression":
        return model
    if last.operation in ("softmax", "log-softmax"):
        refuse(steps[-1].name, f"rescales what the last {last.operation} gives")
    if last.operation == "sigmoid":
        return as_regressor(model, "a rescaled sigmoid")
    is_exponential = any(step.operation == "exp" for step in (*earlier, last))
    return as_regressor(model, "an exponential") if is_exponential else model

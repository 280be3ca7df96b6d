"""What a framework's file shows of a network that predicts amounts."""

from mlp_eval.errors import Question
from mlp_eval.model import Model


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

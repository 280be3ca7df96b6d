"""What the loss that a model was compiled with says of its outputs."""

import re
from typing import Any, NamedTuple

from mlp_eval.model import Model
from mlp_eval.weights.amounts import output_question, with_loss_of_amounts
from mlp_eval.weights.builder import OUTPUTS, Builder
from mlp_eval.weights.tensors import refuse

# These are matched in a loss's name, in lower case and without underscores.
OF_AMOUNTS = "^r?m(se|ae|ape|sle)|meansquare|meanabsolute|huber|logcosh|poisson|cosine"
OF_PROBABILITIES = "crossentropy|^bce$|^kld|kullback"
OF_SIGMOIDS = "binary|sigmoid|weightedcrossentropywithlogits"
OF_SOFTMAXES = "categorical|softmax"


class Loss(NamedTuple):
    name: str = ""
    from_logits: bool = False

    def matches(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.name.lower().replace("_", "")))


def finish(builder: Builder, stored_loss: Any, input_width: int, **recorded: Any) -> Model:
    """The builder's model, with what the loss records of its outputs."""
    loss = _loss(stored_loss)
    if loss.from_logits and builder.maker and builder.maker.operation not in OUTPUTS:
        if loss.matches(OF_SIGMOIDS):
            return builder.finish(input_width, output="sigmoid", **recorded)
        if loss.matches(OF_SOFTMAXES):
            return builder.finish(input_width, output="softmax", **recorded)
    model = builder.finish(input_width, **recorded)
    if loss.matches(OF_AMOUNTS):
        return with_loss_of_amounts(model, loss.name)
    if model.output or not loss.name:
        return model
    if model.output_width == 1:
        if loss.matches(OF_PROBABILITIES) and not loss.from_logits:
            refuse("Its single output", "was not trained as a logit, and is no probability")
        return model
    return model.asking(output_question(f"it was trained with {loss.name} on its bare outputs"))


def _loss(stored: Any) -> Loss:
    """It is a name, a function or an object, perhaps in a list or under the output's name."""
    if isinstance(stored, dict) and "class_name" in stored:
        settings = stored.get("config")
        if stored["class_name"] == "function":
            return _loss(settings)
        return Loss(stored["class_name"], isinstance(settings, dict) and bool(settings.get("from_logits")))
    if isinstance(stored, (dict, list)):
        return _loss(next(iter(stored.values() if isinstance(stored, dict) else stored), None))
    return Loss(stored, "_with_logits" in stored) if isinstance(stored, str) else Loss()

"""What a PyTorch state_dict tells beyond its weights and biases."""

from itertools import pairwise

from mlp_eval.arrays import Array
from mlp_eval.errors import Question
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.weights.choices import COMMON_ACTIVATIONS, activation_question


def pruned(arrays: dict[str, Array]) -> dict[str, Array]:
    """torch.nn.utils.prune keeps a tensor as `weight_orig`, with the `weight_mask` that multiplies it."""
    arrays = dict(arrays)
    for name in [name.removesuffix("_orig") for name in arrays if name.endswith("_orig")]:
        original, mask = arrays[f"{name}_orig"], arrays.get(f"{name}_mask")
        if name not in arrays and mask is not None and mask.shape == original.shape:
            arrays[name] = arrays.pop(f"{name}_orig") * arrays.pop(f"{name}_mask")
    return arrays


def with_modules(model: Model, metadata: object) -> Model:
    """`_metadata` lists every module, even one without weights, but gives the class of none."""
    layers = [step.name.removesuffix(".weight") for step in model.graph.dense_steps]
    are_adjacent = [_next_in_sequence(first) == second for first, second in pairwise(layers)]
    # Where all are adjacent, they are a ModuleList, and the activations are in forward().
    if any(are_adjacent) and not all(are_adjacent):
        layer = layers[are_adjacent.index(True)]
        likely = [
            ",".join("identity" if each else name for each in are_adjacent) for name in COMMON_ACTIVATIONS
        ]
        model = model.asking(activation_question(f"no module follows layer {layer}", likely))
    following = _next_in_sequence(model.graph.steps[-1].name.removesuffix(".weight"))
    if not following or not isinstance(metadata, dict) or following not in metadata:
        return model
    hint = f"module {following}, of unknown class, follows the last layer"
    question = Question(
        "output-activation", "what makes probabilities of the outputs", "softmax or sigmoid", hint
    )
    fact = Fact(f"{following}, taken for the output activation", "default")
    # A single output is asked about in any case.
    return (model.asking(question) if model.output_width > 1 else model).noting(last_module=fact)


def _next_in_sequence(module: str) -> str | None:
    holder, dot, number = module.rpartition(".")
    return f"{holder}{dot}{int(number) + 1}" if number.isdecimal() else None

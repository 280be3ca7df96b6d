"""What a PyTorch state_dict tells beyond its weights and biases."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import Question
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.weights.choices import COMMON_ACTIVATIONS, activation_question


def _masked(original: Array, mask: Array) -> Array | None:
    return original * mask if mask.shape == original.shape else None


def weight_normed(lengths: Array, directions: Array) -> Array | None:
    """The shape of the lengths tells along which axes they are taken. None if it fits none."""
    sizes = lengths.shape or (1,) * directions.ndim
    kept = [(axis, size) for axis, size in enumerate(sizes) if size != 1]
    if (
        len(sizes) != directions.ndim
        or len(kept) > 1
        or any(directions.shape[at] != size for at, size in kept)
    ):
        return None
    axes = tuple(axis for axis, size in enumerate(sizes) if size == 1)
    norms = np.sqrt(np.square(directions, dtype=float).sum(axes, keepdims=True))
    return _divided(directions, norms / lengths)


def _spectral_normed(original: Array, u: Array, v: Array) -> Array | None:
    """In evaluation mode, the two vectors are used as they were saved."""
    return (
        _divided(original, u @ original @ v)
        if original.shape == (*u.shape, *v.shape) and u.ndim == 1
        else None
    )


def _divided(weights: Array, divisor: Array) -> Array | None:
    return (
        (weights / divisor).astype(np.result_type(weights, np.float32)) if weights.dtype.kind == "f" else None
    )


# The names under which torch.nn.utils keeps the parts of a tensor, and how it makes the tensor of them.
FORMS: dict[tuple[str, ...], Callable[..., Array | None]] = {
    ("{}_orig", "{}_mask"): _masked,
    ("{}_g", "{}_v"): weight_normed,
    ("{}_orig", "{}_u", "{}_v"): _spectral_normed,
    ("parametrizations.{}.original0", "parametrizations.{}.original1"): weight_normed,
    (
        "parametrizations.{}.original",
        "parametrizations.{}.0._u",
        "parametrizations.{}.0._v",
    ): _spectral_normed,
}


def plain_weights(arrays: dict[str, Array]) -> dict[str, Array]:
    """With pruning, weight norm and spectral norm applied. Parts that do not fit are left as they are."""
    for patterns, make in FORMS.items():
        first = re.compile(r"(.*\.|)" + re.escape(patterns[0]).replace(r"\{\}", r"(\w+)"))
        made, used = {}, set()
        for match in filter(None, map(first.fullmatch, arrays)):
            holder, name = match.groups()
            keys = [holder + pattern.format(name) for pattern in patterns]
            if holder + name not in arrays and all(key in arrays for key in keys):
                tensor = make(*(arrays[key] for key in keys))
                if tensor is not None:
                    made[keys[0]] = holder + name, tensor
                    used.update(keys[1:])
        arrays = dict(made.get(key, (key, values)) for key, values in arrays.items() if key not in used)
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
    if question := model.question("activation"):
        model = model.asking(question._replace(values=f"{question.values}; or name its code with --code"))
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

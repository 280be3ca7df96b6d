"""Tells from their names which arrays are weights, biases and batch norms, and which belong together."""

import re
from itertools import accumulate
from typing import NamedTuple

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError
from mlp_eval.weights.tensors import refuse

Key = tuple[str | int, ...]  # the words and numbers of a name

ROLES = {
    **dict.fromkeys(
        ("w", "weight", "weights", "kernel", "kernels", "coef", "coefs", "syn", "theta", "thetas"), "weight"
    ),
    **dict.fromkeys(("b", "bias", "biases", "intercept", "intercepts"), "bias"),
    **{role: role for role in ("gamma", "beta", "runningmean", "runningvar")},
}
COLUMN_FORM: dict[str, tuple[str, Key]] = {
    "w": ("weight", (1,)),
    "b": ("bias", (1,)),
    "v": ("weight", (2,)),
    "c": ("bias", (2,)),
}
PARAMETER_NAME = r"(?i)(w|b|weights?|bias(es)?)[._]?\d+|[vc]"  # a name that nothing else would have
# What from-scratch code and training loops keep beside the parameters.
TRAINING_WORDS = {"d", "m", "v", "s", "vd", "sd", "dw", "db", "vw", "vb", "mw", "mb"}
TRAINING_WORDS |= {"vdw", "vdb", "sdw", "sdb"}
TRAINING_WORDS |= {"delta", "nabla", "prev", "old", "init", "initial", "update", "updates"}
LEFT_OVER_FROM_TRAINING = (
    r"(d|last_?)?([xytzah]|out|in|inputs?|outputs?|activations?|deltas?|errors?|mask)s?_?\d*"
    r"|.*(loss|cost|acc|score|size|shape|dim|epoch|step|layers|units|nodes|neurons|rate).*|lr|seed"
    r"|num_.*|n_.*|l[12]|lambda|reg|dropout|topology|architecture|structure"
)


class Tensor(NamedTuple):
    name: str
    values: Array


Group = dict[str, Tensor]  # one layer's tensors, by role


def words(name: str) -> Key:
    """`hiddenWeights_2` gives hidden, weights and 2."""
    spaced = name if name.islower() else re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if "ing_" in spaced:
        spaced = re.sub(r"(running|moving)_(mean|var)(iance)?", r"running\2", spaced)
    return tuple(int(word) if word.isdecimal() else word for word in re.findall(r"[^\W\d_]+|\d{1,9}", spaced))


def role_of(name: str) -> tuple[str, Key] | None:
    """An array's role, and the rest of its name, which is its layer's."""
    parts = words(name)
    for position in reversed(range(len(parts))):
        if parts[position] in ROLES:
            tail = parts[position + 1 :]
            # In `fc.weight_g` or `rnn.weight_ih_l0` the array is only an ingredient of the weights.
            if "." in name and re.search(r"\.(weight|bias)_[a-z]|parametrizations", name):
                return None
            return ROLES[str(parts[position])], parts[:position] + tail
    if match := re.fullmatch(r"(.*\.)?([wWb])([ihoxy]{1,2})", name):  # wih, Wxh, bh
        return ROLES[match[2].lower()], words((match[1] or "") + match[3])
    return None


def is_left_over(name: str) -> bool:
    """Whether an array with no role is plainly no part of the model."""
    return (
        re.fullmatch(LEFT_OVER_FROM_TRAINING, re.sub(r"(\.\d+)+$", "", name).split(".")[-1].lower())
        is not None
    )


def without_training_state(arrays: dict[str, Array]) -> dict[str, Array]:
    roles = {name: role_of(name) for name in arrays}
    known = {role for role in roles.values() if role}
    return {
        name: values
        for name, values in arrays.items()
        if not _shadows_a_parameter(name, known) and (roles[name] or not is_left_over(name))
    }


def group_by_layer(arrays: dict[str, Array]) -> dict[Key, Group]:
    """Every array goes to a layer, or is refused."""
    if {"w", "v"} <= {name.lower() for name in arrays} <= set(COLUMN_FORM):
        roles = {name: COLUMN_FORM[name.lower()] for name in arrays}
    else:
        if not any(map(role_of, arrays)) or _are_keras_weights(arrays):
            arrays = _name_by_position(arrays)
        roles = {name: found for name in arrays if (found := role_of(name))}
    groups: dict[Key, Group] = {}
    for name, values in arrays.items():
        if name.endswith("num_batches_tracked"):
            continue
        if name not in roles:
            refuse(f"The array {name}, of shape {values.shape},", "is not understood")
        role, key = roles[name]
        if role in groups.setdefault(key, {}):
            raise FileError(f"{groups[key][role].name} and {name} are both the {role} of one layer.")
        groups[key][role] = Tensor(name, values)
    return _unstack(groups)


def _shadows_a_parameter(name: str, known: set[tuple[str, Key]]) -> bool:
    """Gradients and optimizer moments, such as dW1, vb2 or W1_m."""
    parts = words(name)
    for position, word in enumerate(parts):
        if word in TRAINING_WORDS:
            letter = [str(word)[-1]] if len(str(word)) <= 3 and str(word)[-1] in "wb" else []
            if role_of("_".join(map(str, (*parts[:position], *letter, *parts[position + 1 :])))) in known:
                return True
    return False


def _are_keras_weights(arrays: dict[str, Array]) -> bool:
    """`get_weights()` gives matrices and biases in turn, and is often saved as `weights`."""
    if (
        len(arrays) < 4
        or len(arrays) % 2
        or not all(re.search(r"(?i)(w|weights?)[._]?\d+$", n) for n in arrays)
    ):
        return False
    values = [arrays[name] for name in sorted(arrays, key=words)]
    return all(a.ndim == 2 and _could_be_layer(a, b) for a, b in zip(values[::2], values[1::2], strict=True))


def _name_by_position(arrays: dict[str, Array]) -> dict[str, Array]:
    """Lists such as [W1, b1, W2, b2], [[W1, W2], [b1, b2]] or [W1, W2], and npz's arr_0, arr_1."""
    stems = {tuple(word for word in words(name) if isinstance(word, str)) for name in arrays}
    if len(stems) != 1 or not all(re.search(r"\d$", name) for name in arrays):
        return arrays
    values = [arrays[name] for name in sorted(arrays, key=words)]
    half = len(values) // 2
    for weights, biases in (values[::2], values[1::2]), (values[:half], values[half:]):
        if len(weights) == len(biases) and all(map(_could_be_layer, weights, biases)):
            values = [array for layer in zip(weights, biases, strict=True) for array in layer]
            are_biases = [False, True] * half
            break
    else:  # some layers, or all, have no bias
        are_biases = [array.ndim == 1 for array in values]
    numbers = accumulate(int(not is_bias) for is_bias in are_biases)
    names = [
        f"{'bias' if is_bias else 'weights'} {number}"
        for is_bias, number in zip(are_biases, numbers, strict=True)
    ]
    return dict(zip(names, values, strict=True)) if len(set(names)) == len(names) else arrays


def _could_be_layer(matrix: Array, bias: Array) -> bool:
    return bias.size in matrix.shape and is_vector(bias)


def is_vector(values: Array) -> bool:
    """A row or a column counts as one."""
    return values.size == max(values.shape, default=1)


def _unstack(groups: dict[Key, Group]) -> dict[Key, Group]:
    """A list of layers that all have one shape looks like a single array."""
    for key, group in list(groups.items()):
        for role in "weight", "bias":
            if role not in group or not group[role].name.lower().rstrip("_").endswith("s"):
                continue
            name, values = group[role]
            stacked = values.ndim == 3 if role == "weight" else values.ndim > 1 and (*key, 0) in groups
            if stacked:
                del group[role]
                for index, layer in enumerate(values):
                    groups.setdefault((*key, index), {})[role] = Tensor(f"{name}.{index}", layer)
    return {key: group for key, group in groups.items() if group}

"""Files from `save_weights`. With no config, a layer shows only in its arrays and its default name."""

import re
from typing import NamedTuple, NoReturn

from mlp_eval.arrays import Array
from mlp_eval.errors import UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.model import Model
from mlp_eval.scaling import scale_question
from mlp_eval.weights.builder import Builder, validated
from mlp_eval.weights.choices import Choices, activation_question
from mlp_eval.weights.keras.hdf5 import Hdf5, text
from mlp_eval.weights.keras.layers import deviation
from mlp_eval.weights.keras.settings import ACTIVATION_SETTINGS, BATCH_NORMS, IDLE, MODELS, RESIZERS, SETTINGS
from mlp_eval.weights.keras.variables import (
    RENORM_ROLES,
    Weight,
    are_nameless,
    named_groups,
    snake_case,
    stem_and_number,
)
from mlp_eval.weights.loose.arrange import arrange
from mlp_eval.weights.loose.order import ask_for_order
from mlp_eval.weights.tensors import refuse

KERAS_EPS = 1e-3
NEEDS_CONFIG = "needs the config that a weights-only file lacks"
BATCH_NORM_ROLES = ("gamma", "beta", "moving_mean", "moving_variance")
# A layer's roles, by the number of axes of each of its arrays.
ROLES: dict[tuple[int, ...], tuple[str, ...]] = {
    (2,): ("kernel",),
    (2, 1): ("kernel", "bias"),
    (1,) * 4: BATCH_NORM_ROLES,
    (1,) * 7: BATCH_NORM_ROLES + RENORM_ROLES,
    (1, 1, 0): ("mean", "variance", "count"),
    (0, 0, 0): ("mean", "variance", "count"),
}
USUAL_ROLES = {"moving_mean": "running_mean", "moving_variance": "running_var"}
# What a chain may hold that options can describe.
CHAIN_KINDS = {*IDLE, *MODELS, *BATCH_NORMS, *ACTIVATION_SETTINGS} - {"PReLU", "ThresholdedReLU", "Cast"}
CHAIN_KINDS |= {"Dense", "Normalization", "Rescaling", "Flatten", "Reshape"}
KNOWN_CLASSES = set(map(snake_case, CHAIN_KINDS))
IDLE_NAMES = "|".join((r"(\w+_)?input", *map(snake_case, (*IDLE, *MODELS, "Flatten", "Reshape", "Squeeze"))))
SCALER_NAMES = ("rescaling", "normalization")
# Where a file has only a layer's name, these default ones betray what cannot be followed.
FOREIGN_NAMES = (
    r"lambda|add|subtract|multiply|average|maximum|minimum|dot|concatenate|merge|tf[._].*|.*pooling.*|permute"
    r"|masking|resizing|\w+_crop|cropping\dd|zero_padding\dd|up_sampling\dd|repeat_vector|unit_normalization"
    r"|layer_normalization|thresholded_re_lu|category_encoding|discretization|hashing|\w+_lookup"
)


class SavedLayer(NamedTuple):
    """A layer that has arrays."""

    name: str
    arrays: dict[str, Array]  # by role

    @property
    def is_normalization(self) -> bool:
        return "mean" in self.arrays


def read_named(file: Hdf5, root: str, choices: Choices) -> Model:
    """Keras 2 lists the layers as they run."""
    groups = named_groups(file, root)
    weightless = _telling_names([name for name, group in groups.items() if not group])
    layers = [layer for name, group in groups.items() for layer in _named_layers(file, name, group)]
    scalers = [layer for layer in layers if layer.is_normalization]
    _expect_first([scaler.name for scaler in scalers], [layer.name for layer in layers])
    # `--scale` stands in for these, and it runs ahead of all else.
    unstored = [name for name in weightless if _stem(name) in SCALER_NAMES]
    _expect_first(unstored, [name for name, group in groups.items() if group or name in unstored])
    # A number in place of each name keeps them in order.
    others = [layer._replace(name=f"layer_{at}") for at, layer in enumerate(layers[len(scalers) :])]
    return _with_hints(_scaled(_arranged(others, choices), scalers), weightless)


def _named_layers(file: Hdf5, group_name: str, group: list[Weight]) -> list[SavedLayer]:
    """The group's one layer, or all those of a nested model."""
    owners: dict[str, list[Weight]] = {}
    for weight in group:
        owners.setdefault(weight.owner or group_name, []).append(weight)
    layers = []
    for name, weights in owners.items():
        arrays = [file.array(weight.path) for weight in weights]
        if are_nameless(weights):
            layers.append(_by_shapes(name, arrays))
            continue
        by_role = {weight.role: array for weight, array in zip(weights, arrays, strict=True)}
        # By their names, a batch norm's arrays are known even if it has no gamma or beta.
        roles = set(by_role) | ({"gamma", "beta"} if "moving_mean" in by_role else set())
        if len(by_role) < len(weights) or roles not in map(set, ROLES.values()):
            refuse(f"The layer {name}, with {listing(list(by_role))},", NEEDS_CONFIG)
        if "kernel" in by_role and by_role["kernel"].ndim > 2:
            refuse(f"The layer {name}, a convolution,")
        layers.append(SavedLayer(name, by_role))
    counted = [stem_and_number(layer.name) for layer in layers if "kernel" in layer.arrays]
    if len({stem for stem, _ in counted}) == 1 and counted != sorted(counted):
        refuse(f"The nested model {group_name}", "lists its layers out of order, as when some are frozen")
    return layers


def read_numbered(file: Hdf5, groups: dict[str, list[str]], choices: Choices) -> Model:
    """A `.weights.h5` file keeps the order within each class of layer, but not between classes."""
    layers, weightless = [], []
    for path, array_paths in groups.items():
        *parents, name = path.split("/")
        # Under `layers`, a group is named after its class. An author's own model names it as an attribute.
        is_class = parents[-1:] == ["layers"]
        if is_class and _stem(name) not in KNOWN_CLASSES:
            _refuse_class(name)
        if array_paths:
            layers.append(_by_shapes(_counted(path), list(map(file.array, array_paths))))
        else:
            weightless.append(name if is_class else _given_name(file, path) or name)
    weightless = _telling_names(weightless)
    return _with_hints(_from_unordered(layers, choices), weightless)


def _from_unordered(layers: list[SavedLayer], choices: Choices) -> Model:
    scalers = [layer for layer in layers if layer.is_normalization]
    others = [layer for layer in layers if not layer.is_normalization]
    names = [layer.name for layer in layers]
    if scalers and (order := choices.layer_order):
        if sorted(order) != sorted(names):
            raise UsageError(f"--layer-order must name each of these once: {listing(names, 40)}.")
        scalers.sort(key=lambda scaler: order.index(scaler.name))
        _expect_first([scaler.name for scaler in scalers], order)
        model = _arranged(others, choices._replace(layer_order=order[len(scalers) :]))
        model = model.noting(layer_order=Fact(",".join(order), "option"))
    elif scalers and not _only_fits_the_input(scalers, others):
        ask_for_order(names, f"the file does not say where {scalers[0].name} stands")
    else:
        model = _arranged(others, choices)
    return _scaled(model, scalers)


def _counted(path: str) -> str:
    """With dense_0 for dense, so that each class forms one numbered series."""
    return re.sub(r"(?<=layers/)[^/]+", lambda match: "{}_{}".format(*stem_and_number(match[0])), path)


def _given_name(file: Hdf5, path: str) -> str:
    folder = f"{path}/vars"
    return text(file.attribute(folder, "name") or "") if folder in file.paths else ""


def _by_shapes(name: str, arrays: list[Array]) -> SavedLayer:
    roles = ROLES.get(tuple(array.ndim for array in arrays))
    if not roles:
        shapes = ", ".join(str(array.shape) for array in arrays)
        refuse(f"The layer {name}, with arrays of shape {shapes},", NEEDS_CONFIG)
    return SavedLayer(name, dict(zip(roles, arrays, strict=True)))


def _only_fits_the_input(scalers: list[SavedLayer], others: list[SavedLayer]) -> bool:
    """Whether there is one Normalization, and no other layer gives as many values as it takes."""
    mean = scalers[0].arrays["mean"]
    widths = {array.shape[-1] for layer in others for array in layer.arrays.values()}
    return len(scalers) == 1 and mean.ndim == 1 and mean.size not in widths


def _expect_first(scalers: list[str], order: list[str]) -> None:
    for name in scalers:
        if name not in order[: len(scalers)]:
            refuse(f"The layer {name}, which scales values inside the network,", NEEDS_CONFIG)


def _arranged(layers: list[SavedLayer], choices: Choices) -> Model:
    arrays = {
        f"{layer.name}.{USUAL_ROLES.get(role, role)}": array
        for layer in layers
        for role, array in layer.arrays.items()
        if role not in RENORM_ROLES
    }
    return arrange(arrays, choices, "in-out", KERAS_EPS)


def _scaled(model: Model, scalers: list[SavedLayer]) -> Model:
    builder, graph = Builder(), model.graph
    for name, arrays in scalers:
        if arrays["mean"].size not in (1, graph.input_width):
            refuse(f"The layer {name}, a Normalization,", "does not have one value for each input")
        builder.add_scaler("Normalization", arrays["mean"], deviation(arrays["variance"]))
    return validated(model._replace(graph=builder.ahead_of(graph)))


def _telling_names(weightless: list[str]) -> list[str]:
    """Of the layers without arrays, those that are not idle. One that cannot be followed stops the run."""
    for name in weightless:
        if re.fullmatch(FOREIGN_NAMES, _stem(name)):
            _refuse_class(name)
    return [name for name in weightless if not re.fullmatch(IDLE_NAMES, _stem(name))]


def _refuse_class(name: str) -> NoReturn:
    if _stem(name) in map(snake_case, SETTINGS.keys() - RESIZERS):
        refuse(f"The layer {name}", NEEDS_CONFIG)
    refuse(f"The layer {name}")


def _with_hints(model: Model, weightless: list[str]) -> Model:
    """Each layer without arrays is named in the question that it bears on."""
    if scalers := [_stem(name).title() for name in weightless if _stem(name) in SCALER_NAMES]:
        hint = f"the model has a {scalers[0]} layer, whose values a weights-only file leaves out"
        model = model.asking(scale_question(hint))
    others = [name for name in weightless if _stem(name) not in SCALER_NAMES]
    if others and model.question("activation"):
        model = model.asking(activation_question(f"it has these layers without weights: {listing(others)}"))
    return model


def _stem(name: str) -> str:
    return stem_and_number(name)[0]

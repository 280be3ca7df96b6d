"""Where Keras keeps each layer's arrays. Every array is handed to one layer, or is known to be idle."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, NoReturn, Protocol

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, listing
from mlp_eval.weights.keras.config import Layer
from mlp_eval.weights.keras.hdf5 import Hdf5, text
from mlp_eval.weights.keras.settings import AUGMENTATIONS, BATCH_NORMS, MODELS, NOISES
from mlp_eval.weights.tensors import refuse

# The state of optimizers, metrics and random number generators.
TRAINING_FOLDER = r"(^|/)_?(optimizer|\w*metrics|\w*loss_tracker|seed_generators?)/"
RANDOM_STATE = r"(^|/)(StateVar|seed_generator_state)(_\d+)?(:\d+)?$"
KERAS_1_ROLES = {"W": "kernel", "b": "bias", "running_mean": "moving_mean", "running_std": "moving_variance"}
RENORM_ROLES = ("moving_stddev", "renorm_mean", "renorm_stddev")  # these serve in training alone


class Variables(Protocol):
    def take(self, layer: Layer, roles: Sequence[str]) -> dict[str, Array]:
        """The roles stand in the order in which Keras makes the variables. Layers ask as they are listed."""

    def expect_all_used(self) -> None: ...


class ArrayFile(Protocol):
    @property
    def paths(self) -> Collection[str]:
        """Of its arrays, and of any folders."""

    @property
    def datasets(self) -> Collection[str]:
        """The paths of its arrays."""

    def array(self, path: str) -> Array: ...


def with_arrays(layer: Layer, variables: Variables) -> Layer:
    roles = _roles(layer)
    arrays = variables.take(layer, roles) if roles else {}
    return layer._replace(arrays=arrays, inner=[with_arrays(each, variables) for each in layer.inner])


def _roles(layer: Layer) -> list[str]:
    settings = layer.settings
    learnt = [role for role, name in (("gamma", "scale"), ("beta", "center")) if settings.get(name, True)]
    if layer.kind in BATCH_NORMS:
        return [*learnt, "moving_mean", "moving_variance", *(RENORM_ROLES if settings.get("renorm") else ())]
    match layer.kind:
        case "Dense":
            return ["kernel", "bias"] if settings.get("use_bias", settings.get("bias", True)) else ["kernel"]
        case "Normalization" if settings.get("mean") is None:
            return ["mean", "variance", "count"]
        case "LayerNormalization":
            return ["gamma"] if settings.get("rms_scaling") else learnt
        case "RMSNormalization":
            return ["scale"]
        case "PReLU":
            return ["alpha"]
    return []


def snake_case(kind: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()


def stem_and_number(name: str) -> tuple[str, int]:
    """Keras counts dense, dense_1, dense_2, ..."""
    match = re.fullmatch(r"(.+)_(\d+)", name)
    return (match[1], int(match[2])) if match else (name, 0)


def refuse_unused(path: str) -> NoReturn:
    refuse(f"The array {path}", "has no use that is understood")


def lacks(layer: Layer, what: str) -> FileError:
    return FileError(f"{layer.title} has no {what} in the file. Was the model saved before it was built?")


RANDOM_FOLDERS = {snake_case(kind) for kind in NOISES | AUGMENTATIONS}


def numbered_groups(file: ArrayFile) -> dict[str, list[str]]:
    """For `.keras` and `.weights.h5` files: the paths of each layer's arrays, by the layer's own path.

    The arrays are `layers/dense_1/vars/0` and so on, where `dense` is the layer's class.
    """
    groups: dict[str, dict[int, str]] = {}
    datasets = set(file.datasets)
    for path in file.paths:
        usual = path.replace("_layer_checkpoint_dependencies", "layers")  # its name up to Keras 2.14
        match = re.fullmatch(r"(.+)/vars(?:/(\d+))?", usual)
        if re.search(TRAINING_FOLDER, path) or _is_within_random_layer(usual):
            continue
        if match and match[2] and path in datasets:
            groups.setdefault(match[1], {})[int(match[2])] = path
        elif path in datasets:
            refuse_unused(path)
        elif match:
            groups.setdefault(match[1], {})
    return {layer: [paths[number] for number in sorted(paths)] for layer, paths in groups.items()}


def _is_within_random_layer(path: str) -> bool:
    return any(stem_and_number(name)[0] in RANDOM_FOLDERS for name in re.findall(r"layers/([^/]+)", path))


class NumberedVariables:
    """Only the order of a class's groups counts, not their numbers.

    Keras 2.12 and 2.13 count a layer twice if it has weights, which gives dense, dense_2, dense_4.
    """

    def __init__(self, file: ArrayFile) -> None:
        self.file = file
        self.shared: dict[int, dict[str, Array]] = {}  # only the first model that holds a layer stores it
        self.unused: dict[tuple[str, ...], list[list[str]]] = {}  # by the classes on the way to them
        groups = numbered_groups(file)
        places = {layer: list(map(stem_and_number, layer.split("/"))) for layer in groups if groups[layer]}
        for layer in sorted(places, key=places.__getitem__):
            self.unused.setdefault(tuple(stem for stem, _ in places[layer]), []).append(groups[layer])

    def take(self, layer: Layer, roles: Sequence[str]) -> dict[str, Array]:
        if layer.shared_id in self.shared:
            return self.shared[layer.shared_id]
        way = tuple(part for each in (*layer.parents, layer) for part in _folders(each))
        if not self.unused.get(way):
            raise lacks(layer, "arrays")
        paths = self.unused[way].pop(0)
        if len(paths) != len(roles):
            refuse(layer.title, f"has {len(paths)} arrays, where its settings call for {listing(roles)}")
        arrays = dict(zip(roles, map(self.file.array, paths), strict=True))
        if layer.shared_id is not None:
            self.shared[layer.shared_id] = arrays
        return arrays

    def expect_all_used(self) -> None:
        if paths := [path for groups in self.unused.values() for group in groups for path in group]:
            refuse_unused(paths[0])


def _folders(layer: Layer) -> tuple[str, ...]:
    is_activation = layer.parents and layer.parents[-1].kind not in MODELS
    return ("activation",) if is_activation else ("layers", snake_case(layer.kind))


class Weight(NamedTuple):
    """An array in an `.h5` file, whose name is such as `sequential/dense_1/kernel:0`."""

    path: str
    owner: str  # sequential/dense_1
    role: str  # kernel


def named_groups(file: Hdf5, root: str) -> dict[str, list[Weight]]:
    """For `.h5` files: the arrays of each layer of the outermost model. Trainable ones come first."""
    groups = {}
    for layer in _names(file, root, "layer_names"):
        folder = f"{root}/{layer}".lstrip("/")
        groups[layer] = [_weight(folder, name) for name in _names(file, folder, "weight_names")]
    listed = {weight.path for weights in groups.values() for weight in weights}
    for path in file.datasets:
        if path not in listed and not re.search(f"^optimizer_weights/|{RANDOM_STATE}", path):
            refuse_unused(path)
    return {
        layer: [weight for weight in weights if not re.search(RANDOM_STATE, weight.path)]
        for layer, weights in groups.items()
    }


def _names(file: Hdf5, group: str, attribute: str) -> list[str]:
    names = file.attribute(group, attribute)
    return [] if names is None else list(map(text, names))


def _weight(folder: str, name: str) -> Weight:
    plain, _ = stem_and_number(name.partition(":")[0])
    if keras_1 := re.fullmatch(r"([^/]+)_(W|b|gamma|beta|running_mean|running_std)", plain):
        return Weight(f"{folder}/{name}", keras_1[1], KERAS_1_ROLES.get(keras_1[2], keras_1[2]))
    owner, _, role = plain.rpartition("/")
    return Weight(f"{folder}/{name}", owner, role)


def are_nameless(weights: Sequence[Weight]) -> bool:
    """Under Theano, Keras wrote param_0, param_1, ... in the order in which it made them."""
    return all(weight.role == "param" for weight in weights)


class NamedVariables:
    """An array goes by its name, since freezing it moves it to the end of its group."""

    def __init__(self, file: Hdf5, root: str) -> None:
        self.file = file
        self.unused = named_groups(file, root)

    def take(self, layer: Layer, roles: Sequence[str]) -> dict[str, Array]:
        # A nested model keeps all its layers' arrays in one group.
        group = self.unused.get((*layer.parents, layer)[0].name, [])
        arrays = {}
        for role in roles:
            weight = (
                group[0] if group and are_nameless(group) and not layer.parents else _find(group, layer, role)
            )
            group.remove(weight)
            arrays[role] = self.file.array(weight.path)
        return arrays

    def expect_all_used(self) -> None:
        if paths := [weight.path for group in self.unused.values() for weight in group]:
            refuse_unused(paths[0])


def _find(group: list[Weight], layer: Layer, role: str) -> Weight:
    fitting = [weight for weight in group if weight.role == role]
    if not fitting:
        raise lacks(layer, role)
    name, parent = re.escape(layer.name), re.escape(layer.parents[-1].name if layer.parents else "")
    # From the most exact to the least. TensorFlow 1 adds a number to a name that it has seen before.
    for owner in f"(.*/)?{parent}/{name}", name, f".*/{name}", rf"(.*/)?{name}_\d+", ".*":
        found = [weight for weight in fitting if re.fullmatch(owner, weight.owner)]
        if len(found) == 1:
            return found[0]
    refuse(layer.title, f"could own any of {listing([weight.path for weight in fitting], 3)}")

"""The networks of Deep Learning from Scratch, chapters 5 and 6, pickled as whole objects.

Readers copy the book's code into their own files, so a layer is told by its class and attributes alone.
"""

from typing import Any, NamedTuple

import numpy as np

from mlp_eval.arrays import Array
from mlp_eval.errors import FileError, MissingFacts, Question, UsageError, listing
from mlp_eval.facts import Fact
from mlp_eval.files.records import Record
from mlp_eval.graph.describing import hidden_activations
from mlp_eval.model import Model
from mlp_eval.weights.builder import Builder, batch_norm
from mlp_eval.weights.choices import Choices, activation_question
from mlp_eval.weights.loose.dropout import dropout_step
from mlp_eval.weights.loose.naming import role_of
from mlp_eval.weights.loose.parts import ask_for_part, model_paths
from mlp_eval.weights.loose.spellings import activation_name
from mlp_eval.weights.loose.walk import Path, Tree, children, is_inside, name_of
from mlp_eval.weights.tensors import checked, refuse

EPSILON = 10e-7  # as the book spells it
LAYER_ATTRIBUTES = {
    "affine": {"W", "b", "x", "dW", "db"},
    "relu": {"mask"},
    "sigmoid": {"out"},
    "dropout": {"dropout_ratio", "mask"},
    "batchnormalization": {"gamma", "beta", "momentum", "running_mean", "running_var", "input_shape"}
    | {"batch_size", "xc", "std", "dgamma", "dbeta"},
    "softmaxwithloss": {"loss", "y", "t"},
}
# The printed Affine lacks the first, and a batch norm gains the second in training.
OPTIONAL_ATTRIBUTES = {"original_x_shape", "xn"}
LAST_LAYERS = ("lastLayer", "last_layer")
NETWORK_ATTRIBUTES = {"params", "layers", *LAST_LAYERS, "input_size", "output_size", "hidden_size_list"}
NETWORK_ATTRIBUTES |= {"hidden_layer_num", "weight_decay_lambda", "use_dropout", "use_batchnorm"}
PLAIN_ACTIVATIONS = ("relu", "sigmoid", "tanh")
PARAMETERS = ("W", "b", "gamma", "beta")


class Layer(NamedTuple):
    name: str
    kind: str
    attributes: dict[str, Any]
    is_the_books: bool


def network_path(tree: Tree, top: Path) -> Path | None:
    """Where the book's network lies, if that is the model in the branch. `top` may name one of its halves."""
    if top[-1:] in (("params",), ("layers",)) and _layers(tree[top[:-1]]):
        return top[:-1]
    branch = {path: node for path, node in tree.items() if is_inside(path, top)}
    networks = {id(node): path for path, node in branch.items() if _layers(node)}
    if not networks:
        return None
    paths = list(networks.values())
    own = {id(child) for path in paths for _, child in children(tree[path])}
    rivals = [
        path
        for path in model_paths(branch)
        if id(tree[path]) not in own and not any(is_inside(path, each) for each in paths)
    ]
    if len(paths + rivals) > 1:
        ask_for_part(paths + rivals)
    return paths[0]


def own_paths(path: Path) -> list[Path]:
    """A place inside each of the network's known attributes. All else lies beside the model."""
    return [(*path, name, "") for name in NETWORK_ATTRIBUTES]


def read(network: object, path: Path, choices: Choices) -> Model:
    attributes = dict(children(network))
    for name, value in attributes.items():
        if isinstance(value, np.ndarray) and role_of(str(name)):
            refuse(f"The array {name}", "belongs to none of the network's layers")
    layers = _with_chosen_values(_layers(network), attributes.get("params"), path, choices.part)
    builder = Builder()
    for layer in layers:
        _add(builder, layer)
    has_softmax = any(kind_of_layer(attributes.get(name)) == "softmaxwithloss" for name in LAST_LAYERS)
    # A class with more to it than the book's may do more than run its layers in a row.
    is_the_books = has_softmax and attributes.keys() <= NETWORK_ATTRIBUTES
    is_the_books &= all(layer.is_the_books for layer in layers)
    model = builder.finish(output="softmax" if has_softmax else None, is_chain_on_trust=not is_the_books)
    if not is_the_books and len(model.graph.dense_steps) > 1:
        answer = hidden_activations(model.graph)
        model = model.asking(activation_question(f"the file has {answer} in layers", [answer]))
    return _with_settings(model, layers, choices)


def kind_of_layer(layer: object) -> str | None:
    """A key of LAYER_ATTRIBUTES, if it is one of the book's."""
    if not isinstance(layer, Record):
        return None
    kind, mask = layer.kind.lower(), layer.attributes.get("mask")
    # A mask of other values than true and false holds the factor of another kind of dropout.
    is_plain = mask is None or (isinstance(mask, np.ndarray) and mask.dtype == bool)
    is_known = layer.attributes.keys() - OPTIONAL_ATTRIBUTES == LAYER_ATTRIBUTES.get(kind)
    return kind if is_known and is_plain else None


def _added_activation(layer: object) -> str | None:
    """One that a reader has written, such as Tanh, with no setting."""
    if not isinstance(layer, Record) or any(isinstance(value, (int, float)) for _, value in children(layer)):
        return None
    return name if (name := activation_name(layer)) in PLAIN_ACTIVATIONS else None


def _layers(network: object) -> list[Layer]:
    """Empty unless every one of them is understood."""
    if not isinstance(network, Record):
        return []
    layers = []
    for name, layer in children(network.attributes.get("layers")):
        if not (kind := kind_of_layer(layer) or _added_activation(layer)) or kind == "softmaxwithloss":
            return []
        layers.append(Layer(str(name), kind, layer.attributes, bool(kind_of_layer(layer))))
    # Where it holds dense layers alone, the activations are in the author's code.
    return layers if len(layers) == 1 or any(each.kind in PLAIN_ACTIVATIONS for each in layers) else []


def _with_chosen_values(layers: list[Layer], params: object, path: Path, part: str | None) -> list[Layer]:
    """The layers share their arrays with `params`, until someone replaces those after loading."""
    stored = {str(name): values for name, values in children(params)}
    of_layers, of_params = (name_of((*path, half)) for half in ("layers", "params"))
    if part == of_params:
        return _from_params(layers, stored)
    held = [layer.attributes[key] for layer in layers for key in PARAMETERS if key in layer.attributes]
    shared = set(map(id, held))
    apart = [
        name
        for name, values in stored.items()
        if id(values) not in shared and not any(np.array_equal(values, each) for each in held)
    ]
    if apart and part != of_layers:
        about = "which weights are meant, since the network's params and its layers have come apart"
        hint = f"they differ in {listing(apart, 4)}; the book's predict() uses the layers"
        raise MissingFacts("", [Question("part", about, f"{of_layers} or {of_params}", hint)])
    return layers


def _from_params(layers: list[Layer], stored: dict[str, Any]) -> list[Layer]:
    number, replaced = 0, []
    for layer in layers:
        number += layer.kind == "affine"
        values = {key: stored.pop(f"{key}{number}", None) for key in PARAMETERS if key in layer.attributes}
        replaced.append(layer._replace(attributes=layer.attributes | values))
    if stored:
        refuse(f"{listing(list(stored))} in params", "belongs to none of the network's layers")
    return replaced


def _add(builder: Builder, layer: Layer) -> None:
    def array(key: str) -> Array:
        if not isinstance(values := layer.attributes[key], np.ndarray):
            why = "was never trained" if key.startswith("running") else "is incomplete"
            raise FileError(f"{layer.name} has no array {key}, so the network {why}.")
        return checked(f"{layer.name}.{key}", values)

    match layer.kind:
        case "affine":
            builder.add_dense(layer.name, array("W"), array("b"))
        case "batchnormalization":
            gamma, beta, mean, variance = map(array, ("gamma", "beta", "running_mean", "running_var"))
            builder.add_affine(batch_norm(layer.name, gamma, beta, mean, variance, EPSILON))
        case "dropout":
            ratio = layer.attributes["dropout_ratio"]
            if not isinstance(ratio, (int, float)) or not 0 <= ratio < 1:
                raise FileError(f"{layer.name} has a dropout_ratio that is not between 0 and 1.")
            builder.add_affine(dropout_step(layer.name, ratio))
        case activation:
            builder.add(activation, layer.name)


def _with_settings(model: Model, layers: list[Layer], choices: Choices) -> Model:
    ratios = dict.fromkeys(each.attributes["dropout_ratio"] for each in layers if each.kind == "dropout")
    shown = ",".join(f"{ratio:g}" for ratio in ratios)
    if choices.dropout is not None and list(ratios or [0]) != [choices.dropout]:
        raise UsageError(
            f"--dropout is {choices.dropout:g}, but the network's layers record {shown or 'no dropout'}. "
            "Leave out --dropout."
        )
    if ratios or choices.dropout is not None:
        model = model.noting(dropout=Fact(shown or "0", "file"))
    earlier = {layers[at - 1].kind for at, each in enumerate(layers) if each.kind == "batchnormalization"}
    if earlier == {"affine"}:
        model = model.noting(batchnorm=Fact("before", "file"))
    if earlier and choices.batchnorm_eps in (None, EPSILON):
        model = model.noting(batchnorm_eps=Fact(f"{EPSILON:g}", "the book's"))
    return model

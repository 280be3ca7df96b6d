"""torch.nn's classes by name, as the code can build and extend them."""

from functools import partial
from typing import Any

from mlp_eval.weights.code import tensors
from mlp_eval.weights.code.containers import OF_DICTS, OF_LISTS, SEQUENTIAL
from mlp_eval.weights.code.module_class import MODULE
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.values import Class, Instance, Parameter
from mlp_eval.weights.pytorch import layers
from mlp_eval.weights.pytorch.kinds import AFFINE, STATISTICS
from mlp_eval.weights.pytorch.unknown import Unfollowed, Unknown

SWITCHES = ("bias", "affine", "elementwise_affine")


def _start_layer(kind: str, layer: Instance, /, *arguments: Any, **keywords: Any) -> None:
    if UNKNOWN_REST in keywords:
        raise Unfollowed(keywords[UNKNOWN_REST])
    settings = layers.settings(kind, arguments, keywords)
    switches = (*arguments[2:], *(keywords.get(name) for name in SWITCHES))
    is_optional = any(isinstance(each, Unknown) for each in switches)
    shapes = layers.saved_shapes(kind, settings)
    layer.attributes |= settings | {
        name: Parameter(shape, is_optional=is_optional) for name, shape in shapes.items()
    }


def _run_layer(kind: str, layer: Instance, x: Any) -> Any:
    run = layer.run
    held = {name: tensors.plain(run, each) for name, each in (layer.attributes | layer.late).items()}
    try:
        with tensors.changing(run, x, held.get("inplace") is True, layer.path or str(layer.place)):
            return layers.run(kind, held, x)
    except Unfollowed as stop:
        stop.unknown.place = stop.unknown.place or layer.place
        raise


def _refuse_layer(layer: Instance, *_: Any, **__: Any) -> None:
    raise Unfollowed(Unknown("is not a layer of an MLP", layer.place))


CLASSES = {
    "Module": MODULE,
    "Sequential": SEQUENTIAL,
    **{name: Class(name, OF_LISTS, MODULE) for name in ("ModuleList", "ParameterList")},
    **{name: Class(name, OF_DICTS, MODULE) for name in ("ModuleDict", "ParameterDict")},
}
# Some layers extend another, which `isinstance` may ask about.
PARENTS = {"LazyLinear": "Linear", "ReLU6": "Hardtanh"}
for _kind in sorted(layers.KINDS, key=PARENTS.__contains__):
    _members = {"__init__": partial(_start_layer, _kind), "forward": partial(_run_layer, _kind)}
    CLASSES[_kind] = Class(_kind, _members, CLASSES[PARENTS.get(_kind, "Module")])
# A loss or a metric. Its tensors are no part of the model.
SCORER = Class("Scorer", {}, MODULE)


def other_layer(name: str, has_weights: bool) -> Class:
    """One that is not supported. A class that has it fits only weights that have it too."""

    def start(layer: Instance, *_: Any, **__: Any) -> None:
        if has_weights:
            layer.attributes |= {
                name: Parameter(is_optional=name != "weight") for name in AFFINE + STATISTICS
            }

    return Class(name, {"__init__": start, "forward": _refuse_layer}, MODULE)

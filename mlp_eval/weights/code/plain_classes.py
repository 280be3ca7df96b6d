"""The classes of libraries, other than modules, that the code may build or extend."""

from typing import Any

from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.operators import hashable
from mlp_eval.weights.code.run import Run
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.values import Class, Decorated, Instance, call


def _fill_fields(made: Instance, /, *arguments: Any, **keywords: Any) -> Any:
    """The constructor of a dataclass, a namespace, or a class of a library that is not followed."""
    if UNKNOWN_REST in keywords:
        return None if made.is_module else keywords[UNKNOWN_REST]
    fields = list(dict.fromkeys(name for kind in reversed(made.kind.lineage) for name in kind.fields))
    defaults = [(name, made.kind.member(name)) for name in fields if made.kind.member(name) is not MISSING]
    for name, value in (*defaults, *zip(fields, arguments, strict=False), *keywords.items()):
        made.set(name, value)
    finish = made.find("__post_init__")
    return None if finish is MISSING else call(made.run, finish)


OBJECT = Class("object", {"__init__": _fill_fields})
NAMESPACE = Class(
    "namespace",
    {
        "__getitem__": lambda made, key: made.attributes[key],
        "__setitem__": Instance.set,
        "__iter__": lambda made: list(made.attributes),
        "get": lambda made, key, default=None: made.attributes.get(hashable(made.run, key), default),
    },
    OBJECT,
)


def _apply_function(kind: Class, /, *arguments: Any) -> Any:
    """The context, which forward() takes first, serves only the gradients."""
    return kind.member("forward")(Instance(kind.member("forward").scope.run, CONTEXT), *arguments)


CONTEXT = Class("context", {"save_for_backward": lambda context, *_: None})
AUTOGRAD_FUNCTION = Class("Function", {"apply": Decorated("classmethod", _apply_function)})


def namespace(run: Run, members: dict[str, Any]) -> Instance:
    made = Instance(run, NAMESPACE)
    made.attributes.update(members)
    return made

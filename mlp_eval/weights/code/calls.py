"""Looks up names and follows calls, also of what is not known."""

import builtins
from typing import Any, NoReturn

from mlp_eval.weights.code import libraries, members, tensors
from mlp_eval.weights.code.changes import MISSING
from mlp_eval.weights.code.scopes import Scope
from mlp_eval.weights.code.signatures import UNKNOWN_REST
from mlp_eval.weights.code.values import Class, Function, Instance, call
from mlp_eval.weights.pytorch.tracing import Traced
from mlp_eval.weights.pytorch.unknown import Argument, Unfollowed, Unknown

STARS = "*"  # the variable that lists the libraries from which a file imports all
LOGGING = ("log", "debug", "info", "warning", "log_dict")  # these change nothing that they are given


def named(scope: Scope, name: str) -> Any:
    if (found := scope.find(name)) is not MISSING:
        return found
    starred = scope.find(STARS)
    for prefix in "", *(f"{library}." for library in (() if starred is MISSING else starred)):
        found = libraries.resolve(scope.run, prefix + name)
        if not isinstance(found, Unknown):
            return found
    found = libraries.resolve(scope.run, libraries.USUAL_IMPORTS.get(name, name))
    if not hasattr(builtins, name):
        found.why = found.effect.why = "is not defined in the code"
    return found


def follow(scope: Scope, callee: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
    if isinstance(callee, Unknown):
        if callee.name == "super":
            return _super(scope, arguments[0] if arguments else None)
        _unknown(scope, callee, arguments, keywords)
    if UNKNOWN_REST not in keywords or isinstance(callee, (Function, Class)):
        return call(scope.run, callee, *arguments, **keywords)
    try:
        return call(scope.run, callee, *arguments, **keywords)
    except TypeError:  # a function of the tables takes no unknown rest
        raise Unfollowed(keywords[UNKNOWN_REST]) from None


def _super(scope: Scope, after: Any) -> members.Super:
    for outer in scope.outwards():
        if (method := outer.function) and method.owner:
            instance = outer.variables[method.signature.positional[0]]
            if isinstance(instance, Instance):
                # A notebook may have given the class's name to another class since.
                is_its_class = any(after is kind for kind in instance.kind.lineage)
                return members.Super(instance, after if is_its_class else method.owner)
    raise Unfollowed("is not followed")


def _unknown(scope: Scope, callee: Unknown, arguments: list[Any], keywords: dict[str, Any]) -> NoReturn:
    """What is not known may call, or change, what it is given."""
    run, name = scope.run, callee.name
    run.unknown_calls += 1
    cause = Unknown(callee.why, run.place) if name else callee
    if not name.startswith(("torch.", "numpy.")):
        _hand_on(scope, name, [*arguments, *keywords.values()], keywords)
        is_logging = getattr(getattr(run.place.node, "func", None), "attr", "") in LOGGING
        for each in () if is_logging else arguments:
            if isinstance(each, Traced):
                each.spoil(cause)
    changed = [keywords.get("namespace")]  # which argparse fills
    if name.endswith(("_", "shuffle", "delattr")):
        changed += [*arguments, *keywords.values()][:1]
    for each in changed:
        tensors.spoil(run, each, Unfollowed(cause))
    if name in ("exec", "globals"):
        *_, outermost = scope.outwards()
        for variable, value in list(outermost.variables.items()):
            if isinstance(value, (int, float, str)) and variable != "__name__":
                outermost.assign(variable, cause)
    cause.stop("text" if isinstance(cause, Argument) else None)


def _hand_on(scope: Scope, library_name: str, given: list[Any], keywords: dict[str, Any]) -> None:
    run = scope.run
    if not run.is_in_script:
        return
    for part in run.parts([each for each in given if not isinstance(each, (list, dict)) or len(each) < 100]):
        if isinstance(part, Function) or (isinstance(part, Class) and part.place):
            run.handed_on.setdefault(part, run.place)
    if not library_name:
        for keyword in keywords:
            run.unknown_keywords.setdefault(keyword, run.place)

"""Builds a module again with other arguments, where the code leaves them open or the weights show others."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from mlp_eval.weights.code.changes import same
from mlp_eval.weights.code.readings import Reading
from mlp_eval.weights.code.values import Class, Instance, Recipe, construct, is_module
from mlp_eval.weights.pytorch.unknown import Argument, Unfollowed, Unknown

DEEPEST_CONFIG = 3

Judge = Callable[[Callable[[], Instance]], Reading | None]  # None for a module that does not fit


class Variants:
    """With `opens_sizes`, whole numbers, switches and lists of sizes are open until the code needs them."""

    def __init__(
        self, kind: Class, recipe: Recipe, shapes: Sequence[tuple[int, ...]], opens_sizes: bool
    ) -> None:
        self.run, self.kind, self.recipe = recipe.function.scope.run, kind, recipe
        self.sizes = sorted({size for shape in shapes for size in shape})
        self.layers = sum(len(shape) == 2 for shape in shapes)
        self.opens_sizes = opens_sizes
        self.opened: dict[str, Any] = {}  # the values that the code has for those

    def search(self, judge: Judge, supposed: Mapping[str, Any]) -> list[Reading]:
        """One reading if all that fit agree, however the open arguments are settled. None if none fits."""
        reading = judge(partial(self._build, supposed))
        if not reading or reading.model or not (name := reading.failure.argument) or name in supposed:
            return [reading] if reading else []

        def fitting(values: list[Any]) -> list[Reading]:
            return [each for value in values for each in self.search(judge, {**supposed, name: value})]

        if name in self.opened and (found := fitting([self.opened[name]])):
            return found
        if name in self.opened and self._states_more_than_sizes:
            return []  # a call with other layers built another model, whose activations tell nothing
        use, found = reading.failure.use, fitting(self._guesses(reading.failure))
        # No guess covers a name, or a comparison of two open numbers, unless the weights single one out.
        if (use == "text" and name not in self.opened) or (use == "size" and len(found) > 1):
            return [reading]
        places = {each.failure.place for each in found if not each.model}
        is_one_failure = len(places) == 1 and not any(each.model for each in found)
        return (
            found[:1] if is_one_failure or all(each.is_same_as(found[0]) for each in found[1:]) else [reading]
        )

    @property
    def _states_more_than_sizes(self) -> bool:
        _, arguments, defaulted, call = self.recipe
        stated = [value for name, value in arguments.items() if name not in (*defaulted, self._own)]
        return bool(call) and not all(
            part is None or isinstance(part, (int, float, Unknown)) for part in self.run.parts(stated)
        )

    @property
    def _own(self) -> str | None:
        """The name of `self`, if a constructor builds the module."""
        function = self.recipe.function
        return function.signature.positional[0] if function.name == "__init__" else None

    def _guesses(self, unknown: Unknown) -> list[Any]:
        any_size = Unknown("is a size that only the weights tell", unknown.place)
        by_use: dict[str | None, list[Any]] = {
            "count": list(range(self.layers + 2)),
            "list": [[any_size] * count for count in range(self.layers + 2)],
            "size": self.sizes,
            "text": [],
            None: self._around(unknown.rivals),
        }
        return by_use[unknown.use] + [None] * (None in unknown.rivals and unknown.use != "text")

    def _around(self, rivals: set[float | str | None]) -> list[Any]:
        """One on each side of every test. Two numbers besides show whether the value itself counts."""
        if names := sorted(each for each in rivals if isinstance(each, str)):
            return [*names, "any other text"]
        tested = sorted(each for each in rivals if isinstance(each, (int, float)))
        around = [each + step for each in tested for step in (-1, 0, 1)]
        between = [(low + high) / 2 for low, high in pairwise(tested)]
        return list(dict.fromkeys([1, 2, *around, *between, *(self.sizes if any(tested) else ())]))

    def _build(self, supposed: Mapping[str, Any]) -> Instance:
        run, (function, given, _, call) = self.run, self.recipe
        run.supposed, run.place = supposed, call or function.place
        own = self._own
        arguments = {name: self._argument(name, value) for name, value in given.items() if name != own}
        if (more := function.signature.more_keywords) and not call:
            arguments[more] = {name: run.setting(name) for name in run.settings.keys() - given.keys()}

        def initialise(made: Instance) -> Any:
            made.recipe = self.recipe._replace(arguments={str(own): made, **arguments})
            return function.invoke(made.recipe.arguments)

        made = construct(run, self.kind, initialise) if own else function.invoke(arguments)
        if not is_module(made):
            raise Unfollowed(made if isinstance(made, Unknown) else "builds no module")
        return made

    def _argument(self, name: str, value: Any) -> Any:
        run, key = self.run, name.rpartition(".")[2]
        value = run.changes.checked(value)
        if key in run.stated:
            return run.setting(key)
        if isinstance(run.settings.get(key), Unknown):  # it was saved with several values
            value = run.settings[key]
        elif key in run.settings and _are_alike(saved := run.settings[key], value):
            if run.are_settings_arguments or not self.recipe.place or same(saved, value) or _is_sizes(value):
                return run.setting(key)
            if not isinstance(value, Unknown):  # the name may be shared by chance, or the call be stale
                return run.supposed.get(name, Argument(name, self.recipe.place))
        if isinstance(value, (dict, Instance)) and not is_module(value) and name.count(".") < DEEPEST_CONFIG:
            return self._config(name, value)
        is_size = value is None or isinstance(value, int) or _is_sizes(value)
        if self.opens_sizes and is_size:
            self.opened[name] = value
        elif not isinstance(value, Unknown):
            return value
        found = run.argument(name, getattr(value, "place", None))
        if isinstance(found, (list, tuple)):
            return type(found)(self._argument(f"{name}[{at}]", each) for at, each in enumerate(found))
        return found

    def _config(self, name: str, config: dict[Any, Any] | Instance) -> Any:
        if isinstance(config, dict):
            return {key: self._argument(f"{name}.{key}", value) for key, value in config.items()}
        inherited = [each for kind in reversed(config.kind.lineage) for each in kind.members.items()]
        members = {
            key: value for key, value in inherited if isinstance(value, (int, float, str, list, tuple))
        }
        copy = Instance(self.run, config.kind)
        config.expect_intact()
        copy.attributes.update(self._config(name, members | config.attributes))
        return copy


def _is_sizes(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and all(
        type(each) is int or isinstance(each, Unknown) for each in value
    )


def _are_alike(saved: Any, given: Any) -> bool:
    """A setting that was saved under an argument's name may still be something else, such as its text."""
    if given is None or isinstance(given, Unknown):
        return True
    kinds = (int, float), str, (list, tuple), Class, Instance
    is_same_kind = any(isinstance(saved, each) and isinstance(given, each) for each in kinds)
    return is_same_kind or (callable(saved) and callable(given))

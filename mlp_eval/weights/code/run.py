"""The state of one reading of the code, and the bounds on its work."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mlp_eval.files import limits
from mlp_eval.weights.code.changes import Changes
from mlp_eval.weights.code.sources import Place
from mlp_eval.weights.pytorch.unknown import Argument, Unfollowed, Unknown

CHARACTERS_IN_A_STEP = 1_000


class Run:
    def __init__(self, import_into: Callable[[Any, Any], None] = lambda scope, statement: None) -> None:
        self.import_into = import_into
        self.changes = Changes()
        self.place: Any = None  # of the call that is being followed
        self.modules: list[Any] = []  # each that was built
        self.definitions: list[Any] = []  # of classes and functions
        self.calls: set[ast.AST] = set()  # those that were reached
        self.names: dict[str, Any] = {}  # of libraries, so that each stands for one object
        self.supposed: Mapping[str, Any] = {}  # values of the constructor's arguments that are being tried
        self.stated: Mapping[str, Any] = {}  # those that the user gives
        self.settings: Mapping[str, Any] = {}  # those, and the ones that were saved with the weights
        self.taken_settings: set[str] = set()
        self.are_settings_arguments = False  # they were saved from the constructor's own, as Lightning does
        self.handed_on: dict[Any, Place] = {}  # classes and functions that unknown code may call, and where
        self.unknown_keywords: dict[str, Place] = {}  # those of calls to what may be any class
        self.unknown_changes: dict[str, Unknown] = {}  # attributes that are set on what may be any model
        self.unknown_save: Place | None = None  # where something is saved that may be any model
        self.constructors = 0  # how many are under way
        self.is_tracing = False
        self.unknown_calls = 0
        self._steps = self._depth = 0

    @property
    def is_in_script(self) -> bool:
        """Whether the code at hand neither builds nor runs a module."""
        return not (self.constructors or self.is_tracing)

    def charge(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > limits.CODE_STEPS:
            limits.check(self._steps, limits.CODE_STEPS, "steps in following its code")

    def parts(self, value: Any) -> Iterator[Any]:
        """All that is not a container inside a value. Work on all of it is charged here."""
        waiting = [value]
        while waiting:
            self.charge()
            part = self.changes.checked(waiting.pop())
            if isinstance(part, dict):
                waiting += part.items()
            elif isinstance(part, (list, tuple, set)):
                waiting += part
            else:
                self.charge(len(part) // CHARACTERS_IN_A_STEP if isinstance(part, str) else 0)
                yield part

    @contextmanager
    def nested(self) -> Iterator[None]:
        if self._depth >= limits.CODE_DEPTH:
            raise Unfollowed(f"is past the limit of {limits.CODE_DEPTH} nested calls")
        place: Place = self.place
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self.place = place

    def argument(self, name: str, place: Any = None) -> Any:
        """One of the model's constructor, or a member of one, for which the code shows no value."""
        if name in self.supposed:
            return self.supposed[name]
        if (key := name.rpartition(".")[2]) in self.settings and not isinstance(self.settings[key], Unknown):
            return self.setting(key)
        return Argument(name, place)

    def setting(self, name: str) -> Any:
        self.taken_settings.add(name)
        return self.settings[name]
